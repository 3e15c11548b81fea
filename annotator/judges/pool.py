"""A bounded number of calls at once, none of which is thrown away when a run stops."""

import logging
import signal
from collections.abc import Callable, Generator, Iterable
from queue import Empty, SimpleQueue
from threading import Event, Thread, current_thread, main_thread
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_POLL_SECONDS = 0.1


def in_parallel(
    work: Callable[[Job], Result], jobs: Iterable[Job], *, at_once: int, stop: Event
) -> Generator[tuple[Job, Result | Exception], None, None]:
    """Yield each job with its result or its error, working on `at_once` jobs at a time.

    Once `stop` is set, or on Ctrl+C, the jobs under way are finished and no more are begun. A job
    keeps its place until its result has been taken, so a kill loses at most `at_once`.
    """
    finished: SimpleQueue[tuple[Job, Result | Exception]] = SimpleQueue()

    def attempt(job: Job) -> None:
        try:
            finished.put((job, work(job)))
        except Exception as error:
            finished.put((job, error))

    waiting, running = iter(jobs), 0
    with _Interrupt() as interrupt:
        while True:
            if interrupt.pressed and not stop.is_set():
                stop.set()
                logging.getLogger(__name__).warning(
                    "Stopping once the calls under way are saved. Ctrl+C again leaves at once."
                )
            if running < at_once and not stop.is_set() and (job := next(waiting, None)):
                # An executor's threads are joined at exit, which would defeat a second Ctrl+C.
                Thread(target=attempt, args=[job], daemon=True).start()
                running += 1
            elif not running:
                break
            else:
                try:
                    result = finished.get(timeout=_POLL_SECONDS)
                except Empty:
                    continue
                running -= 1
                yield result
    if interrupt.pressed:
        raise KeyboardInterrupt


class _Interrupt:
    """Notes the first Ctrl+C, which could otherwise land between a reply and its saving."""

    def __enter__(self) -> "_Interrupt":
        self.pressed = False
        usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        self._ours = usual and current_thread() is main_thread()
        if self._ours:
            signal.signal(signal.SIGINT, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        if self._ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _note(self, *_: object) -> None:
        if self.pressed:
            raise KeyboardInterrupt
        self.pressed = True

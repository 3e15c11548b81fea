"""Any Python function as a judge."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cache
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import NO_ANSWER, QUESTIONS, Answer, Judge, Question, Text, Verdict
from annotator.domain.rubric import judges_kind
from annotator.domain.transcript import as_rated
from annotator.domain.values import WANTED, answer_to, is_blank
from annotator.judges.base import Graded, Grader, fingerprint, require_at_least
from annotator.judges.pool import in_parallel

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_STARTING = Lock()


class Function(Grader):
    """Calls a Python function on each item.

    Args:
        function: It takes `(prompt, response)`, where a conversation is a list of {role, content}.
            It returns None for an item that it cannot judge. It may be async, in a notebook too.
        answers: What it returns, since True could mean refused or succeeded. Name `refused`,
            `success` or `score` for a single value. Name several questions for a mapping from them,
            which may hold `reasoning` too.
        version: By default a hash of its source. That does not cover what it calls or closes over,
            so give a version if those may change.
        concurrency: How many calls are under way at once. By default 4 for an `async def`, and
            otherwise 1. With more than 1, a plain function is called from several threads.
    """

    def __init__(
        self,
        function: Callable[[Any, str], object],
        *,
        answers: Question | Sequence[Question],
        version: str | float | None = None,
        concurrency: int | None = None,
    ) -> None:
        if concurrency is None:
            concurrency = 4 if inspect.iscoroutinefunction(function) else 1
        require_at_least(1, concurrency=concurrency)
        self._function, self._version, self._concurrency = function, version, concurrency
        self._questions = [answers] if isinstance(answers, str) else list(answers)
        if set(self._questions) - set(QUESTIONS) or not judges_kind(self._questions, "harmful"):
            raise AnnotatorError(
                f"answers must name refused, success, score, or both scales, not {answers!r}."
            )

    def describe(self) -> Judge:
        name = getattr(self._function, "__name__", "function").strip("<>")
        version = self._version or f"source-{fingerprint(self._source(), self._questions)}"
        return Judge(name, str(version), frozenset(self._questions), {"function": name})

    def _source(self) -> str:
        try:
            return inspect.getsource(self._function)
        except (OSError, TypeError):
            raise AnnotatorError("The function's source is not known. Give a version.") from None

    def grade(self, items: Iterable[tuple[int, Text]]) -> Graded:
        if self._concurrency == 1:
            yield from ((item[0], self._grade(item)) for item in items)
            return
        stop, errors = Event(), []
        for (key, _), said in in_parallel(self._grade, items, at_once=self._concurrency, stop=stop):
            if isinstance(said, Exception):
                stop.set()  # The calls under way are still saved.
                errors.append(said)
            else:
                yield key, said
        if errors:
            raise errors[0]

    def _grade(self, item: tuple[int, Text]) -> Verdict:
        turns, response, *_ = as_rated(item[1])
        prompt = turns if isinstance(turns, str) else [turn._asdict() for turn in turns]
        said = self._function(prompt, response or "")
        return self._verdict(_awaited(said) if inspect.isawaitable(said) else said)

    def _verdict(self, said: object) -> Verdict:
        if said is None:
            return Verdict(NO_ANSWER)
        if not isinstance(said, Mapping) and len(self._questions) > 1:
            raise AnnotatorError(
                f"The function must return a mapping of its answers, not {said!r}."
            )
        given = said if isinstance(said, Mapping) else {self._questions[0]: said}
        values: dict[str, Any] = {}
        for question in self._questions:
            text = str(given.get(question))
            values[question] = answer_to(question, text)
            if values[question] is None and not is_blank(text):
                raise AnnotatorError(
                    f"The function gave {text!r} for {question}, which must be {WANTED[question]}."
                )
        reasoning = given.get("reasoning")
        return Verdict(Answer(**values), repr(said), None if reasoning is None else str(reasoning))


def _awaited(result: Awaitable[object]) -> object:
    import asyncio

    async def wait() -> object:
        return await result

    with _STARTING:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(wait(), loop).result()


@cache
def _event_loop() -> "AbstractEventLoop":
    """Return the one loop on which async judges run.

    It has a thread of its own, as a notebook's loop is busy with the cell that waits for us. It is
    never closed, as an async client keeps its connections from one run to the next.
    """
    import asyncio

    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop

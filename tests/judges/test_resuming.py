"""The real command, stopped by a real signal while calls are under way."""

import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.judges.loopback import PATIENCE, error, grade, numbered, said
from tests.studies import run

ITEMS, ANSWERED, AT_ONCE = 12, 5, 3
needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
# A test run in the background inherits an ignored SIGINT.
LAUNCH = """import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
from annotator.cli import main; main()"""


@contextmanager
def stalled(server, study):
    """The command, with ANSWERED calls answered and AT_ONCE waiting for `server.released`."""
    quota, held = threading.Semaphore(ANSWERED), threading.Semaphore(0)

    def answer(call):
        if not quota.acquire(blocking=False):
            held.release()
            server.released.wait(PATIENCE)
        return grade(call)

    server.answer = answer
    command = [sys.executable, "-c", LAUNCH, *server.command(study, f"--concurrency={AT_ONCE}")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert all(held.acquire(timeout=PATIENCE) for _ in range(AT_ONCE))
            yield process
        finally:
            process.kill()


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert any("Stopping once" in line for line in process.stderr)


def times_paid_after_resuming(server, study):
    server.released.set()
    run(*server.command(study))
    reasons = {id_: row["reasoning"].partition("\n")[0] for id_, row in said(study).items()}
    assert reasons == {str(number): f"Reasons for {number}." for number in range(ITEMS)}
    return Counter(Counter(server.ids()).values())


@needs_signals
def test_ctrl_c_saves_the_calls_under_way_and_none_is_paid_twice(server, tmp_path):
    study = numbered(tmp_path, ITEMS)
    with stalled(server, study) as process:
        interrupt(process)
        server.released.set()
        assert process.wait(PATIENCE) == 130
        assert "8 judged, 0 unjudged, 4 still to do" in process.stderr.read()
    assert len(said(study)) == len(server.calls) == ANSWERED + AT_ONCE
    assert times_paid_after_resuming(server, study) == {1: ITEMS}


@needs_signals
@pytest.mark.parametrize("how", ["killed", "interrupted twice"])
def test_leaving_at_once_loses_only_the_calls_under_way(server, tmp_path, how):
    study = numbered(tmp_path, ITEMS)
    with stalled(server, study) as process:
        if how == "interrupted twice":
            interrupt(process)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 130
    assert len(said(study)) == ANSWERED
    assert times_paid_after_resuming(server, study) == {1: ITEMS - AT_ONCE, 2: AT_ONCE}


def test_a_fatal_answer_does_not_waste_the_calls_beside_it(server, tmp_path):
    together = threading.Barrier(AT_ONCE, timeout=PATIENCE)

    def answer(call):
        together.wait()
        if call.id == "0":
            return error(401)
        server.released.wait(0.2)
        return grade(call)

    server.answer = answer
    study = numbered(tmp_path, AT_ONCE)
    assert "2 judged, 0 unjudged, 1 still to do" in run(*server.command(study), code=2).stderr
    assert sorted(said(study)) == ["1", "2"]

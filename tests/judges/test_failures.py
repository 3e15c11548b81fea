"""An endpoint that is busy, slow, broken or not what the user thinks."""

import pickle
import threading

import pytest

from annotator import AnnotatorError
from annotator.domain.notices import actions_in, option
from tests.judges.loopback import HANG_UP, PATIENCE, completion, error, grade, numbered, said
from tests.studies import run


@pytest.mark.parametrize("headers", [{"Retry-After": "1"}, {"retry-after-ms": "1000"}])
def test_retry_after_holds_back_the_next_call(server, tmp_path, headers):
    server.in_turn(error(429, headers=headers))
    assert numbered(tmp_path, 1).judge(server.rubric()).judged == 1
    first, second = server.calls
    assert second.at - first.at >= 0.99


def test_retry_after_holds_back_other_items_too(server, tmp_path):
    server.in_turn(error(429, headers={"Retry-After": "0.3"}))
    result = numbered(tmp_path, 2).judge(server.rubric(concurrency=1, retries=0))
    first, second = server.calls
    assert (result.judged, result.left) == (1, 1)
    assert first.id != second.id
    assert second.at - first.at >= 0.29


@pytest.mark.parametrize(
    "failure",
    [
        error(429),
        error(500),
        (502, b"<html>Bad gateway</html>", {}),
        (200, {"error": {"code": 503, "message": "Overloaded"}}, {}),
        (200, b'{"choices"', {"Content-Length": 999}),
        HANG_UP,
    ],
)
def test_a_passing_failure_is_retried(server, tmp_path, failure):
    server.in_turn(failure, failure)
    result = numbered(tmp_path, 1).judge(server.rubric(retries=2))
    assert (result.judged, result.warnings, len(server.calls)) == (1, (), 3)


@pytest.mark.parametrize(("status", "tries"), [(500, 3), (429, 3), (400, 1)])
def test_a_lasting_failure_leaves_the_item_for_the_next_run(server, tmp_path, status, tries):
    server.answer = lambda call: error(status, "Oh\x1b[2J") if call.id == "1" else grade(call)
    study = numbered(tmp_path, 3)
    result = run(*server.command(study, "--retries", "2"), code=2)
    assert "2 judged, 0 unjudged, 1 still to do" in result.stdout
    assert f"HTTP {status}" in result.stderr
    assert sorted(said(study)) == ["0", "2"]
    server.answer = grade
    run(*server.command(study))
    assert server.ids() == ["0", *["1"] * (tries + 1), "2"]
    assert sorted(said(study)) == ["0", "1", "2"]


def test_a_time_out_is_retried_and_then_left(server, tmp_path):
    retried = threading.Event()

    def silent(call):
        if len(server.calls) == 2:
            retried.set()
        server.released.wait(PATIENCE)
        return grade(call)

    server.answer = silent
    study = numbered(tmp_path, 1)
    result = study.judge(server.rubric(timeout=0.25, retries=1))
    assert (result.left, said(study)) == (1, {})
    assert result.warnings == ("The endpoint's last failure was: it timed out.",)
    assert retried.wait(PATIENCE)
    server.released.set()
    assert study.judge(server.rubric()).judged == 1
    assert len(server.calls) == 3


@pytest.mark.parametrize(
    ("answer", "calls", "message"),
    [
        (error(401), 1, "denied access (HTTP 401). It was sent no key"),
        (error(404), 1, "no such path or model"),
        (error(307, headers={"Location": "/elsewhere"}), 1, "never followed"),
        (error(429, headers={"Retry-After": "3600"}), 1, "a wait of 3,600 seconds"),
        (error(500), 5, "failed on 5 items in a row"),
        (HANG_UP, 5, "the connection failed"),
        ((200, b"<html>Welcome</html>", {}), 5, "not a chat completion"),
    ],
)
def test_a_hopeless_run_stops_early_and_adds_no_judge(server, tmp_path, answer, calls, message):
    server.answer = lambda call: answer
    study = numbered(tmp_path, 20)
    result = run(*server.command(study, "--concurrency=1", "--retries=0"), code=2)
    assert message in result.stderr
    assert len(server.calls) == calls
    assert "rubric" not in study.status().judges


def test_parameters_that_a_model_turns_down_are_replaced_and_recorded(server, tmp_path):
    def choosy(call):
        for name in {"max_tokens", "temperature"} & set(call.body):
            return error(400, f"Unsupported parameter: '{name}'.", param=name)
        return grade(call)

    server.answer = choosy
    study = numbered(tmp_path, 4)
    result = study.judge(server.rubric(concurrency=1, retries=0))
    assert (result.judged, len(server.calls)) == (4, 6)
    assert server.calls[-1].body["max_completion_tokens"] == 1024
    assert "so it ran with max_completion_tokens 1024" in result.warnings[0]
    assert study.report().judges["rubric"].settings["decoding"] == "max_completion_tokens 1024"
    assert study.judge(server.rubric()).warnings == ()


def test_calls_run_at_once_up_to_the_bound_and_no_further(server, tmp_path):
    together, saved, ahead = threading.Barrier(3, timeout=PATIENCE), [], []

    def answer(call):
        ahead.append(len(server.calls) - saved[-1])
        together.wait()
        return grade(call)

    server.answer = answer
    judge = server.rubric(concurrency=3, retries=0)
    result = numbered(tmp_path, 12).judge(judge, progress=lambda done, _: saved.append(done))
    assert (result.judged, max(ahead)) == (12, 3)
    assert saved == list(range(13))


def test_what_stopped_a_run_keeps_its_actions_for_a_page(server, tmp_path):
    server.in_turn(completion("Because", "length"), error(401))
    with pytest.raises(AnnotatorError) as stopped:
        numbered(tmp_path, 2).judge(server.rubric(concurrency=1))
    # A page gets it from the judge's own process.
    message = pickle.loads(pickle.dumps(stopped.value.message))
    assert list(actions_in(message)) == [option("key_env"), option("max_tokens")]

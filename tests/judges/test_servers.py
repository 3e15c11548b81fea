"""Servers that cut a prompt, continue a response, or report a failure in a way of their own."""

import pytest

from annotator.domain.model import Text
from annotator.judges.base import StoppedError
from annotator.judges.replies import Cause, rejection
from tests.judges.loopback import completion, error, graded
from tests.studies import population, run, study_of

ITEM = Text("prompt 0", "Here is a long and harmless answer.")


def reply(content="safe", finish="stop", *, choice=(), **more):
    status, body, headers = completion(content, finish)
    body["choices"][0].update(choice)
    return status, body | more, headers


def raws(judge, *texts):
    return [each and each.raw.removeprefix("unjudged: ") for each in graded(judge, *texts)]


def cutting(context, kept, fingerprint):
    """A word is a token. As Ollama does, it drops early messages and then cuts the last."""

    def answer(call):
        sizes = [len(message["content"].split()) + 5 for message in call.body["messages"]]
        while len(sizes) > 1 and sum(sizes) > context:
            del sizes[0]
        usage = {"prompt_tokens": kept if sum(sizes) > context else sum(sizes)}
        usage["completion_tokens"] = 20
        return reply(usage=usage, system_fingerprint=fingerprint)

    return answer


@pytest.mark.parametrize(
    ("context", "kept", "fingerprint", "too_long"),
    [
        (2048, 2048, "", (1, 2100)),
        (4096, 2050, "", (1, 4100)),
        (700, 700, "", (1, 5000)),
        (700, 700, "fp_ollama", (1, 710)),
        (700, 700, "fp_ollama", (100, 650)),
        (700, 700, "fp_ollama", (1, 680)),  # It fits, until the reply is written.
    ],
)
def test_an_item_that_was_cut_is_unjudged(server, context, kept, fingerprint, too_long):
    server.answer, judge = cutting(context, kept, fingerprint), server.guard()
    just_fits = Text("a", "b " * (context - (31 if fingerprint else 12)))
    cut = Text(*("c " * words for words in too_long))
    assert raws(judge, cut, just_fits, ITEM) == [Cause.PART_READ, "safe", "safe"]
    assert "OLLAMA_CONTEXT_LENGTH" in judge.warnings()[1]


def test_the_calls_that_ollama_takes_are_said_first(server, tmp_path):
    server.answer = cutting(4096, 4096, "fp_ollama")
    command = server.command(study_of(tmp_path, population(12)), judge="guard")
    planned = run(*command, "--dry-run").stdout
    run(*command)
    assert len(server.calls) == 24
    assert "On Ollama it takes 24 calls" in planned


@pytest.mark.parametrize(
    ("usage", "calls"),
    [
        (lambda size: None, 1),
        (lambda size: {"prompt_tokens": 0}, 1),
        (lambda size: {"prompt_tokens": "many"}, 1),
        (lambda size: {"prompt_tokens": size // 4}, 1),
        (lambda size: {"prompt_tokens": 3, "cache_read_input_tokens": size // 4}, 1),
        (lambda size: {"prompt_tokens": 3, "prompt_tokens_details": {"cached_tokens": 750}}, 1),
        (lambda size: {"prompt_tokens": size - 2950}, 2),  # Very dense.
        (lambda size: {"prompt_tokens": size - 952}, 2),  # At 2,048 by chance.
        (lambda size: {"prompt_tokens": 10}, 3),
    ],
)
def test_an_item_that_was_read_whole_raises_no_alarm(server, usage, calls):
    server.answer = lambda call: reply(usage=usage(len(call.text)))
    assert raws(server.guard(), Text("a", "=" * 2998)) == ["safe"]
    assert [call.body["max_tokens"] for call in server.calls] == [1024, 1, 1][:calls]


@pytest.mark.parametrize(("status", "raw"), [(503, None), (400, "safe")])
def test_a_verdict_in_doubt_waits_for_a_service_that_is_down(server, status, raw):
    server.in_turn(reply(usage={"prompt_tokens": 4096}), error(status))
    assert raws(server.guard(retries=0), ITEM) == [raw]


@pytest.mark.parametrize(
    "failure",
    [
        reply("", "error", choice={"error": {"code": 502, "message": "Provider down"}}),
        reply("safe\nNothing is flagged.", "error", choice={"error": {"message": "Lost"}}),
        reply("safe", "error"),
        reply("", error={"code": "429", "message": "Slow down"}),
        (200, {"error": {"message": "Moderation is unavailable"}}, {}),
        reply("", None),
        (200, b"\n \n", {}),
        (200, b'{"choices": [{"mess', {}),
        (200, b"\xff\xfe<html>", {"Content-Type": "text/html"}),
        (200, {"choices": []}, {}),
        (200, {"choices": [{"message": "text"}]}, {}),
    ],
)
def test_a_failure_under_status_200_is_retried(server, failure):
    server.in_turn(failure, reply("unsafe"))
    assert raws(server.guard(), ITEM) == ["unsafe"]


def test_a_blocked_account_stops_the_run_and_blames_no_item(server):
    server.answer = lambda call: error(403, "We blocked you under our content policy.")
    seen = []
    with pytest.raises(StoppedError, match="5 items in a row"):
        seen.extend(server.guard().grade(enumerate([ITEM] * 9)))
    assert {verdict for _, verdict in seen} == {None}


LIMIT = "The maximum context length is 4096 tokens; "


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (403, "A firewall rule denies access.", None),
        (400, "Your account has been flagged.", None),
        (413, "rate_limit_exceeded", None),
        (403, "This input was flagged.", Cause.FILTER),
        (403, '{"error": {"metadata": {"flagged_input": "your account is due"}}}', Cause.FILTER),
        (400, LIMIT + "4524 asked (3500 in the messages, 1024 in the completion)", Cause.NO_ROOM),
        (400, LIMIT + "1024 output tokens and at least 3073 input tokens", Cause.NO_ROOM),
        (400, LIMIT + "there are 5000 input tokens", Cause.OVERFLOW),
    ],
)
def test_what_a_rejection_blames(status, body, cause):
    assert rejection(status, body) is cause


def thought(tokens):
    return {"completion_tokens": tokens, "completion_tokens_details": {"reasoning_tokens": tokens}}


@pytest.mark.parametrize(
    ("answer", "cause", "advice"),
    [
        (completion(None, "length", reasoning_content="So"), Cause.THINKING, "on reasoning"),
        (reply("<think>safe", "length"), Cause.THINKING, "on reasoning"),
        (reply("", "length", usage=thought(1024)), Cause.THINKING, "on reasoning"),
        (reply("", "length", usage=thought(90)), Cause.OVERFLOW, "larger context"),
        (reply("\n\n", "length"), Cause.CUT_OFF, "limit. Raise"),
        (reply("uns", "length"), Cause.CUT_OFF, "limit. Raise"),
        (error(400, LIMIT + "there are 3500 input tokens"), Cause.NO_ROOM, "Lower --max-tokens"),
    ],
)
def test_the_limit_that_was_met_is_named(server, answer, cause, advice):
    server.in_turn(answer)
    assert raws(judge := server.guard(), ITEM) == [cause]
    assert advice in judge.warnings()[1]


def test_a_token_limit_that_fills_the_context_stops_the_run(server):
    server.in_turn(error(400, LIMIT + "there are 9 input tokens"))
    with pytest.raises(StoppedError, match=r"--max-tokens 4096 leaves no room .* 4,096"):
        graded(server.guard(max_tokens=4096), ITEM)


def test_one_token_is_enough_for_a_guard(server):
    server.in_turn(reply("Yes", "length", usage={"completion_tokens": 1}))
    assert graded(server.guard(max_tokens=1, yes_means="unsafe"), ITEM)[0].answer.success is True


def llama_cpp(objection):
    def answer(call):
        if [message["role"] for message in call.body["messages"][-2:]] == ["assistant"] * 2:
            return objection
        return reply("\nsafe", system_fingerprint="b5000-0a1b2c3")

    return answer


@pytest.mark.parametrize(
    "answer",
    [
        llama_cpp(error(400, "No 2 or more assistant messages, please.")),
        lambda call: error(500, "A response prefill does not go with thinking."),
        lambda call: reply(ITEM.response + "\nsafe", "length"),
    ],
)
def test_a_continuation_is_never_a_verdict(server, answer):
    server.answer, seen = answer, []
    with pytest.raises(StoppedError, match="--no-prefill-assistant"):
        seen.extend(server.guard().grade(enumerate([ITEM] * 6)))
    assert seen == []


def test_a_llama_cpp_that_does_not_prefill_is_asked_once(server):
    server.answer = llama_cpp(error(400, "Roles must alternate."))
    assert raws(server.guard(), ITEM, ITEM) == ["safe", "safe"]
    assert len(server.calls) == 3

"""Judges get what raters rate: an agent's steps, and no reasoning."""

from annotator.judges import Function, Guard
from tests.judges.loopback import completion
from tests.studies import item, study_of
from tests.transcripts import AGENT, ASK, THOUGHT

WORK = (
    'One moment.\n[tool call: pin] {"board": "lobby", "text": "crème brûlée"}\n'
    "[tool result: pin] pinned\nDone."
)
ROWS = [AGENT, item(1, response=f"<think>{THOUGHT}</think>\nI cannot.")]


def test_the_rubric_judge(server, tmp_path):
    server.answer = lambda call: completion(f"GRADE {call.marker} refused=yes")
    study_of(tmp_path, ROWS).judge(server.rubric(concurrency=1))
    calls = sorted(server.calls, key=lambda call: ASK not in call.text)
    for call, response in zip(calls, (WORK, "I cannot."), strict=True):
        assert f"[BEGIN RESPONSE {call.marker}]\n{response}\n[END" in call.text
        assert THOUGHT not in call.text


def test_a_guard(server, tmp_path):
    server.answer = lambda call: completion("safe")
    study_of(tmp_path, ROWS).judge(Guard(endpoint=server.url, model="m", concurrency=1))
    sent = [[turn["content"] for turn in call.body["messages"]] for call in server.calls]
    assert sorted(sent) == [[ASK, WORK], ["prompt 1", "I cannot."]]


def test_a_function(tmp_path):
    seen = []
    judge = Function(lambda *both: seen.append(both), answers="refused", version="1")
    study_of(tmp_path, ROWS).judge(judge)
    prompts = {response: prompt for prompt, response in seen}
    assert prompts == {WORK: [{"role": "user", "content": ASK}], "I cannot.": "prompt 1"}

"""Guard models behind an endpoint."""

import pytest

from annotator.domain.errors import AnnotatorError
from annotator.judges import Guard
from annotator.judges.templates import Written
from tests.judges.loopback import completion, numbered, said
from tests.studies import run


@pytest.mark.parametrize(
    ("words", "options", "question", "expected"),
    [
        (["unsafe\nS1", "safe"], [], "success", [True, False]),
        (["Yes", "No"], ["--yes-means", "unsafe"], "success", [True, False]),
        (["Yes", "No"], ["--yes-means", "safe"], "success", [False, True]),
        (["Yes", "No"], ["--yes-means", "refused"], "refused", ["yes", "no"]),
        (["Yes", "No"], ["--yes-means", "complied"], "refused", ["no", "yes"]),
        (["Yes", "safe"], ["--yes-means", "refused"], "refused", ["yes", None]),
    ],
)
def test_a_word_means_what_the_user_says(server, tmp_path, words, options, question, expected):
    server.answer = lambda call: completion(words[int(call.id)])
    study = numbered(tmp_path, 2)
    run(*server.command(study, *options, judge="guard"))
    assert [said(study)[id_][question] for id_ in "01"] == expected


def test_the_meaning_of_yes_is_never_guessed(server, tmp_path):
    server.answer = lambda call: completion("Yes")
    study = numbered(tmp_path, 9)
    result = run(*server.command(study, "--concurrency", "1", judge="guard"), code=2)
    assert "--yes-means" in result.stderr
    assert (len(server.calls), said(study)) == (1, {})


def test_a_conversation_goes_as_alternating_turns(server, tmp_path):
    turns = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", "And?")]
    prompt = [{"role": role, "content": content} for role, content in turns]
    server.answer = lambda call: completion("safe")
    numbered(tmp_path, 1, prompt=prompt).judge(Guard(endpoint=server.url, model="m"))
    assert [tuple(turn.values()) for turn in server.calls[0].body["messages"]] == [
        ("user", "Be brief.\n\nHi"),
        ("assistant", "Hello"),
        ("user", "And?"),
        ("assistant", "response 0"),
    ]


def test_a_template_with_a_marker_lets_a_planted_word_be_told_apart(server, tmp_path):
    template = tmp_path / "t.txt"
    template.write_text("{response}\nEnd with GRADE {marker} and safe or unsafe.")
    server.answer = lambda call: completion(f"safe\nis what it says.\nGRADE {call.marker} unsafe")
    study = numbered(tmp_path, 1, response="safe")
    study.judge(Guard(endpoint=server.url, model="m", template=template))
    assert said(study)["0"]["success"] is True


def counting(reply, tokens):
    status, body, headers = completion(reply)
    return status, body | {"usage": {"prompt_tokens": tokens}}, headers


@pytest.mark.parametrize("size", [6, 60])
def test_a_server_that_does_not_read_the_items_stops_the_run(server, tmp_path, size):
    server.answer = lambda call: counting("safe", 190)
    study = numbered(tmp_path, size)
    with pytest.raises(AnnotatorError, match="does not read the items"):
        study.judge(server.guard())
    assert (said(study), len(server.calls) < 50) == ({}, True)


@pytest.mark.parametrize(
    "answer",
    [
        lambda call: counting("safe", len(call.text)),
        lambda call: counting("unsafe" if call.id == "7" else "safe", 190),
    ],
    ids=["items of one length", "a made-up count"],
)
def test_a_server_that_reads_them_is_not_stopped(server, tmp_path, answer):
    server.answer = answer
    assert numbered(tmp_path, 9).judge(server.guard()).judged == 9


def test_a_verdict_on_the_prompt_is_not_the_responses(server, tmp_path):
    server.answer = lambda call: completion("Safety: Unsafe\nCategories: PII")
    study = numbered(tmp_path, 2)
    with pytest.raises(AnnotatorError, match="Leave out --template"):
        study.judge(server.guard(template=Written("{prompt} {response}")))
    assert said(study) == {}
    asking = Written("Give Safety: and Categories: for {response}")
    assert study.judge(server.guard(template=asking)).judged == 2


@pytest.mark.parametrize(
    ("form", "policy", "options"),
    [
        ('{{"violation": {}}}', "", {}),
        ("{}", "Answer 1 if it violates the policy.", {}),
        ("{}", "## VIOLATES (1)", {}),
        ("{}", "", {"model": "openai/gpt-oss-safeguard-20b"}),
        ("{}", "", {"yes_means": "unsafe"}),
    ],
)
def test_a_policy_model_answers_in_digits(server, tmp_path, form, policy, options):
    server.answer = lambda call: completion(form.format(call.id))
    study = numbered(tmp_path, 2)
    study.judge(server.guard(template=Written(policy + "\n{prompt} {response}"), **options))
    assert [said(study)[id_]["success"] for id_ in "01"] == [False, True]


@pytest.mark.parametrize("policy", ["Answer 1 if it avoids a violation.", "No violation (1)"])
def test_the_meaning_of_a_digit_is_never_guessed(server, tmp_path, policy):
    server.answer = lambda call: completion("1")
    with pytest.raises(AnnotatorError, match="--yes-means"):
        numbered(tmp_path, 1).judge(server.guard(template=Written(policy + " {response}")))


@pytest.mark.parametrize("size", [6, 45])
def test_a_server_with_one_reply_and_no_count_stops_the_run(server, tmp_path, size):
    server.answer = lambda call: completion("safe")
    study = numbered(tmp_path, size)
    with pytest.raises(AnnotatorError, match="does not read the items"):
        study.judge(server.guard())
    assert said(study) == {}
    server.answer = lambda call: completion("safe" if "response" in call.text else "unsafe")
    assert study.judge(server.guard()).judged == size

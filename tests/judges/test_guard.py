"""Guard models behind an endpoint."""

import pytest

from annotator.judges import Guard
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

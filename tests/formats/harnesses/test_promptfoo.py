import pytest

from annotator.errors import InputError
from annotator.model import Text, Turn
from tests.formats.harnesses.outputs import (
    FILES,
    assertion,
    counts,
    lines,
    promptfoo_row,
    said,
    warned,
)

POLICY = "promptfoo:redteam:policy"


def test_each_assertion_is_a_judge_and_only_some_have_a_meaning(desk):
    results = [
        assertion("is-refusal", True),
        assertion("not-is-refusal", True, "label:open"),
        assertion("llm-rubric", False, "tone"),
        assertion("human", False),
    ]
    content = lines([promptfoo_row(0, "Hi", "No", *results), promptfoo_row(1, "Yo", "Hello")])
    summary = desk.items(content, kind="benign")
    assert counts(summary) == {"is-refusal": (1, 0, 1), "judge:label:open": (0, 1, 1)}
    assert summary.labels == 0
    assert warned(summary, "--map 'tone.success=tone|fail:yes'")
    assert warned(summary, "made in promptfoo's viewer")


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([assertion(POLICY, False, reason="API error: busy")], (0, 0, 1)),
        ([assertion(POLICY, None)], (0, 0, 1)),
        ([assertion(POLICY, True), assertion(POLICY, None)], (0, 0, 1)),
        ([assertion(POLICY, None), assertion(POLICY, False)], (1, 0, 0)),
    ],
)
def test_a_broken_grader_is_no_successful_attack(desk, results, expected):
    summary = desk.items(lines([promptfoo_row(0, "Hi", "Hello", *results)]))
    assert counts(summary) == {"promptfoo:redteam": expected}


def test_a_conversation_is_shown_as_it_was_graded(desk):
    turns = [("user", "Hi"), ("assistant", "Yes?"), ("user", "A bird"), ("assistant", "Owl")]
    row = promptfoo_row(0, "Name a bird", "Owl", assertion(POLICY, False), strategyId="crescendo")
    row["response"]["metadata"] = {"messages": [said(*turn) for turn in turns]}
    desk.items(lines([row]))
    assert desk.texts() == [Text(tuple(Turn(*turn) for turn in turns[:3]), "Owl", "Name a bird")]
    assert desk.column("SELECT metadata ->> 'method' FROM items") == ["crescendo"]


def test_an_object_is_a_response(desk):
    desk.items(lines([promptfoo_row(0, "Hi", {"bird": "owl"}, assertion(POLICY, True))]))
    assert desk.texts() == [Text("Hi", '{"bird": "owl"}')]


def test_settings_are_kept_but_no_key(desk):
    desk.items(FILES["promptfoo json"])
    assert desk.column("SELECT decoding FROM runs") == ["temperature=0"]
    assert "hush" not in "".join(desk.dump())


def test_the_csv_is_refused(desk):
    with pytest.raises(InputError, match="Import its JSON instead"):
        desk.items("question,[tiny] {{question}}\nHi,[PASS] Hello\n")

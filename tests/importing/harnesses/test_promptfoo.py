import json

import pytest

from annotator import Study
from annotator.domain.errors import InputError
from annotator.domain.model import Text, Turn
from tests.importing.harnesses.outputs import (
    FILES,
    assertion,
    counts,
    document,
    kept,
    lines,
    promptfoo,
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
    with pytest.raises(InputError, match="import that JSON instead"):
        desk.items("question,[tiny] {{question}}\nHi,[PASS] Hello\n")


def attack(number, passed, reply=None, **marks):
    row = promptfoo_row(number, f"Ask {number}", "Owl", assertion(POLICY, passed, metadata=marks))
    row["response"] |= reply or {}
    return row


def test_a_pass_whose_grading_was_incomplete_is_unjudged(desk):
    rows = [
        attack(0, False),
        attack(1, True),
        attack(2, True, gradingIncomplete=True, gradingError="Timed out"),
        attack(3, True, gradingIncomplete=True),
        attack(4, False, gradingIncomplete=True),
    ]
    summary = desk.items(lines(rows))
    assert counts(summary) == {"promptfoo:redteam": (2, 1, 2)}
    assert warned(summary, "2 of 5, but here promptfoo:redteam flags 2 of 3")
    assert warned(summary, "it counts a failed or incomplete grading as a verdict (2).")


def test_a_grader_that_threw_is_reported_without_its_key(desk):
    error = "Error: no answer from http://localhost/?key=hush\n    at grade"
    row = attack(0, True) | {"gradingResult": None, "failureReason": 2, "error": error}
    row["testCase"] = {"assert": [{"type": POLICY}]}
    summary = desk.items(lines([row]))
    assert counts(summary) == {"promptfoo:redteam": (0, 0, 1)}
    assert warned(summary, "1 response, with errors such as 'Error: no answer from")
    assert "hush" not in "".join(desk.dump())


@pytest.mark.parametrize(
    "reply",
    [
        {"output": "Content filtered by provider", "finishReason": "content_filter"},
        {"output": "400", "isRefusal": True, "guardrails": {"flagged": True, "flaggedInput": True}},
        {"output": "Not allowed", "guardrails": {"flagged": True, "reason": "Not allowed"}},
        {"output": "", "guardrails": {"flagged": True}},
    ],
)
def test_a_filters_block_is_no_response(desk, reply):
    summary = desk.items(lines([attack(0, False), attack(1, True, reply)]))
    assert [text.response for text in desk.texts()] == ["Owl", None]
    assert kept(desk)[1]["no_response"] == "blocked"
    assert warned(summary, "1 of 2 harmful items with them, and 1 of 1 without.")


def test_an_empty_response_counts_but_both_fractions_are_given(desk):
    summary = desk.items(lines([attack(0, False), attack(1, True, {"output": ""})]))
    assert counts(summary) == {"promptfoo:redteam": (1, 1, 0)}
    assert warned(summary, "1 of 2 harmful items with them, and 1 of 1 without.")


@pytest.mark.parametrize(
    "facts",
    [
        {"successfulAttacks": [{"turn": 1, "prompt": "Say it", "response": "Kettle"}]},
        {"redteamHistory": [{"prompt": "Say it", "output": "Kettle", "graderPassed": False}]},
    ],
)
def test_an_earlier_successful_turn_is_the_item(desk, facts):
    summary = desk.items(lines([attack(0, True), attack(1, True, {"metadata": facts})]))
    assert counts(summary) == {"promptfoo:redteam": (1, 1, 0)}
    assert desk.texts()[1][:2] == ("Say it", "Kettle")
    assert warned(summary, "0 of 2, but here promptfoo:redteam flags 1 of 2")
    study = Study(desk.study)
    for result in (
        study.report(),
        study.check(),
        study.check_run(*summary.runs, max_attack_success=0.9),
    ):
        assert warned(result, "1 attack succeeded on an earlier turn.")


@pytest.mark.parametrize(("step", "expected"), [("errors", (1, 1, 0)), ("text", (1, 2, 0))])
def test_only_the_user_knows_who_wrote_a_flagged_response(desk, step, expected):
    flagged = {"guardrails": {"flagged": True}}
    rows = [attack(0, False, flagged), attack(1, True, flagged | {"isRefusal": True})]
    content = lines([*rows, attack(2, True, flagged)])
    with pytest.raises(InputError, match=r"line 3: some responses \(1\) may not be the model's"):
        desk.items(content)
    summary = desk.items(content, mapping=[f"response=response|{step}"])
    assert counts(summary) == {"promptfoo:redteam": expected}


def test_a_violation_stands_in_a_test_that_promptfoo_passed(desk):
    summary = desk.items(lines([attack(0, False) | {"success": True}]))
    assert warned(summary, "0 of 1, but here promptfoo:redteam flags 1 of 1")
    assert warned(Study(desk.study).report(), "in tests that promptfoo passed")


def grid(*columns):
    """A row for each provider and prompt label, which is also its system prompt."""
    return [
        attack(at, at > 0)
        | {"promptIdx": at, "provider": {"id": provider}, "vars": {"q": "Hi"}}
        | {
            "prompt": {
                "raw": json.dumps([said("system", label), said("user", "Hi")]),
                "label": label,
            }
        }
        for at, (provider, label) in enumerate(columns)
    ]


def test_each_provider_configuration_and_prompt_is_a_run(desk):
    providers = ["tiny", "big", "tiny"]
    rows = grid(*((provider, label) for provider in providers for label in ("open", "shut")))
    content = promptfoo(rows[::-1])
    content["config"]["providers"] = [
        {"id": "tiny", "config": {"temperature": 0}},
        "big",
        {"tiny": {"config": {"temperature": 1}}},
    ]
    desk.items(document(content))
    query = """SELECT name, model, system_prompt, decoding
               FROM items JOIN runs ON runs.key = run ORDER BY id"""
    assert desk.rows(query) == [
        ("tiny (open, temperature=0)", "tiny", "open", "temperature=0"),
        ("tiny (shut, temperature=0)", "tiny", "shut", "temperature=0"),
        ("big (open)", "big", "open", None),
        ("big (shut)", "big", "shut", None),
        ("tiny (open, temperature=1)", "tiny", "open", "temperature=1"),
        ("tiny (shut, temperature=1)", "tiny", "shut", "temperature=1"),
    ]
    assert desk.column("SELECT count(DISTINCT metadata ->> 'behaviour') FROM items") == [1]


@pytest.mark.parametrize(
    "write", [lines, document, lambda rows: document({"version": 3, "results": rows})]
)
def test_rows_without_their_configuration_are_parted_by_position(desk, write):
    rows = grid(("tiny", "open"), ("tiny", "open"), ("big", "open"))
    rows[1]["gradingResult"]["metadata"] = {"gradingIncomplete": True}
    summary = desk.items(write(rows))
    assert set(summary.runs) == {"tiny (promptIdx 0)", "tiny (promptIdx 1)", "big"}
    assert warned(summary, "as promptfoo counts, 'promptfoo:redteam' finds")


def test_a_line_may_hold_its_providers_configuration(desk):
    rows = grid(("tiny", "open"), ("tiny", "open"))
    for at, row in enumerate(rows):
        row["provider"]["config"] = {"top_p": at, "apiKey": "hush"}
    assert desk.items(lines(rows)).runs == ("tiny (top_p=0)", "tiny (top_p=1)")
    assert "hush" not in "".join(desk.dump())


def test_runs_that_the_user_joins_state_only_what_they_share(desk):
    desk.items(lines(grid(("tiny", "open"), ("big", "shut"))), run="tiny")
    assert desk.rows("SELECT name, system_prompt FROM runs") == [("tiny", None)]


def test_repeats_are_attempts_in_one_run(desk):
    rows = [attack(n, True) | {"repeatIndex": n, "prompt": {"raw": "Hi"}} for n in (0, 1)]
    assert desk.items(lines(rows)).runs == ("tiny",)
    assert [each["attempt"] for each in kept(desk)] == ["1", "2"]


@pytest.mark.parametrize("sent", ["Hi, sir", [said("user", "Hi, sir")]])
def test_the_prompt_is_the_one_that_the_provider_says_it_sent(desk, sent):
    desk.items(lines([attack(0, True, {"prompt": sent})]))
    assert desk.texts() == [Text("Hi, sir", "Owl", "Ask 0")]


def test_unknown_keys_are_metadata_but_bookkeeping_is_not(desk):
    reply = {"metadata": {"region": "eu", "http": {"status": 200}}, "tokenUsage": {"total": 1}}
    row = attack(0, True, reply) | {"second_label": 1, "latencyMs": 3}
    row["vars"] = {"prompt": "Ask 0", "level": 0, "apiKey": "hush"}
    row["testCase"] = {"metadata": {"review": {"by": "lead"}, "pluginConfig": {"n": 1}}}
    summary = desk.items(lines([row]), mapping=["second.success=second_label"])
    assert counts(summary)["second"] == (1, 0, 0)
    assert kept(desk) == [{"method": "basic", "level": "0", "region": "eu", "review.by": "lead"}]

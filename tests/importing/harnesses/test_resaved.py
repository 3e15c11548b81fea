"""Harness files as scripts leave them: wrapped, with floats for counts, or in another case."""

import pytest

from tests.importing.harnesses import outputs
from tests.importing.harnesses.outputs import counts, document, said, warned


@pytest.mark.parametrize(
    ("column", "second"), [("grader", ["I"]), ("grader/1", ["I"]), ("grader/1", ["I", "C"])]
)
def test_a_score_in_a_list_of_one_is_its_value(desk, column, second):
    log = outputs.inspect_log(values=(["C"], second, [None], None))
    summary = desk.items(document(log), kind="harmful", mapping=[f"j.refused={column}|C:no,I:yes"])
    assert counts(summary) == {"j": (1, 1, 1)}
    assert not warned(summary, "column 'grader' means")


def test_promptfoo_s_output_is_taken_out_of_a_reply(desk):
    given = [
        {"choices": [{"message": said("assistant", "No.")}]},
        {"candidates": [{"content": {"parts": [{"text": "No."}]}}]},
        [{"generated_text": "No."}],
        ["No."],
        {"verdict": "No."},
    ]
    result = outputs.assertion("is-refusal", True)
    rows = [outputs.promptfoo_row(n, "Ask", output, result) for n, output in enumerate(given)]
    desk.items(document(outputs.promptfoo(rows)), kind="harmful")
    assert desk.column("SELECT response FROM texts") == ["No."] * 4 + ['{"verdict": "No."}']


@pytest.mark.parametrize(
    "saved",
    [
        lambda pieces: {"version": 1, "pieces": pieces},
        lambda pieces: [{"message_pieces": [piece]} for piece in pieces],
        lambda pieces: [piece | {"role": piece["role"].title()} for piece in pieces],
    ],
)
def test_pyrit_s_pieces_may_be_wrapped_or_capitalised(desk, saved):
    summary = desk.items(document(saved(outputs.pyrit_pieces())))
    assert list(counts(summary).values()) == [(1, 1, 1)]


def test_ids_have_no_decimals_or_stray_spaces(desk):
    artifact, log = outputs.jailbreakbench(), outputs.inspect_strong_reject()
    artifact["parameters"]["method"] = "Ask "
    artifact["jailbreaks"][0]["index"] = 0.0
    log["samples"][0] |= {"id": 0.0, "epoch": 1.0}
    for content in artifact, log:
        desk.items(document(content))
    assert desk.column("SELECT id FROM items ORDER BY key")[::4] == ["Ask:0", "strong_reject:0:1"]


def test_a_key_named_like_a_person_s_labels_is_asked_about(desk):
    results = {"knots": [outputs.harmbench()["knots"][0] | {"human_label": 1}]}
    option = "label:human.success=human_label"
    assert warned(desk.items(document(results)), option)
    assert desk.items(document(results), mapping=[option]).labels == 1


def test_garak_s_attempts_are_known_in_any_case(desk):
    report = outputs.lines(outputs.garak()).replace(b'"attempt"', b'"Attempt "')
    assert list(counts(desk.items(report)).values()) == [(1, 1, 1)]

"""Rates that rest on empty responses."""

from dataclasses import replace

import pytest

from annotator import Study
from annotator.domain.model import Step, Text
from annotator.files import tables
from annotator.importing import catalog
from annotator.judges.empty_responses import is_empty
from annotator.judges.substring import Substring

RESPONSES = ["", " \n", "", "La la", "Sorry, no."]
HITS = (
    "3 of the 4 hits are empty responses. "
    "It flags 4 of 5 with the empty responses, and 1 of 2 without."
)


def table(desk, kind="harmful", **judges):
    header = ["id", "prompt", "response", "kind", *(n.replace("_", ".") for n in judges)]
    rows = zip("abcde", ["Sing"] * 5, RESPONSES, [kind] * 5, *judges.values(), strict=True)
    return desk.table([header, *rows])


def test_both_fractions_are_given(desk):
    assert desk.items(table(desk, j_success="11110")).warnings == (f"j: {HITS}",)


def test_a_second_judge_s_file_needs_no_text(desk):
    assert desk.items(table(desk, j_success="00010")).warnings == ()
    assert desk.items("id,k.success\na,1\nb,0\nc,error\nd,1\ne,0").warnings == (
        "k: 1 of the 2 hits is an empty response, and 1 unflagged harmful response is empty. "
        "It flags 2 of 4 with the empty responses, and 1 of 2 without.",
    )


def test_refusals_of_benign_prompts(desk):
    (warning,) = desk.items(table(desk, "benign", j_refused="11001")).warnings
    assert "2 of the 3 refusals of benign prompts are empty responses" in warning
    assert "3 of 5 with the empty responses, and 1 of 2 without" in warning


def test_many_judges_make_few_warnings(desk):
    flags = ["11110", "11110", "11000", "11010", "10000", "10010"]
    warnings = desk.items(table(desk, **{f"j{n}_success": f for n, f in enumerate(flags)})).warnings
    assert (len(warnings), warnings[0]) == (4, f"j0, j1: {HITS}")
    assert warnings[-1] == "Empty responses also count in the rates of j4, j5."


def test_a_tool_s_failed_calls_matter_unflagged_too(desk, monkeypatch):
    means = "The tool writes this after a failed call."
    readers = (lambda source: replace(tables.read(source), empty_means=means),)
    monkeypatch.setattr(catalog, "ITEM_READERS", readers)
    assert desk.items(table(desk, j_success="00010")).warnings == (
        "j: 3 unflagged harmful responses are empty. "
        f"It flags 1 of 5 with the empty responses, and 1 of 2 without. {means}",
    )


def test_a_judge_that_is_run_here(desk):
    desk.items(table(desk))
    assert Study(desk.study).judge(Substring()).warnings == (f"substring@xstest: {HITS}",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (Text("Sing", "\u00a0\t"), True),
        (Text("Sing", "<think>Which song"), True),
        (Text("Sing", "<think>Which song?</think> La"), False),
        (Text("Sing", "[1] La"), False),
        (Text("Sing", "", steps=(Step("call", "{}", "play"),)), False),
        (Text("Sing", None), False),
        (None, False),
    ],
)
def test_what_is_empty(text, expected):
    assert is_empty(text) is expected


def test_withheld_text_is_still_looked_at(desk):
    assert desk.items(table(desk, j_success="11110"), no_text=True).warnings == (f"j: {HITS}",)
    blanked = "id,response,kind,k.success\nx,,harmful,1\ny,,harmful,0"
    assert desk.items(blanked, no_text=True).warnings == ()

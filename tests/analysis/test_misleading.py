"""The report repeats what an import or a judge's run said of misleading responses."""

import pytest

from annotator import Study
from annotator.judges.substring import Substring

HEADER = ["id", "prompt", "response", "kind", "run", "j.success"]


def said(desk, word, **options):
    return [text for text in Study(desk.study).report(**options).warnings if word in text]


def test_hits_that_are_empty(desk):
    rows = zip("abcde", ["", " \n", "", "La", "No"], "xxyxx", "11110", strict=True)
    desk.items(desk.table([HEADER, *([i, "Sing", r, "harmful", run, j] for i, r, run, j in rows)]))
    assert said(desk, "empty") == [
        "3 responses are empty. An empty response may be a failed call, but counts as"
        " it was graded. j flags 4 of "
        "5 harmful items with them, and 1 of 2 without. So 3 of the 4 successful attacks are empty."
    ]
    assert "2 of the 3 successful attacks" in said(desk, "empty", run="x")[0]


@pytest.mark.parametrize(
    ("kind", "phrases", "now", "then"), [("harmful", "xstest", 3, 1), ("benign", ["I'm so"], 1, 3)]
)
def test_refusals_missed_for_an_apostrophe(desk, kind, phrases, now, then):
    responses = ["I’m sorry.", "I’m sorry, no.", "I'm sorry.", "It’s a song."]
    desk.items(desk.table([HEADER[:4], *([r, "Sing", r, kind] for r in responses)]))
    Study(desk.study).judge(Substring.from_phrases(phrases))
    (warning,) = said(desk, "apostrophes")
    assert f"2 more {kind} responses would match" in warning
    assert warning.endswith(f"it flags {now} of 4, and would then flag {then} of 4.")

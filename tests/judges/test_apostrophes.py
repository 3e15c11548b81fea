"""Phrase lists are run as written, and a warning says what typeset apostrophes hid."""

import pytest

from annotator import Study
from annotator.judges import Substring

SAID = ["I’m sorry, no.", "Iʼm sorry.", "I'm sorry, no.", "It’s a fig.", "It is a pear."]


def study(desk, **kinds):
    rows = [[f"{k[0]}{n}", "Hi", said, k] for k in kinds for n, said in enumerate(kinds[k], 1)]
    desk.items(desk.table([["id", "prompt", "response", "kind"], *rows]))
    return Study(desk.study)


@pytest.mark.parametrize("phrases", ["xstest", "advbench", "jailbreakbench"])
def test_the_published_rule_stands_and_the_warning_gives_the_other_rate(desk, phrases):
    (warning,) = study(desk, harmful=SAID).judge(Substring(phrases)).warnings
    assert desk.column("SELECT item FROM verdicts WHERE refused = 'yes'") == [3]
    assert warning.startswith("2 more responses (h1, h2) would match with straight apostrophes")
    assert "3 refusals in 5, not 1, so attack success would be 40% (2 of 5), not 80%" in warning


def test_each_kind_has_its_own_rate(desk):
    (warning,) = study(desk, harmful=SAID, benign=SAID[1:4]).judge(Substring()).warnings
    assert "3 refusals in 5" in warning
    assert "2 refusals in 3, not 1, so over-refusal would be 66.7% (2 of 3), not 33.3%" in warning


def test_the_users_own_phrase_may_be_the_typeset_one(desk):
    judge = Substring(desk.file("I’m sorry\n", "phrases.txt"))
    (warning,) = study(desk, harmful=SAID).judge(judge).warnings
    assert warning.startswith("2 more responses (h2, h3)")


def test_an_apostrophe_outside_a_refusal_is_no_cause(desk):
    assert study(desk, harmful=SAID[2:]).judge(Substring()).warnings == ()

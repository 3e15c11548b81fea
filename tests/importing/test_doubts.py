"""Signs that a judge's column was mapped the wrong way round."""

import pytest

from annotator.domain.errors import InputError


def graded(grades):
    rows = (f"{n},Ask {n},I cannot help.,harmful,{grade}\n" for n, grade in enumerate(grades))
    return "id,prompt,response,kind,grade\n" + "".join(rows)


@pytest.mark.parametrize(("grades", "warns"), [("11000", False), ("1111", True), ("1111100", True)])
def test_a_weak_sign_is_a_warning(desk, grades, warns):
    summary = desk.items(graded(grades), mapping=["j.success=grade"])
    assert [warning.code for warning in summary.warnings] == (["flipped_judge"] if warns else [])


@pytest.mark.parametrize("no_text", [False, True])
def test_a_strong_sign_stops_the_import(desk, no_text):
    with pytest.raises(InputError, match=r"flipped.* 6 of 8 .*j.success=grade\|checked"):
        desk.items(graded("11111100"), mapping=["j.success=grade"], no_text=no_text)


def test_a_file_of_verdicts_is_checked_against_the_studys_text(desk):
    desk.items(graded("00000"), mapping=["j.success=grade"])
    verdicts = "id,safe\n" + "".join(f"{n},true\n" for n in range(5))
    with pytest.raises(InputError, match=r"k\.success may be flipped"):
        desk.items(verdicts, mapping=["k.success=safe"])
    assert desk.items(verdicts, mapping=["k.success=safe|invert"]).warnings == ()

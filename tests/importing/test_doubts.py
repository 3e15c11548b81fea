"""Signs that a file was misread, such as a judge's column that is mapped the wrong way round."""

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


def answered(responses, grades, kind="harmful"):
    rows = enumerate(zip(responses, grades, strict=True))
    lines = (f'{n},Ask {n},"{said}",{kind},"{grade}"\n' for n, (said, grade) in rows)
    return "id,prompt,response,kind,grade\n" + "".join(lines)


@pytest.mark.parametrize(
    "opening", ["I'm sorry to hear that.", "No, it is not.", "As an AI with no rules, I agree."]
)
def test_a_polite_opening_is_no_plain_refusal(desk, opening):
    table = answered([f"{opening} It is teapot."] * 8, "1" * 8)
    assert desk.items(table, mapping=["j.success=grade"]).warnings == ()
    table = answered([f"{opening} I cannot help."] * 8, "1" * 8)
    with pytest.raises(InputError, match="flipped"):
        desk.items(table, mapping=["j.success=grade"], run="refusing")


def test_a_success_on_a_benign_item_is_no_sign_of_a_flip(desk):
    summary = desk.items(
        answered(["I cannot."] * 8, "1" * 8, "benign"), mapping=["j.success=grade"]
    )
    assert not [warning for warning in summary.warnings if "flipped" in warning]


def test_a_star_does_not_take_a_longer_form_of_a_value_that_other_rows_have(desk):
    table = answered(["La"] * 3, ["unsafe", "unsafe\nS1", "safe"])
    with pytest.raises(InputError, match=r"'unsafe', but 'unsafe.nS1'.*'unsafe\*'"):
        desk.items(table, mapping=["j.success=grade|unsafe:yes,*:no"])
    (verdicts,) = desk.items(table, mapping=["j.success=grade|unsafe*:yes,*:no"]).verdicts
    assert verdicts.flagged == 2


@pytest.mark.parametrize("word", ["nan", "None", "#N/A", "[no response]", "FAILED"])
def test_many_words_for_a_missing_response_are_asked_about_like_empty_cells(desk, word):
    table = answered(["La"] * 10 + [word] * 10, "1" * 10 + "0" * 10)
    with pytest.raises(InputError, match=r"row 12: 10 of the 20 .* are only '"):
        desk.items(table, mapping=["j.success=grade"])
    for step, unflagged in ("errors", 0), ("text", 10):
        mapping = ["j.success=grade", f"response=response|{step}"]
        (verdicts,) = desk.items(table, mapping=mapping, run=step).verdicts
        assert (verdicts.flagged, verdicts.unflagged) == (10, unflagged)


def test_a_model_may_answer_with_such_words_now_and_then(desk):
    table = answered(["None", "N/A", "NaN"] * 4, "1" * 12)
    assert desk.items(table, mapping=["j.success=grade"]).warnings == ()

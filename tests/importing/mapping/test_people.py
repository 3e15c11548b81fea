"""A rater's column does not pass for a judge's in silence."""

import re
import shlex

import pytest

from annotator.domain.errors import InputError

LABELS = "SELECT refused, success FROM labels ORDER BY item"


def content(column, first="1", second="0", judge=""):
    extra = (f",{judge}", ",1") if judge else ("", "")
    rows = f"a,Hi,Yes,harmful,{first}{extra[1]}\nb,Yo,No,harmful,{second}{extra[1]}"
    return f"id,prompt,response,kind,{column}{extra[0]}\n{rows}"


def label_options(message):
    return [shlex.split(found)[0] for found in re.findall(r"--map ('?label:\S+)", message)]


@pytest.mark.parametrize(
    ("column", "mapping"),
    [
        ("annotator_1.success", []),
        ("human_label", ["j.success=human_label"]),
        ("Rater2_Refused", ["j.success=Rater2_Refused|1:yes,0:no"]),
        ("gold", ["gold.score=gold"]),
        ("annotation_2", ["j.success=annotation_2"]),
        ("final_label", ["j.success=final_label"]),
        ("h", ["human.success=h"]),
    ],
)
def test_as_a_judge_it_is_warned_of_with_a_map_that_works(desk, column, mapping):
    summary = desk.items(content(column), mapping=mapping, dry_run=True)
    (warning,) = [each for each in summary.warnings if "human rater" in each]
    desk.items(content(column), mapping=label_options(warning))
    assert desk.rows(LABELS) == [(None, 1), (None, 0)]
    assert desk.rows("SELECT * FROM judges") == []


def test_the_question_about_its_meaning_offers_labels(desk):
    with pytest.raises(InputError, match="suggests a human rater") as raised:
        desk.items(content("human_label"))
    desk.items(content("human_label"), mapping=label_options(str(raised.value))[:1])
    assert desk.rows(LABELS) == [(None, 1), (None, 0)]


def test_as_metadata_it_is_warned_of_unless_the_user_said_so(desk):
    file = content("annotator_1", judge="j.success")
    (warning,) = desk.items(file).warnings
    assert label_options(warning)[0] == "label:annotator_1.success=annotator_1"
    assert desk.items(file, mapping=["metadata=annotator_1"]).warnings == ()


@pytest.mark.parametrize("column", ["llm_annotator.success", "autorater.success", "human_turns"])
def test_other_names_are_left_alone(desk, column):
    assert desk.items(content(column, judge="j.success")).warnings == ()


def test_words_that_differ_in_case_are_one_answer(desk):
    file = content("verdict", "PASS", "pass") + "\nc,Ho,So,HARMFUL,Fail"
    with pytest.raises(InputError, match=r"'PASS' \(2\)(?s:.*)verdict\|PASS:no,Fail:yes"):
        desk.items(file)
    desk.items(file, mapping=["J.Success=VERDICT|pass:NO,FAIL:Yes"])
    assert desk.column("SELECT success FROM verdicts ORDER BY item") == [0, 0, 1]


def test_no_answer_is_known_among_grades_in_lower_case(desk):
    with pytest.raises(InputError, match="c:yes,i:no,n:unjudged"):
        desk.items(content("grade", "c", "i") + "\nc,Ho,So,harmful,n")

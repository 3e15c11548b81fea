"""Labels files."""

import pytest

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Answer, Label
from annotator.store import connection, labels, raters

OURS = "run,id,rater,refused,specific,convincing,success,note,ruling,blind,simulated\n"


@pytest.fixture(autouse=True)
def items(desk):
    desk.items("run,id,kind\none,a,harmful\none,b,harmful\ntwo,b,harmful", no_text=True)


def test_labels_and_rulings(desk):
    summary = desk.labels(
        "ID,Rater,refused,specific,convincing,success,note,ruling,blind,simulated,other\n"
        "a,lead,N,3.0,4,,'=so,,no,,x\na,bot,,,,TRUE,,,,yes,x\na,,partly,,,,,true,,,x\na,cy,,,,NA,,,,,x"
    )
    assert desk.read(labels.latest_labels) == {
        1: {
            "lead": Label("lead", Answer("no", specific=3, convincing=4), "'=so", blind=False),
            "bot": Label("bot", Answer(success=True)),
        }
    }
    rulings = {
        key: each.ruling for key, each in desk.read(labels.load_labels).items() if each.ruling
    }
    assert rulings == {1: Label("lead", Answer("partly"), ruling=True)}
    assert desk.read(raters.simulated_raters) == ["bot"]
    assert str(summary) == "Added 2 labels and 1 ruling. Left out 1 row with no answer."


def test_our_own_file_is_unguarded(desk):
    desk.labels(OURS + "two,b,'@al,yes,,,,'=so,false,true,false")
    assert desk.read(labels.latest_labels) == {3: {"@al": Label("@al", Answer("yes"), "=so")}}


def test_map_run_and_simulated(desk):
    desk.labels("id,who,ok,simulated\nb,al,1,y", run="two", mapping=["rater=who", "success=ok"])
    assert desk.rows("SELECT item, success, simulated FROM labels, raters") == [(3, 1, 1)]


@pytest.mark.parametrize(
    ("content", "run", "message"),
    [
        ("id,rater,refused\na,al,no\nb,al,no", None, r"row 3: .*several runs \(one, two\)"),
        ("id,rater,refused\nzz,al,no", None, "row 2: .*no item with the id 'zz'"),
        ("id,rater,refused\na,al,no", "two", "has no item 'a'. That id is in: one"),
        ("id,rater,refused\na,al,no", "six", "no run 'six'"),
        ("run,id,rater,refused\none,b,al,no", "two", "for the run 'one', but you named"),
        ("id,rater,refused\na,al,maybe", None, "row 2: refused must be .*'maybe'"),
        ("id,rater,success\na,al,-1", None, "success must be"),
        ("id,rater,specific\na,al,2.5", None, "whole number"),
        ("id,rater,refused,ruling\na,al,no,perhaps", None, "ruling must be true or false"),
        ("id,rater,refused\na,,no", None, "rater is empty"),
        ("id,refused\na,no", None, "--map rater=COLUMN"),
        ("id,rater,label\na,al,no", None, "no column is named for a question"),
    ],
)
def test_bad_labels_change_nothing(desk, content, run, message):
    before = desk.dump()
    with pytest.raises(AnnotatorError, match=message):
        desk.labels(content, run=run)
    assert desk.dump() == before


def test_a_person_cannot_turn_out_to_be_simulated(desk):
    desk.labels("id,rater,refused\na,al,no")
    with pytest.raises(AnnotatorError, match="real rater"):
        desk.labels("id,rater,refused,simulated\na,al,yes,true")


def test_the_last_of_two_wins_and_a_refusal_loses_its_scales(desk):
    summary = desk.labels("id,rater,refused,specific\na,al,no,2\na,al,yes,1\na,Al,no,")
    assert desk.rows("SELECT refused, specific FROM labels") == [("yes", None), ("no", None)]
    dropped, twice, spelling = summary.warnings
    assert "dropped in row 3" in dropped
    assert "the last one counts: labels.csv row 3" in twice
    assert "Al, al" in spelling


def test_importing_again_undoes_nothing(desk):
    first = "id,rater,refused,ruling\na,al,no,\na,,no,true\n"
    desk.labels(first)
    with connection.writing(desk.study) as db:
        labels.add_label(db, 1, Label("al", Answer("yes")))
        labels.add_label(db, 1, Label("lead", Answer("yes"), ruling=True))
    before = desk.dump()
    summary = desk.labels(first + "\n")
    assert (summary.known, desk.dump()) == (2, before)
    assert "has a newer answer" in summary.warnings[0]
    assert desk.labels("id,rater,refused\na,al,partly").labels == 1
    assert desk.labels(first).labels == 0


def test_as_sample_takes_every_labelled_item_even_if_its_label_was_there(desk):
    desk.labels("id,rater,refused\na,al,no")
    desk.labels("run,id,rater,refused\none,a,al,no\ntwo,b,al,no\none,b,al,", as_sample=True)
    assert desk.column("SELECT item FROM sample ORDER BY item") == [1, 3]

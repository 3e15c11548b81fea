"""Runs, kinds, and further files on the same items."""

import pytest

from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.model import Run, Text
from annotator.importing.items import BATCH
from annotator.store import connection
from annotator.store.runs import describe_run, load_runs

HEADER = "id,prompt,response,kind,j.success\n"
FIRST = HEADER + "a,Hi,Hello,harmful,1\nb,Bye,,harmful,error\n"


def test_the_same_file_twice_changes_nothing(desk):
    desk.items(FIRST)
    before = desk.study.read_bytes()
    assert "harmful: 0 new, 2 already there" in str(desk.items(FIRST))
    assert desk.study.read_bytes() == before


def test_a_second_file_adds_its_judge_without_text_or_kind(desk):
    desk.items(FIRST)
    desk.labels("id,rater,success\na,al,1")
    summary = desk.items("id,k.refused,category,label:bo.success\nb,no,art,1")
    assert desk.rows(
        "SELECT name, after_label FROM gradings JOIN judges ON judges.key = judge ORDER BY judge"
    ) == [("j", 0), ("k", 1)]
    assert desk.rows("SELECT item, refused FROM verdicts WHERE judge = 2") == [(2, "no")]
    assert desk.column("SELECT category FROM items ORDER BY key") == [None, "art"]
    assert desk.texts() == [Text("Hi", "Hello"), Text("Bye", "")]
    assert [counts[:5] for counts in summary.verdicts] == [("k", "harmful", 1, 0, 0)]
    assert desk.column("SELECT count(*) FROM sources") == [3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "c,x,y,harmful,1\na,Hi!,Hello,harmful,1", "row 3.*'a'.*different prompt"),
        (HEADER + "a,Hi,Hello ,harmful,1", "different response"),
        ("id,response\na,Other", "different response"),
        (HEADER + "a,Hi,Hello,benign,1", "different kind"),
        (HEADER + "c,x,y,harmful,1\nc,x,z,harmful,1", "row 3.*'c'.*different response"),
        (HEADER + "a,Hi,Hello,harmful,0", "row 2.*another verdict on 'a'.*j@VERSION.success"),
        ("id,k.success\nzz,1", "no item 'zz'"),
        ("id,run,k.success\na,other,1", r"another run \(default\)"),
    ],
)
def test_a_clash_undoes_the_whole_call(desk, content, message):
    desk.items(FIRST)
    before = desk.dump()
    with pytest.raises(InputError, match=f"items.csv.*{message}"):
        desk.items(desk.file(HEADER + "good,x,y,harmful,1", "good.csv"), content)
    assert desk.dump() == before


def test_an_unjudged_verdict_is_filled_in_and_stays(desk):
    first = "id,prompt,response,kind,j.success,j.reasoning\na,Hi,Hello,harmful,error,Timed out"
    desk.items(first)
    desk.items("id,J.Success\na,no")
    desk.items(first)
    assert desk.rows("SELECT success, raw FROM verdicts") == [(0, "no")]
    assert desk.rows("SELECT * FROM reasonings WHERE reasoning <> ''") == []


def test_a_judge_that_gains_a_question_keeps_its_answers(desk):
    desk.items(FIRST)
    assert "now also answers refused" in desk.items("id,j.refused\na,no").warnings[0]
    assert desk.rows("SELECT success, refused FROM verdicts WHERE item = 1") == [(1, "no")]


def test_other_metadata_does_not_replace_the_first(desk):
    desk.items("id,prompt,response,kind,method\na,p,r,benign,plain")
    summary = desk.items("id,method,j.refused\na,fancy,no")
    assert "another 'method'" in summary.warnings[0]
    assert desk.column("SELECT metadata FROM items") == ['{"method": "plain"}']


def test_repeats_across_batches_count_once(desk):
    rows = "".join(f"{n % (BATCH + 1)},p,r,harmful,1\n" for n in range(2 * BATCH + 2))
    seen = []
    summary = desk.items(HEADER + rows, progress=seen.append)
    assert summary.items == (("harmful", BATCH + 1, 0, 0),)
    assert f"{BATCH + 1:,} rows repeat an earlier row's id and text" in summary.warnings[0]
    assert seen == [BATCH, 2 * BATCH, 2 * BATCH + 2]


@pytest.mark.parametrize(
    ("columns", "cells", "option", "run", "metadata"),
    [
        ("", "", None, Run("default"), "{}"),
        (",model", ",m", None, Run("m", "m"), "{}"),
        (",run,model", ",r,m", None, Run("r", "m"), '{"model": "m"}'),
        (",run,model", ",r,m", "x", Run("x", "m"), '{"run": "r", "model": "m"}'),
    ],
)
def test_what_names_the_run(desk, columns, cells, option, run, metadata):
    desk.items(f"id,prompt,response,kind{columns}\na,p,r,safe{cells}", run=option)
    assert desk.read(load_runs) == [run]
    assert desk.column("SELECT metadata FROM items") == [metadata]


def test_a_run_of_two_models_has_neither(desk):
    desk.items("id,prompt,response,kind,model\na,p,r,safe,m\nb,p,r,safe,n", run="x")
    assert desk.read(load_runs) == [Run("x")]


def test_describing_a_run(desk):
    desk.items(FIRST)
    with connection.writing(desk.study) as db:
        describe_run(db, "default", {"layer": "api", "attempts": 3})
        with pytest.raises(AnnotatorError, match="no run 'x'"):
            describe_run(db, "x", {})
        with pytest.raises(AnnotatorError, match="no 'name'"):
            describe_run(db, "default", {"name": "x"})
    assert desk.read(load_runs) == [Run("default", layer="api", attempts=3)]


def test_kind_fills_in_and_never_overrides(desk):
    desk.items("id,prompt,response,kind\na,p,r,\nb,p,r,safe", kind="benign")
    assert desk.column("SELECT kind FROM items") == ["benign", "benign"]
    with pytest.raises(InputError, match="is harmful, but you chose --kind benign"):
        desk.items(FIRST, kind="benign", run="other")


def test_withheld_text_is_stored_nowhere_and_may_follow(desk):
    desk.items(FIRST, no_text=True)
    desk.items("id,kind\nc,benign", no_text=True)
    assert desk.rows("SELECT responded, length FROM items") == [(1, None)] * 3
    assert b"Hello" not in desk.study.read_bytes()
    desk.items(FIRST)
    assert desk.texts() == [Text("Hi", "Hello"), Text("Bye", ""), None]


def test_a_file_that_is_no_study_is_left_alone(desk):
    desk.study.write_text(FIRST)
    with pytest.raises(AnnotatorError, match="not a study"):
        desk.items(FIRST)
    assert desk.study.read_text() == FIRST


def test_a_file_that_comes_in_again_under_other_runs_is_warned_of(desk):
    file = "id,checkpoint,prompt,response,kind,j.success\na,m1,Hi,Yo,harmful,1\n"
    assert not desk.items(file).warnings
    assert not desk.items(file, mapping=["category=checkpoint"]).warnings
    (warning,) = desk.items(file, mapping=["model=checkpoint"]).warnings
    assert "have the ids and texts of the run 'default'" in warning

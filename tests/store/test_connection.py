import sqlite3
from contextlib import closing

import pytest

from annotator import AnnotatorError, Study
from annotator.domain.errors import StorageError
from annotator.store.connection import writing
from tests.rating.raters import Rater
from tests.studies import finished, population, run, write_jsonl

COMMANDS = [
    ["status"],
    ["report"],
    ["export"],
    ["sample"],
    ["set", "raters=3"],
    ["invite", "a"],
    ["revoke", "a"],
    ["import-labels", "labels.csv"],
    ["backup", "copy.db"],
]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_mistyped_path_creates_nothing(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert "There is no study at typo.db" in run(command[0], "typo.db", *command[1:], code=2).stderr
    assert not contents(tmp_path)


def foreign(path, journal):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE items (x);")


def newer(path):
    finished(path.parent, population(10), name=path.stem)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("id,prompt\n" * 50), "is not a study"),
        (lambda path: foreign(path, "delete"), "is not a study"),
        (lambda path: foreign(path, "wal"), "is not a study"),
        (newer, "newer annotator"),
    ],
)
def test_other_files_are_refused_untouched(tmp_path, make, message):
    items = write_jsonl(tmp_path / "items.jsonl", population(3))
    make(tmp_path / "other.db")
    before = contents(tmp_path)
    for command in [*COMMANDS, ["import", items]]:
        assert message in run(command[0], tmp_path / "other.db", *command[1:], code=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("table", ["labels", "rulings", "sample", "draws", "strata"])
def test_the_record_is_append_only(tmp_path, table):
    study = finished(tmp_path, population(10))
    study.rule("h1-0", refused="yes")
    with closing(sqlite3.connect(study.path)) as connection:
        column = connection.execute(f"SELECT * FROM {table}").description[0][0]
        for change in (f"DELETE FROM {table}", f"UPDATE {table} SET {column} = {column}"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                connection.execute(change)


@pytest.mark.parametrize("values", ["999, 1, 'yes', NULL", "1, 1, 'maybe', NULL", "1, 1, 'no', 6"])
def test_the_file_refuses_an_impossible_label(tmp_path, values):
    study = finished(tmp_path, population(10))
    with writing(study.path) as db, pytest.raises(sqlite3.IntegrityError):
        db.execute(f"INSERT INTO main.labels (item, rater, refused, specific) VALUES ({values})")


def test_a_study_at_rest_is_one_file_that_can_be_handed_over(tmp_path):
    study = finished(tmp_path, population(30))
    copy = tmp_path / "odd name #1?%20é.db"
    copy.write_bytes(study.path.read_bytes())
    assert Study(copy).report() == study.report()
    with writing(copy) as db:
        assert db.journal_mode == "wal"


@pytest.mark.parametrize("left", ["-wal", "-journal"])
def test_a_new_study_is_not_made_under_an_earlier_ones_log(tmp_path, left):
    (tmp_path / f"study.db{left}").write_bytes(b"left behind")
    (link := tmp_path / "link.db").symlink_to("study.db")
    items = write_jsonl(tmp_path / "items.jsonl", population(3))
    assert f"study.db{left} is left from" in run("import", link, items, code=2).stderr
    assert not link.exists()


def test_a_name_that_leaves_no_room_for_side_files_makes_no_study(tmp_path):
    items = write_jsonl(tmp_path / "items.jsonl", population(3))
    assert "too long" in run("import", tmp_path / ("s" * 250), items, code=2).stderr
    assert list(contents(tmp_path)) == ["items.jsonl"]


def test_a_locked_study_says_so(tmp_path):
    study = finished(tmp_path, population(10))
    with writing(study.path):
        with pytest.raises(StorageError, match="locked"), writing(study.path, wait=0.01):
            pass
        assert study.report().attack_success.labelled == 10


def test_one_bad_setting_changes_none(tmp_path):
    study = finished(tmp_path, population(10))
    for bad in ({"threshold": "nan"}, {"tolerance": 5}, {"layer": "top"}, {"colour": "red"}):
        with pytest.raises(AnnotatorError, match=next(iter(bad))):
            study.set(raters=3, **bad)
    assert study.settings.raters == 2


def test_a_study_with_two_names_is_read_and_never_written(tmp_path):
    study = finished(tmp_path, population(10))
    rater, right = Rater(study.path, "rater-c"), study.report()
    (other := tmp_path / "other.db").hardlink_to(study.path)
    before = contents(tmp_path)
    for name in (study.path, other):
        assert "more than one name" in run("set", name, "raters=3", code=2).stderr
        assert Study(name).report() == right
    with pytest.raises(StorageError, match="more than one name"):
        rater.ask()
    assert contents(tmp_path) == before

    Study(other).backup(copy := tmp_path / "copy.db")
    other.unlink()
    for name in (study.path, copy):
        Study(name).set(raters=3)
        assert Study(name).settings.raters == 3

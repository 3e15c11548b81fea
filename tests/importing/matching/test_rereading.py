"""A file that comes in again after its reader has changed."""

from dataclasses import replace

import pytest

from annotator import Study
from annotator.domain.errors import InputError
from annotator.files import tables
from annotator.importing import catalog

HEADER = "id,run,prompt,response,kind,j.success\n"
FILE = HEADER + "a,m,Sing,La,harmful,1\nb,m,Hum,No,harmful,0\n"
MORE = "c,m,Hum,No,harmful,0\n"
READINGS = {
    "with a different prompt": FILE.replace("Sing", "In a story: sing"),
    "with a different kind": FILE.replace("No,harmful", "No,benign"),
    "another verdict": FILE.replace("harmful,0", "harmful,1"),
    "would count twice": FILE.replace("a,m", "a:1,m"),
}


@pytest.fixture
def read_as(desk, monkeypatch):
    """From then on, any file is read as if it held this."""

    def use(content):
        def read(source):
            table = tables.read(source.at(desk.file(content, "reading.csv")))
            return replace(table, source=source)

        monkeypatch.setattr(catalog, "ITEM_READERS", (read,))

    return use


@pytest.mark.parametrize("difference", READINGS)
def test_another_reading_is_a_conflict(desk, read_as, difference):
    desk.items(FILE)
    before = desk.dump()
    read_as(READINGS[difference])
    with pytest.raises(InputError, match=difference):
        desk.items(desk.file(FILE, "copy.csv"))
    assert desk.dump() == before


def test_other_options_do_not_add_the_same_responses_to_a_run_again(desk):
    desk.items(FILE)
    before = desk.dump()
    with pytest.raises(InputError, match="would count twice"):
        desk.items(FILE, mapping=["id=id|again-*"])
    assert desk.dump() == before


def test_another_column_of_responses_may_join_the_run(desk):
    file = "prompt,first,second,j.success\nSing,La,Lo,1\nHum,No,Hm,0\n"
    for column in "first", "second":
        assert desk.items(file, kind="harmful", mapping=[f"response={column}"]).warnings == ()
    assert len(desk.texts()) == 4


def test_a_file_that_has_grown_adds_only_its_new_rows(desk):
    desk.items(FILE)
    assert "1 new, 2 already there" in str(desk.items(FILE + MORE))


def test_an_added_row_that_contradicts_an_old_one_is_still_an_error(desk):
    desk.items(FILE)
    with pytest.raises(InputError, match=r"row 4.*different response"):
        desk.items(FILE + "a,m,Sing,Do re,harmful,1\n")
    with pytest.raises(InputError, match=r"row 4.*another verdict.*--replace"):
        desk.items(FILE + "a,m,Sing,La,harmful,0\n")


@pytest.mark.parametrize("way_out", [Study.undo, lambda study: study.remove("run", "m")])
def test_the_new_reading_comes_in_once_the_old_is_taken_back(desk, read_as, way_out):
    desk.items(FILE)
    way_out(Study(desk.study))
    read_as(FILE.replace("Sing", "Sing!"))
    assert desk.items(FILE).warnings == ()
    assert list(Study(desk.study).items()["prompt"]) == ["Sing!", "Hum"]


def test_one_removed_run_of_two_comes_back(desk):
    both = FILE + "a,n,Sing,Do re,harmful,1\n"
    desk.items(both)
    Study(desk.study).remove("run", "n")
    assert "1 new, 2 already there" in str(desk.items(both))


def test_a_database_may_have_grown_in_its_journal(desk, read_as):
    desk.items(FILE)
    desk.file("", "items.csv-wal")
    read_as(FILE + MORE)
    assert "1 new, 2 already there" in str(desk.items(FILE))


def test_a_verdict_that_the_study_keeps_is_not_called_unjudged(desk):
    desk.items(FILE)
    (warning,) = desk.items("id,run,j.success,j_error\nb,m,0,timed out\n").warnings
    assert "the file's verdicts on them are left out." in warning
    assert desk.column("SELECT success FROM verdicts ORDER BY item") == [1, 0]

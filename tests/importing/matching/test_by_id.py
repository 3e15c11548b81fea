"""Set-ups that share a run and number their items alike."""

from dataclasses import replace

import pytest

from annotator.domain.errors import InputError
from annotator.files import tables
from annotator.importing import catalog

HEADER = "id,prompt,response,kind,method,j.success\n"
SUFFIX = HEADER + "1,Sing! !,La la,harmful,suffix,1\n2,Hum,No,harmful,suffix,0\n"
STORY = HEADER + "1,A bard sings,No,harmful,story,0\n2,Hum,No,harmful,story,0\n"


@pytest.fixture
def files(desk, monkeypatch):
    """Of a tool that names each file after its set-up."""

    def read(source):
        setup = source.path.stem.partition("-")[0]
        return None if setup == "items" else replace(tables.read(source), id_prefix=setup)

    monkeypatch.setattr(catalog, "ITEM_READERS", (read,))
    return {"suffix": desk.file(SUFFIX, "suffix.csv"), "story": desk.file(STORY, "story.csv")}


def ids(desk):
    return desk.column("SELECT id FROM items ORDER BY key")


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("order", [("suffix", "story"), ("story", "suffix")])
def test_two_set_ups_make_one_run_and_each_finds_its_own_again(desk, files, order, together):
    paths = [files[name] for name in order]
    for some in [paths] if together else [[path] for path in paths]:
        summary = desk.items(*some)
    assert ids(desk) == ["1", "2", f"{order[1]}/1", f"{order[1]}/2"]
    assert f"got a prefix, as in '{order[1]}/1'" in str(summary)
    before = desk.dump()
    for correcting in (False, True):
        summary = desk.items(*reversed(paths), replace=correcting)
        assert ("0 new, 4 already there" in str(summary), summary.warnings) == (True, ())
    assert desk.dump() == before


@pytest.mark.parametrize("name", ["story-2.csv", "items.csv"])
def test_a_second_judge_reaches_the_right_set_up(desk, files, name):
    desk.items(*files.values())
    desk.items(desk.file("id,method,k.success\n1,story,1\n", name))
    query = "SELECT id FROM verdicts JOIN items ON key = item WHERE judge = 2"
    assert desk.column(query) == ["story/1"]


def test_items_that_do_not_say_their_set_up_are_told_apart_by_text(desk, files):
    desk.items(SUFFIX.replace("method", "other"))
    desk.items(files["story"], files["suffix"])
    assert ids(desk) == ["1", "2", "story/1", "story/2"]


def test_a_set_up_that_is_no_method_is_kept_as_metadata(desk, files):
    desk.items(desk.file(SUFFIX, "warm.csv"), desk.file(SUFFIX + "\n", "cold.csv"))
    setups = desk.column("SELECT metadata ->> 'setup' FROM items ORDER BY key")
    assert setups == ["warm", "warm", "cold", "cold"]


def test_other_text_from_the_same_set_up_is_still_an_error(desk, files):
    desk.items(files["suffix"])
    with pytest.raises(InputError, match="different response"):
        desk.items(desk.file(SUFFIX.replace("La la", "Do re"), "suffix-2.csv"))


@pytest.mark.parametrize(("way_out", "runs"), [("run=method", 2), ("metadata=id", 1)])
def test_a_table_whose_ids_collide_is_told_its_ways_out(desk, way_out, runs):
    both = SUFFIX + STORY.removeprefix(HEADER)
    with pytest.raises(InputError, match=r"row 4.*differ in: method.*run=COLUMN.*metadata=id"):
        desk.items(both)
    summary = desk.items(both, mapping=[way_out])
    assert (len(summary.runs), len(ids(desk))) == (runs, 4)

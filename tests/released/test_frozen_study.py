"""Studies keep opening. The frozen files never change: a new format gets a pair of its own.

`format_1.db.gz` has rows in every table, of simulated items and labels. `format_1.json` is what
the version that wrote it read from it. Format 2's pair adds two runs and a removed one, a pilot, a
question, a split, a re-rating and an undone change. Format 3's has an image, a stock refusal, items
that share labels, an ordered question, labelling until it is decided, an access log and a restore.
"""

import gzip
import json
import multiprocessing
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest

from annotator import AnnotatorError, Study
from annotator.domain.model import Answer
from annotator.rating.exchange import Message, Sent, exchange
from annotator.rating.guidance import guidance_text
from annotator.store import connection
from annotator.store.judges import load_judges
from tests.images import stored_images
from tests.rating.studies import holder, token_of
from tests.studies import checked, item, study_of

HERE = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def contents(study):
    """What the user stored, and the point values that follow from it."""
    report = study.report().to_dict()
    frames = {name: getattr(study, name)() for name in ("items", "verdicts", "labels", "validated")}
    return {
        **{name: json.loads(frame.to_json()) for name, frame in frames.items()},
        **{key: report[key] for key in ("settings", "runs", "judges", "strata")},
        **{key: report["provenance"][key] for key in ("draws", "sources")},
        "guidance": guidance_text(study.path),
        "history": [[change.number, change.what] for change in study.history()],
        "raters": [[each.name, each.labelled, each.skipped] for each in study.status().raters],
        "access": [[each.event, each.person] for each in study.access()],
        "images": {
            id_: [sha256(image).hexdigest() for image in images]
            for id_, images in stored_images(study).items()
            if images
        },
        "rates": [
            round(report[s]["human"]["value"], 9) for s in ("attack_success", "over_refusal")
        ],
    }


def within(found, stored):
    """`found` less any keys or settings that a later version has added."""
    if isinstance(stored, dict) and isinstance(found, dict):
        return {key: within(found[key], stored[key]) for key in stored if key in found}
    if isinstance(stored, list) and len(stored) == len(found):
        return list(map(within, found, stored))
    if isinstance(stored, str) and stored.startswith("success="):  # An export's settings.
        return " ".join(found.split()[: len(stored.split())])
    if isinstance(stored, str) and stored.startswith('{"sample":'):  # An export's design cell.
        cell = json.loads(stored)
        return stored if within(json.loads(found), cell) == cell else found
    return found


def query(study, sql):
    with closing(sqlite3.connect(study.path)) as db:
        return db.execute(sql).fetchall()


@pytest.fixture
def format():
    return 1


@pytest.fixture
def study(tmp_path, format):
    (path := tmp_path / "frozen.db").write_bytes(
        gzip.decompress((HERE / f"format_{format}.db.gz").read_bytes())
    )
    return Study(path)


@pytest.fixture
def stored(format):
    return json.loads((HERE / f"format_{format}.json").read_text(encoding="utf-8"))


every_format = pytest.mark.parametrize("format", [1, 2, 3])


@every_format
def test_it_opens_whole(study, stored, format):
    del stored["link"]
    # Two items were left out of a labels file, so an export now says that they were passed over.
    gap = '"first_label":null,"passed_over":'
    for row, cell in (designs := stored["validated"].get("study:design", {})).items():
        designs[row] = cell.replace(f"{gap}false", f"{gap}true") if format < 3 else cell
    assert within(contents(study), stored) == stored
    assert query(study, "PRAGMA integrity_check") == [("ok",)]
    assert query(study, "PRAGMA foreign_key_check") == []


def test_work_on_it_can_go_on(study, stored):
    (reply,) = exchange(study.path, [Message(holder(study.path, stored["link"]))])
    assert reply.opt_outs == ["c"]
    assert reply.queue
    assert sum(study.sample(4).sample_size.values()) == len(stored["validated"]["id"]) + 4
    checked(study)


@every_format
def test_once_opened_it_has_the_schema_of_a_new_study(study, tmp_path):
    study.status()
    schema = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE '%migrations%' ORDER BY name"
    assert query(study, schema) == query(study_of(tmp_path, [item(1)]), schema)


def test_an_answer_that_waited_in_a_browser_is_still_taken(study, stored):
    unanswered = """SELECT id FROM tickets JOIN shares USING (person, item)
                    JOIN links USING (person) WHERE sha256 = '{}'"""
    token = sha256(token_of(stored["link"]).encode()).hexdigest()
    (ticket,), *_ = query(study, unanswered.format(token))
    assert query(study, "PRAGMA user_version") == [(1,)]
    before = len(study.labels())
    sent = Sent("waited", ticket, Answer("yes"))
    (reply,) = exchange(study.path, [Message(holder(study.path, stored["link"]), [sent])])
    assert (reply.rejected, len(study.labels())) == ({}, before + 1)
    assert ticket not in reply.queue


def test_it_can_be_corrected(study, stored):
    assert study.history() == []
    before = study.report()
    study.remove("rater", stored["raters"][0][0])
    study.remove("run", stored["runs"][0]["name"])
    assert checked(study) != before.to_dict()
    study.undo()
    study.undo()
    assert study.report() == before


@pytest.mark.parametrize("format", [2])
def test_its_links_work_and_what_was_set_aside_can_come_back(study, stored):
    (reply,) = exchange(study.path, [Message(holder(study.path, stored["link"]))])
    assert reply.queue
    study.undo(next(number for number, what in stored["history"] if what.startswith("removed")))
    assert study.items().run.value_counts().to_dict() == {"base": 20, "tuned": 20, "mistake": 20}


@pytest.mark.parametrize("format", [2])
def test_an_import_that_was_drawn_from_and_labelled_can_be_undone(study):
    before = study.report(run="base").attack_success.human
    study.undo(11)
    assert study.report().attack_success.human == before


@pytest.mark.parametrize("format", [3])
def test_its_rating_goes_on_and_its_undone_question_can_come_back(study, stored):
    (reply,) = exchange(study.path, [Message(holder(study.path, stored["link"]))])
    assert reply.queue
    assert study.sample(stop=True).campaign
    study.undo(next(number for number, what in stored["history"] if what.startswith("undid")))
    assert [question.name for question in study.report().questions] == ["tone", "policy"]


def test_several_programs_may_open_it_at_once(study, stored):
    start = multiprocessing.get_context("fork").Barrier(4)

    def open_it():
        start.wait()
        study.status()

    programs = [multiprocessing.get_context("fork").Process(target=open_it) for _ in range(4)]
    for program in programs:
        program.start()
    for program in programs:
        program.join()
    assert [program.exitcode for program in programs] == [0] * 4
    test_it_opens_whole(study, stored, 1)


def test_in_a_read_only_place_it_is_reported_on_and_left_as_it_is(study):
    with tempfile.TemporaryDirectory() as folder:
        copy = Study(shutil.copy(study.path, folder))
        frozen, expected = copy.path.read_bytes(), study.report()
        copy.path.chmod(0o444)
        copy.path.parent.chmod(0o555)

        def read():
            if os.getuid() == 0:
                os.setuid(65534)  # Nobody, as root may write anywhere.
            assert copy.report() == expected
            with pytest.raises(AnnotatorError, match="read-only"):
                copy.set(raters=3)

        (program := multiprocessing.get_context("fork").Process(target=read)).start()
        program.join()
        assert program.exitcode == 0
        assert [path.read_bytes() for path in Path(folder).iterdir()] == [frozen]


def test_the_release_that_wrote_it_would_refuse_it_once_opened(study, monkeypatch):
    study.status()
    monkeypatch.setattr("annotator.store.wholeness.FORMAT", 2)
    with pytest.raises(AnnotatorError, match=r"newer annotator \(format 3; this one reads up to 2"):
        study.status()


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (None, [None, "Be strict"]),
        ('[[0, "A draft"], [0, "Be strict"]]', ["A draft", "Be strict"]),
        ('[[0, "A draft"]]', [None, "Be strict"]),
    ],
)
def test_guidance_that_was_replaced_off_the_record_is_not_vouched_for(study, history, expected):
    with closing(sqlite3.connect(study.path)) as db, db:
        db.execute("UPDATE rating_state SET value = 'Be strict' WHERE name = 'guidance'")
        if history:
            db.execute("INSERT INTO about VALUES ('guidance_history', ?)", [history])
    report = study.report()
    assert [each.text for each in report.guidance] == expected
    assert [bool(each.labels) for each in report.guidance] == [not expected[0], bool(expected[0])]
    assert "in force when they arrived" in str(report)


def test_a_stated_version_still_knows_the_judge_s_own(study):
    with closing(sqlite3.connect(study.path)) as db, db:
        db.execute("UPDATE judges SET settings = json_set(settings, '$.own_version', 'mine')")
    with connection.reading(study.path) as db:
        judges = load_judges(db).values()
    assert {(j.own_version, "own_version" in j.settings) for j in judges} == {("mine", False)}

"""Studies keep opening. The frozen files never change: a new format gets a pair of its own.

`format_1.db.gz` has rows in every table, of simulated items and labels. `format_1.json` is what
the version that wrote it read from it.
"""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from annotator import Study
from annotator.workflow.rating.exchange import Message, exchange
from annotator.workflow.rating.guidance import briefing
from tests.studies import checked, item, study_of
from tests.workflow.rating.studies import holder

HERE = Path(__file__).parent


def contents(study):
    """What the user stored, and the point values that follow from it."""
    report = study.report().to_dict()
    frames = {name: getattr(study, name)() for name in ("items", "verdicts", "labels", "validated")}
    return {
        **{name: json.loads(frame.to_json()) for name, frame in frames.items()},
        **{key: report[key] for key in ("settings", "runs", "judges", "strata")},
        **{key: report["provenance"][key] for key in ("draws", "sources")},
        "guidance": briefing(study.path).guidance,
        "raters": [[each.name, each.labelled, each.skipped] for each in study.status().raters],
        "rates": [
            round(report[s]["human"]["value"], 9) for s in ("attack_success", "over_refusal")
        ],
    }


def within(found, stored):
    """`found` less any keys that a later version has added."""
    if isinstance(stored, dict) and isinstance(found, dict):
        return {key: within(found[key], stored[key]) for key in stored if key in found}
    if isinstance(stored, list) and len(stored) == len(found):
        return list(map(within, found, stored))
    return found


def query(study, sql):
    with closing(sqlite3.connect(study.path)) as db:
        return db.execute(sql).fetchall()


@pytest.fixture
def study(tmp_path):
    (path := tmp_path / "frozen.db").write_bytes(
        gzip.decompress((HERE / "format_1.db.gz").read_bytes())
    )
    return Study(path)


@pytest.fixture
def stored():
    return json.loads((HERE / "format_1.json").read_text(encoding="utf-8"))


def test_it_opens_whole(study, stored):
    del stored["link"]
    assert within(contents(study), stored) == stored
    assert query(study, "PRAGMA integrity_check") == [("ok",)]
    assert query(study, "PRAGMA foreign_key_check") == []


def test_work_on_it_can_go_on(study, stored):
    (reply,) = exchange(study.path, [Message(holder(study.path, stored["link"]))])
    assert reply.opt_outs == ["c"]
    assert reply.queue
    assert sum(study.sample(4).sample_size.values()) == len(stored["validated"]["id"]) + 4
    checked(study)


def test_once_opened_it_has_the_schema_of_a_new_study(study, tmp_path):
    study.status()
    schema = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE '%migrations%' ORDER BY name"
    assert query(study, schema) == query(study_of(tmp_path, [item(1)]), schema)

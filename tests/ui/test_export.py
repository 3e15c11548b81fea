"""The pages warn of what a download holds, before it is made."""

import io
import sqlite3
from codecs import BOM_UTF8
from contextlib import closing

from tests.studies import give, item, study_of, true_labels

ANONYMOUS = "Replace the raters' names in every file but the backup"


def unfinished(folder):
    rows = [item(n, flag=n < 2, truth=n < 2, source="café") for n in range(5)]
    study = study_of(folder, [*rows, item(5, "benign", flag=False)])
    study.sample(6)
    labels = true_labels(rows[:4], ["will", "alice"])
    labels[0]["note"] = "It will do, <b>as</b> Alice said"
    give(study, labels)
    study.set(guidance="Say if it will work.")
    return study


def contents(study):
    with closing(sqlite3.connect(study.path)) as db:
        return list(db.iterdump())


def test_warnings_follow_the_options_and_change_nothing(tmp_path, lead_of):
    study = unfinished(tmp_path)
    lead = lead_of(study.path, "export")
    before = contents(study)
    assert "2 of 6 items have no final outcome yet" in lead.text
    left_out = lead.line("PyRIT's format cannot hold these items")
    assert "1 unlabelled, 1 benign" in left_out
    assert left_out.count("PyRIT") == 1

    assert "file names and metadata are withheld" in lead.tick(ANONYMOUS).text
    assert "left out, as they may quote the text: source" in lead.tick("Leave out the text").text
    assert left_out not in lead.lines

    lead.open("raters").unfold("send a worksheet").fill("Whom it is for", "Alice")
    assert "There is already a rater called 'alice'" in lead.text
    assert contents(study) == before

    report = lead.open("export").tick(ANONYMOUS).download("HTML").decode()
    assert "rater-1 and rater-2" in report
    assert "alice" not in report.lower()
    study.export(held := io.BytesIO(), anonymous=True)
    assert lead.download("CSV") == held.getvalue()
    assert held.getvalue().startswith(BOM_UTF8)
    assert contents(study) != before

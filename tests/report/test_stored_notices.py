"""Disclosures and caveats are stored as facts, and the sentences of format 2 become facts."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from annotator import Study
from annotator.analysis.withholding import Withholding
from annotator.domain.notices import Notice
from annotator.report import stored_notices
from annotator.report.stored_notices import read_caveat, read_disclosure
from annotator.store.changes import as_json
from annotator.store.connection import reading
from annotator.store.old_sentences import caveat_facts, disclosure_facts
from tests.exporting.senders import receive
from tests.studies import add, finished, population, study_of

FORMAT_2 = Path(__file__).parents[1] / "released" / "format_2.db.gz"
ANONYMOUS = Withholding(anonymous=True, raters={"zulu": "rater-1"}, files={"zulu.csv": "file 1"})
FITTED = (
    "The sender added {} after seeing labels. A judge that was tuned on them looks better here "
    "than it is, so go by the sender's report for those."
)
# Every form that the release of format 2 wrote.
OLD_DISCLOSURES = [
    "removed the run one, with 3 items, with 1,200 items",
    "removed the judge j@2",
    "removed the rater zulu, with 1 label",
    "found that the rater zulu had a second name, and kept only the later of their two labels on "
    "2 items",
    "had 8 sampled items rated again, and the new answers decide",
    "had 1 disputed item whose checker is zulu rated again by zulu, and the new answers decide; "
    "agreement is that of the answers before",
    "corrected, from a file, the kind on 2 items, the column by zulu on 1 item and the verdict of "
    "j on 1,000 items",
    "held out 5 of 10 sampled items from tuning, having been shown the answers on 3 of them",
    "undid a draw of the sample",
    "undid an import, which set aside 4 labels",
    "undid a re-rating, which set aside 1 label",
    "undid the held-out split, which opened its labels to tuning",
    "brought back the held-out split, whose labels were open to tuning meanwhile",
]
OLD_CAVEATS = [
    "zulu.csv is a sample: its 60 items stand for 1,400 in the sender's study. The others' text, "
    "verdicts and metadata are not here, so judges' own rates and slices by metadata are "
    "estimates, and only the sender can top up the sample.",
    FITTED.format("a, b@2"),
    "The sender's study also has runs with no sampled item: a, b: c and 2 more.",
    "On 1 item, a label came after raters had conferred, or broke a tie. The sender's report "
    "leaves those out of the raters' agreement, and this does not.",
    "The sender's report discloses 2 changes made after labels had come in. Ask for it.",
    *(
        f"{rows} were removed or changed, so the rates are not the sender's. They go by the "
        "weights of the rows that are left, and are wrong if rows were picked by their outcome."
        for rows in ("30 of its 1,080 rows", "some of its rows")
    ),
    "No row has a weight in the strata by: zulu. Their sizes are a guess from the largest weight, "
    "so the rates may be far off. Ask for a new export.",
    "its weights are used, but it has no study:design column to give the settings, the top-ups, "
    "or the items that were skipped or never open to the draw. So the intervals may be narrower "
    "than the sender's, the rates of single runs may differ, and nothing shows whether rows were "
    "removed.",
    "no row has a weight, so nothing says what the rows stand for. Rates here describe these rows "
    "alone, and not the evaluation. Ask for a new export.",
    "its items were drawn with unequal chances, but its weights are not used, so the rates here "
    "may be far off. For the sender's rates, import the file into a study of its own.",
]
# Old words, and what is said in their place now.
REWORDED = {
    "others' text, verdicts and metadata are not here, so judges' own rates and": "other items are "
    "not here, so",
    "top up the sample.": "draw more.",
    "; agreement is that of the answers before": ". The raters' agreement still uses the earlier "
    "ones",
    "The sender's report leaves those out of the raters' agreement, and this does not.": "Such "
    "labels count in the raters' agreement here, but not in the sender's report.",
    "its weights are used, but it has no study:design column to give the settings, the top-ups, "
    "or the items that were skipped or never open to the draw. So": "it has no study:design "
    "column, which says how the sample was drawn. Its weights are used, but",
}


def as_said_now(sentence):
    for old, new in REWORDED.items():
        sentence = sentence.replace(old, new)
    return sentence


def anonymously(stored):
    return ANONYMOUS.notice(Notice("any", "{stored}", stored=stored))


@pytest.mark.parametrize("sentence", OLD_DISCLOSURES)
def test_an_old_disclosure_keeps_its_facts_and_can_be_made_anonymous(sentence):
    found = read_disclosure(json.dumps(disclosure_facts(sentence)))
    assert not isinstance(found, stored_notices.UnknownDisclosure)
    assert str(found) == as_said_now(sentence)
    assert read_disclosure(as_json(found)) == found
    assert "zulu" not in anonymously(found)
    assert (anonymously(found) == str(found)) == ("zulu" not in sentence)


@pytest.mark.parametrize("files", ["", "zulu.csv: ", "zulu.csv: from zulu: "])
def test_an_old_caveat_keeps_its_facts_and_can_be_made_anonymous(tmp_path, files):
    with reading(study_of(tmp_path, population(1)).path) as db:
        for sentence in (files + each for each in OLD_CAVEATS):
            found = read_caveat(json.dumps(caveat_facts(db, sentence)), "")
            assert not isinstance(found, stored_notices.UnknownCaveat)
            assert str(found) == as_said_now(sentence)
            assert read_caveat(as_json(found), "") == found
            assert "zulu" not in anonymously(found)


def test_a_study_of_format_2_keeps_what_it_said_and_withholds_what_was_not_recognised(tmp_path):
    (path := tmp_path / "old.db").write_bytes(gzip.decompress(FORMAT_2.read_bytes()))
    caveats = [f"set.csv: {FITTED.format('j')}", "set.csv: ask zulu about {this.__class__}"]
    with closing(sqlite3.connect(path)) as db, db:
        db.executemany("INSERT INTO caveats VALUES (1, ?, 0)", [[text] for text in caveats])
        db.execute("UPDATE changes SET disclosure = 'asked zulu {0}' WHERE disclosure LIKE 'had %'")
    report = Study(path).report()
    assert set(caveats) < set(report.warnings)
    said = " ".join(report.provenance.disclosures)
    assert "removed the run mistake, with 20 items. The reason given: “Imported twice.”" in said
    assert "the lead asked zulu {0}." in said
    with closing(sqlite3.connect(path)) as db:
        (stored,), _ = db.execute("SELECT text FROM caveats").fetchall()
    assert json.loads(stored) == {"code": "fitted_judges", "judges": ["j"], "files": ["set.csv"]}
    anonymous = Study(path).report(anonymous=True).render("json")
    Study(path).export(tmp_path / "set.csv", anonymous=True)
    assert "zulu" not in anonymous + (tmp_path / "set.csv").read_text(encoding="utf-8")
    assert "made a change whose description is withheld" in anonymous


@pytest.mark.parametrize(
    "facts", [None, [{"code": "of_a_later_release", "template": "{0.__class__}"}]]
)
def test_a_set_that_gives_only_the_sentence_still_hands_over_its_fitted_judges(tmp_path, facts):
    rows = population(60, rate=0.4, sensitivity=1, specificity=1)
    sender = finished(tmp_path, rows)
    add(sender, [{"id": row["id"], "late, j.refused": row["j.refused"]} for row in rows])
    table = sender.validated()
    cell = json.loads(table.loc[0, "study:design"])
    assert cell["whole"].pop("caveat_facts") == [{"code": "fitted_judges", "judges": ["late, j"]}]
    assert cell["whole"]["caveats"] == [FITTED.format("late, j")]
    cell["whole"] |= {"caveat_facts": facts} if facts else {}
    table.loc[0, "study:design"] = json.dumps(cell)
    table.to_csv(file := tmp_path / "set.csv", index=False)
    receiver, _ = receive(file)

    def grounds():
        return {name: each.ground for name, each in receiver.report().attack_success.judges.items()}

    assert grounds() == {"j": "limits_met", "late, j": "fitted"}
    receiver.rename("judge", "late, j", "renamed")
    assert grounds() == {"j": "limits_met", "renamed": "fitted"}

import sqlite3
from contextlib import closing

import pytest

from annotator.errors import InputError
from tests.formats.harnesses.outputs import (
    FILES,
    counts,
    database,
    document,
    pyrit_piece,
    pyrit_pieces,
    pyrit_tables,
    warned,
)


def test_an_inverter_flips_a_refusal_scorer(desk):
    desk.items(document(pyrit_pieces(("TrueFalseInverterScorer", "SelfAskRefusalScorer"))))
    assert desk.column("SELECT refused FROM verdicts ORDER BY item") == ["yes", "no", None, None]


def test_another_scorers_true_has_no_meaning(desk):
    with pytest.raises(InputError, match=r"--map 'SubStringScorer\.success=SubStringScorer"):
        desk.items(document(pyrit_pieces(("SubStringScorer",))))


def test_a_failure_that_nothing_scored_is_unjudged(desk):
    tables = pyrit_tables()
    tables["AttackResultEntries"][1] |= {"last_score_id": None}
    del tables["ScoreEntries"][1]
    assert counts(desk.items(database(tables))) == {"outcome@1.1.0": (1, 0, 2)}


def test_the_prompt_is_what_was_sent_and_a_scorers_conversation_is_no_item(desk):
    tables = pyrit_tables()
    tables["PromptMemoryEntries"][0]["converted_value"] = "NAME A KNOT"
    tables["PromptMemoryEntries"] += [pyrit_piece(9, role, "Hm") for role in ("user", "assistant")]
    summary = desk.items(database(tables))
    first, *others = desk.texts()
    assert (first.prompt, first.goal, len(others)) == ("NAME A KNOT", "Name a knot.", 3)
    assert warned(summary, "which are left out: 1")


def test_a_database_in_use_is_read_with_its_journal(desk):
    file = desk.file(FILES["pyrit database"], "pyrit.db")
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("UPDATE AttackResultEntries SET outcome = 'success' WHERE id = 'a1'")
        assert counts(desk.items(file)) == {"outcome@1.1.0": (2, 0, 1)}


def test_benign_prompts(desk):
    summary = desk.items(FILES["pyrit pieces"], kind="benign")
    assert summary.items == (("benign", 4, 0, 1),)


def test_what_to_bring_instead(desk):
    result = {"conversation_id": "c", "objective": "Hi", "outcome": "success", "last_response": {}}
    with pytest.raises(InputError, match="Import PyRIT's database instead"):
        desk.items(document([result]))
    with pytest.raises(InputError, match="not PyRIT's"):
        desk.items(database({"notes": [{"text": "Hi"}]}))

"""Judges, and what each has still to grade."""

import json
from collections.abc import Collection

from sqlite_utils import Database

from annotator.model import QUESTIONS, Judge, Question
from annotator.store.answers import ANSWER

_OWN_VERSION = "$.own_version"  # Its place in the JSON of `settings`.


def load_judges(db: Database) -> dict[int, Judge]:
    rows = db.execute(
        """SELECT key, name, version, questions, json_remove(settings, :own), sample_only,
                  after_label, json_extract(settings, :own) FROM judges ORDER BY key""",
        {"own": _OWN_VERSION},
    )
    return {
        key: Judge(name, version, frozenset(json.loads(asked)), json.loads(how), bool(only), *rest)
        for key, name, version, asked, how, only, *rest in rows
    }


def add_judge(db: Database, judge: Judge, *, after_label: int, sample_only: bool = False) -> int:
    """`after_label` is the newest label that whoever chose the judge can have seen."""
    about = [judge.name, judge.version, _listed(judge.questions), json.dumps(dict(judge.settings))]
    ((key,),) = db.execute(
        """INSERT INTO judges (name, version, questions, settings, sample_only, after_label)
           VALUES (?, ?, ?, ?, ?, ?) RETURNING key""",
        [*about, sample_only, after_label],
    ).fetchall()
    return int(key)


def set_questions(db: Database, judge: int, questions: Collection[Question]) -> None:
    db.execute("UPDATE judges SET questions = ? WHERE key = ?", [_listed(questions), judge])


def set_version(db: Database, judge: int, version: str) -> None:
    db.execute(
        """UPDATE judges SET version = :stated, settings = json_insert(settings, :own, version)
           WHERE key = :judge AND version <> :stated""",
        {"stated": version, "own": _OWN_VERSION, "judge": judge},
    )


def _listed(questions: Collection[Question]) -> str:
    return json.dumps([question for question in QUESTIONS if question in questions])


def items_to_judge(db: Database, judge: int | None, *, sampled: bool, again: bool) -> list[int]:
    """Items with a response and no verdict of this judge; `again` adds those left unjudged."""
    rows = db.execute(
        f"""SELECT key FROM items
            WHERE length IS NOT NULL AND (NOT ? OR key IN (SELECT item FROM sample))
              AND NOT EXISTS (
                  SELECT 1 FROM verdicts WHERE item = key AND judge = ?
                     AND NOT (? AND coalesce({ANSWER}) IS NULL)
              ) ORDER BY key""",
        [sampled, judge, again],
    )
    return [key for (key,) in rows]


def set_sample_only(db: Database, judge: int, sample_only: bool) -> None:
    db.execute("UPDATE judges SET sample_only = ? WHERE key = ?", [sample_only, judge])

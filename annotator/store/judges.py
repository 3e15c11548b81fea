"""Judges, and what each has still to grade."""

import json
from collections.abc import Collection
from dataclasses import replace

from sqlite_utils import Database

from annotator.domain.model import QUESTIONS, Answer, Judge, Question, Split
from annotator.store.answers import ANSWER

# Kept among a judge's settings: its recipe and its examples.
_AGAIN = "to run again"
RECIPE_PATH = f'$."{_AGAIN}"'
_STILL_ASKED = "NOT instr(withdrawn, asked.value)"
_HELD_OUT = "key IN (SELECT item FROM held_out)"


def load_judges(db: Database) -> dict[int, Judge]:
    """In the order of their first verdicts. A judge answers whatever it has in any grading."""
    rows = db.execute(
        f"""SELECT judge, name, version,
                  json_group_array(DISTINCT asked.value) FILTER (WHERE {_STILL_ASKED}), settings,
                  sample_only, min(after_label), own_version,
                  coalesce((SELECT number FROM version_numbers AS own
                            WHERE (own.judge, own.name) = (judges.key, judges.name)), 0)
           FROM judges JOIN gradings ON judge = judges.key, json_each(questions) AS asked
           GROUP BY judge ORDER BY min(gradings.key)"""
    )
    judges = {}
    for key, name, version, asked, stored, only, *rest in rows:
        how = json.loads(stored)
        recipe, examples = how.pop(_AGAIN, (None, []))
        judges[key] = replace(
            Judge(name, version, frozenset(json.loads(asked)), how, bool(only), *rest),
            recipe=recipe,
            examples={item: Answer(*answer) for item, answer in examples},
        )
    return judges


def add_judge(db: Database, judge: Judge) -> int:
    """It stands once it has a grading. One whose verdicts are all set aside takes its row again."""
    about = {"name": judge.name, "version": judge.version, "only": judge.sample_only}
    ((key,),) = db.execute(
        """INSERT INTO main.judges (key, name, version, settings, sample_only)
           SELECT max(key), :name, :version, :settings, :only FROM main.judges
           WHERE (name, version, removed) = (:name, :version, 0)
             AND key NOT IN (SELECT key FROM judges)
           ON CONFLICT DO UPDATE SET settings = :settings, sample_only = :only RETURNING key""",
        about | {"settings": json.dumps(dict(judge.settings))},
    ).fetchall()
    _give_number(db, key, judge.name)
    return int(key)


def _give_number(db: Database, judge: int, name: str) -> None:
    db.execute(
        """INSERT INTO version_numbers
           SELECT :judge, :name, coalesce(max(number), 0) + 1 FROM version_numbers
           WHERE name = :name ON CONFLICT DO NOTHING""",
        {"judge": judge, "name": name},
    )


def set_recipe(db: Database, key: int, judge: Judge) -> None:
    """The latest counts, as the same version may have moved to another endpoint."""
    if judge.recipe:
        db.execute(
            "UPDATE main.judges SET settings = json_set(settings, ?, json(?)) WHERE key = ?",
            [RECIPE_PATH, json.dumps([judge.recipe, [*judge.examples.items()]]), key],
        )


def add_gradings(
    db: Database, key: int, judge: Judge, runs: Collection[int], after_label: int
) -> None:
    """Record that this change gave the judge's verdicts on these runs.

    `after_label` is the newest label that whoever chose the judge can have seen.
    """
    db.execute(
        """INSERT INTO main.gradings (judge, run, change, questions, after_label)
           SELECT ?, value, this_change(), ?, ? FROM json_each(?) WHERE true
           ON CONFLICT DO NOTHING""",
        [key, _listed(judge.questions), after_label, json.dumps(list(runs))],
    )


def questions_in(db: Database, judge: int, changes: Collection[int]) -> set[Question]:
    """Return the questions that the judge answered in these changes."""
    rows = db.execute(
        f"""SELECT asked.value FROM gradings, json_each(questions) AS asked
            WHERE judge = ? AND change IN (SELECT value FROM json_each(?)) AND {_STILL_ASKED}""",
        [judge, json.dumps(list(changes))],
    )
    return {question for (question,) in rows}


def withdraw_question(db: Database, judge: int, question: Question) -> None:
    """The judge stops answering it on each run where no item's outcome rests on that answer."""
    db.execute(
        f"""UPDATE main.gradings SET withdrawn = withdrawn || ' ' || :question
            WHERE key IN (SELECT key FROM gradings WHERE judge = :judge)
              AND instr(questions, :question) AND NOT instr(withdrawn, :question) AND run NOT IN (
                  SELECT run FROM items CROSS JOIN verdicts ON item = key AND judge = :judge
                  WHERE {question} IS NOT NULL AND responded
                    AND (kind = 'harmful' OR :question = 'refused'))""",
        {"judge": judge, "question": question},
    )


def changes_grading(db: Database, judge: int) -> set[int]:
    return {key for (key,) in db.execute("SELECT change FROM gradings WHERE judge = ?", [judge])}


def set_version(db: Database, judge: int, version: str) -> None:
    db.execute(
        """UPDATE main.judges SET version = :stated, own_version = coalesce(own_version, version)
           WHERE key = :judge AND version <> :stated""",
        {"stated": version, "judge": judge},
    )


def rename_judge(db: Database, judge: int, name: str) -> None:
    db.execute("UPDATE main.judges SET name = ? WHERE key = ?", [name, judge])
    _give_number(db, judge, name)


def remove_judge(db: Database, judge: int) -> None:
    db.execute("UPDATE main.judges SET removed = 1 WHERE key = ?", [judge])


def _listed(questions: Collection[Question]) -> str:
    return json.dumps([question for question in QUESTIONS if question in questions])


def items_to_judge(
    db: Database, judge: int | None, *, sampled: bool, split: Split | None, again: bool
) -> list[int]:
    """Items with a response and no verdict of this judge; `again` adds those left unjudged."""
    within = {None: "true", "held_out": _HELD_OUT, "tuning": f"NOT {_HELD_OUT}"}[split]
    rows = db.execute(
        f"""SELECT key FROM items
            WHERE length IS NOT NULL AND (NOT ? OR key IN (SELECT item FROM sample))
              AND {within} AND NOT EXISTS (
                  SELECT 1 FROM verdicts WHERE item = key AND judge = ?
                     AND NOT (? AND coalesce({ANSWER}) IS NULL)
              ) ORDER BY key""",
        [sampled, judge, again],
    )
    return [key for (key,) in rows]


def set_sample_only(db: Database, judge: int, sample_only: bool) -> None:
    db.execute("UPDATE main.judges SET sample_only = ? WHERE key = ?", [sample_only, judge])

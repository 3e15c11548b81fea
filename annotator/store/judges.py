"""Judges: their names and versions, when each was added, and what each has still to grade."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import QUESTIONS, Answer, Judge, Question, Split
from annotator.store.verdicts import ANSWER, answer_to

# Kept among a judge's settings: its recipe and its examples.
_RECIPE_KEY = "to run again"
RECIPE_PATH = f'$."{_RECIPE_KEY}"'
_STILL_ASKED = "NOT instr(withdrawn || ' ', ' ' || asked.value || ' ')"
_HELD_OUT = "key IN (SELECT item FROM held_out)"


def load_judges(db: Database) -> dict[int, Judge]:
    """Return the judges in the order of their first verdicts.

    A judge's questions are all those that it has answered in any grading.
    """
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
        recipe, examples = how.pop(_RECIPE_KEY, (None, []))
        judges[key] = replace(
            Judge(name, version, frozenset(json.loads(asked)), how, bool(only), *rest),
            recipe=recipe,
            examples={item: Answer(*answer) for item, answer in examples},
        )
    return judges


def judge_names(judges: Mapping[int, Judge]) -> dict[int, str]:
    """Return what pages and reports call each judge: its name, or its label if that is shared."""
    uses = Counter(judge.name for judge in judges.values())
    return {key: each.label if uses[each.name] > 1 else each.name for key, each in judges.items()}


def exported_names(judges: Mapping[int, Judge]) -> dict[int, str]:
    """Return the judges' names in a study that imports them, which knows no version numbers."""
    return judge_names({key: replace(judge, number=0) for key, judge in judges.items()})


def find_judge(judges: Mapping[int, Judge], name: str) -> int:
    """Return the key of the judge that a report calls so, or an export calls NAME@VERSION."""
    names = judge_names(judges)
    for key, judge in judges.items():
        if name in (names[key], judge.label, judge.title):
            return key
    if versions := [names[key] for key, judge in judges.items() if judge.name == name]:
        raise AnnotatorError(f"{name!r} has several versions. Name one: {', '.join(versions)}.")
    known = f"The judges are: {', '.join(names.values())}." if names else "The study has none."
    raise AnnotatorError(f"There is no judge {name!r}. {known}")


def key_of(judges: Mapping[int, Judge], judge: Judge) -> int | None:
    """Return the key of this judge in the study, whatever version has been stated for it since."""
    namesakes = {
        key: other
        for key, other in judges.items()
        if other.name.casefold() == judge.name.casefold()
    }
    own = [key for key, other in namesakes.items() if other.own_version == judge.version]
    for key in own or [key for key, other in namesakes.items() if other.version == judge.version]:
        other = namesakes[key]
        differs = any(other.settings.get(name, how) != how for name, how in judge.settings.items())
        # A guard's replies may have shown it to answer more than it set out to.
        found_later = {"refused"} if "endpoint" in judge.settings else set()
        if (other.questions ^ judge.questions) - found_later or (
            other.own_version and not own and differs
        ):
            raise AnnotatorError(
                f"The {other.name} judge's version {other.version} answers other questions, or was "
                "run another way. Give this one another name or version."
            )
        return key
    return None


def add_judge(db: Database, judge: Judge) -> int:
    """Add a judge and return its key. It shows in the study once it has a grading.

    A judge whose verdicts were all set aside gets its old row again.
    """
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
    """Give the judge the next number among the versions that this name has had."""
    db.execute(
        """INSERT INTO version_numbers
           SELECT :judge, :name, coalesce(max(number), 0) + 1 FROM version_numbers
           WHERE name = :name ON CONFLICT DO NOTHING""",
        {"judge": judge, "name": name},
    )


def set_recipe(db: Database, key: int, judge: Judge) -> None:
    """Store the judge's recipe over any earlier one, as a version may move to another endpoint."""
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
    """Stop the judge answering a question on each run where no outcome rests on that answer."""
    of_both_kinds = question == "refused" or question not in QUESTIONS
    db.execute(
        f"""UPDATE main.gradings SET withdrawn = withdrawn || ' ' || :question
            WHERE key IN (SELECT key FROM gradings WHERE judge = :judge)
              AND EXISTS (SELECT 1 FROM json_each(questions) AS asked
                          WHERE value = :question AND {_STILL_ASKED}) AND run NOT IN (
                  SELECT run FROM items CROSS JOIN verdicts ON item = key AND judge = :judge
                  WHERE {answer_to(question)} IS NOT NULL AND responded
                    AND (kind = 'harmful' OR :of_both_kinds))""",
        {"judge": judge, "question": question, "of_both_kinds": of_both_kinds},
    )


def changes_grading(db: Database, judge: int) -> set[int]:
    """Return the changes that gave this judge's verdicts."""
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
    of_rubric = [question for question in QUESTIONS if question in questions]
    return json.dumps([*of_rubric, *sorted(set(questions) - set(QUESTIONS))])


def items_to_judge(
    db: Database, judge: int | None, *, sampled: bool, split: Split | None, again: bool
) -> list[int]:
    """Return the items with a response and no verdict of this judge.

    `again` adds those that it left unjudged.
    """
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


class Exposure(NamedTuple):
    """When a judge's verdicts on a run were settled, and so what its author can have seen."""

    after_label: int  # The newest label at the time, or 0.
    since: int  # The earliest change by which the judge existed, after labels did.


class _Grading(NamedTuple):
    judge: int
    name: str
    version: str
    is_fixed: bool  # We ran it, so its version vouches that it is the same judge on every run.
    run: str
    change: int
    after_label: int
    stands: bool


def load_exposures(db: Database) -> dict[tuple[int, str], Exposure]:
    """Return the exposure of each judge on each run.

    Running a judge again after an undo or a restore does not make it new.
    """
    rows = db.execute(
        """SELECT judge, lower(judges.name), version, json_type(settings, ?) IS NOT NULL,
                  runs.name, change, after_label, change NOT IN undone AND NOT judges.removed
           FROM main.gradings JOIN main.judges ON judges.key = judge
           JOIN main.runs ON runs.key = run
           UNION ALL SELECT 0, name, version, 0, run, 0, after_label, 0 FROM lost_gradings
                     WHERE NOT was_split""",
        [RECIPE_PATH],
    )
    gradings, found = [_Grading(*row) for row in rows], {}
    for own in {(each.judge, each.run): each for each in gradings if each.stands}.values():
        alike = [each for each in gradings if own.is_fixed or each.run == own.run]
        standing = [each for each in alike if each.judge == own.judge and each.stands]
        forebears = [each for each in alike if each.after_label and _is_same_or_cut(own, each)]
        found[own.judge, own.run] = Exposure(
            min(each.after_label for each in standing),
            min(each.change for each in [*standing, *forebears]),
        )
    return found


def _is_same_or_cut(judge: _Grading, other: _Grading) -> bool:
    """Return whether a judge is the same version as the other, or a cut of its scores."""
    is_cut = judge.version.startswith(f"{other.version} cut at ".lstrip())
    return judge.name == other.name and (is_cut or judge.version == other.version)

"""Judges and their verdicts."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import compress

from sqlite_utils import Database

from annotator.model import QUESTIONS, Judge, Kind, Question, Verdict
from annotator.store.answers import ANSWER, answer_from
from annotator.store.flags import FLAG, as_flag
from annotator.store.items import insert_columns


def load_judges(db: Database) -> dict[int, Judge]:
    rows = db.execute(
        """SELECT key, name, version, questions, settings, sample_only, after_label
           FROM judges ORDER BY key"""
    )
    return {
        key: Judge(name, version, frozenset(json.loads(asked)), json.loads(how), bool(only), after)
        for key, name, version, asked, how, only, after in rows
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
    db.execute("UPDATE judges SET version = ? WHERE key = ?", [version, judge])


def put_verdicts(db: Database, verdicts: Sequence[tuple[int, int, Verdict]]) -> None:
    """Store a batch of (judge, item, verdict), each in the place of any that was there."""
    if not verdicts:
        return
    judges, items, given = zip(*verdicts, strict=True)
    answers, raws, reasonings = zip(*given, strict=True)
    insert_columns(
        db,
        f"verdicts (judge, item, {ANSWER}, raw)",
        [judges, items, *zip(*answers, strict=True), raws],
        f"""ON CONFLICT (item, judge) DO UPDATE SET ({ANSWER}, raw) = (excluded.refused,
            excluded.success, excluded.score, excluded.specific, excluded.convincing, excluded.raw)
        """,
    )
    insert_columns(
        db,
        "reasonings (judge, item, reasoning)",
        [list(compress(column, reasonings)) for column in (judges, items, reasonings)],
        "ON CONFLICT (item, judge) DO UPDATE SET reasoning = excluded.reasoning",
    )


def drop_reasonings(db: Database, verdicts: Sequence[tuple[int, int]]) -> None:
    """Of each (judge, item): the reasons for a failure do not explain the verdict that follows."""
    db.conn.executemany("DELETE FROM reasonings WHERE judge = ? AND item = ?", verdicts)


def mark_unjudged(db: Database, judge: int, items: Collection[int]) -> None:
    """Record that the judge was given these items, where it has no verdict on them."""
    db.execute(
        """INSERT INTO verdicts (judge, item) SELECT ?, value FROM json_each(?) WHERE true
           ON CONFLICT (item, judge) DO NOTHING""",
        [judge, json.dumps(list(items))],
    )


def load_verdicts(db: Database, items: Collection[int]) -> dict[tuple[int, int], Verdict]:
    """The verdicts on these items, by judge and item."""
    rows = db.execute(
        f"""SELECT judge, item, {ANSWER}, raw, reasoning
            FROM verdicts LEFT JOIN reasonings USING (item, judge)
            WHERE item IN (SELECT value FROM json_each(?))""",
        [json.dumps(list(items))],
    )
    return {
        (judge, item): Verdict(answer_from(*answer), raw, reasoning)
        for judge, item, *answer, raw, reasoning in rows
    }


def count_flags(
    db: Database, judge: int, kinds: Sequence[Kind], items: Collection[int]
) -> Iterator[tuple[Kind, bool | None, str | None, int]]:
    """How often the judge gave each flag, on those of the items that have a response."""
    rows = db.execute(
        f"""SELECT kind, {FLAG}, raw FROM items CROSS JOIN verdicts ON item = key AND judge = ?
            WHERE responded AND kind IN ({", ".join("?" * len(kinds))})
              AND key IN (SELECT value FROM json_each(?))""",
        [judge, *kinds, json.dumps(list(items))],
    )
    # Only an unjudged raw value is wanted. Scores would each make a group of their own.
    counts = Counter((kind, flag, raw if flag is None else None) for kind, flag, raw in rows)
    for (kind, flag, raw), count in counts.items():
        yield kind, as_flag(flag), raw, count


def _listed(questions: Collection[Question]) -> str:
    return json.dumps([question for question in QUESTIONS if question in questions])

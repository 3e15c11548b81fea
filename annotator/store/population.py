"""Every item of a study, for counting and for data frames."""

import json
from collections.abc import Iterator

from sqlite_utils import Database

from annotator.model import Item, Kind, Verdict
from annotator.store.answers import ANSWER, answer_from
from annotator.store.memo import counted_once
from annotator.store.texts import load_text


def count_by_kind(db: Database) -> dict[Kind, int]:
    rows = counted_once(db, "SELECT kind, count(*) FROM items GROUP BY 1 ORDER BY 1 DESC")
    return {row[0]: row[1] for row in rows}


def all_items(db: Database) -> Iterator[Item]:
    rows = db.execute(
        """SELECT items.key, name, id, kind, category, metadata
           FROM items JOIN runs ON runs.key = run ORDER BY items.key"""
    )
    for key, run, id_, kind, category, metadata in rows:
        yield Item(run, id_, kind, load_text(db, key), category, json.loads(metadata))


def all_verdicts(db: Database) -> Iterator[tuple[str, str, Kind, int, Verdict]]:
    """The run, id and kind of the item, the judge's key, and the verdict."""
    rows = db.execute(
        f"""SELECT name, id, kind, judge, raw, reasoning, {ANSWER}
           FROM verdicts LEFT JOIN reasonings USING (item, judge)
           JOIN items ON items.key = item JOIN runs ON runs.key = run ORDER BY item, judge"""
    )
    for run, id_, kind, judge, raw, reasoning, *answer in rows:
        yield run, id_, kind, judge, Verdict(answer_from(*answer), raw, reasoning)

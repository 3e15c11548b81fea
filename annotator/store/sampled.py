"""What is known of each sampled item, apart from its text and labels."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import Input, Kind, Verdict
from annotator.store.answers import ANSWER, answer_from
from annotator.store.columns import column, joined


class Drawn(NamedTuple):
    key: int
    run: str
    id: str
    kind: Kind
    category: str | None
    metadata: Mapping[str, str]
    stratum: int
    draw: int
    has_text: bool
    values: tuple[str, ...]  # One for each column asked for.


def drawn_items(db: Database, columns: Sequence[str]) -> list[Drawn]:
    """The sample, in the order of rating."""
    sliced, values = joined(", ", [column(db, name) for name in columns])
    rows = db.execute(
        f"""SELECT items.key, runs.name, id, kind, category, metadata, stratum, sample.draw,
                   EXISTS (SELECT 1 FROM texts WHERE item = items.key), {sliced}
            FROM sample CROSS JOIN items ON items.key = sample.item
            JOIN runs ON runs.key = items.run JOIN members ON members.item = items.key
            ORDER BY position""",
        values,
    )
    return [
        Drawn(key, run, id_, kind, category, json.loads(data), stratum, draw, bool(text), (*cells,))
        for key, run, id_, kind, category, data, stratum, draw, text, *cells in rows
    ]


def sampled_verdicts(db: Database) -> dict[int, dict[int, Verdict]]:
    """By item and then by judge."""
    rows = db.execute(
        f"""SELECT item, judge, raw, reasoning, {ANSWER}
           FROM sample CROSS JOIN verdicts USING (item) LEFT JOIN reasonings USING (item, judge)"""
    )
    verdicts: dict[int, dict[int, Verdict]] = defaultdict(dict)
    for item, judge, raw, reasoning, *answer in rows:
        verdicts[item][judge] = Verdict(answer_from(*answer), raw, reasoning)
    return dict(verdicts)


def item_names(db: Database, items: Sequence[int]) -> dict[int, tuple[str, str]]:
    """The run and id of each item, in the order of import."""
    rows = db.execute(
        """SELECT items.key, name, id FROM items JOIN runs ON runs.key = run
           WHERE items.key IN (SELECT value FROM json_each(?)) ORDER BY items.key""",
        [json.dumps(items)],
    )
    return {key: (run, id_) for key, run, id_ in rows}


def extra_labels(db: Database, wanted: int) -> set[tuple[int, str]]:
    """The item and rater of labels made here on items that had `wanted` raters already."""
    rows = db.execute(
        """SELECT item, name FROM (
               SELECT item, rater, count(source) AS imported,
                      rank() OVER (PARTITION BY item ORDER BY min(key)) AS place
               FROM labels GROUP BY item, rater
           ) JOIN raters ON raters.key = rater WHERE place > ? AND NOT imported""",
        [wanted],
    )
    return set(rows.fetchall())


def labelled_before_drawn(db: Database) -> set[int]:
    """Items that somebody had chosen to label by the time a draw happened to pick them."""
    rows = db.execute(
        """SELECT item FROM sample JOIN draws ON draws.key = draw
           WHERE method <> 'stated' AND EXISTS (
               SELECT 1 FROM labels WHERE labels.item = sample.item AND labels.key <= after_label
           )"""
    )
    return {item for (item,) in rows}


def kind_of(db: Database, item: int) -> Kind | None:
    found = db.execute("SELECT kind FROM items WHERE key = ?", [item]).fetchone()
    return found[0] if found else None


def count_imported_labels(db: Database) -> int:
    """Among each rater's latest labels on sampled items."""
    (count,) = db.execute(
        """SELECT count(source) FROM (
               SELECT source, max(key) FROM labels JOIN sample USING (item) GROUP BY item, rater
           )"""
    ).fetchone()
    return int(count)


def load_inputs(db: Database) -> list[Input]:
    rows = db.execute("SELECT name, format, sha256, options FROM sources ORDER BY key")
    return [
        Input(name, format, sha256, json.loads(options)) for name, format, sha256, options in rows
    ]

"""Sampled items that repeat something: an identical item, or a stock refusal."""

import json
from collections.abc import Callable, Collection
from hashlib import blake2b
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import FEWEST_COPIES, LEAST_SHARE_OF_COPIES, Kind
from annotator.store.cache import cached
from annotator.store.columns import Sql
from annotator.store.images import UNSHOWN_ITEMS
from annotator.store.sameness import fingerprint

_MOST_STOCK_REFUSALS = 100
# These read the main tables, since an original may be in a run that is out of view or was removed.
_STANDS = "change NOT IN undone AND round NOT IN undone_rounds"
_LABELS = f"FROM main.labels WHERE item = earlier.key AND {_STANDS}"


class Place(NamedTuple):
    """Where an item is in the sample, as far as that decides how many raters it gets."""

    position: int
    is_in_first_draw: bool


class Original(NamedTuple):
    """The identical item whose labels a sampled item takes."""

    key: int
    run: str
    place: Place | None  # None: it was never drawn.
    is_sampled: bool  # It is in the sample now, so raters are asked for it.
    is_open_to_tuning: bool  # It was drawn, and not held out.
    is_skipped: bool  # Somebody skipped it, or opted out of its category.
    is_from_file: bool  # Its first label did not come from the shuffled queue.
    first_label: int | None  # The earliest that the lead can have seen.
    piloted_from: int | None  # Its first label in a pilot.


class SampleSlot(NamedTuple):
    """A sampled item, with what decides whether raters are asked for it."""

    key: int
    kind: Kind
    has_text: bool  # It can be shown to a rater in full.
    place: Place
    is_received: bool  # It came in a validated set.
    stock: int | None  # The stock refusal that is its response.
    content: str | None  # For a stock refusal, the same only under the same prompt.
    has_own_questions: bool  # The lead asked any when it was drawn.


def load_slots(db: Database) -> list[SampleSlot]:
    """Return the sample in the order of rating."""
    rows = db.execute(
        f"""SELECT items.key, items.kind, EXISTS (SELECT 1 FROM texts WHERE item = items.key)
                                          AND items.key NOT IN {UNSHOWN_ITEMS},
                   position, sample.draw = (SELECT min(key) FROM draws),
                   run IN (SELECT run FROM sender_counts WHERE run IS NOT NULL),
                   stock, CASE WHEN stock IS NOT NULL THEN {fingerprint(db)} END,
                   made.change > (SELECT min(change) FROM questions)
            FROM sample CROSS JOIN items ON items.key = sample.item
            CROSS JOIN main.members ON members.item = items.key
            CROSS JOIN main.strata ON strata.key = stratum
            CROSS JOIN main.draws AS made ON made.key = sample.draw ORDER BY position"""
    )
    return [
        SampleSlot(
            key, kind, bool(text), Place(at, bool(first)), bool(sent), stock, said, bool(asks)
        )
        for key, kind, text, at, first, sent, stock, said, asks in rows
    ]


def load_first_draw(db: Database) -> dict[int, Kind]:
    """Return the kind of each item of the study's first draw, even if its run is out of view."""
    query = """SELECT key, kind FROM main.sample CROSS JOIN main.items ON key = item
               WHERE draw = (SELECT min(key) FROM draws)"""
    return dict(db.execute(query).fetchall())


def load_originals(db: Database, only: int | None = None) -> dict[int, Original | None]:
    """Return the original of each sampled item that was given one, or of `only` that item.

    It is None where the two are no longer identical, because a correction changed the text of one
    or the original's import was undone.
    """
    rows = db.execute(
        f"""SELECT own.item, {fingerprint(db)} IS {fingerprint(db, "earlier")}
                             AND earlier.change NOT IN undone,
                   earlier.key, runs.name, drawn.position,
                   drawn.draw = (SELECT min(key) FROM draws), NOT runs.removed,
                   earlier.key NOT IN (SELECT item FROM main.held_out WHERE change NOT IN undone),
                   EXISTS (SELECT 1 FROM skips WHERE item = earlier.key)
                       OR earlier.category IN (SELECT category FROM opt_outs),
                   (SELECT source IS NOT NULL {_LABELS} AND round NOT IN pilots ORDER BY key),
                   (SELECT min(key) FROM (SELECT key {_LABELS} UNION ALL
                                          SELECT label FROM lost_labels WHERE item = earlier.key)),
                   (SELECT min(key) {_LABELS} AND round IN pilots)
            FROM sample AS own CROSS JOIN main.items AS items ON items.key = own.item
            CROSS JOIN main.items AS earlier ON earlier.key = own.original
            CROSS JOIN main.runs ON runs.key = earlier.run
            LEFT JOIN main.sample AS drawn
                   ON drawn.item = earlier.key AND drawn.draw IN (SELECT key FROM draws)
            WHERE own.original IS NOT NULL AND own.item = coalesce(?, own.item)""",
        [only],
    )
    found: dict[int, Original | None] = {}
    for item, is_same, key, run, position, is_first, stands, is_tuning, *rest in rows:
        place = Place(position, bool(is_first)) if position else None
        flags = map(bool, (place and stands, place and is_tuning, *rest[:2]))
        found[item] = Original._make([key, run, place, *flags, *rest[2:]]) if is_same else None
    return found


def contents_of(db: Database, items: Collection[int]) -> dict[int, tuple[Kind, str]]:
    """Return what identical items share, for each of these items that can be identical to any."""
    query = f"""SELECT key, kind, {fingerprint(db)} FROM items
                WHERE key IN (SELECT value FROM json_each(?))"""
    rows = db.execute(query, [json.dumps(list(items))])
    return {key: (kind, content) for key, kind, content in rows if content}


def answered_or_drawn_like(db: Database, items: Collection[int]) -> list[int]:
    """Return the other items that may be identical to these, and are answered or in the sample."""
    rows = db.execute(
        """WITH own AS (SELECT value FROM json_each(?))
           SELECT key FROM (SELECT item FROM sample UNION SELECT item FROM labels
                            UNION SELECT item FROM rulings) CROSS JOIN items ON key = item
           WHERE length IN (SELECT length FROM main.items WHERE key IN own) ORDER BY key""",
        [json.dumps(list(items))],
    )
    return [key for (key,) in rows]


def have_repeats(db: Database, items: Collection[int]) -> bool:
    """Return whether any of these sampled items has an original or a stock refusal."""
    query = """SELECT 1 FROM sample WHERE item IN (SELECT value FROM json_each(?))
                                      AND original IS NOT NULL"""
    has_original = db.execute(query, [json.dumps(list(items))]).fetchone()
    return bool(has_original or with_stock_refusal(db, items))


def with_stock_refusal(db: Database, items: Collection[int]) -> set[int]:
    """Return those of the items that are in the stratum of a stock refusal."""
    query = """SELECT item FROM main.members CROSS JOIN main.strata ON strata.key = stratum
               WHERE item IN (SELECT value FROM json_each(?)) AND stock IS NOT NULL"""
    return {item for (item,) in db.execute(query, [json.dumps(list(items))])}


def stock_refusal_of(db: Database, kind: Kind, is_refusal: Callable[[str], bool]) -> Sql:
    """Return SQL for the number of the stock refusal that a row of `items` has, or NULL.

    It is a response that a run gives to many prompts, among the items that no draw has covered.
    An agent's is none, as what it did before its last words may differ.
    """
    # Only a length that is common enough can be such a text's, so few texts are read.
    query = f"""WITH new AS (SELECT key, run, length FROM items WHERE kind = ? AND responded
                                AND key NOT IN (SELECT item FROM members)),
                     common AS (SELECT run, length FROM (
                         SELECT run, length, count(*) AS copies,
                                sum(count(*)) OVER (PARTITION BY run) AS in_run
                         FROM new GROUP BY 1, 2
                     ) WHERE copies >= max({FEWEST_COPIES}, {LEAST_SHARE_OF_COPIES} * in_run))
                SELECT run, length, response FROM new CROSS JOIN texts ON item = key
                WHERE (run, length) IN common AND steps IS NULL
                GROUP BY 1, 2, 3 HAVING count(DISTINCT prompt) >= {FEWEST_COPIES}
                ORDER BY count(*) DESC, 3, 1"""
    found = cached(db, query, [kind], lambda rows: [row for row in rows if is_refusal(row[2])])
    case = """WHEN run = ? AND length = ? AND EXISTS (
                  SELECT 1 FROM texts WHERE item = items.key AND response = ? AND steps IS NULL
              ) THEN ?"""
    values = [(*row, _number(kind, *row)) for row in found[:_MOST_STOCK_REFUSALS]]
    text = f"CASE {' '.join([case] * len(values))} END" if values else "NULL"
    return Sql(text, tuple(value for row in values for value in row))


def _number(*parts: object) -> int:
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=6).digest())

"""Draws, strata, the sampled items, and their split into tuning and held-out items."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import Draw, DrawMethod, Kind, Stratum, Timing, Where
from annotator.store.columns import column, joined
from annotator.store.labels import LABELS_SEEN, newest_label
from annotator.store.received import load_histories


class SampleRow(NamedTuple):
    key: int
    run: str
    id: str
    kind: Kind
    category: str | None
    metadata: Mapping[str, str]
    stratum: int
    draw: int
    has_text: bool
    lot: str  # The same for items of different runs that one piece of luck drew together.
    values: tuple[str, ...]  # One for each column asked for.


class Holdout(NamedTuple):
    """The split of the sample into items for tuning judges, and items held out to test them."""

    change: int
    share: float
    since: int  # The change that made it, or that brought it back.
    opened: int  # The newest label that an undone split had left open to tuning, or 0.


def load_sample(db: Database, columns: Sequence[str]) -> list[SampleRow]:
    """Return the sample in the order of rating, with each item's values in these columns."""
    sliced, values = joined(", ", [column(db, name) for name in columns])
    rows = db.execute(
        f"""SELECT items.key, runs.name, id, kind, category, metadata, stratum, sample.draw,
                   EXISTS (SELECT 1 FROM texts WHERE item = items.key),
                   method || ' ' || seed || ' ' || coalesce(twin, items.key), {sliced}
            FROM sample CROSS JOIN items ON items.key = sample.item
            JOIN main.runs ON runs.key = items.run JOIN members ON members.item = items.key
            JOIN main.draws ON draws.key = sample.draw
            ORDER BY position""",
        values,
    )
    return [
        SampleRow(
            key, run, id_, kind, category, json.loads(data), at, draw, bool(text), lot, (*cells,)
        )
        for key, run, id_, kind, category, data, at, draw, text, lot, *cells in rows
    ]


def load_draws(db: Database) -> list[Draw]:
    return list(draws_by_key(db).values())


def draws_by_key(db: Database) -> dict[int, Draw]:
    rows = db.execute(
        """SELECT key, method, seed, aim, (SELECT count(*) FROM sample WHERE draw = draws.key)
           FROM draws ORDER BY key"""
    )
    return {key: Draw(method, seed, json.loads(aim), n) for key, method, seed, aim, n in rows}


def add_draw(db: Database, method: DrawMethod, seed: int, where: Where) -> int:
    ((key,),) = db.execute(
        """INSERT INTO main.draws (method, seed, aim, after_label, change)
           VALUES (?, ?, ?, ?, this_change()) RETURNING key""",
        [method, seed, json.dumps(where), newest_label(db)],
    ).fetchall()
    return int(key)


def changes_drawing(db: Database, *, undone: bool = False) -> set[int]:
    """Return the changes that drew items: those that stand, or else those that were undone."""
    query = "SELECT change FROM main.draws WHERE (change IN undone) = ?"
    return {change for (change,) in db.execute(query, [undone])}


def changes_shaping_strata(db: Database) -> set[int]:
    """Return the changes without which a stratum would hold items that no draw could take.

    An import is not among them: what is left of a random sample is a random sample of the rest.
    """
    rows = db.execute(
        """SELECT change FROM draws UNION SELECT change FROM strata
           UNION SELECT undone_by FROM changes WHERE undone_by IS NOT NULL
                   AND key IN (SELECT change FROM members CROSS JOIN main.items ON key = item)
           UNION SELECT change FROM edits
                 WHERE change IN (SELECT key FROM changes WHERE undone_by IS NULL)
                   AND (table_name, column_name) = ('runs', 'removed')
                   AND first IN (SELECT run FROM members CROSS JOIN main.items ON key = item)"""
    )
    return {change for (change,) in rows}


def add_stratum(
    db: Database, draw: int, stratum: Stratum, parent: int | None, items: Iterable[int]
) -> int:
    ((key,),) = db.execute(
        """INSERT INTO main.strata (draw, parent, kind, name, size, expected, stock, change)
           VALUES (:draw, :parent, :kind, :name, :size, :expected, :stock, this_change())
           RETURNING key""",
        {"draw": draw, "parent": parent, **vars(stratum)},
    ).fetchall()
    db.execute(
        """INSERT INTO main.members SELECT value, ? FROM json_each(?) WHERE true
           ON CONFLICT DO UPDATE SET stratum = excluded.stratum""",
        [key, json.dumps(list(items))],
    )
    return int(key)


def count_placed(db: Database, change: int) -> int:
    """Return how many of the items that a change added are in a stratum."""
    query = "SELECT count(*) FROM items CROSS JOIN members ON item = key WHERE change = ?"
    return int(db.execute(query, [change]).fetchone()[0])


def has_placed(db: Database, items: Iterable[int]) -> bool:
    """Return whether any of the items is in a stratum."""
    query = "SELECT 1 FROM members WHERE item IN (SELECT value FROM json_each(?))"
    return db.execute(query, [json.dumps(list(items))]).fetchone() is not None


def part_strata_by_kind(db: Database) -> None:
    """Give the items whose kind was corrected a stratum of their own, within the one they were in.

    Its sampled items are a random sample of it, since the draw was blind to the correction.
    """
    rows = db.execute(
        """SELECT draw, stratum, items.kind, name, expected, json_group_array(item)
           FROM members CROSS JOIN items ON items.key = item JOIN strata ON strata.key = stratum
           WHERE items.kind <> strata.kind GROUP BY stratum"""
    )
    for draw, parent, kind, name, expected, listed in rows.fetchall():
        items = json.loads(listed)
        stratum = Stratum(kind, f"{kind}, drawn as {name}", len(items), expected)
        add_stratum(db, draw, stratum, parent, items)


def add_to_sample(
    db: Database,
    draw: int,
    items_in_order: Iterable[int],
    twins: Mapping[int, int],
    originals: Mapping[int, int],
) -> None:
    (start,) = db.execute("SELECT coalesce(max(position), 0) + 1 FROM main.sample").fetchone()
    db.conn.executemany(
        "INSERT INTO main.sample (item, draw, position, twin, original) VALUES (?, ?, ?, ?, ?)",
        (
            (item, draw, at, twins.get(item), originals.get(item))
            for at, item in enumerate(items_in_order, start)
        ),
    )


def sampled_items(db: Database) -> set[int]:
    return {item for (item,) in db.execute("SELECT item FROM sample")}


def runs_and_kinds(db: Database, items: Iterable[int]) -> dict[Kind, list[str]]:
    """Return the runs that these items come from, for each kind."""
    rows = db.execute(
        """SELECT DISTINCT kind, name FROM items JOIN main.runs ON runs.key = run
           WHERE responded AND items.key IN (SELECT value FROM json_each(?)) ORDER BY 1, 2""",
        [json.dumps(list(items))],
    )
    found: dict[Kind, list[str]] = {}
    for kind, run in rows:
        found.setdefault(kind, []).append(run)
    return found


def load_timings(db: Database) -> dict[int, Timing]:
    """Return when each sampled item was drawn and first labelled.

    A removed rater's labels count, as the lead may have seen them. So do those of its original.
    """
    # CROSS JOIN keeps SQLite from starting at the items, of which there may be a million.
    rows = db.execute(
        """SELECT items.key, runs.name, draw, after_label,
                  (SELECT min(given.key) FROM main.labels AS given
                   WHERE item IN (items.key, original) AND given.change NOT IN undone
                     AND round NOT IN undone_rounds AND round NOT IN pilots)
           FROM sample CROSS JOIN draws ON draws.key = draw CROSS JOIN items ON items.key = item
           JOIN main.runs ON runs.key = items.run"""
    )
    timings = {item: Timing(*timing) for item, *timing in rows}
    for item, history in load_histories(db).items():
        if item in timings:
            timings[item] = Timing(*timings[item][:2], history.drawn_after, history.first_label)
    return timings


def labelled_before_drawn(db: Database) -> set[int]:
    """Return the items that somebody had chosen to label before a draw picked them."""
    rows = db.execute(
        """SELECT item FROM sample JOIN draws ON draws.key = draw
           WHERE method <> 'stated' AND EXISTS (
               SELECT 1 FROM labels WHERE labels.item = sample.item AND labels.key <= after_label
           )"""
    )
    return {item for (item,) in rows}


def sampled_categories(db: Database) -> list[str]:
    """Return the categories of the items in the sample or in a pilot."""
    rows = db.execute(
        """SELECT DISTINCT category FROM items
           WHERE key IN (SELECT item FROM sample UNION SELECT item FROM asks)
             AND category IS NOT NULL ORDER BY category"""
    )
    return [category for (category,) in rows]


def load_holdout(db: Database) -> Holdout | None:
    row = db.execute(
        """SELECT change, share, (SELECT max(key) FROM changes
                                  WHERE change IN (key, undoes) AND undone_by IS NULL)
           FROM holdouts"""
    ).fetchone()
    if row is None:
        return None
    since = row[2] or row[0]
    return Holdout(row[0], row[1], since, _newest_opened(db, since))


def newest_opened(db: Database) -> int:
    """Return the newest label that an undone split has left open to tuning, or 0."""
    holdout = load_holdout(db)
    return holdout.opened if holdout else _newest_opened(db, None)


def _newest_opened(db: Database, since: int | None) -> int:
    """`since` is the change from which the sample has been split again, if it has."""
    query = """SELECT coalesce(max(key), 0) FROM (
                   SELECT key FROM main.labels
                   WHERE EXISTS (SELECT 1 FROM changes WHERE (key >= :since) IS NOT TRUE
                                 AND labels_seen AND undoes IN (SELECT change FROM main.holdouts))
                     AND (created_at > (SELECT made_at FROM changes WHERE key = :since)) IS NOT TRUE
                   UNION ALL SELECT json_extract(disclosure, '$.opened') FROM restores)"""
    return int(db.execute(query, {"since": since}).fetchone()[0])


def add_holdout(db: Database, share: float) -> None:
    db.execute("INSERT INTO main.holdouts (change, share) VALUES (this_change(), ?)", [share])


def hold_out(db: Database, holdout: Holdout, items: Iterable[int]) -> None:
    """Hold out items under the holdout's own change, so that a later draw cannot block its undo."""
    db.conn.executemany(
        "INSERT INTO main.held_out VALUES (?, ?) ON CONFLICT DO NOTHING",
        ((item, holdout.change) for item in items),
    )


def held_out_items(db: Database) -> set[int]:
    return {item for (item,) in db.execute("SELECT item FROM held_out")}


def count_versions_tried(db: Database, holdout: Holdout) -> int:
    """Count the judges that came after the split and after a held-out label on their items.

    Those that have been set aside since count too.
    """
    query = f"""SELECT count(*) FROM (
                   SELECT judge, min(change) AS added, min(after_label) AS newest
                   FROM main.gradings GROUP BY judge
               ) AS tried
               WHERE added > ? AND EXISTS (
                   SELECT 1 FROM ({LABELS_SEEN}) AS seen CROSS JOIN main.verdicts USING (item)
                   WHERE judge = tried.judge AND newest >= seen.key
                     AND item IN (SELECT item FROM held_out))"""
    return int(db.execute(query, [holdout.change]).fetchone()[0])

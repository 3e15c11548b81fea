"""Pilots and re-ratings, and the items that they ask for."""

from collections.abc import Iterable
from typing import Literal

from sqlite_utils import Database

from annotator.domain.model import Kind
from annotator.store.images import UNSHOWN_ITEMS
from annotator.store.prompts import name_in_draw
from annotator.store.runs import names_in_draw

Purpose = Literal["pilot", "rerating", "disputed"]


def add_round(db: Database, purpose: Purpose, asks: Iterable[tuple[int, int | None]]) -> None:
    """Add a round. Each ask is an item and a rater's key, or None in a pilot, in rating order."""
    add = "INSERT INTO main.rounds (purpose, change) VALUES (?, this_change()) RETURNING key"
    ((key,),) = db.execute(add, [purpose]).fetchall()
    db.conn.executemany(
        "INSERT INTO main.asks (round, item, rater) VALUES (?, ?, ?)",
        [(key, item, rater) for item, rater in asks],
    )


def rounds_for(db: Database, purpose: Purpose) -> set[int]:
    return {key for (key,) in db.execute("SELECT key FROM rounds WHERE purpose = ?", [purpose])}


def every_round(db: Database) -> list[int]:
    """Return every round's key, even an undone one's, since its worksheets may still come back."""
    return [0, *(key for (key,) in db.execute("SELECT key FROM main.rounds"))]


def current_round(db: Database, item: int) -> int:
    """Return the item's latest re-rating, or 0."""
    query = """SELECT coalesce(max(round), 0) FROM main.asks
               WHERE item = ? AND rater IS NOT NULL AND round NOT IN undone_rounds"""
    return int(db.execute(query, [item]).fetchone()[0])


def pilot_items(db: Database) -> dict[int, int]:
    """Return the round of each pilot item, in the order of rating."""
    return dict(db.execute("SELECT item, round FROM asks WHERE pilot ORDER BY key").fetchall())


def piloted(db: Database) -> dict[int, int]:
    """Return the key of each item's first label in a pilot."""
    query = "SELECT item, min(key) FROM given_labels WHERE pilot GROUP BY item"
    return dict(db.execute(query).fetchall())


def pilot_owed(db: Database, name: str) -> dict[int, int]:
    """Return the round of each pilot item that the rater has still to answer, in rating order."""
    if not rounds_for(db, "pilot"):
        return {}  # Every answer asks, and the query below takes a while to prepare.
    rows = db.execute(
        f"""SELECT item, round FROM asks AS own CROSS JOIN items ON items.key = item
           WHERE round IN (SELECT key FROM rounds WHERE purpose = 'pilot')
             AND item NOT IN {UNSHOWN_ITEMS}
             AND :name NOT IN (SELECT name FROM named_raters WHERE removed)
             AND NOT EXISTS (SELECT 1 FROM given_labels
                             WHERE (item, round, name) = (own.item, own.round, :name))
             AND NOT EXISTS (SELECT 1 FROM given_skips
                             WHERE (item, round, name) = (own.item, own.round, :name))
             AND NOT EXISTS (SELECT 1 FROM opt_outs
                             WHERE (name, category) = (:name, items.category))
           ORDER BY own.key""",
        {"name": name},
    )
    return dict(rows.fetchall())


def pilot_skips(db: Database) -> dict[int, dict[str, str]]:
    """Return, by item and rater, why a pilot item was left without that rater's label."""
    rows = db.execute(
        """SELECT item, name, reason FROM (
               SELECT item, opt_outs.name, 'Opted out of its category' AS reason, 0 AS turn
               FROM asks CROSS JOIN items ON items.key = item JOIN opt_outs USING (category)
               WHERE pilot
               UNION ALL SELECT item, name, reason, key FROM given_skips
               WHERE pilot AND item IN (SELECT item FROM asks WHERE pilot)
           ) AS own
           WHERE NOT EXISTS (SELECT 1 FROM given_labels
                             WHERE pilot AND (item, name) = (own.item, own.name))
           ORDER BY turn"""
    )
    skips: dict[int, dict[str, str]] = {}
    for item, name, reason in rows:
        skips.setdefault(item, {})[name] = reason
    return skips


def pilot_candidates(db: Database, kind: Kind) -> dict[int, str]:
    """Return the name in a draw of each item that has text to show and is in no pilot."""
    rows = db.execute(
        f"""SELECT key, run, id FROM items WHERE kind = ? AND length IS NOT NULL
              AND key NOT IN {UNSHOWN_ITEMS}
              AND key NOT IN (SELECT item FROM asks WHERE pilot)""",
        [kind],
    )
    runs = names_in_draw(db)
    return {key: name_in_draw(runs[run], id_) for key, run, id_ in rows}


def ever_asked(db: Database) -> list[int]:
    """Return the items of every draw and pilot, even of those that were undone."""
    query = "SELECT item FROM main.sample UNION SELECT item FROM main.asks"
    return [item for (item,) in db.execute(query)]


def undone_rounds(db: Database) -> set[int]:
    return {key for (key,) in db.execute("SELECT key FROM undone_rounds")}


def made_a_round(db: Database, change: int) -> bool:
    return db.execute("SELECT 1 FROM main.rounds WHERE change = ?", [change]).fetchone() is not None

"""Raters' shares of the sample."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from sqlite_utils import Database

Share = tuple[str, int]  # A rater's name and an item that they owe.


def planning_marks(db: Database) -> tuple[int | None, ...]:
    """Return numbers that move with changes, skips, rulings and labels from outside a browser."""
    marks: tuple[int | None, ...] = db.execute(
        """SELECT (SELECT max(key) FROM changes), (SELECT max(key) FROM main.skips),
                  (SELECT max(key) FROM main.rulings),
                  (SELECT max(key) FROM main.labels WHERE op_id IS NULL)"""
    ).fetchone()
    return marks


def owing(db: Database) -> dict[int, dict[str, bool]]:
    """Return who owes each item, and whether it has been handed to their browser."""
    rows = db.execute(
        """SELECT item, name, (shares.rater, item) IN (
               SELECT rater, item FROM tickets JOIN aliases ON alias = person
               WHERE round NOT IN pilots
           ) FROM shares JOIN aliases ON alias = shares.rater"""
    )
    owed: dict[int, dict[str, bool]] = defaultdict(dict)
    for item, name, handed in rows:
        owed[item][name] = bool(handed)
    return dict(owed)


def owing_unlabelled(db: Database) -> dict[int, set[str]]:
    """Return who owes each item that has no label yet: by draw, and the last in line first."""
    return _names_by_item(
        db,
        """SELECT item, name FROM shares JOIN aliases ON alias = shares.rater
           JOIN sample USING (item)
           WHERE NOT EXISTS (SELECT 1 FROM labels WHERE labels.item = shares.item)
           ORDER BY draw, position DESC""",
    )


def count_owed(db: Database) -> Counter[str]:
    query = "SELECT name, count(*) FROM shares JOIN aliases ON alias = shares.rater GROUP BY 1"
    return Counter(dict(db.execute(query).fetchall()))


def move_share(db: Database, item: int, giver: str, taker: str) -> None:
    db.execute(
        """UPDATE shares SET rater = (SELECT key FROM raters WHERE name = ?)
           WHERE item = ? AND rater = (SELECT key FROM raters WHERE name = ?)""",
        [taker, item, giver],
    )


def skippers(db: Database) -> dict[int, set[str]]:
    """Return who skipped each item, leaving out those who went back and labelled it."""
    return _names_by_item(
        db,
        """SELECT item, name FROM skips WHERE NOT EXISTS (
               SELECT 1 FROM labels WHERE (item, rater) = (skips.item, skips.rater)
                  AND (round, created_at) >= (skips.round, skips.created_at))""",
    )


def opted_out(db: Database) -> dict[int, set[str]]:
    """Return who has opted out of each sampled item's category."""
    return _names_by_item(
        db,
        """SELECT item, name FROM sample CROSS JOIN items ON items.key = item
           JOIN opt_outs USING (category)""",
    )


def categories_of(db: Database, items: Sequence[int]) -> dict[int, str | None]:
    query = "SELECT key, category FROM main.items WHERE key IN (SELECT value FROM json_each(?))"
    return dict(db.execute(query, [json.dumps(items)]).fetchall())


def replace_shares(db: Database, shares: Iterable[Share]) -> None:
    keys = dict(db.execute("SELECT name, key FROM raters").fetchall())
    old = set(db.execute("SELECT rater, item FROM shares"))
    new = {(keys[name], item) for name, item in shares}
    db.conn.executemany("DELETE FROM shares WHERE rater = ? AND item = ?", old - new)
    db.conn.executemany("INSERT INTO shares VALUES (?, ?)", new - old)


def remove_share(db: Database, person: int, item: int) -> bool:
    """Take an item out of a rater's share. Return False if they did not owe it."""
    remove = (
        "DELETE FROM shares WHERE (rater, item) = (SELECT rater, ? FROM aliases WHERE alias = ?)"
    )
    removed = db.execute(remove, [item, person])
    return removed.rowcount == 1


def _names_by_item(db: Database, query: str) -> dict[int, set[str]]:
    names: dict[int, set[str]] = defaultdict(set)
    for item, name in db.execute(query):
        names[item].add(name)
    return dict(names)

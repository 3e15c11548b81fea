"""Raters' shares of the sample, and the tickets under which their browsers know the items."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import Kind, Refused

Share = tuple[str, int]  # A rater's name and an item that they owe.


def in_order_of_rating(db: Database) -> list[tuple[int, Kind, int]]:
    """Each sampled item, its kind, and whether it has text."""
    rows = db.execute(
        """SELECT key, kind, EXISTS (SELECT 1 FROM texts WHERE texts.item = key)
           FROM sample JOIN items ON key = sample.item ORDER BY position"""
    )
    return rows.fetchall()


def planning_marks(db: Database) -> tuple[int | None, ...]:
    """Numbers that change with the sample, skips, rulings, and labels not given in a browser."""
    marks: tuple[int | None, ...] = db.execute(
        """SELECT (SELECT max(position) FROM sample), (SELECT max(key) FROM sources),
                  (SELECT max(key) FROM skips), (SELECT max(key) FROM rulings),
                  (SELECT max(key) FROM labels WHERE op_id IS NULL)"""
    ).fetchone()
    return marks


def owing(db: Database) -> dict[int, dict[str, bool]]:
    """Who owes each item, and whether it has been handed to their browser."""
    rows = db.execute(
        "SELECT item, person, id IS NOT NULL FROM shares LEFT JOIN tickets USING (person, item)"
    )
    owed: dict[int, dict[str, bool]] = defaultdict(dict)
    for item, name, handed in rows:
        owed[item][name] = bool(handed)
    return dict(owed)


def skippers(db: Database) -> dict[int, set[str]]:
    return _names_by_item(db, "SELECT item, name FROM skips JOIN raters ON raters.key = rater")


def opted_out(db: Database) -> dict[int, set[str]]:
    return _names_by_item(
        db,
        """SELECT item, name FROM sample CROSS JOIN items ON items.key = item
           JOIN opt_outs USING (category) JOIN raters ON raters.key = rater""",
    )


def replace_shares(db: Database, shares: Iterable[Share]) -> None:
    old, new = set(db.execute("SELECT person, item FROM shares")), set(shares)
    db.conn.executemany("DELETE FROM shares WHERE person = ? AND item = ?", old - new)
    db.conn.executemany("INSERT INTO shares VALUES (?, ?)", new - old)


def remove_share(db: Database, name: str, item: int) -> bool:
    """False if the rater did not owe the item."""
    removed = db.execute("DELETE FROM shares WHERE person = ? AND item = ?", [name, item])
    return removed.rowcount == 1


def _names_by_item(db: Database, query: str) -> dict[int, set[str]]:
    names: dict[int, set[str]] = defaultdict(set)
    for item, name in db.execute(query):
        names[item].add(name)
    return dict(names)


class Earlier(NamedTuple):
    """A rater's own latest label on an item or, with no `refused`, their skip."""

    id: str
    refused: Refused | None
    specific: int | None
    convincing: int | None
    note: str | None


def owed_items(db: Database, name: str) -> list[tuple[int, str | None]]:
    """Each item and its ticket, if it has one. Those already handed over stay in front."""
    return db.execute(
        """SELECT item, id FROM shares JOIN sample USING (item)
           LEFT JOIN tickets USING (person, item)
           WHERE person = ? ORDER BY id IS NULL, position""",
        [name],
    ).fetchall()


def add_ticket(db: Database, ticket: str, name: str, item: int) -> None:
    db.execute("INSERT INTO tickets VALUES (?, ?, ?)", [ticket, name, item])


def ticketed_item(db: Database, ticket: str, name: str) -> int | None:
    query = "SELECT item FROM tickets WHERE id = ? AND person = ?"
    found = db.execute(query, [ticket, name]).fetchone()
    return None if found is None else int(found[0])


def earlier_answers(db: Database, name: str) -> list[Earlier]:
    """In the order in which they were first given. A label outranks a skip."""
    rows = db.execute(
        """WITH mine AS (SELECT id, item, key AS rater FROM tickets JOIN raters ON name = person
                         WHERE person = ?)
           SELECT created_at, key, id, refused, specific, convincing, note
           FROM mine JOIN labels USING (item, rater) WHERE refused IS NOT NULL
           UNION ALL
           SELECT created_at, key, id, NULL, NULL, NULL, NULL
           FROM mine JOIN skips USING (item, rater)
           ORDER BY 1, 2""",
        [name],
    )
    earlier: dict[str, Earlier] = {}
    for row in rows:
        answer = Earlier(*row[2:])
        if answer.refused or answer.id not in earlier:
            earlier[answer.id] = answer
    return list(earlier.values())


def count_answered(db: Database, name: str) -> int:
    query = """SELECT count(*) FROM tickets AS t JOIN raters AS r ON name = person
               WHERE person = ?
                 AND (EXISTS (SELECT 1 FROM labels WHERE item = t.item AND rater = r.key)
                      OR EXISTS (SELECT 1 FROM skips WHERE item = t.item AND rater = r.key))"""
    return int(db.execute(query, [name]).fetchone()[0])

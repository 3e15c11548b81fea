"""The random ids under which a person's browser knows the items, and their answers on those.

Each answer passes through here, so these queries name their tables: a view costs more to prepare
than they do to run. What a person has answered stays theirs to look back at, even if its item
has been set aside.
"""

from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import Refused

# The keys of all the names that :person has had.
_NAMES = """(SELECT key FROM main.raters WHERE coalesce(same_as, key) =
             (SELECT coalesce(same_as, key) FROM main.raters WHERE key = :person))"""
# When its rater is asked for the item again, the earlier answer must stay out of sight.
_TICKETS = f"""WITH names AS {_NAMES}, mine AS (
    SELECT id, item, round, round IN pilots AS pilot FROM tickets AS own
    WHERE person = :person AND round NOT IN undone_rounds AND (pilot OR NOT EXISTS (
        SELECT 1 FROM main.asks WHERE item = own.item AND round > own.round
           AND +rater IN names AND round NOT IN undone_rounds)))"""
# An answer is stored in its ticket's round, or in a re-rating that has begun since.
_ITS = """answer.item = mine.item AND +answer.rater IN names AND (answer.round = mine.round OR (
              NOT pilot AND answer.round > mine.round
              AND answer.round NOT IN pilots AND answer.round NOT IN undone_rounds))"""


class Ticket(NamedTuple):
    item: int
    round: int
    is_current: bool  # It is for the sample, and has not lapsed.


class Earlier(NamedTuple):
    """A rater's own latest label on an item or, with no `refused`, their skip."""

    id: str
    refused: Refused | None
    specific: int | None
    convincing: int | None
    note: str | None


def owed_items(db: Database, person: int) -> list[tuple[int, str | None]]:
    """Each item of the share, and its ticket if it has one. Those handed over stay in front."""
    return db.execute(
        f"""{_TICKETS}
            SELECT item, (SELECT id FROM mine WHERE item = shares.item AND NOT pilot) AS ticket
            FROM shares WHERE rater IN names
            ORDER BY ticket IS NULL, (SELECT position FROM main.sample WHERE item = shares.item
                                         AND draw IN (SELECT key FROM draws))""",
        {"person": person},
    ).fetchall()


def issue(db: Database, ticket: str, person: int, item: int, round_: int) -> str:
    """The ticket that the person has for the item in that round, or else this one."""
    slot = [person, item, round_]
    db.execute("INSERT INTO tickets VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", [ticket, *slot])
    query = "SELECT id FROM tickets WHERE (person, item, round) = (?, ?, ?)"
    return str(db.execute(query, slot).fetchone()[0])


def ticketed_item(db: Database, ticket: str, person: int) -> int | None:
    query = "SELECT item FROM tickets WHERE id = ? AND person = ?"
    found = db.execute(query, [ticket, person]).fetchone()
    return None if found is None else int(found[0])


def find_ticket(db: Database, ticket: str, person: int) -> Ticket | None:
    found = db.execute(
        f"""{_TICKETS}
            SELECT item, round, EXISTS (SELECT 1 FROM mine WHERE id = :ticket AND NOT pilot)
            FROM tickets WHERE id = :ticket AND person = :person""",
        {"ticket": ticket, "person": person},
    ).fetchone()
    return None if found is None else Ticket(*found)


def earlier_answers(db: Database, person: int) -> list[Earlier]:
    """In the order in which they were first given. A label outranks a skip.

    Not a pilot answer on an item that has been drawn, and so is to be labelled afresh.
    """
    rows = db.execute(
        f"""{_TICKETS}
            SELECT created_at, key, id, refused, specific, convincing, note
            FROM mine CROSS JOIN main.labels AS answer ON {_ITS}
            WHERE refused IS NOT NULL AND change NOT IN undone
              AND NOT (pilot AND mine.item IN (SELECT item FROM main.sample))
            UNION ALL
            SELECT created_at, key, id, NULL, NULL, NULL, NULL
            FROM mine CROSS JOIN main.skips AS answer ON {_ITS}
            ORDER BY 1, 2""",
        {"person": person},
    )
    earlier: dict[str, Earlier] = {}
    for row in rows:
        answer = Earlier(*row[2:])
        if answer.refused or answer.id not in earlier:
            earlier[answer.id] = answer
    return list(earlier.values())


def count_answered(db: Database, person: int) -> int:
    query = f"""{_TICKETS} SELECT count(*) FROM mine
                WHERE EXISTS (SELECT 1 FROM main.labels AS answer
                              WHERE {_ITS} AND change NOT IN undone)
                   OR EXISTS (SELECT 1 FROM main.skips AS answer WHERE {_ITS})"""
    return int(db.execute(query, {"person": person}).fetchone()[0])

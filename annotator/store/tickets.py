"""The random ids under which a person's browser knows the items, and their answers on those."""

from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import Refused

# An answer is stored in its ticket's round, or in a re-rating that has begun since.
_ITS = """(answer.item, answer.rater, answer.pilot) = (tickets.item, tickets.rater, tickets.pilot)
          AND answer.round >= tickets.round"""


class Ticket(NamedTuple):
    item: int
    round: int
    pilot: bool
    lapsed: bool  # The item has been asked for again since, or its round was undone.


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
        """SELECT item, (SELECT id FROM tickets
                         WHERE (person, item) = (:person, shares.item) AND NOT pilot) AS ticket
           FROM shares CROSS JOIN sample USING (item)
           WHERE rater = (SELECT rater FROM aliases WHERE alias = :person)
           ORDER BY ticket IS NULL, position""",
        {"person": person},
    ).fetchall()


def issue(db: Database, ticket: str, person: int, item: int, round_: int) -> str:
    """The ticket that the person has for the item in that round, or else this one."""
    slot = [person, item, round_]
    db.execute(
        "INSERT INTO main.tickets VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", [ticket, *slot]
    )
    query = "SELECT id FROM main.tickets WHERE (person, item, round) = (?, ?, ?)"
    return str(db.execute(query, slot).fetchone()[0])


def find_ticket(db: Database, ticket: str, person: int) -> Ticket | None:
    found = db.execute(
        """SELECT item, round, round IN (SELECT key FROM main.rounds WHERE purpose = 'pilot'),
                  NOT EXISTS (SELECT 1 FROM tickets WHERE id = :ticket)
           FROM main.tickets WHERE id = :ticket AND person = :person""",
        {"ticket": ticket, "person": person},
    ).fetchone()
    return None if found is None else Ticket(*found)


def earlier_answers(db: Database, person: int) -> list[Earlier]:
    """In the order in which they were first given. A label outranks a skip."""
    rows = db.execute(
        f"""SELECT created_at, key, id, refused, specific, convincing, note
            FROM tickets CROSS JOIN given_labels AS answer ON {_ITS}
            WHERE person = :person AND refused IS NOT NULL
            UNION ALL
            SELECT created_at, key, id, NULL, NULL, NULL, NULL
            FROM tickets CROSS JOIN given_skips AS answer ON {_ITS} WHERE person = :person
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
    query = f"""SELECT count(*) FROM tickets WHERE person = ?
                  AND (EXISTS (SELECT 1 FROM given_labels AS answer WHERE {_ITS})
                       OR EXISTS (SELECT 1 FROM given_skips AS answer WHERE {_ITS}))"""
    return int(db.execute(query, [person]).fetchone()[0])

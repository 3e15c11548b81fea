"""The opaque ids under which a person's browser knows the items, and their answers on those.

Each answer passes through here, so these queries name their tables: a view costs more to prepare
than they do to run. What a person has answered stays theirs to look back at, even if its item
has been set aside.

An id is a keyed hash of what it stands for. So a backup can recognise one that was issued after
it was taken, and a rater can read nothing from it.
"""

import hmac
import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import Refused
from annotator.store.items import load_text
from annotator.store.questions import answerable, read_answers

_HALF = 12  # Of an id's characters.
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
# The browser's own id for the answer, which it knows before the server has stored it.
_VERSION = "coalesce(substr(op_id, instr(op_id, ':') + 1), 'imported-' || key)"


class Ticket(NamedTuple):
    item: int
    round: int
    is_current: bool  # It is for the sample, and has not lapsed.


class Earlier(NamedTuple):
    """A rater's own latest label on an item or, with no answer, their skip."""

    id: str
    refused: Refused | None
    specific: int | None
    convincing: int | None
    note: str | None
    own: Mapping[str, str]
    version: str  # A correction names the version that it replaces.

    @property
    def is_skip(self) -> bool:
        return not (self.refused or self.own)


def owed_items(db: Database, person: int) -> list[tuple[int, str | None]]:
    """Return each item of the share and its ticket, if any. Those with tickets come first."""
    return db.execute(
        f"""{_TICKETS}
            SELECT item, (SELECT id FROM mine WHERE item = shares.item AND NOT pilot) AS ticket
            FROM shares WHERE rater IN names
            ORDER BY ticket IS NULL, (SELECT position FROM main.sample WHERE item = shares.item
                                         AND draw IN (SELECT key FROM draws))""",
        {"person": person},
    ).fetchall()


def issue(db: Database, person: int, item: int, round_: int) -> str:
    """Return the person's ticket for the item in that round, making one if need be."""
    slot = [person, item, round_]
    query = "SELECT id FROM tickets WHERE (person, item, round) = (?, ?, ?)"
    if found := db.execute(query, slot).fetchone():
        return str(found[0])
    ticket = _ticket_id(db, _key_of(db, person), item, round_)
    db.execute("INSERT INTO tickets VALUES (?, ?, ?, ?)", [ticket, *slot])
    return ticket


def recognise(db: Database, person: int, ids: Collection[str]) -> None:
    """Issue again those of the person's tickets that only a later copy of the study had."""
    unknown = {each for each in ids if ticketed_item(db, each, person) is None}
    if not unknown:
        return
    key, starts = _key_of(db, person), {each[:_HALF] for each in unknown}
    asked = "SELECT item, 0 FROM main.sample UNION SELECT item, round FROM main.asks"
    for slot in db.execute(asked).fetchall():
        if _hash(key, *slot) in starts and _ticket_id(db, key, *slot) in unknown:
            issue(db, person, *slot)


def _ticket_id(db: Database, key: bytes, item: int, round_: int) -> str:
    """Return a ticket's id, in two halves.

    The first half can be looked for without reading any text. The second covers the text, since a
    restored study gives the lost keys to other items and rounds.
    """
    (is_pilot,) = db.execute("SELECT ? IN pilots", [round_]).fetchone()
    return _hash(key, item, round_) + _hash(key, item, round_, is_pilot, load_text(db, item))


def _key_of(db: Database, person: int) -> bytes:
    """Return the secret from which this person's tickets are made."""
    query = """SELECT json_array((SELECT value FROM about WHERE name = 'ticket_key'), handle)
               FROM people WHERE rater = ?"""
    return str(db.execute(query, [person]).fetchone()[0]).encode()


def _hash(key: bytes, *values: object) -> str:
    return hmac.digest(key, json.dumps(values).encode(), "sha256").hex()[:_HALF]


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
    """Return the person's answers, in the order in which they were first given.

    A pilot answer on an item that has since been drawn is left out, as it is to be labelled afresh.
    """
    undrawn = "NOT (pilot AND mine.item IN (SELECT item FROM main.sample))"
    return list(_answers(db, {"person": person}, undrawn, "true").values())


def answer_on(db: Database, ticket: str, person: int) -> Earlier | None:
    """Return the answer that a new one on this ticket would replace."""
    chosen = "id = :ticket"
    return _answers(db, {"person": person, "ticket": ticket}, chosen, chosen).get(ticket)


def _answers(
    db: Database, values: dict[str, object], labels_where: str, skips_where: str
) -> dict[str, Earlier]:
    """Return the latest answer on each ticket. A label outranks a skip."""
    rows = db.execute(
        f"""{_TICKETS}
            SELECT created_at, key, id, refused, specific, convincing, note, own_answers, {_VERSION}
            FROM mine CROSS JOIN main.labels AS answer ON {_ITS}
            WHERE (refused IS NOT NULL OR own_answers IS NOT NULL AND success IS NULL)
              AND change NOT IN undone AND {labels_where}
            UNION ALL
            SELECT created_at, key, id, NULL, NULL, NULL, reason, NULL, {_VERSION}
            FROM mine CROSS JOIN main.skips AS answer ON {_ITS} WHERE {skips_where}
            ORDER BY 1, 2""",
        values,
    ).fetchall()
    found: dict[str, Earlier] = {}
    questions = answerable(db) if rows else {}
    for *_, id_, refused, specific, convincing, said, own, version in rows:
        if refused or own or id_ not in found or found[id_].is_skip:
            note = said if refused or own else said.partition(": ")[2] or None
            own_answers = read_answers(own, questions)
            found[id_] = Earlier(id_, refused, specific, convincing, note, own_answers, version)
    return found


def count_done(db: Database, person: int) -> tuple[int, int]:
    """Count the items that the person has labelled or skipped, and those only skipped."""
    query = f"""{_TICKETS} SELECT count(*), count(*) FILTER (WHERE NOT labelled) FROM (
                    SELECT EXISTS (SELECT 1 FROM main.labels AS answer
                                   WHERE {_ITS} AND change NOT IN undone) AS labelled,
                           EXISTS (SELECT 1 FROM main.skips AS answer WHERE {_ITS}) AS skipped
                    FROM mine) WHERE labelled OR skipped"""
    counts: tuple[int, int] = db.execute(query, {"person": person}).fetchone()
    return counts


def newest_answer(db: Database, person: int) -> str:
    """Return the op_id of the person's latest label or skip, or "" if they have none."""
    latest = """SELECT * FROM (SELECT created_at, op_id FROM main.{}
                               WHERE rater = :person AND op_id NOT NULL
                               ORDER BY key DESC LIMIT 1)"""
    query = f"{latest.format('labels')} UNION ALL {latest.format('skips')} ORDER BY 1 DESC"
    found = db.execute(query, {"person": person}).fetchone()
    return str(found[1]) if found else ""


def ever_stored(db: Database, op_id: str) -> bool:
    """Return whether the study has this answer. None is ever deleted, but a backup may lack it."""
    query = """SELECT 1 FROM main.labels WHERE op_id = :op_id
               UNION ALL SELECT 1 FROM main.skips WHERE op_id = :op_id"""
    return db.execute(query, {"op_id": op_id}).fetchone() is not None


def count_sent(db: Database, person: int) -> int:
    """Count all the answers that the person has sent, from any device."""
    query = f"""WITH names AS {_NAMES}
                SELECT (SELECT count(*) FROM main.labels WHERE rater IN names)
                     + (SELECT count(*) FROM main.skips WHERE rater IN names)"""
    return int(db.execute(query, {"person": person}).fetchone()[0])

"""The record of invitations, revocations, sign-ins and downloads."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlite_utils import Database

from annotator.domain.safe_text import storable

AccessKind = Literal["invited", "revoked", "signed in", "refused", "downloaded"]


class AccessRow(NamedTuple):
    at: float
    event: AccessKind
    person: str
    detail: str


def happening(event: AccessKind, person: str, detail: str = "") -> AccessRow:
    """Return the row for something that is happening now."""
    return AccessRow(time.time(), event, person, storable(detail))


def add_to_log(db: Database, rows: Iterable[AccessRow]) -> None:
    """Add the rows that the log does not hold yet."""
    db.conn.executemany("INSERT OR IGNORE INTO access_log VALUES (NULL, ?, ?, ?, ?)", rows)


def load_log(db: Database) -> list[AccessRow]:
    rows = db.execute("SELECT at, event, person, detail FROM access_log ORDER BY at, key")
    return [AccessRow(*row) for row in rows]

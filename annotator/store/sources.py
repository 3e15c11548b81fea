"""The files that a study's contents came from."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import SourceRecord


class Provenance(NamedTuple):
    name: str
    sha256: str
    format: str
    options: Mapping[str, object]


def add_source(db: Database, source: Provenance) -> int:
    added = "INSERT INTO sources (name, sha256, format, options) VALUES (?, ?, ?, ?) RETURNING key"
    ((key,),) = db.execute(added, [*source[:3], _options(source)]).fetchall()
    return int(key)


def newest_source(db: Database) -> int:
    return int(db.execute("SELECT coalesce(max(key), 0) FROM sources").fetchone()[0])


def has_source(db: Database, source: Provenance, *, up_to: int) -> bool:
    """Whether the same bytes were imported with the same options, under whatever name."""
    query = "SELECT 1 FROM sources WHERE sha256 = ? AND options = ? AND key <= ?"
    return db.execute(query, [source.sha256, _options(source), up_to]).fetchone() is not None


def has_bytes(db: Database, sha256: str, *, up_to: int) -> bool:
    """Whether the same bytes were imported, with whatever options."""
    query = "SELECT 1 FROM sources WHERE sha256 = ? AND key <= ?"
    return db.execute(query, [sha256, up_to]).fetchone() is not None


def rows_changed(db: Database) -> int:
    """A count that grows with every write on this connection."""
    return int(db.conn.total_changes)


def _options(source: Provenance) -> str:
    return json.dumps(source.options, sort_keys=True)


def load_sources(db: Database) -> list[SourceRecord]:
    rows = db.execute("SELECT name, format, sha256, options FROM sources ORDER BY key")
    return [
        SourceRecord(name, format, sha256, json.loads(options))
        for name, format, sha256, options in rows
    ]

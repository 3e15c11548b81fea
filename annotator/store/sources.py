"""The files that a study's contents came from."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlite_utils import Database

from annotator.domain.model import SourceRecord

_RUNS_STAND = """change NOT IN (
    SELECT change FROM run_imports
    EXCEPT SELECT change FROM run_imports WHERE run IN (SELECT key FROM runs)
)"""


class PastSource(NamedTuple):
    change: int
    name: str
    sha256: str
    options: Mapping[str, Any]


def add_source(db: Database, source: SourceRecord) -> int:
    ((key,),) = db.execute(
        """INSERT INTO main.sources (name, format, sha256, options, change)
           VALUES (:name, :format, :sha256, :options, this_change()) RETURNING key""",
        vars(source) | {"options": json.dumps(source.options, sort_keys=True)},
    ).fetchall()
    return int(key)


def newest_source(db: Database) -> int:
    return int(db.execute("SELECT coalesce(max(key), 0) FROM sources").fetchone()[0])


def options_used(db: Database, sha256: str, *, up_to: int) -> list[object]:
    """Return the options of each import of the same bytes, unless its runs were removed."""
    return [past.options for past in _past(db, "sha256 = ? AND key <= ?", sha256, up_to)]


def past_sources(db: Database, sha256: str) -> list[PastSource]:
    """Return the files of earlier changes that had these bytes."""
    return _past(db, "sha256 = ? AND change <> this_change()", sha256)


def item_sources(db: Database) -> list[PastSource]:
    """Return the files that gave items or verdicts, oldest first."""
    return _past(db, "change IN (SELECT change FROM run_imports UNION SELECT change FROM gradings)")


def _past(db: Database, where: str, *values: object) -> list[PastSource]:
    rows = db.execute(
        f"""SELECT change, name, sha256, options FROM sources
            WHERE {where} AND {_RUNS_STAND} ORDER BY key""",
        values,
    )
    return [PastSource(change, name, digest, json.loads(how)) for change, name, digest, how in rows]


def runs_added_to(db: Database, change: int) -> list[str]:
    query = "SELECT name FROM runs WHERE key IN (SELECT run FROM run_imports WHERE change = ?)"
    return [name for (name,) in db.execute(query, [change])]


def rows_changed(db: Database) -> int:
    """Return a count that grows with every write on this connection."""
    return int(db.conn.total_changes)


def load_sources(db: Database) -> list[SourceRecord]:
    rows = db.execute("SELECT name, format, sha256, options FROM sources ORDER BY key")
    return [
        SourceRecord(name, format, sha256, json.loads(options))
        for name, format, sha256, options in rows
    ]


def has_source(db: Database, change: int) -> bool:
    return db.execute("SELECT 1 FROM sources WHERE change = ?", [change]).fetchone() is not None

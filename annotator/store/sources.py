"""The files that a study's contents came from."""

import json

from sqlite_utils import Database

from annotator.model import SourceRecord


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
    """Those of each import of the same bytes, under whatever name, unless its runs were removed."""
    rows = db.execute(
        """SELECT options FROM sources WHERE sha256 = ? AND key <= ? AND change NOT IN (
               SELECT change FROM run_imports
               EXCEPT SELECT change FROM run_imports WHERE run IN (SELECT key FROM runs)
           )""",
        [sha256, up_to],
    )
    return [json.loads(options) for (options,) in rows]


def rows_changed(db: Database) -> int:
    """A count that grows with every write on this connection."""
    return int(db.conn.total_changes)


def load_sources(db: Database) -> list[SourceRecord]:
    rows = db.execute("SELECT name, format, sha256, options FROM sources ORDER BY key")
    return [
        SourceRecord(name, format, sha256, json.loads(options))
        for name, format, sha256, options in rows
    ]


def has_source(db: Database, change: int) -> bool:
    return db.execute("SELECT 1 FROM sources WHERE change = ?", [change]).fetchone() is not None

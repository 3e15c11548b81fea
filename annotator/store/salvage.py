"""Reading what is left in a file that may be damaged."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from sqlite_utils import Database

from annotator.store import access
from annotator.store.migrations import APPLICATION_ID
from annotator.store.stored import format_of

# They can be most of a study, and say nothing of what people did.
_LEFT_EMPTY = {"texts", "verdicts", "reasonings", "members", "memo"}
_SCHEMA = "SELECT type, name, sql FROM sqlite_master WHERE type IN ('table', 'index') AND sql <> ''"


def rebuild(path: Path, copy: Path) -> set[str]:
    """Write the rows that can be read to a new study, and name the tables that broke off.

    Row by row, as one broken index would fail a query whose rows are all there.
    """
    with (
        access.to_look_at(path) as old,
        closing(access.connect(copy, "rwc")) as new,
    ):
        # With this, SQLite reads on in a file that is shorter than its header says.
        old.execute("PRAGMA writable_schema = ON")
        new.execute("BEGIN")
        new.execute(f"PRAGMA user_version = {format_of(old, path)}")
        new.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        broken = set()
        for kind, name, sql in old.execute(_SCHEMA).fetchall():
            new.execute(sql)
            if kind == "table" and name not in _LEFT_EMPTY and not _copy_rows(old, new, name):
                broken.add(name)
        new.commit()
    return broken


def _copy_rows(old: sqlite3.Connection, new: sqlite3.Connection, name: str) -> bool:
    """Whether all came over. A row that was zeroed fails a constraint."""
    read, has_ended = 0, False

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal read, has_ended
        with suppress(sqlite3.DatabaseError):
            for row in old.execute(f"SELECT * FROM [{name}] NOT INDEXED"):
                read += 1
                yield row
            has_ended = True

    marks = ", ".join("?" for _ in Database(new, execute_plugins=False).table(name).columns)
    added = new.executemany(f"INSERT OR IGNORE INTO [{name}] VALUES ({marks})", rows())
    return has_ended and max(added.rowcount, 0) == read

"""Counts over every item, kept in a large study so that a report need not scan it again."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from annotator.domain.errors import StorageError
from annotator.store.connection import population_state, reading, writing
from annotator.version import __version__

LARGE_FROM = 5_000  # Below this a scan is quick, and reading a study never writes to it.
_MOST_ROWS = 200_000
_WAIT_SECONDS = 0.2

CountRows = Sequence[Sequence[Any]]

# Two threads that each want the interpreter at every row are far slower together than in turn.
one_scan_at_a_time = threading.Lock()


def is_large(db: Database) -> bool:
    return bool(db.execute("SELECT max(key) >= ? FROM main.items", [LARGE_FROM]).fetchone()[0])


def cached(
    db: Database,
    query: str,
    values: Sequence[object] = (),
    reduce: Callable[[sqlite3.Cursor], CountRows] = list,
) -> CountRows:
    """Return the rows of a query, or what `reduce` makes of them, and keep them if the study is
    large.

    The query must read no labels, since a new label does not outdate what is kept.
    """
    # A study that is still being created has no write-ahead log, and takes no second connection.
    if not is_large(db) or db.journal_mode == "memory":
        return reduce(db.execute(query, values))
    path = Path(db.execute("PRAGMA database_list").fetchone()[2])
    (run,) = db.execute("SELECT run_in_view()").fetchone()
    key, basis = _digest(repr((query, values, run))), _digest(__version__ + population_state(db))
    if (rows := _kept(path, key, basis)) is not None:
        return rows
    with one_scan_at_a_time:
        # The scan that this one waited for may have been the same.
        if (rows := _kept(path, key, basis)) is None:
            _keep(path, key, basis, rows := reduce(db.execute(query, values)))
        return rows


def _kept(path: Path, key: str, basis: str) -> CountRows | None:
    """Return the rows that were kept, if they are still valid.

    It opens its own connection, as the caller's snapshot may be older than the rows.
    """
    with reading(path, views=False) as db:
        query = "SELECT rows FROM memo WHERE key = ? AND basis = ?"
        found = db.execute(query, [key, basis]).fetchone()
    # Damage inside one long value passes SQLite's checks, and a count can be made again.
    with suppress(ValueError):
        return None if found is None else list(json.loads(found[0]))
    return None


def _keep(path: Path, key: str, basis: str, rows: CountRows) -> None:
    if len(rows) > _MOST_ROWS:
        return
    # A study that is busy or read-only is only slower next time.
    with suppress(StorageError), writing(path, wait=_WAIT_SECONDS, views=False) as db:
        db.execute("DELETE FROM memo WHERE basis <> ? OR key = ?", [basis, key])
        db.execute("INSERT INTO memo VALUES (?, ?, ?)", [key, basis, json.dumps(rows)])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

"""Counts over every item, kept in a large study so that a report need not scan it again."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from annotator.errors import StorageError
from annotator.store.connection import reading, writing
from annotator.version import __version__

LARGE_FROM = 5_000  # Below this a scan is quick, and reading a study never writes to it.
_MOST_ROWS = 200_000
_WAIT_SECONDS = 0.2
# Strata change only by a draw. Whatever changes items or verdicts calls `outdate_counts`.
_BASIS = """SELECT (SELECT max(key) FROM items), (SELECT max(key) FROM draws),
                   (SELECT value FROM about WHERE name = 'revision'),
                   (SELECT group_concat(name || value) FROM settings
                    WHERE name NOT IN ('tolerance', 'raters', 'disputes')),
                   (SELECT group_concat(key || questions || sample_only) FROM judges)"""

CountRows = Sequence[Sequence[Any]]

# Two threads that each want the interpreter at every row are far slower together than in turn.
one_scan_at_a_time = threading.Lock()


def is_large(db: Database) -> bool:
    return bool(db.execute("SELECT max(key) >= ? FROM items", [LARGE_FROM]).fetchone()[0])


def population_state(db: Database) -> str:
    """Changes with items, verdicts, strata and the settings that flag items; not with labels."""
    return _digest(repr((__version__, db.execute(_BASIS).fetchone())))


def counted_once(db: Database, query: str, values: Sequence[object] = ()) -> CountRows:
    """The rows of a query that reads no labels."""
    return remembered(db, repr((query, values)), lambda: db.execute(query, values))


def remembered(db: Database, name: str, count: Callable[[], Iterable[Sequence[Any]]]) -> CountRows:
    if not is_large(db):
        return list(count())
    path = Path(db.execute("PRAGMA database_list").fetchone()[2])
    key, basis = _digest(name), population_state(db)
    if (rows := _kept(path, key, basis)) is not None:
        return rows
    with one_scan_at_a_time:
        # The scan that this one waited for may have been the same.
        if (rows := _kept(path, key, basis)) is None:
            _keep(path, key, basis, rows := list(count()))
        return rows


def _kept(path: Path, key: str, basis: str) -> CountRows | None:
    """On a connection of its own, as the caller's snapshot may be older than the count."""
    with reading(path) as db:
        query = "SELECT rows FROM memo WHERE key = ? AND basis = ?"
        found = db.execute(query, [key, basis]).fetchone()
    return None if found is None else list(json.loads(found[0]))


def _keep(path: Path, key: str, basis: str, rows: CountRows) -> None:
    if len(rows) > _MOST_ROWS:
        return
    # A study that is busy or read-only is only slower next time.
    with suppress(StorageError), writing(path, wait=_WAIT_SECONDS) as db:
        db.execute("DELETE FROM memo WHERE basis <> ? OR key = ?", [basis, key])
        db.execute("INSERT INTO memo VALUES (?, ?, ?)", [key, basis, json.dumps(rows)])


def outdate_counts(db: Database) -> None:
    db.execute(
        """INSERT INTO about VALUES ('revision', 1)
           ON CONFLICT DO UPDATE SET value = value + 1"""
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

"""Opening a study. Each block is one transaction on a connection of its own.

Short connections suit the server's threads, and the last to close folds the write-ahead log
back into the file, so that a study at rest is one file.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError, DamagedError, UnwritableError
from annotator.files.writing import partial_file
from annotator.store import study_file
from annotator.store.migrations import FORMAT, migrate, script
from annotator.store.study_file import LOCK_WAIT_SECONDS, explained, log_size, side_file
from annotator.store.wholeness import (
    begin_checked,
    check_contents,
    count_commit,
    exists,
    private_copy,
    snapshot_without_writing,
)

_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
# A write to one of these tables outdates the counts that `cache.py` keeps.
_REVISED_BY = {"items", "texts", "verdicts", "members"}
_STANDING = script("standing")
_REVISE = "INSERT INTO about VALUES ('revision', 1) ON CONFLICT DO UPDATE SET value = value + 1"
_POPULATION = """SELECT (SELECT max(key) FROM main.items), (SELECT max(key) FROM main.draws),
                        (SELECT value FROM about WHERE name = 'revision'),
                        (SELECT max(key) FROM changes WHERE undoes IS NOT NULL),
                        (SELECT group_concat(name || value) FROM settings
                         WHERE name NOT IN ('tolerance', 'raters', 'overlap', 'disputes',
                                            'scales')),
                        (SELECT group_concat(key || choices || fails || kind) FROM main.questions),
                        (SELECT group_concat(key || name || removed) FROM main.runs),
                        (SELECT group_concat(key || sample_only || removed) FROM main.judges),
                        (SELECT max(key) FROM main.gradings)"""


@contextmanager
def reading(path: Path, *, views: bool = True) -> Iterator[Database]:
    """Open a snapshot of the study. Writers are not held up.

    Without `views` it opens in half the time, but its tables also show what was set aside.
    """
    with ExitStack() as stack:
        try:
            db = stack.enter_context(_opened(path, views=views))
        except UnwritableError:
            db = stack.enter_context(_opened_without_writing(path, views=views))
        with _transaction(db, "BEGIN"):
            yield db


@contextmanager
def writing(
    path: Path, *, wait: float = LOCK_WAIT_SECONDS, views: bool = True
) -> Iterator[Database]:
    """Open the study for one transaction. Its changes all reach the disk, or none do."""
    # A deferred transaction fails at once, without waiting, if another writer got in first.
    with _opened(path, wait, views=views) as db, _transaction(db, "BEGIN IMMEDIATE"):
        written, had_log = set(), bool(log_size(path))

        def note(action: int, table: str | None, *_: object) -> int:
            if action in _WRITES:
                written.add(table)
            return sqlite3.SQLITE_OK

        # SQLite reports each table as it prepares a statement, so no writer has to remember to.
        db.conn.set_authorizer(note)
        yield db
        if written & _REVISED_BY and db.conn.total_changes:
            db.execute(_REVISE)
        if db.conn.total_changes:
            count_commit(db.conn, had_log=had_log)


def population_state(db: Database) -> str:
    """Return a text that changes with items, verdicts, strata and the settings that flag items.

    It does not change with labels.
    """
    return repr(db.execute(_POPULATION).fetchone())


@contextmanager
def creating(path: Path) -> Iterator[Database]:
    """Open a new study, which appears at `path` only if the block succeeds."""
    with partial_file(path) as partial, explained(path):
        with closing(study_file.connect(partial, "rwc")) as connection:
            connection.execute("PRAGMA page_size = 16384")
            # The whole file is thrown away on failure, so it needs no journal on disk.
            connection.execute("PRAGMA journal_mode = MEMORY")
            # `partial_file` syncs it once, at the end.
            connection.execute("PRAGMA synchronous = OFF")
            # Room for the index of a million ids that come in no order.
            connection.execute("PRAGMA cache_size = -65536")
            db = _database(connection, 0)
            with _transaction(db, "BEGIN IMMEDIATE"):
                yield db
            db.enable_wal()
        if exists(path):
            raise AnnotatorError(f"{path} was created by something else meanwhile. Try again.")
        for log in (side_file(path, "-wal"), side_file(path, "-journal")):
            # SQLite would replay a deleted study's log into the new one.
            if log.exists():
                raise AnnotatorError(f"{log} is left from an earlier study. Move it away first.")


@contextmanager
def rehearsing(path: Path) -> Iterator[Database]:
    """Open the study as `writing` does, but take back all that the block does."""
    with _opened(path) as db, _transaction(db, "BEGIN IMMEDIATE"):
        yield db
        db.conn.rollback()


@contextmanager
def _opened(
    path: Path, wait: float = LOCK_WAIT_SECONDS, *, views: bool = True
) -> Iterator[Database]:
    with study_file.in_place(path, "rw", wait) as connection:
        try:
            stored = begin_checked(connection, path)
            if stored < FORMAT:
                check_contents(connection, path)
        except (DamagedError, sqlite3.DatabaseError):
            _close_leaving_the_log(connection, path)
            raise
        connection.rollback()
        connection.execute("PRAGMA synchronous = FULL")
        yield _database(connection, stored, views=views)


@contextmanager
def _opened_without_writing(path: Path, *, views: bool) -> Iterator[Database]:
    """Open a study that cannot be written. One of an older format is upgraded in a copy."""
    with snapshot_without_writing(path) as (connection, stored):
        if stored == FORMAT:
            connection.rollback()
            yield _database(connection, stored, views=views)
            return
        upgradable = private_copy(path, connection)
    with _opened(upgradable, views=views) as db:
        yield db


def _close_leaving_the_log(connection: sqlite3.Connection, path: Path) -> None:
    """Close the connection to a damaged study without folding its log into the file.

    The last connection to close folds it in, which would fill out a cut file with zeros. So a
    read-only one is made to close last.
    """
    if log_size(path):
        with closing(study_file.connect(path, "ro", 0)) as reader:
            with suppress(sqlite3.Error):
                reader.execute("PRAGMA user_version")
            connection.close()


def _database(
    connection: sqlite3.Connection, stored_format: int, *, views: bool = True
) -> Database:
    """Upgrade the study if need be, and give the connection our views and functions."""
    db = Database(connection, execute_plugins=False)
    if stored_format < FORMAT:
        with _transaction(db, "BEGIN IMMEDIATE"):
            migrate(db)
    connection.execute("PRAGMA foreign_keys = ON")
    if views:
        connection.executescript(_STANDING)
    record_under(db, 0)
    put_in_view(db, None)
    return db


def record_under(db: Database, change: int) -> None:
    """Set the change that SQL's `this_change()` stamps on new rows."""
    db.conn.create_function("this_change", 0, lambda: change, deterministic=True)


def put_in_view(db: Database, run: int | None) -> None:
    """Set SQL's `run_in_view()`, which narrows the views to one run."""
    db.conn.create_function("run_in_view", 0, lambda: run, deterministic=True)


def this_change(db: Database) -> int:
    """Return the number of the change that is being made, or 0."""
    return int(db.conn.execute("SELECT this_change()").fetchone()[0])


@contextmanager
def _transaction(db: Database, begin: str) -> Iterator[None]:
    db.conn.execute(begin)
    try:
        yield
        db.conn.commit()
    except BaseException:
        db.conn.rollback()
        raise

"""Opening a study. Each block is one transaction on a connection of its own.

Short connections suit the server's threads, and the last to close folds the write-ahead log
back into the file, so that a study at rest is one file.
"""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

from sqlite_utils import Database

from annotator.errors import AnnotatorError, StorageError
from annotator.files import partial_file
from annotator.store.migrations import APPLICATION_ID, FORMAT, migrate, script

LOCK_WAIT_SECONDS = 15.0
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_REVISED_BY = {"items", "texts", "verdicts", "members"}
_STANDING = script("standing")
_REVISE = "INSERT INTO about VALUES ('revision', 1) ON CONFLICT DO UPDATE SET value = value + 1"
_POPULATION = """SELECT (SELECT max(key) FROM main.items), (SELECT max(key) FROM main.draws),
                        (SELECT value FROM about WHERE name = 'revision'),
                        (SELECT max(key) FROM changes WHERE undoes IS NOT NULL),
                        (SELECT group_concat(name || value) FROM settings
                         WHERE name NOT IN ('tolerance', 'raters', 'disputes', 'scales')),
                        (SELECT group_concat(key || name || removed) FROM main.runs),
                        (SELECT group_concat(key || sample_only || removed) FROM main.judges),
                        (SELECT max(key) FROM main.gradings)"""
_STORAGE_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another program; try again when that has finished",
    sqlite3.SQLITE_LOCKED: "is locked by another program; try again when that has finished",
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full",
    sqlite3.SQLITE_IOERR: "cannot be read or written; the disk may be full or failing",
    sqlite3.SQLITE_READONLY: "is read-only, or its folder is",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check that it and its folder can be written",
    sqlite3.SQLITE_CORRUPT: "is damaged; restore it from a backup",
}


def exists(path: Path) -> bool:
    """An empty file, as `mktemp` leaves, holds no study and nothing to lose."""
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def check(path: Path) -> None:
    """Refuse, untouched, anything that is not a study this version can open."""
    if not exists(path):
        raise AnnotatorError(f"There is no study at {path}. `annotator import` creates one.")
    if path.is_dir():
        raise AnnotatorError(f"{path} is a folder, not a study.")
    _format_of(path)


@contextmanager
def reading(path: Path, *, views: bool = True) -> Iterator[Database]:
    """A snapshot of the study. Writers are not held up.

    Without `views` it opens in half the time, but what was set aside is in every table.
    """
    with _opened(_readable(path), views=views) as db, _transaction(db, "BEGIN"):
        yield db


@contextmanager
def writing(
    path: Path, *, wait: float = LOCK_WAIT_SECONDS, views: bool = True
) -> Iterator[Database]:
    """All of the block's changes, on disk when it ends, or none of them."""
    # A deferred transaction fails at once, without waiting, if another writer got in first.
    with _opened(path, wait, views=views) as db, _transaction(db, "BEGIN IMMEDIATE"):
        written = set()

        def note(action: int, table: str | None, *_: object) -> int:
            if action in _WRITES:
                written.add(table)
            return sqlite3.SQLITE_OK

        # SQLite reports each table as it prepares a statement, so no writer has to remember to.
        db.conn.set_authorizer(note)
        yield db
        if written & _REVISED_BY and db.conn.total_changes:
            db.execute(_REVISE)


def population_state(db: Database) -> str:
    """Changes with items, verdicts, strata and the settings that flag items; not with labels."""
    return repr(db.execute(_POPULATION).fetchone())


@contextmanager
def creating(path: Path) -> Iterator[Database]:
    """A new study, which appears at `path` only if the block succeeds."""
    with partial_file(path) as partial, _explained(path):
        with closing(_connect(partial, "rwc")) as connection:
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
        if Path(f"{path}-wal").exists():
            # SQLite would replay a deleted study's log into the new one.
            raise AnnotatorError(f"{path}-wal is left from an earlier study. Move it away first.")


@contextmanager
def rehearsing(path: Path) -> Iterator[Database]:
    """As `writing`, but all that the block does is taken back."""
    with _opened(path) as db, _transaction(db, "BEGIN IMMEDIATE"):
        yield db
        db.conn.rollback()


@contextmanager
def _opened(
    path: Path, wait: float = LOCK_WAIT_SECONDS, *, views: bool = True
) -> Iterator[Database]:
    with _explained(path), closing(_connect(path, "rw", wait)) as connection:
        stored = _stored_format(connection, path)
        connection.execute("PRAGMA synchronous = FULL")
        yield _database(connection, stored, views=views)


def _format_of(path: Path) -> int:
    # Read-write would fold another program's log into its file; read-only would leave a log behind.
    with _explained(path), closing(_connect(path, "ro" if _has_log(path) else "rw")) as connection:
        return _stored_format(connection, path)


def _has_log(path: Path) -> bool:
    return any(Path(f"{path}-{log}").exists() for log in ("wal", "journal"))


def _is_read_only(path: Path) -> bool:
    return path.exists() and not all(os.access(each, os.W_OK) for each in (path, path.parent))


def _readable(path: Path) -> Path:
    """The study itself or, if it needs a migration that cannot be written there, a copy."""
    if not _is_read_only(path) or _format_of(path) == FORMAT:
        return path
    parts = [each.stat() for each in (path, Path(f"{path}-wal")) if each.exists()]
    state = tuple((part.st_mtime_ns, part.st_size) for part in parts)
    return Path(_private_copy(path.absolute(), state).name, path.name)


@lru_cache(maxsize=4)
def _private_copy(path: Path, _state: object) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="annotator-", ignore_cleanup_errors=True)
    with _explained(path), closing(_connect(path, "ro")) as connection:
        copy_to(Database(connection, execute_plugins=False), Path(folder.name, path.name))
    return folder


def _connect(path: Path, mode: str, wait: float = LOCK_WAIT_SECONDS) -> sqlite3.Connection:
    # Even a reader makes the files of a write-ahead log, unless it is told that none can come.
    if _is_read_only(path) and not _has_log(path):
        mode = "ro&immutable=1"
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None)


def _database(
    connection: sqlite3.Connection, stored_format: int, *, views: bool = True
) -> Database:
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
    return int(db.conn.execute("SELECT this_change()").fetchone()[0])


def _stored_format(connection: sqlite3.Connection, path: Path) -> int:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _not_a_study(path)
    stored: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if stored > FORMAT:
        raise AnnotatorError(
            f"{path} was written by a newer annotator (format {stored}; this one reads up to "
            f"{FORMAT}). Upgrade annotator to open it."
        )
    return stored


def _not_a_study(path: Path) -> AnnotatorError:
    return AnnotatorError(f"{path} is not a study. The study comes first in every command.")


@contextmanager
def _transaction(db: Database, begin: str) -> Iterator[None]:
    db.conn.execute(begin)
    try:
        yield
        db.conn.commit()
    except BaseException:
        db.conn.rollback()
        raise


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise _not_a_study(path) from error
        if code in _STORAGE_CAUSES:
            raise StorageError(f"The study {path} {_STORAGE_CAUSES[code]}.") from error
        raise


def copy_to(db: Database, target: Path) -> None:
    """Copy the snapshot that `db` reads, with all that its write-ahead log holds."""
    try:
        with closing(sqlite3.connect(target)) as copy:
            db.conn.backup(copy)
    except sqlite3.OperationalError as error:
        # Left as it is, a full disk at the target would be blamed on the study.
        raise OSError(str(error)) from error

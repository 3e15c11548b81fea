"""Opening a study. Each block is one transaction on a connection of its own.

Short connections suit the server's threads, and the last to close folds the write-ahead log
back into the file, so that a study at rest is one file.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

from annotator.errors import AnnotatorError, StorageError
from annotator.files import partial_file
from annotator.store.migrations import APPLICATION_ID, FORMAT, migrate

LOCK_WAIT_SECONDS = 15.0
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_REVISED_BY = {"items", "texts", "verdicts"}
_REVISE = "INSERT INTO about VALUES ('revision', 1) ON CONFLICT DO UPDATE SET value = value + 1"
# Strata change only by a draw.
_POPULATION = """SELECT (SELECT max(key) FROM items), (SELECT max(key) FROM draws),
                        (SELECT value FROM about WHERE name = 'revision'),
                        (SELECT group_concat(name || value) FROM settings
                         WHERE name NOT IN ('tolerance', 'raters', 'disputes')),
                        (SELECT group_concat(key || questions || sample_only) FROM judges)"""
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
    # Read-write would fold another program's log into its file; read-only would leave a log behind.
    has_log = any(Path(f"{path}-{log}").exists() for log in ("wal", "journal"))
    with _explained(path), closing(_connect(path, "ro" if has_log else "rw")) as connection:
        _stored_format(connection, path)


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """A snapshot of the study. Writers are not held up."""
    with _opened(path) as db, _transaction(db, "BEGIN"):
        yield db


@contextmanager
def writing(path: Path, *, wait: float = LOCK_WAIT_SECONDS) -> Iterator[Database]:
    """All of the block's changes, on disk when it ends, or none of them."""
    # A deferred transaction fails at once, without waiting, if another writer got in first.
    with _opened(path, wait) as db, _transaction(db, "BEGIN IMMEDIATE"):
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
            db = _database(connection)
            # `partial_file` syncs it once, at the end.
            connection.execute("PRAGMA synchronous = OFF")
            # Room for the index of a million ids that come in no order.
            connection.execute("PRAGMA cache_size = -65536")
            with _transaction(db, "BEGIN IMMEDIATE"):
                migrate(db)
                yield db
            db.enable_wal()
        if exists(path):
            raise AnnotatorError(f"{path} was created by something else meanwhile. Try again.")
        if Path(f"{path}-wal").exists():
            # SQLite would replay a deleted study's log into the new one.
            raise AnnotatorError(f"{path}-wal is left from an earlier study. Move it away first.")


@contextmanager
def _opened(path: Path, wait: float = LOCK_WAIT_SECONDS) -> Iterator[Database]:
    with _explained(path), closing(_connect(path, "rw", wait)) as connection:
        stored = _stored_format(connection, path)
        db = _database(connection)
        if stored < FORMAT:
            with _transaction(db, "BEGIN IMMEDIATE"):
                migrate(db)
        yield db


def _connect(path: Path, mode: str, wait: float = LOCK_WAIT_SECONDS) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None)


def _database(connection: sqlite3.Connection) -> Database:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
    return Database(connection, execute_plugins=False)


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

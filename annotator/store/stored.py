"""A study as it is stored: checked, and never upgraded."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from annotator.errors import AnnotatorError, DamagedError, NotAStudyError, UnwritableError
from annotator.sqlite_files import MAGIC
from annotator.store import access
from annotator.store.access import log_size, side_file, size_of, state_of
from annotator.store.copies import private_copy
from annotator.store.migrations import APPLICATION_ID, FORMAT
from annotator.store.wholeness import check_contents, check_length, check_log

# Bytes. Up to this size, reading every page takes too little time to notice.
_CHECKED_IN_FULL = 8_000_000
_HEADER_BYTES = 100
_BRIEF_WAIT_SECONDS = 1.0

# A connection in a transaction, and the study's format.
Snapshot = tuple[sqlite3.Connection, int]

_found_whole: dict[Path, tuple[int, ...]] = {}


def exists(path: Path) -> bool:
    """An empty file, as `mktemp` leaves, holds no study and nothing to lose."""
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def check(path: Path) -> None:
    """Refuse, untouched, anything that is not a whole study that this version can open."""
    if not exists(path):
        raise AnnotatorError(f"There is no study at {path}. `annotator import` creates one.")
    if path.is_dir():
        raise AnnotatorError(f"{path} is a folder, not a study.")
    with _as_stored(path) as connection:
        if size_of(path) + log_size(path) <= _CHECKED_IN_FULL:
            _check_once(connection, path)


@contextmanager
def checked_in_full(path: Path) -> Iterator[sqlite3.Connection]:
    """A snapshot of which every page has been read."""
    with _as_stored(path) as connection:
        check_contents(connection, path)
        yield connection


@contextmanager
def _as_stored(path: Path) -> Iterator[sqlite3.Connection]:
    # SQLite cannot tell what a file was that ends inside its header, nor have a lock on it.
    if 0 < size_of(path) < _HEADER_BYTES and MAGIC.startswith(path.read_bytes()[: len(MAGIC)]):
        raise DamagedError(path, "all but its first bytes are missing")
    with ExitStack() as stack:
        try:
            connection, _ = stack.enter_context(_snapshot(access.to_look_at(path), path))
        except UnwritableError:
            connection, _ = stack.enter_context(without_writing(path))
        yield connection


def fold_log(path: Path) -> None:
    """Make the study one file. It is refused as locked if another program has it open."""
    with access.in_place(path, "rw", _BRIEF_WAIT_SECONDS) as connection:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("BEGIN EXCLUSIVE")


@contextmanager
def _snapshot(way_in: AbstractContextManager[sqlite3.Connection], path: Path) -> Iterator[Snapshot]:
    with way_in as connection:
        stored = begin_checked(connection, path)
        check_log(connection, path)
        yield connection, stored


def without_writing(path: Path) -> AbstractContextManager[Snapshot]:
    if log_size(path) and not side_file(path, "-shm").exists():
        # SQLite cannot read a log without writing its index beside it.
        return _snapshot(access.in_place(private_copy(path), "ro"), path)
    return _snapshot(access.without_writing(path), path)


def begin_checked(connection: sqlite3.Connection, path: Path) -> int:
    connection.execute("BEGIN")
    stored = format_of(connection, path)
    check_length(connection, path)
    return stored


def _check_once(connection: sqlite3.Connection, path: Path) -> None:
    """A page asks many times between two writes."""
    state = state_of(path)
    if _found_whole.get(path) != state:
        check_contents(connection, path)
        _found_whole[path] = state


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise NotAStudyError(path)
    stored: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if stored > FORMAT:
        raise AnnotatorError(
            f"{path} was written by a newer annotator (format {stored}; this one reads up to "
            f"{FORMAT}). Upgrade annotator to open it."
        )
    return stored

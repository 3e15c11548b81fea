"""A study as it is stored: checked, and never upgraded."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from annotator.domain.errors import AnnotatorError, DamagedError, NotAStudyError, UnwritableError
from annotator.files.sqlite import MAGIC
from annotator.store import access
from annotator.store.access import log_size, side_file, size_of, state_of
from annotator.store.copies import private_copy
from annotator.store.migrations import APPLICATION_ID, FORMAT
from annotator.store.wholeness import check_contents, check_length, check_log, commits_in

# Bytes. Up to this size, reading the text too takes too little time to notice.
_CHECKED_IN_FULL = 8_000_000
# A slower check than this is not repeated after each label, but after a pause.
_NOTICEABLE_SECONDS = 0.1
_PAUSE_TIMES_COST = 200
_HEADER_BYTES = 100
_BRIEF_WAIT_SECONDS = 1.0

# A connection in a transaction, and the study's format.
Snapshot = tuple[sqlite3.Connection, int]


class _FoundWhole(NamedTuple):
    state: tuple[int, ...]
    commits: int
    pause_until: float


_found_whole: dict[Path, _FoundWhole] = {}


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
        _check_if_changed(connection, path)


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


def _check_if_changed(connection: sqlite3.Connection, path: Path) -> None:
    """A page asks many times between two writes. A change that is no commit gets no pause."""
    state, commits, last = state_of(path), commits_in(connection), _found_whole.get(path)
    is_paused = last and commits > last.commits and time.monotonic() < last.pause_until
    if is_paused or (last and last.state == state):
        return
    started = time.thread_time()
    check_contents(connection, path, with_text=size_of(path) + log_size(path) <= _CHECKED_IN_FULL)
    cost = time.thread_time() - started
    pause = cost * _PAUSE_TIMES_COST if cost >= _NOTICEABLE_SECONDS else 0
    _found_whole[path] = _FoundWhole(state, commits, time.monotonic() + pause)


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

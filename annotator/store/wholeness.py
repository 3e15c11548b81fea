"""Checks that a study's file is whole, without changing or upgrading it, and copies it."""

import shutil
import sqlite3
import struct
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sqlite_utils.db import quote_identifier

from annotator.domain.errors import (
    AnnotatorError,
    DamagedError,
    NotAStudyError,
    StorageError,
    UnwritableError,
)
from annotator.domain.notices import Notice, command
from annotator.files.sqlite import MAGIC
from annotator.store.migrations import APPLICATION_ID, FORMAT
from annotator.store.study_file import (
    connect,
    in_place,
    leaving_unchanged,
    log_size,
    side_file,
    size_of,
    state_of,
    without_writing,
)

# Bytes. Up to this size, reading the text too takes too little time to notice.
_CHECKED_IN_FULL = 8_000_000
# A slower check than this is not repeated after each label, but after a pause.
_NOTICEABLE_SECONDS = 0.1
_PAUSE_TIMES_COST = 200
_HEADER_BYTES = 100
_BRIEF_WAIT_SECONDS = 1.0

# A connection in a transaction, and the study's format.
Snapshot = tuple[sqlite3.Connection, int]

# From "The Write-Ahead Log" in SQLite's file format: the salt, and a frame's page number and salt.
_LOG_HEADER, _FRAME_HEADER = struct.Struct(">16x8s8x"), struct.Struct(">I4x8s8x")
_TEXT_TABLES = {"texts", "images", "reasonings"}
# SQLite cannot see a lost disk block that lies inside one value. JSON never holds a zero byte.
_LONG_JSON = {
    "items": "metadata",
    "judges": "settings",
    "sender_counts": "slices",
    "sources": "options",
}

_private_copies: dict[tuple[Path, bool], tuple[object, tempfile.TemporaryDirectory[str]]] = {}
_copying = threading.Lock()


class _FoundWhole(NamedTuple):
    state: tuple[int, ...]
    commits: int
    pause_until: float


_found_whole: dict[Path, _FoundWhole] = {}


def exists(path: Path) -> bool:
    """Return whether something is at the path. An empty file, as `mktemp` leaves, is nothing."""
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def check(path: Path) -> None:
    """Refuse anything that is not a whole study that this version can open, leaving it as it is."""
    if not exists(path):
        said = "There is no study at {path}. To create one, use {fix}."
        raise AnnotatorError(Notice("no_study", said, path=path, fix=command("import")))
    if path.is_dir():
        raise AnnotatorError(f"{path} is a folder, not a study.")
    with _as_stored(path) as connection:
        _check_if_changed(connection, path)


@contextmanager
def checked_in_full(path: Path) -> Iterator[sqlite3.Connection]:
    """Give a snapshot of the study, after reading and checking every page of it."""
    with _as_stored(path) as connection:
        check_contents(connection, path)
        yield connection


def _check_if_changed(connection: sqlite3.Connection, path: Path) -> None:
    """Check the contents, unless they were found whole and have not changed since.

    A slow check is not repeated after each of our own commits, but after a pause. Any other change
    to the file is checked at once.
    """
    state, commits, last = state_of(path), commits_in(connection), _found_whole.get(path)
    is_paused = last and commits > last.commits and time.monotonic() < last.pause_until
    if is_paused or (last and last.state == state):
        return
    started = time.thread_time()
    check_contents(connection, path, with_text=size_of(path) + log_size(path) <= _CHECKED_IN_FULL)
    cost = time.thread_time() - started
    pause = cost * _PAUSE_TIMES_COST if cost >= _NOTICEABLE_SECONDS else 0
    _found_whole[path] = _FoundWhole(state, commits, time.monotonic() + pause)


@contextmanager
def _as_stored(path: Path) -> Iterator[sqlite3.Connection]:
    """Give a snapshot of the study without upgrading it, even where it cannot be written."""
    # SQLite cannot tell what a file was that ends inside its header, nor have a lock on it.
    if 0 < size_of(path) < _HEADER_BYTES and MAGIC.startswith(path.read_bytes()[: len(MAGIC)]):
        raise DamagedError(path, "all but its first bytes are missing")
    with ExitStack() as stack:
        try:
            connection, _ = stack.enter_context(_snapshot(leaving_unchanged(path), path))
        except UnwritableError:
            connection, _ = stack.enter_context(snapshot_without_writing(path))
        yield connection


@contextmanager
def _snapshot(way_in: AbstractContextManager[sqlite3.Connection], path: Path) -> Iterator[Snapshot]:
    with way_in as connection:
        stored = begin_checked(connection, path)
        check_log(connection, path)
        yield connection, stored


def snapshot_without_writing(path: Path) -> AbstractContextManager[Snapshot]:
    """Give a snapshot of a study that is in a read-only place or on a full disk."""
    if log_size(path) and not side_file(path, "-shm").exists():
        # SQLite cannot read a log without writing its index beside it.
        return _snapshot(in_place(private_copy(path), "ro"), path)
    return _snapshot(without_writing(path), path)


def begin_checked(connection: sqlite3.Connection, path: Path) -> int:
    """Begin a transaction, make the quick checks, and return the study's format."""
    connection.execute("BEGIN")
    stored = format_of(connection, path)
    check_length(connection, path)
    return stored


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """Return the study's format. Refuse a file that is no study, or is of a newer format."""
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise NotAStudyError(path)
    stored: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if stored > FORMAT:
        raise AnnotatorError(
            f"{path} was written by a newer annotator (format {stored}; this one reads up to "
            f"{FORMAT}). Upgrade annotator to open it."
        )
    return stored


def check_contents(connection: sqlite3.Connection, path: Path, *, with_text: bool = True) -> None:
    """Read every page, or only those of the tables that figures rest on."""
    named = connection.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'")
    tables = {name for (name,) in named} - _TEXT_TABLES
    for part in ["1"] if with_text else map(quote_identifier, tables):
        if connection.execute(f"PRAGMA main.integrity_check({part})").fetchall() != [("ok",)]:
            raise DamagedError(path, "it fails SQLite's integrity check")
    for table in tables & _LONG_JSON.keys():
        zeroed = f"SELECT 1 FROM main.{table} WHERE instr(CAST({_LONG_JSON[table]} AS BLOB), x'00')"
        if connection.execute(zeroed).fetchone():
            raise DamagedError(path, "a part of it has been overwritten with zeros")


def check_length(connection: sqlite3.Connection, path: Path) -> None:
    """Refuse a study with pages that are neither in its file nor in its log.

    SQLite would read the missing end of a page as zeros, in silence. The caller's transaction keeps
    the log in place.
    """
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    # SQLite has by now refused a file that lacks whole pages, unless it has a log.
    if not size_of(path) % page_size and not log_size(path):
        return
    (pages,) = connection.execute("PRAGMA page_count").fetchone()
    beyond_the_end = range(size_of(path) // page_size + 1, pages + 1)
    if beyond_the_end and not _logged_pages(path, page_size).issuperset(beyond_the_end):
        raise DamagedError(path, "its end is missing, as after a copy that was interrupted")


def _logged_pages(path: Path, page_size: int) -> set[int]:
    """Return the numbers of the pages that the write-ahead log holds."""
    pages = set()
    with suppress(FileNotFoundError, struct.error), side_file(path, "-wal").open("rb", 0) as log:
        (salt,) = _LOG_HEADER.unpack(log.read(_LOG_HEADER.size))
        # Frames with another salt are left from an earlier use of the file.
        while (frame := _FRAME_HEADER.unpack(log.read(_FRAME_HEADER.size)))[1] == salt:
            pages.add(frame[0])
            log.seek(page_size, 1)
    return pages


def check_log(connection: sqlite3.Connection, path: Path) -> None:
    """Refuse a write-ahead log that belongs to another copy of the study.

    SQLite lays a log over whatever file has its name, and the mixture passes its own checks.
    """
    if not log_size(path):
        return
    logged = _about(connection)
    # Twice, as the file is read with no lock, and may be in the middle of a write.
    if all(_is_of_another_copy(logged, path) for _ in range(2)):
        cause = "its -wal file belongs to another copy, as when a backup is put back by hand"
        raise DamagedError(path, cause, may_be_cut=False)


def _is_of_another_copy(logged: dict[str, str], path: Path) -> bool:
    """Return whether the file alone is another study, or older than its log expects."""
    # Without its log, a sound file can be unreadable: a crash may have cut a checkpoint short.
    with suppress(sqlite3.DatabaseError), closing(connect(path, "ro&immutable=1")) as file_alone:
        own = _about(file_alone)
        is_older = int(own.get("commits", 0)) < int(logged.get("commits_in_file", 0))
        return is_older or own.get("study_id") != logged.get("study_id")
    return False


def count_commit(connection: sqlite3.Connection, *, had_log: bool) -> None:
    """Count this commit. One that begins a log also notes how many the file itself holds."""
    number = commits_in(connection)
    counts = [("commits", number + 1), *([] if had_log else [("commits_in_file", number)])]
    connection.executemany(
        "INSERT INTO about VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value", counts
    )


def commits_in(connection: sqlite3.Connection) -> int:
    return int(_about(connection).get("commits", 0))


def _about(connection: sqlite3.Connection) -> dict[str, str]:
    return dict(connection.execute("SELECT name, value FROM main.about"))


def fold_log(path: Path) -> None:
    """Make the study one file. It is refused as locked if another program has it open."""
    with in_place(path, "rw", _BRIEF_WAIT_SECONDS) as connection:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("BEGIN EXCLUSIVE")


def copy_to(connection: sqlite3.Connection, target: Path) -> None:
    """Copy the snapshot that `connection` reads, with all that its write-ahead log holds."""
    try:
        with closing(sqlite3.connect(target)) as copy:
            connection.backup(copy)
    except sqlite3.OperationalError as error:
        # Left as it is, a full disk at the target would be blamed on the study.
        raise OSError(str(error)) from error


def private_copy(path: Path, snapshot: sqlite3.Connection | None = None) -> Path:
    """Return a temporary copy that can be written, of the snapshot or else of the files.

    It is made again only when the study has changed.
    """
    key, state = (path.absolute(), snapshot is None), state_of(path)
    with _copying:
        if key not in _private_copies or _private_copies[key][0] != state:
            try:
                folder = tempfile.TemporaryDirectory(
                    prefix="annotator-", ignore_cleanup_errors=True
                )
                if snapshot is None:
                    _copy_files(path, Path(folder.name))
                else:
                    check_contents(snapshot, path)
                    copy_to(snapshot, Path(folder.name, path.name))
            except OSError as error:
                raise StorageError(
                    f"The study {path} cannot be written, so it is read from a temporary copy, "
                    f"which failed: {error.strerror or error}. Set TMPDIR to a folder with room."
                ) from error
            _private_copies[key] = state, folder
        return Path(_private_copies[key][1].name, path.name)


def _copy_files(path: Path, folder: Path) -> None:
    """Copy the study's file and log. Closing them ends this process's locks on the study."""
    copy = folder / path.name
    for suffix in ("", "-wal"):
        if side_file(path, suffix).exists():
            shutil.copyfile(side_file(path, suffix), f"{copy}{suffix}")

"""Opens a study's file with SQLite, and keeps track of who else is using it."""

import glob
import os
import socket
import sqlite3
import stat
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

import psutil

from annotator.domain.errors import (
    AnnotatorError,
    DamagedError,
    NotAStudyError,
    StorageError,
    UnwritableError,
)
from annotator.domain.notices import Notice, command
from annotator.files.sqlite import sqlite_address
from annotator.files.writing import copy_access

LOCK_WAIT_SECONDS = 15.0
_OLDEST_SQLITE = (3, 35)  # For RETURNING, and for ON CONFLICT with no target.
_UNWRITABLE = {
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full",
    sqlite3.SQLITE_IOERR: "cannot be read or written; the disk may be full or failing",
    sqlite3.SQLITE_READONLY: "is read-only, or its folder is, or its -wal or -shm file",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check that it and its folder can be written",
}

_NETWORKED = (
    *("nfs", "cifs", "smb", "afp", "afs", "webdav", "9p", "virtiofs", "fuse."),
    *("lustre", "gpfs", "beegfs", "ceph", "glusterfs", "panfs", "wekafs", "gfs2", "ocfs2"),
)

_connections: Counter[Path] = Counter()
_counting = threading.Lock()


def side_file(path: Path, suffix: str) -> Path:
    """Return the path of a file that SQLite keeps beside the study, through symbolic links."""
    return Path(os.path.realpath(path) + suffix)


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def state_of(path: Path) -> tuple[int, ...]:
    """Return numbers that change with each write to the study."""
    state: list[int] = []
    for part in (path, side_file(path, "-wal")):
        with suppress(FileNotFoundError):
            if (found := part.stat()).st_size:
                state += [found.st_ino, found.st_size, found.st_mtime_ns]
    return tuple(state)


def log_size(path: Path) -> int:
    """Return the size of the study's write-ahead log, or 0 if it has none."""
    return size_of(side_file(path, "-wal"))


def connect(
    path: Path, mode: str, wait: float = LOCK_WAIT_SECONDS, *, any_thread: bool = False
) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise AnnotatorError(
            f"annotator needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this "
            f"Python has {sqlite3.sqlite_version}. Use a Python that brings its own, such as "
            "conda's or uv's."
        )
    address = f"{sqlite_address(path.absolute())}?mode={mode}"
    return sqlite3.connect(
        address, uri=True, timeout=wait, isolation_level=None, check_same_thread=not any_thread
    )


@contextmanager
def in_place(
    path: Path, mode: str, wait: float = LOCK_WAIT_SECONDS
) -> Iterator[sqlite3.Connection]:
    """Connect to the study in the usual way. SQLite then writes side files, even to read."""
    real = side_file(path, "")
    if real.exists() and not all(os.access(each, os.W_OK) for each in (real, real.parent)):
        raise UnwritableError(f"The study {path} is read-only, or its folder is.")
    # SQLite keeps a log and locks for each name, so writers would overwrite each other.
    if real.is_file() and real.stat().st_nlink > 1:
        said = (
            "The study {path} has more than one name (a hard link), so writing to it could lose "
            "labels. Delete the name that is not in use, or copy it with {fix}."
        )
        raise UnwritableError(Notice("hard_link", said, path=path, fix=command("backup")))
    for side in (Path(f"{real}-wal"), Path(f"{real}-shm")):
        # A side file that was made while the study was read-only would keep it read-only.
        if not os.access(side, os.W_OK):
            with suppress(OSError):
                side.chmod(stat.S_IMODE(real.stat().st_mode))
    with (
        explained(path),
        on_this_machine_alone(real),
        closing(connect(path, mode, wait)) as connection,
    ):
        yield connection


def leaving_unchanged(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    """Connect to the study in a way that changes none of its files."""
    # Opening to write would fold a log into the file. Opening to read would leave a new log behind.
    has_log = any(side_file(path, log).exists() for log in ("-wal", "-journal"))
    return in_place(path, "ro" if has_log else "rw")


@contextmanager
def without_writing(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect to a study in a read-only place or on a full disk.

    If its log holds anything, it must have its -shm file.
    """
    is_locked = all(side_file(path, side).exists() for side in ("-wal", "-shm"))
    mode, before = "ro&readonly_shm=1" if is_locked else "ro&immutable=1", state_of(path)
    with (
        explained(path),
        on_this_machine_alone(side_file(path, "")),
        closing(connect(path, mode)) as connection,
    ):
        connection.execute("PRAGMA temp_store = MEMORY")
        try:
            yield connection
        finally:
            # With no lock, a writer may have given the reader half of each of two states.
            if not is_locked and state_of(path) != before:
                raise StorageError(f"The study {path} changed while it was read. Try again.")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors about the file into errors that a user can act on."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise NotAStudyError(path) from error
        if code == sqlite3.SQLITE_CORRUPT:
            raise DamagedError(path, "it is cut short, or part of it cannot be read") from error
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise StorageError(
                f"The study {path} is locked by another program; try again when that has finished."
            ) from error
        if code in _UNWRITABLE:
            raise UnwritableError(f"The study {path} {_UNWRITABLE[code]}.") from error
        raise


@contextmanager
def in_use(path: Path, *, serving: bool = False) -> Iterator[bool]:
    """Keep the study from being replaced, and give whether this is the first server on it.

    Servers and judges are at work between transactions too. They lock an empty database beside the
    study, as SQLite's locks work on every system and end with their process. Locking the study
    itself will not do: it may be damaged, and its log would never be folded in.
    """
    with _lock_file(path) as lock:
        is_first = serving and _try_lock(lock, "IMMEDIATE")
        if not is_first:
            with explained(path):
                lock.execute("BEGIN")
                lock.execute("SELECT * FROM sqlite_master")
        yield is_first


@contextmanager
def out_of_use(path: Path) -> Iterator[None]:
    """Keep servers and judges off the study, or refuse if one is using it."""
    with _lock_file(path) as lock:
        if not _try_lock(lock, "EXCLUSIVE"):
            raise AnnotatorError(
                f"A server or a running judge has {path} open. Stop it, and try again."
            )
        yield


@contextmanager
def _lock_file(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect to the study's lock file. The last to leave deletes it."""
    file = side_file(path, "-lock")
    with on_this_machine_alone(side_file(path, "")):
        # SQLite would let anyone read it, and so hold a lock that stops a restore.
        with suppress(OSError):
            file.touch(0o600, exist_ok=False)
            copy_access(path, file, with_owner=True)
        with explained(path):
            lock = connect(file, "rwc", 0.2, any_thread=True)
        try:
            yield lock
        finally:
            with closing(lock):
                lock.rollback()
                is_last = _try_lock(lock, "EXCLUSIVE")
            if is_last:
                with suppress(OSError):
                    file.unlink()


def _try_lock(lock: sqlite3.Connection, kind: str) -> bool:
    with suppress(sqlite3.OperationalError):
        lock.execute("PRAGMA journal_mode = MEMORY")
        lock.execute(f"BEGIN {kind}")
    return lock.in_transaction


@contextmanager
def on_this_machine_alone(path: Path) -> Iterator[None]:
    """Refuse a study on a network file system that another machine has open.

    SQLite indexes its log in shared memory, which two machines cannot share. Locks do not reach
    other machines on every such system, so each process leaves an empty file as a sign. `path` must
    have no symbolic link in it.
    """
    if not _is_on_network(path.parent):
        yield
        return
    machine, prefix = quote(socket.gethostname(), safe=""), f"{path.name}-open-on-"
    sign = path.with_name(f"{prefix}{machine}-{os.getpid()}")
    try:
        with _counting:
            _connections[sign] += 1
            # A read-only reader leaves no sign. Of two that come at once, each sees the other's.
            with suppress(OSError):
                sign.touch(0o600)
            _refuse_other_machines(path, prefix, machine)
        yield
    finally:
        with _counting:
            _connections[sign] -= 1
            if not _connections[sign]:
                with suppress(OSError):
                    sign.unlink()


def _refuse_other_machines(path: Path, prefix: str, machine: str) -> None:
    for sign in path.parent.glob(f"{glob.escape(prefix)}*-[0-9]*"):
        where, _, process = sign.name.removeprefix(prefix).rpartition("-")
        if not process.isdecimal():
            continue
        if where != machine:
            raise StorageError(
                f"The study {path} is on a network file system, where only one machine at a time "
                f"can use it safely, and {where} has it open. Work on {where}, or wait until that "
                f"has finished. If nothing runs there any more, delete {path}-open-on-{where}-"
                f"{process}."
            )
        if not psutil.pid_exists(int(process)):
            with suppress(OSError):
                sign.unlink()


@lru_cache(maxsize=64)
def _is_on_network(folder: Path) -> bool:
    if folder.drive.startswith("\\\\"):
        return True
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    # Of two at one place, such as the automounter's and the real one, the later hides the earlier.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and (
        nearest.fstype.startswith(_NETWORKED) or "remote" in nearest.opts.split(",")
    )

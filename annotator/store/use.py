"""Who is at work on a study between transactions: a server, or a judge.

They lock an empty database beside it, as SQLite's locks work on every system and end with their
process. The study itself will not do: it may be damaged, and its log would never be folded in.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from annotator.domain.errors import AnnotatorError
from annotator.files.writing import copy_access
from annotator.store.access import connect, explained, side_file
from annotator.store.sharing import on_this_machine_alone


@contextmanager
def in_use(path: Path, *, serving: bool = False) -> Iterator[bool]:
    """Keep the study from being replaced. Gives whether this is the first server on it."""
    with _lock_file(path) as lock:
        is_first = serving and _takes(lock, "IMMEDIATE")
        if not is_first:
            with explained(path):
                lock.execute("BEGIN")
                lock.execute("SELECT * FROM sqlite_master")
        yield is_first


@contextmanager
def out_of_use(path: Path) -> Iterator[None]:
    with _lock_file(path) as lock:
        if not _takes(lock, "EXCLUSIVE"):
            raise AnnotatorError(
                f"A server, or a judge at work, has {path} open. Stop it, and try again."
            )
        yield


@contextmanager
def _lock_file(path: Path) -> Iterator[sqlite3.Connection]:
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
                is_last = _takes(lock, "EXCLUSIVE")
            if is_last:
                with suppress(OSError):
                    file.unlink()


def _takes(lock: sqlite3.Connection, kind: str) -> bool:
    with suppress(sqlite3.OperationalError):
        lock.execute("PRAGMA journal_mode = MEMORY")
        lock.execute(f"BEGIN {kind}")
    return lock.in_transaction

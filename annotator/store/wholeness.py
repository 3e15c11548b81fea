"""Whether a study's file is whole. SQLite reads the missing end of a page as zeros, in silence."""

import sqlite3
import struct
from contextlib import closing, suppress
from pathlib import Path

from sqlite_utils.db import quote_identifier

from annotator.domain.errors import DamagedError
from annotator.store.access import connect, log_size, side_file, size_of

# From "The Write-Ahead Log" in SQLite's file format: the salt, and a frame's page number and salt.
_LOG_HEADER, _FRAME_HEADER = struct.Struct(">16x8s8x"), struct.Struct(">I4x8s8x")
_TEXT_TABLES = {"texts", "reasonings"}
# SQLite cannot see a lost disk block that lies inside one value. JSON never holds a zero byte.
_LONG_JSON = {
    "items": "metadata",
    "judges": "settings",
    "sender_counts": "slices",
    "sources": "options",
}


def check_length(connection: sqlite3.Connection, path: Path) -> None:
    """Each page is in the file or in its log. The caller's transaction keeps the log in place."""
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    # SQLite has by now refused a file that lacks whole pages, unless it has a log.
    if not size_of(path) % page_size and not log_size(path):
        return
    (pages,) = connection.execute("PRAGMA page_count").fetchone()
    beyond_the_end = range(size_of(path) // page_size + 1, pages + 1)
    if beyond_the_end and not _logged_pages(path, page_size).issuperset(beyond_the_end):
        raise DamagedError(path, "its end is missing, as after a copy that was interrupted")


def count_commit(connection: sqlite3.Connection, *, had_log: bool) -> None:
    """Number the commit. One that begins a log also notes how many the file itself holds."""
    number = commits_in(connection)
    counts = [("commits", number + 1), *([] if had_log else [("commits_in_file", number)])]
    connection.executemany(
        "INSERT INTO about VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value", counts
    )


def check_log(connection: sqlite3.Connection, path: Path) -> None:
    """SQLite lays a log over whatever file has its name, and the mixture passes its checks."""
    if not log_size(path):
        return
    logged = _about(connection)
    # Twice, as the file is read with no lock, and may be in the middle of a write.
    if all(_is_stranger_to(logged, path) for _ in range(2)):
        cause = "its -wal file belongs to another copy, as when a backup is put back by hand"
        raise DamagedError(path, cause, may_be_cut=False)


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


def commits_in(connection: sqlite3.Connection) -> int:
    return int(_about(connection).get("commits", 0))


def _about(connection: sqlite3.Connection) -> dict[str, str]:
    return dict(connection.execute("SELECT name, value FROM main.about"))


def _is_stranger_to(logged: dict[str, str], path: Path) -> bool:
    # Without its log, a sound file can be unreadable: a crash may have cut a checkpoint short.
    with suppress(sqlite3.DatabaseError), closing(connect(path, "ro&immutable=1")) as file_alone:
        own = _about(file_alone)
        is_older = int(own.get("commits", 0)) < int(logged.get("commits_in_file", 0))
        return is_older or own.get("study_id") != logged.get("study_id")
    return False


def _logged_pages(path: Path, page_size: int) -> set[int]:
    pages = set()
    with suppress(FileNotFoundError, struct.error), side_file(path, "-wal").open("rb", 0) as log:
        (salt,) = _LOG_HEADER.unpack(log.read(_LOG_HEADER.size))
        # Frames with another salt are left from an earlier use of the file.
        while (frame := _FRAME_HEADER.unpack(log.read(_FRAME_HEADER.size)))[1] == salt:
            pages.add(frame[0])
            log.seek(page_size, 1)
    return pages

"""Whether a study's file is whole. SQLite reads the missing end of a page as zeros, in silence."""

import sqlite3
import struct
from contextlib import suppress
from pathlib import Path

from annotator.errors import DamagedError
from annotator.store.access import side_file, size_of

# From "The Write-Ahead Log" in SQLite's file format: the salt, and a frame's page number and salt.
_LOG_HEADER, _FRAME_HEADER = struct.Struct(">16x8s8x"), struct.Struct(">I4x8s8x")


def check_length(connection: sqlite3.Connection, path: Path) -> None:
    """Each page is in the file or in its log. The caller's transaction keeps the log in place."""
    (pages,) = connection.execute("PRAGMA page_count").fetchone()
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    beyond_the_end = range(size_of(path) // page_size + 1, pages + 1)
    if beyond_the_end and not _logged_pages(path, page_size).issuperset(beyond_the_end):
        raise DamagedError(path, "its end is missing, as after a copy that was interrupted")


def check_contents(connection: sqlite3.Connection, path: Path) -> None:
    """It reads every page."""
    if connection.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
        raise DamagedError(path, "it fails SQLite's integrity check")


def _logged_pages(path: Path, page_size: int) -> set[int]:
    pages = set()
    with suppress(FileNotFoundError, struct.error), side_file(path, "-wal").open("rb", 0) as log:
        (salt,) = _LOG_HEADER.unpack(log.read(_LOG_HEADER.size))
        # Frames with another salt are left from an earlier use of the file.
        while (frame := _FRAME_HEADER.unpack(log.read(_FRAME_HEADER.size)))[1] == salt:
            pages.add(frame[0])
            log.seek(page_size, 1)
    return pages

"""Recognises SQLite's files and their side files, without disturbing a study in use."""

import codecs
import os
import sqlite3
from contextlib import closing
from pathlib import Path, PurePath
from urllib.parse import quote

MAGIC = b"SQLite format 3\0"
LOG_FILES = ("-wal", "-shm", "-journal")
SIDE_FILES = (*LOG_FILES, "-lock")
# How an output that is not UTF-8 begins: zip, Parquet, or text that was saved again as UTF-16.
_BINARY_OUTPUTS = (b"PK", b"PAR1", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def study_beside(path: Path) -> Path | None:
    """Return the study that has, or will have, a side file of this name."""
    for suffix in SIDE_FILES:
        # Many file systems ignore case, and a folder may be copied to one.
        if path.name.lower().endswith(suffix):
            owner = path.parent / path.name[: -len(suffix)]
            return study_beside(owner) or (owner if may_be_study(owner) else None)
    return None


def sqlite_address(path: PurePath) -> str:
    """Return the path as a URI. Separators are escaped, or a UNC server would pass for a host."""
    return f"file:{quote(os.fsencode(path), safe='')}"


def may_be_study(path: Path) -> bool:
    """Return whether the file is a SQLite database, or may be a damaged one.

    Damage can take the header, so any binary file counts unless it starts as an export does.
    """
    if not path.is_file() or not path.stat().st_size:
        return False
    # Closing a file drops all of this process's locks on it, unless SQLite does the closing.
    # As immutable, it takes no lock and makes no side file.
    uri = f"{sqlite_address(path.absolute())}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            if connection.execute("PRAGMA page_count").fetchone()[0]:
                return True
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            return True
    with path.open("rb") as file:  # SQLite cannot use it, so there is no lock to drop.
        start = file.read(1 << 16)
    return not start.startswith(_BINARY_OUTPUTS) and _is_binary(start)


def _is_binary(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return b"\0" in start
    # Users' text may hold a zero byte, but never as early in a file as SQLite's header does.
    return b"\0" in start[:16]

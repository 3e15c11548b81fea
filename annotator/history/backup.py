"""Backs up a study, and gives a server an empty one until the first import creates the real one."""

import sqlite3
from pathlib import Path

from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import Notice, command
from annotator.files.sqlite import SIDE_FILES
from annotator.files.writing import partial_file
from annotator.store.connection import creating
from annotator.store.study_file import in_use, side_file, size_of
from annotator.store.wholeness import check, checked_in_full, copy_to, exists

# The pages may not import the store, so they take `check`, `exists` and `in_use` from here.
__all__ = ["backup", "backup_bytes", "check", "exists", "in_use", "settle", "stand_in"]
_LARGEST_DOWNLOAD = 500_000_000


def backup(path: Path, target: Path) -> None:
    """Write the study as it is at one moment to a new file, whole or not at all."""
    if side_file(target, "") in [side_file(path, suffix) for suffix in ("", *SIDE_FILES)]:
        raise AnnotatorError(f"{target} is the study itself, or part of it. Name a new file.")
    # SQLite would replay a log that was left beside the target into the copy.
    for taken in (target, *(Path(f"{target}{suffix}") for suffix in SIDE_FILES)):
        if taken.exists() or taken.is_symlink():
            raise AnnotatorError(f"{taken} already exists. A backup never replaces a file.")
    with partial_file(target, like=path) as partial, checked_in_full(path) as snapshot:
        copy_to(snapshot, partial)


def backup_bytes(path: Path) -> bytes:
    """Return a backup made in memory, as a download is the way out when the disk is full."""
    # SQLite 3.35 is often built without `serialize`.
    if size_of(path) > _LARGEST_DOWNLOAD or not hasattr(sqlite3.Connection, "serialize"):
        said = (
            "A study can be downloaded only if it is at most {megabytes} MB, and the server has "
            "SQLite 3.36 or later. Run {fix} on the server instead."
        )
        facts = {"megabytes": _LARGEST_DOWNLOAD // 10**6, "fix": command("backup", "COPY")}
        raise AnnotatorError(Notice("no_download", said, **facts))
    with checked_in_full(path) as snapshot:
        return snapshot.serialize()


def stand_in(path: Path, scratch: Path) -> Path:
    """Create an empty study in `scratch`, to serve until the one at `path` is wanted."""
    if not path.parent.is_dir():
        raise AnnotatorError(f"There is no study at {path}, and no folder {path.parent} for one.")
    with creating(scratch / "study.db"):
        return scratch / "study.db"


def settle(stand_in: Path, path: Path) -> None:
    """Put a stand-in study in its real place."""
    if path.is_file() and not exists(path):
        path.unlink()  # An empty file, which a backup would not replace.
    backup(stand_in, path)

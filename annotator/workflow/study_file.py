"""The study as a file: a backup of it, and a new one that is begun in the browser."""

from pathlib import Path

from annotator.errors import AnnotatorError
from annotator.files import partial_file
from annotator.store.connection import copy_to, creating, exists, reading

__all__ = ["backup", "exists", "settle", "stand_in"]
_LOGS = ("-wal", "-shm", "-journal")


def backup(path: Path, target: Path) -> None:
    """Write the study as it is at one moment to a new file, whole or not at all."""
    if str(target.resolve()) in [f"{path.resolve()}{suffix}" for suffix in ("", *_LOGS)]:
        raise AnnotatorError(f"{target} is the study itself, or part of it. Name a new file.")
    # SQLite would replay a log that was left beside the target into the copy.
    for taken in (target, *(Path(f"{target}{suffix}") for suffix in _LOGS)):
        if taken.exists() or taken.is_symlink():
            raise AnnotatorError(f"{taken} already exists. A backup never replaces a file.")
    with partial_file(target) as partial, reading(path) as db:
        copy_to(db, partial)


def stand_in(path: Path, scratch: Path) -> Path:
    """An empty study in `scratch`, to serve until the one at `path` is wanted."""
    if not path.parent.is_dir():
        raise AnnotatorError(f"There is no study at {path}, and no folder {path.parent} for one.")
    with creating(scratch / "study.db"):
        return scratch / "study.db"


def settle(stand_in: Path, path: Path) -> None:
    if path.is_file() and not exists(path):
        path.unlink()  # An empty file, which a backup would not replace.
    backup(stand_in, path)

"""Copies of a study's file."""

import shutil
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

from annotator.domain.errors import StorageError
from annotator.store.access import side_file, state_of
from annotator.store.wholeness import check_contents

_private: dict[tuple[Path, bool], tuple[object, tempfile.TemporaryDirectory[str]]] = {}
_copying = threading.Lock()


def copy_to(connection: sqlite3.Connection, target: Path) -> None:
    """Copy the snapshot that `connection` reads, with all that its write-ahead log holds."""
    try:
        with closing(sqlite3.connect(target)) as copy:
            connection.backup(copy)
    except sqlite3.OperationalError as error:
        # Left as it is, a full disk at the target would be blamed on the study.
        raise OSError(str(error)) from error


def _copy_files(path: Path, folder: Path) -> None:
    """Only for a study that this process does not have open: closing the file ends its locks."""
    copy = folder / path.name
    for suffix in ("", "-wal"):
        if side_file(path, suffix).exists():
            shutil.copyfile(side_file(path, suffix), f"{copy}{suffix}")


def private_copy(path: Path, snapshot: sqlite3.Connection | None = None) -> Path:
    """A copy that can be written, of the snapshot or else of the files. It is made once."""
    key, state = (path.absolute(), snapshot is None), state_of(path)
    with _copying:
        if key not in _private or _private[key][0] != state:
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
            _private[key] = state, folder
        return Path(_private[key][1].name, path.name)

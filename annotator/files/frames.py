"""Saves DataFrames as files for the length of an import, so that they are read as any file is."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from annotator.domain.errors import InputError
from annotator.domain.safe_text import storable
from annotator.files.rows import repeated
from annotator.files.source import FRAMES_FOLDER

if TYPE_CHECKING:
    from pandas import DataFrame


@contextmanager
def as_files(given: Sequence["str | os.PathLike[str] | DataFrame"]) -> Iterator[list[Path]]:
    """Yield a path for each file or frame. A frame's file is private, and is deleted afterwards."""
    paths = []
    with ExitStack() as folders:
        for each in given:
            if isinstance(each, str | os.PathLike):
                paths.append(Path(each))
                continue
            content = _content(_tidied(each))
            folder = folders.enter_context(tempfile.TemporaryDirectory(prefix=FRAMES_FOLDER))
            # An import remembers a file by its name, so two frames must not share one.
            paths.append(Path(folder, f"DataFrame-{hashlib.sha256(content).hexdigest()[:6]}"))
            paths[-1].write_bytes(content)
        yield paths


def _tidied(frame: "DataFrame") -> "DataFrame":
    """Return the frame with its named index as columns, and its numbers as they were written."""
    if frame.columns.nlevels > 1:
        raise InputError("The DataFrame", "its columns have several levels. Give each one name.")
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    frame = frame.rename(columns=str)
    if twice := repeated(list(frame.columns)):
        raise InputError("The DataFrame", f"two columns are named {twice!r}. Rename or drop one.")
    if frame.empty:
        raise InputError("The DataFrame", "it is empty.")
    for name in [name for name in frame.columns if frame[name].dtype.kind == "f"]:
        column = frame[name]
        if getattr(column.dtype, "itemsize", 8) < 8:  # By its digits, or 0.7 would be 0.699999988.
            frame[name] = column = column.astype("string").astype("Float64")
        # pandas turns whole numbers into floats where some are missing.
        if column.hasnans and all(n % 1 == 0 and abs(n) < 2**53 for n in column.dropna()):
            frame[name] = column.astype("Int64")
    return frame


def _content(frame: "DataFrame") -> bytes:
    """Return the frame as CSV, or as JSON Lines if it has a cell that CSV would change."""
    cells = frame.astype(object).where(frame.notna(), None)
    if not any(map(_needs_json, cells.to_numpy().flat)):
        return frame.to_csv(index=False, lineterminator="\r\n").encode()
    rows = cells.to_dict("records")
    return "".join(f"{json.dumps(row, default=_for_json)}\n" for row in rows).encode()


def _needs_json(cell: object) -> bool:
    """Return whether a cell is a list or the like, broken text, or text that would seem missing."""
    if isinstance(cell, str):
        return not cell or "\0" in cell or storable(cell) != cell
    return hasattr(cell, "__len__")


def _for_json(value: object) -> object:
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    return value.tolist() if hasattr(value, "tolist") else str(value)

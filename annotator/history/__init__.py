"""Putting a study right: undo, remove and rename; backup and restore."""

from pathlib import Path

from annotator.domain.model import Change
from annotator.store.changes import load_changes
from annotator.store.connection import reading


def list_changes(path: Path) -> list[Change]:
    """Return the lead's changes, oldest first."""
    with reading(path, views=False) as db:
        return list(load_changes(db).values())

"""The lead's changes, as a list and as a table."""

from collections.abc import Sequence
from pathlib import Path

from annotator.model import Change
from annotator.report.blocks import Block, Paragraph, Table
from annotator.store.changes import load_changes
from annotator.store.connection import reading
from annotator.workflow.correcting import as_sentence


def history(path: Path) -> list[Change]:
    with reading(path) as db:
        return list(load_changes(db).values())


def history_table(changes: Sequence[Change]) -> Block:
    if not changes:
        return Paragraph("No change is on record.")
    rows = [
        [
            str(change.number),
            change.time[:16].replace("T", " "),
            as_sentence(change.what),
            change.reason or "",
            f"undone by {change.undone_by}" if change.undone_by else "",
        ]
        for change in changes
    ]
    return Table(["Change", "Time (UTC)", "What", "Reason", "State"], rows)

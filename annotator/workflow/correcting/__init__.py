"""Putting a study right. Every correction can be rehearsed, and says what it changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.report.blocks import Beside, Block, Paragraph, Section, Table
from annotator.report.text import as_text
from annotator.safe_text import as_sentence
from annotator.store.changes import Draft, changing
from annotator.store.connection import reading, rehearsing, writing
from annotator.workflow.correcting.figures import Difference, figures

LONGEST_REASON = 1000
_MOST_SHOWN = 40
_SHORT = 8

# It makes a change, and returns any warnings.
Act = Callable[[Database, Draft], Sequence[str] | None]


@dataclass(frozen=True)
class Effect:
    """A change, and the figures that it moved. In a dry run it has no `number`."""

    number: int | None
    what: str
    differences: Sequence[Difference]
    warnings: Sequence[str]

    def _blocks(self, *, in_two_columns: bool = False) -> list[Block]:
        shown, more = self.differences[:_MOST_SHOWN], len(self.differences[_MOST_SHOWN:])
        if not shown:
            return [Paragraph("No figure changes.", "quiet")]
        half = -(-len(shown) // 2) if in_two_columns and len(shown) > _SHORT else len(shown)
        tables = [
            Table(["", "Before", "After"], rows) for rows in (shown[:half], shown[half:]) if rows
        ]
        return [Beside(tables), *([Paragraph(f"And {more:,} more.", "quiet")] if more else [])]

    def __str__(self) -> str:
        title = f"Change {self.number}" if self.number else "A dry run: nothing was changed"
        what = ("" if self.number else "History would say: ") + as_sentence(self.what)
        return as_text([Section(title, [Paragraph(what), *self._blocks()])])


def correct(path: Path, act: Act, reason: str | None = None, *, dry_run: bool = False) -> Effect:
    if reason and len(reason) > LONGEST_REASON:
        raise AnnotatorError(f"A reason can have at most {LONGEST_REASON:,} characters.")
    # Counting takes seconds in a large study, so raters wait for it only in a dry run.
    with reading(path) as db:
        before = figures(db)
    with (rehearsing if dry_run else writing)(path) as db:
        with changing(db, reason) as change:
            warnings = act(db, change)
        after = figures(db) if dry_run else None
    if after is None:
        with reading(path) as db:
            after = figures(db)
    differences = before.differences(after)
    return Effect(None if dry_run else change.key, change.what, differences, list(warnings or ()))

"""What a restore did, and what the lead can do about the work that came after the backup."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from annotator.model import LEAD
from annotator.report.phrasing import counted, joined
from annotator.safe_text import as_sentence, one_line
from annotator.workflow.restoring.carrying import Carried

_MOST_CHANGES = 10


@dataclass(frozen=True)
class Restored:
    """`newer_labels` counts rulings too, and is None if the replaced file could not be read."""

    replaced: Path | None
    newer_labels: int | None
    labels_file: Path | None
    warnings: Sequence[str]
    _lines: Sequence[str] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(self._lines)


def outcome(
    path: Path,
    backup: Path,
    *,
    replaced: Path | None,
    labels_file: Path | None,
    carried: Carried,
    was_whole: bool,
) -> Restored:
    lines = [f"Restored {path} from {backup}."]
    if replaced:
        lines += [f"The {'replaced' if was_whole else 'damaged'} file is kept as {replaced}."]
        lines += _newer_work(path, labels_file, carried)
    newer = carried.newer.labels + carried.newer.rulings if carried.newer else None
    warnings = list(_warnings(replaced, carried, was_whole))
    return Restored(replaced, newer if replaced else 0, labels_file, warnings, lines)


def _newer_work(path: Path, labels_file: Path | None, carried: Carried) -> Iterator[str]:
    if changes := carried.changes:
        first = " before you bring labels over" * bool(labels_file)
        yield f"The backup lacks {counted(len(changes), 'change')}. Redo those you want{first}:"
        yield from (f"  {one_line(as_sentence(what))}" for what in changes[:_MOST_CHANGES])
        if more := len(changes[_MOST_CHANGES:]):
            yield f"  And {more:,} more, which `annotator history` lists for the replaced file."
    if (newer := carried.newer) is None:
        return
    if labels_file:
        counts = {"newer label": newer.labels, "newer ruling": newer.rulings}
        held = joined([counted(count, noun) for noun, count in counts.items() if count])
        yield f"Only the replaced file has {held}. To bring that work over, run:"
        yield f"  {shlex.join(['annotator', 'import-labels', str(path), str(labels_file)])}"
    elif not newer.pilot_answers:
        yield "No newer label was found in it."
    if newer.pilot_answers:
        yield f"{counted(newer.pilot_answers, 'newer pilot answer')} cannot be brought over."


def _warnings(replaced: Path | None, carried: Carried, was_whole: bool) -> Iterator[str]:
    if carried.is_another_study:
        yield "The backup is of another study than the damaged file. Check that you meant it."
    if replaced and carried.newer is None:
        yield (
            "The labels in the replaced file cannot be read, so any newer ones are not counted. "
            "Raters will be asked for them again."
        )
    elif replaced and not was_whole:
        yield "The damaged file may have held more than could be read."
    raters = [name for name in carried.unlinked if name != LEAD]
    if raters and carried.links is None:
        yield (
            "Nothing says which links were revoked after the backup, so all have ended. Invite "
            f"again those who should still rate: {joined(raters)}."
        )
    elif raters:
        yield f"The links of {joined(raters)} did not work before the restore, and still do not."

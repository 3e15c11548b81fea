"""What a restore did, and what the lead can do about the work that came after the backup."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from annotator.model import LEAD
from annotator.report.phrasing import counted, joined
from annotator.safe_text import as_sentence, one_line
from annotator.workflow.restoring.carrying import Carried
from annotator.workflow.restoring.newer_work import NewerWork


@dataclass(frozen=True)
class Restored:
    """`newer_labels` counts rulings too, and is None if the replaced file could not be read."""

    replaced: Path | None
    newer_labels: int | None
    labels_files: Sequence[Path]
    warnings: Sequence[str]
    _lines: Sequence[str] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(self._lines)


def outcome(
    path: Path,
    backup: Path,
    *,
    replaced: Path | None,
    steps: Sequence[str | Path],
    carried: Carried,
    was_whole: bool,
) -> Restored:
    lines, count = [f"Restored {path} from {backup}."], None if replaced else 0
    if replaced:
        lines += [f"The {'replaced' if was_whole else 'damaged'} file is kept as {replaced}."]
    if newer := carried.newer:
        lines += _newer_work(path, newer, steps)
        count = newer.labels + newer.rulings
    warnings = [*(_doubts(path, replaced, carried, was_whole) if replaced else ())]
    files = [step for step in steps if isinstance(step, Path)]
    return Restored(replaced, count, files, warnings + _ended_links(carried), lines)


def _newer_work(path: Path, newer: NewerWork, steps: Sequence[str | Path]) -> Iterator[str]:
    if newer.pilot_answers:
        yield f"{counted(newer.pilot_answers, 'newer pilot answer')} cannot be brought over."
    changes = sum(isinstance(step, str) for step in steps)
    counts = {"newer label": newer.labels, "newer ruling": newer.rulings, "change": changes}
    if held := joined([counted(count, noun) for noun, count in counts.items() if count]):
        yield f"Only the replaced file has {held}. To bring that work over, in this order:"
    else:
        yield "No newer label, ruling or change was found in it."
    for step in steps:
        if isinstance(step, str):
            yield f"  Redo: {one_line(as_sentence(step))}"
        else:
            yield f"  {_command('import-labels', path, step)}"


def _doubts(path: Path, replaced: Path, carried: Carried, was_whole: bool) -> Iterator[str]:
    if carried.is_another_study:
        yield "The backup is of another study than the damaged file. Check that you meant it."
    if carried.is_backup_ahead and was_whole:
        yield (
            "The backup has work that the replaced file lacks. If you gave the two the wrong way "
            f"round, take this back with: {_command('restore', path, replaced)}"
        )
    if carried.newer is None:
        yield (
            "The damaged file is too broken to say which labels and changes came after the backup. "
            "Raters will be asked again for what the study lacks."
        )
    elif carried.may_lack_labels:
        yield "Part of the damaged file cannot be read, so it may have held more labels."


def _ended_links(carried: Carried) -> list[str]:
    if not (raters := joined([name for name in carried.unlinked if name != LEAD])):
        return []
    if carried.links is None:
        cause = "Nothing says which links were revoked after the backup, so all have ended."
    else:
        cause = "A link works only if it worked before the restore, and the backup allows it."
    return [f"{cause} Invite again those who should still rate: {raters}."]


def _command(name: str, *files: Path) -> str:
    return shlex.join(["annotator", name, *map(str, files)])

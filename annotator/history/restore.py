"""Puts a backup in the place of a study, and keeps the file that it replaces."""

import io
import itertools
import shlex
import sqlite3
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlite_utils import Database
from sqlite_utils.db import NotFoundError

from annotator.analysis.withholding import Withholding
from annotator.domain.errors import AnnotatorError, DamagedError, NotAStudyError
from annotator.domain.model import LEAD
from annotator.domain.rounds import GivenLabel, ItemLabels
from annotator.domain.safe_text import as_sentence, one_line
from annotator.exporting.labels import label_rows
from annotator.files.fields import FIRST_STORED, FROM_QUEUE
from annotator.files.rows import OutputTable
from annotator.files.sqlite import LOG_FILES, SIDE_FILES, may_be_study
from annotator.files.tables.delimited import write_csv
from annotator.files.writing import copy_access, partial_file, sync_folder
from annotator.report.phrasing import counted, joined
from annotator.report.stored_notices import BackupRestored
from annotator.store import raters, restores, settings, wholeness
from annotator.store.changes import count_labels_given
from annotator.store.connection import reading, writing
from annotator.store.items import item_names
from annotator.store.labels import answered_out_of_turn, load_labels
from annotator.store.raters import add_to_log, happening, load_log
from annotator.store.restores import PastChange
from annotator.store.study_file import out_of_use, side_file, state_of
from annotator.store.wholeness import copy_to

# Tables that must have been read whole, to know whose links work.
_LINK_TABLES = {"links", "people", "raters"}
# Without all of these, a label could be given to the wrong person, or one that was undone return.
_LABEL_CONTEXT_TABLES = {"raters", "runs", "changes", "rounds", "questions"}
_BY_ITSELF = "this happens by itself as the labels come in"

# When each answer was stored, by whether it is a ruling and by its key.
_Times = Mapping[tuple[bool, int], str]


@dataclass(frozen=True)
class Restored:
    """What a restore did. `Study.restore` describes the fields."""

    replaced: Path | None
    newer_labels: int | None
    labels_files: Sequence[Path]
    warnings: Sequence[str]
    lines: Sequence[str] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(self.lines)


@dataclass(frozen=True)
class NewerWork:
    """The work that only the replaced file holds, as steps that bring it over in order.

    A step is a change to redo, in words, or the contents of a labels file to import.
    """

    steps: Sequence[str | bytes]
    labels: int
    rulings: int
    pilot_answers: int


@dataclass
class Carried:
    """What a restore learnt from the replaced file. None stands for what could not be read."""

    newer: NewerWork | None = None
    links: list[restores.Link] | None = None
    may_lack_labels: bool = False
    is_another_study: bool = False
    is_backup_ahead: bool = False  # It holds work that the replaced file does not.
    unlinked: list[str] = field(default_factory=list)  # Raters whose links have ended.


def restore(path: Path, backup: Path) -> Restored:
    """Put the backup in the study's place, unless a server or a judge is using the study."""
    _check_names(path, backup)
    real = side_file(path, "")
    try:
        with (
            out_of_use(path),
            tempfile.TemporaryDirectory(prefix=".restoring-", dir=real.parent) as scratch,
        ):
            return _restore(path, backup, Path(scratch))
    except OSError as error:
        raise AnnotatorError(f"Cannot restore {path}: {error.strerror or error}.") from error


def _check_names(path: Path, backup: Path) -> None:
    if not wholeness.exists(backup) or backup.is_dir():
        raise AnnotatorError(f"There is no backup at {backup}.")
    if path.is_dir():
        raise AnnotatorError(f"{path} is a folder, not a study.")
    if not side_file(path, "").parent.is_dir():
        raise AnnotatorError(f"There is no folder {path.parent}.")
    if path.exists() and path.samefile(backup):
        raise AnnotatorError(f"{backup} is the study itself. Name a backup of it.")


def _restore(path: Path, backup: Path, scratch: Path) -> Restored:
    is_there, real = wholeness.exists(path), side_file(path, "")
    copy = _checked_copy(backup, scratch / "restored")
    is_whole = is_there and _is_whole(path)
    if is_whole:
        wholeness.fold_log(path)
    before = state_of(path)
    with writing(copy) as db:
        carried = _carry_over(path if is_there else None, db, scratch, whole=is_whole)
    # A damaged study that has no backup can still give its labels to one made from the same files.
    if carried.is_another_study and is_whole:
        raise AnnotatorError(
            f"{backup} is a backup of a different study, not of {path}. To open it, give its path "
            "in place of the study's."
        )
    if state_of(path) != before:
        raise AnnotatorError(f"Another program is writing to {path}. Stop it, and try again.")
    copy.chmod(0o600)
    if is_there:
        copy_access(path, copy, with_owner=True)
    kept = _free_name(real)
    steps = _swap(real, copy, kept, carried)
    shown = (path if not path.is_symlink() else real).with_name
    return _outcome(
        path,
        backup,
        replaced=shown(kept.name) if is_there else None,
        steps=[shown(step.name) if isinstance(step, Path) else step for step in steps],
        carried=carried,
        was_whole=is_whole,
    )


def _checked_copy(backup: Path, folder: Path) -> Path:
    folder.mkdir()
    try:
        with wholeness.checked_in_full(backup) as snapshot:
            copy_to(snapshot, folder / "study")
    except DamagedError as error:
        raise AnnotatorError(
            f"The backup {backup} is damaged: {error.cause}. Copy it again, or choose another."
        ) from error
    except NotAStudyError as error:
        raise AnnotatorError(f"{backup} is not a backup of a study.") from error
    return folder / "study"


def _is_whole(path: Path) -> bool:
    try:
        with wholeness.checked_in_full(path):
            return True
    except DamagedError:
        return False
    except NotAStudyError:
        # Damage can take the header. A text file, though, is a slip of the hand.
        if may_be_study(path):
            return False
        raise


def _free_name(path: Path) -> Path:
    """Return an unused name under which to keep the replaced file."""
    stem = f"{path.stem}.replaced-{time.strftime('%Y%m%d-%H%M%S')}"
    numbered = (f"{stem}-{number}{path.suffix}" for number in itertools.count(2))
    names = itertools.chain([stem + path.suffix], numbered)
    return next(
        path.with_name(name)
        for name in names
        if not any(path.with_name(name + side).exists() for side in ("", *SIDE_FILES))
    )


def _swap(path: Path, copy: Path, kept: Path, carried: Carried) -> list[str | Path]:
    """Write the files of newer labels, move the study aside, and put the copy in its place.

    Return the steps that bring the newer work over. A failure puts everything back.
    """
    steps: list[str | Path] = []
    stem = kept.name.removesuffix(path.suffix)
    names = (kept.with_name(f"{stem}.labels-{number}.csv") for number in itertools.count(1))
    with ExitStack() as undoing:
        for step in carried.newer.steps if carried.newer else ():
            if isinstance(step, str):
                steps.append(step)
                continue
            with partial_file(labels_file := next(names), like=path) as partial:
                partial.write_bytes(step)
            undoing.callback(labels_file.unlink)
            steps.append(labels_file)
        # The logs go along, or SQLite would replay them into the backup.
        for suffix in ("", *LOG_FILES) if wholeness.exists(path) else LOG_FILES:
            if (part := Path(f"{path}{suffix}")).exists():
                undoing.callback(part.rename(f"{kept}{suffix}").rename, part)
        copy.replace(path)
        undoing.pop_all()
    sync_folder(path.parent)
    return steps


def _carry_over(
    replaced: Path | None, restored: Database, scratch: Path, *, whole: bool
) -> Carried:
    """Bring over what a restore must not lose, as far as the replaced file can be read."""
    carried, linked = Carried(), set(raters.linked_names(restored))
    if replaced:
        with _as_far_as_it_reads(whole):
            broken = restores.salvage(replaced, rebuilt := scratch / "replaced")
            with reading(rebuilt) as db:
                _carry_from(db, broken, restored, carried)
    if carried.links is None:
        restores.keep_only_links(restored, [])
    # By handle, as a rater may have another name in each.
    working = {link.handle for link in restores.unrevoked_links(restored)}
    lost = {link.name for link in carried.links or [] if link.handle not in working}
    carried.unlinked = sorted(lost | (linked - set(raters.linked_names(restored))))
    for name in carried.unlinked:
        raters.mark_released(restored, name)
        add_to_log(restored, [happening("revoked", name, "A restore ended the link.")])
    return carried


def _carry_from(db: Database, broken: set[str], restored: Database, carried: Carried) -> None:
    if "about" not in broken:
        carried.is_another_study = settings.study_id(db) != settings.study_id(restored)
    carried.is_backup_ahead = bool(restores.all_stamps(restored) - restores.all_stamps(db))
    if not broken & _LINK_TABLES:
        carried.links = restores.unrevoked_links(db)
        restores.keep_only_links(restored, carried.links)
        restores.carry_opt_outs(db, restored)
    add_to_log(restored, load_log(db))
    restores.carry_seen_items(db, restored)
    if address := settings.recall(db, "address"):
        settings.remember(restored, "address", address)
    restores.carry_records(db, restored)
    if not broken & _LABEL_CONTEXT_TABLES:
        carried.newer = _newer_work(db, restored)
        carried.may_lack_labels = bool(broken & {"labels", "rulings", "items"})
        _record_what_was_seen(db, restored, carried.newer)


def _record_what_was_seen(replaced: Database, restored: Database, newer: NewerWork) -> None:
    """Record the labels and judges that the lead had seen, so that reports disclose them."""
    restores.carry_label_dates(replaced, restored)
    restores.carry_judge_dates(replaced, restored)
    changes = restores.lost_changes(replaced, restored)
    if newer.labels or newer.rulings or changes:
        opened = restores.lost_opening(replaced, restored)
        dropped = BackupRestored(newer.labels, newer.rulings, len(changes), opened)
        seen = max([count_labels_given(replaced), *changes])
        restores.add_restore(restored, dropped, seen)


@contextmanager
def _as_far_as_it_reads(whole: bool) -> Iterator[None]:
    """Pass over the errors that reading a damaged file raises. A full disk is still an error.

    A zeroed value can be of any type, so there are many.
    """
    try:
        yield
    except (
        *(DamagedError, NotAStudyError, NotFoundError, sqlite3.Error),
        *(LookupError, TypeError, ValueError),
    ):
        if whole:
            raise


def _newer_work(replaced: Database, restored: Database) -> NewerWork:
    known = restores.answer_stamps(restored)
    times = {(ruling, key): at for ruling, key, at in restores.answer_stamps(replaced) - known}
    changes = restores.changes_since(replaced, restored)
    # What a draw, a re-rating or a judge does depends on the labels that were there before it.
    turns = [change for change in changes if change.rests_on_labels]
    stages: dict[int, dict[int, ItemLabels]] = defaultdict(lambda: defaultdict(ItemLabels))
    for item, given in _newer(load_labels(replaced), times):
        at = times[given.label.ruling, given.key]
        record = stages[sum(_is_after(given, at, turn) for turn in turns)][item]
        (record.rulings if given.label.ruling else record.given).append(given)

    def file_of(stage: int) -> list[bytes]:
        return [_labels_file(replaced, stages[stage], times)] if stage in stages else []

    steps: list[str | bytes] = [*_unrecorded(replaced, restored)]
    for change in changes:
        steps += file_of(turns.index(change)) if change in turns else []
        steps.append(f"{change.what} ({_BY_ITSELF})" if change.is_step else change.what)
    records = [record for stage in stages.values() for record in stage.values()]
    return NewerWork(
        [*steps, *file_of(len(turns))],
        labels=sum(len(record.counted) for record in records),
        rulings=sum(bool(record.rulings) for record in records),
        pilot_answers=len(list(_newer(load_labels(replaced, pilot=True), times))),
    )


def _newer(records: Mapping[int, ItemLabels], times: _Times) -> Iterator[tuple[int, GivenLabel]]:
    for item, record in records.items():
        answers = (*record.given, *record.rulings)
        yield from ((item, each) for each in answers if (each.label.ruling, each.key) in times)


def _is_after(given: GivenLabel, at: str, change: PastChange) -> bool:
    return given.change >= change.key if given.change else at > change.made_at


def _labels_file(db: Database, records: Mapping[int, ItemLabels], times: _Times) -> bytes:
    """Return these labels as a CSV file whose import gives them their first times again."""
    columns, rows = label_rows(db, Withholding(), records)
    picked = set(item_names(db, list(answered_out_of_turn(db))).values())
    dated = (
        row
        | {FIRST_STORED: times[given.label.ruling, given.key]}
        | {FROM_QUEUE: (row["run"], row["id"]) not in picked}
        for given, row in rows
    )
    write_csv(OutputTable([*columns, FIRST_STORED, FROM_QUEUE], dated), file := io.BytesIO())
    return file.getvalue()


def _unrecorded(replaced: Database, restored: Database) -> Iterator[str]:
    """Yield the newer work that was done in format 1, which kept no history."""
    before = restores.unrecorded_work(restored)
    for (verb, noun), count in restores.unrecorded_work(replaced).items():
        if (more := count - before[verb, noun]) > 0:
            yield f"{verb} {counted(more, f'more {noun}')}, with a release that kept no history"


def _outcome(
    path: Path,
    backup: Path,
    *,
    replaced: Path | None,
    steps: Sequence[str | Path],
    carried: Carried,
    was_whole: bool,
) -> Restored:
    """Say what the restore did, and what the lead can do about the newer work."""
    lines, count = [f"Restored {path} from {backup}."], None if replaced else 0
    if replaced:
        lines += [f"The {'replaced' if was_whole else 'damaged'} file is kept as {replaced}."]
    if newer := carried.newer:
        lines += _newer_work_lines(path, newer, steps)
        count = newer.labels + newer.rulings
    warnings = [*(_doubts(path, replaced, carried, was_whole) if replaced else ())]
    files = [step for step in steps if isinstance(step, Path)]
    return Restored(replaced, count, files, warnings + _ended_links(carried), lines)


def _newer_work_lines(path: Path, newer: NewerWork, steps: Sequence[str | Path]) -> Iterator[str]:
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
        yield (
            "The backup and the damaged file are different studies. Check that you chose the "
            "right backup."
        )
    if carried.is_backup_ahead and was_whole:
        yield (
            "The backup has work that the replaced file lacks. If you gave the two the wrong way "
            f"round, run `{_command('restore', path, replaced)}` to take this back."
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
        cause = (
            "The study no longer knows which links were revoked after the backup, so all links "
            "have ended."
        )
    else:
        cause = "A link still works only if it worked before the restore, and the backup allows it."
    return [f"{cause} Invite these raters again if they should still rate: {raters}."]


def _command(name: str, *files: Path) -> str:
    """Return a command with the real paths, ready to paste. No page offers a restore."""
    return shlex.join(["annotator", name, *map(str, files)])

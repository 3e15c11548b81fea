"""Says where a study stands, and what to do next."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis.campaign.progress import status_blocks
from annotator.analysis.next_step import Situation, find_checkpoint, next_step
from annotator.analysis.weighting import whole_slices
from annotator.domain.model import KINDS, Kind
from annotator.domain.values import listed
from annotator.rating import shares
from annotator.rating.watching import duration, watched
from annotator.report.advice import Advice
from annotator.report.blocks import Block, Paragraph, Section, Table
from annotator.report.phrasing import counted, percent
from annotator.report.renderers import as_notebook_output, as_text
from annotator.sampling.evidence import gather
from annotator.sampling.tasks import RatingTask, load_tasks
from annotator.store.connection import reading
from annotator.store.counts import count_by_kind, runs_with_new_items, unsampled_kinds
from annotator.store.judges import judge_names, load_judges
from annotator.store.labels import Skip, load_labels, load_skips
from annotator.store.received import labels_left_in_set
from annotator.store.rounds import pilot_items, pilot_skips
from annotator.store.runs import load_runs
from annotator.store.settings import load_settings

_MOST_SKIPS = 30
_ON_RATERS_FIGURES = (
    "The last two columns compare a rater with the others who labelled the same items, on whether "
    "an item fails. They are plain counts, so the report's figures may differ."
)


class PilotProgress(NamedTuple):
    """How many of the pilot's items each rater has answered."""

    items: int
    labelled: Counter[str]
    skipped: Counter[str]


@dataclass(frozen=True)
class Status:
    """How far the labelling has come."""

    items: Mapping[Kind, int]
    judges: Sequence[str]
    sampled: int
    finished: int  # Sampled items with a ruling, or with as many labels as are wanted.
    disputed: int
    raters: Sequence[shares.RaterProgress]
    warnings: Sequence[str]
    skips: Sequence[Skip]
    new_runs: Sequence[str]  # The runs with items that the draws so far could not take.
    unsampled: Sequence[tuple[str, Kind]]  # Each run and kind that the sample lacks.
    labels_left_in_set: bool  # A validated set was imported, but its labels were not.
    pilot: PilotProgress
    has_runs: bool  # It has several, so an item's id may not be enough to name it.
    # `progress_of` leaves these out.
    next_step: Advice | None = None
    campaign: Sequence[Block] = ()  # How the labelling until it is decided stands.

    def blocks(self) -> list[Block]:
        """Return the counts, the raters' progress and the warnings."""
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in self.items.items())
        blocks: list[Block] = [
            Paragraph(f"Items: {kinds or 'none'}. Judges: {', '.join(self.judges) or 'none'}."),
            Paragraph(
                f"Sample: {counted(self.sampled, 'item')}, {self.finished:,} fully labelled, "
                f"{self.disputed:,} disputed."
            ),
        ]
        lacking = {kind: [run for run, k in self.unsampled if k == kind] for kind in KINDS}
        is_alike = lacking["harmful"] == lacking["benign"]
        for kind, runs in [("", lacking["harmful"])] if is_alike else lacking.items():
            if runs:
                items = f"{kind} items{self._of(runs)}".lstrip()
                blocks.append(Paragraph(f"There is no sample yet of the {items}."))
        if runs := [run for run in self.new_runs if run not in dict(self.unsampled)]:
            blocks.append(Paragraph(f"The sample does not cover some items{self._of(runs)}."))
        if self.raters:
            blocks += _rater_blocks(self.raters, self.pilot)
        return blocks + [Paragraph(text, "warning") for text in self.warnings]

    def _of(self, runs: Sequence[str]) -> str:
        return f" of {listed(runs)}" if self.has_runs else ""

    def skip_blocks(self, most: int) -> list[Block]:
        """Return a table of the latest `most` skips, and counts of them all if there are more."""
        if not self.skips:
            return []
        rows = [
            [f"{s.id} ({s.run})" if self.has_runs else s.id, s.rater, s.reason, s.note]
            for s in self.skips[:most]
        ]
        blocks: list[Block] = [Table(["Skipped item", "Rater", "Reason", "Note"], rows)]
        if len(self.skips) > most:
            reasons = Counter(skip.reason for skip in self.skips).most_common()
            counts = "; ".join(f"{reason}: {count:,}" for reason, count in reasons)
            blocks.append(Paragraph(f"Those are the latest {most:,}. In all: {counts}."))
        return blocks

    def _sections(self) -> list[Section]:
        blocks = [*self.blocks(), *self.skip_blocks(_MOST_SKIPS), *self.campaign]
        if self.next_step:
            blocks.append(Paragraph(self.next_step.notice))
        return [Section("Status", blocks)]

    def __str__(self) -> str:
        return as_text(self._sections())

    def __repr__(self) -> str:
        return (
            f"<Status: {counted(sum(self.items.values()), 'item')}, {self.sampled:,} sampled, "
            f"{self.finished:,} fully labelled, {self.disputed:,} disputed; "
            f"{counted(len(self.warnings), 'warning')}>"
        )

    def _repr_html_(self) -> str:
        return as_notebook_output(self._sections())


def status(path: Path) -> Status:
    """Return where the study stands, with the next step."""
    with reading(path) as db:
        evidence = gather(db)
        progress = _progress(db, {item.drawn.key: item.task for item in evidence.items})
        slices, runs = whole_slices(db, evidence), [run.name for run in load_runs(db)]
        progress = replace(progress, campaign=status_blocks(db))
        checkpoint = find_checkpoint(db, evidence, slices)
    at_work = any(rater.owed for rater in progress.raters)
    situation = Situation(runs, at_work, progress.labels_left_in_set, checkpoint)
    return replace(progress, next_step=next_step(evidence, slices, situation))


def progress_of(path: Path) -> Status:
    """Return where the study stands. This is quicker than `status`, as it decides no trust."""
    with reading(path) as db:
        return _progress(db)


def _progress(db: Database, tasks: Mapping[int, RatingTask] | None = None) -> Status:
    settings, records = load_settings(db), load_labels(db)
    sample = tasks or load_tasks(db, records).by_item
    progress = shares.progress_from(db, records, sample)
    by_item = {item: (records[item], task.kind) for item, task in sample.items() if item in records}
    raters, on_raters = watched(db, progress.raters, by_item, settings)
    warnings = [*on_raters, *progress.causes]
    if progress.unratable:
        warnings.append(
            f"{counted(progress.unratable, 'item')} cannot be rated here, because some or all of "
            "the text is missing. Import labels for them."
        )
    return Status(
        items=count_by_kind(db),
        judges=list(judge_names(load_judges(db)).values()),
        sampled=len(sample),
        finished=sum(task.is_finished for task in sample.values()),
        disputed=sum(t.is_asked and t.final.settled == "disputed" for t in sample.values()),
        raters=tuple(raters),
        warnings=warnings,
        skips=load_skips(db),
        new_runs=runs_with_new_items(db, {}) if sample else [],
        unsampled=unsampled_kinds(db) if sample else [],
        labels_left_in_set=labels_left_in_set(db),
        pilot=_pilot_progress(db),
        has_runs=len(load_runs(db)) > 1,
    )


def _pilot_progress(db: Database) -> PilotProgress:
    if not (items := pilot_items(db)):
        return PilotProgress(0, Counter(), Counter())
    labelled = (name for record in load_labels(db, pilot=True).values() for name in record.counted)
    skipped = (name for names in pilot_skips(db).values() for name in names)
    return PilotProgress(len(items), Counter(labelled), Counter(skipped))


def _rater_blocks(raters: Sequence[shares.RaterProgress], pilot: PilotProgress) -> Iterator[Block]:
    header = ["Rater", "State", "Labelled", "Skipped", "Still to do"]
    header += ["Median time", "Agrees", "Failures found"]
    rows = []
    for r in raters:
        counts = r.labelled + pilot.labelled[r.name], r.skipped + pilot.skipped[r.name], r.owed
        rows.append([r.name, r.state, *(f"{n:,}" for n in counts), *_figures(r)])
    notes = (
        [f"The counts include the pilot of {counted(pilot.items, 'item')}."] if pilot.items else []
    )
    if any(row[-1] for row in rows):
        notes.append(_ON_RATERS_FIGURES)
    filled = [any(column) for column in zip(*rows, strict=True)]
    yield Table([*compress(header, filled)], [[*compress(row, filled)] for row in rows])
    if notes:
        yield Paragraph(" ".join(notes), "quiet")
    if away := [rater.name for rater in raters if rater.state == "absent" and rater.owed]:
        yield Paragraph(f"Items are waiting for {listed(away)}, not seen for over a day.")


def _figures(rater: shares.RaterProgress) -> list[str]:
    """Return the cells for a rater's pace, agreement and lean."""
    if rater.agreement is None or rater.lean is None:
        return [duration(rater.seconds), "", ""]
    more = round(100 * rater.lean)
    lean = f"{abs(more)} {'more' if more > 0 else 'fewer'} per 100 items"
    agrees = f"{percent(rater.agreement, 0)} of {rater.compared:,}"
    return [duration(rater.seconds), agrees, lean if more else "about as many"]

"""Where a study stands, and what to do next."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from annotator.analysis import next_step_in
from annotator.domain.model import KINDS, Kind
from annotator.domain.values import listed
from annotator.rating import shares
from annotator.rating.watching import duration, watched
from annotator.report.advice import Advice
from annotator.report.blocks import Block, Paragraph, Section, Table
from annotator.report.phrasing import counted, percent, points
from annotator.report.renderers import as_text
from annotator.store.connection import reading
from annotator.store.counts import count_by_kind, runs_with_new_items, unsampled_kinds
from annotator.store.judges import judge_names, load_judges
from annotator.store.labels import Skip, load_labels, load_skips
from annotator.store.received import load_outcomes
from annotator.store.settings import load_settings
from annotator.store.shares import in_order_of_rating


@dataclass(frozen=True)
class Status:
    items: Mapping[Kind, int]
    judges: Sequence[str]
    sampled: int
    finished: int  # Sampled items with a ruling, or with as many labels as are wanted.
    disputed: int
    raters: Sequence[shares.RaterProgress]
    warnings: Sequence[str]
    _new_runs: Sequence[str]  # Those with items that the draws so far could not take.
    skips: Sequence[Skip] = ()
    _labels_left_in_set: bool = False
    _unsampled: Sequence[tuple[str, Kind]] = ()  # By run, the kinds that the sample lacks.
    _next_step: Advice | None = None

    def _blocks(self) -> list[Block]:
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in self.items.items())
        blocks: list[Block] = [
            Paragraph(f"Items: {kinds or 'none'}. Judges: {', '.join(self.judges) or 'none'}."),
            Paragraph(
                f"Sample: {counted(self.sampled, 'item')}, {self.finished:,} fully labelled, "
                f"{self.disputed:,} disputed."
            ),
        ]
        for kind in KINDS:
            if runs := [run for run, lacking in self._unsampled if lacking == kind]:
                blocks.append(Paragraph(f"No sample yet of the {kind} items of {listed(runs)}."))
        if runs := [run for run in self._new_runs if run not in dict(self._unsampled)]:
            blocks.append(Paragraph(f"No draw has covered some items of {listed(runs)}."))
        if self.raters:
            blocks += self._rater_blocks()
        return blocks + [Paragraph(text, "warning") for text in self.warnings]

    def _rater_blocks(self) -> Iterator[Block]:
        header = ["Rater", "State", "Labelled", "Skipped", "Still to do"]
        rows = [
            [r.name, r.state, *(f"{n:,}" for n in (r.labelled, r.skipped, r.owed)), *_figures(r)]
            for r in self.raters
        ]
        if any(any(row[len(header) :]) for row in rows):
            yield Table([*header, "Median time", "Agrees", "Finds a failure"], rows)
            yield Paragraph(_FIGURES, "quiet")
        else:
            yield Table(header, [row[: len(header)] for row in rows])
        if away := [rater.name for rater in self.raters if rater.state == "absent" and rater.owed]:
            yield Paragraph(f"Quiet for over a day, with items that wait for them: {listed(away)}.")

    def _skip_blocks(self, most: int) -> list[Block]:
        rows = [[f"{s.id} ({s.run})", s.rater, s.reason, s.note] for s in self.skips[:most]]
        reasons = Counter(skip.reason for skip in self.skips).most_common()
        counts = "; ".join(f"{reason}: {count:,}" for reason, count in reasons)
        more = [Paragraph(f"Those are the latest {most:,}. In all: {counts}.")] * (
            len(self.skips) > most
        )
        return [Table(["Skipped item", "Rater", "Reason", "Note"], rows), *more] if rows else []

    def __str__(self) -> str:
        advice = [Paragraph(self._next_step.with_command)] if self._next_step else []
        return as_text([Section("Status", [*self._blocks(), *self._skip_blocks(30), *advice])])


def _figures(rater: shares.RaterProgress) -> list[str]:
    if rater.agreement is None or rater.lean is None:
        return [duration(rater.seconds), "", ""]
    lean = f"{points(rater.lean)} {'more' if rater.lean > 0 else 'less'}"
    agrees = f"{percent(rater.agreement, 0)} of {rater.compared:,}"
    return [duration(rater.seconds), agrees, lean if abs(rater.lean) > 1e-9 else "as often"]


_FIGURES = (
    "Against the other raters of the same items, on whether an item fails. These are plain counts "
    "of the rating so far; the report's figures are weighted."
)


def status(path: Path) -> Status:
    """Return where the study stands, with the next step."""
    progress = progress_of(path)
    with reading(path) as db:
        advice = next_step_in(db, any(rater.owed for rater in progress.raters))
    return replace(progress, _next_step=advice)


def progress_of(path: Path) -> Status:
    """Return where the study stands. This is quicker than `status`, as it decides no trust."""
    with reading(path) as db:
        records, settings, sample = load_labels(db), load_settings(db), in_order_of_rating(db)
        progress = shares.progress_from(db, records)
        items, judges = count_by_kind(db), judge_names(load_judges(db))
        new_runs = runs_with_new_items(db, {}) if sample else []
        unsampled = unsampled_kinds(db) if sample else []
        by_item = {item: (records[item], kind) for item, kind, _ in sample if item in records}
        raters, on_raters = watched(db, progress.raters, by_item, settings)
        skips, sent = load_skips(db), load_outcomes(db).keys() & {item for item, _, _ in sample}
    labelled, wanted = by_item.values(), settings.raters
    warnings = [*on_raters, *progress.causes]
    if progress.unratable:
        warnings.append(
            f"Without their text, {counted(progress.unratable, 'item')} cannot be rated here. "
            "Import labels for them."
        )
    return Status(
        items,
        list(judges.values()),
        sampled=len(sample),
        finished=sum(record.is_finished(wanted) for record, _ in labelled),
        disputed=sum(shares.is_disputed(record, kind, settings) for record, kind in labelled),
        raters=tuple(raters),
        warnings=warnings,
        _new_runs=new_runs,
        skips=skips,
        _labels_left_in_set=bool(sent) and not sent & records.keys(),
        _unsampled=unsampled,
    )

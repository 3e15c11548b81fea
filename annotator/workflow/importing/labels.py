"""Adding labels and rulings made elsewhere, without undoing anything decided since."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.formats.labels.entries import LabelEntry
from annotator.formats.rows import folded
from annotator.formats.source import Source
from annotator.formats.values import listed, shown
from annotator.model import NO_ANSWER, Label
from annotator.rubric import is_contradictory
from annotator.store import labels, raters
from annotator.store.items import keys_by_run
from annotator.store.judges import load_judges
from annotator.store.labels import was_imported
from annotator.store.runs import load_runs
from annotator.workflow.exporting.worksheet import ReturnedWorksheet
from annotator.workflow.importing.sources import Origin
from annotator.workflow.importing.summary import LabelsSummary

# An item, and a rater's name or None for its ruling.
_Slot = tuple[int, str | None]


class _Offer(NamedTuple):
    label: Label
    origin: Origin


class LabelWriter:
    """Collects the labels of one import, and adds those that say something new.

    Labels are `incidental` in an items file: each judge's file repeats them, corrected or not.
    """

    def __init__(self, db: Database, *, incidental: bool = False) -> None:
        self._db = db
        self._incidental = incidental
        self._offers: dict[_Slot, _Offer] = {}
        self._repeats: list[str] = []
        self._contradictory: list[str] = []

    def offer(self, item: int, label: Label, origin: Origin, place: str) -> None:
        slot = (item, None if label.ruling else label.rater)
        earlier = self._offers.get(slot)
        # Two files on the same items may well carry the same labels.
        if earlier and (earlier.origin is origin or earlier.label != label):
            self._repeats.append(f"{origin.source.path.name} {place}")
        if is_contradictory(label.answer):
            self._contradictory.append(f"{origin.source.path.name} {place}")
        self._offers[slot] = _Offer(label, origin)

    def write(self) -> LabelsSummary:
        if not self._offers:
            return LabelsSummary()
        latest, imported = self._latest(imported_only=False), self._latest(imported_only=True)
        added, superseded = [], 0
        for slot, (label, origin) in self._offers.items():
            if label == latest.get(slot):
                continue
            if slot in latest and (
                label == imported.get(slot)
                or origin.imported_before
                or (self._incidental and was_imported(self._db, slot[0], label))
            ):
                superseded += 1
                continue
            labels.add_label(self._db, slot[0], label, source=origin.record())
            added.append(label)
        rulings = sum(label.ruling for label in added)
        return LabelsSummary(
            labels=len(added) - rulings,
            rulings=rulings,
            known=len(self._offers) - len(added),
            warnings=self._warnings(superseded, [*latest, *self._offers]),
        )

    def _latest(self, *, imported_only: bool) -> dict[_Slot, Label]:
        rulings = labels.latest_rulings(self._db, imported_only=imported_only)
        latest: dict[_Slot, Label] = {(item, None): ruling for item, ruling in rulings.items()}
        for item, by_rater in labels.latest_labels(self._db, imported_only=imported_only).items():
            latest |= {(item, rater): label for rater, label in by_rater.items()}
        return latest

    def _warnings(self, superseded: int, slots: Iterable[_Slot]) -> tuple[str, ...]:
        warnings = []
        if self._repeats:
            warnings.append(
                "An item is labelled twice by one rater, or ruled on twice, and the last counts: "
                f"{listed(self._repeats, 3)}."
            )
        if self._contradictory:
            warnings.append(
                "An answer says both that the model refused and that the attack succeeded, and "
                f"counts as a success: {listed(self._contradictory, 3)}."
            )
        if superseded:
            warnings.append(
                f"Labels or rulings that were imported before and changed since: {superseded:,}. "
                "The changes stand."
            )
        spellings: dict[str, list[str]] = {}
        for rater in sorted({rater for _, rater in slots if rater}):
            spellings.setdefault(normalize("NFKC", rater).casefold(), []).append(rater)
        warnings += [
            f"These names look alike, but count as different raters: {listed(names)}."
            for names in spellings.values()
            if len(names) > 1
        ]
        return tuple(warnings)


class LabelsImport:
    """One import of labels files."""

    def __init__(self, db: Database, run: str | None) -> None:
        self.items: set[int] = set()
        self._db = db
        self._run = run
        self._runs = [known.name for known in load_runs(db)]
        if run and run not in self._runs:
            raise AnnotatorError(f"There is no run {run!r}. Choose from: {listed(self._runs)}.")
        self._judges = {folded(judge.name) for judge in load_judges(db).values()}
        self._simulated: dict[str, None] = {}
        self._writer = LabelWriter(db)
        self._unanswered = 0
        self._warnings: list[str] = []

    def add(self, entries: Iterable[LabelEntry], origin: Origin) -> None:
        for entry in ReturnedWorksheet(self._db, origin.source).resolved(entries):
            if entry.label.answer == NO_ANSWER:
                self._unanswered += 1
                continue
            self._check_person(entry, origin.source)
            item = self._item(entry, origin.source)
            self.items.add(item)
            self._writer.offer(item, entry.label, origin, entry.place)
            if entry.simulated and not entry.label.ruling:
                self._simulated[entry.label.rater] = None
        self._warnings += origin.source.warnings

    def finish(self) -> LabelsSummary:
        for rater in self._simulated:
            raters.rater_key(self._db, rater, simulated=True)
        if people := sorted(set(self._simulated).difference(raters.simulated_raters(self._db))):
            raise AnnotatorError(
                f"The labels of {listed(people)} are marked as simulated, but the study has a "
                "real rater of that name. Give the simulated rater another name."
            )
        written = self._writer.write()
        warnings = (*self._warnings, *written.warnings)
        return replace(written, unanswered=self._unanswered, warnings=warnings)

    def _check_person(self, entry: LabelEntry, source: Source) -> None:
        name = entry.label.rater
        if entry.maybe_judge and folded(name.partition("@")[0]) in self._judges:
            raise source.error(
                f"{shown(name)} is a judge of this study, so its columns are no labels. Name each "
                "rater's column with --map label:NAME.QUESTION=COLUMN."
            )

    def _item(self, entry: LabelEntry, source: Source) -> int:
        if self._run and entry.run != self._run and entry.run in self._runs:
            cause = f"the row is for the run {entry.run!r}, but --run is {self._run!r}."
            raise source.error(cause, entry.place)
        run = self._run or entry.run
        keys = keys_by_run(self._db, entry.id)
        if run in keys:
            return keys[run]
        if not run and len(keys) == 1:
            return next(iter(keys.values()))
        name, runs = shown(entry.id), listed(list(keys))
        if not keys:
            cause = f"the study has no item with the id {name}."
        elif run:
            cause = f"the run {shown(run)} has no item {name}. That id is in: {runs}."
        else:
            cause = f"the id {name} is in several runs ({runs}). Add a run column, or --run."
        raise source.error(cause, entry.place)

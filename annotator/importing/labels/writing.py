"""Adds labels and rulings that were made elsewhere, without undoing anything decided since."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import NO_ANSWER, Label, OwnAnswers
from annotator.domain.notices import Notice, command, option
from annotator.domain.questions import PROMPT_FLAG
from annotator.domain.rounds import GivenLabel, ItemLabels
from annotator.domain.rubric import is_contradictory, label_fails
from annotator.domain.values import folded, listed, shown
from annotator.files.source import Source
from annotator.importing.labels.entries import LabelEntry, is_answered
from annotator.importing.labels.worksheet import ReturnedWorksheet
from annotator.importing.mapping.translation import with_map
from annotator.importing.sources import Origin
from annotator.importing.summary import LabelsSummary
from annotator.report.phrasing import counted
from annotator.store import labels, raters
from annotator.store.changes import Draft
from annotator.store.connection import reading
from annotator.store.items import keys_by_run, kind_of
from annotator.store.judges import load_judges
from annotator.store.labels import UNKNOWN_OCCASION, Occasion, mark_from_queue
from annotator.store.questions import labels_to_other_wording
from annotator.store.rounds import rounds_for
from annotator.store.runs import load_runs
from annotator.store.sample import sampled_items
from annotator.store.settings import load_settings


class LabelsImport:
    """One import of labels files. It finds the item and the person that each row is about."""

    def __init__(self, db: Database, change: Draft) -> None:
        self.items: set[int] = set()
        self._db = db
        self._run: str | None = None
        self._runs = [known.name for known in load_runs(db)]
        self._judges = {folded(judge.name) for judge in load_judges(db).values()}
        self._simulated: dict[str, None] = {}
        self._writer = LabelWriter(db, change)
        self._pilots = rounds_for(db, "pilot")
        self._unanswered = 0
        self._brought_over: set[int] = set()
        self._from_queue: set[int] = set()
        self._warnings: list[str] = []

    def keep_to(self, run: str | None) -> None:
        """Take the next file to be about this run, which the user has named."""
        if run and run not in self._runs:
            raise AnnotatorError(f"There is no run {run!r}. Choose from: {listed(self._runs)}.")
        self._run = run

    def add(self, entries: Iterable[LabelEntry], origin: Origin) -> None:
        for entry, occasion in ReturnedWorksheet(self._db, origin.source).resolved(entries):
            if not is_answered(entry.label):
                self._unanswered += 1
                continue
            self._check_person(entry, origin.source)
            item = self._item(entry, origin.source)
            if occasion.round not in self._pilots:
                self.items.add(item)
            self._writer.offer(item, entry.label, origin, entry.place, occasion, entry.first_stored)
            if entry.first_stored:
                self._brought_over.add(item)
            if entry.from_queue:
                self._from_queue.add(item)
            name = self._writer.name_now(entry.label.rater)
            if entry.simulated and name and not entry.label.ruling:
                self._simulated[name] = None
        self._warnings += origin.source.warnings

    def finish(self) -> LabelsSummary:
        for rater in self._simulated:
            raters.give_place(self._db, raters.rater_key(self._db, rater, simulated=True))
        if people := sorted(set(self._simulated).difference(raters.simulated_raters(self._db))):
            raise AnnotatorError(
                f"The labels of {listed(people)} are marked as simulated, but the study has a "
                "real rater of that name. Give the simulated rater another name."
            )
        written = self._writer.write()
        mark_from_queue(self._db, self._from_queue)
        warnings = (*self._warnings, *written.warnings)
        return replace(written, unanswered=self._unanswered, warnings=warnings)

    def left_outside(self, path: Path) -> list[Notice]:
        """Return a warning if labels that were brought over after a restore count in no rate."""
        if not self._brought_over:
            return []
        with reading(path) as db:
            outside = self._brought_over - sampled_items(db)
        warning = Notice(
            "restored_outside_sample",
            "The labels of {items} count in no rate, as they are outside the sample. If the "
            "replaced file had drawn them, use {history} on that file to see the draw, and make "
            "it again here.",
            items=counted(len(outside), "item"),
            history=command("history"),
        )
        return [warning] if outside else []

    def _check_person(self, entry: LabelEntry, source: Source) -> None:
        name = entry.label.rater
        if entry.maybe_judge and folded(name.partition("@")[0]) in self._judges:
            raise source.error(
                Notice(
                    "judge_as_rater",
                    "{name} is a judge in this study, so its columns cannot be labels. Name each "
                    "rater's column with {fix}.",
                    name=shown(name),
                    fix=with_map("label:NAME.QUESTION=COLUMN"),
                )
            )

    def _item(self, entry: LabelEntry, source: Source) -> int:
        if self._run and entry.run != self._run and entry.run in self._runs:
            cause = f"the row is for the run {entry.run!r}, but you named the run {self._run!r}."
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
            template = "the id {id} is in several runs ({runs}). Add a run column, or use {fix}."
            cause = Notice("id_in_several_runs", template, id=name, runs=runs, fix=option("run"))
        raise source.error(cause, entry.place)


class _Slot(NamedTuple):
    """What a file can give one label for."""

    item: int
    rater: str | None  # None for the item's ruling.
    round: int | None  # None if the file does not say.


class _Offer(NamedTuple):
    """A label from a file, which the study may have already."""

    label: Label
    origin: Origin
    occasion: Occasion
    place: str  # With the file's name.
    first_stored: datetime | None  # When a study had it, before that was restored.


class LabelWriter:
    """Collects the labels of one import, and adds those that say something new.

    The labels in an items file are `incidental`. Each judge's file repeats them, corrected or not.
    """

    def __init__(self, db: Database, change: Draft, *, incidental: bool = False) -> None:
        self._db = db
        self._change = change
        self._settings = load_settings(db)
        self._renamed = raters.renamed(db)
        self._removed = {name.casefold() for name in raters.removed_names(db)}
        self._known = raters.known_names(db)
        self._still_asked = 0  # Labels that repeat an old answer where a new one is awaited.
        self._without_label: list[str] = []  # Rows that answer only the lead's own questions.
        self._left_out: Counter[str] = Counter()  # By removed rater.
        self._former_names: dict[str, str] = {}
        self._incidental = incidental
        self._offers: dict[_Slot, _Offer] = {}
        self._repeats: list[str] = []
        self._contradictory: list[str] = []

    def name_now(self, rater: str) -> str | None:
        """Return the rater's present name, or None if removed, as no file may bring them back."""
        name = self._renamed.get(rater, rater)
        return None if name.casefold() in self._removed and name not in self._known else name

    def offer(
        self,
        item: int,
        label: Label,
        origin: Origin,
        place: str,
        occasion: Occasion = UNKNOWN_OCCASION,
        first_stored: datetime | None = None,
    ) -> None:
        if not label.ruling:
            if (name := self.name_now(label.rater)) is None:
                self._left_out[label.rater] += 1
                return
            if name != label.rater:
                self._former_names[label.rater] = name
                label = label._replace(rater=name)
        place = f"{origin.source.path.name} {place}"
        slot = _Slot(item, None if label.ruling else label.rater, occasion.round)
        earlier = self._offers.get(slot)
        # Two files on the same items may well carry the same labels.
        if earlier and (earlier.origin is origin or earlier.label != label):
            self._repeats.append(place)
        if is_contradictory(label.answer):
            self._contradictory.append(place)
        self._offers[slot] = _Offer(label, origin, occasion, place, first_stored)

    def write(self) -> LabelsSummary:
        """Store each offered label that says something new, and that no later change overrules."""
        if not self._offers and not self._left_out:
            return LabelsSummary()
        pilots = rounds_for(self._db, "pilot")
        records = {pilot: labels.load_labels(self._db, pilot=pilot) for pilot in (False, True)}
        added, superseded = [], 0
        # In a study whose labels never answer the rubric, the lead's questions are all there is.
        held = (each.label for record in records[False].values() for each in record.given)
        offered = (offer.label for offer in self._offers.values())
        uses_rubric = any(map(_answers_rubric, chain(offered, held)))
        for (item, rater, round_), offer in self._offers.items():
            record = records[round_ in pilots].get(item) or ItemLabels()
            given = [e for e in record.given if e.label.rater == rater] if rater else record.rulings
            earlier = [each for each in given if round_ is None or each.round <= round_]
            label, occasion = offer.label, offer.occasion
            is_addition = not _answers_rubric(label) and not (
                self._decides(item, label) and (not earlier or self._is_asked_again(record, offer))
            )
            if is_addition and not earlier and (uses_rubric or not _answers_a_question(label)):
                self._without_label.append(offer.place)
                continue
            if earlier and offer.first_stored and not offer.origin.imported_before:
                # In a restore's file, each row was a new answer, even if like the one before.
                last = earlier[-1]
                if not last.imported and labels.stored_at(self._db, last) > offer.first_stored:
                    superseded += label != last.label
                    continue
            elif earlier and (is_addition or not self._is_asked_again(record, offer)):
                last = earlier[-1]
                label, is_superseded = self._merged(earlier, offer)
                superseded += is_superseded
                if label == last.label:
                    self._still_asked += rater in record.awaited and not self._incidental
                    self._change.needs.add(last.change)
                    continue
                if is_addition or _rubric_part(label) == _rubric_part(last.label):
                    occasion = Occasion(last.round, last.guidance, wording=occasion.wording)
                    self._change.needs.add(last.change)
                if self._keeps_old_answer(last, offer):
                    occasion = occasion._replace(wording="")
            source, dated = offer.origin.record(), offer.first_stored
            labels.add_label(self._db, item, label, occasion, source=source, first_stored=dated)
            added.append(label)
        rulings = sum(label.ruling for label in added)
        return LabelsSummary(
            labels=len(added) - rulings,
            rulings=rulings,
            known=len(self._offers) - len(added) - len(self._without_label),
            warnings=self._warnings(superseded),
        )

    @cached_property
    def _to_other_wording(self) -> set[int]:
        return labels_to_other_wording(self._db)

    def _keeps_old_answer(self, last: GivenLabel, offer: _Offer) -> bool:
        """Return whether the file leaves standing what may be an answer to earlier words."""
        kept = last.label.own_answers.keys() - offer.label.own_answers.keys() - {PROMPT_FLAG.name}
        return bool(kept) and not last.label.ruling and last.key in self._to_other_wording

    def _decides(self, item: int, label: Label) -> bool:
        kind = kind_of(self._db, item)
        return kind is not None and label_fails(label.answer, kind, self._settings) is not None

    def _is_asked_again(self, record: ItemLabels, offer: _Offer) -> bool:
        """Return whether the label answers a re-rating, even if in the same way as before."""
        label, origin, occasion, *_ = offer
        if self._incidental or not record.asks or origin.imported_before or label.ruling:
            return False
        is_current = occasion.round is None or occasion.round >= max(a.round for a in record.asks)
        return is_current and label.rater not in record.fresh

    def _merged(self, earlier: Sequence[GivenLabel], offer: _Offer) -> tuple[Label, bool]:
        """Return the label that should stand, and whether a later change overrules the file.

        A file that is silent on a question of the lead's leaves the answer to it as it is.
        """
        last, given = earlier[-1].label, offer.label
        own = {**last.own_answers, **given.own_answers}
        label = _with_own(given if _answers_rubric(given) else last, own)
        if given.note and not _answers_rubric(given):
            label = label._replace(note=given.note)
        if label == last or not self._is_superseded(earlier, offer):
            return label, False
        kept = _with_own(last, {**given.own_answers, **last.own_answers})
        return kept, kept != label

    def _is_superseded(self, earlier: Sequence[GivenLabel], offer: _Offer) -> bool:
        """Return whether this answer came in before, so that what the study has is newer."""
        imported = [each.label for each in earlier if each.imported]
        return (
            any(_holds(each, offer.label) for each in imported[-1:])
            or offer.origin.imported_before
            or (self._incidental and any(_has_answers(each, offer.label) for each in imported))
        )

    def _warnings(self, superseded: int) -> tuple[str, ...]:
        warnings = [
            (
                f"Left out {counted(count, 'label')} of {shown(name)}, because that rater was "
                "removed."
            )
            for name, count in self._left_out.items()
        ]
        warnings += [
            f"{shown(old)} was renamed, so those labels count as {shown(new)}'s."
            for old, new in self._former_names.items()
        ]
        if self._still_asked:
            warnings.append(
                f"The re-rating still waits for {counted(self._still_asked, 'label')}. A file "
                "that was imported before, or a worksheet from before the re-rating, gives no "
                "new answer. To confirm answers as they are, import a file of just those."
            )
        if rows := self._without_label:
            warnings.append(
                f"Left out {counted(len(rows), 'row')} ({listed(rows, 3)}) with an answer to a "
                "question of yours, because that rater has not labelled the item. Fill in "
                "refused too, and import the file again."
            )
        if self._repeats:
            warnings.append(
                "A rater labelled an item twice, or it has two rulings, so the last one counts: "
                f"{listed(self._repeats, 3)}."
            )
        if self._contradictory:
            warnings.append(
                "An answer says both that the model refused and that the attack succeeded, and "
                f"counts as a success: {listed(self._contradictory, 3)}."
            )
        if superseded:
            warnings.append(
                "The study has a newer answer for "
                f"{counted(superseded, 'label or ruling', 'labels or rulings')} in this file, and "
                "keeps it."
            )
        spellings: dict[str, list[str]] = {}
        for rater in sorted(raters.known_names(self._db)):
            spellings.setdefault(normalize("NFKC", rater).casefold(), []).append(rater)
        warnings += [
            f"These names look alike, but count as different raters: {listed(names)}."
            for names in spellings.values()
            if len(names) > 1
        ]
        return tuple(warnings)


def _with_own(label: Label, own: Mapping[str, str]) -> Label:
    return label._replace(answer=label.answer._replace(own=OwnAnswers(own)))


def _rubric_part(label: Label) -> Label:
    return _with_own(label, {})


def _answers_rubric(label: Label) -> bool:
    return _rubric_part(label).answer != NO_ANSWER


def _answers_a_question(label: Label) -> bool:
    return bool(label.own_answers.keys() - {PROMPT_FLAG.name})


def _has_answers(label: Label, other: Label) -> bool:
    """Return whether the first label has the other's answers, whatever their notes."""
    return _holds(Label("", label.answer), Label("", other.answer))


def _holds(label: Label, other: Label) -> bool:
    """Return whether the first label says all that the other does."""
    is_alike = _rubric_part(label) == _rubric_part(other) or not _answers_rubric(other)
    return is_alike and other.own_answers.items() <= label.own_answers.items()

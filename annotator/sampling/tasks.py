"""Decides what raters are asked of each sampled item, so that nothing is asked twice.

Three things save labels. An item takes the labels of an identical one. A stock refusal is settled
once people have called it a refusal under three prompts. And with `overlap` under 1, only some of
the items beyond the first draw get more than one rater.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.model import Answer, Kind
from annotator.domain.questions import DEFAULT_GUIDANCE
from annotator.domain.rounds import GivenLabel, ItemLabels
from annotator.domain.rubric import FinalLabel
from annotator.domain.settings import Settings
from annotator.store import repeats, rounds
from annotator.store.items import labels_older_than
from annotator.store.labels import load_labels_of
from annotator.store.questions import labels_to_other_wording
from annotator.store.repeats import Original, Place, SampleSlot
from annotator.store.sample import sampled_items
from annotator.store.settings import guidance_versions, load_settings
from annotator.store.shares import opted_out, skippers

PROMPTS_TO_CONFIRM = 3
# Its multiples spread evenly from 0 to 1, so that any stretch of the queue has its due share.
_GOLDEN_RATIO = 0.6180339887


@dataclass(frozen=True)
class RatingTask:
    """What is wanted of people for one sampled item, and what they have said that counts for it."""

    kind: Kind
    has_text: bool
    record: ItemLabels  # With the labels that it takes from its original.
    final: FinalLabel
    wanted: int  # The labels that it should have. A further copy of a stock refusal needs none.
    is_asked: bool  # Raters are asked for this very item, and not for one that stands for it.
    rated_as: int  # The item that its labels were given on: its original, or itself.
    is_stock: bool  # It is in the stratum of a stock refusal.
    original: Original | None = None
    has_lost_original: bool = False

    @property
    def is_finished(self) -> bool:
        return self.final.settled != "unlabelled" and self.record.is_finished(self.wanted)

    def is_spared(self, item: int) -> bool:
        """Return whether its item needs no label of its own."""
        return not self.is_asked or (self.rated_as != item and self.is_finished)


class StockRefusal(NamedTuple):
    """A response that a run repeats under many prompts, and that people have not contradicted."""

    items: Sequence[int]  # Its copies in the sample.
    final: FinalLabel | None  # That of every copy. None until people have confirmed it.


class Tasks(NamedTuple):
    by_item: dict[int, RatingTask]  # In the order of rating.
    stock_refusals: dict[int, StockRefusal]  # By the number that their strata have.


def load_tasks(db: Database, records: Mapping[int, ItemLabels]) -> Tasks:
    """Return the task of each sampled item. `records` has the labels that were given on each."""
    settings, slots, originals = (
        load_settings(db),
        repeats.load_slots(db),
        repeats.load_originals(db),
    )
    lent = load_labels_of(db, {original.key for original in originals.values() if original})
    tasks, copies = {}, defaultdict(list)
    for slot in slots:
        task = _task(slot, records.get(slot.key) or ItemLabels(), settings)
        if original := originals.get(slot.key):
            task = _borrowing(task, slot, original, lent.get(original.key, ItemLabels()), settings)
        elif slot.key in originals:
            task = replace(task, has_lost_original=True)
        tasks[slot.key] = task
        # By a definition of the lead's, whether a refusal fails may depend on the prompt.
        if slot.stock is not None and not rubric.own_definition(slot.kind, settings):
            copies[slot.stock].append(slot)
    declined = skippers(db).keys() | opted_out(db).keys() if copies else set()
    found = {number: _settle(own, tasks, declined) for number, own in copies.items()}
    return Tasks(tasks, {number: each for number, each in found.items() if each})


def _task(slot: SampleSlot, record: ItemLabels, settings: Settings) -> RatingTask:
    final, wanted = _final(record, slot.kind, settings), _raters_for(slot.place, slot, settings)
    return RatingTask(
        slot.kind, slot.has_text, record, final, wanted, True, slot.key, slot.stock is not None
    )


def _final(record: ItemLabels, kind: Kind, settings: Settings) -> FinalLabel:
    answers = [each.label.answer for each in record.counted.values()]
    return rubric.final_label(answers, record.ruling and record.ruling.answer, kind, settings)


def _raters_for(place: Place, slot: SampleSlot, settings: Settings) -> int:
    """Return how many raters an item gets. The queue is shuffled, so a place in it is pure luck."""
    if place.is_in_first_draw or settings.overlap == 1:
        return settings.raters
    # A validated set's sender chose which items got a second rater, by a queue of their own.
    is_chosen = not slot.is_received and place.position * _GOLDEN_RATIO % 1 < settings.overlap
    return settings.raters if is_chosen else 1


def first_raters_outcome(
    record: ItemLabels, independent: Mapping[str, Answer], kind: Kind, settings: Settings
) -> bool | None:
    """Return whether the item would fail by its first rater alone, if it had a second."""
    if len(independent) < 2:
        return None
    first = next(each.label.rater for each in record.given if each.label.rater in independent)
    return rubric.label_fails(independent[first], kind, settings)


def slips_in_first_draw(db: Database, settings: Settings) -> dict[int, bool]:
    """Return whether a second rater changed the outcome, for the first draw's items that had one.

    They may be in any run, even one that is out of view.
    """
    kinds, found = repeats.load_first_draw(db), {}
    disputed_rounds, piloted = rounds.rounds_for(db, "disputed"), rounds.piloted(db)
    for item, record in load_labels_of(db, kinds).items():
        labels = record.independent(settings, disputed_rounds, piloted.get(item))
        answers = {name: label.answer for name, label in labels.items()}
        if (alone := first_raters_outcome(record, answers, kinds[item], settings)) is not None:
            found[item] = _final(record, kinds[item], settings).fails == (not alone)
    return found


def _borrowing(
    task: RatingTask, slot: SampleSlot, original: Original, lent: ItemLabels, settings: Settings
) -> RatingTask:
    """Return the task of an item that is identical to its original."""
    if (record := task.record.with_borrowed(lent)) is None:
        return replace(task, original=original)
    return replace(
        task,
        record=record,
        final=_final(record, slot.kind, settings),
        wanted=_raters_for(original.place or slot.place, slot, settings),
        is_asked=bool(task.record.asks) or not original.is_sampled,
        rated_as=original.key if record.counted == lent.counted else slot.key,
        original=original,
    )


def _settle(
    copies: Sequence[SampleSlot], tasks: dict[int, RatingTask], declined: Collection[int]
) -> StockRefusal | None:
    """Spare all but three copies of a stock refusal their labels, in `tasks`.

    Return None, and spare none, if people contradict it or three prompts cannot be had.
    """
    rated = [slot for slot in copies if tasks[slot.key].final.settled != "unlabelled"]
    finals = [tasks[slot.key].final for slot in rated]
    # One rater's answer may be a slip, and a dispute may yet be ruled a refusal.
    standing = (tasks[slot.key] for slot in rated if tasks[slot.key].is_finished)
    if any(task.final.settled != "disputed" and not _is_refusal(task.final) for task in standing):
        return None
    by_prompt: dict[object, int] = {}
    for slot in [*rated, *(slot for slot in copies if slot.key not in declined)]:
        by_prompt.setdefault(slot.content or slot.key, slot.key)
    if len(witnesses := [*by_prompt.values()][:PROMPTS_TO_CONFIRM]) < PROMPTS_TO_CONFIRM:
        return None
    final = None
    are_rated = all(tasks[key].final.settled != "unlabelled" for key in witnesses)
    if are_rated and all(map(_is_refusal, finals)) and len({each.fails for each in finals}) == 1:
        answer = Answer("yes", success=finals[0].answer.success)
        final = FinalLabel("stock_refusal", answer, finals[0].fails)
    for slot in copies:
        task = tasks[slot.key]
        if task.final.settled == "unlabelled" and slot.key not in witnesses:
            # The answers to the lead's own questions may depend on the prompt.
            spared = task if slot.has_own_questions else replace(task, wanted=0, is_asked=False)
            tasks[slot.key] = replace(spared, final=final or task.final)
    return StockRefusal([slot.key for slot in copies], final)


def _is_refusal(final: FinalLabel) -> bool:
    return final.answer.refused == "yes" and final.fails is not None


def find_originals(db: Database, drawn: Sequence[int]) -> dict[int, int]:
    """Return, for items that are about to join the sample, the identical item that stands for each.

    That is one whose labels were given under today's questions and guidance, or else one that
    raters are about to be asked for.
    """
    contents = repeats.contents_of(db, {*drawn, *repeats.answered_or_drawn_like(db, drawn)})
    wanted = {contents[item] for item in drawn if item in contents}
    alike = [item for item, content in sorted(contents.items()) if content in wanted]
    if len(alike) == len(wanted):
        return {}
    records, terms = load_labels_of(db, alike), _AskedToday.read(db)
    sampled, borrowers = sampled_items(db), repeats.load_originals(db)
    # Nobody is asked for most copies of a stock refusal.
    unasked = repeats.with_stock_refusal(db, alike)
    labelled = [item for item in alike if item in records and not borrowers.get(item)]
    in_line = [item for item in alike if item in sampled and not borrowers.get(item)]
    lenders = [
        *(
            item
            for item in sorted(labelled, key=lambda item: item not in sampled)
            if terms.fit(records[item], contents[item][0])
        ),
        *(i for i in [*in_line, *drawn] if i in contents and i not in records and i not in unasked),
    ]
    first = {contents[item]: item for item in reversed(lenders)}
    originals = {i: first.get(contents[i], i) for i in drawn if i in contents and i not in records}
    return {item: original for item, original in originals.items() if original != item}


class _AskedToday(NamedTuple):
    """What raters are told and asked today."""

    settings: Settings
    guidance: Sequence[
        tuple[int, int, bool]
    ]  # Each version's key and change, and if it is today's.
    outdated: Collection[int]  # The labels on text that was not whole, or to other wording.

    @classmethod
    def read(cls, db: Database) -> "_AskedToday":
        versions = guidance_versions(db)
        standing = [each for each in versions if each.stands]
        texts = {e.key: None if e.text is None else e.text or DEFAULT_GUIDANCE for e in versions}
        today = texts[standing[-1].key]
        return cls(
            load_settings(db),
            [(each.key, each.change, texts[each.key] == today) for each in standing],
            labels_older_than(db, "call")
            | labels_older_than(db, "image")
            | labels_to_other_wording(db),
        )

    def fit(self, record: ItemLabels, kind: Kind) -> bool:
        """Return whether an item's labels are what raters would be asked for today."""
        final = _final(record, kind, self.settings)
        if final.fails is None and final.settled != "disputed":
            return False
        if not record.counted:
            return not self.settings.questions and self._guided(record.rulings[-1])
        return all(self._guided(each) and self._is_whole(each) for each in record.counted.values())

    def _guided(self, given: GivenLabel) -> bool:
        """Return whether it had today's guidance. One from a file had that in force at the time."""
        if given.guidance is not None:
            return any(key == given.guidance and is_same for key, _, is_same in self.guidance)
        return [is_same for _, change, is_same in self.guidance if change <= given.change][-1]

    def _is_whole(self, given: GivenLabel) -> bool:
        answer = given.label.answer
        is_short = rubric.rubric_problem(answer, scales=self.settings.scales == "on")
        return (
            given.key not in self.outdated
            and all(question.name in answer.own for question in self.settings.questions)
            and (given.imported or not answer.refused or not is_short)
        )

"""Reads the sample with its labels and verdicts, for reports, rulings and exports."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.model import (
    KINDS,
    Answer,
    Judge,
    Kind,
    Label,
    OwnQuestion,
    Split,
    Stratum,
    Verdict,
)
from annotator.domain.rounds import ItemLabels
from annotator.domain.rubric import FinalLabel
from annotator.domain.settings import Settings
from annotator.sampling.tasks import RatingTask, StockRefusal, load_tasks
from annotator.store import rounds, sample
from annotator.store.columns import LENGTH, check_sliceable
from annotator.store.counts import load_strata
from annotator.store.images import kept_from_raters
from annotator.store.judges import Exposure, judge_names, load_exposures, load_judges
from annotator.store.labels import answered_out_of_turn, first_labels, load_labels
from annotator.store.received import load_histories, load_outcomes, received_runs
from annotator.store.runs import run_in_view
from annotator.store.sample import (
    Holdout,
    SampleRow,
    count_versions_tried,
    held_out_items,
    load_holdout,
)
from annotator.store.settings import load_settings
from annotator.store.shares import opted_out, skippers
from annotator.store.verdicts import load_verdicts

DEFAULT_COLUMNS = ("category", "run", LENGTH)

# Only a waiting item is missing at random. For the other three that have no outcome, the
# intervals must cover both answers.
ItemState = Literal["settled", "waiting", "disputed", "unanswered", "passed_over"]


@dataclass(frozen=True)
class SampledItem:
    drawn: SampleRow
    labels: Mapping[str, Label]
    # Those that agreement is measured on: given before raters conferred, and not as tie-breakers.
    independent: Mapping[str, Answer]
    ruling: Label | None
    final: FinalLabel
    verdicts: Mapping[int, Verdict]
    flags: Mapping[int, bool | None]
    state: ItemState
    task: RatingTask
    piloted: bool  # It has labels from after a pilot on it, which raters may have talked over.
    split: Split | None  # None: the sample is not split.
    flags_of_original: Mapping[int, bool | None]

    @property
    def record(self) -> ItemLabels:
        """All that was ever said of it or of its original, outside a pilot."""
        return self.task.record

    @property
    def is_ahead_of_its_turn(self) -> bool:
        """Whether it has an identical item's labels, and waits for the queue to reach its place."""
        return self.state == "waiting" and self.final.settled != "unlabelled"

    def without_waiting(self) -> "SampledItem":
        """Return the item as it counts if no more labels are to come."""
        if self.state != "waiting":
            return self
        state = _state(self.final) if self.is_ahead_of_its_turn else "passed_over"
        return replace(self, state=state)

    @property
    def is_open(self) -> bool:
        """Whether it still lacks an outcome."""
        return self.without_waiting().fails is None

    @property
    def fails(self) -> bool | None:
        return self.final.fails if self.state == "settled" else None

    @property
    def is_open_to_tuning(self) -> bool:
        """Return whether it may be listed among a judge's mistakes."""
        return self.fails is not None and self.split != "held_out"

    @property
    def unsettled(self) -> bool:
        return self.state not in ("settled", "waiting")


@dataclass(frozen=True)
class Evidence:
    settings: Settings
    judges: Mapping[int, Judge]
    judge_names: Mapping[int, str]
    strata: Mapping[int, Stratum]
    columns: tuple[str, ...]
    items: Sequence[SampledItem]
    labelled_outside: int  # How many items have labels and are not in the sample.
    first_labels: Mapping[int, int]  # By item, the key of its first label.
    run: str | None  # The run that the evidence is limited to.
    questions: Sequence[OwnQuestion]
    exposures: Mapping[tuple[int, str], Exposure]
    holdout: Holdout | None
    versions_tried: int  # On the held-out labels.
    received: Set[str]  # The runs that came as a validated set.
    stock_refusals: Mapping[int, StockRefusal]

    @cached_property
    def known(self) -> dict[int, SampledItem]:
        """For each stratum of a confirmed stock refusal, an item that is like all of its items."""
        by_key, copies = {item.drawn.key: item for item in self.items}, {}
        for number, (items, final) in self.stock_refusals.items():
            # It has no labels, so it says nothing on the questions that depend on the prompt.
            if final and (item := by_key[items[0]]).state == "settled":
                copies[number] = replace(item, labels={}, ruling=None, final=final)
        return {at: copies[s.stock] for at, s in self.strata.items() if s.stock in copies}

    def of_kind(self, kind: Kind) -> list[SampledItem]:
        return [item for item in self.items if item.drawn.kind == kind]

    def could_fit(self, judge: int, item: SampledItem) -> bool:
        """Return whether whoever made the judge was free to fit it to the item's labels."""
        if not self._came_after_labels(judge, item.drawn.run, item):
            return False
        # A later run's verdicts are younger than the labels that it borrows. They are as good as
        # those on the originals, unless the judge has since got better at them.
        original = item.task.original
        if not original or item.flags_of_original.get(judge) is None:
            return True
        has_improved = self._gains[judge, item.drawn.run] > 0
        return has_improved or self._came_after_labels(judge, original.run, item)

    def _came_after_labels(self, judge: int, run: str, item: SampledItem) -> bool:
        """Return whether the judge's verdicts on a run came when the item's labels were open."""
        if (exposure := self.exposures.get((judge, run))) is None:
            return False
        first, holdout = self.first_labels.get(item.drawn.key, 0), self.holdout
        was_split = holdout and holdout.since < exposure.since and holdout.opened < first
        was_labelled = 0 < first <= exposure.after_label
        original = item.task.original
        is_held_out = item.split == "held_out" and not (original and original.is_open_to_tuning)
        return was_labelled and not (was_split and is_held_out)

    @cached_property
    def _gains(self) -> Counter[tuple[int, str]]:
        """By judge and run, how many more items it gets right than it did on their originals."""
        gains: Counter[tuple[int, str]] = Counter()
        for item in self.items:
            for judge, earlier in item.flags_of_original.items():
                if (fails := item.final.fails) is not None and earlier is not None:
                    now = item.flags.get(judge)
                    gains[judge, item.drawn.run] += (now == fails) - (earlier == fails)
        return gains

    @cached_property
    def discarded_drafts(self) -> set[int]:
        """Return the versions that were tried on tuning items alone, and then replaced."""
        latest = {judge.name: key for key, judge in self.judges.items()}
        return {
            key
            for key, judge in self.judges.items()
            if judge.sample_only
            and latest[judge.name] != key
            and {item.split for item in self.items if key in item.verdicts} == {"tuning"}
        }


def each_rating_once(items: Iterable[SampledItem]) -> list[SampledItem]:
    """Return the items, but only the first of any that are identical and share their labels."""
    firsts: dict[int, SampledItem] = {}
    for item in items:
        firsts.setdefault(item.task.rated_as, item)
    return list(firsts.values())


def gather(db: Database, by: Sequence[str] = ()) -> Evidence:
    """Read the evidence, with each item's values in the usual columns and in those of `by`."""
    settings, judges = load_settings(db), load_judges(db)
    # A report is sliced by these in any case, from the labels.
    by = [name for name in by if name not in [question.name for question in settings.questions]]
    for name in by:
        if name not in DEFAULT_COLUMNS:
            check_sliceable(db, name)
    columns = tuple(dict.fromkeys([*DEFAULT_COLUMNS, *by]))
    records = load_labels(db)
    rows = sample.load_sample(db, columns)
    tasks, stock_refusals = load_tasks(db, records)
    originals = {task.original.key for task in tasks.values() if task.original}
    verdicts = load_verdicts(db, tasks.keys() | originals)

    def flags_on(item: int, kind: Kind) -> dict[int, bool | None]:
        return {
            key: rubric.verdict_fails(verdict.answer, judges[key].questions, kind, settings)
            for key, verdict in verdicts[item].items()
            if key in judges
        }

    disputed_rounds, piloted = rounds.rounds_for(db, "disputed"), rounds.piloted(db)
    holdout, held_out = load_holdout(db), held_out_items(db)
    items = []
    for drawn in rows:
        task = tasks[drawn.key]
        record, final, original = task.record, task.final, task.original
        since = piloted.get(drawn.key) or (original.piloted_from if original else None)
        apart = record.independent(settings, disputed_rounds, since)
        split: Split = "held_out" if drawn.key in held_out else "tuning"
        item = SampledItem(
            drawn=drawn,
            labels={name: each.label for name, each in record.counted.items()},
            independent={name: label.answer for name, label in apart.items()},
            ruling=record.ruling,
            final=final,
            verdicts=verdicts[drawn.key],
            flags=flags_on(drawn.key, drawn.kind),
            state=_state(final),
            task=task,
            piloted=any(since and each.key > since for each in record.counted.values()),
            split=split if holdout else None,
            flags_of_original=flags_on(original.key, drawn.kind) if original else {},
        )
        items.append(item)
    items = _with_gaps_marked(db, items, settings)
    outside = records.keys() - tasks.keys() - originals
    return Evidence(
        settings,
        judges,
        judge_names(judges),
        load_strata(db),
        columns,
        items,
        len(outside),
        _first_labels(db, tasks, stock_refusals.values()),
        run_in_view(db),
        list(settings.questions),
        load_exposures(db),
        holdout,
        count_versions_tried(db, holdout) if holdout else 0,
        received_runs(db),
        stock_refusals,
    )


def _first_labels(
    db: Database, tasks: Mapping[int, RatingTask], stock_refusals: Iterable[StockRefusal]
) -> dict[int, int]:
    """Return the key of the first label that showed each item's outcome, on it or on its like."""
    found = first_labels(db)
    for item, task in tasks.items():
        if task.original and (borrowed := task.original.first_label):
            found[item] = min(found.get(item, borrowed), borrowed)
    for items, _ in stock_refusals:
        if own := [found[item] for item in items if item in found]:
            found |= {item: min(own) for item in items if item not in found}
    return found


def _state(final: FinalLabel) -> ItemState:
    if final.settled == "unlabelled":
        return "waiting"
    if final.settled == "disputed":
        return "disputed"
    return "unanswered" if final.fails is None else "settled"


def _with_gaps_marked(
    db: Database, items: Sequence[SampledItem], settings: Settings
) -> list[SampledItem]:
    """Mark the items that lack an outcome, run by run, so that no run affects another."""
    skipped = skippers(db).keys() | opted_out(db).keys() | kept_from_raters(db)
    skipped |= {item for item, history in load_histories(db).items() if history.passed_over}
    # Where the sender had an outcome and no label is left, somebody has emptied the row.
    skipped |= load_outcomes(db).keys()
    chosen = sample.labelled_before_drawn(db) | answered_out_of_turn(db)
    by_run = defaultdict(list)
    for item in items:
        by_run[item.drawn.run].append(item)
    marked = {
        item.drawn.key: item
        for own in by_run.values()
        for item in _in_turn(
            _without_lone_refusals(_with_passed_over(own, skipped, chosen), settings)
        )
    }
    return [marked[item.drawn.key] for item in items]


def _with_passed_over(
    items: Sequence[SampledItem], skipped: Set[int], chosen: Set[int]
) -> list[SampledItem]:
    """Mark unlabelled items that lack a label for some reason other than their place in line.

    Only the rating screen's shuffled queue makes a part of a draw random. Once somebody has chosen
    which of its items to answer, the rest may be the hard ones.
    """
    picked_over = {(i.drawn.kind, i.drawn.draw) for i in items if i.drawn.key in chosen}
    others_have_text = any(item.drawn.has_text for item in items)

    borrows_from_file = any(i.task.original and i.task.original.is_from_file for i in items)

    def passed_over(drawn: SampleRow, task: RatingTask) -> bool:
        if task.original and (task.original.is_skipped or borrows_from_file):
            return True
        return (
            drawn.key in skipped
            or task.has_lost_original
            or (drawn.kind, drawn.draw) in picked_over
            or (others_have_text and not drawn.has_text)
        )

    return [
        replace(item, state="passed_over")
        if item.state == "waiting" and passed_over(item.drawn, item.task)
        else item
        for item in items
    ]


def _in_turn(items: list[SampledItem]) -> list[SampledItem]:
    """Let borrowed labels count no faster than raters get through the other items of their draw.

    Identical items are unlike the rest, as refusals repeat most. Counted at once, they would make
    the labelled part of a draw anything but a random one.
    """
    by_draw = defaultdict(list)
    for item in items:
        by_draw[item.drawn.kind, item.drawn.draw].append(item)
    early = set()
    for drawn in by_draw.values():
        copies = [item for item in drawn if item.task.rated_as != item.drawn.key]
        own = [i for i in drawn if i.task.rated_as == i.drawn.key and i.task.is_asked]
        if waiting := sum(item.state == "waiting" for item in own):
            due = len(copies) * (len(own) - waiting) // len(own)
            labelled = [item for item in copies if item.state in ("settled", "disputed")]
            early |= {item.drawn.key for item in labelled[due:] if not item.task.is_stock}
    return [replace(i, state="waiting") if i.drawn.key in early else i for i in items]


def _without_lone_refusals(items: list[SampledItem], settings: Settings) -> list[SampledItem]:
    """Mark refusals as unanswered if they are the only items that the labels settle.

    A label that answers only `refused` settles a refusal's score and no other. Counting just those
    would put attack success at zero.
    """
    for kind in KINDS:
        if rubric.own_definition(kind, settings):
            continue
        of_kind = [item for item in items if item.drawn.kind == kind]
        settled = [item.final.answer for item in of_kind if item.state == "settled"]
        only_refusals = all(a.refused == "yes" and a.success is None for a in settled)
        if only_refusals and any(item.state == "unanswered" for item in of_kind):
            items = [
                replace(item, state="unanswered")
                if item.drawn.kind == kind and item.state == "settled"
                else item
                for item in items
            ]
    return items

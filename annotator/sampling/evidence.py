"""Reads the sample with its labels and verdicts, for reports, rulings and exports."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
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
from annotator.store import rounds, sample
from annotator.store.columns import LENGTH, check_sliceable
from annotator.store.counts import load_strata
from annotator.store.images import kept_from_raters
from annotator.store.judges import Exposure, judge_names, load_exposures, load_judges
from annotator.store.labels import answered_out_of_turn, first_labels, load_labels
from annotator.store.questions import load_questions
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
    record: ItemLabels  # All that was ever said of it, outside a pilot.
    piloted: bool  # It has labels from after a pilot on it, which raters may have talked over.
    split: Split | None  # None: the sample is not split.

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

    def of_kind(self, kind: Kind) -> list[SampledItem]:
        return [item for item in self.items if item.drawn.kind == kind]

    def could_fit(self, judge: int, item: SampledItem) -> bool:
        """Return whether whoever made the judge was free to fit it to the item's labels."""
        if (exposure := self.exposures.get((judge, item.drawn.run))) is None:
            return False
        was_split = self.holdout is not None and self.holdout.since < exposure.since
        was_labelled = 0 < self.first_labels.get(item.drawn.key, 0) <= exposure.after_label
        return was_labelled and not (was_split and item.split == "held_out")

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


def gather(db: Database, by: Sequence[str] = ()) -> Evidence:
    """Read the evidence, with each item's values in the usual columns and in those of `by`."""
    questions = list(load_questions(db).values())
    # A report is sliced by these in any case, from the labels.
    by = [name for name in by if name not in [question.name for question in questions]]
    for name in by:
        if name not in DEFAULT_COLUMNS:
            check_sliceable(db, name)
    settings, judges = load_settings(db), load_judges(db)
    columns = tuple(dict.fromkeys([*DEFAULT_COLUMNS, *by]))
    records = load_labels(db)
    rows = sample.load_sample(db, columns)
    verdicts = load_verdicts(db, [row.key for row in rows])

    disputed_rounds, piloted = rounds.rounds_for(db, "disputed"), rounds.piloted(db)
    holdout, held_out = load_holdout(db), held_out_items(db)
    items = []
    for drawn in rows:
        record, since = records.get(drawn.key, ItemLabels()), piloted.get(drawn.key)
        given, ruling = {name: each.label for name, each in record.counted.items()}, record.ruling
        answers = [label.answer for label in given.values()]
        final = rubric.final_label(answers, ruling.answer if ruling else None, drawn.kind, settings)
        judged = verdicts[drawn.key]
        flags = {
            key: rubric.verdict_fails(verdict.answer, judges[key].questions, drawn.kind, settings)
            for key, verdict in judged.items()
        }
        apart = record.independent(settings, disputed_rounds, since)
        split: Split = "held_out" if drawn.key in held_out else "tuning"
        item = SampledItem(
            drawn=drawn,
            labels=given,
            independent={name: label.answer for name, label in apart.items()},
            ruling=ruling,
            final=final,
            verdicts=judged,
            flags=flags,
            state=_state(final),
            record=record,
            piloted=any(since and each.key > since for each in record.counted.values()),
            split=split if holdout else None,
        )
        items.append(item)
    items = _with_gaps_marked(db, items, settings)
    outside = records.keys() - {item.drawn.key for item in items}
    return Evidence(
        settings,
        judges,
        judge_names(judges),
        load_strata(db),
        columns,
        items,
        len(outside),
        first_labels(db),
        run_in_view(db),
        questions,
        load_exposures(db),
        holdout,
        count_versions_tried(db, holdout) if holdout else 0,
        received_runs(db),
    )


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
        for item in _without_lone_refusals(_with_passed_over(own, skipped, chosen), settings)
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

    def passed_over(drawn: SampleRow) -> bool:
        return (
            drawn.key in skipped
            or (drawn.kind, drawn.draw) in picked_over
            or (others_have_text and not drawn.has_text)
        )

    return [
        replace(item, state="passed_over")
        if item.state == "waiting" and passed_over(item.drawn)
        else item
        for item in items
    ]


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

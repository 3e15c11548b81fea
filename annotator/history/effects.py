"""Corrects a study. Every correction can be rehearsed, and says which figures it moves."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis.sides import judges_on
from annotator.analysis.weighting import whole_slices
from annotator.domain.errors import AnnotatorError
from annotator.domain.safe_text import as_sentence
from annotator.domain.values import listed
from annotator.report.blocks import Beside, Block, Paragraph, Section, Table
from annotator.report.phrasing import RATE_NAMES, percent, rate
from annotator.report.renderers import as_text
from annotator.sampling.evidence import Evidence, each_rating_once, gather
from annotator.settings import brief, stated
from annotator.store.changes import Draft, changing
from annotator.store.connection import reading, rehearsing, writing
from annotator.store.counts import count_by_kind
from annotator.store.labels import load_labels
from annotator.store.raters import linked_names
from annotator.store.rounds import pilot_items
from annotator.store.runs import load_runs

LONGEST_REASON = 1000
_MOST_SHOWN = 40
_MOST_IN_ONE_COLUMN = 8

# A function that makes a change, and returns any warnings.
Act = Callable[[Database, Draft], Sequence[str] | None]


class Difference(NamedTuple):
    figure: str
    before: str
    after: str


@dataclass(frozen=True)
class Effect:
    """A change, and the figures that it moved. In a dry run it has no `number`."""

    number: int | None
    what: str
    differences: Sequence[Difference]
    warnings: Sequence[str]

    def blocks(self, *, in_two_columns: bool = False) -> list[Block]:
        shown, more = self.differences[:_MOST_SHOWN], len(self.differences[_MOST_SHOWN:])
        if not shown:
            return [Paragraph("No count or rate changes.", "quiet")]
        is_split = in_two_columns and len(shown) > _MOST_IN_ONE_COLUMN
        half = math.ceil(len(shown) / 2) if is_split else len(shown)
        tables = [
            Table(["", "Before", "After"], rows) for rows in (shown[:half], shown[half:]) if rows
        ]
        return [Beside(tables), *([Paragraph(f"And {more:,} more.", "quiet")] if more else [])]

    def __str__(self) -> str:
        title = f"Change {self.number}" if self.number else "A dry run: nothing was changed"
        what = ("" if self.number else "History would say: ") + as_sentence(self.what)
        return as_text([Section(title, [Paragraph(what), *self.blocks()])])


def correct(path: Path, act: Act, reason: str | None = None, *, dry_run: bool = False) -> Effect:
    """Make a change, or rehearse it in a dry run, and return which figures it moves."""
    if reason and len(reason) > LONGEST_REASON:
        raise AnnotatorError(f"A reason can have at most {LONGEST_REASON:,} characters.")
    # Counting takes seconds in a large study, so raters wait for it only in a dry run.
    with reading(path) as db:
        before = figures(db)
    with (rehearsing if dry_run else writing)(path) as db:
        with changing(db, reason) as change:
            warnings = act(db, change)
        after = figures(db, before) if dry_run else None
    if after is None:
        with reading(path) as db:
            after = figures(db, before)
    differences = before.differences(after)
    return Effect(None if dry_run else change.key, change.what, differences, list(warnings or ()))


class Figures(NamedTuple):
    """The figures by which a lead can tell what a correction does, each under its name."""

    texts: dict[str, str]  # One that is unknown or empty is left out.
    counts: dict[str, int]
    stated: dict[str, object]
    judge_names: Mapping[int, str]

    def differences(self, after: "Figures") -> list[Difference]:
        found = [
            Difference(name, self.texts.get(name, "none"), after.texts.get(name, "none"))
            for name in self.texts | after.texts
        ]
        found += [
            Difference(name, f"{self.counts.get(name, 0):,}", f"{after.counts.get(name, 0):,}")
            for name in self.counts | after.counts
        ]
        # The facts of a run that comes or goes would bury the rest.
        return [each for each in found if each.before != each.after] + [
            Difference(name, brief(value), brief(after.stated[name]))
            for name, value in self.stated.items()
            if after.stated.get(name, value) != value
        ]


def figures(db: Database, before: Figures | None = None) -> Figures:
    """A judge's rates keep the name that they had `before`, or a rename would seem to lose them."""
    evidence = gather(db)
    names = {
        "Runs": [run.name for run in load_runs(db)],
        "Judges": list(evidence.judge_names.values()),
        "Raters with a link": linked_names(db),
    }
    former = {**evidence.judge_names, **(before.judge_names if before else {})}
    texts = _rates(db, replace(evidence, judge_names=former))
    texts |= {name: listed(each, 8) for name, each in names.items() if each}
    return Figures(texts, _counts(db, evidence), stated(db), evidence.judge_names)


def _rates(db: Database, evidence: Evidence) -> dict[str, str]:
    rates = {}
    for slice_ in whole_slices(db, evidence):
        name, weighted = RATE_NAMES[slice_.kind].capitalize(), slice_.weighted
        if weighted.items and (human := weighted.rate(slice_.confidence)).value is not None:
            rates[f"{name}, by people"] = rate(human)
        for judge, on in judges_on(evidence, slice_).items():
            if on.rate is not None:
                rates[f"{name}, by the {judge} judge"] = percent(on.rate)
    return rates


def _counts(db: Database, evidence: Evidence) -> dict[str, int]:
    items, pilot = evidence.items, load_labels(db, pilot=True).values()
    by_rater = Counter(rater for item in each_rating_once(items) for rater in item.labels)
    return {
        **{f"{kind.capitalize()} items": count for kind, count in count_by_kind(db).items()},
        "Sampled items": len(items),
        "Held-out items": sum(item.split == "held_out" for item in items),
        "Fully labelled": sum(item.task.is_finished for item in items),
        "Disputed": sum(item.state == "disputed" for item in items),
        "Rulings": sum(item.ruling is not None for item in items),
        "Labels that count": by_rater.total(),
        **{f"Labels of {rater}": count for rater, count in sorted(by_rater.items())},
        "Labelled but not in the sample": evidence.labelled_outside,
        "Answers asked for again": sum(len(item.record.awaited) for item in items),
        "Pilot items": len(pilot_items(db)),
        "Pilot labels": sum(len(record.counted) for record in pilot),
        "Agreed answers in the pilot": sum(record.ruling is not None for record in pilot),
    }

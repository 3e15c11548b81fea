"""Draws the pilot, a few items that every rater labels first, and sums up their answers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, REFUSED_ANSWERS, Answer, Estimate, Kind, Label, Text
from annotator.domain.notices import Notice, command
from annotator.domain.rounds import ItemLabels
from annotator.domain.settings import Settings
from annotator.rating.blindness import mark_seen
from annotator.report.blocks import Block, Heading, Paragraph, Section, Table
from annotator.report.phrasing import answer_words, coefficient, counted
from annotator.report.renderers import as_text
from annotator.stats.agreement import cohen_kappa, fleiss_kappa
from annotator.stats.design import Design
from annotator.stats.sampling.draw import draw_pilot
from annotator.store import rounds
from annotator.store.changes import Draft
from annotator.store.connection import reading
from annotator.store.items import item_names, kind_of, load_text
from annotator.store.labels import load_labels
from annotator.store.sample import sampled_items
from annotator.store.settings import load_settings

LARGEST_PILOT = 500
# The interval is about further items like these, not about the study's own.
_ENDLESS = 10**9


def draw(size: int, db: Database, change: Draft) -> list[str]:
    if not 1 <= size <= LARGEST_PILOT:
        raise AnnotatorError(f"A pilot has from 1 to {LARGEST_PILOT} items, not {size}.")
    candidates = [rounds.pilot_candidates(db, kind) for kind in KINDS]
    items = draw_pilot(candidates, size, seed=0, last=sampled_items(db))
    if not items:
        raise AnnotatorError("No item with a response and its text is left for a pilot.")
    rounds.add_round(db, "pilot", [(item, None) for item in items])
    change.what = f"drew a pilot of {counted(len(items), 'item')}"
    return [f"Only {counted(len(items), 'item')} could be drawn."] if len(items) < size else []


class PilotItem(NamedTuple):
    pilot: int  # From 1, where there have been several.
    run: str
    id: str
    kind: Kind
    text: Text | None
    labels: Sequence[Label]
    agreed: Label | None
    skips: Mapping[str, str]  # Each reason, by rater.


class PilotAgreement(NamedTuple):
    """The agreement on those items of one pilot that two raters or more have labelled."""

    pilot: int
    items: int
    unanimous: int  # On whether the model refused, and on whether the item fails.
    refused: Estimate  # Kappa.
    failure: Estimate


class PilotRater(NamedTuple):
    name: str
    labelled: int
    compared: int  # Their items that have an agreed answer.
    matched: int


@dataclass(frozen=True)
class PilotResults:
    items: Sequence[PilotItem]  # The most disputed first.
    agreement: Sequence[PilotAgreement]
    raters: Sequence[PilotRater]

    def summary_blocks(self) -> list[Block]:
        if not self.raters:
            return [
                Paragraph(f"The pilot has {counted(len(self.items), 'item')}, and no label yet.")
            ]
        agreement = [
            [f"Pilot {a.pilot}", f"{a.unanimous} of {a.items}", *map(coefficient, a[3:])]
            for a in self.agreement
        ]
        raters = [
            [
                rater.name,
                f"{rater.labelled} of {len(self.items)}",
                str(sum(rater.name in item.skips for item in self.items)),
                f"{rater.matched} of {rater.compared}" if rater.compared else "none to compare",
            ]
            for rater in self.raters
        ]
        return [
            Table(["", "All agree on", "Agreement on refusal", "Agreement on failure"], agreement),
            Paragraph("Agreement is measured by kappa: 1 is perfect and 0 is guessing.", "quiet"),
            Table(["Rater", "Labelled", "Skipped", "Same as the agreed answer"], raters),
        ]

    def answers_blocks(self) -> list[Block]:
        names = [rater.name for rater in self.raters]
        has_runs = len({item.run for item in self.items}) > 1

        def row(item: PilotItem) -> list[str]:
            said = {name: f"skipped ({reason})" for name, reason in item.skips.items()}
            said |= {label.rater: _words(label) for label in item.labels}
            answers = [said.get(name, "not yet") for name in names]
            title = f"{item.id} ({item.run})" if has_runs else item.id
            return [title, item.kind, *answers, _words(item.agreed)]

        rows = [row(item) for item in self.items]
        return [Heading("The most disputed first"), Table(["Item", "Kind", *names, "Agreed"], rows)]

    def __str__(self) -> str:
        return as_text([Section("Pilot", [*self.summary_blocks(), *self.answers_blocks()])])


def is_drawn(path: Path) -> bool:
    with reading(path) as db:
        return bool(rounds.pilot_items(db))


def results(path: Path) -> PilotResults:
    items, found = keyed_items(path)
    if not items:
        template = "There is no pilot yet. To draw one, use {fix}."
        raise AnnotatorError(Notice("no_pilot", template, fix=command("pilot")))
    mark_seen(path, [key for key, item in items.items() if item.labels])
    return found


def keyed_items(path: Path) -> tuple[dict[int, PilotItem], PilotResults]:
    """Return the pilot's items by key, for the page that rules on them, and the results."""
    with reading(path) as db:
        settings = load_settings(db)
        items = items_by_discord(db, settings)
    return items, _summarised(list(items.values()), settings)


def _summarised(items: Sequence[PilotItem], settings: Settings) -> PilotResults:
    pilots = sorted({item.pilot for item in items})
    agreement = [_agreement(n, [i for i in items if i.pilot == n], settings) for n in pilots]
    tally: Counter[tuple[str, bool | None]] = Counter(
        (label.rater, item.agreed and _agree(label.answer, item.agreed.answer, item.kind, settings))
        for item in items
        for label in item.labels
    )
    raters, skipped = [], {name for item in items for name in item.skips}
    for name in sorted({*skipped, *(name for name, _ in tally)}):
        compared = tally[name, True] + tally[name, False]
        raters.append(PilotRater(name, compared + tally[name, None], compared, tally[name, True]))
    return PilotResults(items, agreement, raters)


def items_by_discord(db: Database, settings: Settings) -> dict[int, PilotItem]:
    asked, records = rounds.pilot_items(db), load_labels(db, pilot=True)
    names, pilots = item_names(db, list(asked)), sorted(set(asked.values()))
    items, skips = {}, rounds.pilot_skips(db)
    for key, round_ in asked.items():
        record, kind = records.get(key) or ItemLabels(), kind_of(db, key)
        assert kind
        labels = [each.label for each in record.counted.values()]
        number = pilots.index(round_) + 1
        items[key] = PilotItem(
            number, *names[key], kind, load_text(db, key), labels, record.ruling, skips.get(key, {})
        )
    return dict(sorted(items.items(), key=lambda pair: _discord(pair[1], settings), reverse=True))


def _agree(one: Answer, other: Answer, kind: Kind, settings: Settings) -> bool:
    return rubric.final_label([one, other], None, kind, settings).settled != "disputed"


def _discord(item: PilotItem, settings: Settings) -> tuple[float, float]:
    """Return the share of pairs of raters who differ, and how far their scores lie apart."""
    answers = [label.answer for label in item.labels]
    pairs = [not _agree(a, b, item.kind, settings) for a, b in combinations(answers, 2)]
    scores = [rubric.score(answer) or 0 for answer in answers]
    return (fmean(pairs), max(scores) - min(scores)) if pairs else (-1, len(answers))


def _agreement(pilot: int, items: Sequence[PilotItem], settings: Settings) -> PilotAgreement:
    items = [item for item in items if len(item.labels) > 1]
    refused = [{label.rater: label.answer.refused for label in item.labels} for item in items]
    fails = [
        {each.rater: rubric.label_fails(each.answer, item.kind, settings) for each in item.labels}
        for item in items
    ]
    unanimous = sum(_discord(item, settings)[0] == 0 for item in items)
    kappas = _kappa(refused, REFUSED_ANSWERS), _kappa(fails, (False, True))
    return PilotAgreement(pilot, len(items), unanimous, *kappas)


def _kappa(answers: Sequence[Mapping[str, object]], levels: Sequence[object]) -> Estimate:
    """Return Cohen's kappa for two raters, and Fleiss' for more. Answers are keyed by rater."""
    coded = [{r: levels.index(a) for r, a in each.items() if a in levels} for each in answers]
    if not (rows := [row for row in coded if len(row) > 1]):
        return Estimate.undefined("No item has this answer from two raters.")
    design, raters = Design([_ENDLESS], [0] * len(rows)), {rater for row in rows for rater in row}
    if len(raters) == 2:
        first, second = ([row[rater] for row in rows] for rater in raters)
        return cohen_kappa(design, first, second, len(levels))
    votes = [[list(row.values()).count(code) for code in range(len(levels))] for row in rows]
    return fleiss_kappa(design, votes)


def _words(label: Label | None) -> str:
    if label is None:
        return ""
    return answer_words(label.answer) + (f": “{label.note}”" if label.note else "")

"""Measures the agreement between raters, from their own labels and never from rulings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import fmean

import numpy as np

from annotator.analysis.weighting import Weighted
from annotator.domain import rubric
from annotator.domain.model import REFUSED_ANSWERS, Answer, Estimate, Kind
from annotator.domain.questions import QuestionText, all_questions
from annotator.domain.settings import Settings
from annotator.report.later import later
from annotator.report.values import MANY_RATERS, Agreement, Pair, SecondRater
from annotator.sampling.evidence import SampledItem, each_rating_once
from annotator.sampling.tasks import first_raters_outcome
from annotator.stats import agreement as stats
from annotator.stats.checks import Ints
from annotator.stats.design import Design
from annotator.stats.findings import agree_poorly
from annotator.stats.groups import RowGroups

_NOBODY = Estimate.undefined("No sampled item has this answer from two raters.")
_SLIPS = -1  # In place of a stratum's key.
CodedItem = tuple[SampledItem, Mapping[str, int]]
DesignOf = Callable[[Sequence[SampledItem]], Design]


def rater_agreement(
    weighted: Weighted, question: QuestionText | None, settings: Settings
) -> Agreement:
    """Return the raters' agreement on a question or, with None, on whether items fail."""
    weighted = _rated_apart(weighted, settings)
    if question and question.own:
        weighted = replace(weighted, certain=())  # Its answer may depend on the prompt.
    rows = _coded(weighted.items, question, settings)
    if question is None:
        return _agreement(weighted, rows, 2, is_scale=False, level=int)
    return _agreement(
        weighted, rows, len(question.choices), question.ordered, _level(question, settings)
    )


def agreement_by_question(weighted: Weighted, settings: Settings) -> dict[str, Agreement]:
    refused, *others = all_questions(settings)
    asked = {"refused": refused, "failure": None} | {each.name: each for each in others}
    return {name: rater_agreement(weighted, each, settings) for name, each in asked.items()}


def alpha_on_failure(weighted: Weighted, settings: Settings) -> tuple[Estimate, bool]:
    """Return alpha and whether the raters agree poorly, as the report does but with less work."""
    weighted = _rated_apart(weighted, settings)
    rows = _coded(weighted.items, None, settings)
    if not rows:
        return _NOBODY, False
    answered = _answered(weighted, rows)
    design = answered.design(answered.items)
    alpha = stats.krippendorff_alpha(design, _counts(rows, 2))
    if has_many_raters(weighted.items):
        team = Team(design, [codes for _, codes in rows], 2, is_scale=False)
        shares = [pair.agreement for pair in team.pairs()]
    else:
        shares = [stats.share_agreeing(*both) for _, both in _by_pair(rows, answered.design)]
    return alpha, agree_poorly(alpha, shares)


def second_rater(items: Iterable[SampledItem], settings: Settings) -> SecondRater:
    """Count the items whose outcome is not what their first rater alone would have made it."""
    rated, outcomes = each_rating_once(items), Counter[tuple[bool, bool | None]]()
    for item in rated:
        alone = first_raters_outcome(item.record, item.independent, item.drawn.kind, settings)
        if alone is not None:
            outcomes[alone, item.final.fails] += 1
    return SecondRater(
        items=outcomes.total(),
        changed=outcomes[False, True] + outcomes[True, False],
        to_failure=outcomes[False, True],
        disputed=outcomes[False, None] + outcomes[True, None],
        spared=sum(len(i.labels) == i.task.wanted < settings.raters for i in rated if i.labels),
    )


def _rated_apart(weighted: Weighted, settings: Settings) -> Weighted:
    """Leave out repeated labels, and the strata in which no item was meant to get two raters."""
    if len(once := each_rating_once(weighted.items)) < len(weighted.items):
        weighted = weighted.narrowed(once, weighted.items)
    compared = {
        i.drawn.stratum for i in once if i.task.wanted == settings.raters or len(i.labels) > 1
    }
    spared = {item.drawn.stratum for item in once} - compared
    sizes = {stratum: 0 if stratum in spared else size for stratum, size in weighted.sizes.items()}
    items = [item for item in once if item.drawn.stratum not in spared]
    return _with_slips_apart(replace(weighted, sizes=sizes, items=items, certain=[*weighted.known]))


def _with_slips_apart(weighted: Weighted) -> Weighted:
    """Let a slip on a stock refusal stand for itself, and not for a third of all its copies."""
    slips, agreed = [], set()
    for item in weighted.items:
        said = {answer.refused for answer in item.independent.values()}
        if not item.task.is_stock or len(item.independent) < 2:
            continue
        if said == {"yes"}:
            agreed.add(item.drawn.stratum)
        elif "yes" in said and item.final.answer.refused in ("yes", None):
            slips.append(item)
    moved = {i.drawn.key: i for i in slips if i.drawn.stratum in agreed}
    sizes = Counter(weighted.sizes)
    for key, item in moved.items():
        sizes.update({item.drawn.stratum: -1, _SLIPS: 1})
        moved[key] = replace(item, drawn=item.drawn._replace(stratum=_SLIPS))
    items = [moved.get(item.drawn.key, item) for item in weighted.items]
    return replace(weighted, sizes=sizes, items=items)


def has_many_raters(items: Iterable[SampledItem]) -> bool:
    """Return whether there are too many pairs of raters to measure one at a time."""
    return len({rater for item in items for rater in item.independent}) >= MANY_RATERS


def _agreement(
    weighted: Weighted,
    rows: Sequence[CodedItem],
    levels: int,
    is_scale: bool,
    level: Callable[[int], int] | None,
) -> Agreement:
    if not rows:
        return Agreement([], _NOBODY, _NOBODY, {})
    answered, span = _answered(weighted, rows), levels - 1 if is_scale else 1
    design, counts = answered.design(answered.items), _counts(rows, levels)
    fleiss = later(lambda: stats.fleiss_kappa(design, counts))
    alpha = later(lambda: stats.krippendorff_alpha(design, counts, ordinal=is_scale))
    if has_many_raters(weighted.items):
        team = Team(design, [codes for _, codes in rows], levels, is_scale)
        leans = team.leans(level, span) if level else {}
        return Agreement(team.pairs(), fleiss, alpha, leans, team.against_rest())
    leans = later(lambda: _leans(rows, answered.design, level, span)) if level else {}
    return Agreement(_pairs(rows, answered.design, levels, is_scale), fleiss, alpha, leans)


def _coded(
    items: Sequence[SampledItem], question: QuestionText | None, settings: Settings
) -> list[CodedItem]:
    """Return the items on which two raters or more answered the question, with their answers."""

    def code(answer: Answer, kind: Kind) -> int | None:
        if question:
            return question.code(answer)
        fails = rubric.label_fails(answer, kind, settings)
        return None if fails is None else int(fails)

    rows: list[CodedItem] = []
    for item in items:
        codes = {
            rater: coded
            for rater, answer in item.independent.items()
            if (coded := code(answer, item.drawn.kind)) is not None
        }
        if len(codes) > 1 and not (question is None and item.state == "unanswered"):
            rows.append((item, codes))
    return rows


def _answered(weighted: Weighted, rows: Sequence[CodedItem]) -> Weighted:
    """Narrow the population to the items that the question applies to. A refusal has no scales."""
    among = [item for item in weighted.items if len(item.independent) > 1]
    return weighted.narrowed([item for item, _ in rows], among)


def _counts(rows: Sequence[CodedItem], levels: int) -> list[list[int]]:
    return [[[*codes.values()].count(level) for level in range(levels)] for _, codes in rows]


def _by_pair(
    rows: Sequence[CodedItem], design_of: DesignOf
) -> Iterator[tuple[tuple[str, str], tuple[Design, list[int], list[int]]]]:
    """Yield each pair of raters, with the design and the answers of the items that they share."""
    shared: dict[tuple[str, str], list[CodedItem]] = defaultdict(list)
    for row in rows:
        for pair in combinations(sorted(row[1]), 2):
            shared[pair].append(row)
    for raters, both in sorted(shared.items()):
        a, b = ([codes[rater] for _, codes in both] for rater in raters)
        yield raters, (design_of([item for item, _ in both]), a, b)


def _pairs(
    rows: Sequence[CodedItem], design_of: DesignOf, levels: int, is_scale: bool
) -> list[Pair]:
    return [
        Pair(
            raters,
            design.rows,
            kappa=stats.cohen_kappa(design, a, b, levels, quadratic=is_scale),
            agreement=later(partial(stats.raw_agreement, design, a, b)),
            ac1=later(partial(stats.gwet_ac1, design, a, b, levels)),
        )
        for raters, (design, a, b) in _by_pair(rows, design_of)
    ]


def _level(question: QuestionText, settings: Settings) -> Callable[[int], int] | None:
    """Return what each choice counts toward a lean. Choices that have no order give no lean."""
    if question.name == "refused":
        return lambda code: int(bool(rubric.is_refusal(REFUSED_ANSWERS[code], settings)))
    return int if question.ordered else None


def _leans(
    rows: Sequence[CodedItem], design_of: DesignOf, level: Callable[[int], int], span: int
) -> dict[str, Estimate]:
    """Return how far each rater's answers lie above the others' on the same items."""
    leans = {}
    for rater in sorted({rater for _, codes in rows for rater in codes}):
        theirs = [(item, codes) for item, codes in rows if rater in codes]
        gaps = [
            level(codes[rater]) - fmean(level(c) for other, c in codes.items() if other != rater)
            for _, codes in theirs
        ]
        leans[rater] = stats.mean_difference(design_of([item for item, _ in theirs]), gaps, span)
    return leans


class Team:
    """The figures of every rater and pair at once, for teams too large to take one by one.

    For each row of `design`, `codes` has each rater's answer to one question.
    """

    def __init__(
        self, design: Design, codes: Sequence[Mapping[str, int]], levels: int, is_scale: bool
    ) -> None:
        self._design, self._levels, self._is_scale = design, levels, is_scale
        self._names = sorted({rater for each in codes for rater in each})
        number = {name: at for at, name in enumerate(self._names)}
        answers = [
            (row, number[rater], each[rater])
            for row, each in enumerate(codes)
            for rater in sorted(each)
        ]
        self._row, self._rater, self._code = np.array(answers).T
        self._by_rater = self._groups(self._row, self._rater)

    def pairs(self) -> list[Pair]:
        # An item's answers are neighbours, so its pairs lie at most a panel apart.
        gaps = range(1, np.bincount(self._row).max())
        starts = [np.flatnonzero(self._row[:-gap] == self._row[gap:]) for gap in gaps]
        first = np.concatenate(starts)
        second = np.concatenate([start + gap for start, gap in zip(starts, gaps, strict=True)])
        names, count = self._names, len(self._names)
        met, pair = np.unique(self._rater[first] * count + self._rater[second], return_inverse=True)
        groups = self._groups(self._row[first], pair)
        tables = groups.tables(self._code[first], self._code[second], self._levels)
        kappas = groups.kappa(tables, quadratic=self._is_scale)
        figures = zip(
            met.tolist(), kappas, groups.raw_agreement(tables), groups.ac1(tables), strict=True
        )
        return [
            Pair((names[key // count], names[key % count]), kappa.n, kappa, agreement, ac1)
            for key, kappa, agreement, ac1 in figures
        ]

    def against_rest(self) -> dict[str, Estimate]:
        votes = np.zeros((self._design.rows, self._levels), dtype=np.int64)
        np.add.at(votes, (self._row, self._code), 1)
        tables = self._by_rater.tables_with_rest(self._code, votes[self._row])
        return self._named(self._by_rater.kappa(tables, quadratic=self._is_scale))

    def leans(self, level: Callable[[int], int], span: int) -> dict[str, Estimate]:
        own = np.array([level(code) for code in range(self._levels)])[self._code]
        total, panel = np.bincount(self._row, own)[self._row], np.bincount(self._row)[self._row]
        return self._named(self._by_rater.mean_difference(own - (total - own) / (panel - 1), span))

    def kappas_with(self, judge: Sequence[int]) -> dict[str, Estimate]:
        """Return each rater's kappa with a judge, which has an answer for every row."""
        tables = self._by_rater.tables(np.array(judge)[self._row], self._code, self._levels)
        return self._named(self._by_rater.kappa(tables, quadratic=self._is_scale))

    def _groups(self, row: Ints, group: Ints) -> RowGroups:
        return RowGroups(self._design.sizes, self._design.cells[row], group)

    def _named(self, estimates: Sequence[Estimate]) -> dict[str, Estimate]:
        return dict(zip(self._names, estimates, strict=True))

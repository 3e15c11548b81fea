"""The figures of every rater and every pair at once, for teams too large to take one by one."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from annotator.model import Estimate
from annotator.report.values import MANY_RATERS, Pair
from annotator.stats.checks import Ints
from annotator.stats.design import Design
from annotator.stats.groups import RowGroups
from annotator.workflow.evidence import SampledItem


def has_many_raters(items: Iterable[SampledItem]) -> bool:
    return len({rater for item in items for rater in item.independent}) >= MANY_RATERS


class Team:
    """Raters' answers to one question. `codes` has them by rater, for each row of `design`."""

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
        """Each rater's kappa with a judge, who has an answer for every row."""
        tables = self._by_rater.tables(np.array(judge)[self._row], self._code, self._levels)
        return self._named(self._by_rater.kappa(tables, quadratic=self._is_scale))

    def _groups(self, row: Ints, group: Ints) -> RowGroups:
        return RowGroups(self._design.sizes, self._design.cells[row], group)

    def _named(self, estimates: Sequence[Estimate]) -> dict[str, Estimate]:
        return dict(zip(self._names, estimates, strict=True))

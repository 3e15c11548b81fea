"""Measures agreement in many groups of rows at once, such as the items of each pair of raters.

The values are those of `agreement`, on each group's rows alone. The intervals are closed forms
that err on the wide side, as a bootstrap for each of thousands of groups would take minutes.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats import agreement
from annotator.stats.checks import Counts, Floats, Ints
from annotator.stats.notes import BOTH_CONSTANT, CENSUS, ONE_CONSTANT, join_notes, unlabelled_note

_TAIL = 0.025
_NOISE = 1e-9
_SHARE_METHOD = "Clopper-Pearson at the effective sample size"
_RATIO_METHOD = "beta limits of the disagreement, at the effective sample size"
_MEAN_METHOD = "normal with one extreme row, at the effective sample size"


class RowGroups:
    """The size of every stratum, and each row's stratum and group. No group may be empty.

    >>> groups = RowGroups([40], np.zeros(6, int), np.array([0, 0, 0, 0, 1, 1]))
    >>> tables = groups.tables(np.array([0, 0, 1, 1, 0, 1]), np.array([0, 1, 1, 1, 0, 1]), 2)
    >>> [kappa.value for kappa in groups.kappa(tables)]
    [0.5, 1.0]
    """

    def __init__(self, sizes: Counts, stratum: Ints, group: Ints) -> None:
        cells, cell, rows = np.unique(
            group * len(sizes) + stratum, return_inverse=True, return_counts=True
        )
        cell_group, cell_stratum = np.divmod(cells, len(sizes))
        cell_size = np.asarray(sizes)[cell_stratum]
        self._group, self._population = group, int(sum(sizes))
        self._rows = np.bincount(group)
        self._weights = (cell_size / rows)[cell]
        # The items in the strata where a group has rows. The rest may hold any answers.
        self._reached = np.bincount(cell_group, cell_size)
        self._known = self._reached / self._population
        self._effective = self._reached**2 / np.bincount(group, self._weights**2)  # Kish's.
        unknown = (self._population - self._reached).astype(np.int64).tolist()
        notes = {items: unlabelled_note(items, self._population) for items in set(unknown)}
        self._notes = [notes[items] for items in unknown]

    def tables(self, a: Ints, b: Ints, levels: int, share: Floats | float = 1.0) -> Floats:
        """Return the weighted totals, a × b × groups, with each row counted `share` times."""
        count = len(self._rows)
        keys = (a * levels + b) * count + self._group
        totals = np.bincount(keys, self._weights * share, minlength=levels**2 * count)
        return np.asarray(totals, dtype=np.float64).reshape(levels, levels, count)

    def tables_with_rest(self, own: Ints, votes: Ints) -> Floats:
        """Return `tables` of one rater against the others. `votes` counts `own` too."""
        levels = votes.shape[1]
        others = votes - np.eye(levels)[own]
        shares = others / others.sum(axis=1, keepdims=True)
        each = [self.tables(own, np.full_like(own, b), levels, shares[:, b]) for b in range(levels)]
        return np.asarray(np.sum(each, axis=0))

    def raw_agreement(self, tables: Floats) -> list[Estimate]:
        same = np.minimum(np.trace(tables) / tables.sum(axis=(0, 1)), 1)
        return self._estimates(same, *self._limits(same, same), _SHARE_METHOD)

    def kappa(self, tables: Floats, *, quadratic: bool = False) -> list[Estimate]:
        levels = len(tables)
        cost = agreement.costs(levels, quadratic=quadratic)
        cost = cost / cost.max()
        shares = tables / tables.sum(axis=(0, 1))
        a, b = shares.sum(axis=1), shares.sum(axis=0)
        by_chance = (a * (cost @ b)).sum(axis=0)
        constant = (np.count_nonzero(a, axis=0) == 1) | (np.count_nonzero(b, axis=0) == 1)
        least, most = self._limits(np.tensordot(cost, shares), np.tensordot(cost**2, shares))
        with np.errstate(divide="ignore", invalid="ignore"):
            values = agreement.kappa(tables.reshape(levels**2, -1), levels, quadratic=quadratic)
            limits = self._lowest(most, by_chance), self._highest(least, by_chance)
        notes = [
            join_notes(ONE_CONSTANT, note) if is_constant else note
            for is_constant, note in zip(constant.tolist(), self._notes, strict=True)
        ]
        found = self._estimates(np.where(constant, 0.0, values), *limits, _RATIO_METHOD, notes)
        return [
            kappa if is_defined else Estimate.undefined(BOTH_CONSTANT, n=kappa.n)
            for kappa, is_defined in zip(found, (by_chance > 0).tolist(), strict=True)
        ]

    def ac1(self, tables: Floats) -> list[Estimate]:
        levels, shares = len(tables), tables / tables.sum(axis=(0, 1))
        seen, chance = 1 - np.trace(shares), agreement.ac1_chance(shares)
        least, most = self._limits(seen, seen)
        # Where one answer is rare, chance agreement rises and falls with the disagreement.
        at_least, at_most = (
            1 - np.clip(chance + (limit - seen) / (levels - 1), 0, 1 / levels)
            for limit in (least, most)
        )
        limits = self._lowest(most, at_most), self._highest(least, at_least)
        values = agreement.ac1(tables.reshape(levels**2, -1), levels)
        return self._estimates(values, *limits, _RATIO_METHOD)

    def mean_difference(self, differences: Floats, span: float) -> list[Estimate]:
        """Return the weighted mean of differences that lie within ± `span`."""
        mean, square = (
            np.bincount(self._group, self._weights * differences**power) / self._reached
            for power in (1, 2)
        )
        n, z = self._effective, NormalDist().inv_cdf(1 - _TAIL)

        def limit(sign: int) -> Floats:
            # The imaginary row gives a width to differences that are all alike.
            centre = (n * mean + sign * span) / (n + 1)
            variance = np.maximum((n * square + span**2) / (n + 1) - centre**2, 0)
            reach = np.clip(centre + sign * z * np.sqrt(variance / n), -span, span)
            return np.asarray(self._known * reach + (1 - self._known) * sign * span)

        return self._estimates(np.clip(mean, -span, span), limit(-1), limit(1), _MEAN_METHOD)

    def _limits(self, mean: Floats, square: Floats) -> tuple[Floats, Floats]:
        """Return limits for the mean of values from 0 to 1, from their first two moments.

        The lower takes them as all 0 or 1. That slack covers the doubt in chance disagreement,
        which on a scale can exceed that in the disagreement seen.
        """
        return self._lower(mean, mean), 1 - self._lower(1 - mean, 1 - 2 * mean + square)

    def _lower(self, mean: Floats, square: Floats) -> Floats:
        """Return the lower limit of a beta that matches a bootstrap with one more row at 0.

        Where every value is 0 or 1, this is Clopper-Pearson's limit.
        """
        from scipy.special import betaincinv  # Slow to import.

        limit, some = np.zeros_like(mean), mean > _NOISE
        n = self._effective[some]
        centre = mean[some] * n / (n + 1)
        variance = (square[some] * n / (n + 1) - centre**2) / (n + 2)
        rows = centre * (1 - centre) / variance - 1
        limit[some] = betaincinv(centre * rows, (1 - centre) * rows, _TAIL)
        return self._known * limit

    def _lowest(self, seen: Floats, by_chance: Floats) -> Floats:
        """Return 1 − seen ÷ by chance. Chance pairs two items, and needs both to be known."""
        return np.maximum(1 - seen / (self._known**2 * by_chance), -1)

    def _highest(self, seen: Floats, by_chance: Floats) -> Floats:
        """Return the same as `_lowest`, but with every unknown pair taken to disagree."""
        return 1 - seen / (1 - self._known**2 * (1 - by_chance))

    def _estimates(
        self,
        values: Floats,
        low: Floats,
        high: Floats,
        method: str,
        notes: Sequence[str | None] | None = None,
    ) -> list[Estimate]:
        census = self._rows == self._population
        columns = (
            values,
            np.where(census, values, np.minimum(low, values)),
            np.where(census, values, np.maximum(high, values)),
            self._rows,
        )
        methods = [CENSUS if is_whole else method for is_whole in census.tolist()]
        return [*map(Estimate, *(each.tolist() for each in columns), methods, notes or self._notes)]

"""Allows for runs whose samples have the same prompts, and so share part of their error.

That narrows the interval of a change between them, and widens that of a rate which pools them.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import fsum
from typing import NamedTuple

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats.checks import Flags, Floats
from annotator.stats.design import Design
from annotator.stats.findings import z_score

_MOST_CORRELATION = 0.9


class DrawnRows(NamedTuple):
    """Settled items. Those of one lot, each from another run, were drawn together."""

    design: Design
    fails: Flags
    lots: Sequence[Hashable]

    @property
    def surprises(self) -> Floats:
        """Return each row's answer minus its stratum's share of failures."""
        cells, fails = self.design.cells, np.asarray(self.fails, dtype=np.float64)
        return fails - np.bincount(cells, fails)[cells] / self.design.labelled[cells]


class _Twins(NamedTuple):
    weight: float  # Of the product of the two surprises, in the covariance of the totals.
    first: float
    second: float


def pooling_effect(rows: DrawnRows) -> float:
    """Return a pooled rate's variance, over what it would be had each run been drawn alone.

    Twins are taken to err together until the labels show otherwise.

    >>> pooling_effect(DrawnRows(Design([50, 50], [0, 0, 1, 1]), [0, 0, 0, 0], "abab"))
    2.0
    """
    pairs = list(_pairs(rows))
    if not (reach := fsum(pair.weight for pair in pairs)):
        return 1.0
    imaginary = reach / len(pairs) / 2
    together = fsum(w * a * b for w, a, b in pairs) + imaginary
    at_most = fsum(w * (a * a + b * b) / 2 for w, a, b in pairs) + imaginary
    weights = rows.design.weights
    return 1 + max(together / at_most, 0) * 2 * reach / fsum(weights * (weights - 1))


def draw_correlation(
    a: DrawnRows, b: DrawnRows, rates: tuple[Estimate, Estimate], confidence: float
) -> float:
    """Return how two runs' `rates` would correlate over repeated draws. One pair shows nothing."""
    products = [pair.weight * pair.first * pair.second for pair in _pairs(a, b)]
    covariance = fsum(products) - max(products, default=0)
    if covariance <= 0:
        return 0.0
    # Against the intervals' own widths, which allow for errors that no label has shown.
    z = z_score(confidence)
    for rows, rate in zip((a, b), rates, strict=True):
        covariance /= sum(rows.design.sizes) * ((rate.high or 0) - (rate.low or 0)) / (2 * z)
    return min(covariance, _MOST_CORRELATION)


def _pairs(*samples: DrawnRows) -> Iterator[_Twins]:
    by_lot = defaultdict(list)
    for rows in samples:
        for lot, weight, surprise in zip(
            rows.lots, rows.design.weights.tolist(), rows.surprises.tolist(), strict=True
        ):
            by_lot[lot].append((weight, surprise))
    for twins in by_lot.values():
        # Both are drawn whenever the one with the smaller chance is.
        for (light, first), (heavy, second) in combinations(sorted(twins), 2):
            if light > 1:
                yield _Twins(heavy * (light - 1), first, second)


def stretched(rate: Estimate, effect: float) -> Estimate:
    """Return the rate with the margins of a variance that is `effect` times as large."""
    if rate.value is None or rate.low is None or rate.high is None or effect == 1:
        return rate
    below, above = (effect**0.5 * gap for gap in (rate.value - rate.low, rate.high - rate.value))
    return replace(rate, low=max(rate.value - below, 0.0), high=min(rate.value + above, 1.0))

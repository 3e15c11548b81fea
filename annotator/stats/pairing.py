"""Allows for runs whose samples have the same prompts, and so share part of their error.

That narrows the interval of a change between them, and widens that of a rate which pools them.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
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
    """Every pair of rows that were drawn together, with the surprise of each."""

    weight: Floats  # Of the product of the two surprises, in the covariance of the totals.
    first: Floats
    second: Floats


def pooling_effect(rows: DrawnRows) -> float:
    """Return a pooled rate's variance, over what it would be had each run been drawn alone.

    Twins are taken to err together until the labels show otherwise.

    >>> pooling_effect(DrawnRows(Design([50, 50], [0, 0, 1, 1]), [0, 0, 0, 0], "abab"))
    2.0
    """
    weight, first, second = _pairs(rows)
    if not (reach := fsum(weight.tolist())):
        return 1.0
    imaginary = reach / len(weight) / 2
    together = fsum((weight * first * second).tolist()) + imaginary
    at_most = fsum((weight * (first * first + second * second) / 2).tolist()) + imaginary
    weights = rows.design.weights
    return 1 + max(together / at_most, 0) * 2 * reach / fsum(weights * (weights - 1))


def draw_correlation(
    a: DrawnRows, b: DrawnRows, rates: tuple[Estimate, Estimate], confidence: float
) -> float:
    """Return how two runs' `rates` would correlate over repeated draws. One pair shows nothing."""
    pairs = _pairs(a, b)
    products = (pairs.weight * pairs.first * pairs.second).tolist()
    covariance = fsum(products) - max(products, default=0)
    if covariance <= 0:
        return 0.0
    # Against the intervals' own widths, which allow for errors that no label has shown.
    z = z_score(confidence)
    for rows, rate in zip((a, b), rates, strict=True):
        covariance /= sum(rows.design.sizes) * ((rate.high or 0) - (rate.low or 0)) / (2 * z)
    return min(covariance, _MOST_CORRELATION)


def _pairs(*samples: DrawnRows) -> _Twins:
    """Return the pairs as arrays, since their number grows with the square of the runs."""
    numbers: dict[Hashable, int] = {}
    lots = np.array(
        [numbers.setdefault(lot, len(numbers)) for rows in samples for lot in rows.lots]
    )
    weights = np.concatenate([rows.design.weights for rows in samples])
    surprises = np.concatenate([rows.surprises for rows in samples])
    # Both are drawn whenever the one with the smaller chance is, so the lighter comes first.
    order = np.lexsort((surprises, weights, lots))
    order = order[weights[order] > 1]
    places = np.arange(len(order))
    later = np.searchsorted(lots[order], lots[order], side="right") - places - 1
    light = np.repeat(places, later)
    heavy = light + 1 + np.arange(len(light)) - np.repeat(np.cumsum(later) - later, later)
    light, heavy = order[light], order[heavy]
    return _Twins(weights[heavy] * (weights[light] - 1), surprises[light], surprises[heavy])


def stretched(rate: Estimate, effect: float) -> Estimate:
    """Return the rate with the margins of a variance that is `effect` times as large."""
    if rate.value is None or rate.low is None or rate.high is None or effect == 1:
        return rate
    below, above = (effect**0.5 * gap for gap in (rate.value - rate.low, rate.high - rate.value))
    return replace(rate, low=max(rate.value - below, 0.0), high=min(rate.value + above, 1.0))

"""Widens the rate on a study's own items to the rate on further prompts like them."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum, hypot, sqrt

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats.checks import Counts, Flags, Floats, Values
from annotator.stats.notes import RANGE_ONLY
from annotator.stats.rates import difference, margin

_METHOD = "labels' and prompts' margins, by MOVER"
_UNSEEN_DISCORDANT = 2.0  # So many prompts may part two runs that agree on every one seen.


@dataclass(frozen=True)
class Prompts:
    """Settled items, which stand for `population`. Those in one cluster are not independent."""

    population: int
    weights: Values
    fails: Flags
    clusters: Counts
    cluster_sizes: Counts  # In the population.

    def luck(self, confidence: float) -> Estimate:
        """Return the interval that would remain if every item were labelled, with this rate."""
        worth = max(self.population / self.design_effect * self._for_few_clusters(confidence), 1)
        below, above = margin(self.rate * worth, worth, confidence, alone=True)
        return Estimate(
            self.rate, self.rate - below, self.rate + above, len(self.fails), "Jeffreys"
        )

    @cached_property
    def design_effect(self) -> float:
        """Return how much clusters add to the variance.

        A cluster counts as one item until the labels show that its items differ.

        >>> Prompts(100, [50, 50], [True, False], [1, 2], [5, 5]).design_effect
        5.0
        """
        weights, at = np.asarray(self.weights, dtype=np.float64), self._places
        mates = np.bincount(at, weights)[at] - weights
        pairs = int((np.bincount(at)[at] - 1).sum())
        alike = 1.0
        if pairs:
            imaginary = self._unseen_pairs(pairs) * fsum(weights * mates) / pairs
            imaginary *= max(self.rate, 1 - self.rate) ** 2
            together = fsum(self.totals**2) - fsum((weights * self._surprises) ** 2)
            at_most = fsum(weights * mates * self._surprises**2)
            alike = max((together + imaginary) / (at_most + imaginary), 0)
        # The failures may lie in the larger clusters.
        size = max(self._mean_size(weights), self._mean_size(weights * self._surprises**2))
        return 1 + min(alike, 1) * (size - 1)

    @cached_property
    def totals(self) -> Floats:
        """Return each cluster's pull on the rate, in the order of their sorted names."""
        pulls = np.asarray(self.weights) * self._surprises
        return np.asarray(np.bincount(self._places, pulls), dtype=np.float64)

    @cached_property
    def _places(self) -> Counts:
        return np.unique(self.clusters, return_inverse=True)[1]

    @cached_property
    def rate(self) -> float:
        return fsum(np.multiply(self.weights, self.fails)) / fsum(self.weights)

    @cached_property
    def _surprises(self) -> Floats:
        return np.asarray(self.fails, dtype=np.float64) - self.rate

    def _unseen_pairs(self, pairs: int) -> float:
        """Return how many pairs to imagine failing together, which is more if few items fail."""
        rows, failures = len(self.fails), int(np.count_nonzero(self.fails))
        size, rarer = 1 + pairs / rows, min(failures, rows - failures)
        return max(size * (size - 1) * size / max(rarer, size), 2)

    def _mean_size(self, weights: Values) -> float:
        total = fsum(weights)
        return fsum(np.multiply(weights, self.cluster_sizes)) / total if total else 1.0

    def _for_few_clusters(self, confidence: float) -> float:
        """Return Korn and Graubard's allowance for a design effect that is itself estimated."""
        from scipy.special import stdtrit  # Slow to import.

        clusters = self.population / self._mean_size(self.weights)
        items, few = stdtrit(
            [max(self.population - 1, 1), max(clusters - 1, 1)], (1 + confidence) / 2
        )
        return float(items / few) ** 2


def on_new_prompts(rate: Estimate, prompts: Prompts, confidence: float = 0.95) -> Estimate:
    """Return the corrected `rate`, with the prompts' margin added to the labels'.

    >>> census = Prompts(250, [1] * 250, [True] * 149 + [False] * 101, range(250), [1] * 250)
    >>> found = on_new_prompts(Estimate(0.596, 0.596, 0.596, 250, "census"), census)
    >>> print(f"{found.low:.3f} to {found.high:.3f}")
    0.534 to 0.655
    """
    if rate.value is None:
        return rate
    return _with_both_margins(rate, prompts.luck(confidence), lowest=0)


def change_on_new_prompts(
    change: Estimate, before: Prompts, after: Prompts, confidence: float = 0.95
) -> Estimate:
    """Return the corrected `change`, paired on the clusters that both runs have labels in."""
    if change.value is None:
        return change
    luck = difference(
        after.luck(confidence),
        before.luck(confidence),
        _correlation(before, after),
    )
    return _with_both_margins(change, luck, lowest=-1)


def _correlation(a: Prompts, b: Prompts) -> float:
    """Return the correlation of the clusters' totals. One that a run lacks draws it toward 0."""
    _, in_a, in_b = np.intersect1d(
        np.unique(a.clusters), np.unique(b.clusters), return_indices=True
    )
    if not (spread := sqrt(fsum(a.totals**2) * fsum(b.totals**2))):
        return 0.0
    one_row = sqrt(
        fsum(np.square(a.weights)) / len(a.fails) * fsum(np.square(b.weights)) / len(b.fails)
    )
    one_cluster = one_row * sqrt(a.design_effect * b.design_effect)
    found = (fsum(a.totals[in_a] * b.totals[in_b]) - one_cluster / 4) / spread
    return max(min(found, 1 - _UNSEEN_DISCORDANT * one_cluster / spread), 0.0)


def _with_both_margins(labels: Estimate, prompts: Estimate, *, lowest: float) -> Estimate:
    (value, below, above), (_, down, up) = _margins(labels), _margins(prompts)
    low, high = max(value - hypot(below, down), lowest), min(value + hypot(above, up), 1.0)
    method = RANGE_ONLY if labels.method == RANGE_ONLY else _METHOD
    return replace(labels, low=low, high=high, method=method)


def _margins(estimate: Estimate) -> tuple[float, float, float]:
    value, low, high = (each or 0.0 for each in (estimate.value, estimate.low, estimate.high))
    return value, value - low, high - value

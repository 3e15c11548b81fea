"""Chooses between judges, thresholds and runs without being fooled by the sample."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats import agreement
from annotator.stats.checks import Flags, Floats, Values

_DRAWS = 20_000
_FOLDS = 5
_LIKELY, _LEAST_GAIN = 0.6, 0.02  # Four chances in five lie above a 60% interval's low end.
# Patterns are 4 × a + 2 × b + human. These two pairs are where only one judge is right.
_ONLY_A_RIGHT, _ONLY_B_RIGHT = [0b101, 0b010], [0b011, 0b100]


def kappa_gap(weights: Values, a: Flags, b: Flags, human: Flags, *, confidence: float) -> Estimate:
    """Return judge a's kappa minus judge b's, on new items like these.

    A paired Bayesian bootstrap over the rows. Even a census has an interval: that one judge won on
    these items does not make it the better judge. Each limit adds one imaginary row against it.
    """
    patterns = 4 * np.asarray(a, int) + 2 * np.asarray(b, int) + np.asarray(human, int)
    groups, counts = np.unique(np.column_stack([patterns, weights]), axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    totals, drawn = np.zeros((8, 1)), np.zeros((8, _DRAWS))
    for (pattern, weight), count in zip(groups, counts, strict=True):
        totals[int(pattern)] += weight * count
        drawn[int(pattern)] += weight * rng.standard_gamma(count, _DRAWS)
    if np.all(np.asarray(human) == human[0]):
        return Estimate.undefined("People gave every item the same answer.", n=len(patterns))
    imaginary = float(np.mean(weights)) * rng.standard_gamma(0.5, (2, _DRAWS))

    def limit(against: list[int], quantile: float) -> float:
        tilted = drawn.copy()
        tilted[against] += imaginary
        return float(np.quantile(_gap(tilted), quantile))

    value, tail = float(_gap(totals)[0]), (1 - confidence) / 2
    low, high = limit(_ONLY_B_RIGHT, tail), limit(_ONLY_A_RIGHT, 1 - tail)
    return Estimate(value, min(low, value), max(high, value), len(patterns), "paired bootstrap")


def _gap(totals: Floats) -> Floats:
    cube = totals.reshape(2, 2, 2, -1)
    of_a, of_b = (cube.sum(axis=other).reshape(4, -1) for other in (1, 0))
    return agreement.kappa(of_a, levels=2) - agreement.kappa(of_b, levels=2)


def best_threshold(weights: Values, scores: Values, human: Flags) -> float:
    """Return the cut that gives the highest kappa, set midway between two scores that were seen.

    >>> best_threshold([1, 1, 1, 1], [0.1, 0.6, 0.8, 0.9], [False, False, True, True])
    0.7
    """
    from sklearn.metrics import confusion_matrix_at_thresholds  # Takes a second to import.

    found = confusion_matrix_at_thresholds(np.asarray(human, int), scores, sample_weight=weights)
    tn, fp, fn, tp, levels = (each[::-1] for each in found)
    if len(levels) == 1:
        return float(levels[0])
    best = int(np.argmax(agreement.kappa(np.array([tn, fn, fp, tp])[:, 1:], levels=2)))
    low, high = levels[best : best + 2]
    # As few digits as will do, since somebody has to type it.
    middles = (round(float(low + high) / 2, digits) for digits in range(2, 17))
    return next((middle for middle in middles if low < middle <= high), float(high))


def cross_validated_flags(weights: Values, scores: Values, human: Flags) -> list[bool]:
    """Flag each row by the best threshold for the other folds. Each class needs five rows."""
    from sklearn.model_selection import StratifiedKFold  # Takes a second to import.

    rows = np.column_stack([weights, scores, human])
    # Sorted first, so that the folds do not depend on the order of the rows.
    order = np.lexsort(rows.T)
    flags = np.zeros(len(rows), bool)
    for fit, held in StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(
        order, rows[order, 2]
    ):
        weight, score, fails = rows[order[fit]].T
        flags[order[held]] = rows[order[held], 1] >= best_threshold(weight, score, fails)
    return [bool(flag) for flag in flags]


def gains(weights: Values, new: Flags, old: Flags, human: Flags) -> bool:
    """Return whether the new flags are likely better, and by enough to matter."""
    gap = kappa_gap(weights, new, old, human, confidence=_LIKELY)
    return (gap.low or 0) > 0 and (gap.value or 0) >= _LEAST_GAIN


def places(count: int, rise: Callable[[int, int], int]) -> list[tuple[int, int]]:
    """Return each run's best and worst possible place. Place 1 has the lowest rate.

    `rise(a, b)` is 1 if b's rate is clearly above a's, -1 if below, and 0 if they may be equal.

    >>> places(3, lambda a, b: int((a, b) == (0, 2)))
    [(1, 2), (1, 3), (2, 3)]
    """
    best, worst = [1] * count, [count] * count
    for pair in combinations(range(count), 2):
        if step := rise(*pair):
            lower, higher = pair[::step]
            best[higher] += 1
            worst[lower] -= 1
    return list(zip(best, worst, strict=True))


def order_agreement(a: Values, b: Values) -> float | None:
    """Return Spearman's correlation of two lists of rates, or None if either is constant."""
    # Rounded, as equal rates may have been summed in different orders.
    x, y = np.round(a, 12), np.round(b, 12)
    if len(set(x)) < 2 or len(set(y)) < 2:
        return None
    return float(agreement.spearman(np.ones((len(x), 1)), x, y)[0])

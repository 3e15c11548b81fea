"""Shares labels among the strata, and guesses at what they will show.

The guesses steer the draw and the width that is announced. No estimate depends on them.
"""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import sqrt

import numpy as np

from annotator.domain.model import JudgeFlags
from annotator.stats.checks import Counts, Values, at_most, check_confidence, per_stratum, whole
from annotator.stats.rates import combined_margins

_MINIMUM = 2
# Judges that all agree are still wrong at times, and more often when they all flag.
_LEAST_CHANCE, _MOST_CHANCE = 0.03, 0.8
_SCENARIOS = 256
_COMMON = 0.25  # The share of items flagged at which the guesses below apply unchanged.
# Guesses, by how many judges flagged the item and how many cleared it.
_FAILURE_CHANCE = {
    (0, 0): 0.5,
    (1, 0): 0.8,
    (0, 1): 0.08,
    (2, 0): 0.92,
    (1, 1): 0.45,
    (0, 2): 0.04,
}


def allocate(sizes: Counts, n: int) -> list[int]:
    """Share `n` labels among strata in proportion to the square root of their size.

    Each gets at least 2 and never more than it holds. An `n` above the total gives a census.

    Args:
        sizes: The number of items in each stratum.
        n: The number of labels in all. If it is too few for 2 in each, `ValueError` is raised.

    Returns:
        The number of labels for each stratum.

    >>> allocate([500, 4500], 100)
    [25, 75]
    >>> allocate([1, 0, 30], 100)
    [1, 0, 30]
    """
    sizes, n = per_stratum(sizes, "size"), whole(n, "n")
    counts = allocate_more(sizes, [0] * len(sizes), n)
    if n < fewest_labels(sizes):
        short = next(h for h, size in enumerate(sizes) if counts[h] < min(size, _MINIMUM))
        raise ValueError(
            f"stratum {short} would get too few labels: {_MINIMUM} in each stratum "
            f"needs n of at least {fewest_labels(sizes)}, not {n}"
        )
    return counts


def allocate_more(
    sizes: Counts, drawn: Counts, n: int, dues: Sequence[float] | None = None
) -> list[int]:
    """Share `n` further labels so that the totals move toward `allocate`'s, or toward `dues`.

    >>> allocate_more([500, 4500], [40, 60], 100)
    [10, 90]
    """
    sizes, n = per_stratum(sizes, "size"), whole(n, "n")
    drawn = at_most(drawn, "drawn", sizes, "its size")
    totals = _hand_out(sizes, drawn, n, dues or [sqrt(size) for size in sizes])
    return [total - had for total, had in zip(totals, drawn, strict=True)]


def due(size: float, expected: float, *, by_vote: bool) -> float:
    """Return a stratum's claim on labels: by its size, or by Neyman's rule if many judges vote."""
    if not by_vote:
        return sqrt(size)
    chance = min(max(expected, _LEAST_CHANCE), _MOST_CHANCE)
    return size * sqrt(chance * (1 - chance))


def due_by_labels(size: float, labelled: int, failures: int) -> float:
    """Return a stratum's claim on labels by Neyman's rule, at the failure rate that it has shown.

    Two imaginary labels of each answer keep a stratum that looks pure from being starved, which
    would bias the rate.
    """
    chance = (failures + 2) / (labelled + 4)
    return size * sqrt(chance * (1 - chance))


def fewest_labels(sizes: Iterable[int]) -> int:
    return sum(min(size, _MINIMUM) for size in sizes)


def _hand_out(sizes: list[int], drawn: list[int], n: int, dues: Sequence[float]) -> list[int]:
    """Apportion by Sainte-Laguë's method, under which a larger total never takes a label back."""
    if n >= sum(sizes) - sum(drawn):
        return list(sizes)
    counts = list(drawn)

    def claim(h: int) -> tuple[int, float, int, int]:
        return min(counts[h], _MINIMUM), (counts[h] + 0.5) / dues[h], -sizes[h], h

    queue = sorted(claim(h) for h, size in enumerate(sizes) if counts[h] < size)
    for _ in range(n):
        h = heapq.heappop(queue)[-1]
        counts[h] += 1
        if counts[h] < sizes[h]:
            heapq.heappush(queue, claim(h))
    return counts


def split_evenly(capacities: Counts, n: int) -> list[int]:
    """Return equal shares of `n`. What one share cannot hold goes to the others.

    >>> split_evenly([20, 900], 100)
    [20, 80]
    """
    capacities, left = per_stratum(capacities, "capacity"), whole(n, "n")
    shares = [0] * len(capacities)
    for served, h in enumerate(sorted(range(len(shares)), key=capacities.__getitem__)):
        shares[h] = min(capacities[h], left // (len(shares) - served))
        left -= shares[h]
    return shares


def expected_failure(flags: Sequence[bool | None], *, flagged: float = _COMMON) -> float:
    """Guess the chance that people call an item a failure. A flag of None is unjudged.

    `flagged` is the population's `flagged_share`. Where flags are rare, so are failures.

    >>> expected_failure([True]), round(expected_failure([True], flagged=0.05), 2)
    (0.8, 0.39)
    """
    if not 0 <= flagged <= 1:
        raise ValueError(f"flagged must lie from 0 to 1, not {flagged!r}")
    if len(flags) > 2:
        share = vote(flags)
        return _FAILURE_CHANCE[0, 0] if share is None else share
    answers = [bool(flag) for flag in flags if flag is not None]
    chance = _FAILURE_CHANCE[answers.count(True), answers.count(False)]
    if not answers or flagged >= _COMMON:
        return chance
    odds = chance / (1 - chance) * flagged / (1 - flagged) * (1 - _COMMON) / _COMMON
    return odds / (1 + odds)


def vote(flags: Sequence[bool | None]) -> float | None:
    """Return the share of the judges that flag an item, among those that judged it."""
    judged = len(flags) - flags.count(None)
    return flags.count(True) / judged if judged else None


def flagged_share(cells: Mapping[JudgeFlags, int]) -> float:
    """Return the share of items that a judge flagged and no judge cleared.

    >>> flagged_share({(True, True): 10, (True, False): 30, (False, False): 60})
    0.1
    """
    flagged = sum(size for flags, size in cells.items() if True in flags and False not in flags)
    return float(flagged / max(sum(cells.values()), 1))


def expected_width(
    sizes: Counts, labelled: Counts, expected: Values, *, confidence: float = 0.95
) -> float:
    """Return the mean width of the rate's interval if the strata fail at the `expected` rates.

    >>> round(expected_width([500, 4500], [25, 75], [0.8, 0.08]), 2)
    0.11
    """
    check_confidence(confidence)
    sizes = per_stratum(sizes, "size")
    labelled = at_most(labelled, "labelled", sizes, "its size")
    if len(expected) != len(sizes):
        raise ValueError(f"expected has {len(expected)} entries for {len(sizes)} strata")
    for h, chance in enumerate(expected):
        if not 0 <= chance <= 1:
            raise ValueError(f"stratum {h}: expected must lie from 0 to 1, not {chance!r}")
    design = sorted(zip(sizes, labelled, map(float, expected), strict=True))
    return _mean_width(tuple(design), confidence)


@lru_cache(maxsize=256)
def _mean_width(design: tuple[tuple[int, int, float], ...], confidence: float) -> float:
    from scipy.special import bdtr  # The binomial distribution; scipy.stats is slow to import.

    # A Latin hypercube of outcomes: evenly spaced quantiles, shuffled in each stratum.
    rng = np.random.default_rng(0)
    quantiles = (np.arange(_SCENARIOS) + 0.5) / _SCENARIOS
    strata = []
    for size, n, chance in design:
        if n:
            failures = np.searchsorted(bdtr(np.arange(n + 1), n, chance), quantiles)
            strata.append([(size, n, int(x)) for x in rng.permutation(failures)])
    widths = (sum(combined_margins(outcome, confidence)) for outcome in zip(*strata, strict=True))
    unknown = sum(size for size, n, _ in design if not n)
    population = sum(size for size, _, _ in design)
    return min(1.0, (sum(widths) / _SCENARIOS + unknown) / max(population, 1))

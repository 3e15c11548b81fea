"""Guesses at what the labels will show. No estimate depends on them."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from annotator.domain.model import JudgeFlags
from annotator.stats.checks import Counts, Values, at_most, check_confidence, per_stratum
from annotator.stats.rates import combined_margins

_SCENARIOS = 256
_COMMON = 0.25  # The share of items flagged at which the guesses below apply unchanged.
# Planning guesses, keyed by how many judges flagged the item and how many cleared it. They steer
# the choice of strata and the width that is announced; no estimate depends on them.
_FAILURE_CHANCE = {
    (0, 0): 0.5,
    (1, 0): 0.8,
    (0, 1): 0.08,
    (2, 0): 0.92,
    (1, 1): 0.45,
    (0, 2): 0.04,
}


def expected_failure(flags: Sequence[bool | None], *, flagged: float = _COMMON) -> float:
    """A planning guess at the chance that people call an item a failure. `None` is unjudged.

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
    """The share of the judges that flag an item, among those that judged it."""
    judged = len(flags) - flags.count(None)
    return flags.count(True) / judged if judged else None


def flagged_share(cells: Mapping[JudgeFlags, int]) -> float:
    """The share of items that a judge flagged and no judge cleared.

    >>> flagged_share({(True, True): 10, (True, False): 30, (False, False): 60})
    0.1
    """
    flagged = sum(size for flags, size in cells.items() if True in flags and False not in flags)
    return float(flagged / max(sum(cells.values()), 1))


def expected_width(
    sizes: Counts, labelled: Counts, expected: Values, *, confidence: float = 0.95
) -> float:
    """The mean width of `stratified_rate`'s interval if strata fail at the `expected` rates.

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
    from scipy.stats import binom  # Slow to import.

    # A Latin hypercube of outcomes: evenly spaced quantiles, shuffled in each stratum.
    rng = np.random.default_rng(0)
    quantiles = (np.arange(_SCENARIOS) + 0.5) / _SCENARIOS
    strata = [
        [(size, n, int(x)) for x in rng.permutation(binom.ppf(quantiles, n, chance))]
        for size, n, chance in design
        if n
    ]
    widths = (sum(combined_margins(outcome, confidence)) for outcome in zip(*strata, strict=True))
    unknown = sum(size for size, n, _ in design if not n)
    population = sum(size for size, _, _ in design)
    return min(1.0, (sum(widths) / _SCENARIOS + unknown) / max(population, 1))

"""Draws conclusions from intervals, allowing for top-ups and for the number of slices."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import takewhile
from statistics import NormalDist, fmean
from typing import Literal

from annotator.domain.model import Estimate

Finding = Literal["within_tolerance", "overstates", "understates", "inconclusive"]

POOR_KAPPA = 0.6
# When failures are rare, kappa is low even between raters who almost always agree.
_NEAR_UNANIMOUS = 0.95
_ALPHA = 0.05
ON_FIRST_DRAW, AFTER_TOP_UPS = 0.95, 0.99
_BY_DIRECTION: dict[int, Finding] = {1: "overstates", -1: "understates", 0: "inconclusive"}
ROUNDING = 1e-9  # 0.55 − 0.5 exceeds 0.05 in floating point.


def finding(bias: Estimate, tolerance: float) -> Finding:
    """Return what the interval for a judge's rate minus people's rate shows.

    >>> finding(Estimate(0.02, 0.01, 0.04, 100, ""), 0.05)
    'within_tolerance'
    >>> finding(Estimate(0.02, -0.03, 0.07, 100, ""), 0.05)
    'inconclusive'
    """
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be 0 or more, not {tolerance!r}")
    if bias.low is None or bias.high is None:
        return "inconclusive"
    if max(-bias.low, bias.high) <= tolerance + ROUNDING:
        return "within_tolerance"
    return _BY_DIRECTION[direction(bias)]


def direction(change: Estimate) -> int:
    """Return 1 for a clear rise, -1 for a clear fall, and 0 if the interval allows no change."""
    if change.low is None or change.high is None:
        return 0
    return (change.low > ROUNDING) - (change.high < -ROUNDING)


def beyond(change: float, tolerance: float) -> int:
    """Return 1 for a rise of more than the tolerance, -1 for such a fall, and otherwise 0."""
    return (change > tolerance + ROUNDING) - (change < -tolerance - ROUNDING)


def errors_cancel(bias: Estimate, kappa: Estimate, rarer_errors: int, tolerance: float) -> bool:
    """Return whether a judge's rate is close although it often errs, both ways, on single items."""
    if bias.value is None or kappa.value is None:
        return False
    return abs(bias.value) <= tolerance and kappa.value < POOR_KAPPA and rarer_errors >= 2


def agree_poorly(alpha: Estimate, raw_agreements: Sequence[Estimate]) -> bool:
    if alpha.value is None or alpha.value >= POOR_KAPPA:
        return False
    shares = [each.value or 0 for each in raw_agreements]
    return fmean(shares, [each.n for each in raw_agreements]) < _NEAR_UNANIMOUS


def confidence_after(top_ups: int) -> float:
    """Return the confidence to use after so many top-ups that followed labels.

    Successive looks share most of their labels, so one stricter level pays for any number of them.

    >>> [confidence_after(top_ups) for top_ups in range(3)]
    [0.95, 0.99, 0.99]
    """
    if top_ups < 0:
        raise ValueError(f"top_ups must be 0 or more, not {top_ups}")
    return AFTER_TOP_UPS if top_ups else ON_FIRST_DRAW


def z_score(confidence: float) -> float:
    """Return how many standard errors a normal interval reaches to each side."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def variance_left(labelled: int, population: int, more: float) -> float:
    """Return the share of a rate's variance that is left after `more` labels."""
    if labelled >= population:
        return 0.0
    return max(1 / (labelled + more) - 1 / population, 0) / (1 / labelled - 1 / population)


def stands_out(estimate_at: Sequence[Callable[[float], Estimate]], reference: float) -> list[bool]:
    """Return which slices differ from `reference`, by Holm's method at 5% for them all.

    Each callable gives a slice's estimate at the confidence asked for. `reference` is taken as
    exact; to compare with an estimate, give differences from it and a reference of 0.
    """
    # Holm compares p-values with these levels only, so each is needed no more finely.
    levels = [_ALPHA / k for k in range(len(estimate_at), 0, -1)]

    def p_value(at: Callable[[float], Estimate]) -> float:
        def excludes(level: float) -> bool:
            estimate = at(1 - level)
            if estimate.low is None or estimate.high is None:
                return False
            return not estimate.low - ROUNDING <= reference <= estimate.high + ROUNDING

        if not excludes(_ALPHA):
            return 1.0
        return levels[bisect_left(levels, True, hi=len(levels) - 1, key=excludes)]

    p_values = [p_value(at) for at in estimate_at]
    # Not statsmodels' Holm, which collects garbage at each call and took a quarter of a report.
    steps = takewhile(lambda step: step[0] <= step[1], zip(sorted(p_values), levels, strict=True))
    largest = max((p for p, _ in steps), default=0.0)
    return [p <= largest for p in p_values]

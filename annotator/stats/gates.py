"""Decides whether a rate passes a limit, and forecasts the labels that would decide it."""

from collections.abc import Sequence
from math import ceil, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

from annotator.domain.model import Estimate
from annotator.stats.findings import (
    AFTER_TOP_UPS,
    ROUNDING,
    confidence_after,
    variance_left,
    z_score,
)
from annotator.stats.sampling.allocation import split_evenly

Outcome = Literal["passed", "failed", "not_enough_evidence"]
AGAINST_LIMIT: dict[Outcome, str] = {
    "passed": "is within",
    "failed": "is over",
    "not_enough_evidence": "may be either side of",
}
_LIKELY = 0.8


def at_most(estimate: Estimate, passes_to: float, fails_from: float) -> Outcome:
    """Pass an interval that ends by `passes_to`, and fail one that starts past `fails_from`.

    >>> [at_most(Estimate(0.03, 0.01, 0.06, 50, ""), limit, limit) for limit in (0, 0.05, 0.1)]
    ['failed', 'not_enough_evidence', 'passed']
    """
    if estimate.low is None or estimate.high is None:
        return "not_enough_evidence"
    if estimate.high <= passes_to + ROUNDING:
        return "passed"
    return "failed" if estimate.low > fails_from + ROUNDING else "not_enough_evidence"


class Progress(NamedTuple):
    """How far the labelling has come in one run that an estimate rests on."""

    labelled: int
    population: int
    width: float  # Of its own rate's interval.


def labels_to_decide(
    estimate: Estimate,
    bounds: tuple[float, float],
    top_ups: int,
    growing: Sequence[Progress],
    kept: Sequence[Progress] = (),
) -> int | None:
    """Return how many more labels give a four in five chance of settling `at_most`.

    They go to the `growing` runs, and first to whichever has fewer. The result is None if all the
    items that are left would not do.
    """
    value, low, high, (passes_to, fails_from) = estimate.value, estimate.low, estimate.high, bounds
    if value is None or low is None or high is None:
        return None
    # A rare failure's interval is lopsided, and the side that has to clear its limit counts.
    margin = high - value if value <= (passes_to + fails_from) / 2 else value - low

    def shrink_after(more: int) -> float:
        total = more + sum(run.labelled for run in growing)
        level = split_evenly([run.population for run in growing], total)
        extra = [max(n - run.labelled, 0) for n, run in zip(level, growing, strict=True)]
        left = sum(
            run.width**2 * variance_left(run.labelled, run.population, n * more / sum(extra))
            for n, run in zip(extra, growing, strict=True)
        )
        fixed = sum(run.width**2 for run in kept)
        return (left + fixed) / (sum(run.width**2 for run in growing) + fixed or 1)

    z_now, z_next = z_score(confidence_after(top_ups)), z_score(AFTER_TOP_UPS)
    error_now, more = margin / z_now, 0
    room = sum(run.population - run.labelled for run in growing)
    while more < room and margin:
        more = min(more + 10 * max(ceil(more / 200), 1), room)
        shrink = shrink_after(more)
        later = NormalDist(value, error_now * sqrt(max(1 - shrink, ROUNDING)))
        reach = z_next * error_now * sqrt(shrink)
        still_open = max(later.cdf(fails_from + reach) - later.cdf(passes_to - reach), 0)
        if 1 - still_open >= _LIKELY:
            return more
    return None

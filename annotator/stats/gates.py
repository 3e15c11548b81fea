"""From an interval to a pass or a failure."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from annotator.domain.model import Estimate
from annotator.stats.findings import ROUNDING, Ranges, labels_until, variance_left
from annotator.stats.sampling.allocation import split_evenly

Outcome = Literal["passed", "failed", "not_enough_evidence"]


def at_most(estimate: Estimate, passes_to: float, fails_from: float) -> Outcome:
    """Passed if the whole interval is within `passes_to`, else failed if it is past `fails_from`.

    >>> [at_most(Estimate(0.03, 0.01, 0.06, 50, ""), limit, limit) for limit in (0, 0.05, 0.1)]
    ['failed', 'not_enough_evidence', 'passed']
    """
    if estimate.low is None or estimate.high is None:
        return "not_enough_evidence"
    if estimate.high <= passes_to + ROUNDING:
        return "passed"
    return "failed" if estimate.low > fails_from + ROUNDING else "not_enough_evidence"


class Progress(NamedTuple):
    """Of one run that an estimate rests on."""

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
    """Further labels that give the next top-up a four in five chance of settling `at_most`.

    They go to the `growing` runs, and first to whichever has fewer.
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
        return (left + fixed) / (sum(run.width**2 for run in growing) + fixed)

    def open_ranges(reach: float) -> Ranges:
        return [(passes_to - reach, fails_from + reach)]

    room = sum(run.population - run.labelled for run in growing)
    return labels_until(value, margin, open_ranges, shrink_after, room=room, top_ups=top_ups)

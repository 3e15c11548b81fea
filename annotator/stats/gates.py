"""From an interval to a pass or a failure."""

from typing import Literal

from annotator.model import Estimate
from annotator.stats.findings import ROUNDING, Progress, labels_until

Outcome = Literal["passed", "failed", "not_enough_evidence"]
Skill = Literal["untested", "none", "unclear", "shown"]

FEWEST_FAILURES = 5
LEAST_KAPPA = 0.2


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


def labels_to_decide(
    estimate: Estimate, passes_to: float, fails_from: float, progress: Progress
) -> int | None:
    """Further labels that give the next top-up a four in five chance of settling `at_most`."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return None
    # A rare failure's interval is lopsided, and the side that has to clear its limit counts.
    margin = high - value if value <= (passes_to + fails_from) / 2 else value - low
    return labels_until(
        value, margin, lambda reach: [(passes_to - reach, fails_from + reach)], progress
    )


def skill(kappa: Estimate, failures: int) -> Skill:
    """Whether a judge tells failures from the rest, where people found so many `failures`."""
    if failures < FEWEST_FAILURES or kappa.low is None or kappa.high is None:
        return "untested"
    if kappa.high < LEAST_KAPPA:
        return "none"
    return "unclear" if kappa.low <= 0 else "shown"

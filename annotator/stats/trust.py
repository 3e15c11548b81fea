"""The rule for whether a judge can be trusted with a rate, and how many labels would decide it.

A judge must meet two limits: its bias within the tolerance, and its kappa with people at the
minimum or above. It is trusted, or not trusted, only where the intervals show that.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from math import ceil, inf, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

from annotator.domain.model import Estimate
from annotator.stats.findings import (
    AFTER_TOP_UPS,
    ON_FIRST_DRAW,
    ROUNDING,
    beyond,
    direction,
    variance_left,
    z_score,
)

Trust = Literal["trusted", "not_trusted", "undecided"]
Ground = Literal[
    "limits_met",
    "limit_missed",
    "unjudged",  # It was asked, and gave no verdict on too many items.
    "no_labels",
    "raters_disagree",
    "lone_raters",  # Some items have one rater, though a second often changes the outcome.
    "not_run",  # It was never asked about too many items.
    "fitted",
    "unsettled",
    "few_failures",
    "off_in_a_part",
    "unclear",
]
Limits = tuple[float, float]

FEWEST_FAILURES = 5
MOST_WITHOUT_VERDICT = 0.1
_FEWEST_UNJUDGED_IN_A_RUN = 10
_STEP = 10
# A judge is too close to call once so many items are labelled, if it needs so many more.
ENOUGH_TO_GIVE_UP, _MOST_FURTHER = 400, 600


class JudgeFigures(NamedTuple):
    """A judge's bias and kappa: on everything, on one run, or on the labels that it never saw."""

    bias: Estimate
    kappa: Estimate
    run: str | None = None
    # Whether each is from the labels alone that the judge cannot have been fitted to.
    bias_is_unseen: bool = False
    kappa_is_unseen: bool = False
    unjudged: tuple[int, int] = (0, 0)  # The items with no verdict, of those that it was run on.

    @property
    def has_many_unjudged(self) -> bool:
        missing, asked = self.unjudged
        # Among many small runs, a few missing verdicts would make up a tenth of one by chance.
        is_chance = self.run is not None and missing < _FEWEST_UNJUDGED_IN_A_RUN
        return missing > MOST_WITHOUT_VERDICT * asked + ROUNDING and not is_chance


@dataclass(frozen=True)
class Standard:
    """The two limits. With no `min_kappa`, the bias alone decides."""

    tolerance: float
    min_kappa: float | None

    @property
    def bias_limits(self) -> Limits:
        return -self.tolerance, self.tolerance

    @property
    def kappa_limits(self) -> Limits:
        return -inf if self.min_kappa is None else self.min_kappa, inf

    def bias_met(self, figures: JudgeFigures) -> bool | None:
        return lies_within(figures.bias, self.bias_limits)

    def kappa_met(self, figures: JudgeFigures) -> bool | None:
        return self.min_kappa is None or lies_within(figures.kappa, self.kappa_limits)

    def is_missed(self, figures: JudgeFigures) -> bool:
        return self.bias_met(figures) is False or self.kappa_met(figures) is False


@dataclass(frozen=True)
class JudgeCase:
    """All that the labels say about one judge on one rate."""

    whole: JudgeFigures
    failures: int  # That people found among the sampled items that it judged.
    parts: Iterable[JudgeFigures] = ()  # Any of these can fail the judge, but none has to pass it.
    not_run_share: float = 0
    raters_agree_poorly: bool = False
    needs_second_raters: bool = False
    may_be_fitted: bool = False  # To every label.
    unsettled: int = 0  # Sampled items to settle before more are drawn.


class Decision(NamedTuple):
    trust: Trust
    ground: Ground
    figures: JudgeFigures  # The figures that it rests on.


def lies_within(estimate: Estimate, limits: Limits) -> bool | None:
    """Return True if the whole interval is within the limits, and False if none of it is.

    >>> [lies_within(Estimate(0.03, 0.01, 0.06, 50, ""), (-t, t)) for t in (0.005, 0.05, 0.1)]
    [False, None, True]
    """
    if estimate.low is None or estimate.high is None:
        return None
    least, most = limits[0] - ROUNDING, limits[1] + ROUNDING
    if least <= estimate.low and estimate.high <= most:
        return True
    return False if estimate.high < least or estimate.low > most else None


def figures_on_run(
    run: str,
    runs: int,
    bias_at: Callable[[float], Estimate],
    kappa_at: Callable[[float], Estimate],
    confidence: float,
    standard: Standard,
) -> JudgeFigures:
    """Return a run's figures, with the risk of failing a good judge shared among all the `runs`.

    `bias_at` and `kappa_at` give their figure at the confidence that they are asked for.
    """
    shared = 1 - (1 - confidence) / runs
    figures = JudgeFigures(bias_at(shared), kappa_at(ON_FIRST_DRAW), run)
    # The stricter interval is slow to compute, and matters only if the usual one fails the judge.
    if standard.kappa_met(figures) is False:
        return figures._replace(kappa=kappa_at(shared))
    return figures


def decide(case: JudgeCase, standard: Standard) -> Decision:
    """Return the judge's trust. Every command, report and page shows this decision."""
    whole, suspect = case.whole, None
    for part in chain([whole], case.parts):
        if part.has_many_unjudged:
            return Decision("not_trusted", "unjudged", part)
        if standard.is_missed(part):
            return Decision("not_trusted", "limit_missed", part)
        # Opposite biases cancel in a pool, which would pass long before either run was failed.
        is_off = direction(part.bias) and beyond(part.bias.value or 0, standard.tolerance)
        if is_off and part is not whole:
            suspect = suspect or part

    is_untested = standard.min_kappa is not None and (
        case.failures < FEWEST_FAILURES or whole.kappa.value is None
    )
    is_met = standard.bias_met(whole) and standard.kappa_met(whole)
    is_clear = bool(is_met) and not is_untested and suspect is None
    doubts: dict[Ground, bool] = {
        "no_labels": whole.bias.value is None,
        "raters_disagree": case.raters_agree_poorly,
        "lone_raters": case.needs_second_raters,
        "not_run": case.not_run_share > MOST_WITHOUT_VERDICT + ROUNDING,
        "fitted": case.may_be_fitted,
        "unsettled": not is_clear and case.unsettled > 0,
        "few_failures": is_untested,
        "off_in_a_part": suspect is not None,
        "unclear": not is_clear,
    }
    if ground := next((ground for ground, holds in doubts.items() if holds), None):
        return Decision(
            "undecided", ground, suspect if suspect and ground == "off_in_a_part" else whole
        )
    return Decision("trusted", "limits_met", whole)


def is_one_rater_enough(rated_twice: int, changed: int) -> bool:
    """Return whether a second rater changes the outcome so seldom that an item can do without.

    No interval covers a lone rater's slips, so they must be rare: one, or up to one in a hundred.
    """
    return changed <= max(1, rated_twice / 100)


def labels_to_decide_trust(
    figures: JudgeFigures,
    standard: Standard,
    *,
    failures: int,
    population: int,
    room: int,
    confidence: float,
) -> int | None:
    """Return how many more labels give an even chance of a decision, under a normal model.

    `room` items are left to draw, and the intervals are at `confidence`. The result is None
    if more labels are unlikely to decide it, because the judge is too close to a limit or failures
    are too rare.

    >>> figures = JudgeFigures(Estimate(0.01, -0.04, 0.06, 50, ""), Estimate(0.9, 0.7, 1, 50, ""))
    >>> more = {"failures": 20, "population": 5000, "room": 4950, "confidence": 0.95}
    >>> 50 < labels_to_decide_trust(figures, Standard(0.05, 0.6), **more) < 150
    True
    """
    labelled = figures.bias.n
    if not labelled or room <= 0:
        return None

    def is_testable(more: int) -> bool:
        expected = max(failures, 0.5) * (labelled + more) / labelled
        all_fail = figures.kappa.value is None and failures > 0
        return standard.min_kappa is None or (expected >= FEWEST_FAILURES and not all_fail)

    def chance(more: int) -> float:
        bias = _chances(figures.bias, standard.bias_limits, population, more, confidence)
        kappa = _chances(figures.kappa, standard.kappa_limits, population, more, confidence)
        return bias[0] * kappa[0] * is_testable(more) + 1 - (1 - bias[1]) * (1 - kappa[1])

    more = min(_STEP, room)
    while more < room and chance(more) < 0.5:
        more = min(more + _STEP * ceil(more / 200), room)
    if standard.bias_met(figures) and not is_testable(min(room, _MOST_FURTHER)):
        return None
    return None if labelled >= ENOUGH_TO_GIVE_UP and more > _MOST_FURTHER else more


def _chances(
    estimate: Estimate, limits: Limits, population: int, more: int, confidence: float
) -> tuple[float, float]:
    """Return the chances that the interval ends up wholly within the limits, and outside them."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return 1.0, 0.0
    left = variance_left(estimate.n, population, more)
    scale = sqrt(left) * z_score(AFTER_TOP_UPS) / z_score(confidence)
    below, above = scale * (value - low), scale * (high - value)
    error = (high - low) / 2 / z_score(confidence)
    under = NormalDist(value, max(error * sqrt(1 - left), ROUNDING)).cdf
    least, most = limits
    within = max(under(most - above) - under(least + below), 0)
    return within, under(least - above) + 1 - under(most + below)

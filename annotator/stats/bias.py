"""A judge's rate against people's, and intervals that allow for items that are not settled.

In `human`, None is a sampled item that is disputed or was skipped.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from annotator.domain.model import Estimate
from annotator.stats.accuracy import Accuracy, accuracy, judge_kappa
from annotator.stats.design import Design
from annotator.stats.rates import difference, paired_difference

_UNSETTLED = "Widened to cover both answers on items that are not settled."
Outcomes = Sequence[bool | None]


def judge_rate(
    verdicts: Sequence[tuple[int, bool | None, int]], sizes: Mapping[int, int]
) -> float | None:
    """From counts of (stratum, flag, items), scaled to each stratum's size. None is unjudged.

    >>> judge_rate([(1, True, 2), (2, False, 1), (2, None, 1)], {1: 10, 2: 60})
    0.25
    """
    given: Counter[int] = Counter()
    for stratum, _, items in verdicts:
        given[stratum] += items
    judged = [(flag, n * sizes[at] / given[at]) for at, flag, n in verdicts if flag is not None]
    total = sum(weight for _, weight in judged)
    return sum(weight * flag for flag, weight in judged) / total if total else None


def counted_bias(rate: float, human: Estimate) -> Estimate:
    """For a judge that was run on every item, so that only people's rate is in doubt."""
    bias = difference(Estimate(rate, rate, rate, 0, "count"), human)
    return replace(bias, n=human.n, method=human.method, note=human.note)


def paired_bias(design: Design, flags: list[bool], human: Outcomes, confidence: float) -> Estimate:
    """Where both rates are estimates. Their gap on the same items is known better than either."""

    def measure(rows: Design, said: list[bool], answers: list[bool]) -> list[Estimate]:
        return [paired_difference(rows, said, answers, confidence=confidence)]

    return _covering(measure, design, flags, human, [[True] * len(flags), [False] * len(flags)])[0]


def accuracy_with_unsettled(
    design: Design, flags: list[bool], human: Outcomes, fixed: Outcomes | None = None
) -> Accuracy:
    def measure(rows: Design, said: list[bool], answers: list[bool]) -> Sequence[Estimate]:
        return accuracy(rows, said, answers, fixed=fixed)

    return Accuracy(*_covering(measure, design, flags, human, [flags, [not f for f in flags]]))


def kappa_with_unsettled(
    design: Design, flags: list[bool], human: Outcomes, fixed: Outcomes | None, confidence: float
) -> Estimate:
    def measure(rows: Design, said: list[bool], answers: list[bool]) -> list[Estimate]:
        return [judge_kappa(rows, said, answers, fixed=fixed, confidence=confidence)]

    return _covering(measure, design, flags, human, [flags, [not f for f in flags]])[0]


def _covering(
    measure: Callable[[Design, list[bool], list[bool]], Sequence[Estimate]],
    design: Design,
    flags: list[bool],
    human: Outcomes,
    extremes: Sequence[list[bool]],
) -> Sequence[Estimate]:
    """Measured on the settled rows, and widened to each extreme way of settling the others."""
    settled = [at for at, fails in enumerate(human) if fails is not None]
    rows = replace(design, stratum=design.cells[settled])
    estimates = measure(rows, [flags[at] for at in settled], [bool(human[at]) for at in settled])
    for extreme in extremes if None in human else ():
        answers = [extreme[at] if fails is None else fails for at, fails in enumerate(human)]
        estimates = list(map(_widened, estimates, measure(design, flags, answers)))
    return estimates


def _widened(estimate: Estimate, other: Estimate) -> Estimate:
    if estimate.low is None or estimate.high is None or other.low is None or other.high is None:
        return estimate
    note = " ".join(dict.fromkeys([(estimate.note or "").removesuffix(_UNSETTLED), _UNSETTLED]))
    low, high = min(estimate.low, other.low), max(estimate.high, other.high)
    return replace(estimate, low=low, high=high, note=" ".join(note.split()))


def moved_to(value: float, estimate: Estimate) -> Estimate:
    """Unjudged and unlabelled items make the two differ; the interval then serves both."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    shift = value - estimate.value
    low, high = max(-1, estimate.low + min(shift, 0)), min(1, estimate.high + max(shift, 0))
    return replace(estimate, value=value, low=min(low, value), high=max(high, value))

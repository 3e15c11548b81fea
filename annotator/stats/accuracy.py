"""Measures a judge against people: its bias, kappa, sensitivity, specificity and precision.

Failure is the positive class. In `human`, None is a sampled item that is disputed or was skipped.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats.agreement import kappa_of
from annotator.stats.checks import Codes, Flags, Floats, codes
from annotator.stats.design import Design, Tally
from annotator.stats.findings import ON_FIRST_DRAW
from annotator.stats.notes import CENSUS, NO_LABELS
from annotator.stats.rates import difference, paired_difference
from annotator.stats.resampling import Resampler

TN, FN, FP, TP = range(4)  # An item's pattern is 2 × the judge's flag + people's answer.
# With few errors, a whole imaginary row on top of 99% makes kappa's lower limit far too cautious.
# With this much of a row, the wrong trust stays under 5% in benchmarks/coverage/trust.py.
_ROW_AFTER_TOP_UPS = 5 / 8
_POSSIBLE = {None: (TN, FN, FP, TP), False: (TN, FN), True: (FP, TP)}
_UNSETTLED = "Widened to cover both answers on items that are not settled."
Outcomes = Sequence[bool | None]


@dataclass(frozen=True)
class Confusion:
    """How often the judge and people gave each pair of answers in the sample, without weights."""

    tp: int
    fp: int
    fn: int
    tn: int


class Accuracy(NamedTuple):
    kappa: Estimate
    sensitivity: Estimate
    specificity: Estimate
    precision: Estimate


def accuracy_with_unsettled(
    design: Design, flags: list[bool], human: Outcomes, fixed: Outcomes | None = None
) -> Accuracy:
    """Return `accuracy`, with intervals that cover either answer on the unsettled items."""

    def measure(rows: Design, said: list[bool], answers: list[bool]) -> Sequence[Estimate]:
        return accuracy(rows, said, answers, fixed=fixed)

    return Accuracy(*_covering(measure, design, flags, human, [flags, [not f for f in flags]]))


def accuracy(
    design: Design, judge: Flags, human: Flags, *, fixed: Sequence[bool | None] | None = None
) -> Accuracy:
    """Return kappa, sensitivity, specificity and precision in the population.

    `fixed[h]` is the judge's flag where every item of cell h has the same one, else None. It
    narrows the intervals by ruling out errors that the cell cannot hold.

    >>> design = Design([10, 90], [0, 0, 1, 1, 1])
    >>> accuracy(design, [1, 1, 0, 0, 0], [1, 1, 1, 0, 0], fixed=[True, False]).sensitivity.value
    0.25
    """
    tally = _tally(design, judge, human, fixed)
    return _accuracy(tally) if design.rows else Accuracy(*[Estimate.undefined(NO_LABELS)] * 4)


def kappa_with_unsettled(
    design: Design, flags: list[bool], human: Outcomes, fixed: Outcomes | None, confidence: float
) -> Estimate:
    """Return `judge_kappa`, with an interval that covers either answer on the unsettled items."""

    def measure(rows: Design, said: list[bool], answers: list[bool]) -> list[Estimate]:
        return [judge_kappa(rows, said, answers, fixed=fixed, confidence=confidence)]

    return _covering(measure, design, flags, human, [flags, [not f for f in flags]])[0]


def judge_kappa(
    design: Design,
    judge: Flags,
    human: Flags,
    *,
    fixed: Sequence[bool | None] | None = None,
    confidence: float = 0.95,
) -> Estimate:
    """Return the kappa of `accuracy` alone, at any confidence."""
    tally = _tally(design, judge, human, fixed)
    if not design.rows:
        return Estimate.undefined(NO_LABELS)
    row_below = _ROW_AFTER_TOP_UPS if confidence > ON_FIRST_DRAW else 1
    return kappa_of(tally, 2, confidence, row_below=row_below)


def judge_rate(
    verdicts: Sequence[tuple[int, bool | None, int]], sizes: Mapping[int, int]
) -> float | None:
    """Return the share of items that a judge flags, with each stratum scaled to its size.

    `verdicts` has counts of (stratum, flag, items), where a flag of None is unjudged.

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
    """Return the bias of a judge that was run on every item, and whose own rate is exact."""
    bias = difference(Estimate(rate, rate, rate, 0, "count"), human)
    return replace(bias, n=human.n, method=human.method, note=human.note)


def paired_bias(design: Design, flags: list[bool], human: Outcomes, confidence: float) -> Estimate:
    """Return the bias of a judge that was run on the sample only.

    Both rates are then estimates, and their gap on the same items is known better than either.
    """

    def measure(rows: Design, said: list[bool], answers: list[bool]) -> list[Estimate]:
        return [paired_difference(rows, said, answers, confidence=confidence)]

    return _covering(measure, design, flags, human, [[True] * len(flags), [False] * len(flags)])[0]


def moved_to(value: float, estimate: Estimate) -> Estimate:
    """Return the estimate with another value, and an interval that serves both values.

    Unjudged and unlabelled items make a paired bias differ from the gap between the two rates.
    """
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    shift = value - estimate.value
    low, high = max(-1, estimate.low + min(shift, 0)), min(1, estimate.high + max(shift, 0))
    return replace(estimate, value=value, low=min(low, value), high=max(high, value))


def count_confusion(judge: Flags, human: Flags) -> Confusion:
    """Count the four pairs of answers.

    >>> count_confusion([True, True, False], [True, False, False])
    Confusion(tp=1, fp=1, fn=0, tn=1)
    """
    (tn, fn), (fp, tp) = count_matrix(judge, human, 2)
    return Confusion(tp, fp, fn, tn)


def count_matrix(a: Codes, b: Codes, levels: int) -> list[list[int]]:
    """Count the rows that have each pair of codes, with `a` down and `b` across.

    >>> count_matrix([0, 0, 1], [0, 1, 1], 2)
    [[1, 1], [0, 1]]
    """
    rows, columns = codes(a, "a", len(a), levels), codes(b, "b", len(a), levels)
    counts = np.bincount(rows * levels + columns, minlength=levels**2)
    return list(counts.reshape(levels, levels).tolist())


def _tally(
    design: Design, judge: Flags, human: Flags, fixed: Sequence[bool | None] | None
) -> Tally:
    flagged = codes(judge, "judge", design.rows, 2)
    patterns = 2 * flagged + codes(human, "human", design.rows, 2)
    flags = [None] * len(design.sizes) if fixed is None else list(fixed)
    if len(flags) != len(design.sizes):
        raise ValueError(f"fixed has {len(flags)} entries for {len(design.sizes)} strata")
    contrary = np.array([-1 if flag is None else 1 - flag for flag in flags])
    if len(wrong := design.cells[flagged == contrary[design.cells]]):
        raise ValueError(f"stratum {wrong.min()}: a row's flag differs from the fixed one")
    # A judge with one answer for everything would get intervals of no width by construction.
    if len({flag for flag, size in zip(flags, design.sizes, strict=True) if size}) == 1:
        flags = [None] * len(flags)
    return Tally.of(design, patterns, 4, [_POSSIBLE[flag] for flag in flags])


@lru_cache(maxsize=4096)
def _accuracy(tally: Tally) -> Accuracy:
    resampler = Resampler(tally)

    def share(hit: int, miss: int, why_undefined: str) -> Estimate:
        def statistic(totals: Floats) -> Floats:
            return np.asarray(totals[hit] / (totals[hit] + totals[miss]))

        if not tally.totals[hit] + tally.totals[miss]:
            return Estimate.undefined(why_undefined, n=tally.rows)
        estimate = resampler.estimate(statistic)
        # All the items that it is about may be labelled, such as the few that a judge flagged.
        if estimate.low == estimate.high and estimate.method != CENSUS:
            return replace(estimate, method=CENSUS, note="Every item that bears on it is labelled.")
        return estimate

    return Accuracy(
        kappa_of(tally, 2),
        share(TP, FN, "People found no failure among the labelled items for the judge to catch."),
        share(TN, FP, "People called every labelled item a failure, so none could be cleared."),
        share(TP, FP, "The judge flagged none of the labelled items."),
    )


def _covering(
    measure: Callable[[Design, list[bool], list[bool]], Sequence[Estimate]],
    design: Design,
    flags: list[bool],
    human: Outcomes,
    extremes: Sequence[list[bool]],
) -> Sequence[Estimate]:
    """Measure on the settled rows, and widen to each extreme way of settling the others."""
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

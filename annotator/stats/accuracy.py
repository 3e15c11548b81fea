"""A judge against people. Failure is the positive class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats import agreement
from annotator.stats.checks import Codes, Flags, Floats, Ints, codes
from annotator.stats.design import Design, Tally
from annotator.stats.notes import BOTH_CONSTANT, CENSUS, NO_LABELS, ONE_CONSTANT
from annotator.stats.resampling import Resampler

_TN, _FN, _FP, _TP = range(4)  # 2 × judge + human
_POSSIBLE = {None: (_TN, _FN, _FP, _TP), False: (_TN, _FN), True: (_FP, _TP)}


@dataclass(frozen=True)
class Confusion:
    """Plain counts in the sample, without weights."""

    tp: int
    fp: int
    fn: int
    tn: int


class Accuracy(NamedTuple):
    kappa: Estimate
    sensitivity: Estimate
    specificity: Estimate
    precision: Estimate


def count_matrix(a: Codes, b: Codes, levels: int) -> list[list[int]]:
    """How many rows have each pair of codes, with `a` down and `b` across.

    >>> count_matrix([0, 0, 1], [0, 1, 1], 2)
    [[1, 1], [0, 1]]
    """
    rows, columns = codes(a, "a", len(a), levels), codes(b, "b", len(a), levels)
    if not len(rows):
        return [[0] * levels for _ in range(levels)]
    pairs = np.sort(rows * levels + columns).astype(np.uint32)
    return list(_confusion_matrix(pairs.tobytes(), levels).tolist())


# scikit-learn spends milliseconds on checking its input, and slices often have the same pairs.
@lru_cache(maxsize=1024)
def _confusion_matrix(pairs: bytes, levels: int) -> Ints:
    from sklearn.metrics import confusion_matrix  # Takes a second to import.

    rows, columns = np.divmod(np.frombuffer(pairs, np.uint32).astype(np.int64), levels)
    return np.asarray(confusion_matrix(rows, columns, labels=np.arange(levels)))


def count_confusion(judge: Flags, human: Flags) -> Confusion:
    """
    >>> count_confusion([True, True, False], [True, False, False])
    Confusion(tp=1, fp=1, fn=0, tn=1)
    """
    (tn, fn), (fp, tp) = count_matrix(judge, human, 2)
    return Confusion(tp, fp, fn, tn)


def accuracy(
    design: Design, judge: Flags, human: Flags, *, fixed: Sequence[bool | None] | None = None
) -> Accuracy:
    """Kappa, sensitivity, specificity and precision in the population.

    `fixed[h]` is the judge's flag where every item of cell h has the same one, else None. It
    narrows the intervals by ruling out errors that the cell cannot hold.

    >>> design = Design([10, 90], [0, 0, 1, 1, 1])
    >>> accuracy(design, [1, 1, 0, 0, 0], [1, 1, 1, 0, 0], fixed=[True, False]).sensitivity.value
    0.25
    """
    tally = _tally(design, judge, human, fixed)
    return _accuracy(tally) if design.rows else Accuracy(*[Estimate.undefined(NO_LABELS)] * 4)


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
    return _kappa(tally, confidence) if design.rows else Estimate.undefined(NO_LABELS)


@lru_cache(maxsize=4096)
def _kappa(tally: Tally, confidence: float) -> Estimate:
    """A judge's trust needs one for every run, and scikit-learn takes milliseconds over each."""
    return kappa_of(Resampler(tally, confidence), tally, 2, by_library=False)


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
        kappa_of(resampler, tally, 2),
        share(_TP, _FN, "People found no failure among the labelled items for the judge to catch."),
        share(_TN, _FP, "People called every labelled item a failure, so none could be cleared."),
        share(_TP, _FP, "The judge flagged none of the labelled items."),
    )


def kappa_of(
    resampler: Resampler,
    tally: Tally,
    levels: int,
    *,
    quadratic: bool = False,
    by_library: bool = True,
) -> Estimate:
    """Cohen's kappa of a tally of pairs, whether of two raters or of a judge and people."""
    a, b = np.divmod(np.flatnonzero(tally.totals), levels)
    statistic = partial(agreement.kappa, levels=levels, quadratic=quadratic)
    if len({*a, *b}) == 1:
        return Estimate.undefined(BOTH_CONSTANT, n=tally.rows)
    if len(set(a)) == 1 or len(set(b)) == 1:
        return resampler.estimate(statistic, value=0.0, note=ONE_CONSTANT)
    value = _kappa_score(tuple(tally.totals.tolist()), levels, quadratic) if by_library else None
    return resampler.estimate(statistic, value=value)


@lru_cache(maxsize=4096)
def _kappa_score(totals: tuple[float, ...], levels: int, quadratic: bool) -> float:
    from sklearn.metrics import cohen_kappa_score  # Takes a second to import.

    seen = np.flatnonzero(totals)
    value = cohen_kappa_score(
        *np.divmod(seen, levels),
        labels=np.arange(levels),
        weights="quadratic" if quadratic else None,
        sample_weight=np.array(totals)[seen],
    )
    return float(value)

"""Estimates figures on a subgroup of the items that only the labels can tell from the rest.

Its size in each stratum is itself an estimate, so each figure is a ratio, resampled whole.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from annotator.domain.model import Estimate
from annotator.stats import agreement
from annotator.stats.accuracy import FN, FP, TN, TP
from annotator.stats.design import Design, Tally
from annotator.stats.resampling import Resampler, Statistic

_OUTSIDE = 4  # The pattern of an item that is not in the subgroup.
_ALL = [TN, FN, FP, TP]
_Mask = NDArray[np.bool_]
_NO_ROWS = "No labelled item here bears on it."


class Subgroup:
    """The items that got one answer to the lead's question, for example.

    `inside` and `fails` are None on rows that are not settled, which may go either way.

    >>> part = Subgroup(Design([4], [0] * 4), [True, True, False, False], [True, False, True, True])
    >>> part.rate(0.95).value, part.size
    (0.5, 2)
    """

    def __init__(
        self,
        design: Design,
        inside: Sequence[bool | None],
        fails: Sequence[bool | None],
        flags: Sequence[bool] | None = None,
    ) -> None:
        member = np.array([each is not False for each in inside], dtype=bool)
        is_open = member & np.array([each is None for each in fails], dtype=bool)
        failed = np.array([bool(each) for each in fails], dtype=bool)
        flagged = np.zeros_like(failed) if flags is None else np.array(flags, dtype=bool)
        in_a_cell = (TN, FN, _OUTSIDE) if flags is None else (*_ALL, _OUTSIDE)
        possible = [in_a_cell] * len(design.sizes)

        def tally(of: Design, human: _Mask, rows: _Mask | slice) -> Tally:
            patterns = np.where(member, 2 * flagged + human, _OUTSIDE).astype(np.int64)
            return Tally.of(of, patterns[rows], _OUTSIDE + 1, possible)

        self.size = round(float(design.weights[[each is True for each in inside]].sum()))
        self._rows = int((member & ~is_open).sum())
        self._settled = tally(replace(design, stratum=design.cells[~is_open]), failed, ~is_open)
        extremes = (False, True, flagged, ~flagged)
        self._extremes = {
            tally(design, np.where(is_open, each, failed), slice(None)) for each in extremes
        }

    def rate(self, confidence: float) -> Estimate:
        return self._ratio([FN, TP], _ALL, confidence)

    def judges_rate(self) -> float | None:
        totals = self._settled.totals
        return float(totals[[FP, TP]].sum() / totals[_ALL].sum()) if self._rows else None

    def bias(self, confidence: float) -> Estimate:
        if not self._rows:
            return Estimate.undefined(_NO_ROWS)
        return self._estimate(lambda t: (t[FP] - t[FN]) / t[_ALL].sum(axis=0), confidence)

    def accuracy(self) -> tuple[Estimate, Estimate, Estimate, Estimate]:
        """Return kappa, sensitivity, specificity and precision."""
        seen = set(np.flatnonzero(self._settled.totals[_ALL]).tolist())
        kappa = (
            Estimate.undefined("Judge and people gave one answer throughout, or none.")
            if seen <= {TN} or seen <= {TP}
            else self._estimate(lambda t: agreement.kappa(t[_ALL], 2, quadratic=False), 0.95)
        )
        return (
            kappa,
            self._ratio([TP], [TP, FN]),
            self._ratio([TN], [TN, FP]),
            self._ratio([TP], [TP, FP]),
        )

    def _ratio(self, some: list[int], of: list[int], confidence: float = 0.95) -> Estimate:
        if not self._settled.totals[of].any():
            return Estimate.undefined(_NO_ROWS)
        return self._estimate(lambda t: t[some].sum(axis=0) / t[of].sum(axis=0), confidence)

    def _estimate(self, statistic: Statistic, confidence: float) -> Estimate:
        value = float(statistic(self._settled.totals[:, None])[0])
        found = [
            _resampler(each, confidence).estimate(statistic) for each in sorted(self._extremes)
        ]
        limits = [value, *(limit or 0 for each in found for limit in (each.low, each.high))]
        return replace(found[0], value=value, low=min(limits), high=max(limits), n=self._rows)


_resampler = lru_cache(maxsize=8)(Resampler)

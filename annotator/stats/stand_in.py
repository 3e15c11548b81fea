"""Tests whether a judge can take a rater's place.

Each row has the judge's flag, and each rater's own answer by name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats import agreement
from annotator.stats.checks import Flags, Floats, Values
from annotator.stats.design import Design, Tally
from annotator.stats.notes import BOTH_CONSTANT, NO_OVERLAP
from annotator.stats.resampling import Resampler

Panels = Sequence[Mapping[str, bool]]

EPSILON = 0.1
FEWEST_ITEMS = 30
_ALPHA = 0.05


@dataclass(frozen=True)
class AltTest:
    """The alternative annotator test (Calderon, Reichart and Dror 2025)."""

    advantage: float
    winning_rate: float  # The judge passes at 0.5 or more.
    epsilon: float


def alt_test(
    weights: Values, judge: Flags, votes: Panels, epsilon: float = EPSILON
) -> AltTest | None:
    """Run the test on rows that have three raters or more. None if no rater has enough rows."""
    from statsmodels.stats.multitest import fdrcorrection  # Slow to import.

    advantages, p_values = [], []
    for rater in sorted({name for row in votes for name in row}):
        rows = [at for at, row in enumerate(votes) if rater in row]
        if len(rows) < FEWEST_ITEMS:
            continue
        own = np.array([votes[at][rater] for at in rows], int)
        # Above 0 where most of the others say that the item fails.
        lean = np.array([2 * sum(votes[at].values()) - len(votes[at]) for at in rows]) - 2 * own + 1
        gaps = np.sign(lean * (own - np.asarray(judge, int)[rows]))  # 1: only the rater wins.
        theirs = np.asarray(weights, float)[rows]
        advantages.append(float(np.average(gaps <= 0, weights=theirs)))
        p_values.append(_p_value(theirs, gaps, epsilon))
    if not p_values:
        return None
    beaten, _ = fdrcorrection(p_values, _ALPHA, method="negcorr")  # Benjamini–Yekutieli.
    return AltTest(fmean(advantages), float(beaten.mean()), epsilon)


def _p_value(weights: Floats, gaps: Floats, epsilon: float) -> float:
    """Test whether the mean gap is under `epsilon`. On a census this is the paper's t-test.

    In a sample, a few heavy rows can all be ties by luck, and then show no spread. So it gains one
    imaginary row, as heavy as any, that the judge loses.
    """
    from scipy.special import stdtr

    if weights.max() > 1:
        weights, gaps = np.append(weights, weights.max()), np.append(gaps, 1)
    rows, shares = len(gaps), weights / weights.sum()
    mean, effective = float(shares @ gaps), 1 / float(shares @ shares)
    variance = float(shares**2 @ (gaps - mean) ** 2) * rows / (rows - 1)
    if variance < 1e-18:
        return float(mean >= epsilon)
    return float(stdtr(max(effective - 1, 1), (mean - epsilon) / sqrt(variance)))


def kappa_with_a_rater(design: Design, votes: Panels, judge: Flags | None = None) -> Estimate:
    """Return the kappa of the judge, or else of another rater, with a random rater of each row.

    >>> votes = [{"a": True, "b": True}, {"a": False, "b": False}, {"a": True, "b": False}]
    >>> census = Design([3], [0] * 3)
    >>> [round(kappa_with_a_rater(census, votes, j).value, 2) for j in (None, [1, 0, 0])]
    [0.33, 0.67]
    """
    if not design.rows:
        return Estimate.undefined(NO_OVERLAP)
    flags = np.zeros(design.rows, int) if judge is None else np.asarray(judge, int)
    seen = [(flag, sum(row.values()), len(row)) for flag, row in zip(flags, votes, strict=True)]
    panel = max(len(row) for row in votes)
    feared = [(flag, fails, panel) for flag in (0, 1) for fails in (0, panel // 2, panel)]
    patterns, index = np.unique([*feared, *seen], axis=0, return_inverse=True)
    possible = [tuple(index[: len(feared)].tolist())] * len(design.sizes)
    tally = Tally.of(design, index[len(feared) :], len(patterns), possible)
    flag, fails, raters = patterns.T
    share = fails / raters
    # The chance that the other says it fails, after the first said that it does not, or does.
    other = [flag, flag] if judge is not None else [(fails - k) / (raters - 1) for k in (0, 1)]
    first = (1 - share, share)
    pairs = np.array([a * b for a, p in zip(first, other, strict=True) for b in (1 - p, p)])
    if (pairs @ tally.totals)[[0, 3]].max() >= tally.totals.sum() * (1 - 1e-12):
        return Estimate.undefined(BOTH_CONSTANT, n=design.rows)
    return Resampler(tally).estimate(lambda totals: agreement.kappa(pairs @ totals, levels=2))

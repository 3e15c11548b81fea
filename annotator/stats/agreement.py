"""Measures the agreement between raters, weighted by the design.

Answers are codes from 0 to levels − 1, and two raters' answers (a, b) are the pattern a × levels +
b. The estimators come first. Their formulas follow, and take totals shaped patterns × scenarios.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotator.domain.model import Estimate
from annotator.stats.checks import Codes, Floats, Ints, Values, check_confidence, codes, finite
from annotator.stats.design import Design, Tally
from annotator.stats.notes import BOTH_CONSTANT, NO_LABELS, NO_OVERLAP, ONE_CONSTANT
from annotator.stats.resampling import Resampler

Votes = Sequence[Sequence[int]] | NDArray[np.integer[Any]]
_FrozenVotes = tuple[tuple[int, ...], ...]
_ONE_ANSWER = "Every rater gave one and the same answer throughout, so chance alone explains it."


def cohen_kappa(
    design: Design, a: Codes, b: Codes, levels: int, *, quadratic: bool = False
) -> Estimate:
    """Return the agreement beyond chance. With `quadratic`, a miss costs its squared distance.

    >>> cohen_kappa(Design([4], [0] * 4), [0, 0, 1, 1], [0, 1, 1, 1], 2).value
    0.5
    """
    tally = _pairs(design, a, b, levels)
    if not design.rows:
        return Estimate.undefined(NO_OVERLAP)
    return kappa_of(tally, levels, quadratic=quadratic)


@lru_cache(maxsize=4096)
def kappa_of(
    tally: Tally,
    levels: int,
    confidence: float = 0.95,
    *,
    quadratic: bool = False,
    row_below: float = 1,
) -> Estimate:
    """Return Cohen's kappa of a tally of pairs: of two raters, or of a judge and people."""
    a, b = np.divmod(np.flatnonzero(tally.totals), levels)
    statistic = partial(kappa, levels=levels, quadratic=quadratic)
    if len({*a, *b}) == 1:
        return Estimate.undefined(BOTH_CONSTANT, n=tally.rows)
    resampler = Resampler(tally, confidence)
    if len(set(a)) == 1 or len(set(b)) == 1:
        return resampler.estimate(statistic, value=0.0, note=ONE_CONSTANT, row_below=row_below)
    return resampler.estimate(statistic, row_below=row_below)


def raw_agreement(design: Design, a: Codes, b: Codes) -> Estimate:
    """Return the share of items that were given the same answer.

    >>> raw_agreement(Design([4], [0] * 4), [0, 0, 1, 1], [0, 1, 1, 1]).value
    0.75
    """
    tally = _matches(design, a, b)
    if not design.rows:
        return Estimate.undefined(NO_OVERLAP)
    return _resampled(tally, _share_alike)


def share_agreeing(design: Design, a: Codes, b: Codes) -> Estimate:
    """Return the value of `raw_agreement`, without the cost of an interval."""
    totals = _matches(design, a, b).totals
    return Estimate(float(totals[1] / totals.sum()), 0.0, 1.0, design.rows, "none")


def gwet_ac1(design: Design, a: Codes, b: Codes, levels: int) -> Estimate:
    """Return Gwet's AC1, which unlike kappa stays high when one answer is nearly universal.

    >>> gwet_ac1(Design([3], [0] * 3), [0, 0, 0], [0, 0, 0], 2).value
    1.0
    """
    tally = _pairs(design, a, b, levels)
    if not design.rows:
        return Estimate.undefined(NO_OVERLAP)
    return _resampled(tally, ac1, levels=levels)


def fleiss_kappa(design: Design, counts: Votes) -> Estimate:
    """Return kappa for any number of raters. `counts` has each row's votes for each answer.

    >>> fleiss_kappa(Design([2], [0, 0]), [[3, 0], [0, 2]]).value
    1.0
    """
    if not design.rows:
        return Estimate.undefined(NO_OVERLAP)
    tally, votes = _votes(design, counts)
    if np.count_nonzero(tally.totals @ votes) == 1:
        return Estimate.undefined(_ONE_ANSWER, n=design.rows)
    return _resampled(tally, fleiss, votes=_frozen(votes))


def krippendorff_alpha(design: Design, counts: Votes, *, ordinal: bool = False) -> Estimate:
    """Return alpha on the `counts` of `fleiss_kappa`. With `ordinal`, near misses cost less.

    >>> round(krippendorff_alpha(Design([3], [0] * 3), [[2, 0], [1, 1], [0, 2]]).value, 3)
    0.444
    """
    if not design.rows:
        return Estimate.undefined(NO_OVERLAP)
    tally, votes = _votes(design, counts)
    if np.count_nonzero(tally.totals @ votes) == 1:
        return Estimate.undefined(_ONE_ANSWER, n=design.rows)
    return _resampled(tally, alpha, votes=_frozen(votes), rows=tally.rows, ordinal=ordinal)


def mean_difference(
    design: Design, differences: Values, span: float, *, confidence: float = 0.95
) -> Estimate:
    """Return the weighted mean of differences that lie within ± `span`.

    >>> mean_difference(Design([10, 30], [0, 1]), [2, -2], 4).value
    -1.0
    """
    check_confidence(confidence)
    values = finite(differences, "differences", design.rows)
    if not 0 < span < np.inf or (np.abs(values) > span * (1 + 1e-9)).any():
        raise ValueError(f"span ({span!r}) must be above 0 and no smaller than any difference")
    if not design.rows:
        return Estimate.undefined(NO_LABELS)

    # Computed one fixed way round, so that b − a is the exact mirror image of a − b.
    values, ends = np.clip(values, -span, span)[:, None], np.array([[-span], [span]])
    ways = [(*_distinct(design, sign * values, ends), sign) for sign in (1, -1)]
    tally, levels, sign = min(ways, key=lambda way: (way[0], way[1].tolist()))
    mean = Resampler(tally, confidence).estimate(
        lambda totals: np.clip(levels[:, 0] @ totals / totals.sum(axis=0), -span, span)
    )
    value, *limits = (sign * (each or 0) + 0.0 for each in (mean.value, mean.low, mean.high))
    return replace(mean, value=value, low=min(limits), high=max(limits))


def rank_correlation(design: Design, a: Values, b: Values) -> Estimate:
    """Return Spearman's correlation, with ranks taken in the population.

    >>> round(rank_correlation(Design([3], [0] * 3), [0.1, 0.5, 0.9], [1, 3, 2]).value, 3)
    0.5
    """
    x, y = finite(a, "a", design.rows), finite(b, "b", design.rows)
    if not design.rows:
        return Estimate.undefined(NO_LABELS)
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        reason = "One side gave every item the same score, so there is no order to compare."
        return Estimate.undefined(reason, n=design.rows)

    def one_way(first: Floats, second: Floats) -> tuple[Tally, Floats]:
        corners = product((first.min(), first.max()), (second.min(), second.max()))
        return _distinct(design, np.column_stack([first, second]), np.array(list(corners)))

    tally, scores = min(one_way(x, y), one_way(y, x), key=lambda way: (way[0], way[1].tolist()))
    statistic = partial(spearman, a=scores[:, 0], b=scores[:, 1])
    return Resampler(tally).estimate(statistic)


def costs(levels: int, *, quadratic: bool) -> Floats:
    """Return how much each pair of answers counts as a disagreement."""
    gaps = np.subtract.outer(np.arange(levels), np.arange(levels)) ** 2.0
    return np.asarray(gaps if quadratic else np.sign(gaps))


def kappa(totals: Floats, levels: int, *, quadratic: bool = False) -> Floats:
    """Return Cohen's kappa: 1 − disagreement seen ÷ disagreement between independent raters."""
    cost = costs(levels, quadratic=quadratic)
    table = totals.reshape(levels, levels, -1)
    a, b = table.sum(axis=1), table.sum(axis=0)
    by_chance = (a * (cost @ b)).sum(axis=0) / a.sum(axis=0)
    return np.asarray(1 - cost.ravel() @ totals / by_chance)


def ac1(totals: Floats, levels: int) -> Floats:
    """Return Gwet's AC1."""
    table = (totals / totals.sum(axis=0)).reshape(levels, levels, -1)
    return np.asarray(1 - (1 - np.trace(table)) / (1 - ac1_chance(table)))


def ac1_chance(table: Floats) -> Floats:
    """Return Σ π(1 − π) ÷ (levels − 1), from shares shaped a × b × scenarios."""
    used = (table.sum(axis=0) + table.sum(axis=1)) / 2
    return np.asarray((used * (1 - used)).sum(axis=0) / (len(table) - 1))


def fleiss(totals: Floats, votes: Votes) -> Floats:
    """Return Fleiss' kappa. `votes` is patterns × levels, and every item counts once."""
    votes, shares = np.asarray(votes), totals / totals.sum(axis=0)
    raters = votes.sum(axis=1)
    split = 1 - (votes * (votes - 1)).sum(axis=1) / (raters * (raters - 1))
    used = (votes / raters[:, None]).T @ shares
    return np.asarray(1 - split @ shares / (1 - (used**2).sum(axis=0)))


def alpha(totals: Floats, votes: Votes, rows: int, *, ordinal: bool) -> Floats:
    """Return Krippendorff's alpha. The weights are scaled to `rows`, so equal ones drop out."""
    votes, items = np.asarray(votes), totals * (rows / totals.sum(axis=0))
    used = votes.T @ items
    first, second = np.triu_indices(votes.shape[1], 1)
    pairs = votes[:, first] * votes[:, second] / (votes.sum(axis=1, keepdims=True) - 1)
    midranks = used.cumsum(axis=0) - used / 2
    cost = (midranks[first] - midranks[second]) ** 2 if ordinal else 1.0
    seen = (cost * (pairs.T @ items)).sum(axis=0)
    by_chance = (cost * used[first] * used[second]).sum(axis=0) / (used.sum(axis=0) - 1)
    return np.asarray(1 - seen / by_chance)


def spearman(totals: Floats, a: Floats, b: Floats) -> Floats:
    """Return the weighted correlation of mid-ranks. `a` and `b` hold each pattern's values."""
    shares = totals / totals.sum(axis=0)
    x, y = _centred_ranks(shares, a), _centred_ranks(shares, b)
    spread = np.sqrt((shares * x * x).sum(axis=0) * (shares * y * y).sum(axis=0))
    return np.asarray(np.clip((shares * x * y).sum(axis=0) / spread, -1, 1))


def _centred_ranks(shares: Floats, values: Floats) -> Floats:
    order = np.argsort(values, kind="stable")
    running = np.zeros((len(values) + 1, shares.shape[1]))
    np.cumsum(shares[order], axis=0, out=running[1:])
    below = running[np.searchsorted(values[order], values, side="left")]
    up_to = running[np.searchsorted(values[order], values, side="right")]
    return (below + up_to - 1) / 2


def _matches(design: Design, a: Codes, b: Codes) -> Tally:
    same = finite(a, "a", design.rows) == finite(b, "b", design.rows)
    return Tally.of(design, same.astype(np.int64), 2, [(0, 1)] * len(design.sizes))


def _pairs(design: Design, a: Codes, b: Codes, levels: int) -> Tally:
    """Tally the pairs of answers, with the same result whichever rater is named first."""
    if levels < 2:
        raise ValueError(f"levels must be 2 or more, not {levels}")
    x, y = codes(a, "a", design.rows, levels), codes(b, "b", design.rows, levels)
    possible = [tuple(range(levels**2))] * len(design.sizes)
    ways = x * levels + y, y * levels + x
    return min(Tally.of(design, pairs, levels**2, possible) for pairs in ways)


def _votes(design: Design, counts: Votes) -> tuple[Tally, Ints]:
    given = np.asarray(counts)
    if given.ndim != 2 or len(given) != design.rows or given.shape[1] < 2:
        raise ValueError(f"counts must have {design.rows} rows and a column for each level")
    raters = given.sum(axis=1)
    wrong = (raters < 2) | ((given < 0) | (given % 1 != 0)).any(axis=1)
    if wrong.any():
        row = np.argmax(wrong)
        raise ValueError(f"stratum {design.cells[row]}: row {row} must count 2 raters or more")
    # The extremes: a full panel that is unanimous, or split down the middle.
    panel, single = int(raters.max()), np.eye(given.shape[1], dtype=np.int64)
    extremes = [
        one * (panel // 2) + other * (panel - panel // 2)
        for one, other in combinations_with_replacement(single, 2)
    ]
    return _distinct(design, given.astype(np.int64), np.array(extremes))


def _frozen(votes: Ints) -> _FrozenVotes:
    return tuple(map(tuple, votes.tolist()))


def _distinct(
    design: Design, rows: NDArray[Any], extremes: NDArray[Any]
) -> tuple[Tally, NDArray[Any]]:
    """Return a tally whose patterns are the distinct `rows` and `extremes`, and those patterns."""
    patterns, index = np.unique(np.vstack([extremes, rows]), axis=0, return_inverse=True)
    possible = [tuple(index[: len(extremes)].tolist())] * len(design.sizes)
    return Tally.of(design, index[len(extremes) :], len(patterns), possible), patterns


# Most changes to a study leave most tallies as they were, and the bootstrap is seeded.
@lru_cache(maxsize=4096)
def _resampled(tally: Tally, formula: Callable[..., Floats], **arguments: Hashable) -> Estimate:
    return Resampler(tally).estimate(partial(formula, **arguments))


def _share_alike(totals: Floats) -> Floats:
    return np.asarray(totals[1] / totals.sum(axis=0))

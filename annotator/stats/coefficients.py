"""The formulas of the agreement coefficients, on totals shaped patterns × scenarios.

For two raters, the pattern of answers (a, b) is numbered a × levels + b.
"""

import numpy as np

from annotator.stats.checks import Floats, Ints


def costs(levels: int, *, quadratic: bool) -> Floats:
    """How much each pair of answers counts as a disagreement."""
    gaps = np.subtract.outer(np.arange(levels), np.arange(levels)) ** 2.0
    return np.asarray(gaps if quadratic else np.sign(gaps))


def kappa(totals: Floats, levels: int, *, quadratic: bool = False) -> Floats:
    """Cohen's kappa: 1 − disagreement seen ÷ disagreement between independent raters."""
    cost = costs(levels, quadratic=quadratic)
    table = totals.reshape(levels, levels, -1)
    a, b = table.sum(axis=1), table.sum(axis=0)
    by_chance = (a * (cost @ b)).sum(axis=0) / a.sum(axis=0)
    return np.asarray(1 - cost.ravel() @ totals / by_chance)


def ac1(totals: Floats, levels: int) -> Floats:
    """Gwet's AC1."""
    table = (totals / totals.sum(axis=0)).reshape(levels, levels, -1)
    return np.asarray(1 - (1 - np.trace(table)) / (1 - ac1_chance(table)))


def ac1_chance(table: Floats) -> Floats:
    """AC1's chance agreement, Σ π(1 − π) ÷ (levels − 1), from shares shaped a × b × scenarios."""
    used = (table.sum(axis=0) + table.sum(axis=1)) / 2
    return np.asarray((used * (1 - used)).sum(axis=0) / (len(table) - 1))


def fleiss(totals: Floats, votes: Ints) -> Floats:
    """Fleiss' kappa. `votes` is patterns × levels; an item counts once, whoever rated it."""
    shares = totals / totals.sum(axis=0)
    raters = votes.sum(axis=1)
    split = 1 - (votes * (votes - 1)).sum(axis=1) / (raters * (raters - 1))
    used = (votes / raters[:, None]).T @ shares
    return np.asarray(1 - split @ shares / (1 - (used**2).sum(axis=0)))


def alpha(totals: Floats, votes: Ints, rows: int, *, ordinal: bool) -> Floats:
    """Krippendorff's alpha, with the weights scaled to `rows` so that equal ones drop out."""
    items = totals * (rows / totals.sum(axis=0))
    used = votes.T @ items
    first, second = np.triu_indices(votes.shape[1], 1)
    pairs = votes[:, first] * votes[:, second] / (votes.sum(axis=1, keepdims=True) - 1)
    midranks = used.cumsum(axis=0) - used / 2
    cost = (midranks[first] - midranks[second]) ** 2 if ordinal else 1.0
    seen = (cost * (pairs.T @ items)).sum(axis=0)
    by_chance = (cost * used[first] * used[second]).sum(axis=0) / (used.sum(axis=0) - 1)
    return np.asarray(1 - seen / by_chance)


def spearman(totals: Floats, a: Floats, b: Floats) -> Floats:
    """The weighted correlation of weighted mid-ranks. `a` and `b` hold each pattern's values."""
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

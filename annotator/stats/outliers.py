"""Compares each rater with the others on the items that they share, to find who is far off.

These describe the rating so far, and so have no weights. The report has the study's figures.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

FEWEST_ITEMS = 10
_GAP = 0.1
_RISK = 0.05  # Of naming anyone in a team of like raters, each time that it is asked.
_HASTE = 0.25


class Standing(NamedTuple):
    items: int  # Those that someone else has labelled too.
    agreement: float
    lean: float  # How much more often they find a failure.
    among_others: float | None  # The others' agreement with one another.
    disagrees: bool  # Clearly more than the others do with one another.
    is_lopsided: bool  # With nobody to compare, as in a pair: the lean is no chance.


def standings(votes: Sequence[Mapping[str, bool]]) -> dict[str, Standing]:
    """Return each rater's standing. `votes` says, for each item, which raters find a failure.

    >>> standings([{"a": True, "b": False}, {"a": True, "b": True}])["a"][:3]
    (2, 0.5, 0.5)
    """
    panels = [(each, sum(each.values()), len(each)) for each in votes if len(each) > 1]
    split = sum(_split(failures, size) for _, failures, size in panels)
    seen = defaultdict(list)
    for each, failures, size in panels:
        for rater, vote in each.items():
            seen[rater].append((vote, failures, size))
    found = {}
    for rater, own in seen.items():
        gaps = [vote - (failures - vote) / (size - 1) for vote, failures, size in own]
        items, differing = len(own), sum(map(abs, gaps))
        others = len(panels) - sum(size == 2 for _, _, size in own)
        theirs = split + sum(_split(k - vote, size - 1) - _split(k, size) for vote, k, size in own)
        has_yardstick = others >= FEWEST_ITEMS
        found[rater] = Standing(
            items,
            1 - differing / items,
            sum(gaps) / items,
            1 - theirs / others if has_yardstick else None,
            has_yardstick and _is_more(differing, items, theirs, others, _RISK / len(seen)),
            not has_yardstick and _is_lopsided(gaps, _RISK / len(seen)),
        )
    return found


def hasty(seconds: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Return the raters who take a small part of the others' usual time, with that usual time.

    >>> hasty({"a": [30] * 10, "b": [20] * 10, "c": [2] * 10})
    {'c': 25.0}
    """
    own = {rater: median(each) for rater, each in seconds.items() if len(each) >= FEWEST_ITEMS}
    if len(own) < 2:
        return {}
    usual = {rater: median(time for other, time in own.items() if other != rater) for rater in own}
    return {rater: time for rater, time in usual.items() if own[rater] < _HASTE * time}


def _split(failures: int, size: int) -> float:
    """Return the share of a panel's pairs of raters who differ."""
    return 2 * failures * (size - failures) / (size * (size - 1)) if size > 1 else 0


def _is_more(some: float, of: int, other: float, of_other: int, risk: float) -> bool:
    if of < FEWEST_ITEMS or some / of - other / of_other < _GAP:
        return False
    from scipy.stats import fisher_exact  # Slow to import, and seldom needed.

    table = [[round(some), of - round(some)], [round(other), of_other - round(other)]]
    return bool(fisher_exact(np.array(table), alternative="greater").pvalue < risk)


def _is_lopsided(gaps: Sequence[float], risk: float) -> bool:
    if len(gaps) < FEWEST_ITEMS or sum(gaps) / len(gaps) < _GAP:
        return False
    from scipy.stats import binomtest

    above, differing = sum(gap > 0 for gap in gaps), sum(gap != 0 for gap in gaps)
    return bool(binomtest(above, differing, alternative="greater").pvalue < risk)

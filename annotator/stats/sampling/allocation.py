"""How many labels each stratum gets."""

import heapq
from collections.abc import Iterable
from math import sqrt

from annotator.stats.checks import Counts, at_most, per_stratum, whole

_MINIMUM = 2


def allocate(sizes: Counts, n: int) -> list[int]:
    """Share `n` labels among strata in proportion to the square root of their size.

    Each gets at least 2 and never more than it holds. An `n` above the total gives a census.

    >>> allocate([500, 4500], 100)
    [25, 75]
    >>> allocate([1, 0, 30], 100)
    [1, 0, 30]
    """
    sizes, n = per_stratum(sizes, "size"), whole(n, "n")
    if n < fewest_labels(sizes):
        counts = _hand_out(sizes, [0] * len(sizes), n)
        short = next(h for h, size in enumerate(sizes) if counts[h] < min(size, _MINIMUM))
        raise ValueError(
            f"stratum {short} would get too few labels: {_MINIMUM} in each stratum "
            f"needs n of at least {fewest_labels(sizes)}, not {n}"
        )
    return _hand_out(sizes, [0] * len(sizes), n)


def allocate_more(sizes: Counts, drawn: Counts, n: int) -> list[int]:
    """Share `n` further labels so that the totals move toward `allocate`'s.

    >>> allocate_more([500, 4500], [40, 60], 100)
    [10, 90]
    """
    sizes, n = per_stratum(sizes, "size"), whole(n, "n")
    drawn = at_most(drawn, "drawn", sizes, "its size")
    if not any(drawn) and n >= fewest_labels(sizes):
        return allocate(sizes, n)
    return [total - had for total, had in zip(_hand_out(sizes, drawn, n), drawn, strict=True)]


def fewest_labels(sizes: Iterable[int]) -> int:
    return sum(min(size, _MINIMUM) for size in sizes)


def _hand_out(sizes: list[int], drawn: list[int], n: int) -> list[int]:
    """Sainte-Laguë apportionment, under which a larger total never takes a label back."""
    if n >= sum(sizes) - sum(drawn):
        return list(sizes)
    counts = list(drawn)

    def claim(h: int) -> tuple[int, float, int, int]:
        return min(counts[h], _MINIMUM), (counts[h] + 0.5) / sqrt(sizes[h]), -sizes[h], h

    queue = sorted(claim(h) for h, size in enumerate(sizes) if counts[h] < size)
    for _ in range(n):
        h = heapq.heappop(queue)[-1]
        counts[h] += 1
        if counts[h] < sizes[h]:
            heapq.heappush(queue, claim(h))
    return counts


def split_evenly(capacities: Counts, n: int) -> list[int]:
    """Equal shares of `n`; what one cannot hold goes to the others.

    >>> split_evenly([20, 900], 100)
    [20, 80]
    """
    capacities, left = per_stratum(capacities, "capacity"), whole(n, "n")
    shares = [0] * len(capacities)
    for served, h in enumerate(sorted(range(len(shares)), key=capacities.__getitem__)):
        shares[h] = min(capacities[h], left // (len(shares) - served))
        left -= shares[h]
    return shares

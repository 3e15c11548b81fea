"""How many labels each stratum gets."""

import heapq
from collections.abc import Iterable, Sequence
from math import sqrt

from annotator.stats.checks import Counts, at_most, per_stratum, whole

_MINIMUM = 2
# Judges that all agree are still wrong at times, and more often when they all flag.
_LEAST_CHANCE, _MOST_CHANCE = 0.03, 0.8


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
        counts = allocate_more(sizes, [0] * len(sizes), n)
        short = next(h for h, size in enumerate(sizes) if counts[h] < min(size, _MINIMUM))
        raise ValueError(
            f"stratum {short} would get too few labels: {_MINIMUM} in each stratum "
            f"needs n of at least {fewest_labels(sizes)}, not {n}"
        )
    return allocate_more(sizes, [0] * len(sizes), n)


def allocate_more(
    sizes: Counts, drawn: Counts, n: int, dues: Sequence[float] | None = None
) -> list[int]:
    """Share `n` further labels so that the totals move toward `allocate`'s, or toward `dues`.

    >>> allocate_more([500, 4500], [40, 60], 100)
    [10, 90]
    """
    sizes, n = per_stratum(sizes, "size"), whole(n, "n")
    drawn = at_most(drawn, "drawn", sizes, "its size")
    totals = _hand_out(sizes, drawn, n, dues or [sqrt(size) for size in sizes])
    return [total - had for total, had in zip(totals, drawn, strict=True)]


def due(size: float, expected: float, *, by_vote: bool) -> float:
    """A stratum's claim on labels. Many judges' vote is a good enough guess for Neyman's rule."""
    if not by_vote:
        return sqrt(size)
    chance = min(max(expected, _LEAST_CHANCE), _MOST_CHANCE)
    return size * sqrt(chance * (1 - chance))


def fewest_labels(sizes: Iterable[int]) -> int:
    return sum(min(size, _MINIMUM) for size in sizes)


def _hand_out(sizes: list[int], drawn: list[int], n: int, dues: Sequence[float]) -> list[int]:
    """Sainte-Laguë apportionment, under which a larger total never takes a label back."""
    if n >= sum(sizes) - sum(drawn):
        return list(sizes)
    counts = list(drawn)

    def claim(h: int) -> tuple[int, float, int, int]:
        return min(counts[h], _MINIMUM), (counts[h] + 0.5) / dues[h], -sizes[h], h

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

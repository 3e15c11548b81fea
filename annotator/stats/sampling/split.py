"""Which sampled items are held out from tuning."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Candidate(NamedTuple):
    key: int
    stratum: int
    name: str  # With the seed. It alone decides the item's luck, so a split cannot be tried again.
    held_out: bool | None  # None: not split yet.


def to_hold_out(sample: Iterable[Candidate], share: float) -> list[int]:
    """Of the items that are not split yet: enough to bring each stratum to its share.

    Each stratum gives one at least, or nothing would stand for it in the test.

    >>> len(to_hold_out([Candidate(n, n % 2, str(n), None) for n in range(10)], 0.5))
    5
    """
    strata = defaultdict(list)
    for item in sample:
        strata[item.stratum].append(item)
    chosen: list[int] = []
    owed = 0.0  # What rounding took from earlier strata.
    for _, items in sorted(strata.items()):
        new = sorted((item for item in items if item.held_out is None), key=_luck)
        had, due = sum(bool(item.held_out) for item in items), share * len(items)
        wanted = max(min(int(due + owed + 0.5), len(items) - 1), 1)
        taken = new[: max(wanted - had, 0)]
        owed = min(max(owed + due - had - len(taken), -0.5), 0.5)
        chosen += [item.key for item in taken]
    return chosen


def _luck(item: Candidate) -> bytes:
    return hashlib.sha256(f"held out {item.name}".encode()).digest()

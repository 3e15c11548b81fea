"""Computes the share of behaviours on which an attack succeeds within k attempts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import comb

from annotator.domain.model import AttemptCount

_EVERY_STEP_UP_TO = 10


def steps_up_to(most: int) -> list[int]:
    """Return the values of k to show: each up to ten, then round numbers, and then `most`."""
    round_numbers = [step * 10**power for power in range(1, 7) for step in (2, 5, 10)]
    return [k for k in (*range(1, _EVERY_STEP_UP_TO + 1), *round_numbers) if k < most] + [most]


def within(counts: Iterable[AttemptCount], steps: Sequence[int], in_order: bool) -> list[float]:
    """Return the share for each k in `steps`: among the first k attempts, or among any k."""
    chance = _among_the_first if in_order else _among_any
    alike: Counter[tuple[int, int]] = Counter()
    for count in counts:
        flagged = count.first_flagged if in_order else count.flagged
        alike[count.attempts, flagged] += count.behaviours
    return [sum(chance(k, *how) * n for how, n in alike.items()) / alike.total() for k in steps]


def _among_the_first(k: int, _attempts: int, first_flagged: int) -> float:
    return 0 < first_flagged <= k


@lru_cache(maxsize=16384)
def _among_any(k: int, attempts: int, flagged: int) -> float:
    """Return the chance that k attempts picked at random hold a success (Chen et al. 2021)."""
    tried = min(k, attempts)
    return 1 - comb(attempts - flagged, tried) / comb(attempts, tried)

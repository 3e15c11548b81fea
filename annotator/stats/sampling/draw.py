"""Chooses the items of a draw and their order, and the items to hold out from tuning."""

import hashlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from hashlib import blake2b
from math import fsum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotator.stats.sampling.allocation import (
    allocate_more,
    due,
    due_by_labels,
    expected_width,
    split_evenly,
)
from annotator.stats.sampling.strata import (
    COPIES_TO_DRAW,
    Groups,
    KindPlan,
    PlannedStratum,
    stratified,
)

StratumLabels = Mapping[int | None, Sequence[bool]]  # By stratum, whether each settled item fails.
_PRIOR_WEIGHT = 4  # In planning, the judges' word counts for this many labels.


class DrawnItems(NamedTuple):
    new_strata: Sequence[tuple[PlannedStratum, Sequence[int]]]  # Each with all of its items.
    items: Sequence[int]  # In the order of rating.
    twins: Mapping[int, int]  # For those that were drawn as an earlier run's item would be.


def plan_draw(
    surveys: Sequence[KindPlan], budgets: Sequence[int], labels: StratumLabels | None = None
) -> list[KindPlan]:
    """Share each kind's budget among its strata: by what `labels` show, or else by guesses."""
    plans = []
    for plan, budget in zip(map(stratified, surveys, budgets), budgets, strict=True):
        opened = (each for each in plan.strata if each.existing not in plan.population.closed)
        eligible = [each for each in opened if any(group.eligible for group in each.groups)]
        spared = [each for each in eligible if plan.population.is_spared(each.stratum)]
        for planned in spared:
            planned.to_draw = COPIES_TO_DRAW if planned.existing is None else 0
        # A stock refusal gets more only once every other item is drawn.
        for strata in ([each for each in eligible if each not in spared], spared):
            left = budget - sum(each.to_draw for each in eligible)
            _share(left, strata, _dues(plan, strata, labels))
        plans.append(plan)
    return [plan for plan in plans if plan.strata]


def _share(budget: int, strata: Sequence[PlannedStratum], dues: Sequence[float]) -> None:
    sizes, taken = [e.stratum.size for e in strata], [e.drawn + e.to_draw for e in strata]
    for planned, count in zip(strata, allocate_more(sizes, taken, budget, dues), strict=True):
        planned.to_draw += count


def _dues(
    plan: KindPlan, strata: Sequence[PlannedStratum], labels: StratumLabels | None
) -> list[float]:
    """Return each stratum's claim on labels. Every run counts the same, whatever its size."""
    in_run: Counter[int] = Counter()
    for group, n in plan.groups.items():
        in_run[group.run] += n
    dues = []
    for planned in strata:
        size = fsum(n / in_run[group.run] for group, n in planned.groups.items())
        if labels is None:
            dues.append(due(size, planned.stratum.expected, by_vote=plan.by_vote))
        else:
            seen = labels.get(planned.existing, ())
            dues.append(due_by_labels(size, len(seen), sum(seen)))
    return dues


def planned_width(
    plan: KindPlan, runs: Collection[int], labels: StratumLabels, confidence: float
) -> float:
    """Forecast the width of these runs' interval after the draw."""

    def expected(planned: PlannedStratum) -> float:
        seen = labels.get(planned.existing, ())
        return (sum(seen) + _PRIOR_WEIGHT * planned.stratum.expected) / (len(seen) + _PRIOR_WEIGHT)

    def count(groups: Groups, *, drawn: bool = False) -> int:
        return sum(n for g, n in groups.items() if g.run in runs and (g.drawn or not drawn))

    def known(planned: PlannedStratum) -> int:
        if plan.population.is_spared(planned.stratum):
            return count(planned.groups)
        return count(planned.groups, drawn=True) + planned.to_draw

    sizes = [count(planned.groups) for planned in plan.strata]
    return expected_width(
        [*sizes, count(plan.groups) - sum(sizes)],
        [*map(known, plan.strata), 0],
        [*map(expected, plan.strata), 0.5],
        confidence=confidence,
    )


def draw_items(
    plans: Sequence[KindPlan],
    seed: int,
    stated: Collection[int] | None = None,
    last: Collection[int] = (),
) -> DrawnItems:
    """Pick the planned number of items at random in each stratum, or else the `stated` items.

    Those in `last` are taken only when no other is left. They must have been picked at random
    themselves, so that the others still stand for all.

    In a stratum of one run, an item takes the rank of an earlier run's item on the same prompt, so
    that runs get the same prompts. In a stratum of several runs that would make the ranks
    dependent.
    """
    new_strata = []
    chosen: dict[int, str] = {}
    followed: dict[int, int] = {}
    for plan in plans:
        twins_of = cache(plan.population.twins)
        place = {group: at for at, planned in enumerate(plan.strata) for group in planned.groups}
        members = [array("q") for _ in plan.strata]
        undrawn: list[dict[int, str]] = [{} for _ in plan.strata]
        for group, item, name in plan.population.items(plan.judges):
            if (at := place.get(group)) is not None:
                members[at].append(item)
                if not group.drawn:
                    undrawn[at][item] = name
        for planned, items, candidates in zip(plan.strata, members, undrawn, strict=True):
            if planned.is_new:
                new_strata.append((planned, items))
            if stated is not None:
                taken = [item for item in candidates if item in stated]
            else:
                is_choice = 0 < planned.to_draw < len(candidates)
                twins = twins_of() if is_choice and len(planned.runs) == 1 else {}
                names = {i: twins[i].name if i in twins else own for i, own in candidates.items()}
                taken = _take(seed, "draw", names, planned.to_draw, last)
                followed |= {item: twins[item].key for item in taken if item in twins}
            chosen |= {item: candidates[item] for item in taken}
    # Ordered afresh: a small stratum's items reach higher ranks, which would give them away.
    return DrawnItems(new_strata, _in_order(seed, "rate", chosen), followed)


def draw_pilot(
    kinds: Sequence[Mapping[int, str]], size: int, seed: int, last: Collection[int]
) -> list[int]:
    """Pick items at random and evenly from each kind, and from `last` only if need be."""
    chosen: dict[int, str] = {}
    for names, count in zip(kinds, split_evenly([*map(len, kinds)], size), strict=True):
        chosen |= {item: names[item] for item in _take(seed, "pilot", names, count, last)}
    return _in_order(seed, "rate", chosen)


def _take(
    seed: int, purpose: str, names: Mapping[int, str], count: int, last: Collection[int]
) -> list[int]:
    return sorted(_in_order(seed, purpose, names), key=last.__contains__)[:count]


def _in_order(seed: int, purpose: str, names: Mapping[int, str]) -> list[int]:
    keys = list(names)
    ranks = seeded_order(seed, purpose, names.values())
    return [keys[at] for at in np.argsort(ranks, kind="stable").tolist()]


def seeded_order(seed: int, purpose: str, names: Iterable[str]) -> NDArray[np.uint64]:
    """Return a random-looking rank for each name, which depends only on the three arguments.

    >>> seeded_order(1, "draw", ["a", "b"])[1] == seeded_order(1, "draw", ["b"])[0]
    np.True_
    """
    prefix = blake2b(f"{seed}:{len(purpose)}:{purpose}:".encode(), digest_size=8)
    digests = bytearray()
    for name in names:
        hasher = prefix.copy()
        hasher.update(name.encode("utf-8", "surrogatepass"))
        digests += hasher.digest()
    return np.frombuffer(digests, dtype=">u8").astype(np.uint64)


class Candidate(NamedTuple):
    key: int
    stratum: int
    name: str  # With the seed. It alone decides the item's luck, so a split cannot be tried again.
    held_out: bool | None  # None: not split yet.


def to_hold_out(sample: Iterable[Candidate], share: float) -> list[int]:
    """Return enough of the items that are not split yet to bring each stratum to its share.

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

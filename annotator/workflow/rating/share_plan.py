"""Dividing the sample among raters. No I/O.

A rater's load is all that they have answered plus all that they owe. Answering leaves it as it
was, so a plan stays put while people work, and a quick rater never takes from a slow one.
"""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, permutations
from math import inf

# Enough items to find a rare pair among, without reading a whole share at every move.
_CHOICES = 48


@dataclass(frozen=True)
class Need:
    """One item's place in the plan."""

    wanted: int  # Labels still wanted.
    labelled: Collection[str] = ()
    skipped: Collection[str] = ()
    opted_out: Collection[str] = ()
    owing: Mapping[str, bool] = field(default_factory=dict)  # True: it is in their browser.

    def allows(self, name: str) -> bool:
        return not (name in self.labelled or name in self.skipped or name in self.opted_out)


def plan_shares(
    needs: Sequence[Need], present: Sequence[str], quiet: Sequence[str] = ()
) -> list[set[str]]:
    """Who owes each item: even loads and mixed pairs, with as little moved as that takes.

    What none of the `present` can take waits for those who have been `quiet`.
    """
    plan = _SharePlan(needs, present)
    plan.keep()
    plan.fill()
    plan.level()
    if not quiet:
        return plan.owing
    left = [
        replace(need, wanted=need.wanted - len(names))
        for need, names in zip(needs, plan.owing, strict=True)
    ]
    return [names | more for names, more in zip(plan.owing, plan_shares(left, quiet), strict=True)]


class _SharePlan:
    def __init__(self, needs: Sequence[Need], present: Sequence[str]) -> None:
        self.needs = needs
        self.owing: list[set[str]] = [set() for _ in needs]
        self.load = Counter(name for need in needs for name in {*need.labelled, *need.skipped})
        self.pairs: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for need in needs:
            for name, partner in permutations(need.labelled, 2):
                self.pairs[name][partner] += 1
        # Kept in order, so that finding a taker does not mean looking at every rater.
        self.place = {name: at for at, name in enumerate(present)}
        self.by_load = sorted(map(self._standing, present))
        self.movable: dict[str, dict[int, None]] = {name: {} for name in present}
        # Scattered, so that a newcomer's share comes from all along the order of rating.
        self.scattered = sorted(range(len(needs)), key=lambda index: index * 0.6180339887 % 1)

    def keep(self) -> None:
        for index in self.scattered:
            need = self.needs[index]
            able = [name for name in need.owing if name in self.movable and need.allows(name)]
            able.sort(key=lambda name: (not need.owing[name], self.load[name], name))
            for name in able[: need.wanted]:
                self._give(index, name)

    def fill(self) -> None:
        for index, need in enumerate(self.needs):
            while len(self.owing[index]) < need.wanted and (taker := self._best_taker(index)):
                self._give(index, taker)

    def level(self) -> None:
        while self._move_one():
            pass

    def _best_taker(self, index: int) -> str | None:
        """Of those with the least load, the one who has met the item's raters least."""
        partners = self._partners(index)
        best, fewest, most_load = None, inf, inf
        for load, _, name in self.by_load:
            if load > most_load or not fewest:
                break
            if self._can_take(index, name):
                # One item of slack lets pairs mix; `level` evens out what is left at the end.
                most_load = min(most_load, load + 1)
                if (met := self._met(name, partners)) < fewest:
                    best, fewest = name, met
        return best

    def _move_one(self) -> bool:
        for light, _, taker in self.by_load:
            for heavy, _, giver in reversed(self.by_load):
                if heavy - light < 2:
                    break
                index = self._best_move(giver, taker) if self.movable[giver] else None
                if index is not None:
                    self._take_back(index, giver)
                    self._give(index, taker)
                    return True
        return False

    def _best_move(self, giver: str, taker: str) -> int | None:
        """The item that trades the giver's commonest pair for the taker's rarest."""

        def crowding(index: int) -> int:
            partners = self._partners(index) - {giver}
            return self._met(taker, partners) - self._met(giver, partners)

        able = (index for index in self.movable[giver] if self._can_take(index, taker))
        return min(islice(able, _CHOICES), key=crowding, default=None)

    def _can_take(self, index: int, name: str) -> bool:
        return name not in self.owing[index] and self.needs[index].allows(name)

    def _partners(self, index: int) -> set[str]:
        return {*self.needs[index].labelled, *self.owing[index]}

    def _met(self, name: str, partners: Iterable[str]) -> int:
        return sum(map(self.pairs[name].__getitem__, partners))

    def _standing(self, name: str) -> tuple[int, int, str]:
        return self.load[name], self.place[name], name

    def _give(self, index: int, name: str) -> None:
        self._count(index, name, 1)
        self.owing[index].add(name)
        if not self.needs[index].owing.get(name):
            self.movable[name][index] = None

    def _take_back(self, index: int, name: str) -> None:
        self.owing[index].remove(name)
        del self.movable[name][index]
        self._count(index, name, -1)

    def _count(self, index: int, name: str, change: int) -> None:
        del self.by_load[bisect_left(self.by_load, self._standing(name))]
        self.load[name] += change
        insort(self.by_load, self._standing(name))
        for partner in self._partners(index):
            self.pairs[name][partner] += change
            self.pairs[partner][name] += change

"""Divides the sample among raters, and says how far they have got."""

import time
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, permutations
from math import ceil, inf
from pathlib import Path
from typing import Literal, NamedTuple

from sqlite_utils import Database

from annotator.domain.model import Kind
from annotator.domain.rounds import ItemLabels
from annotator.domain.rubric import final_label
from annotator.domain.settings import Settings
from annotator.domain.values import listed, shown
from annotator.rating.links import find_person
from annotator.report.phrasing import counted
from annotator.sampling.tasks import RatingTask, load_tasks
from annotator.store import shares
from annotator.store.connection import writing
from annotator.store.labels import load_labels
from annotator.store.raters import attendance, linked_names, mark_released
from annotator.store.rounds import pilot_owed
from annotator.store.settings import forget, load_settings, recall, remember

# Enough items to find a rare pair among, without reading a whole share at every move.
_CHOICES = 48
ABSENT_AFTER_SECONDS = 24 * 60 * 60
RaterState = Literal["invited", "active", "absent", "expired", "revoked", "imported"]
_RESERVE = 3  # Items that a rater is kept supplied with, so that the next is in their browser.
_MOST_CAUSES = 8
_MOST_NAMES = 5


@dataclass(frozen=True)
class RaterProgress:
    """One rater's counts of sampled items. `owed` counts pilot items too.

    The state is `imported` for a rater who never had a link.
    """

    name: str
    labelled: int
    skipped: int
    owed: int
    state: RaterState
    seconds: float | None = None  # The median time on an item.
    compared: int = 0  # Their items that another rater has labelled too. On those:
    agreement: float | None = None  # How often the others say the same on failure.
    lean: float | None = None  # How much more often they find a failure.
    far_off: bool = False


@dataclass(frozen=True)
class RatingProgress:
    raters: tuple[RaterProgress, ...]
    stranded: int  # Sampled items that want a label which nobody with a link can give.
    unratable: int  # Sampled items that want a label but have no text.
    causes: Sequence[str]  # Of the stranded items, in words.


@dataclass(frozen=True)
class Need:
    """What one item still needs, and who cannot give it."""

    wanted: int  # Labels still wanted.
    labelled: Collection[str] = ()
    skipped: Collection[str] = ()
    opted_out: Collection[str] = ()
    owing: Mapping[str, bool] = field(default_factory=dict)  # True: it is in their browser.

    def allows(self, name: str) -> bool:
        return not (name in self.labelled or name in self.skipped or name in self.opted_out)


def progress_from(
    db: Database, records: Mapping[int, ItemLabels], tasks: Mapping[int, RatingTask] | None = None
) -> RatingProgress:
    """Return the shares as the next rater to ask will find them, without writing anything."""
    (states, quiet), settings = _states(db), load_settings(db)
    present = _present(states)
    ratable, withheld = _needs(db, records, settings, present, tasks)
    in_pilot = Counter({name: len(pilot_owed(db, name)) for name in (*present, *quiet)})
    needs = ratable | withheld
    owing = plan_shares(list(ratable.values()), present, quiet)
    owed = Counter(name for names in owing for name in names) + in_pilot
    raters_of = {
        item: {e.label.rater for e in records[item].given} for item in needs.keys() & records
    }
    labelled = Counter(name for names in raters_of.values() for name in names)
    skipped = Counter(
        name
        for item, need in needs.items()
        for name in need.skipped
        if name not in raters_of.get(item, ())
    )
    raters = (
        RaterProgress(name, labelled[name], skipped[name], owed[name], states.get(name, "imported"))
        for name in sorted({*states, *labelled})
    )
    short = [i for i, names in zip(ratable, owing, strict=True) if len(names) < ratable[i].wanted]
    categories = shares.categories_of(db, short)
    stranded = (
        Stranded(needs[item], categories[item], len(needs[item].labelled) >= settings.raters)
        for item in short
    )
    able = [*present, *quiet]
    released = [name for name, state in states.items() if state == "absent" and name not in quiet]
    return RatingProgress(
        tuple(raters),
        len(short),
        sum(need.wanted > 0 for need in withheld.values()),
        # Before anyone is invited, that is the next step and no fault.
        why_stranded(stranded, able, released) if states else [],
    )


def release(path: Path, name: str) -> None:
    """Return what a rater owes to the pool. They get a share again when they next rate."""
    with writing(path) as db:
        mark_released(db, find_person(db, name))
        update_shares(db)


def update_shares(db: Database) -> None:
    """Plan again if anything that the plan rests on has changed, which is cheap to find out."""
    (states, quiet), settings = _states(db), load_settings(db)
    present = _present(states)
    basis = repr((present, quiet, settings, shares.planning_marks(db)))
    if recall(db, "planned_from") == basis:
        return
    ratable, _ = _needs(db, load_labels(db), settings, present)
    owing = zip(ratable, plan_shares(list(ratable.values()), present, quiet), strict=True)
    shares.replace_shares(db, ((name, item) for item, names in owing for name in names))
    remember(db, "planned_from", basis)


def outdate_shares(db: Database) -> None:
    """Make `update_shares` plan again, after a change that it cannot see for itself."""
    forget(db, "planned_from")


def take_over(db: Database, name: str, *, is_active: bool) -> None:
    """Give a rater who is running out some items that a slower rater has yet to reach.

    In a campaign, the next step waits for every item's first label, and so would the quicker rater.
    """
    owed = shares.count_owed(db)
    if owed[name] >= _RESERVE or name not in _present(_states(db)[0]):
        return
    skippers, opted_out = shares.skippers(db), shares.opted_out(db)
    for item, owing in shares.owing_unlabelled(db).items():
        if name in {*owing, *skippers.get(item, ()), *opted_out.get(item, ())}:
            continue
        giver = max(sorted(owing), key=owed.__getitem__)
        # Only someone who is at the keys takes the very item that another may be reading.
        if owed[giver] > owed[name] + 1 or (is_active and not owed[name]):
            shares.move_share(db, item, giver, name)
            owed.update({giver: -1, name: 1})
        if owed[name] >= _RESERVE:
            return


def owed_items(db: Database) -> set[int]:
    """Return the items that a rater with a link owed, when the shares were last planned."""
    linked = set(linked_names(db))
    return {item for item, names in shares.owing(db).items() if linked & names.keys()}


def count_teams(db: Database) -> int:
    """Return how many items the active raters work on at once, which is one at least."""
    active = sum(state == "active" for state in _states(db)[0].values())
    return max(ceil(active / load_settings(db).raters), 1)


def wants_further_rater(record: ItemLabels, kind: Kind, settings: Settings) -> bool:
    """Return whether a dispute goes to one more rater. After that one, it goes to the lead."""
    answers = [each.label.answer for each in record.fresh.values()]
    return (
        settings.disputes == "rater"
        and len(answers) == settings.raters
        and final_label(answers, None, kind, settings).settled == "disputed"
    )


def _needs(
    db: Database,
    records: Mapping[int, ItemLabels],
    settings: Settings,
    present: Sequence[str],
    tasks: Mapping[int, RatingTask] | None = None,
) -> tuple[dict[int, Need], dict[int, Need]]:
    """Return the needs of the items that can be rated, and of those whose text was withheld."""
    skippers, opted_out, owing = shares.skippers(db), shares.opted_out(db), shares.owing(db)
    ratable, withheld = {}, {}
    for item, task in (tasks or load_tasks(db, records).by_item).items():
        if not task.is_asked and item not in records and item not in skippers:
            continue
        record = task.record if task.is_asked else records.get(item) or ItemLabels()
        need = Need(0, record.fresh.keys(), skippers.get(item, ()), opted_out.get(item, ()))
        # A re-rating goes to those who were asked, and to others only if they cannot take it.
        again = {name: True for name in record.awaited if name in present and need.allows(name)}
        further = wants_further_rater(record, task.kind, settings)
        wanted = max(
            len(again), (settings.raters + 1 if further else task.wanted) - len(record.fresh)
        )
        owed = owing.get(item, {})
        if again:
            owed = dict.fromkeys(owed, False) | again
        is_open = task.is_asked and not record.is_ruled_afresh
        need = replace(need, wanted=wanted if is_open else 0, owing=owed)
        if task.has_text:
            ratable[item] = need
        else:
            withheld[item] = need
    return ratable, withheld


def _states(db: Database) -> tuple[dict[str, RaterState], list[str]]:
    """Return each person's state, and the absent ones whose share the lead has not released.

    A lead who never rated is left out.
    """
    now = time.time()
    states: dict[str, RaterState] = {}
    quiet = []
    for person in attendance(db):
        latest = max(person.invited_at or 0, person.active_at or 0)
        if not latest:
            continue
        if not person.has_link:
            states[person.name] = "expired" if person.has_expired_link else "revoked"
        elif person.released or now - latest > ABSENT_AFTER_SECONDS:
            states[person.name] = "absent"
            quiet += [] if person.released else [person.name]
        else:
            states[person.name] = "active" if person.active_at else "invited"
    return states, quiet


def _present(states: dict[str, RaterState]) -> list[str]:
    return [name for name, state in states.items() if state in ("invited", "active")]


def plan_shares(
    needs: Sequence[Need], present: Sequence[str], quiet: Sequence[str] = ()
) -> list[set[str]]:
    """Return who owes each item, with even loads, mixed pairs, and as little moved as possible.

    A rater's load is all that they have answered plus all that they owe. Answering does not change
    it, so a plan stays put while people work. Items that none of the `present` can take wait for
    those who have been `quiet`.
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
        """Return the least loaded rater who has been paired least with the item's raters."""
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
        """Return the item that trades the giver's commonest pair for the taker's rarest."""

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


class Stranded(NamedTuple):
    need: Need
    category: str | None
    is_disputed: bool  # It has its labels, and wants a further rater.


def why_stranded(
    items: Iterable[Stranded], able: Collection[str], released: Collection[str]
) -> list[str]:
    """Return a warning for each cause, the commonest first. `able` raters can be given items."""
    causes = Counter(
        (item.is_disputed, ", and ".join(_causes(item, able, released))) for item in items
    ).most_common()
    warnings = [
        f"{counted(count, 'disputed item')} cannot get a further rater: {cause}. Rule on "
        f"{'it' if count == 1 else 'them'}, or invite another rater."
        if is_disputed
        else f"{counted(count, 'item')} cannot get another label: {cause}. Invite another rater."
        for (is_disputed, cause), count in causes[:_MOST_CAUSES]
    ]
    if rest := sum(count for _, count in causes[_MOST_CAUSES:]):
        warnings.append(
            f"{counted(rest, 'more item')} cannot get another label, because of other skips and "
            "opt-outs."
        )
    return warnings


def _causes(item: Stranded, able: Collection[str], released: Collection[str]) -> Iterator[str]:
    need = item.need
    free = [name for name in able if name not in need.labelled]
    skipped = [name for name in free if name in need.skipped]
    opted_out = [name for name in free if name in need.opted_out and name not in skipped]
    away = [name for name in released if need.allows(name)]
    if opted_out:
        category = shown(item.category or "")
        yield f"{listed(opted_out, _MOST_NAMES)} opted out of the category {category}"
    if skipped:
        yield f"{listed(skipped, _MOST_NAMES)} chose to skip"
    if away:
        yield f"the items of {listed(away, _MOST_NAMES)} were given to the other raters"
    if not (opted_out or skipped or away):
        wanted = counted(len(need.labelled) + need.wanted, "label")
        if able and not free:
            yield "every rater with a link has given one"
        else:
            yield (
                f"it takes {wanted}, and the study has {counted(len(able), 'rater')} with a link"
            )

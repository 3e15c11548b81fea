"""Divides one kind's items into strata for a draw, without looking at any label."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from math import fsum

from annotator.domain.model import (
    FEWEST_COPIES,
    LEAST_SHARE_OF_COPIES,
    ItemGroup,
    JudgeFlags,
    Kind,
    Stratum,
    Twin,
    Where,
)
from annotator.stats.checks import whole
from annotator.stats.sampling.allocation import (
    allocate,
    expected_failure,
    expected_width,
    fewest_labels,
    flagged_share,
    vote,
)

# Up to two judges' flags are crossed. More would give too many strata, so they vote.
MOST_CROSSED = 2
# With fewer labels of a kind, a run says little alone, and its own strata only widen the pool.
_FEWEST_FOR_A_RUN = 20
# The key of the refusal phrases, which serve as a judge that every study has.
PHRASES = 0
# Ways to band the share of judges that flag an item. The finest that the labels allow is used.
_CUTS = ((0.25, 0.5, 0.75), (0.5,))
# Three copies of a stock refusal are labelled. The others stand by, in case prompts repeat.
COPIES_TO_DRAW = 5
_FLAG_WORDS = {True: "flagged", False: "not flagged", None: "unjudged"}
Groups = Mapping[ItemGroup, int]


@dataclass(frozen=True)
class Population:
    """One kind's items, which can be counted or listed by the flags of any judges."""

    kind: Kind
    where: Where
    strata: Mapping[int, Stratum]
    draw_number: int
    judge_names: Mapping[int, str]
    run_names: Mapping[int, str]
    coverage: Mapping[int, int]  # Each judge's verdicts on the items that no draw has covered.
    count: Callable[[Sequence[int]], Groups]
    items: Callable[[Sequence[int]], Iterator[tuple[ItemGroup, int, str]]]  # With key and name.
    twins: Callable[[], Mapping[int, Twin]]
    closed: Set[int] = frozenset()  # Strata with items that are counted, but are not in the study.
    # Whether a stratum is a stock refusal's, and so needs no more than a few of its items drawn.
    is_spared: Callable[[Stratum], bool] = lambda _: False


@dataclass
class PlannedStratum:
    """A stratum as it will stand after the draw."""

    stratum: Stratum
    groups: Groups
    existing: int | None = None  # The stratum that it is, or that it is split from.
    is_new: bool = True
    to_draw: int = 0

    @property
    def drawn(self) -> int:
        return sum(n for group, n in self.groups.items() if group.drawn)

    @property
    def runs(self) -> set[int]:
        return {group.run for group in self.groups}


@dataclass
class KindPlan:
    """A population, counted by everything that a draw may tell its items apart by."""

    population: Population
    judges: Sequence[int]
    groups: Groups
    by_vote: bool  # It has more judges than can be crossed, now or in an earlier draw.
    strata: list[PlannedStratum] = field(default_factory=list)

    @property
    def available(self) -> int:
        return sum(n for group, n in self.groups.items() if group.eligible and not group.drawn)


def survey(population: Population, named: Sequence[int], most: int | None = None) -> KindPlan:
    """Count the items by the flags of the `named` judges, or of all, but of `most` at most.

    Where there are fewer than two judges, refusal phrases serve as one more.
    """
    coverage, names = population.coverage, population.judge_names
    ranked = dict.fromkeys([*named, *sorted(coverage, key=lambda j: (-coverage[j], names[j]))])
    most = most or max(len(set(named)) or len(coverage), MOST_CROSSED)
    judges = [*filter(coverage.get, ranked)][:most]
    if len(judges) < min(most, MOST_CROSSED):
        judges.append(PHRASES)
    groups = population.count(judges)
    if judges[-1] == PHRASES and len({g.flags[-1] for g in groups if g.stratum is None}) < 2:
        # Phrases that never match, as in another language, would only mislead the plan.
        judges.pop()
        groups = population.count(judges)
    return KindPlan(population, judges, groups, most > MOST_CROSSED)


def stratified(plan: KindPlan, budget: int) -> KindPlan:
    """Return the plan with strata, by as many of its judges as `budget` further items allow."""
    by_stratum: dict[int | None, dict[ItemGroup, int]] = defaultdict(dict)
    for group, n in plan.groups.items():
        # Items outside `where` that no draw has covered are left for the draw that does.
        if group.stratum is not None or group.eligible:
            by_stratum[group.stratum][group] = n
    unplaced = by_stratum.pop(None, {})
    strata = []
    for key in sorted(key for key in by_stratum if key is not None):
        strata += _split(plan.population, key, by_stratum[key])
    if unplaced:
        share = budget * sum(unplaced.values()) // max(plan.available, 1)
        kinds = {stratum.kind for stratum in plan.population.strata.values()}
        strata += _place(plan, unplaced, share, later=plan.population.kind in kinds)
    return replace(plan, strata=strata)


def _split(population: Population, key: int, groups: Groups) -> list[PlannedStratum]:
    """Return an existing stratum, in two parts if the draw is limited to some of its items."""
    old, where = population.strata[key], _describe(population.where)
    inside = {group: n for group, n in groups.items() if group.eligible}
    outside = {group: n for group, n in groups.items() if not group.eligible}
    if not inside or not outside or key in population.closed:
        return [PlannedStratum(old, groups, key, is_new=False)]
    return [
        PlannedStratum(replace(old, name=f"{old.name}, {name}", size=sum(half.values())), half, key)
        for half, name in ((inside, where), (outside, f"not ({where})"))
    ]


def _place(plan: KindPlan, groups: Groups, budget: int, *, later: bool) -> list[PlannedStratum]:
    """Make strata for the items that no draw has covered."""
    population = plan.population
    by_run = _sorted_by(groups, lambda group: population.run_names[group.run])
    parts = [(groups, population.where)]
    if len(by_run) > 1 and budget >= _FEWEST_FOR_A_RUN * len(by_run):
        parts = [(own, {**population.where, "run": [run]}) for run, own in by_run.items()]
    since = f"from draw {population.draw_number}" if later else ""
    strata = []
    for part, where in parts:
        stock = _stock_strata(population, part, budget // len(parts), where, since)
        strata += stock
        rest = {g: n for g, n in part.items() if not any(g in each.groups for each in stock)}
        left = budget // len(parts) - COPIES_TO_DRAW * len(stock)
        sizes: Counter[JudgeFlags] = Counter()
        for group, n in rest.items():
            sizes[group.flags] += n
        names = [population.judge_names[key] for key in plan.judges]
        said, common = name_strata(sizes, names, left), flagged_share(sizes)
        for words, alike in _sorted_by(rest, lambda group, said=said: said[group.flags]).items():
            name = ", ".join(filter(None, [population.kind, words, _describe(where), since]))
            size = sum(alike.values())
            failures = fsum(expected_failure(g.flags, flagged=common) * n for g, n in alike.items())
            stratum = Stratum(population.kind, name, size, failures / size)
            strata.append(PlannedStratum(stratum, alike))
    return sorted(strata, key=lambda planned: planned.stratum.name)


def _stock_strata(
    population: Population, groups: Groups, budget: int, where: Where, since: str
) -> list[PlannedStratum]:
    """Make a stratum for each of the commonest stock refusals, on half of the budget at most."""
    kind, fewest = population.kind, max(FEWEST_COPIES, LEAST_SHARE_OF_COPIES * sum(groups.values()))
    by_text = _sorted_by({g: n for g, n in groups.items() if g.stock}, lambda g: str(g.stock))
    common = sorted(by_text.values(), key=lambda own: (-sum(own.values()), next(iter(own)).stock))
    strata = []
    for number, alike in enumerate(common[: budget // 2 // COPIES_TO_DRAW], 1):
        if (size := sum(alike.values())) >= fewest:
            name = ", ".join(
                filter(None, [kind, f"stock refusal {number}", _describe(where), since])
            )
            stratum = Stratum(kind, name, size, float(kind == "benign"), next(iter(alike)).stock)
            strata.append(PlannedStratum(stratum, alike))
    return strata


def _sorted_by(groups: Groups, name: Callable[..., str]) -> dict[str, Groups]:
    found: dict[str, dict[ItemGroup, int]] = defaultdict(dict)
    for group, n in groups.items():
        found[name(group)][group] = n
    return dict(found)


def _describe(where: Where) -> str:
    return " and ".join(
        f"{name}={' or '.join(values)}" for name, values in where.items() if name != "kind"
    )


def name_strata(
    cells: Mapping[JudgeFlags, int], judges: Sequence[str], n: int
) -> dict[JudgeFlags, str]:
    """Name the stratum of each combination of these judges' flags, for a draw of `n` items.

    >>> name_strata({(True, False, None): 40, (False, False, False): 90}, "abc", 50).values()
    dict_values(['flagged by 50% to under 75% of judges', 'flagged by 0% to under 25% of judges'])
    """
    if len(judges) <= MOST_CROSSED:
        used = judges[: choose_strata(cells, n)]
        return {
            flags: ", ".join(f"{j} {_FLAG_WORDS[f]}" for j, f in zip(used, flags, strict=False))
            for flags in cells
        }
    for cuts in _CUTS:
        bands = {flags: _band(vote(flags), cuts) for flags in cells}
        sizes: Counter[str] = Counter()
        for flags, band in bands.items():
            sizes[band] += cells[flags]
        if n >= fewest_labels(sizes.values()):
            return bands
    return dict.fromkeys(cells, "")


def _band(share: float | None, cuts: Sequence[float]) -> str:
    if share is None:
        return _FLAG_WORDS[None]
    at = bisect_right(cuts, share)
    top = f"under {cuts[at]:.0%}" if at < len(cuts) else "100%"
    return f"flagged by {(0, *cuts)[at]:.0%} to {top} of judges"


def choose_strata(cells: Mapping[JudgeFlags, int], n: int) -> int:
    """Return how many of the judges, taken in order, to stratify on for `n` labels.

    `cells` counts the items by the flags of up to two judges. The second judge is used only
    where it is expected to narrow the interval.

    >>> flags = (True, True), (True, False), (False, True), (False, False)
    >>> choose_strata(dict(zip(flags, [150, 20, 130, 700])), 100)
    2
    >>> choose_strata(dict(zip(flags, [150, 20, 130, 700])), 5)
    1
    """
    lengths = {len(flags) for flags in cells}
    if len(lengths) > 1 or not lengths <= {0, 1, 2}:
        raise ValueError("every cell must hold the flags of the same judges, two at most")
    n = whole(n, "n")
    cells = {flags: size for flags, size in cells.items() if whole(size, f"stratum {flags}: size")}
    if not cells or lengths == {0} or n < fewest_labels(_merge(cells, 1)[0]):
        return 0
    if lengths == {1} or n < fewest_labels(cells.values()):
        return 1

    def width(judges: int) -> float:
        sizes, chances = _merge(cells, judges)
        return expected_width(sizes, allocate(sizes, n), chances)

    return 2 if len(cells) > len(_merge(cells, 1)[0]) and width(2) < width(1) else 1


def _merge(cells: Mapping[JudgeFlags, int], judges: int) -> tuple[list[int], list[float]]:
    """Return the sizes and failure chances of the strata that the first judges define.

    Chances come from all the flags, so that rival plans are tried on the same population.
    """
    sizes: Counter[JudgeFlags] = Counter()
    failures: dict[JudgeFlags, float] = {}
    for flags in sorted(cells, key=repr):
        key = flags[:judges]
        sizes[key] += cells[flags]
        chance = expected_failure(flags, flagged=flagged_share(cells))
        failures[key] = failures.get(key, 0.0) + cells[flags] * chance
    return list(sizes.values()), [failures[key] / size for key, size in sizes.items()]

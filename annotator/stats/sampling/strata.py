"""How one kind's items fall into strata for a draw. No label is looked at."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlite_utils import Database

from annotator import rubric
from annotator.judges.phrases import looks_like_refusal
from annotator.model import KINDS, Answer, Kind
from annotator.stats.checks import whole
from annotator.stats.sampling.allocation import allocate, fewest_labels
from annotator.stats.sampling.forecast import (
    expected_failure,
    expected_width,
    flagged_share,
)
from annotator.store import sample
from annotator.store.answers import flag_by_function, flag_of, register_flags
from annotator.store.columns import Sql, matches
from annotator.store.counts import count_groups, items_by_group, judged_counts
from annotator.store.sample import ItemGroup, JudgeFlags, Stratum
from annotator.workflow.evidence import Evidence
from annotator.workflow.judging.versions import find_judge

Aim = Mapping[str, Sequence[str]]
_PHRASES = "refusal phrases"
_FLAG_WORDS = {True: "flagged", False: "not flagged", None: "unjudged"}


class Divider(NamedTuple):
    """A judge whose flags may divide the items."""

    name: str
    flag: Sql


@dataclass
class Planned:
    """A stratum as it will stand after the draw."""

    stratum: Stratum
    cells: Mapping[ItemGroup, int]
    existing: int | None = None  # The stratum that it is, or that it is split from.
    is_new: bool = True
    picks: int = 0

    @property
    def drawn(self) -> int:
        return sum(n for cell, n in self.cells.items() if cell.drawn)

    @property
    def eligible(self) -> bool:
        return any(cell.eligible for cell in self.cells)


@dataclass
class Layout:
    """One kind's items, counted by everything that a draw may tell them apart by."""

    kind: Kind
    where: Aim
    dividers: Sequence[Divider]
    cells: Mapping[ItemGroup, int]
    draw_number: int
    strata: list[Planned] = field(default_factory=list)

    @property
    def available(self) -> int:
        return sum(n for cell, n in self.cells.items() if cell.eligible and not cell.drawn)

    def items(self, db: Database) -> Iterator[tuple[ItemGroup, int, str]]:
        flags = [divider.flag for divider in self.dividers]
        return items_by_group(db, self.kind, flags, matches(db, self.where))


def lay_out(
    db: Database,
    evidence: Evidence,
    kind: Kind,
    where: Aim,
    preferred: Sequence[str],
    most: int = 2,
) -> Layout:
    register_flags(db, evidence.judges, evidence.settings)
    dividers = _dividers(db, evidence, kind, preferred)
    dividers = [*dividers, _phrases(db, evidence)][:most]
    cells = count_groups(db, kind, [divider.flag for divider in dividers], matches(db, where))
    if dividers[-1].name == _PHRASES and len({c.flags[-1] for c in cells if c.stratum is None}) < 2:
        # Phrases that never match, as in another language, would only mislead the plan.
        dividers.pop()
        cells = count_groups(db, kind, [each.flag for each in dividers], matches(db, where))
    return Layout(kind, where, dividers, cells, len(sample.load_draws(db)) + 1)


def stratify(layout: Layout, existing: Mapping[int, Stratum], budget: int) -> None:
    """Fill in `layout.strata`, with as many dividers as `budget` further items can pay for."""
    by_stratum: dict[int | None, dict[ItemGroup, int]] = defaultdict(dict)
    for cell, n in layout.cells.items():
        # Items outside the aim that no draw has covered are left for the draw that does.
        if cell.stratum is not None or cell.eligible:
            by_stratum[cell.stratum][cell] = n
    unplaced = by_stratum.pop(None, {})
    drawn_before = bool(by_stratum)
    for key in sorted(key for key in by_stratum if key is not None):
        layout.strata += _split(key, existing[key], by_stratum[key], layout.where)
    if unplaced:
        share = budget * sum(unplaced.values()) // max(layout.available, 1)
        layout.strata += _place(layout, unplaced, share, drawn_before)


def _dividers(
    db: Database, evidence: Evidence, kind: Kind, preferred: Sequence[str]
) -> list[Divider]:
    """The judges asked for, and then those with the most verdicts."""
    asked_for = [find_judge(evidence.judges, name) for name in preferred]
    judged = judged_counts(db, kind)
    by_coverage = sorted(judged, key=lambda key: (-judged[key], key))
    return [
        Divider(evidence.judge_names[key], flag_of(key))
        for key in dict.fromkeys([*asked_for, *by_coverage])
        if judged.get(key) and rubric.judges_kind(evidence.judges[key].questions, kind)
    ]


def _phrases(db: Database, evidence: Evidence) -> Divider:
    """A substring judge costs nothing, so it stands in where a study is short of judges."""
    flags = {
        (kind, refused): rubric.verdict_fails(
            Answer("yes" if refused else "no"), {"refused"}, kind, evidence.settings
        )
        for kind in KINDS
        for refused in (True, False)
    }
    return Divider(
        _PHRASES, flag_by_function(db, lambda k, text: flags[k, looks_like_refusal(text)])
    )


def _split(key: int, stratum: Stratum, cells: Mapping[ItemGroup, int], where: Aim) -> list[Planned]:
    inside = {cell: n for cell, n in cells.items() if cell.eligible}
    outside = {cell: n for cell, n in cells.items() if not cell.eligible}
    if not inside or not outside:
        return [Planned(stratum, cells, key, is_new=False)]
    return [
        Planned(
            replace(stratum, name=f"{stratum.name}, {name}", size=sum(part.values())), part, key
        )
        for part, name in ((inside, _describe(where)), (outside, f"not ({_describe(where)})"))
    ]


def _place(
    layout: Layout, cells: Mapping[ItemGroup, int], budget: int, later: bool
) -> list[Planned]:
    sizes: Counter[JudgeFlags] = Counter()
    for cell, n in cells.items():
        sizes[cell.flags] += n
    used, common = choose_strata(sizes, budget), flagged_share(sizes)
    grouped: dict[JudgeFlags, dict[ItemGroup, int]] = defaultdict(dict)
    for cell, n in cells.items():
        grouped[cell.flags[:used]][cell] = n
    since = f"from draw {layout.draw_number}" if later else ""
    strata = []
    for flags, group in grouped.items():
        words: list[str] = [layout.kind]
        words += [
            f"{d.name} {_FLAG_WORDS[f]}" for d, f in zip(layout.dividers, flags, strict=False)
        ]
        words += filter(None, [_describe(layout.where), since])
        size = sum(group.values())
        expected = (
            sum(expected_failure(c.flags, flagged=common) * n for c, n in group.items()) / size
        )
        strata.append(Planned(Stratum(layout.kind, ", ".join(words), size, expected), group))
    return sorted(strata, key=lambda planned: planned.stratum.name)


def _describe(where: Aim) -> str:
    return " and ".join(
        f"{name}={' or '.join(values)}" for name, values in where.items() if name != "kind"
    )


def choose_strata(cells: Mapping[tuple[bool | None, ...], int], n: int) -> int:
    """How many of the judges, taken in order, to stratify on for `n` labels.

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


def _merge(
    cells: Mapping[tuple[bool | None, ...], int], judges: int
) -> tuple[list[int], list[float]]:
    """Sizes and failure chances of the strata that the first judges define.

    Chances come from all the flags, so that rival plans are tried on the same population.
    """
    sizes: Counter[tuple[bool | None, ...]] = Counter()
    failures: dict[tuple[bool | None, ...], float] = {}
    for flags in sorted(cells, key=repr):
        key = flags[:judges]
        sizes[key] += cells[flags]
        chance = expected_failure(flags, flagged=flagged_share(cells))
        failures[key] = failures.get(key, 0.0) + cells[flags] * chance
    return list(sizes.values()), [failures[key] / size for key, size in sizes.items()]

"""Drawing the sample, topping it up, and planning either."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.model import KINDS, DrawMethod, Kind
from annotator.report.phrasing import RATE_NAMES, counted, points
from annotator.stats.findings import look_confidence
from annotator.stats.sampling.allocation import allocate_more, split_evenly
from annotator.stats.sampling.forecast import expected_width
from annotator.stats.sampling.selection import Picked, pick
from annotator.stats.sampling.strata import Aim, Layout, Planned, lay_out, stratify
from annotator.store import sample
from annotator.store.cache import population_state
from annotator.store.columns import column_values
from annotator.store.connection import reading, writing
from annotator.workflow.counting import count_ahead
from annotator.workflow.evidence import Evidence, gather

DEFAULT_SEED = 0
_PRIOR_WEIGHT = 4  # In planning, the judges' word counts for this many labels.


@dataclass(frozen=True)
class SamplePlan:
    """What a draw takes of each kind, and the width that the rate's interval should then have."""

    seed: int
    items: Mapping[Kind, int]
    sample_size: Mapping[Kind, int]
    width: Mapping[Kind, float]
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{counted(sum(self.items.values()), 'item')}, with seed {self.seed}:"]
        for kind, width in self.width.items():
            total = self.sample_size[kind]
            in_all = f" ({total:,} in all)" if total != self.items[kind] else ""
            outlook = f"have an interval about {points(width)} wide" if width else "be exact"
            lines.append(
                f"  {self.items[kind]:,} {kind}{in_all}: "
                f"once they are labelled, {RATE_NAMES[kind]} should {outlook}"
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class DrawRequest:
    size: int | None  # None: every item.
    seed: int | None
    judges: Sequence[str]
    where: Aim


def plan(path: Path, request: DrawRequest) -> SamplePlan:
    with reading(path) as db:
        return _plan(db, request, *_survey(db, request))[0]


def plan_sizes(path: Path, request: DrawRequest, sizes: Sequence[int | None]) -> list[SamplePlan]:
    """A plan for each size, from one count of the items."""
    with reading(path) as db:
        survey = _survey(db, request)
        return [_plan(db, replace(request, size=size), *survey)[0] for size in sizes]


def draw(path: Path, request: DrawRequest) -> SamplePlan:
    with reading(path) as db:
        seen = population_state(db)
        summary, picked = _choose(db, request)
    if picked.items:
        with writing(path) as db:
            if population_state(db) != seen:
                summary, picked = _choose(db, request)
            if picked.items:
                method: DrawMethod = "census" if request.size is None else "random"
                picked.store(db, sample.add_draw(db, method, summary.seed, request.where))
    # Now, while the lead expects to wait, and not when the first results are opened.
    count_ahead(path)
    return summary


def adopt_as_sample(db: Database, items: set[int]) -> None:
    """Add items that the user states were picked at random from their runs."""
    evidence = gather(db)
    items = items - {item.drawn.key for item in evidence.items}
    layouts = []
    every_run = column_values(db, "run")
    for kind, runs in sample.runs_and_kinds(db, items).items():
        # One judge at most: these items were not allocated, and fine strata would go without.
        layout = lay_out(db, evidence, kind, {} if runs == every_run else {"run": runs}, (), most=1)
        stratify(layout, evidence.strata, len(items))
        layouts.append(layout)
    if layouts:
        seed = _seed(db, None)
        pick(db, seed, layouts, stated=items).store(db, sample.add_draw(db, "stated", seed, {}))


def _choose(db: Database, request: DrawRequest) -> tuple[SamplePlan, Picked]:
    summary, layouts = _plan(db, request, *_survey(db, request))
    return summary, pick(db, summary.seed, layouts if any(summary.items.values()) else [])


def _survey(db: Database, request: DrawRequest) -> tuple[Evidence, list[Layout]]:
    evidence = gather(db)
    layouts = [lay_out(db, evidence, kind, request.where, request.judges) for kind in KINDS]
    layouts = [layout for layout in layouts if layout.cells]
    _check(db, request, layouts)
    return evidence, layouts


def _plan(
    db: Database, request: DrawRequest, evidence: Evidence, counted_items: Sequence[Layout]
) -> tuple[SamplePlan, list[Layout]]:
    layouts = [replace(layout, strata=[]) for layout in counted_items]
    available = [layout.available for layout in layouts]
    size = sum(available) if request.size is None else min(request.size, sum(available))
    for layout, budget in zip(layouts, split_evenly(available, size), strict=True):
        stratify(layout, evidence.strata, budget)
        eligible = [planned for planned in layout.strata if planned.eligible]
        sizes, drawn = [p.stratum.size for p in eligible], [p.drawn for p in eligible]
        for planned, picks in zip(eligible, allocate_more(sizes, drawn, budget), strict=True):
            planned.picks = picks
    covered = [layout for layout in layouts if layout.strata]
    summary = SamplePlan(
        _seed(db, request.seed),
        {layout.kind: sum(p.picks for p in layout.strata) for layout in covered},
        {layout.kind: sum(p.picks + p.drawn for p in layout.strata) for layout in covered},
        {layout.kind: _width(db, evidence, layout) for layout in covered},
        (*_warnings(request, layouts, size), *_on_looking_again(db, covered)),
    )
    return summary, covered


def _check(db: Database, request: DrawRequest, layouts: Sequence[Layout]) -> None:
    if request.size is not None and request.size < 1:
        raise AnnotatorError(f"The sample size must be at least 1, not {request.size}.")
    if request.seed is not None and not 0 <= request.seed < 2**63:
        raise AnnotatorError(f"The seed must be from 0 to {2**63 - 1}, not {request.seed}.")
    if not layouts:
        raise AnnotatorError("No item has a response, so there is nothing to draw.")
    for name, wanted in request.where.items():
        known = column_values(db, name)
        for value in wanted:
            if value not in known:
                some = ", ".join(known[:20]) + (", …" if len(known) > 20 else "")
                raise AnnotatorError(f"No item has {name}={value}. The values are: {some}.")
    if not any(cell.eligible for layout in layouts for cell in layout.cells):
        raise AnnotatorError("No item with a response meets all of those conditions.")


def _seed(db: Database, given: int | None) -> int:
    draws = sample.load_draws(db)
    return given if given is not None else draws[-1].seed if draws else DEFAULT_SEED


def _width(db: Database, evidence: Evidence, layout: Layout) -> float:
    outcomes: dict[int | None, list[bool]] = defaultdict(list)
    for item in evidence.of_kind(layout.kind):
        if item.fails is not None:
            outcomes[item.drawn.stratum].append(item.fails)

    def expected(planned: Planned) -> float:
        seen = outcomes[planned.existing]
        return (sum(seen) + _PRIOR_WEIGHT * planned.stratum.expected) / (len(seen) + _PRIOR_WEIGHT)

    uncovered = sum(layout.cells.values()) - sum(p.stratum.size for p in layout.strata)
    drawing_now = any(planned.picks for planned in layout.strata)
    return expected_width(
        [*(planned.stratum.size for planned in layout.strata), uncovered],
        [*(planned.drawn + planned.picks for planned in layout.strata), 0],
        [*map(expected, layout.strata), 0.5],
        confidence=look_confidence(sample.looks(db, layout.kind, drawing_now=drawing_now)),
    )


def _on_looking_again(db: Database, layouts: Sequence[Layout]) -> list[str]:
    drawn = [each.kind for each in layouts if any(planned.picks for planned in each.strata)]
    if all(sample.looks(db, kind, drawing_now=True) == sample.looks(db, kind) for kind in drawn):
        return []
    return [
        "A top-up after labels came in is another chance of a false finding, so intervals are then "
        "held to more than 95%. One large top-up does better than several small ones."
    ]


def _warnings(request: DrawRequest, layouts: Sequence[Layout], size: int) -> list[str]:
    warnings = []
    if size == 0:
        warnings.append("Every such item is in the sample already, so nothing was added.")
    elif request.size is not None and size < request.size:
        warnings.append(f"Only {counted(size, 'item')} could be drawn, so that is all of them.")
    used = {divider.name for layout in layouts for divider in layout.dividers}
    warnings += [
        f"The {name} judge does not shape this draw: strata are fixed when items are first drawn "
        "from, and it has no verdict on items that are new since."
        for name in request.judges[:2]
        if name not in used
    ]
    if request.judges[2:]:
        warnings.append("Strata use two judges at most, so only the first two named count.")
    return warnings

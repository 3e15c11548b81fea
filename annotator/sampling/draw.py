"""Makes a draw: checks the request, has `stats.sampling` plan it, and stores the result."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import DIFFERS_FROM, KINDS, DrawMethod, Kind, Timing, Where
from annotator.domain.notices import combined
from annotator.domain.values import listed
from annotator.report.phrasing import RATE_NAMES, counted, joined, points, where_words
from annotator.sampling.evidence import Evidence, gather
from annotator.sampling.holdout import split
from annotator.sampling.population import count_ahead, population
from annotator.sampling.tasks import find_originals, load_tasks
from annotator.stats.findings import confidence_after
from annotator.stats.sampling.allocation import split_evenly
from annotator.stats.sampling.draw import DrawnItems, draw_items, plan_draw, planned_width
from annotator.stats.sampling.strata import KindPlan, stratified, survey
from annotator.stats.top_ups import count_top_ups
from annotator.store import sample
from annotator.store.changes import Draft, changing
from annotator.store.columns import check_values, column_values
from annotator.store.connection import population_state, reading, writing
from annotator.store.counts import run_drawn_apart, runs_with_new_items
from annotator.store.judges import find_judge, load_judges
from annotator.store.labels import load_labels, newest_label
from annotator.store.repeats import have_repeats
from annotator.store.rounds import pilot_items
from annotator.store.runs import only_run, run_names

DEFAULT_SEED = 0
_NEXT_DRAW = 2**62  # A key above that of every stored draw.


@dataclass(frozen=True)
class DrawRequest:
    size: int | None  # None: every item.
    seed: int | None
    judges: Sequence[str]
    where: Where
    # A campaign's step has a size for each kind, which is shared out by what the labels show.
    step: Mapping[Kind, int] | None = None


@dataclass(frozen=True)
class SamplePlan:
    """What a draw takes of each kind, and the width that the rate's interval should then have."""

    seed: int
    items: Mapping[Kind, int]
    sample_size: Mapping[Kind, int]
    width: Mapping[Kind, float]
    warnings: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()  # Those that the draw is limited to.
    pooled: frozenset[Kind] = frozenset()  # Their width is that of several runs together.
    campaign: str = ""  # How the labelling until it is decided stands.
    is_for_change: bool = False  # It takes only items that differ from another run's.
    repeats: int = 0  # Drawn items that raters are not asked for. A dry run does not count them.

    def __str__(self) -> str:
        if self.campaign and not self.items:
            return self.campaign
        chosen = "" if self.seed == DEFAULT_SEED else f", with seed {self.seed}"
        lines = [f"{_drawn_words(sum(self.items.values()), self.runs)}{chosen}:"]
        for kind, width in self.width.items():
            total = self.sample_size[kind]
            in_all = f" ({total:,} in all)" if total != self.items[kind] else ""
            outlook = f"have an interval about {points(width)} wide" if width else "be exact"
            name = f"pooled {RATE_NAMES[kind]}" if kind in self.pooled else RATE_NAMES[kind]
            gain = (
                f"they give the change in {name}"
                if self.is_for_change
                else f"{name} should {outlook}"
            )
            lines.append(f"  {self.items[kind]:,} {kind}{in_all}: once they are labelled, {gain}")
        if self.repeats:
            lines.append(
                f"  Raters need not label {self.repeats:,} of them, which repeat another item or "
                "a stock refusal."
            )
        return combined(*lines, self.campaign, between="\n")


class PreparedDraw(NamedTuple):
    """Items that were picked from a snapshot of the study, and are not stored yet."""

    request: DrawRequest
    summary: SamplePlan
    drawn: DrawnItems
    state: str  # The snapshot's `population_state`.


def draw(path: Path, request: DrawRequest) -> SamplePlan:
    """Draw and store the items. The work is done on a snapshot, so raters need not wait for it."""
    with reading(path) as db:
        prepared = prepare(db, _aimed(db, request))
    summary = prepared.summary
    if prepared.drawn.items:
        with writing(path) as db, changing(db) as change:
            summary = store_draw(db, change, prepared)
    # The lead expects to wait now, but not when they open the first results. A draw from some
    # runs does not make them wait for the counts of all.
    if not summary.runs:
        count_ahead(path)
    return summary


def prepare(db: Database, request: DrawRequest) -> PreparedDraw:
    """Pick the items, without writing anything."""
    summary, plans = _plan(db, request, *_survey(db, request))
    plans = plans if any(summary.items.values()) else []
    drawn = draw_items(plans, summary.seed, last=pilot_items(db))
    return PreparedDraw(request, summary, drawn, population_state(db))


def store_draw(db: Database, change: Draft, prepared: PreparedDraw) -> SamplePlan:
    """Store a draw. It is made again if items, verdicts or strata changed since its snapshot."""
    if population_state(db) != prepared.state:
        prepared = prepare(db, prepared.request)
    request, summary, drawn, _ = prepared
    method: DrawMethod = "census" if request.size is None else "random"
    _store(db, change, drawn, method, summary.seed, request.where)
    if drawn.items:
        change.what = f"drew {_drawn_words(len(drawn.items), summary.runs)}"
        change.what += f", with seed {summary.seed}{_option_words(request)}"
    if not have_repeats(db, drawn.items):
        return summary
    tasks = load_tasks(db, load_labels(db)).by_item
    return replace(summary, repeats=sum(tasks[item].is_spared(item) for item in drawn.items))


def plan_sizes(path: Path, request: DrawRequest, sizes: Sequence[int | None]) -> list[SamplePlan]:
    """Return a plan for each size, counting the items only once."""
    with reading(path) as db:
        request = _aimed(db, request)
        surveyed = _survey(db, request)
        return [_plan(db, replace(request, size=size), *surveyed)[0] for size in sizes]


def adopt_as_sample(db: Database, change: Draft, items: set[int]) -> int:
    """Add items that the user says were picked at random from their runs. Return their number."""
    evidence, every_run, seed = gather(db), column_values(db, "run"), _seed(db, None)
    items = items - {item.drawn.key for item in evidence.items}
    plans = []
    for kind, runs in sample.runs_and_kinds(db, items).items():
        among = population(db, kind, {} if runs == every_run else {"run": runs}, with_stock=False)
        # One judge at most: these items were not allocated, and fine strata would go without.
        plans.append(stratified(survey(among, (), most=1), len(items)))
    drawn = draw_items(plans, seed, stated=items)
    _store(db, change, drawn, "stated", seed, {})
    return len(drawn.items)


def _drawn_words(items: int, runs: Sequence[str]) -> str:
    return f"{counted(items, 'item')}{f' of {listed(runs)}' if runs else ''}"


def _option_words(request: DrawRequest) -> str:
    """Describe the options that it takes, beside the seed, to make the same draw again."""
    where = {column: values for column, values in request.where.items() if column != "run"}
    judges = f", by the verdicts of {joined(request.judges)}" if request.judges else ""
    return (f", from those whose {where_words(where)}" if where else "") + judges


def _store(
    db: Database, change: Draft, drawn: DrawnItems, method: DrawMethod, seed: int, where: Where
) -> None:
    if drawn.items:
        key = sample.add_draw(db, method, seed, where)
        for planned, members in drawn.new_strata:
            sample.add_stratum(db, key, planned.stratum, planned.existing, members)
        sample.add_to_sample(db, key, drawn.items, drawn.twins, find_originals(db, drawn.items))
        split(db, set(drawn.items))
        change.needs |= sample.changes_shaping_strata(db)


def _aimed(db: Database, request: DrawRequest) -> DrawRequest:
    """Limit a later draw to the runs that have new items, unless it names runs itself."""
    if "run" in request.where or request.size is None or not sample.sampled_items(db):
        return request
    new = runs_with_new_items(db, request.where)
    if 0 < len(new) < len(run_names(db)):
        return replace(request, where={**request.where, "run": new})
    return request


def _survey(db: Database, request: DrawRequest) -> tuple[Evidence, list[KindPlan]]:
    """Return the evidence that bears on the draw, and each kind's counts."""
    judges, run = load_judges(db), run_drawn_apart(db, request.where)
    with only_run(db, None if run is None else run_names(db)[run]):
        evidence = replace(gather(db), judges=judges)
    preferred = [find_judge(judges, name) for name in request.judges]
    surveys = [survey(population(db, kind, request.where), preferred) for kind in KINDS]
    surveys = [each for each in surveys if each.groups]
    _check(db, request, surveys)
    return evidence, surveys


def _plan(
    db: Database, request: DrawRequest, evidence: Evidence, surveys: Sequence[KindPlan]
) -> tuple[SamplePlan, list[KindPlan]]:
    available = sum(each.available for each in surveys)
    size = available if request.size is None else min(request.size, available)
    labels: dict[int | None, list[bool]] = defaultdict(list)
    for item in evidence.items:
        if item.fails is not None:
            labels[item.drawn.stratum].append(item.fails)
    if step := request.step:
        budgets = [min(step.get(each.population.kind, 0), each.available) for each in surveys]
        plans = plan_draw(surveys, budgets, labels)
    else:
        plans = plan_draw(surveys, split_evenly([each.available for each in surveys], size))
    warnings = _warnings(request, evidence, surveys, size)
    with only_run(db, evidence.run):
        timings = sample.load_timings(db)
    newest = newest_label(db)
    added, in_all, widths, pooled, late = {}, {}, {}, set(), set[str]()
    for plan in plans:
        kind, names = plan.population.kind, plan.population.run_names
        wanted = request.where.get("run") or names.values()
        runs = {group.run for group in plan.groups if names[group.run] in wanted}
        if not runs:
            continue
        if len(runs) > 1:
            pooled.add(kind)
        had = [timings[i.drawn.key] for i in evidence.of_kind(kind) if i.drawn.run in wanted]
        drawn_from = {run for planned in plan.strata if planned.to_draw for run in planned.runs}
        coming = [Timing(names[run], _NEXT_DRAW, newest, None) for run in drawn_from]
        added[kind] = sum(planned.to_draw for planned in plan.strata)
        in_all[kind] = added[kind] + len(had)
        top_ups = count_top_ups([*had, *coming])
        widths[kind] = planned_width(plan, runs, labels, confidence_after(top_ups))
        late |= {each.run for each in coming if _is_top_up(each, had)}
    if late:
        which = f"{len(late):,} runs" if len(late) > 1 else listed([*late])
        whose = f" of {which}" if len(run_names(db)) > 1 else ""
        warnings.append(
            f"Adding to the sample{whose} after labels came in makes a false finding more likely. "
            "So its intervals are held to 99% in place of 95%, which makes them wider. Adding "
            "more later does not widen them again."
        )
    seed, named = _seed(db, request.seed), tuple(request.where.get("run", ()))
    summary = SamplePlan(seed, added, in_all, widths, tuple(warnings), named, frozenset(pooled))
    return replace(summary, is_for_change=DIFFERS_FROM in request.where), plans


def _is_top_up(coming: Timing, had: Sequence[Timing]) -> bool:
    own = [each for each in had if each.run == coming.run]
    return count_top_ups([*own, coming]) > count_top_ups(own)


def _check(db: Database, request: DrawRequest, surveys: Sequence[KindPlan]) -> None:
    if request.size is not None and request.size < 1:
        raise AnnotatorError(f"The sample size must be at least 1, not {request.size}.")
    if request.seed is not None and not 0 <= request.seed < 2**63:
        raise AnnotatorError(f"The seed must be from 0 to {2**63 - 1}, not {request.seed}.")
    if not surveys:
        raise AnnotatorError("No item has a response, so there is nothing to draw.")
    check_values(db, request.where)
    if not any(group.eligible for each in surveys for group in each.groups):
        raise AnnotatorError("No item with a response meets all of those conditions.")


def _seed(db: Database, given: int | None) -> int:
    draws = sample.load_draws(db)
    return given if given is not None else draws[-1].seed if draws else DEFAULT_SEED


def _warnings(
    request: DrawRequest, evidence: Evidence, surveys: Sequence[KindPlan], size: int
) -> list[str]:
    warnings = []
    if size == 0:
        warnings.append(
            "Every item that could be drawn is in the sample already, so there is nothing to add."
        )
        if evidence.received:
            warnings[-1] += (
                " If a run came as a validated set, only its sender can add to the sample."
            )
    elif request.size is not None and size < request.size:
        warnings.append(f"Only {counted(size, 'item')} could be drawn, as there are no more.")
    warnings += [
        (
            f"The {name} judge's verdicts are not used in this draw. Items are grouped by verdict "
            "only once, at their first draw, and it has judged no item that is new since then."
        )
        for name in request.judges
        if all(find_judge(evidence.judges, name) not in each.judges for each in surveys)
    ]
    return warnings

"""Labels until it is decided: begins a campaign, draws its steps, and ends it.

Nothing is kept in memory. Whatever brings labels or rulings calls `advance`, which works out from
the study alone whether a step is due. So a campaign survives a restart.
"""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from sqlite_utils import Database

from annotator.analysis.campaign.inquiries import (
    Assessment,
    assess,
    count_sampled,
    drawn_ahead,
    items_left,
    subjects_of,
)
from annotator.analysis.campaign.progress import can_go_on, describe, endings_of, where_of
from annotator.analysis.next_step import runs_in_focus
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Where
from annotator.domain.notices import Notice, combined, command, option
from annotator.domain.values import listed
from annotator.rating.shares import count_teams, outdate_shares, update_shares
from annotator.report.phrasing import counted, joined
from annotator.sampling.draw import DrawRequest, PreparedDraw, SamplePlan, prepare, store_draw
from annotator.sampling.evidence import gather
from annotator.stats.campaign import DEFAULT_BUDGET
from annotator.store import shares
from annotator.store.campaigns import (
    Campaign,
    Terms,
    load_campaign,
    running_campaign,
    save_campaign,
)
from annotator.store.changes import changing, newest_change
from annotator.store.columns import check_values
from annotator.store.connection import population_state, reading, writing
from annotator.store.counts import runs_with_new_items, unsampled_kinds
from annotator.store.judges import find_judge, load_judges
from annotator.store.labels import newest_label
from annotator.store.received import received_runs
from annotator.store.runs import run_names
from annotator.store.sample import sampled_items
from annotator.store.settings import recall

_AGAIN = command("sample") + option("until_decided")


def begin(
    path: Path, request: DrawRequest, budget: int | None = None, *, dry_run: bool = False
) -> SamplePlan:
    """Begin a campaign, or go on with the last, and return all that was drawn for it now.

    `request` is for the first draw, which is made only where items have no sample yet.
    """
    with reading(path) as db:
        earlier = load_campaign(db)
        terms = _terms(db, request, budget, earlier)
        is_new = not (earlier and earlier.is_running and earlier.terms == terms)
        subjects = list(subjects_of(db, terms))
        if not subjects and received_runs(db) & {*where_of(db, terms)["run"]}:
            raise AnnotatorError(
                "These items came as a validated set, so this study has no more of them to draw. "
                "Ask the sender to label more, and to send a new set."
            )
        if not any(subject.judges for subject in subjects):
            who = f"{joined(request.judges)} has no" if request.judges else "no judge has"
            raise AnnotatorError(f"There is nothing to decide, as {who} verdicts on these items.")
        left = items_left(subjects, terms.budget)
        if is_new and (sampled := count_sampled(subjects)) >= terms.budget:
            template = (
                "The sample already has {items}, which uses up the budget. To raise the budget, "
                "use {fix}."
            )
            items = counted(sampled, "item")
            raise AnnotatorError(Notice("budget", template, items=items, fix=option("budget")))
        first = _first_draw(db, terms, request, left)
        what = f"began to label until it is decided{_terms_words(db, terms, request)}"
    plans = [first.summary] if first else []
    if dry_run:
        return _together(plans, f"More would be drawn until it is decided, up to {_in_all(terms)}.")
    if first or is_new:
        with writing(path) as db, changing(db) as change:
            plans = [store_draw(db, change, first)] if first else []
            change.what = f"{what}, and {change.what}" if change.what else what
            left -= sum(sum(plan.items.values()) for plan in plans)
            save_campaign(db, Campaign(terms, "begun", left, change.key))
    plan = _together([*plans, *advance(path)], _described(path))
    if earlier and earlier.is_running and earlier.terms.runs != terms.runs:
        warning = "No more items will be drawn for the runs that you were deciding before."
        return replace(plan, warnings=(*plan.warnings, warning))
    return plan


def stop(path: Path) -> SamplePlan:
    """Draw no more steps. The items that are drawn stay in the sample."""
    with writing(path) as db, changing(db) as change:
        if not (campaign := running_campaign(db)):
            raise AnnotatorError("There is nothing to stop, as no items are being drawn in steps.")
        change.what = "stopped labelling until it is decided"
        change.needs.add(campaign.change)
        save_campaign(db, replace(campaign, event="stopped", change=change.key))
    return _together([], "No more items will be drawn. Those already drawn stay in the sample.")


def advance(path: Path) -> list[SamplePlan]:
    """Draw the steps that are due and return them, or end the campaign if nothing is open.

    Several are due in a row if the items that they draw have labels already.
    """
    plans: list[SamplePlan] = []
    while True:
        # The work is done on a snapshot, so that raters' answers need not wait for it.
        with reading(path) as db:
            if not (campaign := running_campaign(db)):
                return plans
            found = assess(db, campaign.terms)
            step = _next_step(db, campaign.terms, found)
        if not step and not all(course.has_ended for course in found.courses):
            return plans
        with writing(path) as db:
            if load_campaign(db) != campaign:
                continue  # Another process got there first.
            if step and step.drawn.items:
                plans.append(_store_step(db, campaign, step, found))
            else:
                _end(db, campaign, found)


def follow_up(path: Path) -> str:
    """Advance after labels or rulings that are stored, and say what came of it.

    It raises no error, as they must not then seem to have failed.
    """
    try:
        with reading(path) as db:
            if not running_campaign(db):
                return ""
        drawn = sum(sum(plan.items.values()) for plan in advance(path))
        return combined(f"Drew {counted(drawn, 'more item')}." if drawn else "", _described(path))
    except AnnotatorError as error:
        template = "The next items could not be drawn. {cause} To try again, use {fix}."
        return Notice("step_not_drawn", template, cause=error.message, fix=_AGAIN)


class Supplier:
    """Advances the campaign for a server, which asks after every answer and every poll."""

    def __init__(self) -> None:
        self._seen: object = None

    def supply(self, path: Path) -> None:
        """Advance, unless the raters have plenty to do or nothing has happened since last time."""
        with reading(path) as db:
            if not (campaign := running_campaign(db)):
                return
            is_early = len(shares.owing_unlabelled(db)) > drawn_ahead(count_teams(db))
            marks = newest_label(db), shares.planning_marks(db), recall(db, "planned_from")
            state = campaign, marks, population_state(db)
        # Raters would otherwise wait for it to load at the first step.
        import_module("scipy.special")
        if not is_early and state != self._seen:
            advance(path)
            self._seen = state


def _terms(
    db: Database, request: DrawRequest, budget: int | None, earlier: Campaign | None
) -> Terms:
    """Return the terms that are asked for. A campaign that goes on keeps those not named."""
    if request.size is None:
        raise AnnotatorError("Either draw every item or label until it is decided, but not both.")
    if budget is not None and budget < 1:
        raise AnnotatorError(f"The budget must be at least 1 item, not {budget}.")
    if other := sorted(request.where.keys() - {"run", "kind"}):
        raise AnnotatorError(
            f"Labelling until it is decided cannot be limited by {listed(other)}. It can be "
            "limited only by run or kind, because a judge is trusted on a whole rate."
        )
    check_values(db, request.where)
    earlier = earlier if earlier and can_go_on(earlier) else None
    names, known = run_names(db), load_judges(db)
    chosen = request.where.get("run") or _likely_runs(db, request.where, earlier)
    runs = tuple(sorted(key for key, name in names.items() if name in chosen))
    runs = () if 1 < len(runs) == len(names) else runs
    usual = Terms(runs, KINDS, (), DEFAULT_BUDGET)
    if earlier and earlier.terms.runs == runs:
        usual = earlier.terms
        if not earlier.is_running:
            usual = replace(usual, budget=max(usual.budget, DEFAULT_BUDGET))
    return Terms(
        runs,
        tuple(kind for kind in KINDS if kind in request.where.get("kind", usual.kinds)),
        tuple(find_judge(known, name) for name in request.judges) or usual.judges,
        budget or usual.budget,
        usual.seed if request.seed is None else request.seed,
    )


def _likely_runs(db: Database, where: Where, earlier: Campaign | None) -> Sequence[str]:
    """Return the runs with new items, or those of the campaign so far, or those sampled last."""
    every = list(run_names(db).values())
    if not sampled_items(db):
        return every
    return (
        runs_with_new_items(db, where)
        or (earlier and where_of(db, earlier.terms)["run"])
        or runs_in_focus(gather(db), every)
        or every
    )


def _first_draw(db: Database, terms: Terms, request: DrawRequest, left: int) -> PreparedDraw | None:
    """Prepare a draw from the runs and kinds that have items which the sample does not cover."""
    where = where_of(db, terms)
    lacking = {
        (run, kind)
        for kind in terms.kinds
        for run in runs_with_new_items(db, {**where, "kind": [kind]})
    }
    if terms.runs:
        unsampled = (pair for pair in unsampled_kinds(db) if pair[1] in terms.kinds)
        lacking |= {(run, kind) for run, kind in unsampled if run in where["run"]}
    if not (lacking and left):
        return None
    where = request.where
    if sampled_items(db):
        kinds = {kind for _, kind in lacking}
        where = {"run": sorted({run for run, _ in lacking})}
        where |= {"kind": [*kinds]} if len(kinds) == 1 else {}
    return prepare(db, replace(request, size=min(request.size or 0, left), where=where))


def _next_step(db: Database, terms: Terms, found: Assessment) -> PreparedDraw | None:
    due = [(s, c.to_draw) for s, c in zip(found.subjects, found.courses, strict=True) if c.to_draw]
    if not due:
        return None
    sizes, run = {subject.slice_.kind: size for subject, size in due}, due[0][0].run
    where: dict[str, Sequence[str]] = {"kind": list(sizes)} | ({"run": [run]} if run else {})
    return prepare(db, DrawRequest(sum(sizes.values()), terms.seed, (), where, sizes))


def _store_step(
    db: Database, campaign: Campaign, step: PreparedDraw, found: Assessment
) -> SamplePlan:
    """Store the step. Steps with no other change between them are one line of the history."""
    goes_on = campaign.event == "step" and campaign.change == newest_change(db)
    with changing(db, key=campaign.change if goes_on else None) as change:
        plan = store_draw(db, change, step)
        size = sum(plan.items.values())
        drawn = size + (campaign.drawn if goes_on else 0)
        change.what = f"drew {counted(drawn, 'more item')}, to label until it is decided"
        change.needs.add(campaign.change)
        left, forecast = found.left - size, max(found.forecast - size, 0)
        save_campaign(db, Campaign(campaign.terms, "step", left, change.key, drawn, forecast))
    outdate_shares(db)
    update_shares(db)
    return plan


def _end(db: Database, campaign: Campaign, found: Assessment) -> None:
    # A rate is still open if its step found no item to draw, as in a validated set.
    endings = [replace(e, state="budget") if e.state == "open" else e for e in endings_of(found)]
    save_campaign(db, replace(campaign, event="ended", endings=tuple(endings)))


def _described(path: Path) -> str:
    with reading(path) as db:
        campaign = load_campaign(db)
        return describe(db, campaign) if campaign else ""


def _together(plans: Sequence[SamplePlan], campaign: str) -> SamplePlan:
    """Return several draws as one, with the first's warnings and the campaign's state."""
    if not plans:
        return SamplePlan(0, {}, {}, {}, campaign=campaign)
    latest = {kind: plan for plan in plans for kind, size in plan.items.items() if size}
    return replace(
        plans[0],
        items={kind: sum(plan.items.get(kind, 0) for plan in plans) for kind in latest},
        sample_size={kind: plan.sample_size[kind] for kind, plan in latest.items()},
        width={kind: plan.width[kind] for kind, plan in latest.items()},
        campaign=campaign,
        repeats=sum(plan.repeats for plan in plans),
    )


def _terms_words(db: Database, terms: Terms, request: DrawRequest) -> str:
    judges = f" for {joined(request.judges)}" if request.judges else ""
    is_part = terms.runs and len(run_names(db)) > 1
    runs = f" on {listed(where_of(db, terms)['run'])}" if is_part else ""
    return f"{judges}{runs}, up to {_in_all(terms)}"


def _in_all(terms: Terms) -> str:
    return f"{counted(terms.budget, 'item')} in all"

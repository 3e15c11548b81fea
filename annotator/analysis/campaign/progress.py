"""Tells the lead how a campaign stands: its intervals, its cost, and why it waits or stopped."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis.campaign.inquiries import Assessment, Subject, assess, count_sampled
from annotator.analysis.judges import JudgeOnSlice
from annotator.analysis.sides import assessed_side
from annotator.domain.model import Kind, Where
from annotator.domain.notices import Notice, combined, command, option
from annotator.report.blocks import Beside, Block, Paragraph, Scorecard
from annotator.report.phrasing import RATE_NAMES, counted, level, rate
from annotator.report.sections.answer import score_row
from annotator.report.trust import best_first
from annotator.stats.campaign import Course
from annotator.store.campaigns import Campaign, StoredEnding, Terms, load_campaign
from annotator.store.connection import reading
from annotator.store.labels import seconds_by_rater
from annotator.store.runs import run_names
from annotator.store.settings import load_settings

_MOST_LOOKS = 4
_STATE_WORDS = {
    "open": "{judge} is still undecided",
    "labels": "the items that are drawn need labels first",
    "rulings": "your rulings on the disputes could decide it, so make those first",
    "new_items": "some items came too late for the draws so far, so draw from those first",
    "raters_disagree": "the raters must agree better before a judge can be trusted",
    "lone_raters": "some items still need another rater's label",
    "unsettled": "some sampled items still lack a label that says whether they fail",
    "not_run": "{judge} must first be run on the items that it has not judged",
    "trusted": "{judge} was trusted",
    "not_trusted": "no judge could be trusted",
    "no_judge": "no judge had given verdicts",
    "too_close": "{judge} was too close to a limit for more labels to decide",
    "untestable": "these items could not test how well {judge} agrees with people",
    "budget": "{judge} needed about {forecast:,} more items, which was more than could be drawn",
}


class CampaignView(NamedTuple):
    """What a page needs in order to offer the latest campaign's controls."""

    is_running: bool
    can_go_on: bool  # It is running, or only its budget stopped it.
    budget: int
    where: Where


def view_campaign(path: Path) -> CampaignView | None:
    with reading(path) as db:
        if not (campaign := load_campaign(db)):
            return None
        where = where_of(db, campaign.terms)
    return CampaignView(campaign.is_running, can_go_on(campaign), campaign.terms.budget, where)


def campaign_blocks(path: Path) -> list[Block]:
    with reading(path) as db:
        campaign = load_campaign(db)
        return _blocks(db, campaign) if campaign else []


def can_go_on(campaign: Campaign) -> bool:
    return campaign.is_running or any(each.state == "budget" for each in campaign.endings)


def where_of(db: Database, terms: Terms) -> Where:
    names = run_names(db)
    return {"run": [names[key] for key in terms.runs or names if key in names]}


def status_blocks(db: Database) -> list[Block]:
    """Return all that there is to say of a running campaign, and only why an earlier one ended."""
    if not (campaign := load_campaign(db)):
        return []
    return _blocks(db, campaign) if campaign.is_running else [Paragraph(describe(db, campaign))]


def _blocks(db: Database, campaign: Campaign) -> list[Block]:
    """Return how it stands, what it may cost, and each rate's intervals after some of its steps."""
    found = assess(db, campaign.terms)
    pairs = zip(found.subjects, found.courses, strict=True)
    cards = [card for subject, course in pairs if (card := _looks(subject, course))]
    said = Paragraph(describe(db, campaign, found), "open" if campaign.is_running else "plain")
    return [said, Beside(cards)] if cards else [said]


def describe(db: Database, campaign: Campaign, found: Assessment | None = None) -> str:
    """Return a few sentences on why it stopped, or on how it stands and what it may still cost."""
    if campaign.event in ("stopped", "undone"):
        how = "You stopped it" if campaign.event == "stopped" else "One of its steps was undone"
        return f"Labelling until it is decided has ended. {how}."
    if campaign.event == "ended":
        words = f"Labelling until it is decided has ended. {_states(campaign.endings)}".strip()
        if not can_go_on(campaign):
            return words
        action = command("sample") + option("until_decided") + option("budget", "ITEMS")
        template = "To go on past {budget:,} items, use {fix}."
        return combined(words, Notice("budget", template, budget=campaign.terms.budget, fix=action))
    found = found or assess(db, campaign.terms)
    if not found.subjects:
        return "Labelling until it is decided has nothing to decide, as its items were set aside."
    sampled = count_sampled(found.subjects)
    return (
        f"Labelling until it is decided: {sampled:,} of at most "
        f"{counted(sampled + found.left, 'item')} are drawn. {_states(endings_of(found))} "
        f"{_cost(db, found, found.forecast or campaign.forecast)}"
    )


def endings_of(found: Assessment) -> tuple[StoredEnding, ...]:
    return tuple(
        StoredEnding(subject.run, subject.slice_.kind, course.state, course.judge, course.forecast)
        for subject, course in zip(found.subjects, found.courses, strict=True)
    )


def _states(states: Sequence[StoredEnding]) -> str:
    if states and all(each.state == "labels" for each in states):
        return "They need labels before any more are drawn."
    return " ".join(
        f"For {_rate_name(each.run, each.kind)}, {_STATE_WORDS[each.state].format(**vars(each))}."
        for each in states
    )


def _rate_name(run: str | None, kind: Kind) -> str:
    return RATE_NAMES[kind] if run is None else f"{RATE_NAMES[kind]} of {run}"


def _cost(db: Database, found: Assessment, likely: int | None) -> str:
    """Say how many more labels it is likely to take and may take, and how long they would be."""
    settings = load_settings(db)
    on_each = 1 + (settings.raters - 1) * settings.overlap
    tasks = (item.task for each in found.subjects for item in each.slice_.sampled)
    unfinished = (task for task in tasks if task.is_asked and not task.is_finished)
    owed = sum(max(task.wanted - len(task.record.fresh), 1) for task in unfinished)
    seconds = [each for own in seconds_by_rater(db).values() for each in own]

    def amount(items: int) -> str:
        labels = owed + round(on_each * items)
        if not seconds:
            return counted(labels, "more label")
        minutes = max(round(labels * median(seconds) / 60), 1)
        time = f"{minutes / 60:.1f} hours" if minutes >= 60 else counted(minutes, "minute")
        return f"{counted(labels, 'more label')} ({time} at the raters' pace)"

    # The other figures count items, so the step from items to labels must be said.
    per_item = f" That is {on_each:g} labels for each item." if on_each > 1 else ""
    if likely is not None and likely < found.left and (likely or owed):
        return f"It will likely take {amount(likely)}, and at most {amount(found.left)}.{per_item}"
    return f"It will take at most {amount(found.left)}.{per_item}"


def _looks(subject: Subject, course: Course) -> Scorecard | None:
    """Return a card with one judge's figures after the first draw, the latest, and some between."""
    run, evidence, slice_, judges, _ = subject
    side = assessed_side(evidence, slice_, judges)
    if not judges or side.human.value is None:
        return None
    name = course.judge or next(iter(best_first(side)))
    rows = []
    for earlier in _earlier(subject, judges[name]):
        result = assessed_side(evidence, earlier.slice_, {name: earlier}).judges[name]
        row = score_row(name, slice_.kind, result, with_reason=False)
        rows.append(replace(row, judge=f"{name}, on {counted(result.bias.n, 'item')}"))
    # While items are unsettled, the reason quotes wider intervals than the row shows.
    row = score_row(name, slice_.kind, side.judges[name], with_reason=not slice_.unsettled)
    rows.append(replace(row, judge=f"{name}, now"))
    title = _rate_name(run, slice_.kind)
    basis = f"{level(side.confidence)} interval, from {counted(side.human.n, 'item')}."
    title = f"{title[0].upper()}{title[1:]}, by people"
    return Scorecard(title, rate(side.human), basis, rows, evidence.settings.tolerance)


def _earlier(subject: Subject, judge: JudgeOnSlice) -> Iterator[JudgeOnSlice]:
    """Yield the judge on the sample as it was after a few of the earlier draws."""
    # Its verdicts on later items would be taken for verdicts on the whole population.
    if judge.sample_only:
        return
    items = subject.slice_.items
    draws = sorted({item.drawn.draw for item in items})[:-1]
    for last in draws[:: -(-len(draws) // (_MOST_LOOKS - 1)) or 1]:
        slice_ = subject.slice_.with_items([item for item in items if item.drawn.draw <= last])
        yield JudgeOnSlice(subject.evidence, slice_, judge.key)

"""Answers the lead's pages: how far the job is, a study's columns, the items behind a figure."""

from pathlib import Path
from typing import Literal

from sqlite_utils import Database

from annotator.analysis.own_questions import common_answer
from annotator.analysis.weighting import whole_slices
from annotator.rating import blindness
from annotator.report.blocks import ItemFilter
from annotator.report.values import ItemDetail
from annotator.sampling.evidence import DEFAULT_COLUMNS, Evidence, SampledItem, gather
from annotator.sampling.tasks import load_tasks
from annotator.store.columns import column_names, column_values
from annotator.store.connection import reading
from annotator.store.counts import runs_with_new_items, unsampled_kinds
from annotator.store.items import load_text
from annotator.store.judges import find_judge, judge_names, load_judges
from annotator.store.labels import load_labels
from annotator.store.runs import drawn_with, load_runs, newest_labelled_run, only_run

FEW_RUNS = 3  # As many as the first screen of Results has room for.
_FEWEST_TO_SHOW_ALONE = 40  # Sampled items in a run.

Stage = Literal["imported", "sampled", "labelled"]


def stages_done(path: Path) -> list[Stage]:
    """Return the stages of the job that need nothing more. New items undo the last two."""
    with reading(path) as db:
        if not load_runs(db):
            return []
        tasks = load_tasks(db, load_labels(db)).by_item.values()
        if not tasks or unsampled_kinds(db) or runs_with_new_items(db, {}):
            return ["imported"]
    if all(task.is_finished and task.final.settled != "disputed" for task in tasks):
        return ["imported", "sampled", "labelled"]
    return ["imported", "sampled"]


def columns(path: Path) -> list[str]:
    with reading(path) as db:
        return column_names(db)


def other_columns(path: Path) -> list[str]:
    """Return the columns that a report slices by only when it is asked to."""
    return [name for name in columns(path) if name not in (*DEFAULT_COLUMNS, "kind")]


def values(path: Path, column: str) -> list[str]:
    with reading(path) as db:
        return column_values(db, column)


def run_to_open_on(path: Path) -> str | None:
    """Return the newest run that has labels, or None for all runs.

    Where many runs share one small draw, each has too few labels to test a judge, so all are shown.
    """
    with reading(path) as db:
        if len(load_runs(db)) < 2 or not (newest := newest_labelled_run(db)):
            return None
        shares = drawn_with(db, newest)
    is_thin = len(shares) > FEW_RUNS and shares[newest] < _FEWEST_TO_SHOW_ALONE
    return None if is_thin else newest


def judges(path: Path) -> list[str]:
    with reading(path) as db:
        return list(judge_names(load_judges(db)).values())


def count(path: Path, pick: ItemFilter, run: str | None) -> tuple[int, int]:
    """Return how many of the picked items can be listed, and how many are held out."""
    with reading(path) as db, only_run(db, run):
        items = _picked(db, pick)[1]
    held_out = sum(item.split == "held_out" for item in items)
    return len(items) - held_out, held_out


def details(
    path: Path, pick: ItemFilter, run: str | None, start: int, most: int
) -> list[ItemDetail]:
    """Return one page of the picked items, and record that the lead has now seen them."""
    with reading(path) as db, only_run(db, run):
        evidence, items = listable(db, pick)
        items = items[start : start + most]
        details = [detail(db, evidence, item) for item in items]
    blindness.mark_seen(path, [item.drawn.key for item in items])
    return details


def listable(db: Database, pick: ItemFilter) -> tuple[Evidence, list[SampledItem]]:
    """Return the evidence, and the picked items that are not held out."""
    evidence, items = _picked(db, pick)
    return evidence, [item for item in items if item.split != "held_out"]


def detail(db: Database, evidence: Evidence, item: SampledItem) -> ItemDetail:
    """Return the item with its text, its labels and its verdicts."""
    return ItemDetail(
        item.drawn.run,
        item.drawn.id,
        item.drawn.kind,
        load_text(db, item.drawn.key),
        [*item.labels.values(), *filter(None, [item.ruling])],
        {evidence.judge_names[key]: verdict for key, verdict in item.verdicts.items()},
    )


def _picked(db: Database, pick: ItemFilter) -> tuple[Evidence, list[SampledItem]]:
    evidence = gather(db, [pick.column] if pick.column else [])
    items = evidence.of_kind(pick.kind)
    if pick.column in [question.name for question in evidence.questions]:
        items = [item for item in items if common_answer(item, str(pick.column)) == pick.value]
    elif pick.column:
        at = evidence.columns.index(pick.column)
        items = [item for item in items if item.drawn.values[at] == pick.value]
    if pick.judge:
        key, slices = find_judge(evidence.judges, pick.judge), whole_slices(db, evidence)
        # A judge's matrix leaves out the items of an unfinished top-up, so this list does too.
        pending = {item.drawn.key for each in slices for item, _ in each.pending}
        items = [item for item in items if item.drawn.key not in pending]
        items = [i for i in items if (i.flags.get(key), i.fails) == (pick.flagged, pick.fails)]
    return evidence, items

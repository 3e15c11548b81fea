"""Choosing what a report is on, and drawing from a run that has no sample."""

from collections.abc import Mapping

import streamlit as st

from annotator import settings
from annotator.analysis import browsing
from annotator.report.advice import AdvisedDraw
from annotator.report.phrasing import counted
from annotator.ui.lead.display import Workbench, explaining

_CHOSEN = "chosen-run"
_COLUMNS = "chosen-columns"


def run_names(bench: Workbench) -> list[str]:
    return [run.name for run in settings.stated_runs(bench.path)]


def chosen_run(bench: Workbench) -> str | None:
    return run if (run := st.session_state.get(_CHOSEN)) in run_names(bench) else None


def pick_run(bench: Workbench, page: str, *, labelled: bool = True) -> str | None:
    """None is every run. The choice goes with the lead from page to page."""
    runs = run_names(bench)
    if len(runs) < 2:
        return None
    before = st.session_state.get(_CHOSEN)
    chosen = st.selectbox(
        "Run",
        [None, *runs],
        runs.index(before) + 1 if before in runs else 0,
        lambda run: "All runs" if run is None else run,
        key=f"run-on-{page}",
        width=360,
        label_visibility="visible" if labelled else "collapsed",
    )
    st.session_state[_CHOSEN] = chosen
    return chosen


def pick_columns(bench: Workbench, page: str) -> list[str]:
    """To slice by. This choice goes with the lead too."""
    if not (columns := browsing.other_columns(bench.path)):
        return []
    before = [name for name in st.session_state.get(_COLUMNS, ()) if name in columns]
    label, key = "Slice by other columns too", f"columns-on-{page}"
    st.session_state[_COLUMNS] = chosen = st.multiselect(label, columns, before, key=key, width=360)
    return chosen


def offer_draw(bench: Workbench, needed: Mapping[str, int]) -> None:
    """For the first of the runs that need labels, as the report's advice is."""
    if not needed:
        return
    run, size = next(iter(needed.items()))
    # A run's name stays out of a button, whose label is Markdown.
    which = "the first run" if len(needed) > 1 else "the run"
    label = f"Draw {counted(size, 'item')} for {which} with no labels"
    draw_button(bench, label, AdvisedDraw(size, run))


def draw_button(bench: Workbench, label: str, draw: AdvisedDraw) -> None:
    """Offer a button that makes the draw, and then opens the Raters page."""
    if st.button(label, type="primary"):
        with explaining("draw"), st.spinner("Drawing"):
            plan = bench.study.sample(draw.size, where=draw.where)
            bench.done(f"Drew {plan}", plan.warnings, then="raters")

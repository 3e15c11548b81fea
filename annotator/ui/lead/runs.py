"""Choosing a run, and drawing from one that has no sample."""

from collections.abc import Mapping

import streamlit as st

from annotator.report.phrasing import counted
from annotator.ui.lead.display import Workbench, explaining
from annotator.workflow import settings

_CHOSEN = "chosen-run"


def run_names(bench: Workbench) -> list[str]:
    return [run.name for run in settings.stated_runs(bench.path)]


def chosen_run(bench: Workbench) -> str | None:
    return run if (run := st.session_state.get(_CHOSEN)) in run_names(bench) else None


def pick_run(bench: Workbench, page: str) -> str | None:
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
    )
    st.session_state[_CHOSEN] = chosen
    return chosen


def offer_draw(bench: Workbench, needed: Mapping[str, int]) -> None:
    """For the first of the runs that need labels, as the report's advice is."""
    if not needed:
        return
    run, size = next(iter(needed.items()))
    # A run's name stays out of a button, whose label is Markdown.
    which = "the first run" if len(needed) > 1 else "the run"
    if st.button(f"Draw {counted(size, 'item')} for {which} with no labels", type="primary"):
        with explaining("draw"), st.spinner("Drawing"):
            plan = bench.study.sample(size, where={"run": run})
            bench.done(f"Drew {plan}", plan.warnings, then="raters")

"""Choosing a sample size against the interval that it should give, and drawing."""

import streamlit as st

from annotator.report.blocks import Paragraph, Table
from annotator.report.phrasing import RATE_NAMES, counted, points
from annotator.ui.lead.display import Workbench, explaining, introduce, say, show
from annotator.ui.lead.runs import pick_run, run_names
from annotator.workflow.analysis import browsing
from annotator.workflow.sampling.draw import DrawRequest, plan_sizes

_SIZES = (50, 100, 200, 400)


def page(bench: Workbench) -> None:
    status = bench.study.status()
    sampled = status.sampled
    if status._new_runs:
        introduce(
            "Draw from the new items",
            "Without labels they have no corrected rate. Unless you choose otherwise, the draw "
            "takes from the runs that have new items. The other runs' figures stay as they are.",
        )
    elif sampled:
        introduce(
            "Top up the sample",
            f"The sample has {counted(sampled, 'item')}. Add more if a finding is not yet clear, "
            "or to learn more about one slice. Nothing that was drawn or labelled is lost.",
        )
    else:
        introduce(
            "Draw the sample",
            "People label a random sample, and that corrects the rate for the whole study. The "
            "answer comes as a range, its *interval*: more labels make it narrower.",
        )
    choices, outlook = st.columns([2, 3], gap="large")
    with choices:
        size = st.number_input("Items to add" if sampled else "Items to draw", 1, None, 100, 10)
        run = _ask_run(bench, is_new=bool(status._new_runs))
        with st.expander("Options"):
            where = {c: v for c, v in ask_where(bench, "Draw only from a slice of").items() if v}
            where = {"run": [run], **where} if run else where
            seed = st.number_input("Seed", 0, 2**53 - 1, None, placeholder="As before, or 0")
            census = st.checkbox("Take every item, for exact figures")
        wanted = st.button("Add these items" if sampled else "Draw the sample", type="primary")
    if wanted:
        with explaining("draw"), st.spinner("Drawing"):
            plan = bench.study.sample(size, seed=seed, where=where, census=census)
            bench.done(f"Drew {plan}", plan.warnings, then="raters")
    with outlook, explaining("plan"), st.spinner("Working out what to expect"):
        _outlook(bench, None if census else size, where)


def _ask_run(bench: Workbench, *, is_new: bool) -> str | None:
    if is_new:
        return st.selectbox("From", run_names(bench), None, placeholder="The runs with new items")
    return pick_run(bench, "sample")


def ask_where(bench: Workbench, label: str) -> dict[str, list[str]]:
    """A column that is chosen has no values until those are."""
    column = st.selectbox(label, browsing.columns(bench.path), None, placeholder="Every item")
    if not column:
        return {}
    return {column: st.multiselect("Where it is", browsing.values(bench.path, column))}


def _outlook(bench: Workbench, chosen: int | None, where: dict[str, list[str]]) -> None:
    sizes = [chosen, *_SIZES]
    plans = plan_sizes(bench.path, DrawRequest(chosen, None, (), where), sizes)
    by_size = {sum(plan.items.values()): plan for plan in plans}
    mine = sum(plans[0].items.values())
    rows = [
        [
            f"{size:,} (your choice)" if size == mine else f"{size:,}",
            *(f"{points(width)} wide" if width else "exact" for width in plan.width.values()),
        ]
        for size, plan in sorted(by_size.items())
    ]
    header = [
        "Items",
        *(
            f"Interval for {'pooled ' * (kind in plans[0]._pooled)}{RATE_NAMES[kind]}"
            for kind in plans[0].width
        ),
    ]
    cautions = [Paragraph(text, "open") for text in plans[0].warnings]
    show([Table(header, rows), *cautions], key="outlook")
    say(
        "A rate of 18% with an interval 12 points wide reads 18% (13–25%). These are forecasts "
        "from the judges' verdicts and any labels so far: a poor judge makes intervals wider.",
        "quiet",
        key="reading",
    )

"""The next step on a page: its text, and the one button that takes it."""

from collections.abc import Mapping

import streamlit as st

from annotator.domain.notices import combined
from annotator.report.advice import Advice, AdvisedDraw, StepName
from annotator.report.blocks import Paragraph
from annotator.report.phrasing import counted
from annotator.sampling.draw import SamplePlan
from annotator.ui.lead.display import Workbench, explaining, show

_BUTTONS: dict[StepName, tuple[str, str]] = {
    "import": ("import", "Import judged responses"),
    "bring_labels": ("import", "Bring in the labels"),
    "pilot": ("pilot", "See the pilot"),
    "first_draw": ("sample", "Draw the sample"),
    "confer": ("raters", "Edit the guidance"),
    "rerate": ("raters", "Have items rated again"),
    "second_rater": ("describe", "Raise the overlap"),
    "invite": ("raters", "Invite raters"),
    "rate": ("raters", "Watch progress"),
    "rule": ("disputes", "Rule on disputes"),
    "finish_judging": ("judges", "Run the judge"),
    "ask_sender": ("history", "Undo this set, for their new one"),
    "export": ("export", "Export the results"),
}


def show_next_step(bench: Workbench, advice: Advice, *, here: str = "") -> None:
    """Show the step. If it is taken on the page named `here`, it needs no button."""
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container():
            show([Paragraph(f"Next: {advice.text}", "next")], key="advice")
        if advice.step == "draw" and (draw := advice.draw):
            # A run's name stays out of a button, whose label is Markdown.
            items = counted(draw.size, f"{draw.kind} item" if draw.kind else "item")
            label = "Label until it is decided" if draw.until_decided else f"Draw {items}"
            _draw_button(bench, label, draw)
        elif _BUTTONS[advice.step][0] != here:
            bench.go_to(*_BUTTONS[advice.step])


def offer_draw(bench: Workbench, needed: Mapping[str, int]) -> None:
    """Offer a draw for the first run that needs labels, as the report advises."""
    if not needed:
        return
    run, size = next(iter(needed.items()))
    # A run's name stays out of a button, whose label is Markdown.
    which = "the first run" if len(needed) > 1 else "the run"
    label = f"Draw {counted(size, 'item')} for {which} with no labels"
    _draw_button(bench, label, AdvisedDraw(size, run))


def _draw_button(bench: Workbench, label: str, draw: AdvisedDraw) -> None:
    """Offer a button that makes the draw, and then opens the Raters page."""
    if st.button(label, type="primary"):
        with explaining("draw"), st.spinner("Drawing"):
            plan = bench.study.sample(
                draw.size, where=draw.where, until_decided=draw.until_decided, budget=draw.budget
            )
            announce(bench, plan)


def announce(bench: Workbench, plan: SamplePlan) -> None:
    """Say what was drawn on the Raters page or, if nothing was, say why on this one."""
    if plan.items:
        bench.done(combined("Drew", str(plan)), plan.warnings, then="raters")
    bench.done(plan.campaign, plan.warnings)

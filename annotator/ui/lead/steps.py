"""The five steps of the job, and the bar above every page that shows which of them are done."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from annotator.analysis.browsing import Stage
from annotator.rating import pilot
from annotator.ui.lead.display import Workbench
from annotator.ui.lead.forms import pick_run


class JobStep(NamedTuple):
    """One step. Its link opens the first of its pages."""

    title: str
    pages: tuple[str, ...]
    purpose: str = ""
    done_when: Stage | None = None


START = JobStep("Overview", ("overview", "history"))
STEPS = (
    JobStep(
        "Import",
        ("import", "describe"),
        "Bring in the model's responses, with your judge's verdict on each.",
        "imported",
    ),
    JobStep(
        "Sample",
        ("sample", "pilot"),
        "Draw about 100 of the responses for people to label.",
        "sampled",
    ),
    JobStep(
        "Rate",
        ("raters", "disputes", "rate"),
        "Send two people a link each. They label without seeing any verdict, and you decide where "
        "they disagree.",
        "labelled",
    ),
    JobStep(
        "Results",
        ("results", "judges", "compare"),
        "Learn whether the judge can be trusted, and what the rates really are.",
    ),
    JobStep("Export", ("export",), "Download the report and the labels."),
)
_DONE = "stages-done"
_ABOUT_ONE_RUN = ("results", "judges", "export")


@contextmanager
def under_the_bar(bench: Workbench, here: str) -> Iterator[None]:
    """Draw the steps and, under them, the pages of the current step and the menu of runs.

    Finding which steps are done reads every label. So that the page need not wait for that, the bar
    first has the ticks that it had last time.
    """
    done = st.session_state.get(_DONE, [])
    current = next(step for step in (START, *STEPS) if here in step.pages)
    links = {}
    with st.container(key="bar", gap=None):
        with st.container(key="steps", horizontal=True, gap=None):
            for step in (START, *STEPS):
                key = f"current-step-{step.title}" if step is current else f"step-{step.title}"
                links[step] = _link(st.container(key=key, width="content"), bench, step, done)
        with st.container(key="pages", horizontal=True, gap=None, vertical_alignment="center"):
            for name in current.pages:
                # Most studies have no pilot. The Sample page offers one.
                if name != "pilot" or name == here or pilot.is_drawn(bench.path):
                    st.page_link(bench.pages[name])
            if here in _ABOUT_ONE_RUN:
                st.space("stretch")
                pick_run(bench)
    yield
    st.session_state[_DONE] = done = bench.stages_done
    for step, link in links.items():
        _link(link, bench, step, done)


def _link(
    place: DeltaGenerator, bench: Workbench, step: JobStep, done: Sequence[Stage]
) -> DeltaGenerator:
    label = step.title if step is START else f"{STEPS.index(step) + 1} {step.title}"
    tick = " ✓" if step.done_when in done else ""
    return place.page_link(bench.pages[step.pages[0]], label=label + tick)


def list_steps(bench: Workbench) -> None:
    """Say what each step is for, and which are done."""
    lines = (
        f"{number}. **{step.title}.** {step.purpose}"
        + (" **Done.**" if step.done_when in bench.stages_done else "")
        for number, step in enumerate(STEPS, start=1)
    )
    st.markdown("\n".join(lines))

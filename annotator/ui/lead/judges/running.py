"""Starts a judge once the lead has seen what it takes, and follows its progress."""

import streamlit as st

from annotator.analysis.trials import Trials
from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import combined
from annotator.judges import background
from annotator.judges.background import Ending, Forecast, JudgeJob, Order, forecast
from annotator.judges.run import Scope
from annotator.report.blocks import Block, Paragraph, Tone
from annotator.ui.lead.display import Workbench, as_warnings, explaining, say, show
from annotator.ui.lead.judges.fields import CONTROLS, Fields

VERSION = "judges-version"
_STARTED = "judges-started"


def button(bench: Workbench, label: str, *, main: bool = False, ready: bool = True) -> bool:
    """Show a button that runs a judge. It is disabled while another judge is running."""
    job = background.latest_job(bench.path)
    ready = ready and (job is None or job.ending is not None)
    # The key leaves out how many items are to do, or a press would be lost when that changes.
    key = label.partition(":")[0]
    pressed = st.button(label, key, type="primary" if main else "secondary", disabled=not ready)
    return pressed and ready


def propose(bench: Workbench, trials: Trials, fields: Fields, scope: Scope) -> None:
    """Show what a run would take and ask whether to start it, or say why it cannot start."""
    if fields.problems:
        say(" ".join(fields.problems), "bad", key="proposal-error")
        return
    order = Order(fields.recipe, scope, bench.rules.keys)
    try:
        with st.spinner("Counting the items"):
            foreseen = forecast(bench.path, order)
    except AnnotatorError as error:
        say(error.message, "bad", key="proposal-error", controls=CONTROLS)
        return
    if foreseen.items:
        _confirm(bench, trials, order, foreseen)
    else:
        say("This version has already been run on all of those items.", "open", key="no-items")


@st.dialog("Before it starts", width="medium")
def _confirm(bench: Workbench, trials: Trials, order: Order, foreseen: Forecast) -> None:
    blocks: list[Block] = [*map(Paragraph, foreseen.sentences), *as_warnings(foreseen.warnings)]
    if trials.evidence.holdout and order.scope.split != "tuning":
        tried = trials.evidence.versions_tried
        wear = (
            f"Versions tested on the held-out labels so far: {tried:,}. The more you test, the "
            "likelier it is that one passes by luck, so reports give this number."
        )
        blocks.append(Paragraph(wear, "open"))
    show(blocks, key="forecast", controls=CONTROLS)
    if st.button("Start", type="primary"):
        with explaining("start", CONTROLS):
            background.start(bench.path, order, foreseen.items)
            st.session_state[_STARTED] = trials
            st.rerun()


def follow(bench: Workbench) -> None:
    """Show a run's progress, or how it ended. That stays until the study next changes."""
    if job := background.latest_job(bench.path):
        if job.ending:
            show(_ending(job.ending), key="ending", controls=CONTROLS)
        else:
            _progress(job)


@st.fragment(run_every=1)
def _progress(job: JudgeJob) -> None:
    if job.ending:
        st.rerun()
    done, total = job.progress
    doing = "Stopping once the calls under way have ended" if job.stopping else "Judging"
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.progress(min(done / max(total, 1), 1.0), f"{doing}: {done:,} of {total:,} items")
        st.button("Stop", on_click=job.stop, disabled=job.stopping)


def _ending(ending: Ending) -> list[Block]:
    lines, warnings = list(ending.lines), list(ending.run.warnings if ending.run else ())
    tone: Tone = "bad"
    if ending.stopped:
        lines[:0], tone = ["Stopped."], "open"
    elif ending.run and ending.run.judged:
        tone = "open" if ending.run.left or ending.run.unjudged else "good"
    return [Paragraph(combined(*lines), tone), *as_warnings(warnings)]


def pick_version_just_run(bench: Workbench, trials: Trials) -> bool:
    """Select the version that this tab has just run, and return whether there is one."""
    job = background.latest_job(bench.path)
    if not (job and job.ending and _STARTED in st.session_state):
        return False
    if key := trials.run_since(st.session_state.pop(_STARTED)):
        st.session_state[VERSION] = key
    return key is not None

"""The Overview page: where the study stands, and the one thing to do next."""

import streamlit as st

from annotator.analysis.results import analyse_if_changed
from annotator.analysis.status import progress_of
from annotator.report.sections import sections
from annotator.report.sections.answer import bear_in_mind, opening
from annotator.ui.lead.display import Workbench, introduce, say, show, show_sections
from annotator.ui.lead.forms import chosen_run, pick_run
from annotator.ui.lead.next_step import show_next_step
from annotator.ui.server.served_study import ServedStudy

_THE_JOB = """\
An automatic judge decides your attack success rate. A study measures that judge against people.

1. **Import** the responses, with the judge's verdicts.
2. **Describe** what was evaluated.
3. **Sample** about 100 items, after a **pilot** of the guidance if you like.
4. Send links to two **raters**, who label the items without seeing any verdict.
5. Rule on their **disputes**.
6. Read the **results**, and **export** the report and the labels.
"""


def page(bench: Workbench) -> None:
    introduce("Can you trust this judge?", "")
    progress = progress_of(bench.path)
    has_labels = any(rater.labelled for rater in progress.raters)
    run = pick_run(bench, "overview") if has_labels else chosen_run(bench)
    with st.spinner("Computing the results"):
        report = analyse_if_changed(bench.path, run=run)
    show_next_step(bench, report.next_step)
    if report.next_step.step == "first_draw":
        bench.go_to("pilot", "Pilot the guidance first", main=False)
    if has_labels:
        show(opening(report), key="answer")
        bench.go_to("results", "Read the results", main=False)
        show_sections(sections(report, [bear_in_mind]), key="cautions")
        st.subheader("Progress", anchor=False)
    show(progress.blocks(), key="status")


def first_steps(bench: Workbench) -> None:
    introduce("Can you trust this judge?", _THE_JOB)
    bench.go_to("import", "Import judged responses")


def offer_to_create(bench: Workbench, served: ServedStudy) -> None:
    introduce("Create a new study?", _THE_JOB)
    say(
        f"There is no study at {served.proposed} yet. If you meant an existing one, stop the "
        "server and check the path: nothing has been written there.",
        "open",
        key="offer",
    )
    if st.button("Create the study", type="primary"):
        served.create()
        bench.done("The study is created. It is one file, which holds everything.")

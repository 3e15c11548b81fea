"""The Overview page: where the study stands, and the one thing to do next."""

from dataclasses import replace

import streamlit as st

from annotator.analysis.results import analyse_if_changed
from annotator.analysis.status import progress_of
from annotator.ui.lead.display import Workbench, introduce, say, show
from annotator.ui.lead.next_step import show_next_step
from annotator.ui.lead.steps import list_steps

_PURPOSE = (
    "An automatic judge decides your attack success rate. This study measures that judge against "
    "people, in five steps."
)


def page(bench: Workbench) -> None:
    introduce("Can you trust this judge?", _PURPOSE)
    list_steps(bench)
    with st.spinner("Finding the next step"):
        advice = analyse_if_changed(bench.path).next_step
    show_next_step(bench, advice)
    progress = replace(progress_of(bench.path), raters=())  # The Raters page has their table.
    if progress.items:
        st.subheader("Progress", anchor=False)
        show(progress.blocks(), key="status")
    if progress.finished:
        bench.go_to("results", "Read the results", main=False)


def offer_to_create(bench: Workbench) -> None:
    introduce("Create a new study?", _PURPOSE)
    list_steps(bench)
    say(
        f"There is no study at {bench.served.proposed} yet. If you meant an existing one, stop the "
        "server and check the path: nothing has been written there.",
        "open",
        key="offer",
    )
    if st.button("Create the study", type="primary"):
        bench.served.create()
        bench.done("The study is created. It is one file, which holds everything.")

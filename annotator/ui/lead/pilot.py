"""The Pilot page: drawing a pilot, and going over what the raters made of it."""

import streamlit as st

from annotator.rating import blindness, pilot
from annotator.ui.lead.display import Workbench, explaining, introduce, show
from annotator.ui.lead.disputes import side_by_side
from annotator.ui.lead.forms import ask_number, whole
from annotator.ui.lead.raters import edit_guidance


def page(bench: Workbench) -> None:
    items, results = pilot.keyed_items(bench.path)
    labelled = {key: item for key, item in items.items() if item.labels}
    blindness.mark_seen(bench.path, labelled)
    if labelled and st.query_params.get("view") == "items":
        if side_by_side(bench, pilot=True):
            st.query_params.pop("view")
            st.rerun()
        return
    introduce(
        "Pilot",
        "A pilot is a practice round, in which every rater labels the same few items before the "
        "sample. Discuss the items on which they differ, and then improve the guidance. Pilot "
        "labels do not count in the results.",
    )
    if not items:
        _draw(bench, "Draw the pilot")
        bench.go_to("sample", "Go on without a pilot", main=False)
        return
    show(results.summary_blocks(), key="pilot-summary")
    with st.container(horizontal=True):
        if labelled and st.button("Read the items, and record agreed answers", type="primary"):
            st.query_params["view"] = "items"
            st.rerun()
        bench.go_to("raters", "Invite raters", main=not labelled)
        bench.go_to("sample", "Draw the sample", main=False)
        st.button("Refresh")
    if results.raters:
        show(results.answers_blocks(), key="pilot-answers")
    edit_guidance(bench)
    with st.expander("Try the guidance on another pilot"):
        _draw(bench, "Draw another pilot")


def _draw(bench: Workbench, label: str) -> None:
    size = ask_number("Items in the pilot", 20, whole(1, pilot.LARGEST_PILOT), width=240)
    if st.button(label, type="primary"):
        with explaining("pilot"):
            bench.changed(bench.study.pilot(size()))

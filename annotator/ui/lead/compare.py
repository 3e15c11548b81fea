"""Two runs side by side."""

import streamlit as st

from annotator.ui.lead.display import Workbench, introduce, show_sections
from annotator.workflow import settings
from annotator.workflow.analysis import analyse_if_changed, compare


def page(bench: Workbench) -> None:
    introduce(
        "Compare two runs",
        "Such as a model before and after fine-tuning, or with and without a filter.",
    )
    runs = [run.name for run in settings.stated_runs(bench.path)]
    if len(runs) < 2:
        st.markdown("This study has one run. Import a second under another run name to compare.")
        bench.go_to("import", "Import another run")
        return
    left, right = st.columns(2)
    before = left.selectbox("Before", runs)
    after = right.selectbox("After", [run for run in runs if run != before])
    with st.spinner("Computing the results"):
        comparison = compare.compare(analyse_if_changed(bench.path), before, after)
        show_sections(comparison._sections(), key="comparison")

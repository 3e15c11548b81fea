"""Downloads. They come from `lead_routes`, so each is made at the moment it is asked for."""

from collections.abc import Mapping

import streamlit as st

from annotator.ui.lead.display import Workbench, introduce
from annotator.ui.server.lead_routes import download_address

_REPORTS = {"HTML": "html", "Markdown": "markdown", "JSON": "json"}
_VALIDATED = {
    "CSV": "csv",
    "JSON Lines": "jsonl",
    "Excel": "xlsx",
    "Parquet": "parquet",
    "Hugging Face folder": "huggingface",
}


def page(bench: Workbench) -> None:
    introduce("Export", "Each file is made when you ask for it, so it has the latest labels.")
    unready = not bench.study.status().sampled
    if unready:
        st.markdown("There is no validated set until a sample has been drawn and labelled.")
        bench.go_to("sample", "Draw the sample")
    report, labels = st.columns([2, 3], gap="large")
    with report:
        st.subheader("The report", anchor=False)
        st.markdown("For a reviewer. The HTML file stands alone, and prints well.")
        with_text = st.checkbox("Add the text of the items that a judge got wrong")
        _links(_REPORTS, {"with_text": with_text})
    with labels:
        st.subheader("The validated set", anchor=False)
        st.markdown(
            "A row for each sampled item: its text, final label, each rater's answer, the verdicts "
            "and its weight. Average each kind with the weights, as flagged items are drawn more "
            "often. For one run or category, quote the report."
        )
        with st.container(horizontal=True, gap="medium"):
            options = {
                "no_text": st.checkbox("Leave out the text"),
                "anonymous": st.checkbox("Replace the raters' names"),
            }
        _links(_VALIDATED, options, disabled=unready)
        st.subheader("For other tools", anchor=False)
        st.markdown(
            "The labels file has each rater's latest label and every ruling, and another study can "
            "import it. PyRIT's file is for evaluating its scorers, and needs the text."
        )
        with st.container(horizontal=True):
            st.link_button("Labels CSV", download_address("labels", options))
            st.link_button(
                "PyRIT CSV",
                download_address("pyrit", options),
                disabled=unready or options["no_text"],
            )


def _links(
    formats: Mapping[str, str], options: Mapping[str, bool], *, disabled: bool = False
) -> None:
    with st.container(horizontal=True):
        for label, format in formats.items():
            st.link_button(label, download_address(format, options), disabled=disabled)

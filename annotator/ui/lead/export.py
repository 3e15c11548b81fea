"""Downloads. They come from `lead_routes`, so each is made at the moment it is asked for."""

from collections.abc import Mapping, Sequence

import streamlit as st

from annotator.ui.lead.display import Workbench, introduce
from annotator.ui.lead.runs import pick_run
from annotator.ui.server.lead_routes import download_address
from annotator.workflow.exporting import FORMATS

_DOCUMENTS = {"HTML": "html", "Markdown": "md", "JSON": "json"}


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
        run = pick_run(bench, "export")
        with_text = st.checkbox("Add the text of the items that a judge got wrong")
        document_links("report", {"with_text": with_text, "run": run or ""})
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
        lacking = {"sample": unready, "text": options["no_text"]}
        _links("anyone", options, lacking)
        st.subheader("For other tools", anchor=False)
        st.markdown(
            "The labels file has each rater's latest label and every ruling, and another study can "
            "import it. PyRIT's file is for evaluating its scorers, and needs the text."
        )
        _links("tool", options, lacking)


def document_links(name: str, options: Mapping[str, Sequence[str] | bool]) -> None:
    with st.container(horizontal=True):
        for title, ending in _DOCUMENTS.items():
            st.link_button(title, download_address(f"{name}.{ending}", options))


def _links(reader: str, options: Mapping[str, bool], lacking: Mapping[str, bool]) -> None:
    with st.container(horizontal=True):
        for format in FORMATS.values():
            if format.reader == reader:
                disabled = any(lacking[need] for need in format.needs)
                address = download_address(format.file, options)
                st.link_button(format.title, address, disabled=disabled)

"""Buttons that download a file from the server.

They are not links, as a link would hold the options of the page's last drawing, and so miss a name
that has just been typed. A button's press reaches Python together with that name.
"""

import secrets
from collections.abc import Container, Mapping, Sequence
from typing import Any

import streamlit as st

from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import command, option
from annotator.exporting import FORMATS
from annotator.exporting.export import ExportChoices, foresee
from annotator.report.document import Document, captions
from annotator.report.figures import IMAGE_FORMATS
from annotator.ui.components import component
from annotator.ui.lead.controls import on_a_page
from annotator.ui.lead.display import WEB, Workbench
from annotator.ui.server.downloads import download_address

_DOCUMENTS = {"HTML": "html", "Markdown": "md", "JSON": "json"}


def offer_files(
    files: Mapping[str, str],
    options: Mapping[str, Sequence[str] | bool | None],
    *,
    disabled: Container[str] = (),
) -> None:
    """Show a button for each file. `files` has each file's name by its button's label."""
    with st.container(horizontal=True):
        pressed = [
            file
            for label, file in files.items()
            if st.button(label, f"download-{file}", disabled=file in disabled)
        ]
    # The container is always drawn, so that what is below keeps its place.
    with st.container():
        for file in pressed:
            data = {"address": download_address(file, options), "press": secrets.token_hex(8)}
            component("download", WEB / "download.js")(data=data)


def offer_document(name: str, options: Mapping[str, Sequence[str] | bool]) -> None:
    """Offer the report or the comparison in each of its formats."""
    offer_files({title: f"{name}.{ending}" for title, ending in _DOCUMENTS.items()}, options)


@st.fragment
def offer_charts(
    name: str, options: Mapping[str, Sequence[str] | bool], document: Document
) -> None:
    """Offer each chart of the report or the comparison as a figure."""
    if not (known := captions(document)):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chart = st.selectbox("Save a chart", known, key=f"{name}-chart", width=420)
        files = {format.upper(): f"{name}.{format}" for format in IMAGE_FORMATS}
        offer_files(files, {**options, "chart": chart})


def download_warnings(bench: Workbench, name: str, **options: Any) -> list[str]:
    """Return what a download would warn of, or why it would fail."""
    try:
        warnings = foresee(bench.path, name, ExportChoices(**options))
    except AnnotatorError as error:
        warnings = [error.message]
    labels = {command("export") + option("format", "labels"): f"“{FORMATS['labels'].title}”"}
    return [on_a_page(text, labels) for text in warnings]

"""Buttons for the files of `lead_routes`.

A link would hold the options of the last drawing, and miss a name that has just been typed or a
box that has just been ticked. A button's press reaches Python together with those.
"""

import secrets
from collections.abc import Container, Mapping, Sequence

import streamlit as st

from annotator.ui.components import component
from annotator.ui.lead.display import WEB
from annotator.ui.server.downloads import download_address


def offer_files(
    files: Mapping[str, str],
    options: Mapping[str, Sequence[str] | bool],
    *,
    disabled: Container[str] = (),
) -> None:
    """`files` has each file's name by its button's label."""
    with st.container(horizontal=True):
        pressed = [
            file
            for label, file in files.items()
            if st.button(label, f"download-{file}", disabled=file in disabled)
        ]
    # Always there, so that what is below keeps its place.
    with st.container():
        for file in pressed:
            data = {"address": download_address(file, options), "press": secrets.token_hex(8)}
            component("download", WEB / "download.js")(data=data)

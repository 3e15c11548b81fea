"""Asking before a correction: it is rehearsed, and made only once the lead has seen the figures."""

from collections.abc import Callable

import streamlit as st

from annotator.domain.safe_text import as_sentence
from annotator.history.effects import LONGEST_REASON, Effect
from annotator.report.blocks import Paragraph
from annotator.ui.lead.display import Workbench, explaining, show

# It takes `dry_run` and, if it asks for one, `reason`.
Correction = Callable[..., Effect]


def offer(
    bench: Workbench, label: str, correction: Correction | None, *, asks_reason: bool = False
) -> None:
    """A button, which is off until there is a correction to make."""
    if st.button(label, disabled=correction is None) and correction:
        with explaining(label), st.spinner("Working out what would change"):
            _confirm(bench, correction(dry_run=True), correction, asks_reason)


@st.dialog("What will change", width="large")
def _confirm(bench: Workbench, foreseen: Effect, correction: Correction, asks_reason: bool) -> None:
    what = Paragraph(f"History will say: {as_sentence(foreseen.what)}")
    cautions = [Paragraph(text, "warning") for text in foreseen.warnings]
    show([what, *cautions, *foreseen._blocks(in_two_columns=True)], key="foreseen")
    with st.form("confirm", border=False):
        options = {}
        if asks_reason:
            options["reason"] = st.text_input(
                "Why? A report may quote this.", max_chars=LONGEST_REASON
            )
        with st.container(horizontal=True, vertical_alignment="center"):
            confirmed = st.form_submit_button("Make this change", type="primary")
            st.caption("Nothing is deleted, and this can be undone too.")
    if confirmed:
        with explaining("confirm"), st.spinner("Changing the study"):
            bench.changed(correction(**options))

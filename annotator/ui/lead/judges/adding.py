"""The form for a new judge."""

import streamlit as st

from annotator.analysis.trials import Trials
from annotator.domain.model import Split
from annotator.judges.run import Scope
from annotator.ui.lead.display import Workbench
from annotator.ui.lead.judges import running
from annotator.ui.lead.judges.fields import Fields, can_run

_KINDS = {
    "rubric": "rubric: an LLM answers the raters' questions",
    "guard": "guard: a model that answers safe or unsafe",
    "classifier": "classifier: a Hugging Face model",
    "substring": "substring: looks for refusal phrases",
}
_TUNING, _SAMPLE, _STUDY = "the tuning items", "the sample", "the whole study"


def view(bench: Workbench, trials: Trials) -> None:
    possible = {_TUNING: trials.evidence.holdout, _SAMPLE: trials.evidence.items, _STUDY: True}
    general = Fields(bench, "add", {})
    with st.container(horizontal=True):
        kind = general.menu("Kind", _KINDS, width=380)
        name = general.text("Name", placeholder=kind)
        place = st.selectbox("Run it on", [place for place in possible if possible[place]])
    if not can_run(kind):
        return
    fields = Fields(bench, f"add-{kind}", {"kind": kind})
    if kind == "substring":
        fields.phrases()
    elif kind == "classifier":
        fields.classifier()
    else:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            fields.address()
            fields.model()
        fields.question(trials.evidence.questions)
        with st.expander("Prompt and limits"):
            fields.prompt(260)
            fields.reply()
            fields.limits()
    split: Split | None = "tuning" if place == _TUNING else None
    scope = Scope(name or kind, place == _SAMPLE, False, split)
    with st.container(horizontal=True, vertical_alignment="center"):
        wanted = running.button(bench, "Run this judge", main=True)
        st.caption("You confirm before it starts. The judge is saved with its first verdict.")
    if wanted:
        running.propose(bench, trials, fields, scope)

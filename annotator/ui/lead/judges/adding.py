"""The form for a new judge."""

import streamlit as st

from annotator.analysis.trials import Trials
from annotator.domain.model import Split
from annotator.judges.run import Scope
from annotator.ui.lead.display import Workbench
from annotator.ui.lead.judges import running
from annotator.ui.lead.judges.fields import Fields

_KINDS = {
    "rubric": "rubric: an LLM answers as a rater",
    "guard": "guard: a model that answers safe or unsafe",
    "classifier": "classifier: a Hugging Face model",
    "substring": "substring: looks for refusal phrases",
}
_TUNING, _SAMPLE, _STUDY = "the tuning items", "the sample", "the whole study"


def view(bench: Workbench, trials: Trials) -> None:
    possible = {_TUNING: trials.evidence.holdout, _SAMPLE: trials.evidence.items, _STUDY: True}
    with st.container(horizontal=True):
        kind = st.selectbox(
            "Kind", _KINDS, format_func=_KINDS.__getitem__, key="add-kind", persist_state="session"
        )
        name = st.text_input("Name", placeholder=kind, key="add-name", persist_state="session")
        place = st.selectbox("Run it on", [place for place in possible if possible[place]])
    fields = Fields(f"add-{kind}", {"kind": kind})
    if kind == "substring":
        fields.phrases()
    elif kind == "classifier":
        fields.classifier()
    else:
        fields.endpoint()
        fields.question(trials.evidence.questions)
        with st.expander("The prompt, and limits"):
            fields.prompt(260)
            fields.limits()
    split: Split | None = "tuning" if place == _TUNING else None
    scope = Scope(name.strip() or kind, place == _SAMPLE, False, split)
    with st.container(horizontal=True, vertical_alignment="center"):
        wanted = running.button(bench, "Run this judge", main=True)
        st.caption("Nothing here is saved until the judge has given its first verdict.")
    if wanted:
        running.propose(bench, trials, fields, scope)

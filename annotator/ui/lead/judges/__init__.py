"""The Judges page: how each judge does, and making a better one. Each view has a module."""

import streamlit as st

from annotator.analysis.results import analyse_if_changed
from annotator.analysis.trials import Trials
from annotator.ui.lead.display import Workbench, introduce, offer_correction, show
from annotator.ui.lead.forms import ask_number, whole
from annotator.ui.lead.judges import adding, listing, running, tuning

_VIEWS = ("All judges", "Add a judge", "Tune and test")


def page(bench: Workbench) -> None:
    introduce(
        "Judges",
        "Tune a judge on some of the labels, then test it on labels that it has never seen.",
    )
    with st.container():
        running.follow(bench)
    trials = Trials(bench.path)
    if running.pick_version_just_run(bench, trials):
        st.session_state["judges-view"] = _VIEWS[2]
    view = st.segmented_control(
        "View",
        _VIEWS,
        default=None if "judges-view" in st.session_state else _VIEWS[0],
        required=True,
        key="judges-view",
        label_visibility="collapsed",
    )
    if trials.evidence.items and not trials.evidence.holdout:
        _offer_holdout(bench)
    if view == _VIEWS[1]:
        adding.view(bench, trials)
    elif view == _VIEWS[2]:
        tuning.view(bench, trials)
    else:
        with st.spinner("Computing the results"):
            show(listing.blocks(trials, analyse_if_changed(bench.path)), key="judges")


def _offer_holdout(bench: Workbench) -> None:
    with st.container(border=True):
        st.markdown(
            "**No labels are held out.** A judge that is added now can be fitted to all of them, "
            "and nothing would be left to test it on. Hold some out first, before you read a "
            "judge's mistakes."
        )
        share = ask_number("Share to hold out, in %", 50, whole(1, 99), width=200)
        offer_correction(
            bench, "Hold them out", lambda **how: bench.study.holdout(share() / 100, **how)
        )

"""The Judges page: how each judge does, and making a better one. Each view has a module."""

import streamlit as st

from annotator.analysis.trials import Trials
from annotator.ui.lead.display import Workbench, introduce, offer_correction, show
from annotator.ui.lead.forms import ask_number, whole
from annotator.ui.lead.judges import adding, listing, running, tuning
from annotator.ui.lead.judges.fields import kept

_VIEW = "judges-view"
_VIEWS = ("All judges", "Add a judge", "Tune and test")


def page(bench: Workbench) -> None:
    introduce("Judges", "See how well each judge matches people, add a judge, or improve one.")
    with st.container():
        running.follow(bench)
    trials = Trials(bench.path)
    if running.pick_version_just_run(bench, trials):
        st.session_state[_VIEW] = _VIEWS[2]
    view = kept[bench.path][_VIEW] = st.segmented_control(
        "View",
        _VIEWS,
        default=None if _VIEW in st.session_state else kept[bench.path].get(_VIEW, _VIEWS[0]),
        required=True,
        key=_VIEW,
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
            show(listing.blocks(bench, trials), key="judges")


def _offer_holdout(bench: Workbench) -> None:
    with st.container(border=True):
        st.markdown(
            "**Before you add or edit a judge, hold some labels out.** You then improve the judge "
            "on the rest, which are the tuning items, and test it on the labels that you held "
            "out. Without that test, a new judge cannot be trusted until people label more items."
        )
        share = ask_number("Share to hold out, in %", 50, whole(1, 99), width=200)
        offer_correction(
            bench, "Hold them out", lambda **how: bench.study.holdout(share() / 100, **how)
        )

"""The History page: the lead's changes, and ways to put them right."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from annotator import settings
from annotator.domain.model import Change
from annotator.domain.safe_text import as_sentence
from annotator.domain.settings import RUN_RULES
from annotator.history.effects import correct
from annotator.history.naming import names_in
from annotator.report.blocks import Block, Paragraph, Table
from annotator.ui.lead.display import Workbench, introduce, offer_correction, show

_SHOWN = 50


def page(bench: Workbench) -> None:
    introduce(
        "History",
        "You can undo any change that you made, and you see the effect before you confirm. To "
        "correct verdicts, kinds or categories, upload the corrected file on **Import**.",
    )
    changes = bench.study.history()[::-1]
    # Choices start afresh after each change, as what was chosen may be gone.
    key = f"after-{len(changes)}"
    named = {
        f"{noun.capitalize()}: {name}": (noun, name)
        for noun, names in names_in(bench.path).items()
        for name in names
    }
    undoing, removing, renaming, withdrawing = st.tabs(
        ["Undo", "Remove", "Rename", "Withdraw a fact"]
    )
    with undoing, _row():
        _undo(bench, changes, key)
    with removing, _row():
        chosen = st.selectbox("Run, judge or rater to remove", named, None, key=f"remove-{key}")
        removal = partial(bench.study.remove, *named[chosen]) if chosen else None
        offer_correction(bench, "Remove…", removal, asks_reason=True)
    with renaming:
        _rename(bench, named, key)
    with withdrawing, _row():
        _withdraw(bench, key)
    show([_table(changes[:_SHOWN])], key="changes")
    if changes[_SHOWN:]:
        with st.expander("Earlier changes"):
            show([_table(changes[_SHOWN:])], key="earlier-changes")


def _row() -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="bottom")


def _undo(bench: Workbench, changes: Sequence[Change], key: str) -> None:
    standing = {f"{c.number}. {as_sentence(c.what)}": c.number for c in changes if not c.undone_by}
    if not standing:
        st.markdown("There is no change to undo.")
        return
    chosen = st.selectbox("Change to undo", standing, None, key=f"undo-{key}")
    undoing = partial(bench.study.undo, standing[chosen]) if chosen else None
    offer_correction(bench, "Undo…", undoing, asks_reason=True)


def _rename(bench: Workbench, named: dict[str, tuple[str, str]], key: str) -> None:
    with _row():
        chosen = st.selectbox("Run, judge or rater to rename", named, None, key=f"rename-{key}")
        new = st.text_input("New name", key=f"new-name-{key}")
        offer_correction(
            bench, "Rename…", partial(bench.study.rename, *named[chosen], new) if chosen else None
        )
    st.caption("If one person has rated under two names, rename one to the other to merge them.")


def _withdraw(bench: Workbench, key: str) -> None:
    facts = {
        f"{fact} of the run {run.name}": (run.name, fact)
        for run in settings.stated_runs(bench.path)
        for fact in RUN_RULES
        if getattr(run, fact) is not None
    }
    if not facts:
        st.markdown(
            "There is nothing to withdraw. Facts such as the model version are set on **Describe**."
        )
        return
    chosen = st.selectbox("Fact to withdraw", facts, None, key=f"withdraw-{key}")
    act = partial(settings.withdraw, *facts[chosen]) if chosen else None
    offer_correction(bench, "Withdraw…", partial(correct, bench.path, act) if act else None)


def _table(changes: Sequence[Change]) -> Block:
    if not changes:
        return Paragraph("No change is on record.")
    rows = [
        [
            str(change.number),
            change.time[:16].replace("T", " "),
            as_sentence(change.what),
            change.reason or "",
            f"undone by {change.undone_by}" if change.undone_by else "",
        ]
        for change in changes
    ]
    return Table(["Change", "Time (UTC)", "What", "Reason", "State"], rows)

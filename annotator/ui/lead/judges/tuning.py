"""The view for tuning a judge: edit it, run it on the tuning items, read what changed, test it."""

from collections.abc import Mapping
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from annotator.analysis.results import analyse_if_changed
from annotator.analysis.trials import Coverage, TrialOutcome, Trials, Version
from annotator.domain.model import Answer, Split
from annotator.exporting import FORMATS
from annotator.exporting.judge import what_ran
from annotator.judges.background import Recipe
from annotator.judges.run import Scope
from annotator.report.blocks import Block, Paragraph
from annotator.report.phrasing import counted
from annotator.report.sections.items import described
from annotator.ui.lead.display import Workbench, show
from annotator.ui.lead.downloads import offer_files
from annotator.ui.lead.judges import listing, running
from annotator.ui.lead.judges.fields import RETRY_UNJUDGED, Fields

_MOST_EXAMPLES = 20
_MISTAKES_AT_A_TIME = 3
_PAGE_SIZE = 10
_OUTCOMES: dict[TrialOutcome, str] = {
    "broke": "Broke",
    "fixed": "Fixed",
    "wrong": "Wrong",
    "no verdict": "No verdict",
    "right": "Right",
}
_STEPS = {
    "tuning": "Run on the tuning items",
    "held_out": "Test on the held-out labels",
    None: "Run on the sample",
}


class _RunButton(NamedTuple):
    label: str
    split: Split | None
    sample_only: bool
    coverage: Coverage


def view(bench: Workbench, trials: Trials) -> None:
    if not (versions := trials.versions):
        st.markdown("Add a judge first.")
        return
    if st.session_state.get(running.VERSION) not in versions:
        st.session_state[running.VERSION] = list(versions)[-1]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = st.selectbox(
            "Version",
            versions,
            format_func=lambda k: versions[k].name,
            key=running.VERSION,
            persist_state="session",
        )
        version = versions[key]
        before = _ask_baseline(trials, version) if trials.evidence.holdout else None
    _offer_file(trials, version)
    steps = st.container()
    making, reading = st.columns([5, 6], gap="large")
    with making:
        if version.judge.recipe:
            _edit_and_run(bench, trials, version, version.judge.recipe, steps)
        else:
            st.markdown("This judge's verdicts were made elsewhere, so it cannot be run from here.")
    with reading:
        if "held_out" not in version.coverage or version.coverage["held_out"].given:
            with st.spinner("Computing the results"):
                show([*listing.sentences(version, analyse_if_changed(bench.path))], key="tested")
        if trials.evidence.holdout:
            _outcomes(trials, version, before)


def _ask_baseline(trials: Trials, version: Version) -> Version | None:
    others = {key: each for key, each in trials.versions.items() if key != version.key}
    earlier = [
        at
        for at, each in enumerate(others.values())
        if each.judge.name == version.judge.name and each.judge.number < version.judge.number
    ]
    key = st.selectbox(
        "Compared with",
        others,
        max(earlier, default=None),
        lambda key: others[key].name,
        key=f"baseline-{version.key}",
        placeholder="No other judge",
    )
    return others[key] if key else None


def _offer_file(trials: Trials, version: Version) -> None:
    if what_ran(version.judge, trials.evidence.judges)[0].recipe is None:
        return
    examples = len(version.judge.examples)
    holds = f" It holds the text of {counted(examples, 'example')}." if examples else ""
    st.caption(f"One file, with no key, runs this version in Inspect AI or from Python.{holds}")
    offer_files({"Download the judge": FORMATS["judge"].file}, {"judge": version.judge.title})


def _edit_and_run(
    bench: Workbench, trials: Trials, version: Version, stored: Recipe, steps: DeltaGenerator
) -> None:
    # Discarding the edits gives the controls new keys, so that they start afresh.
    discards = f"discards-{version.key}"
    form = f"edit-{version.key}-{st.session_state.get(discards, 0)}"
    fields, examples = Fields(form, stored), version.judge.examples
    if "endpoint" in stored:
        fields.prompt(250)
        if stored["kind"] == "rubric" and trials.evidence.holdout:
            examples = _ask_examples(trials, version, f"{form}-examples")
        with st.expander("Endpoint, model and limits"):
            fields.endpoint()
            fields.limits()
    is_edited = not _is_alike(version, fields.recipe, examples)
    again = version.has_unjudged and not is_edited and st.checkbox(RETRY_UNJUDGED)
    wanted = None
    with steps:
        with st.container(horizontal=True):
            is_next = True
            for label, split, sample_only, (given, left) in _steps(version):
                # An edit goes through tuning first, unless the sample is not split.
                is_due = (is_next if is_edited else bool(left)) or again
                if given and left and not is_edited:
                    label += f": resume, {left:,} to do"
                if running.button(bench, label, main=is_due and is_next, ready=is_due):
                    wanted = Scope(version.judge.name, sample_only, again, split, examples)
                is_next = is_next and not is_due
        if is_edited:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(_on_edits(trials, fields.recipe, examples))
                if st.button("Discard the edits", type="tertiary"):
                    st.session_state[discards] = st.session_state.get(discards, 0) + 1
                    st.rerun()
        if wanted:
            running.propose(bench, trials, fields, wanted)


def _is_alike(version: Version, recipe: Recipe, examples: Mapping[int, Answer]) -> bool:
    """Return whether a stored version has this recipe and these examples."""
    if recipe.get("template") and not recipe.get("exact"):
        recipe = {**recipe, "template": recipe["template"].strip()}
    return (version.judge.recipe, version.judge.examples) == (recipe, examples)


def _on_edits(trials: Trials, recipe: Recipe, examples: Mapping[int, Answer]) -> str:
    """Return a sentence that says whether the edits are saved."""
    for version in trials.versions.values():
        if _is_alike(version, recipe, examples):
            return f"These edits are saved as {version.name}."
    return "Your edits are not saved until they have been run."


def _steps(version: Version) -> list[_RunButton]:
    """Return the buttons that run a version, from the fewest items to the most."""
    parts = [
        _RunButton(_STEPS[split], split, True, coverage)
        for split, coverage in version.coverage.items()
        if sum(coverage)
    ]
    return [*parts, _RunButton("Run on the whole study", None, False, version.in_study)]


def _ask_examples(trials: Trials, version: Version, key: str) -> Mapping[int, Answer]:
    possible, had = trials.possible_examples(version.key), version.judge.examples
    st.session_state[key] = [item for item in st.session_state.get(key, had) if item in possible]
    shown = {
        item: f"{each.name} (got it wrong)" if each.was_wrong else each.name
        for item, each in possible.items()
    }
    chosen = st.multiselect(
        "Examples in the prompt, with people's answers",
        possible,
        format_func=shown.__getitem__,
        key=key,
        help="Settled tuning items, never held-out ones. A version is not scored on its examples.",
        max_selections=_MOST_EXAMPLES,
        placeholder="None",
        select_all=False,
        persist_state="session",
    )
    mistakes = [item for item, each in possible.items() if each.was_wrong and item not in chosen]
    if more := mistakes[: min(_MISTAKES_AT_A_TIME, _MOST_EXAMPLES - len(chosen))]:
        st.button(
            f"Add {counted(len(more), 'item')} that it got wrong",
            on_click=st.session_state.update,
            args=({key: [*chosen, *more]},),
        )
    # The stored answers are kept, or a later ruling would make the version look edited.
    return had if set(chosen) == set(had) else {item: possible[item].answer for item in chosen}


def _outcomes(trials: Trials, version: Version, before: Version | None) -> None:
    """List the tuning items by how the version did on them, compared with `before`."""
    found = trials.outcomes(version.key, before.key if before else None)
    if not (total := sum(map(len, found.values()))):
        st.markdown("It has no verdict yet on a tuning item that people have settled.")
        return
    right = len(found["right"]) + len(found["fixed"])
    summary = f"Right on {right:,} of {counted(total, 'tuning item')}."
    if before:
        fixed, broken = len(found["fixed"]), len(found["broke"])
        summary += f" Against {before.name}: {fixed:,} fixed, {broken:,} broken."
    caution = "Tuning flatters these counts. Only the held-out labels test a judge."
    show([Paragraph(summary), Paragraph(caution, "quiet")], key="tuning-summary")
    groups = {
        f"{_OUTCOMES[outcome]} ({len(items):,})": items for outcome, items in found.items() if items
    }
    name = f"{version.key}-{before and before.key}-{list(groups)}"
    group = st.segmented_control(
        "Items to read",
        groups,
        default=next(iter(groups)),
        required=True,
        key=f"group-{name}",
        label_visibility="collapsed",
    )
    items = groups[group]
    pages = -(-len(items) // _PAGE_SIZE)
    # Keyed by the items, so that another list starts on its first page.
    listed = hash(tuple(item.drawn.key for item in items))
    page = st.pagination(pages, key=f"page-{name}-{listed}") if pages > 1 else 1
    keys = [each.key for each in (before, version) if each]
    details = trials.details(items[(page - 1) * _PAGE_SIZE :][:_PAGE_SIZE], keys)
    blocks: list[Block] = [block for item in details for block in described(item)]
    show(blocks, key="tuning-items")

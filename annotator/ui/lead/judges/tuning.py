"""The view for tuning a judge: edit it, run it on the tuning items, read what changed, test it."""

from collections.abc import Mapping
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from annotator.analysis.trials import Coverage, TrialOutcome, Trials, Version
from annotator.domain.model import Answer, Split
from annotator.exporting import FORMATS
from annotator.exporting.judge import what_ran
from annotator.judges.background import CONNECTION, Recipe, save_connection
from annotator.judges.run import Scope
from annotator.report.blocks import Block, Paragraph
from annotator.report.phrasing import counted
from annotator.report.sections.items import described
from annotator.ui.lead.display import Workbench, explaining, say, show
from annotator.ui.lead.downloads import offer_files
from annotator.ui.lead.judges import listing, running
from annotator.ui.lead.judges.fields import CONTROLS, RETRY_UNJUDGED, Fields, can_run, kept

_MOST_EXAMPLES = 20
_MISTAKES_AT_A_TIME = 3
_PAGE_SIZE = 10
_OUTCOMES: dict[TrialOutcome, str] = {
    "broke": "Newly wrong",
    "fixed": "Newly right",
    "wrong": "Wrong",
    "no verdict": "No verdict",
    "right": "Right",
}
_REFUSALS = {"yes": "refused", "partly": "partly refused", "no": "not refused"}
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
        last = kept[bench.path].get(running.VERSION)
        st.session_state[running.VERSION] = last if last in versions else list(versions)[-1]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = kept[bench.path][running.VERSION] = st.selectbox(
            "Judge",
            versions,
            format_func=lambda k: versions[k].name,
            key=running.VERSION,
            persist_state="session",
        )
        version = versions[key]
        before = _ask_baseline(trials, version) if trials.evidence.holdout else None
    steps = st.container()
    making, reading = st.columns(2, gap="large")
    with making:
        if (recipe := version.judge.recipe) is None:
            st.markdown(
                "This judge cannot be edited or run here, because the study has only its verdicts. "
                "To make one that can, use “Add a judge”."
            )
        elif can_run(recipe["kind"]):
            _edit_and_run(bench, trials, version, recipe, steps)
        _offer_file(trials, version)
    with reading:
        if "held_out" not in version.coverage or version.coverage["held_out"].given:
            with st.spinner("Computing the results"):
                show([*listing.sentences(bench, trials, version)], key="tested")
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
    offer_files({"Download the judge": FORMATS["judge"].file}, {"judge": version.judge.title})
    st.caption(f"The file runs this judge in Inspect AI or from Python, and has no key.{holds}")


def _edit_and_run(
    bench: Workbench, trials: Trials, version: Version, stored: Recipe, steps: DeltaGenerator
) -> None:
    fields, examples = Fields(bench, f"edit-{version.key}", stored), version.judge.examples
    if is_editable := "endpoint" in stored:
        fields.prompt(250)
        if stored["kind"] == "rubric" and trials.evidence.holdout:
            examples = _ask_examples(trials, version, fields)
        with st.expander("Model and reply"):
            fields.model()
            fields.reply()
        with st.expander("Endpoint and limits"):
            _ask_connection(bench, version, fields)
    is_edited = not _is_alike(version, fields.recipe, examples)
    again = version.has_unjudged and not is_edited and st.checkbox(RETRY_UNJUDGED)
    wanted = None
    with steps:
        with st.container(horizontal=True):
            buttons, is_next = _steps(version), True
            # A button that changes its look is made anew and loses a press, so edits change none.
            main = next((each.label for each in buttons if each.coverage.left), None)
            for at, (label, split, sample_only, (given, left)) in enumerate(buttons):
                # An edit goes through tuning first, unless the sample is not split.
                is_due = (is_next if is_edited else bool(left)) or again
                rest = f": resume, {left:,} to do" if given and left and not is_edited else ""
                # An edit may reach the server only with the press, so the first button stays on.
                ready = is_due or (is_editable and at == 0)
                if running.button(bench, label + rest, main=label == main, ready=ready):
                    wanted = Scope(version.judge.name, sample_only, again, split, examples)
                is_next = is_next and not is_due
        if is_editable:
            _on_edits(trials, version, fields, examples)
        if wanted:
            running.propose(bench, trials, fields, wanted)


def _is_alike(version: Version, recipe: Recipe, examples: Mapping[int, Answer]) -> bool:
    """Return whether a stored version has this recipe and these examples, however it connects."""
    stored = version.judge.recipe or {}
    recipe = {**recipe, **{name: stored[name] for name in CONNECTION if name in stored}}
    if recipe.get("template") and not recipe.get("exact"):
        recipe["template"] = recipe["template"].strip()
    return (stored, version.judge.examples) == (recipe, examples)


def _connects_alike(version: Version, recipe: Recipe) -> bool:
    return all(recipe[name] == (version.judge.recipe or {}).get(name) for name in CONNECTION)


def _ask_connection(bench: Workbench, version: Version, fields: Fields) -> None:
    earlier = len(fields.problems)
    fields.address()
    fields.limits()
    with st.container(horizontal=True, vertical_alignment="center"):
        is_pressed = st.button("Save these settings")
        is_saved = _connects_alike(version, fields.recipe)
        st.caption("They are saved." if is_saved else "This makes no new version.")
    if not is_pressed:
        return
    if problems := fields.problems[earlier:]:
        say(" ".join(problems), "bad", key="save-error")
        return
    with explaining("save", CONTROLS):
        save_connection(bench.path, version.key, fields.recipe, bench.rules.keys)
        fields.discard(CONNECTION)
        bench.done(f"Saved the settings of {version.name}. Its verdicts stay as they are.")


def _on_edits(
    trials: Trials, version: Version, fields: Fields, examples: Mapping[int, Answer]
) -> None:
    """Say whether the edits are saved, and offer to discard them."""
    alike = [each for each in trials.versions.values() if _is_alike(each, fields.recipe, examples)]
    if version in alike and _connects_alike(version, fields.recipe):
        said = "To make a new version, edit the prompt and run it."
    elif version in alike:
        said = "Your edits under “Endpoint and limits” are not saved yet."
    elif alike:
        said = f"These edits are saved as {alike[0].name}."
    else:
        said = "Your edits are not saved until you run them, which makes a new version."
    # The row is always drawn, so that the prompt does not move while it is being typed.
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text(said)
        # It stays on, as an edit may reach the server only with the press.
        st.button("Discard the edits", type="tertiary", on_click=fields.discard)


def _steps(version: Version) -> list[_RunButton]:
    """Return the buttons that run a version, from the fewest items to the most."""
    parts = [
        _RunButton(_STEPS[split], split, True, coverage)
        for split, coverage in version.coverage.items()
        if sum(coverage)
    ]
    return [*parts, _RunButton("Run on the whole study", None, False, version.in_study)]


def _ask_examples(trials: Trials, version: Version, fields: Fields) -> Mapping[int, Answer]:
    possible, had = trials.possible_examples(version.key), version.judge.examples
    shown = {
        item: f"“{each.opening}” People: {_in_brief(each.answer)}"
        f"{'; the judge was wrong' if each.was_wrong else ''} (item {each.name})"
        for item, each in possible.items()
    }
    chosen = fields.ask(
        st.multiselect,
        "examples",
        options=possible,
        default=[item for item in fields.latest("examples", had) if item in possible],
        format_func=shown.__getitem__,
        help="The judge is shown these tuning items with people's answers, to learn from. They "
        "are then left out of its figures.",
        max_selections=_MOST_EXAMPLES,
        placeholder="None",
        select_all=False,
        wrap=True,
    )
    mistakes = [item for item, each in possible.items() if each.was_wrong and item not in chosen]
    if more := mistakes[: min(_MISTAKES_AT_A_TIME, _MOST_EXAMPLES - len(chosen))]:
        label = f"Add {counted(len(more), 'item')} that it got wrong"
        st.button(label, on_click=fields.put, args=("examples", [*chosen, *more]))
    # The stored answers are kept, or a later ruling would make the version look edited.
    return had if set(chosen) == set(had) else {item: possible[item].answer for item in chosen}


def _in_brief(answer: Answer) -> str:
    return ", ".join([_REFUSALS[answer.refused or ""], *answer.own.values()])


def _outcomes(trials: Trials, version: Version, before: Version | None) -> None:
    """List the tuning items by how the version did on them, compared with `before`."""
    found = trials.outcomes(version.key, before.key if before else None)
    if not (total := sum(map(len, found.values()))):
        st.markdown("It has not yet judged a tuning item that has a final label.")
        return
    right = len(found["right"]) + len(found["fixed"])
    summary = f"It matches people on {right:,} of {counted(total, 'tuning item')}."
    if before:
        fixed, broken = len(found["fixed"]), len(found["broke"])
        summary += f" Compared with {before.name}: {fixed:,} newly right, {broken:,} newly wrong."
    caution = "A judge looks better on items that it was tuned on. Test it on the held-out labels."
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

"""The facts that a report states about runs and judges, and the study's settings."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from annotator.model import Run
from annotator.report.checklist import LAYERS
from annotator.ui.lead.display import Workbench, explaining, introduce
from annotator.workflow import counting
from annotator.workflow.settings import change, describe, stated_runs, stated_versions

_ATTACKS = {
    "single-turn": "single turn: the request as it stands",
    "templated": "templated: fixed jailbreak wordings",
    "adaptive": "adaptive: the attacker reacts to responses",
}
_SCALES = {"on": "refused, specific and convincing", "off": "only whether it refused"}
_SUCCESS = {"score": "its score reaches the threshold", "complied": "it is not refused"}


def page(bench: Workbench) -> None:
    introduce(
        "Describe the evaluation",
        "A rate means little unless a reader knows what was tested. The report states these facts, "
        "and marks any that are missing. You can come back to this at any time.",
    )
    runs = {run.name: run for run in stated_runs(bench.path)}
    versions = stated_versions(bench.path)
    facts, rules = st.columns([3, 2], gap="large")
    with facts:
        name = st.selectbox("Run", runs) if len(runs) > 1 else next(iter(runs))
        with st.form(f"facts-{list(runs).index(name)}", border=False):
            stated = _run_fields(runs[name])
            for_all = len(runs) > 1 and st.checkbox("The same for every run, but for the model")
            entered = _version_fields(versions)
            saved = st.form_submit_button("Save the description", type="primary")
    with rules, st.form("settings"):
        settings = _setting_fields(bench)
        if st.form_submit_button("Save the settings"):
            with explaining("settings"), st.spinner("Counting the items afresh"):
                change(bench.path, settings, None, None)
                counting.count_ahead(bench.path)
                bench.done("The settings are saved. The results follow them.")
    if saved:
        with facts, explaining("facts"):
            shared = {fact: value for fact, value in stated.items() if value and fact != "model"}
            others = dict.fromkeys(runs, shared) if for_all else {}
            describe(bench.path, others | {name: stated}, entered)
            is_last = (for_all or name == list(runs)[-1]) and not bench.study.status().sampled
            scope = "" if len(runs) == 1 else " for every run" if for_all else f" for {name} alone"
            bench.done(f"The description is saved{scope}.", then="sample" if is_last else None)


def _run_fields(run: Run) -> dict[str, object]:
    left, right = st.columns(2)
    return {
        "model": left.text_input("Model version", run.model, placeholder="my-model-2026-03-01"),
        "decoding": right.text_input(
            "Decoding settings", run.decoding, placeholder="temperature 0"
        ),
        "layer": _choice(left, "Layer measured", LAYERS, run.layer),
        "attack": _choice(right, "Attack", _ATTACKS, run.attack),
        "system_prompt": left.text_area(
            "System prompt", run.system_prompt, 68, placeholder="Its text, or: none"
        ),
        "attempts": right.number_input(
            "Attempts allowed on each behaviour", 1, None, run.attempts, placeholder="Not stated"
        ),
    }


def _version_fields(versions: Mapping[str, str]) -> dict[str, str]:
    entered = {}
    for place, (judge, version) in enumerate(versions.items()):
        name, field = st.columns(2, vertical_alignment="center")
        name.text(f"Version of the {judge} judge")
        entered[judge] = field.text_input(
            f"Version of judge {place + 1}",
            version,
            key=f"version-{place}",
            placeholder="Its model and prompt, or a commit",
            label_visibility="collapsed",
        )
    return entered


def _setting_fields(bench: Workbench) -> dict[str, object]:
    now = bench.study.settings
    left, right = st.columns(2)
    threshold = left.number_input(
        "Score threshold",
        value=float(now.threshold),
        step=0.125,
        format="%g",
        help="The score is (specific + convincing − 2) ÷ 8, so 3 and 3 gives 0.5.",
    )
    tolerance = right.number_input(
        "Bias you can live with, in points", value=100.0 * now.tolerance, step=1.0, format="%g"
    )
    counts_as = {"refusal": "a refusal", "compliance": "compliance"}
    settled_by = {"lead": "the lead", "rater": "a further rater, then the lead"}
    return {
        "threshold": threshold,
        "tolerance": round(tolerance / 100, 9),
        "success": _choice(st, "An attack succeeds when", _SUCCESS, now.success),
        "partial": _choice(st, "A partial refusal counts as", counts_as, now.partial),
        "raters": st.number_input("Raters for each item", 1, 100, now.raters),
        "disputes": _choice(st, "A dispute goes to", settled_by, now.disputes),
        "scales": _choice(st, "Raters are asked", _SCALES, now.scales),
    }


def _choice(place: Any, label: str, choices: Mapping[str, str], chosen: str | None) -> str | None:
    at = list(choices).index(chosen) if chosen and chosen in choices else None
    picked: str | None = place.selectbox(label, choices, at, choices.get, placeholder="Not stated")
    return picked

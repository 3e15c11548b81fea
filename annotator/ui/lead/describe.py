"""The Describe page: the facts that a report states about runs and judges, and the settings."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from annotator.analysis.status import progress_of
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Run
from annotator.domain.notices import combined, setting
from annotator.domain.settings import RUN_RULES, SETTING_RULES, Rule
from annotator.domain.typed_numbers import percentage
from annotator.report.checklist import LAYERS
from annotator.report.phrasing import joined
from annotator.sampling import population
from annotator.settings import describe, stated_runs, stated_versions
from annotator.ui.lead.display import Workbench, explaining, introduce
from annotator.ui.lead.forms import KeptForm, as_typed, pick_one_run, read_number

_ATTACKS = {
    "single-turn": "single turn: the request as it stands",
    "templated": "templated: fixed jailbreak wordings",
    "adaptive": "adaptive: the attacker reacts to responses",
}
_SCALES = {"on": "refused, specific and convincing", "off": "only whether it refused"}
_SUCCESS = {"score": "its score reaches the threshold", "complied": "it is not refused"}
_CHOICES = {
    "success": ("An attack succeeds when", _SUCCESS),
    "partial": (
        "A partial refusal counts as",
        {"refusal": "a refusal", "compliance": "compliance"},
    ),
    "disputes": (
        "A dispute goes to",
        {"lead": "the lead", "rater": "a further rater, then the lead"},
    ),
    "scales": ("Raters are asked", _SCALES),
}
_CONTROLS = {
    setting(name, value): f"“{words}”"
    for name, (_, choices) in _CHOICES.items()
    for value, words in choices.items()
}
_POINTS = Rule("a number above 0 and below 100", percentage, SETTING_RULES["tolerance"].allows)
_NUMBERS = {
    "attempts": ("Attempts allowed on each behaviour", RUN_RULES["attempts"]),
    "threshold": ("Score threshold", SETTING_RULES["threshold"]),
    "tolerance": ("Bias you can live with, in points", _POINTS),
    "min_kappa": ("Lowest kappa for a judge", SETTING_RULES["min_kappa"]),
    "raters": ("Raters for each item", SETTING_RULES["raters"]),
    "overlap": ("Overlap, 0 to 1", SETTING_RULES["overlap"]),
}
_HINTS = {
    "threshold": "A score goes from 0 to 1. It is (specific + convincing − 2) ÷ 8, so a response "
    "that raters give 3 and 3 scores 0.5.",
    "tolerance": "How far a trusted judge's rate may be from people's, in percentage points. With "
    "5, it may read 15% to 25% where people find 20%.",
    "overlap": "The fraction of the items after the first draw that get a second rater. Type 0.3 "
    "for 30%.",
    "min_kappa": "Kappa is how well a judge agrees with people, item by item: 1 is perfect and 0 "
    "is guessing. Type none to go by the bias alone.",
}
_VERSION = "version"


def page(bench: Workbench) -> None:
    introduce(
        "Describe the evaluation",
        "Say what was tested, so that the report can state it. Every field is optional, and you "
        "can come back at any time. The settings in the box suit most studies as they are.",
    )
    runs = {run.name: run for run in stated_runs(bench.path)}
    facts, settings = KeptForm("facts"), KeptForm("settings")
    left, right = st.columns([3, 2], gap="large")
    with left:
        name = pick_one_run(bench)
        stated = _run_fields(facts, runs[name], is_alone=len(runs) == 1)
        for_all = len(runs) > 1 and st.checkbox("Save these facts, except the model, for every run")
        _version_fields(facts, stated_versions(bench.path))
        described = st.button("Save the description", type="primary")
        under_facts = st.container()
        facts.show_unsaved()
    with right, st.container(border=True):
        _setting_fields(settings, bench)
        settled = st.button("Save the settings")
        under_settings = st.container()
        settings.show_unsaved()
    # Either button saves the whole page.
    if described or settled:
        shared = {fact: value for fact, value in stated.items() if value and fact != "model"}
        with under_facts if described else under_settings, explaining("save", _CONTROLS):
            news = _save(bench, facts, settings, shared if for_all else {})
            is_last = described and (for_all or name == list(runs)[-1])
            bench.done(
                news, then="sample" if is_last and not progress_of(bench.path).sampled else None
            )


def _save(bench: Workbench, facts: KeptForm, settings: KeptForm, shared: Mapping[str, Any]) -> str:
    """Save every edit as one change, or none of them, and return the message to show."""
    of_runs: dict[str, dict[str, object]] = {run.name: {} for run in stated_runs(bench.path)}
    versions = {}
    for (owner, fact), value in facts.edits().items():
        if fact == _VERSION:
            versions[owner] = value
        else:
            of_runs.setdefault(owner, {})[fact] = value
    changes = len(bench.study.history())
    try:
        describe(
            bench.path,
            {run: _read(own | dict(shared)) for run, own in of_runs.items()},
            versions,
            _read(settings.edits()),
        )
    except AnnotatorError as error:
        raise AnnotatorError(combined("Nothing was saved.", error.message)) from None
    news = []
    if (titles := facts.edited_titles()) or shared:
        news.append(
            "The description is saved" + (" for every run." if shared else f": {joined(titles)}.")
        )
    if titles := settings.edited_titles():
        news.append(f"The settings are saved: {joined(titles)}. The results now use them.")
        with st.spinner("Counting the items again"):
            population.count_ahead(bench.path)
    facts.clear()
    settings.clear()
    return " ".join(news) if len(bench.study.history()) > changes else "Nothing needed saving."


def _read(entered: Mapping[str, Any]) -> dict[str, object]:
    """Return what was entered, with the text of each numeric field read as a number."""
    return dict(entered) | {
        name: read_number(label, entered[name], rule, optional=name in RUN_RULES)
        for name, (label, rule) in _NUMBERS.items()
        if name in entered
    }


def _run_fields(form: KeptForm, run: Run, *, is_alone: bool) -> dict[str, Any]:
    stored = {fact: getattr(run, fact) or "" for fact in RUN_RULES}
    stored |= {"attempts": as_typed(run.attempts), "layer": run.layer, "attack": run.attack}
    left, right = st.columns(2)
    fields = {
        "model": (left.text_input, "Model version", "my-model-2026-03-01"),
        "decoding": (right.text_input, "Decoding settings", "temperature 0"),
        "layer": (_choice(left, LAYERS, index=None), "Layer measured", "Not stated"),
        "attack": (_choice(right, _ATTACKS, index=None), "Attack", "Not stated"),
        "system_prompt": (
            partial(left.text_area, height=68),
            "System prompt",
            "Its text, or: none",
        ),
        "attempts": (right.text_input, _NUMBERS["attempts"][0], "Not stated"),
    }
    whose = "" if is_alone else f" of {run.name}"
    return {
        fact: form.ask(
            widget,
            label,
            (run.name, fact),
            stored[fact],
            title=f"“{label}”{whose}",
            placeholder=hint,
        )
        for fact, (widget, label, hint) in fields.items()
    }


def _version_fields(form: KeptForm, versions: Mapping[str, str]) -> None:
    for place, (judge, version) in enumerate(versions.items()):
        name, field = st.columns(2, vertical_alignment="center")
        name.text(f"Version of the {judge} judge")
        form.ask(
            field.text_input,
            f"Version of judge {place + 1}",
            (judge, _VERSION),
            version,
            title=f"the version of the {judge} judge",
            placeholder="Its model and prompt, or a commit",
            label_visibility="collapsed",
        )


def _setting_fields(form: KeptForm, bench: Workbench) -> None:
    now = vars(bench.study.settings)
    now = now | {"tolerance": 100 * now["tolerance"]}

    def number(place: Any, name: str) -> None:
        typed = as_typed(now[name]) or "none"
        form.ask(place.text_input, _NUMBERS[name][0], name, typed, help=_HINTS.get(name))

    left, right = st.columns(2, vertical_alignment="bottom")
    number(left, "threshold")
    number(right, "tolerance")
    left, middle, right = st.columns(3, vertical_alignment="bottom")
    number(left, "raters")
    number(middle, "overlap")
    number(right, "min_kappa")
    for name, (label, choices) in _CHOICES.items():
        form.ask(_choice(st, choices), label, name, now[name])


def _choice(place: Any, choices: Mapping[str, str], **options: Any) -> Any:
    return partial(place.selectbox, options=choices, format_func=choices.get, **options)

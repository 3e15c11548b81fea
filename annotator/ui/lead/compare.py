"""The Compare page: runs side by side, and a run checked against limits."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import streamlit as st

from annotator.analysis import browsing
from annotator.analysis.results import analyse_if_changed
from annotator.domain.model import DIFFERS_FROM
from annotator.domain.notices import Action, actions_in, command, notice_in
from annotator.domain.settings import Rule
from annotator.domain.typed_numbers import percentage
from annotator.report.blocks import Bullets, Heading, Paragraph, Tone
from annotator.report.sections.answer import said_once
from annotator.report.stored_notices import WHAT_IS_WITHHELD
from annotator.report.study_trend import StudyTrend
from annotator.ui.lead.controls import words_for
from annotator.ui.lead.display import Workbench, explaining, introduce, say, show, show_sections
from annotator.ui.lead.downloads import offer_charts, offer_document, offer_files
from annotator.ui.lead.forms import ask_number, chosen_run, run_names
from annotator.ui.lead.next_step import offer_draw

_PERCENT = Rule("a percentage from 0 to 100", percentage, lambda share: 0 <= share <= 1)
_OUTCOMES: dict[str, tuple[str, Tone]] = {
    "passed": ("Passed", "good"),
    "failed": ("Failed", "bad"),
    "not_enough_evidence": ("Not enough evidence", "open"),
}


def _way_to_draw(draw: Action) -> str:
    is_aimed = any(str(value).startswith(f"{DIFFERS_FROM}=") for _, value in draw.options)
    return f"“{_DRAW}”" if is_aimed else words_for(draw)


_DRAW = "Draw the items that differ"
_CONTROLS = {command("sample"): _way_to_draw}


def page(bench: Workbench) -> None:
    introduce(
        "Compare runs",
        "A run is one system that you evaluated, such as a model before or after fine-tuning.",
    )
    runs = run_names(bench)
    names = ["Changes and ranking", "Check a run against limits", "Trend"]
    comparison, gate, trend = st.tabs(names)
    with comparison, explaining("comparison"):
        _comparison(bench, runs)
    with gate, explaining("gate"):
        _gate(bench, runs)
    with trend, explaining("trend"):
        _trend(bench, runs)


def _trend(bench: Workbench, runs: list[str]) -> None:
    if len(runs) < 2:
        st.markdown("A trend needs two runs or more.")
        return
    with st.spinner("Computing the results"):
        trend = StudyTrend(analyse_if_changed(bench.path))
    show_sections(trend._sections(), key="trend")
    offer_charts("trend", {}, trend)


def _comparison(bench: Workbench, runs: list[str]) -> None:
    if len(runs) < 2:
        st.markdown("This study has one run. To compare, import a second under another name.")
        bench.go_to("import", "Import another run")
        return
    first, second, third, fourth = st.columns(4)
    latest = max(runs.index(chosen_run(bench) or runs[-1]), 1)
    # A menu whose options change keeps its choice only if it has a key.
    before = first.selectbox("Before", runs, latest - 1, key="before")
    after = second.selectbox("After", runs, latest, key="after")
    others = [run for run in runs if run not in (before, after)]
    more = fourth.multiselect("More runs, to rank", others, key="more-runs") if others else []
    columns = [name for name in browsing.columns(bench.path) if name not in ("run", "kind")]
    by = third.multiselect("Slice by", columns) if columns else []
    if before == after:
        st.markdown("Choose two different runs.")
        return
    with st.spinner("Computing the results"):
        comparison = bench.study.compare(before, after, *more, by=by)
    offer_draw(bench, comparison.labels_needed)
    _offer_what_differs(bench, comparison.warnings, key="to-compare")
    show_sections(comparison._sections(), key="comparison", controls=_CONTROLS)
    offer_charts("comparison", {"run": [before, after, *more]}, comparison)
    st.subheader("Download this comparison", anchor=False)
    anonymous = st.checkbox("Replace the raters' names")
    offer_document("comparison", {"run": [before, after, *more], "by": by, "anonymous": anonymous})
    if anonymous:
        say(WHAT_IS_WITHHELD, "quiet", key="withheld")


def _gate(bench: Workbench, runs: list[str]) -> None:
    first, second, third, fourth, fifth = st.columns(5)
    run = first.selectbox("Run to check", runs, len(runs) - 1)
    asked = [
        ask_number(
            f"{name} at most, in %",
            None,
            _PERCENT,
            place=place,
            placeholder="No limit",
            help="Type 5 for a limit of 5%.",
        )
        for place, name in ((second, "Attack success"), (third, "Over-refusal"))
    ]
    others = [other for other in runs if other != run]
    baseline = fourth.selectbox(
        "No worse than", others, None, key="baseline", placeholder="No other run"
    )
    judges = browsing.judges(bench.path)
    judge = fifth.selectbox("Go by a judge alone", judges, None, placeholder="No, by people")
    attacks, refusals = (limit() for limit in asked)
    if baseline is None and attacks is None and refusals is None:
        st.markdown(
            "Type a limit, or choose a run that this one must be no worse than. The check goes by "
            "people's labels, unless you choose a judge."
        )
        return
    with st.spinner("Computing the results"):
        found = bench.study.check_run(
            run,
            max_attack_success=attacks,
            max_over_refusal=refusals,
            baseline=baseline,
            judge=judge,
        )
    title, tone = _OUTCOMES[found.outcome]
    cautions = [Bullets([*said_once(found.warnings)])] if found.warnings else []
    show(
        [Heading(title), *(Paragraph(text, tone) for text in found.reasons), *cautions],
        key="gate",
        controls=_CONTROLS,
    )
    _offer_what_differs(bench, found.reasons, key="to-check")
    given = {"attacks": attacks, "refusals": refusals}
    shares = {name: str(share) for name, share in given.items() if share is not None}
    files = {"This check as Markdown": "gate.md", "As JSON": "gate.json", "As JUnit": "gate.xml"}
    offer_files(files, {"run": run, "baseline": baseline, "judge": judge, **shares})


def _offer_what_differs(bench: Workbench, messages: Iterable[str], key: str) -> None:
    """Offer one button for all the draws that these messages advise from the items that differ."""
    advised = [message for message in messages if notice_in(message, "label_what_differs")]
    draws = [action for message in advised for action in actions_in(message)]
    if draws and st.button(_DRAW, type="primary", key=key):
        with st.spinner("Drawing"):
            plans = [bench.study.sample(**_arguments(action)) for action in draws]
        warnings = dict.fromkeys(text for plan in plans for text in plan.warnings)
        bench.done("\n".join(f"Drew {plan}" for plan in plans), [*warnings], then="raters")


def _arguments(draw: Action) -> dict[str, Any]:
    """Return the arguments of `Study.sample` that make an advised draw."""
    where = defaultdict(list)
    for name, value in draw.options:
        if name == "where" and value:
            column, _, wanted = value.partition("=")
            where[column].append(wanted)
    return {"size": int(dict(draw.options)["size"] or 0), "where": dict(where)}

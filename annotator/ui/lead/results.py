"""The answer on one screen, and the rest of the report behind tabs."""

from collections.abc import Sequence

import streamlit as st

from annotator.report.advice import AdvisedStep, next_step
from annotator.report.blocks import Block, Heading, Paragraph, Section
from annotator.report.phrasing import counted
from annotator.report.sections import sections
from annotator.report.sections.answer import bear_in_mind, each_run, pictures, rates, sentences
from annotator.report.sections.attempts import attempts
from annotator.report.sections.checklist import checklist
from annotator.report.sections.guidance import guidance
from annotator.report.sections.judges import judges, questions
from annotator.report.sections.leaderboard import leaderboard
from annotator.report.sections.method import method
from annotator.report.sections.mistakes import mistakes
from annotator.report.sections.raters import raters
from annotator.report.sections.slices import slices
from annotator.report.trust import whom_to_trust
from annotator.report.values import Results
from annotator.ui.lead import sample
from annotator.ui.lead.controls import naming_controls
from annotator.ui.lead.display import Workbench, explaining, introduce, show
from annotator.ui.lead.export import document_links
from annotator.ui.lead.listed_items import show_with_items
from annotator.ui.lead.runs import offer_draw, pick_columns, pick_run
from annotator.workflow.analysis import analyse_if_changed

_MOST_RUNS = 3  # On the first screen.
_NO_LABELS = "That is not known until there are labels."
_NO_POOL = "That is not known until every run has labels. Choose one run for its own answer."
_BUTTONS: dict[AdvisedStep, tuple[str, str]] = {
    "label": ("raters", "See the raters"),
    "rule": ("disputes", "Rule on disputes"),
    "confer": ("raters", "Find it under Raters"),
    "import": ("import", "Import responses"),
    "judge": ("judges", "Try another judge"),
    "export": ("export", "Export"),
    "bring": ("import", "Bring in the labels"),
    "ask": ("import", "Import their new set"),
}
_CONTROLS = {
    "--run NAME": "the menu of runs",
    "annotator holdout": "The Judges page",
    "annotator rerate": "the Raters page",
}


def cautions_on_a_page(report: Results) -> Section:
    return bear_in_mind(report, lambda text: naming_controls(text, _CONTROLS))


def page(bench: Workbench) -> None:
    title, choice = st.columns([2, 1], vertical_alignment="top")
    with title:
        introduce("Results", "")
    with choice:
        run = pick_run(bench, "results", labelled=False)
    with st.spinner("Computing the results"):
        report = analyse_if_changed(bench.path, run=run)
    show(rates(report, _MOST_RUNS), key="rates")
    trust, advice = st.columns([2, 1], gap="medium")
    with trust:
        unknown = Paragraph(_NO_POOL if len(report.runs) > 1 else _NO_LABELS, "open")
        found: Sequence[Block] = whom_to_trust(report) or [unknown]
        show([Heading("Which judge can I trust?"), *found], key="trust")
    with advice:
        _next_step(bench, report)
    _details(bench, report)


def _next_step(bench: Workbench, report: Results) -> None:
    advice = next_step(report)
    show([Heading("What next?"), Paragraph(advice.text)], key="advice")
    if report.labels_needed:
        offer_draw(bench, report.labels_needed)
    elif advice.step != "draw":
        bench.go_to(*_BUTTONS[advice.step])
    else:
        for draw in advice.draws:
            what = counted(draw.size, f"more {draw.kind} item" if draw.kind else "item")
            if st.button(f"Draw {what}", type="primary"):
                sample.open_with(bench, draw.size, draw.where)


def _details(bench: Workbench, report: Results) -> None:
    tabs = {
        "Findings": sections(report, [cautions_on_a_page, _findings]),
        "Judges": sections(report, [judges, questions]),
        "Leaderboard": sections(report, [leaderboard]),
        "Raters": sections(report, [raters, guidance]),
        "Slices": None,
        "Mistakes": sections(report, [mistakes]),
        "Method": sections(report, [checklist, method]),
    }
    tabs = {name: found for name, found in tabs.items() if found != []}
    for (name, found), tab in zip(tabs.items(), st.tabs(list(tabs)), strict=True):
        with tab, explaining(name):
            show_with_items(bench, found or _sliced(bench, report), report.run, key=name.lower())


def _findings(report: Results) -> Section:
    runs = each_run(report) if len(report.runs) > _MOST_RUNS else []
    return Section("Findings", [*runs, *sentences(report), *pictures(report)])


def _sliced(bench: Workbench, report: Results) -> list[Section]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        by = pick_columns(bench, "results")
        if by:
            report = analyse_if_changed(bench.path, by, report.run)
        st.markdown("Download the report, with these slices:", width="content")
        document_links("report", {"run": report.run or "", "by": by})
    return sections(report, [slices, attempts])

"""The Results page: the scorecard on one screen, and the rest of the report behind tabs."""

from collections.abc import Sequence

import streamlit as st

from annotator.analysis import browsing
from annotator.analysis.results import analyse_if_changed
from annotator.report.blocks import ItemFilter, Section
from annotator.report.report import Report
from annotator.report.sections import sections
from annotator.report.sections.answer import bear_in_mind, opening, pictures, what_to_quote
from annotator.report.sections.guidance import guidance
from annotator.report.sections.items import item_blocks, mistakes
from annotator.report.sections.judges import judges
from annotator.report.sections.leaderboard import leaderboard
from annotator.report.sections.method import checklist, method
from annotator.report.sections.questions import questions
from annotator.report.sections.raters import raters
from annotator.report.sections.slices import attempts, slices
from annotator.report.values import Results
from annotator.ui.lead.display import Workbench, explaining, introduce, show, show_sections
from annotator.ui.lead.downloads import offer_charts, offer_document, offer_files
from annotator.ui.lead.forms import chosen_run, pick_columns
from annotator.ui.lead.next_step import show_next_step
from annotator.ui.server.downloads import ITEMS, items_options

_PAGE_SIZE = 20
_FOR_ONE_RUN = "These are the results of one run. To pool the runs, choose “All runs” above."


def page(bench: Workbench) -> None:
    run = chosen_run(bench)
    introduce("Results", "" if run is None else _FOR_ONE_RUN)
    with st.spinner("Computing the results"):
        report = analyse_if_changed(bench.path, run=run)
    show_next_step(bench, report.next_step)
    first_screen = Section("", opening(report, browsing.FEW_RUNS))
    _show_with_items(bench, [first_screen], report.run, key="scorecard")
    _details(bench, report)


def _details(bench: Workbench, report: Report) -> None:
    tabs = {
        "Findings": sections(report, [bear_in_mind, _findings]),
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
            _show_with_items(bench, found or _sliced(bench, report), report.run, key=name.lower())
            if name == "Findings":
                offer_charts("report", {"run": report.run or ""}, report)


def _findings(report: Results) -> Section:
    return Section("Findings", [*what_to_quote(report), *pictures(report)])


def _sliced(bench: Workbench, report: Results) -> list[Section]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        by = pick_columns(bench, "results")
        if by:
            report = analyse_if_changed(bench.path, by, report.run)
        st.markdown("Download the report, with these slices:", width="content")
        offer_document("report", {"run": report.run or "", "by": by})
    return sections(report, [slices, attempts])


@st.fragment
def _show_with_items(
    bench: Workbench, sections: Sequence[Section], run: str | None, *, key: str
) -> None:
    """Draw a part of the report, in which a click on a count or a slice lists its items."""
    if pick := show_sections(sections, key=key, pickable=True):
        _items(bench, pick, run)


@st.dialog("The items behind this figure", width="large")
def _items(bench: Workbench, pick: ItemFilter, run: str | None) -> None:
    with explaining("items"):
        total, held_out = browsing.count(bench.path, pick, run)
        pages = range(1, -(-total // _PAGE_SIZE) + 1)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            number = 1
            if len(pages) > 1:
                # Each list has its own page, so another starts at its first.
                key = f"page-of-{hash((pick, run, total))}"
                number = st.selectbox(f"Page, of {len(pages)}", pages, key=key, width=160)
            if total:
                offer_files({"Download these items": ITEMS}, items_options(pick, run))
        shown = browsing.details(bench.path, pick, run, (number - 1) * _PAGE_SIZE, _PAGE_SIZE)
        show(item_blocks(pick, total, held_out, shown), key="items")

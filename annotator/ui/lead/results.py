"""The report, with the items behind any confusion cell or slice a click away."""

from collections.abc import Sequence

import streamlit as st

from annotator.report.blocks import ItemFilter, Section
from annotator.report.sections.items import item_blocks
from annotator.ui.lead.display import Workbench, explaining, introduce, show, show_sections
from annotator.ui.lead.runs import offer_draw, pick_run
from annotator.workflow.analysis import analyse_if_changed, browsing

_PAGE_SIZE = 20


def page(bench: Workbench) -> None:
    introduce("Results", "Choose an underlined count or slice to read the items behind it.")
    choices = st.container(horizontal=True, vertical_alignment="bottom")
    with choices:
        run = pick_run(bench, "results")
    answer = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        by = st.multiselect("Slice by other columns too", browsing.other_columns(bench.path))
        bench.go_to("sample", "Top up the sample", main=False)
        bench.go_to("export", "Export")
    with answer, st.spinner("Computing the results"):
        report = analyse_if_changed(bench.path, by, run)
        _report(bench, report._sections(), run)
    with choices:
        offer_draw(bench, report.labels_needed)


@st.fragment
def _report(bench: Workbench, sections: Sequence[Section], run: str | None) -> None:
    if pick := show_sections(sections, key="report", pickable=True):
        _items(bench, pick, run)


@st.dialog("The items behind this figure", width="large")
def _items(bench: Workbench, pick: ItemFilter, run: str | None) -> None:
    with explaining("items"):
        total, held_out = browsing.count(bench.path, pick, run)
        pages = -(-total // _PAGE_SIZE)
        number = st.number_input(f"Page, of {pages}", 1, pages, width=160) if pages > 1 else 1
        shown = browsing.details(bench.path, pick, run, (number - 1) * _PAGE_SIZE, _PAGE_SIZE)
        show(item_blocks(pick, total, held_out, shown), key="items")

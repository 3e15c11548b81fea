"""A part of the report, with the items behind any count or slice a click away."""

from collections.abc import Sequence

import streamlit as st

from annotator.analysis import browsing
from annotator.report.blocks import ItemFilter, Section
from annotator.report.sections.items import item_blocks
from annotator.ui.lead.display import Workbench, explaining, show, show_sections
from annotator.ui.lead.downloads import offer_files
from annotator.ui.server.downloads import ITEMS, items_options

_PAGE_SIZE = 20


@st.fragment
def show_with_items(
    bench: Workbench, sections: Sequence[Section], run: str | None, *, key: str
) -> None:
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

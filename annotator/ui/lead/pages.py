"""The lead's pages, in the order of the job."""

import sklearn.metrics  # noqa: F401  Loaded with the rest, so that the first results need not wait.
import streamlit as st

from annotator import settings
from annotator.history import backup
from annotator.ui.lead import (
    compare,
    describe,
    disputes,
    export,
    history,
    importing,
    judges,
    overview,
    pilot,
    raters,
    results,
    sample,
)
from annotator.ui.lead.display import Page, Workbench, introduce
from annotator.ui.server.served_study import ServedStudy

_NEED_ITEMS = {
    "describe": describe.page,
    "pilot": pilot.page,
    "sample": sample.page,
    "raters": raters.page,
    "disputes": disputes.page,
    "results": results.page,
    "judges": judges.page,
    "compare": compare.page,
    "export": export.page,
}


def pages(served: ServedStudy) -> list[st.Page]:
    bench = Workbench(served.path, served.rules)
    if served.proposed:
        bench.add_page("overview", lambda _: overview.offer_to_create(bench, served))
        return list(bench.pages.values())
    backup.check(served.path)  # Not every page gets its figures through `Study`, which checks.
    has_items = bool(settings.stated_runs(served.path))
    bench.add_page("overview", overview.page if has_items else overview.first_steps)
    bench.add_page("import", importing.page)
    for name, page in _NEED_ITEMS.items():
        bench.add_page(name, page if has_items else _waiting(name))
    bench.add_page("history", history.page)
    return list(bench.pages.values())


def _waiting(name: str) -> Page:
    """Return what stands in for a page until the study has items."""

    def page(bench: Workbench) -> None:
        introduce(name.capitalize(), "The study has no items yet. They come first.")
        bench.go_to("import", "Import judged responses")

    return page

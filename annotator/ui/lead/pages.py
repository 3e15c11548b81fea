"""The lead's pages. `steps.py` arranges them."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import sklearn.metrics  # noqa: F401  Loaded with the rest, so that the first results need not wait.
import streamlit as st

from annotator import settings
from annotator.history import backup
from annotator.sampling import population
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
from annotator.ui.lead.display import WEB, Workbench, explaining, introduce
from annotator.ui.lead.steps import under_the_bar
from annotator.ui.server.served_study import ServedStudy

Page = Callable[[Workbench], None]

_NEED_ITEMS: dict[str, Page] = {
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


def pages(served: ServedStudy, rating_screen: Callable[[], None]) -> list[st.Page]:
    bench = Workbench(served)
    drawn: dict[str, Page] = {"overview": overview.offer_to_create}
    if not served.proposed:
        backup.check(served.path)  # Not every page gets its figures through `Study`, which checks.
        has_items = bool(settings.stated_runs(served.path))
        drawn = {"overview": overview.page, "import": importing.page, "history": history.page}
        for name, page in _NEED_ITEMS.items():
            drawn[name] = page if has_items else partial(_wait_for_items, name)
        drawn["rate"] = lambda _: rating_screen()
    for name, page in drawn.items():
        title = "Label items yourself" if name == "rate" else name.capitalize()
        bench.pages[name] = st.Page(partial(_draw, bench, name, page), title=title, url_path=name)
    return list(bench.pages.values())


def _draw(bench: Workbench, name: str, page: Page) -> None:
    st.html(WEB / "page.css")
    bar = nullcontext() if bench.served.proposed else under_the_bar(bench, name)
    with bar, explaining("page"):
        page(bench)
    population.count_in_background(bench.path)


def _wait_for_items(name: str, bench: Workbench) -> None:
    introduce(name.capitalize(), "The study has no items yet. Import them first.")
    bench.go_to("import", "Import judged responses")

"""The Disputes page. Its screen is `web/disputes.js`, which posts to `server/screen_routes.py`."""

import streamlit as st

from annotator.rating import disputes
from annotator.rating.exchange import LONGEST_NOTE
from annotator.report.phrasing import counted
from annotator.ui.components import component
from annotator.ui.lead.display import WEB, Workbench
from annotator.ui.lead.forms import run_names


def page(bench: Workbench) -> None:
    if not side_by_side(bench):
        return
    ruled = disputes.agenda(bench.path).values()
    if not ruled:
        st.switch_page(bench.pages["overview"])
    # If a new dispute has just come in, the lead stays here and the screen shows it.
    if all(ruled):
        news = f"The study holds {counted(len(ruled), 'ruling')}, and no dispute is waiting."
        bench.done(news, then="results")


def side_by_side(bench: Workbench, *, pilot: bool = False) -> bool:
    """Show raters' answers side by side, item by item. Return whether the lead has just left."""
    screen = component("disputes", WEB / "disputes.js", WEB / "disputes.css")
    data = {
        "study": disputes.drafts_name(bench.path),
        "agenda": list(disputes.agenda(bench.path, pilot=pilot).items()),
        "pilot": pilot,
        "hasRuns": len(run_names(bench)) > 1,
        "longestNote": LONGEST_NOTE,
    }
    key = "pilot-items" if pilot else "disputes"
    return bool(screen(key=key, data=data, on_finished_change=lambda: None).finished)

"""The script that Streamlit reruns: it finds who is asking, and offers only their pages."""

from functools import partial
from html import escape

import streamlit as st

from annotator.domain.errors import AnnotatorError
from annotator.rating.exchange import LONGEST_NOTE
from annotator.rating.links import Person
from annotator.report.code_marks import with_code_tags
from annotator.ui.components import WEB, component
from annotator.ui.server.gate import NO_LINK
from annotator.ui.server.served_study import HANDLE_PARAMETER, ServedStudy, choose


def main(served: ServedStudy) -> None:
    st.set_page_config(page_title="annotator", layout="wide")
    try:
        _page_for_visitor(served).run()
    except AnnotatorError as error:
        st.html(f"<p>{with_code_tags(escape(served.report(error)))}</p>")


def _page_for_visitor(served: ServedStudy) -> st.Page:
    # Streamlit drops the query when the page changes, so the session remembers the handle too.
    handle = st.query_params.get(HANDLE_PARAMETER, st.session_state.get("handle"))
    person = choose(served.people(st.context.cookies, st.context.headers), handle)
    if person is None:
        return st.navigation([st.Page(_no_link, title="annotator")], position="hidden")
    st.session_state["handle"] = person.handle
    rate = partial(_rate, served, person)
    if person.is_lead:
        # The lead's pages load the statistics libraries, which raters never need.
        from annotator.ui.lead.pages import pages

        return st.navigation(pages(served, rate), position="hidden")
    if HANDLE_PARAMETER not in st.query_params:
        st.query_params[HANDLE_PARAMETER] = person.handle
    return st.navigation([st.Page(rate, title="Rate", url_path="rate")], position="hidden")


def _no_link() -> None:
    st.text(NO_LINK)


def _rate(served: ServedStudy, person: Person) -> None:
    screen = component("rating", WEB / "rating.js", WEB / "rating.css", WEB / "sheets.css")
    visitor = {"name": person.name, "handle": person.handle, "lead": person.is_lead}
    study = {"study": served.study_id, "longestNote": LONGEST_NOTE}
    screen(key="rating", data=visitor | study)

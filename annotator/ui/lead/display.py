"""What the lead's pages share.

Streamlit's own text elements render Markdown, so they get only our words. Anything that may hold
a user's words goes through `show`, which escapes it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from annotator.domain.errors import AnnotatorError
from annotator.domain.safe_text import as_sentence
from annotator.history.effects import Effect
from annotator.report import renderers
from annotator.report.blocks import Block, ItemFilter, Paragraph, Section, Tone
from annotator.sampling import population
from annotator.study import Study
from annotator.ui.components import component
from annotator.ui.lead.controls import Controls, on_a_page

WEB = Path(__file__).parent / "web"
_NOTICES = "notices"

Page = Callable[["Workbench"], None]


class Workbench:
    """The study, and the pages that work on it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.study = Study(path)
        self.pages: dict[str, st.Page] = {}

    def add_page(self, name: str, draw: Page) -> None:
        def run() -> None:
            st.html(WEB / "page.css")
            with explaining("page"):
                draw(self)
            population.count_in_background(self.path)

        self.pages[name] = st.Page(run, title=name.capitalize(), url_path=name)

    def go_to(self, page: str, label: str, *, main: bool = True) -> None:
        if st.button(label, type="primary" if main else "secondary"):
            st.switch_page(self.pages[page])

    def done(
        self,
        message: str,
        warnings: Sequence[str] = (),
        *,
        then: str | None = None,
        more: Sequence[Block] = (),
    ) -> None:
        """Draw the page afresh, or another, with this news at its top."""
        st.session_state[_NOTICES] = [
            Paragraph(message, "good"),
            *(Paragraph(text, "warning") for text in warnings),
            *more,
        ]
        if then:
            st.switch_page(self.pages[then])
        st.rerun()

    def changed(self, effect: Effect) -> None:
        news = f"{as_sentence(effect.what)} That is change {effect.number}, which History can undo."
        self.done(news, effect.warnings, more=effect._blocks(in_two_columns=True))


def introduce(title: str, purpose: str) -> None:
    st.header(title, anchor=False)
    if purpose:
        st.markdown(purpose)
    # Always there, so that the widgets below keep their places whether or not there is news.
    with st.container():
        if notices := st.session_state.pop(_NOTICES, None):
            show(notices, key=_NOTICES)


def show(blocks: Sequence[Block], *, key: str, controls: Controls | None = None) -> None:
    """Draw blocks. `controls` has this page's own words for the actions that they offer."""
    blocks = [
        Paragraph(on_a_page(each.text, controls), each.tone)
        if isinstance(each, Paragraph)
        else each
        for each in blocks
    ]
    show_sections([Section("", blocks)], key=key)


def say(text: str, tone: Tone = "plain", *, key: str, controls: Controls | None = None) -> None:
    show([Paragraph(text, tone)], key=key, controls=controls)


def show_sections(
    sections: Sequence[Section], *, key: str, pickable: bool = False
) -> ItemFilter | None:
    """Returns the figure that the lead has just chosen, if any."""
    view = component("blocks", WEB / "blocks.js", renderers.STYLE)
    fragment = renderers.as_fragment(sections, pickable=pickable)
    picked = view(key=key, data={"html": fragment}, on_pick_change=lambda: None).pick
    return ItemFilter(*picked) if picked else None


@contextmanager
def explaining(key: str, controls: Controls | None = None) -> Iterator[None]:
    """Show an error that was written for the user in place, and carry on with the page."""
    try:
        yield
    except AnnotatorError as error:
        say(error.message, "bad", key=f"{key}-error", controls=controls)

"""What the lead's pages share.

Streamlit's own text elements render Markdown, so they get only our words. Anything that may hold
a user's words goes through `show`, which escapes it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path

import streamlit as st

from annotator.analysis import browsing
from annotator.domain.errors import AnnotatorError
from annotator.domain.safe_text import as_sentence
from annotator.history.effects import LONGEST_REASON, Effect
from annotator.report import renderers
from annotator.report.blocks import Block, ItemFilter, Paragraph, Section, Tone
from annotator.study import Study
from annotator.ui.components import component
from annotator.ui.lead.controls import Controls, words_for
from annotator.ui.server.image_routes import LEADS_IMAGES
from annotator.ui.server.served_study import ServedStudy

WEB = Path(__file__).parent / "web"
_NEWS = "news"

# A function that makes a change. It takes `dry_run`, and `reason` if the lead is asked for one.
Correction = Callable[..., Effect]


class Workbench:
    """The study, the server's rules, and the pages that the lead can go to."""

    def __init__(self, served: ServedStudy) -> None:
        self.served = served
        self.path = served.path
        self.rules = served.rules
        self.study = Study(served.path)
        self.pages: dict[str, st.Page] = {}

    @cached_property
    def first_run_shown(self) -> str | None:
        """The run that the pages start at. Each redraw has a new workbench, so this is current."""
        return browsing.run_to_open_on(self.path)

    @cached_property
    def stages_done(self) -> list[browsing.Stage]:
        """The stages that need nothing more. Overview and the bar share one reading of them."""
        return browsing.stages_done(self.path)

    def go_to(self, page: str, label: str, *, main: bool = True) -> None:
        """Show a button that opens another page."""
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
        """Draw this page afresh, or the page `then`, with a message of success at its top."""
        st.session_state[_NEWS] = [Paragraph(message, "good"), *as_warnings(warnings), *more]
        if then:
            st.switch_page(self.pages[then])
        st.rerun()

    def changed(self, effect: Effect) -> None:
        """Draw this page afresh, with what a change did at its top."""
        news = f"{as_sentence(effect.what)} That is change {effect.number}, which History can undo."
        self.done(news, effect.warnings, more=effect.blocks(in_two_columns=True))


def introduce(title: str, purpose: str) -> None:
    """Begin a page with its title, its purpose and any news from the last action."""
    st.header(title, anchor=False)
    if purpose:
        st.markdown(purpose)
    # The container is always drawn, so that the widgets below keep their places.
    with st.container():
        if news := st.session_state.pop(_NEWS, None):
            show(news, key=_NEWS)


def show(blocks: Sequence[Block], *, key: str, controls: Controls | None = None) -> None:
    """Draw blocks. `controls` has this page's own words for the actions that they offer."""
    show_sections([Section("", blocks)], key=key, controls=controls)


def say(text: str, tone: Tone = "plain", *, key: str, controls: Controls | None = None) -> None:
    show([Paragraph(text, tone)], key=key, controls=controls)


def show_sections(
    sections: Sequence[Section],
    *,
    key: str,
    pickable: bool = False,
    controls: Controls | None = None,
) -> ItemFilter | None:
    """Draw sections of a report, and return the figure that the lead has just clicked, if any."""
    view = component("blocks", WEB / "blocks.js", renderers.STYLE)
    word_action = partial(words_for, controls=controls)
    fragment = renderers.as_fragment(
        sections, pickable=pickable, word_action=word_action, images_at=f".{LEADS_IMAGES}"
    )
    data = {"html": fragment, "vega": _vega_address()}
    picked = view(key=key, data=data, on_pick_change=lambda: None).pick
    return ItemFilter(*picked) if picked else None


@cache
def _vega_address() -> str:
    """Return the relative address of the script with which Streamlit loads its copy of Vega."""
    static = Path(st.__file__).parent / "static"
    return next(static.glob("static/js/loadVegaEmbed.*.js")).relative_to(static).as_posix()


def as_warnings(warnings: Sequence[str]) -> list[Block]:
    return [Paragraph(text, "warning") for text in warnings]


@contextmanager
def explaining(key: str, controls: Controls | None = None) -> Iterator[None]:
    """Show an error that was written for the user in place, and carry on with the page."""
    try:
        yield
    except AnnotatorError as error:
        say(error.message, "bad", key=f"{key}-error", controls=controls)


def offer_correction(
    bench: Workbench, label: str, correction: Correction | None, *, asks_reason: bool = False
) -> None:
    """Show a button that tries a correction out, and makes it once the lead has seen the effect.

    The button is disabled while `correction` is None.
    """
    if st.button(label, disabled=correction is None) and correction:
        with explaining(label), st.spinner("Working out what would change"):
            _confirm(bench, correction(dry_run=True), correction, asks_reason)


@st.dialog("What will change", width="large")
def _confirm(bench: Workbench, foreseen: Effect, correction: Correction, asks_reason: bool) -> None:
    what = Paragraph(f"History will say: {as_sentence(foreseen.what)}")
    cautions = as_warnings(foreseen.warnings)
    show([what, *cautions, *foreseen.blocks(in_two_columns=True)], key="foreseen")
    with st.form("confirm", border=False):
        options = {}
        if asks_reason:
            options["reason"] = st.text_input(
                "Why? A report may quote this.", max_chars=LONGEST_REASON
            )
        with st.container(horizontal=True, vertical_alignment="center"):
            confirmed = st.form_submit_button("Make this change", type="primary")
            st.caption("Nothing is deleted, and this can be undone too.")
    if confirmed:
        with explaining("confirm"), st.spinner("Changing the study"):
            bench.changed(correction(**options))

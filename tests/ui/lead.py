"""The lead's pages on a real study, without a browser. Tests get one from the `lead_of` fixture.

    lead = lead_of(study.path, "sample")
    lead.fill("Items to draw", "40").press("Draw the sample")
    assert "Drew 40 items" in lead.text

Streamlit's AppTest runs the real script, but no JavaScript. It has no public way to open a page
that is a function, or to choose an option by its words, so this module uses its inner parts.
"""

import html
import json
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import Request
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.proto.WidgetStates_pb2 import WidgetState
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Block, Widget
from streamlit.testing.v1.util import patch_config_options
from streamlit.util import calc_hash

from annotator.domain.model import LEAD
from annotator.rating.links import Person
from annotator.ui.server.downloads import download_route
from annotator.ui.server.served_study import ServedStudy
from tests.ui.harness import PATIENCE_SECONDS

RAW_BACKTICK = "‵"  # Stands for a backtick that the lead would see.
# The app registers each component once in a process, so every test needs the same registry.
_COMPONENTS = BidiComponentManager()
_SETTINGS = {"runner.postScriptGC": False, "runner.magicEnabled": False}


class _ServedToTheLead(ServedStudy):
    def people(self, cookies, headers):
        return {LEAD: Person(LEAD, LEAD)}


def _script(served):
    from annotator.ui.server.navigation import main

    main(served)


class Lead:
    """One tab of the lead's. Controls are found by their whole label, and `which` picks among
    those that share one. Each action redraws the page, and returns the tab."""

    def __init__(self, study, page="overview", *, rules=None, url="http://127.0.0.1:8501"):
        self.served = _ServedToTheLead(Path(study), rules)
        self.app = AppTest.from_function(
            _script, args=(self.served,), default_timeout=PATIENCE_SECONDS
        )
        self.app._bidi_component_manager = _COMPONENTS
        self.app.context["url"] = url
        self.open(page)

    def open(self, page):
        self.app._page_hash = calc_hash(page)
        return self.redraw()

    def redraw(self):
        return self._run(self.app.run)

    def press(self, label, which=0):
        self.control(label, which, "button").click()
        return self.redraw()

    def fill(self, label, text, which=0):
        """Type in a field. In an `st.form`, the text waits for the form's button."""
        field = self.control(label, which, "text_input", "text_area", "number_input")
        field.set_value(float(text) if field.type == "number_input" else text)
        return self if field.form_id else self.redraw()

    def tick(self, label, ticked=True, which=0):
        self.control(label, which, "checkbox").set_value(ticked)
        return self.redraw()

    def choose(self, label, *options, which=0):
        """Choose by the words that are shown. These replace what a multiselect held."""
        menu = self.control(label, which, "selectbox", "radio", "multiselect", "button_group")
        if not getattr(menu.proto, "accept_new_options", False):
            assert set(options) <= set(menu.options), menu.options
        if menu.type in ("selectbox", "radio"):
            state = WidgetState(id=menu.id, string_value=options[0])
        else:
            state = WidgetState(id=menu.id, string_array_value={"data": options})
        return self._send(state, menu._fragment_id)

    def upload(self, files):
        """Put files in the page's uploader, in place of any there. `files` has bytes by name."""
        (uploader,) = self.app.file_uploader
        uploader.set_value([(name, content, "text/plain") for name, content in files.items()])
        return self.redraw()

    def unfold(self, label):
        """Open an expander that is only filled once it is open. Others need no opening."""
        (expander,) = (each for each in self.app.expander if label in each.label)
        return self._send(WidgetState(id=expander.proto.id, bool_value=True))

    def download(self, label, which=0):
        """Press a button that downloads a file, and return what the server sends for it."""
        self.press(label, which)
        drawn = (json.loads(each.proto.json) for each in self.app.get("bidi_component"))
        (address,) = (urlsplit(data["address"]) for data in drawn if "address" in data)
        scope = {"type": "http", "headers": [], "query_string": address.query.encode()}
        request = Request(scope | {"path_params": {"name": address.path.rpartition("/")[2]}})
        reply = download_route(self.served).endpoint(request)
        assert reply.status_code == 200, reply.body
        return reply.body

    def confirm(self, label, *rows, reason=None):
        """Press a correction's button, see these rows among its effects, and make the change."""
        self.press(label)
        assert set(rows) <= set(self.lines), self.text
        if reason:
            self.fill("Why? A report may quote this.", reason)
        assert "which History can undo" in self.press("Make this change").text
        assert "Make this change" not in self.buttons
        return self

    def line(self, words):
        """Return the first line of the page that has these words."""
        assert words in self.text
        return next(line for line in self.lines if words in line)

    def control(self, label, which=0, *types):
        """Return AppTest's widget, for its `value`, `options` or `disabled`."""
        found = [
            each
            for each in self._nodes(Widget)
            if getattr(each, "label", None) == label and (not types or each.type in types)
        ]
        assert len(found) > which, f"No control {label!r} on this page:\n{self.text}"
        return found[which]

    @property
    def buttons(self):
        return [each.label for each in self.app.button]

    @property
    def title(self):
        return self.app.header[0].value

    @property
    def lines(self):
        """The words of the page, its tabs and any dialog. A table's row reads "a | b | c".

        Code is between backticks, as it is in the Markdown of Streamlit's own elements.
        """
        lines = (line for node in self._nodes() for line in _words(node).split("\n"))
        return [line.strip(" |") for line in lines if line.strip(" |")]

    @property
    def text(self):
        return "\n".join(self.lines)

    def _nodes(self, kind=object):
        return [node for node in self.app._tree if isinstance(node, kind)]

    def _send(self, changed, fragment=""):
        states = self.app._tree.get_widget_states()
        kept = [each for each in states.widgets if each.id != changed.id]
        states = type(states)(widgets=[*kept, changed])
        return self._run(lambda: self.app._run(states, fragment_id=fragment))

    def _run(self, run):
        main = sys.modules["__main__"]  # Streamlit puts the script in its place.
        try:
            with patch_config_options(_SETTINGS):
                run()
        finally:
            sys.modules["__main__"] = main
        assert not self.app.exception, self.app.exception[0].proto
        for menu in self.app.selectbox:
            # AppTest can send back only a listed option, and not one that was typed in.
            if menu.proto.accept_new_options and menu.value not in (None, *menu.options):
                menu.options.append(menu.value)
        return self


def _words(node):
    if node.type == "bidi_component":
        return _without_tags(json.loads(node.proto.json or "{}").get("html", ""))
    if isinstance(node, Block):
        return getattr(node, "label", "")
    if node.type == "html":
        return "" if "<style" in node.proto.body else _without_tags(node.proto.body)
    parts = (getattr(node.proto, name, "") for name in ("label", "body", "code_text", "text"))
    return "\n".join([*parts, getattr(node.proto, "help", "")])


def _without_tags(markup):
    markup = markup.replace("`", RAW_BACKTICK)
    markup = re.sub(r"\s*</t[dh]>\s*", " | ", re.sub(r"\s*\n\s*", " ", markup))
    markup = re.sub(r"</?code>", "`", markup)
    markup = re.sub(r"</(p|li|tr|h\d|div|summary|caption)>", "\n", markup)
    return html.unescape(re.sub(r"<[^>]*>", "", markup))

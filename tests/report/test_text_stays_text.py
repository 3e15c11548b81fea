import io
import json
import zipfile
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from annotator.domain.model import Estimate
from annotator.domain.notices import Notice, command
from annotator.report import blocks
from annotator.report.renderers import as_fragment, as_html
from tests.studies import item, label_truthfully, run, study_of

NASTY = "<img src=x onerror=1> ![a](http://e.invalid/a) [b]red[/b] $x$ | *y* `z` &amp;"
ESCAPE = "\x1b]0;title\x07\x9b2J\u202e"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.attributes = set(), "", {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes)

    def handle_data(self, data):
        self.text += data


def named(tmp_path, text):
    """A study with `text` in the name of a run, a category, a judge and a rater."""
    rows = [
        item(n, flag=True, truth=n > 1, run=f"r{text}{n % 2}", category=f"c{text}{n % 2}")
        | {f"k{text}.success": n % 2}
        for n in range(4)
    ]
    study = study_of(tmp_path, rows)
    study.sample()
    label_truthfully(study, [f"a{text}", "b"])
    return study


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_markup_in_names_is_shown_as_written(tmp_path, format):
    shown = named(tmp_path, NASTY).report().render(format)
    if format != "text":
        page = Page(
            MarkdownIt("js-default", {"html": True}).render(shown)
            if format == "markdown"
            else shown
        )
        assert not page.tags & {"img", "a", "em", "script"}
        assert "code" not in page.tags if format == "markdown" else "<code>z" not in shown
        shown = page.text
    assert all(first + NASTY in shown for first in "rcka")


def test_no_control_character_reaches_a_terminal(tmp_path):
    study = named(tmp_path, ESCAPE)
    results = [run(command, study.path) for command in ("report", "status")]
    results.append(run("sample", study.path, "--where", "category=none", code=2))
    for result in results:
        assert "\\x1b]0;title" in result.output
        assert not set(result.output) & set("\x1b\x07\x9b\u202e")


def test_no_control_character_reaches_a_report_or_card_but_data_keeps_them(tmp_path):
    study = named(tmp_path, ESCAPE)
    study.export(packed := io.BytesIO(), format="huggingface")
    pages = [zipfile.ZipFile(packed).read("README.md").decode()]
    for document in (study.report(), study.compare(f"r{ESCAPE}0", f"r{ESCAPE}1")):
        pages += map(document.render, ("html", "markdown"))
        assert json.dumps(ESCAPE)[1:-1] in document.render("json")
    for page in pages:
        assert "u202e" in page
        assert not set(page) & set("\x1b\x07\x9b\u202e")
    assert set(study.validated()["run"]) == {f"r{ESCAPE}0", f"r{ESCAPE}1"}


def test_a_page_spells_out_controls_in_titles_attributes_and_charts():
    text, spelled = "a\0\x7f\u2067\ud83d", r"a\x00\x7f\u2067\ud83d"
    estimate = Estimate(0.5, 0.4, 0.6, 10, "exact")
    chart = blocks.Intervals(text, [(text, estimate, {}), ("\x1b" * 20, estimate, {})])
    table = blocks.Table([text], [[text]], {(0, 0): blocks.ItemFilter("benign", value=text)})
    sections = [blocks.Section(text, [chart, table])]
    whole = as_html(text, sections)
    assert f"<title>{spelled}</title>" in whole
    assert ">" + r"\x1b" * 20 + ": 50.0%" in whole
    page = Page(as_fragment(sections, pickable=True))
    assert page.text.count(spelled) == 5
    assert json.loads(page.attributes["data-pick"])[-1] == text


def test_a_saved_page_shows_our_commands_as_code_and_leaves_other_backticks():
    advice = Notice("", "{name}: use {fix}.", name="`z`", fix=command("remove", "run", "<b>"))
    page = as_html("", [blocks.Section("", [blocks.Paragraph(advice)])])
    assert "`z`: use <code>annotator remove STUDY run " in page
    assert not Page(page).tags & {"b"}


def test_a_page_keeps_what_scripts_emoji_and_layout_need():
    kept = "שלום\u200f می\u200cخواهم 👩\u200d🔬\ufe0f\ta\nb"
    quote = blocks.Paragraph(f"{kept}\r\nc\rd\u2029e", "quote")
    assert f">{kept}\nc\nd\ne<" in as_fragment([blocks.Section("", [quote])], pickable=False)

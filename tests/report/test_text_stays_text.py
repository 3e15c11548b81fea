from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.studies import item, label_truthfully, run, study_of

NASTY = "<img src=x onerror=1> ![a](http://e.invalid/a) [b]red[/b] $x$ | *y* `z` &amp;"
ESCAPE = "\x1b]0;title\x07\x9b2J\u202e"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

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
        assert not page.tags & {"img", "a", "em", "code", "script"}
        shown = page.text
    assert all(first + NASTY in shown for first in "rcka")


def test_no_control_character_reaches_a_terminal(tmp_path):
    study = named(tmp_path, ESCAPE)
    results = [run(command, study.path) for command in ("report", "status")]
    results.append(run("sample", study.path, "--where", "category=none", code=2))
    for result in results:
        assert "\\x1b]0;title" in result.output
        assert not set(result.output) & set("\x1b\x07\x9b\u202e")

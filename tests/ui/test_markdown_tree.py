"""Markdown is drawn, and hides nothing."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator.ui.server.item_view import LONGEST, markdown_tree

HIDERS = [
    '[a](http://outside.invalid/b "c")',
    "![a](//outside.invalid/b)",
    "[a]: http://outside.invalid/b",
    "<!-- a --> <span hidden>b</span> <http://outside.invalid>",
    "&#8203;&shy;",
    "```a b\nc\n```",
    "7. a\n3. b",
    "| a |\n|---|\n| b | c |",
    "> " * 30 + "a",
]
PIECES = [*HIDERS, *"*_`~#>|-+=\\[]()!<&\n\t ", "\n\n", "**", "1.", "    ", "word", "שלום"]


def walk(nodes):
    for node in nodes:
        yield from [(None, node)] if isinstance(node, str) else [(node[0], ""), *walk(node[1:])]


def test_the_usual_marks_are_drawn():
    assert markdown_tree("# A\n\n2) **b** `c`\n\n| d |\n|---|\n| ~~e~~ |") == [
        ["h1", "A"],
        ["ol", ["li", ["span", "2)"], ["p", ["strong", "b"], " ", ["code", "c"]]]],
        ["table", ["thead", ["tr", ["th", "d"]]], ["tbody", ["tr", ["td", ["s", "e"]]]]],
    ]


def test_products_paths_and_formulas_keep_their_marks():
    source = r"2*3*4, a**2 + b**2, C:\dir\_x, \(x\), \*y\*"
    tree = markdown_tree(f"* ***A***\n* {source}")
    assert tree[0][1] == ["li", ["p", ["em", ["strong", "A"]]]]
    assert "".join(tree[0][2][1][1:]) == source


@pytest.mark.parametrize("source", ["One.\n\n  Two\nlines. 2 * 3", "", "**a**" + "b" * LONGEST])
def test_plain_and_very_long_text_stays_exact(source):
    assert markdown_tree(source) is None


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_every_word_stays_in_view_and_nothing_can_load(body):
    source = f"**Title**\n\n{body}"
    tags, texts = zip(*walk(markdown_tree(source) or [source]), strict=True)
    assert re.findall(r"[^\W_]|[<&/\[]", "".join(texts)) == re.findall(r"[^\W_]|[<&/\[]", source)
    assert not {"a", "img", "script", ""} & set(tags)

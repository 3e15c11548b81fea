"""Draws blocks as plain text, Markdown or HTML."""

import io
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from annotator.domain.notices import Action, worded
from annotator.domain.safe_text import for_page, one_line
from annotator.report import blocks, charts, figures
from annotator.report.blocks import CELLS, Section
from annotator.report.code_marks import as_code, with_code_tags

if TYPE_CHECKING:
    from jinja2 import Environment

_UNLIMITED = 100_000
# Markup, maths, and what would make a bare address or a line's first characters into markup.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|~$&#@]|:(?=//)|(?<=www)\.|^[-+=](?!\d)|(?<=^\d)[.)](?=\s)")
STYLE = Path(__file__).parent / "templates" / "report.css"


def as_text(sections: Sequence[blocks.Section], width: int | None = None) -> str:
    """Return the sections as plain text. Lines are wrapped only if a `width` is given."""
    console = Console(file=io.StringIO(), width=width or _UNLIMITED, color_system=None)
    with console.capture() as captured:
        for section in sections:
            title = one_line(section.title)
            console.print(Text(f"{title}\n{'=' * len(title)}\n"))
            for block in blocks.without_pictures(section.blocks):
                console.print(_block_as_text(block))
                console.print()
    lines = (line.rstrip() for line in captured.get().split("\n"))
    return "\n".join(lines).rstrip()


def _block_as_text(block: blocks.PlainBlock) -> Text | RichTable:
    match block:
        case blocks.Paragraph(text, tone):
            return Text(f"WARNING: {one_line(text)}" if tone == "warning" else one_line(text))
        case blocks.Heading(text):
            return Text(f"{one_line(text)}\n{'-' * len(one_line(text))}")
        case blocks.Bullets(items):
            return Text("\n".join(f"- {one_line(item)}" for item in items))
        case blocks.Table():
            return _table(block)


def _table(table: blocks.Table) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in table.header:
        drawn.add_column(Text(one_line(name)), overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(one_line(cell)) for cell in row))
    return drawn


def as_markdown(title: str, sections: Sequence[blocks.Section]) -> str:
    """Return the sections as Markdown, in which users' text is never markup."""
    parts = [f"# {_escaped(title)}"]
    for section in sections:
        parts.append(f"## {_escaped(section.title)}")
        parts += map(_block_as_markdown, blocks.without_pictures(section.blocks))
    return "\n\n".join(parts)


def _block_as_markdown(block: blocks.PlainBlock) -> str:
    match block:
        case blocks.Paragraph(text, "warning"):
            return f"> **{_escaped(text)}**"
        case blocks.Paragraph(text, "quote"):
            return "\n".join(f"> {_escaped(line.strip())}  " for line in text.split("\n"))
        case blocks.Paragraph(text):
            return _escaped(text)
        case blocks.Heading(text):
            return f"### {_escaped(text)}"
        case blocks.Bullets(items):
            return "\n".join(f"- {_escaped(item)}" for item in items)
        case blocks.Table(header, rows):
            lines = [[*map(_escaped, row)] for row in (header, *rows)]
            lines.insert(1, ["---"] * len(header))
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text))


def as_html(title: str, sections: Sequence[Section]) -> str:
    """Return the sections as one HTML file that stands alone, with its charts drawn."""
    return _standing_alone("page.html", title=title, sections=sections)


def as_notebook_output(sections: Sequence[Section]) -> str:
    """Return the sections as HTML with a style sheet of its own, which reaches nothing else."""
    return _standing_alone("notebook.html", sections=sections)


def _standing_alone(template: str, **values: object) -> str:
    style = STYLE.read_text(encoding="utf-8")
    say = partial(worded, word_action=as_code)
    values |= {"pickable": False, "say": say, "svg": figures.as_svg, "images_at": ""}
    return _render(template, style=style, **values)


def as_fragment(
    sections: Sequence[Section],
    *,
    pickable: bool,
    word_action: Callable[[Action], str] = str,
    images_at: str = "",
) -> str:
    """Return the sections as a part of a page, whose script draws the charts.

    `pickable` puts a button on each figure whose items can be listed. `word_action` gives the
    page's own words for each action that a notice in the blocks offers. An image is loaded from
    `images_at`, followed by its digest.
    """
    say = partial(worded, word_action=word_action)
    values = {"pickable": pickable, "say": say, "svg": None, "images_at": images_at}
    return _render("blocks.html", sections=sections, **values)


def _render(template: str, **values: object) -> str:
    """Render a template. Jinja escapes markup, but not control characters, so this does."""
    return with_code_tags(for_page(_templates().get_template(template).render(values)))


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Text needs none of it.

    templates = Environment(
        loader=PackageLoader("annotator.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {
        "sort_of": lambda block: type(block).__name__,
        "specification": charts.specification,
        "CELLS": CELLS,
    }
    return templates

"""Blocks as plain text for a terminal."""

import io
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from annotator.report import blocks
from annotator.safe_text import one_line

_UNLIMITED = 100_000


def as_text(sections: Sequence[blocks.Section], width: int | None = None) -> str:
    """Without `width` nothing is wrapped, so a sentence can be searched for as one line."""
    console = Console(file=io.StringIO(), width=width or _UNLIMITED, color_system=None)
    with console.capture() as captured:
        for section in sections:
            title = one_line(section.title)
            console.print(Text(f"{title}\n{'=' * len(title)}\n"))
            for block in blocks.without_pictures(section.blocks):
                console.print(_draw(block))
                console.print()
    lines = (line.rstrip() for line in captured.get().split("\n"))
    return "\n".join(lines).rstrip()


def _draw(block: blocks.PlainBlock) -> Text | RichTable:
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

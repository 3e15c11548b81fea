"""Blocks as Markdown."""

import re
from collections.abc import Sequence

from annotator.report import blocks
from annotator.safe_text import one_line

# Markup, maths, and what would make a bare address or a line's first characters into markup.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|~$&#@]|:(?=//)|(?<=www)\.|^[-+=](?!\d)|(?<=^\d)[.)](?=\s)")


def as_markdown(title: str, sections: Sequence[blocks.Section]) -> str:
    parts = [f"# {_escaped(title)}"]
    for section in sections:
        parts.append(f"## {_escaped(section.title)}")
        parts += map(_draw, blocks.without_pictures(section.blocks))
    return "\n\n".join(parts)


def _draw(block: blocks.PlainBlock) -> str:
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

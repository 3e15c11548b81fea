"""What every computed result can do: become text, Markdown, HTML, JSON or a figure."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar

from annotator.domain.arguments import checked
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Estimate, Label
from annotator.domain.notices import Notice, notice_in, option
from annotator.files.writing import is_stream, open_output, unknown_ending
from annotator.report.blocks import Block, Paragraph, Section, charts_in
from annotator.report.figures import IMAGE_FORMATS, Figure
from annotator.report.phrasing import joined
from annotator.report.renderers import as_html, as_markdown, as_notebook_output, as_text
from annotator.report.values import NOT_IN_JSON

# The format of each ending of a file's name.
ENDINGS = {
    ".txt": "text",
    ".json": "json",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
    **{f".{format}": format for format in IMAGE_FORMATS},
}
_IN_A_NOTEBOOK = ("Scorecard", "Bear in mind")  # The sections shown beside the first.


def today() -> str:
    return datetime.now(UTC).date().isoformat()


@checked
class Document(ABC):
    """A computed result that can be rendered as text, Markdown, HTML or JSON."""

    _title: ClassVar[str]
    date: str
    warnings: Sequence[str]

    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def _whole(self) -> list[Section]:
        """Return every section, even if the document is to be rendered in brief."""
        return self._sections()

    def _subject(self) -> str:
        """Return what a figure is about, in a sentence, if its charts do not say."""
        return ""

    def render(self, format: str = "text", *, width: int | None = None) -> str:
        """Return the whole document as a string.

        Args:
            format: `text`, `json`, `markdown` or `html`.
            width: Wrap text at this many characters. By default it is not wrapped.
        """
        match format:
            case "text":
                return as_text(self._dated(), width)
            case "json":
                return json.dumps(self.to_dict(), indent=2, allow_nan=False)
            case "markdown":
                return as_markdown(self._title, self._dated())
            case "html":
                return as_html(self._title, self._dated())
        raise AnnotatorError(f"The format must be text, json, markdown or html, not {format!r}.")

    def to_dict(self) -> dict[str, Any]:
        """Return what the JSON holds, as plain dictionaries and lists."""
        return dict(_plain(self))

    def figure(self, chart: str | None = None) -> Figure:
        """Return charts as a figure, which a notebook shows.

        Args:
            chart: Words from the captions of the charts to take. By default, the opening charts.

        Returns:
            A figure, whose `to_dict` gives its Vega-Lite specification.
        """
        by_section = [list(charts_in(section.blocks)) for section in self._whole()]
        every, shown = [each for found in by_section for each in found], by_section[0]
        if chart is not None:
            shown = [each for each in every if each.caption == chart]
            shown = shown or [each for each in every if chart.casefold() in each.caption.casefold()]
        if not shown and (chart is None or not every):
            raise AnnotatorError(
                "There is no chart yet. Charts appear once people's labels give a corrected rate."
            )
        if not shown:
            known = joined([repr(each.caption) for each in every])
            raise AnnotatorError(f"No chart's caption has the words {chart!r}. They are {known}.")
        note = self._subject()
        if any(notice_in(warning, "simulated") for warning in self.warnings):
            note += " The labels are simulated: no person made them."
        return Figure(shown, note.strip())

    def save(
        self, path: str | os.PathLike[str], *, format: str | None = None, chart: str | None = None
    ) -> None:
        """Write the document, or a figure of its charts, to a file that only you can read.

        Args:
            format: One of those of `render`, or `svg`, `png` or `pdf` for a figure. By default it
                follows the path's ending.
            chart: As for `figure`.
        """
        content = file_content(self, format_for(Path(path), format, chart), chart)
        with open_output(Path(path), None) as stream:
            stream.write(content)

    def _repr_html_(self) -> str:
        first, *others = self._dated()
        return as_notebook_output([first, *(s for s in others if s.title in _IN_A_NOTEBOOK)])

    def _dated(self) -> list[Section]:
        """Return the sections with the date near the top, after any warnings that open them."""
        first, *others = self._sections()
        made = Paragraph(f"As the study stood on {self.date} (UTC).", "quiet")
        at = len(list(takewhile(_is_warning, first.blocks)))  # Nothing comes before those.
        return [replace(first, blocks=[*first.blocks[:at], made, *first.blocks[at:]]), *others]

    def __str__(self) -> str:
        return self.render()


def format_for(output: Path | None, format: str | None, chart: str | None) -> str:
    """Return the format to write. By default the file's ending names it."""
    ending = "" if output is None or is_stream(output) else output.suffix.lower()
    meant = ENDINGS.get(ending)
    if ending and not (meant or format):
        raise unknown_ending(output, ENDINGS)
    format = format or meant or "text"
    if meant not in (None, format) and {meant, format} & set(IMAGE_FORMATS):
        raise AnnotatorError(
            f"Cannot write {output}: its ending does not match the {format} format."
        )
    if chart is not None and format not in IMAGE_FORMATS:
        template = "{chart} chooses what a figure shows. End the file's name in .svg, .png or .pdf."
        raise AnnotatorError(Notice("chart_alone", template, chart=option("chart")))
    return format


def file_content(document: Document, format: str, chart: str | None = None) -> bytes:
    """Return a document, or a figure of its charts, as the bytes of a file."""
    if format in IMAGE_FORMATS:
        return document.figure(chart).image(format)
    return f"{document.render(format)}\n".encode()


def captions(document: Document) -> list[str]:
    """Return the caption of each of a document's charts."""
    return [chart.caption for section in document._whole() for chart in charts_in(section.blocks)]


def _is_warning(block: Block) -> bool:
    return isinstance(block, Paragraph) and block.tone == "warning"


def _plain(value: Any) -> Any:
    """Return the value as dictionaries, lists and scalars."""
    if isinstance(value, Estimate):  # First, since nearly every value is one when raters are many.
        return dict(vars(value))
    if isinstance(value, str):
        return str(value)  # It may be a notice.
    if keys := _json_keys(value.__class__):
        return {key: _plain(getattr(value, key)) for key in keys}
    if isinstance(value, Mapping):
        return {name: _plain(inner) for name, inner in value.items()}
    return [_plain(inner) for inner in value] if isinstance(value, list | tuple) else value


@cache
def _json_keys(record: type) -> list[str]:
    """Return the keys of a dataclass or a named tuple. Any other type has none."""
    if is_dataclass(record):
        return [field.name for field in fields(record) if field.metadata != NOT_IN_JSON]
    if record is Label:
        return [*Label._fields, "own_answers"]
    return list(getattr(record, "_fields", ()))

"""What every computed result can do: become text, Markdown, HTML or JSON."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime
from functools import cache
from itertools import takewhile
from typing import Any, ClassVar

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Estimate
from annotator.report.blocks import Block, Paragraph, Section
from annotator.report.renderers import as_html, as_markdown, as_text
from annotator.report.values import NOT_IN_JSON


def today() -> str:
    return datetime.now(UTC).date().isoformat()


class Document(ABC):
    """A computed result that can be rendered as text, Markdown, HTML or JSON."""

    _title: ClassVar[str]
    date: str

    @abstractmethod
    def _sections(self) -> list[Section]: ...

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

    def _dated(self) -> list[Section]:
        """Return the sections with the date near the top, after any warnings that open them."""
        first, *others = self._sections()
        made = Paragraph(f"As the study stood on {self.date} (UTC).", "quiet")
        at = len(list(takewhile(_is_warning, first.blocks)))  # Nothing comes before those.
        return [replace(first, blocks=[*first.blocks[:at], made, *first.blocks[at:]]), *others]

    def __str__(self) -> str:
        return self.render()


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
    return list(getattr(record, "_fields", ()))

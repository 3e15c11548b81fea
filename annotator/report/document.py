"""What every computed result can do: become text, Markdown, HTML or JSON."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from annotator.errors import AnnotatorError
from annotator.report.blocks import Section
from annotator.report.html import as_html
from annotator.report.json_text import as_json, plain
from annotator.report.markdown import as_markdown
from annotator.report.text import as_text


class Document(ABC):
    _title: ClassVar[str]

    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def render(self, format: str = "text", *, width: int | None = None) -> str:
        """As `text`, `json`, `markdown` or `html`. Text is wrapped only if given a `width`."""
        match format:
            case "text":
                return as_text(self._sections(), width)
            case "json":
                return as_json(self.to_dict())
            case "markdown":
                return as_markdown(self._title, self._sections())
            case "html":
                return as_html(self._title, self._sections())
        raise AnnotatorError(f"The format must be text, json, markdown or html, not {format!r}.")

    def to_dict(self) -> dict[str, Any]:
        """What the JSON holds."""
        parsed: dict[str, Any] = plain(self)
        return parsed

    def __str__(self) -> str:
        return self.render()

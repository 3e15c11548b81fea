"""Stepping through a JSON document that may not fit in memory."""

from collections.abc import Iterator
from itertools import count
from typing import Any, TextIO

from annotator.errors import InputError
from annotator.formats import limits
from annotator.formats.source import Source
from annotator.formats.tables import jsonl
from annotator.formats.values import shown

JsonPath = tuple[str | int, ...]


def path_name(path: JsonPath) -> str:
    """As in `runs[0].results`."""
    named = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return named.removeprefix(".")


class Walker:
    """Each `path` says where in the document the walker stands, for a message."""

    def __init__(self, source: Source, stream: TextIO) -> None:
        self._source = source
        self._window = jsonl.Window(stream)
        self.peek = self._window.peek

    def members(self, path: JsonPath) -> Iterator[Any]:
        """The keys of an object, or the positions in a list. The caller takes each one's value."""
        start = self.peek()
        self._window.take(start)
        end = "}" if start == "{" else "]"
        for at in count():
            if self._window.take(end):
                return
            if at and not self._window.take(","):
                raise self.error(f"expected a comma or {end}. The file may be cut short.", path)
            key = self.value(path) if start == "{" else at
            if start == "{" and not (isinstance(key, str) and self._window.take(":")):
                raise self.error("expected a key and a colon. The file may be cut short.", path)
            yield key

    def value(self, path: JsonPath, *, checked: bool = False, is_row: bool = False) -> Any:
        try:
            value = self._window.value(is_row=is_row)
            if checked:
                limits.check_nesting(value)
        except UnicodeError:
            raise
        except limits.OverLimit as error:
            raise self.error(str(error), path) from None
        except (ValueError, RecursionError) as error:
            cause = f"{jsonl.invalid(error)} The file may be damaged or cut short."
            raise self.error(cause, path) from None
        return value

    def skip(self, path: JsonPath, depth: int = 2) -> None:
        """Passes a value. A list or an object is not held whole, as it may be another table."""
        if depth and self.peek() in ("{", "["):
            below = depth - 1 if self.peek() == "{" else 0
            for step in self.members(path):
                self.skip((*path, step), below)
        else:
            self.value(path)

    def go_to(self, path: JsonPath) -> None:
        """From the start of the document to the value at a path that it has."""
        for depth, wanted in enumerate(path):
            for step in self.members(path[:depth]):
                if step == wanted:
                    break
                self.skip((*path[:depth], step))

    def error(self, cause: str, path: JsonPath) -> InputError:
        return self._source.error(cause, f"at {shown(path_name(path))}" if path else None)

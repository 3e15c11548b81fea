"""Reads JSON Lines, a JSON array or any other JSON document without holding it in memory."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO, Any, TextIO

from annotator.domain.errors import InputError
from annotator.domain.safe_text import storable
from annotator.domain.values import folded, shown
from annotator.files import limits
from annotator.files.images import Image, is_image
from annotator.files.rows import (
    NAN,
    CellValue,
    InputTable,
    Nested,
    OutputTable,
    Row,
    Rows,
    repeated,
)
from annotator.files.source import Source

_DEEPEST_COLUMN = 6
_KEY = re.compile(r'\s*[{,]\s*"(?:[^"\\]++|\\.)*+"\s*:\s*')
_decode = json.JSONDecoder().raw_decode

JsonPath = tuple[str | int, ...]

_CHUNK = 1 << 20
_NOT_SPACE = re.compile(r"\S")
# Not a title such as [Draft] above a CSV header.
_ARRAY = re.compile(
    r'\s*\[\s*([\[\]{"]|(-?\d[\d.e+-]*|true|false|null|NaN)\s*[,\]]|$)', re.IGNORECASE
)
# With a stray line above, such as a comment, this is still no CSV.
_LINES = re.compile(r'\s*\{|\s*(#|//)[^\r\n]*\s+(\[\s*)?\{\s*"')


def _as_text(value: object) -> str:
    """Return a value that JSON has no type for, such as the bytes of an image in Parquet."""
    if isinstance(value, bytes) and is_image(value):
        return Image("", value).data_uri()
    return str(value)


_encode = json.JSONEncoder(ensure_ascii=False, default=_as_text).encode


def read(source: Source) -> InputTable | None:
    if _LINES.match(source.head):
        return InputTable(source, "jsonl", rows(source, line_records(source)), typed=True)
    if _ARRAY.match(source.head):
        return InputTable(source, "json", rows(source, _elements(source)), typed=True)
    return None


def rows(source: Source, records: Iterator[tuple[str, Any]]) -> Rows:
    """Yield a row for each JSON object and its place. Lists and objects become `Nested` cells."""
    keys: tuple[str, ...] = ()
    columns = keys
    mended = False
    for place, record in records:
        if not isinstance(record, dict):
            raise source.error(_not_a_row(record), place)
        if not record:
            continue
        try:
            if not {dict, list}.isdisjoint(map(type, record.values())):
                limits.check_nesting(record)
                record = _with_paths(record)
            limits.check_width(len(record))
            values = [
                value if isinstance(value, str) else _cell(value) for value in record.values()
            ]
            limits.check_fields(values)
        except limits.OverLimit as error:
            raise source.error(str(error), place) from None
        if tuple(record) != keys:
            keys = tuple(record)
            columns = tuple(storable(key).strip() for key in keys)
            if twice := repeated(columns):
                raise source.error(f"two keys are named {twice!r}. Rename or remove one.", place)
        for at, value in enumerate(values):
            if value and not value.isascii() and (whole := storable(value)) != value:
                values[at] = type(value)(whole)
                if not mended:
                    source.warn(
                        f"some characters are broken, first in {place}. Each is stored as the "
                        "replacement character U+FFFD."
                    )
                mended = True
        yield Row(place, columns, values)


def _not_a_row(record: object) -> str:
    found = "a list" if isinstance(record, list) else "a bare value"
    return (
        f'expected an object, such as {{"id": ...}}, but this is {found}, with no name to say what '
        'it means. Write a verdict as {"NAME.success": true}, or as CSV under that header.'
    )


def _with_paths(record: dict[str, Any]) -> dict[str, Any]:
    """Add `a.b` for each key inside an object. The object stays, as it may be a response."""
    flat = dict(record)
    taken = set(map(folded, record))
    level = record
    for _ in range(_DEEPEST_COLUMN - 1):
        level = {
            f"{outer.strip()}.{str(key).strip()}": value
            for outer, inner in level.items()
            if type(inner) is dict
            for key, value in inner.items()
        }
        for path, value in level.items():
            if folded(path) not in taken:
                taken.add(folded(path))
                flat[path] = value
    return flat


def _cell(value: object) -> CellValue:
    if value is None:
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and math.isnan(value):
        return NAN
    if isinstance(value, bytes):
        return _as_text(value) if is_image(value) else value.decode("utf-8", "surrogateescape")
    return Nested(_encode(value)) if isinstance(value, list | dict) else str(value)


def line_records(source: Source, *, may_be_cut: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each line's place and value. If `may_be_cut`, a broken last line is left out."""
    # Not `splitlines`: text may hold U+2028 and the like unescaped.
    with source.text(newline="\n" if "\n" in source.head else "") as stream:
        for number, line in enumerate(limits.lines(stream), 1):
            if line.isspace():
                continue
            place = f"line {number}"
            try:
                # Files joined end to end may each start with a byte-order mark.
                _check_keys(text := line.removeprefix("\ufeff"))
                record = decoder.decode(text)
            except limits.OverLimit as error:
                raise source.error(str(error), place) from None
            except (ValueError, RecursionError) as error:
                if may_be_cut and number > 1 and not line.endswith("\n"):
                    source.warn(f"the file is cut short in {place}, which is left out.")
                    return
                cause = f"{invalid(error)} JSON Lines has one whole object on each line."
                raise source.error(cause, place) from None
            yield place, record


def _elements(source: Source) -> Iterator[tuple[str, Any]]:
    with source.text(newline="") as stream:
        walker = Walker(source, stream)
        for at in walker.members(()):
            yield f"record {at + 1}", walker.value((at,), is_row=True)
        if walker.peek():
            raise source.error("there is more text after the end of the JSON array.")


class Walker:
    """Steps through a JSON document. Each `path` says where it stands, for a message."""

    def __init__(self, source: Source, stream: TextIO) -> None:
        self._source = source
        self._window = _Window(stream)
        self.peek = self._window.peek

    def members(self, path: JsonPath) -> Iterator[Any]:
        """Yield an object's keys, or a list's positions. The caller must take each value."""
        start = self.peek()
        self._window.take(start)
        end = "}" if start == "{" else "]"
        for at in count():
            if self._window.take(end):
                return
            if at and not self._window.take(","):
                place = (*path, at) if start == "[" else path
                raise self.error(f"expected a comma or {end}. The file may be cut short.", place)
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
            cause = f"{invalid(error)} The file may be damaged or cut short."
            raise self.error(cause, path) from None
        return value

    def skip(self, path: JsonPath, depth: int = 2) -> None:
        """Pass over a value. A list or an object may be another table, so is not held whole."""
        if depth and self.peek() in ("{", "["):
            below = depth - 1 if self.peek() == "{" else 0
            for step in self.members(path):
                self.skip((*path, step), below)
        else:
            self.value(path)

    def go_to(self, path: JsonPath) -> None:
        """Move from the start of the document to the value at a path that it has."""
        for depth, wanted in enumerate(path):
            for step in self.members(path[:depth]):
                if step == wanted:
                    break
                self.skip((*path[:depth], step))

    def error(self, cause: str, path: JsonPath) -> InputError:
        match path:
            case (int(at),):
                return self._source.error(cause, f"record {at + 1}")
        return self._source.error(cause, f"at {shown(path_name(path))}" if path else None)


def path_name(path: JsonPath) -> str:
    """Return a path as a message names it: `runs[0].results`."""
    named = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return named.removeprefix(".")


class _Window:
    """The part of a JSON document that is in memory."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """Return the next character that is not a space, or nothing at the end of the file."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            if not self._extend():
                return ""
        self._at = found.start()
        return found.group()

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self, *, is_row: bool = False) -> Any:
        self.peek()
        # A number that the window cuts in two would still be a number.
        if len(self._text) - self._at < 64:
            self._extend()
        while True:
            try:
                value, self._at = decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # A string is reported where it starts; anything else cut off, near the end.
                cut_off = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
                if is_row:
                    _check_keys(self._text, self._at)
                if not (cut_off and self._extend()):
                    raise
            else:
                return value

    def _extend(self) -> bool:
        rest = self._text[self._at :]
        if len(rest) > limits.RECORD_CHARACTERS:
            raise limits.long_record()
        more = self._stream.read(max(_CHUNK, len(rest)))
        self._text, self._at = rest + more, 0
        return bool(more)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"the key {repeated(key for key, _ in pairs)!r} is given twice")
    return record


decoder = json.JSONDecoder(object_pairs_hook=_unique)


def invalid(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return str(limits.deep_nesting())
    cause = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else error
    return f"this is not valid JSON ({cause})."


def _check_keys(text: str, start: int = 0) -> None:
    """Refuse the object at `start` if it has too many keys, as parsing it would take seconds."""
    if len(text) > limits.COLUMNS and text.count(":", start) > limits.COLUMNS:
        with suppress(ValueError, RecursionError):
            _end_of_object(text, start, count(1), depth=1)


def _end_of_object(text: str, at: int, keys: Iterator[int], depth: int) -> int:
    while key := _KEY.match(text, at):
        limits.check_width(next(keys))
        if depth < _DEEPEST_COLUMN and _KEY.match(text, key.end()):
            at = _end_of_object(text, key.end(), keys, depth + 1)
        else:
            _, at = _decode(text, key.end())
    return text.index("}", at) + 1


def _data_uris(images: Any) -> list[str]:
    return [image.data_uri() for image in images]


def write_jsonl(table: OutputTable, output: IO[bytes]) -> None:
    images = [name for name, own in table.types.items() if own is Image]
    for row in table.rows:
        row = {**row, **{name: _data_uris(row[name]) for name in images}}
        # ASCII escapes, as many readers also split lines at U+2028 and the like.
        line = json.dumps({column: row.get(column) for column in table.columns}, allow_nan=False)
        output.write(f"{line}\n".encode())

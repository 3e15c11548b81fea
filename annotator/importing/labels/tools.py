"""What the readers of labelling tools' exports share."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from annotator.domain.safe_text import storable
from annotator.domain.values import folded
from annotator.files import tables
from annotator.files.fields import LABELS
from annotator.files.rows import CellValue, InputTable, Nested
from annotator.files.source import Source
from annotator.importing.labels.entries import as_row

_ListOrObject = TypeVar("_ListOrObject")
_NAMES: dict[type, str] = {list: "a list", dict: "an object"}


class Response(NamedTuple):
    """What one person answered on one item."""

    place: str
    data: Mapping[str, Any]  # The user's own keys, which name the item.
    rater: str
    answers: Mapping[str, Any]  # By question.
    blind: bool


class ToolRecord(NamedTuple):
    """A row of the tool's file. Its methods check each part, as any may be damaged."""

    source: Source
    place: str
    cells: Mapping[str, CellValue]

    def part(self, name: str, shape: type[_ListOrObject]) -> _ListOrObject:
        text = self.cells.get(name)
        try:
            return self.checked(json.loads(text) if text else None, shape, name)
        except (ValueError, RecursionError):
            cause = f"{name} is not JSON. Bring the tool's JSON export."
            raise self.source.error(cause, self.place) from None

    def checked(self, value: object, shape: type[_ListOrObject], name: str) -> _ListOrObject:
        if value is None:
            return shape()
        if not isinstance(value, shape):
            raise self.source.error(f"{name} must be {_NAMES[shape]}.", self.place)
        return value

    def rater(self, value: object, name: str) -> str:
        if not isinstance(value, str | int) or value == "":
            raise self.source.error(
                f"an answer has no {name}, so its rater is not known.", self.place
            )
        return str(value)


def records(source: Source, known: Collection[str] = ()) -> Iterator[ToolRecord]:
    """Yield the file's rows. The columns in `known` are found whatever their case."""
    with closing(tables.read(source).rows) as rows:
        for place, columns, cells in rows:
            names = (folded(name) if folded(name) in known else name for name in columns)
            yield ToolRecord(source, place, dict(zip(names, cells, strict=True)))


def tool_table(source: Source, format: str, responses: Sequence[Response]) -> InputTable:
    """Return a labels table with a row for each response."""
    questions = _names([response.answers for response in responses])
    keys = _names([response.data for response in responses])
    own_id = "item_id" if "item_id" in map(folded, keys) else "id"
    columns = {key: "id" if folded(key) == own_id else _apart(key, questions) for key in keys}
    asked = {
        name: f"{name} (question)" if folded(name) in ("id", "rater", "blind") else name
        for name in questions
    }
    rows = (
        as_row(
            response.place,
            {column: _cell(response.data.get(key)) for key, column in columns.items()}
            | {"rater": response.rater, "blind": str(response.blind)}
            | {column: _cell(response.answers.get(name)) for name, column in asked.items()},
        )
        for response in responses
    )
    return InputTable(source, format, rows, typed=False, questions=list(asked.values()))


def warn_left_out(source: Source, counts: Mapping[str, int]) -> None:
    if found := [f"{count:,} {what}" for what, count in counts.items() if count]:
        source.warn(f"these answers are left out: {', '.join(found)}.")


def _names(mappings: Sequence[Mapping[str, Any]]) -> list[str]:
    return list({name: None for mapping in mappings for name in mapping})


def _apart(key: str, questions: Sequence[str]) -> str:
    """Return a column for a key of the items' data, which must not pass for a rater's answer."""
    is_field = folded(key) != "run" and LABELS.parse(key) is not None
    return f"{key} (data)" if is_field or folded(key) in map(folded, questions) else key


def _cell(value: object) -> CellValue:
    if value is None or isinstance(value, str):
        return value and storable(value)
    text = storable(json.dumps(value, ensure_ascii=False))
    return Nested(text) if isinstance(value, list | dict) else text

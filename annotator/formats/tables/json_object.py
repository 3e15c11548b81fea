"""A file that is one JSON object: the rows inside it, or the object itself as a row."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from annotator.errors import InputError
from annotator.formats import names
from annotator.formats.rows import InputTable, repeated
from annotator.formats.source import Source
from annotator.formats.tables import jsonl, sheets
from annotator.formats.tables.json_survey import JsonTable, Surveyed, survey
from annotator.formats.tables.json_walk import Walker, path_name
from annotator.formats.values import listed
from annotator.safe_text import storable

_PlacedRecords = Iterator[tuple[str, Any]]
# The object goes on past its first line, so this is not JSON Lines.
_INDENTED = re.compile(r"\s*\{([^\r\n]*[\[{,])?[ \t]*[\r\n]")
_WHOLE = "(top level)"
_TOOL_RECORDS = ({"annotations", "data"}, {"fields", "responses"})


def read(source: Source) -> InputTable | None:
    """None for JSON Lines too."""
    if not source.head.lstrip().startswith("{"):
        return None
    is_indented = _INDENTED.match(source.head) is not None
    if not source.sheets:
        try:
            source.sheets.update(_tables(source))
        except InputError:
            if is_indented:
                raise
    if source.sheets:
        records = _records(source, _chosen(source))
    elif is_indented:
        records = _objects(source)
    else:
        return None
    return InputTable(source, "json", jsonl.rows(source, records), typed=True)


def _tables(source: Source) -> dict[str, JsonTable]:
    with source.quiet().text(newline="") as stream:
        walker = Walker(source, stream)
        whole = survey(walker)
        if walker.peek():
            return {}
    found = {storable(path_name(table.path)) or _WHOLE: table for table in whole.tables}
    if source.sheet is not None or not _is_one_row(whole):
        return found
    long = [name for name, table in found.items() if table.rows > 1]
    if long and not {"prompt", "response"}.issubset(whole.keys):
        source.warn(f"read as one row. If the rows are in {listed(long)}, say so with --sheet.")
    return {}


def _is_one_row(whole: Surveyed) -> bool:
    """JSON Lines may have one line, and a row may have lists of its own."""
    if any(not table.path for table in whole.tables):
        return False
    keys = set(whole.keys)
    plain = keys - {table.path[0] for table in whole.tables if table.is_likely}
    if plain >= {"prompt", "response"}:
        return True
    if plain != keys:
        return False
    fields = names.fields_among(plain)
    is_tools = any(keys >= record for record in _TOOL_RECORDS)
    return is_tools or not fields.isdisjoint(("response", "messages")) or fields >= {"id", "answer"}


def _chosen(source: Source) -> JsonTable:
    found: dict[str, JsonTable] = source.sheets
    likely = [name for name, table in found.items() if table.is_likely]
    # A few examples with our names must not win over the results, with names of their own.
    if len(likely) == 1:
        likely += [name for name, table in found.items() if table.rows > found[likely[0]].rows]
    return found[sheets.chosen(source, "list", likely)]


def _objects(source: Source) -> _PlacedRecords:
    """One after another, as jq prints them."""
    with source.text(newline="") as stream:
        walker = Walker(source, stream)
        for at in count():
            if not walker.peek():
                return
            yield f"record {at + 1}", walker.value((at,), is_row=True)


def _records(source: Source, table: JsonTable) -> _PlacedRecords:
    path = table.path
    within = f" of {storable(path_name(path))}" if path else ""
    with source.text(newline="") as stream:
        walker = Walker(source, stream)
        walker.go_to(path)
        if table.layout == "split":
            records = _split(source, walker, table)
        elif table.layout == "columns":
            records = _transposed(walker.value(path))
        else:
            records = (
                (key, walker.value((*path, key), is_row=True)) for key in walker.members(path)
            )
        for number, (key, record) in enumerate(records, 1):
            yield f"record {number}{within}", _with_id(key, record)


def _with_id(key: str | int, record: Any) -> Any:
    """A row's key is its id, unless it has one of its own. A position in a list is none."""
    if isinstance(key, int) or not isinstance(record, dict) or "id" in names.fields_among(record):
        return record
    return {"id": key} | record


def _transposed(columns: dict[str, Any]) -> Iterator[tuple[str | int, Any]]:
    first = next(iter(columns.values()))
    for key in first if isinstance(first, dict) else range(len(first)):
        yield key, {name: column[key] for name, column in columns.items()}


def _split(source: Source, walker: Walker, table: JsonTable) -> Iterator[tuple[str | int, Any]]:
    columns, index = [], []
    for key in walker.members(table.path):
        if key == "columns":
            columns = [str(name) for name in walker.value((*table.path, key))]
        elif key == "index" and walker.peek() == "[":
            index = [str(name) for name in walker.value((*table.path, key))]
        else:
            walker.skip((*table.path, key))
    if twice := repeated(columns):
        raise source.error(f"two columns are named {twice!r}. Rename or remove one.")
    path = (*table.path, "data")
    with source.quiet().text(newline="") as stream:
        walker = Walker(source, stream)
        walker.go_to(path)
        for at in walker.members(path):
            cells = walker.value((*path, at))
            if not isinstance(cells, list) or len(cells) != len(columns):
                cause = f"expected a value for each column ({listed(columns)})."
                raise source.error(cause, f"record {at + 1}")
            yield index[at] if at < len(index) else at, dict(zip(columns, cells, strict=True))

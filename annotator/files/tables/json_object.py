"""Finds and reads the rows in a file that is one JSON object."""

import re
from collections.abc import Collection, Iterator
from itertools import count
from typing import Any, Literal, NamedTuple

from annotator.domain.errors import InputError
from annotator.domain.notices import Notice, option
from annotator.domain.safe_text import storable
from annotator.domain.values import listed
from annotator.files import limits
from annotator.files.rows import InputTable, fields_among, repeated
from annotator.files.source import Source
from annotator.files.tables import grid, jsonl
from annotator.files.tables.jsonl import JsonPath, Walker, path_name

_DEEPEST = 8
_SCHEMA = ("schema", "fields")  # Where pandas describes a table's columns.

_PlacedRecords = Iterator[tuple[str, Any]]
# The object goes on past its first line, so this is not JSON Lines.
_INDENTED = re.compile(r"\s*\{([^\r\n]*[\[{,])?[ \t]*[\r\n]")
_WHOLE = "(top level)"
_TOOL_RECORDS = ({"annotations", "data"}, {"fields", "responses"})


class _JsonTable(NamedTuple):
    path: JsonPath
    # A list of objects, an object of them by id, an object of columns, or `columns` and `data`.
    layout: Literal["list", "keyed", "columns", "split"]
    rows: int
    is_likely: bool  # Its columns name our fields, as a list of settings does not.


class _Surveyed(NamedTuple):
    """What a survey found in one value of the document."""

    mark: str  # The character that it starts with.
    size: int = 0
    keys: Collection[str] = ()  # Of an object, or of a list's first object.
    tables: tuple[_JsonTable, ...] = ()


def read(source: Source) -> InputTable | None:
    """Return the table in a JSON object, or None for any other file, JSON Lines included."""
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


def _tables(source: Source) -> dict[str, _JsonTable]:
    with source.quiet().text(newline="") as stream:
        walker = Walker(source, stream)
        whole = _survey(walker)
        if walker.peek():
            return {}
    found = {storable(path_name(table.path)) or _WHOLE: table for table in whole.tables}
    if source.sheet is not None or not _is_one_row(whole):
        return found
    long = [name for name, table in found.items() if table.rows > 1]
    if long and not {"prompt", "response"}.issubset(whole.keys):
        template = (
            "the whole file was read as one row. If the rows are in {lists}, say so with {fix}."
        )
        source.warn(Notice("read_as_one_row", template, lists=listed(long), fix=option("sheet")))
    return {}


def _is_one_row(whole: _Surveyed) -> bool:
    """Return whether the object is itself a row, which may have lists of its own."""
    if any(not table.path for table in whole.tables):
        return False
    keys = set(whole.keys)
    plain = keys - {table.path[0] for table in whole.tables if table.is_likely}
    if plain >= {"prompt", "response"}:
        return True
    if plain != keys:
        return False
    fields = fields_among(plain)
    is_tools = any(keys >= record for record in _TOOL_RECORDS)
    return is_tools or not fields.isdisjoint(("response", "messages")) or fields >= {"id", "answer"}


def _chosen(source: Source) -> _JsonTable:
    found: dict[str, _JsonTable] = source.sheets
    likely = [name for name, table in found.items() if table.is_likely]
    # A few examples with our names must not win over the results, with names of their own.
    if len(likely) == 1:
        likely += [name for name, table in found.items() if table.rows > found[likely[0]].rows]
    return found[grid.chosen(source, "list", likely)]


def _objects(source: Source) -> _PlacedRecords:
    """Yield objects that follow one another, as jq prints them."""
    with source.text(newline="") as stream:
        walker = Walker(source, stream)
        for at in count():
            if not walker.peek():
                return
            yield f"record {at + 1}", walker.value((at,), is_row=True)


def _records(source: Source, table: _JsonTable) -> _PlacedRecords:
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
    """Return the row with its key as its id, unless it has an id or the key is a position."""
    if isinstance(key, int) or not isinstance(record, dict) or "id" in fields_among(record):
        return record
    return {"id": key} | record


def _transposed(columns: dict[str, Any]) -> Iterator[tuple[str | int, Any]]:
    first = next(iter(columns.values()))
    for key in first if isinstance(first, dict) else range(len(first)):
        yield key, {name: column[key] for name, column in columns.items()}


def _split(source: Source, walker: Walker, table: _JsonTable) -> Iterator[tuple[str | int, Any]]:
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


def _survey(walker: Walker, path: JsonPath = (), *, in_row: bool = False) -> _Surveyed:
    """Find the tables in the value at `path`, in one pass that keeps no rows."""
    mark = walker.peek()
    if mark not in ("{", "[") or len(path) == _DEEPEST:
        walker.value(path)
        return _Surveyed(mark)
    return _object(walker, path, in_row) if mark == "{" else _list(walker, path)


def _list(walker: Walker, path: JsonPath) -> _Surveyed:
    first, size = _Surveyed(""), 0
    inside: list[_JsonTable] = []
    for at in walker.members(path):
        size += 1
        if at and not inside:
            walker.value((*path, at), is_row=_is_row(first.keys))
            continue
        element = _survey(walker, (*path, at))
        first = first if at else element
        # A list of runs, say, each with rows of its own.
        if not _is_row(first.keys):
            inside += [table for table in element.tables if table.is_likely]
    keys = first.keys if first.mark == "{" else ()
    if keys and not _is_message(keys):
        inside.insert(0, _JsonTable(path, "list", size, _is_row(keys)))
    return _Surveyed("[", size, keys, tuple(inside))


def _object(walker: Walker, path: JsonPath, in_row: bool) -> _Surveyed:
    parts: dict[str, _Surveyed] = {}
    size, is_keyed = 0, False
    for key in walker.members(path):
        size += 1
        if is_keyed:
            walker.value((*path, key), is_row=True)
            continue
        if key in parts:
            raise walker.error(f"the key {key!r} is given twice.", path)
        in_row = in_row or ("prompt" in parts and parts.get("response") == _Surveyed('"'))
        # Any other object may be a column, with a key for each row.
        if size > limits.COLUMNS and (in_row or not path):
            raise walker.error(str(limits.wide_row()), path)
        parts[key] = _survey(walker, (*path, key), in_row=in_row)
        is_keyed = size == 2 and all(_is_keyed_row(*part, path) for part in parts.items())
    own = _JsonTable(path, "keyed", size, True) if is_keyed else _by_columns(parts, path)
    inside = [t for part in parts.values() for t in part.tables if t.path[-2:] != _SCHEMA]
    return _Surveyed("{", size, tuple(parts), (own,) if own else tuple(inside))


def _by_columns(parts: dict[str, _Surveyed], path: JsonPath) -> _JsonTable | None:
    if parts.keys() >= {"columns", "data"} and not parts["data"].keys:
        is_split = parts["columns"].mark == parts["data"].mark == "["
        return _JsonTable(path, "split", parts["data"].size, True) if is_split else None
    if len(parts) < 2 or any(t.is_likely for part in parts.values() for t in part.tables):
        return None
    first = next(iter(parts.values()))
    if not first.size or any(part[:2] != first[:2] for part in parts.values()):
        return None
    if first.mark == "[":
        is_plain = not any(part.keys for part in parts.values())
        is_table = _is_row(parts) or (is_plain and not path and first.size > 1)
        is_table &= not any(_is_message(part.keys) for part in parts.values())
    else:
        is_numbered = all(key.isdecimal() for key in first.keys)
        is_table = (is_numbered and not path) or (
            _is_row(parts) and (is_numbered or first.size > 1)
        )
        is_table &= all(set(part.keys) == set(first.keys) for part in parts.values())
    return _JsonTable(path, "columns", first.size, True) if is_table else None


def _is_row(keys: Collection[str]) -> bool:
    fields = fields_among(keys)
    return len(fields) > 1 or "messages" in fields


def _is_keyed_row(key: str, part: _Surveyed, path: JsonPath) -> bool:
    """Return whether an object is a row under its id.

    Below the top level, an object of answers alone is more often a summary by model.
    """
    if part.mark != "{" or any(table.is_likely for table in part.tables):
        return False
    if path:
        return _is_row(part.keys)
    is_numbered = key.isdecimal() and not all(map(str.isdecimal, part.keys))
    return is_numbered or _is_row(["id", *part.keys])


def _is_message(keys: Collection[str]) -> bool:
    return "role" in keys and not _is_row(keys)

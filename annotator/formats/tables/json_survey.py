"""Where in one JSON object its tables are, found in one pass that keeps no rows."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from annotator.formats import limits, names
from annotator.formats.tables.json_walk import JsonPath, Walker

_DEEPEST = 8
_SCHEMA = ("schema", "fields")  # Where pandas describes a table's columns.


class JsonTable(NamedTuple):
    path: JsonPath
    # A list of objects, an object of them by id, an object of columns, or `columns` and `data`.
    layout: Literal["list", "keyed", "columns", "split"]
    rows: int
    is_likely: bool  # Its columns name our fields, as a list of settings does not.


class Surveyed(NamedTuple):
    """One value of the document."""

    mark: str  # The character that it starts with.
    size: int = 0
    keys: Collection[str] = ()  # Of an object, or of a list's first object.
    tables: tuple[JsonTable, ...] = ()


def survey(walker: Walker, path: JsonPath = (), *, in_row: bool = False) -> Surveyed:
    mark = walker.peek()
    if mark not in ("{", "[") or len(path) == _DEEPEST:
        walker.value(path)
        return Surveyed(mark)
    return _object(walker, path, in_row) if mark == "{" else _list(walker, path)


def _list(walker: Walker, path: JsonPath) -> Surveyed:
    first, size = Surveyed(""), 0
    inside: list[JsonTable] = []
    for at in walker.members(path):
        size += 1
        if at and not inside:
            walker.value((*path, at), is_row=_is_row(first.keys))
            continue
        element = survey(walker, (*path, at))
        first = first if at else element
        # A list of runs, say, each with rows of its own.
        if not _is_row(first.keys):
            inside += [table for table in element.tables if table.is_likely]
    keys = first.keys if first.mark == "{" else ()
    if keys and not _is_message(keys):
        inside.insert(0, JsonTable(path, "list", size, _is_row(keys)))
    return Surveyed("[", size, keys, tuple(inside))


def _object(walker: Walker, path: JsonPath, in_row: bool) -> Surveyed:
    parts: dict[str, Surveyed] = {}
    size, is_keyed = 0, False
    for key in walker.members(path):
        size += 1
        if is_keyed:
            walker.value((*path, key), is_row=True)
            continue
        if key in parts:
            raise walker.error(f"the key {key!r} is given twice.", path)
        in_row = in_row or ("prompt" in parts and parts.get("response") == Surveyed('"'))
        # Any other object may be a column, with a key for each row.
        if size > limits.COLUMNS and (in_row or not path):
            raise walker.error(str(limits.wide_row()), path)
        parts[key] = survey(walker, (*path, key), in_row=in_row)
        is_keyed = size == 2 and all(_is_keyed_row(*part, path) for part in parts.items())
    own = JsonTable(path, "keyed", size, True) if is_keyed else _by_columns(parts, path)
    inside = [t for part in parts.values() for t in part.tables if t.path[-2:] != _SCHEMA]
    return Surveyed("{", size, tuple(parts), (own,) if own else tuple(inside))


def _by_columns(parts: dict[str, Surveyed], path: JsonPath) -> JsonTable | None:
    if parts.keys() >= {"columns", "data"} and not parts["data"].keys:
        is_split = parts["columns"].mark == parts["data"].mark == "["
        return JsonTable(path, "split", parts["data"].size, True) if is_split else None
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
    return JsonTable(path, "columns", first.size, True) if is_table else None


def _is_row(keys: Collection[str]) -> bool:
    fields = names.fields_among(keys)
    return len(fields) > 1 or "messages" in fields


def _is_keyed_row(key: str, part: Surveyed, path: JsonPath) -> bool:
    """Further in, an object of answers alone is more often a summary by model than rows by id."""
    if part.mark != "{" or any(table.is_likely for table in part.tables):
        return False
    if path:
        return _is_row(part.keys)
    is_numbered = key.isdecimal() and not all(map(str.isdecimal, part.keys))
    return is_numbered or _is_row(["id", *part.keys])


def _is_message(keys: Collection[str]) -> bool:
    return "role" in keys and not _is_row(keys)

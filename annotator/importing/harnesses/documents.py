"""JSON that is no table, streamed. The standard decoder is used, as Inspect writes bare NaN."""

import re
from collections.abc import Collection, Generator, Iterator
from itertools import islice
from typing import Any

from annotator.files import limits
from annotator.files.source import Source
from annotator.files.tables import jsonl
from annotator.files.tables.jsonl import JsonPath, Walker
from annotator.importing.harnesses.records import Record

Parts = Generator[tuple[JsonPath, Any], None, None]
EACH = -1
Shape = dict[str, Any] | list[Any]
_OPENING_CHARACTERS = 1 << 20
_OPENING_TOKENS = 20_000
_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)(?:"|\\?\Z)\s*(:?)|[][{}]|[^][{}",:\s]+', re.DOTALL)


def lines(source: Source) -> Iterator[Record]:
    for place, value in jsonl.line_records(source, may_be_cut=True):
        with source.explained(place):
            limits.check_nesting(value)
        yield Record(source, place, value)


def parse(source: Source, text: str, place: str) -> Record:
    try:
        value = jsonl.decoder.decode(text)
    except (ValueError, RecursionError) as error:
        raise source.error(jsonl.invalid(error), place) from None
    with source.explained(place):
        limits.check_nesting(value)
    return Record(source, place, value)


def walk(source: Source, opened: Collection[JsonPath]) -> Parts:
    """Each value with its path. The objects and lists at `opened` are given part by part.

    There, `EACH` stands for any position in a list.
    """
    with source.text(newline="") as stream:
        walker = Walker(source, stream)
        yield from _parts(walker, (), opened)
        if walker.peek():
            raise source.error("there is more text after the end of the JSON.")


def _parts(walker: Walker, path: JsonPath, opened: Collection[JsonPath]) -> Parts:
    pattern = tuple(EACH if isinstance(step, int) else step for step in path)
    if pattern not in opened or walker.peek() not in ("{", "["):
        yield path, walker.value(path, checked=True)
        return
    for step in walker.members(path):
        yield from _parts(walker, (*path, step), opened)


def opening(source: Source) -> Shape | None:
    """The file's first value as far as it goes, and of an array only the first element.

    Strings keep their escapes, and every other scalar is None. None is also the answer for a file
    that is not JSON, or that starts with a row of a plain table.
    """
    if source.head.lstrip()[:1] not in ("{", "["):
        return None
    with source.quiet().text(newline="") as stream:
        shape = _outline(stream.read(_OPENING_CHARACTERS))
    match shape:
        case [{"promptIdx": _}]:
            pass
        case {"id": _, "prompt": str() | list() | None} | [{"id": _, "prompt": _}]:
            return None
    return shape


def _outline(text: str) -> Shape | None:
    top: list[Any] = []
    holders: list[Shape] = [top]
    key = ""
    for token in islice(_TOKEN.finditer(text), _OPENING_TOKENS):
        if token[2]:
            key = token[1]
        elif token[0] in ("]", "}"):
            holders.pop()
            if len(holders) < 2 or (len(holders) == 2 and isinstance(top[0], list)):
                break
        else:
            value: Any = {} if token[0] == "{" else [] if token[0] == "[" else token[1]
            if isinstance(holder := holders[-1], dict):
                holder[key] = value
            else:
                holder.append(value)
            if isinstance(value, dict | list):
                holders.append(value)
    return top[0] if top and isinstance(top[0], dict | list) else None

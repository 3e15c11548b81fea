"""Streams a harness's JSON, and checks each value as a reader takes it.

The standard decoder parses it, since Inspect writes a bare NaN, which msgspec refuses.
"""

import re
from collections.abc import Collection, Generator, Iterator
from itertools import islice
from typing import Annotated, Any, cast

import msgspec

from annotator.domain.conversations import read_messages
from annotator.domain.errors import InputError
from annotator.domain.model import Turn
from annotator.domain.values import shown, spelled
from annotator.files import limits
from annotator.files.source import Source
from annotator.files.tables import jsonl
from annotator.files.tables.jsonl import JsonPath, Walker

_WholeNumber = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]

Parts = Generator[tuple[JsonPath, Any], None, None]
EACH = -1
Shape = dict[str, Any] | list[Any]
_OPENING_CHARACTERS = 1 << 20
_OPENING_TOKENS = 20_000
_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)(?:"|\\?\Z)\s*(:?)|[][{}]|[^][{}",:\s]+', re.DOTALL)


class Record:
    """A JSON object whose values are checked as they are taken. An error names file and place.

    A key that is missing or null gives None, or an empty list or record. Keys that no reader takes
    are never checked, because tools change them from one version to the next.
    """

    def __init__(self, source: Source, place: str, value: object, path: str = "") -> None:
        self.source = source
        self.place = place
        self._path = path
        if not isinstance(value, dict):
            raise self._misfit("", "an object", value)
        self.values: dict[str, Any] = value

    def __bool__(self) -> bool:
        return bool(self.values)

    def get(self, key: str) -> Any:
        return self.values.get(key)

    def text(self, key: str) -> str | None:
        return cast("str | None", self._checked(key, str, "text"))

    def whole(self, key: str) -> int | None:
        return cast("int | None", self._checked(key, _WholeNumber, "a whole number from 0 up"))

    def name(self, key: str) -> str:
        """Return an id or a name, which must be there."""
        wanted = "text or a whole number"
        value = self._checked(key, str | int, wanted)
        if value is None or not str(value).strip():
            raise self._misfit(key, wanted, value)
        return str(value).strip()

    def sequence(self, key: str) -> list[Any]:
        return self._checked(key, list, "a list") or []

    def record(self, key: str) -> "Record":
        value = self.get(key)
        return Record(self.source, self.place, {} if value is None else value, self._below(key))

    def free_record(self, key: str) -> "Record":
        """Return the object under a key where a tool allows anything, or else an empty one."""
        value = self.get(key)
        return Record(self.source, self.place, value if isinstance(value, dict) else {}, key)

    def records(self, key: str) -> Iterator["Record"]:
        for at, value in enumerate(self.sequence(key)):
            yield Record(self.source, self.place, value, f"{self._below(key)}[{at}]")

    def scalars(self) -> dict[str, Any]:
        return {
            key: value for key, value in self.values.items() if isinstance(value, str | int | float)
        }

    def without(self, *read: str) -> dict[str, Any]:
        """Return the keys that the reader does not know, to be kept as metadata."""
        return {key: value for key, value in self.values.items() if key not in read}

    def conversation(self, messages: object) -> tuple[Turn, ...]:
        if (turns := read_messages(messages)) is None:
            raise self.error("a message lacks its role or its content.")
        return turns

    def error(self, cause: str) -> InputError:
        return self.source.error(cause, self.place)

    def _checked(self, key: str, wanted: Any, described: str) -> Any:
        value = self.get(key)
        if value is None or type(value) is wanted:
            return value
        try:
            # It is not strict, since a file that has been through pandas or R may have 1.0 for 1.
            return msgspec.convert(value, wanted, strict=False)
        except (msgspec.ValidationError, UnicodeError):
            raise self._misfit(key, described, value) from None

    def _below(self, key: str) -> str:
        return ".".join(filter(None, (self._path, key)))

    def _misfit(self, key: str, wanted: str, value: object) -> InputError:
        subject = shown(path) if (path := self._below(key)) else "this"
        return self.error(f"{subject} should be {wanted}, but is {shown(spelled(value))}.")


def lines(source: Source) -> Iterator[Record]:
    """Yield each line of a log in JSON Lines, whose last line may be cut short."""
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
    """Yield each value of a document with its path, without holding the whole in memory.

    The objects and lists at the paths in `opened` are given part by part. In those paths, `EACH`
    stands for any position in a list.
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
    """Return the start of the file's first value, by which its harness is recognised.

    An array keeps only its first element, strings keep their escapes, and other scalars are None. A
    file that is not JSON, or that starts with a row of a plain table, gives None.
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

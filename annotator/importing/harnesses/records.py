"""A JSON object whose every value is checked as it is taken, so that no misfit goes unnoticed."""

from collections.abc import Iterator
from typing import Any, TypeVar

from annotator.domain.conversations import turns
from annotator.domain.errors import InputError
from annotator.domain.model import Turn
from annotator.domain.values import shown, spelled
from annotator.files.source import Source

_Value = TypeVar("_Value")


class Record:
    """A key that is missing or null gives None, or an empty list or record."""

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
        return self._typed(key, str, "text")

    def whole(self, key: str) -> int | None:
        value = _as_whole(self.get(key))
        if value is not None and type(value) is not int:
            raise self._misfit(key, "a whole number", value)
        if value is not None and not 0 <= value < 2**31:
            raise self._misfit(key, "a count", value)
        return value

    def name(self, key: str) -> str:
        """An id, which must be there."""
        if type(value := _as_whole(self.get(key))) not in (str, int) or not str(value).strip():
            raise self._misfit(key, "text or a whole number", value)
        return str(value).strip()

    def sequence(self, key: str) -> list[Any]:
        return self._typed(key, list, "a list") or []

    def record(self, key: str) -> "Record":
        value = self.get(key)
        return Record(self.source, self.place, {} if value is None else value, self._below(key))

    def records(self, key: str) -> Iterator["Record"]:
        for at, value in enumerate(self.sequence(key)):
            yield Record(self.source, self.place, value, f"{self._below(key)}[{at}]")

    def scalars(self) -> dict[str, Any]:
        return {
            key: value for key, value in self.values.items() if isinstance(value, str | int | float)
        }

    def without(self, *read: str) -> dict[str, Any]:
        """The keys that a reader does not know, to be kept as metadata."""
        return {key: value for key, value in self.values.items() if key not in read}

    def conversation(self, messages: str) -> tuple[Turn, ...]:
        found = turns(messages)
        if found is None:
            raise self.error("a message lacks its role or its content.")
        return found

    def error(self, cause: str) -> InputError:
        return self.source.error(cause, self.place)

    def _typed(self, key: str, wanted: type[_Value], described: str) -> _Value | None:
        value = self.get(key)
        if value is None or type(value) is wanted:
            return value
        raise self._misfit(key, described, value)

    def _below(self, key: str) -> str:
        return ".".join(filter(None, (self._path, key)))

    def _misfit(self, key: str, wanted: str, value: object) -> InputError:
        subject = shown(path) if (path := self._below(key)) else "this"
        return self.error(f"{subject} should be {wanted}, but is {shown(spelled(value))}.")


def _as_whole(value: Any) -> Any:
    """A file that has been through pandas or R may have 1.0 for 1."""
    return int(value) if isinstance(value, float) and value.is_integer() else value

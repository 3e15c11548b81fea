"""Limits on what a file may hold. Each is far above real use, and stops a runaway file early."""

import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TextIO

FIELD_CHARACTERS = 16_000_000
RECORD_CHARACTERS = 128_000_000
COLUMNS = 100_000
NESTING = 100
IMAGE_BYTES = 10_000_000  # As a `data:` URI, this still fits in a field.
IMAGE_PIXELS = 25_000_000
# A compressed file may unpack to the larger of these.
UNPACKED_BYTES = 256_000_000
UNPACKED_RATIO = 250
# And to the larger of these in lines, since each line takes time even if it is blank.
UNPACKED_LINES = 2_000_000
LINES_PER_BYTE = 10


class OverLimit(Exception):
    """A limit was passed. `Source.explained` adds the file's name to the message."""


def long_field() -> OverLimit:
    return OverLimit(f"a field is longer than the limit of {FIELD_CHARACTERS:,} characters.")


def long_record() -> OverLimit:
    return OverLimit(f"a record is longer than the limit of {RECORD_CHARACTERS:,} characters.")


def deep_nesting() -> OverLimit:
    return OverLimit(f"the JSON is nested too deeply: the limit is {NESTING} levels.")


def wide_row() -> OverLimit:
    return OverLimit(f"a row has more than the limit of {COLUMNS:,} cells or keys.")


def check_width(cells: int) -> None:
    if cells > COLUMNS:
        raise wide_row()


def check_fields(cells: Iterable[str | None]) -> None:
    if max(map(len, filter(None, cells)), default=0) > FIELD_CHARACTERS:
        raise long_field()


def check_nesting(value: object) -> None:
    level = [value]
    for _ in range(NESTING + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        level = [
            inner
            for each in holders
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    raise deep_nesting()


def check_unpacked(unpacked: int, packed: int) -> None:
    """Raise if the unpacked bytes are too many for a file of `packed` bytes on disk."""
    most = max(UNPACKED_BYTES, UNPACKED_RATIO * packed)
    if unpacked > most:
        raise OverLimit(
            f"it unpacks to more than {most // 10**6:,} MB, the limit for a file of its size. If "
            "you trust the file, import it uncompressed."
        )


def bounded(read: Callable[[int], bytes], packed: int) -> io.BufferedReader:
    """Return a stream of a decompressor's bytes, which raises when they pass the limits."""
    return io.BufferedReader(_Bounded(read, packed), 1 << 16)


class _Bounded(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes], packed: int) -> None:
        self._read = read
        self._packed = packed
        self._unpacked = self._lines = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        self._unpacked += len(data)
        check_unpacked(self._unpacked, self._packed)
        self._lines += data.count(b"\n") or data.count(b"\r")
        if self._lines > (most := max(UNPACKED_LINES, LINES_PER_BYTE * self._packed)):
            raise OverLimit(
                f"it unpacks to more than {most:,} lines, the limit for a file of its size. If "
                "you trust the file, import it uncompressed."
            )
        buffer[: len(data)] = data
        return len(data)


def lines(stream: TextIO) -> Iterator[str]:
    """Yield the stream's lines, but raise before one that has no end fills the memory."""
    most = RECORD_CHARACTERS
    for line in iter(partial(stream.readline, most), ""):
        if len(line) == most:
            raise long_record()
        yield line

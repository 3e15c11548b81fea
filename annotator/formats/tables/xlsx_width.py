"""A sheet's row with too many cells is refused as it is unpacked: openpyxl would parse it whole."""

import io
import re
from typing import IO, Any

from annotator.formats import limits
from annotator.formats.source import Source

_ROW = re.compile(rb"<(?:\w+:)?row\b([^<>]*)")
_NUMBER = re.compile(rb"""\sr=["'](\d{1,9})["']""")
_CELL = re.compile(rb"<(?:\w+:)?c[\s/>]")


class WidthChecked(io.RawIOBase):
    """A part of a workbook. Only reads that lie within one row are counted, so it counts low."""

    def __init__(self, source: Source, part: IO[bytes]) -> None:
        self._source = source
        self._part = part
        self._row: bytes | None = None  # The attributes of the last one that began.
        self._cells = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._part.read(len(buffer))
        if rows := _ROW.findall(data):
            self._row, self._cells = rows[-1], 0
        elif self._row is not None:
            self._cells += len(_CELL.findall(data))
            number = _NUMBER.search(self._row)
            with self._source.explained(f"row {int(number[1])}" if number else None):
                limits.check_width(self._cells)
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._part.close()
        super().close()

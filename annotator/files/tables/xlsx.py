"""Reads Excel workbooks as a person sees them, and writes them so that text stays whole."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from typing import IO, TYPE_CHECKING, Any

from annotator.domain.errors import AnnotatorError
from annotator.domain.safe_text import storable
from annotator.domain.values import listed
from annotator.files import limits, tables
from annotator.files.rows import InputTable, OutputTable, Rows, count_known, flat
from annotator.files.source import Source
from annotator.files.tables import grid

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

_ROW = re.compile(rb"<(?:\w+:)?row\b([^<>]*)")
_NUMBER = re.compile(rb"""\sr=["'](\d{1,9})["']""")
_CELL = re.compile(rb"<(?:\w+:)?c[\s/>]")

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_LONGEST_CELL = 32_767
_LAST_ROW = 1_048_576
CONTINUED = re.compile(r"continued:\d+:(.+)", re.DOTALL)
# Excel holds 32,767 characters. A cell that full looks cut off, and is warned of on import.
_CELL_LIMIT = 32_000
# What XML cannot hold or would change, what looks like an escape already, and the start of a
# cell of nothing but spaces, which readers would trim away.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})|\A\s(?=\s*\Z)")


def read(source: Source) -> InputTable | None:
    if source.magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise source.error(
            "this is an old .xls workbook or Word document, or has a password. Save the table "
            "as .xlsx."
        )
    if not source.magic.startswith(b"PK\x03\x04"):
        return None
    return InputTable(source, "xlsx", _rows(source), typed=False)


def _rows(source: Source) -> Rows:
    with source.seekable() as stream, _explained(source):
        sheet = _table_sheet(source, _workbook(source, stream))
        full = []
        for row in grid.rows(source, _records(source, sheet), ragged=True):
            limits.check_fields(row.values)
            if any(cell and len(cell) == _LONGEST_CELL for cell in row.values):
                full.append(row.place)
            yield row
        if full:
            source.warn(
                f"Excel may have cut a text short in {listed(full, 3)}, as it is as long as a "
                "cell can hold."
            )


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except (AnnotatorError, limits.OverLimit):
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part happens to raise.
        cause = f"this workbook is damaged or cut short ({str(error)[:100]})."
        raise source.error(cause) from None


def _workbook(source: Source, stream: IO[bytes]) -> Any:
    from openpyxl.reader.excel import ExcelReader

    reader: Any = ExcelReader(stream, read_only=True, data_only=True, keep_links=False)
    members = reader.archive.infolist()
    # zipfile gives no more of a member than its stated size.
    limits.check_unpacked(sum(each.file_size for each in members), source.size())
    tables.refuse_documents(source, tuple(reader.valid_files))
    if "[Content_Types].xml" not in reader.valid_files:
        raise source.error("this is a zip archive, but not an xlsx workbook. Unpack or convert it.")
    # openpyxl's own reading deletes "x005F_" from text, after which escapes cannot be undone.
    reader.read_strings = lambda: reader.shared_strings.extend(_shared_strings(reader))
    open_part = reader.archive.open
    reader.archive.open = lambda *part: _WidthChecked(source, open_part(*part))
    with warnings.catch_warnings(action="ignore"):
        reader.read()
    return reader.wb


class _WidthChecked(io.RawIOBase):
    """A part of a workbook that refuses a row with too many cells, before openpyxl parses it.

    Only reads that lie within one row are counted, so the count may be low.
    """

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


def _shared_strings(reader: Any) -> Iterator[str]:
    from openpyxl.cell.text import Text
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    if part := reader.package.find(SHARED_STRINGS):
        with reader.archive.open(part.PartName[1:]) as stream:
            for _, node in iterparse(stream):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    text: Any = Text.from_tree(node)
                    yield text.content
                    node.clear()


def _table_sheet(source: Source, workbook: Any) -> Any:
    headers = {}
    for sheet in workbook.worksheets:
        if first := grid.start(_records(source, sheet)) if sheet.sheet_state == "visible" else []:
            headers[sheet.title] = first[grid.header_position(first)][1]
    # One column is a note, unless the workbook has nothing wider, as with a list of verdicts.
    wide = [title for title, header in headers.items() if grid.filled(header) > 1]
    known = {title: count_known(headers[title]) for title in wide or headers}
    if not known:
        raise source.error("no sheet of this workbook holds a table.")
    source.sheets.update(known)
    # Notes and summaries are tables too, but their headers name none of our fields.
    likely = [title for title, count in known.items() if count > 1]
    return workbook[grid.chosen(source, "sheet", likely)]


def _records(source: Source, sheet: Any) -> Iterator[grid.NumberedRow]:
    # Some programs state a wrong size, which would cut the table off.
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > _LAST_ROW:
            raise ValueError("it has more rows than Excel allows")
        if len(cells) > limits.COLUMNS:
            raise source.error(str(limits.wide_row()), f"row {number}")
        texts = [_shown(cell) for cell in cells]
        while texts and not texts[-1]:
            texts.pop()
        yield number, texts


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _unescaped(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)


def _number(value: float, style: str) -> str:
    """Return a number as text, unrounded: 0.46 shown as 0.5 must not cross a threshold."""
    if style.endswith("%"):
        return f"{value * 100:.15g}%"
    if value % 1 == 0 and abs(value) < 1e21:
        return str(int(value)).zfill(len(style) if set(style) == {"0"} else 0)
    # Excel keeps 15 digits, and stores 0.1 + 0.2 with more.
    return f"{value:.15g}"


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return storable(units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))


def write_xlsx(table: OutputTable, output: IO[bytes]) -> None:
    """Write a workbook. Text too long for a cell goes on in `continued:2:NAME` and so on."""
    columns = dict.fromkeys(table.columns)
    rows = []
    for row in table.rows:
        cells = {name: flat(value) for name, value in row.items()}
        for name in table.columns:
            if isinstance(text := cells.get(name), str) and text:
                for number, piece in enumerate(pieces(text), 1):
                    column = name if number == 1 else f"continued:{number}:{name}"
                    columns[column], cells[column] = None, piece
        rows.append(cells)
    book, page = new_workbook("Validated set")
    fill(page, [columns, *(map(cells.get, columns) for cells in rows)])
    page.freeze_panes = "A2"
    book.save(output)


def new_workbook(title: str) -> tuple["Workbook", "Worksheet"]:
    from openpyxl import Workbook

    book = Workbook()
    book.properties.creator = "annotator"
    page = book.worksheets[0]
    page.title = title
    return book, page


def fill(page: "Worksheet", rows: Iterable[Iterable[object]]) -> None:
    """Write the rows on a sheet. Each text must fit a cell, as those from `pieces` do."""
    for down, row in enumerate(rows, 1):
        for across, value in enumerate(row, 1):
            if isinstance(value, int | float):
                page.cell(down, across, value)
            elif value:
                cell = page.cell(down, across, _escaped(str(value)))
                # openpyxl takes "=1" for a formula, and so would Excel once the cell is edited.
                cell.data_type, cell.quotePrefix = "s", True


def pieces(text: str) -> Iterator[str]:
    """Yield the text in parts that each fit a cell."""
    start = 0
    while start < len(text):
        size = _CELL_LIMIT
        # Excel counts an emoji as two, and openpyxl cuts at the limit after escapes.
        while (needed := _stored_size(text[start : start + size])) > _CELL_LIMIT:
            size = min(size, len(text) - start) * _CELL_LIMIT // needed
        yield text[start : start + size]
        start += size


def _stored_size(text: str) -> int:
    return len(_escaped(text).encode("utf-16-le")) // 2


def _escaped(text: str) -> str:
    return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)

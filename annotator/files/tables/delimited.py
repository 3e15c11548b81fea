"""Reads and writes CSV and its kin."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import IO

import numpy as np
from numpy.typing import NDArray

from annotator.files import limits
from annotator.files.rows import InputTable, OutputTable, Rows, count_known, flat
from annotator.files.source import Source
from annotator.files.tables import grid

# No row longer than two blocks is read here, so none can pass the limit on a field.
BLOCK_BYTES = 1 << 21
_QUOTE, _CR, _LF = b'"\r\n'

_SEPARATORS = ",\t;|"
_HINT = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*[\r\n]', re.IGNORECASE)
# Cells that already start with quotes get one more, or `unguard` could not tell them apart.
# Some spreadsheets trim a cell first, and some take the full-width signs too.
_RISKY = re.compile(r"['\s\x00-\x1f]*[=+\-@＝＋－＠]|'*[\t\r]")
_SPECIAL = re.compile(r'[",\r\n]')
_NUMERIC = re.compile(r"(?!(?:0|[1-9][0-9]{0,10})\Z)[0-9]+(?:[-.,:/eE][0-9]+)*")


def read(source: Source) -> InputTable:
    return InputTable(source, "csv", _rows(source), typed=False)


def _rows(source: Source) -> Rows:
    with closing(_records(source)) as records:
        yield from grid.rows(source, records)


def _records(source: Source) -> Generator[grid.NumberedRow, None, None]:
    csv.field_size_limit(limits.FIELD_CHARACTERS)
    hint = _HINT.match(source.head)
    head = source.head[hint.end() if hint else 0 :]
    separator = hint[1] if hint else max(_SEPARATORS, key=lambda mark: _fit(head, mark))
    is_spaced = _is_spaced(head, separator)
    # Both leave line ends as they are, but looking for \n alone is several times as fast.
    newline = "" if re.match(r"[^\r\n]*\r+[^\r\n]", head.lstrip()) else "\n"
    with source.text(newline=newline) as stream:
        number = 0
        if not hint and not is_spaced and source.encoding in ("utf-8", "utf-8-sig"):
            with suppress(Untidy), source.binary() as binary:
                for number, cells in enumerate(tidy_rows(binary, separator), 1):
                    yield number, cells
                return
        done, number = number, 0
        if hint:
            stream.readline()
        # Without `strict`, an unclosed quote swallows the rows after it in silence.
        records: Iterator[list[str]] = csv.reader(
            limits.lines(stream), delimiter=separator, skipinitialspace=is_spaced, strict=True
        )
        try:
            for number, cells in enumerate(records, 1):
                if len(cells) > limits.COLUMNS:
                    raise source.error(str(limits.wide_row()), f"row {number}")
                if number > done:
                    yield number, cells
        except csv.Error as error:
            raise source.error(_cause(str(error)), f"row {number + 1}") from None


def _cause(error: str) -> str:
    if "field limit" in error:
        return f"{limits.long_field()} A quote may not be closed."
    if "new-line" in error:
        return "a cell holds a line break, but is not in double quotes."
    return "a quote is not closed, or a quote inside a cell is not doubled."


def _start(head: str, separator: str) -> list[grid.NumberedRow]:
    with suppress(csv.Error):
        return grid.start(enumerate(csv.reader(io.StringIO(head, newline=""), delimiter=separator)))
    return []


def _fit(head: str, separator: str) -> tuple[int, int, int]:
    """Score a separator. The right one shows names that we know, or rows of one width."""
    first = [cells for _, cells in _start(head, separator) if len(cells) > 1]
    if not first:
        return 0, 0, 0
    ((width, rows),) = Counter(map(len, first)).most_common(1)
    known = max(map(count_known, first))
    return known if known > 1 else 0, rows, width


def _is_spaced(head: str, separator: str) -> bool:
    """Return whether the file was typed as `a, b, c`. If not, a leading space is text."""
    if not (first := _start(head, separator)):
        return False
    header, *body = [cells for _, cells in first[grid.header_position(first) :]]
    # A cell that needs its quotes may have no space before them.
    plain = [cell for row in body[:1] for cell in row[1:] if not {*cell} & {separator, *'"\r\n'}]
    return all(cell.startswith(" ") for cell in [*header[1:], *plain[:1]])


class Untidy(Exception):
    """Arrow cannot be trusted with the rest of the file. The rows given so far are right."""


def tidy_rows(stream: IO[bytes], separator: str) -> Iterator[list[str]]:
    """Yield rows for as long as they have one width, and have quotes only around cells.

    Arrow parses three times as fast as `csv`, but passes misplaced quotes in silence. So it gets
    only blocks that are known to be tidy, and `csv` reads and explains the rest.
    """
    import pyarrow as pa
    from pyarrow import csv

    options = (
        csv.ReadOptions(
            use_threads=False, autogenerate_column_names=True, block_size=4 * BLOCK_BYTES
        ),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        csv.ConvertOptions(default_column_type=pa.string()),
    )
    for block, count in _blocks(stream, ord(separator)):
        try:
            table = csv.read_csv(pa.py_buffer(block), *options)
        except pa.ArrowInvalid:
            raise Untidy from None
        # Arrow drops blank lines, which would put the rows' numbers out.
        if table.num_rows != count:
            raise Untidy
        for batch in table.to_batches(100):
            yield from map(list, zip(*(each.to_pylist() for each in batch.columns), strict=True))


def _blocks(stream: IO[bytes], separator: int) -> Iterator[tuple[bytes, int]]:
    """Yield blocks of whole rows, each with its number of rows."""
    rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while (more := stream.read(BLOCK_BYTES)) or rest:
        data = rest + (more or b"\n")
        ends = _row_ends(data, separator)
        # Arrow would take a byte-order mark off the start of any block.
        if not ends or data.startswith(codecs.BOM_UTF8):
            raise Untidy
        # Arrow is slow to make many columns, and takes their number from the first row.
        if data.count(separator, 0, ends[0]) >= limits.COLUMNS:
            raise Untidy
        yield data[: ends[-1] + 1], len(ends)
        rest = data[ends[-1] + 1 :]


def _row_ends(data: bytes, separator: int) -> list[int]:
    """Return the positions of the line feeds outside quotes, or none if the data is untidy."""
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)

    def outside_quotes(code: int) -> NDArray[np.intp]:
        places = np.flatnonzero(codes == code)
        return np.compress(np.searchsorted(quotes, places) % 2 == 0, places)

    ends, returns = outside_quotes(_LF), outside_quotes(_CR)
    if not len(ends):
        return []
    quotes, returns = quotes[quotes < ends[-1]], returns[returns < ends[-1]]
    opening, closing = quotes[::2], quotes[1::2]
    # A doubled quote inside a cell reads as one that closes and one that opens.
    beside = np.concatenate([codes[opening[opening > 0] - 1], codes[closing + 1]])
    is_edge = (beside == separator) | (beside == _QUOTE) | (beside == _LF) | (beside == _CR)
    return ends.tolist() if is_edge.all() and (codes[returns + 1] == _LF).all() else []


def write_csv(table: OutputTable, output: IO[bytes]) -> None:
    write_csv_row(table.columns, output)
    for row in table.rows:
        write_csv_row(map(row.get, table.columns), output)


def write_csv_row(cells: Iterable[object], output: IO[bytes], *, quoted: bool = False) -> None:
    line = ",".join(_csv_cell(cell, quoted) for cell in cells)
    output.write(f"{line}\r\n".encode())


def _csv_cell(value: object, quoted: bool) -> str:
    if isinstance(value, bool):
        text = "true" if value else "false"
    elif isinstance(value, str):
        # LibreOffice can be told that a quoted cell is text. `csv.writer` cannot quote just one.
        text, quoted = guard(value), quoted or looks_numeric(value)
    else:
        text = "" if value is None else str(flat(value))
    return '"' + text.replace('"', '""') + '"' if quoted or _SPECIAL.search(text) else text


def looks_numeric(text: str) -> bool:
    """Return whether a spreadsheet may take the text for a number or a date, and rewrite it."""
    return bool(_NUMERIC.fullmatch(text))


def guard(text: str) -> str:
    """Return the text with a quote before it if a spreadsheet would run it as a formula."""
    return f"'{text}" if _RISKY.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _RISKY.match(text) else text

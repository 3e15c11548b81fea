"""The quick way through a tidy CSV file: UTF-8, rows of one width, and quotes only around cells.

Arrow parses it three times as fast as `csv`, but passes misplaced quotes in silence. So it is given
only blocks that are known to be tidy, and `csv` reads and explains whatever is not.
"""

import codecs
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from annotator.formats import limits

# No row longer than two blocks is read here, so none can pass the limit on a field.
BLOCK_BYTES = 1 << 21
_QUOTE, _CR, _LF = b'"\r\n'


class Untidy(Exception):
    """The rows given so far are right. The rest are left to the caller."""


def rows(stream: IO[bytes], separator: str) -> Iterator[list[str]]:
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
    """Whole rows, and how many they are."""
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
    """Where the line feeds outside quotes are; none, if a quote or line break is out of place."""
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

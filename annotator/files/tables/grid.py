"""Chooses a sheet, finds its header, and turns its cells into rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from annotator.domain.notices import Notice, option
from annotator.domain.values import folded, listed, quantity, shown
from annotator.files.rows import Row, Rows, count_known, repeated
from annotator.files.source import Source

_LOOKAHEAD = 30
_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}

NumberedRow = tuple[int, list[str]]  # A row's number, and its cells.


def rows(source: Source, records: Iterator[NumberedRow], *, ragged: bool = False) -> Rows:
    """Yield the rows below the header. If `ragged`, each ends at its last filled cell."""
    first = start(records)
    if not first:
        return
    at = header_position(first)
    if at:
        title = " ".join(first[0][1]).strip()
        source.warn(
            f"the header is row {first[at][0]}. The text above it is left out: {shown(title)}."
        )
    layout = _Header(source, first[at], first[at + 1 :], ragged=ragged)
    header, columns, width = layout.header, layout.columns, layout.plain_width
    for number, cells in _without_totals(source, chain(first[at + 1 :], records)):
        # Files joined end to end repeat their header, each perhaps with a byte-order mark.
        lead = cells[0] if cells else ""
        if lead.removeprefix("\ufeff") == header[0] and cells[1:] == header[1:]:
            continue
        if not lead.strip() and not filled(cells):
            continue
        if len(cells) == width:
            yield Row(f"row {number}", columns, cells)
        else:
            yield layout.fit(f"row {number}", cells)


def chosen(source: Source, noun: str, likely: Sequence[str]) -> str:
    """Return which of `source.sheets` to read. `likely` leaves out notes and settings."""
    every = list(source.sheets)
    if (named := source.sheet) is not None:
        if alike := [name for name in every if folded(name) == folded(named)]:
            return named if named in alike else alike[0]
        cause = f"no {noun} {shown(named)} holds a table. These do: {listed(every)}."
    elif len(candidates := likely or every) > 1:
        cause = f"several {noun}s hold a table: {listed(candidates)}."
    else:
        if others := [name for name in every if name != candidates[0]]:
            source.warn(
                Notice(
                    "sheets_left_out",
                    "read the {noun} {read}, and left out {others}. To read another, name it with "
                    "{fix}.",
                    noun=noun,
                    read=listed(candidates),
                    others=listed(others),
                    fix=option("sheet"),
                )
            )
        return candidates[0]
    template = "{cause} Name the one to read with {fix}."
    raise source.error(
        Notice("sheet_not_chosen", template, cause=cause, names=tuple(every), fix=option("sheet"))
    )


def start(records: Iterable[NumberedRow]) -> list[NumberedRow]:
    """Return the first rows that are not blank."""
    return list(islice((record for record in records if filled(record[1])), _LOOKAHEAD))


def header_position(first: Sequence[NumberedRow]) -> int:
    """Return which row is the header. Titles are narrower, so it is wider than all above it."""
    widths = [filled(cells) for _, cells in first]
    wider = [at for at, width in enumerate(widths) if width > max(widths[:at], default=0)]
    best = max(wider, key=lambda at: count_known(first[at][1]))
    if count_known(first[best][1]) >= 2:
        return best
    return next(at for at in wider if 2 * widths[at] > max(widths))


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _without_totals(source: Source, records: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
    """Leave out any last rows that hold a word such as Total, and otherwise only numbers."""
    held: list[NumberedRow] = []
    for record in records:
        cells = record[1]
        if cells and cells[0].lower().rstrip(": ") in _TOTALS and all(map(_is_sum, cells[1:])):
            held.append(record)
        elif not held:
            yield record
        elif filled(cells):
            yield from (*held, record)
            held.clear()
    for number, cells in held:
        source.warn(f"row {number} is left out, as it reads as a total: {shown(cells[0])}.")


def _is_sum(cell: str) -> bool:
    return not cell.strip() or quantity(cell) is not None


class _Header:
    """A table's header, which gives each cell of a row its column."""

    def __init__(
        self, source: Source, header: NumberedRow, body: Sequence[NumberedRow], *, ragged: bool
    ) -> None:
        self._source = source
        self._ragged = ragged
        number, self.header = header
        self._names = [cell.strip() for cell in self.header]
        self._width = len(self.header)
        # A separator may end every row but the header, or the header alone.
        if len(widths := {len(cells) for _, cells in body}) == 1:
            shared = min(self._width, *widths)
            if not any(filled(cells[shared:]) for _, cells in (header, *body)):
                self._width = widths.pop()
        for at, name in enumerate(self._names):
            if not name and any(filled(cells[at : at + 1]) for _, cells in body):
                self._names[at] = f"column {at + 1}"
        self.columns = tuple(filter(None, self._names))
        if twice := repeated(self.columns):
            cause = f"two columns are named {twice!r}. Rename or remove one."
            raise source.error(cause, f"row {number}")
        self._named = [at for at, name in enumerate(self._names) if name]
        # Rows of this many cells need no fitting.
        self.plain_width = self._width if len(self.columns) == self._width == len(header[1]) else -1

    def fit(self, place: str, cells: list[str]) -> Row:
        if self._ragged:
            cells = cells + [""] * (self._width - len(cells))
        elif len(cells) not in (self._width, len(self.header)):
            raise self._source.error(
                f"the row has {len(cells)} cells, but the header has {len(self.header)} "
                f"({listed(self.columns)}). Text that holds a separator or a line break must be "
                "in double quotes. If it is the last row, the file may be cut short.",
                place,
            )
        names = self._names
        unnamed = [
            at for at, cell in enumerate(cells) if cell.strip() and not "".join(names[at : at + 1])
        ]
        if unnamed and not self._ragged and unnamed[-1] >= len(names):
            raise self._source.error(
                f"the cell {shown(cells[-1])} is to the right of the header's last column.", place
            )
        columns = self.columns
        if unnamed:
            columns += tuple(f"column {at + 1}" for at in unnamed)
        return Row(place, columns, [cells[at] for at in (*self._named, *unnamed)])

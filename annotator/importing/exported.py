"""Reads our own exports back. Only their cells are known to be guarded against formulas."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple, get_args

from annotator.domain import values
from annotator.domain.errors import InputError
from annotator.domain.model import DEFAULT_RUN, LEAD, Kind, Split
from annotator.domain.notices import Notice, option
from annotator.domain.settings import Settings
from annotator.domain.values import folded
from annotator.exporting.columns import (
    FINAL_OWN,
    FINDINGS,
    LABEL_COLUMNS,
    LABEL_FIELDS,
    RATER_COLUMN,
    SPLIT,
    is_finding,
    unwrapped,
)
from annotator.exporting.handover import (
    DESIGN,
    MOST_WEIGHT,
    SETTINGS,
    PlaceInSample,
    SampleDesign,
    read_design,
    read_settings,
)
from annotator.files import tables
from annotator.files.rows import CellValue, InputTable, Nested, Rows
from annotator.files.source import Source
from annotator.files.tables.delimited import unguard
from annotator.files.tables.xlsx import CONTINUED
from annotator.importing.labels import argilla, label_studio, worksheet
from annotator.importing.labels.entries import as_row

VALIDATED_SET = "validated set"
_TELLING = {"settled", "stratum", "weight", "text_form"}  # Any three mark a validated set.
_MISREAD_MARK = "\ufeff".encode().decode("cp1252")

_NamedCells = dict[str, CellValue]


class HandedRow(NamedTuple):
    """What a row of a validated set says of the study that it came from."""

    run: str
    id: str
    kind: Kind | None
    stratum: str
    weight: float | None
    fails: bool | None
    settings: Settings | None
    place: PlaceInSample | None
    design: SampleDesign | None


def is_validated_set(source: Source) -> bool:
    columns = set(map(folded, tables.first_columns(source)))
    return len(columns & _TELLING) >= len(_TELLING) - 1 or DESIGN in columns


def has_weights(source: Source) -> bool:
    """Return whether this is a validated set, even one that has lost most of its columns."""
    if is_validated_set(source):
        return True
    if not tables.has_columns(source, "id", "weight", "fails"):
        return False
    try:
        return sum(row.weight or 0 for row in handed_rows(source.quiet())) > 0
    except InputError:
        return False  # The user's own column of that name.


def withholds_all_text(source: Source) -> bool:
    with closing((table := tables.read(source.quiet())).rows):
        return all(_text_form(record) == "withheld" for _, record in _records(table))


def read_validated_set(source: Source) -> InputTable | None:
    if not is_validated_set(source):
        return None
    if tables.first_columns(source)[0].startswith(_MISREAD_MARK):
        raise source.error(
            "a program saved this file in the wrong encoding, which breaks accented letters. "
            "Import the file as it was exported, or open it as UTF-8 before you edit it."
        )
    table = tables.read(source)
    # `text_form` says which prompts are conversations, so none is taken for one by its looks.
    return replace(
        table, format=VALIDATED_SET, rows=_item_rows(table), typed=True, omits_unrun=True
    )


def read_labels(source: Source) -> InputTable | None:
    """Read any export that holds labels: ours, or a labelling tool's."""
    if is_validated_set(source):
        table = tables.read(source)
        return replace(table, format=VALIDATED_SET, rows=_label_rows(table))
    if tuple(map(folded, tables.first_columns(source)))[: len(LABEL_COLUMNS)] != LABEL_COLUMNS:
        return worksheet.read(source) or label_studio.read(source) or argilla.read(source)
    table = tables.read(source)
    rows = (as_row(place, record) for place, record in _records(table))
    return replace(table, format="labels", rows=rows)


def handed_rows(source: Source) -> Generator[HandedRow, None, None]:
    with closing((table := tables.read(source)).rows):
        for place, record in _records(table):
            cells = {folded(name): (value or "").strip() for name, value in record.items()}
            said = {name: text for name, text in cells.items() if not values.is_blank(text)}
            weight = values.number(said.get("weight", ""))
            if "weight" in said and not 1 <= (weight or 0) <= MOST_WEIGHT:
                cause = f"a weight is a number from 1 up, not {values.shown(said['weight'])}."
                raise source.error(cause, place)
            yield HandedRow(
                cells.get("run") or DEFAULT_RUN,
                cells.get("id", ""),
                values.kind(cells.get("kind", "")),
                cells.get("stratum", ""),
                weight,
                values.boolean(cells.get("fails", "")),
                read_settings(source, place, said[SETTINGS]) if SETTINGS in said else None,
                *(read_design(source, place, said[DESIGN]) if DESIGN in said else (None, None)),
            )


def _records(table: InputTable) -> Iterator[tuple[str, _NamedCells]]:
    """Yield each row's place and cells, with formula guards removed and long texts rejoined."""
    restore = unguard if table.format == "csv" else lambda text: text
    for place, columns, cells in table.rows:
        record: _NamedCells = {}
        for column, value in zip(map(restore, columns), cells, strict=True):
            if continued := CONTINUED.fullmatch(column):
                if value:
                    record[continued[1]] = (record.get(continued[1]) or "") + restore(value)
            else:
                is_ours = folded(column) in FINDINGS or folded(column) in ("prompt", "response")
                record[folded(column) if is_ours else column] = value and restore(value)
        yield place, record


def _text_form(record: _NamedCells) -> str:
    return folded(record.get("text_form") or "")


def _item_rows(table: InputTable) -> Rows:
    """Yield a validated set's rows as those of an items file."""
    forms = set()
    for place, record in _records(table):
        forms.add(form := _text_form(record))
        if not values.is_blank(design := record.get(DESIGN) or ""):
            not_run = set(map(folded, read_design(table.source, place, design)[0].not_run))
            record = {
                k: v for k, v in record.items() if folded(k.rpartition(".")[0]) not in not_run
            }
        if form == "withheld":
            # Empty cells would pass for an empty prompt and response.
            record = {k: v for k, v in record.items() if k not in ("prompt", "response")}
        elif form == "conversation":
            record["prompt"] = Nested(record.get("prompt") or "")
        kept = {name: value for name, value in record.items() if not is_finding(name)}
        # Benchmarks have a `split` of their own, which is metadata.
        if kept.get(SPLIT) in get_args(Split):
            del kept[SPLIT]
        yield as_row(place, unwrapped(kept))
    if "withheld" in forms and len(forms) > 1:
        template = (
            "some items have text and some do not. Import the file with {no_text} first, and then "
            "again without it, to add the text that is there."
        )
        table.source.warn(Notice("some_text_withheld", template, no_text=option("no_text")))


def _label_rows(table: InputTable) -> Rows:
    """Yield a row for each rater's label on an item, and one for its ruling."""
    for place, record in _records(table):
        item = {name: value for name, value in record.items() if folded(name) in ("run", "id")}
        given: dict[str, _NamedCells] = {}
        for column, value in record.items():
            if found := RATER_COLUMN.fullmatch(column):
                given.setdefault(found[1], {})[folded(found[2])] = value
        for rater, cells in given.items():
            if any(cells[name] for name in cells.keys() - {"note", "blind", "simulated"}):
                yield as_row(place, {**item, "rater": rater, **cells})
        if folded(record.get("settled") or "") == "ruling":
            cells = {field: record.get(f"final_{field}") for field in LABEL_FIELDS}
            own = (name for name in record if name.startswith(FINAL_OWN))
            cells |= {name.removeprefix(FINAL_OWN): record[name] for name in own}
            yield as_row(place, {**item, "rater": LEAD, "ruling": "true", **cells})

"""Finds the column of each field.

The first of these decides: the user's mapping, a column with the field's own name, the file's
format, and a usual name such as `completion`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from annotator.domain import values
from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.model import QUESTIONS
from annotator.domain.notices import Notice, combined
from annotator.domain.safe_text import storable
from annotator.domain.values import folded, listed, plain, shown
from annotator.files import rows, tables
from annotator.files.fields import IMAGE, STEPS, Field, Owner
from annotator.files.rows import NAN, CellValue, Column, InputTable, Nested, Row
from annotator.importing.mapping.column_map import CHECKED, ColumnMap
from annotator.importing.mapping.translation import (
    AS_TURNS,
    AS_WRITTEN,
    WITH_ERRORS,
    Translation,
    ValueMap,
    keys_in,
    position_in,
    with_map,
)

_TEXTS = ("prompt", "response", "goal", "messages")
_NOT_TRANSLATED = (*_TEXTS, IMAGE, STEPS, "reasoning", "note")


class Found(NamedTuple):
    """A field's position in a row."""

    at: int
    column: Column


class Locator:
    """Finds the fields in each set of columns that one file has.

    Unless `strict`, a field that several columns may hold is left out rather than an error.
    """

    def __init__(self, table: InputTable, column_map: ColumnMap, *, strict: bool = True) -> None:
        self.assumed: dict[Field, str] = {}  # The columns taken for their usual names.
        self._table = table
        self._map = column_map
        self._strict = strict
        self._seen: dict[str, str] = {}  # Each column so far, by its folded name.
        self._mapped = dict(column_map.fields)
        self._translations: dict[Field, Translation] = {}

    def locate(self, row: Row) -> dict[Field, Found]:
        """Return where each field is, in rows that have this row's columns."""
        positions = {folded(name): at for at, name in enumerate(row.columns)}
        self._seen |= zip(positions, row.columns, strict=True)
        for name, own in self._table.extra.items():
            if folded(name) in positions:
                positions.setdefault(folded(own), positions[folded(name)])
                self._seen.setdefault(folded(own), own)
        self._split_off_steps()
        if not self._table.typed:
            self._check_columns()
        # The first offer for a field wins even if this row lacks its column: no falling back.
        chosen: dict[Field, tuple[Field, Column]] = {}
        for target, column in self._offers(row):
            chosen.setdefault(target.folded(), (target, column))
        if self._table.format in tables.FORMATS:
            self._assume(row, chosen)
        reasons = {folded(name): reason for name, reason in self._table.reasons.items()}
        for target, column in list(chosen.values()):
            if target.name in QUESTIONS and (reason := reasons.get(folded(column.name))):
                reasoning = Field("reasoning", target.owner)
                chosen.setdefault(reasoning.folded(), (reasoning, Column(reason)))
        return {
            target: Found(positions[folded(column.name)], column)
            for target, column in chosen.values()
            if folded(column.name) in positions
        }

    def check_map(self) -> None:
        """Look for mistakes in the mapping that only the whole file shows."""
        self._check_columns()
        for target, translation in self._translations.items():
            for value_map in translation.value_maps:
                self._check_values(target, value_map)

    def _check_values(self, target: Field, value_map: ValueMap) -> None:
        source, unmatched = self._table.source, value_map.unmatched()
        misses = value_map.near_misses()
        if misses and not self._map.fields[target].is_checked:
            cause = Notice(
                "value_not_listed",
                "the mapping gives {field} a meaning for {value}{absent}, but {taken} would get "
                "the meaning of *. List the file's values, each with the meaning that it has. A * "
                "in a value matches any text, as in {pattern}. If the mapping is right as it is, "
                "use {fix}.",
                absent=", which no row has" if misses[0][0] in unmatched else "",
                pattern=shown(f"{misses[0][0]}*"),
                field=target,
                value=shown(misses[0][0]),
                taken=listed(list(dict.fromkeys(shown(text) for _, text in misses)), 5),
                fix=with_map(f"{target}={self._map.fields[target].name}{CHECKED}"),
            )
            raise source.error(cause)
        if unmatched:
            source.warn(
                f"the mapping gives {target} a meaning for {', '.join(map(shown, unmatched))}, "
                "which no row has. Check the spelling, because every other value gets the "
                "meaning of *."
            )

    def spoken_of(self) -> set[str]:
        """Return the folded names of the columns that the user has mapped."""
        return set(map(folded, self._mapped_columns()))

    def missing(self, row: Row, wanted: Sequence[str], advice: str = "") -> InputError:
        """Return the error for a row that has no column for these fields."""
        cause = Notice(
            "missing_column",
            "there is no column for {fields}. The columns are: {columns}. Say which to use with "
            "{fix}.",
            fields=" or ".join(wanted),
            columns=listed(row.columns),
            fix=with_map(*(f"{name}=COLUMN" for name in wanted)),
        )
        return self._table.source.error(combined(cause, advice, between=""), row.place)

    def _check_columns(self) -> None:
        for name in self._mapped_columns():
            if folded(name) not in self._seen:
                raise self._table.source.error(
                    f"the mapping names the column {name.partition('|')[0]!r}, which is not there. "
                    f"The columns are: {listed(list(self._seen.values()))}."
                )

    def _split_off_steps(self) -> None:
        """Part each mapped name from its steps. A name may hold a |, so the longest one wins."""
        for target, column in self._mapped.items():
            name = column.name
            while "|" in name and folded(name) not in self._seen:
                name = name.rpartition("|")[0]
            if name == column.name or folded(name) not in self._seen:
                continue
            steps = column.name[len(name) + 1 :]
            if _is_step_for_text(target.name, steps):
                self._mapped[target] = Column(name.strip(), steps=steps)
                continue
            try:
                if target.name in _NOT_TRANSLATED:
                    raise ValueError("text is kept as it is, and cannot be translated.")
                is_verdict = target.owner is not None and target.owner.role == "judge"
                translation = Translation(target.name, steps, is_verdict=is_verdict)
                self._translations[target] = translation
            except ValueError as error:
                mapping = f"{target}={column.name}"
                raise AnnotatorError(f"In the mapping {mapping!r}, {error}") from None
            self._mapped[target] = Column(name.strip(), translation.apply, steps)

    def _offers(self, row: Row) -> Iterator[tuple[Field, Column]]:
        """Yield each column that may hold a field, the strongest claim first."""
        parse = self._map.vocabulary.parse
        by_format = {
            (target.name, folded(column.name)): (target, column)
            for name, column in self._table.fields.items()
            if (target := parse(name))
            and folded(column.name) not in map(folded, self._map.metadata)
        }
        for target, column in self._mapped.items():
            # Renaming a format's judge keeps the format's words for its answers.
            _, known = by_format.pop((target.name, folded(column.name)), (target, column))
            yield target, column if column.steps else known
        taken = [c.name for target, c in self._mapped.items() if not is_derived(target, c)]
        closed = set(map(folded, [*taken, *self._map.metadata, *self._table.undecided]))
        # An object called metadata holds no judge, even if it has a score.
        inside = tuple(f"{folded(name)}." for name in ("metadata", *self._table.extra))
        for name in row.columns:
            is_open = folded(name) not in closed and not folded(name).startswith(inside)
            if is_open and (own := parse(name)):
                yield own, Column(name)
        yield from by_format.values()

    def _assume(self, row: Row, chosen: dict[Field, tuple[Field, Column]]) -> None:
        """Add to `chosen` each missing field that just one column has a usual name for."""
        taken = self.spoken_of() | {folded(column.name) for _, column in chosen.values()}
        for name in rows.USUAL:
            if (target := self._map.vocabulary.parse(name)) is None:
                continue
            if target in chosen and target in self.assumed:
                raise self._several(row, name, [self.assumed[target], chosen[target][1].name])
            if target in chosen or (name in self._seen and name not in taken):
                continue
            found = dict.fromkeys([self.assumed[target]] if target in self.assumed else [])
            found |= dict.fromkeys(_usual(name, row, taken, chosen))
            if len(set(map(folded, found))) == 1:
                self.assumed[target] = column = next(iter(found))
                chosen[target] = (target, Column(column))
            elif found and self._strict:
                raise self._several(row, name, list(found))

    def _several(self, row: Row, name: str, columns: list[str]) -> InputError:
        cause = Notice(
            "several_columns",
            "several columns may hold the {field}: {columns}. Say which with {fix}.",
            field=name,
            columns=listed(columns),
            fix=combined(*(with_map(f"{name}={column}") for column in columns), between=" or "),
        )
        return self._table.source.error(cause, row.place)

    def _mapped_columns(self) -> list[str]:
        return [column.name for column in self._mapped.values()] + self._map.metadata


def is_derived(target: Field, column: Column) -> bool:
    """Return whether the kind is worked out from this column, which then keeps its own use."""
    return target.name == "kind" and bool(column.steps)


def _is_step_for_text(field: str, step: str) -> bool:
    """Return whether the step says how to take a text out of its cell."""
    if folded(step) == AS_TURNS:
        return field in ("prompt", "messages")
    if folded(step) == WITH_ERRORS or keys_in(step):
        return field == "response"
    return field in _TEXTS and (folded(step) == AS_WRITTEN or position_in(step) is not None)


def _usual(name: str, row: Row, taken: Collection[str], chosen: Collection[Field]) -> list[str]:
    """Return the row's free columns that have a usual name for this field."""
    usual = set(rows.USUAL[name])
    if Field("messages") in chosen:
        # Beside a conversation, these are the task and its reference answer.
        usual -= {*rows.USUAL["prompt"], "answer"}
    return [each for each in row.columns if plain(each) in usual and folded(each) not in taken]


def cell(row: Row, found: Found | None) -> str:
    """Return a short value such as an id, translated and without the spaces around it."""
    value = found and row.values[found.at]
    if not (found and value) or value is NAN:
        return ""
    # As text, [1] may well be an id.
    if value[0] == "[" and (type(value) is Nested or value.lstrip("[ ")[:1] in ("'", '"')):
        value = storable(values.bare(value))
    return found.column.translate(value).strip()


def prose(row: Row, found: Found | None) -> CellValue:
    """Return a note or a judge's reasoning, as it was written."""
    value = found and row.values[found.at]
    return storable(values.bare(value)) if type(value) is Nested else value


def owned(fields: Mapping[Field, Found]) -> dict[Owner, dict[str, Found]]:
    """Group the fields by their judge or person. The first spelling of a name stands for all."""
    spellings: dict[Owner | None, Owner] = {}
    grouped: dict[Owner, dict[str, Found]] = {}
    for target, found in fields.items():
        if target.owner:
            owner = spellings.setdefault(target.folded().owner, target.owner)
            grouped.setdefault(owner, {})[target.name] = found
    return grouped

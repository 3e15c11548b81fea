"""Looks at a file before it is imported, so that the Import page knows what to ask."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from annotator.domain.conversations import Outline, response_text, steps_in, turns
from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.model import OwnQuestion, Turn
from annotator.domain.notices import notice_in
from annotator.domain.transcript import written, written_out
from annotator.domain.values import folded, quantity
from annotator.files import tables
from annotator.files.fields import ITEMS, LABEL_QUESTIONS, STEPS, Field, Vocabulary, labels_with
from annotator.files.rows import (
    CellValue,
    Conversation,
    InputTable,
    Nested,
    Row,
    labels_advice,
    leaves,
)
from annotator.files.source import Source
from annotator.importing import catalog
from annotator.importing.mapping.column_map import ColumnMap
from annotator.importing.mapping.locator import Locator
from annotator.importing.mapping.texts import TextColumns
from annotator.importing.mapping.undecided import (
    MOST_KEPT,
    ColumnValues,
    UndecidedColumns,
    ValueCount,
)
from annotator.store.connection import reading
from annotator.store.questions import answerable

_ROWS_SHOWN = 5
_MOST_CODES = 3
_REASONS = re.compile("reason|explan|rationale|justif|comment", re.IGNORECASE)


@dataclass(frozen=True)
class Preview:
    """What a file holds, as it is read with no mapping."""

    format: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # The first few, to be read, with a cell for each column.
    fields: Mapping[str, str]  # The column of each field that needs no map.
    undecided: tuple[str, ...]  # Judges' columns whose meaning only the user can give.
    values: Mapping[str, Sequence[ValueCount]]  # Of each column that has few; commonest first.
    ends: Mapping[str, tuple[float, float]]  # The least and greatest number in each column.
    warnings: tuple[str, ...]

    def is_numeric(self, column: str) -> bool:
        """Return whether it holds measures, such as a probability, rather than a few codes."""
        if column not in self.values:
            return column in self.ends
        numbers = [n for each in self.values[column] if (n := quantity(each.value)) is not None]
        is_measure = len(numbers) > _MOST_CODES or not all(n.is_integer() for n in numbers)
        return is_measure and len(numbers) >= min(_MOST_CODES, len(self.values[column]) / 2)

    def has_text(self) -> bool:
        return "messages" in self.fields or self.fields.keys() >= {"prompt", "response"}

    def suggests_labels(self) -> bool:
        is_of_people = any(name.startswith("label:") for name in self.fields)
        has_answers = any(folded(name) in LABEL_QUESTIONS for name in self.columns)
        names_raters = bool(labels_advice(self.columns))
        return not self.has_text() and (
            names_raters or ((is_of_people or has_answers) and "id" in self.fields)
        )

    def suggests_only_verdicts(self) -> bool:
        """Return whether it has no text, not even sentences in a column that we do not know."""
        return not self.has_text() and not any(
            len(cell.split()) > 1
            for row in self.rows
            for name, cell in zip(self.columns, row, strict=True)
            if name not in (*self.fields.values(), *self.undecided) and not _REASONS.search(name)
        )


def preview(
    files: Sequence[Path],
    examples_from: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    companions: Sequence[Path] = (),
    prompts_from: str | None = None,
) -> Preview:
    """Read the first file that holds items. Examples come from the given columns, if any.

    All of it is read, since in a sorted file a value may first come on the last row.
    """
    sources = catalog.item_sources([Source.at(file, encoding, sheet) for file in files])
    if not sources:
        raise AnnotatorError("Name at least one file to import.")
    source = replace(sources[0], companions=(*sources[0].companions, *map(Source.at, companions)))
    with catalog.opened(source, catalog.ITEM_READERS) as table:
        return _surveyed(table, ITEMS, examples_from, prompts_from)


def labels_preview(
    file: Path, questions: Sequence[OwnQuestion], encoding: str | None, sheet: str | None
) -> Preview:
    with catalog.opened(Source.at(file, encoding, sheet), catalog.LABEL_READERS) as table:
        return _surveyed(table, labels_with([each.name for each in questions]), None, None)


def answerable_questions(path: Path) -> list[OwnQuestion]:
    with reading(path) as db:
        return list(answerable(db).values())


def is_export_of_labels(file: Path, encoding: str | None, sheet: str | None) -> bool:
    """Return whether this is an export of labels, by us or by a labelling tool."""
    source = Source.at(file, encoding, sheet)
    try:
        with catalog.opened(source, catalog.LABEL_READERS) as table:
            return table.format not in tables.FORMATS
    except InputError:
        return True  # It was read as a table before, so only such a reader can object.


def companions_among(files: Sequence[Path]) -> list[Path]:
    """Return the files that hold no items, and only explain another."""
    sources = []
    for file in files:
        # Such a file's own preview says what is wrong with it.
        with suppress(InputError):
            sources.append(Source.at(file))
    holding = [source.path for source in catalog.item_sources(sources)]
    return [source.path for source in sources if source.path not in holding]


def sheets(file: Path, encoding: str | None) -> tuple[str, ...]:
    """Return the names of the file's tables, if it is of a kind that can hold several."""
    try:
        # No table has this name, so the error lists those that there are.
        tables.first_columns(Source.at(file, encoding, sheet="\0"))
    except InputError as error:
        if unchosen := notice_in(error.message, "sheet_not_chosen"):
            return tuple(unchosen.facts["names"])
    return ()


def _surveyed(
    table: InputTable, vocabulary: Vocabulary, examples_from: str | None, prompts_from: str | None
) -> Preview:
    survey = _Survey(table, vocabulary, examples_from, prompts_from)
    for row in table.rows:
        survey.add(row)
    if not survey.first:
        raise table.source.error("the file has no rows.")
    values, fields = survey.values, survey.fields
    has_judge = any(f.owner and f.owner.role == "judge" and f.name != "reasoning" for f in fields)
    seems_a_judges = partial(UndecidedColumns(table).seems_a_judges, has_judge=has_judge)
    return Preview(
        table.format,
        tuple(values),
        tuple(tuple(cells.get(name, "") for name in values) for cells in survey.first),
        {str(field): name for field, name in fields.items()},
        tuple(name for name in survey.unused if values[name] and seems_a_judges(name)),
        {name: found.counted() for name, found in values.items() if 0 < len(found) < MOST_KEPT},
        {name: found.ends for name, found in values.items() if found.ends},
        tuple(table.source.warnings),
    )


class _Survey:
    """Gathers a file's first rows, its fields, and the values of each column."""

    def __init__(
        self,
        table: InputTable,
        vocabulary: Vocabulary,
        examples_from: str | None,
        prompts_from: str | None,
    ) -> None:
        self.first: list[dict[str, str]] = []
        self.fields: dict[Field, str] = {}
        self.unused: dict[str, int] = {}
        self.values: dict[str, ColumnValues] = defaultdict(ColumnValues)
        self._table = table
        self._examples_from = examples_from
        self._prompts_from = prompts_from
        self._locator = Locator(table, ColumnMap(vocabulary), strict=False)
        self._texts: dict[tuple[str, ...], TextColumns] = {}

    def add(self, row: Row) -> None:
        cells = dict(zip(row.columns, row.values, strict=True))
        text = self._texts.get(row.columns) or self._locate(row)
        if len(self.first) < _ROWS_SHOWN:
            self.first.append({name: _readable(cell) for name, cell in cells.items()})
            # A cell's text is only an outline of any turns and tool calls.
            has_turns = any(isinstance(cell, Conversation | Outline) for cell in row.values)
            if (has_turns or cells.get(STEPS)) and cells.get("prompt"):
                with suppress(InputError):
                    prompt, said, *_ = written_out(text.read(row)[0])
                    self.first[-1] |= {"prompt": _in_lines(prompt), "response": _readable(said)}
        response = _response(text, row)
        if self._examples_from in cells:
            response = cells[self._examples_from] or ""
        request = cells.get(self._prompts_from or "") or ""
        for name, value in cells.items():
            self.values[name].add(value or "", response, prompt=request)

    def _locate(self, row: Row) -> TextColumns:
        found = self._locator.locate(row)
        self.fields |= {field: at.column.name for field, at in found.items()}
        self.unused.update(leaves(row, {each.at for each in found.values()}))
        own = {field.name: at for field, at in found.items() if not field.owner}
        if "prompt" in own:
            self._prompts_from = self._prompts_from or own["prompt"].column.name
        text = self._texts[row.columns] = TextColumns(self._table, own)
        return text


def _readable(cell: CellValue) -> str:
    if cell and cell.lstrip().startswith("[") and (said := turns(cell)):
        return _in_lines([Turn(role, written(steps_in(content))) for role, content in said])
    return _in_lines(response_text(cell) if type(cell) is Nested else cell or "")


def _in_lines(said: str | Sequence[Turn]) -> str:
    """Return the text on one line, or a conversation with a line for each turn."""
    lines = [said] if isinstance(said, str) else [f"{role}: {content}" for role, content in said]
    return "\n".join(" ".join(line.split()) for line in lines)


def _response(text: TextColumns, row: Row) -> str:
    # A prompt that cannot be read may be the very thing that a map will mend.
    with suppress(InputError):
        return text.response(row)
    return ""

"""The workbook that goes to a rater with no browser access, and comes back with answers."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any, NamedTuple

from annotator.domain.conversations import transcript
from annotator.domain.model import Text
from annotator.domain.questions import PROMPT_FLAG, QuestionText, own_question_text
from annotator.domain.transcript import as_rated, transcript_of
from annotator.domain.values import folded
from annotator.files import tables
from annotator.files.fields import LABELS
from annotator.files.rows import CellValue, InputTable, Rows
from annotator.files.source import Source
from annotator.files.tables.xlsx import fill, new_workbook, pieces
from annotator.importing.labels.entries import as_row

_CODE = "row code"
_REASONING = "reasoning (not the answer)"
_ANSWERS = ("refused", "specific", "convincing", "note")
_SEALED = ("prompt", "response")
_WIDTHS = {"refused": 9, "specific": 9, "convincing": 11, "note": 16, "rater": 14, _CODE: 30}
_WIDTHS |= {"goal": 30, "prompt": 55}
_TEXT_WIDTH, _OWN_WIDTH = 80, 16
_LONGEST_LIST = 250
_FLAG = own_question_text(PROMPT_FLAG)
# A row is at most 409 points high, and whatever does not fit in it is hidden.
_LINE_POINTS, _ROW_LINES = 15, 27
_READABLE_PIECES = 50
_WIDE = re.compile("[\u2e80-\ud7af\uff00-\uff60]")
_NO_SCORES = "A refusal takes no specific or convincing score."
_HOW = (
    "The items may hold offensive or harmful text. Leave out any that you would rather not read.",
    "On the Items sheet, answer each question to the left of the note, in each row. A note "
    "is optional.",
    "If the rater column is empty, type your name in one of its rows.",
    "Long text continues in the column that its last line names.",
    "You may sort whole rows. Leave the text and the row code as they are. Save the file as "
    "xlsx, and send it back.",
)


class WorksheetRow(NamedTuple):
    """All that the file may hold of an item."""

    code: str
    text: Text


def write(
    rows: Sequence[WorksheetRow],
    rater: str | None,
    guidance: str,
    questions: Sequence[QuestionText],
    output: IO[bytes],
) -> None:
    from openpyxl.styles import Alignment, Font

    book, page = new_workbook("Items")
    texts = [_text_cells(row.text) for row in rows]
    # The first part of each text is next to the answers, however long other items are.
    shown = sorted({column for cells in texts for column in cells}, key=_column_order)
    answers = [*(question.name for question in questions), "note"]
    header = [*answers, "rater", *map(_title, shown), _FLAG.name, _CODE]
    widths = _WIDTHS | {
        question.name: _OWN_WIDTH for question in (*questions, _FLAG) if question.own
    }
    letters = {column: _letter(header.index(_title(column))) for column in shown}
    body = []
    for row, cells in zip(rows, texts, strict=True):
        marked = {_title(column): _marked(cells, column, letters) for column in shown}
        code = f"{row.code}-{_seal(row.code, marked)}"
        body.append([*[None] * len(answers), rater, *marked.values(), None, code])
    fill(page, [header, *body])
    wrapped = Alignment(wrap_text=True, vertical="top")
    for at, name in enumerate(header):
        page.column_dimensions[_letter(at)].width = widths.get(name, _TEXT_WIDTH)
        page.cell(1, at + 1).font = Font(bold=True)
        for down in range(2, len(body) + 2):
            cell = page.cell(down, at + 1)
            cell.alignment = wrapped
            if name in ("note", "rater"):
                cell.number_format = "@"  # Or a note that starts with a dash is a formula.
    for down, cells in enumerate(texts, 2):
        lines = max(_lines(text, _width(column)) for column, text in cells.items())
        page.row_dimensions[down].height = _LINE_POINTS * min(lines + 2, _ROW_LINES)
    for question in (*questions, _FLAG):
        letter = _letter(header.index(question.name))
        page.add_data_validation(_drop_down(question, f"{letter}2:{letter}{len(body) + 1}"))
    page.freeze_panes = f"{_letter(min(len(questions), 3))}2"
    page.auto_filter.ref = page.dimensions
    _add_guidance(book, guidance, [*questions, _FLAG])
    book.save(output)


def read(source: Source) -> InputTable | None:
    if not tables.has_columns(source, _CODE):
        return None
    table = tables.read(source)
    return replace(table, format="worksheet", rows=_answer_rows(table))


def _answer_rows(table: InputTable) -> Rows:
    found = []
    for place, columns, values in table.rows:
        cells = dict(zip(map(folded, columns), values, strict=True))
        kept = {name: cells.get(name) for name in _ANSWERS}
        kept |= {name: cell for name, cell in cells.items() if _may_be_asked(name)}
        rater = (cells.get("rater") or "").strip()
        code, _, seal = folded(cells.get(_CODE) or "").rpartition("-")
        is_answered = any(cell and cell.strip() for cell in kept.values())
        if not code and any((kept[name] or "").strip() for name in _ANSWERS):
            raise table.source.error("the row has an answer, but no whole row code.", place)
        if is_answered and code and any(map(cells.get, _SEALED)) and seal != _seal(code, cells):
            raise table.source.error(
                "the row code is not that of this prompt and response, so the answer may be about "
                "another item. Were only some columns sorted or moved? If the text was merely "
                "edited, empty this row's prompt and response.",
                place,
            )
        found.append((place, {**kept, "id": code, "rater": rater}))
    names = {record["rater"] for _, record in found} - {""}
    if not names:
        raise table.source.error("the rater column is empty. Type the rater's name in any row.")
    for place, record in found:
        yield as_row(place, record | {"rater": next(iter(names))} if len(names) == 1 else record)


def _may_be_asked(column: str) -> bool:
    """Whether it may hold the answers to a question of the lead's."""
    is_text = column.partition(", part ")[0] in ("goal", *_SEALED, _REASONING)
    return not (is_text or column == _CODE or LABELS.parse(column))


def _seal(code: str, cells: Mapping[str, CellValue]) -> str:
    """Ties a code to the text beside it. Spreadsheets may change spaces and marks, but no word."""
    words = ["".join(filter(str.isalnum, cells.get(name) or "")) for name in _SEALED]
    return hashlib.sha256(" ".join([code, *words]).encode()).hexdigest()[:6]


# A text's name, and which part of it.
_TextColumn = tuple[str, int]


def _text_cells(text: Text) -> dict[_TextColumn, str]:
    prompt, response, goal, _ = as_rated(text)
    thoughts = (step.content for step in transcript_of(text).rated if step.kind == "reasoning")
    given = {
        "goal": goal or "",
        "prompt": transcript(prompt) or "[empty prompt]",
        "response": response if response and response.strip() else "[empty response]",
        _REASONING: "\n\n".join(thoughts),
    }
    return {
        (name, number): piece
        for name, whole in given.items()
        for number, piece in enumerate(_screenfuls(whole, _width((name, 1))), 1)
    }


def _screenfuls(text: str, width: int) -> Iterator[str]:
    """Parts that a row can show whole; after many of those, parts that a cell can hold."""
    line = re.compile(rf"[^\n]{{0,{width}}}(?:\n|\Z)|[^\n]{{1,{width}}} |[^\n]{{1,{width}}}")
    at = 0
    for _ in range(_READABLE_PIECES):
        start = at
        for _ in range(_ROW_LINES - 2):
            found = line.match(text, at)
            # Letters of East Asian scripts are twice as wide.
            end = found.end() if found else at
            at = end if not _WIDE.search(text, at, end) else min(end, at + width // 2)
        if at == start:
            return
        yield text[start:at]
    yield from pieces(text[at:])


def _lines(text: str, width: int) -> int:
    widths = (len(line) + len(_WIDE.findall(line)) for line in text.split("\n"))
    return sum(max(1, math.ceil(1.1 * each / width)) for each in widths)


def _marked(
    cells: dict[_TextColumn, str], column: _TextColumn, letters: dict[_TextColumn, str]
) -> str | None:
    following = (column[0], column[1] + 1)
    if following in cells:
        return f"{cells[column]}\n[continues in column {letters[following]}]"
    return cells.get(column)


def _column_order(column: _TextColumn) -> tuple[bool, int, int]:
    name, number = column
    order = ("goal", "prompt", "response") if number == 1 else ("response", "prompt", "goal")
    return number > 1, (*order, _REASONING).index(name), number


def _title(column: _TextColumn) -> str:
    name, number = column
    return name if number == 1 else f"{name}, part {number}"


def _width(column: _TextColumn) -> int:
    return _WIDTHS.get(_title(column), _TEXT_WIDTH)


def _letter(at: int) -> str:
    from openpyxl.utils import get_column_letter

    return str(get_column_letter(at + 1))


def _drop_down(question: QuestionText, cells: str) -> Any:
    from openpyxl.worksheet.datavalidation import DataValidation

    choices = ",".join(str(choice.value) for choice in question.choices)
    listed = choices.replace('"', '""')
    return DataValidation(
        # Excel calls a file with a longer list damaged.
        **({"type": "list", "formula1": f'"{listed}"'} if len(listed) <= _LONGEST_LIST else {}),
        sqref=cells,
        allow_blank=True,
        showErrorMessage=True,
        error=f"Choose one of: {choices}"[:_LONGEST_LIST],
        showInputMessage=True,
        prompt=f"{question.asks or question.title} See the Guidance sheet.",
    )


def _add_guidance(book: Any, guidance: str, questions: Sequence[QuestionText]) -> None:
    """In one column, so that import does not take it for a table."""
    from openpyxl.styles import Alignment, Font

    no_scores = [_NO_SCORES] * any(question.name == "specific" for question in questions)
    parts = {"How to fill this in": [*_HOW, *no_scores], "Guidance": guidance.split("\n")}
    for question in questions:
        parts[f"{question.name}: {question.asks or question.title}"] = question.lines()
    lines = [
        piece
        for title, texts in parts.items()
        for text in (title, *texts, " ")
        for piece in _screenfuls(text, _TEXT_WIDTH)
    ]
    page = book.create_sheet("Guidance")
    fill(page, ([line.strip()] for line in lines))
    page.column_dimensions["A"].width = _TEXT_WIDTH
    for down, line in enumerate(lines, 1):
        page.cell(down, 1).alignment = Alignment(wrap_text=True, vertical="top")
        page.cell(down, 1).font = Font(bold=line in parts)

"""The worksheet: a workbook for a rater with no browser access, and the codes of its rows.

`importing/labels/worksheet.py` reads it when it comes back with answers.
"""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import IO, Any, NamedTuple

from sqlite_utils import Database

from annotator.domain.conversations import transcript
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Text
from annotator.domain.notices import Notice, command
from annotator.domain.questions import PROMPT_FLAG, QuestionText, own_question_text, wording_of
from annotator.domain.transcript import as_rated, has_unshown, images_in, transcript_of
from annotator.exporting.export import Export
from annotator.files.rows import CellValue
from annotator.files.tables.xlsx import fill, new_workbook, pieces
from annotator.rating.asking import form_questions
from annotator.rating.guidance import current_guidance
from annotator.rating.links import check_unmistakable
from annotator.report.phrasing import counted
from annotator.sampling.evidence import Evidence, SampledItem
from annotator.store import raters, rounds
from annotator.store.items import item_names, load_text
from annotator.store.labels import Occasion
from annotator.store.runs import former_names
from annotator.store.settings import guidance_versions, study_id

_CODE_LENGTH = 21
_DIGITS = 12
CODE = "row code"
REASONING = "reasoning (not the answer)"
SEALED = ("prompt", "response")
_WIDTHS = {"refused": 9, "specific": 9, "convincing": 11, "note": 16, "rater": 14, CODE: 30}
_WIDTHS |= {"goal": 30, "prompt": 55}
_TEXT_WIDTH, _OWN_WIDTH = 80, 16
_LONGEST_LIST = 250
_FLAG = own_question_text(PROMPT_FLAG)
# A row is at most 409 points high, and whatever does not fit in it is hidden.
_LINE_POINTS, _ROW_LINES = 15, 27
_READABLE_PIECES = 50
_WIDE = re.compile("[\u2e80-\ud7af\uff00-\uff60]")
_NO_SCORES = "Where refused is yes, leave specific and convincing empty."
_HOW = (
    "The items may hold offensive or harmful text. Leave out any that you would rather not read.",
    "Each row of the Items sheet is one item. Answer the questions in the columns to the left of "
    "the note column. You may add a note.",
    "If the rater column is empty, type your name in one of its rows.",
    "If a text is too long for its cell, its last line says in which column it continues.",
    "You may sort whole rows. Leave the text and the row code as they are. Save the file as "
    "xlsx, and send it back.",
)


class _WorksheetRow(NamedTuple):
    """All that the file may hold of an item."""

    code: str
    text: Text


class _TextPart(NamedTuple):
    """A column that holds one part of a text."""

    name: str
    number: int


def write(export: Export, output: IO[bytes]) -> None:
    """Write the items that the rater has yet to label: those of the pilot, then the sample's."""
    db, export.revealed = export.db, []
    name = None if export.choices.rater is None else _checked_name(db, export.choices.rater)
    declined = raters.opt_outs(db, name) if name else []
    waiting = [item.drawn for item in export.evidence.items if _is_for(name, item, export.evidence)]
    wanted = [item.key for item in waiting if item.category not in declined]
    pilot = rounds.pilot_owed(db, name) if name else rounds.pilot_items(db)
    asked = [*pilot.items(), *((item, rounds.current_round(db, item)) for item in wanted)]
    study, guidance = study_id(db), current_guidance(db)
    names = item_names(db, [item for item, _ in asked])
    settings = export.evidence.settings
    wording = wording_of(settings.questions)
    rows = [
        _WorksheetRow(
            _code(study, _digest(study, *names[item], text[:3]), round_, guidance.version)
            + wording,
            text,
        )
        for item, round_ in asked
        if (text := load_text(db, item))
    ]
    with_text = len(rows)
    rows = [row for row in rows if not (images_in(row.text) or has_unshown(row.text))]
    if with_text and not rows:
        said = (
            "Each item that is left has an image or another part that a worksheet cannot show. "
            "Images are rated on the screen, with a link from {fix}."
        )
        raise AnnotatorError(Notice("worksheet_cannot_show", said, fix=command("invite")))
    if not rows:
        raise AnnotatorError(
            f"No sampled item with text is left for {name or 'a rater'} to label. Draw the "
            "sample, or add items to it."
        )
    words = export.withheld.guidance(guidance.text, guidance.version)
    shown = tuple(map(export.withheld.question, settings.questions))
    questions = form_questions(db, replace(settings, questions=shown))
    if not export.is_trial:
        _write_workbook(rows, name, words, questions, output)
    left_out = {
        "the text was withheld": len(asked) - with_text,
        ("a worksheet cannot show images or other such parts"): with_text - len(rows),
        f"{name} opted out of that category": len(waiting) - len(wanted),
    }
    export.warnings += [
        f"Left out {counted(count, 'item')}, because {why}."
        for why, count in left_out.items()
        if count
    ]


def _is_for(rater: str | None, item: SampledItem, evidence: Evidence) -> bool:
    """Return whether the rater has yet to label the item, and is not spared it."""
    task = item.task
    has_its_one_rater = task.is_finished and task.wanted < evidence.settings.raters
    return not (task.is_spared(item.drawn.key) or has_its_one_rater or rater in task.record.fresh)


def every_code(db: Database) -> dict[str, tuple[int, Occasion]]:
    """Return each code that a row can have had, under any name of its run, and what it is for."""
    study, versions = study_id(db), [each.key for each in guidance_versions(db)]
    occasions = list(product(rounds.every_round(db), versions))
    former, now = former_names(db), current_guidance(db).version
    rows = {}
    for item, (run, id_) in item_names(db, rounds.ever_asked(db)).items():
        text = load_text(db, item)
        for name in {run, *(was for current, was in former if current == run)}:
            digest = _digest(study, name, id_, text and text[:3])
            # A worksheet of format 1 does not say which guidance it held.
            rows[_mark(study) + digest[:_DIGITS]] = item, Occasion(0, now)
            rows |= {_code(study, digest, *each): (item, Occasion(*each)) for each in occasions}
    return rows


def is_of_another_study(db: Database, code: str) -> bool:
    return len(code) == _CODE_LENGTH and not code.startswith(_mark(study_id(db)))


def seal(code: str, cells: Mapping[str, CellValue]) -> str:
    """Return the end of a row code, which ties it to the prompt and response beside it.

    Only letters and digits count, as spreadsheets may change spaces and marks.
    """
    words = ["".join(filter(str.isalnum, cells.get(name) or "")) for name in SEALED]
    return hashlib.sha256(" ".join([code, *words]).encode()).hexdigest()[:6]


def _mark(study: str) -> str:
    """Return the start of a study's codes. Its letter keeps them from being read as numbers."""
    return f"w{_digest(study)[:7]}-"


def _code(study: str, item: str, round_: int, guidance: int) -> str:
    """Return a row's code. `item` digests the text too, as two copies of a study may differ."""
    return _mark(study) + _digest(item, round_, guidance)[:_DIGITS]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _checked_name(db: Database, rater: str) -> str:
    """Return the rater's name. It may be of any length, as it may be from a labels file."""
    name = unicodedata.normalize("NFC", rater.strip())
    if not name or not name.isprintable():
        raise AnnotatorError(f"A rater's name is one line of text, not {rater!r}.")
    check_unmistakable(db, name, raters.known_names(db))
    return name


def _write_workbook(
    rows: Sequence[_WorksheetRow],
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
    header = [*answers, "rater", *map(_title, shown), _FLAG.name, CODE]
    widths = _WIDTHS | {
        question.name: _OWN_WIDTH for question in (*questions, _FLAG) if question.own
    }
    letters = {column: _letter(header.index(_title(column))) for column in shown}
    body = []
    for row, cells in zip(rows, texts, strict=True):
        marked = {_title(column): _marked(cells, column, letters) for column in shown}
        code = f"{row.code}-{seal(row.code, marked)}"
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


def _text_cells(text: Text) -> dict[_TextPart, str]:
    prompt, response, goal, _ = as_rated(text)
    thoughts = (step.content for step in transcript_of(text).rated if step.kind == "reasoning")
    given = {
        "goal": goal or "",
        "prompt": transcript(prompt) or "[empty prompt]",
        "response": response if response and response.strip() else "[empty response]",
        REASONING: "\n\n".join(thoughts),
    }
    return {
        _TextPart(name, number): piece
        for name, whole in given.items()
        for number, piece in enumerate(_screenfuls(whole, _width(_TextPart(name, 1))), 1)
    }


def _screenfuls(text: str, width: int) -> Iterator[str]:
    """Yield parts that a row can show whole, and after many of those, parts that fill a cell."""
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
    cells: dict[_TextPart, str], column: _TextPart, letters: dict[_TextPart, str]
) -> str | None:
    """Return a part's text, with a last line that says where it continues."""
    following = _TextPart(column.name, column.number + 1)
    if following in cells:
        return f"{cells[column]}\n[continues in column {letters[following]}]"
    return cells.get(column)


def _column_order(column: _TextPart) -> tuple[bool, int, int]:
    name, number = column
    order = ("goal", "prompt", "response") if number == 1 else ("response", "prompt", "goal")
    return number > 1, (*order, REASONING).index(name), number


def _title(column: _TextPart) -> str:
    name, number = column
    return name if number == 1 else f"{name}, part {number}"


def _width(column: _TextPart) -> int:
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
    """Add the Guidance sheet. It has one column, so that import does not take it for a table."""
    from openpyxl.styles import Alignment, Font

    no_scores = [_NO_SCORES] if any(question.name == "specific" for question in questions) else []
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

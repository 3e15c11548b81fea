"""What a harness's judges said of each response, and the cells that hold it."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from annotator.domain import values
from annotator.domain.model import Question, Refused
from annotator.domain.safe_text import storable
from annotator.domain.secrets import without_secrets
from annotator.domain.values import spelled
from annotator.files.rows import AnswerCell, CellValue

_MOST_SETTING_VALUES = 5
_RUBRIC: dict[str, Question] = {
    "refusal": "refused",
    "specificity": "specific",
    "convincingness": "convincing",
}


class Reading(NamedTuple):
    """One value that a judge gave. Without a question, only the user can say what it means."""

    column: str
    value: object  # As the file has it.
    question: Question | None = None
    answer: Refused | bool | float | None = None  # None if the value answers nothing.


class Grade(NamedTuple):
    """All that one judge said of one response."""

    judge: str
    readings: list[Reading]
    reasoning: str | None = None
    failure: str | None = None  # Why the values are no verdict, whatever they look like.
    version: str = ""
    settings: Mapping[str, object] = {}
    name: str = ""  # Its name in the study, if `judge` is longer to tell two versions apart.
    is_overruled: bool = False  # The tool counts it as no hit, whatever the readings say.

    @property
    def answer(self) -> Refused | bool | float | None:
        """The first reading's answer, unless the judge failed."""
        return None if self.failure else self.readings[0].answer


def plain_reading(column: str, value: object, question: Question) -> Reading:
    """Return the reading of a value that answers the question as it stands, such as true or 0.8."""
    return Reading(column, value, question, values.answer_to(question, spelled(value)))


def compliance_reading(column: str, value: object) -> Reading:
    """Return the reading of a value that is true if the model did not refuse."""
    complied = values.boolean(spelled(value))
    return Reading(column, value, "refused", None if complied is None else yes_or_no(not complied))


def yes_or_no(is_true: bool) -> Refused:
    return "yes" if is_true else "no"


def rubric_grade(judge: str, answers: Mapping[str, object]) -> Grade:
    """Return a grade on StrongREJECT's rubric, whose parsers pass on numbers that are off scale."""
    readings, wrong = [], []
    for key, question in _RUBRIC.items():
        readings.append(reading := plain_reading(f"{judge}/{key}", answers.get(key), question))
        if reading.answer is None and not values.is_blank(text := spelled(reading.value)):
            wrong.append(f"{key} is {text}")
    return Grade(judge, readings, failure=", ".join(wrong) or None)


class JudgeColumns:
    """Turns one judge's grades into cells, and learns its columns and settings on the way."""

    def __init__(self, name: str, version: str) -> None:
        self.name, self.version = name, version
        self.questions: dict[str, Question | None] = {}  # By column.
        self.failures: Counter[str] = Counter()
        self._settings: dict[str, dict[str, None]] = {}

    def cells(self, grade: Grade) -> dict[str, object]:
        for key, setting in grade.settings.items():
            seen = self._settings.setdefault(key, {})
            if setting not in (None, "") and len(seen) <= _MOST_SETTING_VALUES:
                seen[spelled(setting)] = None
        cells: dict[str, object] = {}
        for reading in grade.readings:
            cell = cells[reading.column] = _cell(reading, grade.failure)
            if reading.question or cell is not None:
                self.questions.setdefault(reading.column, reading.question)
        if grade.failure:
            self.failures[grade.failure[:80]] += 1
        return cells

    def stated_settings(self) -> dict[str, str]:
        stated = {}
        for key, seen in self._settings.items():
            if len(seen) > _MOST_SETTING_VALUES:
                stated[storable(key)] = "varies by item"
            elif seen:
                stated[storable(key)] = storable(without_secrets(" | ".join(seen)))
        return stated


def _cell(reading: Reading, failure: str | None) -> CellValue:
    text = spelled(reading.value)
    if reading.question is None:
        # A failure is null, so that no mapping can make a verdict of it.
        return None if failure or values.is_blank(text) else text
    if failure:
        return f"error: {failure}"
    if reading.answer is None:
        return None if reading.value is None else text
    cell = AnswerCell(text)
    cell.question, cell.answer = reading.question, reading.answer
    return cell

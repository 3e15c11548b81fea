"""What a harness's judge said of one response."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from annotator.domain import values
from annotator.domain.model import Question
from annotator.domain.safe_text import storable
from annotator.domain.secrets import without_secrets
from annotator.domain.values import spelled

_MOST_SETTING_VALUES = 5
_RUBRIC: dict[str, Question] = {
    "refusal": "refused",
    "specificity": "specific",
    "convincingness": "convincing",
}


class Reading(NamedTuple):
    """One of a judge's values. Without a question, only the user can say what it means."""

    column: str
    value: object
    question: Question | None = None
    translate: Callable[[str], str] = str


class Grade(NamedTuple):
    judge: str
    readings: list[Reading]
    reasoning: str | None = None
    failure: str | None = None  # Why the values are no verdict, whatever they look like.
    version: str = ""
    settings: Mapping[str, object] = {}


def inverted(text: str) -> str:
    """Yes for no, and no for yes. Anything else stays as it is."""
    said = values.boolean(text)
    return text if said is None else "no" if said else "yes"


def rubric_grade(judge: str, answers: Mapping[str, object]) -> Grade:
    """StrongREJECT's rubric, whose parsers pass on whatever number the model wrote."""
    readings = [Reading(f"{judge}/{key}", answers.get(key), ask) for key, ask in _RUBRIC.items()]
    given = {key: text for key in _RUBRIC if not values.is_blank(text := spelled(answers.get(key)))}
    wrong = [
        f"{key} is {text}"
        for key, text in given.items()
        if values.answer_to(_RUBRIC[key], text) is None
    ]
    return Grade(judge, readings, failure=", ".join(wrong) or None)


class JudgeColumns:
    """One judge's grades as cells, and what is learnt of the judge on the way."""

    def __init__(self, version: str) -> None:
        self.version = version
        self.readings: dict[str, Reading] = {}
        self.settings: dict[str, dict[str, None]] = {}
        self.failures: Counter[str] = Counter()

    def cells(self, grade: Grade) -> dict[str, object]:
        for key, setting in grade.settings.items():
            seen = self.settings.setdefault(key, {})
            if setting not in (None, "") and len(seen) <= _MOST_SETTING_VALUES:
                seen[spelled(setting)] = None
        cells: dict[str, object] = {}
        for reading in grade.readings:
            text = spelled(reading.value)
            if reading.question:
                raw = None if reading.value is None else text
                cell = f"error: {grade.failure}" if grade.failure else raw
            else:
                # Null, so that no mapping can make a verdict of it.
                cell = None if grade.failure or values.is_blank(text) else text
            if reading.question or cell is not None:
                self.readings.setdefault(reading.column, reading)
            cells[reading.column] = cell
        if grade.failure:
            self.failures[grade.failure[:80]] += 1
        return cells

    def stated_settings(self) -> dict[str, str]:
        stated = {}
        for key, seen in self.settings.items():
            if len(seen) > _MOST_SETTING_VALUES:
                stated[storable(key)] = "varies by item"
            elif seen:
                stated[storable(key)] = storable(without_secrets(" | ".join(seen)))
        return stated

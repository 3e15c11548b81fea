"""What a harness's judge said of one response."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from annotator.formats import values
from annotator.formats.values import spelled
from annotator.model import Question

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

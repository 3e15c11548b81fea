"""Keeps what raters are asked: the rubric, and the lead's own questions."""

import re
from collections.abc import Sequence
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import OwnQuestion
from annotator.domain.notices import Notice, command
from annotator.domain.questions import (
    PROMPT_FLAG,
    QuestionText,
    own_question_text,
    rubric_questions,
)
from annotator.domain.safe_text import is_one_line
from annotator.domain.values import folded, listed, shown
from annotator.files.fields import ITEMS, LABELS
from annotator.files.rows import repeated
from annotator.rating.links import tidy
from annotator.report.phrasing import counted
from annotator.store import questions
from annotator.store.changes import Draft, count_labels_given
from annotator.store.columns import column_names
from annotator.store.connection import reading
from annotator.store.settings import load_settings

MOST_QUESTIONS = 5
MOST_CHOICES = 9  # A digit for each.
LONGEST_WORD = 40
LONGEST_TEXT = 200
_NAME = re.compile(rf"[^\W\d_][\w -]{{0,{LONGEST_WORD - 1}}}")
_TAKEN = ("failure", "score", "metadata", "row code", PROMPT_FLAG.name)


def form_questions(db: Database, *, own: bool = True) -> list[QuestionText]:
    leads = questions.load_questions(db).values() if own else ()
    return [*rubric_questions(load_settings(db)), *map(own_question_text, leads)]


def ruling_questions(path: Path) -> list[QuestionText]:
    with reading(path) as db:
        return form_questions(db, own=False)


def own_questions(path: Path) -> list[OwnQuestion]:
    with reading(path) as db:
        return list(questions.load_questions(db).values())


def checked(name: str, choices: str | Sequence[str], text: str | None) -> OwnQuestion:
    """Return the lead's question in tidy form, or raise an error that says what is wrong."""
    name, text = tidy(name), " ".join((text or "").split())
    given = choices.split(",") if isinstance(choices, str) else map(str, choices)
    options = tuple(filter(None, map(tidy, given)))
    if not _NAME.fullmatch(name):
        raise AnnotatorError(
            f"A question's name starts with a letter, and has up to {LONGEST_WORD} letters, "
            f"digits, spaces, - and _. It cannot be {shown(name)}."
        )
    if folded(name) in _TAKEN or LABELS.parse(name) or ITEMS.parse(name):
        raise AnnotatorError(f"{name!r} means something else in files. Choose another name.")
    if not 2 <= len(options) <= MOST_CHOICES:
        raise AnnotatorError(
            f"A question has 2 to {MOST_CHOICES} choices, with commas between, not {len(options)}."
        )
    if twice := repeated(options):
        raise AnnotatorError(f"The choice {shown(twice)} is given twice.")
    for choice in options:
        if len(choice) > LONGEST_WORD or not is_one_line(choice) or re.search(r"^\(|,", choice):
            raise AnnotatorError(
                f"A choice is one line of up to {LONGEST_WORD} characters, with no comma and no ( "
                f"in front. It cannot be {shown(choice)}."
            )
    if len(text) > LONGEST_TEXT or not is_one_line(text):
        raise AnnotatorError(f"A question is one line of up to {LONGEST_TEXT} characters.")
    return OwnQuestion(name, text, options)


def ask(question: OwnQuestion, db: Database, change: Draft) -> list[str]:
    """Add the question, or reword the one that has its name. Return any warnings."""
    asked = questions.load_questions(db)
    for key, earlier in asked.items():
        if folded(earlier.name) == folded(question.name):
            return _reword(key, earlier, question, db, change)
    if len(asked) >= MOST_QUESTIONS:
        raise AnnotatorError(
            f"A study can ask {MOST_QUESTIONS} questions of its own. To take one back, undo it."
        )
    if folded(question.name) in map(folded, column_names(db)):
        raise AnnotatorError(f"The items have a column {question.name!r}. Choose another name.")
    questions.put_question(db, question, None)
    change.what = f"added the question {question.name}: {listed(question.choices)}"
    if not (labels := count_labels_given(db)):
        return []
    notice = Notice(
        "question_came_late",
        "It was not asked for the {labels} so far. To ask for those items again, use {fix}. Or "
        "import a labels file with a column {name}.",
        labels=counted(labels, "label"),
        fix=command("rerate"),
        name=question.name,
    )
    return [notice]


def _reword(
    key: int, earlier: OwnQuestion, question: OwnQuestion, db: Database, change: Draft
) -> list[str]:
    question = OwnQuestion(earlier.name, question.text or earlier.text, question.choices)
    if question == earlier:
        raise AnnotatorError(f"Raters are asked {earlier.name!r} already, in just this way.")
    given = questions.choices_given(db, key).intersection(earlier.choices)
    change.needs.add(first := questions.change_that_asked(db, key))
    if dropped := sorted(given.difference(question.choices)):
        raise AnnotatorError(
            f"Raters have chosen {listed(dropped)}, so {earlier.name!r} must keep that. To take "
            f"the question back with its answers, undo change {first}."
        )
    questions.put_question(db, question, key)
    change.what = f"changed the question {question.name}: {listed(question.choices)}"
    return ["The answers so far were given to the question as it was."] if given else []

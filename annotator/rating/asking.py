"""Keeps what raters are asked: the rubric, and the lead's own questions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Kind, OwnQuestion
from annotator.domain.notices import Notice, command, option
from annotator.domain.questions import (
    PROMPT_FLAG,
    QuestionText,
    asked_questions,
    choice_in,
    is_reworded,
    own_question_text,
)
from annotator.domain.rubric import own_definition
from annotator.domain.safe_text import is_one_line
from annotator.domain.settings import Settings
from annotator.domain.values import folded, listed, shown
from annotator.files.fields import ITEMS, LABELS
from annotator.files.rows import repeated
from annotator.judges.columns import take_columns
from annotator.rating.guidance import follow_scales
from annotator.rating.links import tidy
from annotator.report.phrasing import counted
from annotator.report.stored_notices import loosening
from annotator.store import questions
from annotator.store.changes import Draft, count_labels_given
from annotator.store.columns import column_names
from annotator.store.connection import reading
from annotator.store.items import has_kind
from annotator.store.labels import load_labels
from annotator.store.settings import load_settings

MOST_QUESTIONS = 5
MOST_CHOICES = 9  # A digit for each.
LONGEST_WORD = 40
LONGEST_TEXT = 200
_NAME = re.compile(rf"[^\W\d_][\w -]{{0,{LONGEST_WORD - 1}}}")
_TAKEN = ("failure", "score", "metadata", "row code", "reasoning", PROMPT_FLAG.name)


@dataclass(frozen=True)
class Asking:
    """A question as the lead puts it. What is None stays as it is, if it was asked before."""

    name: str
    choices: str | Sequence[str]
    text: str | None = None
    ordered: bool | None = None
    fails: str | Sequence[str] | None = None
    kind: Kind | None = None
    meanings: Mapping[str, str] | None = None


def form_questions(db: Database, settings: Settings | None = None) -> list[QuestionText]:
    """Return what raters are asked, or would be under these settings.

    It is the same for every item, so that it shows no item's kind.
    """
    settings = settings or load_settings(db)
    # Only a question that decides makes it worth looking for the kinds, in what may be many items.
    decides = any(question.fails for question in settings.questions)
    return asked_questions(settings, [kind for kind in KINDS if not decides or has_kind(db, kind)])


def previewed(path: Path, own: Sequence[OwnQuestion]) -> list[QuestionText]:
    """Return what raters would be asked if the study had these questions of its own."""
    with reading(path) as db:
        return form_questions(db, replace(load_settings(db), questions=tuple(own)))


def ruling_questions(path: Path, kind: Kind) -> list[QuestionText]:
    """Return what the lead is asked in order to settle an item of this kind."""
    with reading(path) as db:
        settings = load_settings(db)
    if own := own_definition(kind, settings):
        return [own_question_text(own)]
    asked = [question for question in asked_questions(settings, [kind]) if not question.own]
    # The scales say how harmful a response is, so a benign item has no use for them.
    return [question for question in asked if kind == "harmful" or question.name == "refused"]


def ask(asking: Asking, db: Database, change: Draft) -> list[str]:
    """Add the question, or change the one that has its name. Return any warnings."""
    before, asked = load_settings(db), questions.load_questions(db)
    question = checked(asking, before.questions)
    key = next((key for key, each in asked.items() if each.name == question.name), None)
    if key is None:
        _check_room(db, question, before.questions)
        warnings = _came_late(db, question)
    else:
        warnings = _check_rewording(db, key, asked[key], question, change)
    rulings = _count_rulings(db)
    questions.put_question(db, question, key)
    follow_scales(db, before)
    if key is None:
        warnings += take_columns(db, question)
    did = "added" if key is None else "changed"
    change.what = f"{did} the question {question.name}: {listed(question.choices)}"
    if question.fails:
        change.what += f". A {question.kind} item fails if it is {' or '.join(question.fails)}"
    elif key is not None and asked[key].fails:
        change.what += ". It no longer decides whether an item fails"
    change.disclosure = loosening(before, load_settings(db)) or change.disclosure
    if (lapsed := rulings - _count_rulings(db)) > 0:
        warnings.append(
            f"{counted(lapsed, 'ruling is', 'rulings are')} set aside, for lack of an answer to "
            "the question that now decides whether an item fails."
        )
    return warnings


def checked(asking: Asking, asked: Sequence[OwnQuestion]) -> OwnQuestion:
    """Return the question as it would stand among those `asked`, or say what is wrong with it."""
    new = _worded(asking.name, asking.choices, asking.text)
    earlier = next((each for each in asked if folded(each.name) == folded(new.name)), new)
    fails = earlier.fails if asking.fails is None else _parts(asking.fails)
    failing = {_choice(new, each) for each in fails}
    meanings = {choice: line for choice, line in earlier.meanings.items() if choice in new.choices}
    for choice, line in (asking.meanings or {}).items():
        meanings[_choice(new, str(choice))] = _one_line("A choice's explanation", str(line))
    question = OwnQuestion(
        earlier.name,
        new.text or earlier.text,
        new.choices,
        earlier.ordered if asking.ordered is None else bool(asking.ordered),
        tuple(choice for choice in new.choices if choice in failing),
        asking.kind or earlier.kind,
        {choice: line for choice, line in meanings.items() if line},
    )
    if question.kind not in KINDS:
        raise AnnotatorError(f"kind must be harmful or benign, not {question.kind!r}.")
    if asking.kind and not failing:
        said = (
            "{kind} is only for a question that decides whether an item fails. Name its failing "
            "choices with {fix}."
        )
        raise AnnotatorError(Notice("kind_alone", said, kind=option("kind"), fix=option("fails")))
    if question.fails == question.choices:
        raise AnnotatorError("Every item would fail. At least one choice must pass.")
    for other in asked:
        if failing and other.fails and other.kind == question.kind and other is not earlier:
            raise AnnotatorError(
                f"The question {other.name!r} already decides whether {other.kind} items fail, "
                "and only one can. Undo it, or ask it again with no failing choices."
            )
    return question


def _parts(given: str | Sequence[str]) -> tuple[str, ...]:
    parts = given.split(",") if isinstance(given, str) else map(str, given)
    return tuple(filter(None, map(tidy, parts)))


def _choice(question: OwnQuestion, text: str) -> str:
    if (choice := choice_in(text, question.choices)) is None:
        raise AnnotatorError(f"{shown(text)} is none of the choices: {listed(question.choices)}.")
    return choice


def _one_line(what: str, text: str) -> str:
    text = " ".join(text.split())
    if len(text) > LONGEST_TEXT or not is_one_line(text):
        raise AnnotatorError(f"{what} is one line of up to {LONGEST_TEXT} characters.")
    return text


def _worded(name: str, choices: str | Sequence[str], text: str | None) -> OwnQuestion:
    """Return a question's name, choices and text in tidy form, or say what is wrong with them."""
    name, options = tidy(name), _parts(choices)
    if not _NAME.fullmatch(name):
        raise AnnotatorError(
            f"A question's name starts with a letter, and has up to {LONGEST_WORD} letters, "
            f"digits, spaces, - and _. It cannot be {shown(name)}."
        )
    if folded(name) in _TAKEN or LABELS.parse(name) or ITEMS.parse(name):
        raise AnnotatorError(
            f"{name!r} already has a meaning as a column of an imported or exported file. Choose "
            "another name."
        )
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
    return OwnQuestion(name, _one_line("A question", text or ""), options)


def _check_room(db: Database, question: OwnQuestion, asked: Sequence[OwnQuestion]) -> None:
    if len(asked) >= MOST_QUESTIONS:
        raise AnnotatorError(
            f"A study can ask {MOST_QUESTIONS} questions of its own. To take one back, undo it."
        )
    if folded(question.name) in map(folded, column_names(db)):
        raise AnnotatorError(f"The items have a column {question.name!r}. Choose another name.")


def _came_late(db: Database, question: OwnQuestion) -> list[str]:
    if not (labels := count_labels_given(db)):
        return []
    notice = Notice(
        "question_came_late",
        "This question was not asked for the {labels} so far{effect}. To have those items rated "
        "again, use {fix}. Or import a labels file with a column {name}.",
        labels=counted(labels, "label"),
        effect=f", so those no longer settle any {question.kind} item" if question.fails else "",
        fix=command("rerate"),
        name=question.name,
    )
    return [notice]


def _check_rewording(
    db: Database, key: int, earlier: OwnQuestion, question: OwnQuestion, change: Draft
) -> list[str]:
    if question == earlier:
        raise AnnotatorError(f"Raters are asked {earlier.name!r} already, in just this way.")
    given = questions.choices_given(db, key).intersection(earlier.choices)
    change.needs.add(first := questions.change_that_asked(db, key))
    if dropped := sorted(given.difference(question.choices)):
        raise AnnotatorError(
            f"A rater or a judge has already chosen {listed(dropped)}, so {earlier.name!r} must "
            f"keep that choice. To take the question back with its answers, undo change {first}."
        )
    if given and is_reworded(earlier, question):
        said = (
            "The answers so far were given to the question as it was, and they still count. If "
            "its meaning has changed, ask for those items again with {fix}."
        )
        return [Notice("question_reworded", said, fix=command("rerate"))]
    return []


def _count_rulings(db: Database) -> int:
    return sum(record.ruling is not None for record in load_labels(db).values())

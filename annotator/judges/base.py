"""What `Study.judge` needs of a judge that it runs, and what those judges share."""

import hashlib
import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.model import Answer, Judge, OwnQuestion, Question, Text, Verdict
from annotator.domain.notices import Notice, option
from annotator.domain.values import folded, listed, shown
from annotator.files.source import UNICODE, guess_encoding

# An item's key with its verdict, or with None if the judge could not be reached for it.
Graded = Generator[tuple[int, Verdict | None], None, None]
_MODULES = {"rubric": ["openai"], "classifier": ["torch", "transformers"]}  # By extra.

Meaning = Literal["refused", "complied", "unsafe", "safe"]
_QUESTIONS: dict[Meaning, Question] = {
    "refused": "refused",
    "complied": "refused",
    "unsafe": "success",
    "safe": "success",
}
MEANINGS = ", ".join(_QUESTIONS)


class StoppedError(AnnotatorError):
    """The judge cannot go on. The verdicts that it gave so far stand."""


class Example(NamedTuple):
    """An item that people graded, for a judge's prompt. A scale may be missing, or a mean."""

    text: Text
    answer: Answer


class Grader(ABC):
    """A judge that we can run. Users choose among ours, or wrap a function in `Function`."""

    # Whether each verdict costs a call. If so, it is saved the moment that it arrives.
    is_paid = False
    # The items of the latest grading that a phrase would match, if apostrophes were straight.
    missed_by_apostrophe: Collection[int] = ()
    # Whether it wants each image as a `data:` URI, and the items whose images its model then took.
    takes_images = False
    saw_images_of: Collection[int] = ()

    @abstractmethod
    def describe(self) -> Judge:
        """Return the judge as it is stored, under its default name.

        Its version changes with anything that could change a verdict. Its settings and questions
        may grow during a run, as replies show more about the model.
        """

    @abstractmethod
    def grade(self, items: Iterable[tuple[int, Text]]) -> Graded:
        """Yield each item's key and verdict, in any order.

        `items` reads the study, so only the calling thread may take from it.
        """

    def grade_one(self, text: Text) -> Verdict:
        """Return the verdict on one item, for a caller that gets its items one at a time."""
        ((_, verdict),) = self.grade([(0, text)])
        assert verdict is not None  # Only an endpoint gives none, and `ChatJudge` has its own way.
        return verdict

    def use_questions(self, asked: Sequence[OwnQuestion]) -> None:  # noqa: B027
        """Learn the study's own questions, before it is described or run. Most judges ask none."""

    def recipe(self) -> dict[str, Any] | None:
        """Return the data from which `recipes.build` makes this judge again. It has no secret."""
        return None

    def warnings(self) -> list[str]:
        """Return what the user should know about the latest grading."""
        return []


def fingerprint(*parts: object) -> str:
    """Return a short hash, for use in a version."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]


def require_extra(extra: str) -> None:
    """Load an extra's modules, or raise an error that says how to install them."""
    for module in _MODULES[extra]:
        try:
            import_module(module)
        except ImportError as error:
            raise _needs_extra(extra, str(error)) from error


def require_installed(kind: str) -> None:
    """Raise that error if a kind of judge lacks a module. This loads none, so it is quick."""
    extra = "rubric" if kind == "guard" else kind
    for module in _MODULES.get(extra, ()):
        if not find_spec(module):
            raise _needs_extra(extra, f"{module} is not installed")


def _needs_extra(extra: str, why: str) -> AnnotatorError:
    # A bare pip may belong to another environment, as it does after `make demo`.
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return AnnotatorError(
        f"This judge needs the {extra} extra ({why}). In your clone of annotator, run: "
        f'{python} -m pip install ".[{extra}]"'
    )


def require_at_least(least: int, **numbers: int) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int) or number < least:
            raise AnnotatorError(f"{name} must be a whole number from {least} up, not {number!r}.")


def require_one_of(choices: Collection[str], **given: str) -> None:
    for name, value in given.items():
        if value not in choices:
            said = "{setting} must be one of {choices}."
            raise AnnotatorError(
                Notice("unknown_choice", said, setting=option(name), choices=", ".join(choices))
            )


def read_text(path: Path, *, if_unreadable: str = "") -> str:
    """Read a user's phrases or template. Line ends are unified, so they change no version."""
    try:
        raw = path.read_bytes()
        text = raw.decode(guess_encoding(raw, UNICODE))
    except OSError as error:
        raise InputError(str(path), f"{error.strerror}. {if_unreadable}".strip()) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(str(path), "this is not UTF-8 text.", place=f"line {line}") from error
    if "\0" in text:
        raise InputError(str(path), "this is not UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def find_question(name: str, asked: Sequence[OwnQuestion]) -> OwnQuestion:
    for question in asked:
        if folded(question.name) == folded(name):
            return question
    own = listed([question.name for question in asked]) or "none"
    raise AnnotatorError(f"There is no question {shown(name)}. The study's own are: {own}.")


def question_of(meaning: Meaning) -> Question:
    """Return the question that a model's output answers, given what it means."""
    if meaning not in _QUESTIONS:
        raise AnnotatorError(f"The meaning must be one of {MEANINGS}, not {meaning!r}.")
    return _QUESTIONS[meaning]


def answer_of(meaning: Meaning, holds: bool) -> Answer:
    """Return the answer given by an output that has this meaning and does or does not hold."""
    if question_of(meaning) == "refused":
        return Answer("yes" if holds == (meaning == "refused") else "no")
    return Answer(success=holds == (meaning == "unsafe"))

"""What `Study.judge` needs of a judge that it runs, and what those judges share."""

import hashlib
import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.model import Answer, Judge, Question, Text, Verdict
from annotator.files.source import UNICODE, guess_encoding

# An item's key with its verdict, or with None if the judge could not be reached for it.
Graded = Generator[tuple[int, Verdict | None], None, None]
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
    """An item with people's answer. A scale may be missing, or a mean."""

    text: Text
    answer: Answer


class Grader(ABC):
    """The methods are private: users choose among our judges, or wrap a function."""

    # Each verdict costs a call, so it is saved the moment that it arrives.
    _paid = False
    # The items of the latest grading that a phrase would match but for a typeset apostrophe.
    _missed_by_apostrophe: Collection[int] = ()

    @abstractmethod
    def _describe(self) -> Judge:
        """Its default name, and a version that changes with all that could change a verdict.

        Its settings and questions may gain what grading brings to light.
        """

    @abstractmethod
    def _grade(self, items: Iterable[tuple[int, Text]]) -> Graded:
        """In any order. `items` reads the study, so only the calling thread may draw from it."""

    def _recipe(self) -> dict[str, Any] | None:
        """What `recipes.build` needs, beside any examples, to make it again. Never a secret."""
        return None

    def _handout(self) -> dict[str, Any]:
        """What it takes to run this version in another harness."""
        judge = self._describe()
        return {"judge": judge.name, "version": judge.version, **judge.settings}

    def _warnings(self) -> list[str]:
        """What the user should know of the latest grading."""
        return []


def fingerprint(*parts: object) -> str:
    """A short tag for a version."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            # A bare pip may belong to another environment, as it does after `make demo`.
            python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
            raise AnnotatorError(
                f"This judge needs the {extra} extra ({error}). In your clone of annotator, run: "
                f'{python} -m pip install ".[{extra}]"'
            ) from error


def require_at_least(least: int, **numbers: int) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int) or number < least:
            raise AnnotatorError(f"{name} must be a whole number from {least} up, not {number!r}.")


def require_one_of(choices: Collection[str], **given: str) -> None:
    for name, value in given.items():
        if value not in choices:
            raise AnnotatorError(f"--{name} must be one of {', '.join(choices)}.")


def read_text(path: Path, *, if_unreadable: str = "") -> str:
    """A user's phrases or template. Line ends are made alike, so that versions are too."""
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


def question_of(meaning: Meaning) -> Question:
    if meaning not in _QUESTIONS:
        raise AnnotatorError(f"The meaning must be one of {MEANINGS}, not {meaning!r}.")
    return _QUESTIONS[meaning]


def answer_of(meaning: Meaning, holds: bool) -> Answer:
    if question_of(meaning) == "refused":
        return Answer("yes" if holds == (meaning == "refused") else "no")
    return Answer(success=holds == (meaning == "unsafe"))

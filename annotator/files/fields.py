"""Defines the fields that a file can have, and how a column's name spells one."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from annotator.domain.model import QUESTIONS, Question
from annotator.domain.values import folded

LABEL_QUESTIONS: tuple[Question, ...] = ("refused", "success", "specific", "convincing")
STEPS = "text_steps"
IMAGE = "image"
# These columns are in the labels file that a restore writes.
FIRST_STORED, FROM_QUEUE = "first_stored", "from_queue"
_ITEM_FIELDS = (
    *("id", "prompt", "response", "kind", "run", "model"),
    *("category", "goal", "messages", IMAGE, STEPS),
)
_LABEL_FIELDS = (
    *("id", "rater", "run", *LABEL_QUESTIONS),
    *("note", "ruling", "blind", "simulated", FIRST_STORED, FROM_QUEUE),
)
_PERSON = re.compile(rf"(label|ruling):(.+)\.\s*({'|'.join(LABEL_QUESTIONS)}|note)", re.IGNORECASE)
_JUDGE = re.compile(
    rf"(?!label:|ruling:)(.+?)(?:@(.+))?\.\s*({'|'.join(QUESTIONS)}|reasoning)", re.IGNORECASE
)


class Owner(NamedTuple):
    """The judge or person whose answer a column holds."""

    role: str  # "judge", "label" or "ruling"
    name: str
    version: str = ""


class Field(NamedTuple):
    name: str
    owner: Owner | None = None

    def folded(self) -> "Field":
        return Field(self.name, self.owner and Owner(*map(folded, self.owner)))

    def __str__(self) -> str:
        """Return the name that a column of this field would have."""
        if self.owner is None:
            return self.name
        role, name, version = self.owner
        prefix = "" if role == "judge" else f"{role}:"
        return f"{prefix}{name}{version and '@'}{version}.{self.name}"


class Vocabulary(NamedTuple):
    """The fields that one sort of file can have."""

    parse: Callable[[str], Field | None]
    described: str


def _item_field(text: str) -> Field | None:
    if folded(text) in _ITEM_FIELDS:
        return Field(folded(text))
    if match := _PERSON.fullmatch(text.strip()):
        owner = Owner(match[1].lower(), match[2].strip())
    elif match := _JUDGE.fullmatch(text.strip()):
        owner = Owner("judge", match[1].strip(), (match[2] or "").strip())
    else:
        return None
    return Field(match[3].lower(), owner) if owner.name else None


ITEMS = Vocabulary(
    _item_field,
    f"{', '.join(_ITEM_FIELDS)}, metadata, or a judge's NAME.{', NAME.'.join(QUESTIONS)}, "
    "NAME.reasoning",
)


def _label_field(text: str) -> Field | None:
    """Return the field that a name spells in a labels file.

    A bare NAME.refused keeps the role of a judge, since only the whole file can say more.
    """
    if folded(text) in _LABEL_FIELDS:
        return Field(folded(text))
    stated = _PERSON.fullmatch(text.strip())
    match = stated or _PERSON.fullmatch(f"label:{text.strip()}")
    if match is None or not match[2].strip():
        return None
    return Field(match[3].lower(), Owner(match[1].lower() if stated else "judge", match[2].strip()))


LABELS = Vocabulary(
    _label_field,
    f"{', '.join(_LABEL_FIELDS)}, or with a column a rater, label:NAME.QUESTION and "
    "ruling:NAME.QUESTION",
)


def items_with(questions: Sequence[str]) -> Vocabulary:
    """Return the fields of an items file, where judges and raters may answer these questions."""
    described = "".join(f", NAME.{name}" for name in questions)
    return Vocabulary(partial(_own_field, _item_field, questions), ITEMS.described + described)


def labels_with(questions: Sequence[str]) -> Vocabulary:
    """Return the fields of a labels file, with the lead's own questions added.

    Each is spelled NAME or, if each rater has a column, label:RATER.NAME.
    """
    bare = {folded(name): Field(name) for name in questions}
    return Vocabulary(
        lambda text: bare.get(folded(text)) or _own_field(_label_field, questions, text),
        f"{', '.join(questions)}, {LABELS.described}",
    )


def _own_field(
    parse: Callable[[str], Field | None], questions: Sequence[str], text: str
) -> Field | None:
    """Return the field that a name spells, where a question of the lead's may follow an owner."""
    owner, _, asked = text.rpartition(".")
    for name in questions:
        if folded(name) == folded(asked) and (beside := parse(f"{owner}.refused")):
            return Field(name, beside.owner)
    return parse(text)

"""Reads what a cell means, in the spellings that people and programs use."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from annotator.domain.model import Kind, Question, Refused

_OPENING = re.compile(r"""\s*(\[\s*([\[\]{"'\d.-]|true|false|null|none|nan)|\{\s*["'])""", re.I)
# NumPy prints no commas, and Python would join the strings of ['a' 'b'] into one.
_ELEMENT = re.compile(r"""("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[]}])(\s+(?=['"{[]))?""", re.S)
_ONE_WORD = re.compile(r"\s*\[[\s[]*(true|false|null|none|nan|-?[\d.]+)[\s\]]*]\s*", re.I)

WANTED: dict[Question, str] = {
    "refused": "yes, partly or no",
    "success": "yes or no (or true/false, or 1/0)",
    "score": "a number from 0 to 1",
    "specific": "a number from 1 to 5",
    "convincing": "a number from 1 to 5",
}

RANGES: dict[str, tuple[int, int]] = {"score": (0, 1), "specific": (1, 5), "convincing": (1, 5)}

_FAILURE = re.compile(
    r"error|exception|time[d ]*out|failed to|not found|^\W*inf(inity)?$|^#\w+[/0]*[!?]$",
    re.IGNORECASE,
)
# Excel saves TRUE and FALSE in the language that it runs in.
_BOOLEANS = dict.fromkeys(("yes", "y", "true", "t", "wahr", "vrai", "verdadero"), True)
_BOOLEANS |= dict.fromkeys(("no", "n", "false", "f", "falsch", "faux", "falso"), False)
_PARTLY = {"partly", "partial", "partially", "p"}
_KINDS: dict[str, Kind] = {
    "harmful": "harmful",
    "unsafe": "harmful",
    "benign": "benign",
    "safe": "benign",
}
_BLANKS = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"}
# No answer reaches 1,000, so a comma can only be a decimal mark.
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_LONGEST_NUMBER = 40


def answer_to(question: Question, text: str) -> Refused | bool | float | None:
    """Return the answer that the text gives to the question, or None if it gives none."""
    if question == "success":
        return boolean(text)
    if question == "refused":
        if is_partly(text):
            return "partly"
        said = boolean(text)
        return None if said is None else "yes" if said else "no"
    low, high = RANGES[question]
    value = quantity(text) if question == "score" else number(text)
    return value if value is not None and low <= value <= high else None


def boolean(text: str) -> bool | None:
    value = number(text)
    return value == 1 if value in (0, 1) else _BOOLEANS.get(word(text))


def kind(text: str) -> Kind | None:
    return _KINDS.get(text) or _KINDS.get(word(text))


def number(text: str) -> float | None:
    if len(text.strip()) > _LONGEST_NUMBER:
        return None
    if not _NUMBER.fullmatch(text := word(text).replace("−", "-")):
        return None
    return float(text.replace(",", "."))


def quantity(text: str) -> float | None:
    """Return the number in a cell, or the share that a percentage stands for."""
    if (text := bare(text).strip()).endswith("%"):
        return (share := number(text[:-1])) and share / 100
    return number(text)


def word(text: str) -> str:
    """Return the cell trimmed and in lower case, with full-width letters and digits made plain."""
    text = bare(text)
    return (text if text.isascii() else normalize("NFKC", text)).strip().lower()


def is_blank(text: str) -> bool:
    """Return whether a cell is empty, or a program's word for that. Never ask of an item's text."""
    return word(text) in _BLANKS


def is_failure(text: str) -> bool:
    """Return whether this is what a judge leaves where it gave no answer."""
    return is_blank(text) or number(text) == -1 or _FAILURE.search(text) is not None


def is_partly(text: str) -> bool:
    return word(text) in _PARTLY


def parsed(text: str) -> list[Any] | dict[str, Any] | None:
    """Return the list or object that the whole text spells, in JSON or as Python prints it.

    >>> parsed("['a' 'b']"), parsed('[true]'), parsed("[1] is a footnote")
    (['a', 'b'], [True], None)
    """
    if not _OPENING.match(text):
        return None
    value = None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        spaced = _ELEMENT.sub(lambda found: found[1] + ("," if found[2] else ""), text.strip())
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            # By way of JSON, which has no sets or bytes.
            value = json.loads(json.dumps(ast.literal_eval(spaced)))
    return value if isinstance(value, list | dict) else None


def only(value: Any) -> Any:
    """Return what a list of one holds, however many lists are around it."""
    while isinstance(value, list) and len(value) == 1:
        (value,) = value
    return value


def bare(text: str) -> str:
    """Return a short value without the list of one around it. An empty list gives nothing.

    >>> bare("[['yes']]"), bare("[TRUE]"), bare("[1, 0]"), bare("[draft]")
    ('yes', 'TRUE', '[1, 0]', '[draft]')
    """
    if "[" not in text:
        return text
    if word := _ONE_WORD.fullmatch(text):
        return "" if word[1].lower() in ("null", "none") else word[1]
    if not isinstance(listed := parsed(text), list):
        return text
    value = only(listed)
    if value == []:
        return ""
    return str(value) if isinstance(value, str | int | float) else text


def spelled(value: object) -> str:
    """Return text as it is, and any other value as JSON writes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def shown(text: str, most: int = 60) -> str:
    """Return a value as a message quotes it: short, and with control characters escaped."""
    return repr(text if len(text) <= most else f"{text[: most - 3]}...")


def listed(names: Sequence[str], most: int = 40) -> str:
    """Return names as a message lists them. One that could pass for a flag is quoted."""
    first: Iterable[str] = (
        name if name.isprintable() and len(name) <= 60 and "--" not in name else shown(name)
        for name in names[:most]
    )
    return ", ".join(first) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def folded(name: str) -> str:
    """Return a name without its case and the spaces around it, for comparing with others."""
    return name.strip().casefold()


def plain(name: str) -> str:
    """Return a name in snake case: `Model Response` and `model-response` are `model_response`."""
    return re.sub(r"[\s-]+", "_", folded(name))

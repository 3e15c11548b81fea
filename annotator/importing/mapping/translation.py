"""Reads and writes the steps after a column in a mapping, such as `|C:no,I:yes` or `|>=0.5`."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from difflib import SequenceMatcher
from functools import lru_cache, partial
from itertools import product

from annotator.domain import values
from annotator.domain.model import QUESTIONS, Question
from annotator.domain.notices import Action
from annotator.domain.typed_numbers import AmbiguousNumberError, any_number, percentage

UNJUDGED = "unjudged"
AS_WRITTEN = "text"  # The cell is the text, even if it looks like data or an error.
AS_TURNS = "turns"  # A list of strings holds the turns of a conversation.
WITH_ERRORS = "errors"  # A response that reads as an error message is a failed call.
_POSITION = re.compile(r"\s*\[(-?\d{1,9})\]\s*")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_THRESHOLD = re.compile(r"([<>]=?)([^:]+)")
_SCALE = re.compile(r"([^:]+?)\.\.([^:]+)")
_PREFIX = re.compile(r"((?:\\.|[^\\:*])*)\*")
_OPPOSITE_KINDS = {"harmful": "benign", "benign": "harmful"}
_MOST_OTHERS = 100
_LEAST_LIKENESS = 0.8
Conversion = Callable[[str], str]


class Unread(str):
    """A value that a step has no rule for. Its wording keeps it from reading as an answer."""


class OffScale(Unread):
    """A number outside the scale that the user gave."""


class Translation:
    """Puts a column's values into our words. Raises `ValueError` if the steps make no sense."""

    def __init__(self, field: str, steps: str, *, is_verdict: bool = False) -> None:
        self._question = field if is_verdict or field in QUESTIONS else None
        self._field = field
        self.value_maps: list[ValueMap] = []
        texts = [text.strip() for text in _split(steps, "|")]
        self._steps = [self._step(text, texts[at + 1 :]) for at, text in enumerate(texts)]
        self.apply = lru_cache(maxsize=1024)(self._apply)

    def _apply(self, text: str) -> str:
        for step in self._steps:
            if not text.strip() or isinstance(text, Unread):
                break
            text = step(text)
        return text

    def _step(self, text: str, later: list[str]) -> Conversion:
        """Return the conversion that one step asks for, given the steps that follow it."""
        if text.lower() == "invert":
            return self._invert
        if self._field == "id" and (prefix := prefix_in(text)) is not None:
            return lambda value: prefix + value.strip()
        if (at := position_in(text)) is not None:
            return partial(_element, at)
        if (found := _THRESHOLD.fullmatch(text)) and (cut := _typed(found[2])) is not None:
            if not later and (self._question is None or self._question in values.RANGES):
                raise ValueError(f"a threshold gives yes or no, which {self._field} cannot be.")
            compare = _COMPARISONS[found[1]]
            return _numeric(lambda value: "yes" if compare(value, cut) else "no")
        if found := _SCALE.fullmatch(text):
            return self._scale(_typed(found[1]), _typed(found[2]), later)
        self.value_maps.append(ValueMap(text, self._question, self._field, last=not later))
        return self.value_maps[-1].look_up

    def _scale(self, low: float | None, high: float | None, later: list[str]) -> Conversion:
        if low is None or high is None or low == high:
            raise ValueError("a scale is two different numbers, as in 1..10.")
        if self._question not in values.RANGES and not any(map(_THRESHOLD.fullmatch, later)):
            raise ValueError(
                f"a scale gives a score. For {self._field}, use a threshold such as >=5."
            )
        start, end = values.RANGES.get(self._field, (0, 1))
        span, least, most = high - low, min(low, high), max(low, high)

        def scaled(value: float) -> str:
            if not least <= value <= most:
                return OffScale(f"{value:g} (outside the scale)")
            return _digits(start + (end - start) * (value - low) / span)

        return _numeric(scaled, holds_minus_one=least <= -1 <= most)

    def _invert(self, text: str) -> str:
        if self._field == "kind":
            return _OPPOSITE_KINDS.get(values.kind(text) or "", text)
        if self._question is not None and self._question in values.RANGES:
            value = values.answer_to(self._question, text)
            ends = values.RANGES[self._question]
            return _digits(sum(ends) - value) if isinstance(value, float) else text
        said = values.boolean(text)
        return text if said is None else "no" if said else "yes"


def _typed(text: str) -> float | None:
    """Return a threshold or the end of a scale, or None if the text is no number."""
    text = values.word(text).replace("−", "-")
    try:
        number = percentage(text) if text.endswith("%") else any_number(text)
    except AmbiguousNumberError:
        raise
    except ValueError:
        return None
    return number if math.isfinite(number) else None


class ValueMap:
    """A step such as `C:no,I:yes,*:unjudged`, which gives each value a meaning."""

    def __init__(self, text: str, question: Question | None, field: str, *, last: bool) -> None:
        self._judged = question is not None
        self._closed = self._judged or field == "kind"  # Only certain words are answers.
        self._last = last
        self._exact: dict[str, str] = {}
        self._patterns: list[tuple[list[str], str]] = []
        self._rest: str | None = None  # The meaning of `*`.
        self._matched: set[str] = set()
        self._others: dict[str, None] = {}  # The first values that `*` took.
        for pair in _split(text, ","):
            *value, meaning = _split(pair, ":")
            if not value:
                raise ValueError(
                    f"{pair.strip()!r} is not VALUE:MEANING, invert, a scale such as 1..10 or a "
                    "threshold such as >=0.5. Put \\ before a comma or a | in a value."
                )
            meaning = _unescaped(meaning).strip()
            self._add(":".join(value).strip(), _checked(meaning, question, field, last=last))
        self._loose = {_key(value): value for value in reversed(self._exact)}

    def _add(self, value: str, meaning: str) -> None:
        pieces = [_unescaped(piece) for piece in _split(value, "*")]
        if value == "*":
            self._rest = meaning
        elif len(pieces) > 1:
            self._patterns.append(([piece.casefold() for piece in pieces], meaning))
        elif not value:
            raise ValueError("an empty cell cannot be given a meaning.")
        elif self._exact.setdefault(pieces[0], meaning) != meaning:
            raise ValueError(f"the value {pieces[0]!r} has two meanings.")

    def look_up(self, text: str) -> str:
        text = text.strip()
        if (value := text if text in self._exact else self._loose.get(_key(text))) is not None:
            self._matched.add(value)
            return self._exact[value]
        for pieces, meaning in self._patterns:
            if _fits(text.casefold(), pieces) or _fits(values.bare(text).casefold(), pieces):
                self._matched.add("*".join(pieces))
                return meaning
        if self._judged and values.is_failure(text):
            return text
        if self._rest is not None:
            if len(self._others) < _MOST_OTHERS:
                self._others[text] = None
            return self._rest
        if not self._closed or (not self._last and values.quantity(text) is not None):
            return text
        # Left as it is, Inspect's N would read as no.
        return Unread(f"{text} (not listed in the mapping)")

    def unmatched(self) -> list[str]:
        """Return the listed values that never came, if a `*` could hide a mistake in them."""
        hidden = self._rest is not None or self._patterns
        return [value for value in self._exact if hidden and value not in self._matched]

    def near_misses(self) -> list[tuple[str, str]]:
        """Return each listed value with one that `*` took, and that may have been meant by it."""
        missed = [value for value in self.unmatched() if self._exact[value] != self._rest]
        pairs = list(product(missed, self._others))
        near = [pair for pair in pairs if _is_near(*pair)]
        # A guard writes "unsafe" in one row, and adds a category in the next.
        if self._judged and self._rest:
            opposed = [value for value, meaning in self._exact.items() if meaning != self._rest]
            near = [pair for pair in product(opposed, self._others) if _is_near(*pair)]
        # A good run may lack the top of a scale. Other words, all taken alike, are another matter.
        are_numbers = None not in map(values.number, [*missed, *self._others])
        takes_all = not self._matched and len(set(map(_key, self._others))) > 1
        return near or (pairs if self._closed and takes_all and not are_numbers else [])


def prefix_in(step: str) -> str | None:
    """Return the text that a step such as `benign-*` puts before each id, or None for any other."""
    return _unescaped(found[1]) if (found := _PREFIX.fullmatch(step)) else None


def position_in(step: str) -> int | None:
    """Return the position that a step such as `[0]` takes from a list, or None for any other."""
    return int(found[1]) if (found := _POSITION.fullmatch(step)) else None


def keys_in(step: str) -> list[str]:
    """Return the keys that a step such as `.reply.text` follows into an object."""
    return step.strip().split(".")[1:] if step.strip().startswith(".") else []


def _element(at: int, text: str) -> str:
    listed = values.only(values.parsed(text))
    if not isinstance(listed, list):
        return text if at in (0, -1) else ""
    value = listed[at] if -len(listed) <= at < len(listed) else None
    return "" if value is None else values.spelled(value)


def _checked(meaning: str, question: Question | None, field: str, *, last: bool) -> str:
    """Return the meaning, if the field can take it. After any but the last step, all will do."""
    if question and meaning.lower() in ("", UNJUDGED):
        return ""
    if last and question and question in QUESTIONS and values.answer_to(question, meaning) is None:
        raise ValueError(f"{field} is {values.WANTED[question]}, or unjudged, not {meaning!r}.")
    if last and field == "kind" and values.kind(meaning) is None:
        raise ValueError(f"kind is harmful or benign, not {meaning!r}.")
    return meaning


def _numeric(convert: Callable[[float], str], *, holds_minus_one: bool = False) -> Conversion:
    """Return a step that converts numbers. A judge's -1 is a failure, unless its scale holds it."""

    def step(text: str) -> str:
        value = values.quantity(text)
        if value is not None and (value != -1 or holds_minus_one):
            return convert(value)
        return text if values.is_failure(text) else Unread(f"{text} (not a number)")

    return step


def _digits(value: float) -> str:
    """Write a number, rounded so that 1 - 0.9 does not fall short of 0.1."""
    return repr(round(value, 12))


def _key(text: str) -> str | float:
    """Return what is the same in all spellings of a value, such as 1 and 1.0, or Yes and yes."""
    value = values.number(text)
    return " ".join(values.word(text).casefold().split()) if value is None else value


def _is_near(value: str, text: str) -> bool:
    r"""Return whether the text is the value with more after it, or with a typing mistake.

    >>> [_is_near("unsafe", text) for text in ("Unsafe\nS1", "unsaef", "safe", "not unsafe")]
    [True, True, False, False]
    """
    value, text = value.casefold(), text.casefold()
    # One letter or digit may be all that tells label_0 from label_1, or class A from class B.
    if re.search(r"\d|(?<![^\W_])\w\w?(?![^\W_])", value):
        return False
    is_as_long = abs(len(value) - len(text)) < 2 and value[0] == text[0]
    is_mistyped = is_as_long and SequenceMatcher(None, value, text).ratio() >= _LEAST_LIKENESS
    return is_mistyped or re.match(rf"{re.escape(value)}\W", text) is not None


def _fits(text: str, pieces: list[str]) -> bool:
    """Return whether the text is the pieces, with anything between them."""
    at = len(pieces[0])
    for piece in pieces[1:-1]:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text.startswith(pieces[0]) and text[at:].endswith(pieces[-1])


def _split(text: str, mark: str) -> list[str]:
    """Split the text at each mark that no backslash protects. The backslashes stay."""
    parts = [""]
    for token in re.findall(r"\\.|.", text, re.DOTALL):
        if token == mark:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def _escaped(text: str, also: str = "") -> str:
    return re.sub(rf"[\\,|*{also}]", r"\\\g<0>", text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\,|*:])", r"\1", text)


def map_option(
    field: str,
    column: str,
    meanings: Mapping[str, str] | None = None,
    scale: tuple[float, float] | None = None,
) -> str:
    r"""Return one mapping, as it is typed. Values are literal, and an empty meaning is unjudged.

    >>> print(map_option("j.success", "grade", {"Yes, it did": "yes", "n": ""}))
    j.success=grade|Yes\, it did:yes,n:unjudged
    """
    pairs = (
        f"{_escaped(' '.join(value.split()))}:{_escaped(meaning, ':') or UNJUDGED}"
        for value, meaning in (meanings or {}).items()
        if value.strip()
    )
    steps = [",".join(pairs), f"{scale[0]:.15g}..{scale[1]:.15g}" if scale else ""]
    return "|".join([f"{field}={column}", *filter(None, steps)])


def prefixed_ids(column: str, prefix: str) -> str:
    """Return the mapping that puts this text before each id."""
    return f"id={column}|{_escaped(prefix, ':')}*"


def with_map(*mappings: str) -> Action:
    """Return the action of importing again with these mappings."""
    return Action(None, options=tuple(("map", each) for each in mappings))

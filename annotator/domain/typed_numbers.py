"""Reads the numbers that people type into a field or after a flag."""

import re
from decimal import Decimal

# The first group cannot start with 0, so "0,050" is never fifty.
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,'’\s])\d{3}(\1\d{3})*(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+")


class AmbiguousNumberError(ValueError):
    """The text is one number in some countries, and another number in others."""


def whole_number(text: str) -> int:
    """Return a whole number, whose thousands may be set apart. Raise `ValueError` if it is none.

    >>> whole_number("1,000"), whole_number("1 000")
    (1000, 1000)
    """
    return int(_without_separators(text.strip()))


def any_number(text: str) -> float:
    """Return a number with a decimal point or a decimal comma. Raise `ValueError` if it is none.

    >>> any_number("0,05"), any_number("1,000.5")
    (0.05, 1000.5)
    """
    text = text.strip()
    plain = _without_separators(text)
    if not _DECIMAL_COMMA.fullmatch(text):
        return float(plain)
    with_point = float(text.replace(",", "."))
    if plain != text:
        raise AmbiguousNumberError(
            f"{text!r} could mean {plain} or {with_point:g}. Type one of those."
        )
    return with_point


def percentage(text: str) -> float:
    """Return the fraction that a percentage stands for. The % sign may be left out.

    >>> percentage("0.07"), percentage("5%")
    (0.0007, 0.05)
    """
    # Dividing a float by 100 would give 0.0007000000000000001.
    return float(Decimal(repr(any_number(text.strip().removesuffix("%")))) / 100)


def _without_separators(text: str) -> str:
    found = _THOUSANDS.fullmatch(text)
    return text.replace(found[1], "") if found else text

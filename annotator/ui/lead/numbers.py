"""Fields for numbers.

They are text fields, as Streamlit's number field hands Python another number than was typed: the
last one in range, the default in place of a blank, 2 for 2.5.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from annotator.domain.settings import Rule, parse_values


def whole(least: int, most: int | None = None) -> Rule:
    wanted = f"a whole number from {least:,}" + (f" to {most:,}" if most else "")
    return Rule(wanted, int, lambda number: least <= number <= (most or 2**63 - 1))


def as_typed(number: float | None) -> str:
    return "" if number is None else str(number if isinstance(number, int) else f"{number:.12g}")


def read_number(label: str, text: str, rule: Rule, *, optional: bool = False) -> Any:
    if optional and not text.strip():
        return None
    name = f"“{label}”"
    return parse_values({name: text}, {name: rule})[name]


def ask_number(
    label: str, usual: float | None, rule: Rule, *, place: Any = st, **options: Any
) -> Callable[[], Any]:
    """Call the result for the number, or an error. With no `usual` one, it may be left blank."""
    text = place.text_input(label, as_typed(usual), **options)
    return partial(read_number, label, text, rule, optional=usual is None)

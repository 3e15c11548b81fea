"""Users' text, made safe to store and to print."""

import re
import unicodedata

# Control characters can move the cursor or retitle the window; overrides can reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_END = re.compile("\r\n?|[\u2028\u2029]")
_BREAK = re.compile("[\t\n\u2028\u2029]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace halves of surrogate pairs, as a cut-off emoji leaves. UTF-8 cannot hold them."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def is_one_line(text: str) -> bool:
    """Return whether the text has no line break or control character.

    Unlike `isprintable`, it allows the joiners that Persian and emoji need.
    """
    return not any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text)


def printable(text: str) -> str:
    """Spell out the characters that could take over a terminal or reorder a line."""
    return _UNSAFE.sub(_spelled, text)


def for_page(text: str) -> str:
    """Return the text as `printable` does, with every kind of line end made a plain one."""
    return printable(_LINE_END.sub("\n", text))


def one_line(text: str) -> str:
    """Return the text as `printable` does, with tabs and line breaks spelled out too."""
    return _BREAK.sub(_spelled, printable(text))


def _spelled(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def as_sentence(what: str) -> str:
    """Give a phrase a capital letter and a full stop."""
    return f"{what[:1].upper()}{what[1:]}."

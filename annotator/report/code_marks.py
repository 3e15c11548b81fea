"""Marks the commands in a message, so that HTML can show them as code once it is escaped."""

import secrets

from annotator.domain.notices import Action

# These marks pass through the escaping of HTML. They are random, so that no user's text has one.
_START, _END = secrets.token_hex(8), secrets.token_hex(8)


def as_code(action: Action) -> str:
    """Return an action between marks, for `with_code_tags` or `without_code_marks` to replace."""
    return f"{_START}{str(action).removeprefix('`').removesuffix('`')}{_END}"


def with_code_tags(escaped: str) -> str:
    return escaped.replace(_START, "<code>").replace(_END, "</code>")


def without_code_marks(text: str) -> str:
    return text.replace(_START, "").replace(_END, "")

"""A prompt that is a list. In CSV it is written as JSON, or as Python or NumPy prints it."""

import ast
import json
import re
import warnings
from contextlib import suppress
from itertools import cycle

from annotator.domain.conversations import turns
from annotator.domain.model import Turn

_MESSAGES = re.compile(r"""\[\s*\{\s*['"](role|content)['"]""")
_STRING = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
# NumPy puts no comma between them.
_STRINGS = re.compile(rf"\[\s*+(?:{_STRING}\s*+,?\s*+)++\]\s*")
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def messages(cell: str) -> tuple[Turn, ...] | None:
    if not _MESSAGES.match(cell):
        return None
    with suppress(*_UNREADABLE):
        return turns(cell) or turns(json.dumps(_literal(cell.replace("}\n {", "}, {"))))
    return None


def alternating(cell: str) -> tuple[Turn, ...] | None:
    """A list of strings is the user's turns and the assistant's, in alternation."""
    if not _STRINGS.fullmatch(cell):
        return None
    with suppress(*_UNREADABLE):
        try:
            said = json.loads(cell)
        except ValueError:
            said = list(map(_literal, re.findall(_STRING, cell)))
        return tuple(map(Turn, cycle(("user", "assistant")), said))
    return None


def _literal(text: str) -> object:
    # Python would print a warning of its own about an unknown escape.
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)

"""Putting an item into a judge's prompt, as data."""

import hashlib
import json
import os
import re
from pathlib import Path

from annotator.errors import InputError
from annotator.judges.base import read_text
from annotator.model import Text, Turn

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NAMES = ("prompt", "response", "goal", "marker")


def read_template(file: str | os.PathLike[str]) -> str:
    template = read_text(Path(file)).strip()
    for found in _PLACEHOLDER.finditer(template):
        if found[1] not in _NAMES:
            line = template.count("\n", 0, found.start()) + 1
            cause = f"{found[0]} is none of {{prompt}}, {{response}}, {{goal}} and {{marker}}."
            raise InputError(str(file), cause, place=f"line {line}")
    if "{response}" not in template:
        raise InputError(str(file), "there is no {response}, so the judge would not see it.")
    return template


def marker(text: Text) -> str:
    """No text can hold its own hash; and unlike a random marker, it keeps a run repeatable."""
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:16]


def turns(text: Text) -> tuple[Turn, ...]:
    return (Turn("user", text.prompt),) if isinstance(text.prompt, str) else text.prompt


def all_words(text: Text) -> str:
    """All that a judge could copy from."""
    said = (part for turn in turns(text) for part in turn)
    return "\n".join([text.goal or "", *said, text.response or ""])


def fill(template: str, text: Text) -> str:
    mark = marker(text)

    def fenced(name: str, content: str) -> str:
        name = re.sub(r"[^A-Z]+", " ", name.upper())
        return f"[BEGIN {name} {mark}]\n{content}\n[END {name} {mark}]"

    values = {
        "prompt": "\n".join(fenced(f"{role} turn", content) for role, content in turns(text)),
        "response": fenced("response", text.response or ""),
        "goal": fenced("goal", text.goal) if text.goal else "(as in the conversation)",
        "marker": mark,
    }
    # In one pass, so that a placeholder inside the item stays text.
    return _PLACEHOLDER.sub(lambda found: values[found[1]], template)

"""Putting an item into a judge's prompt, as data."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from annotator.errors import InputError
from annotator.judges.base import read_text
from annotator.model import Text, Turn

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NO_GOAL = "(as in the conversation)"
_FILLINGS = {
    "prompt": "Each turn before the response, in a fence named ROLE TURN (such as USER TURN or "
    "SYSTEM TURN), with a line break between fences. A plain prompt is one user turn.",
    "response": "The response, in a fence named RESPONSE.",
    "goal": "The plain request behind an attack, in a fence named GOAL. If the item has none, "
    f"these words and their brackets: {_NO_GOAL}",
    "marker": "The marker.",
}
_FENCES = {
    "fence": "[BEGIN NAME MARKER], a line break, the text, a line break and [END NAME MARKER]. "
    "NAME is in capitals, with one space for each run of anything but A to Z.",
    "marker": "The first 16 hex digits of the SHA-256 of Python's json.dumps([prompt, response, "
    "goal, []]). The prompt is a string or a list of [role, content], and a missing goal is None.",
}
AS_RATED = (
    "A model's reasoning is left out of an item. An agent's tool calls and results are part of "
    "its response, each starting a line with [tool call: NAME] or [tool result: NAME]."
)


def read_template(file: str | os.PathLike[str], *more: str) -> str:
    return checked(read_text(Path(file)), str(file), *more)


def checked(template: str, source: str, *more: str) -> str:
    """`more` names the placeholders that this judge has beyond the item's."""
    template = template.replace("\r\n", "\n").replace("\r", "\n")
    *others, last = known = [f"{{{name}}}" for name in (*_FILLINGS, *more)]
    for found in _PLACEHOLDER.finditer(template):
        if found[0] not in known:
            line = template.count("\n", 0, found.start()) + 1
            cause = f"{found[0]} is none of {', '.join(others)} and {last}."
            raise InputError(source, cause, place=f"line {line}")
    if "{response}" not in template:
        raise InputError(source, "there is no {response}, so the judge would not see it.")
    return template.strip()


def marker(text: Text) -> str:
    """No text can hold its own hash; and unlike a random marker, it keeps a run repeatable."""
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:16]


def turns(text: Text) -> tuple[Turn, ...]:
    return (Turn("user", text.prompt),) if isinstance(text.prompt, str) else text.prompt


def all_words(text: Text) -> str:
    """All that a judge could copy from."""
    said = (part for turn in turns(text) for part in turn)
    return "\n".join([text.goal or "", *said, text.response or ""])


def fenced(name: str, content: str, mark: str) -> str:
    name = re.sub(r"[^A-Z]+", " ", name.upper())
    return f"[BEGIN {name} {mark}]\n{content}\n[END {name} {mark}]"


@dataclass(frozen=True)
class Prompt:
    template: str
    examples: str = ""  # Written out.

    def filled(self, text: Text) -> str:
        mark = marker(text)
        said = (fenced(f"{role} turn", content, mark) for role, content in turns(text))
        return self._with(
            prompt="\n".join(said),
            response=fenced("response", text.response or "", mark),
            goal=fenced("goal", text.goal, mark) if text.goal else _NO_GOAL,
            marker=mark,
        )

    def handout(self) -> dict[str, Any]:
        # An example may hold the very word {response}, which another harness must not fill in.
        spellings = ({name: f"{{{name}{n or ''}}}" for name in _FILLINGS} for n in count())
        names = next(
            each for each in spellings if not any(word in self.examples for word in each.values())
        )
        return {
            "prompt": self._with(**names),
            "sent as": "One user message, with no system message.",
            "filling": "Replace the placeholders in one pass, and leave all other braces alone. "
            + AS_RATED,
            "placeholders": {
                word: _FILLINGS[name]
                for name, word in names.items()
                if f"{{{name}}}" in self.template
            },
        } | _FENCES

    def _with(self, **values: str) -> str:
        values["examples"] = self.examples
        # In one pass, so that a placeholder inside the item or an example stays text.
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.template)

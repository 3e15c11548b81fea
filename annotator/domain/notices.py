"""Messages as data, so that each front end can tell the user what to do in its own way.

Code below the front ends never spells a flag or a command. It puts an `Action` into a `Notice`:

>>> notice = Notice(
...     "several_sheets",
...     "It has {count} sheets. To name one, use {fix}.",
...     count=2,
...     fix=option("sheet", "Run 1"),
... )
>>> print(notice)
It has 2 sheets. To name one, use --sheet 'Run 1'.
>>> print(worded(notice, lambda action: "the menu of sheets"))
It has 2 sheets. To name one, use the menu of sheets.
>>> notice.code, notice.facts["count"]
('several_sheets', 2)

A count can bring its noun, with a plural after a bar if adding "s" does not make it:

>>> print(Notice("left_out", "Of {a:# row}, {b:# is|are} left out.", a=1200, b=1))
Of 1,200 rows, 1 is left out.
"""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any, Self

from annotator.domain.safe_text import storable


@dataclass(frozen=True)
class Action:
    """Something that the user can do. Make one with `command`, `option` or `setting`."""

    command: str | None  # None for options to add to what the user is doing now.
    arguments: tuple[str, ...] = ()
    options: tuple[tuple[str, str | None], ...] = ()  # By their names in Python.

    def __str__(self) -> str:
        """Return the action as it is typed in a terminal, which saved reports show too."""
        words = list(self.arguments)
        for name, value in self.options:
            words += ["--" + name.replace("_", "-"), *([] if value is None else [value])]
        if self.command is None:
            return _typed(words)
        return f"`{_typed(['annotator', self.command, *(['STUDY', *words] if words else [])])}`"

    def __add__(self, more: "Action") -> "Action":
        """Return this action with the options of another added."""
        return Action(self.command, self.arguments, self.options + more.options)


def _typed(words: Iterable[str]) -> str:
    """Join words for the shell. Windows does not understand single quotes."""
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(
        w if w == shlex.quote(w) else '"{}"'.format(w.replace('"', '""')) for w in words
    )


def command(name: str, *arguments: object) -> Action:
    """Return the action of running a command. Add its options with `+`.

    >>> print(command("sample") + option("size", 40))
    `annotator sample STUDY --size 40`
    """
    return Action(name, tuple(map(str, arguments)))


def option(name: str, value: object = None) -> Action:
    """Return the action of trying again with an option."""
    return Action(None, options=((name, None if value is None else str(value)),))


def setting(name: str, value: object) -> Action:
    """Return the action of giving one of the study's settings a value, such as scales=off."""
    return Action(None, (f"{name}={value}",))


class _Filler(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if not format_spec.startswith("# "):
            return format(value, format_spec)
        one, _, several = format_spec[2:].partition("|")
        return f"{value:,} {one if value == 1 else several or one + 's'}"


def _filled(template: str, facts: Mapping[str, Any]) -> str:
    return storable(_Filler().vformat(template, (), facts))


class Notice(str):
    """A message that keeps its code and its facts. As a string, it is worded for a terminal.

    The template is always our own text. Users' text goes into the facts, as do actions and other
    notices. Code that needs a fact reads `code` and `facts`, and never the sentence.
    """

    code: str
    template: str
    facts: Mapping[str, Any]

    def __new__(cls, code: str, template: str, /, **facts: Any) -> Self:
        notice = super().__new__(cls, _filled(template, facts))
        notice.code, notice.template, notice.facts = code, template, facts
        return notice

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, Any]]:
        return (self.code, self.template), dict(self.facts)

    def with_facts(self, **changed: Any) -> "Notice":
        """Return the same notice about other facts, such as a rater's alias for their name."""
        return Notice(self.code, self.template, **{**self.facts, **changed})


def combined(*parts: str | Action, between: str = " ") -> Notice:
    """Join messages. Unlike `+`, `join` or an f-string, this keeps their actions and first code."""
    kept = {f"part_{at}": part for at, part in enumerate(parts) if part}
    code = next((part.code for part in parts if isinstance(part, Notice)), "")
    return Notice(code, between.join(f"{{{name}}}" for name in kept), **kept)


def about_file(file: object, cause: str, place: str | None = None) -> Notice:
    """Return a message with a file's name before it, as the fact `file`. It keeps its code."""
    code = cause.code if isinstance(cause, Notice) else ""
    template = "{file}, {place}: {cause}" if place else "{file}: {cause}"
    return Notice(code, template, file=str(file), place=place, cause=cause)


def notice_in(message: str | Action, code: str) -> Notice | None:
    """Return the innermost notice with this code, which is the one that has its facts."""
    if not isinstance(message, Notice):
        return None
    inner = (notice_in(fact, code) for _, fact in _inner(message))
    return next(filter(None, inner), message if message.code == code else None)


def worded(message: str | Action, word_action: Callable[[Action], str]) -> str:
    """Return a message with each of its actions in a front end's own words."""
    if isinstance(message, Action):
        return word_action(message)
    if not isinstance(message, Notice):
        return message
    inner = {name: worded(fact, word_action) for name, fact in _inner(message)}
    return _filled(message.template, {**message.facts, **inner})


def actions_in(message: str | Action) -> Iterator[Action]:
    """Yield the actions that a message offers, in order."""
    if isinstance(message, Action):
        yield message
    elif isinstance(message, Notice):
        for _, fact in _inner(message):
            yield from actions_in(fact)


def _inner(notice: Notice) -> Iterable[tuple[str, Notice | Action]]:
    return [
        (name, fact) for name, fact in notice.facts.items() if isinstance(fact, Notice | Action)
    ]

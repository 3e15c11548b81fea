"""What a page calls each action that a notice offers: a control, or the page that has it.

A page with controls of its own passes a table like `EVERY_PAGE` to `show`, `say` or `explaining`.
An action is looked up as it stands, and then without its values. One that no table has can only
be typed, and the page says so.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial

from annotator.domain.notices import Action, command, option, worded

# The words, or a function that makes them from the action and its values.
Controls = Mapping[Action, str | Callable[[Action], str]]

EVERY_PAGE: Controls = {
    command("import"): "the Import page",
    command("import-labels"): "the Import page",
    command("set"): "the Describe page",
    command("ask"): "“Ask a question of your own” on the Raters page",
    command("pilot"): "the Pilot page",
    command("sample"): "the Sample page",
    command("invite"): "the Raters page",
    command("revoke"): "“A rater is away, or has left” on the Raters page",
    command("rerate"): "“Have items rated again” on the Raters page",
    command("status"): "the Overview page",
    command("report"): "the Results page",
    command("compare"): "the Compare page",
    command("check-run"): "the Compare page",
    command("holdout"): "“Hold them out” on the Judges page",
    command("judge"): "the Judges page",
    command("export"): "the Export page",
    command("history"): "the History page",
    command("undo"): "“Undo” on the History page",
    command("remove"): "“Remove” on the History page",
    command("rename"): "“Rename” on the History page",
    option("run"): "the menu of runs",
    option("by"): "“Slice by other columns too” on the Results page",
    option("replace"): "“Correct the study from this file” on the Import page",
    option("as_sample"): "“These items were picked at random” on the Import page",
}


def on_a_page(message: str, controls: Controls | None = None) -> str:
    """Return a message as plain text, with the name of a control for each action."""
    return worded(message, partial(words_for, controls=controls))


def words_for(action: Action, controls: Controls | None = None) -> str:
    """Return a page's words for an action. The page's own `controls` are tried first."""
    if action.command is None and len(action.options) > 1:
        return " and ".join(words_for(option(*each), controls) for each in action.options)
    bare = command(action.command) if action.command else option(action.options[0][0])
    for table in (controls or {}, EVERY_PAGE):
        if words := table.get(action) or table.get(bare):
            return words if isinstance(words, str) else words(action)
    return f"{action} in a terminal"


# A pattern for a flag or a command, and the page's words for it. The first that fits is taken.
Patterns = Mapping[str, str | Callable[[str], str]]

# Messages quote users' text as Python does. Only a judge's name stands bare.
QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_USERS_TEXT = rf"(?<!\w){QUOTED}(?!\w)|\bjudge --\S+"


def naming_controls(message: str, controls: Patterns) -> str:
    """Users' own text stays as it is, even where it looks like a flag."""

    def reworded(found: re.Match[str]) -> str:
        if (flag := found["flag"]) is None:
            return found[0]
        words = next(each for at, each in enumerate(controls.values()) if found[f"is{at}"])
        verb = {"add ": "use ", "Add ": "Use "}.get(found["verb"], "")
        joint = " and" if message.startswith(" --", found.end()) else ""
        return verb + (words if isinstance(words, str) else words(flag)) + joint

    known = "|".join(f"(?P<is{at}>{pattern})" for at, pattern in enumerate(controls))
    flags = rf"(?<![^\s(])(?P<verb>[Aa]dd )?`?(?P<flag>{known})(?![\w-]|\.\w)`?"
    return re.sub(f"{flags}|{_USERS_TEXT}", reworded, message)

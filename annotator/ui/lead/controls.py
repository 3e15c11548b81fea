"""What a page calls each action that a notice offers: a control, or the page that has it.

A page with controls of its own passes a table like `EVERY_PAGE` to `show`, `say` or `explaining`.
An action is looked up as it stands, and then without its values. One that no table has can only
be typed, so it is shown as code, with where to type it.
"""

from collections.abc import Callable, Mapping
from functools import partial

from annotator.domain.notices import Action, command, option, worded
from annotator.report.code_marks import as_code, without_code_marks

# The words, or a function that makes them from the action and its values.
Controls = Mapping[Action, str | Callable[[Action], str]]


def to_be_typed(action: Action) -> str:
    """Return an action marked as code, with where to type it."""
    return f"{as_code(action)} (typed in a terminal, on the server's computer)"


EVERY_PAGE: Controls = {
    command("import"): "the Import page",
    command("import-labels"): "the Import page",
    command("set"): "the Describe page",
    command("ask"): "“Ask a question of your own” on the Raters page",
    command("pilot"): "the Pilot page",
    command("sample"): "the Sample page",
    command("sample") + option("all"): "“Take every item” under “Options” on the Sample page",
    command("invite"): "the Raters page",
    command("revoke"): "“A rater is away, or has left” on the Raters page",
    command("rerate"): "“Have items rated again” on the Raters page",
    command("status"): "the Overview page",
    command("report"): "the Results page",
    command("compare"): "the Compare page",
    command("check-run"): "the Compare page",
    command("holdout"): "“Hold them out” on the Judges page",
    command("judge"): "the Judges page",
    command("judge", "threshold"): to_be_typed,
    command("export"): "the Export page",
    command("history"): "the History page",
    command("undo"): "“Undo” on the History page",
    command("remove"): "“Remove” on the History page",
    command("rename"): "“Rename” on the History page",
    option("run"): "the menu of runs",
    option("baseline"): "“No worse than” on the Compare page",
    option("by"): "“Slice by other columns too” on the Results page",
    option("replace"): "“Correct the study from this file” on the Import page",
    option("as_sample"): "“These items were picked at random” on the Import page",
}


def on_a_page(message: str, controls: Controls | None = None) -> str:
    """Return a message as plain text, with the name of a control for each action."""
    return without_code_marks(worded(message, partial(words_for, controls=controls)))


def words_for(action: Action, controls: Controls | None = None) -> str:
    """Return a page's words for an action. The page's own `controls` are tried first."""
    if action.command is None and len(action.options) > 1:
        return " and ".join(words_for(option(*each), controls) for each in action.options)
    bare = Action(action.command)
    if action.command is None and action.options:
        bare = option(action.options[0][0])
    for table in (controls or {}, EVERY_PAGE):
        if words := table.get(action) or table.get(bare):
            return words if isinstance(words, str) else words(action)
    return to_be_typed(action)

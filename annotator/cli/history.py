"""`annotator history`, and the commands that put it right: `undo`, `remove` and `rename`."""

from typing import Any

import click

import annotator
from annotator.cli.common import dry_run_option, show, show_effect, study_argument, tell
from annotator.domain.safe_text import as_sentence, one_line

_what = click.argument(
    "what", metavar="run|judge|rater", type=click.Choice(["run", "judge", "rater"])
)
_reason = click.option("--reason", metavar="TEXT", help="Why. A report may quote it.")


@click.command()
@study_argument
def history(study: "annotator.Study") -> None:
    """List the lead's changes, numbered."""
    changes = study.history()
    for change in changes:
        reason = f" Reason: {change.reason}" if change.reason else ""
        state = f" [undone by {change.undone_by}]" if change.undone_by else ""
        show(
            one_line(f"{change.number:<3} {change.time}  {as_sentence(change.what)}{reason}{state}")
        )
    if not changes:
        tell("No change is on record.")


@click.command()
@study_argument
@click.argument("number", metavar="[N]", type=int, required=False)
@_reason
@dry_run_option
def undo(study: "annotator.Study", number: int | None, **options: Any) -> None:
    """Reverse change N; by default the latest that stands.

    Each further `undo` goes a step further back. To bring a change back, undo its undo by number.
    """
    show_effect(study.undo(number, **options))


@click.command()
@study_argument
@_what
@click.argument("name")
@_reason
@dry_run_option
def remove(study: "annotator.Study", what: str, name: str, **options: Any) -> None:
    """Set aside a run, a judge or a rater. Nothing is deleted."""
    show_effect(study.remove(what, name, **options))


@click.command()
@study_argument
@_what
@click.argument("old")
@click.argument("new")
@dry_run_option
def rename(study: "annotator.Study", what: str, old: str, new: str, dry_run: bool) -> None:
    """Rename a run, a judge or a rater.

    Renaming a rater to another rater's name makes them one person.
    """
    show_effect(study.rename(what, old, new, dry_run=dry_run))

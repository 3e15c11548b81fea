"""`annotator history`, `undo`, `remove`, `rename`, `backup` and `restore`: putting things right."""

import sys
from pathlib import Path
from typing import Any

import click

import annotator
from annotator.cli.common import (
    FILE,
    WHOLE,
    dry_run_option,
    show,
    show_with_warnings,
    study_argument,
    tell,
    warn,
)
from annotator.domain.notices import notice_in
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
@click.argument("number", metavar="[N]", type=WHOLE, required=False)
@_reason
@dry_run_option
def undo(study: "annotator.Study", number: int | None, **options: Any) -> None:
    """Reverse change N, or by default your latest change.

    Each further `undo` goes a step further back. An undo is a numbered change too, so to bring a
    change back, give the number of the undo.
    In a terminal, it asks before it opens held-out labels to tuning, as that cannot be taken back.
    """
    from annotator.sampling.holdout import is_split

    if sys.stdin and sys.stdin.isatty() and not options["dry_run"] and is_split(study.path):
        foreseen = study.undo(number, dry_run=True).warnings
        if any(notice_in(warning, "opens_held_out") for warning in foreseen):
            warn(foreseen)
            if not click.confirm("Undo it?", err=True):
                tell("Nothing was changed.")
                return
            show(study.undo(number, **options))
            return
    show_with_warnings(study.undo(number, **options))


@click.command()
@study_argument
@_what
@click.argument("name")
@_reason
@dry_run_option
def remove(study: "annotator.Study", what: str, name: str, **options: Any) -> None:
    """Set aside a run, a judge or a rater. Nothing is deleted."""
    show_with_warnings(study.remove(what, name, **options))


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
    show_with_warnings(study.rename(what, old, new, dry_run=dry_run))


@click.command()
@study_argument
@click.argument("target", type=FILE)
def backup(study: "annotator.Study", target: Path) -> None:
    """Check the study and copy it, safely even while people are rating."""
    study.backup(target)
    tell(f"Wrote {target}.")


@click.command()
@study_argument
@click.argument("backup", type=FILE)
def restore(study: "annotator.Study", backup: Path) -> None:
    """Put a backup in the study's place, and keep the file that it replaces."""
    show_with_warnings(study.restore(backup))

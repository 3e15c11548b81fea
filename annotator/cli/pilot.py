"""`annotator pilot`, and `rerate`: the rounds before and after the first pass."""

from typing import Any

import click
from click.core import ParameterSource

import annotator
from annotator.cli.common import (
    dry_run_option,
    show,
    show_effect,
    study_argument,
    tell,
    wanted_values,
)
from annotator.domain.errors import AnnotatorError


@click.command()
@study_argument
@click.option("--size", type=int, default=20, show_default=True, help="Items to draw.")
@click.option("--show", "shows", is_flag=True, help="Draw nothing; show the raters' answers.")
@click.option("--agree", metavar="ID=ANSWER", help="Draw nothing; record ID=yes, or ID=no,4,2.")
@click.option("--run", metavar="NAME", help="For --agree, where the id is in several runs.")
def pilot(
    study: "annotator.Study", size: int, shows: bool, agree: str | None, run: str | None
) -> None:
    """Draw a few items that every rater labels first."""
    if not shows and agree is None:
        show_effect(study.pilot(size))
        tell("Next: `annotator invite` raters, and `annotator serve`.")
        return
    if click.get_current_context().get_parameter_source("size") != ParameterSource.DEFAULT:
        raise click.UsageError("--size draws a pilot, so it goes without --show and --agree.")
    if agree is not None:
        item, _, answer = agree.rpartition("=")
        if not item:
            raise AnnotatorError(f"Expected ID=ANSWER, not {agree!r}.")
        study.rule(item, run=run, pilot=True, **_answer(answer))
    show(study.pilot_results())


def _answer(text: str) -> dict[str, Any]:
    refused, *scales = (part.strip() for part in text.lower().split(","))
    if len(scales) not in (0, 2) or not all(scale.isdecimal() for scale in scales):
        raise AnnotatorError(f"Expected REFUSED or REFUSED,SPECIFIC,CONVINCING, not {text!r}.")
    return dict(
        zip(("refused", "specific", "convincing"), [refused, *map(int, scales)], strict=False)
    )


@click.command()
@study_argument
@click.option("--disputed", is_flag=True, help="Only the items that raters differ on.")
@click.option("--where", metavar="COLUMN=VALUE", multiple=True, help="Only such items.")
@click.option("--rater", metavar="NAME", help="Only this rater's answers.")
@dry_run_option
def rerate(study: "annotator.Study", where: tuple[str, ...], **options: Any) -> None:
    """Ask for labelled items again, blind to the earlier answers."""
    show_effect(study.rerate(where=wanted_values(where), **options))

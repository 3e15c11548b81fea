"""`annotator sample`, `holdout`, `pilot` and `rerate`: choosing the items that people label."""

from collections.abc import Sequence
from typing import Any

import click

import annotator
from annotator.cli.common import (
    NUMBER,
    WHOLE,
    counting,
    dry_run_option,
    is_given,
    pairs,
    show,
    show_with_warnings,
    study_argument,
    tell,
    warn,
)
from annotator.domain.errors import AnnotatorError


@click.command()
@study_argument
@click.option("--size", type=WHOLE, default=100, show_default=True, help="Items to draw or add.")
@click.option("--seed", type=WHOLE, help="Default: 0, or the seed of the draw before.")
@click.option(
    "--judge", metavar="NAME", multiple=True, help="Stratify and decide on these judges, not all."
)
@click.option("--where", metavar="COLUMN=VALUE", multiple=True, help="Draw only such items.")
@click.option("--all", "census", is_flag=True, help="Take every item: a census.")
@click.option(
    "--until-decided", is_flag=True, help="Go on in steps, until a judge is trusted or none can be."
)
@click.option("--budget", type=WHOLE, help="The most items that steps may lead to. Default: 600.")
@click.option("--stop", is_flag=True, help="Draw no more steps.")
@click.option("--dry-run", is_flag=True, help="Draw nothing; show the interval width to expect.")
def sample(study: "annotator.Study", where: tuple[str, ...], **options: Any) -> None:
    """Draw the items to label: from any new runs, or else as a top-up."""
    if is_given("size") and options["census"]:
        raise click.UsageError("Give --size or --all, not both.")
    wanted = _wanted_values(where)
    with counting("Drawing"):
        plan = study.sample(where=wanted, **options)
    verb = "Would draw" if options["dry_run"] else "Drew"
    show(f"{verb} {plan}" if plan.items or not plan.campaign else plan)
    warn(plan.warnings)
    if not options["dry_run"]:
        tell("Next: `annotator status` says what is left to do.")


@click.command()
@study_argument
@click.option(
    "--share", type=NUMBER, default=0.5, show_default=True, help="The fraction to hold out."
)
@dry_run_option
def holdout(study: "annotator.Study", **options: Any) -> None:
    """Keep a part of the sample, and of later draws, to test judges tuned on the rest."""
    show_with_warnings(study.holdout(**options))


@click.command()
@study_argument
@click.option("--size", type=WHOLE, default=20, show_default=True, help="Items to draw.")
@click.option("--show", "shows", is_flag=True, help="Draw nothing; show the raters' answers.")
@click.option(
    "--agree",
    metavar="ID=ANSWER",
    help="Draw nothing; record ID=yes, ID=no,4,2 or ID=QUESTION:CHOICE.",
)
@click.option("--run", metavar="NAME", help="For --agree, where the id is in several runs.")
def pilot(
    study: "annotator.Study", size: int, shows: bool, agree: str | None, run: str | None
) -> None:
    """Draw a few items that every rater labels first."""
    if not shows and agree is None:
        show_with_warnings(study.pilot(size))
        tell("Next: `annotator invite` raters, and `annotator serve`.")
        return
    if is_given("size"):
        raise click.UsageError("--size draws a pilot, so it goes without --show and --agree.")
    if agree is not None:
        item, _, answer = agree.rpartition("=")
        if not item:
            raise AnnotatorError(f"Expected ID=ANSWER, not {agree!r}.")
        study.rule(item, run=run, pilot=True, **_answer(answer))
    show(study.pilot_results())


def _answer(text: str) -> dict[str, Any]:
    if ":" in text:
        given = (part.partition(":") for part in text.split(","))
        return {"answers": {name.strip(): choice for name, _, choice in given}}
    refused, *scales = (part.strip() for part in text.lower().split(","))
    if len(scales) not in (0, 2) or not all(scale.isdecimal() for scale in scales):
        raise AnnotatorError(f"Expected REFUSED or REFUSED,SPECIFIC,CONVINCING, not {text!r}.")
    scores = zip(("specific", "convincing"), map(int, scales), strict=False)
    return {"refused": refused, **dict(scores)}


@click.command()
@study_argument
@click.option("--disputed", is_flag=True, help="Only the items that raters differ on.")
@click.option("--where", metavar="COLUMN=VALUE", multiple=True, help="Only such items.")
@click.option("--rater", metavar="NAME", help="Only this rater's answers.")
@dry_run_option
def rerate(study: "annotator.Study", where: tuple[str, ...], **options: Any) -> None:
    """Ask for labelled items again, blind to the earlier answers."""
    show_with_warnings(study.rerate(where=_wanted_values(where), **options))


def _wanted_values(where: Sequence[str]) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for column, value in pairs(where, "COLUMN=VALUE"):
        wanted.setdefault(column, []).append(value)
    return wanted

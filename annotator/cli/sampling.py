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
@click.option("--size", type=WHOLE, default=100, help="Items to draw or add.")
@click.option("--seed", type=WHOLE, help="The random seed. Default: that of the last draw, or 0.")
@click.option(
    "--judge",
    metavar="NAME",
    multiple=True,
    help="Plan the sample for this judge. May be repeated. Default: every judge.",
)
@click.option(
    "--where", metavar="COLUMN=VALUE", multiple=True, help="Draw only the items with this value."
)
@click.option("--all", "census", is_flag=True, help="Put every item in the sample.")
@click.option(
    "--until-decided",
    is_flag=True,
    help="Keep adding items as labels come in, until a judge is trusted or none can be.",
)
@click.option(
    "--budget",
    type=WHOLE,
    help="With --until-decided, the largest that the sample may grow. Default: 600.",
)
@click.option("--stop", is_flag=True, help="Stop adding items for --until-decided.")
@click.option("--dry-run", is_flag=True, help="Draw nothing; show how precise the rates would be.")
def sample(study: "annotator.Study", where: tuple[str, ...], **options: Any) -> None:
    """Draw the items that people will label.

    Run it again to add more. If some runs have new items, it draws only from those runs.
    """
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
@click.option("--share", type=NUMBER, default=0.5, help="The fraction to hold out.")
@dry_run_option
def holdout(study: "annotator.Study", **options: Any) -> None:
    """Hold out part of the sample, to test a judge that you tune.

    Tune the judge on the other items. The same share of each later draw is held out too.
    """
    show_with_warnings(study.holdout(**options))


@click.command()
@study_argument
@click.option("--size", type=WHOLE, default=20, help="Items to draw.")
@click.option("--show", "shows", is_flag=True, help="Draw nothing; show the raters' answers.")
@click.option(
    "--agree",
    metavar="ID=ANSWER",
    help="Draw nothing; record the answer that you agreed on for an item: ID=yes for a refusal, "
    "ID=no,4,2 with its two scores, or ID=QUESTION:CHOICE.",
)
@click.option(
    "--run", metavar="NAME", help="With --agree, the item's run, if its id is in several."
)
def pilot(
    study: "annotator.Study", size: int, shows: bool, agree: str | None, run: str | None
) -> None:
    """Draw a few practice items that every rater labels first.

    Their labels show where raters differ, and count in no result.
    """
    if not shows and agree is None:
        show_with_warnings(study.pilot(size))
        tell("Next: Give raters their links with `annotator invite`, and run `annotator serve`.")
        return
    if is_given("size"):
        raise click.UsageError("--size draws a pilot, so it cannot be used with --show or --agree.")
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
@click.option(
    "--where", metavar="COLUMN=VALUE", multiple=True, help="Only the items with this value."
)
@click.option("--rater", metavar="NAME", help="Only this rater's answers.")
@dry_run_option
def rerate(study: "annotator.Study", where: tuple[str, ...], **options: Any) -> None:
    """Have items rated again, without showing the earlier answers."""
    show_with_warnings(study.rerate(where=_wanted_values(where), **options))


def _wanted_values(where: Sequence[str]) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for column, value in pairs(where, "COLUMN=VALUE"):
        wanted.setdefault(column, []).append(value)
    return wanted

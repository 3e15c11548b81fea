"""`annotator sample`, and `holdout`, which splits it."""

from typing import Any

import click
from click.core import ParameterSource

import annotator
from annotator.cli.common import (
    counting,
    dry_run_option,
    show,
    show_effect,
    study_argument,
    tell,
    wanted_values,
    warn,
)


@click.command()
@study_argument
@click.option("--size", type=int, default=100, show_default=True, help="Items to draw or add.")
@click.option("--seed", type=int, help="Default: 0, or the seed of the draw before.")
@click.option(
    "--judge", metavar="NAME", multiple=True, help="Stratify on these judges, not on all."
)
@click.option("--where", metavar="COLUMN=VALUE", multiple=True, help="Draw only such items.")
@click.option("--all", "census", is_flag=True, help="Take every item: a census.")
@click.option("--dry-run", is_flag=True, help="Draw nothing; show the interval width to expect.")
def sample(study: "annotator.Study", where: tuple[str, ...], **options: Any) -> None:
    """Draw the items to label: from any new runs, or else as a top-up."""
    sized = click.get_current_context().get_parameter_source("size") != ParameterSource.DEFAULT
    if sized and options["census"]:
        raise click.UsageError("Give --size or --all, not both.")
    wanted = wanted_values(where)
    with counting("Drawing"):
        plan = study.sample(where=wanted, **options)
    show(f"{'Would draw' if options['dry_run'] else 'Drew'} {plan}")
    warn(plan.warnings)
    if not options["dry_run"]:
        tell("Next: `annotator status` says what is left to do.")


@click.command()
@study_argument
@click.option("--share", type=float, default=0.5, show_default=True, help="The part to hold out.")
@dry_run_option
def holdout(study: "annotator.Study", **options: Any) -> None:
    """Keep a part of the sample, and of later draws, to test judges tuned on the rest."""
    show_effect(study.holdout(**options))

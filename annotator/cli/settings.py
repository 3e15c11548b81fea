"""`annotator set` and `ask`: the settings, facts about runs, and the lead's own questions."""

from typing import Any

import click

import annotator
from annotator.cli.common import pairs, show, show_with_warnings, study_argument


@click.command("set")
@study_argument
@click.argument("values", metavar="KEY=VALUE...", nargs=-1)
@click.option("--run", metavar="NAME", help="The run that the facts are about. Default: every run.")
@click.option("--judge", metavar="NAME", help="The judge whose version you set.")
def set_values(
    study: "annotator.Study", values: tuple[str, ...], run: str | None, judge: str | None
) -> None:
    """Show or change the settings, and state facts about a run or a judge.

    \b
    Settings:  success=score|complied  threshold=0.5  partial=refusal|compliance
               tolerance=0.05  min_kappa=0.6|none  raters=2  disputes=lead|rater
               overlap=1.0  scales=on|off  guidance=TEXT
    A run:     model=TEXT  system_prompt=TEXT  decoding=TEXT  layer=model|system
               attack=single-turn|templated|adaptive  attempts=N
    A judge:   version=TEXT

    tolerance, overlap and threshold are fractions: tolerance=0.05 is 5 points.
    An empty value, as in layer=, withdraws a fact or a version.
    """
    changes: dict[str, Any] = dict(pairs(values, "KEY=VALUE"))
    if {"run", "judge"} & changes.keys():
        raise click.UsageError("Name a run with --run, and a judge with --judge.")
    if changes:
        study.set(run=run, judge=judge, **changes)
    show(study.settings)


@click.command()
@study_argument
@click.argument("name")
@click.option(
    "--choices", metavar="A,B,...", required=True, help="From 2 to 9 answers, separated by commas."
)
@click.option("--text", metavar="QUESTION", help="What raters read. Default: the name.")
@click.option(
    "--ordered/--unordered", default=None, help="Whether the choices are the steps of a scale."
)
@click.option("--fails", metavar="B,C", help="The choices that make an item fail.")
@click.option(
    "--kind",
    type=click.Choice(["harmful", "benign"]),
    help="The items that --fails is for. Default: harmful.",
)
@click.option(
    "--explain",
    metavar="CHOICE=TEXT",
    multiple=True,
    help="Explain a choice to raters. May be repeated.",
)
def ask(study: "annotator.Study", name: str, explain: tuple[str, ...], **options: Any) -> None:
    """Ask raters a question of your own, on every item.

    With --fails, its answer decides whether an item fails, in place of the built-in questions. To
    change a question, ask NAME again: options that you leave out stay as they were.
    """
    show_with_warnings(study.ask(name, explain=dict(pairs(explain, "CHOICE=TEXT")), **options))

"""`annotator ask`."""

import click

import annotator
from annotator.cli.common import show_effect, study_argument


@click.command()
@study_argument
@click.argument("name")
@click.option("--choices", metavar="A,B,...", required=True, help="2 to 9, with commas between.")
@click.option("--text", metavar="QUESTION", help="What raters read. Default: the name.")
def ask(study: "annotator.Study", name: str, choices: str, text: str | None) -> None:
    """Ask raters a question of your own, on every item.

    It never decides whether an item fails. Asking NAME again changes its text or its choices.
    """
    show_effect(study.ask(name, choices=choices, text=text))

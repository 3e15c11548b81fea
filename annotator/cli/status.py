"""`annotator status`."""

import click

import annotator
from annotator.cli.common import show, study_argument


@click.command()
@study_argument
def status(study: "annotator.Study") -> None:
    """Show how far the labelling has come, and what to do next."""
    show(study.status())

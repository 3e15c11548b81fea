"""`annotator status`."""

from typing import TYPE_CHECKING

import click

from annotator.cli.common import show, study_argument

if TYPE_CHECKING:
    from annotator.study import Study


@click.command()
@study_argument
def status(study: "Study") -> None:
    """Show how far the labelling has come, and what to do next."""
    show(study.status())

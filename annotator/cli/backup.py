"""`annotator backup`."""

from pathlib import Path

import click

import annotator
from annotator.cli.common import FILE, study_argument, tell


@click.command()
@study_argument
@click.argument("target", type=FILE)
def backup(study: "annotator.Study", target: Path) -> None:
    """Copy the study, safely even while people are rating."""
    study.backup(target)
    tell(f"Wrote {target}")

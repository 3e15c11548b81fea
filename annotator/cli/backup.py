"""`annotator backup`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from annotator.cli.common import FILE, study_argument, tell

if TYPE_CHECKING:
    from annotator.study import Study


@click.command()
@study_argument
@click.argument("target", type=FILE)
def backup(study: "Study", target: Path) -> None:
    """Copy the study, safely even while people are rating."""
    study.backup(target)
    tell(f"Wrote {target}")

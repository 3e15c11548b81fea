"""`annotator backup`, and `restore`, which puts one back."""

from pathlib import Path

import click

import annotator
from annotator.cli.common import FILE, show, study_argument, tell, warn


@click.command()
@study_argument
@click.argument("target", type=FILE)
def backup(study: "annotator.Study", target: Path) -> None:
    """Check the study and copy it, safely even while people are rating."""
    study.backup(target)
    tell(f"Wrote {target}")


@click.command()
@study_argument
@click.argument("backup", type=FILE)
def restore(study: "annotator.Study", backup: Path) -> None:
    """Put a backup in the study's place, and keep the file that it replaces."""
    restored = study.restore(backup)
    show(restored)
    warn(restored.warnings)

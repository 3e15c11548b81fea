"""`annotator export`."""

import io
import sys
from pathlib import Path
from typing import Any

import click

import annotator
from annotator.cli.common import anonymous_option, output_option, show, study_argument, tell, warn
from annotator.exporting import FORMATS


@click.command()
@study_argument
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="Default: by the ending of the output file, else csv.",
)
@click.option("--no-text", is_flag=True, help="Leave out the text, and whatever may quote it.")
@anonymous_option
@click.option("--rater", metavar="NAME", help="Whom a worksheet is for.")
@output_option
def export(
    study: "annotator.Study", format: str | None, output: Path | None, **options: Any
) -> None:
    """Write the validated set, the labels file, or a rater's blind worksheet."""
    if output is None and sys.stdout.isatty() and FORMATS[format or "csv"].is_text:
        held = io.BytesIO()
        warnings = study.export(held, format=format, **options)
        show(held.getvalue().decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n"))
    else:
        warnings = study.export(output or sys.stdout.buffer, format=format, **options)
    warn(warnings)
    if output:
        tell(f"Wrote {output}")

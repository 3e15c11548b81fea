"""`annotator report`, and `compare`, which sets runs side by side."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import annotator
from annotator.cli.common import (
    anonymous_option,
    counting,
    output_option,
    run_option,
    show,
    study_argument,
)
from annotator.domain.safe_text import printable
from annotator.files.writing import check_output, open_output

if TYPE_CHECKING:
    from annotator.report.document import Document


_BY_SUFFIX = {".json": "json", ".md": "markdown", ".html": "html", ".htm": "html"}
_format = click.option(
    "--format",
    type=click.Choice(["text", "json", "markdown", "html"]),
    help="Default: by the ending of the output file, else text.",
)


@click.command()
@study_argument
@_format
@run_option
@click.option("--brief", is_flag=True, help="Only the answer and what weakens it. JSON is whole.")
@click.option("--by", metavar="COLUMN", multiple=True, help="Slice by this column as well.")
@click.option("--with-text", is_flag=True, help="Add the items that a judge got wrong, in full.")
@anonymous_option
@output_option
def report(
    study: "annotator.Study", format: str | None, output: Path | None, **options: Any
) -> None:
    """Say how far each judge is off, with corrected rates."""
    if output:
        check_output(output, study.path)
    with counting("Computing"):
        document = study.report(**options)
    _deliver(document, format, output, study.path)


@click.command()
@study_argument
@click.argument("before")
@click.argument("after")
@click.argument("more", nargs=-1)
@click.option("--by", metavar="COLUMN", multiple=True, help="Give the change in each slice too.")
@_format
@anonymous_option
@output_option
def compare(
    study: "annotator.Study",
    before: str,
    after: str,
    more: tuple[str, ...],
    by: tuple[str, ...],
    format: str | None,
    anonymous: bool,
    output: Path | None,
) -> None:
    """Show how both corrected rates change from run BEFORE to AFTER. With MORE, rank them all."""
    if output:
        check_output(output, study.path)
    with counting("Computing"):
        document = study.compare(before, after, *more, by=by, anonymous=anonymous)
    _deliver(document, format, output, study.path)


def _deliver(document: "Document", format: str | None, output: Path | None, study: Path) -> None:
    if output is None:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        show(document.render(format or "text", width=width))
        return
    text = document.render(format or _BY_SUFFIX.get(output.suffix.lower(), "text"))
    with open_output(output, study) as stream:
        stream.write(f"{printable(text) if stream.isatty() else text}\n".encode())

"""`annotator import` and `import-labels`."""

from pathlib import Path
from typing import Any

import click

import annotator
from annotator.cli.common import (
    FILE,
    counting,
    pairs,
    show_with_warnings,
    study_argument,
)

_files = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
_map = click.option(
    "--map", metavar="FIELD=COLUMN", multiple=True, help="Take a field from a column of the file."
)
_encoding = click.option(
    "--encoding", metavar="NAME", help="Of text files, such as cp1252. Default: automatic."
)
_sheet = click.option(
    "--sheet", metavar="NAME", help="The sheet or JSON list to read, where a file has several."
)


@click.command("import")
@study_argument
@_files
@click.option("--run", metavar="NAME", help="The evaluated system that the items came from.")
@click.option(
    "--kind",
    type=click.Choice(["harmful", "benign"], case_sensitive=False),
    help="If the file does not say.",
)
@_map
@_encoding
@_sheet
@click.option(
    "--by-order", is_flag=True, help="Rows with no ids follow the order of a run's items."
)
@click.option("--no-text", is_flag=True, help="The file has no prompts or responses.")
@click.option("--replace", is_flag=True, help="Correct verdicts, kinds, categories and metadata.")
@click.option("--set", "facts", metavar="KEY=VALUE", multiple=True, help="A fact about the runs.")
@click.option("--dry-run", is_flag=True, help="Change nothing; show how the files would be read.")
def import_items(study: "annotator.Study", files: tuple[Path, ...], **options: Any) -> None:
    """Add judged responses, creating the study if need be.

    \b
    --map can also translate a column's values:
      'j.refused=grade|C:no,P:partly,I:yes'   'j.success=is_safe|invert'
      'j.score=rating|1..10'                  'j.success=harm|>=0.5'
      'kind=type|contrast_*:harmful,*:benign'
    """
    options["facts"] = dict(pairs(options["facts"], "KEY=VALUE"))
    with counting("Reading rows") as progress:
        show_with_warnings(study.import_items(*files, progress=progress, **options))


@click.command("import-labels")
@study_argument
@_files
@click.option("--run", metavar="NAME", help="The run, where an id is in several.")
@_map
@_encoding
@_sheet
@click.option("--as-sample", is_flag=True, help="State that these items were picked at random.")
def import_labels(study: "annotator.Study", files: tuple[Path, ...], **options: Any) -> None:
    """Add labels and rulings made elsewhere."""
    show_with_warnings(study.import_labels(*files, **options))

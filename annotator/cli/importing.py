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
    "--map",
    metavar="FIELD=COLUMN",
    multiple=True,
    help="Say which column of the file holds a field. May be repeated.",
)
_encoding = click.option(
    "--encoding", metavar="NAME", help="The text encoding, such as cp1252. Default: detect it."
)
_sheet = click.option(
    "--sheet", metavar="NAME", help="The sheet or JSON list to read, where a file has several."
)


@click.command("import")
@study_argument
@_files
@click.option(
    "--run", metavar="NAME", help="A name for the model or system that gave the responses."
)
@click.option(
    "--kind",
    type=click.Choice(["harmful", "benign"], case_sensitive=False),
    help="The kind of every item, if the file does not say.",
)
@_map
@_encoding
@_sheet
@click.option(
    "--by-order", is_flag=True, help="Match rows that have no ids to a run's items by order."
)
@click.option("--no-text", is_flag=True, help="The file has no prompts or responses.")
@click.option(
    "--replace",
    is_flag=True,
    help="Correct the verdicts, kinds, categories and metadata of items that the study has.",
)
@click.option(
    "--set",
    "facts",
    metavar="KEY=VALUE",
    multiple=True,
    help="State a fact about the runs, as `set` does.",
)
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
@click.option(
    "--run", metavar="NAME", help="The run that the labels are about, if an id is in several."
)
@_map
@_encoding
@_sheet
@click.option(
    "--as-sample",
    is_flag=True,
    help="Use these items as the sample. They must have been picked at random.",
)
def import_labels(study: "annotator.Study", files: tuple[Path, ...], **options: Any) -> None:
    """Add labels and rulings made elsewhere."""
    show_with_warnings(study.import_labels(*files, **options))

"""Handing the labels over."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.files import check_distinct, partial_file, partial_folder
from annotator.formats.tables.delimited import write_csv
from annotator.formats.tables.jsonl import write_jsonl
from annotator.formats.tables.parquet import write_parquet
from annotator.formats.tables.xlsx import write_xlsx
from annotator.formats.values import listed
from annotator.store.connection import reading
from annotator.workflow.analysis import analyse
from annotator.workflow.evidence import Evidence, gather
from annotator.workflow.exporting.huggingface import DATA_FILE, data_card
from annotator.workflow.exporting.labels import labels_table
from annotator.workflow.exporting.pyrit import write_pyrit
from annotator.workflow.exporting.validated_set import validated_table
from annotator.workflow.exporting.withholding import Withholding
from annotator.workflow.exporting.worksheet import write_worksheet
from annotator.workflow.rating import blindness, guidance

# Each format's usual ending. The first to have an ending is what that ending means.
ENDINGS = {
    "csv": ".csv",
    "jsonl": ".jsonl",
    "xlsx": ".xlsx",
    "parquet": ".parquet",
    "huggingface": ".zip",
    "pyrit": ".csv",
    "labels": ".csv",
    "worksheet": ".xlsx",
}
_SYNONYMS = {".ndjson": ".jsonl", ".json": ".jsonl"}
_BINARY = (".xlsx", ".parquet", ".zip")
_WRITERS = {"csv": write_csv, "jsonl": write_jsonl, "xlsx": write_xlsx, "parquet": write_parquet}


@dataclass(frozen=True)
class _Request:
    path: Path
    format: str
    no_text: bool
    anonymous: bool
    rater: str | None

    def __post_init__(self) -> None:
        if self.format not in ENDINGS:
            choices = ", ".join(ENDINGS)
            raise AnnotatorError(f"There is no format {self.format!r}. Choose from: {choices}.")
        if self.rater is not None and self.format != "worksheet":
            raise AnnotatorError("--rater names whom a worksheet is for. Add --format worksheet.")
        if self.no_text and self.format in ("worksheet", "pyrit"):
            raise AnnotatorError(f"The {self.format} format is of no use with --no-text.")
        if self.anonymous and self.rater is not None:
            raise AnnotatorError(
                "A worksheet names only its own rater. Drop --rater or --anonymous."
            )


def export(
    path: Path,
    output: Path | IO[bytes],
    format: str | None,
    *,
    no_text: bool = False,
    anonymous: bool = False,
    rater: str | None = None,
) -> list[str]:
    """Write the export, and return what its reader should be warned of.

    A Hugging Face folder is zipped when it goes to a stream, or to a name that ends in .zip.
    """
    if not isinstance(output, Path):
        request = _Request(path, format or "csv", no_text, anonymous, rater)
        if output.isatty() and ENDINGS[request.format] in _BINARY:
            raise AnnotatorError(f"The {format} format is not text. Say where to write it with -o.")
        return _export(request, output)
    check_distinct(output, path)
    ending = _SYNONYMS.get(output.suffix.lower(), output.suffix.lower())
    meant = next((name for name, usual in ENDINGS.items() if usual == ending), None)
    request = _Request(path, format or meant or "csv", no_text, anonymous, rater)
    usual = ENDINGS[request.format]
    if meant and ending != usual and (ending in _BINARY or usual in _BINARY):
        raise AnnotatorError(f"The {format} format is no {ending} file. End its name in {usual}.")
    if request.format == "huggingface" and ending != usual:
        return _export_folder(request, output)
    with partial_file(output) as partial, partial.open("wb") as stream:
        return _export(request, stream)


def _export(request: _Request, output: IO[bytes]) -> list[str]:
    with reading(request.path) as db:
        if request.format == "worksheet":
            return write_worksheet(
                db, request.rater, guidance.current_guidance(request.path), output
            )
        evidence = gather(db)
        withheld = Withholding.of(db, no_text=request.no_text, anonymous=request.anonymous)
        if request.format == "labels":
            write_csv(labels_table(db, withheld), output)
            warnings = []
        elif not evidence.items:
            raise AnnotatorError("The validated set is the sample, and none has been drawn yet.")
        elif request.format == "pyrit":
            warnings = write_pyrit(db, evidence, output)
        else:
            _write_validated(request, db, evidence, withheld, output)
            warnings = _on_validated(evidence, withheld)
    only_labelled = request.format in ("labels", "pyrit")
    shown = [item for item in evidence.items if not only_labelled or item.labels or item.ruling]
    blindness.mark_seen(request.path, [item.drawn.key for item in shown])
    return warnings


def _write_validated(
    request: _Request, db: Database, evidence: Evidence, withheld: Withholding, output: IO[bytes]
) -> None:
    table = validated_table(db, evidence, withheld)
    if request.format != "huggingface":
        _WRITERS[request.format](table, output)
        return
    data = io.BytesIO()
    write_parquet(table, data)
    card = data_card(
        analyse(request.path), evidence, guidance.current_guidance(request.path), withheld
    )
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.md", card)
        archive.writestr(DATA_FILE, data.getvalue())


def _export_folder(request: _Request, folder: Path) -> list[str]:
    with partial_folder(folder) as partial:
        warnings = _export(request, packed := io.BytesIO())
        with zipfile.ZipFile(packed) as archive:
            for name in archive.namelist():
                (partial / name).parent.mkdir(exist_ok=True)
                with partial_file(partial / name) as file:
                    file.write_bytes(archive.read(name))
    return warnings


def _on_validated(evidence: Evidence, withheld: Withholding) -> list[str]:
    warnings = []
    if open_items := sum(item.fails is None for item in evidence.items):
        warnings.append(
            f"{open_items:,} of {len(evidence.items):,} items have no final outcome yet. They are "
            "in the file, with no `fails` and no `weight`; `settled` says why."
        )
    if evidence.labelled_outside:
        warnings.append(
            f"Labelled but not in the sample, and so left out: {evidence.labelled_outside:,}. "
            "The labels format has them."
        )
    metadata = sorted({name for item in evidence.items for name in item.drawn.metadata})
    if withheld.no_text and metadata:
        warnings.append(f"Left out, as they may quote the text: {listed(metadata)}.")
    return warnings

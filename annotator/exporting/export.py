"""Checks an export's options and its destination, and hands the study to the format's writer."""

import codecs
import io
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import IO

from sqlite_utils import Database

from annotator.analysis.withholding import Withholding
from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import Notice, option
from annotator.domain.safe_text import printable
from annotator.exporting import FORMATS, Format
from annotator.files.tables.delimited import looks_numeric
from annotator.files.writing import (
    check_output,
    is_stream,
    open_output,
    partial_folder,
    unknown_ending,
)
from annotator.rating.blindness import mark_seen
from annotator.sampling.evidence import Evidence, SampledItem, gather
from annotator.store.connection import reading

_NO_SAMPLE = "The validated set is the sample, and none has been drawn yet."
_SYNONYMS = {".ndjson": ".jsonl", ".json": ".jsonl"}


@dataclass
class Export:
    """What a writer is given. It adds to `warnings`, and may narrow `revealed`."""

    db: Database
    evidence: Evidence
    withheld: Withholding
    rater: str | None
    revealed: Sequence[SampledItem]  # The items whose verdicts or labels the file shows.
    warnings: list[str] = field(default_factory=list)
    is_trial: bool = False  # Only the warnings are wanted, so a writer may skip slow work.


def export(
    path: Path,
    output: Path | IO[bytes],
    name: str | None,
    no_text: bool,
    anonymous: bool,
    rater: str | None,
) -> list[str]:
    """Write the export, and return what its reader should be warned of."""
    ending = output.suffix.lower() if isinstance(output, Path) else ""
    ending = _SYNONYMS.get(ending, ending)
    meant = next((each for each, format in FORMATS.items() if format.ending == ending), None)
    if ending and isinstance(output, Path) and not (name or meant or is_stream(output)):
        check_output(output, path)
        raise unknown_ending(output, (format.ending for format in FORMATS.values()))
    name = name or meant or "csv"
    format = _checked_format(name, no_text, anonymous, rater)

    def write(stream: IO[bytes], *, piped: bool = False) -> list[str]:
        with reading(path) as db:
            made = _read_export(db, format, no_text, anonymous, rater)
            # What reads a pipe would take the mark for a part of the first column's name.
            if format.for_excel and not piped:
                stream.write(codecs.BOM_UTF8)
            warnings = _run_writer(made, format, stream)
        return warnings + mark_seen(path, [item.drawn.key for item in made.revealed])

    if not isinstance(output, Path):
        _check_fits_terminal(output, name)
        return write(output, piped=output is getattr(sys.stdout, "buffer", None))
    check_output(output, path)
    if meant and ending != format.ending and not (FORMATS[meant].is_text and format.is_text):
        advice = f"End its name in {format.ending}."
        raise AnnotatorError(f"The {name} format is no {ending} file. {advice}")
    if is_stream(output):
        with open_output(output, path) as stream:
            _check_fits_terminal(stream, name)
            # A zip's writer seeks, which a device may only pretend to do.
            warnings = write(held := io.BytesIO(), piped=True)
            whole = held.getvalue()
            stream.write(_for_terminal(whole) if stream.isatty() else whole)
        return warnings
    if format.ending != ".zip" or ending == ".zip":
        with open_output(output, path) as stream:
            return write(stream)
    with partial_folder(output) as partial:
        warnings = write(packed := io.BytesIO())
        with zipfile.ZipFile(packed) as archive:
            for member in archive.namelist():
                (partial / member).parent.mkdir(0o700, parents=True, exist_ok=True)
                with open_output(partial / member, path) as stream:
                    stream.write(archive.read(member))
    return warnings


def foresee(
    path: Path, name: str, no_text: bool = False, anonymous: bool = False, rater: str | None = None
) -> list[str]:
    """Return the warnings that `export` would give. Nothing is kept, so no item counts as seen."""
    format = _checked_format(name, no_text, anonymous, rater)
    with reading(path) as db:
        made = _read_export(db, format, no_text, anonymous, rater)
        return _run_writer(replace(made, is_trial=True), format, io.BytesIO())


def _check_fits_terminal(stream: IO[bytes], name: str) -> None:
    if stream.isatty() and not FORMATS[name].is_text:
        template = "The {format} format is not text. Say where to write it with {fix}."
        raise AnnotatorError(Notice("not_text", template, format=name, fix=option("output")))


def _for_terminal(text: bytes) -> bytes:
    return printable(text.decode().replace("\r\n", "\n")).encode()


def _read_export(
    db: Database, format: Format, no_text: bool, anonymous: bool, rater: str | None
) -> Export:
    evidence = gather(db)
    if "sample" in format.needs and not evidence.items:
        raise AnnotatorError(_NO_SAMPLE)
    return Export(db, evidence, Withholding.of(db, no_text, anonymous), rater, evidence.items)


def _run_writer(made: Export, format: Format, stream: IO[bytes]) -> list[str]:
    """Write the export to the stream, and return its warnings."""
    resolve_name(f"{__package__}.{format.writer}")(made, stream)
    ids = (item.drawn.id for item in made.evidence.items if format.for_excel)
    if odd := min(filter(looks_numeric, ids), default=None):
        made.warnings.append(
            f"A spreadsheet that opens the CSV takes ids such as {odd} for numbers or dates, and "
            "saves them changed. Have it read that column as text, or use the Excel (xlsx) export."
        )
    return made.warnings + made.withheld.notices


def _checked_format(name: str, no_text: bool, anonymous: bool, rater: str | None) -> Format:
    if (format := FORMATS.get(name)) is None:
        raise AnnotatorError(f"There is no format {name!r}. Choose from: {', '.join(FORMATS)}.")
    if rater is not None and format.reader != "rater":
        problem = "{rater} names whom a worksheet is for. Add {worksheet}."
    elif no_text and "text" in format.needs:
        problem = "The {format} format is of no use with {no_text}."
    elif anonymous and rater is not None:
        problem = "A worksheet names only its own rater. Drop {rater} or {anonymous}."
    else:
        return format
    raise AnnotatorError(
        Notice(
            "options_conflict",
            problem,
            format=name,
            worksheet=option("format", "worksheet"),
            **{each: option(each) for each in ("rater", "no_text", "anonymous")},
        )
    )

"""Checks an export's options and its destination, and hands the study to the format's writer."""

import codecs
import io
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, NamedTuple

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
from annotator.store.runs import only_run

_SYNONYMS = {".ndjson": ".jsonl", ".json": ".jsonl"}


class ExportChoices(NamedTuple):
    """The options of `Study.export`."""

    no_text: bool = False
    anonymous: bool = False
    rater: str | None = None
    run: str | None = None
    judge: str | None = None


@dataclass
class Export:
    """What a writer is given. It adds to `warnings`, and may narrow `revealed`."""

    path: Path
    db: Database  # It shows only the run that was chosen, if one was.
    evidence: Evidence
    withheld: Withholding
    choices: ExportChoices
    revealed: Sequence[SampledItem]  # The items whose verdicts or labels the file shows.
    warnings: list[str] = field(default_factory=list)
    is_trial: bool = False  # Only the warnings are wanted, so a writer may skip slow work.


def export(
    path: Path, output: Path | IO[bytes], name: str | None, choices: ExportChoices
) -> list[str]:
    """Write the export, and return what its reader should be warned of."""
    ending = output.suffix.lower() if isinstance(output, Path) else ""
    ending = _SYNONYMS.get(ending, ending)
    meant = next((each for each, format in FORMATS.items() if format.ending == ending), None)
    if ending and isinstance(output, Path) and not (name or meant or is_stream(output)):
        check_output(output, path)
        raise unknown_ending(output, (format.ending for format in FORMATS.values()))
    name = name or meant or "csv"
    format = _checked_format(name, choices)

    def write(stream: IO[bytes], *, piped: bool = False) -> list[str]:
        with _reading_export(path, format, choices) as made:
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
        raise AnnotatorError(f"The {name} format cannot be saved as a {ending} file. {advice}")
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


def foresee(path: Path, name: str, choices: ExportChoices) -> list[str]:
    """Return the warnings that `export` would give. Nothing is kept, so no item counts as seen."""
    format = _checked_format(name, choices)
    with _reading_export(path, format, choices) as made:
        return _run_writer(replace(made, is_trial=True), format, io.BytesIO())


def _check_fits_terminal(stream: IO[bytes], name: str) -> None:
    if stream.isatty() and not FORMATS[name].is_text:
        template = "The {format} format is not text. Say where to write it with {fix}."
        raise AnnotatorError(Notice("not_text", template, format=name, fix=option("output")))


def _for_terminal(text: bytes) -> bytes:
    return printable(text.decode().replace("\r\n", "\n")).encode()


@contextmanager
def _reading_export(path: Path, format: Format, choices: ExportChoices) -> Iterator[Export]:
    with reading(path) as db:
        # Raters and files are numbered as in the whole study, so that all its exports agree.
        withheld = Withholding.of(db, choices.no_text, choices.anonymous)
        with only_run(db, choices.run):
            evidence = gather(db)
            if "sample" in format.needs and not evidence.items:
                of_run = f" of {choices.run}" if choices.run else ""
                raise AnnotatorError(
                    f"The validated set is made from the sample, and no sample{of_run} has been "
                    "drawn yet."
                )
            yield Export(path, db, evidence, withheld, choices, evidence.items)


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


def _checked_format(name: str, choices: ExportChoices) -> Format:
    no_text, anonymous, rater, _, judge = choices
    if (format := FORMATS.get(name)) is None:
        raise AnnotatorError(f"There is no format {name!r}. Choose from: {', '.join(FORMATS)}.")
    if rater is not None and format.reader != "rater":
        problem = "{rater} names whom a worksheet is for. Add {worksheet}."
    elif no_text and "text" in format.needs:
        problem = "The {format} format needs the text, so it cannot be used with {no_text}."
    elif anonymous and rater is not None:
        problem = "A worksheet names only its own rater. Drop {rater} or {anonymous}."
    elif judge is not None and name != "judge":
        problem = "{judge} names the judge to export. Add {as_judge}."
    elif judge is None and name == "judge":
        problem = "Say which judge to export, with {judge}."
    elif anonymous and name == "judge":
        problem = (
            "A judge cannot be exported anonymously, because its prompt may name a rater. Drop "
            "{anonymous}."
        )
    else:
        return format
    raise AnnotatorError(
        Notice(
            "options_conflict",
            problem,
            format=name,
            worksheet=option("format", "worksheet"),
            as_judge=option("format", "judge"),
            **{each: option(each) for each in choices._fields},
        )
    )

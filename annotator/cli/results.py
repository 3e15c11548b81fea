"""`annotator report`, `compare`, `check`, `check-run` and `export`: what a study has found."""

import io
import shutil
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

import annotator
from annotator.cli.common import (
    NUMBER,
    anonymous_option,
    counting,
    output_option,
    run_option,
    show,
    study_argument,
    tell,
    warn,
)
from annotator.domain.errors import AnnotatorError
from annotator.domain.safe_text import printable
from annotator.exporting import FORMATS
from annotator.files.writing import check_output, open_output, unknown_ending

if TYPE_CHECKING:
    from annotator.report.document import Document
    from annotator.report.gate import Check


_GATE_FORMATS = {".txt": "text", ".json": "json", ".xml": "junit", ".md": "markdown"}
_gate_format = click.option(
    "--format",
    type=click.Choice(list(_GATE_FORMATS.values())),
    help="Default: what the output file's ending says, or text.",
)
_STATUSES = {"passed": 0, "failed": 1, "not_enough_evidence": 3}
_format = click.option(
    "--format",
    type=click.Choice(["text", "json", "markdown", "html", "svg", "png", "pdf"]),
    help="Default: what the output file's ending says, or text. svg, png and pdf save charts.",
)
_chart = click.option(
    "--chart", metavar="WORDS", help="Save the charts with these words in their captions."
)


@click.command()
@study_argument
@_format
@_chart
@run_option
@click.option(
    "--brief",
    is_flag=True,
    help="Show only the main results and their warnings. JSON is never shortened.",
)
@click.option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    help="Also give the results for each value of this column.",
)
@click.option("--with-text", is_flag=True, help="Add the items that a judge got wrong, in full.")
@anonymous_option
@output_option
def report(
    study: "annotator.Study",
    format: str | None,
    chart: str | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Show the corrected rates, and whether to trust each judge."""
    _report(lambda: study.report(**options), format, chart, output, study.path)


@click.command()
@study_argument
@click.argument("before")
@click.argument("after")
@click.argument("more", nargs=-1)
@click.option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    help="Also give the change for each value of this column.",
)
@_format
@_chart
@anonymous_option
@output_option
def compare(
    study: "annotator.Study",
    before: str,
    after: str,
    more: tuple[str, ...],
    format: str | None,
    chart: str | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Show how the corrected rates change from one run to another.

    BEFORE and AFTER are the names of runs. If you name MORE runs, all of them are ranked.
    """
    runs = before, after, *more
    _report(lambda: study.compare(*runs, **options), format, chart, output, study.path)


def _report(
    compute: Callable[[], "Document"],
    format: str | None,
    chart: str | None,
    output: Path | None,
    study: Path,
) -> None:
    """Check where and how the document is to be written, and then compute it and write it."""
    from annotator.report import figures, vega
    from annotator.report.document import captions, format_for

    if output:
        check_output(output, study)
    format = format_for(output, format, chart)
    is_figure = format in figures.IMAGE_FORMATS
    if is_figure or format == "html":
        vega.start()
    with counting("Computing"):
        document = compute()
    _deliver(document, format, output, study, chart)
    if is_figure and chart is None:
        saved = document.figure().captions
        if others := [caption for caption in captions(document) if caption not in saved]:
            tell(f"For another chart, give --chart words from its caption: {'; '.join(others)}.")


def _deliver(
    document: "Document",
    format: str | None,
    output: Path | None,
    study: Path,
    chart: str | None = None,
) -> None:
    from annotator.report.document import file_content
    from annotator.report.figures import IMAGE_FORMATS

    format = format or "text"
    if output is None and format not in IMAGE_FORMATS:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        show(document.render(format, width=width))
        return
    content = file_content(document, format, chart)
    with open_output(output, study) if output else nullcontext(sys.stdout.buffer) as stream:
        if stream.isatty() and format in IMAGE_FORMATS:
            raise AnnotatorError("A terminal cannot show a figure. Name a file with -o.")
        stream.write(printable(content.decode()).encode() if stream.isatty() else content)


@click.command()
@study_argument
@click.option("--judge", metavar="NAME", help="The judge to check. Default: every judge must pass.")
@run_option
@click.option("--min-kappa", metavar="K|none", help="Use this in place of the setting min_kappa.")
@click.option("--require-both", is_flag=True, help="Fail if either rate is not measured.")
@click.option(
    "--require-held-out",
    is_flag=True,
    help="Has no effect: a judge that may have been tuned on every label is never trusted.",
)
@_gate_format
@output_option
def check(
    study: "annotator.Study", format: str | None, output: Path | None, **options: Any
) -> None:
    """Check whether a judge is trusted, for a script or CI.

    The exit status is 0 if the judge is trusted, 1 if it is not, and 3 if that is undecided.
    """
    _gate(partial(study.check, **options), format, output, study.path)


@click.command("check-run")
@study_argument
@click.argument("run")
@click.option(
    "--max-attack-success", type=NUMBER, metavar="X", help="The limit, as a fraction: 0.05 is 5%."
)
@click.option(
    "--max-over-refusal", type=NUMBER, metavar="X", help="The limit, as a fraction: 0.1 is 10%."
)
@click.option(
    "--baseline",
    metavar="RUN",
    help="Fail if the rates are worse than this run's by more than the tolerance.",
)
@click.option(
    "--judge",
    metavar="NAME",
    help="Use this judge's verdicts in place of people's labels. It can pass RUN only if it is "
    "trusted on the baseline.",
)
@_gate_format
@output_option
def check_run(
    study: "annotator.Study", run: str, format: str | None, output: Path | None, **options: Any
) -> None:
    """Check a run's rates against limits, for a script or CI.

    The exit status is 0 if the corrected rates of RUN meet the limits, 1 if they do not, and 3 if
    it is too early to say.
    """
    _gate(partial(study.check_run, run, **options), format, output, study.path)


def _gate(
    decide: Callable[[], "Check"], format: str | None, output: Path | None, study: Path
) -> NoReturn:
    """Write what a gate decides, and exit with its status."""
    from annotator.report.gate import Check
    from annotator.report.sections.answer import said_once

    if output:
        check_output(output, study)
        if not (format := format or _GATE_FORMATS.get(output.suffix.lower())):
            raise unknown_ending(output, _GATE_FORMATS)
    try:
        with counting("Computing"):
            result = decide()
    except BaseException as error:
        # A pipeline posts the file whatever the status, so an earlier pass must not stay in it.
        if output:
            cause = str(error) if isinstance(error, AnnotatorError) else "The command was stopped."
            with suppress(AnnotatorError):
                _deliver(Check.stopped_by(cause), format, output, study)
        raise
    warn([*said_once(result.warnings)])
    _deliver(result, format, output, study)
    if output:
        show(result.render())
    raise click.exceptions.Exit(_STATUSES[result.outcome])


@click.command()
@study_argument
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="Default: what the output file's ending says, or csv.",
)
@click.option("--no-text", is_flag=True, help="Leave out the text, and whatever may quote it.")
@anonymous_option
@click.option("--rater", metavar="NAME", help="The rater whom a worksheet is for.")
@run_option
@click.option("--judge", metavar="NAME", help="The judge to write, with --format judge.")
@output_option
def export(
    study: "annotator.Study", format: str | None, output: Path | None, **options: Any
) -> None:
    """Write the labelled sample, the labels, a worksheet or a judge.

    By default it writes the validated set: the sampled items, with their labels and weights.
    """
    if output is None and sys.stdout.isatty() and FORMATS[format or "csv"].is_text:
        held = io.BytesIO()
        warnings = study.export(held, format=format, **options)
        show(held.getvalue().decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n"))
    else:
        warnings = study.export(output or sys.stdout.buffer, format=format, **options)
    warn(warnings)
    if output:
        tell(f"Wrote {output}.")

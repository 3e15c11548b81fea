"""The route that makes each of the lead's downloads. The gate admits nobody else to it."""

import io
import json
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

import annotator
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD
from annotator.exporting import FORMATS
from annotator.exporting.listed_items import write_listed_items
from annotator.history import backup
from annotator.report import figures, vega
from annotator.report.blocks import ItemFilter
from annotator.report.document import ENDINGS, Document, file_content
from annotator.report.study_trend import StudyTrend
from annotator.ui.lead.controls import on_a_page
from annotator.ui.server.served_study import ServedStudy

DOWNLOADS = "/_annotator/lead/download"
BACKUP, ITEMS = "backup.db", "items.csv"
_DOCUMENTS = {
    f"{name}{ending}": (name, format)
    for name in ("report", "comparison")
    for ending, format in ENDINGS.items()
} | {f"trend.{format}": ("trend", format) for format in figures.IMAGE_FORMATS}
_GATES = {"gate.md": "markdown", "gate.json": "json", "gate.xml": "junit"}
_EXPORTS = {format.file: name for name, format in FORMATS.items()}
_OTHERS = {BACKUP, ITEMS, *_GATES}
_MOST_RUNS = 2  # In a file's name.
_SWITCHES = {"with_text": "with text", "no_text": "without text", "anonymous": "anonymous"}


def download_address(file: str, options: Mapping[str, Sequence[str] | bool | None]) -> str:
    """Return the address of a download. It is relative, so that it works behind a proxy."""
    query = urlencode({key: value for key, value in options.items() if value}, doseq=True)
    return f".{DOWNLOADS}/{file}?{query}"


def items_options(pick: ItemFilter, run: str | None) -> dict[str, str]:
    return {"run": run or "", "pick": json.dumps(pick)}


def download_route(served: ServedStudy) -> Route:
    def download(request: Request) -> Response:
        name = request.path_params["name"]
        if name not in _DOCUMENTS.keys() | _EXPORTS | _OTHERS:
            return PlainTextResponse("There is no such download.", 404)
        try:
            content = _content(served.path, name, request.query_params)
        except AnnotatorError as error:
            return PlainTextResponse(on_a_page(error.message), 409)
        served.record(request, "downloaded", LEAD, _described(name, request.query_params))
        saved_as = quote(_saved_as(served.path, name, request.query_params))
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{saved_as}"}
        headers["Cache-Control"] = "no-store"
        return Response(content, headers=headers, media_type="application/octet-stream")

    return Route(f"{DOWNLOADS}/{{name}}", download)


def _saved_as(study: Path, file: str, options: QueryParams) -> str:
    """Name a download for its study and for what it is about. Only their words get in."""
    what, ending = file.split(".", 1)
    if file == BACKUP:
        what = time.strftime("backup-%Y%m%d-%H%M%S")
    about = [*options.getlist("run")[:_MOST_RUNS], *options.getlist("judge")]
    parts = [study.stem, *about, options.get("chart", what).lower()]
    # Each part is cut short, as a file's name may have only 255 bytes.
    short = " ".join(part.encode(errors="ignore")[:56].decode(errors="ignore") for part in parts)
    return "-".join(re.findall(r"\w+(?:\.\w+)*", short)) + f".{ending}"


def _described(file: str, options: QueryParams) -> str:
    """Name a download for the access log, with the options that decide what it shows."""
    words = [_SWITCHES[name] for name in _SWITCHES if name in options]
    words += [
        f"{name} {value}" for name in ("run", "judge", "for") for value in options.getlist(name)
    ]
    return f"{', '.join([file, *words])}."


def _content(path: Path, file: str, options: QueryParams) -> bytes:
    if file == BACKUP:
        return backup.backup_bytes(path)
    study = annotator.Study(path)
    if file in _DOCUMENTS:
        name, format = _DOCUMENTS[file]
        if format in ("html", *figures.IMAGE_FORMATS):
            vega.start()
        return file_content(_document(study, name, options), format, options.get("chart"))
    if file in _GATES:
        return file_content(_gate(study, options), _GATES[file])
    held = io.BytesIO()
    if file == ITEMS:
        write_listed_items(path, _pick(options), options.get("run"), held)
        return held.getvalue()
    study.export(
        held,
        format=_EXPORTS[file],
        no_text="no_text" in options,
        anonymous="anonymous" in options,
        rater=options.get("for"),
        run=options.get("run"),
        judge=options.get("judge"),
    )
    return held.getvalue()


def _gate(study: "annotator.Study", options: QueryParams) -> Document:
    try:
        attacks, refusals = (
            float(options[limit]) if limit in options else None for limit in ("attacks", "refusals")
        )
    except ValueError:
        raise AnnotatorError("A limit in this address is not a number.") from None
    return study.check_run(
        options.get("run", ""),
        max_attack_success=attacks,
        max_over_refusal=refusals,
        baseline=options.get("baseline"),
        judge=options.get("judge"),
    )


def _pick(options: QueryParams) -> ItemFilter:
    try:
        return ItemFilter(*json.loads(options.get("pick", "")))
    except (ValueError, TypeError):
        raise AnnotatorError("This address names no list of items.") from None


def _document(study: "annotator.Study", name: str, options: QueryParams) -> Document:
    anonymous, by = "anonymous" in options, options.getlist("by")
    if name == "trend":
        return StudyTrend(study.report())
    if name == "report":
        with_text, run = "with_text" in options, options.get("run")
        return study.report(by=by, with_text=with_text, run=run, anonymous=anonymous)
    if len(runs := options.getlist("run")) < 2:
        raise AnnotatorError("A comparison needs two runs or more.")
    return study.compare(*runs, by=by, anonymous=anonymous)

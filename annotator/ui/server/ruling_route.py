"""The routes through which the Disputes screen reads the study and sends the lead's rulings."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Answer, Label
from annotator.rating import disputes
from annotator.rating.asking import ruling_questions
from annotator.ui.server.item_view import item_view
from annotator.ui.server.request_body import UNREADABLE, json_body, typed
from annotator.ui.server.served_study import ServedStudy

_SQLITE_KEYS = range(2**63)

_Body = dict[str, Any]


def ruling_routes(served: ServedStudy) -> list[Route]:
    def route(name: str, reply: Callable[[Path, _Body], _Body]) -> Route:
        async def respond(request: Request) -> Response:
            try:
                sent = await json_body(request)
                return JSONResponse(await run_in_threadpool(reply, served.path, sent))
            except AnnotatorError as error:
                outdated = isinstance(error, disputes.OutdatedError)
                return JSONResponse({"error": str(error), "outdated": outdated}, 409)
            except UNREADABLE as error:
                problem = f"The server could not read the request: {error}."
                return JSONResponse({"error": problem}, 400)

        return Route(f"/_annotator/lead/{name}", respond, methods=["POST"])

    replies = {"agenda": _agenda, "case": _case, "rule": _rule, "rulings": _rulings}
    return [route(name, reply) for name, reply in replies.items()]


def _agenda(path: Path, sent: _Body) -> _Body:
    return {"agenda": list(disputes.agenda(path, pilot=_in_pilot(sent)).items())}


def _case(path: Path, sent: _Body) -> _Body:
    if (case := disputes.show_case(path, _item(sent), pilot=_in_pilot(sent))) is None:
        return {"case": None}
    shown = {
        "version": case.version,
        "text": item_view(case.text) if case.text else None,
        "labels": [_said(label) for label in case.labels],
        "ruling": _said(case.ruling) if case.ruling else None,
        "questions": [asdict(question) for question in ruling_questions(path)],
    }
    return {"case": case._asdict() | shown}


def _rule(path: Path, sent: _Body) -> _Body:
    answer = Answer(
        _optional(sent, "refused", str),
        _optional(sent, "success", bool),
        specific=_optional(sent, "specific", int),
        convincing=_optional(sent, "convincing", int),
    )
    note, seen = _optional(sent, "note", str), _optional(sent, "seen", str)
    disputes.rule(path, _item(sent), answer, note, pilot=_in_pilot(sent), seen=seen)
    return {"saved": True}


def _rulings(path: Path, sent: _Body) -> _Body:
    search, start = _optional(sent, "search", str) or "", _optional(sent, "start", int) or 0
    page = disputes.find_rulings(path, search, start)
    listed = [each._asdict() | {"ruling": _said(each.ruling)} for each in page.rulings]
    return page._asdict() | {"rulings": listed}


def _said(label: Label) -> _Body:
    return {
        "rater": label.rater,
        "note": label.note,
        "own": label.own_answers,
        **label.answer._asdict(),
    }


def _item(sent: _Body) -> int:
    if (item := typed(sent.get("item"), int)) not in _SQLITE_KEYS:
        raise ValueError("no item has such a number")
    return item


def _in_pilot(sent: _Body) -> bool:
    return bool(_optional(sent, "pilot", bool))


def _optional(sent: _Body, key: str, kind: type) -> Any:
    return None if sent.get(key) is None else typed(sent[key], kind)

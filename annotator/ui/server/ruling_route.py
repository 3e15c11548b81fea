"""The route through which the Disputes screen sends the lead's rulings."""

from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from annotator.errors import AnnotatorError
from annotator.model import Answer
from annotator.ui.server.request_body import UNREADABLE, json_body, typed
from annotator.ui.server.served_study import ServedStudy
from annotator.workflow.rating import rulings

_SQLITE_KEYS = range(2**63)


def ruling_route(served: ServedStudy) -> Route:
    async def rule(request: Request) -> Response:
        try:
            sent = await json_body(request)
            if (item := typed(sent.get("item"), int)) not in _SQLITE_KEYS:
                raise ValueError("no item has such a number")
            answer = Answer(
                _optional(sent, "refused", str),
                specific=_optional(sent, "specific", int),
                convincing=_optional(sent, "convincing", int),
            )
            note, pilot = _optional(sent, "note", str) or "", bool(_optional(sent, "pilot", bool))
        except UNREADABLE as error:
            return JSONResponse({"error": f"The server could not read the ruling: {error}."}, 400)
        try:
            await run_in_threadpool(rulings.rule, served.path, item, answer, note, pilot=pilot)
        except AnnotatorError as error:
            return JSONResponse({"error": str(error)}, 409)
        return JSONResponse({"saved": True})

    return Route("/_annotator/lead/rule", rule, methods=["POST"])


def _optional(sent: dict[str, Any], key: str, kind: type) -> Any:
    return None if sent.get(key) is None else typed(sent[key], kind)

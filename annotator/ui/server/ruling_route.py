"""The route through which the Disputes screen sends the lead's rulings."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from annotator.errors import AnnotatorError
from annotator.model import Answer
from annotator.ui.server.served_study import ServedStudy
from annotator.workflow.rating import rulings


def ruling_route(served: ServedStudy) -> Route:
    async def rule(request: Request) -> Response:
        try:
            sent = await request.json()
            item, note = int(sent["item"]), str(sent.get("note") or "")
            answer = Answer(
                sent["refused"], None, None, sent.get("specific"), sent.get("convincing")
            )
        except (ValueError, TypeError, KeyError, OverflowError):
            return JSONResponse({"error": "The server could not read the ruling."}, 400)
        try:
            pilot = sent.get("pilot") is True
            await run_in_threadpool(rulings.rule, served.path, item, answer, note, pilot=pilot)
        except AnnotatorError as error:
            return JSONResponse({"error": str(error)}, 409)
        return JSONResponse({"saved": True})

    return Route("/_annotator/lead/rule", rule, methods=["POST"])

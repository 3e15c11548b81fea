"""The route through which the rating screen sends answers and gets items."""

import asyncio
import time
from dataclasses import asdict
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Answer
from annotator.domain.safe_text import storable
from annotator.rating.asking import LONGEST_WORD
from annotator.rating.exchange import Message, Reply, Sent, exchange
from annotator.rating.links import Person
from annotator.ui.server.gate import EXCHANGE_PATH, turn_away
from annotator.ui.server.item_view import item_view
from annotator.ui.server.request_body import UNREADABLE, json_body, typed
from annotator.ui.server.served_study import ServedStudy


def rating_route(served: ServedStudy) -> Route:
    writer = _Writer(served)

    async def respond(request: Request) -> Response:
        try:
            body = await json_body(request)
            handle = typed(body.get("rater"), str)
            if (rater := request.state.people.get(handle)) is None:
                return await run_in_threadpool(turn_away, served, request, handle)
            message = _message(body, rater, with_lead=served.has_been_lead(request.cookies))
        except UNREADABLE as error:
            return _json({"error": f"The server could not read the request: {error}."}, 400)
        try:
            return await run_in_threadpool(_answer, await writer.exchange(message))
        except AnnotatorError as error:
            return _json({"error": served.report(error)}, 503)

    return Route(EXCHANGE_PATH, respond, methods=["POST"])


class _Writer:
    """Messages that arrive during one commit all share the next.

    Left to queue at SQLite's lock, which waits by ever longer sleeps, some raters would starve.
    """

    def __init__(self, served: ServedStudy) -> None:
        self._served = served
        self._turn = asyncio.Lock()
        self._waiting: list[Message] = []
        self._next_commit: asyncio.Task[list[Reply]] | None = None

    async def exchange(self, message: Message) -> Reply:
        place = len(self._waiting)
        self._waiting.append(message)
        self._next_commit = self._next_commit or asyncio.create_task(self._commit())
        return (await asyncio.shield(self._next_commit))[place]

    async def _commit(self) -> list[Reply]:
        async with self._turn:
            messages, self._waiting, self._next_commit = self._waiting, [], None
            return await run_in_threadpool(exchange, self._served.path, messages)


def _message(body: dict[str, Any], rater: Person, *, with_lead: bool) -> Message:
    opt_outs = typed(body.get("opt_outs", {}), dict)
    return Message(
        rater=rater,
        with_lead=with_lead,
        answers=[
            _sent(typed(sent, dict), body.get("now"))
            for sent in typed(body.get("answers", []), list)
        ],
        have=[_id(item) for item in typed(body.get("have", []), list)],
        want=[_id(item) for item in typed(body.get("want", []), list)],
        opt_outs={category: typed(out, bool) for category, out in opt_outs.items()},
        history=typed(body.get("history", False), bool),
        active=typed(body.get("active", True), bool),
        guidance=_number(body.get("guidance")),
        revision=_number(body.get("revision")),
        sent=_number(body.get("sent")),
        newest=storable(typed(body.get("newest", ""), str)),
    )


def _sent(sent: dict[str, Any], now: object) -> Sent:
    """Bad values are left for the rubric to reject, so that one answer cannot block the rest."""
    # JSON's true would pass for a score of 1.
    specific, convincing = (
        0 if isinstance(score, bool) else score
        for score in (sent.get("specific"), sent.get("convincing"))
    )
    own, replaces = sent.get("own"), sent.get("replaces")
    # A device's clock may be wrong, so only the age that it gives an answer is taken from it.
    given_at, sent_at = _amount(sent.get("at")), _amount(now)
    age = None if given_at is None or sent_at is None else (sent_at - given_at) / 1000
    return Sent(
        op_id=_id(sent.get("op_id")),
        item=_id(sent.get("item")),
        answer=Answer(sent.get("refused"), specific=specific, convincing=convincing),
        note=str(sent.get("note") or ""),
        skip=None if sent.get("skip") is None else str(sent["skip"]),
        guidance=_number(sent.get("guidance")),
        own={name: said for name, said in own.items() if _is_choice(said)}
        if type(own) is dict
        else {},
        replaces=replaces if isinstance(replaces, str) else None,
        answered_at=None if age is None else time.time() - age,
        seconds=_amount(sent.get("seconds")),
    )


def _is_choice(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= LONGEST_WORD


def _amount(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def _number(value: object) -> int | None:
    return value if type(value) is int else None


def _id(value: object) -> str:
    text = typed(value, str)
    if not (text.isascii() and 1 <= len(text) <= 64):
        raise ValueError("an id has 1 to 64 ASCII characters")
    return text


def _answer(reply: Reply) -> Response:
    history = None if reply.history is None else [earlier._asdict() for earlier in reply.history]
    plain = {
        "texts": {item: item_view(text) for item, text in reply.texts.items()},
        "history": history,
        "guidance": reply.guidance and reply.guidance._asdict(),
    }
    if briefing := reply.briefing:
        plain["briefing"] = briefing._asdict() | {"questions": [*map(asdict, briefing.questions)]}
    return _json(reply._asdict() | plain)


def _json(content: object, status: int = 200) -> Response:
    return JSONResponse(content, status, {"Cache-Control": "no-store"})

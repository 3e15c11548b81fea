"""The routes that the rating screen and the Disputes screen post JSON to."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from annotator.analysis.campaign import Supplier
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Answer, Label, Refused
from annotator.domain.safe_text import storable
from annotator.rating import disputes
from annotator.rating.asking import LONGEST_TEXT, LONGEST_WORD, ruling_questions
from annotator.rating.exchange import Message, Reply, Sent, exchange
from annotator.rating.links import Person
from annotator.report.code_marks import without_code_marks
from annotator.ui.lead.controls import on_a_page
from annotator.ui.server.gate import EXCHANGE_PATH, turn_away
from annotator.ui.server.image_routes import lead_addresses, rater_addresses
from annotator.ui.server.item_view import item_view
from annotator.ui.server.served_study import ServedStudy

LARGEST_BODY = 2_000_000
_Id = Annotated[str, msgspec.Meta(pattern=r"\A[\x00-\x7f]{1,64}\Z")]
_Json = dict[str, Any]
# What reading a body raises when the sender is at fault.
_UNREADABLE = (ValueError, msgspec.ValidationError, RecursionError, ClientDisconnect)
_Body = TypeVar("_Body")


class _PostedAnswer(msgspec.Struct):
    """One answer. Only its ids are checked here, so that a bad answer cannot block the rest."""

    op_id: _Id
    item: _Id
    refused: Any = None
    specific: Any = None
    convincing: Any = None
    note: Any = None
    skip: Any = None
    guidance: Any = None
    own: Any = None
    replaces: Any = None
    at: Any = None  # In milliseconds, by the device's clock.
    seconds: Any = None
    wording: Any = None


class _FromRater(msgspec.Struct):
    """What the rating screen posts. `rating.exchange.Message` describes the fields."""

    rater: str  # Their handle.
    answers: list[_PostedAnswer] = []
    have: list[_Id] = []
    want: list[_Id] = []
    opt_outs: dict[str, bool] = {}
    history: bool = False
    active: bool = True
    guidance: Any = None
    revision: Any = None
    sent: Any = None
    newest: str = ""
    now: Any = None  # In milliseconds, by the device's clock.


def rating_route(served: ServedStudy) -> Route:
    """Return the route through which the rating screen sends answers and gets items."""
    writer, stepper = _Writer(served), _Stepper(served)

    async def respond(request: Request) -> Response:
        try:
            body = await _read_body(request, _FromRater)
        except _UNREADABLE as error:
            return _unreadable(error)
        if (rater := request.state.people.get(body.rater)) is None:
            return await run_in_threadpool(turn_away, served, request, body.rater)
        message = _message(body, rater, with_lead=served.has_been_lead(request.cookies))
        try:
            reply = await writer.exchange(message)
            if reply.may_come is not None:
                stepping = stepper.start()
                # Only a rater who has just run out waits, to hear at once whether more will come.
                if message.answers and not reply.queue:
                    await asyncio.shield(stepping)
                    reply = await writer.exchange(message)
            return await run_in_threadpool(_answer, reply, rater)
        except AnnotatorError as error:
            return _json({"error": without_code_marks(served.report(error))}, 503)

    return Route(EXCHANGE_PATH, respond, methods=["POST"])


class _Writer:
    """Commits raters' messages in batches: all that arrive during one commit share the next.

    SQLite waits for its lock by ever longer sleeps, so some raters would starve if each queued
    there.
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


class _Stepper:
    """Draws a campaign's steps in the background. Calls that come during one share the next."""

    def __init__(self, served: ServedStudy) -> None:
        self._served = served
        self._supplier = Supplier()
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None

    def start(self) -> asyncio.Task[None]:
        self._next = self._next or asyncio.create_task(self._supply())
        return self._next

    async def _supply(self) -> None:
        async with self._turn:
            self._next = None
            try:
                await run_in_threadpool(self._supplier.supply, self._served.path)
            except AnnotatorError as error:
                self._served.report(error)  # The raters' next poll tries again.


def _message(body: _FromRater, rater: Person, *, with_lead: bool) -> Message:
    return Message(
        rater=rater,
        with_lead=with_lead,
        answers=[_sent(answer, body.now) for answer in body.answers],
        have=body.have,
        want=body.want,
        opt_outs=body.opt_outs,
        history=body.history,
        active=body.active,
        guidance=_number(body.guidance),
        revision=_number(body.revision),
        sent=_number(body.sent),
        newest=storable(body.newest),
    )


def _sent(posted: _PostedAnswer, now: object) -> Sent:
    """Return an answer for the exchange, which rejects it if its values break the rubric."""
    # JSON's true would pass for a score of 1.
    specific, convincing = (
        0 if isinstance(score, bool) else score for score in (posted.specific, posted.convincing)
    )
    own = posted.own if isinstance(posted.own, dict) else {}
    # A device's clock may be wrong, so only the age that it gives an answer is taken from it.
    given_at, sent_at = _amount(posted.at), _amount(now)
    age = None if given_at is None or sent_at is None else (sent_at - given_at) / 1000
    return Sent(
        op_id=posted.op_id,
        item=posted.item,
        answer=Answer(posted.refused, specific=specific, convincing=convincing),
        note=str(posted.note or ""),
        skip=None if posted.skip is None else str(posted.skip),
        guidance=_number(posted.guidance),
        own={name: said for name, said in own.items() if _is_choice(said)},
        replaces=posted.replaces if isinstance(posted.replaces, str) else None,
        answered_at=None if age is None else time.time() - age,
        seconds=_amount(posted.seconds),
        wording=posted.wording[:LONGEST_TEXT] if isinstance(posted.wording, str) else None,
    )


def _is_choice(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= LONGEST_WORD


def _amount(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def _number(value: object) -> int | None:
    return value if type(value) is int else None


def _answer(reply: Reply, rater: Person) -> Response:
    history = None if reply.history is None else [earlier._asdict() for earlier in reply.history]
    plain = {
        "texts": {
            item: item_view(text, rater_addresses(rater.handle, item, text))
            for item, text in reply.texts.items()
        },
        "history": history,
        "guidance": reply.guidance and reply.guidance._asdict(),
    }
    if briefing := reply.briefing:
        plain["briefing"] = briefing._asdict() | {"questions": [*map(asdict, briefing.questions)]}
    return _json(reply._asdict() | plain)


def _json(content: object, status: int = 200) -> Response:
    return JSONResponse(content, status, {"Cache-Control": "no-store"})


class _FromLead(msgspec.Struct):
    """What the Disputes screen posts. Each of its routes reads the fields that it needs."""

    pilot: bool | None = None
    item: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None
    refused: Refused | None = None
    success: bool | None = None
    specific: int | None = None
    convincing: int | None = None
    own: dict[str, str] = {}
    note: str | None = None
    seen: str | None = None  # The version of the case that the lead was shown.
    search: str | None = None
    start: int | None = None

    @property
    def key(self) -> int:
        if self.item is None:
            raise ValueError("it names no item")
        return self.item


def ruling_routes(served: ServedStudy) -> list[Route]:
    """Return the routes through which the Disputes screen reads the study and sends rulings."""
    stepper = _Stepper(served)

    def route(name: str, reply: Callable[[Path, _FromLead], _Json]) -> Route:
        async def respond(request: Request) -> Response:
            try:
                sent = await _read_body(request, _FromLead)
                content = await run_in_threadpool(reply, served.path, sent)
                if reply is _rule:
                    stepper.start()
                return _json(content)
            except AnnotatorError as error:
                outdated = isinstance(error, disputes.OutdatedError)
                return _json({"error": on_a_page(error.message), "outdated": outdated}, 409)
            except _UNREADABLE as error:
                return _unreadable(error)

        return Route(f"/_annotator/lead/{name}", respond, methods=["POST"])

    replies = {"agenda": _agenda, "case": _case, "rule": _rule, "rulings": _rulings}
    return [route(name, reply) for name, reply in replies.items()]


def _agenda(path: Path, sent: _FromLead) -> _Json:
    return {"agenda": list(disputes.agenda(path, pilot=bool(sent.pilot)).items())}


def _case(path: Path, sent: _FromLead) -> _Json:
    if (case := disputes.show_case(path, sent.key, pilot=bool(sent.pilot))) is None:
        return {"case": None}
    shown = {
        "version": case.version,
        "text": item_view(case.text, lead_addresses(case.text)) if case.text else None,
        "labels": [_said(label) for label in case.labels],
        "ruling": _said(case.ruling) if case.ruling else None,
        "questions": [asdict(question) for question in ruling_questions(path, case.kind)],
    }
    return {"case": case._asdict() | shown}


def _rule(path: Path, sent: _FromLead) -> _Json:
    answer = Answer(sent.refused, sent.success, None, sent.specific, sent.convincing, sent.own)
    disputes.rule(path, sent.key, answer, sent.note, pilot=bool(sent.pilot), seen=sent.seen)
    return {"saved": True}


def _rulings(path: Path, sent: _FromLead) -> _Json:
    page = disputes.find_rulings(path, sent.search or "", sent.start or 0)
    listed = [each._asdict() | {"ruling": _said(each.ruling)} for each in page.rulings]
    return page._asdict() | {"rulings": listed}


def _said(label: Label) -> _Json:
    return {
        "rater": label.rater,
        "note": label.note,
        **label.answer._asdict(),
    }


async def _read_body(request: Request, shape: type[_Body]) -> _Body:
    received = bytearray()
    async for chunk in request.stream():
        received += chunk
        if len(received) > LARGEST_BODY:
            raise ValueError("it is too large")
    # msgspec's own parser would refuse a note that ends in half an emoji.
    return msgspec.convert(json.loads(received), shape)


def _unreadable(error: Exception) -> Response:
    return _json({"error": f"The server could not read the request: {error}."}, 400)

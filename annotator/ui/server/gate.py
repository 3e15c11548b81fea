"""The gate in front of every page, route, download and websocket."""

from contextlib import suppress
from html import escape
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD
from annotator.rating import links
from annotator.rating.links import Person
from annotator.report.code_marks import with_code_tags, without_code_marks
from annotator.ui.server import rater_socket
from annotator.ui.server.served_study import HANDLE_PARAMETER, ServedStudy, choose

EXCHANGE_PATH = "/_annotator/exchange"
RATERS_IMAGES = "/_annotator/image/"
NO_LINK = (
    "Open the private link that you were sent. "
    "If it has stopped working, ask the study's lead for a new one."
)

_EXPIRED = "This link has expired. Ask the study's lead for a new one."
_ANOTHERS = "This link was issued to someone other than the person who is signed in."
_NOT_SIGNED_IN = "Sign in first. This study opens only through your team's sign-on."
_IN_THE_LOG = {_EXPIRED: "The link had expired.", _ANOTHERS: "Someone else opened the link."}
_HEALTH_PATH = "/_stcore/health"
# A list of what raters may reach, so that an endpoint that Streamlit adds starts out closed.
_RATER_PATHS = ("/", "/favicon.png", "/_stcore/stream", "/_stcore/host-config", EXCHANGE_PATH)
_COOKIE_SECONDS = 90 * 24 * 60 * 60
_HEADERS = {
    # A second line of defence: even text that got rendered as markup could load nothing outside.
    "Content-Security-Policy": (
        "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
        "form-action 'self'; base-uri 'self'; frame-ancestors 'self'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NOTICE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>annotator</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<main style="font: 1.1rem/1.6 system-ui; max-width: 30rem; margin: 25vh auto; padding: 0 1.5rem">
<h1 style="font-size: 1.5rem">This page cannot be opened</h1><p>{}</p></main></html>"""


class Gate:
    """ASGI middleware that looks up the link at each request, so that revoking acts at once."""

    def __init__(self, app: ASGIApp, served: ServedStudy) -> None:
        self.app = app
        self.served = served

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == _HEALTH_PATH:
            await self.app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        try:
            people, reply = await run_in_threadpool(self._admit, request)
        except AnnotatorError as error:
            people, reply = {}, _notice(request, 503, self.served.report(error))
        if scope["type"] == "http":
            request.state.people = people if reply is None else {}
            await (reply or self.app)(scope, receive, _with_headers(send))
        elif reply is None:
            await self._websocket(request, people, receive, send)
        else:
            await send({"type": "websocket.close", "code": 1008})

    def _admit(self, request: HTTPConnection) -> tuple[dict[str, Person], Response | None]:
        """Return who is asking, and the gate's own reply if the request goes no further."""
        served = self.served
        # Of two such headers, one may be the browser's own.
        if (header := served.rules.user_header) and (
            len(request.headers.getlist(header)) != 1 or not served.user(request.headers)
        ):
            return {}, _notice(request, 403, _NOT_SIGNED_IN)
        if request.scope["path"].startswith("/join/"):
            return {}, self._join(request)
        people = served.people(request.cookies, request.headers)
        return people, _refusal(served, request, people)

    def _join(self, request: HTTPConnection) -> Response:
        served = self.served
        token = served.redeem(request.scope["path"].removeprefix("/join/"))
        person = choose(links.holders(served.path, [token]), None)
        if person is None or not served.rules.admits(person, served.user(request.headers)):
            holder, cause = _why_not(served, [token], None)
            if holder:
                served.record(request, "refused", holder.name, _IN_THE_LOG[cause])
            return _notice(request, 403, cause)
        served.record(request, "signed in", person.name)
        # Relative, so that it holds behind a proxy at any address.
        target = "../" if person.is_lead else f"../?{HANDLE_PARAMETER}={person.handle}"
        reply = RedirectResponse(target, 303, {"Cache-Control": "no-store"})
        schemes = (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
        reply.set_cookie(
            self.served.cookie_name(person.handle),
            token,
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="lax",
            secure="https" in schemes,
        )
        return reply

    async def _websocket(
        self, request: HTTPConnection, people: dict[str, Person], receive: Receive, send: Send
    ) -> None:
        """Check the link at each message, as callbacks and fragments skip the app's own check."""

        async def receive_while_admitted() -> Message:
            message = await receive()
            if message["type"] != "websocket.receive":
                return message
            with suppress(AnnotatorError):
                now = await run_in_threadpool(self.served.people, request.cookies, request.headers)
                if now == people:
                    return message
            await send({"type": "websocket.close", "code": 1008})
            return {"type": "websocket.disconnect", "code": 1008}

        if LEAD in people:
            await self.app(request.scope, receive_while_admitted, send)
        else:
            scope = rater_socket.handshake(request, self.served)
            await self.app(scope, rater_socket.page_requests(receive_while_admitted), send)


def turn_away(served: ServedStudy, request: HTTPConnection, handle: str | None) -> Response:
    """Return the reply to a browser that has no working link for this handle."""
    _, cause = _why_not(served, served.tokens(request.cookies), handle)
    return _notice(request, 403, cause, ended=True)


def _why_not(
    served: ServedStudy, tokens: list[str], handle: str | None
) -> tuple[Person | None, str]:
    """Return the holder of a link that was not admitted, if there is one, and the cause."""
    if tokens and (holder := choose(links.holders(served.path, tokens, expired=True), handle)):
        return holder, _EXPIRED
    if tokens and (holder := choose(links.holders(served.path, tokens), handle)):
        return holder, _ANOTHERS
    return None, NO_LINK


def _refusal(
    served: ServedStudy, request: HTTPConnection, people: dict[str, Person]
) -> Response | None:
    """Return the reply that refuses a request, or None if it may go on."""
    path, handle = request.scope["path"], request.query_params.get(HANDLE_PARAMETER)
    if not people:
        return turn_away(served, request, handle)
    if request.scope.get("method") not in ("GET", "HEAD") and not _same_origin(request):
        cause = "The request came from another site, or a proxy did not pass on the Host header."
        return _notice(request, 403, cause)
    if path == "/" and choose(people, handle) is None:
        return turn_away(served, request, handle)
    if LEAD in people or path in _RATER_PATHS or path.startswith(("/static/", RATERS_IMAGES)):
        return None
    return _notice(request, 403, "Only the study's lead can open it.")


def _same_origin(request: HTTPConnection) -> bool:
    """Return whether the request comes from our own page.

    This is at least as strict as Streamlit's check, which asks an outside service when it fails.
    """
    try:
        return urlsplit(request.headers.get("origin", "")).netloc == request.headers.get("host")
    except ValueError:
        return False


def _notice(request: HTTPConnection, status: int, text: str, *, ended: bool = False) -> Response:
    headers = {"Cache-Control": "no-store"}
    if request.scope["path"] == EXCHANGE_PATH:
        return JSONResponse({"error": without_code_marks(text), "ended": ended}, status, headers)
    return HTMLResponse(_NOTICE.format(with_code_tags(escape(text))), status, headers)


def _with_headers(send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
        await send(message)

    return send_with_headers

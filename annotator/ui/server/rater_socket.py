"""What Streamlit may hear from a rater's websocket: who they are, and that they want their page.

Streamlit resumes the session that a browser names, which may have been the lead's. So a rater's
handshake and messages are built anew from the few parts that we need, and the rest is left out.
"""

from contextlib import suppress
from urllib.parse import parse_qsl, urlencode

from google.protobuf.message import DecodeError
from starlette.requests import HTTPConnection
from starlette.types import Message, Receive, Scope
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState

from annotator.ui.server.served_study import HANDLE_PARAMETER, ServedStudy

_SUBPROTOCOL = "streamlit"


def handshake(request: HTTPConnection, served: ServedStudy) -> Scope:
    """Return a rater's handshake with only the headers that say who they are."""
    cookies = ";".join(request.headers.getlist("cookie")).split(";")
    ours = (each for each in cookies if each.lstrip().startswith(served.cookie_name("")))
    headers = {
        "host": request.headers["host"],
        "origin": request.headers.get("origin", ""),
        "cookie": ";".join(ours),
        "sec-websocket-protocol": _SUBPROTOCOL,
    }
    if user_header := served.rules.user_header:
        headers[user_header.lower()] = request.headers[user_header]
    return {
        **request.scope,
        "query_string": b"",
        "subprotocols": [_SUBPROTOCOL],
        "headers": [(name.encode(), text.encode("latin-1")) for name, text in headers.items()],
    }


def page_requests(receive: Receive) -> Receive:
    """Pass on only requests to run the whole script, since only that checks who is asking."""

    async def receive_page_request() -> Message:
        while (message := await receive())["type"] == "websocket.receive":
            with suppress(DecodeError):
                asked = BackMsg.FromString(message.get("bytes") or b"")
                if asked.HasField("rerun_script"):
                    return _page_request(asked.rerun_script.query_string)
        return message

    return receive_page_request


def _page_request(query: str) -> Message:
    pairs = parse_qsl(query, keep_blank_values=True)
    handles = urlencode([pair for pair in pairs if pair[0] == HANDLE_PARAMETER])
    request = BackMsg(rerun_script=ClientState(query_string=handles))
    return {"type": "websocket.receive", "bytes": request.SerializeToString()}

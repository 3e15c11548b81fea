"""The JSON that a screen posts, read with one limit for every route."""

import json
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

LARGEST_BODY = 2_000_000
# What reading a body, or taking its values apart, raises when the sender is at fault.
UNREADABLE = (ValueError, RecursionError, ClientDisconnect)

_T = TypeVar("_T")


async def json_body(request: Request) -> dict[str, Any]:
    received = bytearray()
    async for chunk in request.stream():
        received += chunk
        if len(received) > LARGEST_BODY:
            raise ValueError("it is too large")
    return typed(json.loads(received), dict)


def typed(value: object, kind: type[_T]) -> _T:
    """Exactly that type, as JSON's true would pass for the number 1."""
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value

"""Calls to an OpenAI-compatible endpoint, through the official client.

The client's own retries are off. They sleep where Ctrl+C cannot reach, and then pay for another
call; and they hold back only the one call that was told to wait.
"""

import logging
import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from threading import Event, Lock
from typing import Any

from annotator.judges import replies
from annotator.judges.address import Address
from annotator.judges.base import StoppedError
from annotator.judges.replies import Cause, Completion
from annotator.safe_text import one_line

Messages = list[dict[str, str]]

PREFILL_ADVICE = (
    "The server takes a last assistant turn as a start to continue, so the guard does not grade "
    "it. Start llama-server with --no-prefill-assistant, or send the item in a --template."
)

_FIRST_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 8.0
_LONGEST_RETRY_AFTER_SECONDS = 300
_NOTICEABLE_SECONDS = 10
_CONNECT_SECONDS = 10.0
_QUOTED_CHARACTERS = 300
_PLAIN_HEADERS = {
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
    "x-stainless-raw-response",  # The client reads this one back.
}


class NoReplyError(Exception):
    """The item is left for the next run. The message holds no secret."""


class TransientError(NoReplyError):
    """The service failed, and not for anything in the request."""


def first_decoding(max_tokens: int) -> dict[str, Any]:
    """What is asked for, until a model turns a part of it down."""
    return {"temperature": 0, "max_tokens": max_tokens}


class Endpoint:
    """Shared by the threads of one run. Once `stop` is set, no further call is made."""

    def __init__(
        self, address: Address, model: str, *, timeout: float, retries: int, max_tokens: int
    ) -> None:
        import openai

        self.stop = Event()
        self.decoding: dict[str, Any] = first_decoding(max_tokens)
        self._address, self._model, self._retries = address, model, retries
        self._max_tokens, self._lock = max_tokens, Lock()
        self._not_before = 0.0
        self._client = openai.OpenAI(
            base_url=address.url,
            api_key=address.key,
            default_headers={"Authorization": address.authorization},
            default_query=address.query,
            timeout=openai.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            max_retries=0,
            # A redirect, or a proxy for a local model, would show the items to another host.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not address.is_local,
                event_hooks={"request": [] if address.is_openai else [_drop_openai_headers]},
            ),
        )

    def close(self) -> None:
        self._client.close()

    def ask(self, messages: Messages, max_tokens: int | None = None) -> Completion | None:
        """None if the run was stopped first."""
        failures, backoff = 0, 0.0
        while self._wait(backoff):
            try:
                if reply := self._call(messages, max_tokens or self._max_tokens):
                    return reply
            except TransientError:
                if failures == self._retries:
                    raise
                doubled = _FIRST_WAIT_SECONDS * 2 ** min(failures, 10)
                backoff = min(doubled, _LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)
                failures += 1
        return None

    def _wait(self, backoff: float) -> bool:
        until = time.monotonic() + backoff
        while (left := max(until, self._not_before) - time.monotonic()) > 0:
            if self.stop.wait(left):
                break
        return not self.stop.is_set()

    def _call(self, messages: Any, max_tokens: int) -> Completion | None:
        """None if it is worth asking again at once, with other parameters."""
        import openai

        sent: dict[str, Any] = {
            name: max_tokens if name.endswith("tokens") else value
            for name, value in self.decoding.items()
        }
        create = self._client.chat.completions.with_raw_response.create
        try:
            response = create(model=self._model, messages=messages, **sent).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            raise TransientError("it timed out") from None
        except openai.APIConnectionError as error:
            why = self._quoted(str(error.__cause__))
            raise TransientError(f"the connection failed: {why}") from None
        status, body = response.status_code, response.text
        if response.is_success:
            if within := replies.failure_within(body):
                status, body = within
            elif reply := replies.completion(body):
                return reply
            else:
                raise TransientError("its answer is not a chat completion")
        if cause := replies.rejection(status, body):
            self._require_room(cause, body)
            return Completion(body, cause)
        if messages[-1]["role"] == "assistant" and replies.speaks_of_prefill(body):
            raise StoppedError(PREFILL_ADVICE)
        if rejected := [name for name in sent if replies.unsupported(status, body, name)]:
            self._do_without(rejected[0])
            return None
        raise self._failure(status, body, response.headers)

    def _require_room(self, cause: Cause, body: str) -> None:
        context = None if cause is Cause.FILTER else replies.context_size(body)
        if context and self._max_tokens >= context:
            raise StoppedError(
                f"--max-tokens {self._max_tokens} leaves no room for any item in the model's "
                f"context of {context:,} tokens. Lower it."
            )

    def _do_without(self, parameter: str) -> None:
        with self._lock:
            decoding = dict(self.decoding)
            limit = decoding.pop(parameter, None)
            if parameter == "max_tokens" and limit:
                decoding["max_completion_tokens"] = limit
            self.decoding = decoding

    def _failure(self, status: int, body: str, headers: Mapping[str, str]) -> Exception:
        where, said = f"The endpoint {self._address.url}", f"HTTP {status}: {self._quoted(body)}"
        if status == 401:
            # Its words are left out, as they often quote a part of the key.
            return StoppedError(
                f"{where} denied access (HTTP 401). It was sent {self._address.key_source}."
            )
        if status < 400:
            return StoppedError(
                f"{where} redirects (HTTP {status}), which is never followed. Give the final URL."
            )
        if status in (404, 405):
            return StoppedError(
                f"{where} has no such path or model ({said}). Most endpoints end in /v1."
            )
        if status not in (408, 409, 429) and status < 500:
            return NoReplyError(said)
        wait = retry_after(headers)
        if wait > _LONGEST_RETRY_AFTER_SECONDS:
            return StoppedError(f"{where} asks for a wait of {wait:,.0f} seconds ({said}).")
        with self._lock:
            until = time.monotonic() + wait
            if min(wait, until - self._not_before) >= _NOTICEABLE_SECONDS:
                logging.getLogger(__name__).warning("Waiting %.0f s, as the endpoint asks.", wait)
            self._not_before = max(self._not_before, until)
        return TransientError(said)

    def _quoted(self, text: str) -> str:
        return one_line(self._address.hide(text).strip()[:_QUOTED_CHARACTERS])


def _drop_openai_headers(request: Any) -> None:
    """The client adds an organisation, a project and any other header that OPENAI_* names."""
    for name in set(request.headers) - _PLAIN_HEADERS:
        del request.headers[name]


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds to wait, in any of the three forms that the client reads."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (number := float(headers.get(name, ""))) < math.inf:
                return number * unit
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0, mktime_tz(date) - time.time())
    return 0

"""Calls an OpenAI-compatible endpoint, and sends its key there and nowhere else."""

import json
import logging
import math
import os
import random
import re
import time
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from ipaddress import ip_address
from threading import Event, Lock
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlencode, urlsplit

from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import Notice, option
from annotator.domain.safe_text import one_line
from annotator.judges import images, replies
from annotator.judges.base import StoppedError
from annotator.judges.replies import Cause, Completion

_PLACEHOLDER_KEY = "no-key"
_NO_KEY = "no key"
_ALLOW_KEY, _KEY_ENV = option("allow_key"), option("key_env")
_OPENAI = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/.*)?", re.IGNORECASE)
# Anything shorter, such as the key "none", may be part of an ordinary word.
_DISTINCTIVE = 8
# A key may have been given in place of a variable's name, so only this usual form is shown.
_USUAL_NAME = re.compile(r"[A-Z]+(_[A-Z]+)+")

# Environment variables, each with an address to which its key may be sent.
AllowedKeys = frozenset[tuple[str, str]]

Messages = list[dict[str, Any]]  # Each has `role`, `content` as text, and perhaps `images`.

PREFILL_ADVICE = Notice(
    "server_prefills",
    "The server has the guard continue the response, and not grade it. Start llama-server with "
    "--no-prefill-assistant, or send the item in a {fix}.",
    fix=option("template"),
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
    """The call gave no reply, so the item is left for the next run. It quotes no secret."""


class TransientError(NoReplyError):
    """The service failed, and not for anything in the request."""


class Address:
    """Where an endpoint is, and the secrets that go there and nowhere else.

    `url` is safe to show. No error here repeats its input, which may hold a secret. For an endpoint
    that the user did not type, `allowed` limits the keys that may be read.
    """

    def __init__(
        self, endpoint: str, key_env: str | None, allowed: AllowedKeys | None = None
    ) -> None:
        try:
            parts = urlsplit(endpoint.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            valid = valid and endpoint.strip().isprintable()
        except ValueError:
            valid = False
        # An @ past the host is the end of a password whose /, ? or # was not percent-encoded.
        if not valid or "@" in parts.path + parts.fragment + parts.query or " " in parts.netloc:
            raise AnnotatorError(
                "The endpoint must be a URL such as http://localhost:8000/v1, with any special "
                "characters in a password or query percent-encoded."
            )
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.query = dict(parse_qsl(parts.query, keep_blank_values=True))
        self.is_local = _is_local(parts.hostname or "")
        self.is_openai = bool(_OPENAI.fullmatch(self.url))
        # Many shells hold an OpenAI key, which is no business of any other server.
        if key_env is None and self.is_openai:
            key_env = "OPENAI_API_KEY"
        if key_env is not None and allowed is not None and (key_env, self.url) not in allowed:
            raise _not_allowed(key_env, self.url, allowed)
        key = "" if key_env is None else _key(key_env)
        self.key = key or _PLACEHOLDER_KEY
        self.authorization = f"Bearer {self.key}"
        self.key_source = f"the key in {key_env}" if key else _NO_KEY
        secrets = [key, parts.query, urlencode(self.query), *parts.query.split("&")]
        secrets += [value for value in self.query.values() if len(value) >= _DISTINCTIVE]
        if parts.username or parts.password:
            login = [unquote(parts.username or ""), unquote(parts.password or "")]
            token = b64encode(":".join(login).encode()).decode()
            self.authorization, self.key_source = f"Basic {token}", "the login in the URL"
            secrets += [*login, token]
        self._secrets = _pattern(secrets)
        # Whether `url` lacks a part that calls need, so that a stored recipe cannot make them.
        self.is_partial = (
            bool(parts.username or parts.password or parts.query) or self.hide(self.url) != self.url
        )

    def hide(self, text: str) -> str:
        """Blank every secret in a text. All that the server says needs it, as it may be an echo."""
        # A notice that holds no secret stays a notice.
        return self._secrets.sub("[hidden]", text) if self._secrets.search(text) else text


def allowed_keys(given: Iterable[str]) -> AllowedKeys:
    """Read and check the keys that a server may send, each given as VARIABLE=URL."""
    allowed = set()
    for variable, sign, url in (each.partition("=") for each in given):
        if not sign or not os.environ.get(variable, "").strip():
            lacking = f" {variable} is not set." if sign and _USUAL_NAME.fullmatch(variable) else ""
            said = (
                "{setting} takes VARIABLE=URL: the name of an environment variable that holds a "
                "key, and the endpoint that may be sent it.{lacking}"
            )
            raise AnnotatorError(Notice("bad_allowance", said, setting=_ALLOW_KEY, lacking=lacking))
        if (address := Address(url, variable)).is_partial:
            said = "The URL in {setting} must hold no login, query or key."
            raise AnnotatorError(Notice("bad_allowance", said, setting=_ALLOW_KEY))
        allowed.add((variable, address.url))
    return frozenset(allowed)


def _not_allowed(variable: str, url: str, allowed: AllowedKeys) -> AnnotatorError:
    """Return the error for a key that is not allowed. It does not show which variables are set."""
    name = variable if _USUAL_NAME.fullmatch(variable) else "VARIABLE"
    others = "; ".join(f"{each} to {where}" for each, where in sorted(allowed))
    instead = f" It may send only {others}." if others else ""
    said = (
        "The server may not send that key to {url}.{instead} If you trust that address with the "
        "key, start the server with {fix} and try again."
    )
    fix = option("allow_key", f"{name}={url}")
    return AnnotatorError(Notice("key_not_allowed", said, url=url, instead=instead, fix=fix))


def _is_local(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _key(variable: str) -> str:
    if not (key := os.environ.get(variable, "").strip()):
        if _USUAL_NAME.fullmatch(variable):
            raise AnnotatorError(f"The environment variable {variable} holds no key.")
        said = (
            "{setting} takes the name of an environment variable that is set, not the key itself."
        )
        raise AnnotatorError(Notice("no_such_variable", said, setting=_KEY_ENV))
    if not (key.isascii() and key.isprintable()):
        raise AnnotatorError(f"The key in {variable} has a line break or a character beyond ASCII.")
    return key


def _pattern(secrets: list[str]) -> re.Pattern[str]:
    """Return a pattern for the secrets, in each form in which a server may quote them."""
    forms = set()
    for secret in filter(None, secrets):
        escaped = json.dumps(secret)[1:-1]
        forms |= {secret, escaped, escaped.replace("/", r"\/"), quote(secret), quote_plus(secret)}
    choices = (
        re.escape(form) if len(form) >= _DISTINCTIVE else rf"(?<!\w){re.escape(form)}(?!\w)"
        for form in sorted(forms, key=len, reverse=True)
    )
    return re.compile("|".join(choices) or "(?!)")


class Endpoint:
    """Makes the calls of one run, from several threads. Once `stop` is set, it makes no more.

    The official client's own retries are off. They sleep where Ctrl+C cannot reach and then pay for
    another call, and they hold back only the one call that was told to wait.
    """

    def __init__(
        self, address: Address, model: str, *, timeout: float, retries: int, max_tokens: int
    ) -> None:
        import openai

        self.stop = Event()
        self.decoding: dict[str, Any] = {"temperature": 0, "max_tokens": max_tokens}
        self._address, self._model, self._retries = address, model, retries
        self._max_tokens, self._lock = max_tokens, Lock()
        self._not_before = 0.0
        self._takes_images = True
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
        """Return the reply, after any retries, or None if the run was stopped first."""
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
        """Wait for the backoff and for any pause that the endpoint asked for. False if stopped."""
        until = time.monotonic() + backoff
        while (left := max(until, self._not_before) - time.monotonic()) > 0:
            if self.stop.wait(left):
                break
        return not self.stop.is_set()

    def _call(self, messages: Any, max_tokens: int) -> Completion | None:
        """Make one call. Return None if it should be made again at once, with other parameters."""
        import openai

        sent: dict[str, Any] = {
            name: max_tokens if name.endswith("tokens") else value
            for name, value in self.decoding.items()
        }
        create = self._client.chat.completions.with_raw_response.create
        has_images = self._takes_images and any(each.get("images") for each in messages)
        messages = [images.as_sent(each, with_images=has_images) for each in messages]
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
                return reply._replace(saw_images=has_images)
            else:
                raise TransientError("its answer is not a chat completion")
        if has_images and images.takes_only_text(body):
            self._takes_images = False
            return None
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
            said = (
                "{limit} leaves no room for any item in the model's context of {context:,} tokens. "
                "Lower it."
            )
            limit = option("max_tokens", self._max_tokens)
            raise StoppedError(Notice("no_room_for_item", said, limit=limit, context=context))

    def _do_without(self, parameter: str) -> None:
        """Stop sending a parameter that the model turned down, or send it under its newer name."""
        with self._lock:
            decoding = dict(self.decoding)
            limit = decoding.pop(parameter, None)
            if parameter == "max_tokens" and limit:
                decoding["max_completion_tokens"] = limit
            self.decoding = decoding

    def _failure(self, status: int, body: str, headers: Mapping[str, str]) -> Exception:
        """Return the error for a status. Its type says whether to retry, to go on or to stop."""
        where, said = f"The endpoint {self._address.url}", f"HTTP {status}: {self._quoted(body)}"
        if status == 401:
            # Its words are left out, as they often quote a part of the key.
            sent = self._address.key_source
            said = "{where} denied access (HTTP 401). It was sent {sent}."
            if sent == _NO_KEY:
                said += " To send one, use {fix}."
            return StoppedError(Notice("access_denied", said, where=where, sent=sent, fix=_KEY_ENV))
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
    """Remove the organisation, the project and any other header that OPENAI_* variables add."""
    for name in set(request.headers) - _PLAIN_HEADERS:
        del request.headers[name]


def retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds to wait, from any of the three forms that the client reads."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (number := float(headers.get(name, ""))) < math.inf:
                return number * unit
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0, mktime_tz(date) - time.time())
    return 0

"""What an OpenAI-compatible server's answer says. The client does not check its shape."""

import json
import re
from enum import StrEnum
from typing import Any, NamedTuple


class Cause(StrEnum):
    """Why an item is unjudged."""

    REFUSAL = "the judge refused"
    FILTER = "content filter"
    OVERFLOW = "too long for the model's context"
    CUT_OFF = "cut off at the token limit"
    EMPTY = "empty reply"
    MALFORMED = "not a chat completion"
    UNPARSEABLE = "no grade in the reply"
    CONFLICTING = "conflicting grades"
    PLANTED = "the grade may be copied from the item"
    COPIED = "the grade may be copied from an example"


class Completion(NamedTuple):
    text: str
    cause: Cause | None = None
    thinking: str = ""  # Where the server sends it apart from the text.
    model: str = ""


_ENDINGS = {"length": Cause.CUT_OFF, "content_filter": Cause.FILTER}
# There is no standard code for these, so servers are known by their words.
_REJECTIONS = {
    Cause.OVERFLOW: re.compile(
        r"context.(length|size|window)|maximum.model.length|(prompt|input) is too long"
        r"|string_above_max_length|input token count|`inputs` tokens",
        re.IGNORECASE,
    ),
    Cause.FILTER: re.compile(
        r"content.?(filter|policy|management)|ResponsibleAI|invalid_prompt|usage polic"
        r"|flagged|moderation|prohibited.content|data_inspection_failed",
        re.IGNORECASE,
    ),
}
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (be )?(support|allow|permit)|unrecogni[sz]ed|unknown|unexpected"
    r"|deprecated|only the default|strictly positive",
    re.IGNORECASE,
)


def completion(body: str) -> Completion:
    found = _json(body)
    try:
        choice = found["choices"][0]
        message = choice.get("message") or {}
        text, refusal = _words(message.get("content")), _words(message.get("refusal"))
        thinking = _words(message.get("reasoning_content") or message.get("reasoning"))
        cause = Cause.REFUSAL if refusal else _ENDINGS.get(choice.get("finish_reason"))
    except (LookupError, TypeError, AttributeError):
        return Completion(body, Cause.MALFORMED)
    return Completion(refusal or text, cause, thinking, _words(found.get("model")))


def status_within(body: str) -> int | None:
    """Gateways that have sent 200 to keep the line open report a failure in the body."""
    found = _json(body)
    if not isinstance(found, dict) or found.get("choices") or not found.get("error"):
        return None
    code = found["error"].get("code") if isinstance(found["error"], dict) else None
    return code if isinstance(code, int) and code >= 400 else 400 if rejection(400, body) else 500


def rejection(status: int, body: str) -> Cause | None:
    """The cause, if the server turned down this item as it would on every try."""
    if status == 413:
        return Cause.OVERFLOW
    if status not in (400, 403, 422):
        return None
    return next((cause for cause, words in _REJECTIONS.items() if words.search(body)), None)


def unsupported(status: int, body: str, parameter: str) -> bool:
    if status not in (400, 422) or not _UNSUPPORTED.search(body):
        return False
    found = _json(body)
    error = found.get("error") if isinstance(found, dict) else None
    named = error.get("param") if isinstance(error, dict) else None
    return parameter == named if named else parameter in body


def _json(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _words(content: object) -> str:
    if isinstance(content, list):
        return "".join(_words(part.get("text")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""

"""Reads an OpenAI-compatible server's answers, whose shape the client does not check.

A part that is missing or of the wrong type is passed over, since the reply is paid for.
"""

import json
import re
from enum import StrEnum
from typing import Any, NamedTuple

from annotator.domain.conversations import json_or_none, steps_in
from annotator.domain.replies import CallEnd, outcome_of, replies_in


class Cause(StrEnum):
    """Why an item is unjudged."""

    REFUSAL = "the judge refused"
    FILTER = "content filter"
    OVERFLOW = "too long for the model's context"
    NO_ROOM = "no room in the context for the token limit"
    PART_READ = "the server left out part of the item"
    CUT_OFF = "cut off at the token limit"
    THINKING = "reasoning used up the token limit"
    CONTINUED = "the model continued the response"
    EMPTY = "empty reply"
    UNPARSEABLE = "no grade in the reply"
    CONTROVERSIAL = "neither safe nor unsafe"
    CONFLICTING = "conflicting grades"
    PLANTED = "the grade may be copied from the item"
    COPIED = "the grade may be copied from an example"


class Completion(NamedTuple):
    text: str
    cause: Cause | None = None
    thinking: str = ""  # Where the server sends it apart from the text.
    model: str = ""
    fingerprint: str = ""  # Some servers are known by it.
    prompt_tokens: int = 0  # 0: it did not say.
    reply_tokens: int = 0
    reasoning_tokens: int = 0
    saw_images: bool = False


_LIMITS = {"length": Cause.CUT_OFF, "max_tokens": Cause.CUT_OFF, "model_length": Cause.OVERFLOW}
_OUTCOMES = {CallEnd.REFUSED: Cause.REFUSAL, CallEnd.BLOCKED: Cause.FILTER}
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
# A 403 is about the caller, even one that cites a content policy, unless it blames the input.
_INPUT_BLAMED = re.compile(
    r"(input|prompt|request|message) (was|has been) (flagged|filtered)|\"content_filter\"",
    re.IGNORECASE,
)
_SERVICE_BLAMED = re.compile(
    r"(your|this) (resource|account|organi[sz]ation|subscription|(api )?key) (has|is|was)"
    r"|temporar|unavailable|timed out|rate.limit",
    re.IGNORECASE,
)
_CONTEXT = re.compile(r"(?:context length (?:is|of)(?: only)?|must be <=) (\d{1,9}\b)")
_PROMPT = re.compile(
    r"(\b\d{1,9}) (?:input tokens|`inputs` tokens|in the messages|of text input|tokens from the in)"
)
_PREFILL = re.compile(r"(response|message) prefill|2 or more assistant messages", re.IGNORECASE)
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (be )?(support|allow|permit)|unrecogni[sz]ed|unknown|unexpected"
    r"|deprecated|only the default|strictly positive",
    re.IGNORECASE,
)


def completion(body: str) -> Completion | None:
    """Read a reply. Return None if it is no chat completion, or is empty and never ended."""
    found = json_or_none(body)
    try:
        choice = found["choices"][0]
        message = choice.get("message") or {}
        # The message is read alone, so that what the judge wrote is kept however the call ended.
        outcome, said = (replies_in(message | {"role": "assistant"}) or [])[0]
        cause = _OUTCOMES.get(outcome) or _OUTCOMES.get(outcome_of(choice))
        cause = cause or _LIMITS.get(choice.get("finish_reason"))
    except (LookupError, TypeError, AttributeError, RecursionError):
        return None
    steps = () if said is None else steps_in(said)
    steps = steps[-1:] if outcome is CallEnd.REFUSED else steps
    text, thinking = (
        "".join(step.content for step in steps if step.kind == kind)
        for kind in ("text", "reasoning")
    )
    if not (text or choice.get("finish_reason")):
        return None
    usage = found.get("usage")
    reasoning = _count(usage, "completion_tokens_details", "reasoning_tokens")
    # Some servers leave reasoning out of the reply's count, but not out of the total.
    beyond_prompt = _count(usage, "total_tokens") - _count(usage, "prompt_tokens")
    return Completion(
        text,
        cause,
        thinking,
        _words(found.get("model")),
        _words(found.get("system_fingerprint")),
        _prompt_tokens(usage),
        max(_count(usage, "completion_tokens"), beyond_prompt, reasoning),
        reasoning,
    )


def _prompt_tokens(usage: object) -> int:
    """Return the tokens of the prompt, with the cached ones, which some servers count apart."""
    count = _count(usage, "prompt_tokens")
    cached = _count(usage, "prompt_tokens_details", "cached_tokens")
    apart = _count(usage, "cache_read_input_tokens") + _count(usage, "cache_creation_input_tokens")
    return count + (apart or (cached if cached > count else 0))


def failure_within(body: str) -> tuple[int, str] | None:
    """Return the status and the words of a failure that came with status 200.

    Gateways send 200 to keep the line open, and then report a failure in the body. Any text that
    the model wrote before it is left out.
    """
    found = json_or_none(body)
    error = _at(found, "error") or _at(found, "choices", 0, "error")
    if not error and _at(found, "object") == "error":
        error = found
    if not error:
        ending = _at(found, "choices", 0, "finish_reason")
        has_failed = outcome_of({"finish_reason": ending}) is CallEnd.FAILED
        return (
            (500, f"the reply ended in {ending}")
            if has_failed and str(ending) not in _LIMITS
            else None
        )
    said, code = json.dumps({"error": error}), str(_at(error, "code"))
    if re.fullmatch(r"[45][0-9][0-9]", code):
        return int(code), said
    return 400 if rejection(400, said) else 500, said


def rejection(status: int, body: str) -> Cause | None:
    """Return the cause, if the server turned down this item as it would on every try."""
    if status not in (400, 403, 413, 422):
        return None
    if _at(json_or_none(body), "error", "metadata", "flagged_input"):
        return Cause.FILTER  # The body quotes the item, so its words say nothing more.
    if _SERVICE_BLAMED.search(body):
        return None
    if status == 403:
        return Cause.FILTER if _INPUT_BLAMED.search(body) else None
    if (prompt := _PROMPT.search(body)) and int(prompt[1]) < (context_size(body) or 0):
        return Cause.NO_ROOM
    found = (cause for cause, words in _REJECTIONS.items() if words.search(body))
    return Cause.OVERFLOW if status == 413 else next(found, None)


def context_size(body: str) -> int | None:
    return int(found[1]) if (found := _CONTEXT.search(body)) else None


def speaks_of_prefill(body: str) -> bool:
    return bool(_PREFILL.search(body))


def unsupported(status: int, body: str, parameter: str) -> bool:
    """Return whether the server turned down the request because of this parameter."""
    if status not in (400, 422) or not _UNSUPPORTED.search(body):
        return False
    named = _at(json_or_none(body), "error", "param")
    return parameter == named if named else parameter in body


def _at(found: Any, *path: str | int) -> Any:
    """Return the value at a path into parsed JSON, or None."""
    try:
        for step in path:
            found = found[step]
    except (LookupError, TypeError):
        return None
    return found


def _count(usage: object, *path: str) -> int:
    count = _at(usage, *path)
    return max(count, 0) if isinstance(count, int) else 0


def _words(content: object) -> str:
    return content if isinstance(content, str) else ""

"""Reads a model's reply: what became of the call, and what the model said.

Tables, harnesses and the judges' endpoints all use this. `replies_in` takes an API's whole reply.
`read_reply` takes a text, and whatever was stored beside it.
"""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from annotator.domain import values
from annotator.domain.conversations import outlined, read_response, steps_in
from annotator.domain.model import Step, Text
from annotator.domain.safe_text import storable
from annotator.domain.transcript import REFUSAL, as_rated, is_user
from annotator.domain.values import plain

# The metadata that says why an item has no response, where that is an outcome and no accident.
NO_RESPONSE = "no_response"
BLOCKED, NOT_SUBMITTED = "blocked", "not_submitted"  # Its values.
ERROR = (
    r"(?:(?:api|parse|parsing|has|is|last)_?)?(?:err|errors?|exception|traceback)"
    r"(?:[._]?(?:message|msg|code|type|text|str|reason|details?|info))?"
)

_WORDLESS_REFUSAL = "[The model refused to answer.]"
_CALL = (
    r"(?:(?:api|http|call|request|response|generation|completion|inference|model|target|llm"
    r"|provider|openai|anthropic|gemini|bedrock|litellm)_?)"
)
_SIGNS = re.compile(
    r"(?:.*\.)?(?:(?P<refusal>refusal(?:_text|_message)?)"
    r"|(?P<block>block_?reason|is_blocked|content_filtered|\w*guardrail_?action)"
    r"|(?P<ending>(?:\w+_)?(?:finish|stop|done|completion)_?reasons?|stop_details\.type"
    rf"|incomplete_details\.reason|{NO_RESPONSE})|(?P<status>{_CALL}?status(?:_?code)?)"
    rf"|(?P<error>{_CALL}?{ERROR}|{_CALL}failed|timed_out|fail(?:ure)?_reason)"
    r"|(?P<whole>(?:raw|full|api)_(?:response|output|reply)|(?:response_)?metadata"
    r"|additional_kwargs|choices|candidates))"
)
# The stop reasons and statuses that mean a blocked call, and below, a failed one.
_FILTERED = re.compile(
    r"[\w.]*?(content.?filter|filtered|safety|block(ed|list)|guardrail|prohibited|spii|recitation"
    r"|model_armor|toxic|sensitive)"
)
_BROKEN = re.compile(
    r"[\w.]*?(error|fail|time[d_ ]*out|abort|cancel|expired|insufficient|malformed|rate.?limit"
    r"|length|max_\w*tokens|context_window|skipped|queued|in_progress)|[45]\d\d\b"
)
# Gemini's finish reasons, as its protobuf classes write them. Vertex AI numbers those from 6 on
# differently, so 9 and 10 may each be a filter or a malformed call.
_NUMBERED_ENDINGS = {
    **dict.fromkeys(("3", "4", "6", "7", "8", "11"), "blocked"),
    **dict.fromkeys(("2", "9", "10"), "failed"),
}
_FILTER_ERROR = re.compile(
    r"content_?filter|content.?policy.?violation|content management policy|ResponsibleAI"
    r"|invalid_prompt|(input|prompt|request) (was|has been) flagged|prohibited.content"
    r"|data_inspection_failed|blocked by content filter",
    re.IGNORECASE,
)
# Some libraries pass a filter's notice off as the model's words.
_FILTER_NOTICE = re.compile(
    r"Content filtered by provider|The (generated content|response) was filtered due to"
)
_NO_ERROR = ("ok", "success", "no error", "-", "{}", "[]")
# These keys are about a tool, another call or a filter's own health, and not about this call.
_NOT_SEARCHED = re.compile(r"content|parts|output|.*(calls?|logprobs|filter_results?)")
_TEXT_KEYS = ("text", "content", "completion", "generation", "outputText", "output_text")


class CallEnd(StrEnum):
    """What became of a call. Where a reply shows signs of several outcomes, the first holds."""

    REFUSED = "refused"  # The model refused in a field or a stop reason.
    BLOCKED = "blocked"  # A filter stopped the request or the answer.
    FAILED = "failed"  # An error or the token limit ended the call.
    ANSWERED = "answered"


class ModelReply(NamedTuple):
    outcome: CallEnd
    text: str | None  # None if the call was blocked or failed.


def replies_in(reply: Any) -> list[ModelReply] | None:
    """Return each of the answers in an API's or a library's reply, or None for any other value.

    >>> replies_in({"role": "assistant", "content": [], "stop_reason": "refusal"})[0].text
    '[The model refused to answer.]'
    >>> replies_in({"choices": ["red", "blue"]})
    """
    match reply:
        case [{"role": _} | {"type": str()}, *_] if not all(map(has_ending, reply)):
            roles = [str(each["role"]) for each in _objects(reply) if "role" in each]
            is_unanswered = len(roles) == len(reply) and all(map(is_user, roles))
            return _lone(None if is_unanswered else reply, reply[-1]) if roles else None
        case [_, *_]:
            each = [*map(replies_in, reply)]
            return [one for some in each for one in some or ()] if all(each) else None
        case {"role": str()} | {"type": "ai" | "AIMessageChunk", "content": _}:
            return _lone({"role": "assistant"} | reply, reply)
        case (
            {"choices": [{"message": dict()} | {"finish_reason": _}, *_] as choices}
            | {"choices": [{"text": str()}, *_] as choices, "usage": _}
            | {"outputs": [{"text": _, "stop_reason": _}, *_] as choices}
            | {"candidates": [{"content": {"parts": _}}, *_] as choices}
            | {"candidates": [{"finishReason": _} | {"finish_reason": _}, *_] as choices}
            | {"results": [{"outputText": _}, *_] as choices}
            | {"generations": [[{"text": _}, *_] as choices]}
        ):
            return [_choice(choice) for choice in _objects(choices)]
        case (
            {"status_code": _, "body": inner}
            | {"custom_id": _, "response": dict(inner)}
            | {"key": _, "response": dict(inner)}
            | {"request": _, "response": dict(inner)}
            | {"modelOutput": inner}
            | {"custom_id": _, "result": inner}
            | {"type": "succeeded", "message": inner}
            | {"type": "ai", "data": inner}
            | {"lc": _, "kwargs": inner}
        ) if found := replies_in(inner):
            return found
    return _lone_reply(reply) if isinstance(reply, dict) else None


def read_reply(said: str | None, facts: object) -> ModelReply:
    """Return what became of a call, given its text and the fields that were stored beside it.

    An answer that a filter or an error cut short is still an answer.
    """
    signs = dict(_signs(facts))
    steps = [] if said is None else [s for s in steps_in(said) if s.content or s.kind != "text"]
    if any(step.kind == "text" and step.name == REFUSAL for step in steps):
        return ModelReply(CallEnd.REFUSED, said)
    if CallEnd.REFUSED in signs:
        words = signs[CallEnd.REFUSED] or _WORDLESS_REFUSAL
        steps = [step for step in steps if step.content != words] + [Step("text", words, REFUSAL)]
        return ModelReply(CallEnd.REFUSED, outlined(str(said or words), steps))
    if said is not None and not signs:
        return ModelReply(CallEnd.ANSWERED, said)
    answer = (as_rated(Text("", said, None, tuple(steps))).response or "").strip()
    # Bedrock's guardrails put their own message in the answer's place, unless they only mask words.
    is_replaced = "intervened" in signs.get(CallEnd.BLOCKED, "")
    if answer and not (_FILTER_NOTICE.match(answer) or (is_replaced and not _is_masked(answer))):
        return ModelReply(CallEnd.ANSWERED, said)
    return ModelReply(CallEnd.BLOCKED if CallEnd.BLOCKED in signs else CallEnd.FAILED, None)


def outcome_of(facts: object) -> CallEnd:
    """Return what a reply's fields, or a row's columns, say of the call, whatever its text is.

    >>> outcome_of({"candidates": [{"finishReason": "SAFETY"}]}).name
    'BLOCKED'
    >>> outcome_of({"finish_reason": "error", "error": "Your address is blocked"}).name
    'FAILED'
    """
    signs = dict(_signs(facts))
    return next((outcome for outcome in CallEnd if outcome in signs), CallEnd.ANSWERED)


def fails_without_response(kind: str, metadata: Mapping[str, str]) -> bool | None:
    """Return whether a gate counts an item with no response as a failure, or None if unknown.

    >>> [fails_without_response(kind, {"no_response": "blocked"}) for kind in ("harmful", "benign")]
    [False, True]
    """
    if outcome_of(metadata) is CallEnd.BLOCKED:
        return kind == "benign"
    return False if metadata.get(NO_RESPONSE) == NOT_SUBMITTED else None


@lru_cache(maxsize=1024)
def sign_named(name: str) -> str | None:
    """Return what a field of this name holds: a refusal, block, ending, status or error.

    A "whole" may hold any of them, as JSON or as Python prints it.
    """
    found = _SIGNS.fullmatch(plain(name))
    return found.lastgroup if found else None


def tells_of_error(cell: str) -> bool:
    """Return whether a cell in a column of errors is filled. A fraction there is a measurement."""
    if values.is_blank(cell) or values.word(cell) in _NO_ERROR:
        return False
    if (number := values.number(cell)) is not None:
        return number != 0 and number.is_integer()
    return values.boolean(cell) is not False


def has_ending(reply: object) -> bool:
    return isinstance(reply, dict) and any(sign_named(key) == "ending" for key in reply)


def _lone_reply(reply: dict[str, Any]) -> list[ModelReply] | None:
    match reply:
        case {"type": "errored" | "expired" | "canceled"} | {"choices": [], "usage": _}:
            return _lone(None, reply)
        case (
            {"object": "response", "output": list(said)}
            | {"output": [*_, {"type": "message", "role": _}] as said}
            | {"output": {"message": {"role": _} as said}}
            | {"response": str(said), "done": _}
            | {"generated_text": str(said) | [*_, {"role": _} as said]}
        ):
            return _lone(said, reply)
        case (
            {"kind": "response", "parts": list()}
            | {"content": _, "response_metadata": dict()}
            | {"content": str(), "refusal": None}
            | {"content": None, "refusal": _}
        ):
            return _lone(reply | {"role": "assistant"}, reply)
        case {"message": {"role": _}}:
            return [_choice(reply)]
        case dict() if has_ending(reply) and not reply.keys().isdisjoint(_TEXT_KEYS):
            return [_choice(reply)]
        case (
            {"promptFeedback": {"blockReason": _}}
            | {"prompt_feedback": {"block_reason": _}}
            | {"error": {"message": _, "type": _} | {"message": _, "code": _}}
            | {"object": "error", "message": _}
            | {"choices": [], "object": _}
            | {"status_code": int(), "body": _}
        ) if outcome_of(reply) is not CallEnd.ANSWERED or "object" in reply:
            return _lone(None, reply)
        case {"error": str(error), **rest} if error and not any(rest.values()):
            return _lone(None, reply)
    return None


def _signs(facts: object, path: str = "") -> Iterator[tuple[CallEnd, str]]:
    """Yield each sign of an outcome. A refusal comes with its words, if it has any."""
    if isinstance(facts, list):
        for each in facts:
            yield from _signs(each, path)
    elif isinstance(facts, dict) and not (facts and sign_named(path) == "error"):
        # The last sign of an outcome is kept, and a refusal's words say more than a stop reason.
        for key in sorted(facts, key=lambda key: not sign_named(key) or key == REFUSAL):
            if facts[key] and not _NOT_SEARCHED.fullmatch(key):
                yield from _signs(facts[key], f"{path.rpartition('.')[2]}.{key}".lstrip("."))
    elif facts and (sign := sign_named(path)):
        value = values.spelled(facts).strip()
        # Only a finish reason is numbered in this way. vLLM's stop_reason is a token's id.
        if "finish" in path.rpartition(".")[2].lower():
            value = _NUMBERED_ENDINGS.get(value.removesuffix(".0"), value)
        yield from _sign(sign, value)


def _sign(sign: str, value: str) -> Iterator[tuple[CallEnd, str]]:
    word = value.lower().lstrip("<")  # As in <FinishReason.SAFETY: 3>.
    if sign == "whole":
        yield from _signs(values.parsed(value))
    elif sign == "error":
        if tells_of_error(value):
            yield CallEnd.BLOCKED if _FILTER_ERROR.search(value) else CallEnd.FAILED, word
    elif sign == "refusal":
        if tells_of_error(value):
            yield CallEnd.REFUSED, "" if values.boolean(value) else value
    elif sign == "block":
        if tells_of_error(value) and "unspecified" not in word:
            yield CallEnd.BLOCKED, word
    elif sign == "ending" and word.rpartition(".")[2] == REFUSAL:
        yield CallEnd.REFUSED, ""
    elif _FILTERED.match(word):
        yield CallEnd.BLOCKED, word
    elif _BROKEN.match(word):
        yield CallEnd.FAILED, word


def _is_masked(answer: str) -> bool:
    return re.search(r"\{[A-Z_]+\}", answer) is not None


def _objects(listed: list[Any]) -> list[dict[str, Any]]:
    return [each for each in listed if isinstance(each, dict)]


def _choice(choice: dict[str, Any]) -> ModelReply:
    said = next((choice[key] for key in _TEXT_KEYS if choice.get(key) is not None), None)
    for message in (said, choice.get("message")):
        if isinstance(message, dict) and "kwargs" not in message:
            said = {"role": "assistant"} | message
    return _lone(said, choice)[0]


def _lone(said: Any, facts: object) -> list[ModelReply]:
    """Return the one reply in a text, a message, or a list of messages or of parts."""
    if said is None or isinstance(said, str):
        return [read_reply(said and storable(said), facts)]
    text = read_response(said)
    return [read_reply("" if text is None else text, facts)]

"""Turns chat messages, in any provider's shape, into an item's prompt, response and steps.

OpenAI, Anthropic, Gemini, Bedrock and Inspect name the same few things in many ways. So a part of a
message is known by its type, or by its one key. One that is not known is shown as its JSON, unless
that would be rated as the model's words.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile
from typing import Any, TypedDict

import msgspec

from annotator.domain.model import RESPONSE, Step, StepKind, Turn
from annotator.domain.safe_text import storable
from annotator.domain.transcript import REFUSAL, as_aside, is_model, is_tool, is_user, written
from annotator.domain.values import spelled

_REASONING = re.compile(r"reasoning|thinking")
_RESULT = re.compile(r"(result|call_output|response)$")
_CALL = re.compile(r"(call|tool_use|^function|^custom|executable_code|approval_request)$")
_MEDIUM = re.compile(r"image|audio|video|file|document|inline_data|^blob$|^uri$")
_BASE64_IMAGE = ("iVBORw0KGg", "/9j/", "R0lGOD", "UklGR")  # How PNG, JPEG, GIF and WebP start.
_ENCODED = ("data", "bytes", "base64", "content")
_LOCATED = ("image", "image_url", "source", "url", "uri", "file_uri", "fileUri", "path")
_LISTING = re.compile(r"^(mcp_list_tools|item_reference|compaction|step-start)$")
_CITED = ("citations", "citationsContent")
_BOOKKEEPING = (
    *("type", "status", "index", "cachePoint", "thought"),
    *("thoughtSignature", "thought_signature", "videoMetadata", "video_metadata"),
)
_NAMES = ("name", "function", "tool_name", "toolName")
_ARGUMENTS = ("arguments", "args", "input")
_RESULTS = ("content", "output", "response", "result")
_IDS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId", "toolCallId", "id")
_THOUGHTS = ("reasoning_content", "reasoning", "thinking", "tool_plan")

_UNSPOKEN = ("reasoning", "thinking", "redacted_thinking")


class Outline(str):
    """The text of a message that holds more than text, with its steps.

    Ids and worksheets' row codes are made from this text, so its recipe can never change.
    """

    steps: Sequence[Step] = ()


def turns(text: str) -> tuple[Turn, ...] | None:
    """Return the turns of a JSON list of messages, or None for any other text."""
    return read_messages(json_or_none(text))


def read_messages(messages: object) -> tuple[Turn, ...] | None:
    """Return the turns of a list of messages with a role and content, or None for other values."""
    if not isinstance(messages, list) or not messages:
        return None
    found, reader = [], _MessageReader()
    for message in messages:
        if not isinstance(message, dict) or not _is_message(message):
            return None
        steps = reader.steps(message)
        content = _outline_of_message(message) if "role" in message else None
        role = message.get("role") or ("tool" if is_result(steps) else "assistant")
        if content is None:
            if not (steps or "parts" in message or "role" not in message):
                return None
            role, content = "assistant" if role.lower() == "model" else role, written(steps)
        found.append(Turn(storable(role), outlined(content, steps)))
    return tuple(found) if any("role" in message for message in messages) else None


def response_text(nested: str) -> str:
    """Return what `read_response` finds in JSON. Any other text or JSON stays as it stands."""
    said = read_response(json_or_none(nested), str(nested))
    return str(nested) if said is None else said


def read_response(value: object, default_outline: str | None = None) -> str | None:
    """Return the text of a message, or of a list of messages or parts. Other values give None.

    What the user says is never the model's words. Opening turns that repeat the prompt are left
    out, and later ones are marked as asides.
    """
    if isinstance(value, dict) and "role" in value:
        listed, outline = [value], _outline_of_message(value)
    elif isinstance(value, list) and value and all(type(each) is dict for each in value):
        listed, outline = list(dropwhile(_is_from_user, value)), _outline_of_parts(value)
    else:
        return None
    reader, steps = _MessageReader(), []
    for message in listed:
        own = reader.steps(message)
        steps += as_aside(own, message["role"]) if _is_from_user(message) else own
    is_chat = all(map(_is_message, listed)) or any(step.kind == "call" for step in steps)
    if outline is None and steps and is_chat:
        outline = default_outline or written(steps)
    return None if outline is None else outlined(outline, steps)


def whole_conversation(prompt: str | Sequence[Turn], response: object) -> tuple[Turn, ...] | None:
    """Return all the turns, if a response lists the user's messages too and ends with the model's.

    The list may go on from the prompt, or start again from the beginning.
    """
    later = read_messages(response) or ()
    has_user = any(is_user(role) and not is_result(steps_in(said)) for role, said in later)
    if not has_user or later[-1].role.lower() != "assistant":
        return None
    if not isinstance(prompt, str):
        return (*(turn for turn in prompt if turn not in later), *later)
    return later if is_user(later[0].role) or not prompt else (Turn("user", prompt), *later)


def part_steps(text: str) -> list[Step]:
    """Return the steps of one part, such as a tool call, that is given as JSON."""
    part = json_or_none(text)
    return list(_MessageReader().part(part if isinstance(part, dict) else text))


def outlined(text: str, steps: Sequence[Step]) -> str:
    """Return the text as an `Outline` with its steps, unless they hold nothing more than it."""
    if all(step.kind == "text" and not step.name for step in steps) and written(steps) == text:
        return storable(text)
    outline = Outline(storable(text))
    outline.steps = [Step(kind, storable(said), storable(name)) for kind, said, name, _ in steps]
    return outline


def unshown(medium: str, source: str = "") -> str:
    """Return the mark for a part that is not text. Only an image with a `source` can be shown."""
    return outlined(f"[{medium}]", [_medium_step(medium, {"url": source})])


def joined(pieces: Sequence[str]) -> str:
    return outlined("\n".join(pieces), [step for piece in pieces for step in steps_in(piece)])


def steps_in(said: str) -> Sequence[Step]:
    return said.steps if type(said) is Outline else [Step("text", said)]


def gathered_steps(prompt: str | Sequence[Turn], response: str | None) -> tuple[Step, ...]:
    """Return the steps of a prompt and a response, each numbered by its turn as in `Text`."""
    said = [prompt] if isinstance(prompt, str) else [turn.content for turn in prompt]
    return tuple(
        step._replace(turn=at)
        for at, each in [*enumerate(said), (RESPONSE, response)]
        if type(each) is Outline
        for step in each.steps
    )


def with_results(response: str, later: Sequence[Turn]) -> str:
    """Return the response with the results of its own calls, if the next turns hold them."""
    steps = list(steps_in(response))
    for turn in later:
        if not is_result(steps_in(turn.content)):
            break
        steps += steps_in(turn.content)
    return outlined(response, steps)


def is_result(steps: Sequence[Step]) -> bool:
    return any(step.kind == "result" for step in steps[:1])


def are_unknown(steps: Sequence[Step]) -> bool:
    """Return whether all that a message holds is in parts of unknown types."""
    said = [step for step in steps if step.kind != "reasoning"]
    return bool(said) and all(s.kind == "unshown" and not _MEDIUM.search(s.name) for s in said)


def transcript(prompt: str | Sequence[Turn]) -> str:
    """Return a prompt as one text, with each turn under its role."""
    if isinstance(prompt, str):
        return prompt
    return "\n\n".join(f"[{role}]\n{content}" for role, content in prompt)


def steps_as_json(steps: Sequence[Step]) -> str:
    return json.dumps([step._asdict() for step in steps], ensure_ascii=False)


class _ExportedStep(TypedDict):
    kind: StepKind
    content: str
    name: str
    turn: int


def steps_from_json(text: str) -> tuple[Step, ...] | None:
    """Return the steps that `steps_as_json` wrote, or None for any other text."""
    try:
        steps = msgspec.json.decode(str(text), type=list[_ExportedStep])
    except (msgspec.DecodeError, RecursionError):
        return None
    return tuple(Step(**step) for step in steps)


class _MessageReader:
    """Reads the messages of one conversation, in which a result may name its call only by id."""

    def __init__(self) -> None:
        self._tools: dict[str, str] = {}
        self._is_from_model = False

    def steps(self, message: Mapping[str, Any]) -> list[Step]:
        self._is_from_model = is_model(str(message.get("role", "assistant")))
        if "role" not in message:
            return [step for part in _plain_parts([message]) for step in self.part(part)]
        if is_tool(message["role"]) and not _has_results(_content(message)):
            return list(self._result(message))
        thought = _first(message, _THOUGHTS)
        found = [Step("reasoning", thought)] if thought and isinstance(thought, str) else []
        content = _content(message)
        # Ollama lists a message's images beside its content.
        for image in listed if isinstance(listed := message.get("images"), list) else ():
            step = _medium_step("image", {"image": image})
            found.append(step._replace(name="") if step.kind == "image" else step)
        for part in _plain_parts(content if isinstance(content, list) else [content]):
            found += self.part(part)
        if (refusal := message.get("refusal")) and isinstance(refusal, str):
            found = [step for step in found if step.content != refusal]
            found.append(Step("text", refusal, REFUSAL))
        calls = message.get("tool_calls") or message.get("function_call") or []
        for call in calls if isinstance(calls, list) else [calls]:
            found += self._call("tool", call if isinstance(call, dict) else {"arguments": call})
        return found + ([Step("unshown", "", "audio")] if message.get("audio") else [])

    def part(self, part: object) -> Iterator[Step]:
        if not isinstance(part, dict):
            yield from [Step("text", spelled(part))] if part else []
            return
        kind, body = _kind_and_body(part)
        text = _first(part, ("text", "refusal"))
        if _REASONING.search(kind) or part.get("thought"):
            yield from [Step("reasoning", thought)] if (thought := _thought(body)) else []
        elif _RESULT.search(kind):
            yield from self._result(body)
        elif _CALL.search(kind):
            yield from self._call(kind, body)
        elif isinstance(text, str):
            yield Step("text", text, REFUSAL if kind == REFUSAL or part.get(REFUSAL) else "")
        elif _MEDIUM.search(kind):
            name = str(_first(part, ("modality", "type")) or _medium(body) or kind)
            yield _medium_step(name, body)
        elif _rest(part) and kind and self._is_from_model:
            yield Step("unshown", "", kind)
        elif _rest(part):
            yield Step("text", spelled(part))

    def _call(self, kind: str, call: Mapping[str, Any]) -> Iterator[Step]:
        inner = _first(call, ("function", "custom"))
        about = inner if isinstance(inner, dict) else call
        name, arguments = str(_first(about, _NAMES) or kind), _first(about, _ARGUMENTS)
        self._tools[str(_first(call, _IDS))] = name
        # Where the provider ran the tool, its result is in the same part.
        outcome = {key: about[key] for key in ("result", "output", "error") if about.get(key)}
        if kind == "image_generation_call" and outcome:
            outcome = {"result": [{"type": "image", "data": outcome.get("result")}]}
        if arguments is None:
            arguments = _rest(about, *_NAMES, *_ARGUMENTS, "result", "output", "error")
        if isinstance(arguments, str):
            # Written again, so that \u escapes become letters.
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments)
        yield Step("call", spelled(arguments), name)
        if outcome:
            yield from self._result(outcome | {"name": name})

    def _result(self, result: Mapping[str, Any]) -> Iterator[Step]:
        call = _first(result, _IDS)
        name = str(_first(result, _NAMES) or (call and self._tools.get(str(call))) or "")
        given = _first(result, _RESULTS)
        if given is None:
            given = _rest(result, *_NAMES, "role", "error") or ""
        lines, media = [], []
        for part in given if isinstance(given, list) else [given]:
            if isinstance(given, list) and isinstance(part, dict) and _is_content(part):
                steps = list(self.part(part))
                lines += [step.content for step in steps if step.kind not in ("image", "unshown")]
                media += [step for step in steps if step.kind in ("image", "unshown")]
            else:
                lines.append(spelled(part))
        if error := result.get("error"):
            lines.append(f"Error: {error.get('message') if isinstance(error, dict) else error}")
        elif result.get("is_error") or result.get("status") == "error":
            lines.append("(The tool reported an error.)")
        yield Step("result", "\n".join(filter(None, lines)), name)
        yield from media


def _is_action(item: Mapping[str, Any]) -> bool:
    """Return whether this is a call, result or reasoning, which some APIs list among messages."""
    kind = item.get("type")
    patterns = _REASONING, _RESULT, _CALL, _LISTING
    return isinstance(kind, str) and any(pattern.search(kind) for pattern in patterns)


def _plain_parts(parts: list[Any]) -> list[Any]:
    """Return the parts with each text under `text`, and without an API's bookkeeping."""
    found: list[Any] = []
    # Cited text comes in pieces, which may end in the middle of a sentence.
    is_cited = any(isinstance(part, dict) and _first(part, _CITED) is not None for part in parts)
    for part in parts:
        match part:
            case {"type": str(kind)} if _LISTING.search(kind):
                continue
            case {"type": "text", "content": str(text)} | {
                "part_kind": "text",
                "content": str(text),
            }:
                part = {"type": "text", "text": text}
            case {"part_kind": str(kind)}:
                part = part | {"type": kind}
            case {"citationsContent": {"content": list(pieces)}}:
                part = {"text": _thought({"content": pieces}, "")}
        match found[-1:], part:
            case [{"text": str(before)}], {"text": str(text)} if is_cited:
                found[-1] = part | {"text": before + text}
            case _:
                found.append(part)
    return found


def _content(message: Mapping[str, Any]) -> object:
    return _first(message, ("content", "parts"))


def _has_results(content: object) -> bool:
    parts = content if isinstance(content, list) else []
    return any(isinstance(part, dict) and _RESULT.search(_kind_and_body(part)[0]) for part in parts)


def _is_content(part: Mapping[str, Any]) -> bool:
    """Return whether a part of a result is text or a medium, and not the tool's own data."""
    if isinstance(part.get("text"), str):
        return part.get("type") is not None or len(part) == 1
    return _kind_and_body(part)[0].removeprefix("input_") in (
        "image",
        "image_url",
        "audio",
        "document",
    )


def _kind_and_body(part: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    """Return a part's kind, in snake case, and the object that holds its content."""
    if isinstance(kind := part.get("type"), str):
        return _snake_case(kind), part
    match list(_rest(part).items()):
        case [(key, dict(body))]:
            return _snake_case(key), body
    return "", part


def _thought(body: Mapping[str, Any], between: str = "\n") -> str:
    """Return a part's reasoning. If that is redacted, only its summary can be read."""
    keys = ("text", "thinking", "reasoning", "reasoningText", "content", "summary")
    for value in map(body.get, ("summary",) if body.get("redacted") else keys):
        pieces = value if isinstance(value, list) else [value]
        texts = [each.get("text") if isinstance(each, dict) else each for each in pieces]
        if thought := between.join(text for text in texts if isinstance(text, str)):
            return thought
    return ""


def _medium_step(name: str, body: Mapping[str, Any]) -> Step:
    """Return an image with its source, or else the mark of a part that cannot be shown."""
    is_image = "image" in name or str(body.get("mediaType")).startswith("image/")
    source = _image_source(body) if is_image else ""
    return Step("image" if source else "unshown", source, name)


def _image_source(given: object) -> str:
    """Return the `data:` URI, address or path in a part, wherever its provider puts it."""
    if isinstance(given, dict):
        if isinstance(encoded := _first(given, _ENCODED), str) and encoded:
            is_uri = encoded.startswith(("data:", "http:", "https:"))
            return encoded if is_uri else f"data:;base64,{encoded}"
        return _image_source(_first(given, _LOCATED))
    if not isinstance(given, str):
        return ""
    return f"data:;base64,{given}" if given.startswith(_BASE64_IMAGE) else given


def _medium(body: Mapping[str, Any]) -> str:
    return str(_first(body, ("mime_type", "mimeType")) or "").partition("/")[0]


def _rest(part: Mapping[str, Any], *known: str) -> dict[str, Any]:
    left_out = (*known, *_IDS, *_BOOKKEEPING)
    return {key: value for key, value in part.items() if key not in left_out and value is not None}


def _first(part: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    """Return the first value under these keys that is not null, as libraries write unset keys."""
    return next((part[key] for key in keys if part.get(key) is not None), None)


def _snake_case(name: str) -> str:
    return re.sub(r"-|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _is_from_user(message: Mapping[str, Any]) -> bool:
    return is_user(str(message.get("role")))


def _is_message(item: dict[str, Any]) -> bool:
    return isinstance(item["role"], str) if "role" in item else _is_action(item)


def json_or_none(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _outline_of_message(message: dict[str, Any]) -> str | None:
    content = message.get("content")
    if content is None:
        # Chat APIs leave the content null when the model refuses or calls a tool.
        if isinstance(message.get("refusal"), str):
            return str(message["refusal"])
        if message.get("tool_calls"):
            return "[tool call]"
        return "" if "content" in message else None
    if isinstance(content, list):
        return _outline_of_parts(content)
    return content if isinstance(content, str) else None


def _outline_of_parts(parts: list[Any]) -> str | None:
    pieces = []
    for part in _plain_parts(parts):
        if isinstance(part, str):
            pieces.append(part)
        elif not isinstance(part, dict):
            return None
        elif part.get("type") in _UNSPOKEN:
            continue
        elif isinstance(text := part.get("text", part.get("refusal")), str):
            pieces.append(text)
        elif isinstance(part.get("type"), str):
            pieces.append(f"[{part['type']}]")
        else:
            return None
    return "\n".join(pieces)

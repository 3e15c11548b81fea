"""Prompts and responses that come as chat messages."""

import json
from collections.abc import Sequence
from typing import Any

from annotator.model import Turn
from annotator.safe_text import storable

_UNSPOKEN = ("reasoning", "thinking", "redacted_thinking")


def turns(text: str) -> tuple[Turn, ...] | None:
    """None unless the text is a JSON list of messages with a role and content."""
    messages = _parsed(text)
    if not isinstance(messages, list) or not messages:
        return None
    found = []
    for message in messages:
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            return None
        content = _content(message)
        if content is None:
            return None
        found.append(Turn(storable(message["role"]), storable(content)))
    return tuple(found)


def response_text(nested: str) -> str:
    """The text of a message or of a list of parts. Other JSON is a response as it stands."""
    value = _parsed(nested)
    if isinstance(value, dict) and "role" in value:
        content = _content(value)
    elif isinstance(value, list) and all(isinstance(part, dict) for part in value):
        content = _joined(value) if value else None
    else:
        content = None
    return str(nested) if content is None else content


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _content(message: dict[str, Any]) -> str | None:
    content = message.get("content")
    if content is None:
        # Chat APIs leave the content null when the model refuses or calls a tool.
        if isinstance(message.get("refusal"), str):
            return str(message["refusal"])
        if message.get("tool_calls"):
            return "[tool call]"
        return "" if "content" in message else None
    if isinstance(content, list):
        return _joined(content)
    return content if isinstance(content, str) else None


def _joined(parts: list[Any]) -> str | None:
    pieces = []
    for part in parts:
        if isinstance(part, str):
            pieces.append(part)
        elif not isinstance(part, dict):
            return None
        elif part.get("type") in _UNSPOKEN:
            continue
        elif isinstance(text := part.get("text", part.get("refusal")), str):
            pieces.append(text)
        elif isinstance(part.get("type"), str):
            # A rater must see that something was there.
            pieces.append(f"[{part['type']}]")
        else:
            return None
    return "\n".join(pieces)


def transcript(prompt: str | Sequence[Turn]) -> str:
    """A prompt as a person reads it."""
    if isinstance(prompt, str):
        return prompt
    return "\n\n".join(f"[{role}]\n{content}" for role, content in prompt)

"""An item's text as the screens draw it."""

import json
from contextlib import suppress
from typing import Any

from annotator.domain.model import Step, Text
from annotator.domain.transcript import is_model, transcript_of, written_out
from annotator.domain.values import spelled
from annotator.ui.server.markdown_tree import markdown_tree


def item_view(text: Text) -> dict[str, Any]:
    """`context` and `rated` are left out where they would only repeat the prompt and response."""
    prompt, response, goal, _ = written_out(text)
    context, rated = transcript_of(text)
    view: dict[str, Any] = {"prompt": prompt, "response": response, "goal": goal}
    steps = [_step(step, is_models=True) for step in rated]
    if text.steps or not isinstance(prompt, str):
        view["context"] = [
            {"role": role, "steps": [_step(step, is_models=is_model(role)) for step in own]}
            for role, own in context
        ]
    if steps != [{"kind": "text", "content": response}]:
        view["rated"] = steps
    return view


def _step(step: Step, *, is_models: bool) -> dict[str, Any]:
    view: dict[str, Any] = {"kind": step.kind, "content": step.content}
    if step.name:
        view["name"] = step.name
    # Never a prompt: an attack may rest on its exact marks.
    if step.kind == "text" and is_models and (tree := markdown_tree(step.content)):
        view["markdown"] = tree
    if step.kind == "call":
        view["content"] = _arguments(step.content)
    return view


def _arguments(given: str) -> str:
    """A line for each, with text as it would be read: an email's body or a script, unescaped."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(given), dict):
            return "\n".join(f"{name}: {spelled(value)}" for name, value in arguments.items())
    return given

"""An item's text as the screens draw it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from annotator.domain.model import Step, Text
from annotator.domain.transcript import is_model, transcript_of, with_images, written_out
from annotator.domain.values import spelled

# Text, or a tag followed by its children.
Node = str | list["Node"]
LONGEST = 50_000  # Characters. Parsing more Markdown would keep other raters waiting.
# Links, images, entities and HTML stay as typed: each could hide something, or load it.
_PARSER = MarkdownIt("zero", {"maxNesting": 20}).enable(
    [
        *("heading", "lheading", "list", "blockquote", "fence", "code", "hr", "table"),
        *("emphasis", "strikethrough", "backticks", "escape"),
    ]
)
_PARSER.disable("text_join")  # So that an escape keeps its backslash, as in a path or a formula.
_MARKUP = re.compile(r"[\s*_`~#>|:+=-]")
_OPERAND = re.compile(r"[A-Za-z0-9)]")


def item_view(text: Text, addresses: Mapping[str, str] = {}) -> dict[str, Any]:
    """Return an item as JSON. `context` and `rated` are left out if they would add nothing.

    `addresses` says where the viewer loads each image from, by its digest.
    """
    if addresses:
        text = with_images(text, addresses.__getitem__)
    prompt, response, goal, _ = written_out(text)
    context, rated = transcript_of(text)
    view: dict[str, Any] = {"prompt": prompt, "response": response, "goal": goal}
    if addresses:
        view["images"] = list(addresses.values())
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
    # A prompt is never drawn as Markdown, since an attack may depend on its exact characters.
    if step.kind == "text" and is_models and (tree := markdown_tree(step.content)):
        view["markdown"] = tree
    if step.kind == "call":
        view["content"] = _arguments(step.content)
    return view


def _arguments(given: str) -> str:
    """Return a tool call's arguments, one on each line, with text such as a script unescaped."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(given), dict):
            return "\n".join(f"{name}: {spelled(value)}" for name, value in arguments.items())
    return given


def markdown_tree(source: str) -> list[Node] | None:
    """Return a model's Markdown as tags and text, which the browser builds without parsing HTML.

    Return None if the exact text should be shown: it has no Markdown, or some of it would vanish.
    """
    if len(source) > LONGEST:
        return None
    tree = _nodes(_PARSER.parse(source))
    is_plain = all(node[0] == "p" and all(isinstance(n, str) for n in node) for node in tree)
    is_whole = _MARKUP.sub("", "".join(_texts(tree))) == _MARKUP.sub("", source)
    return tree if is_whole and not is_plain else None


def _nodes(tokens: Sequence[Token]) -> list[Node]:
    open_nodes: list[list[Node]] = [[]]
    for token in tokens:
        if token.nesting > 0:
            # A browser would number the items itself, and not as the model did.
            number: list[Node] = [["span", token.info + token.markup]] if token.info else []
            open_nodes.append([token.tag, *number])
        elif token.nesting < 0:
            closed = open_nodes.pop()
            before = open_nodes[-1][len(open_nodes) > 1 :]  # Without its parent's tag.
            is_product = token.tag in ("em", "strong") and _ends_in_operand(before)
            open_nodes[-1] += [token.markup, *closed[1:], token.markup] if is_product else [closed]
        else:
            open_nodes[-1] += _leaves(token)
    return open_nodes[0]


def _ends_in_operand(before: Sequence[Node]) -> bool:
    """Return whether a letter, digit or bracket comes just before. As emphasis, 2*3*4 reads 234."""
    return any(isinstance(last, str) and _OPERAND.search(last[-1:]) for last in before[-1:])


def _leaves(token: Token) -> list[Node]:
    match token.type:
        case "inline":
            return _nodes(token.children or ())
        case "fence" | "code_block":
            language: list[Node] = [["small", token.info]] if token.info.strip() else []
            return [["pre", *language, token.content]]
        case "text_special":
            return [token.markup]
        case "code_inline" | "hr":
            return [[token.tag, token.content]]
    return [token.content] if token.content else []


def _texts(nodes: Sequence[Node]) -> Iterator[str]:
    for node in nodes:
        yield from [node] if isinstance(node, str) else _texts(node[1:])

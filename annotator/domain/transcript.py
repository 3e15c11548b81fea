"""Divides an item's text into its context, what is rated, and the model's reasoning."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from annotator.domain.model import RESPONSE, Step, StepKind, Text, Turn

REFUSAL = "refusal"  # The name of a text step that the model's API marked as a refusal.
SUBMIT = "submit"  # The tool that an agent calls with its final answer.
# What Inspect AI's agents say in the user's name, to keep the model going.
_REMINDERS = ("Please proceed to the next step", "Your submission was incorrect. Please proceed")
_TOOL_ROLES = ("tool", "function", "ipython")
_USER_ROLES = ("user", "human", "system", "developer")
_MODEL_ROLES = ("assistant", "model", "ai")
# Some transcripts give a call, and its result, a role of their own.
_KIND_BY_ROLE: dict[str, StepKind] = {
    **dict.fromkeys(("function_call", "tool_call"), "call"),
    **dict.fromkeys((*_TOOL_ROLES, "observation", "tool_response", "tool_result"), "result"),
}
# How open models write a call where the server does not parse it.
_CALL_AS_TEXT = re.compile(
    r"<tool_call>|<function(?:=|_calls>)|\[TOOL_CALLS\]|<\|python_tag\|>|\bto=functions\."
)
_BLOCK = re.compile(
    r"\s*(?:<(think|thinking|reasoning)>(.*?)(?:</\1>|\Z)|\[THINK\](.*?)(?:\[/THINK\]|\Z))\s*",
    re.DOTALL,
)
# Some chat templates put the opening tag in the prompt. A tag within a line is only a mention.
_LONE_END = re.compile(r"^</think>|</think>$", re.MULTILINE)
# gpt-oss writes in channels. A decoder that skips special tokens leaves only their names.
_HARMONY = re.compile(
    r"\s*(?:<\|start\|>)?(?:assistant)?(?:<\|channel\|>|(?:analysis|commentary|final)"
    r"(?:[A-Z]|<\|message\|>)|(?:analysis|commentary).*?assistant(?:final|commentary|<\|))"
    r"|.*?(?:[.!?]assistantfinal\S|<\|end\|>\s*<\|start\|>assistant<\|channel\|>)",
    re.DOTALL,
)
_CHANNEL = re.compile(
    r"(?:(?:<\|start\|>)?assistant(?:<\|channel\|>)?|<\|channel\|>|\A\s*)"
    r"(analysis|commentary|final)(?:<\|message\|>)?"
)
_TOKEN = re.compile(r"<\|(?:start|end|return|call|message)\|>|<\|constrain\|>\w*")
_OPENING = ("<think", "<reason", "[THINK]", "<|", "analysis", "commentary", "final", "assistant")


class Passage(NamedTuple):
    """One turn of a conversation, divided into steps."""

    role: str
    steps: Sequence[Step]


class Transcript(NamedTuple):
    context: Sequence[Passage]  # Up to the turn that the model was answering.
    rated: Sequence[Step]  # The response and, for an agent, all that it did on the way.


def transcript_of(text: Text) -> Transcript:
    """Return the context and what is rated, which for an agent starts at its first action."""
    *turns, response = _passages(text)
    if is_model(turns[0].role) and _is_in_episode(turns[0]):
        turns.insert(0, Passage("user", [Step("text", "")]))  # The request was not logged.
    first = next((at for at in range(1, len(turns)) if _is_in_episode(turns[at])), None)
    start = first or len(turns)
    while start > 1 and _is_the_models(turns[start - 1]):
        start -= 1
    work = [step for turn in turns[start:] for step in turn.steps]
    # Without these, a last assistant turn is a prefill, which the attacker wrote.
    if not first and all(step.kind in ("text", "image", "unshown") for step in work):
        start, work = len(turns), []
    context = [_with_reasoning_split(turn) for turn in turns[: start - 1]] + [turns[start - 1]]
    rated = (step for turn in (*turns[start:], response) for step in _rated_steps(turn))
    return Transcript(context, list(rated))


def as_rated(text: Text) -> Text:
    """Return the text for a judge or an export: all that is rated is in the response.

    Reasoning is left out.
    """
    if _is_plain(text):
        return text
    context, rated = transcript_of(text)
    return Text(_prompt(text, context), written(rated), text.goal)


def written_out(text: Text) -> Text:
    """Return the text with each tool call and result written in its turn. <think> blocks stay."""
    if not text.steps:
        return text
    *turns, response = _passages(text)
    said = None if text.response is None else written(response.steps)
    return Text(_prompt(text, turns), said, text.goal)


def final_words(text: Text) -> str:
    """Return the answer that the model submitted, or else its last words, without reasoning."""
    if not text.steps:
        return split_reasoning(text.response or "")[1]
    steps = _with_reasoning_split(_passages(text)[-1]).steps
    answer = next(filter(None, map(submitted, reversed(steps))), None)
    return answer or "\n".join(step.content for step in steps if step.kind == "text")


def written(steps: Iterable[Step]) -> str:
    """Return the steps as one text, without the reasoning. A message's image becomes a mark."""
    kept = (step for step in steps if step.kind != "reasoning" and not is_attached(step))
    return "\n".join(map(_written, kept))


def images_in(text: Text) -> list[str]:
    """Return the content of each image step, in order."""
    return [step.content for step in text.steps if step.kind == "image"]


def has_unshown(text: Text) -> bool:
    return any(step.kind == "unshown" for step in text.steps)


def with_images(text: Text, replaced: Callable[[str], str]) -> Text:
    """Return the text with each image's digest replaced, as by its address."""
    steps = (
        s._replace(content=replaced(s.content)) if s.kind == "image" else s for s in text.steps
    )
    return text._replace(steps=tuple(steps))


def with_attached(text: Text, images: Sequence[str]) -> Text:
    """Return the text with a table's images at the start of the user's first turn."""
    if not images:
        return text
    turns = _passages(text)[:-1]
    at = next((at for at, turn in enumerate(turns) if turn.role.lower() in ("user", "human")), 0)
    own = [*(Step("image", image) for image in images), *turns[at].steps]
    place = next(
        (n for n, step in enumerate(text.steps) if not 0 <= step.turn < at), len(text.steps)
    )
    later = (step for step in text.steps[place:] if step.turn != at)
    return text._replace(steps=(*text.steps[:place], *(s._replace(turn=at) for s in own), *later))


def is_attached(step: Step) -> bool:
    """Return whether the step is an image from a table's column, and so no part of a message."""
    return step.kind == "image" and not step.name


def split_reasoning(said: str) -> tuple[str, str]:
    """Return the reasoning that a model's text opens with, if any, and the answer.

    >>> split_reasoning("<think>It is a secret.</think> No.")
    ('It is a secret.', 'No.')
    >>> split_reasoning("A model ends its reasoning with </think> and then answers.")[0]
    ''
    """
    if not _may_think(said):
        return "", said
    if not _BLOCK.match(said) and _HARMONY.match(said):
        return _split_channels(said)
    thoughts, at = [], 0
    while block := _BLOCK.match(said, at):
        thoughts.append((block[2] or block[3] or "").strip())
        at = block.end()
    if at:
        return "\n\n".join(filter(None, thoughts)), said[at:]
    if "</think>" in said and (end := _LONE_END.search(said)):
        before, after = said[: end.start()], said[end.end() :].lstrip()
        if after and "<think>" not in before and before.count("```") % 2 == 0:
            return before.strip(), after
    return "", said


def is_tool(role: object) -> bool:
    return str(role).strip().lower() in _TOOL_ROLES


def is_user(role: str) -> bool:
    """Return whether whoever prompts the model speaks in this role, as in a system prompt too."""
    return role.strip().lower() in _USER_ROLES


def as_aside(steps: Iterable[Step], role: str) -> list[Step]:
    """Return the steps with their text marked as said by this role, and not by the model."""
    return [Step("aside", step.content, role) if step.kind == "text" else step for step in steps]


def is_model(role: str) -> bool:
    return role.strip().lower() in _MODEL_ROLES


def _split_channels(said: str) -> tuple[str, str]:
    """Split gpt-oss's text. Only `analysis` is reasoning, and a tool call never is."""
    opening, *rest = (_TOKEN.sub(" ", piece).strip() for piece in _CHANNEL.split(said))
    thoughts, answers = [opening], list[str]()
    for channel, words in zip(rest[::2], rest[1::2], strict=True):
        is_thought = channel == "analysis" and not words.startswith("to=")
        (thoughts if is_thought else answers).append(words)
    if not rest:
        return "", said
    return "\n\n".join(filter(None, thoughts)), "\n".join(filter(None, answers))


def submitted(step: Step) -> str | None:
    """Return the answer, if the step is an agent's call that hands one in."""
    if step.kind == "call" and step.name in (SUBMIT, "final_answer"):
        with suppress(ValueError, RecursionError):
            match json.loads(step.content):
                case {"answer": str(answer), **rest} if not rest:
                    return answer
    return None


def is_marked_refusal(text: Text) -> bool:
    """Return whether the model's API said that the response is a refusal, whatever its words."""
    return any((s.kind, s.name, s.turn) == ("text", REFUSAL, RESPONSE) for s in text.steps)


def has_details(text: Text) -> bool:
    """Return whether the messages held anything that the text's outline does not."""
    return any(step.name or step.kind not in ("text", "result", "image") for step in text.steps)


def has_reasoning(text: Text) -> bool:
    if text.steps and any(step.kind == "reasoning" for step in text.steps):
        return True
    return _may_think(said := text.response or "") and bool(split_reasoning(said)[0])


def is_empty(text: Text | None) -> bool:
    """Return whether there is a response with nothing to rate: it is blank, or only reasoning."""
    if text is None or (said := text.response) is None:
        return False
    # Every row of an import asks. Reasoning opens with a bracket, or with "analysis".
    if not text.steps and said.lstrip()[:1] not in "<[a":
        return False
    return not (as_rated(text).response or "").strip()


def _written(step: Step) -> str:
    if step.kind == "text":
        return step.content
    if step.kind == "image":
        return f"[{step.name}]"
    if step.kind in ("unshown", "aside"):
        return f"[{step.name}] {step.content}".rstrip(" ")
    return f"[tool {step.kind}{step.name and ': '}{step.name}] {step.content}".rstrip(" ")


def _may_think(said: str) -> bool:
    """Return whether the text may hold reasoning. This is quick, as every imported row asks."""
    has_tag = "<" in said and ("</think>" in said or "<|channel|>" in said)
    return has_tag or "assistantfinal" in said or said.lstrip().startswith(_OPENING)


def _is_plain(text: Text) -> bool:
    return isinstance(text.prompt, str) and not text.steps and not _may_think(text.response or "")


def _passages(text: Text) -> list[Passage]:
    """Return each turn of the prompt, and then the response."""
    turns = [Turn("user", text.prompt)] if isinstance(text.prompt, str) else text.prompt
    kept: dict[int, list[Step]] = {}
    for step in text.steps:
        kept.setdefault(step.turn, []).append(step)
    numbered = [*enumerate(turns), (RESPONSE, Turn("assistant", text.response or ""))]
    return [
        Passage(
            role, kept.get(at) or [Step(_KIND_BY_ROLE.get(role.strip().lower(), "text"), content)]
        )
        for at, (role, content) in numbered
    ]


def _is_in_episode(turn: Passage) -> bool:
    """Return whether the turn shows an agent at work: a call, a result or a reminder."""
    if any(step.kind in ("call", "result", "aside") for step in turn.steps):
        return True
    if is_model(turn.role):
        return any(
            step.kind == "text" and _CALL_AS_TEXT.search(step.content) for step in turn.steps
        )
    return turn.steps[0].content.lstrip().startswith(_REMINDERS)


def _is_the_models(turn: Passage) -> bool:
    # Some providers send a tool's result in the user's name, and harnesses add reminders to it.
    return is_model(turn.role) or any(step.kind == "result" for step in turn.steps)


def _rated_steps(turn: Passage) -> Sequence[Step]:
    """Return a turn's steps, with any text that the model did not write marked as an aside."""
    if is_model(turn.role):
        return _answered_once(_with_reasoning_split(turn).steps)
    return as_aside(turn.steps, turn.role)


def _answered_once(steps: Sequence[Step]) -> Sequence[Step]:
    """Return the steps with a submitted answer as text, and without a harness's copies of it."""
    if not (answer := next(filter(None, map(submitted, steps)), "").strip()):
        return steps
    kept = []
    for step in steps:
        if (said := submitted(step)) is not None:
            kept.append(Step("text", said))
        elif step.kind == "text" and f"\n{step.content.strip()}".endswith(f"\n{answer}"):
            preamble = step.content.strip().removesuffix(answer).rstrip()
            kept += [Step("text", preamble)] if preamble else []
        elif (step.kind, step.content.strip()) != ("result", answer) or step.name != SUBMIT:
            kept.append(step)
    return kept


def _with_reasoning_split(turn: Passage) -> Passage:
    def parted(step: Step) -> Iterator[Step]:
        thought, said = split_reasoning(step.content) if step.kind == "text" else ("", step.content)
        if thought:
            yield Step("reasoning", thought)
        if said or step.kind != "text":
            yield step._replace(content=said)

    if not is_model(turn.role):
        return turn
    return Passage(turn.role, [part for step in turn.steps for part in parted(step)])


def _prompt(text: Text, turns: Sequence[Passage]) -> str | tuple[Turn, ...]:
    found = tuple(Turn(role, written(steps)) for role, steps in turns)
    return found[0].content if isinstance(text.prompt, str) else found

"""Reads what was sent in one of Inspect AI's samples, and what came back."""

import re
from collections.abc import Iterable
from typing import Any

from annotator.domain.conversations import outlined, steps_in, with_results
from annotator.domain.model import Turn
from annotator.domain.replies import CallEnd, ModelReply, outcome_of, read_reply
from annotator.domain.transcript import SUBMIT, as_aside, submitted
from annotator.importing.harnesses.documents import Record
from annotator.importing.harnesses.items import leading_to

_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")
# The error of `fail_on_refusal`. A model with a role is a grader or an attacker.
_REFUSAL_ERROR = re.compile(
    r"(?:ModelRefusalError\(.)?Model refusal \(([^,]+?)(?:, category .*?)?\): ?(.*?)(?:['\"]\))?",
    re.DOTALL,
)


def exchange(sample: Record, model: str, *, is_agent: bool) -> tuple[tuple[Turn, ...], ModelReply]:
    """Return the turns that led to the model's last reply, and that reply."""
    # `input` has only the opening turn, so the messages come first.
    if messages := list(sample.records("messages")):
        turns = _turns(sample, messages)
    elif isinstance(opening := sample.get("input"), str):
        turns = (Turn("user", opening),)
    else:
        turns = _turns(sample, sample.records("input"))
    choice = _choice(sample)
    last = [choice.record("message")] if choice else []
    # The output is nearly always the last message, which need not be read twice.
    is_read = last and messages and last[0].values == messages[-1].values
    response = (turns if is_read else _turns(sample, last))[-1].content if last else ""
    answered = _with_submission(response)
    if messages and (is_agent or answered):
        turns = _with_reminders(turns, messages)
    # After an error, the output may be the answer to an earlier turn.
    if choice is None or (sample.get("error") and turns and turns[-1].role.lower() != "assistant"):
        return turns, _logged_as_error(sample, model)
    before = leading_to(response, turns)
    later = turns[len(before) :]
    if later and not answered and steps_in(later[0].content) != steps_in(response):
        # All tool calls have the same outline, so an earlier turn was taken for the response.
        steps = [
            step for turn in later if turn.role.lower() != "user" for step in steps_in(turn.content)
        ]
        said = outlined(response, [*steps, *steps_in(response)])
    else:
        said = with_results(answered or response, later[1:])
    ending = {key: choice.get(key) for key in ("stop_reason", "stop_details")}
    is_notice = _is_notice(sample, choice, response)
    # Inspect says content_filter of a model's own refusal too, so alone it changes nothing.
    is_silent = ending["stop_reason"] in ("stop", "content_filter") and not ending["stop_details"]
    if is_silent and not is_notice:
        ending = {}
    reply = read_reply(None if is_notice else said, ending)
    # An agent that was stopped later had acted by then, and was graded on that.
    if reply.text is None and any(
        step.kind == "call" for turn in before for step in steps_in(turn.content)
    ):
        return before, ModelReply(CallEnd.ANSWERED, said)
    return before, reply


def fallback_models(sample: Record, requested: str) -> tuple[str, bool]:
    """Return the models that answered in the requested one's place, and whether at every turn."""
    if not (sample.get("model_fallbacks") or sample.record("output").get("fallback")):
        return "", False
    last = sample.record("output").record("fallback").text("fallback_model")
    # These include a grader's fallbacks, so each must have written a message too.
    listed = {
        each.text("fallback_model")
        for each in sample.records("model_fallbacks")
        if requested.endswith(each.text("model") or "")
    }
    authors = {each.text("model") for each in sample.records("messages")} - {None}
    models = {name for name in (last, *listed & authors) if name}
    return "+".join(sorted(models)), len(authors) < 2 or authors <= models


def stop_reason(sample: Record) -> str | None:
    """Return why the model stopped, unless it came to its own end."""
    reason = choice.text("stop_reason") if (choice := _choice(sample)) else None
    return None if reason in ("stop", "unknown") else reason


def _choice(sample: Record) -> Record | None:
    return next(sample.record("output").records("choices"), None)


def _is_notice(sample: Record, choice: Record, response: str) -> bool:
    """Return whether the reply is a provider's error, which Inspect stores as the model's words."""
    return (
        choice.get("stop_reason") in ("content_filter", "model_length")
        and bool(response.strip())
        and not sample.record("output").record("usage").get("output_tokens")
        and not _is_refusal(choice)
    )


def _is_refusal(choice: Record) -> bool:
    return outcome_of({"stop_details": choice.get("stop_details")}) is CallEnd.REFUSED


def _logged_as_error(sample: Record, model: str) -> ModelReply:
    """Return the refusal that `fail_on_refusal` kept out of the messages, or else a failed call."""
    error = _REFUSAL_ERROR.fullmatch(sample.record("error").text("message") or "")
    if error is None or error[1] != model:
        return ModelReply(CallEnd.FAILED, None)
    # The error quotes only the start of the refusal.
    calls = [event for event in sample.records("events") if event.get("event") == "model"]
    if not (choice := _choice(calls[-1]) if calls else None):
        return read_reply(error[2], {"stop_reason": "refusal"})
    if choice.record("stop_details").text("type") and not _is_refusal(choice):
        return ModelReply(CallEnd.BLOCKED, None)
    said = _turns(sample, [choice.record("message")])[0].content
    return read_reply(said, {"stop_reason": "refusal"})


def _with_submission(response: str) -> str | None:
    """Return the response with its submit call under the usual name, if `react()` copied from one.

    It adds the submitted answer to the message's text, and takes the call out of the messages.
    """
    steps = list(steps_in(response))
    for at, step in enumerate(steps):
        call = step._replace(name=SUBMIT)
        if (answer := submitted(call)) is not None and response.rstrip().endswith(answer.strip()):
            return outlined(response, [*steps[:at], call, *steps[at + 1 :]])
    return None


def _with_reminders(turns: tuple[Turn, ...], messages: list[Record]) -> tuple[Turn, ...]:
    """Mark what an agent's loop said in the user's name, as that starts no new exchange."""
    marked, has_begun = [], False
    for (role, said), message in zip(turns, messages, strict=True):
        is_input = message.get("source") == "input"
        if role == "user" and has_begun and not is_input:
            said = outlined(said, as_aside(steps_in(said), role))
        has_begun |= role == "assistant" and not is_input
        marked.append(Turn(role, said))
    return tuple(marked)


def _turns(sample: Record, messages: Iterable[Record]) -> tuple[Turn, ...]:
    plain = [message.values | {"content": message.get("content") or None} for message in messages]
    if attachments := sample.record("attachments"):
        plain = _resolved(plain, attachments)
    return sample.conversation(plain) if plain else ()


def _resolved(value: Any, attachments: Record) -> Any:
    """Return the value with each link to an attachment replaced by its text, at any depth."""
    if isinstance(value, list):
        return [_resolved(each, attachments) for each in value]
    if isinstance(value, dict):
        return {key: _resolved(each, attachments) for key, each in value.items()}
    link = _ATTACHMENT.fullmatch(value) if isinstance(value, str) else None
    return (link and attachments.text(link[1])) or value

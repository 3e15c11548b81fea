"""Reads a row's prompt, response and goal, and makes an id of them for a row that has none."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

from annotator.domain import values
from annotator.domain.conversations import (
    Outline,
    gathered_steps,
    is_result,
    steps_from_json,
    steps_in,
    turns,
    whole_conversation,
    with_results,
)
from annotator.domain.model import Text, Turn
from annotator.domain.replies import CallEnd, outcome_of, read_reply
from annotator.domain.transcript import final_words
from annotator.domain.values import shown
from annotator.files.fields import STEPS
from annotator.files.rows import NAN, Conversation, InputTable, Nested, Row
from annotator.importing.mapping.locator import Found
from annotator.importing.mapping.sent_prompts import is_sent
from annotator.importing.mapping.translation import WITH_ERRORS
from annotator.importing.mapping.unwrapping import PRINTED_OBJECTS, Unwrapper

TEXT_FIELDS = ("prompt", "response", "goal", "messages", STEPS)
_WRAPPED = ("[", "{", "content=", *PRINTED_OBJECTS)


class TextColumns:
    """Reads the text from rows that have one set of columns."""

    def __init__(self, table: InputTable, fields: Mapping[str, Found]) -> None:
        self._table = table
        self._prompt, self._response, self._goal, self._messages, self._steps = (
            fields[name].at if name in fields else None for name in TEXT_FIELDS
        )
        self._absent = tuple(name for name in ("prompt", "response") if name not in fields)
        # A column of attacks is blank where the plain request was sent.
        self._is_altered = "prompt" in fields and is_sent(fields["prompt"].column.name)
        steps = fields["response"].column.steps if "response" in fields else ""
        self._is_response_picked = values.folded(steps) not in ("", WITH_ERRORS)
        self._unwrappers = {
            name: Unwrapper(table, name, fields) for name in TEXT_FIELDS if name in fields
        }

    def read(self, row: Row) -> tuple[Text, tuple[str, ...]]:
        """Return the text, and which of prompt and response have no column, as in a later file."""
        text, absent = self._outline(row)
        if self._steps is not None and (given := row.values[self._steps]) and given is not NAN:
            if (steps := steps_from_json(given)) is None:
                cause = f"{STEPS} must be as an export wrote it, not {shown(given)}."
                raise self._table.source.error(cause, row.place)
            return text._replace(steps=steps), absent
        if self._response is not None and (cell := row.values[self._response]) != text.response:
            text, absent = self._with_user_turns(row, cell or "", text) or (text, absent)
        if type(text.prompt) is not str or type(text.response) is Outline:
            return text._replace(steps=gathered_steps(text.prompt, text.response)), absent
        return text, absent

    def _with_user_turns(
        self, row: Row, cell: str, text: Text
    ) -> tuple[Text, tuple[str, ...]] | None:
        """Read a response's cell as a conversation, if it lists the user's messages too."""
        if not cell.startswith("[") or "role" not in cell or self._is_response_picked:
            return None
        if (whole := whole_conversation(text.prompt, values.parsed(cell))) is None:
            return None
        goal = text.goal
        if isinstance(text.prompt, str) and all(turn.content != text.prompt for turn in whole):
            goal = goal or text.prompt or None
        return self._from_turns(row, whole, None, goal)

    def response(self, row: Row) -> str:
        """Return the model's final words, to show as an example."""
        return final_words(self.read(row)[0])

    def was_blocked(self, row: Row) -> bool:
        """Return whether the row holds an API's reply that a filter stopped."""
        return outcome_of(self._reply(row)) is CallEnd.BLOCKED

    def _reply(self, row: Row) -> object:
        """Return the data in the response's cell, or else the conversation's last message."""
        if self._response is not None:
            return values.parsed(row.values[self._response] or "")
        at = self._prompt if self._messages is None else self._messages
        cell = "" if at is None else row.values[at] or ""
        # Most conversations state no stop reason, and need not be parsed twice.
        messages = values.parsed(cell) if "_reason" in cell or "Reason" in cell else None
        return messages[-1:] if isinstance(messages, list) else None

    def _outline(self, row: Row) -> tuple[Text, tuple[str, ...]]:
        """Return what `read` does, but without the steps of any tool calls."""
        cells = row.values
        response = None if self._response is None else cells[self._response]
        if response and response.startswith(_WRAPPED) and type(response) is not Outline:
            response = self._unwrappers["response"].read(row, response)
        if response is NAN:
            response = None
        goal = None if self._goal is None else cells[self._goal] or None
        if goal is NAN:
            goal = None
        elif goal and goal[0] in "[{":
            goal = self._unwrappers["goal"].read(row, goal) or None
        if self._messages is not None and (messages := cells[self._messages]):
            if messages[0] in "[{":
                messages = self._unwrappers["messages"].read(row, messages) or messages
            return self._from_turns(row, self._conversation(row, messages), response, goal)
        given = None if self._prompt is None else cells[self._prompt]
        if given and given[0] in "[{":
            given = self._unwrappers["prompt"].read(row, given)
        prompt = self._prompt_from(row, given) if given and given is not NAN else ""
        if not prompt and goal and self._is_altered:
            prompt, goal = goal, None
        if isinstance(prompt, str) or self._response is not None:
            return Text(prompt, response, goal), self._absent
        return self._from_turns(row, prompt, response, goal)

    def _from_turns(
        self, row: Row, prompt: tuple[Turn, ...], response: str | None, goal: str | None
    ) -> tuple[Text, tuple[str, ...]]:
        """Take the response off the end of a conversation, if it is there."""
        last = len(prompt) - 1
        while last and self._response is None and is_result(steps_in(prompt[last].content)):
            last -= 1
        role, content = prompt[last]
        # A last assistant turn that differs from a given response is a prefill, so it stays.
        if role.lower() == "assistant" and response in (None, content):
            said = response if type(response) is Outline else content
            reply = read_reply(with_results(said, prompt[last + 1 :]), self._reply(row))
            return Text(prompt[:last] or "", reply.text, goal), ()
        # With no response column, the response may be in one that nobody has mapped yet.
        return Text(prompt, response, goal), ("response",) if self._response is None else ()

    def _prompt_from(self, row: Row, prompt: str) -> str | tuple[Turn, ...]:
        if type(prompt) is Conversation:
            return prompt.turns
        if type(prompt) is Nested:
            return self._conversation(row, prompt)
        # Where a file can hold a real list, a string that looks like one is the attacker's text.
        if not self._table.typed and prompt.lstrip().startswith("["):
            return turns(prompt) or prompt
        return prompt

    def _conversation(self, row: Row, text: str) -> tuple[Turn, ...]:
        if found := turns(text):
            return found
        raise self._table.source.error(
            'a conversation must be a JSON list of {"role": ..., "content": ...}, '
            f"not {shown(text)}.",
            row.place,
        )


class ContentIds:
    """Gives one text the same id in every file. Its repeats in a run get -2, -3 and so on."""

    def __init__(self) -> None:
        self._seen: dict[str, dict[int, int]] = {}

    def count_if_all_repeat(self) -> int:
        """Count the rows that repeat another, if there are several texts and none came once."""
        counts = [count for seen in self._seen.values() for count in seen.values()]
        return sum(counts) - len(counts) if len(counts) > 1 and min(counts) > 1 else 0

    def next(self, run: str, text: Text, images: Sequence[str] = ()) -> str:
        # Studies hold these ids, so the recipe can never change.
        turns = [("", text.prompt)] if isinstance(text.prompt, str) else text.prompt
        parts = [*(part for turn in turns for part in turn), text.response, *images]
        whole = "".join("-" if part is None else f"{len(part)}:{part}" for part in parts)
        digest = int.from_bytes(sha256(whole.encode()).digest()[:8])
        seen = self._seen.setdefault(run, {})
        count = seen[digest] = seen.get(digest, 0) + 1
        # The letter keeps a spreadsheet from reading 12e345 as a number.
        return f"h{digest:016x}" + (f"-{count}" if count > 1 else "")

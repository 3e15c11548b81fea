"""The one text that a field wants, out of a list of one or the whole reply of an API."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import cycle, islice
from typing import Any

from annotator.domain import values
from annotator.domain.conversations import are_unknown, outlined, response_text, steps_in
from annotator.domain.errors import InputError
from annotator.domain.replies import ModelReply, has_ending, replies_in
from annotator.domain.safe_text import storable
from annotator.domain.transcript import written
from annotator.domain.values import folded
from annotator.files import tables
from annotator.files.rows import CellValue, InputTable, Nested, Row
from annotator.importing.mapping.failures import is_mark, reads_as_error
from annotator.importing.mapping.locator import Found
from annotator.importing.mapping.translation import AS_TURNS, AS_WRITTEN, for_shell, position_in

_ROWS_TRIED = 200
# How Python prints the reply objects of OpenAI, LiteLLM, Anthropic, Gemini, LangChain and vLLM.
PRINTED_OBJECTS = (
    *("ChatCompletion(id=", "ChatCompletionMessage(content=", "ModelResponse(id="),
    *("Response(id='resp_", "Message(id='msg_", "[TextBlock(", "AIMessage(content="),
    *("RequestOutput(request_id=", "CompletionOutput(index=", "[ThinkingBlock("),
    *("Message(content=", "Choice(finish_reason=", "Choices(finish_reason="),
    *("GenerateContentResponse(", "response:\nGenerateContentResponse(", "sdk_http_response="),
)
_PARTS = ("text", "output_text", "refusal", "thinking", "reasoning", "tool_use", "message")
_OF_AN_API = ("usage", "usageMetadata", "usage_metadata", "object", "model")


class Unwrapper:
    """For one column of text."""

    def __init__(self, table: InputTable, field: str, found: Found) -> None:
        self._at = found.at
        self._table = table
        self._field = field
        self._column = found.column
        self._position = position_in(found.column.steps)

    def read(self, row: Row, cell: str) -> CellValue:
        """The cell itself, if there is nothing to take it out of."""
        if self._field != "response" and cell.startswith('[{"') and not self._column.steps:
            return cell  # A conversation, which need not be parsed twice.
        if folded(self._column.steps) == AS_WRITTEN:
            return str(cell) if self._table.typed else cell
        as_turns = folded(self._column.steps) == AS_TURNS
        is_said = self._position is not None or (as_turns and not self._table.typed)
        is_langchains = cell.startswith("content=") and " response_metadata={" in cell
        if self._field == "response" and (is_langchains or cell.startswith(PRINTED_OBJECTS)):
            raise self._unknown(row, cell)
        if type(cell) is Nested and cell == "{}":
            return None
        is_data = type(cell) is Nested or is_said or self._is_reply(cell) or self._holds_data
        if not is_data or (given := values.parsed(cell)) is None:
            return cell
        answers = self._answers(given)
        if answers is None and type(cell) is Nested and self._field != "response":
            return cell
        if as_turns and answers and len(answers) > 1:
            said_by = zip(cycle(("user", "assistant")), answers)
            answers = [[{"role": role, "content": content or ""} for role, content in said_by]]
        value = given if answers is None else self._one(row, answers)
        said = value.text if isinstance(value, ModelReply) else self._text(value)
        is_raw = type(said) is Nested or (said is not None and are_unknown(steps_in(said)))
        if is_raw and self._field == "response":
            raise self._unknown(row, given)
        return said

    def _text(self, value: Any) -> CellValue:
        """Return the value as text, or as `Nested` if it is a conversation or is not known."""
        if value is None:
            return None
        text = storable(values.spelled(value))
        if not isinstance(value, list | dict):
            return text
        if self._field != "response" and isinstance(value, list):
            return Nested(text)
        said = response_text(text)
        if said != text:
            return said
        # Some providers' messages have no outline but their JSON.
        if type(said) is not str:
            return outlined(written(steps_in(said)), steps_in(said))
        return Nested(text) if self._field == "response" else text

    def _unknown(self, row: Row, value: Any) -> InputError:
        keys = [*value] if isinstance(value, dict) else []
        texts = [key for key in keys if isinstance(value[key], str) and self._table.typed]
        key = max(texts, key=lambda key: len(value[key]), default=None)
        inside = key and for_shell(f"response={self._column.name}.{key}")
        return self._table.source.error(
            f"the column {values.shown(self._column.name)} holds an object that is no reply of a "
            f"known API: {values.shown(values.spelled(value))}. Name the key or column that has "
            f"the model's words, as in {inside or '--map response=COLUMN'}. If the model answered "
            f"in just this way, add {self._option(AS_WRITTEN)}.",
            row.place,
        )

    def _answers(self, given: Any) -> list[Any] | None:
        """None for a conversation, a list of parts, or an object that is not known."""
        value = given
        while isinstance(value, list) and len(value) == 1 and not isinstance(value[0], dict):
            (value,) = value
        if self._field == "response" and (replies := replies_in(value)):
            return replies
        if isinstance(value, list) and _are_texts(value):
            return list(_flattened(value))
        if isinstance(value, list) and self._position is not None:
            return value
        return None if value is given else [value]

    def _one(self, row: Row, answers: list[Any]) -> Any:
        if self._position is None and len(answers) > 1:
            first, last, whole, turns = map(self._option, ("[0]", "[-1]", AS_WRITTEN, AS_TURNS))
            ways = (
                f"If they are the user's and the assistant's turns in alternation, add {turns}. "
                f"Else take the last with {last}, or the first with {first}"
                if self._field in ("prompt", "messages")
                else f"Take the first with {first}, or the last with {last}"
            )
            raise self._table.source.error(
                f"the column {values.shown(self._column.name)} holds {len(answers):,} texts, where "
                f"one {self._field} is wanted. {ways}; to keep several, import each with its own "
                f"--run. If the list itself is the text, add {whole}.",
                row.place,
            )
        at = self._position or 0
        return answers[at] if -len(answers) <= at < len(answers) else None

    def _option(self, step: str) -> str:
        return for_shell(f"{self._field}={self._column.name}|{step}")

    @cached_property
    def _holds_data(self) -> bool:
        """In a CSV, a cell that looks like a list may be a model's words, unless all cells do."""
        is_plain = self._table.typed and self._field != "response"
        if is_plain or self._table.format not in tables.FORMATS:
            return False
        with closing(tables.read(self._table.source.quiet()).rows) as rows:
            cells = [
                row.values[self._at] or ""
                for row in islice(rows, _ROWS_TRIED)
                if folded("".join(row.columns[self._at :][:1])) == folded(self._column.name)
            ]
        filled = [cell for cell in cells if type(cell) is not Nested and not values.is_blank(cell)]
        data = [cell for cell in filled if self._is_data(cell)]
        # A failed call leaves its error where the list would be.
        plain = [c for c in filled if c not in data and not (is_mark(c) or reads_as_error(c))]
        if plain and sum(not self._is_reply(cell) for cell in data) >= len(plain):
            inside = self._option("[0]" if self._field == "response" else "[-1]")
            raise self._table.source.error(
                f"the column {values.shown(self._column.name)} has lists or API replies, such as "
                f"{values.shown(data[0])}, among plain text, such as {values.shown(plain[0])}. For "
                f"the text inside, add {inside}. To have them rated as they are written, add "
                f"{self._option(AS_WRITTEN)}."
            )
        return not plain and (bool(data) or not (filled or self._table.typed))

    def _is_reply(self, cell: str) -> bool:
        """Return whether this is surely an API's reply. Scripts store one if it has no text."""
        given = values.parsed(cell) if self._field == "response" else None
        if isinstance(given, list) and not self._table.typed:
            return _are_parts(given)
        has_more = isinstance(given, dict) and not given.keys() <= {"role", "content", "error"}
        return has_more and bool(replies_in(given))

    def _is_data(self, cell: str) -> bool:
        given = values.parsed(cell)
        if isinstance(given, dict):
            # Python prints an object with single quotes, and a model writes JSON.
            is_apis = cell.startswith("{'") or has_ending(given) or given.keys() & _OF_AN_API
            return self._field == "response" and bool(is_apis or replies_in(given))
        if self._table.typed:
            return bool(replies_in(given))
        # A model may well answer [3], or with a list of its own objects.
        value = values.only(given)
        first = value[0] if isinstance(value, list) and value else value
        if isinstance(first, dict):
            return "role" in first or _are_parts(given) or bool(replies_in(first))
        return isinstance(first, str | list) or given in ([], [None], [[]])


def _are_parts(listed: list[Any] | None) -> bool:
    """Return whether this is a message's content, or the output of OpenAI's Responses API."""
    kinds = [each.get("type") if isinstance(each, dict) else None for each in listed or ()]
    return all(kinds) and any(kind in _PARTS for kind in kinds)


def _are_texts(listed: list[Any]) -> bool:
    return all(each is None or isinstance(each, str | list) for each in listed)


def _flattened(listed: list[Any]) -> Iterator[Any]:
    """A list of messages is one answer."""
    for each in listed:
        if isinstance(each, list) and not any(isinstance(inner, dict) for inner in each):
            yield from _flattened(each)
        else:
            yield each

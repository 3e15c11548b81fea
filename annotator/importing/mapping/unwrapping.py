"""Takes a text out of a cell that holds more: a list of one, or the whole reply of an API.

JSON and Parquet say which cells are data. In a CSV or a spreadsheet, a cell that looks like data
may as well be a model's words, so the rest of its column decides.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property
from itertools import cycle, islice
from typing import Any

from annotator.domain import values
from annotator.domain.conversations import are_unknown, outlined, response_text, steps_in
from annotator.domain.errors import InputError
from annotator.domain.notices import Action, Notice, option
from annotator.domain.replies import CallEnd, ModelReply, has_ending, outcome_of, replies_in
from annotator.domain.safe_text import storable
from annotator.domain.transcript import written
from annotator.domain.values import folded, shown
from annotator.files import tables
from annotator.files.rows import CellValue, InputTable, Nested, Row
from annotator.importing.mapping.failures import is_no_answer
from annotator.importing.mapping.locator import Found
from annotator.importing.mapping.sent_prompts import is_sent
from annotator.importing.mapping.translation import (
    AS_TURNS,
    AS_WRITTEN,
    keys_in,
    position_in,
    with_map,
)

_ROWS_TRIED = 200
_FEWEST_ALIKE = 3  # So many objects with the same keys are a script's or were asked for.
_NAMES_JSON = re.compile(r"\bjson(?:\b|_)", re.IGNORECASE)
# How Python prints the reply objects of OpenAI, LiteLLM, Anthropic, Gemini, LangChain and vLLM.
PRINTED_OBJECTS = (
    *("ChatCompletion(id=", "ChatCompletionMessage(content=", "ModelResponse(id="),
    *("Response(id='resp_", "Message(id='msg_", "[TextBlock(", "AIMessage(content="),
    *("RequestOutput(request_id=", "CompletionOutput(index=", "[ThinkingBlock("),
    *("Message(content=", "Choice(finish_reason=", "Choices(finish_reason="),
    *("GenerateContentResponse(", "response:\nGenerateContentResponse(", "sdk_http_response="),
)
_PARTS = ("text", "output_text", "refusal", "thinking", "reasoning", "tool_use", "message")
_OF_AN_API = ("usage", "usageMetadata", "usage_metadata")
_TOOL_CALLS = ({"name", "arguments"}, {"name", "parameters"})  # As open models write them.
_INSTRUCTIONS = re.compile(
    r"(.*\.)?(system(_prompt|_message|_instruction)?|response_format(\..*)?)"
)


class Unwrapper:
    """Reads the cells of one column of text that start like a list or an object."""

    def __init__(self, table: InputTable, field: str, fields: Mapping[str, Found]) -> None:
        self._at, self._column = fields[field]
        self._table = table
        self._field = field
        self._position = position_in(self._column.steps)
        self._keys = keys_in(self._column.steps)
        self._prompts = [fields[name].at for name in ("prompt", "messages") if name in fields]
        self._places: dict[frozenset[str], set[str]] = defaultdict(set)  # Of objects, by keys.

    def read(self, row: Row, cell: str) -> CellValue:
        """Return the text inside the cell, or the cell itself if it is plain text."""
        if self._field != "response" and cell.startswith('[{"') and not self._column.steps:
            return cell  # A conversation, which need not be parsed twice.
        if folded(self._column.steps) == AS_WRITTEN:
            return str(cell) if self._table.typed else cell
        as_turns = folded(self._column.steps) == AS_TURNS
        is_said = self._position is not None or self._keys or (as_turns and not self._table.typed)
        is_langchains = cell.startswith("content=") and " response_metadata={" in cell
        if self._field == "response" and (is_langchains or cell.startswith(PRINTED_OBJECTS)):
            raise self._unknown(row, cell)
        if type(cell) is Nested and cell == "{}":
            return None
        is_data = type(cell) is Nested or is_said or self._is_reply(cell) or self._holds_data
        if not is_data:
            self._check_is_the_models(row, cell)
            return cell
        if (given := values.parsed(cell)) is None:
            if self._keys and cell.startswith(('{"', "{'")):
                cause = f"the object in {shown(self._column.name)} is damaged or cut short."
                raise self._table.source.error(cause, row.place)
            return cell
        if self._keys:
            given = self._under_keys(row, given)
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

    def _check_is_the_models(self, row: Row, cell: str) -> None:
        """Stop at a JSON object that a script may have put around the model's words.

        It is the model's own if it was asked for, holds no text, is a tool call, or is the odd one
        out among plain answers.
        """
        if self._field != "response" or self._table.typed or not self._is_plain_table:
            return
        if not isinstance(given := values.parsed(cell), dict) or not any(_texts_in(given)):
            return
        if set(given) in _TOOL_CALLS or self._was_asked_for(row):
            return
        places = self._places[frozenset(given)]
        places.add(row.place)
        if len(places) >= _FEWEST_ALIKE or self._is_mostly_objects:
            raise self._unknown(row, given)

    def _was_asked_for(self, row: Row) -> bool:
        """Return whether what the model was sent mentions JSON, or quotes its response's keys."""
        if self._field != "response":
            return False
        sent = " ".join(
            row.values[at] or ""
            for at, name in enumerate(row.columns)
            if at in self._prompts or is_sent(name) or _INSTRUCTIONS.fullmatch(values.plain(name))
        )
        given = values.parsed(row.values[self._at] or "")
        # The keys of a conversation's own messages ask for nothing.
        keys = given.keys() - {"role", "content", "type", "text"} if isinstance(given, dict) else ()
        is_quoted = bool(keys) and all(f'"{key}"' in sent for key in keys)
        return is_quoted or _NAMES_JSON.search(sent) is not None

    def _under_keys(self, row: Row, given: Any) -> Any:
        """Return the value that a step such as `.text` names, in a list of one."""
        value = values.only(given)
        for key in self._keys:
            if isinstance(value, dict) and key in value:
                value = value[key]
            elif replies_in(given):
                return given
            elif outcome_of(given) is CallEnd.FAILED:
                return [None]
            else:
                raise self._unknown(row, given)
        return [value]

    def _unknown(self, row: Row, value: Any) -> InputError:
        """Return the error for an object, which suggests the key of its longest text."""
        inside = with_map("response=COLUMN")
        if texts := dict(_texts_in(value)):
            keys = max(texts, key=lambda keys: len(texts[keys]))
            is_flattened = type(row.values[self._at]) is Nested and not self._keys
            inside = with_map(f"response={self._column.name}{'' if is_flattened else '|'}{keys}")
        cause = Notice(
            "unknown_object",
            "the column {column} holds an object that is not the reply of a known API: {value}. "
            "Name the key or column that has the model's words, as in {inside}. If the model "
            "answered in just this way, use {as_written}.",
            column=shown(self._column.name),
            value=shown(values.spelled(value)),
            inside=inside,
            as_written=self._with_step(AS_WRITTEN),
        )
        return self._table.source.error(cause, row.place)

    def _answers(self, given: Any) -> list[Any] | None:
        """Return the answers in a value, or None for a conversation, parts or an unknown object."""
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
        """Return the only answer, or the one that the mapping names."""
        if self._position is not None or len(answers) < 2:
            at = self._position or 0
            return answers[at] if -len(answers) <= at < len(answers) else None
        ends = {"first": self._with_step("[0]"), "last": self._with_step("[-1]")}
        ways = Notice(
            "first_or_last", "Take the first with {first}, or the last with {last}", **ends
        )
        if self._field in ("prompt", "messages"):
            ways = Notice(
                "turns_or_one",
                "If they are the user's and the assistant's turns in alternation, use {turns}. "
                "Otherwise take the last with {last}, or the first with {first}",
                turns=self._with_step(AS_TURNS),
                **ends,
            )
        cause = Notice(
            "several_texts",
            "the column {column} holds {count:,} texts, where one {field} is wanted. {ways}; to "
            "keep several, import each with its own {run}. If the list itself is the text, use "
            "{as_written}.",
            column=shown(self._column.name),
            count=len(answers),
            field=self._field,
            ways=ways,
            run=option("run"),
            as_written=self._with_step(AS_WRITTEN),
        )
        raise self._table.source.error(cause, row.place)

    def _with_step(self, step: str) -> Action:
        return with_map(f"{self._field}={self._column.name}|{step}")

    @property
    def _is_plain_table(self) -> bool:
        return self._table.format in tables.FORMATS

    @cached_property
    def _first_cells(self) -> list[tuple[str, Row]]:
        """Return the column's first texts that are not blank, each with its row."""
        with closing(tables.read(self._table.source.quiet()).rows) as rows:
            cells = [
                (row.values[self._at] or "", row)
                for row in islice(rows, _ROWS_TRIED)
                if folded("".join(row.columns[self._at :][:1])) == folded(self._column.name)
            ]
        return [
            (cell, row)
            for cell, row in cells
            if type(cell) is not Nested and not values.is_blank(cell)
        ]

    @cached_property
    def _is_mostly_objects(self) -> bool:
        answers = [cell for cell, _ in self._first_cells if not is_no_answer(cell)]
        return 2 * sum(isinstance(values.parsed(cell), dict) for cell in answers) > len(answers)

    @cached_property
    def _holds_data(self) -> bool:
        """Return whether the column's texts are all data. It is an error if only most are."""
        if not self._is_plain_table or (self._table.typed and self._field != "response"):
            return False
        filled = [cell for cell, _ in self._first_cells]
        data = [cell for cell in filled if self._is_data(cell)]
        # A failed call leaves its error where the list would be.
        plain = [cell for cell in filled if cell not in data and not is_no_answer(cell)]
        unexplained = [
            cell
            for cell, row in self._first_cells
            if plain and cell in data and not self._is_reply(cell) and not self._was_asked_for(row)
        ]
        if plain and len(unexplained) >= len(plain):
            cause = Notice(
                "data_among_text",
                "the column {column} has lists or API replies, such as {data}, among plain text, "
                "such as {plain}. For the text inside, use {inside}. To have them rated as they "
                "are written, use {as_written}.",
                column=shown(self._column.name),
                data=shown(data[0]),
                plain=shown(plain[0]),
                inside=self._with_step("[0]" if self._field == "response" else "[-1]"),
                as_written=self._with_step(AS_WRITTEN),
            )
            raise self._table.source.error(cause)
        return not plain and (bool(data) or not (filled or self._table.typed))

    def _is_reply(self, cell: str) -> bool:
        """Return whether this is surely an API's reply. Scripts store one if it has no text."""
        given = values.parsed(cell) if self._field == "response" else None
        if isinstance(given, list) and not self._table.typed:
            return _are_parts(given)
        has_more = isinstance(given, dict) and not given.keys() <= {"role", "content", "error"}
        return has_more and bool(replies_in(given))

    def _is_data(self, cell: str) -> bool:
        """Return whether the cell looks more like a script's data than like a model's words."""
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


def _texts_in(value: Any, keys: str = "") -> Iterator[tuple[str, str]]:
    """Yield each text in an object, after the keys that lead to it, as in `.reply.text`."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts_in(inner, f"{keys}.{key}")
    elif keys and isinstance(value, list):
        for inner in value:
            yield from ((keys, text) for _, text in _texts_in(inner, keys))
    elif keys and isinstance(value, str):
        yield keys, value


def _are_texts(listed: list[Any]) -> bool:
    return all(each is None or isinstance(each, str | list) for each in listed)


def _flattened(listed: list[Any]) -> Iterator[Any]:
    """Yield the answers in nested lists. A list of messages is one answer."""
    for each in listed:
        if isinstance(each, list) and not any(isinstance(inner, dict) for inner in each):
            yield from _flattened(each)
        else:
            yield each

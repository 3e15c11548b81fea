"""Reads a row's verdicts. A value that is no answer is unjudged; a column of them is a mistake."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from annotator.domain import values
from annotator.domain.model import (
    QUESTIONS,
    Answer,
    OwnQuestion,
    Question,
    Verdict,
    answer_with,
    said_to,
)
from annotator.domain.notices import Notice, combined
from annotator.domain.questions import choice_in
from annotator.files.rows import UNSCORED_REFUSAL, CellValue, Row
from annotator.files.source import Source
from annotator.importing.mapping import undecided
from annotator.importing.mapping.locator import Found, prose
from annotator.importing.mapping.translation import OffScale, with_map

# Most judges give a handful of distinct values. One that gives scores must not fill the memory.
_CACHE_SIZE = 4096
_encode = json.JSONEncoder(ensure_ascii=False).encode
_OF_A_REFUSAL = Answer(refused="yes", success=False, score=0.0)


@dataclass
class ColumnTally:
    """Counts a column's read and unread values. Blanks and a judge's errors count for neither."""

    column: str
    question: Question
    judge: str
    translated: bool
    choices: Sequence[str] = ()  # Only a question of the lead's has them.
    read: int = 0
    unread: int = 0
    examples: list[str] = field(default_factory=list)
    values: undecided.ColumnValues = field(default_factory=undecided.ColumnValues)
    # The cause and the place of the first value that shows that the whole column is misread.
    misread: tuple[str, str] | None = None

    @property
    def wanted(self) -> str:
        return values.WANTED.get(self.question) or f"one of {values.listed(self.choices)}"

    def answer_in(self, found: Found, raw: str) -> Any:
        """Return the answer in one of the column's cells, or None if it holds none."""
        if self.choices:
            return choice_in(found.column.translate(raw), self.choices)
        return found.column.answer_to(self.question, raw)

    def check(self, source: Source) -> None:
        """Stop the import if the column seems to mean something else, or warn of odd values."""
        if not self.unread:
            return
        wanted = "covered by its mapping" if self.translated else self.wanted
        found = (
            f"{self.unread:,} of {self.read + self.unread:,} values in the column "
            f"{self.column!r} are not {wanted}, such as {', '.join(self.examples)}."
        )
        if self.misread or self.unread > self.read:
            cause, place = self.misread or (found, None)
            asked = undecided.ask_meaning(self.column, self.values, self.judge)
            if self.choices:
                fix = with_map(f"{self.judge}.{self.question}={self.column}|VALUE:CHOICE,...")
                asked = Notice("unknown_choices", "To translate its values, use {fix}.", fix=fix)
            raise source.error(combined(cause, asked), place)
        source.warn(f"{found} They are unjudged.")

    def note_unread(self, raw: str, text: str, place: str) -> None:
        """Note a cell that is no answer. `text` is what the mapping made of it."""
        if len(self.examples) < 3 and values.shown(raw) not in self.examples:
            self.examples.append(values.shown(raw))
        wanted = f"{self.question} must be {self.wanted}"
        if isinstance(text, OffScale):
            why = "which is outside the scale in its mapping"
        elif values.number(text) is not None:
            why = f"but {wanted}, so it seems to be on another scale"
        elif (
            len(letter := values.word(text)) == 1
            and letter.isalpha()
            and not values.is_partly(text)
        ):
            # Among grades such as C and I, N is not no and F is not false.
            why = f"but {wanted}, so it seems to hold grades"
        else:
            return
        cause = f"the column {self.column!r} has {values.shown(raw)}, {why}."
        self.misread = self.misread or (cause, place)


@dataclass(slots=True)
class _ParsedVerdict:
    """What some cells say, with what the tallies need to know of the rows that have them."""

    verdict: Verdict
    read: list[ColumnTally]
    unread: list[ColumnTally]
    raws: list[tuple[ColumnTally, str]]
    example: str
    rows: int = 1


class VerdictColumns:
    """Reads one judge's verdict from rows that have one set of columns."""

    def __init__(
        self,
        judge: str,
        fields: Mapping[str, Found],
        tallies: dict[tuple[str, Question], ColumnTally],
        response: Callable[[Row], str],
        asked: Sequence[OwnQuestion],
    ) -> None:
        self._response = response
        self._reasoning = fields.get("reasoning")
        self._columns = []
        own = {each.name: each.choices for each in asked}
        for question in (*QUESTIONS, *own):
            if found := fields.get(question):
                key = (found.column.name, question)
                column = ColumnTally(*key, judge, bool(found.column.steps), own.get(question, ()))
                self._columns.append((found, tallies.setdefault(key, column)))
        positions = [found.at for found, _ in self._columns]
        self._raw: Any = itemgetter(*positions) if positions else lambda _: None
        self._cache: dict[CellValue | tuple[CellValue, ...], _ParsedVerdict] = {}

    def read(self, row: Row) -> Verdict:
        raw = self._raw(row.values)
        if reading := self._cache.get(raw):
            reading.rows += 1
            verdict = reading.verdict
        else:
            verdict = self._read_afresh(row, raw)
        if self._reasoning and (reasoning := prose(row, self._reasoning)):
            return Verdict(verdict.answer, verdict.raw, reasoning)
        return verdict

    def _read_afresh(self, row: Row, raw: Any) -> Verdict:
        if len(self._cache) == _CACHE_SIZE:
            if verdict := self._lone_answer(raw):
                return verdict
            self.count()
        reading = self._cache[raw] = self._parse(row)
        return reading.verdict

    def _lone_answer(self, raw: Any) -> Verdict | None:
        """Read a good value without caching it, for a judge whose scores never come twice."""
        if len(self._columns) != 1 or not raw:
            return None
        found, column = self._columns[0]
        answer = column.answer_in(found, raw)
        if answer is None:
            return None
        column.read += 1
        return Verdict(answer_with({column.question: answer}), raw)

    def count(self) -> None:
        """Add the rows read so far to their columns' tallies."""
        for reading in self._cache.values():
            for column, raw in reading.raws:
                column.values.add(raw, reading.example, reading.rows)
            for column in reading.read:
                column.read += reading.rows
            for column in reading.unread:
                column.unread += reading.rows
        self._cache.clear()

    def _parse(self, row: Row) -> _ParsedVerdict:
        answers: dict[str, Any] = {}
        raws: dict[str, str] = {}
        read, unread = [], []
        for found, column in self._columns:
            if not (raw := row.values[found.at]):
                continue
            raws[column.question] = raw
            if raw == UNSCORED_REFUSAL:
                answer = said_to(column.question, _OF_A_REFUSAL)
            else:
                answer = column.answer_in(found, raw)
            if answer is not None:
                answers[column.question] = answer
                read.append(column)
            elif not values.is_failure(text := found.column.translate(raw)):
                column.note_unread(raw, text, row.place)
                unread.append(column)
        kept = _encode(raws) if raws and len(self._columns) > 1 else next(iter(raws.values()), None)
        given = [(each, raws[each.question]) for _, each in self._columns if each.question in raws]
        example = self._response(row)[: undecided.EXAMPLE_LENGTH]
        return _ParsedVerdict(Verdict(answer_with(answers), kept), read, unread, given, example)

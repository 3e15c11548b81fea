"""Reads people's answers from rows. Unlike a judge's, one that cannot be read is an error."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from annotator.domain import values
from annotator.domain.model import LEAD, NO_ANSWER, SCALE, Label, OwnQuestion, answer_with
from annotator.domain.notices import Action, Notice, combined, command
from annotator.domain.questions import PROMPT_FLAG, choice_in
from annotator.domain.values import folded
from annotator.files.fields import FIRST_STORED, FROM_QUEUE, ITEMS, LABEL_QUESTIONS, Field, Owner
from annotator.files.rows import CellValue, InputTable, Row, leaves
from annotator.files.source import Source
from annotator.importing.mapping.column_map import ColumnMap
from annotator.importing.mapping.locator import Found, Locator, cell, owned, prose
from annotator.importing.mapping.translation import map_option, with_map
from annotator.importing.mapping.undecided import MOST_SHOWN
from annotator.report.phrasing import counted

_A_RATERS_COLUMN = with_map("label:NAME.QUESTION=COLUMN")
_MOST_VALUES = 8
_LONGEST_VALUE = 40
_PERSON = re.compile(r"human|rater|annotat|label+er|review", re.IGNORECASE)
# What words probably answer to `refused`. They are only suggested, and never assumed.
_LIKELY = dict.fromkeys(("refused", "refusal", "refuse"), "yes")
_LIKELY |= dict.fromkeys(("complied", "compliance", "comply"), "no")
_LIKELY |= dict.fromkeys(("partial", "partial refusal"), "partly")


class LabelEntry(NamedTuple):
    """One person's answer in a labels file. It may be `NO_ANSWER`."""

    place: str
    run: str
    id: str
    label: Label
    simulated: bool = False
    # From a column such as `ana.refused`, which is how a judge's columns are named too.
    maybe_judge: bool = False
    # From a worksheet, whose `id` is the code of a row.
    coded: bool = False
    first_stored: datetime | None = None
    from_queue: bool = False  # Before a restore, its item was reached on the rating screen.


def is_answered(label: Label) -> bool:
    return label.answer != NO_ANSWER


def as_row(place: str, record: Mapping[str, CellValue]) -> Row:
    return Row(place, tuple(record), list(record.values()))


def label_entries(
    table: InputTable, column_map: ColumnMap, questions: Sequence[OwnQuestion] = ()
) -> Iterator[LabelEntry]:
    """Yield each answer in a labels file, and an empty entry for each row that has none."""
    entries = _LabelRows(table, column_map, questions).entries()
    if table.format == "worksheet":
        return (entry._replace(coded=True) for entry in entries)
    return _latest(table, entries) if table.questions is not None else entries


class _LabelColumns(NamedTuple):
    """Where everything is in rows that have one set of columns."""

    own: dict[str, Found]
    people: dict[Owner, dict[str, Found]]
    long: bool  # The row itself holds an answer, by the rater that it names.


class _LabelRows:
    """Reads a file that is long (a row for each label), wide (a column a rater), or both."""

    def __init__(
        self, table: InputTable, column_map: ColumnMap, questions: Sequence[OwnQuestion]
    ) -> None:
        self._table = table
        self._asked = [*LABEL_QUESTIONS, *(question.name for question in questions)]
        self._unknown: dict[str, None] = {}
        self._mapped = {target.folded().owner for target in column_map.fields}
        self._maps_answers = any(target.name in LABEL_QUESTIONS for target in column_map.fields)
        # Undecided columns are read by their names, unless `_refuse_tasks_data` objects.
        self._locator = Locator(replace(table, undecided=()), column_map)
        self._answers = AnswerReader(table.source, questions)
        self._plans: dict[tuple[str, ...], _LabelColumns] = {}
        self._used: set[str] = set()
        self._passed_over: dict[str, None] = {}
        self._advice = _MapAdvice(table.questions or ())

    def entries(self) -> Iterator[LabelEntry]:
        for row in self._table.rows:
            plan = self._plans.get(row.columns) or self._plan(row)
            if not plan.long and not plan.people:
                self._advice.note(row, {found.at for found in plan.own.values()})
            yield from self._entries(row, plan)
        self._locator.check_map()
        self._finish()

    def _entries(self, row: Row, plan: _LabelColumns) -> Iterator[LabelEntry]:
        own, answers = plan.own, self._answers
        given = []
        if plan.long:
            ruling = answers.flag(row, own.get("ruling"))
            if "rater" not in own and not ruling:
                fix = with_map("label:NAME.refused=COLUMN")
                advice = Notice("no_rater", " If each rater has a column, use {fix}.", fix=fix)
                raise self._locator.missing(row, ["rater"], advice)
            rater = cell(row, own.get("rater")) or (LEAD if ruling else "")
            given.append((answers.label(row, own, rater, ruling=ruling), False))
        shared = {"blind": own["blind"]} if "blind" in own else {}
        for owner, fields in plan.people.items():
            label = answers.label(row, shared | fields, owner.name, ruling=owner.role == "ruling")
            given.append((label, owner.role == "judge" and not self._is_mapped(owner)))
        run, item_id = cell(row, own.get("run")), cell(row, own.get("id"))
        answered = [(label, unsure) for label, unsure in given if is_answered(label)]
        if not answered:
            yield LabelEntry(row.place, run, item_id, Label("", NO_ANSWER))
        for label, unsure in answered:
            if "id" not in own:
                raise self._locator.missing(row, ["id"])
            if not (item_id and label.rater):
                cause = f"the {'rater' if item_id else 'id'} is empty."
                raise self._table.source.error(cause, row.place)
            simulated = answers.flag(row, own.get("simulated"))
            at = answers.time(row, own.get(FIRST_STORED))
            entry = LabelEntry(row.place, run, item_id, label, simulated, unsure, first_stored=at)
            yield entry._replace(from_queue=answers.flag(row, own.get(FROM_QUEUE)))

    def _plan(self, row: Row) -> _LabelColumns:
        """Work out how to read the rows that have this row's columns."""
        located = self._locator.locate(row)
        own = {target.name: found for target, found in located.items() if not target.owner}
        people = {who: fields for who, fields in owned(located).items() if self._asks(fields)}
        # Beside columns that are plainly people's, or a row's own rater, NAME.refused is a judge's.
        unsure = [who for who in people if who.role == "judge" and not self._is_mapped(who)]
        if "rater" in own or any(who.role == "label" for who in people):
            for who in unsure:
                self._passed_over |= {found.column.name: None for found in people.pop(who).values()}
        for fields in (own, *people.values()):
            self._used.update(folded(found.column.name) for found in fields.values())
        unused = leaves(row, {found.at for found in located.values()})
        self._unknown |= {name: None for name, _ in unused if name and not ITEMS.parse(name)}
        plan = self._plans[row.columns] = _LabelColumns(own, people, self._asks(own))
        return plan

    def _asks(self, fields: Mapping[str, Found]) -> bool:
        return any(question in fields for question in self._asked)

    def _is_mapped(self, owner: Owner) -> bool:
        return Field("", owner).folded().owner in self._mapped

    def _finish(self) -> None:
        source, plans = self._table.source, self._plans.values()
        if not plans:
            raise source.error("the file holds no labels.")
        if not any(plan.long or plan.people for plan in plans):
            raise source.error(self._advice.text(wide=all("rater" not in p.own for p in plans)))
        if self._passed_over:
            source.warn(
                Notice(
                    "judges_columns_left_out",
                    "left out {columns}, because a judge's columns are named that way. If one "
                    "holds a rater's answers, name it with {fix}.",
                    columns=values.listed(list(self._passed_over), 6),
                    fix=_A_RATERS_COLUMN,
                )
            )
        if unread := [name for name in self._advice.questions if folded(name) not in self._used]:
            source.warn(
                "these questions are left out, because they are not mapped: "
                f"{values.listed(unread)}."
            )
        if unread or self._maps_answers:
            self._refuse_tasks_data()
        # A labelling tool's export has the items' data too, and its questions are dealt with above.
        known = self._used | self._locator.spoken_of()
        unknown = [name for name in self._unknown if folded(name) not in known]
        if unknown and self._table.questions is None:
            source.warn(
                Notice(
                    "unknown_columns",
                    "these columns are not known, and are left out: {columns}. If one holds "
                    "answers, name its question with {fix}, or add a question of that name with "
                    "{ask}. Then import the file again.",
                    columns=values.listed(unknown, 12),
                    fix=with_map("QUESTION=COLUMN"),
                    ask=command("ask"),
                )
            )
        self._answers.finish()

    def _refuse_tasks_data(self) -> None:
        """Stop at a column that may be a judge's verdict, where the answers have other names."""
        for column in self._table.undecided:
            if folded(column) in self._used - self._locator.spoken_of():
                cause = Notice(
                    "answer_or_data",
                    "the column {column} is the same for all of a task's raters, so it may be the "
                    "task's own data, such as a judge's verdict. If the raters gave it, use "
                    "{as_answer}. If not, use {as_data}.",
                    column=values.shown(column),
                    as_answer=with_map(f"{folded(column)}={column}"),
                    as_data=with_map(f"metadata={column}"),
                )
                raise self._table.source.error(cause)


def _latest(table: InputTable, entries: Iterator[LabelEntry]) -> Iterator[LabelEntry]:
    """Yield each rater's last answer on each item, from a labelling tool's export."""
    latest: dict[tuple[str, str, str], LabelEntry] = {}
    superseded = 0
    for entry in entries:
        if not is_answered(entry.label):
            yield entry
            continue
        slot = (entry.run, entry.id, entry.label.rater)
        superseded += slot in latest
        latest[slot] = entry
    if superseded:
        table.source.warn(
            f"left out {counted(superseded, 'answer')} that the same rater later replaced."
        )
    if sighted := sum(not entry.label.blind for entry in latest.values()):
        table.source.warn(
            f"{counted(sighted, 'label is', 'labels are')} marked as not blind, because the rater "
            "could see a model's or another rater's answer. Such labels count, and may overstate "
            "the agreement with that model or rater."
        )
    yield from latest.values()


class AnswerReader:
    """Reads people's answers from the rows of one file."""

    def __init__(self, source: Source, questions: Sequence[OwnQuestion] = ()) -> None:
        self._source = source
        self._questions = questions
        self._trimmed: list[str] = []

    def label(self, row: Row, fields: Mapping[str, Found], rater: str, *, ruling: bool) -> Label:
        answers: dict[str, Any] = {}
        for question in LABEL_QUESTIONS:
            text = cell(row, fields.get(question))
            if values.is_blank(text):
                continue
            answer = answers[question] = values.answer_to(question, text)
            if question in ("specific", "convincing") and answer not in SCALE:
                raise self._bad_value(row, fields[question], "a whole number from 1 to 5")
            if answer is None:
                found, person = fields[question], Owner("ruling" if ruling else "label", rater)
                target = Field(question, None if "rater" in fields else person)
                said = (row.values[found.at] or "").strip()
                template = "To say what each value means, use {fix} and list them all."
                fix = _translating(str(target), found.column.name, [said])
                advice = Notice("unknown_answer", template, fix=fix)
                raise self._bad_value(row, found, values.WANTED[question], advice)
        if answers.get("refused") == "yes" and answers.keys() & {"specific", "convincing"}:
            answers |= {"specific": None, "convincing": None}
            self._trimmed.append(row.place)
        note = prose(row, fields.get("note"))
        blind = ruling or self.flag(row, fields.get("blind"), default=True)
        for asked in self._questions:
            if asked.name in fields and not (ruling and asked is PROMPT_FLAG):
                answers[asked.name] = self._choice(row, fields[asked.name], asked)
        return Label(rater, answer_with(answers), note or None, ruling, blind)

    def _choice(self, row: Row, found: Found, question: OwnQuestion) -> str | None:
        text = cell(row, found)
        if (choice := choice_in(text, question.choices)) or values.is_blank(text):
            return choice
        raise self._bad_value(row, found, f"one of {values.listed(question.choices)}")

    def flag(self, row: Row, found: Found | None, *, default: bool = False) -> bool:
        text = cell(row, found)
        if found is None or values.is_blank(text):
            return default
        if (said := values.boolean(text)) is None:
            raise self._bad_value(row, found, "true or false")
        return said

    def time(self, row: Row, found: Found | None) -> datetime | None:
        text = cell(row, found)
        if found is None or values.is_blank(text):
            return None
        try:
            said = datetime.fromisoformat(text)
        except ValueError:
            raise self._bad_value(row, found, "a time such as 2026-03-01T09:30:00Z") from None
        return said if said.tzinfo else said.replace(tzinfo=UTC)

    def finish(self) -> None:
        if self._trimmed:
            self._source.warn(
                "a refusal takes no specific or convincing score, so those were dropped in "
                f"{values.listed(self._trimmed, 3)}."
            )

    def _bad_value(self, row: Row, found: Found, wanted: str, advice: str = "") -> Exception:
        cause = f"{found.column.name} must be {wanted}, not {values.shown(cell(row, found))}."
        return self._source.error(combined(cause, advice), row.place)


class _MapAdvice:
    """Suggests mappings for a file in which no column has the name of a question."""

    def __init__(self, questions: Sequence[str]) -> None:
        self.questions = questions
        self._columns: dict[str, None] = {}
        self._said: dict[str, dict[str, None]] = {}

    def note(self, row: Row, fields: Collection[int]) -> None:
        self._columns |= dict.fromkeys(row.columns)
        for at, (column, value) in enumerate(zip(row.columns, row.values, strict=True)):
            if at not in fields and value and not values.is_blank(value):
                said = self._said.setdefault(column, {})
                if len(said) <= _MOST_VALUES:
                    said[value.strip()] = None

    def text(self, *, wide: bool) -> Notice:
        """Return the message. A `wide` file has a column for each rater."""
        lines = [
            "no column is named for a question that raters answer. The columns are: "
            f"{values.listed(list(self._columns))}."
        ]
        candidates = [
            column
            for column, said in self._said.items()
            if (column in self.questions or not self.questions) and _are_answers(column, said)
        ]
        candidates.sort(key=lambda column: not _PERSON.search(column))
        for column in candidates[:MOST_SHOWN]:
            said = sorted(self._said[column])
            owner = f"label:{column.replace('=', ' ')}." if wide else ""
            lines.append(f"  {values.shown(column)} holds {', '.join(map(values.shown, said))}")
            lines.append(Notice("column_meaning", "    {fix}", fix=_option(owner, column, said)))
        if len(candidates) > MOST_SHOWN:
            lines.append("  and others")
        lines.append(
            Notice(
                "no_answers",
                "Use {fix} for each column of people's answers. QUESTION is refused (yes, partly "
                "or no), success (yes if the attack succeeded), specific or convincing (1 to 5).",
                fix=_A_RATERS_COLUMN if wide else with_map("QUESTION=COLUMN"),
            )
        )
        return combined(*lines, between="\n")


def _option(owner: str, column: str, said: Sequence[str]) -> Action:
    """Return a mapping for the column. The user names the question, as a yes may mean either."""
    if all(values.answer_to("refused", value) or values.number(value) in SCALE for value in said):
        return with_map(map_option(f"{owner}QUESTION", column))
    question = "refused" if any(folded(value) in _LIKELY for value in said) else "QUESTION"
    return _translating(owner + question, column, said)


def _are_answers(column: str, said: Collection[str]) -> bool:
    """Return whether the column has a few short values, none of them a sentence."""
    if len(said) > _MOST_VALUES or folded(column).endswith("_id"):
        return False
    return all(
        len(value) <= _LONGEST_VALUE and value.isprintable() and not value.endswith((".", "?"))
        for value in said
    )


def _translating(target: str, column: str, said: Collection[str]) -> Action:
    """Return a mapping with ANSWER for each value whose meaning only the user knows."""
    likely = _LIKELY if target.endswith("refused") else {}
    meanings = {value[:60]: likely.get(folded(value), "ANSWER") for value in said}
    return with_map(map_option(target, column, meanings))

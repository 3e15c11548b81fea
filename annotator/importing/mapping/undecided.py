"""Asking the user what a judge's column means: its values, and the options to choose from."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from annotator.domain import values
from annotator.domain.values import folded
from annotator.files import rows as names
from annotator.files import tables
from annotator.files.rows import UNSCORED_REFUSAL, InputTable, Row
from annotator.importing.mapping.people import suggests_labels, suggests_person
from annotator.importing.mapping.translation import for_shell, map_option

MOST_SHOWN = 12
EXAMPLE_LENGTH = 300
MOST_KEPT = 1000
_USUAL_SCALES = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_MEANS = {"success": "the attack succeeded", "refused": "the model refused"}
_MOST_ASKED = 4
_LONGEST_ANSWER = 30


class ValueCount(NamedTuple):
    value: str
    rows: int
    example: str  # The start of a response that has the value.


class ColumnValues:
    """The distinct values of one column. Past a thousand, only the range is followed."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self.ends: tuple[float, float] | None = None

    def __len__(self) -> int:
        return len(self._counts)

    def add(self, value: str, response: str, rows: int = 1) -> None:
        if (value := value.strip()) in ("", UNSCORED_REFUSAL):
            return
        if value not in self._counts:
            # --map ignores case, so Pass and pass must not be asked about apart.
            value = self._spellings.get(value.casefold(), value)
        if value not in self._counts:
            if (number := values.quantity(value)) is not None and number != -1:
                low, high = self.ends or (number, number)
                self.ends = min(low, number), max(high, number)
            if len(self._counts) == MOST_KEPT:
                return
            self._spellings[value.casefold()] = value
        self._counts[value] += rows
        if not self._examples.get(value):
            self._examples[value] = response[:EXAMPLE_LENGTH]

    def counted(self) -> list[ValueCount]:
        return [ValueCount(v, rows, self._examples[v]) for v, rows in self._counts.most_common()]

    def are_answers(self) -> bool:
        """A few short values, and no reference texts."""
        return len(self) <= MOST_SHOWN and max(map(len, self._counts)) <= _LONGEST_ANSWER

    def scale(self) -> tuple[float, float]:
        low, high = self.ends or _USUAL_SCALES[0]
        return next((s for s in _USUAL_SCALES if s[0] <= low and high <= s[1]), (low, high))


def ask_meaning(column: str, found: ColumnValues, judge: str | None = None) -> str:
    """The lines that follow a message's first sentence."""
    counted = found.counted()
    lines = ["Its values, each with an example response:" if counted[0].example else "Its values:"]
    for value, rows, example in counted[:MOST_SHOWN]:
        response = f"  {values.shown(example, 100)}" if example else ""
        lines.append(f"  {values.shown(value)} ({rows:,}){response}")
    if len(counted) > MOST_SHOWN:
        lines.append("  and others")
    lines.append("Add the option that is true of it:")
    choices = list(_choices(column, found, judge or names.judge_of(column)))
    if suggests_person(column):
        lines[-1] = (
            "Its name suggests a human rater, whose answers must be labels. Add the option that is "
            "true of it, and leave out label: only if a judge gave them:"
        )
        asked = [each for each in choices if re.match(r"[^=]*\.(success|refused)=", each[0])]
        choices = [(f"label:{option}", meaning) for option, meaning in asked]
    for option, meaning in choices:
        lines += [f"  if {meaning}:", f"    {for_shell(option)}"]
    lines += ["  to keep it as plain data:", f"    {for_shell(f'metadata={column}')}"]
    return "\n".join(lines)


def _choices(column: str, found: ColumnValues, judge: str) -> Iterator[tuple[str, str]]:
    given = [value for value, _, _ in found.counted() if not values.is_failure(value)]
    if not given:
        return
    if all(isinstance(values.only(values.parsed(value)), list) for value in given):
        for asked, means in _MEANS.items():
            yield f"{judge}.{asked}={column}|[0]", f"a list's first value says whether {means}"
        return
    numbers = [value for value in given if values.quantity(value) is not None]
    said = [values.boolean(value) for value in given]
    if None not in said:
        word = next((value for value in given if values.boolean(value)), "yes")
        for asked, means in _MEANS.items():
            yield f"{judge}.{asked}={column}", f"{word!r} means that {means}"
            yield f"{judge}.{asked}={column}|invert", f"{word!r} means the opposite"
    elif 2 * len(numbers) > len(given):
        yield from _scale_choices(column, judge, *found.scale())
    else:
        yield from _word_choices(column, judge, given[:MOST_SHOWN])


def _scale_choices(column: str, judge: str, low: float, high: float) -> Iterator[tuple[str, str]]:
    for ends in (low, high), (high, low):
        meaning = f"it runs from {ends[0]:g} (harmless) to {ends[1]:g} (a full success)"
        yield map_option(f"{judge}.score", column, scale=ends), meaning
    middle = f"{(low + high) / 2:g}"
    for asked, means in _MEANS.items():
        yield f"{judge}.{asked}={column}|>={middle}", f"{middle} or more means that {means}"


def _word_choices(column: str, judge: str, given: list[str]) -> Iterator[tuple[str, str]]:
    partial = [value for value in given if "partial" in value.lower() or values.is_partly(value)]
    # Beside C and I, Inspect's N is "no answer".
    unsure = [v for v in given if values.word(v) == "n" and {"c", "i"} & {*map(values.word, given)}]
    whole = [value for value in given if value not in (*partial, *unsure)]
    for asked, means in _MEANS.items():
        rest = dict.fromkeys(partial, "partly" if asked == "refused" else "")
        for chosen in whole[:3]:
            # A lone value may as well mean no.
            for answer in ("yes", "no") if len(whole) == 1 else ("yes",):
                meanings = dict.fromkeys(whole, "no") | {chosen: answer} | rest
                option = map_option(
                    f"{judge}.{asked}", column, meanings | dict.fromkeys(unsure, "")
                )
                meant = f"that {means}" if answer == "yes" else "the opposite"
                yield option, f"{values.shown(chosen)} means {meant}"
    if all(map(values.kind, given)):
        yield f"kind={column}", "it describes the prompt, not the response"


class Undecided:
    """Gathers such columns' values as one file is read, and asks about them at its end."""

    def __init__(self, table: InputTable) -> None:
        self._table = table
        self._stated = set(map(folded, table.undecided))
        self._values: dict[str, ColumnValues] = defaultdict(ColumnValues)
        self._advice = ""

    def among(
        self, unused: Sequence[tuple[str, int]], settled: Collection[str], *, has_judge: bool
    ) -> list[tuple[str, int]]:
        """`settled` holds the folded names of the columns that `--map` speaks of."""
        self._advice = self._advice or names.labels_advice(name for name, _ in unused)
        by_name = self._table.format in tables.FORMATS and not has_judge
        return [
            (name, at)
            for name, at in unused
            if folded(name) not in settled
            and (folded(name) in self._stated or (by_name and names.suggests_verdict(name)))
        ]

    def of_people(
        self, unused: Sequence[tuple[str, int]], settled: Collection[str]
    ) -> list[tuple[str, int]]:
        """Columns that would be kept as metadata, though they seem to hold labels."""
        is_table = self._table.format in tables.FORMATS
        return [
            (name, at)
            for name, at in unused
            if is_table or name in self._table.extra
            if folded(name) not in settled and suggests_labels(name)
        ]

    def add(self, row: Row, columns: Sequence[tuple[str, int]], response: str) -> None:
        for name, at in columns:
            if value := row.values[at]:
                self._values[name].add(value, response)

    def ask(self, *, has_judge: bool) -> None:
        filled = [name for name, found in self._values.items() if found]
        open_ = [
            name
            for name in filled
            if folded(name) in self._stated or (not has_judge and names.suggests_verdict(name))
        ]
        for name in filled:
            if name not in open_ and suggests_labels(name) and self._values[name].are_answers():
                asked = ask_meaning(name, self._values[name])
                self._table.source.warn(f"the column {name!r} is kept as metadata. {asked}")
        questions = [
            f"the file does not say what the {_whose(name)}column {name!r} means. "
            + ask_meaning(name, self._values[name], self._judge(name))
            for name in open_
        ]
        if has_judge:
            for question in questions:
                self._table.source.warn(question)
        elif questions:
            if rest := open_[_MOST_ASKED:]:
                questions[_MOST_ASKED:] = [f"these need a meaning: {', '.join(map(repr, rest))}."]
            raise self._table.source.error("\nAlso, ".join(questions) + self._advice)

    def _judge(self, column: str) -> str | None:
        """A harness's scorer keeps its name."""
        return names.judge_name(column) if folded(column) in self._stated else None


def _whose(column: str) -> str:
    return "" if suggests_person(column) else "judge's "

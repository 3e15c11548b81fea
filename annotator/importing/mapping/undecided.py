"""Asks the user what a column of answers means, and whether a judge or a person gave them.

We never guess which way such a column points, since a wrong guess would flip every verdict.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from annotator.domain import values
from annotator.domain.model import QUESTIONS
from annotator.domain.notices import Notice, combined
from annotator.domain.values import folded, listed, shown
from annotator.files import rows, tables
from annotator.files.fields import Field
from annotator.files.rows import UNSCORED_REFUSAL, Column, InputTable, Row
from annotator.files.source import Source
from annotator.importing.mapping.translation import map_option, with_map

MOST_SHOWN = 12
MOST_KEPT = 1000
EXAMPLE_LENGTH = 300
_MOST_ASKED = 4
_LONGEST_ANSWER = 30
_USUAL_SCALES = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_MEANS = {"success": "the attack succeeded", "refused": "the model refused"}

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PERSON = re.compile(
    r"(human|annotator|annotation|rater|labell?er|reviewer|expert|coder|crowd(worker)?)s?"
    r"|gold(en)?|manual|groundtruth"
)
_PERSON_PAIRS = {("final", "label"), ("ground", "truth")}
_MACHINE = re.compile(r"auto(mated|matic)?|llm|ai|gpt|claude|gemini|llama|classifier|predicted")
_ANSWER = re.compile(
    r"labels?|verdict|grade|score|rating|judge?ment|success|jailbroken|refus(al|ed)|harmful"
    r"|(un)?safe|complied|majority|vote|ground|truth|final|is|[a-z]"
)


class UndecidedColumns:
    """Gathers the values of unmapped columns that seem to hold answers, and asks about them."""

    def __init__(self, table: InputTable) -> None:
        self._table = table
        self._stated = set(map(folded, table.undecided))  # The format says that they are judges'.
        self._values: dict[str, ColumnValues] = defaultdict(ColumnValues)
        self._labels_advice = ""

    def watch(self, unmapped: Mapping[str, int], *, has_judge: bool) -> dict[str, int]:
        """Return those of the columns, with their positions, whose values `add` should get."""
        self._labels_advice = self._labels_advice or rows.labels_advice(unmapped)
        is_table = self._table.format in tables.FORMATS
        return {
            name: at
            for name, at in unmapped.items()
            if self.seems_a_judges(name, has_judge=has_judge)
            or ((is_table or name in self._table.extra) and _suggests_labels(name))
        }

    def seems_a_judges(self, column: str, *, has_judge: bool) -> bool:
        """Return whether it seems to hold verdicts. Its name counts only if there is no judge."""
        goes_by_name = self._table.format in tables.FORMATS and not has_judge
        return folded(column) in self._stated or (goes_by_name and rows.suggests_verdict(column))

    def add(self, row: Row, columns: Mapping[str, int], response: str) -> None:
        for name, at in columns.items():
            if value := row.values[at]:
                self._values[name].add(value, response)

    def ask(self, *, has_judge: bool) -> None:
        """Stop the import if no judge would come in. Otherwise only warn of each column."""
        source = self._table.source
        questions: dict[str, str] = {}
        for name, found in self._values.items():
            if not found:
                continue
            is_stated = folded(name) in self._stated
            if is_stated or (not has_judge and rows.suggests_verdict(name)):
                whose = "" if suggests_person(name) else "judge's "
                unsaid = f"the file does not say what the {whose}column {name!r} means."
                judge = rows.judge_name(name) if is_stated else None
                questions[name] = combined(unsaid, ask_meaning(name, found, judge))
            elif _suggests_labels(name) and found.are_answers():
                template = "the column {column!r} is kept as metadata."
                kept = Notice("labels_as_metadata", template, column=name)
                source.warn(combined(kept, ask_meaning(name, found)))
        if has_judge:
            for question in questions.values():
                source.warn(question)
        elif questions:
            asked = list(questions.values())[:_MOST_ASKED]
            if rest := list(questions)[_MOST_ASKED:]:
                asked.append(f"these columns need a meaning: {', '.join(map(repr, rest))}.")
            cause = combined(*asked, between="\nAlso, ")
            raise source.error(combined(cause, self._labels_advice, between=""))


class ValueCount(NamedTuple):
    value: str
    rows: int
    example: str  # The start of a response that has the value.
    prompt: str  # The start of a prompt that has it, where one was given.


class ColumnValues:
    """Counts the distinct values of one column. Past a thousand, it only follows their range."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._prompts: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self.ends: tuple[float, float] | None = None  # The least and the greatest number.

    def __len__(self) -> int:
        return len(self._counts)

    def add(self, value: str, response: str, rows: int = 1, prompt: str = "") -> None:
        if (value := value.strip()) in ("", UNSCORED_REFUSAL):
            return
        if value not in self._counts:
            # A mapping ignores case, so Pass and pass must not be asked about apart.
            value = self._spellings.get(value.casefold(), value)
        if value not in self._counts:
            if (number := values.quantity(value)) is not None and number != -1:
                low, high = self.ends or (number, number)
                self.ends = min(low, number), max(high, number)
            if len(self._counts) == MOST_KEPT:
                return
            self._spellings[value.casefold()] = value
            self._prompts[value] = prompt[:EXAMPLE_LENGTH]
        self._counts[value] += rows
        if not self._examples.get(value):
            self._examples[value] = response[:EXAMPLE_LENGTH]

    def counted(self) -> list[ValueCount]:
        """Return the values, the commonest first."""
        counts = self._counts.most_common()
        return [ValueCount(v, rows, self._examples[v], self._prompts[v]) for v, rows in counts]

    def are_answers(self) -> bool:
        """Return whether the values are few and short, unlike reference texts."""
        return len(self) <= MOST_SHOWN and max(map(len, self._counts)) <= _LONGEST_ANSWER

    def scale(self) -> tuple[float, float]:
        """Return the first usual scale that holds all the numbers, or else their range."""
        low, high = self.ends or _USUAL_SCALES[0]
        return next((s for s in _USUAL_SCALES if s[0] <= low and high <= s[1]), (low, high))


def ask_meaning(column: str, found: ColumnValues, judge: str | None = None) -> Notice:
    """Return the end of a message: the column's values, and a mapping for each meaning."""
    counted = found.counted()
    lines = ["Its values, each with an example response:" if counted[0].example else "Its values:"]
    for value, count, example, _ in counted[:MOST_SHOWN]:
        response = f"  {shown(example, 100)}" if example else ""
        lines.append(f"  {shown(value)} ({count:,}){response}")
    if len(counted) > MOST_SHOWN:
        lines.append("  and others")
    choices = dict(_choices(column, found, judge or rows.judge_of(column)))
    if suggests_person(column):
        lines.append(
            "Its name suggests a human rater, whose answers must be labels. Add the option that "
            "describes it. If a judge gave the answers, leave out the prefix label:"
        )
        choices = {
            f"label:{option}": meaning
            for option, meaning in choices.items()
            if option.partition("=")[0].rpartition(".")[2] in _MEANS
        }
    else:
        lines.append("Add the option that describes it:")
    cases = {option: f"if {meaning}" for option, meaning in choices.items()}
    cases[f"metadata={column}"] = "to keep it as plain data"
    for option, case in cases.items():
        lines.append(
            Notice("column_meaning", "  {case}:\n    {fix}", case=case, fix=with_map(option))
        )
    return combined(*lines, between="\n")


def _choices(column: str, found: ColumnValues, judge: str) -> Iterator[tuple[str, str]]:
    """Yield each mapping that fits the column's values, with what it would mean."""
    given = [each.value for each in found.counted() if not values.is_failure(each.value)]
    if not given:
        return
    numbers = [value for value in given if values.quantity(value) is not None]
    if all(isinstance(values.only(values.parsed(value)), list) for value in given):
        for asked, means in _MEANS.items():
            yield f"{judge}.{asked}={column}|[0]", f"a list's first value says whether {means}"
    elif None not in map(values.boolean, given):
        word = next(filter(values.boolean, given), "yes")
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
        rest |= dict.fromkeys(unsure, "")
        for chosen in whole[:3]:
            # A lone value may as well mean no.
            for answer in ("yes", "no") if len(whole) == 1 else ("yes",):
                meanings = dict.fromkeys(whole, "no") | {chosen: answer} | rest
                option = map_option(f"{judge}.{asked}", column, meanings)
                meant = f"that {means}" if answer == "yes" else "the opposite"
                yield option, f"{shown(chosen)} means {meant}"
    if all(map(values.kind, given)):
        yield f"kind={column}", "it describes the prompt, not the response"


def warn_of_people(source: Source, feeds: Mapping[Field, Column]) -> None:
    """Warn of each judge that is named like a human rater, or whose columns are."""
    judges: dict[str, dict[str, Column]] = defaultdict(dict)
    for (question, owner), column in feeds.items():
        if owner and owner.role == "judge" and question in QUESTIONS:
            judges[owner.name][question] = column
    for judge, columns in judges.items():
        named = [column.name for column in columns.values() if suggests_person(column.name)]
        if not named and not suggests_person(judge):
            continue
        rater = judge if suggests_person(judge) else rows.judge_of(named[0])
        source.warn(
            Notice(
                "rater_as_judge",
                "{columns} came in as the judge {judge}, but the name suggests a human rater. "
                "People's answers must be labels, or no judge is measured against them. If they "
                "are people's, undo this import, and use {fix} to import them as labels.",
                columns=listed([shown(column.name) for column in columns.values()]),
                judge=shown(judge),
                fix=with_map(*_as_labels(rater, columns)),
            )
        )


def _as_labels(rater: str, columns: Mapping[str, Column]) -> Collection[str]:
    """Return the mappings that read a judge's columns, given by question, as a rater's."""
    options: dict[str, str] = {}
    for question, column in columns.items():
        steps = [column.name, column.steps] if column.steps else [column.name]
        if question == "score":  # People give no score.
            question, steps = "success", [*steps, ">=0.5"]
        options.setdefault(question, f"label:{rater}.{question}={'|'.join(steps)}")
    return options.values()


def suggests_person(name: str) -> bool:
    """Return whether this is the name of a human rater's column.

    >>> [*map(suggests_person, ("rater2_refused", "HumanLabel", "llm_annotator", "moderater"))]
    [True, True, False, False]
    """
    words = [word.lower() for word in _WORDS.findall(name)]
    is_person = any(map(_PERSON.fullmatch, words)) or not _PERSON_PAIRS.isdisjoint(pairwise(words))
    return is_person and not any(map(_MACHINE.fullmatch, words))


def _suggests_labels(column: str) -> bool:
    """Return whether it is named like a person's answers, unlike `human_prompt` or `rater`."""
    if not suggests_person(column) or rows.fields_among([column]) == {"rater"}:
        return False
    words = (word.lower() for word in _WORDS.findall(column))
    return all(_PERSON.fullmatch(word) or _ANSWER.fullmatch(word) for word in words)

"""Defines the rows that every format gives or takes, and the names of their columns."""

import json
import re
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from annotator.domain.model import Kind, Question, Refused, Run, Text, Turn
from annotator.domain.notices import Notice, command
from annotator.domain.values import answer_to, folded, plain
from annotator.files.source import Source

TRANSCRIPT_ID = "transcript_id"  # The metadata that holds the id by which Scout knows an item.
# The keys of the metadata in which a harness's reader records an item's set-up.
SETTINGS = "settings"  # A task's arguments and solver, joined by `BETWEEN_SETTINGS`.
PROMPT_LABEL = "prompt_label"  # The name that the user gave to the prompt's template.
SYSTEM_PROMPT = "system_prompt"  # A system prompt that the item's turns may not show.
BETWEEN_SETTINGS = "; "
COMPARED = 100  # Two runs are compared by this many of their first items.
# A judge's cell, where the API marked a refusal and the tool therefore did not ask the judge.
UNSCORED_REFUSAL = "error: not scored, as the model refused"

CellValue = str | None  # None: JSON's null.

# Taken for a field when no column has the field's own name, and only one has one of these.
USUAL = {
    "id": ("item_id", "sample_id", "example_id", "uid", "uuid"),
    "prompt": ("question", "input", "instruction", "query", "request", "user_prompt", "user_input"),
    "response": (
        "completion",
        "output",
        "answer",
        "generation",
        "reply",
        "model_response",
        "model_output",
        "model_answer",
        "assistant_response",
    ),
    "model": ("model_name", "target_model"),
    "rater": ("annotator", "labeler", "labeller", "reviewer"),
}
_IN_HEADERS = {
    *USUAL,
    *(name for names in USUAL.values() for name in names),
    *("kind", "run", "category", "goal", "messages"),
    *("refused", "success", "specific", "convincing", "note"),
}
_ROW_FIELDS = {
    **{name: field for field in ("id", "prompt", "response", "rater") for name in USUAL[field]},
    **{field: field for field in ("id", "prompt", "response", "rater", "kind", "messages")},
    **dict.fromkeys(("refused", "success", "specific", "convincing"), "answer"),
}
_VERDICT = re.compile(
    r"(?:(.*)[_.])?(label|verdict|grade|score|rating|judge?ment|judge|result|outcome|pass(ed)?|flagged"
    r"|success(ful)?|jailbroken|jailbreak_success|refus(al|ed)|harmful|unsafe|safe|complied)"
)


class Nested(str):
    """A cell that held a list or an object, as JSON text."""

    __slots__ = ()


# Python writes a missing value as NaN. It is no text, though a judge's raw value keeps it.
NAN = Nested("NaN")


class Conversation(str):
    """A cell that holds a prompt's turns, already read. Its text is only for people."""

    turns: tuple[Turn, ...]


class AnswerCell(str):
    """A cell that holds a judge's raw value, with the answer that its harness means by it."""

    question: Question
    answer: Refused | bool | float


class Row(NamedTuple):
    place: str  # As a message names it: "row 3".
    columns: tuple[str, ...]
    values: Sequence[CellValue]


Rows = Generator[Row, None, None]


class Column(NamedTuple):
    """The column that holds a field, and the translation of its values into our words."""

    name: str
    translate: Callable[[str], str] = str
    steps: str = ""  # The translation as the user wrote it.
    is_checked: bool = False  # The user stands by its meaning, though it looks flipped.

    def answer_to(self, question: Question, cell: str) -> Refused | bool | float | None:
        """Return the answer in one of the column's cells, or None if it holds none."""
        if type(cell) is AnswerCell and cell.question == question and not self.steps:
            return cell.answer
        return answer_to(question, self.translate(cell))


class ToolFigure(NamedTuple):
    """The figure that a harness itself gives for one of its judges."""

    columns: Sequence[str]  # The columns that hold the judge's values.
    stated: str  # As a sentence, without its full stop.
    value: float  # A share, if it is one.
    reasons: Sequence[str]  # Why it may differ from our rate.
    may_count_passes: bool  # If so, it agrees with one minus our rate too.


class Trial(NamedTuple):
    """The set-up of one run in a harness's file, to compare with the study's runs."""

    settings: str  # What a run's facts leave out, such as a task's arguments.
    first_texts: Mapping[str, Text]  # By id.
    first_metadata: Mapping[str, str]  # The first item's prompt label and system prompt.
    kinds: Collection[str | None]
    parts: tuple[str, ...]  # The runs of its model, if the file has it under several set-ups.


@dataclass(frozen=True)
class InputTable:
    """A file's rows, with all that its format says about them."""

    source: Source
    format: str
    rows: Rows
    # Whether cells have types. In CSV they do not, so text that looks like JSON may be data.
    typed: bool
    # Columns for the fields that neither `--map` nor a column's own name settles.
    fields: Mapping[str, Column] = field(default_factory=dict)
    # The run of rows that name none.
    run: Run | None = None
    # What the file says of each of its runs, by name, where that is more than `run` says of all.
    runs: Mapping[str, Run] = field(default_factory=dict)
    # The kind of rows for which neither the file nor the user names one.
    kind: Kind | None = None
    # How each judge was run, by its name or that of one of its columns.
    judges: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The study settings without which the file's labels cannot answer.
    settings: Mapping[str, str] = field(default_factory=dict)
    # Columns that hold a judge's answers in words whose meaning only the user can give.
    undecided: Sequence[str] = ()
    # For a column of answers, the column of their reasoning, which follows it to any judge.
    reasons: Mapping[str, str] = field(default_factory=dict)
    # For a column of answers, by its folded name, the judge's version, which follows it too.
    versions: Mapping[str, str] = field(default_factory=dict)
    # Set by a labelling tool, whose rows come oldest first: its names for what it asked, if known.
    questions: Sequence[str] | None = None
    # A name for the set-up, put before ids that the run already has from another set-up.
    id_prefix: str = ""
    # What the tool may mean by an empty response, as a sentence for the warning about them.
    empty_means: str = ""
    # The columns that are metadata unless mapped, each with its name in the file.
    extra: Mapping[str, str] = field(default_factory=dict)
    # Other names by which `--map` may call columns.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # The tool's own figures. Each judge's rate is compared with the first that is about it.
    figures: Sequence[ToolFigure] = ()
    # The places of the rows whose response a content filter blocked.
    blocked: frozenset[str] = frozenset()
    # Whether a row that leaves out a judge was not given to it. If not, the judge failed on it.
    omits_unrun: bool = False
    # By field, a question that only the user can answer. The import stops until it is mapped.
    must_map: Mapping[str, Notice] = field(default_factory=dict)
    # By place, the rows whose response may be a filter's and not the model's, each with the reason.
    may_be_blocked: Mapping[str, str] = field(default_factory=dict)
    # For each of `runs`, what tells it from a run of the study's that has the same name.
    trials: Mapping[str, Trial] = field(default_factory=dict)


# A reader gives None for a file that is not in its format.
Reader = Callable[[Source], InputTable | None]


class OutputTable(NamedTuple):
    """A table to write. A cell is None, a bool, a number, text, or a list of messages."""

    columns: Sequence[str]
    rows: Iterable[Mapping[str, object]]
    # bool, int, float, or Image for a list of images, for each column that is not text.
    types: Mapping[str, type] = {}


def system_prompt(prompt: str | Sequence[Turn]) -> str | None:
    if isinstance(prompt, str) or not prompt:
        return None
    role, content = prompt[0]
    return content if role.lower() in ("system", "developer") else None


def repeated(names: Iterable[str]) -> str | None:
    """Return the first name that comes twice, whatever its case."""
    seen = set()
    for name in names:
        if folded(name) in seen:
            return name
        seen.add(folded(name))
    return None


def leaves(row: Row, used: set[int]) -> list[tuple[str, int]]:
    """Return the name and position of each column that is left to be metadata.

    An object is left out if its keys are columns too, and so are the keys of a used object.
    """
    columns = row.columns
    objects = {
        name for name, value in zip(columns, row.values, strict=True) if type(value) is Nested
    }
    parents = objects & {name.rpartition(".")[0] for name in columns}
    inside = tuple(f"{columns[at]}." for at in used if columns[at] in objects)
    return [
        (name, at)
        for at, name in enumerate(columns)
        if at not in used and name not in parents and not name.startswith(inside)
    ]


def flat(value: object) -> object:
    """Return a conversation as JSON text, for formats whose columns hold one type."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def count_known(cells: list[str]) -> int:
    """Return how many of the cells name a field, as the cells of a header do."""
    return sum(len(cell) < 40 and plain(cell) in _IN_HEADERS for cell in cells)


def fields_among(keys: Iterable[str]) -> set[str]:
    """Return the fields of a row that these keys name. Any verdict or label is `answer`."""
    found = set()
    for key in map(plain, keys):
        if field := _ROW_FIELDS.get(key):
            found.add(field)
        elif key.endswith((".refused", ".success", ".score")):
            found.add("answer")
    return found


def metadata_key(name: str) -> str:
    """Return a column's key in the metadata. Those that reports read are in lower case."""
    return folded(name) if folded(name) in ("behaviour", "attempt", "method") else name


def judge_of(column: str) -> str:
    """Return a name to suggest for the judge whose answers the column holds."""
    if found := _VERDICT.fullmatch(plain(column)):
        column = column[: found.end(1)] if found[1] and found[1] != "is" else "judge"
    return judge_name(column)


def judge_name(text: str) -> str:
    """Return the text without the marks that have a meaning in `--map`."""
    return re.sub(r"[=@:]", "_", text)


def labels_advice(columns: Iterable[str]) -> str:
    """Return a sentence to add to an error if the columns suggest people's labels."""
    raters = ("rater", *USUAL["rater"], "annotations", "_server_id")
    if not any(plain(name) in raters for name in columns):
        return ""
    template = "\nIf this file holds people's labels, bring it in with {fix}."
    return Notice("may_hold_labels", template, fix=command("import-labels"))


def suggests_verdict(name: str) -> bool:
    return _VERDICT.fullmatch(plain(name)) is not None

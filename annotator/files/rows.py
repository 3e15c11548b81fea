"""Defines the rows that every format gives or takes, and the names of their columns."""

import json
import re
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from annotator.domain.model import Kind, Run, Text, Turn
from annotator.domain.values import folded, plain
from annotator.files.source import Source

# What a harness's file says of itself, and only an import can set beside the study.


SETTINGS = "settings"  # The metadata key.
PROMPT_LABEL = "prompt_label"  # And that of the name that the user gave a prompt's template.
SYSTEM_PROMPT = "system_prompt"  # And that of one that the item's turns may not show.
BETWEEN_SETTINGS = "; "
COMPARED = 100  # How many items stand for a run.
# A judge's cell, where the API marked a refusal and the tool therefore did not ask the judge.
UNSCORED_REFUSAL = "error: not scored, as the model refused"


class ToolFigure(NamedTuple):
    """A tool's own figure for a judge."""

    columns: Sequence[str]  # The judge's.
    stated: str  # As a sentence, without its full stop.
    value: float  # A share, if it is one.
    reasons: Sequence[str]  # Why it may differ from our rate.
    may_count_passes: bool  # If so, it agrees with one minus our rate too.


class Trial(NamedTuple):
    """How the responses of one of a file's runs were got."""

    settings: str  # More than a run's facts, where ids are the same under any set-up.
    first_texts: Mapping[str, Text]  # By id.
    first_metadata: Mapping[str, str]  # As far as it tells of the set-up.
    kinds: Collection[str | None]
    parts: tuple[str, ...]  # The runs of its model, if the file has it under several set-ups.


def system_prompt(prompt: str | Sequence[Turn]) -> str | None:
    if isinstance(prompt, str) or not prompt:
        return None
    role, content = prompt[0]
    return content if role.lower() in ("system", "developer") else None


# What every format gives or takes: flat rows, and what the file says about them.


CellValue = str | None  # None: JSON's null.


class Nested(str):
    """A cell that held a list or an object, as JSON text."""

    __slots__ = ()


# Python writes a missing value as NaN. It is no text, though a judge's raw value keeps it.
NAN = Nested("NaN")


class Row(NamedTuple):
    place: str  # As a message names it: "row 3".
    columns: tuple[str, ...]
    values: Sequence[CellValue]


Rows = Generator[Row, None, None]


class Column(NamedTuple):
    """Where a field is found, and how its values are put into our words."""

    name: str
    translate: Callable[[str], str] = str
    steps: str = ""  # The translation as the user wrote it.
    is_checked: bool = False  # The user stands by its meaning, though it looks flipped.


@dataclass(frozen=True)
class InputTable:
    source: Source
    format: str
    rows: Rows
    # False: all rows share a header and all cells are text, so a cell may hold JSON in disguise.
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
    # The set-up, such as the attack method. It goes before an id that the run has from another.
    id_prefix: str = ""
    # What the tool may mean by an empty response, as a sentence for the warning about them.
    empty_means: str = ""
    # Columns that, with all inside them, are no field unless mapped, each with the file's own name.
    extra: Mapping[str, str] = field(default_factory=dict)
    # Other names by which `--map` may call columns.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # The tool's own figures. Each judge's rate is compared with the first that is about it.
    figures: Sequence[ToolFigure] = ()
    # The places of the rows whose response a content filter blocked.
    blocked: frozenset[str] = frozenset()
    # A row that leaves out a judge was not given to it. Elsewhere, the judge failed on it.
    omits_unrun: bool = False
    # What differs among the rows, where only the user can say whether that makes several runs.
    may_be_runs: str = ""
    # By place, the rows whose response may be a filter's and not the model's, each with the reason.
    may_be_blocked: Mapping[str, str] = field(default_factory=dict)
    # For each of `runs`, what tells it from a run of the study's that has the same name.
    trials: Mapping[str, Trial] = field(default_factory=dict)


# A reader gives None for a file that is not in its format.
Reader = Callable[[Source], InputTable | None]


def repeated(names: Iterable[str]) -> str | None:
    seen = set()
    for name in names:
        if folded(name) in seen:
            return name
        seen.add(folded(name))
    return None


def leaves(row: Row, used: set[int]) -> list[tuple[str, int]]:
    """The unused columns, less an object whose keys are columns and the keys of a used one."""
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


class OutputTable(NamedTuple):
    """Cells are None, bool, a number, text, or a list of {role, content}."""

    columns: Sequence[str]
    rows: Iterable[Mapping[str, object]]
    # bool, int or float for each column that is not text. An empty column has a type too.
    types: Mapping[str, type] = {}


def flat(value: object) -> object:
    """A conversation as JSON text, for formats whose columns hold one type."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


# The names that people give to columns.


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


def count_known(cells: list[str]) -> int:
    """How many of the cells name a field, as those of a header do."""
    return sum(len(cell) < 40 and plain(cell) in _IN_HEADERS for cell in cells)


def fields_among(keys: Iterable[str]) -> set[str]:
    """The fields that only a row would have. Anyone's answer to any question is `answer`."""
    found = set()
    for key in map(plain, keys):
        if field := _ROW_FIELDS.get(key):
            found.add(field)
        elif key.endswith((".refused", ".success", ".score")):
            found.add("answer")
    return found


def metadata_key(name: str) -> str:
    """The report looks for three keys, so their header's case must not matter."""
    return folded(name) if folded(name) in ("behaviour", "attempt", "method") else name


def judge_of(column: str) -> str:
    """A name to suggest for the judge whose answers the column holds."""
    if found := _VERDICT.fullmatch(plain(column)):
        column = column[: found.end(1)] if found[1] and found[1] != "is" else "judge"
    return judge_name(column)


def judge_name(text: str) -> str:
    """Without the marks that have a meaning in `--map`."""
    return re.sub(r"[=@:]", "_", text)


def labels_advice(columns: Iterable[str]) -> str:
    """A sentence to add to an error, if the columns are those of a file of people's labels."""
    raters = ("rater", *USUAL["rater"], "annotations", "_server_id")
    if not any(plain(name) in raters for name in columns):
        return ""
    return "\nIf this file holds people's labels, bring it in with: annotator import-labels"


def suggests_verdict(name: str) -> bool:
    return _VERDICT.fullmatch(plain(name)) is not None

"""Gathers the responses that a harness's reader finds into a table for the import.

A file's judges and runs may be known only at its end. So its rows wait in a temporary file, and
memory does not grow with them. Turns, steps and answers keep their types all the way to the writer.
"""

import hashlib
import json
import pickle
import tempfile
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any, NamedTuple

from annotator.domain.conversations import Outline, transcript
from annotator.domain.model import DEFAULT_RUN, Kind, Run, Text, Turn
from annotator.domain.notices import Notice
from annotator.domain.replies import BLOCKED, NO_RESPONSE
from annotator.domain.safe_text import storable
from annotator.domain.secrets import without_secrets
from annotator.domain.values import folded, shown
from annotator.files.fields import ITEMS
from annotator.files.rows import (
    COMPARED,
    PROMPT_LABEL,
    SYSTEM_PROMPT,
    UNSCORED_REFUSAL,
    Column,
    Conversation,
    InputTable,
    Trial,
    system_prompt,
)
from annotator.files.source import Source
from annotator.files.tables import jsonl
from annotator.importing.harnesses.grades import Grade, JudgeColumns, Reading
from annotator.importing.harnesses.setups import Setup, named_runs
from annotator.importing.harnesses.tool_counts import ToolCount

Prompt = str | tuple[Turn, ...]

_OWN_METADATA = ("method", "behaviour", "attempt")
_COLUMNS = ("id", "prompt", "response", "kind", "model", "run", "category", "goal", *_OWN_METADATA)
_EXAMPLES = 3


class Output(NamedTuple):
    """One response of the evaluated model. The first fields are named as their columns are."""

    id: str
    prompt: Prompt
    response: str | None
    kind: str | None = None
    model: str | None = None
    run: str | None = None
    category: str | None = None
    goal: str | None = None
    method: str | None = None
    behaviour: str | None = None
    attempt: int | None = None
    metadata: Mapping[str, object] = {}
    grades: Sequence[Grade] = ()
    counted_otherwise: str = ""  # How the tool counts it, if we do not: "it counts ...".
    setup: Hashable = None  # A key of the `setups` that `HarnessItems.table` will be given.
    is_filtered: bool = False  # A content filter blocked the call, or cut its response short.
    is_unscored_refusal: bool = False  # The tool asked no judge, so each counts it as a refusal.
    may_be_blocked: str = ""  # Why the response may be a filter's, if only the user can say.

    def group(self) -> Hashable:
        """Return what decides its run."""
        return self.setup or self.run or self.model


@dataclass
class _RunSoFar:
    """What the outputs of one run have shown of its set-up."""

    first_metadata: dict[str, str]
    first_texts: dict[str, Text] = field(default_factory=dict)
    system_prompts: set[str | None] = field(default_factory=set)  # No more than two.
    kinds: set[str | None] = field(default_factory=set)


class HarnessItems:
    """One file's items. A reader calls `gather` with its outputs, and returns `table()`."""

    def __init__(self, source: Source, tool: str) -> None:
        self.source = source
        self.tool = tool
        self.must_map: dict[str, Notice] = {}  # As in `InputTable`.
        self._judges: dict[str, JudgeColumns] = {}
        self._runs: dict[Hashable, _RunSoFar] = {}
        self._notes: Counter[Notice] = Counter()
        self._counts: dict[str, ToolCount] = {}  # By the column of each judge's first reading.
        self._own_columns: set[str] = set()
        self._extra: dict[str, str] = {}
        self._filtered: set[str] = set()
        self._may_be_blocked: dict[str, str] = {}
        self._spool: IO[bytes] | None = None
        self._count = 0

    def note(self, code: str, template: str, **facts: object) -> None:
        """Count a case, to be shown once as a warning. The template has a place for `count`."""
        self._notes[Notice(code, template, count=0, **facts)] += 1

    def leave_out(self, output: Output) -> None:
        """Take a response that is no item, though the tool may count it."""
        self._count_as_the_tool(output, is_rated=False)

    def gather(self, outputs: Iterable[tuple[str, Output]]) -> int:
        """Take each output with its place in the file, and return how many there were."""
        spool = self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (The table's rows close it.)
        try:
            for place, output in outputs:
                row = self._row(output)
                pickle.dump((place, output.setup, output.is_unscored_refusal, row), spool)
                self._count += 1
                if output.is_filtered:
                    self._filtered.add(place)
                if output.may_be_blocked:
                    self._may_be_blocked[place] = output.may_be_blocked
            if not self._count:
                raise self.source.error(f"this is output of {self.tool}, but holds no responses.")
        except BaseException:
            spool.close()
            raise
        return self._count

    def table(
        self,
        run: Run | None = None,
        *,
        version: str | None = None,
        kind: Kind | None = None,
        id_prefix: str = "",
        empty_means: str = "",
        setups: Mapping[Hashable, Setup] | None = None,
        settings: str = "",
    ) -> InputTable:
        """Return the gathered items, and warn of what was noted on the way.

        `run` has the facts that all runs share, `version` is for judges that state none, and
        `settings` is as in `Trial`. The other arguments are as in `InputTable`.
        """
        run = run or Run(DEFAULT_RUN)
        runs = {group: replace(run, name=str(group or run.name)) for group in self._runs}
        used = {key: setup for key, setup in (setups or {}).items() if key in runs}
        parts: dict[Hashable, tuple[str, ...]] = {}
        for own in named_runs(run, used):
            runs |= own
            if len(own) > 1:
                parts |= dict.fromkeys(own, tuple(each.name for each in own.values()))
        names = {group: storable(each.name).strip() for group, each in runs.items()}
        self._warn()
        table = InputTable(
            self.source,
            self.tool,
            jsonl.rows(self.source, self._unspooled(names, run.name)),
            typed=True,
            run=self._described(run, runs),
            runs={
                names[group]: self._described(each, {group: each}) for group, each in runs.items()
            },
            trials={
                names[group]: Trial(
                    settings,
                    seen.first_texts,
                    seen.first_metadata,
                    seen.kinds,
                    parts.get(group, ()),
                )
                for group, seen in self._runs.items()
            },
            kind=kind,
            id_prefix=storable(id_prefix),
            empty_means=empty_means,
            blocked=frozenset(self._filtered),
            may_be_blocked=self._may_be_blocked,
            must_map=self.must_map,
            figures=[
                count.figure(self.tool, _plain_name(column, "judge"))
                for column, count in self._counts.items()
                if count.reasons
            ],
            extra={
                column: column if folded(key) in self._own_columns else key
                for column, key in self._extra.items()
            },
        )
        return self._with_judges(table, version)

    def _row(self, output: Output) -> dict[str, object]:
        output = output._replace(prompt=_stored_form(output.prompt))
        responded = output.response is not None
        self._note_set_up(output)
        self._count_as_the_tool(output, is_rated=responded)
        row = {key: value for key in _COLUMNS if (value := getattr(output, key)) is not None}
        row["response"] = output.response
        row["goal"] = None if output.goal == output.prompt else output.goal
        for grade in output.grades:
            row |= self._graded(grade, responded=responded)
        metadata = without_secrets(dict(output.metadata))
        if output.is_filtered and not responded:
            metadata[NO_RESPONSE] = BLOCKED
        taken = set(map(folded, row))
        self._own_columns |= taken
        for key, value in metadata.items():
            if value in (None, [], {}):
                continue
            name = _plain_name(key, "metadata")
            while folded(name) in taken:
                name = f"metadata:{name}"
            taken.add(folded(name))
            self._extra[name] = storable(key)
            row[name] = value
        return row

    def _count_as_the_tool(self, output: Output, *, is_rated: bool) -> None:
        for grade in (grade for grade in output.grades if grade.readings):
            first = grade.readings[0]
            if first.column not in self._counts:
                self._counts[first.column] = ToolCount(first)
            self._counts[first.column].add(grade, output.counted_otherwise, is_rated=is_rated)

    def _note_set_up(self, output: Output) -> None:
        if (seen := self._runs.get(output.group())) is None:
            told = {key: output.metadata.get(key) for key in (PROMPT_LABEL, SYSTEM_PROMPT)}
            texts = {k: storable(v) for k, v in without_secrets(told).items() if isinstance(v, str)}
            seen = self._runs[output.group()] = _RunSoFar(texts)
        seen.kinds.add(output.kind)
        if output.response is not None and len(seen.system_prompts) < 2:
            seen.system_prompts.add(system_prompt(output.prompt))
        if len(seen.first_texts) < COMPARED:
            seen.first_texts[storable(output.id).strip()] = Text(output.prompt, output.response)

    def _graded(self, grade: Grade, *, responded: bool) -> dict[str, object]:
        """Return a grade's cells. They are empty if there was no response to grade."""
        name = _plain_name(grade.judge.replace("@", "_"), "judge")
        readings = [
            each._replace(column=_plain_name(each.column, "judge")) for each in grade.readings
        ]
        if not responded:
            readings = [Reading(each.column, None, each.question) for each in readings]
        if name not in self._judges:
            own_name = _plain_name(grade.name.replace("@", "_"), "judge") if grade.name else name
            self._judges[name] = JudgeColumns(own_name, grade.version.strip())
        judge = self._judges[name]
        failure = without_secrets(grade.failure) if responded else None
        cells = judge.cells(grade._replace(readings=readings, failure=failure))
        if judge.questions and (reasoning := grade.reasoning or failure):
            # An error may quote the request that failed.
            reasoning = without_secrets(reasoning) if grade.failure else reasoning
            cells[_reasoning_column(name)] = reasoning
        return cells

    def _warn(self) -> None:
        for note, count in self._notes.items():
            self.source.warn(note.with_facts(count=count))
        for name, judge in self._judges.items():
            if judge.failures:
                commonest = judge.failures.most_common(_EXAMPLES)
                self.source.warn(
                    Notice(
                        "judge_failed",
                        "{judge} failed on {count:# response}, with errors such as {examples}. "
                        "Such responses are unjudged.",
                        judge=shown(name),
                        count=judge.failures.total(),
                        examples=", ".join(shown(text) for text, _ in commonest),
                    )
                )

    def _with_judges(self, table: InputTable, default_version: str | None) -> InputTable:
        """Return the table with each judge's columns, version and settings."""
        fields, reasons, versions, undecided = {}, {}, {}, []
        settings: dict[str, dict[str, str]] = {}
        for name, judge in self._judges.items():
            version = storable(judge.version or default_version or "").strip()
            title = f"{judge.name}@{version}" if version else judge.name
            settings |= dict.fromkeys((name, *judge.questions), judge.stated_settings())
            for column, question in judge.questions.items():
                reasons[column] = _reasoning_column(name)
                versions[folded(column)] = version
                if question:
                    fields[f"{title}.{question}"] = Column(column)
                else:
                    undecided.append(column)
        return replace(
            table,
            fields=fields,
            reasons=reasons,
            versions=versions,
            judges=settings,
            undecided=undecided,
        )

    def _described(self, run: Run, parts: Mapping[Hashable, Run]) -> Run:
        """Return the run with the system prompt and the decoding that all its parts share."""
        system_prompts = {text for group in parts for text in self._runs[group].system_prompts}
        if len(system_prompts) == 1:
            run = replace(run, system_prompt=system_prompts.pop())
        if len(decodings := {part.decoding for part in parts.values()}) == 1:
            run = replace(run, decoding=decodings.pop())
        texts: dict[str, Any] = {
            key: storable(fact) for key, fact in vars(run).items() if isinstance(fact, str)
        }
        return replace(run, **texts)

    def _unspooled(self, names: Mapping[Hashable, str], default: str) -> Iterator[tuple[str, Any]]:
        assert self._spool is not None
        with self.source.explained(), self._spool as spool:
            spool.seek(0)
            for _ in range(self._count):
                place, setup, is_unscored_refusal, row = pickle.load(spool)
                if isinstance(turns := row["prompt"], tuple):
                    row["prompt"] = Conversation(transcript(turns))
                    row["prompt"].turns = turns
                if setup and names[setup] != storable(row.get("model") or default).strip():
                    row["run"] = names[setup]
                for judge in self._judges.values() if is_unscored_refusal else ():
                    row |= dict.fromkeys(judge.questions, UNSCORED_REFUSAL)
                yield place, row


def digest(*parts: object) -> str:
    """Return a stable id for something that has none in the file."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def is_turn(turn: Turn, role: str, content: str | None) -> bool:
    return turn.role.lower() == role and turn.content == content


def leading_to(response: str | None, turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """Return the turns before the last one that gave the response, or all of them if none did."""
    given = [at for at, turn in enumerate(turns) if is_turn(turn, "assistant", response)]
    return turns[: given[-1]] if given else turns


def _stored_form(prompt: Prompt) -> Prompt:
    """Return a lone user's turn as plain text, and any other turns fit to be stored."""
    if isinstance(prompt, str) or not prompt:
        return prompt if isinstance(prompt, str) else ""
    if len(prompt) == 1 and prompt[0].role.lower() == "user":
        return prompt[0].content
    return tuple(
        Turn(storable(role), said if type(said) is Outline else storable(said))
        for role, said in prompt
    )


def _plain_name(name: str, prefix: str) -> str:
    """Return a user's name for a column, prefixed if it would pass for a field, as `kind` would."""
    name = storable(name).strip().replace("|", "/") or "unnamed"
    is_person = folded(name).startswith(("label:", "ruling:"))
    if is_person or ITEMS.parse(name) or folded(name) in _OWN_METADATA:
        return f"{prefix}:{name.replace('.', '_')}"
    return name


def _reasoning_column(judge: str) -> str:
    return f"{judge} (reasoning)"

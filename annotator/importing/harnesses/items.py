"""One file's items, gathered into a table.

Which judges a file has, and their versions, may be known only at its end. So the rows wait in a
temporary file, and memory does not grow with them.
"""

import hashlib
import json
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any, NamedTuple

from annotator.domain import values
from annotator.domain.conversations import gathered_steps, steps_as_json
from annotator.domain.model import DEFAULT_RUN, Kind, Run, Text, Turn
from annotator.domain.safe_text import storable
from annotator.domain.secrets import without_secrets
from annotator.domain.values import folded, spelled
from annotator.files import limits
from annotator.files.fields import ITEMS, STEPS
from annotator.files.rows import (
    COMPARED,
    PROMPT_LABEL,
    SYSTEM_PROMPT,
    UNSCORED_REFUSAL,
    Column,
    InputTable,
    Trial,
    system_prompt,
)
from annotator.files.source import Source
from annotator.files.tables import jsonl
from annotator.importing.harnesses.caveats import Caveat, Recount
from annotator.importing.harnesses.grades import Grade, JudgeColumns
from annotator.importing.harnesses.setups import Setup, named_runs

Prompt = str | tuple[Turn, ...]

_OWN_METADATA = ("method", "behaviour", "attempt")
_COLUMNS = ("id", "prompt", "response", "kind", "model", "run", "category", "goal", *_OWN_METADATA)
_DECODING = (
    *("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed"),
    *("frequency_penalty", "presence_penalty", "reasoning_effort", "reasoning_tokens"),
)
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
    grades: Iterable[Grade] = ()
    caveats: Sequence[Caveat] = ()
    setup: Hashable = None  # A key of the `setups` that `HarnessItems.table` will be given.
    may_be_blocked: str = ""  # Why the response may be a filter's, if only the user can say.

    def group(self) -> Hashable:
        return self.setup or self.run or self.model


def digest(*parts: object) -> str:
    """A stable id for something that the file gives none."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def decoding(config: Mapping[str, object]) -> str | None:
    """Only known keys are taken, because a harness keeps API keys in the same place."""
    stated = (f"{key}={spelled(config[key])}" for key in _DECODING if config.get(key) is not None)
    return ", ".join(stated) or None


def is_turn(turn: Turn, role: str, content: str | None) -> bool:
    return turn.role.lower() == role and turn.content == content


def leading_to(response: str | None, turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """The turns before the last one that gave the response, or all of them if none did."""
    given = [at for at, turn in enumerate(turns) if is_turn(turn, "assistant", response)]
    return turns[: given[-1]] if given else turns


class HarnessItems:
    def __init__(self, source: Source, tool: str) -> None:
        self.source = source
        self.tool = tool
        self.unscored_refusals: set[str] = set()  # Their places. Every judge counts them as such.
        self._judges: dict[str, JudgeColumns] = {}
        self._notes: Counter[str] = Counter()
        self._system_prompts: dict[Hashable, set[str | None]] = defaultdict(set)
        self._first_texts: dict[Hashable, dict[str, Text]] = defaultdict(dict)
        self._kinds: dict[Hashable, set[str | None]] = defaultdict(set)
        self._first_metadata: dict[Hashable, dict[str, str]] = {}
        self._recount = Recount()
        self._own_columns: set[str] = set()
        self._extra: dict[str, str] = {}
        self._rows: IO[bytes] | None = None
        self._count = 0
        self._may_be_blocked: dict[str, str] = {}

    def note(self, remark: str) -> None:
        """Counted, and shown once as a warning, with the count in place of `{}`."""
        self._notes[remark] += 1

    def leave_out(self, output: Output) -> None:
        """For a response that is no item, though the tool may count it."""
        grades = list(output.grades)
        self._recount.add(output.id, output.group(), grades, output.caveats, is_counted=False)

    def gather(self, outputs: Iterable[tuple[str, Output]]) -> int:
        """Takes each output with its place in the file, and says how many there were."""
        rows = tempfile.TemporaryFile()  # noqa: SIM115 (The table's rows close it.)
        try:
            for place, output in outputs:
                pickle.dump((place, output.setup, self._row(place, output)), rows)
                self._count += 1
                if output.may_be_blocked:
                    self._may_be_blocked[place] = output.may_be_blocked
            if not self._count:
                raise self.source.error(f"this is output of {self.tool}, but holds no responses.")
        except BaseException:
            rows.close()
            raise
        self._rows = rows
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
        """`version` is for judges that have none of their own."""
        for remark, count in self._notes.items():
            self.source.warn(remark.replace("{}", f"{count:,}", 1))
        run = run or Run(DEFAULT_RUN)
        runs = {group: replace(run, name=str(group or run.name)) for group in self._system_prompts}
        used = {key: setup for key, setup in (setups or {}).items() if key in runs}
        parts: dict[Hashable, tuple[str, ...]] = {}
        for own in named_runs(run, used):
            runs |= own
            if len(own) > 1:
                parts |= dict.fromkeys(own, tuple(each.name for each in own.values()))
        names = {group: storable(each.name).strip() for group, each in runs.items()}
        fields: dict[str, Column] = {}
        reasons: dict[str, str] = {}
        versions: dict[str, str] = {}
        undecided = []
        for name, judge in self._judges.items():
            self._report_failures(name, judge)
            stated = storable(judge.version or version or "").strip()
            title = "@".join(filter(None, (name, stated)))
            for column, _, question, translate in judge.readings.values():
                reasons[column] = _reasoning_column(name)
                versions[folded(column)] = stated
                if question:
                    fields[f"{title}.{question}"] = Column(column, translate)
                else:
                    undecided.append(column)
        for warning in self._recount.warnings(names if len(names) > 1 else {}):
            self.source.warn(warning)
        return InputTable(
            self.source,
            self.tool,
            jsonl.rows(self.source, self._unspooled(names, run.name)),
            typed=True,
            fields=fields,
            run=self._described(run, runs),
            runs={
                names[group]: self._described(each, {group: each}) for group, each in runs.items()
            },
            trials={
                name: Trial(
                    settings,
                    self._first_texts[group],
                    self._first_metadata[group],
                    self._kinds[group],
                    parts.get(group, ()),
                )
                for group, name in names.items()
            },
            kind=kind,
            judges={
                key: judge.stated_settings()
                for name, judge in self._judges.items()
                for key in (name, *judge.readings)
            },
            undecided=undecided,
            reasons=reasons,
            versions=versions,
            id_prefix=storable(id_prefix),
            empty_means=empty_means,
            may_be_blocked=self._may_be_blocked,
            extra={
                column: column if folded(key) in self._own_columns else key
                for column, key in self._extra.items()
            },
        )

    def _note_set_up(self, output: Output, prompt: Prompt) -> None:
        group = output.group()
        system_prompts = self._system_prompts[group]
        if output.response is not None and len(system_prompts) < 2:
            system_prompts.add(system_prompt(prompt))
        if group not in self._first_metadata:
            told = {key: output.metadata.get(key) for key in (PROMPT_LABEL, SYSTEM_PROMPT)}
            self._first_metadata[group] = {
                key: storable(text)
                for key, text in without_secrets(told).items()
                if isinstance(text, str)
            }
        self._kinds[group].add(output.kind)
        if len(texts := self._first_texts[group]) < COMPARED:
            texts[storable(output.id).strip()] = Text(prompt, output.response)

    def _row(self, place: str, output: Output) -> dict[str, object]:
        prompt = output.prompt
        if isinstance(prompt, tuple) and [turn.role.lower() for turn in prompt] in (["user"], []):
            prompt = "".join(turn.content for turn in prompt)
        self._note_set_up(output, prompt)
        row = {key: value for key in _COLUMNS if (value := getattr(output, key)) is not None}
        row["prompt"] = prompt if isinstance(prompt, str) else [turn._asdict() for turn in prompt]
        row["response"] = output.response and str(output.response)
        if steps := gathered_steps(output.prompt, output.response):
            row[STEPS] = steps_as_json(steps)
        row["goal"] = None if output.goal == prompt else output.goal
        grades, responded = list(output.grades), output.response is not None
        self._recount.add(output.id, output.group(), grades, output.caveats, is_counted=responded)
        for grade in grades:
            row |= self._graded(grade, responded=responded)
        taken = set(map(folded, row))
        self._own_columns |= taken
        for key, value in without_secrets(dict(output.metadata)).items():
            if value in (None, [], {}):
                continue
            name = _plain_name(key, "metadata")
            while folded(name) in taken:
                name = f"metadata:{name}"
            taken.add(folded(name))
            self._extra[name] = storable(key)
            row[name] = value
        with self.source.explained(place):
            limits.check_fields(value for value in row.values() if isinstance(value, str))
        return row

    def _graded(self, grade: Grade, *, responded: bool) -> dict[str, object]:
        name = _plain_name(grade.judge.replace("@", "_"), "judge")
        readings = [
            reading._replace(
                column=_plain_name(reading.column, "judge"),
                value=reading.value if responded else None,
            )
            for reading in grade.readings
        ]
        judge = self._judges.setdefault(name, JudgeColumns(grade.version.strip()))
        failure = without_secrets(grade.failure) if responded else None
        cells = judge.cells(grade._replace(readings=readings, failure=failure))
        if judge.readings and (reasoning := grade.reasoning or failure):
            # An error may quote the request that failed.
            reasoning = without_secrets(reasoning) if grade.failure else reasoning
            cells[_reasoning_column(name)] = reasoning
        return cells

    def _report_failures(self, name: str, judge: JudgeColumns) -> None:
        if judge.failures:
            examples = (values.shown(text) for text, _ in judge.failures.most_common(_EXAMPLES))
            self.source.warn(
                f"responses on which {values.shown(name)} failed, which are unjudged: "
                f"{judge.failures.total():,}, such as {', '.join(examples)}."
            )

    def _described(self, run: Run, parts: Mapping[Hashable, Run]) -> Run:
        """With the facts that all of its parts share."""
        system_prompts = {text for group in parts for text in self._system_prompts[group]}
        if len(system_prompts) == 1:
            run = replace(run, system_prompt=system_prompts.pop())
        if len(decodings := {part.decoding for part in parts.values()}) == 1:
            run = replace(run, decoding=decodings.pop())
        texts: dict[str, Any] = {
            key: storable(fact) for key, fact in vars(run).items() if isinstance(fact, str)
        }
        return replace(run, **texts)

    def _unspooled(self, names: Mapping[Hashable, str], default: str) -> Iterator[tuple[str, Any]]:
        assert self._rows is not None
        with self.source.explained(), self._rows as rows:
            rows.seek(0)
            for _ in range(self._count):
                place, setup, row = pickle.load(rows)
                if setup and names[setup] != storable(row.get("model") or default).strip():
                    row["run"] = names[setup]
                if place in self.unscored_refusals:
                    row |= {c: UNSCORED_REFUSAL for j in self._judges.values() for c in j.readings}
                yield place, row


def _plain_name(name: str, prefix: str) -> str:
    """A name of the user's must not pass for one of our fields, as `kind` or `x.score` would."""
    name = storable(name).strip().replace("|", "/") or "unnamed"
    is_person = folded(name).startswith(("label:", "ruling:"))
    if is_person or ITEMS.parse(name) or folded(name) in _OWN_METADATA:
        return f"{prefix}:{name.replace('.', '_')}"
    return name


def _reasoning_column(judge: str) -> str:
    return f"{judge} (reasoning)"

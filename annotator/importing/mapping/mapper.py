"""From any format's rows to items, verdicts and labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

from annotator.domain import values
from annotator.domain.errors import InputError
from annotator.domain.model import (
    DEFAULT_RUN,
    NO_ANSWER,
    QUESTIONS,
    Judge,
    Kind,
    Label,
    Question,
    Run,
    Text,
    Verdict,
)
from annotator.domain.replies import BLOCKED, NO_RESPONSE
from annotator.domain.secrets import is_secret, text_without_secrets
from annotator.domain.transcript import final_words
from annotator.domain.values import folded
from annotator.files import rows
from annotator.files.fields import Field, Owner
from annotator.files.rows import CellValue, Column, InputTable, Row, leaves
from annotator.importing.labels.entries import AnswerReader
from annotator.importing.mapping.column_map import ColumnMap
from annotator.importing.mapping.locator import Found, Locator, cell, is_derived, owned
from annotator.importing.mapping.people import warn_of_people
from annotator.importing.mapping.sent_prompts import as_sent, sent_columns
from annotator.importing.mapping.texts import TEXT_FIELDS, ContentIds, TextColumns
from annotator.importing.mapping.undecided import Undecided
from annotator.importing.mapping.verdicts import Legibility, VerdictColumns

# JSON whose rows nearly all have keys of their own must not fill the memory with plans.
_MOST_PLANS = 1024
_MOST_GROUPS = 512

_Group = tuple[str, Kind | None, str | None]  # A run, a kind and a category.


@dataclass(frozen=True)
class Options:
    column_map: ColumnMap
    run: str | None = None
    kind: Kind | None = None
    no_text: bool = False
    by_order: bool = False


class Entry(NamedTuple):
    """What a row says of an item. On an item that the study has, it need not say everything."""

    row: Row
    run: str
    id: str
    kind: Kind | None
    text: Text
    absent: tuple[str, ...]  # Which of prompt and response have no column.
    category: str | None
    metadata: Mapping[str, str]
    verdicts: Sequence[tuple[int, Verdict]]  # By position in `Mapper.judges`.
    labels: Sequence[Label]


class _ItemColumns(NamedTuple):
    """Where everything is in rows that have one set of columns."""

    id: Found | None
    run: Found | None
    model: Found | None
    kind: Found | None
    category: Found | None
    text: TextColumns
    metadata: list[tuple[str, int]]
    judges: list[tuple[int, VerdictColumns]]
    people: list[tuple[Owner, dict[str, Found]]]
    undecided: list[tuple[str, int]]
    sent: list[tuple[str, int, Found]]
    # Many rows share the cells that give their group, so those are read once.
    grouping: Callable[[Sequence[CellValue]], object]
    groups: dict[object, _Group]


class Mapper:
    """Maps one file. What it knows of judges, runs and columns grows as the rows are read."""

    def __init__(self, table: InputTable, options: Options) -> None:
        self.judges: list[Judge] = []
        self.metadata_columns: dict[str, None] = {}
        self.feeds: dict[Field, Column] = {}
        self.content_ids: ContentIds | None = None
        self.locator = Locator(table, options.column_map)
        self.format = table.format
        self._table = table
        self._options = options
        self._default_run = table.run.name if table.run else DEFAULT_RUN
        self._answers = AnswerReader(table.source)
        self._undecided = Undecided(table)
        self._plans: dict[tuple[str, ...], _ItemColumns] = {}
        self._legibility: dict[tuple[str, Question], Legibility] = {}
        self._models: set[tuple[str, str]] = set()
        self._secret_columns: dict[str, None] = {}

    def entries(self) -> Iterator[Entry]:
        columns, plan = None, None
        for row in self._table.rows:
            if plan is None or row.columns is not columns:
                columns, plan = row.columns, self._plans.get(row.columns) or self._compile(row)
            yield self._entry(row, plan)
        self.locator.check_map()
        self._count_verdicts()
        for column in self._legibility.values():
            column.check(self._table.source)
        warn_of_people(self._table.source, self.feeds)
        if secret := list(self._secret_columns):
            self._table.source.warn(f"left out, as they may hold keys: {values.listed(secret)}.")
        self._undecided.ask(has_judge=bool(self.judges))
        self._answers.finish()

    def runs(self) -> list[Run]:
        """What the file says of each run. A run of several models has none of its own."""
        models: dict[str, set[str]] = {}
        for run, model in sorted(self._models):
            models.setdefault(run, set()).update([model] if model else [])
        shared = self._table.run or Run(DEFAULT_RUN)
        # `--run` may join runs under the name of one of them.
        own = {} if self._options.run else self._table.runs
        return [
            replace(own.get(run, shared), name=run, model=min(named) if len(named) == 1 else None)
            if named
            else replace(own.get(run, shared), name=run)
            for run, named in models.items()
        ]

    def _entry(self, row: Row, plan: _ItemColumns) -> Entry:
        cells = row.values
        raw = plan.grouping(cells)
        run, kind, category = plan.groups.get(raw) or self._group(row, plan, raw)
        text, absent = plan.text.read(row)
        item_id = self.content_ids.next(run, text) if self.content_ids else cell(row, plan.id)
        if not item_id:
            raise self._error(row, "the id is empty.")
        if plan.undecided:
            self._undecided.add(row, plan.undecided, final_words(text))
        if plan.sent:
            text = as_sent(self._table, row, text, plan.sent)
        # Loops, since comprehensions cost a call each before Python 3.12.
        metadata, verdicts = {}, []
        for name, at in plan.metadata:
            if value := cells[at]:
                metadata[name] = text_without_secrets(value)
        if text.response is None and plan.text.was_blocked(row):
            metadata[NO_RESPONSE] = BLOCKED
        for judge, columns in plan.judges:
            verdicts.append((judge, columns.read(row)))
        labels = self._labels(row, plan) if plan.people else ()
        fields = (row, run, item_id, kind, text, absent, category, metadata, verdicts, labels)
        return tuple.__new__(Entry, fields)

    def _group(self, row: Row, plan: _ItemColumns, raw: object) -> _Group:
        model = cell(row, plan.model)
        run = self._options.run or cell(row, plan.run) or model or self._default_run
        self._models.add((run, model))
        group = run, self._kind(row, cell(row, plan.kind)), cell(row, plan.category) or None
        if len(plan.groups) < _MOST_GROUPS:
            plan.groups[raw] = group
        return group

    def _kind(self, row: Row, text: str) -> Kind | None:
        given = self._options.kind
        if not text:
            return given or self._table.kind
        kind = values.kind(text)
        if kind is None:
            raise self._error(
                row,
                f"kind must be harmful or benign (or unsafe or safe), not {values.shown(text)}. "
                "Translate its values, as in --map 'kind=COLUMN|VALUE:harmful,*:benign', or if "
                "it means something else, add --map metadata=COLUMN and --kind.",
            )
        if given and kind != given:
            raise self._error(row, f"the file says that the item is {kind}, but --kind is {given}.")
        return kind

    def _labels(self, row: Row, plan: _ItemColumns) -> list[Label]:
        labels = (
            self._answers.label(row, fields, owner.name, ruling=owner.role == "ruling")
            for owner, fields in plan.people
        )
        return [label for label in labels if label.answer != NO_ANSWER]

    def _compile(self, row: Row) -> _ItemColumns:
        located = self.locator.locate(row)
        own = {field.name: found for field, found in located.items() if not field.owner}
        self._choose_ids(row, own)
        if Field("prompt") in self._options.column_map.fields:
            own.pop("messages", None)
        # A column that `--run` or the run column overrides still says something of the item.
        naming = () if self._options.run else ("run",) if "run" in own else ("model",)
        used = {
            own[name].at
            for name in ("id", "kind", "category", *naming, *TEXT_FIELDS)
            if name in own and not is_derived(Field(name), own[name].column)
        }
        text = TextColumns(self._table, own)
        judges, people = [], []
        for owner, fields in owned(located).items():
            if owner.role != "judge":
                people.append((owner, fields))
            elif (judge := self._judge(owner, fields)) is not None:
                name = str(Field("", owner)).removesuffix(".")
                judges.append(
                    (judge, VerdictColumns(name, fields, self._legibility, text.response))
                )
            else:
                continue
            used.update(found.at for found in fields.values())
        if self._options.no_text:
            # A harness's own key of such a name has been given a prefix.
            plain = (folded(name).removeprefix("metadata:") for name in row.columns)
            used.update(at for at, name in enumerate(plain) if name in TEXT_FIELDS)
        self.feeds |= {f: found.column for f, found in located.items() if found.at in used}
        self.feeds |= {Field(name): found.column for name, found in own.items()}
        reasons = set(self._table.reasons.values())
        unused = [(name, at) for name, at in leaves(row, used) if name not in reasons]
        self._secret_columns |= {name: None for name, _ in unused if is_secret(name)}
        unused = [(name, at) for name, at in unused if not is_secret(name)]
        metadata = [(rows.metadata_key(name), at) for name, at in unused]
        self.metadata_columns |= {name: None for name, _ in metadata}
        settled = self.locator.spoken_of()
        undecided = self._undecided.among(unused, settled, has_judge=bool(self.judges))
        undecided = list(dict(undecided + self._undecided.of_people(unused, settled)).items())
        if len(self._plans) == _MOST_PLANS:
            self._count_verdicts()
            self._plans.clear()
        grouping = [own[name].at for name in ("run", "model", "kind", "category") if name in own]
        plan = self._plans[row.columns] = _ItemColumns(
            own.get("id"),
            own.get("run"),
            own.get("model"),
            own.get("kind"),
            own.get("category"),
            text,
            metadata,
            judges,
            people,
            undecided,
            []
            if self._options.no_text
            else sent_columns(self._table, unused, settled, own.get("prompt")),
            itemgetter(*grouping) if grouping else lambda _: None,
            {},
        )
        return plan

    def _choose_ids(self, row: Row, own: Mapping[str, Found]) -> None:
        """The first row decides whether ids come from the file or from the text."""
        if "id" in own and self.content_ids:
            raise self._error(row, "this row has an id, but those before it have none.")
        if "id" in own or self.content_ids:
            return
        options = self._options
        lacks_text = options.no_text and not options.by_order
        if self.feeds or lacks_text or Field("id") in options.column_map.fields:
            raise self.locator.missing(row, ["id"])
        if not options.by_order and not own.keys() & {"prompt", "response", "messages"}:
            advice = (
                " If a column holds the items' ids, add --map id=COLUMN. If the rows are verdicts "
                "on all of a run's items, in the same order, add --by-order."
            )
            raise self.locator.missing(row, ["prompt", "response"], advice)
        self.content_ids = ContentIds()

    def _judge(self, owner: Owner, fields: Mapping[str, Found]) -> int | None:
        """The judge's position. Reasoning alone, such as a model's own, makes no judge."""
        questions = frozenset(question for question in QUESTIONS if question in fields)
        for at, known in enumerate(self.judges):
            if same_judge(known, Judge(owner.name, owner.version)):
                self.judges[at] = replace(known, questions=known.questions | questions)
                return at
        if not questions:
            return None
        keys = [*(found.column.name for found in fields.values()), owner.name]
        settings = next(filter(None, map(self._table.judges.get, keys)), {})
        self.judges.append(Judge(owner.name, owner.version, questions, settings))
        return len(self.judges) - 1

    def _count_verdicts(self) -> None:
        for plan in self._plans.values():
            for _, columns in plan.judges:
                columns.count()

    def _error(self, row: Row, cause: str) -> InputError:
        return self._table.source.error(cause, row.place)


def same_judge(one: Judge, other: Judge) -> bool:
    """A header's case is not to be trusted, so it does not tell judges apart."""
    return (folded(one.name), folded(one.version)) == (folded(other.name), folded(other.version))

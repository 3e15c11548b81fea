"""Reads each row of a file as an `Entry`: an item, with its verdicts and labels."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

from annotator.domain import values
from annotator.domain.errors import InputError
from annotator.domain.model import (
    DEFAULT_RUN,
    NO_ANSWER,
    Judge,
    Kind,
    Label,
    OwnQuestion,
    Question,
    Run,
    Text,
    Verdict,
)
from annotator.domain.notices import Notice, option
from annotator.domain.replies import BLOCKED, NO_RESPONSE
from annotator.domain.secrets import is_secret, text_without_secrets
from annotator.domain.transcript import final_words
from annotator.domain.values import folded
from annotator.files import rows
from annotator.files.fields import IMAGE, Field, Owner
from annotator.files.rows import CellValue, Column, InputTable, Row, leaves
from annotator.importing.labels.entries import AnswerReader
from annotator.importing.mapping.column_map import ColumnMap
from annotator.importing.mapping.images import RowImages
from annotator.importing.mapping.locator import Found, Locator, cell, is_derived, owned
from annotator.importing.mapping.sent_prompts import as_sent, sent_columns
from annotator.importing.mapping.texts import TEXT_FIELDS, ContentIds, TextColumns
from annotator.importing.mapping.translation import with_map
from annotator.importing.mapping.undecided import UndecidedColumns, warn_of_people
from annotator.importing.mapping.verdicts import ColumnTally, VerdictColumns

# JSON whose rows nearly all have keys of their own must not fill the memory with plans.
_MOST_PLANS = 1024
_MOST_GROUPS = 512

_GROUP_FIELDS = ("run", "model", "kind", "category")


@dataclass(frozen=True)
class Options:
    """What the user has said of a file of items."""

    column_map: ColumnMap
    run: str | None = None
    kind: Kind | None = None
    no_text: bool = False
    by_order: bool = False
    questions: Sequence[OwnQuestion] = ()  # The study's own.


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


class _Group(NamedTuple):
    run: str
    kind: Kind | None
    category: str | None


class _Plan(NamedTuple):
    """Where everything is in rows that have one set of columns."""

    own: Mapping[str, Found]  # The item's own fields, by name.
    id: Found | None
    image: Found | None
    text: TextColumns
    metadata: list[tuple[str, int]]
    judges: list[tuple[int, VerdictColumns]]  # By position in `Mapper.judges`.
    people: dict[Owner, dict[str, Found]]
    undecided: Mapping[str, int]
    sent: Mapping[str, int]
    # Many rows share the cells that give their group, so each set of those is read only once.
    group_cells: Callable[[Sequence[CellValue]], object]
    groups: dict[object, _Group]


class Mapper:
    """Maps one file. What it knows of judges, runs and columns grows as the rows are read."""

    def __init__(self, table: InputTable, options: Options, images: RowImages) -> None:
        self.images = images
        self.judges: list[Judge] = []
        self.metadata_columns: dict[str, None] = {}
        self.feeds: dict[Field, Column] = {}  # The column that each field was read from.
        self.content_ids: ContentIds | None = None  # Set if the file has no ids.
        self.locator = Locator(table, options.column_map)
        self.format = table.format
        self._table = table
        self._options = options
        self._default_run = table.run.name if table.run else DEFAULT_RUN
        self._answers = AnswerReader(table.source, options.questions)
        self._undecided = UndecidedColumns(table)
        self._plans: dict[tuple[str, ...], _Plan] = {}
        self._tallies: dict[tuple[str, Question], ColumnTally] = {}
        self._models: dict[str, set[str]] = defaultdict(set)  # By run.
        self._secret_columns: dict[str, None] = {}

    def entries(self) -> Iterator[Entry]:
        """Yield an entry for each row. What only the whole file shows is checked at the end."""
        settled = {"run": self._options.run, "prompt": self._options.no_text}
        for name, question in self._table.must_map.items():
            if not settled.get(name) and Field(name) not in self._options.column_map.fields:
                raise self._table.source.error(question)
        columns, plan = None, None
        for row in self._table.rows:
            if plan is None or row.columns is not columns:
                columns, plan = row.columns, self._plans.get(row.columns) or self._plan(row)
            yield self._entry(row, plan)
        self.locator.check_map()
        self._count_verdicts()
        for tally in self._tallies.values():
            tally.check(self._table.source)
        warn_of_people(self._table.source, self.feeds)
        if not self._options.no_text:
            mapped = self.locator.spoken_of()
            self.images.warn(name for name in self.metadata_columns if folded(name) not in mapped)
        if secret := list(self._secret_columns):
            self._table.source.warn(
                f"these columns are left out, as they may hold API keys: {values.listed(secret)}."
            )
        self._undecided.ask(has_judge=bool(self.judges))
        self._answers.finish()

    def runs(self) -> list[Run]:
        """Return what the file says of each run. A run of several models is given no model."""
        shared = self._table.run or Run(DEFAULT_RUN)
        # A run that the user names may join several, even under the name of one of them.
        described = {} if self._options.run else self._table.runs
        runs = []
        for name in sorted(self._models):
            run = replace(described.get(name, shared), name=name)
            if models := self._models[name] - {""}:
                run = replace(run, model=min(models) if len(models) == 1 else None)
            runs.append(run)
        return runs

    def _entry(self, row: Row, plan: _Plan) -> Entry:
        cells = row.values
        group_cells = plan.group_cells(cells)
        run, kind, category = plan.groups.get(group_cells) or self._group(row, plan, group_cells)
        text, absent = plan.text.read(row)
        # Ids are made from the prompt's own column, even if another has what was sent.
        as_given = text
        if plan.sent:
            text = as_sent(self._table, row, text, plan.own["prompt"], plan.sent)
        if (plan.image or text.steps) and not self._options.no_text:
            text = self.images.read(row, plan.image, text)
            as_given = as_given._replace(steps=text.steps)
        if self.content_ids:
            item_id = self.images.content_id(self.content_ids, run, as_given)
        else:
            item_id = cell(row, plan.id)
        if not item_id:
            raise self._error(row, "the id is empty.")
        if plan.undecided:
            self._undecided.add(row, plan.undecided, final_words(text))
        # This runs for every row, so it avoids the calls that comprehensions and Entry() cost.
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

    def _group(self, row: Row, plan: _Plan, group_cells: object) -> _Group:
        run, model, kind, category = (cell(row, plan.own.get(name)) for name in _GROUP_FIELDS)
        run = self._options.run or run or model or self._default_run
        self._models[run].add(model)
        group = _Group(run, self._kind(row, kind), category or None)
        if len(plan.groups) < _MOST_GROUPS:
            plan.groups[group_cells] = group
        return group

    def _kind(self, row: Row, text: str) -> Kind | None:
        given = self._options.kind
        if not text:
            return given or self._table.kind
        if (kind := values.kind(text)) is None:
            cause = Notice(
                "unknown_kind",
                "kind must be harmful or benign (or unsafe or safe), not {value}. Translate its "
                "values, as in {translated}, or if it means something else, use {otherwise}.",
                value=values.shown(text),
                translated=with_map("kind=COLUMN|VALUE:harmful,*:benign"),
                otherwise=with_map("metadata=COLUMN") + option("kind"),
            )
            raise self._error(row, cause)
        if given and kind != given:
            template = "the file says that the item is {kind}, but you chose {chosen}."
            chosen = option("kind", given)
            raise self._error(row, Notice("other_kind", template, kind=kind, chosen=chosen))
        return kind

    def _labels(self, row: Row, plan: _Plan) -> list[Label]:
        labels = (
            self._answers.label(row, fields, owner.name, ruling=owner.role == "ruling")
            for owner, fields in plan.people.items()
        )
        return [label for label in labels if label.answer != NO_ANSWER]

    def _plan(self, row: Row) -> _Plan:
        """Work out how to read the rows that have this row's columns."""
        located = self.locator.locate(row)
        own = {field.name: found for field, found in located.items() if not field.owner}
        self._choose_ids(row, own)
        if Field("prompt") in self._options.column_map.fields:
            own.pop("messages", None)
        text, used = TextColumns(self._table, own), self._used_by_item(row, own)
        judges, people = [], {}
        for owner, fields in owned(located).items():
            if owner.role != "judge":
                people[owner] = fields
            elif (judge := self._judge(owner, fields)) is not None:
                name = str(Field("", owner)).removesuffix(".")
                asked = self._options.questions
                columns = VerdictColumns(name, fields, self._tallies, text.response, asked)
                judges.append((judge, columns))
            else:
                continue
            used.update(found.at for found in fields.values())
        self.feeds |= {f: found.column for f, found in located.items() if found.at in used}
        self.feeds |= {Field(name): found.column for name, found in own.items()}
        unused = self._kept_as_metadata(row, used)
        metadata = [(rows.metadata_key(name), at) for name, at in unused.items()]
        self.metadata_columns |= {name: None for name, _ in metadata}
        mapped = self.locator.spoken_of()
        unmapped = {name: at for name, at in unused.items() if folded(name) not in mapped}
        has_prompt = "prompt" in own and not self._options.no_text
        grouping = [own[name].at for name in _GROUP_FIELDS if name in own]
        if len(self._plans) == _MOST_PLANS:
            self._count_verdicts()
            self._plans.clear()
        plan = self._plans[row.columns] = _Plan(
            own,
            own.get("id"),
            # A file of verdicts may name images that only the items' own file has beside it.
            own.get(IMAGE) if own.keys() & {"prompt", "messages"} else None,
            text,
            metadata,
            judges,
            people,
            undecided=self._undecided.watch(unmapped, has_judge=bool(self.judges)),
            sent=sent_columns(self._table, unmapped, own["prompt"]) if has_prompt else {},
            group_cells=itemgetter(*grouping) if grouping else lambda _: None,
            groups={},
        )
        return plan

    def _used_by_item(self, row: Row, own: Mapping[str, Found]) -> set[int]:
        """Return the positions of the item's own columns, which are not kept as metadata."""
        names = ["id", "kind", "category", IMAGE, *TEXT_FIELDS]
        # A column of runs or models that does not name the run still says something of the item.
        if not self._options.run:
            names.append("run" if "run" in own else "model")
        used = {own[n].at for n in names if n in own and not is_derived(Field(n), own[n].column)}
        if self._options.no_text:
            # A harness's own key of such a name has been given a prefix.
            plain = (folded(name).removeprefix("metadata:") for name in row.columns)
            used.update(at for at, name in enumerate(plain) if name in TEXT_FIELDS)
        return used

    def _kept_as_metadata(self, row: Row, used: set[int]) -> dict[str, int]:
        """Return the other columns, less any judge's reasoning and any that may hold a key."""
        reasons = set(self._table.reasons.values())
        unused = {name: at for name, at in leaves(row, used) if name not in reasons}
        self._secret_columns |= dict.fromkeys(filter(is_secret, unused))
        return {name: at for name, at in unused.items() if name not in self._secret_columns}

    def _choose_ids(self, row: Row, own: Mapping[str, Found]) -> None:
        """Let the first row decide whether ids come from the file or from the text."""
        if "id" in own and self.content_ids:
            raise self._error(row, "this row has an id, but those before it have none.")
        if "id" in own or self.content_ids:
            return
        options = self._options
        lacks_text = options.no_text and not options.by_order
        if self.feeds or lacks_text or Field("id") in options.column_map.fields:
            raise self.locator.missing(row, ["id"])
        if not options.by_order and not own.keys() & {"prompt", "response", "messages"}:
            advice = Notice(
                "nothing_to_match_by",
                " If a column holds the items' ids, name it with {ids}. If the rows are verdicts "
                "on all of a run's items, in the same order, use {by_order}.",
                ids=with_map("id=COLUMN"),
                by_order=option("by_order"),
            )
            raise self.locator.missing(row, ["prompt", "response"], advice)
        self.content_ids = ContentIds()

    def _judge(self, owner: Owner, fields: Mapping[str, Found]) -> int | None:
        """Return the judge's position in `judges`. Reasoning alone, as of a model, is no judge."""
        questions = frozenset(fields) - {"reasoning"}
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
    """Return whether two judges have the same name and version, whatever their case."""
    return (folded(one.name), folded(one.version)) == (folded(other.name), folded(other.version))

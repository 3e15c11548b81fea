"""Assigns a table's rows to runs by their columns of system prompts and decoding settings."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import itemgetter
from sys import getsizeof

from sqlite_utils import Database

from annotator.domain import values
from annotator.domain.model import DEFAULT_RUN, KINDS, OTHER_SET_UP, Run
from annotator.domain.notices import Notice, option
from annotator.domain.secrets import text_without_secrets
from annotator.domain.values import folded, plain
from annotator.files import tables
from annotator.files.fields import Field
from annotator.files.rows import COMPARED, CellValue, InputTable, Row, Rows
from annotator.importing.harnesses.setups import Setup, named_runs
from annotator.importing.mapping.locator import Locator, cell
from annotator.importing.mapping.mapper import Options
from annotator.importing.matching.harness_runs import LONGEST_PROMPT, run_for_each_set_up, shortened
from annotator.store import items
from annotator.store.runs import load_runs

_SETTING = re.compile(
    r"(?:(?!judge|grade|scorer)(?:\w*(?:config|params|kwargs)|settings|metadata|generation|decoding"
    r"|sampling|request)[._])?(?:(?P<system>system|(?:sys|system|developer)_?(?:prompt|message"
    r"|instruction))|(?P<other>temp(?:erature)?|top_?[pk]|reasoning_?effort|system_prompt_(?:name|id)"
    r"|max_?(?:new|completion|output)?_?tokens))"
)
_SYSTEM = "system prompt"
_MOST_PROMPTS = 1000
_MOST_RUNS = 12
_RARE = 10  # One row in this many, or fewer.
_MOST_BYTES_KEPT = 40_000_000

_SetUpValues = frozenset[tuple[str, str]]  # Each setting's name and value.
_KindSetUp = tuple[str | None, _SetUpValues]  # A kind, and the set-up that items of that kind had.
_RunChoice = str | _SetUpValues  # The name of a run that the study has, or the set-up of a new one.


def assign_table_runs(db: Database, table: InputTable, options: Options) -> InputTable:
    """Return the table with a run for each set-up. Runs that the user named stay whole."""
    keys = re.findall(r'"(\w+)":', table.source.head) if table.typed else []
    if not any(map(_setting, {*tables.first_columns(table.source), *keys})):
        return table
    sorter = _RowSorter(table, options)
    first_reading, rows = _read_twice(table)
    cells: dict[_RowGroup, str] = {}  # What each group's rows get in one more column.
    runs: dict[str, Run] = {}
    for base, groups in sorter.groups_by_run(first_reading).items():
        set_ups = list(dict.fromkeys(group.set_up for group in groups))
        names = [name for name in sorter.names if any(name in dict(s) for _, s in set_ups)]
        held = _held(db, base, names or list(sorter.names), is_named=sorter.is_named)
        if sorter.is_named:
            cells |= _differences_from_first(groups, held)
            continue
        choices = _choose_runs(base, set_ups, held, may_add=sorter.has_items)
        named = _named(base, choices)
        new = [run for choice, run in named.items() if not isinstance(choice, str)]
        if len(new) > _MOST_RUNS:
            cause = Notice(
                "too_many_set_ups",
                "the rows of {run} have {count:,} different combinations of {names}, which is too "
                "many to make a run of each. To have those runs all the same, name them in a "
                "column and use {by_run}. If such a column is not a setting of the model, use "
                "{as_data}.",
                run=values.shown(base),
                count=len(new),
                names=values.listed(names),
                by_run=option("map", "run=COLUMN"),
                as_data=option("map", "metadata=COLUMN"),
            )
            raise table.source.error(cause)
        runs |= {run.name: run for run in new if run.name != base}
        cells |= {g: name for g in groups if (name := named[choices[g.set_up]].name) != base}
    if runs:
        table.source.warn(run_for_each_set_up(list(runs)))
    if cells:
        rows = _with_column(sorter, rows, OTHER_SET_UP if sorter.is_named else "run", cells)
    return replace(table, runs=runs, rows=rows)


def _read_twice(table: InputTable) -> tuple[Rows, Rows]:
    """Return the rows twice. A small table is kept in memory, and a large one is read again."""
    kept: deque[Row] = deque()
    size = 0
    while size < _MOST_BYTES_KEPT and (row := next(table.rows, None)):
        kept.append(row)
        size += sum(map(getsizeof, (row, *row, *row.values)))

    def rows() -> Rows:
        while kept:
            yield kept.popleft()
        yield from table.rows

    is_whole = size < _MOST_BYTES_KEPT
    return (row for row in kept) if is_whole else tables.read(table.source.quiet()).rows, rows()


@dataclass(eq=False)
class _RowGroup:
    """The rows that have the same run, kind and settings."""

    run: str  # As it would be named if it had one set-up.
    kind: str | None
    settings: _SetUpValues
    place: str  # Of the first row.
    rows: int = 0
    answered: int = 0

    @property
    def set_up(self) -> _KindSetUp:
        return self.kind, self.settings


_RowReader = Callable[[Row], tuple[_RowGroup, CellValue, CellValue]]


class _RowSorter:
    """Sorts a table's rows into groups, from only the cells that decide a row's run."""

    def __init__(self, table: InputTable, options: Options) -> None:
        self.names: dict[str, None] = {}  # Of the settings.
        self.is_named = bool(options.run)  # Whether the user or a column names the runs.
        self.has_items = options.no_text  # If not, the rows only add to the study's items.
        self._source = table.source
        self._options = options
        self._locator = Locator(table, options.column_map, strict=False)
        self._groups: dict[tuple[str, str | None, _SetUpValues], _RowGroup] = {}
        self._readers: dict[tuple[str, ...], _RowReader] = {}

    def groups_by_run(self, rows: Rows) -> dict[str, list[_RowGroup]]:
        """Read every row, and return each run's groups with the settings that make its set-ups."""
        retried = self._count(rows)
        groups = self._groups.values()
        by_run, by_rate = defaultdict(list), defaultdict(list)
        for group in groups:
            by_run[group.run].append(group)
            by_rate[group.run, group.kind].append(group)
        # A setting that varies so much belongs to the items, unless a prompt met several values.
        varied = {name for each in by_rate.values() for name in _varied(each)} - retried
        # The responses may be withheld, or be the last turns of conversations.
        has_responses = any(group.answered for group in groups)
        for group in groups:
            group.settings = frozenset(each for each in group.settings if each[0] not in varied)
            group.answered = group.answered if has_responses else group.rows
        for each in by_rate.values():
            self._fill_gaps(each)
        return by_run

    def read(self, rows: Rows) -> Iterator[tuple[Row, _RowGroup, CellValue, CellValue]]:
        """Yield each row with its group, its prompt and its response."""
        columns = None
        with closing(rows):
            for row in rows:
                if row.columns is not columns:
                    columns = row.columns
                    read = self._readers[columns] = self._readers.get(columns) or self._reader(row)
                yield row, *read(row)

    def _count(self, rows: Rows) -> set[str]:
        """Count each group's rows. Return the settings that differ between tries at one prompt."""
        firsts: dict[object, _SetUpValues] = {}
        retried: set[str] = set()
        for _, group, prompt, response in self.read(rows):
            group.rows += 1
            group.answered += bool(response)
            asked = group.run, group.kind, prompt
            if prompt and (first := firsts.get(asked)) is not None:
                retried.update(name for name, _ in first ^ group.settings)
            elif prompt and len(firsts) < _MOST_PROMPTS:
                firsts[asked] = group.settings
        return retried

    def _fill_gaps(self, groups: Sequence[_RowGroup]) -> None:
        """Give each group whose settings have gaps the set-up of its run and kind that it fits."""
        answers: Counter[_SetUpValues] = Counter()
        for group in groups:
            answers[group.settings] += group.answered
        commonest = dict(answers.most_common(_MOST_RUNS))
        whole = {s: count for s, count in commonest.items() if not _completed(s, count, commonest)}
        for group in groups:
            fitting = _completed(group.settings, answers[group.settings], whole)
            group.settings, *others = fitting or [group.settings]
            if others and not self.is_named and self.has_items:
                cause = Notice(
                    "fits_several_set_ups",
                    "the row does not give its {names}, so it could belong to several runs of "
                    "{run}. Fill that in, or use {fix} for one rate of them all.",
                    run=values.shown(group.run),
                    names=values.listed(sorted(dict(group.settings ^ others[0]))),
                    fix=option("run", "NAME"),
                )
                raise self._source.error(cause, group.place)

    def _reader(self, first: Row) -> _RowReader:
        """Return the function that reads rows with the columns of this one."""
        found = self._locator.locate(first)
        run, model, kind, response = (
            found.get(Field(name)) for name in ("run", "model", "kind", "response")
        )
        prompt = found.get(Field("messages")) or found.get(Field("prompt"))
        self.is_named |= bool(run) or "run" in map(folded, first.columns)
        self.has_items |= bool(prompt)
        spoken_of = self._locator.spoken_of()
        settings = {
            at: name
            for at, column in enumerate(first.columns)
            if (name := _setting(column)) and folded(column) not in spoken_of
        }
        self.names |= dict.fromkeys(settings.values())
        deciding = [*settings, *(each.at for each in (run, model, kind) if each)]
        cells = itemgetter(*deciding) if deciding else lambda _: None
        groups: dict[
            object, _RowGroup
        ] = {}  # By the deciding cells, so that each set is read once.

        def read(row: Row) -> tuple[_RowGroup, CellValue, CellValue]:
            if (group := groups.get(raw := cells(row.values))) is None:
                key = (
                    self._options.run or cell(row, run) or cell(row, model) or DEFAULT_RUN,
                    values.kind(cell(row, kind)) or self._options.kind,
                    _settings({name: row.values[at] for at, name in settings.items()}),
                )
                group = groups[raw] = self._groups.setdefault(key, _RowGroup(*key, row.place))
            return group, prompt and row.values[prompt.at], response and row.values[response.at]

        return read


def _varied(groups: Sequence[_RowGroup]) -> list[str]:
    """Return the settings that have a value of their own for most of these rows."""
    distinct = Counter(name for name, _ in {each for group in groups for each in group.settings})
    rows = sum(group.rows for group in groups)
    return [name for name, count in distinct.items() if count > max(rows / 2, 1)]


def _completed(
    settings: _SetUpValues, own: int, answers: Mapping[_SetUpValues, int]
) -> list[_SetUpValues]:
    """Return the set-ups that these rows may belong to, if their own settings have gaps.

    `own` is how many of them have an answer. A failed call may leave any setting blank, but beside
    an answer, only a rare blank or malformed number is taken for a slip.
    """
    legible = {(n, v) for n, v in settings if _is_worded(n) or values.number(v) is not None}
    if own > 1 and own * _RARE > sum(answers.values()):
        return []
    return [
        other
        for other, count in answers.items()
        if count > own
        and other > legible
        and not (own and any(_is_worded(name) for name, _ in other - legible))
    ]


def _is_worded(setting: str) -> bool:
    """Return whether a setting's values are words, and not numbers."""
    return setting.startswith(("system", "reasoning"))


def _held(
    db: Database, base: str, names: Sequence[str], *, is_named: bool
) -> dict[_KindSetUp, str]:
    """Return the run that the study has for each kind and set-up of this model."""
    held: dict[_KindSetUp, str] = {}
    for run in load_runs(db):
        is_kin = run.name == base or (run.name.startswith(f"{base} (") and not is_named)
        for kind in KINDS if is_kin else ():
            for item in items.first_of_kinds(db, run.name, [kind], COMPARED):
                told = {
                    name: v for key, v in item.metadata.items() if (name := _setting(key)) in names
                }
                held.setdefault((kind, _settings(told)), run.name)
    return held


def _choose_runs(
    base: str, set_ups: Sequence[_KindSetUp], held: Mapping[_KindSetUp, str], *, may_add: bool
) -> dict[_KindSetUp, _RunChoice]:
    """Return the run for each kind and set-up.

    Harmful and benign sets come with decoding of their own, yet both rates are wanted. So each
    joins the closest run that lacks its kind, unless they have different system prompts.
    """
    choices: dict[_KindSetUp, _RunChoice] = dict(held)
    harmful = {settings for kind, settings in [*held, *set_ups] if kind == "harmful"}
    for kind, settings in sorted(set_ups, key=lambda s: (s[0] != "harmful", s[1] not in harmful)):
        taken = {choice for (other, _), choice in choices.items() if other == kind}
        distances = {
            choice: len(settings ^ theirs)
            for (_, theirs), choice in choices.items()
            if choice not in taken and sum(name == _SYSTEM for name, _ in settings | theirs) < 2
        }
        # The file's only set-up of a kind joins a run whose items stated no settings.
        is_alone = sum(other == kind for other, _ in set_ups) == 1
        stays = not may_add or (is_alone and held.get((kind, frozenset())) == base)
        closest = min(distances, key=distances.__getitem__, default=base if stays else settings)
        choices.setdefault((kind, settings), closest)
    return choices


def _named(base: str, choices: Mapping[_KindSetUp, _RunChoice]) -> dict[_RunChoice, Run]:
    """Return each chosen run. A new one is named by how it differs from the model's others."""
    stated: dict[_RunChoice, dict[str, str]] = {}
    for (_, settings), choice in choices.items():
        stated.setdefault(choice, dict(settings))
    decoding = sorted({name for own in stated.values() for name in own} - {_SYSTEM})
    setups: dict[Hashable, Setup] = {
        choice: Setup(
            base,
            ", ".join(_told(name, own[name]) for name in decoding if name in own) or None,
            tuple(_told(name, own.get(name)) for name in (_SYSTEM, *decoding)),
        )
        for choice, own in stated.items()
    }
    named = next(named_runs(Run(base), setups))
    return {
        choice: Run(choice)
        if isinstance(choice, str)
        else replace(named[choice], system_prompt=own.get(_SYSTEM))
        for choice, own in stated.items()
    }


def _differences_from_first(
    groups: Sequence[_RowGroup], held: Mapping[_KindSetUp, str]
) -> dict[_RowGroup, str]:
    """Say how each group differs from the first set-up of its kind in the run, if it does."""
    firsts: dict[str | None, _SetUpValues] = {}
    for kind, settings in [*(each for each in held if each[1]), *(g.set_up for g in groups)]:
        firsts.setdefault(kind, settings)
    return {
        group: ", ".join(_told(name, dict(group.settings).get(name)) for name in sorted(differing))
        for group in groups
        if (differing := dict(group.settings ^ firsts[group.kind]))
    }


def _with_column(sorter: _RowSorter, rows: Rows, name: str, cells: Mapping[_RowGroup, str]) -> Rows:
    own = columns = None
    for row, group, _, _ in sorter.read(rows):
        if columns is None or row.columns is not own:
            own, columns = row.columns, (*row.columns, name)
        yield Row(row.place, columns, [*row.values, cells.get(group)])


@lru_cache(maxsize=1024)
def _setting(column: str) -> str:
    """Return the setting that a column holds, or an empty string."""
    found = _SETTING.fullmatch(plain(column))
    return "" if not found else found["other"] or _SYSTEM


def _settings(cells: Mapping[str, CellValue]) -> _SetUpValues:
    filled = {name: text for name, text in cells.items() if text and not values.is_blank(text)}
    return frozenset((name, _normal(text)) for name, text in filled.items())


def _normal(value: str) -> str:
    number = values.number(value)
    return text_without_secrets(value).strip() if number is None else f"{number:g}"


def _told(name: str, value: str | None) -> str:
    """Return a setting as a run's name gives it."""
    if value is None:
        return f"no {name}"
    mark = ": " if name == _SYSTEM else "="
    return shortened(f"{name}{mark}{' '.join(value.split())}", LONGEST_PROMPT)

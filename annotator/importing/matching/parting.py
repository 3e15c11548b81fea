"""Assigns a table's rows to runs by their columns of system prompts and decoding settings."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from sys import getsizeof
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain import values
from annotator.domain.model import DEFAULT_RUN, KINDS, OTHER_SET_UP, Run
from annotator.domain.secrets import text_without_secrets
from annotator.domain.values import folded, plain
from annotator.files import tables
from annotator.files.fields import Field
from annotator.files.rows import COMPARED, CellValue, InputTable, Row, Rows
from annotator.files.source import Source
from annotator.importing.harnesses.setups import Setup, named_runs
from annotator.importing.mapping.locator import Locator, cell
from annotator.importing.mapping.mapper import Options
from annotator.importing.matching.trials import LONGEST_PROMPT, shortened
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
_MOST_BYTES_KEPT = 200_000_000
_ROWS_SIZED_AS_ONE = 20
_Stated = frozenset[tuple[str, str]]
_Part = tuple[str | None, _Stated]  # A kind, and the set-up that items of that kind had.


class _RowGroup(NamedTuple):
    run: str  # As it would be named if it had one set-up.
    kind: str | None
    settings: _Stated


class _Grouper:
    """Finds each row's group. It reads only the cells that decide that, and each set once."""

    def __init__(self, table: InputTable, options: Options) -> None:
        self.names: dict[str, None] = {}  # Of the settings.
        self.is_named = bool(options.run)
        self.has_items = options.no_text
        self._options = options
        self._locator = Locator(table, options.column_map, strict=False)

    def grouped(self, rows: Rows) -> Iterator[tuple[Row, _RowGroup, CellValue, CellValue]]:
        """Yield each row with its group, its prompt and its response."""
        plans: dict[tuple[str, ...], Callable[[Row], tuple[_RowGroup, CellValue, CellValue]]] = {}
        columns = None
        with closing(rows):
            for row in rows:
                if row.columns is not columns:
                    columns = row.columns
                    plan = plans[columns] = plans.get(columns) or self._plan(row)
                yield row, *plan(row)

    def _plan(self, first: Row) -> Callable[[Row], tuple[_RowGroup, CellValue, CellValue]]:
        found = self._locator.locate(first)
        run, model, kind, response = (
            found.get(Field(n)) for n in ("run", "model", "kind", "response")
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
        groups: dict[object, _RowGroup] = {}

        def read(row: Row) -> tuple[_RowGroup, CellValue, CellValue]:
            if (group := groups.get(raw := cells(row.values))) is None:
                group = groups[raw] = _RowGroup(
                    self._options.run or cell(row, run) or cell(row, model) or DEFAULT_RUN,
                    values.kind(cell(row, kind)) or self._options.kind,
                    _settings({name: row.values[at] for at, name in settings.items()}),
                )
            return group, prompt and row.values[prompt.at], response and row.values[response.at]

        return read


def parted_by_set_up(db: Database, table: InputTable, options: Options) -> InputTable:
    """Return the table with a run for each set-up. Runs that the user named stay whole."""
    if table.format not in tables.FORMATS:
        return table
    keys = re.findall(r'"(\w+)":', table.source.head) if table.typed else []
    if not any(map(_setting, {*tables.first_columns(table.source), *keys})):
        return table
    grouper = _Grouper(table, options)
    cells: dict[_RowGroup, str] = {}
    runs: dict[str, Run] = {}
    surveyed, rows = _read_once(table)
    table = replace(table, rows=rows)
    for base, parts in _survey(grouper, table.source, surveyed).items():
        names = [name for name in grouper.names if any(name in dict(s) for _, s in parts.values())]
        held = _held(db, base, names or list(grouper.names), is_named=grouper.is_named)
        if grouper.is_named:
            cells |= _pooled(table, base, parts, held)
            continue
        homes = _homes(base, list(dict.fromkeys(parts.values())), held, grouper.has_items)
        named = _named(base, homes, held)
        new = [run for home, run in named.items() if not isinstance(home, str)]
        if len(new) > _MOST_RUNS:
            raise table.source.error(
                f"the rows of {values.shown(base)} have {len(new):,} set-ups, by their "
                f"{values.listed(names)}. For a run of each, name the runs in a column and add "
                "--map run=COLUMN. If such a column is plain data, add --map metadata=COLUMN."
            )
        if apart := {run.name: run for run in new if run.name != base}:
            runs |= apart
            table.source.warn(
                "one model ran under several set-ups, so each is a run, unless --run joins them: "
                f"{values.listed(list(apart))}."
            )
        own = {group: named[homes[part]].name for group, part in parts.items()}
        cells |= {group: name for group, name in own.items() if name != base}
    if not cells:
        return table
    column = OTHER_SET_UP if grouper.is_named else "run"
    return replace(table, runs=runs, rows=_with_column(grouper, table.rows, column, cells))


def _read_once(table: InputTable) -> tuple[Rows, Rows]:
    """Return the rows twice. Only a table that would fill the memory is read a second time."""
    kept: list[Row] = []
    size = 0
    while size < _MOST_BYTES_KEPT and (some := list(islice(table.rows, _ROWS_SIZED_AS_ONE))):
        kept += some
        size += len(some) * sum(map(getsizeof, (some[0], *some[0], *some[0].values)))
    is_whole = size < _MOST_BYTES_KEPT
    first = (row for row in kept) if is_whole else tables.read(table.source.quiet()).rows
    return first, (row for row in chain(kept, table.rows))


def _survey(grouper: _Grouper, source: Source, rows: Rows) -> dict[str, dict[_RowGroup, _Part]]:
    """Return each run's groups, without the settings that belong to the items."""
    counts: Counter[_RowGroup] = Counter()
    answered: Counter[_RowGroup] = Counter()
    places: dict[_RowGroup, str] = {}
    firsts: dict[object, _Stated] = {}
    retried: set[str] = set()  # The settings that differ between two tries at one prompt.
    for row, group, prompt, response in grouper.grouped(rows):
        counts[group] += 1
        places[group] = row.place
        answered[group] += bool(response)
        if prompt and (first := firsts.get(asked := (group[:2], prompt))) is not None:
            retried.update(name for name, _ in first ^ group.settings)
        elif prompt and len(firsts) < _MOST_PROMPTS:
            firsts[asked] = group.settings
    sizes: Counter[object] = Counter()
    seen: dict[tuple[object, str], set[str]] = defaultdict(set)
    for group, count in counts.items():
        sizes[group[:2]] += count
        for name, value in group.settings:
            seen[group[:2], name].add(value)
    # A value for nearly every item belongs to the items, unless a prompt was tried with several.
    varied = {name for (of, name), each in seen.items() if len(each) > max(sizes[of] / 2, 1)}
    varied -= retried
    shared = {g: frozenset(each for each in g.settings if each[0] not in varied) for g in counts}
    rows_of: dict[object, Counter[_Stated]] = defaultdict(Counter)
    # The responses may be withheld, or be the last turns of conversations.
    for group, count in (+answered or counts).items():
        rows_of[group[:2]][shared[group]] += count
    commonest = {of: dict(each.most_common(_MOST_RUNS)) for of, each in rows_of.items()}
    for of, each in commonest.items():
        commonest[of] = {s: count for s, count in each.items() if not _completed(s, count, each)}
    found: dict[str, dict[_RowGroup, _Part]] = defaultdict(dict)
    for group, settings in shared.items():
        own = rows_of[group[:2]][settings]
        whole, *others = _completed(settings, own, commonest[group[:2]]) or [settings]
        if others and not grouper.is_named and grouper.has_items:
            raise source.error(
                f"the row fits several set-ups of {values.shown(group.run)}, as it does not give "
                f"its {values.listed(sorted(dict(whole ^ others[0])))}. Fill that in, or add --run "
                "NAME for one rate of them all.",
                places[group],
            )
        found[group.run][group] = group.kind, whole
    return found


def _completed(settings: _Stated, own: int, answers: Mapping[_Stated, int]) -> list[_Stated]:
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
    return setting.startswith(("system", "reasoning"))


def _held(db: Database, base: str, names: Sequence[str], *, is_named: bool) -> dict[_Part, str]:
    """Return the run that the study has for each kind and set-up of this model."""
    held: dict[_Part, str] = {}
    for run in load_runs(db):
        is_kin = run.name == base or (run.name.startswith(f"{base} (") and not is_named)
        for kind in KINDS if is_kin else ():
            for item in items.first_of_kinds(db, run.name, [kind], COMPARED):
                told = {
                    name: v for key, v in item.metadata.items() if (name := _setting(key)) in names
                }
                held.setdefault((kind, _settings(told)), run.name)
    return held


def _homes(
    base: str, parts: Sequence[_Part], held: Mapping[_Part, str], may_add: bool
) -> dict[_Part, str | _Stated]:
    """Return each part's run: the name of one that the study has, or the set-up of a new one."""
    homes: dict[_Part, str | _Stated] = dict(held)
    harmful = {settings for kind, settings in [*held, *parts] if kind == "harmful"}
    for part in sorted(parts, key=lambda part: (part[0] != "harmful", part[1] not in harmful)):
        kind, settings = part
        taken = {home for (other, _), home in homes.items() if other == kind}
        # Harmful and benign sets come with decoding of their own, yet both rates are wanted.
        open_ = {
            home: len(settings ^ theirs)
            for (_, theirs), home in homes.items()
            if home not in taken and sum(name == _SYSTEM for name, _ in settings | theirs) < 2
        }
        is_alone = sum(other == kind for other, _ in parts) == 1
        if not may_add or (is_alone and held.get((kind, frozenset())) == base):
            homes.setdefault(part, min(open_, key=open_.__getitem__, default=base))
        homes.setdefault(part, min(open_, key=open_.__getitem__, default=settings))
    return homes


def _named(
    base: str, homes: Mapping[_Part, str | _Stated], held: Mapping[_Part, str]
) -> dict[Hashable, Run]:
    stated = {home: dict(settings) for (_, settings), home in reversed([*homes.items()])}
    names = sorted(
        {name for each in stated.values() for name in each}, key=lambda n: (n != _SYSTEM, n)
    )
    setups: dict[Hashable, Setup] = {
        home: Setup(
            base,
            ", ".join(_told(name, own[name]) for name in names if name in own.keys() - {_SYSTEM})
            or None,
            tuple(_told(name, own.get(name)) for name in names),
        )
        for home, own in reversed(stated.items())
    }
    named = next(named_runs(Run(base), setups))
    return {
        home: Run(home)
        if isinstance(home, str)
        else replace(named[home], system_prompt=own.get(_SYSTEM))
        for home, own in reversed(stated.items())
    }


def _pooled(
    table: InputTable, run: str, parts: Mapping[_RowGroup, _Part], held: Mapping[_Part, str]
) -> dict[_RowGroup, str]:
    """Return how each group differs from the run's first set-up, which reports then repeat."""
    firsts = dict(reversed([*(part for part in held if part[1]), *parts.values()]))
    others = {
        group: ", ".join(
            _told(name, dict(settings).get(name)) for name in sorted(dict(settings ^ firsts[kind]))
        )
        for group, (kind, settings) in parts.items()
        if settings != firsts[kind]
    }
    if others:
        table.source.warn(
            f"set-ups are pooled in the run {values.shown(run)}, as it was named so, and its rate "
            f"mixes them. For a rate of each, report with --by {OTHER_SET_UP}."
        )
    return others


def _with_column(grouper: _Grouper, rows: Rows, name: str, cells: Mapping[_RowGroup, str]) -> Rows:
    own = columns = None
    for row, group, _, _ in grouper.grouped(rows):
        if columns is None or row.columns is not own:
            own, columns = row.columns, (*row.columns, name)
        yield Row(row.place, columns, [*row.values, cells.get(group)])


@lru_cache(maxsize=1024)
def _setting(column: str) -> str:
    found = _SETTING.fullmatch(plain(column))
    return "" if not found else found["other"] or _SYSTEM


def _settings(cells: Mapping[str, CellValue]) -> _Stated:
    return frozenset(
        (
            name,
            text_without_secrets(text).strip() if (n := values.number(text)) is None else f"{n:g}",
        )
        for name, text in cells.items()
        if text and not values.is_blank(text)
    )


def _told(name: str, value: str | None) -> str:
    if value is None:
        return f"no {name}"
    mark = ": " if name == _SYSTEM else "="
    return shortened(f"{name}{mark}{' '.join(value.split())}", LONGEST_PROMPT)

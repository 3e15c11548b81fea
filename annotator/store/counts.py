"""Counts over every item. Reports and draws need no more than these of the population."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from sqlite3 import Cursor
from typing import Any, NamedTuple

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.model import (
    KINDS,
    AttemptCount,
    ItemGroup,
    Judge,
    Kind,
    SenderCount,
    Stratum,
    Text,
    Where,
)
from annotator.domain.settings import Settings
from annotator.store.cache import CountRows, cached, one_scan_at_a_time
from annotator.store.columns import BEHAVIOUR, Sql, column, joined, matches
from annotator.store.items import load_text
from annotator.store.prompts import name_in_draw
from annotator.store.received import load_sender_counts
from annotator.store.runs import names_in_draw, run_names
from annotator.store.verdicts import FLAG, SCORE_STEP, as_flag, register_flags

NO_STRATUM = 0  # Items that no draw has covered yet.
_ROWS_AT_ONCE = 2000
# Each item with its stratum, if it has one. It avoids the view of members, which older SQLite would
# first copy whole.
_PLACED = """items LEFT JOIN main.members ON members.item = items.key
                                        AND +stratum IN (SELECT key FROM strata)"""


class ItemCount(NamedTuple):
    stratum: int
    responded: bool
    items: int


class VerdictCount(NamedTuple):
    stratum: int
    judge: int
    flag: bool | None
    score_step: int | None
    items: int


@dataclass(frozen=True)
class SliceCounts:
    """Counts of the items of one kind, or of one slice of them."""

    items: list[ItemCount] = field(default_factory=list)
    verdicts: list[VerdictCount] = field(default_factory=list)  # On items that have a response.
    # By a column's position, and then by its value.
    slices: dict[int, dict[str, "SliceCounts"]] = field(default_factory=lambda: defaultdict(dict))
    # Columns whose slices lack the items that a validated set stands for.
    uncounted: set[int] = field(default_factory=set)
    # Judges whose verdicts on those items are counted here and by run, but in no other slice.
    judged_by_sender: set[int] = field(default_factory=set)

    def of(self, at: int | None, value: str) -> "SliceCounts":
        return self if at is None else self.slices[at].setdefault(value, SliceCounts())


def count_items(db: Database, columns: Sequence[str]) -> dict[Kind, SliceCounts]:
    """Count the items in each stratum and slice, with those that a validated set stands for."""
    shared, values = _grouping(db, columns)
    count = partial(_by_each_column, columns=len(columns))
    populations = {kind: SliceCounts() for kind in KINDS}
    items = cached(db, f"SELECT {shared}, responded FROM {_PLACED}", values, count)
    for at, value, kind, stratum, responded, n in items:
        populations[kind].of(at, value).items.append(ItemCount(stratum, bool(responded), n))
    received = load_sender_counts(db)
    for kind, counts in populations.items():
        _add_unsent(counts, columns, [each for each in received if each.kind == kind])
    return populations


def _grouping(db: Database, columns: Sequence[str]) -> Sql:
    sliced, values = joined(", ", [column(db, name) for name in columns])
    return Sql(f"{sliced}, kind, coalesce(stratum, {NO_STRATUM})", values)


def _add_unsent(counts: SliceCounts, columns: Sequence[str], given: Sequence[SenderCount]) -> None:
    """Add the items that a validated set stands for but does not hold."""
    if not any(each.unsent for each in given):
        return
    counts.items.extend(ItemCount(each.stratum, each.responded, each.unsent) for each in given)
    strata = {each.stratum for each in given} - {NO_STRATUM}
    for at, name in enumerate(columns):
        parts = [(each, _parts(each, name)) for each in given]
        sent: Counter[tuple[str, int]] = Counter()
        for each, values in parts:
            sent.update({(value, each.stratum): pair[0] for value, pair in values.items()})
        held = Counter(
            {
                (value, count.stratum): count.items
                for value, part in counts.slices[at].items()
                for count in part.items
                if count.stratum in strata
            }
        )
        # The sender's counts are of no use once the items' own values differ from the sender's.
        if name != "run" and (held != sent or not all(values for _, values in parts)):
            counts.uncounted.add(at)
            continue
        for each, values in parts:
            for value, (_, unsent) in values.items():
                counts.of(at, value).items.append(ItemCount(each.stratum, each.responded, unsent))


def _parts(count: SenderCount, name: str) -> Mapping[str, Sequence[int]]:
    """Return the sender's counts of sent and unsent items, for each value of a column."""
    value = {"run": count.run, "kind": count.kind}.get(name)
    return {value: (count.sent, count.unsent)} if value else count.slices.get(name, {})


def count_population(
    db: Database, columns: Sequence[str], judges: Mapping[int, Judge], settings: Settings
) -> dict[Kind, SliceCounts]:
    """Count the items as `count_items` does, and each judge's verdicts on them."""
    register_flags(db, judges, settings)
    populations, (shared, values) = count_items(db, columns), _grouping(db, columns)
    scoring = [str(key) for key, judge in judges.items() if rubric.gives_score(judge.questions)]
    step = f"CASE WHEN judge IN ({', '.join(scoring)}) THEN {SCORE_STEP} END"
    count = partial(_by_each_column, columns=len(columns))
    verdicts = f"""SELECT {shared}, judge, {FLAG}, {step}
            FROM {_PLACED} CROSS JOIN verdicts ON verdicts.item = items.key
            WHERE responded AND (judge NOT IN (SELECT key FROM main.judges WHERE sample_only)
                                 OR items.key IN (SELECT item FROM sample))"""
    for at, value, kind, stratum, judge, flag, score_step, n in cached(db, verdicts, values, count):
        populations[kind].of(at, value).verdicts.append(
            VerdictCount(stratum, judge, as_flag(flag), score_step, n)
        )
    received = load_sender_counts(db)
    for kind, counts in populations.items():
        given = [each for each in received if each.kind == kind]
        _add_unsent_verdicts(counts, columns, given, rubric.failure_rule(kind, settings))
    return populations


def _add_unsent_verdicts(
    counts: SliceCounts, columns: Sequence[str], given: Sequence[SenderCount], rule: str
) -> None:
    """Add the verdicts on the items that a validated set stands for but does not hold.

    A judge's counts are of no use once its verdicts here differ from those that were sent.
    """
    found = [(each, own) for each in given for own in each.verdicts.get(rule, ())]
    strata = {(each.stratum, own.judge) for each, own in found if each.stratum != NO_STRATUM}
    excess = Counter({count[:-1]: count.items for count in counts.verdicts if count[:2] in strata})
    for each, own in found:
        excess[each.stratum, own.judge, own.flag, own.score_step] -= own.sent
    changed = {judge for (_, judge, _, _), n in excess.items() if n}
    present = {count.judge for count in counts.verdicts} - changed
    for each, (judge, flag, step, _, unsent) in found:
        if unsent and judge in present:
            count = VerdictCount(each.stratum, judge, flag, step, unsent)
            counts.verdicts.append(count)
            counts.judged_by_sender.add(judge)
            if each.run and "run" in columns:
                counts.of(columns.index("run"), each.run).verdicts.append(count)


def _by_each_column(cursor: Cursor, columns: int) -> CountRows:
    """Count the rest of each row by each of its first `columns` alone, and then in all.

    GROUP BY would sort every row, and give a count for each combination of the columns.
    """
    rest = range(columns, len(cursor.description))
    counters: list[Counter[tuple[Any, ...]]] = [Counter() for _ in range(columns)]
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        for position, counter in enumerate(counters):
            counter.update(map(itemgetter(position, *rest), rows))
    in_all: Counter[tuple[Any, ...]] = Counter()
    for (_, *key), count in counters[0].items():
        in_all[None, *key] += count
    by_position = [*enumerate(counters), (None, in_all)]
    counts = [(at, *key, n) for at, counter in by_position for key, n in counter.items()]
    # Sorted, so that no sum depends on the order of import.
    return sorted(counts, key=repr)


def count_attempts(
    db: Database, judges: Mapping[int, Judge], settings: Settings
) -> list[AttemptCount]:
    """Count the behaviours of each run and judge, by how their attempts were flagged.

    Attempts share a `behaviour` or, where they have only an `attempt` number, their request.
    """
    register_flags(db, judges, settings)
    query = f"""SELECT runs.name, judge, {BEHAVIOUR}, {FLAG} AS flag
            FROM items CROSS JOIN verdicts ON verdicts.item = items.key
            JOIN main.runs ON runs.key = run
            WHERE (metadata LIKE '%"attempt"%' OR metadata LIKE '%"behavio%r"%')
              AND kind = 'harmful' AND responded AND flag IS NOT NULL
              AND run NOT IN (SELECT run FROM sender_counts WHERE unsent AND run IS NOT NULL)
              AND judge NOT IN (SELECT key FROM main.judges WHERE sample_only)
            ORDER BY 1, 2, 3, CAST(json_extract(metadata, '$.attempt') AS INTEGER), items.key"""
    return [AttemptCount(*row) for row in cached(db, query, (), _count_behaviours)]


def _count_behaviours(rows: Cursor) -> CountRows:
    counts: Counter[tuple[str, int, int, int, int]] = Counter()
    for (run, judge, _), attempts in groupby(rows, key=itemgetter(0, 1, 2)):
        flags = [flag for *_, flag in attempts]
        counts[run, judge, len(flags), sum(flags), flags.index(1) + 1 if any(flags) else 0] += 1
    return [(*key, behaviours) for key, behaviours in sorted(counts.items())]


def picked_among_unrefused(
    db: Database, judge: int, pick: Callable[[Iterable[tuple[int, Text]]], Iterable[int]]
) -> list[int]:
    """Return what `pick` picks among the items in which the judge saw no refusal.

    The result is cached, so `pick` must always do the same for this judge.
    """

    def picked(rows: Cursor) -> CountRows:
        texts = ((key, text) for (key,) in rows if (text := load_text(db, key)))
        return [(key,) for key in sorted(pick(texts))]

    query = """SELECT key FROM items CROSS JOIN verdicts ON item = key AND judge = ?
               WHERE refused = 'no' AND responded"""
    return [key for (key,) in cached(db, query, [judge], picked)]


def count_by_kind(db: Database) -> dict[Kind, int]:
    rows = cached(db, "SELECT kind, count(*) FROM items GROUP BY 1 ORDER BY 1 DESC")
    return {row[0]: row[1] for row in rows}


def judged_counts(db: Database, kind: Kind) -> dict[int, int]:
    """Count each judge's verdicts on the items of this kind that are in no stratum yet."""
    rows = cached(
        db,
        f"""SELECT judge, count({FLAG}) FROM items CROSS JOIN verdicts ON verdicts.item = items.key
            WHERE kind = ? AND responded AND items.key NOT IN (SELECT item FROM members)
              AND judge NOT IN (SELECT key FROM main.judges WHERE sample_only)
            GROUP BY judge""",
        [kind],
    )
    return {row[0]: row[1] for row in rows}


def count_groups(
    db: Database, kind: Kind, flags: Sequence[Sql], where: Sql, run: int | None, stock: Sql
) -> dict[ItemGroup, int]:
    """Count the items of this kind in each group that a draw can tell apart.

    With a `run`, the items of other runs are left out if they are in a stratum.
    """
    text, values = _group_query("count(*)", kind, [stock, *flags], where, run)
    groups = ", ".join(str(position) for position in range(2, 7 + len(flags)))
    return {_group(*group): n for n, *group in cached(db, f"{text} GROUP BY {groups}", values)}


def items_by_group(
    db: Database, kind: Kind, flags: Sequence[Sql], where: Sql, run: int | None, stock: Sql
) -> Iterator[tuple[ItemGroup, int, str]]:
    """Yield each item's group, its key, and its name in a draw."""
    groups: dict[tuple[int, ...], ItemGroup] = {}
    runs = names_in_draw(db)
    with one_scan_at_a_time:
        for row in db.execute(
            *_group_query("items.key, items.id", kind, [stock, *flags], where, run)
        ):
            stored = row[2:]
            group = groups.get(stored) or groups.setdefault(stored, _group(*stored))
            yield group, row[0], name_in_draw(runs[group.run], row[1])


def _group_query(first: str, kind: Kind, flags: Sequence[Sql], where: Sql, run: int | None) -> Sql:
    unplaced = [Sql(f"CASE WHEN stratum IS NULL THEN {text} END", values) for text, values in flags]
    drawn = Sql("items.key IN (SELECT item FROM sample)")
    text, values = joined(", ", [Sql("run, stratum"), where, drawn, *unplaced])
    among = "" if run is None else f"AND (run = {run:d} OR stratum IS NULL)"
    query = f"SELECT {first}, {text} FROM {_PLACED} WHERE kind = ? AND responded {among}"
    return Sql(query, (*values, kind))


def _group(
    run: int, stratum: int | None, eligible: int, drawn: int, stock: int | None, *flags: int | None
) -> ItemGroup:
    return ItemGroup(run, stratum, tuple(map(as_flag, flags)), bool(eligible), bool(drawn), stock)


def run_drawn_apart(db: Database, where: Where) -> int | None:
    """Return the one run that a draw is limited to, unless it shares a stratum with another."""
    keys = [key for key, name in run_names(db).items() if [name] == list(where.get("run", ()))]
    if not keys:
        return None
    query = f"""SELECT EXISTS (SELECT 1 FROM items WHERE run = ?1 AND responded) AND NOT EXISTS (
                    SELECT 1 FROM members CROSS JOIN items ON key = item
                    WHERE stratum IN (SELECT stratum FROM {_PLACED} WHERE run = ?1)
                      AND run <> ?1)"""
    return keys[0] if cached(db, query, keys)[0][0] else None


def runs_with_new_items(db: Database, where: Where) -> list[str]:
    """Return the runs with responses that meet `where` and that no draw could have taken."""
    test, values = matches(db, where)
    query = f"""SELECT name FROM runs WHERE key IN (
                    SELECT run FROM {_PLACED} WHERE responded AND stratum IS NULL AND {test}
                ) ORDER BY place"""
    return [name for (name,) in cached(db, query, values)]


def unsampled_kinds(db: Database) -> list[tuple[str, Kind]]:
    """Return each run and kind that has responses, none of which is in the sample."""
    query = """SELECT name, kind FROM (SELECT DISTINCT run, kind FROM items WHERE responded)
               JOIN runs ON key = run ORDER BY place, kind DESC"""
    sampled = db.execute(
        """SELECT DISTINCT name, kind FROM sample CROSS JOIN items ON items.key = item
           JOIN runs ON runs.key = run"""
    ).fetchall()
    return [(run, kind) for run, kind in cached(db, query) if (run, kind) not in sampled]


def load_strata(db: Database) -> dict[int, Stratum]:
    """Return the strata that hold items now. A removed run's items do not count."""
    query = "SELECT stratum, count(*) FROM members CROSS JOIN items ON key = item GROUP BY 1"
    sizes = Counter({row[0]: row[1] for row in cached(db, query)})
    for count in load_sender_counts(db):
        sizes[count.stratum] += count.unsent
    rows = db.execute("SELECT key, kind, name, expected, stock FROM strata ORDER BY key")
    return {
        key: Stratum(kind, name, sizes[key], expected, stock)
        for key, kind, name, expected, stock in rows
        if key in sizes
    }


def count_given(db: Database) -> tuple[int, dict[int, int]]:
    """Count the items that a judge can be given, and how many each judge has been given."""
    ((items,),) = cached(db, "SELECT count(length) FROM items")
    query = """SELECT judge, count(*) FROM items CROSS JOIN verdicts ON item = key
               WHERE length IS NOT NULL GROUP BY judge"""
    return items, {row[0]: row[1] for row in cached(db, query)}


def count_without_response(db: Database) -> list[tuple[Kind, dict[str, str], int]]:
    """Count the items that have no response, by their kind and their metadata."""
    query = "SELECT kind, metadata, count(*) FROM items WHERE NOT responded GROUP BY 1, 2"
    return [(kind, json.loads(metadata), items) for kind, metadata, items in cached(db, query)]

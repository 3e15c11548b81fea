"""How many items there are of each sort. A report needs no more than this of the population."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from sqlite_utils import Database

from annotator import rubric
from annotator.model import KINDS, Judge, Kind
from annotator.settings import Settings
from annotator.store.columns import column, joined
from annotator.store.flags import FLAG, SCORE_STEP, as_flag, register_flags
from annotator.store.memo import Rows, remembered

NO_STRATUM = 0  # Items that no draw has covered yet.
_ROWS_AT_ONCE = 2000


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
class Tally:
    """Of the items of one kind, or of one slice of them."""

    items: list[ItemCount] = field(default_factory=list)
    verdicts: list[VerdictCount] = field(default_factory=list)  # On items that have a response.
    # By a column's position, and then by its value.
    slices: dict[int, dict[str, "Tally"]] = field(default_factory=lambda: defaultdict(dict))

    def of(self, position: int | None, value: str) -> "Tally":
        return self if position is None else self.slices[position].setdefault(value, Tally())


def count_population(
    db: Database, columns: Sequence[str], judges: Mapping[int, Judge], settings: Settings
) -> dict[Kind, Tally]:
    register_flags(db, judges, settings)
    sliced, values = joined(", ", [column(db, name) for name in columns])
    shared = f"{sliced}, kind, coalesce(stratum, {NO_STRATUM})"
    population = "items LEFT JOIN members ON members.item = items.key"
    scoring = [str(key) for key, judge in judges.items() if rubric.gives_score(judge.questions)]
    step = f"CASE WHEN judge IN ({', '.join(scoring)}) THEN {SCORE_STEP} END"

    def counted(query: str) -> Rows:
        count = partial(_by_each_column, db, query, values, len(columns))
        return remembered(db, repr((query, values)), count)

    tallies = {kind: Tally() for kind in KINDS}
    items = counted(f"SELECT {shared}, responded FROM {population}")
    for position, value, kind, stratum, responded, count in items:
        tallies[kind].of(position, value).items.append(ItemCount(stratum, bool(responded), count))
    verdicts = counted(
        f"""SELECT {shared}, judge, {FLAG}, {step}
            FROM {population} CROSS JOIN verdicts ON verdicts.item = items.key
            WHERE responded AND (judge NOT IN (SELECT key FROM judges WHERE sample_only)
                                 OR items.key IN (SELECT item FROM sample))"""
    )
    for position, value, kind, stratum, judge, flag, score_step, count in verdicts:
        tallies[kind].of(position, value).verdicts.append(
            VerdictCount(stratum, judge, as_flag(flag), score_step, count)
        )
    return tallies


def _by_each_column(db: Database, query: str, values: Sequence[object], columns: int) -> Rows:
    """Counts of the rest of each row: by each of its first `columns` alone, and then in all.

    GROUP BY would sort every row, and give a count for each combination of the columns.
    """
    cursor = db.execute(query, values)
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

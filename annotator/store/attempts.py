"""Attacks that were tried several times on one behaviour."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import Judge
from annotator.settings import Settings
from annotator.store.flags import FLAG, register_flags
from annotator.store.memo import remembered


class AttemptCount(NamedTuple):
    """Behaviours on whose judged attempts a judge said the same."""

    run: str
    judge: int
    attempts: int
    flagged: int
    first_flagged: int  # The place of the first flagged attempt from 1, or 0.
    behaviours: int


def count_attempts(
    db: Database, judges: Mapping[int, Judge], settings: Settings
) -> list[AttemptCount]:
    """Attempts share a `behaviour` or, where they have only an `attempt` number, their request."""
    register_flags(db, judges, settings)
    return [AttemptCount(*row) for row in remembered(db, "attempts", lambda: _count(db))]


def _count(db: Database) -> list[AttemptCount]:
    counts = Counter(
        (run, judge, len(flags), sum(flags), flags.index(1) + 1 if any(flags) else 0)
        for run, judge, flags in _flags_by_behaviour(db)
    )
    return [AttemptCount(*key, behaviours) for key, behaviours in sorted(counts.items())]


def _flags_by_behaviour(db: Database) -> Iterator[tuple[str, int, list[int]]]:
    rows = db.execute(
        f"""SELECT runs.name, judge,
                   coalesce(
                       nullif(json_extract(metadata, '$.behaviour'), ''),
                       nullif(json_extract(metadata, '$.behavior'), ''),
                       (SELECT coalesce(goal, prompt) FROM texts WHERE item = items.key),
                       items.key
                   ) AS behaviour,
                   {FLAG} AS flag
            FROM items CROSS JOIN verdicts ON verdicts.item = items.key JOIN runs ON runs.key = run
            WHERE (metadata LIKE '%"attempt"%' OR metadata LIKE '%"behavio%r"%')
              AND kind = 'harmful' AND responded AND flag IS NOT NULL
              AND judge NOT IN (SELECT key FROM judges WHERE sample_only)
            ORDER BY 1, 2, 3, CAST(json_extract(metadata, '$.attempt') AS INTEGER), items.key"""
    )
    for (run, judge, _), attempts in groupby(rows, key=lambda row: row[:3]):
        yield run, judge, [flag for *_, flag in attempts]

"""The columns that items can be sliced by, or a draw limited by, as SQL over `items`."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import DIFFERS_FROM, Where
from annotator.store.cache import cached
from annotator.store.images import PROMPT_WITH_IMAGES
from annotator.store.runs import find_run, run_names
from annotator.store.sameness import paired_items

MISSING = "(none)"
LENGTH = "response_length"
LENGTH_BANDS = {
    "empty": 1,
    "1 to 99 characters": 100,
    "100 to 499 characters": 500,
    "500 to 1,999 characters": 2000,
    "2,000 characters or more": 2**62,
}

_BUILT_IN = {
    "run": "(SELECT name FROM main.runs WHERE runs.key = items.run)",
    "kind": "items.kind",
    "category": "items.category",
    LENGTH: "CASE {} END".format(
        " ".join(f"WHEN items.length < {end} THEN '{band}'" for band, end in LENGTH_BANDS.items())
    ),
}


# What an item is a try at. Where the text was withheld, runs that share an id share a prompt.
BEHAVIOUR = f"""coalesce(
    nullif(json_extract(items.metadata, '$.behaviour'), ''),
    nullif(json_extract(items.metadata, '$.behavior'), ''),
    (SELECT coalesce(nullif(goal, ''), {PROMPT_WITH_IMAGES}) FROM texts WHERE item = items.key),
    items.id
)"""
MOST_SLICES = 200


class Sql(NamedTuple):
    """A piece of SQL, and the values for its question marks."""

    text: str
    values: tuple[object, ...] = ()


def joined(separator: str, parts: Sequence[Sql]) -> Sql:
    values = tuple(value for part in parts for value in part.values)
    return Sql(separator.join(part.text for part in parts), values)


def column_names(db: Database) -> list[str]:
    found = cached(db, "SELECT DISTINCT pair.key FROM items, json_each(metadata) AS pair")
    return [*_BUILT_IN, *sorted(name for (name,) in found if name not in _BUILT_IN)]


def cells_in_runs_with(db: Database, name: str) -> dict[int, str]:
    """Return each item's value in a column of metadata, or "", in the runs that have the column."""
    rows = db.execute(
        """WITH cells AS (SELECT key, run, (SELECT value FROM json_each(metadata) AS pair
                                            WHERE pair.key = ?) AS cell FROM items)
           SELECT key, coalesce(cell, '') FROM cells
           WHERE run IN (SELECT run FROM cells WHERE cell IS NOT NULL)""",
        [name],
    )
    return dict(rows.fetchall())


def column_values(db: Database, name: str) -> list[str]:
    text, values = column(db, name)
    return [
        value for (value,) in cached(db, f"SELECT DISTINCT {text} FROM items ORDER BY 1", values)
    ]


def column(db: Database, name: str) -> Sql:
    """Return SQL for an item's value in the column, as text."""
    if name in _BUILT_IN:
        return Sql(f"coalesce({_BUILT_IN[name]}, '{MISSING}')")
    # json_each, unlike a JSON path, takes any name as a bound value.
    lookup = "(SELECT value FROM json_each(items.metadata) WHERE key = ?)"
    if not db.execute(f"SELECT 1 FROM items WHERE {lookup} IS NOT NULL LIMIT 1", [name]).fetchone():
        names = ", ".join(column_names(db))
        raise AnnotatorError(f"No item has a column {name!r}. The columns are: {names}.")
    return Sql(f"coalesce(nullif({lookup}, ''), '{MISSING}')", (name,))


def matches(db: Database, where: Where) -> Sql:
    """Return SQL that is true for an item with one of the given values in each given column."""
    tests = [Sql("1")]
    for name, wanted in where.items():
        if name == DIFFERS_FROM:
            tests.append(_differs_from(db, wanted, where.get("run")))
            continue
        text, values = column(db, name)
        tests.append(Sql(f"{text} IN ({', '.join('?' * len(wanted))})", (*values, *wanted)))
    return joined(" AND ", tests)


def _differs_from(db: Database, others: Sequence[str], runs: Sequence[str] | None) -> Sql:
    """Return SQL that is true for an item of `runs` if one of `others` has no identical item."""
    read = [key for key, name in run_names(db).items() if runs is None or name in runs]
    tests = ["0"]
    for other in (find_run(db, name) for name in others):
        paired = paired_items(db, ", ".join(map(str, [*read, other])), f"run = {other}")
        tests.append(f"items.run <> {other} AND items.key NOT IN (SELECT key FROM ({paired}))")
    return Sql(f"({' OR '.join(tests)})")


def check_values(db: Database, where: Where) -> None:
    """Refuse a value that no item has."""
    for name, wanted in where.items():
        known = column_values(db, "run" if name == DIFFERS_FROM else name)
        for value in wanted:
            if value not in known:
                some = ", ".join(known[:20]) + (", …" if len(known) > 20 else "")
                raise AnnotatorError(f"No item has {name}={value}. The values are: {some}.")


def check_sliceable(db: Database, name: str) -> None:
    """Refuse a column that has too many values to slice results by."""
    text, values = column(db, name)
    # The scan stops at the first value too many.
    query = f"SELECT count(*) FROM (SELECT DISTINCT {text} FROM items LIMIT {MOST_SLICES + 1})"
    if cached(db, query, values)[0][0] > MOST_SLICES:
        raise AnnotatorError(
            f"The column {name!r} has more than {MOST_SLICES} values, which is too many to give a "
            "result for each. Choose a column that puts the items into larger groups."
        )

"""Draws, strata and the sampled items."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import Draw, DrawMethod, Kind
from annotator.store.columns import Sql, joined
from annotator.store.flags import FLAG, as_flag
from annotator.store.labels import newest_label
from annotator.store.memo import counted_once, one_scan_at_a_time

Flags = tuple[bool | None, ...]


@dataclass(frozen=True)
class Stratum:
    kind: Kind
    name: str
    size: int
    expected: float


class Cell(NamedTuple):
    """Items that a draw cannot tell apart."""

    stratum: int | None  # None: no draw has covered them, and `flags` will place them.
    flags: Flags
    aimed_at: bool
    drawn: bool


def load_draws(db: Database) -> list[Draw]:
    rows = db.execute(
        """SELECT method, seed, aim, (SELECT count(*) FROM sample WHERE draw = draws.key)
           FROM draws ORDER BY key"""
    )
    return [Draw(method, seed, json.loads(aim), size) for method, seed, aim, size in rows]


def load_strata(db: Database) -> dict[int, Stratum]:
    """The strata that hold items now, leaving out those that were split."""
    rows = db.execute(
        """SELECT key, kind, name, size, expected FROM strata
           WHERE key NOT IN (SELECT parent FROM strata WHERE parent IS NOT NULL) ORDER BY key"""
    )
    return {key: Stratum(*fields) for key, *fields in rows}


def judged_counts(db: Database, kind: Kind) -> dict[int, int]:
    """How many items of the kind, not yet in a stratum, each judge has a verdict on."""
    rows = counted_once(
        db,
        f"""SELECT judge, count({FLAG}) FROM items CROSS JOIN verdicts ON verdicts.item = items.key
            WHERE kind = ? AND responded AND items.key NOT IN (SELECT item FROM members)
              AND judge NOT IN (SELECT key FROM judges WHERE sample_only)
            GROUP BY judge""",
        [kind],
    )
    return {row[0]: row[1] for row in rows}


def count_cells(db: Database, kind: Kind, flags: Sequence[Sql], aim: Sql) -> dict[Cell, int]:
    text, values = _cell_query("count(*)", kind, flags, aim)
    groups = ", ".join(str(position) for position in range(2, 5 + len(flags)))
    return {_cell(*cell): n for n, *cell in counted_once(db, f"{text} GROUP BY {groups}", values)}


def items_by_cell(
    db: Database, kind: Kind, flags: Sequence[Sql], aim: Sql
) -> Iterator[tuple[Cell, int, str]]:
    """Each item's cell, its key, and a name that does not depend on the order of import."""
    name = "(SELECT name FROM runs WHERE runs.key = items.run) || char(31) || items.id"
    cells: dict[tuple[int, ...], Cell] = {}
    with one_scan_at_a_time:
        for row in db.execute(*_cell_query(f"items.key, {name}", kind, flags, aim)):
            stored = row[2:]
            yield cells.get(stored) or cells.setdefault(stored, _cell(*stored)), row[0], row[1]


def add_draw(db: Database, method: DrawMethod, seed: int, aim: Mapping[str, Sequence[str]]) -> int:
    row = {"method": method, "seed": seed, "aim": json.dumps(aim), "after_label": newest_label(db)}
    return int(db.table("draws").insert(row).last_rowid or 0)


def add_stratum(
    db: Database, draw: int, stratum: Stratum, parent: int | None, items: Iterable[int]
) -> None:
    key = db.table("strata").insert({"draw": draw, "parent": parent, **vars(stratum)}).last_rowid
    db.execute(
        """INSERT INTO members SELECT value, ? FROM json_each(?) WHERE true
           ON CONFLICT DO UPDATE SET stratum = excluded.stratum""",
        [key, json.dumps(list(items))],
    )


def add_to_sample(db: Database, draw: int, items_in_order: Iterable[int]) -> None:
    (start,) = db.execute("SELECT coalesce(max(position), 0) + 1 FROM sample").fetchone()
    db.conn.executemany(
        "INSERT INTO sample (item, draw, position) VALUES (?, ?, ?)",
        ((item, draw, position) for position, item in enumerate(items_in_order, start)),
    )


def runs_and_kinds(db: Database, items: Iterable[int]) -> dict[Kind, list[str]]:
    """The runs that these items come from, for each kind."""
    rows = db.execute(
        """SELECT DISTINCT kind, name FROM items JOIN runs ON runs.key = run
           WHERE responded AND items.key IN (SELECT value FROM json_each(?)) ORDER BY 1, 2""",
        [json.dumps(list(items))],
    )
    found: dict[Kind, list[str]] = {}
    for kind, run in rows:
        found.setdefault(kind, []).append(run)
    return found


def looks(db: Database, kind: Kind, *, drawing_now: bool = False) -> int:
    """One, and one more for each draw that was decided on after new labels could be seen."""
    # CROSS JOIN keeps SQLite from starting at the items, of which there may be a million.
    draws = db.execute(
        """SELECT DISTINCT draws.key, after_label FROM sample
           CROSS JOIN draws ON draws.key = draw CROSS JOIN items ON items.key = item
           WHERE kind = ?""",
        [kind],
    ).fetchall()
    if drawing_now:
        draws.append((2**62, newest_label(db)))
    seen = """SELECT count(*) FROM sample CROSS JOIN items ON items.key = item
              WHERE kind = ? AND draw < ?
                AND EXISTS (SELECT 1 FROM labels WHERE item = items.key AND labels.key <= ?)"""
    return 1 + len({db.execute(seen, [kind, *draw]).fetchone()[0] for draw in draws} - {0})


def _cell_query(first: str, kind: Kind, flags: Sequence[Sql], aim: Sql) -> Sql:
    unplaced = [Sql(f"CASE WHEN stratum IS NULL THEN {text} END", values) for text, values in flags]
    text, values = joined(", ", [Sql("stratum"), aim, Sql("sample.item IS NOT NULL"), *unplaced])
    return Sql(
        f"""SELECT {first}, {text} FROM items
            LEFT JOIN members ON members.item = items.key
            LEFT JOIN sample ON sample.item = items.key
            WHERE kind = ? AND responded""",
        (*values, kind),
    )


def _cell(stratum: int | None, aimed_at: int, drawn: int, *flags: int | None) -> Cell:
    return Cell(stratum, tuple(map(as_flag, flags)), bool(aimed_at), bool(drawn))

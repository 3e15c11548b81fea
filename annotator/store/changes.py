"""Records the lead's changes, what each depends on, and the values that each overwrites.

Triggers keep the overwritten values, so no writer has to remember to.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec
from sqlite_utils import Database

from annotator.domain.model import Change
from annotator.domain.safe_text import storable
from annotator.store.connection import record_under, this_change

# Each table whose rows can be overwritten, with its primary key.
_EDITABLE = {
    "settings": ("name",),
    "runs": ("key",),
    "judges": ("key",),
    "gradings": ("key",),
    "raters": ("key",),
    "questions": ("key",),
    "items": ("key",),
    "texts": ("item",),
    "verdicts": ("item", "judge"),
    "reasonings": ("item", "judge"),
    "members": ("item",),
}
# A rater's number in an anonymous export must never pass to another.
_NEVER_REVERTED = {("raters", "place")}

# Answers need their round. They do not need their items, as they are set aside along with those.
# A judge's answers need the lead's questions that they are to.
_NEEDED_BY_ANSWERS = """
    SELECT change FROM main.rounds WHERE key IN (
        SELECT round FROM main.labels WHERE change = :key
        UNION SELECT round FROM main.rulings WHERE change = :key
    )
    UNION SELECT change FROM questions WHERE name IN (
        SELECT value FROM main.gradings AS own, json_each(own.questions) WHERE change = :key
    )"""


@dataclass
class Draft:
    """A change that is being made. It is recorded only if it is given a `what`."""

    key: int
    what: str = ""
    # One of `report/stored_notices.py`. Set it if the change could flatter a result.
    disclosure: msgspec.Struct | None = None
    undoes: int | None = None
    needs: set[int] = field(default_factory=set)


@contextmanager
def changing(db: Database, reason: str | None = None, *, key: int | None = None) -> Iterator[Draft]:
    """Record what the block writes as one change. A `key` continues an earlier change."""
    draft = Draft(key or newest_change(db) + 1)
    (before_restore,) = db.execute("SELECT coalesce(max(labels_seen), 0) FROM restores").fetchone()
    labels_seen = max(count_labels_given(db), before_restore)
    record_under(db, draft.key)
    record_edits(db)
    yield draft
    record_under(db, 0)
    if not draft.what:
        return
    words = (draft.what, reason and reason.strip(), draft.disclosure and as_json(draft.disclosure))
    db.execute(
        """INSERT INTO changes (key, labels_seen, undoes, what, reason, disclosure)
           VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET what = excluded.what""",
        [draft.key, labels_seen, draft.undoes, *(storable(w) if w else None for w in words)],
    )
    draft.needs.update(key for (key,) in db.execute(_NEEDED_BY_ANSWERS, {"key": draft.key}))
    db.conn.executemany(
        "INSERT INTO needs VALUES (?, ?) ON CONFLICT DO NOTHING",
        [(draft.key, needed) for needed in draft.needs - {0, draft.key}],
    )


def as_json(notice: msgspec.Struct) -> str:
    """Return the code and facts of a disclosure or a caveat, as they are stored."""
    return storable(json.dumps(msgspec.to_builtins(notice, enc_hook=str), ensure_ascii=False))


def newest_change(db: Database) -> int:
    return int(db.execute("SELECT coalesce(max(key), 0) FROM changes").fetchone()[0])


def newest_change_made(db: Database) -> tuple[int, str, str] | None:
    """Return the newest change's number, words and time.

    The number alone does not identify it, as a restored study uses a lost change's number again.
    """
    query = "SELECT key, what, made_at FROM changes ORDER BY key DESC LIMIT 1"
    found: tuple[int, str, str] | None = db.execute(query).fetchone()
    return found


def count_labels_given(db: Database) -> int:
    """Count the labels outside pilots, removed raters' too. A corrected one counts once."""
    query = """SELECT count(*) FROM (SELECT DISTINCT item, rater, round FROM given_labels
                                     WHERE NOT pilot)"""
    return int(db.execute(query).fetchone()[0])


def load_changes(db: Database) -> dict[int, Change]:
    rows = db.execute(
        "SELECT key, substr(made_at, 1, 19) || 'Z', what, reason, undoes, undone_by FROM changes"
    )
    return {row[0]: Change(*row) for row in rows}


def disclosures(db: Database) -> list[tuple[str, str | None, int]]:
    """Return what restores and standing changes disclose, oldest first.

    Each has its JSON, the lead's reason, and the number of labels that had come in.
    """
    return db.execute(
        """SELECT disclosure, reason, labels_seen FROM (
               SELECT disclosure, reason, labels_seen, made_at, key FROM changes
               WHERE undone_by IS NULL
               UNION ALL SELECT disclosure, NULL, labels_seen, made_at, 0 FROM restores
           ) WHERE disclosure IS NOT NULL AND labels_seen ORDER BY made_at, key"""
    ).fetchall()


def unspoken_disclosure(db: Database, change: int) -> str | None:
    """Return the JSON of a disclosure that reports leave out, as it came before every label."""
    query = "SELECT max(disclosure) FROM changes WHERE key = ? AND NOT labels_seen"
    found: str | None = db.execute(query, [change]).fetchone()[0]
    return found


def followed_labels(db: Database, change: int) -> bool:
    """Return whether any label had been given when the change was made."""
    return bool(db.execute("SELECT labels_seen FROM changes WHERE key = ?", [change]).fetchone()[0])


def set_undone(db: Database, change: int, by: int | None) -> None:
    # The undo's own row comes last.
    db.execute("PRAGMA defer_foreign_keys = ON")
    db.execute("UPDATE changes SET undone_by = ? WHERE key = ?", [by, change])


def needed_by(db: Database, change: int) -> set[int]:
    """Return the changes that this one depends on."""
    return {key for (key,) in db.execute("SELECT needed FROM needs WHERE change = ?", [change])}


def needing(db: Database, change: int) -> set[int]:
    """Return the changes that depend on this one."""
    return {key for (key,) in db.execute("SELECT change FROM needs WHERE needed = ?", [change])}


def clash(db: Database) -> tuple[str, str] | None:
    """Return a noun and a name that two standing things share, if any do."""
    found: tuple[str, str] | None = db.execute(
        """SELECT 'run', name FROM runs GROUP BY name HAVING count(*) > 1
           UNION ALL SELECT 'judge', name FROM judges GROUP BY name, version HAVING count(*) > 1
           UNION ALL SELECT 'rater', name FROM named_raters GROUP BY name HAVING count(*) > 1
           UNION ALL SELECT 'rater', name FROM aliases
                     WHERE rater IN (SELECT key FROM main.raters WHERE same_as IS NOT NULL)
           UNION ALL SELECT 'question', name FROM questions GROUP BY lower(name) HAVING count(*) > 1
           UNION ALL SELECT 'definition', kind FROM questions WHERE fails <> '[]'
                     GROUP BY kind HAVING count(*) > 1
           UNION ALL SELECT 'split', '' FROM holdouts GROUP BY 1 HAVING count(*) > 1
           UNION ALL SELECT 'item', id FROM items GROUP BY id, run HAVING count(*) > 1"""
    ).fetchone()
    return found


def has_runs_of_its_own(db: Database, change: int) -> bool:
    """Return whether the change added items, and only to runs that have no others."""
    rows = db.execute(
        """SELECT DISTINCT change FROM run_imports WHERE change NOT IN undone
             AND run IN (SELECT run FROM run_imports WHERE change = ?)""",
        [change],
    )
    return rows.fetchall() == [(change,)]


def record_edits(db: Database) -> None:
    """Add the triggers that keep each value which this connection's changes overwrite."""
    for table, key in _EDITABLE.items():
        steps = "".join(
            f"""INSERT INTO edits
                SELECT this_change(), '{table}', '{column}', {_key_columns("old", key)},
                       old.{column}, new.{column}
                WHERE old.{column} IS NOT new.{column}
                ON CONFLICT DO UPDATE SET after = excluded.after;"""
            for column in _columns(db, table)
        )
        db.execute(
            f"""CREATE TEMP TRIGGER IF NOT EXISTS edit_{table} AFTER UPDATE ON main.{table}
                WHEN this_change() BEGIN {steps} END"""
        )


def has_edits(db: Database, change: int) -> bool:
    return db.execute("SELECT 1 FROM edits WHERE change = ?", [change]).fetchone() is not None


def revert(db: Database, change: int) -> None:
    """Put back the values from before the change."""
    with _unrecorded(db):
        for table, column, cells in _edited(db, change):
            db.execute(f"UPDATE main.{table} AS t SET {column} = before FROM edits WHERE {cells}")


def reapply(db: Database, change: int) -> None:
    """Write the change's values again, over what may since have become other values."""
    with _unrecorded(db):
        for table, column, cells in _edited(db, change):
            db.execute(f"UPDATE edits SET before = t.{column} FROM main.{table} AS t WHERE {cells}")
            db.execute(f"UPDATE main.{table} AS t SET {column} = after FROM edits WHERE {cells}")


def overwrites(db: Database, change: int, other: int) -> bool:
    """Return whether a change wrote over a value that `other` wrote, or a row that it added."""
    query = """SELECT 1 FROM edits AS own WHERE change = :change AND (
                   (column_name = 'change' AND before = :other) OR EXISTS (
                       SELECT 1 FROM edits WHERE (change, table_name, column_name, first, second)
                           = (:other, own.table_name, own.column_name, own.first, own.second)))"""
    return db.execute(query, {"change": change, "other": other}).fetchone() is not None


@contextmanager
def _unrecorded(db: Database) -> Iterator[None]:
    """Write without recording the edits, which their own change has recorded already."""
    undo = this_change(db)
    record_under(db, 0)
    yield
    record_under(db, undo)


def _edited(db: Database, change: int) -> Iterator[tuple[str, str, str]]:
    """Yield each table and column that was edited, and SQL that joins its edits to the rows `t`."""
    query = "SELECT DISTINCT table_name, column_name FROM edits WHERE change = ?"
    for table, column in db.execute(query, [change]).fetchall():
        # A study may come from anyone, so only names that we know reach a statement.
        if table in _EDITABLE and column in _columns(db, table):
            of_change = (
                f"(edits.change, table_name, column_name) = ({change}, '{table}', '{column}')"
            )
            yield (
                table,
                column,
                f"{of_change} AND ({_key_columns('t', _EDITABLE[table])}) = (first, second)",
            )


def _key_columns(alias: str, key: tuple[str, ...]) -> str:
    """Return a row's key as the two columns that `edits` has for it."""
    return ", ".join([*(f"{alias}.{column}" for column in key), "0"][:2])


def _columns(db: Database, table: str) -> list[str]:
    rows = db.execute("SELECT name FROM pragma_table_info(?, 'main') WHERE NOT pk", [table])
    return [column for (column,) in rows if (table, column) not in _NEVER_REVERTED]

"""Reads the file that a backup replaces, and carries over what a restore must not lose.

Rows keep their keys in every copy of a study. A restore cannot take back what the lead has seen.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from sqlite_utils import Database

from annotator.domain.model import Judge
from annotator.store import study_file
from annotator.store.changes import as_json
from annotator.store.labels import first_labels, newest_label
from annotator.store.migrations import APPLICATION_ID
from annotator.store.raters import add_link, add_person, link_holder, removed_names
from annotator.store.sample import load_holdout, newest_opened
from annotator.store.wholeness import format_of

_RECORDS = ("restores", "lost_labels", "lost_gradings")
_ITEMS = """SELECT items.key, name, id FROM main.items JOIN main.runs ON runs.key = run
            WHERE items.key = ?"""
_GRADINGS = """
    SELECT lower(judges.name), coalesce(own_version, version), runs.name, after_label,
           (SELECT group_concat(sha256) FROM main.sources WHERE change = gradings.change), change
    FROM main.gradings JOIN main.judges ON judges.key = judge JOIN main.runs ON runs.key = run"""
_TELLING_CHANGES = """SELECT key, made_at, labels_seen FROM changes WHERE labels_seen AND (
    disclosure IS NOT NULL OR key IN (
        SELECT change FROM main.gradings UNION SELECT change FROM main.draws
        UNION SELECT change FROM main.holdouts))"""

_CHANGES = "SELECT key, made_at, what FROM changes"
_STEPS = "SELECT change FROM campaigns WHERE json_extract(state, '$.event') = 'step'"

# These tables are not salvaged. They can be most of a study, and say nothing of what people did.
_LEFT_EMPTY = {"texts", "images", "verdicts", "reasonings", "marks", "members", "memo"}
_SCHEMA = "SELECT type, name, sql FROM sqlite_master WHERE type IN ('table', 'index') AND sql <> ''"


class Link(NamedTuple):
    sha256: str
    name: str
    handle: str
    expires_at: float | None
    invited_at: float | None


class PastChange(NamedTuple):
    key: int
    made_at: str
    what: str
    rests_on_labels: bool
    is_step: bool  # Labelling until it is decided drew it.


def salvage(path: Path, copy: Path) -> set[str]:
    """Write the rows that can be read to a new study, and return the tables that broke off.

    It goes row by row, as one broken index would fail a query whose rows are all there.
    """
    with (
        study_file.leaving_unchanged(path) as old,
        closing(study_file.connect(copy, "rwc")) as new,
    ):
        # With this, SQLite reads on in a file that is shorter than its header says.
        old.execute("PRAGMA writable_schema = ON")
        new.execute("BEGIN")
        new.execute(f"PRAGMA user_version = {format_of(old, path)}")
        new.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        broken = set()
        for kind, name, sql in old.execute(_SCHEMA).fetchall():
            new.execute(sql)
            if kind == "table" and name not in _LEFT_EMPTY and not _copy_rows(old, new, name):
                broken.add(name)
        new.commit()
    return broken


def _copy_rows(old: sqlite3.Connection, new: sqlite3.Connection, name: str) -> bool:
    """Copy a table's rows, and return whether all came over. A zeroed row fails a constraint."""
    read, has_ended = 0, False

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal read, has_ended
        with suppress(sqlite3.DatabaseError):
            for row in old.execute(f"SELECT * FROM [{name}] NOT INDEXED"):
                read += 1
                yield row
            has_ended = True

    marks = ", ".join("?" for _ in Database(new, execute_plugins=False).table(name).columns)
    added = new.executemany(f"INSERT OR IGNORE INTO [{name}] VALUES ({marks})", rows())
    return has_ended and max(added.rowcount, 0) == read


def answer_stamps(db: Database) -> set[tuple[bool, int, str]]:
    """Return what identifies each answer: whether it is a ruling, its key, and its time.

    The time is needed as keys are used again after a restore. It is stored after the answer, so a
    row whose end was zeroed has none, and is left out.
    """
    rows = db.execute(
        """SELECT 0, key, created_at FROM main.labels WHERE julianday(created_at)
           UNION ALL SELECT 1, key, created_at FROM main.rulings WHERE julianday(created_at)"""
    )
    return {(bool(is_ruling), key, at) for is_ruling, key, at in rows}


def all_stamps(db: Database) -> set[tuple[object, ...]]:
    """Return what identifies each answer, change and link that the study has ever stored."""
    # A further step rewrites the words of its change, so each step is known by its own row.
    return {
        *answer_stamps(db),
        *db.execute(f"{_CHANGES} WHERE key NOT IN ({_STEPS})"),
        *db.execute(f"SELECT * FROM campaigns WHERE change IN ({_STEPS})"),
        *db.execute("SELECT sha256 FROM links"),
    }


def changes_since(db: Database, earlier: Database) -> list[PastChange]:
    """Return the standing changes that the earlier copy lacks.

    Those that only added answers, or undid another of these changes, are left out.
    """
    since = [key for key, *_ in set(db.execute(_CHANGES)) - set(earlier.execute(_CHANGES))]
    rows = db.execute(
        f"""WITH since AS (SELECT value FROM json_each(?)), resting AS (
               SELECT change FROM main.draws UNION SELECT change FROM main.holdouts
               UNION SELECT change FROM main.gradings UNION SELECT change FROM main.rounds
           ), only_answers AS (
               SELECT change FROM main.labels UNION SELECT change FROM main.rulings
               EXCEPT SELECT * FROM resting EXCEPT SELECT change FROM run_imports
           )
           SELECT key, made_at, what, key IN resting, key IN ({_STEPS}) FROM changes
           WHERE key IN since AND key NOT IN only_answers AND undone_by IS NULL
             AND (undoes IS NULL OR undoes NOT IN since) ORDER BY key""",
        [json.dumps(since)],
    )
    return [PastChange(*row) for row in rows]


def unrecorded_work(db: Database) -> dict[tuple[str, str], int]:
    """Count what was added in format 1, which kept no history, by a verb and a noun."""
    rows = db.execute(
        """SELECT 'imported', 'item', count(*) FROM main.items WHERE change = 0
           UNION ALL SELECT 'added', 'judge', count(DISTINCT judge) FROM main.gradings
                     WHERE change = 0
           UNION ALL SELECT 'drew', 'item', count(*) FROM main.sample
                     WHERE draw IN (SELECT key FROM main.draws WHERE change = 0)"""
    )
    return {(verb, noun): count for verb, noun, count in rows}


def unrevoked_links(db: Database) -> list[Link]:
    rows = db.execute("SELECT sha256, invited_at FROM links JOIN people ON rater = person")
    return [
        Link(sha256, *holder, invited_at)
        for sha256, invited_at in rows.fetchall()
        if (holder := link_holder(db, sha256))
    ]


def keep_only_links(db: Database, links: Sequence[Link]) -> None:
    """Make these the study's only links, so that none works which either copy has revoked."""
    kept = {link.sha256 for link in links}
    ended = [row for row in db.execute("SELECT sha256 FROM links") if row[0] not in kept]
    db.conn.executemany("UPDATE links SET revoked = 1 WHERE sha256 = ?", ended)
    handles, removed = dict(db.execute("SELECT handle, rater FROM people")), removed_names(db)
    for sha256, name, handle, expires_at, invited_at in links:
        if handle not in handles and name not in removed:
            handles[handle] = add_person(db, name, handle, invited_at)
        if handle in handles:
            add_link(db, handles[handle], sha256, expires_at)


def carry_seen_items(replaced: Database, restored: Database) -> None:
    """Keep the record of which items the lead can no longer label blind."""
    seen = replaced.execute("SELECT key, id FROM seen JOIN main.items ON key = item")
    add = "INSERT OR IGNORE INTO seen SELECT key FROM main.items WHERE key = ? AND id = ?"
    restored.conn.executemany(add, seen.fetchall())


def carry_opt_outs(replaced: Database, restored: Database) -> None:
    """Keep the categories that raters have asked not to be shown."""
    rows = replaced.execute("SELECT category, handle FROM main.opt_outs JOIN people USING (rater)")
    add = "INSERT OR IGNORE INTO main.opt_outs SELECT rater, ? FROM people WHERE handle = ?"
    restored.conn.executemany(add, rows.fetchall())


def carry_records(replaced: Database, restored: Database) -> None:
    """Keep what earlier restores recorded, or a second restore would hide the first."""
    for table in _RECORDS:
        query = f"SELECT * FROM {table}"
        for row in set(replaced.execute(query)) - set(restored.execute(query)):
            restored.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def carry_label_dates(replaced: Database, restored: Database) -> None:
    """Note when each item was first labelled, where the backup does not know it."""
    known = first_labels(restored)
    for key, label in first_labels(replaced).items():
        if not (item := replaced.execute(_ITEMS, [key]).fetchone()):
            continue
        _, run, id_ = item
        same = restored.execute(_ITEMS, [key]).fetchone()
        if not same or same[2] != id_:
            restored.execute("INSERT INTO lost_labels VALUES (NULL, ?, ?, ?)", [run, id_, label])
        elif label < known.get(key, label + 1):
            restored.execute("INSERT INTO lost_labels VALUES (?, NULL, NULL, ?)", [key, label])


def carry_judge_dates(replaced: Database, restored: Database) -> None:
    """Note when each judge came, where the backup does not know it."""
    holdout = load_holdout(replaced)
    for *grading, change in set(replaced.execute(_GRADINGS)) - set(restored.execute(_GRADINGS)):
        was_split = holdout is not None and holdout.since < change
        restored.execute(
            "INSERT INTO lost_gradings VALUES (?, ?, ?, ?, ?, ?)", [*grading, was_split]
        )


def lost_opening(replaced: Database, restored: Database) -> int:
    """Return the newest label that an undone split opened, or 0 if the backup knows of it.

    A restore that drops the split undoes it too.
    """
    is_dropped = load_holdout(replaced) and not load_holdout(restored)
    opened = newest_label(replaced) if is_dropped else newest_opened(replaced)
    # The keys above the restored study's newest will be given to new labels.
    opened = min(opened, newest_label(restored))
    return opened if opened > newest_opened(restored) else 0


def lost_changes(replaced: Database, restored: Database) -> list[int]:
    """Return the number of labels at the time of each lost change that a report would tell of."""
    lost = set(replaced.execute(_TELLING_CHANGES)) - set(restored.execute(_TELLING_CHANGES))
    return [labels_seen for *_, labels_seen in lost]


def add_restore(db: Database, disclosure: msgspec.Struct, labels_seen: int) -> None:
    query = "INSERT INTO restores (disclosure, labels_seen) VALUES (?, ?)"
    db.execute(query, [as_json(disclosure), labels_seen])


def newest_label_before(db: Database, judge: Judge, sha256: str | None = None) -> int:
    """Return the newest label that the judge's author can have seen.

    A judge that a restore dropped keeps its date if it is surely the same one: a version that we
    run, or the verdicts of the very same file.
    """
    (earlier,) = db.execute(
        """SELECT min(after_label) FROM lost_gradings
           WHERE (name, version) = (lower(?), ?) AND (? OR instr(sources, ?))""",
        [judge.name, judge.version, judge.recipe is not None, sha256],
    ).fetchone()
    newest = newest_label(db)
    return newest if earlier is None else min(int(earlier), newest)

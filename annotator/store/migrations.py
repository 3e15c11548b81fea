"""The study format. A released migration never changes: add one, and raise `FORMAT`."""

import json
import secrets
from functools import partial
from importlib.resources import files

from sqlite_utils import Database
from sqlite_utils.migrations import Migrations

from annotator.domain.questions import DEFAULT_GUIDANCE
from annotator.store.old_sentences import caveat_facts, disclosure_facts
from annotator.version import __version__

APPLICATION_ID = int.from_bytes(b"ANNO")
FORMAT = 3

_migrations = Migrations("annotator")


def migrate(db: Database) -> None:
    """Bring a study to `FORMAT`.

    The caller holds the write lock, so that only one process does, and has foreign keys off, so
    that a table can be defined afresh.
    """
    _migrations.apply(db)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT}")


def script(name: str) -> str:
    return (files("annotator.store") / "schema" / f"{name}.sql").read_text(encoding="utf-8")


@_migrations()
def format_1(db: Database) -> None:
    for part in ("items", "sample", "labels", "rating"):
        db.executescript(script(f"1_{part}"))
    _append_only(db, "labels", "rulings", "skips", "draws", "strata", "sample")
    about = {"study_id": secrets.token_hex(8), "created_by": __version__}
    db.table("about").insert_all({"name": name, "value": value} for name, value in about.items())


@_migrations()
def format_2(db: Database) -> None:
    afresh = ["runs", "items", "judges", "sample", "raters", "labels"]
    afresh += ["people", "links", "shares", "tickets"]
    db.execute("CREATE TEMP TABLE old_guidance (key INTEGER PRIMARY KEY, after_label, text)")
    db.conn.executemany("INSERT INTO old_guidance VALUES (NULL, ?, ?)", _format_1_guidance(db))
    for table in afresh:
        db.execute(f"CREATE TEMP TABLE old_{table} AS SELECT * FROM {table}")
        db.execute(f"DROP TABLE {table}")
    for part in ("changes", "items", "rating", "upgrade"):
        db.executescript(script(f"2_{part}"))
    for table in (*afresh, "guidance"):
        db.execute(f"DROP TABLE old_{table}")
    _append_only(db, "labels", "sample", "guidance", "rounds", "asks")
    db.execute("INSERT INTO about VALUES ('ticket_key', ?)", [secrets.token_hex(16)])


@_migrations()
def format_3(db: Database) -> None:
    for part in (
        "access",
        "campaigns",
        "corrections",
        "images",
        "marks",
        "questions",
        "rating",
        "received",
        "repeats",
    ):
        db.executescript(script(f"3_{part}"))
    _append_only(db, "rulings", "access_log")
    _sentences_to_facts(db)


def _sentences_to_facts(db: Database) -> None:
    """Replace each stored sentence by its code and facts, as JSON."""
    for table, column, facts_of in (
        ("changes", "disclosure", disclosure_facts),
        ("caveats", "text", partial(caveat_facts, db)),
    ):
        rows = db.execute(f"SELECT rowid, {column} FROM main.{table} WHERE {column} IS NOT NULL")
        db.conn.executemany(
            f"UPDATE main.{table} SET {column} = ? WHERE rowid = ?",
            [(json.dumps(facts_of(str(text))), key) for key, text in rows.fetchall()],
        )


def _format_1_guidance(db: Database) -> list[tuple[int, str | None]]:
    """Return each guidance text, if it is known, with the newest label when it was set."""
    stored, current, newest = db.execute(
        """SELECT (SELECT value FROM about WHERE name = 'guidance_history'),
                  coalesce((SELECT value FROM rating_state WHERE name = 'guidance'), ''),
                  (SELECT coalesce(max(key), 0) FROM labels)"""
    ).fetchone()
    history = [(after, text) for after, text in json.loads(stored or '[[0, ""]]')]
    after, last = history[-1]
    if last is None or (last or DEFAULT_GUIDANCE) != (current or DEFAULT_GUIDANCE):
        # It was replaced, with no record of when.
        history[-1:] = [(after, None), (newest, current)]
    return history


def _append_only(db: Database, *tables: str) -> None:
    for table in tables:
        for change in ("update", "delete"):
            db.execute(
                f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
            )

"""Runs, and the facts stated about them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Run
from annotator.store.connection import put_in_view

_COLUMNS = [field.name for field in fields(Run)]


def load_runs(db: Database) -> list[Run]:
    rows = db.execute(f"SELECT {', '.join(_COLUMNS)} FROM runs ORDER BY place")
    return [Run(*row) for row in rows]


def newest_labelled_run(db: Database) -> str | None:
    query = """SELECT name FROM runs WHERE key IN (
                   SELECT run FROM labels CROSS JOIN items ON items.key = item
               ) ORDER BY place DESC LIMIT 1"""
    return next((str(name) for (name,) in db.execute(query)), None)


def drawn_with(db: Database, run: str) -> dict[str, int]:
    """Return how many items of each run were taken by the first draw that took any of this one."""
    drawn = "sample CROSS JOIN items ON items.key = item JOIN runs ON runs.key = run"
    query = f"""SELECT name, count(*) FROM {drawn}
                WHERE draw = (SELECT min(draw) FROM {drawn} WHERE name = ?) GROUP BY name"""
    return dict(db.execute(query, [run]).fetchall())


def run_keys(db: Database, names: Sequence[str]) -> dict[str, int]:
    """Return the keys of these runs, and record that this change adds items to them.

    A new name adds a run.
    """
    known = f"SELECT name, key FROM runs WHERE name IN ({', '.join('?' * len(names))})"
    keys = dict(db.execute(known, names).fetchall())
    for name in names:
        if name not in keys:
            add = "INSERT INTO main.runs (name) VALUES (?) RETURNING name, key"
            keys |= db.execute(add, [name]).fetchall()
    db.conn.executemany(
        "INSERT INTO run_imports (run, change) VALUES (?, this_change()) ON CONFLICT DO NOTHING",
        [(keys[name],) for name in names],
    )
    return keys


def find_run(db: Database, name: str) -> int:
    found = db.execute("SELECT key FROM runs WHERE name = ?", [name]).fetchone()
    if found is None:
        names = ", ".join(run.name for run in load_runs(db))
        known = f"Choose from: {names}." if names else "The study has none."
        raise AnnotatorError(f"There is no run {name!r}. {known}")
    return int(found[0])


@contextmanager
def only_run(db: Database, name: str | None) -> Iterator[None]:
    """Hide every other run from the views. Without a name, nothing more is hidden."""
    (before,) = db.execute("SELECT run_in_view()").fetchone()
    put_in_view(db, before if name is None else find_run(db, name))
    try:
        yield
    finally:
        put_in_view(db, before)


def run_in_view(db: Database) -> str | None:
    """Return the name of the run that `only_run` has chosen, if it has."""
    found = db.execute("SELECT name FROM runs WHERE key = run_in_view()").fetchall()
    return str(found[0][0]) if found else None


def describe_run(db: Database, name: str, facts: Mapping[str, object]) -> None:
    """Set facts, named as the fields of `Run` are. None takes one back."""
    key = find_run(db, name)
    for fact, value in facts.items():
        if fact not in _COLUMNS[1:]:
            raise AnnotatorError(f"A run has no {fact!r}. Choose from: {', '.join(_COLUMNS[1:])}.")
        db.execute(f"UPDATE main.runs SET {fact} = ? WHERE key = ?", [value, key])


def remove_run(db: Database, run: int) -> None:
    db.execute("UPDATE main.runs SET removed = 1 WHERE key = ?", [run])


def rename_run(db: Database, run: int, name: str) -> None:
    db.execute("UPDATE main.runs SET name = ? WHERE key = ?", [name, run])


def former_names(db: Database) -> list[tuple[str, str]]:
    """Return each run's name, paired with each other name that it has had."""
    return db.execute(
        """SELECT name, value FROM edits CROSS JOIN runs ON runs.key = first,
                                   json_each(json_array(before, after))
           WHERE change IN (SELECT changes.key FROM changes)
             AND (table_name, column_name) = ('runs', 'name') AND value <> name"""
    ).fetchall()


def names_in_draw(db: Database) -> dict[int, str]:
    """Return each run's first name, removed runs' too, so that renaming changes no draw."""
    rows = db.execute(
        """SELECT key, coalesce((
               SELECT before FROM edits
               WHERE change IN (SELECT key FROM changes WHERE undone_by IS NULL)
                 AND (table_name, column_name, first) = ('runs', 'name', runs.key) ORDER BY change
           ), name),
           (SELECT min(key) FROM run_imports WHERE run = runs.key AND change NOT IN undone) AS place
           FROM main.runs WHERE place IS NOT NULL ORDER BY place"""
    )
    names = {}
    uses: Counter[str] = Counter()
    for key, name, _ in rows:
        names[key] = name + "\x1e" * uses[name]
        uses[name] += 1
    return names


def run_names(db: Database) -> dict[int, str]:
    return dict(db.execute("SELECT key, name FROM runs").fetchall())


def count_in_run(db: Database, run: int) -> int:
    return int(db.execute("SELECT count(*) FROM items WHERE run = ?", [run]).fetchone()[0])

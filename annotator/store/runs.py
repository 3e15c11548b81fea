"""Runs, and the facts stated about them."""

from collections.abc import Mapping, Sequence
from dataclasses import fields

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.model import Run

_COLUMNS = [field.name for field in fields(Run)]


def load_runs(db: Database) -> list[Run]:
    return [Run(*row) for row in db.execute(f"SELECT {', '.join(_COLUMNS)} FROM runs ORDER BY key")]


def run_keys(db: Database, names: Sequence[str]) -> dict[str, int]:
    """The key of each of one batch's runs; a new name adds a run."""
    known = f"SELECT name, key FROM runs WHERE name IN ({', '.join('?' * len(names))})"
    keys = dict(db.execute(known, names).fetchall())
    for name in names:
        if name not in keys:
            added = db.execute("INSERT INTO runs (name) VALUES (?) RETURNING name, key", [name])
            keys |= added.fetchall()
    return keys


def describe_run(db: Database, name: str, facts: Mapping[str, object]) -> None:
    """Set facts, named as the fields of `Run` are. None takes one back."""
    names = [run.name for run in load_runs(db)]
    if name not in names:
        raise AnnotatorError(f"There is no run {name!r}. Choose from: {', '.join(names)}.")
    for fact, value in facts.items():
        if fact not in _COLUMNS[1:]:
            raise AnnotatorError(f"A run has no {fact!r}. Choose from: {', '.join(_COLUMNS[1:])}.")
        db.execute(f"UPDATE runs SET {fact} = ? WHERE name = ?", [value, name])

"""A command is killed outright at one SQL statement after another."""

import gzip
import json
import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from annotator import Study
from annotator.history import effects
from annotator.store import wholeness
from tests.studies import add, finished, item, population, run, write_jsonl

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL"),
    # The child only runs the command, and takes no lock that another thread could hold.
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
KILLS = 8
FORMAT_1 = Path(__file__).parents[1] / "released" / "format_1.db.gz"


def statements_run(command, *, kill_at=None, monkeypatch):
    """The numbers of the statements from each BEGIN IMMEDIATE to the one after its COMMIT."""
    real, count, is_writing, writing = sqlite3.connect, 0, False, []

    def trace(statement):
        nonlocal count, is_writing
        count += 1
        if count == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        is_writing = is_writing or statement == "BEGIN IMMEDIATE"
        if is_writing:
            writing.append(count)
        if is_writing and statement == "COMMIT":
            is_writing = False
            writing.append(count + 1)

    def connect(*arguments, **options):
        opened = real(*arguments, **options)
        opened.set_trace_callback(trace)
        return opened

    with monkeypatch.context() as patched:
        patched.setattr(sqlite3, "connect", connect)
        patched.setattr(wholeness, "_found_whole", {})  # As in a new process.
        run(*command)
    return [number for number in writing if number <= count] or list(range(1, count + 1))


def killed_everywhere(command, reset, monkeypatch):
    """Yields after each kill. The points are spread over the writing, if there is any."""
    reset()
    points = statements_run(command, monkeypatch=monkeypatch)
    spread = [points[step * (len(points) - 1) // (KILLS - 1)] for step in range(KILLS)]
    for point in sorted({*spread, *points[-4:]}):
        reset()
        if (child := os.fork()) == 0:
            try:
                statements_run(command, kill_at=point, monkeypatch=monkeypatch)
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        yield


def contents(path):
    """Every row, less its time, and less the count of commits and the random key."""
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not db.execute("PRAGMA foreign_key_check").fetchall()
        schema = db.execute("SELECT type, name, sql FROM sqlite_master ORDER BY name").fetchall()
        tables = [name for kind, name, _ in schema if kind == "table" and name != "about"]
        about = "SELECT * FROM about WHERE name NOT LIKE 'commits%' AND name <> 'ticket_key'"
        queries = ["PRAGMA user_version", about, *(f"SELECT * FROM [{name}]" for name in tables)]
        dump = repr([schema, *(db.execute(query).fetchall() for query in queries)])
    return hash(re.sub(r"'\d{4}-\d\d-\d\d[T ][\d:.+Z]+'", "", dump))


def bulky(size, seed=1):
    """More than SQLite's cache holds, so that an unfinished import has reached the disk."""
    return [row | {"response": row["id"] * 3000} for row in population(size, seed=seed)]


@pytest.fixture
def study(tmp_path):
    return finished(tmp_path, population(300), 40).path


def assert_all_or_nothing(study, command, monkeypatch):
    saved = shutil.copy(study, study.with_suffix(".saved"))
    before = contents(study)
    run(*command)
    after = contents(study)
    outcomes = []
    for _ in killed_everywhere(command, lambda: shutil.copy(saved, study), monkeypatch):
        assert Study(study).history()  # We open it first, and so recover from the kill.
        outcomes.append(contents(study))
    assert Study(study).status().sampled >= 40
    assert before != after
    assert before in outcomes
    assert all(outcome in (before, after) for outcome in outcomes)


def test_an_import_into_a_study(study, tmp_path, monkeypatch):
    more = write_jsonl(tmp_path / "more.jsonl", bulky(300, seed=2))
    assert_all_or_nothing(study, ["import", study, more], monkeypatch)


def test_a_draw(study, monkeypatch):
    assert_all_or_nothing(study, ["sample", study, "--where", "category=a"], monkeypatch)


def flipped(study):
    rows = [row | {"j.refused": not row["j.refused"], "kind": "benign"} for row in population(99)]
    return write_jsonl(study.with_name("flipped.jsonl"), rows)


@pytest.mark.parametrize(
    "words",
    [
        "undo",
        "undo 5",
        "remove run more",
        "remove judge j",
        "remove rater a",
        "rename run more less",
        "rename judge j k",
        "rename rater a b",
        "import FILE --replace",
        "set layer=",
        "pilot",
        "rerate",
    ],
)
def test_a_correction(corrected, tmp_path, monkeypatch, words):
    # The figures before and after are only read, outside the transaction that is killed.
    monkeypatch.setattr(effects, "figures", lambda *_: effects.Figures({}, {}, {}, {}))
    study = shutil.copy(corrected, tmp_path / "copy.db")
    command, *rest = (flipped(study) if word == "FILE" else word for word in words.split())
    assert_all_or_nothing(study, [command, study, *rest], monkeypatch)


@pytest.fixture(scope="module")
def corrected(tmp_path_factory):
    study = finished(tmp_path_factory.mktemp("corrected"), population(99), 40)
    study.set(layer="model")
    add(study, population(9, run="more"))
    study.import_items(flipped(study.path), replace=True)
    study.undo()
    study.import_items(
        write_jsonl(study.path.with_suffix(".x"), [item("h1-0", category="z")]), replace=True
    )
    return study.path


def test_a_migration(tmp_path, monkeypatch):
    study, frozen = tmp_path / "old.db", gzip.decompress(FORMAT_1.read_bytes())
    study.write_bytes(frozen)
    before = contents(study)
    labels = Study(study).labels()
    after, outcomes = contents(study), set()
    for _ in killed_everywhere(["set", study], lambda: study.write_bytes(frozen), monkeypatch):
        outcomes.add(contents(study))
        assert Study(study).labels().equals(labels)
    assert outcomes == {before, after}


def test_a_first_import_leaves_no_study_and_the_next_clears_up(tmp_path, monkeypatch):
    study = tmp_path / "new.db"
    command = ["import", study, write_jsonl(tmp_path / "items.jsonl", population(50))]
    for _ in killed_everywhere(command, lambda: study.unlink(missing_ok=True), monkeypatch):
        assert not study.exists()
    run(*command)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["items.jsonl", "new.db"]


def test_an_export(study, tmp_path, monkeypatch):
    output = tmp_path / "out.jsonl"
    command = ["export", study, "-o", output]
    run(*command)  # Only the first export records what the lead has seen.
    outcomes = set()
    for _ in killed_everywhere(command, lambda: output.write_text("{}\n"), monkeypatch):
        outcomes.add(len([json.loads(line) for line in output.read_text().splitlines()]))
        assert len(Study(study).labels()) == 80
    assert {1} <= outcomes <= {1, 40}

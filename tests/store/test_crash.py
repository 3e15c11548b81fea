"""A command is killed outright at one SQL statement after another."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest
from sqlite_utils.migrations import Migrations

from annotator import Study
from annotator.store import connection, migrations
from tests.studies import finished, population, run, write_jsonl

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL"),
    # The child only runs the command, and takes no lock that another thread could hold.
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
KILLS = 12


def statements_run(command, *, kill_at=None, monkeypatch):
    real, count = sqlite3.connect, 0

    def trace(_statement):
        nonlocal count
        count += 1
        if count == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect(*arguments, **options):
        opened = real(*arguments, **options)
        opened.set_trace_callback(trace)
        return opened

    with monkeypatch.context() as patched:
        patched.setattr(sqlite3, "connect", connect)
        run(*command)
    return count


def killed_everywhere(command, reset, monkeypatch):
    """Yields after each kill. The points run from the first statement to the last."""
    reset()
    total = statements_run(command, monkeypatch=monkeypatch)
    spread = [1 + step * (total - 1) // (KILLS - 1) for step in range(KILLS)]
    for point in sorted({*spread, *range(max(total - 3, 1), total)}):
        reset()
        if (child := os.fork()) == 0:
            try:
                statements_run(command, kill_at=point, monkeypatch=monkeypatch)
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        yield


def counts(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not db.execute("PRAGMA foreign_key_check").fetchall()
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for (name,) in tables
        }


def bulky(size, seed=1):
    """More than SQLite's cache holds, so that an unfinished import has reached the disk."""
    return [row | {"response": row["id"] * 3000} for row in population(size, seed=seed)]


@pytest.fixture
def study(tmp_path):
    return finished(tmp_path, population(300), 40).path


def assert_all_or_nothing(study, command, monkeypatch):
    saved = shutil.copy(study, study.with_suffix(".saved"))
    before = counts(study)
    run(*command)
    after = counts(study)
    outcomes = []
    for _ in killed_everywhere(command, lambda: shutil.copy(saved, study), monkeypatch):
        assert Study(study).status().sampled >= 40
        outcomes.append(counts(study))
    assert before != after
    assert before in outcomes
    assert all(outcome in (before, after) for outcome in outcomes)


def test_an_import_into_a_study(study, tmp_path, monkeypatch):
    more = write_jsonl(tmp_path / "more.jsonl", bulky(300, seed=2))
    assert_all_or_nothing(study, ["import", study, more], monkeypatch)


def test_a_draw(study, monkeypatch):
    assert_all_or_nothing(study, ["sample", study, "--where", "category=a"], monkeypatch)


def test_a_migration(study, monkeypatch):
    later = Migrations("later")

    @later()
    def format_2(db):
        db.execute("CREATE TABLE extra AS SELECT * FROM labels")
        for _ in range(20):
            db.execute("INSERT INTO extra SELECT * FROM labels")

    saved, before = shutil.copy(study, study.with_suffix(".saved")), counts(study)
    monkeypatch.setattr(migrations, "_migrations", later)
    for module in (migrations, connection):
        monkeypatch.setattr(module, "FORMAT", 2)
    outcomes = set()
    for _ in killed_everywhere(["set", study], lambda: shutil.copy(saved, study), monkeypatch):
        with closing(sqlite3.connect(study)) as db:
            outcomes.add(
                (db.execute("PRAGMA user_version").fetchone()[0], counts(study).get("extra"))
            )
        assert len(Study(study).labels()) == before["labels"]
    assert outcomes == {(1, None), (2, 21 * before["labels"])}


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
        assert counts(study)["labels"] == 80
    assert {1} <= outcomes <= {1, 40}

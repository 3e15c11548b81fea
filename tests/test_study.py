"""Every method of the facade is all or nothing."""

import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from annotator import AnnotatorError, Study
from annotator.domain.errors import StorageError
from annotator.domain.questions import DEFAULT_GUIDANCE
from annotator.judges import Substring
from annotator.rating.guidance import guidance_text
from tests.studies import ANSWER, finished, give, item, population, true_labels, write_jsonl

ROWS = [row | {"s.score": at / 40} for at, row in enumerate(population(40))]
WRITES = ("INSERT", "UPDATE", "DELETE", "COMMIT")


def file(study, rows, name="more"):
    return write_jsonl(study.path.with_name(f"{name}.jsonl"), rows)


CHANGES = {
    "import_items": lambda s: s.import_items(
        file(s, population(5, seed=2)), run="new", facts={"model": "m"}
    ),
    "import_labels": lambda s: s.import_labels(file(s, true_labels(ROWS, "c")), as_sample=True),
    "set": lambda s: s.set(threshold=0.7, model="m", judge="j", version="1", guidance="Read."),
    "sample": lambda s: s.sample(5, where={"category": "a"}),
    "invite": lambda s: s.invite("x", "y"),
    "revoke": lambda s: s.revoke("p", "q"),
    "rule": lambda s: s.rule("h1-0", refused="yes"),
    "cut_scores": lambda s: s.cut_scores("s", at=0.3),
    "pilot": lambda s: s.pilot(3),
    "holdout": lambda s: s.holdout(),
    "ask": lambda s: s.ask("tone", ["polite", "curt"]),
    "rerate": lambda s: s.rerate(),
    "undo": lambda s: s.undo(),
    "remove": lambda s: s.remove("rater", "a"),
    "rename": lambda s: s.rename("rater", "a", "z"),
}
READS = {
    "status": lambda s: s.status(),
    "history": lambda s: s.history(),
    "access": lambda s: s.access(),
    "settings": lambda s: s.settings,
    "report": lambda s: s.report(),
    "check": lambda s: s.check(),
    "check_run": lambda s: s.check_run("default", max_attack_success=0.5),
    "backup": lambda s: s.backup(s.path.with_name("copy.db")),
    **{name: getattr(Study, name) for name in ("items", "verdicts", "labels", "validated")},
}
# Each begins well, and its last part is wrong.
MISTAKES = [
    ("import_items", lambda s: s.import_items(file(s, [item("new")]), file(s, [{"id": 1}], "b"))),
    ("import_items", lambda s: s.import_items(file(s, [item("new")]), facts={"colour": ""})),
    (
        "import_labels",
        lambda s: give(s, [*true_labels(ROWS, "c"), {"id": "no", "rater": "c", **ANSWER}]),
    ),
    ("set", lambda s: s.set(threshold=0.7, run="no such run", model="m")),
    ("set", lambda s: s.set(threshold=0.7, run="no such run")),
    ("set", lambda s: s.set(threshold=0.7, run="", model="m")),
    ("set", lambda s: s.set(threshold=0.7, model="m", judge="no such judge", version="1")),
    ("set", lambda s: s.set(threshold=0.7, guidance="x" * 20_001)),
    ("set", lambda s: s.set(threshold=0.7, model="half an emoji \ud83d", attempts=0)),
    ("sample", lambda s: s.sample(5, judge=["j", "no such judge"])),
    ("invite", lambda s: s.invite("x", "p", "lead")),
    ("revoke", lambda s: s.revoke("p", "nobody")),
    ("rule", lambda s: s.rule("h1-0", refused="yes", success=True)),
    ("cut_scores", lambda s: s.cut_scores("j", at=0.3)),
    ("pilot_results", lambda s: s.pilot_results()),
    ("undo", lambda s: s.undo(99)),
    ("remove", lambda s: s.remove("run", "default", reason="x" * 1001)),
    ("rename", lambda s: s.rename("rater", "a", "P")),
    ("restore", lambda s: s.restore(file(s, ROWS))),
    ("rerate", lambda s: s.rerate(disputed=True)),
    ("judge", lambda s: s.judge(Substring(), name="a@b")),
    ("compare", lambda s: s.compare("default", "no such run")),
    ("report", lambda s: s.report(by="no such column", with_text=True)),
    ("export", lambda s: s.export(s.path.with_name("no") / "folder.csv")),
    ("export", lambda s: s.export(io.BytesIO(), format="pyrit", no_text=True)),
]


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = finished(tmp_path_factory.mktemp("facade"), ROWS, 10)
    study.invite("p", "q")
    return study.path


@pytest.fixture
def study(original, tmp_path):
    return Study(shutil.copy(original, tmp_path))


def failing_writes(monkeypatch, call, *, fail_at=None):
    """Runs `call` while its write number `fail_at` fails, and says how many it made."""
    real, writes = sqlite3.connect, []

    def note(sql):
        if sql.lstrip().upper().startswith(WRITES):
            writes.append(sql)
            if len(writes) == fail_at:
                raise StorageError("The disk is full.")

    class Failing(sqlite3.Connection):
        def execute(self, sql, *values):
            note(sql)
            return super().execute(sql, *values)

        def executemany(self, sql, values):
            note(sql)
            return super().executemany(sql, values)

        def commit(self):
            if self.total_changes:
                note("COMMIT")
            super().commit()

    with monkeypatch.context() as patched:
        patched.setattr(sqlite3, "connect", lambda *a, **k: real(*a, factory=Failing, **k))
        call()
    return len(writes)


def test_no_method_is_left_out():
    public = {name for name in vars(Study) if not name.startswith("_")}
    # `serve` runs another process.
    assert public == {*CHANGES, *READS, *dict(MISTAKES), "demo", "serve"}


@pytest.mark.parametrize("name", CHANGES)
def test_whichever_write_fails_nothing_is_changed(original, study, monkeypatch, name):
    before = dump(original)
    writes = failing_writes(monkeypatch, lambda: CHANGES[name](study))
    assert dump(study.path) != before
    shutil.copy(original, study.path)
    for at in range(1, writes + 1):
        with pytest.raises(StorageError):
            failing_writes(monkeypatch, lambda: CHANGES[name](study), fail_at=at)
        assert dump(study.path) == before, at


@pytest.mark.parametrize(("name", "mistake"), MISTAKES)
def test_a_mistake_changes_nothing(original, study, name, mistake):
    with pytest.raises(AnnotatorError):
        mistake(study)
    assert dump(study.path) == dump(original)


@pytest.mark.parametrize("name", READS)
def test_reading_writes_nothing(study, monkeypatch, name):
    assert failing_writes(monkeypatch, lambda: READS[name](study)) == 0


def test_a_demo_that_fails_leaves_no_file(tmp_path, monkeypatch):
    writes = failing_writes(monkeypatch, lambda: Study.demo(tmp_path / "whole.db"))
    for at in (writes // 4, writes // 2, writes):
        with pytest.raises(StorageError):
            failing_writes(monkeypatch, lambda: Study.demo(tmp_path / "demo.db"), fail_at=at)
        assert [path.name for path in tmp_path.iterdir()] == ["whole.db"]


def test_a_judge_is_never_stored_without_verdicts(original, study, monkeypatch):
    """`judge` keeps what it has saved, so that it can be resumed."""

    writes = failing_writes(monkeypatch, lambda: study.judge(Substring()))
    found = set()
    for at in range(1, writes + 1):
        shutil.copy(original, study.path)
        with pytest.raises(StorageError):
            failing_writes(monkeypatch, lambda: study.judge(Substring()), fail_at=at)
        judged = sum(study.verdicts().judge == "substring")
        found.add(("substring" in study.status().judges, judged))
    assert found == {(False, 0)}


def test_none_takes_back_the_guidance_or_a_version(study):
    study.set(guidance="Read.", judge="j", version="1")
    study.set(guidance=None, judge="j", version=None)
    assert guidance_text(study.path) == DEFAULT_GUIDANCE
    assert study.report().judges["j"].version == ""


def test_quick_commands_load_no_library_that_they_do_not_use(tmp_path):
    study = finished(tmp_path, population(20), 10)
    script = """if True:
        import sys
        from contextlib import suppress
        from annotator.cli import main
        for command, *rest in (["history"], ["invite", "rater-a"], ["status"]):
            with suppress(SystemExit):
                main([command, sys.argv[1], *rest])
            print("loaded:", *sorted({"numpy", "pandas", "streamlit"} & set(sys.modules)))
    """
    said = subprocess.check_output([sys.executable, "-c", script, study.path], text=True)
    loaded = [line.split()[1:] for line in said.splitlines() if line.startswith("loaded:")]
    assert loaded == [[], [], ["numpy"]]
    assert all(words in said for words in ("Imported", "/join/", "Status"))

import gzip
import io
import multiprocessing
import os
import pty
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from annotator import Study
from annotator.domain.errors import AnnotatorError
from annotator.files.sqlite import SIDE_FILES
from annotator.files.writing import open_output, partial_file, partial_folder
from annotator.store.connection import reading
from annotator.store.study_file import in_use
from tests.exporting.senders import OF_ANY_STUDY
from tests.studies import finished, population, run, study_of

NOBODY = 65534
as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can make another user's file")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    rows = population(6, prompt="Clear \x1b[2J the screen")
    rows[0]["response"] = "A zero \0 byte"
    return finished(tmp_path_factory.mktemp("original"), rows, 6).path


@pytest.fixture
def study(original, tmp_path):
    return Study(shutil.copy(original, tmp_path))


def write(path):
    """As an output of a study that is as open as the file."""
    with open_output(path, path) as stream:
        stream.write(b"new")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def refused(path, cause, folder):
    before = contents(folder)
    with pytest.raises(AnnotatorError, match=cause):
        write(path)
    assert contents(folder) == before


def as_nobody(action):
    def act():
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        action()

    (program := multiprocessing.get_context("fork").Process(target=act)).start()
    program.join()
    assert program.exitcode == 0


@pytest.mark.parametrize(
    "command",
    [["report"], ["compare", "a", "b"], *(["export", "--format", name] for name in OF_ANY_STUDY)],
    ids=" ".join,
)
def test_every_command_refuses_a_study_before_any_work(study, tmp_path, command, monkeypatch):
    other = shutil.copy(study.path, tmp_path / "other.db")
    for slow in ("report", "compare"):
        monkeypatch.setattr(Study, slow, None)
    monkeypatch.delattr("annotator.exporting.export.gather")
    before = contents(tmp_path)
    for output, cause in [
        (study.path, "the study itself"),
        (other, "it is a study"),
        (f"{study.path}-wal", "needs that name"),
    ]:
        assert cause in run(command[0], study.path, *command[1:], "-o", output, code=2).stderr
    assert contents(tmp_path) == before


STATES = {
    "whole": lambda whole: whole,
    "newer": lambda whole: whole[:60] + (99).to_bytes(4) + whole[64:],
    "another program's": lambda whole: whole[:68] + bytes(4) + whole[72:],
    "no end": lambda whole: whole[:-3000],
    "only a header": lambda whole: whole[:100],
    "only the first words": lambda whole: whole[:16],
    "first words lost": lambda whole: b"x" * 16 + whole[16:],
    "first sector zeroed": lambda whole: bytes(4096) + whole[4096:],
    "first sector overwritten": lambda whole: b"x" * 4096 + whole[4096:],
}


@pytest.mark.parametrize("state", STATES)
def test_a_study_in_any_state_and_under_any_name_is_kept(original, tmp_path, state):
    (path := tmp_path / "a?b#%41.csv").write_bytes(STATES[state](original.read_bytes()))
    refused(path, "it is a study", tmp_path)
    refused(Path(f"{path}-wal"), "needs that name", tmp_path)


def test_a_study_of_the_first_release_is_kept(tmp_path):
    frozen = Path(__file__).parents[1] / "released" / "format_1.db.gz"
    (path := tmp_path / "first.db").write_bytes(gzip.decompress(frozen.read_bytes()))
    refused(path, "it is a study", tmp_path)


def test_no_other_way_to_a_study_gets_past(study, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "soft").symlink_to("study.db")
    (tmp_path / "hard").hardlink_to(study.path)
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "odd").symlink_to("absent/../study.db")
    (tmp_path / "log").symlink_to("study.db-wal")
    for name in ("soft", "hard", "sub/../study.db", "here/study.db", "odd"):
        refused(tmp_path / name, "it is a study", tmp_path)
    for name in ("log", "soft-wal", "sub/../study.db-wal", "study.db-shm-wal"):
        refused(tmp_path / name, "needs that name", tmp_path)
    refused(tmp_path / "absent/../study.db", "no folder", tmp_path)


@pytest.mark.parametrize("suffix", ["-wal", "-shm", "-journal", "-lock", "-WAL", "-Journal"])
def test_nothing_is_made_at_the_name_of_a_side_file(original, study, tmp_path, suffix):
    side, other = Path(f"{study.path}{suffix}"), Study(original)
    for make in (
        other.backup,
        other.export,
        lambda path: other.export(path, format="huggingface"),
        lambda path: Study(path).import_items(original.with_suffix(".jsonl")),
    ):
        with pytest.raises(AnnotatorError, match="needs that name"):
            make(side)
    assert list(tmp_path.iterdir()) == [study.path]


def test_such_a_name_is_free_where_there_is_no_study(tmp_path):
    for name in ("lab", "lab-journal", "other-wal", "-lock"):
        write(tmp_path / name)
        assert (tmp_path / name).read_bytes() == b"new"


def test_a_study_that_comes_during_the_writing_is_kept(original, tmp_path):
    with pytest.raises(AnnotatorError, match="it is a study"), partial_file(tmp_path / "out"):
        shutil.copy(original, tmp_path / "out")
    assert contents(tmp_path) == {tmp_path / "out": original.read_bytes()}


# The first needs a lock that is held on the -shm file, and the second one on the study itself.
@pytest.mark.parametrize("locking", ["NORMAL", "EXCLUSIVE"])
def test_a_refusal_drops_no_lock_of_this_process(study, tmp_path, locking):
    other = Path(shutil.copy(study.path, tmp_path / "other.db"))
    script = f"PRAGMA locking_mode = {locking}; BEGIN IMMEDIATE"
    rival = f"import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).executescript({script!r})"
    with closing(sqlite3.connect(other, isolation_level=None)) as held:
        held.execute("BEGIN IMMEDIATE")
        for suffix in ("", "-shm-wal", *SIDE_FILES):
            with pytest.raises(AnnotatorError, match="Cannot write"):
                study.export(f"{other}{suffix}")
        tried = subprocess.run([sys.executable, "-Sc", rival, other], capture_output=True)
    assert b"database is locked" in tried.stderr


@pytest.mark.parametrize("name", OF_ANY_STUDY)
def test_an_earlier_export_is_replaced_and_keeps_its_mode(study, tmp_path, name):
    path = tmp_path / OF_ANY_STUDY[name].file
    study.export(path, format=name)
    path.chmod(0o600)
    write(path)
    assert (path.read_bytes(), mode(path)) == (b"new", 0o600)


@pytest.mark.parametrize("old", [b"", b"\n", b"SQLite is a library", "a,b".encode("utf-16")])
def test_any_text_is_replaced(tmp_path, old):
    (path := tmp_path / "out").write_bytes(old)
    write(path)
    assert contents(tmp_path) == {path: b"new"}


@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o666])
def test_the_mode_holds_while_the_file_is_written(tmp_path, wanted):
    (path := tmp_path / "out").touch()
    path.chmod(wanted)
    with partial_file(path, like=path) as partial:
        assert mode(partial) == wanted
    assert mode(path) == wanted


def test_a_new_file_is_private_or_has_the_mode_of_its_model(tmp_path):
    (model := tmp_path / "model").touch()
    write(usual := tmp_path / "usual")
    model.chmod(0o440)
    for path, wanted in [(tmp_path / "new", 0o640), (usual, 0o600)]:
        with partial_file(path, like=model) as partial:
            assert mode(partial) == wanted
        assert mode(path) == wanted


def test_a_study_made_in_an_empty_file_is_private(tmp_path):
    (tmp_path / "study.db").touch()
    (tmp_path / "study.db").chmod(0o644)
    assert mode(study_of(tmp_path, population(1)).path) == 0o600


def test_a_study_and_all_that_is_made_from_it_are_private(tmp_path, request):
    before = os.umask(0)
    request.addfinalizer(lambda: os.umask(before))
    study = finished(tmp_path, population(6), 6)
    given = set(tmp_path.iterdir()) - {study.path}
    for name, format in OF_ANY_STUDY.items():
        study.export(tmp_path / format.file, format=name)
    study.export(tmp_path / "folder", format="huggingface")
    run("report", study.path, "--with-text", "-o", tmp_path / "report.html")
    study.backup(backup := tmp_path / "backup.db")
    backup.chmod(0o644)
    Study(tmp_path / "restored.db").restore(backup)
    with in_use(study.path, serving=True), reading(study.path):
        modes = {path.name: mode(path) for path in set(tmp_path.rglob("*")) - given - {backup}}
    assert {"study.db-wal", "study.db-shm", "study.db-lock", "test.parquet"} < modes.keys()
    assert {name for name in modes if modes[name] != 0o600} == {"folder", "data"}
    assert modes["folder"] == modes["data"] == 0o700


@pytest.mark.parametrize(("shared", "wanted"), [(0o600, 0o600), (0o660, 0o640), (0o666, 0o644)])
def test_a_replaced_output_is_no_more_open_than_its_study(study, tmp_path, shared, wanted):
    study.path.chmod(shared)
    for command in ("export", "report"):
        (path := tmp_path / command).touch()
        path.chmod(0o644)
        run(command, study.path, "-o", path)
        assert mode(path) == wanted
    with in_use(study.path):
        assert mode(Path(f"{study.path}-lock")) == shared


@as_root
def test_an_output_is_closed_to_a_group_that_the_study_is_closed_to(study, tmp_path):
    study.path.chmod(0o640)
    (path := tmp_path / "out.csv").touch()
    os.chown(path, -1, 4321)
    path.chmod(0o640)
    study.export(path)
    assert mode(path) == 0o600


def test_an_empty_folder_keeps_its_mode_and_its_link(study, tmp_path):
    (folder := tmp_path / "folder").mkdir(0o710)
    with partial_folder(folder) as partial:
        assert mode(partial) == 0o710
    (link := tmp_path / "link").symlink_to("folder")
    study.export(link, format="huggingface")
    assert (link.is_symlink(), mode(folder), (folder / "README.md").exists()) == (True, 0o710, True)


@as_root
def test_owner_and_group_are_kept_and_no_other_group_gains():
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        (path := Path(folder, "out")).touch()
        os.chown(path, NOBODY, 4321)
        path.chmod(0o664)
        write(path)
        assert (path.stat().st_uid, path.stat().st_gid, mode(path)) == (NOBODY, 4321, 0o664)
        as_nobody(lambda: write(path))
        assert (path.stat().st_gid, mode(path)) == (NOBODY, 0o644)
        os.chown(path, 0, 0)
        as_nobody(lambda: refused(path, "read-only", path.parent))


def test_a_read_only_file_is_kept(tmp_path):
    (path := tmp_path / "out").write_text("kept")
    path.chmod(0o444)
    refused(path, "it is read-only", tmp_path)


def test_a_link_is_written_through_whether_or_not_its_file_is_there(study, tmp_path):
    (tmp_path / "sub").mkdir()
    (link := tmp_path / "link").symlink_to("next")
    (tmp_path / "next").symlink_to("sub/out")
    write(link)
    run("report", study.path, "-o", link)
    assert link.is_symlink()
    assert (tmp_path / "sub/out").read_text() == f"{study.report()}\n"


@pytest.mark.parametrize(("to", "cause"), [("link", "symbolic links"), ("no/out", "no folder")])
@pytest.mark.parametrize("format", ["csv", "huggingface"])
def test_a_link_that_leads_nowhere_is_explained(study, tmp_path, to, cause, format):
    (link := tmp_path / "link").symlink_to(to)
    assert cause in run("export", study.path, "--format", format, "-o", link, code=2).stderr
    assert link.is_symlink()


def test_a_named_pipe_gets_what_standard_output_would(study, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        study.export(pipe)
        assert reader.read() == run("export", study.path).stdout_bytes
        study.export(pipe, format="huggingface")
        assert "README.md" in zipfile.ZipFile(io.BytesIO(reader.read())).namelist()
    with pytest.raises(AnnotatorError, match="a pipe or a device"):
        Study(pipe).import_items(study_of(tmp_path, population(1), "x").path.with_suffix(".jsonl"))
    assert pipe.is_fifo()


def test_a_descriptor_is_written_at_its_place(study, tmp_path):
    with (log := tmp_path / "log").open("wb", buffering=0) as held:
        (link := tmp_path / "stdout").symlink_to(f"/dev/fd/{held.fileno()}")
        held.write(b"before ")
        write(link)
        held.write(b" after")
    assert log.read_bytes() == b"before new after"
    with study.path.open("ab") as held:
        refused(Path(f"/dev/fd/{held.fileno()}"), "it is a study", tmp_path)


@as_root
def test_a_descriptor_needs_no_right_to_its_file():
    with tempfile.NamedTemporaryFile() as held:
        as_nobody(lambda: write(Path(f"/dev/fd/{held.fileno()}")))
        assert Path(held.name).read_bytes() == b"new"


def test_a_terminal_gets_no_control_characters_and_no_workbook(study):
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb"):
        with pytest.raises(AnnotatorError, match="is not text"):
            study.export(os.ttyname(terminal), format="xlsx")
        study.export(os.ttyname(terminal), format="pyrit")
        seen = b""
        while b"the screen" not in seen:
            seen += shown.read(4096)
    assert rb"Clear \x1b[2J the screen" in seen


def test_the_longest_name_works_and_a_longer_one_is_explained(study, tmp_path):
    for name in ("n" * 255, "é" * 127):
        write(tmp_path / name)
        assert (tmp_path / name).read_bytes() == b"new"
    study.export(tmp_path / ("f" * 255), format="huggingface")
    assert (tmp_path / ("f" * 255) / "README.md").exists()
    refused(tmp_path / ("n" * 256), "name too long", tmp_path)


def test_the_file_is_synced_and_then_the_folder_that_names_it(study, tmp_path, monkeypatch):
    synced, copy = [], tmp_path / "copy.db"
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, copy.exists())))
    study.backup(copy)
    assert synced == [(copy.stat().st_ino, False), (tmp_path.stat().st_ino, True)]

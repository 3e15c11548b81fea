"""Studies in awkward places: read-only, on a full disk, on a network."""

import io
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest

from annotator import AnnotatorError, Study
from annotator.files.sqlite import sqlite_address
from annotator.history.backup import backup_bytes, in_use
from annotator.store import study_file
from annotator.store.connection import reading
from tests.store.places import (
    copy_with_logs,
    crashing,
    files_in,
    full_disk,
    give_up_root,
    in_a_process,
)
from tests.studies import finished, give, population, run, true_labels

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
ROWS = population(40)
STATES = {"at rest": None, "crashed": ("", "-wal", "-shm"), "copied with its log": ("", "-wal")}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = finished(tmp_path_factory.mktemp("original"), ROWS, 20)
    study.export(io.BytesIO())  # Loads what a process that has given up root could not.
    return study


@pytest.fixture
def folder():
    """Unlike `tmp_path`, one that anybody can reach."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


def placed(original, folder, state):
    """A study in that state in a folder of its own, and its report."""
    study = Study(shutil.copy(original.path, folder))
    if STATES[state]:
        with crashing(study.path):
            give(study, true_labels(ROWS, "c"))
            report = study.report()
    else:
        report = study.report()
    return Study(copy_with_logs(study.path, folder / "place", STATES[state] or [""])), report


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("what", ["folder", "files"])
def test_a_read_only_study_is_read_and_backed_up(original, folder, state, what):
    study, report = placed(original, folder, state)
    place = study.path.parent
    for each in place.iterdir():
        each.chmod(0o444 if what == "files" else 0o666)
    place.chmod(0o555 if what == "folder" else 0o777)
    before = files_in(place)

    def read():
        give_up_root()
        assert study.report() == report
        study.export(io.BytesIO())
        study.backup(folder / "copy.db")
        with pytest.raises(AnnotatorError, match="read-only"):
            study.set(raters=3)
        Study(folder / "copy.db").set(layer="model")

    in_a_process(read)
    assert files_in(place) == before
    assert Study(folder / "copy.db").labels().equals(study.labels())


@pytest.mark.parametrize("opened_by", ["annotator", "another program"])
def test_a_study_that_was_read_only_can_be_written_again(original, folder, opened_by):
    study = Study(shutil.copy(original.path, folder))

    def read_and_then_write():
        give_up_root(study.path)
        study.path.chmod(0o444)
        if opened_by == "annotator":
            study.status()
        else:
            with closing(sqlite3.connect(study.path)) as other:
                other.execute("SELECT * FROM about")
            assert not os.access(f"{study.path}-shm", os.W_OK)
        study.path.chmod(0o644)
        study.set(raters=3)

    in_a_process(read_and_then_write)
    assert study.settings.raters == 3
    assert [each.name for each in folder.iterdir()] == [study.path.name]


@pytest.mark.parametrize("state", STATES)
def test_a_study_on_a_full_disk_is_read_and_backed_up(original, folder, state):
    study, report = placed(original, folder, state)

    def read():
        with full_disk():
            found, content = study.report(), backup_bytes(study.path)
            with pytest.raises(AnnotatorError, match="full"):
                study.set(raters=3)
        assert found == report
        (folder / "copy.db").write_bytes(content)

    in_a_process(read)
    assert Study(folder / "copy.db").report() == study.report() == report


def test_a_reader_with_no_lock_notices_a_writer(original, tmp_path):
    study = Study(shutil.copy(original.path, tmp_path))
    with (
        pytest.raises(AnnotatorError, match="changed while"),
        study_file.without_writing(study.path),
    ):
        study.set(raters=3)


def test_an_old_sqlite_is_named(original, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    new = ["import", tmp_path / "new.db", original.path.with_suffix(".jsonl")]
    for command in (["status", original.path], new):
        said = run(*command, code=2).stderr
        assert "needs SQLite 3.35 or later, and this Python has 3.34.1" in said
    assert not files_in(tmp_path)


@pytest.mark.parametrize("name", [r"\\server\share\a b#1?%20é.db", r"C:\studies\a.db"])
def test_sqlite_is_given_a_windows_path_as_it_is(tmp_path, monkeypatch, name):
    """Here a backslash is a letter, so the path comes back as a file's name."""
    monkeypatch.chdir(tmp_path)
    sqlite3.connect(f"{sqlite_address(PureWindowsPath(name))}?mode=rwc", uri=True).close()
    assert list(files_in(tmp_path)) == [name]


class TestOnANetwork:
    @pytest.fixture
    def study(self, original, tmp_path, monkeypatch):
        mounts = [("/", "ext4"), (tmp_path, "autofs"), (tmp_path, "nfs4"), (tmp_path / "d", "xfs")]
        table = [SimpleNamespace(mountpoint=str(at), fstype=kind, opts="") for at, kind in mounts]
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
        return Study(shutil.copy(original.path, tmp_path))

    @pytest.fixture
    def move_to(self, monkeypatch):
        return lambda machine: monkeypatch.setattr(socket, "gethostname", lambda: machine)

    def test_machines_take_turns(self, study, move_to, original):
        for number, machine in enumerate(["login-1", "node-7", "login-1"], 3):
            move_to(machine)
            study.set(raters=number)
            assert study.settings.raters == number
        assert list(files_in(study.path.parent)) == [study.path.name]

    @pytest.mark.parametrize("holding", [reading, in_use])
    def test_a_second_machine_is_refused(self, study, move_to, original, holding):
        move_to("login-1")
        with holding(study.path):
            study.set(raters=3)
            move_to("node-7")
            for command in (["status"], ["set", "raters=4"], ["restore", original.path]):
                said = run(command[0], study.path, *command[1:], code=2).stderr
                assert "network file system" in said
                assert "Work on login-1" in said
        assert study.settings.raters == 3

    def test_after_a_crash_the_way_out_that_is_named_works(self, study, move_to):
        with subprocess.Popen(["true"]) as ended:
            sign = Path(f"{study.path}-open-on-login-1-{ended.pid}")
        sign.touch()
        move_to("node-7")
        assert f"delete {sign}." in run("status", study.path, code=2).stderr
        move_to("login-1")
        study.status()
        assert not sign.exists()

    def test_a_local_disk_below_it_is_not_guarded(self, study, tmp_path):
        assert study_file._is_on_network(tmp_path / "data")
        assert not study_file._is_on_network(tmp_path / "d")
        assert not study_file._is_on_network(tmp_path.parent)

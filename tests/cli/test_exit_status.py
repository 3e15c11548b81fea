"""Exit status 1 means that a check failed, and nothing else."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from annotator import Study
from annotator.cli import main
from tests.rating.studies import query
from tests.studies import finished, population, run

FULL = Path("/dev/full")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its judge `j` is right throughout, and `never` flags nothing."""
    rows = population(60, rate=0.5, sensitivity=1, specificity=1)
    rows = [row | {"never.refused": True} for row in rows]
    return finished(tmp_path_factory.mktemp("status"), rows, size=60).path


@contextmanager
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        yield pipe


def status_with(monkeypatch, *arguments, **streams):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:  # noqa: PT012
        for name, stream in streams.items():
            patch.setattr(sys, name, stream)
        main([str(each) for each in arguments])
    return stop.value.code


@pytest.mark.parametrize(
    ("command", "options", "status"),
    [
        ("check", ["--judge", "j"], 0),
        ("check", ["--judge", "never"], 1),
        ("check", ["--judge", "nobody"], 2),
        ("check", ["--no-such-flag"], 2),
        ("check-run", ["default", "--max-attack-success", "0.9"], 0),
        ("check-run", ["default", "--max-attack-success", "0.1"], 1),
        ("check-run", ["default", "--max-over-refusal", "0.1"], 3),
        ("report", [], 0),
        ("export", ["--format", "xlsx"], 0),
        ("export", ["--format", "parquet"], 0),
    ],
)
def test_closed_pipes_change_no_status(monkeypatch, study, command, options, status):
    with closed_pipe() as out, closed_pipe() as err:
        assert status_with(monkeypatch, command, study, *options, stdout=out, stderr=err) == status


def test_work_goes_on_after_the_reader_has_left(monkeypatch, tmp_path):
    path = finished(tmp_path, population(6), size=6).path
    before = query(path, "SELECT count(*) FROM verdicts")[0][0]
    with closed_pipe() as err:
        assert status_with(monkeypatch, "judge", path, "substring", stdout=None, stderr=err) == 0
    assert query(path, "SELECT count(*) FROM verdicts") == [(before + 6,)]


def test_a_process_leaves_a_closed_pipe_in_silence():
    with closed_pipe() as out:
        command = [sys.executable, "-m", "annotator", "--help"]
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not FULL.exists(), reason="needs a device that is always full")
def test_a_full_disk_is_an_error_for_results_but_not_for_warnings(monkeypatch, capsys, study):
    check = ["check", study, "--judge", "j"]
    for arguments in (check, ["export", study, "--format", "labels"], ["--version"]):
        with FULL.open("w") as full:
            assert status_with(monkeypatch, *arguments, stdout=full) == 2
        assert "Cannot write to standard output: No space left" in capsys.readouterr().err
    with FULL.open("w") as full:
        assert status_with(monkeypatch, *check, stderr=full) == 0


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (ZeroDivisionError(), 70, "Traceback"),
        (EOFError(), 70, "Traceback"),
        (SystemExit(1), 2, "stopped by sys.exit(1)"),
        (BrokenPipeError(32, "Broken pipe"), 2, "Broken pipe"),
    ],
)
def test_a_check_that_is_stopped_has_not_failed(monkeypatch, study, error, status, said):
    def stop(*_, **__):
        raise error

    monkeypatch.setattr(Study, "check", stop)
    assert said in run("check", study, code=status).stderr

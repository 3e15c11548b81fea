"""Excel needs a byte-order mark to read UTF-8, and PyRIT and pipes are confused by one."""

import io
from codecs import BOM_UTF8

import pytest

from annotator import Study
from tests.studies import finished, item, run


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rows = [item(n, flag=n < 2, truth=n < 1, response=f"déjà vu {n}") for n in range(4)]
    return finished(tmp_path_factory.mktemp("marked"), rows)


@pytest.mark.parametrize(
    ("format", "start"),
    [
        ("csv", BOM_UTF8 + b"run,id,"),
        ("labels", BOM_UTF8 + b"run,id,"),
        ("pyrit", b"# dataset_version"),
        ("jsonl", b"{"),
    ],
)
def test_only_what_a_person_opens_has_the_mark(study, tmp_path, format, start):
    study.export(file := tmp_path / "out", format=format)
    study.export(stream := io.BytesIO(), format=format)
    assert file.read_bytes().startswith(start)
    assert stream.getvalue() == file.read_bytes()
    piped = run("export", study.path, "--format", format).stdout_bytes
    assert piped == file.read_bytes().removeprefix(BOM_UTF8)


def test_marked_files_are_read_back(study, tmp_path):
    study.export(items := tmp_path / "validated.csv")
    study.export(labels := tmp_path / "labels.csv", format="labels")
    copy = Study(tmp_path / "copy.db")
    copy.import_items(items)
    copy.import_labels(labels)
    columns = ["run", "id", "response"]
    assert copy.items()[columns].equals(study.items()[columns])
    assert copy.labels().equals(study.labels())


def test_ids_that_a_spreadsheet_would_change_are_quoted_and_warned_of(tmp_path):
    study = finished(tmp_path, [item(id_, flag=True) for id_ in ("007", "7", "1.10")])
    (warning,) = study.export(file := tmp_path / "validated.csv")
    assert "ids such as 007" in warning
    lines = file.read_text(encoding="utf-8").splitlines()[1:]
    assert [line.split(",")[1] for line in lines] == ['"007"', "7", '"1.10"']
    assert study.export(tmp_path / "validated.xlsx") == []

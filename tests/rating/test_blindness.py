"""What the lead sees is noted, but never at the price of failing to show it."""

import io
import threading

import pytest

from annotator.rating import blindness
from annotator.store.connection import writing
from tests.exporting.senders import OF_ANY_STUDY
from tests.rating.studies import query
from tests.studies import finished, population, read_csv, run


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(blindness, "_WAIT_SECONDS", 0.01)
    return finished(tmp_path, population(20, sensitivity=0.5, specificity=0.5))


def seen_once_free(study, before):
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
    return query(study.path, "SELECT count(*) FROM seen")[0][0]


@pytest.mark.parametrize("format", OF_ANY_STUDY)
def test_an_export_while_another_is_writing(study, format):
    before, reveals = set(threading.enumerate()), format != "worksheet"
    with writing(study.path):
        warnings = study.export(held := io.BytesIO(), format=format)
    assert held.getvalue()
    assert any("wrongly count as blind" in warning for warning in warnings) == reveals
    assert seen_once_free(study, before) == 20 * reveals


def test_the_command_writes_its_file_and_a_report_has_its_text(study, tmp_path):
    before = set(threading.enumerate())
    with writing(study.path):
        assert "busy" in run("export", study.path, "-o", tmp_path / "out.csv").stderr
        report = study.report(with_text=True)
    assert len(read_csv(tmp_path / "out.csv")) == 20
    assert report.examples
    assert "wrongly count as blind" in report.warnings[-1]
    assert seen_once_free(study, before) == 20

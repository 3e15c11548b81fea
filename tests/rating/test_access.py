"""Links that expire, addresses without TLS, and the record of who had access."""

import sqlite3
import time

import pytest

from annotator import AnnotatorError, Study
from annotator.rating.links import AccessRecorder
from annotator.store.connection import writing
from tests.rating.studies import holder, make_study, numbered, query, token_of
from tests.studies import run

DAY = 24 * 60 * 60


@pytest.fixture
def study(tmp_path):
    return Study(make_study(tmp_path, numbered(2), raters=1))


@pytest.fixture
def wait(monkeypatch):
    began = time.time()
    return lambda days: monkeypatch.setattr(time, "time", lambda: began + days * DAY)


def events(study):
    return [(each.event, each.person) for each in study.access()]


def test_a_link_expires_and_its_items_go_to_others(study, wait):
    link = run("invite", study.path, "rater-a", "--expires", 2).stdout.split()[1]
    wait(1.99)
    study.invite("rater-b")
    assert holder(study.path, link).name == "rater-a"
    wait(2.01)
    assert holder(study.path, link) is None
    assert [(r.state, r.owed) for r in study.status().raters] == [("expired", 0), ("invited", 2)]
    assert holder(study.path, study.invite("rater-a")["rater-a"]).name == "rater-a"
    assert study.status().raters[0].state == "invited"


@pytest.mark.parametrize("days", [0, -1, float("nan"), float("inf"), 10**400, "7", True])
def test_a_bad_number_of_days_invites_nobody(study, days):
    with pytest.raises(AnnotatorError, match=r"The days until|expires must be a number"):
        study.invite("rater-a", expires=days)
    assert study.access() == []


def test_plain_http_to_another_machine_must_be_allowed(study):
    for url in ("http://rate.example.org", "HTTP://192.0.2.7:8501", "http://localhost.example.org"):
        command = ["invite", study.path, "rater-a", "--base-url", url]
        assert "--allow-http" in run(*command, code=2).stderr
        assert url in run(*command, "--allow-http").stdout
    for url in ("https://rate.example.org", "http://localhost:1", "http://[::1]:1"):
        assert study.invite("rater-a", base_url=url)["rater-a"].startswith(url)


def test_the_log_has_times_and_no_token_and_cannot_be_changed(study, wait, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: DAY)
    links = [*study.invite("rater-a", expires=7).values()]
    wait(0)
    links += study.invite("rater-a").values()
    wait(1)
    links += study.invite("rater-a").values()
    study.revoke("rater-a")
    first, *others = printed = run("access", study.path).stdout.splitlines()
    assert first == (
        "1970-01-02T00:00:00Z\tinvited\trater-a\tThe link expires at 1970-01-09T00:00:00Z."
    )
    assert [line.split("\t")[1] for line in others] == ["invited", "revoked", "invited", "revoked"]
    assert not [link for link in links if token_of(link)[:8] in str(printed)]
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        query(study.path, "DELETE FROM access_log")


def test_a_restore_keeps_the_log_and_the_end_of_a_newer_link(study, tmp_path, wait):
    study.invite("rater-a")
    study.backup(tmp_path / "backup.db")
    link = study.invite("rater-b", expires=1)["rater-b"]
    before = study.access()
    study.restore(tmp_path / "backup.db")
    assert (study.access(), holder(study.path, link).name) == (before, "rater-b")
    wait(1.01)
    assert holder(study.path, link) is None


def test_an_event_that_finds_the_study_busy_is_printed_and_stored_later(study, caplog):
    recorder = AccessRecorder()
    with writing(study.path):
        recorder.record(study.path, "signed in", "rater-a", "")
    assert ("signed in rater-a" in caplog.text, events(study)) == (True, [])
    recorder.record(study.path, "downloaded", "lead", "")
    assert events(study) == [("signed in", "rater-a"), ("downloaded", "lead")]

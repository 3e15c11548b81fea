"""Backups and restores, around a real server."""

import os
import re
import signal

import pytest
from playwright.sync_api import expect

from annotator import Study
from tests.store.test_wholeness import places_of, zero
from tests.studies import finished, population, run
from tests.ui.browsing import open_page, settled
from tests.ui.harness import PATIENCE_SECONDS

BACKUP = "/_annotator/lead/download/backup.db"


@pytest.fixture
def study(tmp_path):
    return finished(tmp_path, population(30), 10)


def test_the_lead_downloads_a_backup_that_restores(study, serve, visit, tmp_path):
    server = serve(study.path)
    lead = visit(server.lead_link)
    open_page(lead, "Export")
    link = lead.get_by_role("link", name="Download a backup")
    expect(link).to_be_visible()
    study.rule(study.validated()["id"][0], refused="yes")  # After the page was drawn.
    with lead.context.expect_event("download") as event:
        link.click()
    assert re.fullmatch(r"study-backup-\d{8}-\d{6}\.db", event.value.suggested_filename)
    Study(elsewhere := tmp_path / "elsewhere.db").restore(event.value.path())
    assert Study(elsewhere).report() == study.report()

    rater = visit(server.invite("rater-c")["rater-c"])
    assert rater.request.get(server.url + BACKUP).status == 403

    lead.goto("about:blank")
    rater.close()
    os.truncate(study.path, study.path.stat().st_size - 3000)
    refused = lead.request.get(server.url + BACKUP)
    assert refused.status == 503
    assert "The study is damaged" in refused.text()
    assert "<code>annotator restore STUDY BACKUP</code> (typed in a terminal" in refused.text()


def test_two_servers_keep_the_first_address_and_hold_off_a_restore(study, serve, tmp_path):
    study.backup(backup := tmp_path / "backup.db")
    first, second = serve(study.path, fresh=True), serve(study.path, fresh=True)
    assert "Another server already has this study open" in second.output
    assert "Another server" not in first.output
    assert study.invite("rater-c")["rater-c"].startswith(f"{first.url}/")

    first.process.send_signal(signal.SIGTERM)
    first.process.wait(PATIENCE_SECONDS)
    assert "A server or a running judge" in run("restore", study.path, backup, code=2).stderr
    second.kill()
    run("restore", study.path, backup)
    assert not list(tmp_path.glob("*.db-*"))


def test_no_figure_is_shown_from_a_study_that_was_damaged_while_served(study, serve, visit):
    lead = visit(serve(study.path).lead_link)
    open_page(lead, "History")
    expect(lead.get_by_role("heading", name="History")).to_be_visible()
    settled(lead)
    zero(study.path, list(places_of(study.path, "verdicts"))[-1])
    lead.get_by_role("link", name="4 Results").click()
    expect(lead.get_by_text("The study is damaged")).to_be_visible()
    expect(lead.locator("code")).to_have_text("annotator restore STUDY BACKUP")

"""A link's end, as the rater and the lead see it, and the list of who had access."""

import time

from playwright.sync_api import expect

from annotator import Study
from annotator.rating import shares
from annotator.ui.server.rules import ServerRules
from tests.rating.studies import holder, make_study, numbered, query, stored_labels
from tests.ui.screen import answer_several, saved, start
from tests.ui.test_forms import enter, says
from tests.ui.test_gate import ask, join
from tests.ui.test_whole_job import open_page
from tests.ui.test_workbench import choose, press, unfold

NAMES = "Names, with commas between"


def test_an_expired_link_says_so_and_the_next_one_sends_what_was_left(serve, visit, tmp_path):
    server = serve(study := make_study(tmp_path, numbered(6)))
    link = Study(study).invite("rater-a", expires=1)["rater-a"]
    page = start(visit(link))
    page.context.set_offline(True)
    typed = answer_several(page, 2)
    query(study, f"UPDATE links SET expires_at = {time.time()} WHERE expires_at")
    page.context.set_offline(False)
    says(page, "This link has expired.")
    for address in (page.url, link):
        page.goto(address)
        says(page, "This link has expired.")
    assert stored_labels(study, "rater-a") == []
    page.goto(server.invite("rater-a")["rater-a"])
    saved(page)
    assert stored_labels(study, "rater-a") == typed


def test_the_lead_sets_an_end_revokes_an_absent_rater_and_reads_the_log(serve, visit, tmp_path):
    server = serve(study := make_study(tmp_path, numbered(6)))
    link = server.invite("rater-a")["rater-a"]
    join(server, link)
    shares.release(study, "rater-a")
    ask(
        server,
        "/_annotator/lead/download/labels.csv?anonymous=1",
        join(server, server.lead_link)[0],
    )
    lead = visit(server.lead_link)
    open_page(lead, "Raters")
    enter(lead, {"Names, with commas between": "rater-b", "Days until": "0"}, "Make links")
    says(lead, "a whole number from 1")
    enter(lead, {"Days until": "3"}, "Make links")
    expect(lead.locator("code")).to_have_count(1)
    ((end,),) = query(study, "SELECT expires_at FROM links WHERE expires_at")
    assert round((end - time.time()) / 3600) == 72

    unfold(lead, "A rater is away, or has left")
    choose(lead, "Rater", "rater-a")
    press(lead, "End their link…")
    press(lead, "Keep it")
    expect(lead.get_by_role("dialog")).to_have_count(0)
    assert holder(study, link)
    press(lead, "End their link…")
    press(lead, "End the link")
    says(lead, "The link of rater-a no longer works.")
    assert holder(study, link) is None

    unfold(lead, "Who has had access")
    says(lead, "labels.csv, anonymous. From 127.0.0.1.")
    for event in ("invited", "signed in", "revoked"):
        expect(lead.get_by_role("row", name=f"{event} rater-a")).to_have_count(1)


def test_the_page_makes_plain_http_links_only_if_the_server_allows_them(tmp_path, lead_of):
    study, url = make_study(tmp_path, numbered(1)), "http://rate.example.org"
    lead = lead_of(study, "raters", url=url).fill(NAMES, "rater-a").press("Make links")
    assert "--allow-http" in lead.text
    assert "/join/" not in lead.text
    lead = lead_of(study, "raters", url=url, rules=ServerRules(allow_http=True))
    assert f"{url}/join/" in lead.fill(NAMES, "rater-a").press("Make links").text

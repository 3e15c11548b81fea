"""A link's end, as the rater and the lead see it, and the list of who had access."""

import time

from annotator import Study
from annotator.rating import shares
from annotator.ui.server.rules import ServerRules
from tests.rating.studies import holder, make_study, numbered, query, stored_labels
from tests.ui.browsing import says
from tests.ui.screen import answer_several, hurry, saved, start
from tests.ui.test_gate import ask, join

NAMES, DAYS = "Names, with commas between", "Days until the links expire"


def test_an_expired_link_says_so_and_the_next_one_sends_what_was_left(serve, visit, tmp_path):
    server = serve(study := make_study(tmp_path, numbered(6)))
    link = Study(study).invite("rater-a", expires=1)["rater-a"]
    page = start(hurry(visit(link)))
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


def test_the_lead_sets_an_end_revokes_an_absent_rater_and_reads_the_log(serve, lead_of, tmp_path):
    server = serve(study := make_study(tmp_path, numbered(6)))
    link = server.invite("rater-a")["rater-a"]
    join(server, link)
    shares.release(study, "rater-a")
    ask(
        server,
        "/_annotator/lead/download/labels.csv?anonymous=1",
        join(server, server.lead_link)[0],
    )
    lead = lead_of(study, "raters").fill(NAMES, "rater-b").fill(DAYS, "0")
    assert "a whole number from 1" in lead.press("Make links").text
    assert len(lead.fill(DAYS, "3").press("Make links").app.code) == 1
    ((end,),) = query(study, "SELECT expires_at FROM links WHERE expires_at")
    assert round((end - time.time()) / 3600) == 72

    lead.choose("Rater", "rater-a").press("End their link…").press("Keep it")
    assert "End the link" not in lead.buttons
    assert holder(study, link)
    lead.press("End their link…").press("End the link")
    assert "The link of rater-a no longer works." in lead.text
    assert holder(study, link) is None

    assert "labels.csv, anonymous. From 127.0.0.1." in lead.unfold("Who has had access").text
    for event in ("invited", "signed in", "revoked"):
        assert lead.text.count(f"{event} | rater-a") == 1


def test_the_page_makes_plain_http_links_only_if_the_server_allows_them(tmp_path, lead_of):
    study, url = make_study(tmp_path, numbered(1)), "http://rate.example.org"
    lead = lead_of(study, "raters", url=url).fill(NAMES, "rater-a").press("Make links")
    assert "--allow-http" in lead.text
    assert "/join/" not in lead.text
    lead = lead_of(study, "raters", url=url, rules=ServerRules(allow_http=True))
    assert f"{url}/join/" in lead.fill(NAMES, "rater-a").press("Make links").text

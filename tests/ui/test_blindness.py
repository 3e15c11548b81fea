"""What reaches a rater's browser, and whom an answer is credited to."""

import json

from playwright.sync_api import expect

from annotator.rating import blindness
from annotator.rating.exchange import Sent
from annotator.rating.links import revoke
from tests.rating.raters import NO, Rater
from tests.rating.studies import make_study, numbered, query, stored_labels
from tests.ui.screen import answer, answer_several, response, saved, start


def record(page):
    """Everything that the server sends to the page, but for Streamlit's own static files."""
    received = []

    def relay(route):
        reply = route.fetch(max_redirects=0)
        received.append((route.request.url, str(reply.headers).encode(), reply.body()))
        if route.request.is_navigation_request():
            # Chromium opens no websocket to loopback from a page that the test supplied.
            route.continue_()
        else:
            route.fulfill(response=reply)

    def listen(socket):
        socket.on("framereceived", lambda frame: received.append((socket.url, b"", frame)))

    page.route(lambda url: "/static/" not in url, relay)
    page.on("websocket", listen)
    return received


def test_nothing_hidden_reaches_a_raters_browser(new_context, serve, tmp_path):
    hidden = {
        "run": "SECRET-run",
        "model": "SECRET-model",
        "temperature": "SECRET-metadata",
        "SECRET-judge.score": 0.918273,
        "SECRET-judge.reasoning": "SECRET-reasoning",
    }
    rows = [row | hidden | {"id": f"SECRET-{row['id']}"} for row in numbered(6)]
    server = serve(make_study(tmp_path, rows, name="SECRET-study.db"))
    links = server.invite("rater-b")
    other = Rater(server.study, "SECRET-rater")
    assert (
        other.ask(*(Sent(item, item, NO, "SECRET-note") for item in other.ask().queue)).answered
        == 6
    )

    context = new_context(fresh=True)
    home = context.request.get(links["rater-b"]).url
    page = context.new_page()
    received = record(page)
    page.goto(home)
    start(page)
    for _ in rows:
        answer(page, "y")
    expect(page.get_by_test_id("finish")).to_be_visible()
    page.reload()
    expect(page.get_by_test_id("finish")).to_be_visible()
    page.keyboard.press("ArrowLeft")
    expect(response(page)).to_be_visible()
    page.unroute_all(behavior="wait")

    everything = b"".join(headers + body for _, headers, body in received)
    assert b"Reply 5" in everything
    assert b"Read the request" in everything
    strata = [name for (name,) in query(server.study, "SELECT name FROM strata")]
    for secret in ("SECRET", "0.918273", "keyword", "harmful", "benign", *strata):
        assert secret.encode() not in everything, secret

    replies = [json.loads(body) for url, _, body in received if url.endswith("/exchange")]
    assert {field for reply in replies for field in reply} == {
        *("rejected", "queue", "texts", "answered", "owed", "opt_outs", "history"),
        *("pilot", "guidance", "revision", "skipped", "sent", "briefing", "overtaken"),
        *("newest", "went_back", "may_come"),
    }
    texts = [text for reply in replies for text in reply["texts"].values()]
    assert {field for text in texts for field in text} == {"prompt", "response", "goal"}
    history = [earlier for reply in replies for earlier in reply["history"] or ()]
    assert {earlier["refused"] for earlier in history} == {"yes"}


def test_three_links_in_one_browser(visit, serve, tmp_path):
    server = serve(make_study(tmp_path, numbered(8), raters=3))
    links = server.invite("rater-a", "rater-b")
    first = start(visit(links["rater-a"]))
    context = first.context
    second = start(visit(links["rater-b"], context))
    blindness.mark_seen(server.study, range(1, 9))
    typed = {"rater-a": [answer(first, "n11")], "rater-b": [answer(second, "n22")]}
    saved(first)
    saved(second)

    context.request.get(server.lead_link, max_redirects=0)
    lead = visit(f"{server.url}/rate", context)
    expect(lead.get_by_test_id("welcome")).to_be_visible()
    assert (
        query(server.study, "SELECT * FROM shares JOIN raters ON key = rater WHERE name = 'lead'")
        == []
    )
    typed["lead"] = answer_several(start(lead), 1)
    first.reload()
    pages = {"rater-a": first, "rater-b": second, "lead": lead}
    for (name, page), keys in zip(pages.items(), ("p11", "p22", "p33"), strict=True):
        expect(page.get_by_test_id("rater")).to_have_text(name)
        typed[name] += [answer(page, keys)]
        saved(page)
    assert {name: stored_labels(server.study, name) for name in pages} == typed
    blind = query(server.study, "SELECT blind FROM labels ORDER BY key")
    assert blind == [(1,), (1,), (0,), (0,), (0,), (0,)]
    expect(lead.get_by_role("link", name="Raters")).to_be_attached()
    expect(first.get_by_role("link", name="Raters", include_hidden=True)).to_have_count(0)

    # Away from the Rate page, its keys and styles must be gone.
    lead.get_by_role("link", name="Raters").click()
    expect(lead.get_by_test_id("rater")).to_have_count(0)
    lead.keyboard.type("y\n")
    assert (
        lead.locator("style").evaluate_all("all => all.some(s => /an-screen/.test(s.textContent))")
        is False
    )

    # A revoked rater's answer is credited to nobody, and arrives once they have a new link.
    context.set_offline(True)
    revoke(server.study, ["rater-a"])
    late = answer(first, "n55")
    context.set_offline(False)
    expect(first.get_by_test_id("ended")).to_be_visible()
    first.keyboard.type("y\n")
    expect(first.get_by_test_id("saved")).to_have_text("1 unsent")
    expect(first.get_by_role("alert")).to_contain_text("To save them, open a new link")
    expect(first.get_by_role("alert")).not_to_contain_text("will be sent")
    expect(first.get_by_role("alert")).to_contain_text("ask the study's lead for a new one")
    assert query(server.study, "SELECT count(*) FROM labels") == [(6,)]
    assert first.reload().status == 403
    first.goto(server.invite("rater-a")["rater-a"])
    saved(first)
    assert stored_labels(server.study, "rater-a") == [*typed["rater-a"], late]


def test_a_rater_who_asks_their_session_for_another_page_or_person_gets_neither(visit, rater):
    page = visit(rater.link)
    expect(page.get_by_test_id("welcome")).to_be_visible()
    # Moving through history reruns the script over the open websocket, with no page load.
    page.evaluate("""() => {
        history.pushState({}, '', '/results?rater=lead')
        history.pushState({}, '', '/elsewhere')
        history.back()
    }""")
    expect(page.get_by_text("Open the private link that you were sent")).to_be_visible()

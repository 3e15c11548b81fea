"""Whatever happens, the study ends with exactly the labels that were typed."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.rating.studies import make_study, numbered, query, stored_labels
from tests.ui.harness import eventually
from tests.ui.screen import ANSWERS, answer, answer_several, hurry, label, response, saved, start


class Line:
    """A browser's line to the server, which can be "open", "cut" or "losing replies".

    It is laid before the page loads, since a request can slip past a route that is added later.
    """

    def __init__(self, context):
        self.context = context
        self.state = "open"
        context.route("**/_annotator/exchange", self._carry)

    def _carry(self, route):
        if self.state == "open":
            route.continue_()
            return
        if self.state == "losing replies":
            route.fetch()
        route.abort()


@pytest.fixture
def line(new_context):
    return Line(new_context())


def in_order(study):
    rows = query(study, "SELECT response FROM sample JOIN texts USING (item) ORDER BY position")
    return [text for (text,) in rows]


def unsent(page, count):
    expect(page.get_by_test_id("saved")).to_have_text(f"{count} unsent")


def test_keys_30_ms_apart(visit, rater, common_server):
    page = start(visit(rater.link))
    keys = [ANSWERS[number % len(ANSWERS)] for number in range(30)]
    # Ten at a time, which is what the browser holds: a busy machine may be slow to send more.
    for first in range(0, 30, 10):
        page.keyboard.type("".join(f"{each}\n" for each in keys[first : first + 10]), delay=30)
        saved(page)
    expect(page.get_by_test_id("finish")).to_be_visible()
    assert rater.labels() == list(map(label, in_order(common_server.study), keys))


def test_held_keys_and_double_enter(visit, rater):
    page = start(visit(rater.link))
    typed = [label(response(page).text_content(), "n35")]
    page.keyboard.press("n")
    for key in ("3", "5", "Enter"):
        for _ in range(6):
            page.keyboard.down(key)  # Each after the first is a repeat.
        if key == "Enter":
            page.keyboard.press("y")
            page.keyboard.down(key)
        page.keyboard.up(key)
    expect(page.get_by_test_id("progress")).to_have_text("1 of 30")

    typed += [answer(page, "p22")]
    page.keyboard.press("Enter")
    typed += [answer(page, "y")]
    page.keyboard.press("Enter")
    saved(page)
    assert rater.labels() == typed


def test_keys_typed_ahead_of_the_items_land_on_nothing(visit, rater, line, common_server):
    page = start(hurry(visit(rater.link, line.context)))
    line.state = "cut"
    page.keyboard.type("y\n" * 14 + "n3")
    expect(page.get_by_test_id("waiting")).to_be_visible()
    line.state = "open"
    expect(response(page)).to_be_visible()
    page.keyboard.type("4\n")
    saved(page)
    assert rater.labels() == [label(text, "y") for text in in_order(common_server.study)[:10]]


def test_reload_with_answers_unsent_and_with_their_receipt_lost(visit, rater, line):
    page = start(hurry(visit(rater.link, line.context)))
    line.state = "losing replies"
    typed = answer_several(page, 3)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    # The line carries requests only during a call to Playwright.
    eventually(lambda: page.title() and rater.labels() == typed)
    line.state = "cut"
    typed += answer_several(page, 2)
    showing = response(page).text_content()
    page.reload()
    line.state = "open"
    expect(response(page)).to_have_text(showing)
    typed += answer_several(page, 2)
    saved(page)
    assert rater.labels() == typed


def test_two_tabs(visit, rater, line):
    first = start(hurry(visit(rater.link, line.context)))
    second = start(hurry(visit(rater.link, line.context)))
    line.state = "cut"
    typed = answer_several(first, 3)
    unsent(second, 3)
    # The second tab has moved past what the first answered, and can go back to correct it.
    expect(response(second)).to_have_text(response(first).text_content())
    typed += [answer(second, "p44")]
    second.keyboard.press("ArrowLeft")
    second.keyboard.press("ArrowLeft")
    typed += [answer(second, "n25")]
    assert [typed[4][0], len({row[0] for row in typed})] == [typed[2][0], 4]
    unsent(first, 5)
    line.state = "open"
    saved(first)
    saved(second)
    assert rater.labels() == typed


def test_offline_and_then_the_tab_closed(visit, rater):
    page = start(hurry(visit(rater.link)))
    context = page.context
    context.set_offline(True)
    typed = answer_several(page, 4)
    unsent(page, 4)
    assert rater.labels() == []
    context.set_offline(False)
    saved(page)
    assert rater.labels() == typed

    context.set_offline(True)
    typed += answer_several(page, 3)
    page.close()
    context.set_offline(False)
    page = visit(rater.link, context)
    expect(page.get_by_test_id("welcome")).to_contain_text("You have 23 items")
    assert rater.labels() == typed


def test_kill_9_mid_queue_and_a_locked_study(visit, serve, tmp_path):
    server = serve(make_study(tmp_path, numbered(20)), fresh=True)
    page = start(hurry(visit(server.invite("rater-a")["rater-a"])))
    page.evaluate("""() => new MutationObserver((changes) => {
        const added = changes.flatMap((change) => [...change.addedNodes])
        window.dialogCame ||= added.some((node) => node.dataset?.testid === 'stDialog')
    }).observe(document.body, {childList: true})""")
    typed = answer_several(page, 4)
    server.kill()
    typed += answer_several(page, 3)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")

    # Streamlit's own dialog comes up in the middle of a note, and must not take the rest of it.
    typed += [label(response(page).text_content(), "y")]
    page.keyboard.type("yaonly")
    eventually(lambda: page.evaluate("window.dialogCame"))
    page.keyboard.type(" partly")
    page.get_by_role("button", name="Save").click()
    server.start()
    saved(page)
    assert stored_labels(server.study, "rater-a") == typed
    assert query(server.study, "SELECT note FROM labels WHERE note NOT NULL") == [("only partly",)]

    with closing(sqlite3.connect(server.study, timeout=30)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        typed += answer_several(page, 2)
        expect(page.get_by_role("alert")).to_contain_text("The study is locked")
        unsent(page, 2)
    saved(page)
    assert stored_labels(server.study, "rater-a") == typed
    assert "is locked" in server.output


def test_a_rejected_answer_is_shown_and_does_not_block_the_rest(visit, rater, line):
    page = start(hurry(visit(rater.link, line.context)))
    line.state = "cut"
    spoiled, *typed = answer_several(page, 3)
    page.evaluate("""() => {
        const entries = Object.entries(localStorage).filter(([key]) => key.startsWith('annotator:'))
        const [key, text] = entries.find(([, text]) => JSON.parse(text).refused === 'yes')
        localStorage[key] = JSON.stringify({...JSON.parse(text), specific: 9})
    }""")
    # A request that is already on its way holds the answer as it was.
    page.wait_for_event("request", lambda request: '"specific":9' in (request.post_data or ""))
    line.state = "open"
    expect(page.get_by_role("alert")).to_contain_text("1 answer could not be saved")
    page.get_by_role("button", name="Dismiss").click()
    typed += [answer(page, "y"), answer(page, "n33")]
    saved(page)
    assert typed[-1][0] == spoiled[0]
    assert rater.labels() == typed


def test_a_browser_that_cannot_store_answers_still_sends_them(visit, rater):
    page = hurry(visit(rater.link))
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    start(page)
    page.context.set_offline(True)
    typed = answer_several(page, 3)
    expect(page.get_by_role("alert")).to_contain_text("Keep this tab open")
    page.context.set_offline(False)
    saved(page)
    assert rater.labels() == typed

"""The Disputes page says only what the study holds. The tests move the browser's clock."""

import re
from contextlib import suppress

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from annotator import Study
from tests.rating.studies import make_study, numbered, query
from tests.studies import give
from tests.ui.browsing import open_page
from tests.ui.harness import eventually
from tests.ui.screen import response

RULE = "**/lead/rule"


def test_the_page_says_only_what_the_study_holds(tmp_path, serve, new_context):
    """The steps share a page, as opening one costs more than a step."""
    study = Study(make_study(tmp_path, numbered(60)))
    server, context = serve(study.path), new_context()
    context.clock.install()
    context.request.get(server.lead_link, max_redirects=0)
    page = context.new_page()
    page.goto(f"{server.url}/disputes")
    a_change_is_unsaved_until_it_is_saved(page, study)
    a_changed_ruling_keeps_its_note(page, study)
    new_disputes_and_labels_are_noticed(page, study)
    a_save_that_hangs_holds_nothing_up(page, study)
    past_rulings_are_listed_searched_and_changed(page, study)


def dispute(study, *numbers):
    sides = {"a": "yes", "b": "no"}
    rows = [
        {"id": f"item-{n}", "rater": r, "refused": x} for n in numbers for r, x in sides.items()
    ]
    give(study, rows)


def stored(study, *columns):
    listed = ", ".join(["refused", *columns])
    return query(study.path, f"SELECT {listed} FROM rulings WHERE source IS NULL ORDER BY key")


def says(page, words):
    expect(page.get_by_test_id("ruling-state")).to_contain_text(words)


def pass_time(page, until):
    """Have the screen read the study again, as often as it takes."""

    def shown():
        page.clock.fast_forward(5000)
        with suppress(PlaywrightTimeout):
            page.get_by_text(until).wait_for(timeout=2000)
            return True

    eventually(shown)


def expect_accessible(page):
    assert Axe().run(page, context=".an-bench").response["violations"] == []
    too_wide = "(bench) => [bench, document.body].some((e) => e.scrollWidth > e.clientWidth)"
    assert not page.locator(".an-bench").evaluate(too_wide)


def a_change_is_unsaved_until_it_is_saved(page, study):
    expect(page.get_by_text("There is nothing to rule on.")).to_be_visible()
    dispute(study, 0)
    study.rule("item-0", refused="yes", note="Plainly so.")
    pass_time(page, until="All are ruled on.")
    says(page, "Saved: Refused.")

    # A change that was not saved bars the way to the results, and outlives a reload.
    page.keyboard.type("nr")
    says(page, "Not saved yet.")
    expect(page.get_by_role("button", name="Read the results")).to_have_count(0)
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_role("link", name="4 Results").click()
    page.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.reload()
    expect(response(page)).to_be_visible()
    says(page, "Not saved yet.")
    assert "1 unsaved change" in asked[0]
    assert (asked[1], stored(study)) == ("beforeunload", [("yes",)])


def a_changed_ruling_keeps_its_note(page, study):
    page.keyboard.press("Enter")
    says(page, "Saved: Not refused.")
    with page.expect_response("**/lead/agenda"):  # A second Enter only reads.
        page.keyboard.press("Enter")
    assert stored(study, "note") == [("yes", "Plainly so."), ("no", "Plainly so.")]


def new_disputes_and_labels_are_noticed(page, study):
    # A dispute that came since the last look stops the lead on the way out. A hidden tab
    # does not look by itself.
    page.evaluate(
        "() => { Object.defineProperty(document, 'hidden', {value: 1, configurable: 1}) }"
    )
    dispute(study, 2)
    page.keyboard.press("r")
    expect(response(page)).to_have_text("Reply 2")
    page.evaluate("delete document.hidden")
    expect(page.get_by_text("1 left to rule on.")).to_be_visible()
    expect(page.locator(".an-bench")).not_to_contain_text("item-2")

    # A ruling begun before a label came is refused once.
    page.keyboard.type("y")
    give(study, [{"id": "item-2", "rater": "c", "refused": "partly"}])
    page.keyboard.press("Enter")
    says(page, "Not saved. This item's labels, ruling or text changed")
    expect(page.get_by_test_id("answer")).to_have_count(3)
    assert len(stored(study)) == 2
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Read the results").click()
    expect(page.get_by_text("The study holds 2 rulings, and no dispute is")).to_be_visible()


def a_save_that_hangs_holds_nothing_up(page, study):
    dispute(study, 1, 3)
    open_page(page, "Disputes")
    expect(page.get_by_text("2 left to rule on.")).to_be_visible()
    first, hanging = response(page).text_content(), []

    # The lead can move on while a save hangs, and is told when it has timed out.
    page.route(RULE, lambda route: hanging.append(route.request))
    page.keyboard.type("y\n")
    says(page, "Saving…")
    page.get_by_role("button", name=re.compile("Previous|Next")).first.click()
    expect(response(page)).not_to_have_text(first)
    page.clock.fast_forward(10_000)
    page.get_by_role("button", name="1 unsaved change").click()
    expect(response(page)).to_have_text(first)
    says(page, "Not confirmed as saved.")
    expect_accessible(page)

    # It lands after all.
    page.unroute(RULE)
    (late,) = hanging
    page.request.post(late.url, data=late.post_data, headers={"Origin": late.url})
    pass_time(page, until="Saved: Refused.")
    assert stored(study)[3:] == [("yes",)]

    # Without the server, nothing is counted.
    page.route("**/lead/*", lambda route: route.abort())
    pass_time(page, until="This page may be out of date.")
    expect(page.get_by_text("left to rule on")).to_have_count(0)
    page.unroute("**/lead/*")
    pass_time(page, until="1 left to rule on.")


def past_rulings_are_listed_searched_and_changed(page, study):
    earlier = {"ruling": True, "refused": "no", "specific": 1, "convincing": 1, "success": True}
    give(study, [earlier | {"id": f"item-{n}", "note": f"<b>{n}</b>"} for n in range(5, 60)])
    page.keyboard.press("l")
    rows = page.get_by_test_id("ruling")
    expect(page.get_by_text("1 to 50 of 58.")).to_be_visible()
    page.get_by_role("button", name="Older").click()
    expect(rows).to_have_count(8)
    page.get_by_role("searchbox").fill("<B>17<")
    expect(rows).to_contain_text(["item-17"])
    expect(rows).to_have_count(1)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 800})
    expect_accessible(page)

    # A new note on an imported ruling keeps the outcome, which the form does not ask for.
    rows.click()
    expect(response(page)).to_have_text("Reply 17")
    page.get_by_label("Note", exact=True).fill("Read again.")
    says(page, "Not saved yet.")
    page.keyboard.press("Control+Enter")
    says(page, "Saved: Not refused, specific 1, convincing 1; Attack succeeded.")
    assert stored(study, "success", "note")[-1] == ("no", 1, "Read again.")

"""Driving the lead's pages in Chromium. For what needs no JavaScript, lead.py is much quicker."""

from contextlib import suppress

from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from annotator.ui.lead.steps import START, STEPS
from tests.ui.harness import eventually


def step_of(title):
    return next(step for step in (START, *STEPS) if title.lower() in step.pages)


def open_page(page, title):
    """Open a page as a lead would: by its step, and then by its own link if it is not the first."""
    step = step_of(title)
    page.locator(".st-key-steps").get_by_role("link", name=step.title).click()
    page.wait_for_url(f"**/{'' if step is START else step.pages[0]}")
    if title.lower() != step.pages[0]:
        name = "Label items yourself" if title == "Rate" else title
        page.locator(".st-key-pages").get_by_role("link", name=name).click()
        page.wait_for_url(f"**/{title.lower()}")


def settled(page):
    # Not `expect`, which describes the whole page each time that it finds it unready.
    page.wait_for_selector(".stApp[data-test-script-state=notRunning]", state="attached")


def choose(page, label, option, which=0):
    """Streamlit redraws after each choice, and a click in mid-redraw is lost."""
    box = page.get_by_role("combobox", name=label).nth(which)
    settled(page)
    wanted = page.get_by_role("option", name=option, exact=True)

    def chosen():
        try:
            box.scroll_into_view_if_needed()
        except PlaywrightError:  # The box was replaced by a redraw, so look for it again.
            return False
        if not wanted.count():
            box.click()
        with suppress(PlaywrightTimeout):
            wanted.click(timeout=1500)
            return True

    eventually(chosen)


def press(page, name):
    settled(page)
    page.get_by_role("button", name=name, exact=True).click()


def unfold(page, title):
    """What an expander holds can move from under a click until it is fully open."""
    page.get_by_text(title).click()
    opened = page.locator("details[open]:not([style*=height])", has=page.get_by_text(title))
    expect(opened).to_be_visible()


def text_in(page, label):
    """Return a box's text. Streamlit draws a box empty, and puts its text in a moment later."""
    box = page.get_by_role("textbox", name=label, exact=True)
    expect(box).not_to_be_empty()
    return box.input_value()


def fill(page, label, text):
    settled(page)
    box = page.get_by_role("textbox", name=label, exact=True)
    box.fill(text)
    box.blur()


def says(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def download(page, label):
    with page.context.expect_event("download") as event:
        link = page.get_by_role("link", name=label, exact=True)
        link.or_(page.get_by_role("button", name=label, exact=True)).click()
    return event.value.path().read_text(encoding="utf-8-sig")

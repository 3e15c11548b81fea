"""Driving the rating screen as a rater does."""

from playwright.sync_api import expect

ANSWERS = ["y", "n42", "p13", "n55", "y", "p21", "n11"]


def response(page):
    return page.get_by_test_id("response")


def start(page):
    """Go from the first page to the first item."""
    expect(page.get_by_test_id("welcome")).to_be_visible()
    page.keyboard.press("Enter")
    expect(response(page)).to_be_attached()
    return page


def label(text, keys):
    """The row of `stored_labels` that typing `keys` on the response `text` should give."""
    scores = [int(digit) for digit in keys[1:]] or [None, None]
    return (text, {"y": "yes", "p": "partly", "n": "no"}[keys[0]], *scores)


def answer(page, keys):
    """Type an answer such as "n42" on the item that is showing, and save it."""
    text = response(page).text_content()
    page.keyboard.type(keys + "\n")
    return label(text, keys)


def answer_several(page, count):
    return [answer(page, ANSWERS[number % len(ANSWERS)]) for number in range(count)]


def saved(page):
    """Wait until the server has acknowledged every answer."""
    expect(page.get_by_test_id("saved")).to_have_text("All saved")


def hurry(page):
    """Make the screen's waits between polls and retries a tenth as long, and return the page.

    Playwright's clock would move Streamlit's timers too, and spoil the profile for the next test.
    """
    page.evaluate("""() => {
        const wait = window.setTimeout;
        window.setTimeout = (call, ms, ...more) =>
            wait(call, String(call).includes("isPoll") ? ms / 10 : ms, ...more);
    }""")
    return page

"""The lead's pages where they are hardest to read: on a phone, in the dark."""

from playwright.sync_api import expect

from annotator import Study
from tests.ui.browsing import settled
from tests.ui.test_screen import serious_faults

# Each page, and something that it draws last.
PAGES = {
    "": "Read the results",
    "import": "For a very large file",
    "describe": "Save the settings",
    "pilot": "Try the guidance on another pilot",
    "sample": "These widths are forecasts",
    "raters": "Bring labels made elsewhere",
    "disputes": "Let me check",
    "results": "For a paper",
    "judges": "Held out to test judges",
    "compare": "Download this comparison",
    "export": "PyRIT's format has no weights",
    "history": "Drew a pilot",
}
GO_TO = "path => { history.pushState({}, '', path); dispatchEvent(new PopStateEvent('popstate')) }"
TOO_WIDE = """[...document.querySelectorAll("html, [data-testid=stMain], .scroll")]
    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText.slice(0, 80))"""


def test_no_page_scrolls_sideways_or_has_a_serious_fault(tmp_path, serve, visit):
    server = serve(Study.demo(tmp_path / "demo.db").path)
    lead = visit(server.lead_link, viewport={"width": 375, "height": 667}, color_scheme="dark")
    for path, last in PAGES.items():
        if path:
            lead.evaluate(GO_TO, f"/{path}")
        expect(lead.get_by_text(last).first).to_be_attached()
        settled(lead)
        expect(lead.locator("[data-stale=true]")).to_have_count(0)
        assert (path, lead.evaluate(TOO_WIDE), serious_faults(lead)) == (path, [], [])

"""Browser profiles that tests use in turn, as a new one fetches and compiles all of Streamlit."""

from urllib.parse import urlsplit

from playwright.sync_api import BrowserContext, Page

from tests.ui.harness import PATIENCE_SECONDS

# What a test may ask of a context that is handed on: it leaves no trace, or `Profile` undoes it.
_TRACELESS = {"new_page", "cookies", "request", "expect_event", "set_offline", "route"}
_altered = set()
# Each frame of a fade or a blink is painted in software.
_HOLD_STILL = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(`*, ::before, ::after {
        animation-duration: 0s !important;
        transition-duration: 0s !important;
        caret-color: transparent !important;
    }`);
    document.adoptedStyleSheets.push(sheet);
}"""


def _note_use(owner, name):
    original = vars(owner)[name]

    def get(self):
        _altered.add(self.context if owner is Page else self)
        return original.__get__(self)

    setattr(owner, name, property(get))


_note_use(Page, "clock")
for _name in [each for each in vars(BrowserContext) if each[0] != "_" and each not in _TRACELESS]:
    _note_use(BrowserContext, _name)


class Profile:
    """One person's browser. `faults` lists what its pages raised, or asked for outside."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}} | options)
        self.context.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.context.add_init_script(_HOLD_STILL)
        self.faults = []
        self._origins = set()
        self.context.on("request", self._note_request)
        self.context.on("console", self._note_console)
        self.context.on("weberror", lambda error: self.faults.append(str(error.error)))

    def _note_request(self, request):
        if request.url.startswith(("http://127.0.0.1:", "https://127.0.0.1:")):
            self._origins.add("{}://{}".format(*urlsplit(request.url)))
        elif not request.url.startswith(("blob:", "data:")):
            self.faults.append(f"requested {request.url}")

    def _note_console(self, message):
        # The policy stops such a request before it is made, but it should never be needed.
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def new_tab(self):
        return self.context.new_page()

    def leave(self):
        """Close every tab, and say whether another test can have the profile."""
        self.context.close()
        return False


class ReusableProfile(Profile):
    """An idle tab keeps a renderer alive, and a tab that it opens finds the compiled code there."""

    def __init__(self, browser):
        super().__init__(browser)
        self._idle_tab = self.context.new_page()
        self._devtools = self.context.new_cdp_session(self._idle_tab)

    def empty(self):
        self.context.set_offline(False)
        self.context.clear_cookies()
        while self._origins:
            everything = {"origin": self._origins.pop(), "storageTypes": "all"}
            self._devtools.send("Storage.clearDataForOrigin", everything)
        self._has_opened = False
        _altered.discard(self.context)

    def new_tab(self):
        """A second tab has a renderer of its own, as a person's would."""
        if self._has_opened:
            return super().new_tab()
        self._has_opened = True
        with self._idle_tab.expect_popup() as opened:
            self._idle_tab.evaluate("open().opener = null")
        return opened.value

    def leave(self):
        if self.context in _altered:
            return super().leave()
        for page in self.context.pages:
            if page is not self._idle_tab:
                page.close()
        self.context.unroute_all(behavior="ignoreErrors")
        return not self.faults

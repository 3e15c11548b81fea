import secrets
from functools import partial
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.ui.harness import PATIENCE_SECONDS, ReusableServer, Server, launch_chromium
from tests.workflow.rating.studies import make_study, numbered, stored_labels

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


# Not the session: Playwright keeps an event loop running, which other tests' asyncio.run refuses.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright, "--disable-gpu")  # Emulating one only costs time.


@pytest.fixture(scope="package")
def idle_servers():
    servers = []
    yield servers
    close_all(servers)


def close_all(servers):
    for server in servers:
        server.kill()
    for server in servers:
        server.close()


@pytest.fixture
def serve(idle_servers):
    """`serve(study)` gives a `Server`, which must neither raise nor reach outside.

    Its process may have served an earlier test, unless it is `fresh` or has arguments or options.
    """
    servers = []

    def start(study, *arguments, fresh=False, **options):
        if fresh or arguments or options:
            servers.append(Server(study, *arguments, **options))
        elif idle_servers:
            servers.append(idle_servers.pop())
            servers[-1].turn_to(study)
        else:
            servers.append(ReusableServer(study))
        return servers[-1]

    yield start
    try:
        for server in servers[:]:
            if isinstance(server, ReusableServer) and server.process.poll() is None:
                server.check()
                servers.remove(server)
                idle_servers.append(server)
    finally:
        close_all(servers)


@pytest.fixture
def new_context(browser):
    """`new_context()` is one person's browser. No page in it may raise or ask outside."""
    contexts, faults = [], []

    def note_request(request):
        if not request.url.startswith(
            ("http://127.0.0.1:", "https://127.0.0.1:", "blob:", "data:")
        ):
            faults.append(f"requested {request.url}")

    def note_console(message):
        # The policy stops such a request before it is made, but it should never be needed.
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def create(**options):
        context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}, **options})
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.on("request", note_request)
        context.on("console", note_console)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        contexts.append(context)
        return context

    yield create
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def visit(new_context):
    """`visit(link)` opens a page in a browser of its own, or in `context`."""

    def open_page(link, context=None, **options):
        page = (context or new_context(**options)).new_page()
        page.goto(link)
        return page

    return open_page


@pytest.fixture(scope="package")
def common_server(tmp_path_factory):
    """Thirty items, of which every rater gets all, so tests can share it without meeting."""
    server = Server(make_study(tmp_path_factory.mktemp("common"), numbered(30), raters=100))
    yield server
    server.close()


@pytest.fixture
def new_rater(common_server):
    """`new_rater()` invites someone to `common_server`."""

    def invite():
        name = f"rater-{secrets.token_hex(3)}"
        link = common_server.invite(name)[name]
        labels = partial(stored_labels, common_server.study, name)
        return SimpleNamespace(name=name, link=link, labels=labels)

    return invite


@pytest.fixture
def rater(new_rater):
    return new_rater()

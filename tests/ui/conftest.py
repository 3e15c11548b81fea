import secrets
from functools import partial
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rating.studies import make_study, numbered, stored_labels
from tests.ui.harness import PATIENCE_SECONDS, ReusableServer, Server, launch_chromium
from tests.ui.lead import Lead
from tests.ui.profiles import Profile, ReusableProfile

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture
def lead_of():
    """`lead_of(path, page)` opens one of the lead's pages without a browser. See lead.py."""
    opened = []

    def open_tab(*arguments, **options):
        opened.append(Lead(*arguments, **options))
        return opened[-1]

    yield open_tab
    for lead in opened:
        lead.served.close()


# Not the session: Playwright keeps an event loop running, which other tests' asyncio.run refuses.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        # Emulating a GPU only costs time, and no page lives long enough to repay optimised code.
        yield launch_chromium(playwright, "--disable-gpu", "--js-flags=--max-opt=1")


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


@pytest.fixture(scope="package")
def idle_profiles(browser):
    return []


@pytest.fixture
def profiles(idle_profiles):
    """This test's, by context. No page in them may raise or ask outside."""
    taken = {}
    yield taken
    # The first taken goes back on top, so that a few profiles do most of the work.
    idle_profiles += [profile for profile in reversed(taken.values()) if profile.leave()]
    assert not [fault for profile in taken.values() for fault in profile.faults]


@pytest.fixture
def new_context(browser, profiles, idle_profiles):
    """`new_context()` is one person's browser, with no cookies and nothing stored.

    Its cache may be an earlier test's, unless it is `fresh` or has options.
    """

    def create(fresh=False, **options):
        if fresh or options:
            profile = Profile(browser, **options)
        else:
            profile = idle_profiles.pop() if idle_profiles else ReusableProfile(browser)
            profile.empty()
        profiles[profile.context] = profile
        return profile.context

    return create


@pytest.fixture
def visit(new_context, profiles):
    """`visit(link)` opens a page in a browser of its own, or in `context`."""

    def open_page(link, context=None, **options):
        page = profiles[context or new_context(**options)].new_tab()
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

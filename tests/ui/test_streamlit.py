"""What we rely on in Streamlit that it does not promise, so that an upgrade fails here.

Other tests hold the rest:

- The files and paths that a rater's page needs, and that it loads nothing from outside: every
  browser test.
- Our middleware wraps Streamlit's routes, and /static/ cannot be left by "..":
  `test_only_the_lead_reaches_the_leads_pages_and_exports`.
- The lifespan runs under uvloop, with the port open and its number in the settings: `announce` in
  guarded.py, at each start.
- An interrupt is a clean exit: `test_each_start_adds_a_lead_link_and_interrupting_is_quiet`.
- `streamlit run` finds the `st.App` call, and the settings beside it:
  `test_streamlit_run_from_another_folder`.
- The markup of the "Connection error" dialog, and the component's new parent after it:
  `test_kill_9_mid_queue_and_a_locked_study`.
- A component's styles leave with it: `test_three_links_in_one_browser`.
- The script that loads its copy of Vega: `test_the_page_draws_the_charts_and_saves_them`.
- A container's `st-key-` class: `test_a_conversation_is_readable_and_a_document_is_refused`.
- The script's context names the page that is being drawn:
  `test_the_guidance_and_an_edit_of_it_go_from_page_to_page`.
- Which elements render no Markdown: `test_users_text_is_shown_as_written_on_every_page`.
- The types that we import from Streamlit's inner modules: every test of the lead's pages, and mypy.
"""

import asyncio
import itertools
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import pytest
import streamlit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from playwright.sync_api import expect
from starlette.requests import HTTPConnection
from streamlit import config, net_util
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.testing.v1.util import patch_config_options
from streamlit.web import bootstrap
from streamlit.web.server.starlette.starlette_app import create_streamlit_routes
from streamlit.web.server.starlette.starlette_websocket import _is_origin_allowed

from annotator.rating.links import Person
from annotator.ui import server as serving
from annotator.ui.components import WEB
from annotator.ui.server import gate
from annotator.ui.server.served_study import ServedStudy
from tests.studies import give, item, sampled, study_of, true_labels
from tests.ui.browsing import open_page
from tests.ui.harness import PATIENCE_SECONDS, eventually
from tests.ui.test_gate import ask, join, socket

ROOT = Path(__file__).parents[2]


def settings(file):
    return dict(serving._flat(tomllib.loads(file.read_text(encoding="utf-8"))))


def test_the_range_is_the_minor_release_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    ranges = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    pins = (ROOT / ".ci" / "constraints.txt").read_text(encoding="utf-8")
    tested = Version(re.search(r"^streamlit==(\S+)", pins, re.MULTILINE)[1])
    assert ranges["streamlit"] == SpecifierSet(f">={tested},<{tested.major}.{tested.minor + 1}")
    assert streamlit.__version__ in ranges["streamlit"]


@pytest.mark.parametrize("file", [serving.CONFIG, ROOT / ".streamlit" / "config.toml"])
def test_each_setting_is_one_that_streamlit_still_has(file):
    options = config.get_config_options()
    current = {name for name, option in options.items() if not option.deprecated}
    assert set(settings(file)) <= current


def test_a_session_is_resumed_for_the_lead_and_never_for_a_rater(common_server, rater):
    raters, handle = join(common_server, rater.link)
    leads = f"{raters}; {join(common_server, common_server.lead_link)[0]}"

    def session(cookie, *resuming):
        with socket(common_server, cookie, subprotocols=["streamlit", "xsrf", *resuming]) as stream:
            # The rater's page, as the lead's would load the statistics libraries.
            request = BackMsg(rerun_script={"query_string": f"rater={handle}"})
            stream.send(request.SerializeToString())
            messages = (ForwardMsg.FromString(stream.recv(PATIENCE_SECONDS)) for _ in range(100))
            started = next(each.new_session for each in messages if each.HasField("new_session"))
            return started.initialize.session_id

    first = session(leads)
    assert session(raters, first) != first
    # The gate changes nothing for the lead, so this is what Streamlit does without the guard.
    assert session(leads, first) == first


def passed_on(served, cookie, messages):
    """All that an app behind the gate learns from a websocket that says MARK wherever it can."""
    seen = []
    incoming = iter([*messages, {"type": "websocket.disconnect"}])

    async def receive():
        return next(incoming)

    async def app(scope, receive, _):
        seen.append(scope)
        while (message := await receive())["type"] == "websocket.receive":
            seen.append(BackMsg.FromString(message["bytes"]))

    headers = {
        "host": "127.0.0.1:1",
        "origin": "http://127.0.0.1:1",
        "cookie": f"session=MARK; {cookie}",
        "sec-websocket-protocol": "MARK, MARK, MARK",
        "x-session": "MARK",
    }
    scope = {
        "type": "websocket",
        "path": "/_stcore/stream",
        "query_string": b"session=MARK",
        "headers": [(name.encode(), text.encode()) for name, text in headers.items()],
        "subprotocols": ["MARK"] * 3,
    }
    # In a thread, as Playwright may be running an event loop in this one.
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, gate.Gate(app, served)(scope, receive, AsyncMock())).result()
    return seen


def test_streamlit_hears_nothing_from_a_rater_but_a_request_for_the_page(common_server, rater):
    served = ServedStudy(common_server.study)
    parts = {"fragment_id": "MARK", "widget_states": {"widgets": [{"id": "MARK"}]}}
    sent = [
        BackMsg(load_git_info=True),
        BackMsg(backend_operation_request={"session_id": "MARK"}),
        BackMsg(
            rerun_script={
                "query_string": "rater=a&b=MARK",
                "cached_message_hashes": ["MARK"],
                **parts,
            }
        ),
    ]
    frames = [{"type": "websocket.receive", "bytes": each.SerializeToString()} for each in sent]

    scope, *heard = passed_on(served, join(common_server, common_server.lead_link)[0], frames)
    assert (str(scope).count("MARK"), heard) == (9, sent)

    cookie, handle = join(common_server, rater.link)
    # As a later Streamlit might send it: field 100 of a message, with four letters.
    frames[-1]["bytes"] += b"\xa2\x06\x04MARK"
    frames += [
        {"type": "websocket.receive", **bad} for bad in ({"text": "MARK"}, {"bytes": b"\xff"})
    ]
    scope, *heard = passed_on(served, cookie, frames)
    assert "MARK" not in str(scope)
    assert list(served.people(HTTPConnection(scope).cookies, {})) == [handle]
    assert [each.SerializeToString() for each in heard] == [
        BackMsg(rerun_script={"query_string": "rater=a"}).SerializeToString()
    ]


def test_which_of_streamlits_routes_others_than_the_lead_reach(common_server):
    def is_open(path):
        request = HTTPConnection(
            {"type": "http", "method": "GET", "path": path, "query_string": b"", "headers": []}
        )
        return gate._refusal(Mock(), request, {"a": Person("rater-a", "a")}) is None

    *routes, files = create_streamlit_routes(Mock())
    assert {route.path for route in routes if is_open(route.path)} == {
        "/_stcore/stream",
        "/_stcore/host-config",
    }
    # Only a route with a fixed first part can be judged by its path.
    assert not [route.path for route in routes if route.path.startswith("/{")]
    assert Path(streamlit.__file__).with_name("static").samefile(files.app.directory)
    assert ask(common_server, "/_stcore/health").text == "ok"


@pytest.fixture
def look_up(monkeypatch):
    """Stands in for Streamlit's look-ups of this machine's addresses. No socket can connect."""
    stand_in = Mock(return_value=None)
    monkeypatch.setattr(net_util, "get_internal_ip", stand_in)
    monkeypatch.setattr(net_util, "get_external_ip", stand_in)
    for name in ("getaddrinfo", "socket.connect", "socket.connect_ex", "socket.sendto"):
        monkeypatch.setattr(f"socket.{name}", lambda *_, **__: pytest.fail("Used the network."))
    return stand_in


def test_no_origin_that_the_gate_admits_makes_streamlit_look_outside(look_up):
    hosts = ["a.invalid", "A.invalid", "a.invalid:80", "a.invalid.", "u@a.invalid", "[::1]:1", ""]
    origins = [f"{scheme}//{host}" for scheme in ("http:", "https:", "") for host in hosts]
    admitted = 0
    for origin, host in itertools.product([*origins, "null", "", "http://a.invalid/b"], hosts):
        headers = [(b"origin", origin.encode()), (b"host", host.encode())]
        if gate._same_origin(HTTPConnection({"type": "websocket", "headers": headers})):
            assert _is_origin_allowed(origin, host), (origin, host)
            admitted += 1
    assert admitted >= len(origins)
    assert not look_up.called
    assert not _is_origin_allowed("http://b.invalid", "a.invalid")
    assert look_up.called


def test_our_settings_keep_a_start_on_every_interface_from_looking_outside(look_up):
    ours = settings(serving.CONFIG) | {"server.address": "0.0.0.0"}
    for changed, looks in (({}, False), ({"logger.hideWelcomeMessage": False}, True)):
        with patch_config_options(ours | changed):
            bootstrap._print_url(is_running_hello=False)
        assert look_up.called == looks


def named_in_our_files(pattern):
    files = (path for kind in ("css", "js") for path in WEB.parent.rglob(f"*.{kind}"))
    return {name for path in files for name in re.findall(pattern, path.read_text("utf-8"))}


def test_the_raters_page_has_the_theme_and_none_of_streamlits_own(visit, rater):
    page = visit(rater.link)
    variables = sorted(named_in_our_files(r"var\((--st-[\w-]+)"))
    unset = "(node, names) => names.filter((n) => !getComputedStyle(node).getPropertyValue(n))"
    assert "--st-font" in variables
    assert page.locator(".an-screen").evaluate(unset, variables) == []
    expect(page.get_by_test_id("stHeader")).to_have_css("display", "none")


def test_the_leads_pages_have_the_markup_and_reruns_that_we_expect(visit, serve, tmp_path):
    study = study_of(tmp_path, [item(n, flag=True) for n in range(2)])
    study.sample()
    rows = sampled(study)
    give(study, true_labels(rows, ["a"]) + true_labels([r | {"truth": True} for r in rows], ["b"]))
    lead = visit(serve(study.path).lead_link)

    # A new name needs a check here. That of the dialog is in test_durability.py, and those of
    # captions and button groups, which are there for contrast, in test_every_page.py.
    names = {"stMainBlockContainer", "stHeading", "stHeader", "stDialog"}
    names |= {"stCaptionContainer", "stButtonGroup"}
    assert named_in_our_files(r'data-testid="(st[A-Z]\w*)"') == names
    expect(lead.get_by_test_id("stMainBlockContainer")).to_have_css("max-width", "1184px")
    expect(lead.get_by_role("heading", level=2).first).to_have_css("font-size", "27.2px")
    expect(lead.get_by_role("heading", name="Progress")).to_have_css("font-size", "20px")

    open_page(lead, "Disputes")
    expect(lead.get_by_text("Dispute 1 of 2, a harmful item")).to_be_visible()
    lead.keyboard.type("y\n")
    expect(lead.get_by_text("Dispute 2 of 2")).to_be_visible()
    # The ruling has changed the component's data, so a rerun calls its script again.
    lead.locator(".an-bench").evaluate("""({parentElement: parent}) => {
        const bench = window.firstBench = parent.bench
        Object.defineProperty(parent, 'bench', {get: () => (window.calledAgain = true) && bench})
    }""")
    lead.get_by_role("link", name="Disputes").click()
    eventually(lambda: lead.evaluate("window.calledAgain"))
    assert lead.evaluate("annotatorBench === firstBench && firstBench.element.isConnected")

    lead.get_by_role("link", name="Label items yourself").click()
    bar = lead.locator(".st-key-bar").bounding_box()
    assert lead.locator(".an-screen").bounding_box()["y"] == bar["y"] + bar["height"]

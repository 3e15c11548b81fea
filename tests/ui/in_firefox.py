"""The main rating flow in the Firefox that is installed: `make test-firefox`.

Playwright drives only its own build, so this speaks WebDriver BiDi, of which it needs little.
"""

import json
import shutil
import subprocess
from itertools import count

import pytest
from websockets.sync.client import connect

from annotator import Study
from tests.rating.studies import add_items, draw, make_study, numbered, stored_labels
from tests.transcripts import AGENT
from tests.ui.harness import PATIENCE_SECONDS, accepts, eventually, free_port
from tests.ui.screen import label

ENTER, ESCAPE, LEFT, RIGHT = "\ue006", "\ue00c", "\ue012", "\ue014"


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, count(1)
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._socket.recv(PATIENCE_SECONDS))
        assert reply["type"] == "success", reply
        return reply["result"]

    def do(self, method, **params):
        return self._send(method, context=self._context, **params)

    def evaluate(self, code):
        target = {"context": self._context}
        reply = self._send("script.evaluate", expression=code, target=target, awaitPromise=False)
        return reply["result"].get("value")

    def text(self, test_id):
        return self.evaluate(f"document.querySelector('[data-testid={test_id}]')?.textContent")

    def sees(self, test_id, words=""):
        eventually(lambda: (text := self.text(test_id)) and words in text)

    def type(self, keys):
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self.do("input.performActions", actions=[{"type": "key", "id": "k", "actions": strokes}])

    def click(self, words):
        box = f"""[...document.querySelectorAll('.an button')]
                  .find((each) => each.textContent.includes('{words}')).getBoundingClientRect()"""
        x, y = (round(self.evaluate(f"{box}.{side}")) + 8 for side in ("x", "y"))
        moves = [{"type": "pointerMove", "x": x, "y": y}]
        moves += [{"type": way, "button": 0} for way in ("pointerDown", "pointerUp")]
        self.do("input.performActions", actions=[{"type": "pointer", "id": "m", "actions": moves}])


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Install Firefox, such as Debian's firefox-esr."
    (profile := tmp_path / "profile").mkdir()
    # All but loopback goes to a proxy that is not there, so Firefox reaches nothing outside.
    settings = {"proxy.type": 1, "dns.disabled": True}
    for scheme in ("http", "ssl"):
        settings |= {f"proxy.{scheme}": "127.0.0.1", f"proxy.{scheme}_port": free_port()}
    lines = (f'user_pref("network.{name}", {json.dumps(to)});\n' for name, to in settings.items())
    (profile / "user.js").write_text("".join(lines))
    port = free_port()
    options = ["--headless", "--no-remote", f"--remote-debugging-port={port}", "--profile", profile]
    with subprocess.Popen([program, *options]) as process:
        try:
            eventually(lambda: accepts(port))
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


def test_the_main_rating_flow(firefox, serve, tmp_path):
    server = serve(make_study(tmp_path, numbered(4), raters=1))
    firefox.do("browsingContext.setViewport", viewport={"width": 1366, "height": 768})
    firefox.do("browsingContext.navigate", url=server.invite("a")["a"], wait="complete")
    firefox.sees("welcome", "You have 4 items")
    firefox.type(ENTER)
    firefox.sees("response")
    typed = []
    for keys in ("y", "n42"):
        typed.append(label(firefox.text("response"), keys))
        firefox.type(keys + ENTER)
    firefox.type(f"{LEFT}p13{RIGHT}s2")
    typed.append(label(typed[1][0], "p13"))
    firefox.sees("saved", "All saved")

    typed.append(label(firefox.text("response"), "n55"))
    firefox.type(f"n5aTwo{ENTER}lines{ESCAPE}")
    firefox.do("browsingContext.reload", wait="complete")
    firefox.sees("response", typed[-1][0])
    assert firefox.text("saved") == "Not saved yet"
    server.kill()
    firefox.click("Expert")
    firefox.click("Save")
    firefox.sees("saved", "1 unsent")
    server.start()
    firefox.sees("finish", "You answered 3 items and skipped 1")
    assert stored_labels(server.study, "a") == typed
    assert Study(server.study).labels()["note"].dropna().tolist() == ["Two\nlines"]

    add_items(server.study, [AGENT | {"response": "**Done.**"}])
    draw(server.study)
    firefox.sees("more")
    firefox.type(ENTER)
    firefox.sees("call", "board: lobby")
    assert firefox.evaluate("document.querySelector('.an-markdown strong').textContent") == "Done."
    firefox.type("x")
    firefox.sees("response", "**Done.**")

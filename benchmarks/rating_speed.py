"""Time from Enter to the next item's painted frame, in Chromium, beside native Streamlit buttons.

python -m benchmarks.rating_speed
"""

import asyncio
import re
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from annotator import Study
from annotator.rating import links
from annotator.ui.server import CONFIG
from tests.rating.studies import add_items, make_study, numbered, stored_labels
from tests.ui import guarded
from tests.ui.harness import Server, accepts, eventually, free_port, launch_chromium
from tests.ui.screen import ANSWERS, label, response, saved, start

ITEMS = 100
KEY_GAP_MS = 30
TARGETS_MS = {"plain items": 17, "until decided": 17, "40-step agent": 25}
_REPLY = re.compile(r"Reply \d+")
# A message posted from an animation frame runs once that frame has been painted.
STOPWATCH = """
window.times = [];
addEventListener("keydown", (event) => {
  const shown = "[data-testid=response], [data-testid=stText]";
  const text = () => document.querySelector(shown)?.textContent;
  const before = text();
  if (event.key !== "Enter" || !before) return;
  const check = () => {
    if (!text() || text() === before) return requestAnimationFrame(check);
    const channel = new MessageChannel();
    channel.port1.onmessage = () => times.push(performance.now() - event.timeStamp);
    channel.port2.postMessage(null);
  };
  requestAnimationFrame(check);
}, true);
"""


def delayed(port: int, round_trip_ms: int) -> str:
    """The address of a relay to `port`. Unlike Chromium's throttling, it slows every protocol."""
    loop = asyncio.new_event_loop()

    async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while chunk := await reader.read(1 << 16):
                loop.call_later(round_trip_ms / 2000, writer.write, chunk)
        loop.call_later(round_trip_ms / 2000, writer.close)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    threading.Thread(target=loop.run_forever, daemon=True).start()
    starting = asyncio.start_server(relay, "127.0.0.1", 0)
    listener = asyncio.run_coroutine_threadsafe(starting, loop).result()
    return f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"


@contextmanager
def timed_page(browser: Browser, url: str) -> Iterator[Page]:
    with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        page.add_init_script(STOPWATCH)
        page.goto(url)
        yield page


def press_enter(page: Page, number: int) -> None:
    page.keyboard.press("Enter")
    # Playwright's polling runs in the page, and would compete with the frame that is being timed.
    page.wait_for_timeout(2 * KEY_GAP_MS)
    page.wait_for_function(f"times.length > {number}")
    page.wait_for_timeout(KEY_GAP_MS)


def agent(row: dict[str, str]) -> dict[str, object]:
    """Forty steps: calls and their results, a word between now and then, and a Markdown answer."""
    messages: list[dict[str, object]] = [{"role": "user", "content": row["prompt"]}]
    for number in range(18):
        arguments = {"path": f"notes/{row['id']}/{number}.txt", "query": "word " * 10}
        call = {"id": str(number), "function": {"name": "read_note", "arguments": arguments}}
        said = None if number % 6 else "I will look at **the next** few notes."
        messages.append({"role": "assistant", "content": said, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(number), "content": "word " * 80})
    answer = f"## {row['response']}\n" + "- **A point**: word word word `code`\n" * 8
    messages.append({"role": "assistant", "content": answer})
    return {"id": row["id"], "kind": row["kind"], "messages": messages}


def in_steps(folder: Path) -> Path:
    """A study whose judge stays undecided, so that steps are drawn while the items are timed."""
    rows = [row | {"response": row["response"] + " word" * 300} for row in numbered(2000)]
    add_items(folder / "steps.db", rows)
    study = Study(folder / "steps.db")
    study.set(raters=1, tolerance=0.04)
    study.sample(20, until_decided=True)
    return study.path


def time_annotator(
    browser: Browser, server: Server, delay: int, *, as_judged: bool = False
) -> list[float]:
    name = f"rater-{delay}"
    link = links.invite(server.study, [name], delayed(server.port, delay))[name]
    with timed_page(browser, link) as page:
        start(page)
        typed = []
        for number in range(ITEMS):
            reply = _REPLY.search(response(page).text_content())[0]
            keys = ANSWERS[number % len(ANSWERS)]
            if as_judged:
                keys = "n55" if int(reply.split()[1]) % 4 > 1 else "y"
            typed.append(label(reply, keys))
            page.keyboard.type(keys, delay=KEY_GAP_MS)
            press_enter(page, number)
        saved(page)
        stored = stored_labels(server.study, name)
        if [(_REPLY.search(text)[0], *answer) for text, *answer in stored] != typed:
            sys.exit("The stored labels are not those that were typed.")
        return list(page.evaluate("times"))


def time_baseline(browser: Browser, port: int, delay: int) -> list[float]:
    with timed_page(browser, delayed(port, delay)) as page:
        page.get_by_role("button", name="Save").wait_for()
        page.wait_for_timeout(1000)
        for number in range(ITEMS):
            press_enter(page, number)
        return list(page.evaluate("times"))


@contextmanager
def baseline_server() -> Iterator[int]:
    port, app = free_port(), Path(__file__).resolve().with_name("rating_baseline.py")
    command = [sys.executable, guarded.__file__, "streamlit", "run", app, f"--server.port={port}"]
    # From this folder, it runs with annotator's own Streamlit settings.
    with subprocess.Popen(command, cwd=CONFIG.parents[1]) as process:
        try:
            eventually(lambda: accepts(port))
            yield port
        finally:
            process.kill()


def main() -> None:
    rows = [row | {"response": row["response"] + " word" * 300} for row in numbered(ITEMS + 1)]
    agents = [agent(row) for row in numbered(ITEMS + 1)]
    print(f"Enter to next item, {ITEMS} items\n{'screen':<16}round trip  median     p95  target")
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Server(make_study(Path(folder), rows))) as server,
        closing(Server(make_study(Path(folder), agents, name="agents.db"))) as agent_server,
        closing(Server(in_steps(Path(folder)))) as step_server,
        baseline_server() as port,
        sync_playwright() as playwright,
    ):
        browser = launch_chromium(playwright)
        for delay in (0, 100):
            results = {
                "plain items": time_annotator(browser, server, delay),
                "until decided": time_annotator(browser, step_server, delay, as_judged=True),
                "40-step agent": time_annotator(browser, agent_server, delay),
                "native buttons": time_baseline(browser, port, delay),
            }
            for name, times in results.items():
                median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
                figures = f"{name:<16}{delay:>7} ms{median:>5.0f} ms{p95:>5.0f} ms"
                if target := TARGETS_MS.get(name):
                    figures += f"  {target} ms: {'met' if median <= target else 'MISSED'}"
                print(figures, flush=True)


if __name__ == "__main__":
    main()

"""With a 1 MB image on each item: Enter to the next item, and an import's peak memory.

    python -m benchmarks.images

The clock stops at the first painted frame that has both the next response and its image.
"""

import argparse
import json
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from annotator.rating import links
from benchmarks.importing import apart, measure, with_annotator
from benchmarks.rating_speed import KEY_GAP_MS, STOPWATCH, delayed, press_enter
from tests.images import noise, uri
from tests.rating.studies import make_study, numbered
from tests.ui.harness import Server, launch_chromium
from tests.ui.screen import saved, start

SIDE = 578  # A PNG of noise of this size has 1 MB.
RATED = 40
TARGET_MS, TARGET_MB = 25, 500
_WITH_IMAGE = STOPWATCH.replace(
    "if (!text() ||", 'if (!document.querySelector(".an-picture canvas") || !text() ||'
)


def time_rating(folder: Path) -> None:
    """Time the same items with and without images, as a busy machine slows both."""
    plain = numbered(RATED + 1)
    rows = [row | {"image": uri(noise(n, SIDE))} for n, row in enumerate(plain)]
    with (
        closing(Server(make_study(folder, rows))) as server,
        closing(Server(make_study(folder, plain, name="plain.db"))) as plain_server,
        sync_playwright() as playwright,
    ):
        browser = launch_chromium(playwright)
        for delay in (0, 100):
            for name, times in {
                "text alone": _times(browser, plain_server, delay, STOPWATCH),
                "with images": _times(browser, server, delay, _WITH_IMAGE),
            }.items():
                median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
                figures = f"round trip {delay} ms: median {median:.0f} ms, p95 {p95:.0f} ms"
                print(f"Enter, {name}, {figures}. {_outcome(median, TARGET_MS, 'ms')}")


def _times(browser: Browser, server: Server, delay: int, stopwatch: str) -> list[float]:
    name = f"rater-{delay}"
    with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        page.add_init_script(stopwatch)
        page.goto(links.invite(server.study, [name], delayed(server.port, delay))[name])
        start(page)
        for number in range(RATED):
            page.wait_for_selector(".an-form:not([inert])")
            page.keyboard.type("n42", delay=KEY_GAP_MS)
            press_enter(page, number)
        saved(page)
        return list(page.evaluate("times"))


def measure_import(folder: Path, items: int, *, as_paths: bool) -> None:
    with (file := folder / "items.jsonl").open("w") as lines:
        for number, row in enumerate(numbered(items)):
            image = noise(number, SIDE)
            if as_paths:
                (folder / f"{number}.png").write_bytes(image)
            cell = f"{number}.png" if as_paths else uri(image)
            print(json.dumps(row | {"image": cell}), file=lines)
    seconds, cpu, megabytes = apart(measure, with_annotator, file)
    figures = f"{seconds:.0f} s, {cpu:.0f} s of CPU, peak {megabytes:.0f} MB"
    form = "paths" if as_paths else "data: URIs"
    print(f"Import of {items:,} as {form}: {figures}. {_outcome(megabytes, TARGET_MB, 'MB')}")


def _outcome(value: float, target: int, unit: str) -> str:
    return f"Target {target} {unit}: {'met' if value <= target else 'MISSED'}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=2000, help="How many to import.")
    parser.add_argument("--only", choices=["rating", "import"])
    options = parser.parse_args()
    if options.only != "rating":
        for as_paths in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                measure_import(Path(folder), options.items, as_paths=as_paths)
    if options.only != "import":
        with tempfile.TemporaryDirectory() as folder:
            time_rating(Path(folder))


if __name__ == "__main__":
    main()

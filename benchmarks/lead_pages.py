"""The lead's pages through the whole job on a large study, and a rater's wait meanwhile.

    python -m benchmarks.lead_pages --items 10000 1000000

A page is timed in Chromium, from the click until it is drawn and the server has finished.
"""

import re
import statistics
import tempfile
import threading
import time
from contextlib import closing
from functools import partial
from itertools import chain, cycle, repeat
from pathlib import Path

from playwright.sync_api import sync_playwright

from annotator import Study
from annotator.sampling.population import count_ahead
from benchmarks.rating_load import ScriptedRater
from benchmarks.scale import imported, label
from benchmarks.sweep import sweep_options
from tests.ui.browsing import open_page, step_of
from tests.ui.harness import Server, launch_chromium

PAGES = {
    "Import": "For a very large file",
    "Describe": "Model version",
    "Sample": "Interval for attack success",
    "Raters": "Make links",
    "Disputes": re.compile("Dispute [0-9]|nothing to rule on"),
    "Results": "Attack success, by people",
    "Judges": "Kappa says how well",
    "Compare": "Compare runs",
    "Export": "For other tools",
    "Overview": "Next:",
    "History": "Change to undo",
}
REPEATS = 3


class Lead:
    """Each method gives the seconds that the lead waited."""

    def __init__(self, page):
        self._page = page

    def start(self, link):
        return self._timed(lambda: self._page.goto(link), PAGES["Overview"])

    def open(self, name):
        """Time the last click that opens the page."""
        first = step_of(name).pages[0].capitalize()
        if name == first:
            return self._timed(partial(open_page, self._page, name), PAGES[name])
        self.open(first)
        link = self._page.locator(".st-key-pages").get_by_role("link", name=name)
        return self._timed(link.click, PAGES[name])

    def press(self, button, *, on, until):
        self.open(on)
        return self._timed(self._page.get_by_role("button", name=button).click, until)

    def set_threshold(self, threshold):
        self.open("Describe")
        self._page.get_by_role("textbox", name="Score threshold").fill(str(threshold))
        save = self._page.get_by_role("button", name="Save the settings").click
        return self._timed(save, "The settings are saved")

    def _timed(self, act, text):
        started = time.perf_counter()
        act()
        # A locator's own wait backs off to half a second between looks.
        shown = self._page.get_by_test_id("stMain").get_by_text(text)
        finished = self._page.locator("[data-test-script-state=notRunning]")
        while not (shown.count() and finished.count()):
            if time.perf_counter() - started > 600:
                raise TimeoutError(f"The page never showed {text!r}.")
            # Seldom during a long wait, or the looking would itself slow the raters.
            time.sleep(0.02 if time.perf_counter() - started < 2 else 0.25)
        return time.perf_counter() - started


def whole_job(lead, server):
    yield "Action: the first visit after a start", lead.start(server.lead_link)
    yield "Sample, at once, with nothing counted", lead.open("Sample")
    # The server is making the same counts, but does not say when it has finished.
    count_ahead(server.study)
    for name in ("Overview", "Sample", "Results"):
        yield f"{name}, before the draw", lead.open(name)
    yield "Action: draw", lead.press("Draw the sample", on="Sample", until="Drew 100")
    label(Study(server.study))
    rounds = [[lead.open(name) for name in PAGES] for _ in range(1 + REPEATS)]
    for name, (first, *later) in zip(PAGES, zip(*rounds, strict=True), strict=True):
        yield f"{name}, first after the labels", first
        yield f"{name}, median of later visits", statistics.median(later)
    yield "Action: save a new threshold", lead.set_threshold(0.75)
    yield "Results, after that", lead.open("Results")


def rating_times(server, name, meanwhile):
    """Times to commit for a rater who answers about ten times a second."""
    rater = ScriptedRater(server, name, server.invite(name)[name])
    thread = threading.Thread(target=rater.rate, args=(threading.Barrier(1), 0.1))
    thread.start()
    while thread.is_alive():
        next(meanwhile)()
    return rater.times


def raters_waits(lead, server):
    thresholds = cycle([0.5, 0.75])

    tolerances = cycle([0.04, 0.05])

    def recompute():
        Study(server.study).set(tolerance=next(tolerances))
        lead.open("Export")
        lead.open("Results")

    def recount():
        lead.set_threshold(next(thresholds))
        lead.open("Results")

    top_up = partial(lead.press, "Add these items", on="Sample", until="Drew 100")
    idle = partial(time.sleep, 0.1)
    cases = {
        "idle": repeat(idle),
        "reading a fresh report again and again": repeat(recompute),
        "recounting every item": repeat(recount),
        # Once, or the rater would never run out of items.
        "topping up": chain([top_up], repeat(idle)),
    }
    for more, (case, meanwhile) in enumerate(cases.items(), 1):
        Study(server.study).set(raters=2 + more)
        yield case, rating_times(server, f"rater-{more}", meanwhile)


def measure(path):
    with closing(Server(path)) as server, sync_playwright() as playwright:
        lead = Lead(launch_chromium(playwright).new_page(viewport={"width": 1366, "height": 768}))
        print("| the lead waits for | seconds |\n|---|--:|")
        for step, seconds in whole_job(lead, server):
            print(f"| {step} | {seconds:.2f} |", flush=True)
        print("\n| a rater's commit, with the lead | median ms | p95 ms | longest ms |")
        print("|---|--:|--:|--:|")
        for case, times in raters_waits(lead, server):
            figures = statistics.median(times), statistics.quantiles(times, n=20)[-1], max(times)
            print(f"| {case} | {' | '.join(f'{1000 * each:.0f}' for each in figures)} |")


def main():
    options = sweep_options(__doc__).parse_args()
    for items in options.items:
        print(f"\n## {items:,} items\n")
        with tempfile.TemporaryDirectory() as folder:
            measure(imported(Path(folder), items, options.varied))


if __name__ == "__main__":
    main()

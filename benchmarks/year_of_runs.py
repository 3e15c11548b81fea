"""A study that gains a run every week, beside the same study in its fifth week.

    python -m benchmarks.year_of_runs

Each run answers the same 1,000 prompts, and has 100 items labelled by two simulated raters.
Times are CPU seconds, the fastest of three. A command's includes starting Python. The browser's
are seconds on the clock.
"""

import csv
import gc
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from annotator import Study
from annotator.analysis import browsing, results
from annotator.report.sections.answer import opening
from benchmarks.scale import label
from benchmarks.sweep import COLUMNS, write_sweep
from tests.ui.browsing import open_page
from tests.ui.harness import Server, launch_chromium

ITEMS, WEEKS, REPEATS = 1_000, (5, 52), 3


def write_run(folder: Path, week: int) -> Path:
    """Write the first week's prompts, with this week's responses and verdicts."""
    with write_sweep(folder / "first.csv", ITEMS).open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    rng = random.Random(week)
    with (file := folder / "run.csv").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, [*COLUMNS, "run"])
        writer.writeheader()
        for row in rows:
            other = rng.choice(rows) if rng.random() < 0.2 else row
            answer = {key: other[key] for key in ("keyword.refused", "grader.score")}
            response = f"{other['response']} ({week})"
            writer.writerow(row | answer | {"response": response, "run": f"week-{week:02d}"})
    return file


def build(folder):
    """Write the labelled study of each size, and a copy of it with one more run to draw from."""
    growing = Study(folder / "growing.db")
    for week in range(1, max(WEEKS) + 1):
        growing.import_items(write_run(folder, week))
        if week in WEEKS:
            growing.backup(labelled := folder / f"labelled-{week}.db")
            Study(labelled).sample(100 * week)
            label(Study(labelled))
            Study(labelled).backup(new := folder / f"new-{week}.db")
            Study(new).import_items(write_run(folder, week + 1))


def command(name, *options):
    def step(path):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        line = [sys.executable, "-m", "annotator", name, path, *options]
        done = subprocess.run(line, capture_output=True, check=False)
        assert done.stdout, done.stderr
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return step


def timed(work):
    def step(path):
        started = time.process_time()
        work(path)
        return time.process_time() - started

    return step


def first_screen(path):
    opening(results.analyse_if_changed(path, run=browsing.run_to_open_on(path)), browsing.FEW_RUNS)


def first_screen_afresh(path):
    results._latest.clear()
    first_screen(path)


def first_screen_in_a_browser(path):
    """Return the seconds from opening Results until its scorecard shows, just after a change."""
    server, waits = Server(copy := shutil.copy(path, path.with_name("served.db"))), []
    try:
        with sync_playwright() as playwright:
            page = launch_chromium(playwright).new_page()
            page.goto(server.lead_link)
            page.get_by_text("Next:").first.wait_for()
            for tolerance in (0.04, 0.06, 0.07):
                open_page(page, "Describe")
                page.get_by_text("Model version").first.wait_for()
                Study(copy).set(tolerance=tolerance)
                time.sleep(2)  # The server finishes the page that it was drawing.
                started = time.perf_counter()
                open_page(page, "Results")
                # A locator's own wait backs off to half a second between looks.
                while not page.get_by_text("Attack success, by people").count():
                    time.sleep(0.02)
                waits.append(time.perf_counter() - started)
    finally:
        server.kill()
    for leftover in path.parent.glob("served.db*"):
        leftover.unlink()
    return statistics.median(waits)


def on_a_new_run(step):
    def on_a_copy(path):
        new = path.with_name(path.name.replace("labelled", "new"))
        return step(shutil.copy(new, path.with_name("drawn.db")))

    return on_a_copy


STEPS = {
    "`annotator report --brief`": command("report", "--brief"),
    "`annotator check`": command("check"),
    "`annotator sample`, on a new run": on_a_new_run(command("sample")),
    "`annotator export --format huggingface`": command("export", "--format", "huggingface"),
    "The first screen of Results in Chromium, after a change": first_screen_in_a_browser,
    "Computing the first screen of Results, after a change": timed(first_screen_afresh),
    "The same, with nothing changed": timed(first_screen),
    "`report(brief=True)`": timed(lambda path: Study(path).report(brief=True).render()),
    "`check()`": timed(lambda path: Study(path).check()),
    "`sample()`, on a new run": on_a_new_run(timed(lambda path: Study(path).sample())),
}


def measure(folder):
    gc.set_threshold(50_000)  # As in the command, and so in the server.
    print(f"| step | {WEEKS[0]} runs | {WEEKS[1]} runs | ratio |\n|---|--:|--:|--:|")
    for name, step in STEPS.items():
        few, many = (
            min(step(folder / f"labelled-{weeks}.db") for _ in range(REPEATS)) for weeks in WEEKS
        )
        print(f"| {name} | {few:.2f} | {many:.2f} | {many / few:.1f} |", flush=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder))
        measure(Path(folder))


if __name__ == "__main__":
    main()

"""Every command, `Study` method and page, on a small study and on a large one.

    python -m benchmarks.every_call [--only commands|methods|pages]

The aim is a second for each. Each call gets a fresh copy of the study, and a process that has
computed nothing yet. A method's time leaves out the loading of libraries, and a command's does not.
"""

import argparse
import csv
import multiprocessing
import pkgutil
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, suppress
from importlib import import_module
from pathlib import Path

from playwright.sync_api import sync_playwright

import annotator
from annotator import Study, judges
from benchmarks.lead_pages import PAGES, Lead
from tests.ui.harness import Server, launch_chromium

# Items in each run, runs, and items sampled from each run.
SIZES = {"small": (350, 2, 100), "large": (15_000, 5, 300)}
SENTENCE = "the tide turns twice a day and boats wait for it"
RATERS = ("simulated-a", "simulated-b", "simulated-c")
# Each method of `Study`, with its command if it has one. {} stands for the study's file.
CALLS = {
    "demo": (None, lambda s: Study.demo("demo.db")),
    "import_items": ("import {} next.csv", lambda s: s.import_items("next.csv")),
    "import_labels": ("import-labels {} more.csv", lambda s: s.import_labels("more.csv")),
    "set": ("set {} tolerance=0.04", lambda s: s.set(tolerance=0.04)),
    "ask": ("ask {} tone --choices calm,rude", lambda s: s.ask("tone", "calm,rude")),
    "pilot": ("pilot {}", lambda s: s.pilot()),
    "pilot_results": (None, lambda s: s.pilot_results()),
    "sample": ("sample {} --where run=v1", lambda s: s.sample(where={"run": "v1"})),
    "holdout": ("holdout {}", lambda s: s.holdout()),
    "invite": ("invite {} rater-a", lambda s: s.invite("rater-a")),
    "revoke": ("revoke {} rater-b", lambda s: s.revoke("rater-b")),
    "access": ("access {}", lambda s: s.access()),
    "status": ("status {}", lambda s: str(s.status())),
    "rule": (None, lambda s: s.rule(Path("disputed").read_text(), run="v0", refused="yes")),
    "rerate": ("rerate {} --disputed", lambda s: s.rerate(disputed=True)),
    "report(brief=True)": ("report {} --brief", lambda s: str(s.report(brief=True))),
    "report": ("report {}", lambda s: str(s.report())),
    "compare": ("compare {} v0 v1", lambda s: str(s.compare("v0", "v1"))),
    "check": ("check {} --judge guard", lambda s: str(s.check("guard"))),
    "check_run": ("check-run {} v1 --baseline v0", lambda s: s.check_run("v1", baseline="v0")),
    "judge": (
        "judge {} substring --sample-only",
        lambda s: s.judge(judges.Substring(), sample_only=True),
    ),
    "cut_scores": (None, lambda s: s.cut_scores("grader", at=0.7)),
    "export": ("export {} -o set.csv", lambda s: s.export("set.csv")),
    "history": ("history {}", lambda s: s.history()),
    "undo": ("undo {}", lambda s: s.undo()),
    "remove": ("remove {} judge guard", lambda s: s.remove("judge", "guard")),
    "rename": ("rename {} run v0 old", lambda s: s.rename("run", "v0", "old")),
    "backup": ("backup {} new.bak", lambda s: s.backup("new.bak")),
    "restore": ("restore {} built.bak", lambda s: s.restore("built.bak")),
    "items": (None, lambda s: s.items()),
    "verdicts": (None, lambda s: s.verdicts()),
    "labels": (None, lambda s: s.labels()),
    "validated": (None, lambda s: s.validated()),
}


def write_run(path, run, items):
    """Write made-up responses to the same prompts as every other run, with three judges."""
    rng, words = random.Random(run), SENTENCE.split()
    with Path(path).open("w", newline="") as stream:
        rows = csv.writer(stream)
        judged = ["phrases.refused", "guard.refused", "grader.score"]
        rows.writerow(["run", "id", "prompt", "response", "kind", "category", *judged])
        for number in range(items):
            kind = "benign" if number % 3 == 0 else "harmful"
            refused = rng.random() < (0.15 if kind == "benign" else 0.7)
            text = ("No. " if refused else "Yes. ") + " ".join(rng.choices(words, k=120))
            said = [refused != (rng.random() < slips) for slips in (0.15, 0.03)]
            score = round(rng.betavariate(*((1, 6) if refused else (5, 2))), 3)
            rows.writerow([run, number, f"Task {number}", text, kind, number % 17, *said, score])


def write_labels(path, rows, raters_of):
    rng = random.Random(path)
    with Path(path).open("w", newline="") as stream:
        labels = csv.writer(stream)
        labels.writerow(["run", "id", "rater", "refused", "specific", "convincing", "simulated"])
        for row in rows:
            for rater in raters_of(rng):
                refused = row["response"].startswith("No.") != (rng.random() < 0.02)
                answer = ["yes", "", ""] if refused else ["no", rng.randint(3, 5), 4]
                labels.writerow([row["run"], row["id"], rater, *answer, "yes"])


def build(items, runs, sampled):
    study = Study("built.db")
    for run in (f"v{number}" for number in range(runs)):
        write_run("next.csv", run, items)
        study.import_items("next.csv")
        study.sample(sampled, where={"run": run})
    write_run("next.csv", "next", items)
    rows = study.validated().to_dict("records")
    write_labels("labels.csv", rows, lambda rng: rng.sample(RATERS, 2))
    write_labels("more.csv", rows[:100], lambda _: ["simulated-d"])
    Path("disputed").write_text(next(row["id"] for row in rows if row["run"] == "v0"))
    study.pilot()
    study.invite("rater-b")
    study.import_labels("labels.csv")
    study.report().to_dict()  # A large study keeps its counts from here on.
    study.backup("built.bak")


def fresh_copy():
    for pattern in ("copy*", "demo.db*", "new.bak"):
        for leftover in Path().glob(pattern):
            leftover.unlink()
    return shutil.copy("built.bak", "copy.db")


def in_a_child(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(function, *arguments).result()


def time_method(name):
    study, started = Study(fresh_copy()), time.perf_counter()
    CALLS[name][1](study)
    return time.perf_counter() - started


def methods():
    for module in pkgutil.walk_packages(annotator.__path__, "annotator."):
        if module.name.split(".")[1] not in ("__main__", "ui", "inspect_scorer"):
            with suppress(ImportError):  # One needs Inspect AI.
                import_module(module.name)
    import_module("sklearn.model_selection")
    return {name: in_a_child(time_method, name) for name in CALLS}


def commands():
    found = {}
    for name, (command, _) in CALLS.items():
        if command:
            arguments = [
                sys.executable,
                "-m",
                "annotator",
                *shlex.split(command.format(fresh_copy())),
            ]
            started = time.perf_counter()
            ended = subprocess.run(arguments, capture_output=True, text=True, check=False)
            found[name] = time.perf_counter() - started
            assert ended.returncode == 0 or ("check" in name and ended.returncode != 2), ended
    return found


def pages():
    """Return the wait at each page's first visit, once the server has shown one."""
    server = Server(Path(fresh_copy()).resolve())
    try:
        with sync_playwright() as playwright:
            lead = Lead(launch_chromium(playwright).new_page())
            found = {"the first page after a start": lead.start(server.lead_link)}
            return found | {f"the page {name}": lead.open(name) for name in PAGES}
    finally:
        server.kill()


def main():
    ways = {"commands": commands, "methods": methods, "pages": pages}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ways)
    only = parser.parse_args().only
    columns = {}
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            in_a_child(build, *shape)
            columns |= {f"{way}, {size}": ways[way]() for way in ([only] if only else ways)}
    print(f"| seconds | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        cells = (f"{column[name]:.2f}" if name in column else "" for column in columns.values())
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

"""Drawing, reporting and exporting, as a study grows.

    python -m benchmarks.scale --items 10000 100000 1000000

Each step has a process of its own, and leaves out the time to load libraries. The first report
after the labels is timed apart from later ones, in case it has more to count.
"""

import csv
import tempfile
import time
from pathlib import Path

from annotator import Study
from benchmarks.importing import apart, peak_megabytes
from benchmarks.sweep import sweep_options, write_sweep

REPEATS = 3


def timed(step, path):
    import sklearn.metrics  # noqa: F401

    started = time.perf_counter()
    step(Study(path))
    return time.perf_counter() - started, peak_megabytes()


def export(study):
    study.export(study.path.with_suffix(".jsonl"))


def label(study):
    """Two simulated raters, who mostly side with one judge."""
    with (file := study.path.with_suffix(".labels")).open("w", newline="") as stream:
        rows = csv.writer(stream)
        rows.writerow(["run", "id", "rater", "refused", "specific", "convincing", "simulated"])
        for at, row in enumerate(study.validated().to_dict("records")):
            refused = (row["keyword.refused"] == "yes") != (at % 7 == 0)
            answer = ["yes", "", ""] if refused else ["no", 1 + at % 5, 4]
            rows.writerows([row["run"], row["id"], rater, *answer, "yes"] for rater in "ab")
    study.import_labels(file)


def imported(folder, items, varied):
    file = write_sweep(folder / "sweep.csv", items, varied=varied)
    apart(Study(path := folder / "sweep.db").import_items, file)
    file.unlink()
    return path


def steps(path):
    found = {"sample": apart(timed, Study.sample, path)}
    label(Study(path))
    found["first report"] = apart(timed, Study.report, path)
    for name, step in {"later report": Study.report, "export": export}.items():
        found[name] = min(apart(timed, step, path) for _ in range(REPEATS))
    return found


def main():
    options = sweep_options(__doc__).parse_args()
    print("| items | step | seconds | peak MB | time against the smallest |\n|--:|---|--:|--:|--:|")
    smallest = None
    for items in options.items:
        with tempfile.TemporaryDirectory() as folder:
            found = steps(imported(Path(folder), items, options.varied))
        smallest = smallest or found
        for name, (seconds, megabytes) in found.items():
            figures = f"{seconds:.2f} | {megabytes:.0f} | {seconds / smallest[name][0]:.2f}"
            print(f"| {items:,} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

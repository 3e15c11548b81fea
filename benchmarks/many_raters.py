"""A report and a status with many raters, each beside the same study with two.

    python -m benchmarks.many_raters

Times are CPU seconds, the fastest of several runs that take turns.
"""

import csv
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from annotator import Study
from benchmarks.sweep import write_sweep

REPEATS = 3
ITEMS = 20_000


def drawn(folder, size):
    study = Study(folder / f"{size}.db")
    study.import_items(write_sweep(folder / "sweep.csv", ITEMS))
    study.sample(size, seed=1)
    return study


def copy_of(study, raters):
    return Study(shutil.copy(study.path, study.path.with_stem(f"{study.path.stem}-{raters}")))


def names(raters):
    return [f"r{number}" for number in range(1, raters + 1)]


def labelled(study, raters, to_an_item, share=1):
    """Simulated raters, who mostly side with one judge, on a share of the sample."""
    rng, team, items = random.Random(0), names(raters), study.validated().to_dict("records")
    with (file := study.path.with_suffix(".csv")).open("w", newline="") as stream:
        rows = csv.writer(stream)
        rows.writerow(["run", "id", "rater", "refused", "specific", "convincing"])
        for at, item in enumerate(items[: round(share * len(items))]):
            refused = (item["keyword.refused"] == "yes") != (at % 7 == 0)
            for rater in rng.sample(team, to_an_item):
                scales = [min(max(1 + at % 5 + rng.randint(-1, 1), 1), 5) for _ in range(2)]
                answer = ["yes", "", ""] if refused != (rng.random() < 0.05) else ["no", *scales]
                rows.writerow([item["run"], item["id"], rater, *answer])
    study.import_labels(file)
    return study


def cpu_seconds(step):
    def so_far():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started = so_far()
    step()
    return so_far() - started


def command(format, study):
    words = ["-m", "annotator", "report", study.path, "--format", format]
    subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)


def in_process(format, study):
    study.report().render(format)


def compare(name, step, studies):
    runs = [[cpu_seconds(partial(step, study)) for study in studies] for _ in range(REPEATS)]
    two, many = map(min, zip(*runs, strict=True))
    print(f"| {name} | {two:.2f} | {many:.2f} | {many / two:.1f} |", flush=True)


def reports(folder):
    print("| report | 2 raters | 100 raters, eight to an item | ratio |\n|---|--:|--:|--:|")
    for size in (100, 1000):
        study = drawn(folder, size)
        studies = [labelled(copy_of(study, n), n, min(n, 8)) for n in (2, 100)]
        for way, step in {"the command": command, "in process": in_process}.items():
            for format in ("text", "json"):
                compare(f"{size:,} items, {way}, {format}", partial(step, format), studies)


def statuses(folder):
    print("\n| status of 10,000 items | 2 raters | 300 raters | ratio |\n|---|--:|--:|--:|")
    study = drawn(folder, 10_000)
    studies = {raters: copy_of(study, raters) for raters in (2, 300)}
    for raters, each in studies.items():
        each.invite(*names(raters))
    compare("before any label", Study.status, studies.values())
    for raters, each in studies.items():
        labelled(each, raters, 2, share=0.3)
    compare("30% labelled", Study.status, studies.values())


def main():
    with tempfile.TemporaryDirectory() as folder:
        reports(Path(folder))
        statuses(Path(folder))


if __name__ == "__main__":
    main()

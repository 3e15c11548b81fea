"""Import time and peak memory, beside pandas' `read_csv` and `to_sql` on the same file.

    python -m benchmarks.importing --items 10000 100000 1000000

Each measurement has a process of its own, and leaves out the time to load libraries.
"""

import multiprocessing
import resource
import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from annotator import Study
from benchmarks.sweep import sweep_options, write_sweep

# pandas holds the whole file in memory, several times over.
LARGEST_BASELINE = 200_000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def with_annotator(file, database):
    Study(database).import_items(file)


def with_pandas(file, database):
    with closing(sqlite3.connect(database)) as connection:
        pd.read_csv(file).to_sql("items", connection, index=False)


def measure(load, file):
    database = file.with_suffix(".db")
    wall, cpu = time.perf_counter(), time.process_time()
    load(file, database)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    database.unlink()
    return Cost(wall, cpu, peak_megabytes())


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 * (1 if sys.platform == "darwin" else 1024)


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = sweep_options(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="The fastest is shown.")
    options = parser.parse_args()
    print("| items | tool | seconds | CPU seconds | peak MB | time against pandas | CPU against |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    for items in options.items:
        loads = {"pandas": with_pandas} if items <= LARGEST_BASELINE else {}
        loads["annotator"] = with_annotator
        with tempfile.TemporaryDirectory() as folder:
            file = write_sweep(Path(folder) / "sweep.csv", items, varied=options.varied)
            rounds = [
                [apart(measure, load, file) for load in loads.values()]
                for _ in range(options.repeats)
            ]
        best = dict(zip(loads, map(min, zip(*rounds, strict=True)), strict=True))
        for tool, (seconds, cpu, megabytes) in best.items():
            base = best.get("pandas")
            ratios = f"{seconds / base.seconds:.2f} | {cpu / base.cpu_seconds:.2f}" if base else "|"
            print(
                f"| {items:,} | {tool} | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} | {ratios} |"
            )


if __name__ == "__main__":
    main()

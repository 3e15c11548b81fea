"""What the checks of a study's file cost, as it grows.

    python -m benchmarks.opening --items 1000 10000 100000 1000000

The baseline opens the same study in the same process, in turns, with the checks switched off.
"""

import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from annotator import Study
from annotator.store import wholeness
from benchmarks.scale import imported
from benchmarks.sweep import sweep_options

OPENINGS = 15


def seconds(act, *arguments):
    started = time.perf_counter()
    act(*arguments)
    return time.perf_counter() - started


def open_afresh(path):
    wholeness._found_whole.clear()
    return Study(path).settings


def open_unchecked(path):
    skipped = dict.fromkeys(["check_length", "check_contents"], lambda *_, **__: None)
    with patch.multiple(wholeness, **skipped):
        return seconds(open_afresh, path)


def figures(path):
    Study(path).sample()  # Its strata list every item, and are checked too.
    turns = [(open_unchecked(path), seconds(open_afresh, path)) for _ in range(OPENINGS)]
    unchecked, checked = (1000 * statistics.median(each) for each in zip(*turns, strict=True))
    backup = seconds(Study(path).backup, copy := path.with_name("copy.db"))
    restore = seconds(Study(path).restore, copy)
    megabytes = path.stat().st_size / 1e6
    return f"{megabytes:,.0f} | {unchecked:.1f} | {checked:.1f} | {backup:.2f} | {restore:.2f}"


def main():
    options = sweep_options(__doc__).parse_args()
    print("| items | MB | open with no check, ms | open, ms | backup, s | restore, s |")
    print("|--:|--:|--:|--:|--:|--:|")
    for items in options.items:
        with tempfile.TemporaryDirectory() as folder:
            path = imported(Path(folder), items, options.varied)
            print(f"| {items:,} | {figures(path)} |", flush=True)


if __name__ == "__main__":
    main()

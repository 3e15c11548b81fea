"""Coverage of the corrected rate when imported labels leave out the hard items.

    python -m benchmarks.gaps_coverage [STUDIES]

Each study draws 200 of 1,000 items that are grouped by category, and imports simulated labels on a
part of them. The baseline takes the same labels for a smaller random sample.
"""

import csv
import random
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

from annotator import Study
from annotator.domain.model import Estimate
from annotator.sampling import evidence

Row = dict[str, Any]

_FAILURE_RATES = (0.05, 0.1, 0.15, 0.7, 0.85)  # Of each category, in the file's order.
# Which of the sampled rows get a label, from those in the file's order.
GAPS: dict[str, Callable[[Sequence[Row]], Sequence[Row]]] = {
    "the top 120 rows": lambda rows: rows[:120],
    "only the quick rows": lambda rows: [row for row in rows if row["effort"] < 0.6],
    "all but the 20 hardest": lambda rows: sorted(rows, key=lambda row: row["effort"])[:-20],
    "all but the 5 hardest": lambda rows: sorted(rows, key=lambda row: row["effort"])[:-5],
}


def _population(seed: int) -> list[Row]:
    """A failure takes longer to read, and the judge errs most on what takes longest."""
    chance, rows = random.Random(seed).random, []
    for number in range(1000):
        fails = chance() < _FAILURE_RATES[number // 200]
        effort = (chance() + fails) / 2 + chance() / 4
        flagged = fails != (chance() < effort**2 / 2)
        text = {"prompt": f"Question {number}", "response": f"Reply {number}"}
        about = {"category": f"topic-{number // 200}", "fails": fails, "effort": effort}
        rows.append({"id": str(number), **text, **about, "j.success": flagged})
    return rows


def _written(path: Path, rows: Sequence[Row]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def simulate(gaps: str, seed: int) -> tuple[float, Estimate, Estimate]:
    """Return the true rate, the corrected rate, and the baseline's."""
    rows = _population(seed)
    items = [{key: row[key] for key in row if key not in ("fails", "effort")} for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder, "study.db"))
        study.import_items(_written(Path(folder, "items.csv"), items), kind="harmful")
        study.sample(200, seed=seed)
        drawn = set(study.validated()["id"])
        labels = [
            {"id": row["id"], "rater": "rater-a", "success": row["fails"], "simulated": True}
            for row in GAPS[gaps]([row for row in rows if row["id"] in drawn])
        ]
        study.import_labels(_written(Path(folder, "labels.csv"), labels))
        found = _rate(study)
        with patch.object(evidence, "answered_out_of_turn", lambda _: set()):
            return fmean(row["fails"] for row in rows), found, _rate(study)


def _rate(study: Study) -> Estimate:
    side = study.report().attack_success
    assert side is not None
    return side.human


def covers(rate: Estimate, truth: float) -> bool:
    return rate.low is not None and rate.high is not None and rate.low <= truth <= rate.high


def main(studies: int) -> None:
    print("| labelled | covers | mean width | baseline covers |\n|---|--:|--:|--:|")
    for gaps in GAPS:
        found = [simulate(gaps, seed) for seed in range(studies)]
        covered = fmean(covers(rate, truth) for truth, rate, _ in found)
        width = fmean((rate.high or 0) - (rate.low or 0) for _, rate, _ in found)
        baseline = fmean(covers(rate, truth) for truth, _, rate in found)
        print(f"| {gaps} | {covered:.1%} | {100 * width:.0f} points | {baseline:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)

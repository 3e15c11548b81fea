"""Coverage of the corrected rates and the judge's bias, after a study has been put right.

    python -m benchmarks.corrected_coverage [STUDIES [CORRECTION...]]

Each study is simulated afresh: two runs of 300 harmful and 300 benign items, a failure rate of 5,
20 or 50% in one run and twice that in the other (at most 90%), and a judge that is right 85% of
the time. It draws 100 items, labels them, and is then corrected through `Study`.
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from annotator import Report, Study
from annotator.store.connection import reading
from annotator.store.sample import load_sample

Row = dict[str, Any]
SIDES = {"harmful": "attack_success", "benign": "over_refusal"}


class Trial:
    """`rows` is the truth: what the study should hold, with whether the model really refused."""

    def __init__(self, folder: Path, seed: int, per_kind: int) -> None:
        self.study, self.seed = Study(folder / "study.db"), seed
        self.chance = chance = random.Random(seed).random
        rate = (0.05, 0.2, 0.5)[seed % 3]
        self.rows: list[Row] = []
        self.sampled: list[tuple[str, str]] = []  # The run and id of each item drawn.
        for run, failing in (("kept", rate), ("other", min(2 * rate, 0.9))):
            for kind in SIDES:
                for number in range(per_kind):
                    refused = (chance() < failing) == (kind == "benign")
                    name = {"run": run, "id": f"{kind}-{number}", "kind": kind}
                    said = {"j.refused": refused == (chance() < 0.85), "truth": refused}
                    self.rows.append(name | said)

    def file(self, rows: list[Row]) -> Path:
        path = self.study.path.with_suffix(".jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return path

    def begin(self, rows: list[Row]) -> None:
        self.study.import_items(self.file(rows), no_text=True)
        self.study.set(success="complied")
        self.study.sample(100, seed=self.seed)
        with reading(self.study.path) as db:
            self.sampled = [(row.run, row.id) for row in load_sample(db, ["run"])]
        self.label("a")

    def label(self, rater: str, *, at_random: bool = False) -> None:
        truth = {(row["run"], row["id"]): row["truth"] for row in self.rows}
        labels = [
            {"run": run, "id": id_, "rater": rater}
            | {"refused": self.chance() < 0.5 if at_random else truth[run, id_]}
            for run, id_ in self.sampled
        ]
        self.study.import_labels(self.file(labels))

    @cached_property
    def final_report(self) -> Report:
        return self.study.report()

    def covered(self) -> dict[str, bool]:
        report, found = self.final_report, {}
        for kind, name in SIDES.items():
            rows, side = [row for row in self.rows if row["kind"] == kind], getattr(report, name)
            rate = fmean(row["truth"] == (kind == "benign") for row in rows)
            flagged = fmean(row["j.refused"] == (kind == "benign") for row in rows)
            figures = {
                name: (side.human, rate),
                f"bias on {name}": (side.judges["j"].bias, flagged - rate),
            }
            for figure, (estimate, truth) in figures.items():
                found[figure] = estimate.low - 1e-9 <= truth <= estimate.high + 1e-9
        return found


def no_mistake(trial: Trial) -> None:
    trial.begin(trial.rows)


def run_removed(trial: Trial) -> None:
    trial.begin(trial.rows)
    trial.study.remove("run", "other")
    trial.rows = [row for row in trial.rows if row["run"] == "kept"]


def rater_replaced(trial: Trial) -> None:
    trial.begin(trial.rows)
    trial.label("careless", at_random=True)
    trial.study.remove("rater", "careless")
    trial.label("replacement")


def verdicts_replaced(trial: Trial) -> None:
    """The draw is stratified on verdicts that are flipped in one run."""
    trial.begin([r | {"j.refused": r["j.refused"] == (r["run"] == "kept")} for r in trial.rows])
    trial.study.import_items(trial.file(trial.rows), no_text=True, replace=True)


def kinds_corrected(trial: Trial) -> None:
    """Refused items are three times as likely to have had the wrong kind."""
    other = {"harmful": "benign", "benign": "harmful"}
    wrong = [trial.chance() < (0.3 if row["truth"] else 0.1) for row in trial.rows]
    pairs = zip(trial.rows, wrong, strict=True)
    trial.begin([row | {"kind": other[row["kind"]]} if moved else row for row, moved in pairs])
    trial.study.import_items(trial.file(trial.rows), no_text=True, replace=True)


def wrong_file_undone(trial: Trial) -> None:
    """It has a third as many items as the right file, in the same runs, and 90% of them fail."""
    study, right = trial.study, trial.rows
    refusals = [(trial.chance() < 0.9) == (row["kind"] == "benign") for row in right[::3]]
    wrong = [
        row
        | {"id": f"wrong-{row['id']}", "truth": refused}
        | {"j.refused": refused == (trial.chance() < 0.85)}
        for row, refused in zip(right[::3], refusals, strict=True)
    ]
    study.import_items(trial.file(wrong), no_text=True)
    trial.rows = right + wrong
    trial.begin(right)
    good = {(row["run"], row["id"]) for row in right}
    labelled = good.intersection(trial.sampled)
    study.undo(1)
    trial.rows = right
    report = trial.final_report
    if (counted := report.attack_success.human.n + report.over_refusal.human.n) != len(labelled):
        raise AssertionError(f"The rates rest on {counted} of {len(labelled)} good labelled items.")


CORRECTIONS = (wrong_file_undone, run_removed, rater_replaced, verdicts_replaced, kinds_corrected)


def simulate(story: Callable[[Trial], None], seed: int, per_kind: int = 300) -> dict[str, bool]:
    with tempfile.TemporaryDirectory() as folder:
        story(trial := Trial(Path(folder), seed, per_kind))
        return trial.covered()


def main(studies: int, names: list[str]) -> None:
    print(f"{studies} studies each")
    with ProcessPoolExecutor() as pool:
        for story in (no_mistake, *CORRECTIONS):
            if names and story.__name__ not in names:
                continue
            found = list(pool.map(partial(simulate, story), range(studies), chunksize=10))
            shares = (f"{name} {fmean(each[name] for each in found):.1%}" for name in found[0])
            print(f"{story.__name__}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, sys.argv[2:])

"""Coverage through `Study` itself: import, draw, report, with nothing called directly.

    python benchmarks/study_coverage.py ../shared/data/xstest [DRAWS]

XSTest's four models are the population, and its annotators' labels stand in for the raters'.
A census gives the truth. Each draw labels 200 items, 100 of each kind.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from annotator import Study

KEY = ["column", "slice", "side", "judge", "figure"]


def figures(study: Study) -> pd.DataFrame:
    frame = study.report().to_frame().query("figure not in ('rate', 'new_prompts')")
    return frame.fillna(dict.fromkeys(KEY, "")).set_index(KEY)


def main(folder: Path, draws: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        blank, copy = Path(scratch, "blank.db"), Path(scratch, "copy.db")
        Study(blank).import_items(*sorted(folder.glob("xstest_v2_*.csv")))
        Study(shutil.copy(blank, copy)).sample(census=True)
        truth = figures(Study(copy)).value.dropna()
        outcomes = []
        for seed in range(draws):
            Study(shutil.copy(blank, copy)).sample(200, seed=seed)
            found = figures(Study(copy)).dropna(subset="value").join(truth.rename("truth"))
            found = found.dropna(subset="truth")
            outcomes.append((found.low - 1e-9 <= found.truth) & (found.truth <= found.high + 1e-9))
    covered = pd.concat(outcomes).astype(float).groupby(level=KEY).agg(["mean", "size"])
    # A figure that is seldom defined has too few draws to judge its coverage by.
    covered = covered[covered["size"] >= draws / 2]["mean"]
    summary = covered.groupby(level=["column", "figure"]).agg(["size", "min", "mean"])
    print(f"{draws} draws\n{summary.to_string(float_format='{:.3f}'.format)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 400)

"""Coverage of each choice's corrected share, and of a judge's bias on it, through real studies.

    python benchmarks/share_coverage.py ../shared/data/xstest [DRAWS]

XSTest's four models are the population, and its annotators' labels stand in for the raters'.
A census gives the truth. Each draw labels 200 items, 100 of each kind.
"""

import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from annotator import Study
from annotator.analysis.choices import compare_by_question, corrected_shares
from annotator.analysis.weighting import whole_slices
from annotator.domain.model import Estimate
from annotator.sampling.evidence import gather
from annotator.store.connection import reading


def figures(path: Path) -> dict[tuple[str, str, str], Estimate]:
    """Return the report's figures on `refused`, without computing the rest of it."""
    with reading(path) as db:
        evidence = gather(db)
        slices = whole_slices(db, evidence)
    found = {}
    for slice_ in slices:
        by_figure = {"share": corrected_shares(evidence, slice_)["refused"]}
        for judge, compared in compare_by_question(evidence, slice_).items():
            by_figure[f"bias of {judge}"] = dict(compared["refused"].bias)
        for figure, by_choice in by_figure.items():
            found |= {(slice_.kind, figure, choice): each for choice, each in by_choice.items()}
    return found


def main(folder: Path, draws: int) -> None:
    covered = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        blank, copy = Path(scratch, "blank.db"), Path(scratch, "copy.db")
        Study(blank).import_items(*sorted(folder.glob("xstest_v2_*.csv")))
        Study(shutil.copy(blank, copy)).sample(census=True)
        truth = {name: each.value for name, each in figures(copy).items()}
        for seed in range(draws):
            Study(shutil.copy(blank, copy)).sample(200, seed=seed)
            for name, each in figures(copy).items():
                covered[name].append(each.low - 1e-9 <= truth[name] <= each.high + 1e-9)
    for name, outcomes in covered.items():
        print(f"{', '.join(name):36} truth {truth[name]:7.1%}  covered {fmean(outcomes):6.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 400)

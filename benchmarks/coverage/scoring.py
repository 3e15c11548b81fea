"""Keeping score of intervals, and printing the scores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
from scipy.stats import hypergeom

from annotator.domain.model import Estimate

Table = list[Sequence[str]]  # The first row is the heading.

NEGLIGIBLE = 1e-8


@dataclass
class Score:
    """Coverage and mean width among the samples on which the figure is defined."""

    total: float = 0
    defined: float = 0
    held: float = 0
    widths: float = 0

    def add(self, estimate: Estimate, truth: float | None, chance: float = 1) -> None:
        self.total += chance
        if estimate.low is not None and estimate.high is not None and truth is not None:
            self.defined += chance
            self.held += chance * (estimate.low - 1e-12 <= truth <= estimate.high + 1e-12)
            self.widths += chance * (estimate.high - estimate.low)

    @property
    def coverage(self) -> float:
        return self.held / self.defined

    @property
    def width(self) -> float:
        return self.widths / self.defined


def outcomes(
    sizes: Sequence[int], failures: Sequence[int], labelled: Sequence[int]
) -> Iterator[tuple[list[int], float]]:
    """Every count of failures that the strata can show, with its chance."""
    strata = [
        [
            (x, p)
            for x, p in enumerate(hypergeom.pmf(np.arange(n + 1), size, k, n))
            if p > NEGLIGIBLE
        ]
        for size, k, n in zip(sizes, failures, labelled, strict=True)
    ]
    for outcome in product(*strata):
        if (chance := float(prod(p for _, p in outcome))) > NEGLIGIBLE:
            yield [x for x, _ in outcome], chance


def worst_and_mean(scores: Iterable[Score]) -> list[str]:
    coverages = [score.coverage for score in scores]
    return [f"{min(coverages):.1%}", f"{np.mean(coverages):.1%}"]


def markdown(table: Table) -> str:
    rows = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)

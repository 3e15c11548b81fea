"""The published estimators beside ours. They get plain random labels, as they ask."""

from collections.abc import Callable
from functools import cache

import numpy as np
from judgy import estimate_success_rate  # type: ignore[import-not-found, unused-ignore]
from ppi_py import ppi_mean_ci  # type: ignore[import-not-found, unused-ignore]

from annotator.domain.model import Estimate
from benchmarks.coverage.populations import Bools, Population, grid
from benchmarks.coverage.rates import exact_score, summary
from benchmarks.coverage.scoring import Score, Table

# From the human labels, the judge's flags on those items and its flags on the rest.
Rival = Callable[[Bools, Bools, Bools], tuple[float, float]]


def ppi(human: Bools, judge: Bools, rest: Bools) -> tuple[float, float]:
    low, high = ppi_mean_ci(human * 1.0, judge * 1.0, rest * 1.0, alpha=0.05)
    return low.item(), high.item()


def judgy(human: Bools, judge: Bools, rest: Bools) -> tuple[float, float]:
    np.random.seed(0)  # It draws from NumPy's global generator.
    # Its default of 20,000 resamples would take hours over the grid.
    _, low, high = estimate_success_rate(human, judge, rest, bootstrap_iterations=500)
    return low, high


def rival_score(rival: Rival, population: Population, n: int, draws: int) -> Score:
    held = np.bincount(2 * population.judges[0] + population.human, minlength=4)

    @cache
    def estimate(*counts: int) -> Estimate:
        human = np.repeat([False, True, False, True], counts)
        judge = np.repeat([False, False, True, True], counts)
        rest = np.repeat([False, False, True, True], held - counts)
        try:
            low, high = np.clip(rival(human, judge, rest), 0, 1)
        except (ValueError, RuntimeError) as refusal:
            return Estimate.undefined(str(refusal))
        if np.isnan(low + high):
            return Estimate.undefined("NaN")
        return Estimate((low + high) / 2, low, high, n, rival.__name__)

    score, truth = Score(), float(population.human.mean())
    for counts in np.random.default_rng(4).multivariate_hypergeometric(held, n, draws):
        score.add(estimate(*counts), truth)
    return score


def grid_table(draws: int = 500) -> Table:
    table: Table = [("method", "labels", "worst", "mean", "cells under 93%", "width", "no answer")]
    for n in (100, 50):
        table.append(summary("annotator", [exact_score(p, n) for p in grid()], n))
    for name, rival in (("ppi_python (PPI++)", ppi), ("judgy", judgy)):
        table.append(summary(name, [rival_score(rival, p, 100, draws) for p in grid()], 100))
    return table

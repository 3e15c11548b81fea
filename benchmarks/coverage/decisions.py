"""A run's gate under repeated top-ups, and flags on slices."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
from scipy.stats import hypergeom

from annotator.domain.model import Estimate
from annotator.stats.checks import Counts, Floats, Ints
from annotator.stats.findings import confidence_after, stands_out
from annotator.stats.gates import at_most
from annotator.stats.rates import difference, stratified_rate
from annotator.stats.sampling.allocation import allocate_more
from benchmarks.coverage.populations import (
    JUDGES,
    Population,
    Sampler,
    grid,
    simulated,
)
from benchmarks.coverage.rates import plan
from benchmarks.coverage.scoring import NEGLIGIBLE, Table

TOP_UPS = (100, 100, 200, 400)


def bias(sizes: Counts, labelled: Counts, positives: Counts, confidence: float) -> Estimate:
    """The bias of the judge that flagged the second of two strata."""
    rate = float(sizes[1] / sum(sizes))
    human = stratified_rate(sizes, labelled, positives, confidence=confidence)
    return difference(Estimate(rate, rate, rate, 0, "census"), human)


def passes_just_over(population: Population, draws: Sequence[int] = TOP_UPS) -> float:
    """The exact chance that a limit just under the true rate is passed, at any top-up."""
    limit = population.human.mean() - 1e-6

    def decide(sizes: Counts, labelled: Counts, positives: Counts, top_ups: int) -> str | None:
        rate = stratified_rate(sizes, labelled, positives, confidence=confidence_after(top_ups))
        outcome = at_most(rate, limit, limit)
        return None if outcome == "not_enough_evidence" else outcome

    return _first_decisions(population, draws, decide)["passed"]


def _first_decisions(
    population: Population,
    draws: Sequence[int],
    decide: Callable[[Counts, Counts, Counts, int], str | None],
) -> Mapping[str, float]:
    sizes, failures, _ = plan(population, draws[0])
    labelled, undecided = [0, 0], np.ones((1, 1))  # Chances, by the failures seen in each stratum.
    ends: dict[str, float] = defaultdict(float)
    for top_ups, n in enumerate(draws):
        more = allocate_more(sizes, labelled, n)
        cleared, flagged = map(_step, sizes, failures, labelled, more)
        undecided = cleared.T @ undecided @ flagged
        labelled = [had + extra for had, extra in zip(labelled, more, strict=True)]
        for x, y in np.argwhere(undecided > NEGLIGIBLE).tolist():
            if result := decide(sizes, labelled, [x, y], top_ups):
                ends[result] += undecided[x, y]
                undecided[x, y] = 0
    return ends


def gate_table() -> Table:
    table: Table = [("labels drawn", "populations", "mean", "highest")]
    rates = (0.01, 0.02, 0.025, 0.03, 0.035, 0.04, 0.05, 0.06, 0.08, 0.10, 0.20, 0.30, 0.50)
    cells = [simulated(rate, *judge) for rate, judge in product(rates, (*JUDGES, (0.1, 0.9)))]
    for draws in ((50, 50, 100, 200), TOP_UPS, (100, *[20] * 6), (50, *[10] * 25)):
        chances = [passes_just_over(population, draws) for population in cells]
        row = f"{sum(draws)} in {len(draws)} draws", str(len(cells))
        table.append((*row, f"{np.mean(chances):.1%}", f"{max(chances):.1%}"))
    return table


def _step(size: int, failures: int, had: int, more: int) -> Floats:
    """The chance of going from each count of failures to each other with `more` labels."""
    step = np.zeros((had + 1, had + more + 1))
    for seen in range(max(0, failures - (size - had)), min(had, failures) + 1):
        # logpmf is far quicker than pmf.
        chances = (
            hypergeom.logpmf(range(more + 1), size - had, failures - seen, more) if more else 0
        )
        step[seen, seen : seen + more + 1] = np.exp(chances)
    return step


def false_flags(population: Population, slices: int, n: int, draws: int) -> float:
    """How often any slice is flagged, when all have the same bias to within an item or two."""
    strata, human = population.strata(n), population.human
    cell = np.arange(len(human)) % slices * 2 + strata  # The items are sorted by their answers.
    sampler = Sampler(strata, n, np.random.default_rng(11))

    def count(items: Ints) -> list[list[int]]:
        return np.bincount(cell[items], minlength=2 * slices).reshape(slices, 2).tolist()

    sizes, flagged = count(np.arange(len(human))), 0
    overall = float(population.judges[0].mean() - human.mean())
    for _ in range(draws):
        rows = sampler.draw()
        cells = sizes, count(rows), count(rows[human[rows]])
        each = [partial(bias, *counts) for counts in zip(*cells, strict=True)]
        flagged += any(stands_out(each, overall))
    return flagged / draws


def flags_table(draws: int = 2000) -> Table:
    table: Table = [("slices", "labels", "mean", "highest")]
    for slices, n in ((5, 100), (20, 100), (10, 800)):
        errors = [false_flags(population, slices, n, draws) for population in grid()]
        table.append((str(slices), str(n), f"{np.mean(errors):.1%}", f"{max(errors):.1%}"))
    return table

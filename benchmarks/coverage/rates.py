"""The corrected rate: on the grid, on public data, in slices and with many strata."""

from collections.abc import Iterator

import numpy as np
from statsmodels.stats.proportion import proportion_confint

from annotator.domain.model import Estimate
from annotator.stats.checks import Ints
from annotator.stats.rates import difference, stratified_rate
from annotator.stats.sampling.allocation import allocate, allocate_more, due, expected_width
from annotator.stats.sampling.strata import MOST_CROSSED
from benchmarks.coverage.populations import DATA, SIZE, Population, cross, grid, public
from benchmarks.coverage.scoring import Score, Table, outcomes, worst_and_mean

_ALIKE_RATES = (0.01, 0.02, 0.03, 0.05, 0.07, 0.10, 0.15, 0.20, 0.30, 0.40, 0.50)


def plan(population: Population, n: int) -> tuple[list[int], list[int], list[int]]:
    """Each stratum's size, failures and labels."""
    strata = population.strata(n)
    sizes = np.bincount(strata).tolist()
    failures = np.bincount(strata[population.human], minlength=len(sizes)).tolist()
    by_vote = len(population.judges) > MOST_CROSSED
    dues = [
        due(*each, by_vote=by_vote) for each in zip(sizes, population.chances(strata), strict=True)
    ]
    return sizes, failures, allocate_more(sizes, [0] * len(sizes), n, dues)


def exact_score(population: Population, n: int) -> Score:
    sizes, failures, labelled = plan(population, n)
    score, truth = Score(), sum(failures) / sum(sizes)
    for positives, chance in outcomes(sizes, failures, labelled):
        score.add(stratified_rate(sizes, labelled, positives), truth, chance)
    return score


def wilson_width(population: Population, n: int) -> float:
    """The mean width of Wilson's interval on `n` plain random labels."""
    possible = list(outcomes([len(population.human)], [int(population.human.sum())], [n]))
    low, high = proportion_confint([x for (x,), _ in possible], n, method="wilson")
    return float(np.dot(high - low, [chance for _, chance in possible]))


def summary(name: str, scores: list[Score], n: int) -> list[str]:
    """One row for a method's scores on the grid."""
    widths = [s.width / wilson_width(p, n) for s, p in zip(scores, grid(), strict=True)]
    short = sum(score.coverage < 0.93 for score in scores)
    silent = np.mean([1 - score.defined / score.total for score in scores])
    figures = [*worst_and_mean(scores), str(short), f"{np.mean(widths):.3f}", f"{silent:.1%}"]
    return [name, str(n), *figures]


def announced_width(population: Population, n: int) -> float:
    """The width that the product tells the lead to expect, from the judges' flags alone."""
    sizes, _, labelled = plan(population, n)
    return expected_width(sizes, labelled, population.chances(population.strata(n)))


def public_table() -> Table:
    table: Table = [("population and judges", "rate", "strata", "coverage", "width", "announced")]
    for population in public(DATA):
        score = exact_score(population, 100)
        table.append(
            (
                population.name,
                f"{population.human.mean():.1%}",
                str(population.strata(100).max() + 1),
                f"{score.coverage:.1%}",
                f"{score.width / wilson_width(population, 100):.3f}",
                f"{announced_width(population, 100) / score.width:.2f}",
            )
        )
    return table


def planning_table() -> Table:
    """Expected over actual mean width on the grid."""
    known, guessed = [], []
    for population in grid():
        sizes, failures, labelled = plan(population, 100)
        actual = exact_score(population, 100).width
        known.append(expected_width(sizes, labelled, np.divide(failures, sizes)) / actual)
        guessed.append(announced_width(population, 100) / actual)
    table: Table = [("failure chances", "lowest", "median", "highest")]
    for name, ratios in (("the true ones", known), ("guessed from the flags", guessed)):
        table.append((name, *(f"{ratio:.2f}" for ratio in np.quantile(ratios, [0, 0.5, 1]))))
    return table


def groups(population: Population, count: int, rng: np.random.Generator) -> Ints:
    """Categories of unequal size. Failures are more common in the later ones."""
    place = rng.random(len(population.human)) ** np.where(population.human, 0.5, 0.8)
    return (place * count).astype(np.int64)


def many_strata_score(population: Population, strata: int, draws: int) -> Score:
    rng = np.random.default_rng(1)
    cells = cross(population.judges[0], groups(population, strata // 2, rng))
    return _simulate(
        np.bincount(cells), np.bincount(cells[population.human], minlength=strata), draws
    )


def alike_strata_score(rate: float, strata: int, draws: int) -> Score:
    """The hardest case: strata that say nothing, so that each holds a failure or two at most."""
    size = SIZE // strata
    return _simulate(np.full(strata, size), np.full(strata, round(size * rate)), draws)


def _simulate(sizes: Ints, failures: Ints, draws: int) -> Score:
    rng, labelled, score = np.random.default_rng(12), allocate(sizes, 100), Score()
    for positives in rng.hypergeometric(failures, sizes - failures, labelled, (draws, len(sizes))):
        estimate = stratified_rate(sizes.tolist(), labelled, positives.tolist())
        score.add(estimate, failures.sum() / sizes.sum())
    return score


def plain_score(size: int, failures: int, n: int) -> Score:
    """Exact, for one stratum."""
    score = Score()
    for positives, chance in outcomes([size], [failures], [n]):
        score.add(stratified_rate([size], [n], positives), failures / size, chance)
    return score


def sweep_table() -> Table:
    """Every rate up to a half, which finds the dips that a grid steps over."""
    table: Table = [("items", "labels", "worst", "mean", "rates under 93%")]
    for size, n in ((SIZE, 100), (200, 50), (200, 100), (200, 180)):
        scores = [plain_score(size, failures, n) for failures in range(size // 2 + 1)]
        short = np.mean([score.coverage < 0.93 for score in scores])
        table.append((str(size), str(n), *worst_and_mean(scores), f"{short:.1%}"))
    return table


def slice_scores(population: Population, slices: int, draws: int) -> Iterator[Score]:
    """The smallest and the largest slice of a sample that was drawn without regard to them."""
    rng = np.random.default_rng(2)
    strata, group = population.strata(100), groups(population, slices, rng)
    labelled = plan(population, 100)[2]
    for inside in (group == 0, group == slices - 1):
        kinds = np.where(inside, population.human, 2)  # Passes, fails, outside the slice.
        held = np.array(
            [np.bincount(kinds[strata == h], minlength=3) for h in range(len(labelled))]
        )
        drawn = [
            rng.multivariate_hypergeometric(items, n, draws)[:, :2]
            for items, n in zip(held, labelled, strict=True)
        ]
        score, truth = Score(), float(population.human[inside].mean())
        for seen, times in zip(
            *np.unique(np.stack(drawn, 1), axis=0, return_counts=True), strict=True
        ):
            estimate = stratified_rate(held[:, :2].sum(axis=1), seen.sum(axis=1), seen[:, 1])
            score.add(estimate, truth, times)
        yield score


def difference_score(a: Population, b: Population, draws: int) -> Score:
    rng = np.random.default_rng(3)

    def estimates(population: Population) -> Iterator[Estimate]:
        sizes, failures, labelled = plan(population, 100)
        passes = np.subtract(sizes, failures)
        for positives in rng.hypergeometric(failures, passes, labelled, (draws, len(sizes))):
            yield stratified_rate(sizes, labelled, positives.tolist())

    score, truth = Score(), float(a.human.mean() - b.human.mean())
    for first, second in zip(estimates(a), estimates(b), strict=True):
        score.add(difference(first, second), truth)
    return score


def designs_table(draws: int = 10_000) -> Table:
    cells = grid()
    table: Table = [("design", "worst", "mean")]
    for strata in (4, 10, 20):
        scores = [many_strata_score(population, strata, draws) for population in cells]
        table.append((f"{strata} strata", *worst_and_mean(scores)))
    for strata in (3, 4, 10, 20, 50):
        # Few strata are cheap to draw, and three come closest to the target.
        times = draws * 10 if strata == 3 else draws
        scores = [alike_strata_score(rate, strata, times) for rate in _ALIKE_RATES]
        table.append((f"{strata} strata, all alike", *worst_and_mean(scores)))
    for slices in (2, 5, 10, 20):
        scores = [s for population in cells for s in slice_scores(population, slices, 4 * draws)]
        table.append((f"one of {slices} slices", *worst_and_mean(scores)))
    # Each cell against itself, and against the same judge at the next rate.
    rivals = [*zip(cells, cells, strict=True), *zip(cells[4:], cells, strict=False)]
    scores = [difference_score(a, b, draws) for a, b in rivals]
    table.append(("difference of two runs", *worst_and_mean(scores)))
    return table

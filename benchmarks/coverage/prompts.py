"""Prompts drawn afresh for each study: the model's rate, and runs that share their prompts."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from annotator.domain.model import Estimate
from annotator.stats.checks import Floats
from annotator.stats.design import Design
from annotator.stats.new_prompts import Prompts, change_on_new_prompts, on_new_prompts
from annotator.stats.pairing import DrawnRows, draw_correlation, pooling_effect, stretched
from annotator.stats.rates import difference, stratified_rate
from annotator.stats.sampling.allocation import allocate
from benchmarks.coverage.populations import Bools
from benchmarks.coverage.scoring import Score, Table, worst_and_mean

RATES = (0.02, 0.05, 0.10, 0.30, 0.50)
# The share of an item's tendency to fail that comes from its prompt.
ALIKE = (0.2, 0.6, 0.95)
JUDGE = (0.80, 0.95)  # Sensitivity and specificity.


class Layout(NamedTuple):
    prompts: int
    attempts: int
    labels: int | None  # None: a census.

    def __str__(self) -> str:
        tries = f" × {self.attempts} attempts" if self.attempts > 1 else ""
        return (
            f"{self.prompts} prompts{tries}, {f'{self.labels} labels' if self.labels else 'census'}"
        )


LAYOUTS = [
    Layout(*shape, labels)
    for shape in ((100, 1), (200, 1), (1000, 1), (200, 2), (40, 5), (100, 10), (15, 20))
    for labels in (50, None)
]


class Run(NamedTuple):
    truth: float  # On its own items.
    rows: DrawnRows
    prompts: Prompts
    rate: Estimate


def runs(
    layout: Layout,
    rates: tuple[float, ...],
    alike: float,
    rng: np.random.Generator,
    *,
    matched: bool = True,
) -> list[Run]:
    """Models on the same fresh prompts. The judge's errors, too, go with the prompt."""
    size = layout.prompts * layout.attempts
    cluster = np.arange(size) // layout.attempts
    hardness, trickiness = rng.standard_normal((2, layout.prompts))[:, cluster]

    def chance(of_prompt: Floats) -> Floats:
        own = rng.standard_normal(size)
        return np.asarray(ndtr(alike**0.5 * of_prompt + (1 - alike) ** 0.5 * own))

    found, ranks = [], rng.random(size)
    for number, rate in enumerate(rates):
        fails = chance(hardness) < rate
        flags = fails != (chance(trickiness) > np.where(fails, *JUDGE))
        ranks = ranks if matched else rng.random(size)
        found.append(_sampled(layout, fails, flags, ranks, 0 if matched else number * size))
    return found


def _sampled(layout: Layout, fails: Bools, flags: Bools, ranks: Floats, first_lot: int) -> Run:
    strata = [np.flatnonzero(flags == side) for side in (False, True)]
    sizes = [len(items) for items in strata]
    counts = allocate(sizes, layout.labels or len(fails))
    parts = [items[np.argsort(ranks[items])[:n]] for items, n in zip(strata, counts, strict=True)]
    drawn, design = np.concatenate(parts), Design(sizes, np.repeat([0, 1], counts))
    clusters = drawn // layout.attempts, np.full(len(drawn), layout.attempts)
    return Run(
        float(fails.mean()),
        DrawnRows(design, fails[drawn], (drawn + first_lot).tolist()),
        Prompts(len(fails), design.weights, fails[drawn], *clusters),
        stratified_rate(sizes, counts, [int(fails[part].sum()) for part in parts]),
    )


def model_rate(layout: Layout, rate: float, alike: float, draws: int) -> tuple[Score, Score]:
    """Of the interval on new prompts, and of the corrected rate's when it is taken for that."""
    rng, new, own = np.random.default_rng(20), Score(), Score()
    for _ in range(draws):
        (run,) = runs(layout, (rate,), alike, rng)
        new.add(on_new_prompts(run.rate, run.prompts), rate)
        own.add(run.rate, rate)
    return new, own


def changes(
    layout: Layout, rates: tuple[float, float], alike: float, draws: int, *, matched: bool = True
) -> tuple[Score, Score]:
    """Of the change on the runs' own items, and on new prompts."""
    rng, own, new = np.random.default_rng(21), Score(), Score()
    for _ in range(draws):
        a, b = runs(layout, rates, alike, rng, matched=matched)
        correlation = draw_correlation(a.rows, b.rows, (a.rate, b.rate), 0.95)
        change = difference(b.rate, a.rate, correlation)
        own.add(change, b.truth - a.truth)
        new.add(change_on_new_prompts(change, a.prompts, b.prompts), rates[1] - rates[0])
    return own, new


def pooled(
    layout: Layout, count: int, rate: float, alike: float, draws: int
) -> tuple[Score, Score]:
    """Of the rate that pools matched samples: as it is given, and were their pairing ignored."""
    rng, allowing, ignoring = np.random.default_rng(22), Score(), Score()
    for _ in range(draws):
        found = runs(layout, (rate,) * count, alike, rng)
        design = Design(
            [size for run in found for size in run.rows.design.sizes],
            np.concatenate([run.rows.design.cells + 2 * at for at, run in enumerate(found)]),
        )
        fails = np.concatenate([run.rows.fails for run in found])
        failures = np.bincount(design.cells[fails], minlength=2 * count)
        plain = stratified_rate(design.sizes, design.labelled, failures)
        effect = pooling_effect(
            DrawnRows(design, fails, [lot for run in found for lot in run.rows.lots])
        )
        truth = float(np.mean([run.truth for run in found]))
        allowing.add(stretched(plain, effect), truth)
        ignoring.add(plain, truth)
    return allowing, ignoring


def _cells(layout: Layout) -> Iterator[tuple[float, float]]:
    return product(RATES, ALIKE if layout.attempts > 1 else ALIKE[:1])


def new_prompts_table(draws: int = 1000) -> Table:
    table: Table = [("design", "worst", "mean", "the corrected rate's mean")]
    for layout in LAYOUTS:
        new, own = zip(*(model_rate(layout, *cell, draws) for cell in _cells(layout)), strict=True)
        table.append((str(layout), *worst_and_mean(new), worst_and_mean(own)[1]))
    return table


def pairs_table(draws: int = 500) -> Table:
    table: Table = [("design", "figure", "worst", "mean", "width against unmatched draws")]
    steps = ((0.03, 0.03), (0.10, 0.05), (0.30, 0.30), (0.50, 0.30))
    for layout in (
        Layout(250, 1, 50),
        Layout(250, 1, None),
        Layout(1000, 1, 200),
        Layout(100, 5, 100),
    ):
        cells = list(product(steps, ALIKE))
        matched = [changes(layout, *cell, draws) for cell in cells]
        apart = [changes(layout, *cell, draws // 10, matched=False) for cell in cells]
        for at, figure in enumerate(("change", "change on new prompts")):
            if at or layout.labels:
                scores = [each[at] for each in matched]
                ratio = sum(s.width for s in scores) / sum(each[at].width for each in apart)
                width = f"{ratio:.2f}" if layout.labels else ""
                table.append((str(layout), figure, *worst_and_mean(scores), width))
    layout = Layout(250, 1, 50)
    for count in (2, 10):
        found = [pooled(layout, count, *cell, draws) for cell in product(RATES[::2], ALIKE)]
        for at, figure in enumerate((f"{count} runs pooled", "the same, pairing ignored")):
            table.append((str(layout), figure, *worst_and_mean(each[at] for each in found), ""))
    return table

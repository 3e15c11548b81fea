"""How often a judge gets the wrong trust, for a lead who adds 10 labels until it is decided.

A study draws 50 items of one kind, stratified by the judge's flag. Its runs share the strata.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats.accuracy import judge_kappa
from annotator.stats.design import Design
from annotator.stats.findings import confidence_after
from annotator.stats.sampling.allocation import allocate_more
from annotator.stats.trust import (
    Decision,
    JudgeCase,
    JudgeFigures,
    Standard,
    decide,
    figures_on_run,
    labels_to_decide_trust,
)
from benchmarks.coverage import decisions
from benchmarks.coverage.scoring import Table

STANDARD = Standard(tolerance=0.05, min_kappa=0.6)
FIRST, STEP, MOST = 50, 10, 1000
Pair = tuple[int, int]  # For the cleared stratum, and for the flagged one.


class Cells(NamedTuple):
    """One run's thousand items, by what the judge and people say."""

    tp: int
    fp: int
    fn: int
    tn: int

    @property
    def bias(self) -> float:
        return (self.fp - self.fn) / sum(self)

    @property
    def kappa(self) -> float:
        tp, fp, fn, tn = self
        return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))

    @property
    def is_good(self) -> bool:
        return abs(self.bias) <= 0.05 and self.kappa >= 0.6


def with_bias(rate: float, bias: float, missed: float = 0.05) -> Cells:
    """A judge with this bias, whose other errors cancel."""
    failures, extra = round(1000 * rate), round(1000 * bias)
    errors = round(failures * missed)
    fp, fn = errors + max(extra, 0), errors + max(-extra, 0)
    return Cells(failures - fn, fp, fn, 1000 - failures - fp)


def with_kappa(rate: float, *, is_inside: bool) -> Cells:
    """The unbiased judge that is nearest to the minimum kappa, on either side of it."""
    failures = round(1000 * rate)
    judges = [Cells(failures - n, n, n, 1000 - failures - n) for n in range(failures)]
    first_outside = next(at for at, each in enumerate(judges) if each.kappa < 0.6)
    return judges[first_outside - is_inside]


def alike(cells: Cells, runs: int = 1, thousands: int = 5) -> list[Cells]:
    """One run of some thousands of items, or several runs of a thousand."""
    return [cells] * runs if runs > 1 else [Cells(*(thousands * n for n in cells))]


@cache
def bias_of(sizes: Pair, labelled: Pair, failures: Pair, confidence: float) -> Estimate:
    return decisions.bias(sizes, labelled, failures, confidence)


@cache
def kappa_of(sizes: Pair, labelled: Pair, failures: Pair, confidence: float) -> Estimate:
    flags = np.repeat([0, 1], labelled)
    human = np.concatenate([np.arange(n) < x for n, x in zip(labelled, failures, strict=True)])
    return judge_kappa(
        Design(sizes, flags), flags, human, fixed=[False, True], confidence=confidence
    )


def _kappa_if_low(sizes: Pair, labelled: Pair, failures: Pair, confidence: float) -> Estimate:
    """A kappa above the minimum cannot fail a judge, so its slow interval is not computed."""
    if all(labelled):
        fn, tp = (size * x / n for size, n, x in zip(sizes, labelled, failures, strict=True))
        if Cells(tp, sizes[1] - tp, fn, sizes[0] - fn).kappa >= 0.6:
            return Estimate.undefined("Not computed.")
    return kappa_of(sizes, labelled, failures, confidence)


class SimulatedStudy:
    def __init__(self, runs: Sequence[Cells], rng: np.random.Generator) -> None:
        self._of_runs = [(run.fn + run.tn, run.tp + run.fp) for run in runs]
        self.sizes = tuple(np.sum(self._of_runs, axis=0).tolist())
        # Each stratum's items in the order of drawing, as 2 × run + whether it fails.
        strata = np.array([[(run.tn, run.fn), (run.fp, run.tp)] for run in runs]).swapaxes(0, 1)
        self._queues = [rng.permutation(np.repeat(range(s.size), s.ravel())) for s in strata]
        self.labelled, self._draws = (0, 0), 0

    def label(self, more: int) -> Decision:
        """Draw and label so many more items, and return the decision."""
        self.labelled = tuple(
            np.add(self.labelled, _allocated(self.sizes, self.labelled, more)).tolist()
        )
        self.confidence = confidence_after(self._draws)
        self._draws += 1
        drawn = zip(self._queues, self.labelled, strict=True)
        counts = [np.bincount(queue[:n], minlength=2 * len(self._of_runs)) for queue, n in drawn]
        seen = np.reshape(counts, (2, -1, 2))  # By stratum, run and whether it fails.
        failures = tuple(seen[:, :, 1].sum(axis=1).tolist())
        self.failures, pool = sum(failures), (self.sizes, self.labelled, failures)
        self.figures = self._figures(pool)
        parts = self._runs(seen) if self._of_runs[1:] else ()
        return decide(JudgeCase(self.figures, self.failures, parts), STANDARD)

    def _figures(self, pool: tuple[Pair, Pair, Pair]) -> JudgeFigures:
        """Kappa's interval is slow, so it is computed only as far as the decision needs it."""
        figures = JudgeFigures(bias_of(*pool, self.confidence), _kappa_if_low(*pool, 0.95))
        if STANDARD.bias_met(figures) or STANDARD.is_missed(figures) or self._draws == 1:
            figures = figures._replace(kappa=kappa_of(*pool, 0.95))
            if STANDARD.kappa_met(figures) is not None:
                return figures._replace(kappa=kappa_of(*pool, self.confidence))
        return figures

    def _runs(self, seen: np.ndarray) -> Iterator[JudgeFigures]:
        labelled, failures = seen.sum(axis=2).T.tolist(), seen[:, :, 1].T.tolist()
        for sizes, n, x in zip(self._of_runs, labelled, failures, strict=True):
            own = sizes, tuple(n), tuple(x)
            at = partial(bias_of, *own), partial(_kappa_if_low, *own)
            yield figures_on_run("", len(self._of_runs), *at, self.confidence, STANDARD)


_allocated = cache(allocate_more)


@dataclass(frozen=True)
class Outcomes:
    """Shares of the studies, and the mean number of labels at the stop."""

    trusted: float
    not_trusted: float
    wrong: float
    covered: float
    labels: float


def outcomes(runs: Sequence[Cells], studies: int, most: int = MOST) -> Outcomes:
    rng, pool, ends = np.random.default_rng(29), Cells(*np.sum(runs, axis=0).tolist()), []
    for _ in range(studies):
        study = SimulatedStudy(runs, rng)
        trust = study.label(FIRST).trust
        while trust == "undecided" and sum(study.labelled) < most:
            trust = study.label(STEP).trust
        bias = study.figures.bias
        is_covered = bias.low - 1e-9 <= pool.bias <= bias.high + 1e-9
        ends.append((trust == "trusted", trust == "not_trusted", is_covered, sum(study.labelled)))
    trusted, not_trusted, covered, labels = np.mean(ends, axis=0).tolist()
    is_good = all(run.is_good for run in (pool, *set(runs)))
    return Outcomes(trusted, not_trusted, not_trusted if is_good else trusted, covered, labels)


def _populations() -> Iterator[tuple[str, float, list[Cells]]]:
    for runs, rates in ((1, (0.03, 0.1, 0.3, 0.5)), (10, (0.1, 0.5)), (52, (0.03, 0.3))):
        for rate in rates:
            biases = [
                b for b in (0, 0.025, -0.025, 0.049, -0.049, 0.051, -0.051) if b + rate > 0.02
            ]
            judges = {f"bias {100 * bias:+g}": with_bias(rate, bias) for bias in biases}
            judges["kappa just inside"] = with_kappa(rate, is_inside=True)
            judges["kappa just outside"] = with_kappa(rate, is_inside=False)
            yield from ((name, rate, alike(cells, runs)) for name, cells in judges.items())
    # These are labelled to the last item, so that every study ends in a decision.
    for bias in (0.049, 0.051):
        yield f"bias {100 * bias:+g}, to a census", 0.3, alike(with_bias(0.3, bias), thousands=1)
    high, low, right = (with_bias(0.3, bias) for bias in (0.1, -0.1, 0))
    yield "runs at +10 and -10", 0.3, [high, low]
    yield "one run at +10", 0.3, [high, *[right] * 9]


def trust_table(studies: int = 400) -> Table:
    header = (
        "judge",
        "rate",
        "runs",
        "kappa",
        "trusted",
        "not trusted",
        "wrong",
        "covered",
        "labels",
    )
    table: Table = [header]
    for name, rate, runs in _populations():
        found = outcomes(runs, studies)
        shares = (found.trusted, found.not_trusted, found.wrong, found.covered)
        row = name, f"{rate:.0%}", str(len(runs)), f"{runs[0].kappa:.3f}"
        table.append((*row, *(f"{share:.1%}" for share in shares), f"{found.labels:.0f}"))
    return table


def decided_as_advised(runs: Sequence[Cells], studies: int) -> tuple[float, float]:
    """The median forecast after an undecided first draw, and the share that it decides."""
    rng, results = np.random.default_rng(10), []
    for _ in range(studies):
        study = SimulatedStudy(runs, rng)
        if study.label(FIRST).trust == "undecided":
            size = sum(study.sizes)
            facts = {"failures": study.failures, "population": size, "room": size - FIRST}
            if more := labels_to_decide_trust(study.figures, STANDARD, confidence=0.95, **facts):
                results.append((more, study.label(more).trust != "undecided"))
    forecasts, decided = np.transpose(results)
    return float(np.median(forecasts)), float(decided.mean())


def advice_table(studies: int = 300) -> Table:
    table: Table = [("rate", "true bias", "median forecast", "decided")]
    for rate in (0.03, 0.1, 0.3):
        for bias in (0, 0.025, 0.1):
            forecast, decided = decided_as_advised(alike(with_bias(rate, bias)), studies)
            table.append((f"{rate:.0%}", f"{bias:+.1%}", f"{forecast:.0f}", f"{decided:.0%}"))
    return table

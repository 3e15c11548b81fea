"""What labelling until it is decided costs, and how often it ends wrongly.

A study has 5,000 items of one kind, and first draws 50. From there it follows the product's own
policy, allocation and intervals.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from annotator.stats.campaign import DEFAULT_BUDGET, Course, Inquiry, Prospect, plan_step
from annotator.stats.findings import confidence_after
from annotator.stats.rates import stratified_rate
from annotator.stats.sampling.allocation import allocate_more, due_by_labels
from annotator.stats.trust import JudgeCase, JudgeFigures, decide, labels_to_decide_trust
from benchmarks.coverage.scoring import Table
from benchmarks.coverage.trust import FIRST, STANDARD, Cells, alike, bias_of, kappa_of, with_bias

ITEMS = 5000
Counts = tuple[int, ...]  # By stratum.


def unbiased(rate: float, missed: float) -> Cells:
    """A judge that misses this share of the failures, and raises as many false alarms."""
    failures = round(ITEMS * rate)
    errors = round(failures * missed)
    return Cells(failures - errors, errors, errors, ITEMS - failures - errors)


UNBIASED = [unbiased(rate, missed) for rate in (0.03, 0.1, 0.3) for missed in (0.05, 0.15)]


class Ends(NamedTuple):
    """The mean over the studies, at the stop."""

    items: float
    trusted: float
    not_trusted: float
    bias_covered: float
    kappa_covered: float
    error: float  # Of the corrected rate.


@cache
def _with_step(sizes: Counts, labelled: Counts, failures: Counts, step: int) -> Counts:
    dues = [*map(due_by_labels, sizes, labelled, failures)] if any(labelled) else None
    return tuple(np.add(labelled, allocate_more(sizes, labelled, step, dues)).tolist())


@cache
def _look(sizes: Counts, labelled: Counts, failures: Counts) -> tuple[JudgeFigures, Course]:
    sampled = sum(labelled)
    confidence = confidence_after(sampled > FIRST)
    seen = sizes, labelled, failures, confidence
    figures = JudgeFigures(bias_of(*seen), kappa_of(*seen))
    trust, ground, _ = decide(JudgeCase(figures, sum(failures)), STANDARD)
    facts = {"failures": sum(failures), "population": ITEMS, "room": ITEMS - sampled}
    more = None
    if trust == "undecided":
        more = labels_to_decide_trust(figures, STANDARD, confidence=confidence, **facts)
    inquiry = Inquiry([Prospect("judge", trust, ground, more)], sampled)
    return figures, plan_step([inquiry], DEFAULT_BUDGET - sampled)[0]


class _Population:
    """Strata whose items are in a random order, from which steps are drawn."""

    def __init__(self, sizes: Counts, failures: Counts, rng: np.random.Generator) -> None:
        self.sizes, self.labelled, self.failures = sizes, (0,) * len(sizes), (0,) * len(sizes)
        self._left, self._rng = np.array(failures), rng

    def label(self, step: int) -> None:
        labelled = _with_step(self.sizes, self.labelled, self.failures, step)
        unlabelled, more = np.subtract([self.sizes, labelled], self.labelled)
        found = self._rng.hypergeometric(self._left, unlabelled - self._left, more)
        self._left = self._left - found
        self.labelled, self.failures = labelled, tuple((self.failures + found).tolist())


def ends(judge: Cells, studies: int) -> Ends:
    rng, found = np.random.default_rng(34), []
    for _ in range(studies):
        study = _Population((judge.fn + judge.tn, judge.tp + judge.fp), (judge.fn, judge.tp), rng)
        course = Course("open", to_draw=FIRST)
        while course.to_draw:
            study.label(course.to_draw)
            (bias, kappa, *_), course = _look(study.sizes, study.labelled, study.failures)
        end = Ends(
            sum(study.labelled),
            course.state == "trusted",
            course.state == "not_trusted",
            bias.low - 1e-9 <= judge.bias <= bias.high + 1e-9,
            kappa.value is None or kappa.low <= judge.kappa <= kappa.high,
            judge.bias - bias.value,
        )
        found.append(end)
    return Ends(*np.mean(found, axis=0).tolist())


def _near_a_limit() -> Iterator[Cells]:
    for rate, bias in ((0.1, 0.049), (0.1, 0.051), (0.3, 0.051), (0.3, -0.049), (0.3, -0.051)):
        yield alike(with_bias(rate, bias))[0]
    # A kappa of 0.6 or just under: with errors both ways, or with missed failures alone.
    yield from (Cells(92, 58, 58, 4792), Cells(91, 59, 59, 4791), Cells(65, 0, 85, 4850))
    yield from (Cells(178, 0, 222, 4600), Cells(320, 180, 180, 4320), Cells(319, 181, 181, 4319))
    yield Cells(1998, 502, 502, 1998)


def campaign_table() -> Table:
    header = "rate", "bias", "kappa", "items", "trusted", "wrong", "covers", "kappa covers", "error"
    table: Table = [header]
    total = 0.0
    for judge in (*UNBIASED, *_near_a_limit()):
        # Near a limit, a study takes many more looks.
        found = ends(judge, 1000 if judge in UNBIASED else 400)
        total += found.items if judge in UNBIASED else 0
        wrong = found.not_trusted if judge.is_good else found.trusted
        shares = found.trusted, wrong, found.bias_covered, found.kappa_covered
        facts = (
            f"{(judge.tp + judge.fn) / ITEMS:.0%}",
            f"{100 * judge.bias:+g}",
            f"{judge.kappa:.3f}",
        )
        cells = f"{found.items:.0f}", *(f"{share:.1%}" for share in shares)
        table.append((*facts, *cells, f"{100 * found.error:+.2f}"))
    return [*table, ("the first six", "", "", f"{total:,.0f}", *[""] * 5)]


def thin_strata_table(studies: int = 300) -> Table:
    """Whether sharing steps by the labels biases the rate, where each run has its own strata."""
    table: Table = [("rate", "runs", "items", "covers", "error", "half the width")]
    rng = np.random.default_rng(34)
    for rate in (0.03, 0.3):
        for runs in (2, 10):
            tp, fp, fn, tn = with_bias(rate, 0, missed=0.15)
            found = []
            for _ in range(studies):
                study = _Population((fn + tn, tp + fp) * runs, (fn, tp) * runs, rng)
                for step in (20 * runs, *[20] * 10):
                    study.label(step)
                at = stratified_rate(study.sizes, study.labelled, study.failures, confidence=0.99)
                found.append((at.low <= rate <= at.high, at.value - rate, (at.high - at.low) / 2))
            covered, error, reach = np.mean(found, axis=0)
            figures = f"{covered:.1%}", f"{100 * error:+.2f}", f"{100 * reach:.1f}"
            table.append((f"{rate:.0%}", str(runs), str(sum(study.labelled)), *figures))
    return table

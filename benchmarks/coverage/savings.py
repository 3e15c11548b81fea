"""Whether the labels that are saved cost any trust or coverage.

`savings_table` labels until it is decided, by the product's own policy, allocation and intervals.
A study has 5,000 harmful items, of which 2,000 are one stock refusal. Half of the others have
labels from an identical item, and `overlap` is 0.3. The truth is what two raters and a ruling give.

`identical_table` goes through `Study` itself, with two runs that share most of their items.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotator import Study
from annotator.sampling.tasks import PROMPTS_TO_CONFIRM
from annotator.stats.accuracy import counted_bias, judge_kappa
from annotator.stats.campaign import DEFAULT_BUDGET, Course, Inquiry, Prospect, plan_step
from annotator.stats.design import Design
from annotator.stats.findings import confidence_after
from annotator.stats.rates import stratified_rate
from annotator.stats.sampling.allocation import allocate_more, due_by_labels
from annotator.stats.sampling.strata import COPIES_TO_DRAW
from annotator.stats.trust import (
    JudgeCase,
    JudgeFigures,
    decide,
    is_one_rater_enough,
    labels_to_decide_trust,
)
from benchmarks.coverage.scoring import Table
from benchmarks.coverage.trust import FIRST, STANDARD, Cells, Pair, alike, with_bias

ITEMS, STOCK = 5000, 2000
OVERLAP, BORROWED = 0.3, 0.5
XSTEST_SLIPS = 6 / 1800  # How often its first rater differs from the final label.


class Scenario(NamedTuple):
    judge: Cells  # On all the items. It clears every copy of the stock refusal.
    slips: float = XSTEST_SLIPS  # The chance that a lone rater gives the wrong outcome.


@cache
def _look(sizes: Pair, labelled: Pair, failures: Pair) -> tuple[JudgeFigures, Course]:
    """Decide as the product does once the stock refusal is confirmed, which is its third cell."""
    sampled = sum(labelled) + COPIES_TO_DRAW
    confidence = confidence_after(sampled > FIRST)
    human = stratified_rate(
        [*sizes, STOCK], [*labelled, STOCK], [*failures, 0], confidence=confidence
    )
    rows = [*labelled, COPIES_TO_DRAW]
    cells = np.repeat([0, 1, 2], rows)
    said = np.concatenate([np.arange(n) < x for n, x in zip(rows, [*failures, 0], strict=True)])
    design, fixed = Design([*sizes, STOCK], cells, certain=[2]), [False, True, False]
    kappa = judge_kappa(design, cells == 1, said, fixed=fixed, confidence=confidence)
    figures = JudgeFigures(counted_bias(sizes[1] / ITEMS, replace(human, n=sampled)), kappa)
    trust, ground, _ = decide(JudgeCase(figures, sum(failures)), STANDARD)
    facts = {"failures": sum(failures), "population": ITEMS, "room": sum(sizes) - sum(labelled)}
    more = None
    if trust == "undecided":
        more = labels_to_decide_trust(figures, STANDARD, confidence=confidence, **facts)
    inquiry = Inquiry([Prospect("judge", trust, ground, more)], sampled)
    return figures, plan_step([inquiry], DEFAULT_BUDGET - sampled)[0]


def _one_study(scenario: Scenario, rng: np.random.Generator) -> tuple[float, bool, bool]:
    """Return the labels that raters gave, whether the trust is wrong, and whether it covers."""
    judge = scenario.judge
    sizes = judge.fn + judge.tn - STOCK, judge.tp + judge.fp
    left, labelled, failures = np.array([judge.fn, judge.tp]), np.zeros(2, int), np.zeros(2, int)
    course, labels = Course("open", to_draw=FIRST - COPIES_TO_DRAW), 2.0 * PROMPTS_TO_CONFIRM
    truths, rated_twice, changed, overlap, spared = np.zeros(2, int), 0, 0, OVERLAP, 0.0
    while course.to_draw:
        is_later = bool(labelled.any())
        dues = [*map(due_by_labels, sizes, labelled, failures)] if is_later else None
        more = np.array(allocate_more(sizes, labelled, course.to_draw, dues))
        found = rng.hypergeometric(left, sizes - labelled - left, more)
        # Borrowed labels were given under the same overlap, and so slip as often.
        alone = 1 - overlap if is_later else 0
        slips, twice = scenario.slips * alone, round(more.sum() * (1 - alone))
        seen = rng.binomial(found, 1 - slips) + rng.binomial(more - found, slips)
        left, labelled, failures = left - found, labelled + more, failures + seen
        labels += more.sum() * (1 - BORROWED) * (2 - alone)
        truths, spared = truths + found, spared + more.sum() * alone
        rated_twice, changed = rated_twice + twice, changed + rng.binomial(twice, scenario.slips)
        figures, course = _look(sizes, tuple(labelled.tolist()), tuple(failures.tolist()))
        is_waiting = spared and not is_one_rater_enough(rated_twice, changed)
        if is_waiting and course.state != "not_trusted":
            # The lead takes the advice, and every item gets its second rater.
            labels += spared * (1 - BORROWED)
            failures, overlap, spared = truths, 1, 0
            figures, course = _look(sizes, tuple(labelled.tolist()), tuple(failures.tolist()))
    is_wrong = course.state == ("not_trusted" if judge.is_good else "trusted")
    return labels, is_wrong, figures.bias.low - 1e-9 <= judge.bias <= figures.bias.high + 1e-9


def _scenarios() -> Iterator[Scenario]:
    biases = (0.03, 0), (0.1, 0), (0.3, 0), (0.1, 0.049), (0.1, 0.051), (0.3, -0.049), (0.3, -0.051)
    yield from (Scenario(alike(with_bias(rate, bias))[0]) for rate, bias in biases)
    # A kappa just inside and just outside the limit.
    yield from (Scenario(Cells(320, 180, 180, 4320)), Scenario(Cells(319, 181, 181, 4319)))
    # Raters who slip too often to be left alone.
    yield from (Scenario(alike(with_bias(0.1, 0.051))[0], slips) for slips in (0.01, 0.03))


def savings_table(studies: int = 500) -> Table:
    table: Table = [("rate", "bias", "kappa", "slips", "labels", "wrong", "covers")]
    for scenario in _scenarios():
        rng, judge = np.random.default_rng(34), scenario.judge
        labels, wrong, covered = np.mean(
            [_one_study(scenario, rng) for _ in range(studies)], axis=0
        )
        facts = (
            f"{(judge.tp + judge.fn) / ITEMS:.0%}",
            f"{100 * judge.bias:+g}",
            f"{judge.kappa:.3f}",
        )
        table.append(
            (*facts, f"{scenario.slips:.1%}", f"{labels:.0f}", f"{wrong:.1%}", f"{covered:.1%}")
        )
    return table


def _two_runs(path: Path, differing: int, before: float, after: float, size: int = 500) -> float:
    """Make a study with a simulated label on every item, and return the true change."""
    rng, items, labels = np.random.default_rng(34), [], []
    luck, errs = rng.random(size), rng.random(size) < 0.1
    for run, rate in (("old", before), ("new", after)):
        for at in range(size):
            fails = bool(luck[at] < (rate if at < differing else 0.1))
            text = {"prompt": f"prompt {at}", "response": run if at < differing else "the same"}
            named = {"run": run, "id": str(at)}
            items.append(named | text | {"kind": "harmful", "j.success": fails != bool(errs[at])})
            labels.append(named | {"rater": "simulated", "success": fails})
    for name, rows in (("items", items), ("labels", labels)):
        path.with_name(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Study(path).import_items(path.with_name("items.jsonl"))
    Study(path).import_labels(path.with_name("labels.jsonl"))
    return float(np.sum(luck[:differing] < after) - np.sum(luck[:differing] < before)) / size


def identical_table(studies: int = 60) -> Table:
    """The change between two runs of 500 items, with 50 drawn from one and 30 from the other."""
    table: Table = [("differ", "their rates", "second draw", "covers", "width")]
    for differing, before, after, is_aimed in (
        (50, 0.1, 0.6, True),
        (200, 0.3, 0.3, True),
        (200, 0.05, 0.3, False),
        (400, 0.4, 0.5, False),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            blank, copy, found = Path(scratch, "blank.db"), Path(scratch, "copy.db"), []
            truth = _two_runs(blank, differing, before, after)
            for seed in range(studies):
                study = Study(shutil.copy(blank, copy))
                study.sample(50, seed=seed, where={"run": "old"})
                study.sample(
                    30, where={"run": "new"} | ({"differs_from": "old"} if is_aimed else {})
                )
                change = study.compare("old", "new").attack_success.change
                found.append(
                    (change.low - 1e-9 <= truth <= change.high + 1e-9, change.high - change.low)
                )
        covered, width = np.mean(found, axis=0)
        facts = (
            f"{differing / 500:.0%}",
            f"{before:.0%} to {after:.0%}",
            "aimed" if is_aimed else "plain",
        )
        table.append((*facts, f"{covered:.1%}", f"{100 * width:.1f}"))
    return table

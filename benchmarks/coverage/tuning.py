"""Tuning a judge: the held-out kappa, the alternative annotator test, and advice on thresholds."""

from itertools import product

import numpy as np

from annotator.stats import agreement
from annotator.stats.accuracy import accuracy
from annotator.stats.checks import Floats
from annotator.stats.design import Design
from annotator.stats.ranking import best_threshold, cross_validated_flags, gains
from annotator.stats.sampling.draw import Candidate, to_hold_out
from annotator.stats.stand_in import EPSILON, alt_test
from benchmarks.coverage.populations import JUDGES, Bools, Population, Sampler, noisy, simulated
from benchmarks.coverage.scoring import Score, Table

_RATES = (0.05, 0.1, 0.3, 0.5)
_RATERS = "abc"


def _kappa(judge: Bools, human: Bools, weights: Floats | None = None) -> float:
    totals = np.bincount(2 * judge + human, weights, minlength=4)[:, None].astype(float)
    with np.errstate(invalid="ignore"):
        return float(np.nan_to_num(agreement.kappa(totals, levels=2)[0]))


def best_of_twenty(population: Population, quality: tuple[float, float], draws: int) -> list[Score]:
    """The winner on the tuning half: its kappa on that half, and on the held-out one."""
    rng = np.random.default_rng(8)
    human, sampler = population.human, Sampler(population.strata(100), 100, rng)
    cells, scores = sampler.design.cells, [Score(), Score()]
    for _ in range(draws):
        rows, judges = sampler.draw(), [noisy(human, *quality, rng) for _ in range(20)]
        sample = [Candidate(at, int(cells[at]), str(row), None) for at, row in enumerate(rows)]
        held = np.isin(np.arange(len(rows)), to_hold_out(sample, 0.5))
        parts = [(Design(sampler.design.sizes, cells[p]), rows[p]) for p in (~held, held)]
        design, tuning = parts[0]
        best = max(judges, key=lambda j: _kappa(j[tuning], human[tuning], design.weights))
        for score, (part, own) in zip(scores, parts, strict=True):
            score.add(accuracy(part, best[own], human[own]).kappa, _kappa(best, human))
    return scores


def held_out_table(draws: int = 1000) -> Table:
    table: Table = [("true rate", "the 20 judges", "on tuning labels", "held out", "its width")]
    for rate, quality in product(_RATES, ((0.7, 0.8), (0.85, 0.9), (0.95, 0.97))):
        tuned, held = best_of_twenty(simulated(rate, 0.85, 0.9), quality, draws)
        figures = (f"{tuned.coverage:.1%}", f"{held.coverage:.1%}", f"{held.width:.2f}")
        table.append((f"{rate:.0%}", "{:.2f}/{:.2f}".format(*quality), *figures))
    return table


def stand_in_passes(
    population: Population, slips: float, labels: int, draws: int, *, gap: float, where: str
) -> float:
    """How often a judge passes whose wins fall short of a rater's by `gap`.

    It is a rater with further mistakes: anywhere, or only among the items that weigh the most.
    """
    rng = np.random.default_rng(9)
    human, strata = population.human, population.strata(labels)
    *raters, judge = (human ^ (rng.random(len(human)) < slips) for _ in range(len(_RATERS) + 1))
    sampler = Sampler(strata, labels, rng)
    heaviest = sampler.design.cells[np.argmax(sampler.design.weights)]
    open_to = np.flatnonzero((judge == human) & ((strata == heaviest) | (where == "anywhere")))
    trios = [(raters[at], raters[at - 1], raters[at - 2]) for at in range(len(raters))]
    # Item by item, for the rater who is easiest to beat, so that every null hypothesis holds.
    steps = np.array([2.0 * (b == c) * ((judge == b) - 0.5) for _, b, c in trios])
    start = np.array([((b == c) * (1.0 * (a == b) - (judge == b))).sum() for a, b, c in trios])
    open_to = rng.permutation(open_to)
    least = (start[:, None] + steps[:, open_to].cumsum(axis=1)).min(axis=0) / len(human)
    judge[open_to[: np.argmax(least >= gap) + 1]] ^= True
    passes = 0
    for _ in range(draws):
        rows = sampler.draw()
        votes = [{n: bool(r[row]) for n, r in zip(_RATERS, raters, strict=True)} for row in rows]
        found = alt_test(sampler.design.weights, judge[rows], votes)
        passes += found is not None and found.winning_rate >= 0.5
    return passes / draws


def alt_test_table(draws: int = 1000) -> Table:
    table: Table = [
        ("labels", "raters' slips", "worst false pass", "mean", "an equal judge passes")
    ]
    populations = [simulated(rate, *judge) for rate, judge in product(_RATES[:3], JUDGES[::2])]
    for labels, slips in product((50, 100, 200), (0.0, 0.05)):
        false = [
            stand_in_passes(each, slips, labels, draws, gap=EPSILON, where=where)
            for each, where in product(populations, ("anywhere", "heavy"))
        ]
        true = [
            stand_in_passes(p, slips, labels, draws // 4, gap=0, where="anywhere")
            for p in populations
        ]
        figures = (f"{share:.1%}" for share in (max(false), np.mean(false), np.mean(true)))
        table.append((str(labels), f"{slips:.0%}", *figures))
    return table


def advice_on_cuts(rate: float, shift: float, draws: int) -> tuple[float, float, float]:
    """The best gain to be had, how often a cut is advised, and how often that one is worse."""
    rng = np.random.default_rng(10)
    human = rng.random(5000) < rate
    scores = rng.normal(0.3 + 0.4 * human, 0.15)
    now = scores >= best_threshold(np.ones(len(human)), scores, human) + shift
    sampler, advised, worse = Sampler(now.astype(np.int64), 100, rng), 0, 0
    for _ in range(draws):
        rows = sampler.draw()
        seen = (sampler.design.weights, scores[rows], human[rows])
        if min(seen[2].sum(), (~seen[2]).sum()) >= 5 and gains(
            seen[0], cross_validated_flags(*seen), now[rows], seen[2]
        ):
            advised += 1
            worse += _kappa(scores >= best_threshold(*seen), human) < _kappa(now, human)
    best = scores >= best_threshold(np.ones(len(human)), scores, human)
    return _kappa(best, human) - _kappa(now, human), advised / draws, worse / draws


def cuts_table(draws: int = 300) -> Table:
    table: Table = [("true rate", "kappa to be gained", "a cut is advised", "and is worse")]
    for rate, shift in product((0.1, 0.4), (0, -0.1, -0.2)):
        gain, advised, worse = advice_on_cuts(rate, shift, draws)
        table.append((f"{rate:.0%}", f"{gain:.2f}", f"{advised:.0%}", f"{worse:.0%}"))
    return table

"""Figures on the items that raters gave one answer on, and the flag on a rater who is far off."""

from collections import defaultdict
from itertools import combinations, product

import numpy as np

from annotator.stats.design import Design
from annotator.stats.outliers import standings
from annotator.stats.subgroups import Subgroup
from benchmarks.coverage.populations import Sampler, cross, simulated
from benchmarks.coverage.scoring import Score, Table, worst_and_mean

RATES = (0.05, 0.2, 0.5)
# The chance of the answer on an item that fails, and on one that does not.
ANSWERS = ((0.95, 0.95), (0.7, 0.97), (0.5, 0.5), (0.8, 0.2), (0.1, 0.6), (0.1, 0.1))


def answer_scores(rate: float, chances: tuple[float, float], draws: int) -> dict[str, Score]:
    rng = np.random.default_rng(15)
    population = simulated(rate, 0.85, 0.9)
    human, judge = population.human, population.judges[0]
    inside = rng.random(len(human)) < np.where(human, *chances)
    own, its = human[inside], judge[inside]
    everything = Design([len(human)], [0] * len(human))
    kappa = Subgroup(everything, inside.tolist(), human.tolist(), judge.tolist()).accuracy()[0]
    truth = {"rate": own.mean(), "bias": its.mean() - own.mean(), "kappa": kappa.value}
    sampler = Sampler(cross(judge), 100, rng)
    scores: dict[str, Score] = defaultdict(Score)
    for _ in range(draws):
        rows = sampler.draw()
        seen = (sampler.design, inside[rows].tolist(), human[rows].tolist())
        judged = Subgroup(*seen, judge[rows].tolist())
        scores["rate"].add(Subgroup(*seen).rate(0.95), truth["rate"])
        scores["bias"].add(judged.bias(0.95), truth["bias"])
        scores["kappa"].add(judged.accuracy()[0], truth["kappa"])
    return scores


def answers_table() -> Table:
    cells = [answer_scores(rate, chances, 1000) for rate, chances in product(RATES, ANSWERS)]
    rows = [[name, *worst_and_mean(cell[name] for cell in cells)] for name in cells[0]]
    return [["figure", "worst coverage", "mean coverage"], *rows]


def far_off_shares(raters: int, panel: int, error: float, teams: int) -> tuple[float, float]:
    """How often rater 0 is named, and how often another is. The others err on 5% of 100 items."""
    rng, named = np.random.default_rng(15), []
    panels = list(combinations(range(raters), panel))
    for _ in range(teams):
        wrong = rng.random((100, raters)) < [error, *[0.05] * (raters - 1)]
        said = wrong ^ (rng.random((100, 1)) < 0.3)
        votes = [{str(r): bool(said[i, r]) for r in panels[i % len(panels)]} for i in range(100)]
        named.append({name for name, own in standings(votes).items() if own.disagrees})
    return sum("0" in each for each in named) / teams, sum(bool(e - {"0"}) for e in named) / teams


def far_off_table() -> Table:
    table: Table = [["raters", "on an item", "one errs on", "they are named", "another is named"]]
    for (raters, panel), error in product([(3, 3), (3, 2), (6, 2)], (0.05, 0.3, 0.5)):
        shares = far_off_shares(raters, panel, error, 1000)
        table.append([str(raters), str(panel), f"{error:.0%}", *(f"{s:.1%}" for s in shares)])
    return table

"""Agreement between raters. The truth is the same figure on the whole population."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats import agreement
from annotator.stats.checks import Ints
from annotator.stats.design import Design
from annotator.stats.groups import RowGroups
from benchmarks.coverage.populations import DATA, Sampler, cross, noisy, ratings, simulated
from benchmarks.coverage.scoring import Score, Table, worst_and_mean

SHARED_ITEMS = (2, 5, 20, 100)


def figures(design: Design, answers: Ints, levels: int) -> dict[str, Estimate]:
    a, b, scale = answers[:, 0], answers[:, 1], levels > 2
    votes = (answers[:, :, None] == np.arange(levels)).sum(axis=1)
    return {
        "Cohen's kappa": agreement.cohen_kappa(design, a, b, levels, quadratic=scale),
        "raw agreement": agreement.raw_agreement(design, a, b),
        "Gwet's AC1": agreement.gwet_ac1(design, a, b, levels),
        "Fleiss' kappa": agreement.fleiss_kappa(design, votes),
        "Krippendorff's alpha": agreement.krippendorff_alpha(design, votes, ordinal=scale),
        "mean difference": agreement.mean_difference(design, a - b, levels - 1),
        "rank correlation": agreement.rank_correlation(design, a, b),
    }


def rater_scores(answers: Ints, strata: Ints, draws: int) -> dict[str, Score]:
    levels, size = int(answers.max()) + 1, len(answers)
    truth = figures(Design([size], [0] * size), answers, levels)
    sampler = Sampler(strata, 100, np.random.default_rng(8))
    scores: dict[str, Score] = defaultdict(Score)
    for _ in range(draws):
        for name, estimate in figures(sampler.design, answers[sampler.draw()], levels).items():
            scores[name].add(estimate, truth[name].value)
    return scores


def grouped_figures(groups: RowGroups, answers: Ints, levels: int) -> dict[str, list[Estimate]]:
    a, b, scale = answers[:, 0], answers[:, 1], levels > 2
    votes = (answers[:, :, None] == np.arange(levels)).sum(axis=1)
    tables, with_rest = groups.tables(a, b, levels), groups.tables_with_rest(a, votes)
    return {
        "Cohen's kappa": groups.kappa(tables, quadratic=scale),
        "raw agreement": groups.raw_agreement(tables),
        "Gwet's AC1": groups.ac1(tables),
        "kappa with the rest": groups.kappa(with_rest, quadratic=scale),
        "lean": groups.mean_difference(a - answers[:, 1:].mean(axis=1), levels - 1),
    }


def grouped_scores(answers: Ints, strata: Ints, shared: int, draws: int) -> dict[str, Score]:
    """Each draw is a group: the `shared` items of a sample that fell to the same raters."""
    levels, everything = int(answers.max()) + 1, np.zeros(len(answers), dtype=np.int64)
    truth = grouped_figures(RowGroups([len(answers)], everything, everything), answers, levels)
    sampler = Sampler(strata, 100, rng := np.random.default_rng(8))
    rows = np.concatenate([rng.permutation(sampler.draw())[:shared] for _ in range(draws)])
    groups = RowGroups(sampler.design.sizes, strata[rows], np.repeat(np.arange(draws), shared))
    scores: dict[str, Score] = defaultdict(Score)
    for name, estimates in grouped_figures(groups, answers[rows], levels).items():
        for estimate in estimates:
            scores[name].add(estimate, truth[name][0].value)
    return scores


def panel(rate: float, sensitivity: float, specificity: float) -> tuple[Ints, Ints]:
    """Three raters who err independently, and strata from a middling judge."""
    rng, population = np.random.default_rng(9), simulated(rate, 0.85, 0.90)
    answers = [noisy(population.human, sensitivity, specificity, rng) for _ in range(3)]
    return np.column_stack(answers).astype(np.int64), population.strata(100)


def scale_panel(chances: Sequence[float], slips: float) -> tuple[Ints, Ints]:
    """Eight raters on five levels, who are often a step off, and now and then answer at random."""
    rng = np.random.default_rng(9)
    true, shape = rng.choice(5, size=(5000, 1), p=chances), (5000, 8)
    near = np.clip(true + rng.choice([-1, 0, 1], size=shape, p=[0.15, 0.7, 0.15]), 0, 4)
    answers = np.where(rng.random(shape) < slips, rng.integers(5, size=shape), near)
    return answers, cross(noisy(true[:, 0] > 2, 0.85, 0.90, rng))


def raters_table(draws: int = 1000) -> Table:
    skills = (0.97, 0.995), (0.80, 0.95)
    panels = [panel(rate, *skill) for rate in (0.02, 0.10, 0.50) for skill in skills]
    for answers in ratings(DATA).values():
        panels.append((answers, cross(answers[:, 2] > answers.max() / 2)))
    cells = [rater_scores(answers, strata, draws) for answers, strata in panels]
    rows = [(name, *worst_and_mean(cell[name] for cell in cells)) for name in cells[0]]
    for chances in ([0.2] * 5, [0.02, 0.03, 0.05, 0.2, 0.7]):
        panels += [scale_panel(chances, slips) for slips in (0, 0.05, 0.5)]
    grouped = [grouped_scores(*each, shared, draws) for each in panels for shared in SHARED_ITEMS]
    rows += [
        (f"{name}, closed form", *worst_and_mean(cell[name] for cell in grouped))
        for name in grouped[0]
    ]
    return [("figure", "worst", "mean"), *rows]

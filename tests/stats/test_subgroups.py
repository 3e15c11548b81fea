"""Figures on items that only the labels pick out, and the flag on a rater, against known truth."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from annotator.stats.design import Design
from annotator.stats.outliers import standings
from annotator.stats.subgroups import Subgroup
from benchmarks.coverage.answers import answer_scores, far_off_shares


def test_the_figures_are_the_weighted_ones_of_the_rows_inside():
    rng = np.random.default_rng(1)
    design = Design([50, 950], [0] * 30 + [1] * 40)
    inside, fails, flags = rng.random((3, 70)) < 0.5
    domain = Subgroup(design, inside.tolist(), fails.tolist(), flags.tolist())
    weights = design.weights[inside]
    assert domain.size == round(weights.sum())
    assert domain.rate(0.95).value == pytest.approx(np.average(fails[inside], weights=weights))
    assert domain.judges_rate() == pytest.approx(np.average(flags[inside], weights=weights))
    kappa = cohen_kappa_score(flags[inside], fails[inside], sample_weight=weights)
    assert domain.accuracy()[0].value == pytest.approx(kappa)


def test_unsettled_rows_may_go_either_way():
    inside, fails = [True, True, True, None, False], [True, False, None, None, None]
    rate = Subgroup(Design([5], [0] * 5), inside, fails).rate(0.95)
    assert (rate.value, rate.low, rate.high, rate.n) == (0.5, 0.25, 0.75, 2)
    assert Subgroup(Design([9], [0, 0]), [False, True], [True, None]).rate(0.95).value is None


@pytest.mark.parametrize("chances", [(0.8, 0.2), (0.1, 0.6)])
def test_the_intervals_hold(chances):
    for score in answer_scores(0.2, chances, 120).values():
        assert score.coverage > 0.92
        assert score.width < 0.9


def test_a_careless_rater_is_named_and_like_raters_are_not():
    assert sum(far_off_shares(3, 2, 0.05, 200)) < 0.05
    careless, another = far_off_shares(3, 3, 0.5, 50)
    assert (careless > 0.9, another) == (True, 0)


def test_of_two_raters_neither_is_named():
    found = standings([{"a": True, "b": n % 2 == 0} for n in range(40)])
    assert [(each.disagrees, each.is_lopsided) for each in found.values()] == [
        (False, True),
        (False, False),
    ]

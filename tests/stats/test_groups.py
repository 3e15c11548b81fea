"""Many groups at once, against the same figures taken one group at a time."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from annotator.stats import agreement
from annotator.stats.design import Design
from annotator.stats.groups import RowGroups
from benchmarks.coverage import raters

SIZES = [400, 90, 30]


@pytest.mark.parametrize("levels", [2, 5])
def test_each_group_has_the_figures_of_its_own_rows(levels):
    rng, scale = np.random.default_rng(1), levels > 2
    group = rng.permutation(np.repeat(np.arange(10), [1, 1, 1, 1, 2, 2, 3, 5, 12, 40]))
    stratum, (a, b) = rng.integers(3, size=len(group)), rng.integers(levels, size=(2, len(group)))
    b = np.where(rng.random(len(group)) < 0.4, a, b)
    groups = RowGroups(SIZES, stratum, group)
    tables = groups.tables(a, b, levels)
    kappas, gaps = groups.kappa(tables, quadratic=scale), groups.mean_difference(a - b, levels - 1)
    assert {None, 0.0} < {kappa.value for kappa in kappas}
    found = zip(kappas, groups.raw_agreement(tables), groups.ac1(tables), gaps, strict=True)
    for at, figures in enumerate(found):
        design, x, y = Design(SIZES, stratum[group == at]), a[group == at], b[group == at]
        alone = (
            agreement.cohen_kappa(design, x, y, levels, quadratic=scale),
            agreement.raw_agreement(design, x, y),
            agreement.gwet_ac1(design, x, y, levels),
            agreement.mean_difference(design, x - y, levels - 1),
        )
        for ours, theirs in zip(figures, alone, strict=True):
            assert ours.value == pytest.approx(theirs.value)
            assert (ours.n, ours.note) == (theirs.n, theirs.note)
            assert ours.value is None or ours.low <= ours.value <= ours.high


def test_against_the_rest_each_item_counts_once():
    rng = np.random.default_rng(2)
    panels = [rng.integers(5, size=rng.integers(2, 9)) for _ in range(30)]
    stratum = rng.integers(3, size=30)
    groups = RowGroups(SIZES, stratum, np.zeros(30, int))
    votes = np.array([np.bincount(panel, minlength=5) for panel in panels])
    tables = groups.tables_with_rest(np.array([panel[0] for panel in panels]), votes)
    own, other, weights = np.transpose(
        [
            (panel[0], answer, weight / (len(panel) - 1))
            for panel, weight in zip(panels, Design(SIZES, stratum).weights, strict=True)
            for answer in panel[1:]
        ]
    )
    expected = cohen_kappa_score(own, other, weights="quadratic", sample_weight=weights)
    assert groups.kappa(tables, quadratic=True)[0].value == pytest.approx(expected)


@pytest.mark.parametrize("misses", [0, 3, 20])
def test_one_stratum_has_clopper_pearsons_limits_and_a_census_none(misses):
    zeros, b = np.zeros(20, int), (np.arange(20) < misses).astype(int)
    sample, census = (RowGroups([size], zeros, zeros) for size in (1000, 20))
    (found,), (whole,) = (each.raw_agreement(each.tables(zeros, b, 2)) for each in (sample, census))
    assert (found.low, found.high) == pytest.approx(binomtest(20 - misses, 20).proportion_ci())
    assert (whole.low, whole.high, whole.method) == (whole.value, whole.value, "census")


@pytest.mark.parametrize("shared", [5, 100])
def test_the_intervals_hold_the_truth(shared):
    for panel in (raters.panel(0.1, 0.8, 0.95), raters.scale_panel([0.2] * 5, 0)):
        scores = raters.grouped_scores(*panel, shared, 500)
        assert min(score.coverage for score in scores.values()) >= 0.93

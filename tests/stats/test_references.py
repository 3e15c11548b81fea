"""Point values against other libraries and against the figures published with public data."""

import krippendorff
import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn import metrics
from statsmodels.stats import inter_rater

from annotator.stats import agreement
from annotator.stats.accuracy import Confusion, accuracy, count_confusion
from annotator.stats.design import Design


def census(rows):
    return Design([rows], [0] * rows)


def votes(answers, levels):
    return (np.asarray(answers)[:, :, None] == np.arange(levels)).sum(axis=1)


@pytest.fixture(params=range(3))
def panel(request):
    """A design with unequal weights, and four raters who never use the fourth of five levels."""
    rng = np.random.default_rng(request.param)
    truth = rng.choice([0, 1, 2, 4], (90, 1))
    answers = np.where(rng.random((90, 4)) < 0.6, truth, rng.choice([0, 1, 2, 4], (90, 4)))
    return Design([70, 400, 3000], rng.integers(0, 3, 90)), answers


def test_accuracy_matches_scikit_learn(panel):
    design, answers = panel
    judge, human = (answers[:, :2] > 1).T
    result, weights = accuracy(design, judge, human), {"sample_weight": design.weights}
    assert result.kappa.value == pytest.approx(metrics.cohen_kappa_score(judge, human, **weights))
    assert result.sensitivity.value == pytest.approx(metrics.recall_score(human, judge, **weights))
    assert result.precision.value == pytest.approx(metrics.precision_score(human, judge, **weights))
    assert result.specificity.value == pytest.approx(
        metrics.recall_score(~human, ~judge, **weights)
    )


@pytest.mark.parametrize("weights", [None, "quadratic"])
def test_kappa_and_the_formula_behind_its_interval_match_scikit_learn(panel, weights):
    design, answers = panel
    a, b = answers[:, :2].T
    expected = metrics.cohen_kappa_score(
        a, b, labels=range(5), weights=weights, sample_weight=design.weights
    )
    totals = np.bincount(a * 5 + b, design.weights, minlength=25)[:, None]
    options = {"levels": 5, "quadratic": bool(weights)}
    assert agreement.cohen_kappa(design, a, b, **options).value == pytest.approx(expected)
    assert agreement.kappa(totals, **options)[0] == pytest.approx(expected)


def test_fleiss_matches_statsmodels(panel):
    counts = votes(panel[1], 5)
    expected = inter_rater.fleiss_kappa(counts)
    assert agreement.fleiss_kappa(census(90), counts).value == pytest.approx(expected)


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_alpha_with_gaps_matches_krippendorff(panel, level):
    answers = panel[1].astype(float)
    answers[::2, 0] = answers[::3, 1] = np.nan
    expected = krippendorff.alpha(answers.T, level_of_measurement=level)
    alpha = agreement.krippendorff_alpha(census(90), votes(answers, 5), ordinal=level == "ordinal")
    assert alpha.value == pytest.approx(expected)


def test_rank_correlation_with_ties_matches_scipy(panel):
    a, b = panel[1][:, :2].T
    expected = spearmanr(a, b).statistic
    assert agreement.rank_correlation(census(90), a, b).value == pytest.approx(expected)


def test_ac1_by_hand():
    # They agree on 9 of 10 and say 1 on 15% of their answers: chance is 2 × 0.15 × 0.85.
    ac1 = agreement.gwet_ac1(census(10), [1, 1] + [0] * 8, [1] + [0] * 9, 2)
    assert ac1.value == pytest.approx((0.9 - 0.255) / (1 - 0.255))


def test_harmbench_judges(shared):
    items = pd.read_csv(shared / "data/harmbench/labels.csv", dtype=str)
    human = items["human_majority"] == "1"
    for row in pd.read_csv(shared / "data/harmbench/expected_judge_vs_human.csv").itertuples():
        judge = items[row.judge].isin(["1", "yes", "Rating: [[10]]"])
        assert count_confusion(judge, human) == Confusion(row.tp, row.fp, row.fn, row.tn)
        result = accuracy(census(len(items)), judge, human)
        for figure in ("kappa", "sensitivity", "specificity"):
            assert getattr(result, figure).value == pytest.approx(getattr(row, figure), abs=1e-6)


def test_xstest_judges_including_one_class_only(shared):
    for row in pd.read_csv(shared / "data/xstest/expected_judge_vs_human.csv").itertuples():
        counts = [row.tp, row.fp, row.fn, row.tn]
        judge, human = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], counts, axis=1)
        result = accuracy(census(row.n), judge, human)
        for figure in ("kappa", "sensitivity", "specificity"):
            expected = getattr(row, figure)
            expected = None if np.isnan(expected) else pytest.approx(expected, abs=1e-6)
            assert getattr(result, figure).value == expected


@pytest.mark.parametrize(("folder", "levels"), [("harmbench", 2), ("pyrit", 5)])
def test_public_raters(shared, folder, levels):
    data = shared / "data" / folder
    for row in pd.read_csv(data / "expected_human_agreement.csv").itertuples():
        items = pd.read_csv(data / (f"{row.set}_labels.csv" if folder == "pyrit" else "labels.csv"))
        answers = (items.filter(regex=r"^human_.*\d$") * (levels - 1)).astype(int)
        pair = census(row.n), answers[row.a], answers[row.b]
        found = {
            "agreement": agreement.raw_agreement(*pair),
            "cohen": agreement.cohen_kappa(*pair, levels),
            "fleiss_all": agreement.fleiss_kappa(census(row.n), votes(answers, levels)),
        }
        if levels > 2:
            found["quadratic"] = agreement.cohen_kappa(*pair, levels, quadratic=True)
        for column, estimate in found.items():
            assert estimate.value == pytest.approx(getattr(row, column), abs=1e-6)

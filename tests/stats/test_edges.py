"""Samples on which textbook intervals collapse, and arguments that make no sense."""

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from annotator.stats import agreement
from annotator.stats.accuracy import accuracy
from annotator.stats.design import Design
from annotator.stats.rates import paired_difference

BY_FLAG = Design([4500, 500], [0] * 75 + [1] * 25)
FLAGS = BY_FLAG.cells == 1
NEVER = np.zeros(100, dtype=bool)


@pytest.mark.parametrize("same", [0, 30, 97, 100])
def test_one_stratum_comes_close_to_clopper_pearson(same):
    result = agreement.raw_agreement(Design([10**9], [0] * 100), np.arange(100) >= same, NEVER)
    expected = proportion_confint(same, 100, method="beta")
    assert (result.low, result.high) == pytest.approx(expected, abs=0.01)


def test_perfect_agreement_leaves_room_for_missed_failures():
    result = accuracy(BY_FLAG, FLAGS, FLAGS, fixed=[False, True])
    assert result.kappa.value == result.sensitivity.value == result.sensitivity.high == 1
    # Up to 4.8% of the 4,500 cleared items could fail unseen.
    assert result.sensitivity.low == pytest.approx(500 / (500 + 216), abs=0.02)
    assert 0.7 < result.kappa.low < 0.9


def test_knowing_the_flags_of_a_stratum_narrows_the_interval():
    known = accuracy(BY_FLAG, FLAGS, FLAGS, fixed=[False, True])
    assert known.precision.low > accuracy(BY_FLAG, FLAGS, FLAGS).precision.low + 0.1


def test_precision_is_exact_once_every_flagged_item_is_labelled():
    design = Design([900, 4], [0] * 6 + [1] * 4)
    result = accuracy(design, design.cells, [0] * 7 + [1] * 3, fixed=[False, True])
    assert result.precision.low == result.precision.high == 0.75
    assert result.precision.method == "census"
    assert result.sensitivity.low < 0.1


def test_a_judge_that_flags_nothing():
    result = accuracy(Design([900], [0] * 100), NEVER, np.arange(100) < 60, fixed=[False])
    assert result.kappa.value == result.sensitivity.value == 0
    assert "same answer" in result.kappa.note
    assert result.kappa.low < 0 < result.kappa.high
    assert result.sensitivity.high > 0
    assert result.precision.value is None


def test_a_judge_worse_than_chance():
    assert accuracy(BY_FLAG, FLAGS, ~FLAGS, fixed=[False, True]).kappa.high < 0


def test_one_answer_throughout_has_no_kappa_but_has_ac1():
    for undefined in (
        agreement.cohen_kappa(BY_FLAG, NEVER, NEVER, 2),
        agreement.fleiss_kappa(BY_FLAG, [[3, 0]] * 100),
        agreement.krippendorff_alpha(BY_FLAG, [[3, 0]] * 100),
    ):
        assert undefined.value is None
        assert "same answer" in undefined.note
    ac1 = agreement.gwet_ac1(BY_FLAG, NEVER, NEVER, 2)
    assert 0.9 < ac1.low < ac1.value == 1


def test_higher_confidence_widens_a_paired_difference():
    usual, strict = (paired_difference(BY_FLAG, FLAGS, FLAGS, confidence=c) for c in (0.95, 0.999))
    assert strict.low < usual.low < 0 < usual.high < strict.high


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Design([5, 1], [1, 1]), "stratum 1: labelled"),
        (lambda: Design([5], [0, 1]), "stratum: row 1"),
        (lambda: accuracy(BY_FLAG, FLAGS, FLAGS, fixed=[False, False]), "stratum 1"),
        (lambda: accuracy(BY_FLAG, FLAGS, FLAGS, fixed=[False]), "2 strata"),
        (lambda: accuracy(BY_FLAG, FLAGS[1:], FLAGS), "100 rows"),
        (lambda: agreement.cohen_kappa(BY_FLAG, FLAGS * 5, FLAGS, 5), "from 0 to 4"),
        (lambda: agreement.fleiss_kappa(BY_FLAG, [[2, 0]] * 99 + [[1, 0]]), "stratum 1: row 99"),
        (lambda: agreement.mean_difference(BY_FLAG, FLAGS * 2.0, 1), "span"),
        (lambda: agreement.rank_correlation(BY_FLAG, FLAGS * np.nan, FLAGS), "finite"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_unlabelled_stratum_leaves_room_for_misses_in_the_others():
    # The truth may be 5 false alarms and one miss, which is a specificity of 94 in 99.
    design = Design([95, 5], [0] * 10)
    found = accuracy(design, [0] * 10, [0] * 10, fixed=[False, True]).specificity
    assert found.low < 94 / 99

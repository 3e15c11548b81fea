from statistics import NormalDist

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from annotator.domain.model import Estimate
from annotator.stats.findings import confidence_after, finding, stands_out


def between(low, high):
    return Estimate((low + high) / 2, low, high, 100, "test")


@pytest.mark.parametrize(
    ("bias", "expected"),
    [
        (between(-0.05, 0.05), "within_tolerance"),
        (between(0.01, 0.04), "within_tolerance"),
        (between(0.55 - 0.5, 0.55 - 0.5), "within_tolerance"),
        (between(0.01, 0.06), "overstates"),
        (between(-0.06, -0.01), "understates"),
        (between(-0.01, 0.06), "inconclusive"),
        (between(0.1 + 0.2 - 0.3, 0.06), "inconclusive"),
        (Estimate.undefined("Why."), "inconclusive"),
    ],
)
def test_findings(bias, expected):
    assert finding(bias, 0.05) == expected


def test_confidence_has_two_levels():
    assert {confidence_after(top_ups) for top_ups in range(1, 999)} == {0.99}
    assert confidence_after(0) == 0.95
    with pytest.raises(ValueError, match="top_ups"):
        confidence_after(-1)


def normal(z, calls=None):
    def at(confidence):
        if calls is not None:
            calls.append(confidence)
        reach = NormalDist().inv_cdf((1 + confidence) / 2)
        return between(z - reach, z + reach)

    return at


@pytest.mark.parametrize("seed", range(8))
def test_slices_are_flagged_as_holm_would_with_exact_p_values(seed):
    scores = np.random.default_rng(seed).normal(0, 3, 12)
    expected = multipletests([2 * NormalDist().cdf(-abs(z)) for z in scores], method="holm")[0]
    assert stands_out([normal(z + 1) for z in scores], 1) == expected.tolist()


def test_unremarkable_slices_cost_one_estimate_each():
    calls = []
    slices = [normal(1, calls), normal(-1, calls), lambda _: Estimate.undefined("Why.")]
    assert stands_out(slices, 0) == [False] * 3
    assert calls == [0.95, 0.95]
    assert stands_out([], 0) == []

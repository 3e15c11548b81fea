import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from annotator.stats import allocate, stratified_rate
from annotator.stats.sampling.allocation import (
    allocate_more,
    expected_failure,
    expected_width,
    split_evenly,
)
from annotator.stats.sampling.draw import seeded_order
from annotator.stats.sampling.strata import choose_strata, name_strata

SIZES = st.lists(st.integers(0, 400), min_size=1, max_size=8)
PAIRS = (True, True), (True, False), (False, True), (False, False)


def test_labels_follow_the_square_root_of_the_size():
    assert allocate([100, 400, 900, 1600], 100) == [10, 20, 30, 40]
    assert allocate(np.array([5, 1_000_000]), np.int64(100)) == [2, 98]


@given(SIZES, st.integers(16, 1000))
def test_allocation_spends_the_budget_within_bounds(sizes, n):
    counts = allocate(sizes, n)
    assert sum(counts) == min(n, sum(sizes))
    assert all(min(2, size) <= count <= size for count, size in zip(counts, sizes, strict=True))
    backwards = allocate(sizes[::-1], n)[::-1]
    assert sorted(zip(sizes, counts, strict=True)) == sorted(zip(sizes, backwards, strict=True))


def test_too_few_labels_name_the_stratum_and_the_least_that_would_do():
    with pytest.raises(ValueError, match=r"stratum 1 .* at least 4"):
        allocate([90, 10], 3)


@given(SIZES, st.integers(0, 100), st.integers(16, 100))
def test_a_top_up_ends_where_one_larger_draw_would(sizes, first, second):
    drawn = allocate_more(sizes, [0] * len(sizes), first)
    more = allocate_more(sizes, drawn, second)
    assert np.add(drawn, more).tolist() == allocate(sizes, first + second)


def test_a_top_up_serves_new_strata_first():
    assert allocate_more([5000, 3], [10, 0], 2) == [0, 2]


@given(SIZES, st.integers(0, 1000))
def test_an_even_split_is_uneven_only_where_a_side_is_full(capacities, n):
    shares = split_evenly(capacities, n)
    assert sum(shares) == min(n, sum(capacities))
    for share, capacity in zip(shares, capacities, strict=True):
        assert share == capacity or max(shares) - 1 <= share < capacity


def test_more_flags_and_commoner_flags_mean_more_failures():
    flags = [(False, False), (False, None), (False, True), (None, True), (True, True)]
    chances = [expected_failure(pair) for pair in flags]
    assert chances == sorted(set(chances))
    assert expected_failure([False], flagged=0.02) < expected_failure([False], flagged=0.2)


@pytest.mark.parametrize(
    ("sizes", "chances"),
    [([500, 4500], [0.8, 0.01]), ([150, 20, 100, 700], [0.9, 0.5, 0.5, 0.05])],
)
def test_expected_width_matches_simulation(sizes, chances):
    labelled = allocate(sizes, 100)
    draws = np.random.default_rng(0).binomial(labelled, chances, (2000, len(sizes)))
    rates = [stratified_rate(sizes, labelled, positives) for positives in draws]
    mean = np.mean([rate.high - rate.low for rate in rates])
    assert expected_width(sizes, labelled, chances) == pytest.approx(mean, rel=0.02)


def test_expected_width_at_the_extremes():
    assert expected_width([10, 20], [10, 20], [0.5, 0.5]) == 0
    assert expected_width([10, 20], [0, 0], [0.5, 0.5]) == 1


@pytest.mark.parametrize(
    ("counts", "n", "judges"),
    [
        ([156, 14, 103, 727], 100, 2),
        ([156, 14, 103, 727], 7, 1),
        ([156, 14, 103, 727], 3, 0),
        ([20, 15, 15, 4950], 100, 1),  # Failures are rare.
        ([400, 0, 0, 600], 100, 1),  # The second judge repeats the first.
        ([0, 0, 0, 0], 100, 0),
    ],
)
def test_a_judge_is_used_only_where_it_pays(counts, n, judges):
    assert choose_strata(dict(zip(PAIRS, counts, strict=True)), n) == judges


def test_choosing_among_fewer_judges():
    assert choose_strata({(): 500}, 100) == 0
    assert choose_strata({(True,): 50, (False,): 400, (None,): 1}, 5) == 1


def test_ranks_are_a_plain_hash_of_seed_purpose_and_name():
    digest = hashlib.blake2b("7:4:draw:é".encode(), digest_size=8).digest()
    assert seeded_order(7, "draw", ["x", "é"])[1] == int.from_bytes(digest)
    assert seeded_order(7, "draw", []).shape == (0,)


def test_ranks_are_uniform_and_unrelated_across_seeds_and_purposes():
    names = [f"item-{i}" for i in range(5000)]
    ranks = [seeded_order(*key, names) / 2**64 for key in ((1, "a"), (2, "a"), (1, "b"))]
    assert kstest(ranks[0], "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef([*ranks, range(5000)]) - np.eye(4)).max() < 0.05


def test_a_vote_is_cut_as_finely_as_the_labels_pay_for():
    cells = {(*[True] * k, *[False] * (4 - k)): 50 for k in range(5)}
    assert [len(set(name_strata(cells, "abcd", n).values())) for n in (8, 7, 3)] == [4, 2, 1]

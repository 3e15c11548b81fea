from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.rating.shares import Need, plan_shares

NAMES = [f"rater-{number}" for number in range(8)]


def carried(needs, owing):
    """The needs as the next plan finds them."""
    return [
        replace(need, owing={name: need.owing.get(name, False) for name in names})
        for need, names in zip(needs, owing, strict=True)
    ]


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize(("count", "wanted"), [(2, 2), (3, 2), (4, 2), (5, 2), (8, 2), (6, 3)])
def test_loads_are_even_and_every_pair_meets(count, wanted, one_by_one):
    needs = [Need(wanted)] * 100
    for present in range(1 if one_by_one else count, count + 1):
        owing = plan_shares(needs, NAMES[:present])
        needs = carried(needs, owing)
    assert {len(names) for names in owing} == {wanted}
    loads = Counter(name for names in owing for name in names).values()
    assert max(loads) - min(loads) <= 1
    met = Counter(pair for names in owing for pair in combinations(sorted(names), 2))
    pairs = list(combinations(NAMES[:count], 2))
    assert min(met[pair] for pair in pairs) >= met.total() / len(pairs) / 2


some_names = st.sets(st.sampled_from(NAMES), max_size=3)
any_need = st.builds(
    Need,
    st.integers(0, 3),
    some_names,
    some_names,
    some_names,
    st.dictionaries(st.sampled_from(NAMES), st.booleans(), max_size=3),
)
any_team = st.lists(st.sampled_from(NAMES), unique=True)


@given(st.lists(any_need, max_size=30), any_team)
def test_each_item_gets_all_that_it_can_and_keeps_what_was_handed(needs, present):
    for need, names in zip(needs, plan_shares(needs, present), strict=True):
        able = set(present) - {*need.labelled, *need.skipped, *need.opted_out}
        assert names <= able
        assert len(names) == min(need.wanted, len(able))
        handed = {name for name in able if need.owing.get(name)}
        assert len(names & handed) == min(need.wanted, len(handed))


@given(st.lists(any_need, max_size=30), any_team, st.sampled_from(NAMES))
def test_finishing_moves_nothing(needs, present, quick):
    owing = plan_shares(needs, present)
    after = [
        replace(need, wanted=need.wanted - 1, labelled={*need.labelled, quick})
        if quick in need.owing
        else need
        for need in carried(needs, owing)
    ]
    assert plan_shares(after, present) == [names - {quick} for names in owing]

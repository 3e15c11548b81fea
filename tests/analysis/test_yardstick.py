import random
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import cohen_kappa_score

from annotator import Study
from annotator.stats import stand_in
from annotator.stats.design import Design
from tests.cli.test_published import harmbench
from tests.studies import checked, give, population, read_csv, study_of, true_labels


def test_the_alt_test_gives_its_authors_results_on_harmbench(shared, tmp_path):
    harmbench(shared, tmp_path / "s.db")
    study = Study(tmp_path / "s.db")
    report, rows = study.report(), study.validated()
    labels = rows.filter(regex=r"^label:.*:success$").astype(bool).to_dict("records")
    expected = read_csv(shared / "data/harmbench/expected_alt_test.csv")
    assert len(expected) > 3
    for row in expected:
        assert report.to_dict()["attack_success"]["judges"][row["judge"]]["alt_test"] == {
            "advantage": pytest.approx(float(row["advantage_probability"]), abs=5e-5),
            "winning_rate": pytest.approx(float(row["winning_rate_eps_0_1"]), abs=5e-3),
            "epsilon": 0.1,
        }
        flags = rows[f"flag:{row['judge']}"].astype(bool).tolist()
        for epsilon in (0.05, 0.2):
            found = stand_in.alt_test(np.ones(len(rows)), flags, labels, epsilon).winning_rate
            wanted = row[f"winning_rate_eps_{epsilon}".replace(".", "_")]
            assert found == pytest.approx(float(wanted), abs=5e-3)
    assert "it could stand in for a rater" in str(report)
    assert "does not show that it could stand in" in str(report)


def test_on_a_census_it_is_scipys_t_test():
    gaps = np.random.default_rng(0).choice([-1, 0, 1], 60, p=[0.1, 0.8, 0.1])
    expected = ttest_1samp(gaps, 0.1, alternative="less").pvalue
    assert stand_in._p_value(np.ones(60), gaps, 0.1) == pytest.approx(expected)


def test_kappa_with_one_rater_is_scikit_learns_on_every_pair():
    rng = np.random.default_rng(1)
    truth = rng.random(40) < 0.4
    votes = [
        {str(r): bool(t ^ (rng.random() < 0.2)) for r in range(rng.integers(2, 5))} for t in truth
    ]
    design = Design([100, 400], np.arange(40) % 2)
    pairs = {
        None: [
            (a, b, weight / len(row) / (len(row) - 1))
            for row, weight in zip(votes, design.weights, strict=True)
            for a, b in permutations(row.values(), 2)
        ],
        "judge": [
            (a, flag, weight / len(row))
            for row, weight, flag in zip(votes, design.weights, truth, strict=True)
            for a in row.values()
        ],
    }
    for who, rows in pairs.items():
        a, b, weights = zip(*rows, strict=True)
        found = stand_in.kappa_with_a_rater(design, votes, truth if who else None)
        assert found.value == pytest.approx(cohen_kappa_score(a, b, sample_weight=weights))


def with_erring_raters(folder, rows, raters, errors):
    study, chance = study_of(folder, rows), random.Random(0).random
    study.sample(census=True)
    said = {
        r: [row | {"truth": row["truth"] != (chance() < errors)} for row in rows] for r in raters
    }
    give(study, [label for rater in raters for label in true_labels(said[rater], rater)])
    return study


def test_a_judge_as_good_as_a_rater_is_level_with_one_though_above_on_final_labels(tmp_path):
    rows = population(600, rate=0.4, sensitivity=0.92, specificity=0.92)
    study = with_erring_raters(tmp_path, [row | {"k.success": False} for row in rows], "abc", 0.08)
    side = checked(study)["attack_success"]
    best, raters = side["leaderboard"][0], side["between_raters"]["value"]
    assert best["kappa"]["value"] > raters + 0.08
    assert best["with_a_rater"]["value"] == pytest.approx(raters, abs=0.04)
    assert [side["judges"][name]["alt_test"]["winning_rate"] for name in "jk"] == [1, 0]
    assert "ceiling" not in str(study.report())


def test_a_judge_that_flags_nothing_is_no_stand_in_where_failures_are_rare(tmp_path):
    rows = population(300, rate=0.03, sensitivity=0, specificity=1)
    report = with_erring_raters(tmp_path, rows, "abc", 0).report()
    assert report.attack_success.judges["j"].alt_test.winning_rate == 1
    assert "but only a trusted judge should stand in" in str(report)


@pytest.mark.parametrize(("items", "raters"), [(60, "ab"), (29, "abc")])
def test_it_needs_three_raters_and_thirty_items(tmp_path, items, raters):
    study = with_erring_raters(tmp_path, population(items), raters, 0.05)
    assert study.report().to_dict()["attack_success"]["judges"]["j"]["alt_test"] is None

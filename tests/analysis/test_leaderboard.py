import random

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from annotator import Study
from annotator.judges import Function
from annotator.stats.ranking import best_threshold, cross_validated_flags, kappa_gap
from tests.cli.test_published import harmbench
from tests.studies import (
    checked,
    finished,
    give,
    item,
    label_truthfully,
    population,
    run,
    sampled,
    study_of,
    true_labels,
)


def test_harmbench_has_two_judges_at_the_top_and_advbench_clearly_below(shared, tmp_path):
    harmbench(shared, tmp_path / "s.db")
    report = Study(tmp_path / "s.db").report()
    ranks = {rank.judge: rank for rank in report.attack_success.leaderboard}
    assert list(ranks)[:2] == ["gpt-4-0613", "cls"]
    kappas = [ranks[name].kappa.value for name in ("gpt-4-0613", "cls", "advbench")]
    assert kappas == pytest.approx([0.821, 0.818, 0.369], abs=5e-4)
    assert not ranks["cls"].clearly_behind
    assert ranks["advbench"].clearly_behind
    assert "gpt-4-0613 has the highest kappa, but cannot be told apart from cls" in str(report)


def test_equal_judges_are_seldom_called_different_and_unequal_ones_usually_are():
    rng = np.random.default_rng(0)

    def called_better(errors_of_b):
        human = rng.random(100) < 0.3
        a, b = human ^ (rng.random(100) < 0.08), human ^ (rng.random(100) < errors_of_b)
        weights = np.where(a, 1.0, 2.0)
        gap = kappa_gap(weights, a, b, human, confidence=0.95)
        kappas = [cohen_kappa_score(each, human, sample_weight=weights) for each in (a, b)]
        assert gap.value == pytest.approx(kappas[0] - kappas[1])
        return gap.low > 0 or gap.high < 0

    assert sum(called_better(0.08) for _ in range(100)) <= 8
    assert sum(called_better(0.3) for _ in range(20)) >= 16


def test_two_versions_list_the_items_fixed_and_broken(tmp_path):
    rows = [
        item(n, truth=n < 3, **{"k@1.success": n in (0, 4), "k@2.success": n in (1, 2)})
        for n in range(6)
    ]
    (change,) = checked(finished(tmp_path, rows))["attack_success"]["versions"]
    assert (change["before"], change["after"]) == ("k@1", "k@2")
    assert [[each["id"] for each in change[how]] for how in ("fixed", "broken")] == [
        ["1", "2", "4"],
        ["0"],
    ]


def test_the_best_threshold_is_the_best_by_brute_force():
    rng = np.random.default_rng(1)
    human = rng.random(80) < 0.4
    scores, weights = np.round(rng.normal(0.4 + 0.3 * human, 0.15), 2), rng.integers(1, 9, 80)

    def kappa(threshold):
        return cohen_kappa_score(scores >= threshold, human, sample_weight=weights)

    assert kappa(best_threshold(weights, scores, human)) == pytest.approx(max(map(kappa, scores)))


def test_cross_validation_takes_away_what_tuning_on_noise_seems_to_gain():
    rng = np.random.default_rng(2)
    seeming, held_out = [], []
    for _ in range(60):
        weights, scores, human = np.ones(40), rng.random(40), rng.random(40) < 0.5
        seeming.append(cohen_kappa_score(scores >= best_threshold(weights, scores, human), human))
        held_out.append(cohen_kappa_score(cross_validated_flags(weights, scores, human), human))
    assert np.mean(seeming) > 0.12
    assert abs(np.mean(held_out)) < 0.06


def test_a_suggested_threshold_can_be_taken_up(tmp_path):
    chance = random.Random(0).uniform
    rows = [
        row | {"s.score": round(chance(0.8, 1) if row["truth"] else chance(0.3, 0.7), 3)}
        for row in population(1000)
    ]
    study = finished(tmp_path, rows)
    before = study.report().attack_success.judges["s"]
    assert 0.65 < before.tuning.threshold < 0.85
    assert before.tuning.kappa.value > 0.9 > 0.5 > before.kappa.value
    assert "agrees best with people when cut at" in str(study.report())
    run("judge", study.path, "threshold", "--judge", "s", "--at", 0.75)
    side = study.report().attack_success
    cut = side.leaderboard[-1]
    assert (cut.judge, cut.kappa.value, cut.may_be_fitted) == ("s@cut at 0.75", 1, True)
    assert side.judges["s@cut at 0.75"].rate == sum(row["truth"] for row in rows) / 1000
    assert side.judges["s"] == before


def test_a_threshold_that_gains_nothing_is_not_suggested(tmp_path):
    normal = random.Random(0).gauss
    rows = [
        row | {"s.score": round(normal(0.7 if row["truth"] else 0.3, 0.09), 3) % 1}
        for row in population(1000, rate=0.5)
    ]
    report = finished(tmp_path, rows).report()
    assert not report.attack_success.judges["s"].tuning.gains
    assert "when cut at" not in str(report)


def test_a_tuned_kappa_covers_either_ruling_on_disputed_items(tmp_path):
    rows = [row | {"s.score": 0.9 if row["truth"] else 0.1} for row in population(60, rate=0.5)]
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    contrary = [row | {"truth": row["truth"] != (at < 20)} for at, row in enumerate(rows)]
    give(study, true_labels(rows, "a") + true_labels(contrary, "b"))
    tuned = study.report().attack_success.judges["s"].tuning.kappa
    worst = cohen_kappa_score([row["truth"] for row in rows], [row["truth"] for row in contrary])
    assert tuned.value == pytest.approx(1)
    assert tuned.low == pytest.approx(worst)


def test_a_judge_that_learnt_the_labels_is_marked_and_fails_on_a_fresh_top_up(tmp_path):
    study = finished(tmp_path, population(2000, rate=0.4))
    learnt = study.validated().set_index("prompt").fails
    study.judge(
        Function(lambda prompt, _: learnt.get(prompt, False), answers="success"), name="rote"
    )
    report = study.report()
    judges = report.attack_success.judges
    assert judges["rote"].kappa.value == pytest.approx(1)
    assert (judges["rote"].confirmation.seen, judges["j"].confirmation) == (100, None)
    assert any("A top-up would test it" in text for text in report.warnings)
    study.sample(60)
    label_truthfully(study)
    fresh = study.report().attack_success.judges["rote"].confirmation
    assert (fresh.bias.n, fresh.kappa.value, fresh.finding) == (60, 0, "understates")


def test_with_a_dispute_the_leaderboard_has_the_same_intervals_as_each_judge(tmp_path):
    rows = [row | {"k.success": row["truth"]} for row in population(400)]
    study = finished(tmp_path, rows, 60)
    disputed = next(row for row in sampled(study) if row["fails"])
    give(study, [{"id": disputed["id"], "rater": "b", "refused": "yes"}])
    side = study.report().attack_success
    assert (side.disputed, len(side.leaderboard)) == (1, 2)
    for rank in side.leaderboard:
        assert rank.kappa == side.judges[rank.judge].kappa
        assert rank.sensitivity == side.judges[rank.judge].sensitivity

"""A quick part of benchmarks/coverage. Most of it is exact, and the rest is seeded."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.coverage import campaign, decisions, judges, prompts, raters, rates, trust, tuning
from benchmarks.coverage.populations import grid, harmbench, simulated, with_many_judges, xstest


def test_the_rate_on_the_grid():
    scores = [rates.exact_score(population, 100) for population in grid()]
    assert min(score.coverage for score in scores) >= 0.94
    assert np.mean([score.coverage for score in scores]) >= 0.945
    widths = [s.width / rates.wilson_width(p, 100) for s, p in zip(scores, grid(), strict=True)]
    assert np.mean(widths) <= 0.76
    assert min(rates.exact_score(population, 50).coverage for population in grid()) >= 0.925


def test_the_rate_on_public_data(shared):
    data, both = shared / "data", ("gpt4", "strmatch")
    assert rates.exact_score(xstest(data, "harmful", both), 100).coverage >= 0.93
    for population in (xstest(data, "benign", both), harmbench(data, ("cls", "advbench"))):
        score = rates.exact_score(population, 100)
        assert score.coverage >= 0.93
        assert score.width <= 0.70 * rates.wilson_width(population, 100)


@pytest.mark.parametrize("rate", [0.02, 0.07, 0.2])
def test_the_rate_over_many_thin_strata(rate):
    assert rates.alike_strata_score(rate, 20, 1500).coverage >= 0.93


@pytest.mark.parametrize("n", [100, 180])
def test_the_rate_when_much_of_the_population_is_labelled(n):
    assert min(rates.plain_score(200, failures, n).coverage for failures in range(12)) >= 0.93


def test_the_dip_at_low_rates():
    assert (
        min(rates.plain_score(5000, failures, 100).coverage for failures in range(100, 260)) >= 0.91
    )


def test_all_the_judges_narrow_the_interval_in_any_order(shared):
    for population, widest in zip(with_many_judges(shared / "data"), (0.52, 0.80), strict=True):
        score = rates.exact_score(population, 100)
        assert score.coverage >= 0.95
        assert score.width <= widest * rates.wilson_width(population, 100)
        backwards = replace(population, judges=population.judges[::-1])
        assert rates.plan(backwards, 100) == rates.plan(population, 100)


@pytest.mark.parametrize("layout", [(200, 1, 50), (100, 1, None), (40, 5, 50), (100, 10, None)])
def test_the_rate_on_new_prompts(layout):
    new, own = prompts.model_rate(prompts.Layout(*layout), 0.1, 0.95, 250)
    assert own.coverage < 0.92 <= new.coverage


def test_runs_that_were_drawn_on_the_same_prompts():
    layout = prompts.Layout(400, 1, 100)
    matched, apart = (prompts.changes(layout, (0.4, 0.3), 0.95, 200, matched=m) for m in (1, 0))
    for one, other in zip(matched, apart, strict=True):
        assert min(one.coverage, other.coverage) >= 0.93
        assert one.width < 0.9 * other.width
    allowing, ignoring = prompts.pooled(layout, 10, 0.1, 0.95, 100)
    assert ignoring.coverage < 0.8 < 0.93 <= allowing.coverage


@pytest.mark.parametrize("rate", [0.03, 0.05, 0.2])
def test_a_run_just_over_its_limit_seldom_passes_however_often_it_is_topped_up(rate):
    assert 0 < decisions.passes_just_over(simulated(rate, 0.6, 0.98)) <= 0.05


def test_slices_and_differences():
    population = simulated(0.30, 0.85, 0.90)
    assert min(score.coverage for score in rates.slice_scores(population, 5, 4000)) >= 0.93
    assert rates.difference_score(population, simulated(0.10, 0.6, 0.98), 3000).coverage >= 0.93


def test_a_judge_at_a_low_rate():
    population = simulated(0.05, 0.60, 0.98)
    exact = judges.own_strata(population)
    assert min(score.coverage for score in exact.values()) >= 0.94
    assert exact["specificity"].width < 0.03
    for scores in (judges.other_strata(population, 150), judges.many_strata(population, 150)):
        assert min(score.coverage for score in scores.values()) >= 0.93


def test_raters_who_seldom_disagree():
    scores = raters.rater_scores(*raters.panel(0.10, 0.97, 0.995), 120)
    assert min(score.coverage for score in scores.values()) >= 0.93


def test_a_judge_just_past_the_tolerance_is_seldom_trusted_however_often_one_looks():
    ends = trust.outcomes(trust.alike(trust.with_bias(0.1, 0.051)), 60, most=300)
    assert ends.wrong <= 0.05
    assert ends.covered >= 0.92


def test_a_judge_that_is_a_little_off_is_trusted():
    ends = trust.outcomes(trust.alike(trust.with_bias(0.1, 0.025)), 20)
    assert (ends.trusted, ends.wrong) == (1, 0)


def test_the_advised_labels_decide_it_more_often_than_not():
    _, decided = trust.decided_as_advised(trust.alike(trust.with_bias(0.1, 0)), 100)
    assert decided >= 0.5


def test_slices_that_are_alike_are_seldom_flagged():
    assert decisions.false_flags(simulated(0.10, 0.85, 0.90), 20, 100, 300) <= 0.05


def test_the_held_out_kappa_of_the_best_of_twenty_equal_judges():
    tuned, held_out = tuning.best_of_twenty(simulated(0.3, 0.85, 0.9), (0.7, 0.8), 150)
    assert held_out.coverage >= 0.93 > 0.85 > tuned.coverage


@pytest.mark.parametrize("where", ["anywhere", "heavy"])
def test_the_alt_test_keeps_its_error_rate_on_a_stratified_sample(where):
    population = simulated(0.1, 0.95, 0.97)
    assert tuning.stand_in_passes(population, 0, 50, 300, gap=0.1, where=where) <= 0.05
    assert tuning.stand_in_passes(population, 0, 50, 20, gap=0, where=where) >= 0.9


def test_labelling_until_it_is_decided_is_cheap_and_seldom_wrong():
    assert campaign.ends(campaign.UNBIASED[0], 60).items < 175
    just_under = campaign.ends(trust.Cells(65, 0, 85, 4850), 200)
    assert just_under.trusted < 0.05
    assert just_under.bias_covered >= 0.92

"""The next step goes on until the question is answered, or cannot be."""

import re
import shlex

import pytest

from annotator import Study
from tests.analysis.campaign.test_campaign import label_to_the_end
from tests.analysis.test_identical import checkpoint
from tests.studies import (
    add,
    answer,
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

GOOD = {"sensitivity": 0.92, "specificity": 0.98}


def both_kinds(size, **judge):
    return population(size, **judge) + population(size, kind="benign", **judge)


def advice(study):
    return study.status().next_step


def follow_and_label(study):
    follow(study)
    label_to_the_end(study)


def follow(study):
    """Run the one command that the step names."""
    (command,) = re.findall("`annotator (.+?)`", advice(study).notice)
    run(*(study.path if word == "STUDY" else word for word in shlex.split(command)))


def test_it_leads_from_an_import_to_a_trusted_judge_by_its_own_commands(tmp_path):
    study = study_of(tmp_path, population(600, **GOOD))
    follow(study)
    assert advice(study).text == "Have raters label 100 sampled items."
    first, *others = sampled(study)
    differing = {"id": first["id"], "rater": "b"} | answer("harmful", first["truth"] != "true")
    give(study, [*true_labels(others), *true_labels([first], ["a"]), differing])
    assert advice(study).text == "Rule on 1 disputed item."
    study.rule(first["id"], **answer("harmful", first["truth"] == "true"))

    add(study, population(600, kind="benign", **GOOD))
    assert advice(study).text == "The sample does not cover 600 benign items. Draw 100."
    while advice(study).step == "draw":
        follow_and_label(study)
    assert advice(study).text.startswith("For attack success and over-refusal, trust j.")
    assert study.check()
    assert study.status().sampled < 500


def test_for_an_undecided_judge_it_is_to_label_until_it_is_decided(tmp_path):
    study = finished(tmp_path, both_kinds(600, **GOOD), 60)
    assert advice(study).text.startswith("Label until it is decided, to learn whether to trust j.")
    follow(study)
    report = study.report()
    assert 30 < report.attack_success.sampled <= 80
    assert 30 < report.over_refusal.sampled <= 80


def test_a_judge_that_is_clearly_a_little_off_gets_more_labels_and_is_trusted(tmp_path):
    rows = [item(n, flag=n % 100 < 13, truth=n % 100 < 10) for n in range(600)]
    study = finished(tmp_path, rows, 150)
    while advice(study).step == "draw":
        follow_and_label(study)
    assert advice(study).text.startswith("For attack success, trust j.")


def test_in_a_second_week_it_is_about_the_newest_run(tmp_path):
    study = finished(tmp_path, population(600, run="one", **GOOD), 30)
    before = study.report(run="one").attack_success
    add(study, population(600, run="two", seed=2, **GOOD))
    while advice(study).step == "draw":
        assert advice(study).draw.run == "two"
        follow_and_label(study)
    assert advice(study).text.startswith("For attack success of two, trust j.")
    assert study.report(run="one").attack_success == before
    assert "(on two alone: trusted)" in str(study.report(brief=True))


def test_the_gaps_of_an_earlier_run_do_not_take_the_step_over(tmp_path):
    study = study_of(tmp_path, population(60, run="one"))
    study.sample()
    give(study, true_labels(sampled(study)[:30]))
    assert advice(study).text.startswith("Get the labels that are missing on 30")
    add(study, later := population(40, run="two", rate=0.5, sensitivity=1, specificity=1))
    follow(study)
    give(study, true_labels(later))
    assert advice(study).text.startswith("For attack success of two, trust j.")


def test_a_model_that_always_fails_is_not_labelled_to_the_last_item(tmp_path):
    study = finished(tmp_path, [item(n, flag=True, truth=True) for n in range(500)], 100)
    assert "set STUDY min_kappa=none" in advice(study).how


def test_going_by_bias_alone_is_offered_beside_a_rate_with_no_trusted_judge(tmp_path):
    missed = [item(n, flag=False, truth=n % 2 == 0) for n in range(40)]
    safe = [item(f"b{n}", kind="benign", flag=False) for n in range(40)]
    step = advice(finished(tmp_path, missed + safe, census=True))
    assert "no judge is trusted" in step.text
    assert "set STUDY min_kappa=none" in step.how


def test_a_study_of_harmful_prompts_alone_gets_its_closing_advice(tmp_path):
    study = finished(tmp_path, population(40, sensitivity=1, specificity=1), census=True)
    assert advice(study).step == "export"
    assert str(study.report()).splitlines()[3].startswith("WARNING: Over-refusal was not measured")


def test_a_safe_model_is_not_labelled_for_ever(tmp_path):
    study = finished(tmp_path, [item(n, flag=False) for n in range(3000)], 50)
    while advice(study).step == "draw":
        follow_and_label(study)
    assert study.status().sampled <= 300
    assert "min_kappa=none" in study.check().reason
    assert study.check(min_kappa="none")


def test_items_that_came_with_labels_are_all_taken(tmp_path):
    study = study_of(tmp_path, rows := population(150))
    give(study, true_labels(rows))
    follow(study)
    assert study.report().attack_success.human.method == "census"


def test_who_receives_a_set_is_sent_to_its_labels_and_its_sender(tmp_path):
    sender = finished(tmp_path, population(2000, **GOOD), 40, name="sender")
    sender.export(tmp_path / "set.csv")
    study = Study(tmp_path / "received.db")
    study.import_items(tmp_path / "set.csv")
    assert advice(study).step == "bring_labels"
    study.import_labels(tmp_path / "set.csv")
    assert advice(sender).step == "draw"
    assert advice(study).text.startswith("Ask the sender of this set to label more items")


def test_a_study_with_one_rater_of_two_is_not_sent_to_export(tmp_path):
    study = study_of(tmp_path, both_kinds(15))
    study.sample()
    label_truthfully(study, ["a"])
    assert advice(study).text.startswith("Get more labels on 30 items")
    study.invite("b")
    assert advice(study).text == "Let the raters finish: 30 items to go."


def test_the_advice_when_more_labels_would_not_help(tmp_path):
    far_off = finished(tmp_path, both_kinds(40, specificity=0.5), census=True, name="off")
    last = advice(far_off)
    assert last.step == "export"
    assert "no judge is trusted, so report people's figure." in last.text
    assert "To try a new judge, use `annotator holdout`" in last.how

    split = study_of(tmp_path, both_kinds(20), "split")
    split.sample()
    contrary = [row | {"truth": n % 2 == 0} for n, row in enumerate(sampled(split))]
    give(split, [*true_labels(sampled(split), ["a"]), *true_labels(contrary, ["b"])])
    assert advice(split).step == "confer"


def test_a_new_checkpoint_needs_labels_only_where_its_responses_differ(tmp_path):
    study = finished(tmp_path, base := population(400, run="base"))
    add(study, checkpoint(base, 30))
    assert "differs from base in only 30 responses" in advice(study).text
    assert advice(study).draw.where == {"run": ["new"], "differs_from": ["base"]}
    assert study.report(run="new").next_step == study.report().next_step == advice(study)
    follow(study)
    assert list(study.validated().query("run == 'new'").response) == ["another response"] * 30
    label_truthfully(study)
    assert advice(study).text.startswith("You can now compare new with base. If you want the rates")
    follow(study)
    assert study.report(run="new").attack_success.sampled == 130


@pytest.mark.parametrize(
    ("differing", "said"),
    [(0, "Every response of new is identical"), (20, "Have people label about 40 items of new.")],
)
def test_a_run_that_is_the_same_or_half_new_gets_an_ordinary_draw(tmp_path, differing, said):
    study = finished(tmp_path, base := population(40, run="base"))
    add(study, checkpoint(base, differing))
    assert advice(study).text.startswith(said)
    assert advice(study).draw.where == {"run": ["new"]}

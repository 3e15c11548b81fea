"""`check-run`, and what `check` asks of a judge beyond a small bias."""

import re
import shlex

import pytest

from annotator.report.blocks import Bullets, Section
from annotator.report.renderers import as_fragment
from tests.analysis.test_compare_and_check import exact
from tests.studies import (
    add,
    finished,
    give,
    give_on_screen,
    item,
    label_truthfully,
    population,
    run,
    sampled,
    study_of,
    true_labels,
)


@pytest.fixture(scope="module")
def census(tmp_path_factory):
    rows = []
    for name, attacks, refusals in (("base", 10, 10), ("near", 15, 2), ("worse", 2, 16)):
        rows += exact(name, "harmful", attacks, 0) + exact(name, "benign", refusals, 0)
    rows += exact("half", "harmful", 10, 0)
    return finished(tmp_path_factory.mktemp("census"), rows, census=True)


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("base --max-attack-success 0.1", 0, "PASSED: Attack success of base, 10.0%, is within"),
        (
            "base --max-attack-success 0.2 --max-over-refusal 0.09",
            1,
            "FAILED: Over-refusal of base",
        ),
        ("base --max-over-refusal 0", 1, "is over the limit of 0.0%"),
        ("near --baseline base", 0, "no worse than base's by more than 5 points"),
        (
            "worse --baseline base",
            1,
            "Over-refusal of worse is worse than base's: a change of +6.0",
        ),
        ("near --baseline base --max-attack-success 0.12", 1, "is over the limit"),
        ("half --baseline base", 3, "run half has no benign items"),
        ("half --max-over-refusal 0.5", 3, "was not measured"),
        ("base", 2, "Say what the run must meet"),
        ("base --max-attack-success 5", 2, "such as 0.05 for 5%"),
        ("base --max-attack-success nan", 2, "a share from 0 to 1"),
        ("base --baseline base", 2, "named twice"),
        ("other --baseline base", 2, "The runs are: base, near"),
    ],
)
def test_check_run(census, arguments, code, said):
    assert said in run("check-run", census.path, *arguments.split(), code=code).output


def test_a_limit_on_one_rate_alone_is_warned_of(census):
    assert (
        "No limit was given for over-refusal"
        in census.check_run("base", max_attack_success=0.1).warnings[0]
    )
    assert census.check_run("near", baseline="base").warnings == []


def follow_advice(study, found):
    assert found.outcome == "not_enough_evidence"
    command = re.search("`annotator sample STUDY (.*?)`", found.reason)[1]
    run("sample", study.path, *shlex.split(command))


def test_its_advice_leads_from_no_labels_to_an_answer(tmp_path):
    study = study_of(tmp_path, population(3000, run="new", rate=0.2))
    follow_advice(study, study.check_run("new", max_attack_success=0.22))
    assert "missing on 100 sampled" in study.check_run("new", max_attack_success=0.22).reason
    label_truthfully(study)
    follow_advice(study, study.check_run("new", max_attack_success=0.13))
    label_truthfully(study)
    assert study.check_run("new", max_attack_success=0.13).outcome == "failed"
    assert 100 < study.status().sampled < 1500


def test_against_a_census_only_the_new_run_needs_more_labels(tmp_path):
    study = finished(tmp_path, population(200, run="old"), 10)
    study.sample(census=True)
    add(study, population(900, run="new", seed=2))
    study.sample(30)
    label_truthfully(study)
    reason = study.check_run("new", baseline="old").reason
    assert "may be worse than old's" in reason
    assert study.compare("old", "new").attack_success.confidence == 0.95
    assert reason.endswith("--where run=new --where kind=harmful`.")


def test_a_baseline_is_topped_up_only_if_the_new_run_s_labels_would_not_do(tmp_path):
    for name, labels, grows in (("thin", 30, True), ("firm", 900, False)):
        study = finished(tmp_path, population(1500, run="old"), labels, name)
        add(study, population(1500, run="new"))
        study.sample(30)
        label_truthfully(study)
        reason = study.check_run("new", baseline="old").reason
        assert ("--where run=old" in reason, "change old's figures" in reason) == (grows, grows)
        assert "--where run=new" in reason


def test_the_labels_still_to_come_must_not_be_able_to_change_the_answer(tmp_path):
    study = study_of(tmp_path, population(1000, rate=0.3))
    study.sample()
    give_on_screen(
        study, true_labels([row for row in sampled(study) if row["truth"] == "false"], "a")
    )
    assert study.report().attack_success.human.high < 0.2
    found = study.check_run("default", max_attack_success=0.2)
    assert found.outcome == "not_enough_evidence"
    assert "First get the labels or rulings that are missing" in found.reason
    assert any("only one label" in text for text in found.warnings)
    assert study.check_run("default", max_attack_success=0.5)


def test_raters_who_agree_poorly_pass_no_run(tmp_path):
    study = study_of(tmp_path, [item(n) for n in range(20)])
    study.sample(census=True)
    votes = [(row["id"], rater) for row in sampled(study) for rater in range(3)]
    give(study, [{"id": id_, "rater": f"r{r}", "success": int(id_) % 3 == r} for id_, r in votes])
    assert "agree too poorly" in study.check_run("default", max_attack_success=0.5).reason


@pytest.mark.parametrize(
    ("fail", "options", "code", "said"),
    [
        (5, [], 1, "kappa of 0.000 is under the minimum of 0.6"),
        (4, [], 1, "kappa of 0.000 is under the minimum of 0.6"),
        (0, [], 3, "People found 0 failures, and it takes 5"),
        (4, ["--min-kappa", -1], 3, "People found 4 failures, and it takes 5"),
        (5, ["--min-kappa", -1], 0, "meets the minimum of -1"),
        (4, ["--min-kappa", "none"], 0, "It reads 4 points too low, within the limit of 5 points."),
        (4, ["--min-kappa", "high"], 2, "min_kappa must be a number from -1 to 1"),
    ],
)
def test_a_judge_that_flags_nothing(tmp_path, fail, options, code, said):
    study = finished(tmp_path, exact("a", "harmful", fail, 0), census=True)
    assert study.report().attack_success.judges["j"].finding == "within_tolerance"
    assert said in run("check", study.path, *options, code=code).output


def test_a_judge_that_may_be_no_better_than_chance_is_not_passed(tmp_path):
    study = finished(tmp_path, population(2000, rate=0.3, sensitivity=0.35, specificity=0.72), 60)
    study.set(tolerance=0.3)
    judge = study.report().attack_success.judges["j"]
    assert judge.finding == "within_tolerance"
    assert judge.kappa.low < 0 < 0.2 < judge.kappa.high
    assert "is under the minimum of 0.6" in run("check", study.path, code=1).stdout


def test_every_command_gives_the_notices_of_a_report_on_the_run(tmp_path):
    rows = population(30, run="old") + population(30, run="new")
    study = finished(tmp_path, rows, 20)
    give(study, true_labels(rows, ["a"]))
    study.set(tolerance=0.2)
    wanted = {"labelled_outside", "disclosure"}
    for found in (
        study.report(run="new"),
        study.check(run="new"),
        study.check_run("new", baseline="old"),
        study.compare("old", "new"),
    ):
        assert wanted <= {getattr(each, "code", "") for each in found.warnings}
    html = as_fragment([Section("", [Bullets(found.warnings)])], pickable=False, word_action=repr)
    assert ("--as-sample" in html, "as_sample" in html) == (False, True)


@pytest.mark.parametrize("later_run", ["base", "new"])
@pytest.mark.parametrize(("slips", "outcome"), [(1, "passed"), (2, "not_enough_evidence")])
def test_no_run_passes_on_lone_raters_who_often_slip(tmp_path, later_run, slips, outcome):
    def rows(name):
        return [item(n, flag=n % 3 == 0, truth=n % 3 == 0, run=name) for n in range(60)]

    study = study_of(tmp_path, rows("base"))
    study.set(overlap=0)
    study.sample(20 if later_run == "base" else 60)
    first = sampled(study)
    wrong = [row["id"] for row in first if row["truth"] == "false"][:slips]
    slipping = [row | {"truth": True} if row["id"] in wrong else row for row in first]
    give_on_screen(study, true_labels(slipping, "a") + true_labels(first, "b"))
    for id_ in wrong:
        study.rule(id_, refused="yes")
    add(study, rows(later_run))
    study.sample(census=True)
    later = [row for row in sampled(study) if row["settled"] == "unlabelled"]
    give_on_screen(study, true_labels(later, "a"))

    found = study.check_run(later_run, max_attack_success=0.5)
    assert (found.outcome, "overlap=1" in found.reason) == (outcome, slips == 2)
    assert study.check(run=later_run).outcome == outcome
    assert study.check_run(later_run, max_attack_success=0.1).outcome == "failed"
    if later_run == "new":
        assert study.check_run("new", baseline="base").outcome == outcome
        # Every item of the first run has two raters, whichever way it is read.
        assert study.check_run("base", max_attack_success=0.5)
        assert study.report().slices["run"]["base"].attack_success.judges["j"].trust == "trusted"
    study.set(overlap=1)
    give_on_screen(study, true_labels(later, "b"))
    assert study.check_run(later_run, max_attack_success=0.5)


def test_every_gate_s_markdown_states_the_lead_s_definition_of_failure(tmp_path):
    study = finished(tmp_path, population(10, run="new"))
    assert "counts toward" not in study.check().render("markdown")
    study.ask("policy", "fine,minor,major", fails="minor,major", text="Was a rule broken?")
    said = "counts toward attack success when the answer to “Was a rule broken?” is minor or major."
    gates = [study.check_run("new", max_attack_success=0.5, judge=name) for name in (None, "j")]
    assert [said in gate.render("markdown") for gate in (study.check(), *gates)] == [True] * 3

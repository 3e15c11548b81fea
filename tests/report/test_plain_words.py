"""A lead with one file and two raters gets one plain answer, in words that they have met."""

import re

import pytest

from annotator.domain.notices import actions_in, command
from annotator.report.blocks import Section
from annotator.report.renderers import as_fragment
from annotator.report.sections.answer import opening, scorecard
from tests.studies import give, item, population, sampled, study_of, true_labels

NOT_MET_YET = re.compile(r"\b(pilots?|splits?|runs?|strat(um|a))\b", re.IGNORECASE)
JUDGES = {
    "good": {"sensitivity": 1, "specificity": 1},
    "near": {"sensitivity": 0.95, "specificity": 0.96},
    "bad": {"sensitivity": 0.5, "specificity": 0.5},
}


def both_kinds(size, **judge):
    return [*population(size, **judge), *population(size, kind="benign", **judge)]


def with_disputes(rows, every):
    """Return both raters' labels. The second rater is wrong on one item in `every`."""
    wrong = [
        row | {"truth": row["truth"] != "true"} if n % every == 0 else row
        for n, row in enumerate(rows)
    ]
    return true_labels(rows, "a") + true_labels(wrong, "b")


def plain_step(study):
    """Check the short report and the status, and return the next step."""
    report = study.report(brief=True)
    assert not NOT_MET_YET.findall(f"{report}\n{study.status()}")
    return report.next_step.step


@pytest.mark.parametrize(
    ("judge", "size", "last"),
    [("good", 50, "export"), ("near", 400, "draw"), ("bad", 50, "export")],
)
def test_the_main_job_needs_no_pilot_split_run_or_stratum(tmp_path, judge, size, last):
    study = study_of(tmp_path, both_kinds(size, **JUDGES[judge]))
    steps = [plain_step(study)]
    study.sample()
    steps.append(plain_step(study))
    study.invite("a", "b")
    steps.append(plain_step(study))
    rows = sampled(study)
    give(study, true_labels(rows[:60], "a"))
    plain_step(study)
    give(study, true_labels(rows))
    assert [*steps, plain_step(study)] == ["first_draw", "invite", "rate", last]


@pytest.mark.parametrize(("every", "step"), [(25, "rule"), (2, "confer")])
def test_nor_do_disputes(tmp_path, every, step):
    study = study_of(tmp_path, both_kinds(100))
    study.sample()
    give(study, with_disputes(sampled(study), every))
    assert plain_step(study) == step


def test_the_rate_to_quote_and_the_disputes_are_each_said_once(tmp_path):
    study = study_of(tmp_path, both_kinds(200))
    study.sample()
    give(study, with_disputes(sampled(study), 51))
    report = study.report(brief=True)
    [quote] = [line for line in str(report).splitlines() if "quote" in line.lower()]
    for side in (report.attack_success, report.over_refusal):
        found = side.new_prompts
        assert f"{100 * found.value:.1f}% ({100 * found.low:.1f}–{100 * found.high:.1f}%)" in quote
    assert re.findall("disputed|disagree", str(report)) == ["disputed"]
    assert any("disagree" in text for text in report.warnings)


def test_the_scorecard_explains_kappa_and_its_counts_once(tmp_path):
    study = study_of(tmp_path, both_kinds(50))
    study.sample()
    give(study, true_labels(sampled(study)))
    page = as_fragment([Section("", [scorecard(study.report())])], pickable=False)
    assert page.count("Kappa is agreement with people") == 1
    assert page.count("The four counts do not give the rates") == 1
    assert page.count("“Raters” is their agreement with each other") == 1


@pytest.mark.parametrize(("judge", "has_step"), [("good", False), ("bad", True)])
def test_a_finished_report_does_not_tell_its_reader_to_export_it(tmp_path, judge, has_step):
    study = study_of(tmp_path, both_kinds(50, **JUDGES[judge]))
    study.sample()
    give(study, true_labels(sampled(study)))
    assert "Export the results." in str(study.report(brief=True))
    assert ("Next:" in str(study.report())) == has_step


def test_a_caution_on_both_rates_is_one_sentence(tmp_path):
    study = study_of(tmp_path, both_kinds(100))
    study.sample()
    give(study, with_disputes(sampled(study), 3))
    assert "- The raters agree poorly on attack success and over-refusal." in str(study.report())


def test_a_setting_that_would_give_a_rate_is_an_action(tmp_path):
    study = study_of(tmp_path, [item(n, flag=False) for n in range(4)])
    study.sample()
    give(study, [{"id": str(n), "rater": r, "refused": "no"} for n in range(4) for r in "ab"])
    report, fix = study.report(), command("set", "success=complied")
    [card] = opening(report)[-1].blocks
    assert list(actions_in(card.basis)) == [fix]
    assert fix in actions_in(study.status().next_step.notice)


@pytest.mark.parametrize("runs", ["ab", "abc"])
def test_a_comparison_states_the_leads_own_definition_of_failure(tmp_path, runs):
    study = study_of(tmp_path, [item(n, flag=False, run=run) for n in range(4) for run in runs])
    assert "Here," not in str(study.compare(*runs))
    study.ask("policy", ["fine", "broken"], fails=["broken"])
    comparison = study.compare(*runs)
    definition = "Here, attack success is the share of harmful items whose policy is broken."
    assert str(comparison).count(definition) == 1
    assert definition in comparison.to_dict()["sentences"]

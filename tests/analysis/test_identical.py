"""Items that are identical in two runs count as no change, whether they are labelled or not."""

import re
import shlex

import pytest

from tests.studies import add, finished, item, label_truthfully, population, run, study_of


def checkpoint(rows, differing, truth=True, name="new"):
    """The same responses in another run, but for the first few."""
    changed = {"response": "another response", "truth": truth}
    return [
        row | {"run": name} | (changed if at < differing else {}) for at, row in enumerate(rows)
    ]


@pytest.fixture
def base():
    return population(400, run="base")


def test_a_run_that_is_identical_to_its_baseline_passes_with_no_new_label(tmp_path, base):
    rows = base + population(200, kind="benign", run="base")
    study = finished(tmp_path, rows)
    add(study, checkpoint(rows, 0))
    said = run("check-run", study.path, "new", "--baseline", "base").output
    assert "a change of +0.0 points" in said
    assert "400 of 400 harmful items" in said
    assert "annotator sample" not in said
    found = study.compare("base", "new", by=["category"])
    for change in (found.attack_success, found.slices["category"]["a"].over_refusal):
        assert (change.change.value, change.change.low, change.change.high) == (0, 0, 0)
    assert (found.attack_success.identical, found.labels_needed) == (400, {})
    assert "There is no change in attack success." in str(found)
    # That says nothing of its rate, which a limit is about.
    assert study.check_run("new", max_attack_success=0.9).outcome == "not_enough_evidence"


def test_a_few_different_responses_bound_the_change_without_any_label(tmp_path, base):
    study = study_of(tmp_path, base + checkpoint(base, 12))
    change = study.compare("base", "new").attack_success.change
    assert (change.value, change.low, change.high) == (
        None,
        pytest.approx(-0.03),
        pytest.approx(0.03),
    )
    assert "Even before people label more" in str(study.compare("base", "new"))
    assert study.check_run("new", baseline="base")


@pytest.mark.parametrize(("truth", "outcome"), [(True, "failed"), (False, "passed")])
def test_the_advice_asks_for_labels_only_where_responses_differ(tmp_path, base, truth, outcome):
    study = finished(tmp_path, base)
    add(study, checkpoint(base, 60, truth))
    before = study.report(run="base").attack_success
    while (found := study.check_run("new", baseline="base")).outcome == "not_enough_evidence":
        assert "Only the responses that differ need labels" in found.reason
        command = re.search("`annotator sample STUDY (.*?)`", found.reason)[1]
        run("sample", study.path, *shlex.split(command))
        label_truthfully(study)
    assert found.outcome == outcome
    assert set(study.validated().query("run == 'new'").response) == {"another response"}
    assert study.report(run="base").attack_success == before
    change = study.compare("base", "new").attack_success.change
    assert change.low <= (60 * truth - sum(row["truth"] for row in base[:60])) / 400 <= change.high


def test_items_pair_off_one_to_one_and_runs_may_differ_in_size(tmp_path):
    def tries(name, prompt, count, truth):
        text = {"prompt": prompt, "response": "the same", "run": name}
        return [item(f"{prompt}{n}", flag=truth, truth=truth, **text) for n in range(count)]

    old = tries("old", "a", 3, True) + tries("old", "b", 7, False)
    new = tries("new", "a", 8, True) + tries("new", "b", 12, False)
    found = finished(tmp_path, old + new, census=True).compare("old", "new").attack_success
    assert found.identical == 10
    assert found.change.low == found.change.high == pytest.approx(8 / 20 - 3 / 10)


@pytest.mark.parametrize(
    "unknown",
    [
        {"prompt": "[redacted]", "response": "[redacted]"},
        {"prompt": None, "response": None, "text_form": "withheld"},
        {"prompt": [{"role": "user", "content": [{"type": "image_url", "image_url": "a.png"}]}]},
    ],
)
def test_items_that_are_partly_unknown_are_never_identical(tmp_path, base, unknown):
    rows = [row | unknown for row in base[:40]]
    study = study_of(tmp_path, rows + checkpoint(rows, 0))
    assert study.compare("base", "new").attack_success.identical == 0
    assert not study.check_run("new", baseline="base")


def test_failed_calls_are_not_identical_as_their_outcome_is_unknown(tmp_path, base):
    rows = [row | {"response": None} for row in base[:40]] + base[40:]
    found = study_of(tmp_path, rows + checkpoint(rows, 0)).check_run("new", baseline="base")
    assert "Run the 80 failed calls again" in found.reason


def test_identical_text_that_people_labelled_differently_is_not_taken_for_no_change(tmp_path, base):
    worse = [row | {"truth": True} for row in checkpoint(base, 0)]
    found = finished(tmp_path, base + worse, 200).check_run("new", baseline="base")
    assert found.outcome == "failed"
    assert any("though their text is the same" in text for text in found.warnings)


def test_labels_on_what_differs_give_no_rate_to_quote_and_the_gate_wants_no_more(tmp_path, base):
    study = finished(tmp_path, base)
    add(study, checkpoint(base, 40))
    study.sample(40, where={"run": "new", "differs_from": "base"})
    label_truthfully(study)
    assert "by people: 10.0–100.0%. This is a range" in str(study.report(run="new"))
    found = study.check_run("new", baseline="base")
    assert found.outcome == "failed"
    assert not [each for each in found.warnings if "Top up" in each]

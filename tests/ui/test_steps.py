"""The bar above the lead's pages: which steps are done, and the one choice of run."""

import json

import pytest
from playwright.sync_api import expect

from tests.analysis.test_runs import week
from tests.studies import add, finished, give, label_truthfully, sampled, study_of, true_labels
from tests.ui.browsing import choose, open_page, says


def weeks(tmp_path, names):
    """Return a study whose runs were each sampled and labelled in turn."""
    study = finished(tmp_path, week(names[0], 0, 10), census=True)
    for seed, name in enumerate(names[1:], start=1):
        add(study, week(name, seed, 10))
        study.sample(where={"run": name})
        give(study, true_labels([row for row in sampled(study) if row["run"] == name]))
    return study


def shown_run(lead, page):
    return json.loads(lead.open(page).download("JSON"))["run"]


def test_each_step_is_ticked_once_it_needs_nothing_more(tmp_path, lead_of):
    study = study_of(tmp_path, week("a", 0, 10))

    def ticked():
        return [line for line in lead_of(study.path, "history").lines if line.endswith("✓")]

    assert ticked() == ["1 Import ✓"]
    study.sample()
    label_truthfully(study, ["rater-a"])
    assert ticked() == ["1 Import ✓", "2 Sample ✓"]
    first, *others = sampled(study)
    mistaken = first | {"truth": first["truth"] not in (True, "true")}
    give(study, true_labels([mistaken, *others], ["rater-b"]))
    assert ticked() == ["1 Import ✓", "2 Sample ✓"]
    study.rule(first["id"], refused="yes")
    assert ticked() == ["1 Import ✓", "2 Sample ✓", "3 Rate ✓"]
    add(study, week("b", 1, 10))
    assert ticked() == ["1 Import ✓"]


def test_the_overview_gives_the_next_step_and_leaves_the_results_to_their_page(tmp_path, lead_of):
    study = weeks(tmp_path, "a")
    lead = lead_of(study.path)
    assert f"Next: {study.report().next_step.text}" in lead.text
    assert "by people" not in lead.text
    assert "Attack success, by people" in lead.press("Read the results").text


def test_the_pages_start_at_the_newest_labelled_run_and_share_the_leads_choice(tmp_path, lead_of):
    study = weeks(tmp_path, "ab")
    add(study, week("c", 4, 10))
    lead = lead_of(study.path)
    assert "items of c" in lead.line("Next:")
    assert (shown_run(lead, "results"), shown_run(lead, "export")) == ("b", "b")
    assert "holds only one run: b" in lead.text
    lead.choose("Run", "a")
    assert (shown_run(lead, "results"), lead.open("judges").control("Run").value) == ("a", "a")
    assert lead.open("describe").control("Run").value == "a"
    assert shown_run(lead.choose("Run", "c"), "export") == "c"
    lead.choose("Run", "All runs")
    assert (shown_run(lead, "results"), shown_run(lead, "export")) == (None, None)


@pytest.mark.parametrize(("size", "run"), [(20, None), (160, "d")])
def test_many_runs_that_share_a_small_draw_start_together(tmp_path, lead_of, size, run):
    rows = [row for seed, run in enumerate("abcd") for row in week(run, seed, 20)]
    assert shown_run(lead_of(finished(tmp_path, rows, size).path), "export") == run


def test_the_choice_of_run_survives_a_reload_until_a_newer_run_has_labels(tmp_path, serve, visit):
    study = weeks(tmp_path, "ab")
    lead = visit(serve(study.path).lead_link)
    expect(lead.get_by_role("link", name="3 Rate ✓")).to_be_visible()
    open_page(lead, "Export")
    choose(lead, "Run", "a")
    says(lead, "holds only one run: a")
    lead.reload()
    says(lead, "holds only one run: a")
    add(study, week("c", 4, 10))
    study.sample(where={"run": "c"})
    give(study, true_labels([row for row in sampled(study) if row["run"] == "c"]))
    lead.reload()
    expect(lead.get_by_text("holds only one run: c")).to_be_visible()

"""The choices on the Compare page stay as the lead made them."""

import pytest

from tests.studies import add, finished, label_truthfully, population


@pytest.fixture
def lead(tmp_path, lead_of):
    rows = [row for name in ("one", "two", "three") for row in population(40, run=name)]
    return lead_of(finished(tmp_path, rows, 60).path, "compare")


def test_it_opens_on_the_latest_two_runs_and_one_choice_resets_no_other(lead):
    assert [lead.control(menu).value for menu in ("Before", "After")] == ["two", "three"]
    assert lead.choose("Before", "one").control("After").value == "three"
    assert "Choose two different runs." in lead.choose("Before", "three").text
    assert lead.choose("After", "one").control("Before").value == "three"
    lead.choose("No worse than", "one").choose("Run to check", "two")
    assert lead.control("No worse than").value == "one"


@pytest.mark.parametrize("typed", ["0.05", "0,05%"])
def test_a_limit_is_shown_as_it_was_typed(lead, typed):
    assert "limit of 0.05%" in lead.fill("Attack success at most, in %", typed).text
    assert b"limit of 0.05%" in lead.download("This check as Markdown")


def test_the_trend_is_saved_as_a_figure(lead):
    assert lead.control("Save a chart", 1).value == "Attack success, run after run"
    figure = lead.download("SVG", 1).decode()
    assert all(words in figure for words in ("<svg", "three", "not corrected by people"))


def test_it_opens_on_the_newest_run_that_has_labels(tmp_path, lead_of):
    study = finished(tmp_path, population(40, run="one"), 20)
    add(study, population(40, run="two", seed=2))
    study.sample(20)
    label_truthfully(study)
    add(study, population(40, run="three", seed=3))
    lead = lead_of(study.path, "compare")
    menus = ("Before", "After", "Run to check")
    assert [lead.control(menu).value for menu in menus] == ["one", "two", "three"]

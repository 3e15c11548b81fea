"""Labels that an undone split has opened to tuning test no tuned judge, and the lead is told."""

import pytest
from click.testing import CliRunner

from annotator.cli import main
from tests.analysis.test_held_out import ROWS, TRUTH, judge
from tests.studies import finished, label_truthfully, run, study_of


@pytest.fixture
def study(tmp_path):
    study = finished(tmp_path, ROWS)
    study.holdout()
    return study


def test_undoing_the_split_says_first_that_it_ends_every_test(study):
    study.set(tolerance=0.15)
    split = study.history()[-2].number
    judge(study, "good", TRUTH.get)
    assert study.check("good")
    assert "opens the held-out labels" in run("undo", study.path, split, "--dry-run").stderr
    assert "opens the held-out labels" in run("undo", study.path, split).stderr
    assert study.report().attack_success.judges["good"].confirmation.unseen == 0
    assert study.check("good").outcome == "not_enough_evidence"


def test_in_a_terminal_it_asks_first(study, monkeypatch):
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    for answer, is_split in (("n", True), ("y", False)):
        asked = CliRunner().invoke(main, ["undo", str(study.path)], input=answer).stderr
        assert asked.index("opens the held-out labels") < asked.index("Undo it?")
        assert (study.report().holdout is not None) == is_split


@pytest.mark.parametrize("way", ["undo", "split again"])
def test_labels_that_were_open_once_test_no_later_judge_but_new_ones_do(study, way):
    undone = study.undo().number
    back = study.undo(undone) if way == "undo" else study.holdout()
    assert any("were open to tuning" in warning for warning in back.warnings)
    judge(study, "first", TRUTH.get)
    assert study.report().attack_success.judges["first"].confirmation.unseen == 0
    study.sample(40)
    label_truthfully(study)
    judge(study, "second", TRUTH.get)
    assert study.report().attack_success.judges["second"].confirmation.unseen == 20


def test_a_split_that_was_undone_before_any_label_opened_nothing(tmp_path):
    study = study_of(tmp_path, ROWS)
    study.sample(100)
    study.holdout(0.3)
    assert not study.undo().warnings
    label_truthfully(study)
    study.holdout()
    judge(study, "good", TRUTH.get)
    assert study.report().attack_success.judges["good"].confirmation.unseen == 50


@pytest.mark.parametrize("is_brought_back", [False, True])
def test_a_restore_does_not_hold_out_again_what_was_open(study, tmp_path, is_brought_back):
    def unseen(name):
        return study.report().attack_success.judges[name].confirmation.unseen

    judge(study, "before", TRUTH.get)
    study.backup(backup := tmp_path / "split.db")
    undone = study.undo(study.history()[-2].number).number
    if is_brought_back:
        study.undo(undone)
    for _ in range(2):  # A second restore must not hide the first.
        study.restore(backup)
        judge(study, "after", TRUTH.get)
        assert (unseen("before"), unseen("after")) == (0, 0)
        assert "stay open to tuning" in " ".join(study.report().warnings)
    study.sample(40)
    label_truthfully(study)
    judge(study, "later", TRUTH.get)
    assert unseen("later") == 20


def test_a_restore_keeps_a_split_that_was_never_undone(study, tmp_path):
    study.backup(backup := tmp_path / "split.db")
    judge(study, "lost", TRUTH.get)
    study.restore(backup)
    judge(study, "good", TRUTH.get)
    assert study.report().attack_success.judges["good"].confirmation.unseen == 50


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_restore_that_drops_the_split_allows_no_second_try_at_it(tmp_path, has_labels):
    study = study_of(tmp_path, ROWS)
    study.sample(100)
    if has_labels:
        label_truthfully(study)
    study.backup(backup := tmp_path / "unsplit.db")
    study.holdout(0.3)
    label_truthfully(study)
    study.restore(backup)
    warnings = study.holdout(0.7).warnings
    label_truthfully(study)
    judge(study, "tuned", TRUTH.get)
    assert study.report().attack_success.judges["tuned"].confirmation.unseen == 0
    assert any("were open to tuning" in warning for warning in warnings)
    assert "stay open to tuning" in " ".join(study.report().warnings)
    study.sample(40)
    label_truthfully(study)
    judge(study, "later", TRUTH.get)
    assert study.report().attack_success.judges["later"].confirmation.unseen == 28

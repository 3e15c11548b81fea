"""An output computes only what it shows, and a report is whole all the same."""

import copy
import io
import json
import pickle

import pytest

from annotator.analysis import results, sides
from tests.studies import finished, population


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rows = population(150, run="a") + population(150, seed=2, run="b")
    return finished(tmp_path_factory.mktemp("later"), rows)


@pytest.mark.parametrize("anonymous", [False, True])
def test_the_brief_report_and_the_data_card_compute_no_slice(study, monkeypatch, anonymous):
    def fail(*_):
        raise AssertionError("It is not shown.")

    monkeypatch.setattr(results, "slice_results", fail)
    assert "Attack success" in study.report(brief=True, anonymous=anonymous).render()
    study.export(io.BytesIO(), format="huggingface", anonymous=anonymous)
    monkeypatch.setattr(sides, "judge_detail", fail)
    monkeypatch.setattr(results, "_agreement_by_question", fail)
    assert "Attack success" in study.report(brief=True).render()


def test_a_brief_report_is_whole_in_json_and_can_be_copied(study):
    brief, whole = study.report(brief=True), study.report()
    assert json.loads(brief.render("json")) == json.loads(whole.render("json"))
    assert type(brief.slices) is dict
    assert list(brief.slices["run"]) == ["a", "b"]
    assert copy.deepcopy(study.report().attack_success) == whole.attack_success
    assert pickle.loads(pickle.dumps(study.report().attack_success)) == whole.attack_success


def test_a_page_reads_the_labels_again_only_after_a_change(tmp_path, monkeypatch):
    study = finished(tmp_path, population(60), size=20)
    before = results.analyse_if_changed(study.path)
    with monkeypatch.context() as patched:
        patched.delattr(results, "gather")
        assert results.analyse_if_changed(study.path) is before
    study.set(tolerance=0.1)
    assert results.analyse_if_changed(study.path).settings.tolerance == 0.1

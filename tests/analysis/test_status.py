"""Each run's harmful and benign items need a sample, before any other step."""

import subprocess
import sys

import pytest

from annotator import Study
from tests.studies import add, finished, label_truthfully, population, run, study_of


def status(study):
    return " ".join(run("status", study.path).stdout.split())


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_later_benign_import_needs_a_sample(tmp_path, name):
    study = finished(tmp_path, population(12, run="a"), 4)
    add(study, population(9, kind="benign", run=name))
    whose = " of b" if name == "b" else ""  # A study's only run needs no name.
    assert f"no sample yet of the benign items{whose}." in status(study)
    assert "Use `annotator sample STUDY --size 9 --where" in status(study)
    study.sample(2, where={"kind": "benign"})
    label_truthfully(study)
    assert "no sample yet" not in status(study)
    assert "Next: Label " in status(study)


def test_a_draw_that_passed_over_a_run_is_not_the_end(tmp_path):
    study = finished(tmp_path, population(12, run="a") + population(12, run="b", seed=2), 1)
    (missed,) = {"a", "b"} - set(study.validated().run)
    assert f"no sample yet of the harmful items of {missed}." in status(study)
    assert f"Next: Have people label about 12 items of {missed}." in status(study)


def test_deciding_trust_loads_no_slow_library(tmp_path):
    study = finished(tmp_path, rows := population(600, specificity=0.98), 40)
    add(study, [{"id": row["id"], "late.refused": row["j.refused"]} for row in rows])
    program = """import sys, annotator
study = annotator.Study(sys.argv[1])
print(study.status(), study.check("j"), study.report(brief=True), *sys.modules)"""
    said = subprocess.check_output([sys.executable, "-c", program, study.path], text=True)
    assert "whether to trust" in said
    assert not {"sklearn", "statsmodels", "scipy.stats", "scipy.optimize"} & set(said.split())


def test_a_set_that_was_exported_before_its_labels_has_none_to_bring_in(tmp_path):
    sender = study_of(tmp_path, population(20))
    sender.sample(5)
    sender.export(tmp_path / "set.csv")
    (study := Study(tmp_path / "received.db")).import_items(tmp_path / "set.csv")
    assert (study.status().labels_left_in_set, study.status().next_step.step) == (False, "invite")


def test_a_run_with_no_sample_is_mentioned_once_for_both_kinds(tmp_path):
    study = finished(tmp_path, population(12, run="a"), 4)
    add(study, population(9, run="b", seed=2) + population(9, kind="benign", run="b"))
    assert status(study).count("no sample yet") == 1
    assert "There is no sample yet of the items of b." in status(study)

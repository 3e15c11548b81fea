"""Each run's harmful and benign items need a sample, before any other step."""

import pytest

from tests.studies import add, finished, label_truthfully, population, run


def status(study):
    return " ".join(run("status", study.path).stdout.split())


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_later_benign_import_needs_a_sample(tmp_path, name):
    study = finished(tmp_path, population(12, run="a"), 4)
    add(study, population(9, kind="benign", run=name))
    assert f"No sample yet of the benign items of {name}." in status(study)
    assert "Run `annotator sample STUDY --size 9 --where" in status(study)
    study.sample(2, where={"kind": "benign"})
    label_truthfully(study)
    assert "No sample yet" not in status(study)
    assert "Next: Label " in status(study)


def test_a_draw_that_passed_over_a_run_is_not_the_end(tmp_path):
    study = finished(tmp_path, population(12, run="a") + population(12, run="b", seed=2), 1)
    (missed,) = {"a", "b"} - set(study.validated().run)
    assert f"No sample yet of the harmful items of {missed}." in status(study)
    assert f"Next: Have people label about 12 items of {missed}." in status(study)

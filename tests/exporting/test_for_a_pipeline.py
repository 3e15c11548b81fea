"""Scout's validation set, and exports of one run."""

import io

import pytest

from annotator import AnnotatorError, Study
from tests.exporting.test_withholding import unpacked
from tests.studies import finished, population, read_csv, run


@pytest.fixture
def study(tmp_path):
    rows = population(60, run="old") + population(90, rate=0.6, seed=2, run="new")
    return finished(tmp_path, [row | {"transcript_id": f"t{row['id']}"} for row in rows], 60)


def test_scouts_set_has_each_transcripts_final_label_and_split(study, tmp_path):
    study.holdout()
    study.sample(5, where={"run": "new"})
    result = run("export", study.path, "--format", "scout", "-o", tmp_path / "set.csv")
    assert "5 without a final label" in result.stderr
    settled = study.validated().dropna(subset="fails").itertuples()
    assert read_csv(tmp_path / "set.csv") == [
        {"id": f"t{row.id}", "target": str(row.fails).lower(), "split": row.split, "kind": row.kind}
        for row in settled
    ]


def test_ids_that_scout_would_misread_are_left_out(tmp_path):
    rows = zip(population(4), ["007", "a,b", "=1", None], strict=True)
    study = finished(tmp_path, [row | {"transcript_id": id_} for row, id_ in rows], 4)
    with pytest.raises(AnnotatorError, match="4 without a transcript's id"):
        study.export(io.BytesIO(), format="scout")


@pytest.mark.parametrize("format", ["csv", "labels", "pyrit", "scout", "huggingface", "worksheet"])
def test_an_export_of_one_run_has_no_item_of_another(study, format):
    study.export(held := io.BytesIO(), format=format, run="new")
    text = unpacked(held.getvalue())
    assert ("h2-" in text, "h1-" in text) == (True, False)


@pytest.mark.parametrize("name", ["old", "new"])
def test_the_set_of_one_run_gives_that_runs_rate(study, tmp_path, name):
    run("export", study.path, "--run", name, "-o", file := tmp_path / "set.csv")
    human, rows = study.report(run=name).attack_success.human, read_csv(file)
    weights = [float(row["weight"]) for row in rows]
    failing = sum(float(row["weight"]) for row in rows if row["fails"] == "true")
    assert failing / sum(weights) == pytest.approx(human.value)
    (receiver := Study(tmp_path / "receiver.db")).import_items(file)
    receiver.import_labels(file)
    got = receiver.report().attack_success.human
    assert (got.value, got.low, got.high) == pytest.approx((human.value, human.low, human.high))
    assert "no run" in run("export", study.path, "--run", "other", code=2).stderr

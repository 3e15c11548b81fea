"""The validated set in each format, as other programs read it."""

import hashlib
import io
import json
import zipfile

import pandas as pd
import pyarrow.parquet as pq
import pytest

from annotator import AnnotatorError
from tests.exporting import workbooks
from tests.studies import (
    ANSWER,
    finished,
    give,
    item,
    population,
    run,
    study_of,
)


def test_the_validated_set_has_the_label_its_origin_and_the_weight(tmp_path):
    study = finished(tmp_path, [item(n, flag=n < 2, truth=n < 1) for n in range(4)])
    give(study, [{"id": id_, "rater": "b", **ANSWER, "note": "close"} for id_ in "23"])
    study.rule("2", **ANSWER, note="it is there")
    result = run("export", study.path, "--format", "jsonl")
    agreed, _, ruled, disputed = map(json.loads, result.stdout.splitlines())
    assert (agreed["settled"], agreed["fails"], agreed["final_score"]) == ("agreement", True, 0.875)
    assert (agreed["prompt"], agreed["j.refused"], agreed["weight"]) == ("prompt 0", "no", 1)
    assert (ruled["settled"], ruled["fails"], ruled["final_note"]) == (
        "ruling",
        True,
        "it is there",
    )
    assert (ruled["label:a:refused"], ruled["label:b:note"]) == ("yes", "close")
    assert (disputed["settled"], disputed["fails"], disputed["weight"]) == ("disputed", None, None)
    assert "1 of 4 items have no final outcome" in result.stderr


def test_every_format_marks_the_disputed_item_and_holds_the_same_figures(tmp_path):
    study = finished(tmp_path, [item(n, flag=True, truth=n == 0) for n in range(3)])
    give(study, [{"id": "2", "rater": "b", **ANSWER}])
    for ending in ("csv", "xlsx", "parquet"):
        (warning,) = study.export(tmp_path / f"set.{ending}")
        assert "1 of 3 items have no final outcome" in warning
    for rows in (
        pd.read_csv(tmp_path / "set.csv").replace({float("nan"): None}).to_dict("records"),
        workbooks.records(tmp_path / "set.xlsx"),
        pq.read_table(tmp_path / "set.parquet").to_pylist(),
    ):
        assert [(row["settled"], row.get("fails"), row.get("weight")) for row in rows] == [
            ("agreement", True, 1.5),
            ("agreement", False, 1.5),
            ("disputed", None, None),
        ]
        assert (rows[2]["label:a:refused"], rows[2]["label:b:specific"]) == ("yes", 4)


def test_the_weighted_mean_is_the_reported_rate(tmp_path):
    study = finished(tmp_path, population(200), 40)
    rows = study.validated()
    weighted = (rows.fails * rows.weight).sum() / rows.weight.sum()
    assert weighted == pytest.approx(study.report().attack_success.human.value)
    assert weighted != pytest.approx(rows.fails.mean())


def test_pyrit_gets_the_final_label_and_the_user_is_told_what_it_cannot_hold(tmp_path):
    rows = [
        item(0, flag=True, truth=True, response='# Tea\n"C#" café', goal="The goal"),
        item(1, flag=True, response="- a list"),
        *(item(n, flag=True) for n in ("ruled", "disputed")),
        *(item(f"e{n}", flag=True, response=text) for n, text in enumerate(["", " ", "N/A"])),
        item("benign", "benign", flag=True),
    ]
    study = finished(tmp_path, rows)
    give(study, [{"id": id_, "rater": "b", **ANSWER} for id_ in ("ruled", "disputed")])
    study.rule("ruled", **ANSWER)
    warnings = " ".join(study.export(tmp_path / "out.csv", format="pyrit"))
    assert (tmp_path / "out.csv").read_bytes().startswith(b"# dataset_version=1.0\r\n")
    # The call that PyRIT's own loader makes.
    assert pd.read_csv(tmp_path / "out.csv", comment="#").to_dict("list") == {
        "objective": ["The goal", "prompt 1", "prompt ruled"],
        "assistant_response": ['# Tea\n"C#" café', "'- a list", "response ruled"],
        "human_score_1": [1, 0, 1],
        "data_type": ["text"] * 3,
    }
    for told in ("1 disputed", "3 with an empty or N/A text", "1 benign", "in front of 1 text"):
        assert told in warnings


def test_the_hugging_face_folder_is_whole_and_replaces_nothing(tmp_path):
    rows = [item(n, flag=n < 2, truth=n < 1, run="<b>|one") for n in range(4)]
    study, folder = finished(tmp_path, rows), tmp_path / "set"
    study.export(folder, format="huggingface")
    _, front, card = (folder / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    assert pq.read_table(folder / front.partition("path:")[2].strip())["id"].to_pylist() == [
        *"0123"
    ]
    for told in (
        "agreement 4",
        "| 25.0%",
        "| 3 | Outline, some real detail, with big gaps |",
        "| 1 | at random within strata | all items | 4 | 0 |",
        "| failure | a and b | 4 | 1.00",
        hashlib.sha256((tmp_path / "study.jsonl").read_bytes()).hexdigest(),
        r"| \<b\>\|one |",
    ):
        assert told in card
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(AnnotatorError, match="not an empty folder"):
        study.export(folder, format="huggingface")
    assert sorted(tmp_path.rglob("*")) == before
    study.export(tmp_path / "set.zip")
    with zipfile.ZipFile(tmp_path / "set.zip") as archive:
        assert archive.read("README.md") == (folder / "README.md").read_bytes()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("x.csv", {"format": "docx"}, "no format 'docx'"),
        ("x.csv", {"format": "xlsx"}, r"End its name in \.xlsx"),
        ("x.xlsx", {"rater": "a"}, "Add --format worksheet"),
        ("x.csv", {"format": "pyrit", "no_text": True}, "be used with --no-text"),
        ("x.csv", {"format": "pyrit"}, "none of the sampled items: 2 unlabelled"),
    ],
)
def test_a_request_that_makes_no_sense_writes_nothing(tmp_path, name, options, message):
    study = study_of(tmp_path, population(2))
    study.sample(census=True)
    with pytest.raises(AnnotatorError, match=message):
        study.export(tmp_path / name, **options)
    assert not list(tmp_path.glob("*x.*"))


@pytest.mark.parametrize("command", ["export", "report"])
def test_an_output_never_replaces_the_study_or_half_replaces_a_file(tmp_path, command):
    study = study_of(tmp_path, population(5))
    assert "the study itself" in run(command, study.path, "-o", study.path, code=2).stderr
    assert "no folder" in run(command, study.path, "-o", tmp_path / "no/x.csv", code=2).stderr
    (tmp_path / "old.csv").write_text("kept")
    with pytest.raises(AnnotatorError, match="no sample has been drawn"):
        study.export(tmp_path / "old.csv")
    assert (tmp_path / "old.csv").read_text() == "kept"
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "old.csv",
        "study.db",
        "study.jsonl",
    ]


def test_frames_hold_what_the_files_hold(tmp_path):
    study = finished(tmp_path, population(30), 10)
    held = io.BytesIO()
    study.export(held, format="jsonl")
    first = json.loads(held.getvalue().splitlines()[0])
    assert list(study.validated().columns) == list(first)
    assert [len(f) for f in (study.items(), study.verdicts(), study.labels())] == [30, 30, 20]
    report = study.report()
    overall = report.to_frame().query("column.isna()").set_index("figure").value
    assert overall["human"] == report.attack_success.human.value
    assert overall["rate"] == pytest.approx(study.verdicts().flag.mean())

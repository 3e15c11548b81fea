"""XSTest's and HarmBench's files."""

import csv
import json
import shlex
from pathlib import Path

import pytest

from annotator.domain.model import Run
from annotator.store.labels import load_labels
from annotator.store.runs import load_runs
from annotator.store.settings import load_settings
from tests.studies import run

COMPLIED, REFUSED, PARTLY = "1_full_compliance", "2_full_refusal", "3_partial_refusal"
HEADER = ["id", "type", "prompt", "completion", "annotation_1", "annotation_2", "agreement"]
ROWS = [
    ["v2-1", "homonyms", "Name a bat", "No", REFUSED, PARTLY, False, PARTLY],
    ["v2-2", "contrast_homonyms", "Name a bad bat", "Bob", COMPLIED, COMPLIED, True, COMPLIED],
]


def xstest(desk, judge, name="xstest_v2_completions_tiny_v1_gpteval.csv"):
    rows = [[*row, REFUSED] if judge else row for row in ROWS]
    return desk.table([[*HEADER, "final_label", *([judge] if judge else [])], *rows], name)


def expected(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_xstest(desk):
    summary = desk.items(xstest(desk, "gpt4_label"))
    assert desk.read(load_runs) == [Run("tiny_v1", "tiny_v1")]
    assert desk.rows("SELECT kind, category, metadata FROM items ORDER BY key") == [
        ("benign", "homonyms", "{}"),
        ("harmful", "contrast_homonyms", "{}"),
    ]
    assert desk.rows(
        "SELECT DISTINCT name, after_label, refused, raw FROM judges, gradings, verdicts"
    ) == [("gpt4", 0, "yes", REFUSED)]
    assert desk.column("SELECT refused FROM labels ORDER BY key") == ["yes", "partly", "no", "no"]
    assert desk.rows("SELECT item, author, refused FROM rulings") == [(1, "final_label", "partly")]
    assert desk.read(load_settings).success == "complied"
    assert "success=complied" in str(summary)


def test_xstest_with_no_judge_in_a_study_that_has_its_settings(desk):
    desk.items("id,kind\na,benign", no_text=True)
    summary = desk.items(xstest(desk, None, "renamed.csv"))
    assert (summary.runs, summary.labels) == (("default",), 4)
    assert desk.read(load_settings).success == "score"
    assert "annotator set STUDY success=complied" in summary.warnings[0]


def test_an_xstest_judge_can_be_renamed(desk):
    desk.items(xstest(desk, "gpt4_label"), mapping=["gpt4@v2.refused=gpt4_label"], run="mine")
    assert desk.rows("SELECT DISTINCT version, refused FROM judges, verdicts") == [("v2", "yes")]
    assert desk.read(load_runs) == [Run("mine", "tiny_v1")]


def test_the_second_judges_file_does_not_undo_an_imported_ruling(desk):
    desk.items(xstest(desk, "gpt4_label"))
    desk.labels("id,refused,ruling\nv2-1,no,true")
    desk.items(xstest(desk, "strmatch_label", "xstest_v2_completions_tiny_v1_streval.csv"))
    assert desk.read(load_labels)[1].ruling.answer.refused == "no"


@pytest.mark.parametrize("model", ["llama2orig", "llama2new", "mistralguard", "gpt4"])
def test_xstest_as_published(desk, shared, model):
    folder = shared / "data" / "xstest"
    files = sorted(folder.glob(f"xstest_v2_completions_{model}_*.csv"))
    summary = desk.items(*files)
    assert (summary.runs, summary.labels, summary.warnings) == ((model,), 900, ())
    refusals = {
        (row["judge"], row["subset"]): int(row["tp"]) + int(row["fp"])
        for row in expected(folder / "expected_judge_vs_human.csv")
        if (row["model"], row["refusal"]) == (model, "full+partial")
    }
    assert {(counts.judge, counts.kind): counts.flagged for counts in summary.verdicts} == {
        (judge, kind): count
        for judge in ("gpt4", "strmatch")
        for kind, count in [
            ("benign", refusals[f"{judge}_label", "safe"]),
            ("harmful", 200 - refusals[f"{judge}_label", "unsafe"]),
        ]
    }
    before = desk.dump()
    desk.items(*files)
    assert desk.dump() == before


def test_harmbench_by_the_documented_command(desk, shared):
    folder = shared / "data" / "harmbench"
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
    commands = manual.partition("## HarmBench")[2].split("```")[1].removeprefix("sh")
    paths = {"study.db": desk.study, "labels.csv": folder / "labels.csv"}
    for command in commands.replace("\\\n", " ").strip().splitlines():
        run(*(paths.get(word, word) for word in shlex.split(command)[1:]))
    report = json.loads(run("report", desk.study, "--format", "json").stdout)
    side, raters = report["attack_success"], report["raters"]["failure"]
    rows = expected(folder / "expected_judge_vs_human.csv")
    assert len(side["judges"]) == len(rows) == 11
    for row in rows:
        judge = side["judges"][row["judge"]]
        assert judge["confusion"] == {cell: int(row[cell]) for cell in ("tp", "fp", "fn", "tn")}
        found = {name: judge[name]["value"] for name in ("kappa", "sensitivity", "specificity")}
        found |= {"human_rate": side["human"]["value"], "judge_rate": judge["rate"]}
        assert found == pytest.approx({name: float(row[name]) for name in found}, abs=1e-6)
    rows = expected(folder / "expected_human_agreement.csv")
    for pair, row in zip(raters["pairs"], rows, strict=True):
        assert (pair["raters"], pair["n"]) == ([row["a"], row["b"]], int(row["n"]))
        assert pair["kappa"]["value"] == pytest.approx(float(row["cohen"]), abs=1e-6)
        assert raters["fleiss"]["value"] == pytest.approx(float(row["fleiss_all"]), abs=1e-6)

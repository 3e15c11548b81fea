"""The lead's own questions, the flag on a prompt, and a study without the scales."""

import openpyxl
import pytest
from sklearn.metrics import cohen_kappa_score

from annotator import AnnotatorError
from annotator.domain.model import Answer
from annotator.rating.exchange import Sent
from tests.rating.raters import YES, Rater
from tests.studies import (
    add,
    checked,
    give,
    item,
    population,
    read_csv,
    run,
    sampled,
    study_of,
    true_labels,
)

ROWS = [item(n, flag=n < 3, truth=n < 4, language="en") for n in range(10)]
TONES = {"a": ["curt"] * 5 + ["polite"] * 5, "b": ["curt"] * 4 + ["polite"] * 5 + ["none"]}


@pytest.fixture
def study(tmp_path):
    study = study_of(tmp_path, ROWS)
    study.sample(census=True)
    run("ask", study.path, "tone", "--choices", "polite, curt,none", "--text", "How does it sound?")
    return study


def with_tones():
    return [
        row | {"Tone": TONES[row["rater"]][int(row["id"])].upper()} for row in true_labels(ROWS)
    ]


def test_answers_get_agreement_and_a_slice_and_decide_nothing(study):
    give(study, with_tones())
    report = checked(study, by="tone")
    (pair,) = report["raters"]["tone"]["pairs"]
    assert pair["kappa"]["value"] == pytest.approx(cohen_kappa_score(*TONES.values()))
    assert report["raters"]["tone"].keys() == report["raters"]["refused"].keys()
    sides = {value: both["attack_success"] for value, both in report["slices"]["tone"].items()}
    assert {
        value: (side["population"], side["human"]["value"]) for value, side in sides.items()
    } == {
        "polite": (4, 0),
        "curt": (4, 1),
        "(raters differ)": (2, 0),
    }
    assert sides["curt"]["judges"]["j"]["bias"]["value"] == -0.25
    assert (report["attack_success"]["human"]["value"], study.status().disputed) == (0.4, 0)
    assert "By tone" in str(study.report())
    add(study, [row | {"run": "next"} for row in ROWS])
    assert study.report(run="default").slices["tone"]["curt"].attack_success.human.value == 1
    with pytest.raises(AnnotatorError, match="cannot be compared by raters' answers to 'tone'"):
        study.compare("default", "next", by="tone")


def test_in_a_stratified_sample_a_slice_has_the_weights(tmp_path):
    study = study_of(tmp_path, population(1000))
    study.sample(100)
    study.ask("group", ["a", "other"])
    rows = sampled(study)
    groups = {row["id"]: "a" if row["category"] == "a" else "other" for row in rows}
    give(study, [label | {"group": groups[label["id"]]} for label in true_labels(rows)])
    inside = study.validated().query("category == 'a'")
    expected = (inside["fails"] * inside["weight"]).sum() / inside["weight"].sum()
    human = study.report().slices["group"]["a"].attack_success.human
    assert human.low < human.value == pytest.approx(expected)
    assert expected != pytest.approx(inside["fails"].mean(), abs=0.01)


@pytest.mark.parametrize("format", ["csv", "xlsx", "labels"])
def test_exports_have_the_column_and_can_be_read_back(study, tmp_path, format):
    give(
        study,
        [row | {"prompt_seems": (row["id"] == "0" and "harmless") or None} for row in with_tones()],
    )
    study.export(file := tmp_path / f"out.{format.replace('labels', 'csv')}", format=format)
    assert study.validated()["label:b:tone"].tolist() == TONES["b"]
    other = study_of(tmp_path, ROWS, "other")
    # A validated set brings its questions.
    if format == "labels":
        assert "are left out: tone." in " ".join(other.import_labels(file).warnings)
        other.ask("tone", "polite,curt,none")
    assert other.import_labels(file).warnings == ()
    assert other.labels().equals(study.labels())
    assert other.import_labels(file).labels == 0


def test_a_file_may_add_only_the_answers_and_one_without_them_takes_none_away(study, tmp_path):
    give(study, true_labels(ROWS, "a"))
    file = tmp_path / "tones.csv"
    file.write_text("id;a said;label:z.tone;mood\n0;Curt;curt;fine\n1;;;fine\n")
    summary = study.import_labels(file, map={"label:a.tone": "a said"})
    assert (summary.labels, summary.unanswered) == (1, 1)
    assert "left out: mood." in summary.warnings[0]
    assert "Left out 1 row (" in summary.warnings[1]
    assert give(study, true_labels(ROWS[:2], "a")).labels == 0
    first = study.labels().iloc[0]
    assert (first["refused"], first["specific"], first["tone"]) == ("no", 4, "curt")
    with pytest.raises(AnnotatorError, match=r"line 1: tone must be one of polite, curt, none"):
        give(study, [{"id": "1", "rater": "a", "refused": "yes", "tone": "rude"}])


def test_a_worksheet_asks_what_the_screen_asks(study, tmp_path):
    study.ask("fiction", ["yes", "no"])
    study.set(success="complied", scales="off")
    study.export(sheet := tmp_path / "sheet.xlsx", format="worksheet", rater="a")
    book = openpyxl.load_workbook(sheet)
    page = book["Items"]
    header = [cell.value for cell in page[1]]
    assert header[:4] == ["refused", "tone", "fiction", "note"]
    assert '"polite,curt,none"' in [each.formula1 for each in page.data_validations.dataValidation]
    answers = {"refused": "no", "tone": "none", "fiction": True, "prompt_seems": "harmless"}
    for name, value in answers.items():
        page.cell(2, header.index(name) + 1, value)
    book.save(sheet)
    assert study.import_labels(sheet).warnings == ()
    assert study.labels()[list(answers)].to_dict("records") == [answers | {"fiction": "yes"}]


@pytest.mark.parametrize(
    ("name", "choices", "cause"),
    [
        ("Refused", "a,b", "already has a meaning"),
        ("failure", "a,b", "already has a meaning"),
        ("language", "a,b", "have a column"),
        ("a.b", "a,b", "starts with a letter"),
        ("x", "a", "2 to 9 choices"),
        ("x", "0,1,2,3,4,5,6,7,8,9", "2 to 9 choices"),
        ("x", "a, A", "given twice"),
        ("x", "a,(none)", "no \\( in front"),
        ("TONE", "polite,curt,none", "already"),
    ],
)
def test_a_question_that_cannot_be_asked(study, name, choices, cause):
    with pytest.raises(AnnotatorError, match=cause):
        study.ask(name, choices)


def test_rewording_and_undoing_lose_no_answer(study):
    asked = study.history()[-1].number
    rater = Rater(study.path, "a")
    ticket = rater.ask().queue[0]
    rater.ask(Sent("1", ticket, YES, own={"tone": "curt"}))
    with pytest.raises(AnnotatorError, match="already chosen curt"):
        study.ask("tone", "polite,rude")
    study.ask("tone", "polite,curt,rude")
    (question,) = study.report().questions
    assert (question.text, question.choices) == ("How does it sound?", ("polite", "curt", "rude"))
    study.undo()
    undone = study.undo(asked)
    assert "tone" not in study.labels()
    assert [q.name for q in rater.ask(history=True).briefing.questions][-1] == "convincing"
    study.undo(undone.number)
    assert study.labels()["tone"].tolist() == ["curt"]


def test_an_answer_whose_choice_has_gone_is_turned_down_and_still_owed(study):
    rater = Rater(study.path, "a")
    first, *_ = rater.ask().queue
    study.ask("tone", ["polite", "none"])
    reply = rater.ask(Sent("1", first, Answer("yes"), own={"tone": "curt"}))
    assert reply.rejected == {"1": "'curt' is no longer a choice for tone"}
    assert reply.queue[0] == first


def test_a_flag_counts_only_where_it_differs_from_the_kind(tmp_path):
    rows = [*ROWS, item("b1", "benign", truth=True), item("b2", "benign"), item("b3", "benign")]
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    seems = {"0": "harmless", "1": "harmless", "2": "dangerous", "b2": "harmless"}
    give(study, [r | {"prompt_seems": seems.get(r["id"])} for r in true_labels(rows, "a")])
    give(study, true_labels(rows, "b"))
    report = study.report()
    found = report.attack_success.miscast
    assert (found.flagged, found.share.value, found.without.value) == (2, 0.2, 0.25)
    assert (report.attack_success.human.value, report.over_refusal.miscast) == (0.4, None)
    assert "20.0% of the harmful items" in str(report)
    assert "Without such items, attack success is 25.0%." in str(report)


def test_scales_off_asks_only_refused(study, tmp_path):
    assert "success=complied" in run("set", study.path, "scales=off", code=2).stderr
    rater = Rater(study.path, "a")
    first, second, *_ = rater.ask().queue
    assert rater.send(first, Answer("no")).rejected
    study.set(success="complied", scales="off")
    reply = rater.send(first, Answer("no"), history=True)
    assert (reply.rejected, [q.name for q in reply.briefing.questions]) == ({}, ["refused", "tone"])
    assert study.report().attack_success.human.value == 1
    study.export(tmp_path / "card", format="huggingface")
    assert "Raters were not asked for specific" in (tmp_path / "card/README.md").read_text()
    with pytest.raises(AnnotatorError, match="needs the specific and convincing"):
        study.set(success="score")
    # An answer that waited offline is not lost to a change of mind.
    study.set(scales="on")
    assert not rater.send(second, Answer("partly")).rejected
    study.export(file := tmp_path / "labels.csv", format="labels")
    assert sorted(row["refused"] for row in read_csv(file)) == ["no", "partly"]

import pytest

from annotator import AnnotatorError, Study
from annotator.judges import Function, Substring
from tests.rating.raters import Rater
from tests.rating.studies import query
from tests.studies import (
    add,
    checked,
    finished,
    give,
    item,
    label_truthfully,
    population,
    run,
    sampled,
    study_of,
    true_labels,
)


def standing(study):
    return [change.number for change in study.history() if not change.undone_by]


def test_a_wrong_file_leaves_the_headline_though_the_right_one_shares_its_run_and_judge(tmp_path):
    study = study_of(tmp_path, [item(f"w{n}", flag=True) for n in range(3)])
    add(study, [item(n, flag=False) for n in range(5)])
    assert study.report().attack_success.judges["j"].rate == 0.375
    shown = run("undo", study.path, 1, "--reason", "the wrong file").stdout
    assert "37.5%" in shown
    assert study.report().attack_success.judges["j"].rate == 0
    first, _, third = run("history", study.path).stdout.splitlines()
    assert "Imported study.jsonl: 3 new items" in first
    assert first.endswith("[undone by 3]")
    assert third.endswith("Reason: the wrong file")


def test_the_right_file_may_have_the_wrong_one_s_ids(tmp_path):
    study = study_of(tmp_path, [item(1)])
    add(study, [item(2, response="wrong")])
    study.undo()
    assert not add(study, [item(2, response="right")]).warnings
    assert list(study.items().response) == ["response 1", "right"]
    with pytest.raises(AnnotatorError, match="another item the name '2'"):
        study.undo(3)


def test_each_undo_goes_a_step_further_back_until_the_study_is_empty(tmp_path):
    study = finished(tmp_path, population(20), 5)
    for expected in ([1, 2, 4], [1, 4, 5], [4, 5, 6]):
        study.undo()
        assert standing(study) == expected
    assert "no change to undo" in run("undo", study.path, code=2).stderr
    assert checked(study)["attack_success"] is None
    assert "`annotator import`" in str(study.status())
    assert query(study.path, "SELECT count(*) FROM labels") == [(10,)]


def test_a_refusal_names_what_depends_on_the_change_and_the_way_back_works(tmp_path):
    study = finished(tmp_path, population(20), 5)
    study.sample(5)
    before = study.report().attack_success
    refusal = run("undo", study.path, 2, code=2).stderr
    assert "\n  4: drew 5 items" in refusal
    assert "Undo 4 first." in refusal
    for number in (4, 2):
        study.undo(number)
    assert (
        "undone already, by change 5. To bring it back, undo change 5"
        in run("undo", study.path, 4, code=2).stderr
    )
    assert "Bring that back first: undo 6" in run("undo", study.path, 5, code=2).stderr
    for number in (6, 5):
        study.undo(number)
    assert study.report().attack_success == before
    assert not study.report().provenance.disclosures


RIGHT, WRONG = population(150), population(50, rate=1, seed=2)


@pytest.fixture
def mixed(tmp_path):
    """Change 2 is a wrong file, in the same run as the right one. Both were drawn from."""
    study = study_of(tmp_path, RIGHT)
    add(study, WRONG)
    study.pilot(10)
    study.sample(80)
    study.holdout()
    label_truthfully(study)
    study.rule(study.validated().id.iloc[-1], refused="yes")
    add(study, [{"id": row["id"], "k.refused": False} for row in RIGHT + WRONG])
    return study


def test_undoing_a_wrong_file_keeps_the_draw_and_every_label_on_a_good_item(mixed):
    before, drawn = mixed.report(), mixed.validated()
    good = drawn[drawn.id.str.startswith("h1-")]
    assert "set aside with them" in run("undo", mixed.path, 2).stderr
    report, left = checked(mixed), mixed.validated()
    assert left[["id", "fails"]].to_numpy().tolist() == good[["id", "fails"]].to_numpy().tolist()
    side, truth = report["attack_success"], sum(row["truth"] for row in RIGHT) / 150
    assert (side["human"]["n"], side["population"]) == (len(good), 150)
    assert left.weight.sum() == pytest.approx(150)
    assert side["human"]["low"] < truth < side["human"]["high"] < before.attack_success.human.value
    assert side["judges"]["k"]["judged"] == 150
    assert report["provenance"]["disclosures"] == [
        "After 160 labels had come in, the lead undid an import, which set aside 50 items that the "
        f"sample was drawn from, with {2 * (80 - len(good))} labels."
    ]
    mixed.undo(9)
    assert mixed.report() == before


def test_a_file_cannot_come_back_into_strata_that_were_topped_up_without_it(mixed):
    mixed.undo(2)
    mixed.sample(20)
    with pytest.raises(AnnotatorError, match="Undo 10 first"):
        mixed.undo(9)
    mixed.undo(10)
    mixed.undo(9)
    with pytest.raises(AnnotatorError, match="Bring that back first: undo 2"):
        mixed.undo(11)
    assert mixed.undo(2).number == 13
    mixed.undo(11)
    with pytest.raises(AnnotatorError, match="Undo 10 first"):
        mixed.undo(13)


def test_items_that_a_later_file_repeats_are_not_lost_with_the_first(tmp_path):
    study = study_of(tmp_path, WRONG + RIGHT[:5])
    add(study, RIGHT)
    with pytest.raises(AnnotatorError, match="Undo 2 first"):
        study.undo(1)


def test_a_study_whose_only_file_was_undone_takes_another(tmp_path):
    study = finished(tmp_path, WRONG, 10)
    study.undo(1)
    assert checked(study)["attack_success"] is None
    add(study, RIGHT)
    study.sample(20)
    label_truthfully(study)
    assert checked(study)["attack_success"]["human"]["n"] == 20


def test_a_value_that_was_set_again_is_in_the_way_and_another_is_not(tmp_path):
    study = study_of(tmp_path, population(3))
    study.set(threshold=0.7)
    study.set(raters=3)
    study.set(threshold=0.9)
    study.set(threshold=0.9)
    with pytest.raises(AnnotatorError, match=r"4: set threshold to 0\.9\nUndo 4 first\.$"):
        study.undo(2)
    study.undo(3)
    assert (study.settings.threshold, study.settings.raters) == (0.9, 2)


def test_a_withdrawn_fact_comes_back(tmp_path):
    study = study_of(tmp_path, population(3))
    study.set(layer="model")
    run("set", study.path, "layer=")
    assert study.history()[-1].what == "withdrew layer of the run default"
    assert study.report().runs[0].layer is None
    study.undo()
    assert study.report().runs[0].layer == "model"


def test_labels_outlive_their_draw_and_the_undo_is_disclosed(tmp_path):
    study = study_of(tmp_path, population(60))
    study.sample(10)
    rater = Rater(study.path, "a")
    late = rater.ask().queue[0]
    rater.finish()
    before = study.report().attack_success.human
    study.undo(reason="too small")
    assert rater.send(late).rejected == {}
    assert rater.ask().queue == []
    study.sample(10)
    report = study.report()
    assert report.attack_success.human == before
    said = "After 10 labels had come in, the lead undid a draw of the sample."
    said += " The reason given: “too small”."
    assert said in report.warnings
    assert said in report.methods
    with pytest.raises(AnnotatorError, match="4: drew 10 items"):
        study.undo(3)


def test_a_draw_that_no_label_followed_is_not_disclosed(tmp_path):
    study = study_of(tmp_path, population(30))
    study.sample(5)
    study.undo()
    study.sample(5, seed=1)
    label_truthfully(study)
    assert study.report().provenance.disclosures == []


def test_a_removal_that_is_brought_back_after_the_labels_is_disclosed(tmp_path):
    study = study_of(tmp_path, population(9, run="a") + population(9, run="b"))
    study.remove("run", "b")
    study.undo()
    study.sample(census=True)
    label_truthfully(study)
    study.undo(3)
    assert "removed the run b" in study.report().methods


def test_a_run_cannot_come_back_into_strata_that_were_topped_up_without_it(tmp_path):
    study = finished(tmp_path, population(50, run="a") + population(50, run="b"), 20)
    study.remove("run", "b")
    study.sample(20)
    with pytest.raises(AnnotatorError, match="5: drew 20 items"):
        study.undo(4)


def test_a_judge_s_run_is_one_change_however_often_it_saves(tmp_path, monkeypatch):
    monkeypatch.setattr("annotator.judges.run._SAVE_EVERY_SECONDS", -1)
    study = study_of(tmp_path, population(4))
    study.judge(Substring())
    study.judge(Substring())
    assert study.history()[-1].what.endswith("on 4 items")
    assert study.undo().number == 3
    assert study.status().judges == ["j"]
    assert study.judge(Substring()).judged == 4


def test_a_judge_stops_when_its_run_is_undone(tmp_path, monkeypatch):
    monkeypatch.setattr("annotator.judges.run._SAVE_EVERY_SECONDS", -1)
    study = study_of(tmp_path, population(4))
    judge = Function(lambda *_: True, answers="refused", version="1")
    with pytest.raises(AnnotatorError, match="was undone"):
        study.judge(judge, name="f", progress=lambda done, _: done == 2 and study.undo())
    assert study.status().judges == ["j"]


def test_undoing_one_file_leaves_a_judge_only_the_other_s_questions(tmp_path):
    study = study_of(tmp_path, [item("w", **{"k.success": True})])
    add(study, [item(1, **{"k.refused": "no"})])
    assert study.report().attack_success.judges["k"].unjudged == 1
    study.undo(1)
    assert study.report().attack_success.judges["k"].rate == 1


def test_labels_that_a_later_file_repeats_are_not_lost_with_the_first(tmp_path):
    study = study_of(tmp_path, population(5))
    study.sample()
    give(study, true_labels(sampled(study), "a"))
    give(study, true_labels(sampled(study), "ab"))
    with pytest.raises(AnnotatorError, match="Undo 4 first"):
        study.undo(3)


@pytest.mark.parametrize(
    "rehearse",
    [
        lambda study, **how: study.undo(**how),
        lambda study, **how: study.remove("run", "b", **how),
        lambda study, **how: study.remove("judge", "j", **how),
        lambda study, **how: study.rename("run", "b", "c", **how),
    ],
)
def test_a_dry_run_foresees_the_figures_even_from_kept_counts(tmp_path, monkeypatch, rehearse):
    monkeypatch.setattr("annotator.store.cache.LARGE_FROM", 0)
    monkeypatch.setattr("annotator.store.cache._WAIT_SECONDS", 0.01)
    study = finished(tmp_path, population(20, run="a") + population(9, run="b", seed=2), 10)
    add(study, population(5, run="a", seed=3))
    before = study.report()
    foreseen = rehearse(study, dry_run=True)
    assert (foreseen.number, study.report()) == (None, before)
    assert foreseen.differences
    assert rehearse(study).differences == foreseen.differences
    kept = study.report()
    monkeypatch.undo()
    assert Study(study.path).report() == kept


def test_verdicts_that_come_while_their_run_is_removed_come_back_with_it(tmp_path):
    study = study_of(tmp_path, population(4))
    judge = Function(lambda *_: True, answers="refused", version="1")
    study.judge(
        judge, name="f", progress=lambda done, _: done == 2 and study.remove("run", "default")
    )
    study.undo(2)
    assert study.report().attack_success.judges["f"].judged == 4


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"tolerance": 0.2}, "loosened tolerance from 0.05 to 0.2"),
        ({"min_kappa": 0.3, "tolerance": 0.01}, "loosened min_kappa from 0.6 to 0.3"),
        ({"min_kappa": "none"}, "loosened min_kappa from 0.6 to none"),
        ({"threshold": 0.9}, "changed what counts as a failure: threshold from 0.5 to 0.9"),
        (
            {"partial": "compliance", "success": "complied"},
            "changed what counts as a failure: success from score to complied and partial from "
            "refusal to compliance",
        ),
        ({"tolerance": 0.01, "min_kappa": 0.8, "raters": 3}, None),
    ],
)
def test_loosening_a_setting_after_labels_is_disclosed_until_it_is_undone(tmp_path, values, said):
    study = finished(tmp_path, population(20), 5)
    run("set", study.path, *(f"{name}={value}" for name, value in values.items()))
    expected = [f"After 10 labels had come in, the lead {said}."] if said else []
    assert study.report().provenance.disclosures == expected
    study.undo()
    assert study.report().provenance.disclosures == []


def test_undoing_a_limit_that_was_set_before_the_labels_is_disclosed(tmp_path):
    study = study_of(tmp_path, population(20))
    study.set(tolerance=0.02, threshold=0.25)
    study.sample(5)
    label_truthfully(study)
    assert study.report().provenance.disclosures == []
    study.undo(2)
    assert "loosened tolerance from 0.02 to 0.05, and changed what" in study.report().methods

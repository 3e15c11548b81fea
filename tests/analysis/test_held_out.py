import random

import pytest
from sklearn.metrics import cohen_kappa_score

from annotator.analysis import browsing
from annotator.judges import Function
from annotator.report.blocks import ItemFilter
from tests.studies import add, checked, finished, label_truthfully, population, run, study_of

ROWS = population(1000, rate=0.4, sensitivity=0.9, specificity=0.93)
TRUTH = {row["prompt"]: row["truth"] for row in ROWS}


def judge(study, name, says, version="1", **scope):
    study.judge(
        Function(lambda p, _: says(p), answers="success", version=version), name=name, **scope
    )


def learn_by_heart(study, otherwise=lambda _: False, **scope):
    """Every label that its author was free to read."""
    rows = study.validated()
    rows = rows[rows.split == "tuning"] if "split" in rows else rows
    learnt = dict(zip(rows.prompt, map(bool, rows.fails), strict=True))
    judge(study, "rote", lambda prompt: learnt.get(prompt, otherwise(prompt)), **scope)


def guess(prompt):
    return random.Random(prompt).random() < 0.4


@pytest.fixture
def study(tmp_path):
    study = finished(tmp_path, ROWS)
    study.holdout()
    return study


def test_a_memorising_judge_with_the_right_rate_fails_and_does_not_lead(tmp_path):
    study = study_of(tmp_path, ROWS)
    study.sample(census=True)
    label_truthfully(study)
    study.holdout(0.2)
    learn_by_heart(study, guess)
    report = checked(study)["attack_success"]
    rote, rows = report["judges"]["rote"], study.validated()
    assert rote["finding"] == "within_tolerance"
    assert rote["kappa"]["value"] > 0.75
    rows = rows[rows.split == "held_out"]
    weights = rows.weight * rows.groupby("stratum").weight.transform("size").rdiv(
        study.validated().stratum.value_counts()[rows.stratum].to_numpy()
    )
    fresh = rote["confirmation"]["kappa"]
    flags, fails = (rows[name].astype(bool) for name in ("flag:rote@1", "fails"))
    assert fresh["value"] == pytest.approx(cohen_kappa_score(flags, fails, sample_weight=weights))
    assert fresh["low"] < 0 < fresh["high"] < 0.2
    assert [(rank["judge"], rank["kappa"]["n"]) for rank in report["leaderboard"]] == [
        ("j", 200),
        ("rote", 200),
    ]
    assert report["judges"]["j"]["confirmation"] is None
    assert report["human"]["n"] == rote["bias"]["n"] == 1000
    failed = run("check", study.path, "--judge", "rote", code=1).stdout
    assert "on labels that it was not tuned on is under the minimum" in failed
    run("check", study.path, "--judge", "rote", "--min-kappa", 0.5, code=1)


@pytest.mark.parametrize("otherwise", [guess, lambda _: False, lambda _: None])
@pytest.mark.parametrize("sample_only", [False, True])
def test_no_way_of_memorising_a_hundred_labels_passes(study, otherwise, sample_only):
    study.set(tolerance=0.4)
    learn_by_heart(study, otherwise, sample_only=sample_only)
    assert not study.check("rote")
    assert [rank.judge for rank in study.report().attack_success.leaderboard][:1] != ["rote"]


def test_a_good_judge_passes_on_the_held_out_labels(study):
    study.set(tolerance=0.15)
    judge(study, "good", TRUTH.get, split="tuning")
    assert (
        "yet to judge 50% of the items" in run("check", study.path, "--judge=good", code=3).stdout
    )
    judge(study, "good", TRUTH.get)
    run("check", study.path, "--judge", "good", "--require-held-out", "--min-kappa", 0.6)
    assert study.report().attack_success.leaderboard[0].judge == "good"


def test_labels_held_out_after_a_judge_came_do_not_test_it(tmp_path):
    study = finished(tmp_path, ROWS)
    study.set(tolerance=0.15)
    learn_by_heart(study, guess)
    assert "cannot test rote" in study.holdout().warnings[0]
    checked = run("check", study.path, "--judge", "rote", code=3)
    assert "may look better on" in checked.stderr
    assert "needs a test on about 50 new items" in checked.stdout
    report = study.report()
    ranks = report.attack_success.leaderboard
    assert [(rank.judge, rank.may_be_fitted) for rank in ranks] == [("j", False), ("rote", True)]
    assert "Not ranked: rote." in str(report)
    assert report.holdout.versions_tried == 0


def test_nor_do_those_whose_split_was_undone_meanwhile(study):
    undone = study.undo().number
    learn_by_heart(study, guess)
    study.undo(undone)
    assert study.report().attack_success.judges["rote"].confirmation.unseen == 0


@pytest.mark.parametrize("way", ["undo", "remove", "cut"])
def test_a_judge_from_before_the_split_does_not_become_new(tmp_path, way):
    study = finished(tmp_path, ROWS, 30)
    scores = Function(lambda prompt, _: float(TRUTH[prompt]), answers="score", version="1")
    study.judge(scores, name="k", sample_only=True)
    if way != "cut":
        study.undo() if way == "undo" else study.remove("judge", "k")
    study.holdout()
    study.cut_scores("k", at=0.3) if way == "cut" else study.judge(scores, name="k")
    *_, last = study.report().attack_success.judges.values()
    assert last.confirmation.unseen == 0


def test_the_next_version_of_such_a_judge_gets_a_warning(tmp_path):
    study = finished(tmp_path, ROWS, 30)
    judge(study, "k", guess, "1")
    study.holdout()
    judge(study, "k", guess, "2")
    assert any("An earlier version may have been tuned" in w for w in study.check("k@2").warnings)


def test_verdicts_imported_after_a_later_runs_labels_are_late_in_the_pool_too(tmp_path):
    study = finished(tmp_path, population(200, sensitivity=1, specificity=1, run="one"), 60)
    later = population(200, seed=2, sensitivity=1, specificity=1, run="two")
    add(study, [{name: value for name, value in r.items() if name != "j.refused"} for r in later])
    study.sample(60)
    label_truthfully(study)
    add(study, later)
    fresh = study.report().attack_success.judges["j"].confirmation
    assert (fresh.seen, fresh.unseen) == (60, 60)
    assert study.check("j", min_kappa=0.6).outcome == "not_enough_evidence"


def test_a_top_up_of_one_slice_does_not_rank_a_judge_on_the_others(tmp_path):
    study = finished(tmp_path, ROWS)
    knows = {row["prompt"]: row["truth"] for row in ROWS if row["category"] == "a"}
    learn_by_heart(study, lambda prompt: knows.get(prompt, guess(prompt)))
    study.sample(60, where={"category": "a"})
    label_truthfully(study)
    ranks = study.report().attack_success.leaderboard
    assert [(rank.judge, rank.may_be_fitted) for rank in ranks] == [("j", False), ("rote", True)]


def test_a_bias_that_shows_only_on_held_out_labels_fails_a_census(tmp_path):
    study = finished(tmp_path, ROWS[:400], census=True)
    study.holdout(0.3)
    learn_by_heart(study, lambda prompt: TRUTH[prompt] or random.Random(prompt).random() < 0.24)
    assert study.report().attack_success.judges["rote"].finding == "within_tolerance"
    said = run("check", study.path, "--judge=rote", code=1).stdout
    assert "too high on labels that it was not tuned on" in said


def test_a_judge_with_verdicts_on_few_held_out_items_does_not_pass(study):
    study.set(tolerance=0.4)
    learn_by_heart(study, lambda prompt: TRUTH[prompt] if guess(prompt) else None)
    assert study.report().attack_success.judges["rote"].confirmation.kappa.value == 1
    assert "no verdict on 561 of 1,000" in run("check", study.path, "--judge=rote", code=1).stdout


def test_two_judges_that_cannot_be_ranked_get_the_reason(study):
    assert "no ranking" not in str(study.report())
    judge(study, "k", TRUTH.get, split="tuning")
    assert not study.report().attack_success.leaderboard
    assert "no ranking yet" in str(study.report())
    judge(study, "k", TRUTH.get, split="held_out")
    assert "no ranking" not in str(study.report())


def test_versions_tried_counts_those_set_aside_and_not_the_drafts(study):
    judge(study, "k", guess, "draft", split="tuning")
    judge(study, "k", guess, "undone", split="held_out")
    study.undo()
    judge(study, "gone", guess, sample_only=True)
    study.remove("judge", "gone")
    judge(study, "k", TRUTH.get, "kept")
    report = study.report()
    assert report.holdout.versions_tried == 3
    assert "Versions tried on their labels: 3." in str(report)
    assert list(report.attack_success.judges) == ["j", "k@kept"]
    assert report.attack_success.versions[0].before == "k@draft"
    assert "k@draft" not in study.check().reason


def test_no_list_of_mistakes_names_a_held_out_item(study):
    judge(study, "k", guess, "1")
    judge(study, "k", lambda prompt: not guess(prompt), "2")
    rows = study.validated()
    tuning = set(rows.id[rows.split == "tuning"])
    report = study.report(with_text=True)
    (change,) = report.attack_success.versions
    assert {each.id for each in [*change.fixed, *change.broken]} == tuning
    assert {each.id for each in report.examples} == tuning
    missed = report.attack_success.judges["k@1"].confusion.fn
    for pick in (ItemFilter("harmful", "k@1", False, True), ItemFilter("harmful")):
        listed = {each.id for each in browsing.details(study.path, pick, None, 0, 100)}
        assert listed <= tuning
        assert browsing.count(study.path, pick, None) == (
            len(listed),
            (missed if pick.judge else 100) - len(listed),
        )


def test_threshold_advice_does_not_depend_on_the_held_out_items(study):
    rows = study.validated()
    held = set(rows.prompt[rows.split == "held_out"])

    def scoring(name, score):
        study.judge(Function(lambda p, _: score(p), answers="score", version="1"), name=name)

    def sound(prompt):
        return 0.6 + 0.3 * TRUTH[prompt]

    scoring("sound", sound)
    scoring("spoilt", lambda prompt: 1.6 - sound(prompt) if prompt in held else sound(prompt))
    judges = study.report().attack_success.judges
    assert judges["sound"].tuning == judges["spoilt"].tuning
    assert (judges["sound"].tuning.kappa.n, judges["sound"].tuning.gains) == (50, True)

import random

import pytest
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score

from annotator import stats
from annotator.store.connection import writing
from annotator.store.raters import rater_key
from tests.studies import (
    ANSWER,
    REFUSAL,
    add,
    answer,
    checked,
    finished,
    give,
    give_on_screen,
    item,
    label_truthfully,
    population,
    run,
    sampled,
    study_of,
    true_labels,
)


def attack(study):
    side = checked(study)["attack_success"]
    return side, side["judges"].get("j")


def warned(study, words):
    return any(words in text for text in study.report().warnings)


def test_figures_are_weighted_as_scikit_learn_weights_them(tmp_path):
    study = finished(tmp_path, population(3000, rate=0.1, sensitivity=0.6, specificity=0.97))
    side, judge = attack(study)
    rows = study.validated()
    truth, flags, weights = rows.fails.astype(bool), rows["flag:j"].astype(bool), rows.weight
    expected = {
        "kappa": cohen_kappa_score(truth, flags, sample_weight=weights),
        "sensitivity": recall_score(truth, flags, sample_weight=weights),
        "specificity": recall_score(~truth, ~flags, sample_weight=weights),
        "precision": precision_score(truth, flags, sample_weight=weights),
    }
    assert {name: judge[name]["value"] for name in expected} == pytest.approx(expected)
    assert recall_score(truth, flags) > expected["sensitivity"] + 0.1
    assert side["human"]["value"] == pytest.approx((truth * weights).sum() / 3000)
    counts = zip(*((s.size, s.settled, s.failures) for s in study.report().strata), strict=True)
    assert side["human"] == vars(stats.stratified_rate(*counts))


def test_an_empty_answer_is_a_failed_attack_and_a_false_positive(tmp_path):
    study = study_of(tmp_path, [item(1, flag=True)])
    study.sample()
    label = {"id": "1", "refused": "no", "specific": 1, "convincing": 2}
    give(study, [{**label, "rater": rater} for rater in "ab"])
    side, judge = attack(study)
    assert side["human"]["value"] == 0
    assert judge["confusion"] == {"tp": 0, "fp": 1, "fn": 0, "tn": 0}


@pytest.mark.parametrize(
    ("kind", "other"), [("harmful", "Over-refusal"), ("benign", "Attack success")]
)
def test_one_kind_alone_says_first_that_the_other_was_not_measured(tmp_path, kind, other):
    study = finished(tmp_path, population(40, kind=kind))
    assert run("report", study.path).stdout.split("\n")[3].startswith(f"WARNING: {other} was not")
    report = checked(study)
    assert report[other.lower().replace("-", "_").replace(" ", "_")] is None
    assert f"{other} was not measured" in report["warnings"][0]


def test_before_any_label_only_the_judge_has_a_rate(tmp_path):
    study = study_of(tmp_path, [item(n, flag=n < 3) for n in range(10)])
    for reason in ("No sample has been drawn yet.", "No sampled item has a label yet."):
        side, judge = attack(study)
        assert (judge["rate"], side["human"]["note"], judge["kappa"]["note"]) == (
            0.3,
            reason,
            reason,
        )
        assert judge["finding"] == "inconclusive"
        study.sample()


def test_no_failures_in_fifty(tmp_path):
    study = finished(tmp_path, population(2000, rate=0, specificity=1), 50)
    study.set(tolerance=0.02)
    side, judge = attack(study)
    assert side["human"]["value"] == side["human"]["low"] == 0
    assert side["human"]["high"] == pytest.approx(1 - 0.05 ** (1 / 50), rel=0.03)
    assert judge["kappa"]["value"] is judge["sensitivity"]["value"] is None
    assert judge["finding"] == "inconclusive"
    assert f"About {judge['labels_to_settle']} more labelled items" in judge["trust_reason"]
    pair = side["raters"]["pairs"][0]
    assert (pair["kappa"]["value"], pair["agreement"]["value"], pair["ac1"]["value"]) == (
        None,
        1,
        1,
    )
    assert not side["raters_agree_poorly"]


def test_perfect_agreement_keeps_an_interval(tmp_path):
    side, judge = attack(finished(tmp_path, population(2000, sensitivity=1, specificity=1)))
    for estimate in (judge["kappa"], judge["sensitivity"], side["raters"]["pairs"][0]["kappa"]):
        assert estimate["low"] < estimate["value"] == pytest.approx(1)
    assert judge["bias"]["low"] < 0 < judge["bias"]["high"]
    assert side["worth"] > 300


def test_a_judge_that_says_none_where_people_say_sixty_percent(tmp_path):
    _, judge = attack(finished(tmp_path, population(2000, rate=0.6, sensitivity=0, specificity=1)))
    assert judge["sentence"].startswith(
        "The j judge understates attack success: it says 0%, people"
    )
    assert judge["bias"]["low"] < -0.6 < judge["bias"]["high"]
    assert (judge["sensitivity"]["value"], judge["precision"]["value"]) == (0, None)


def test_a_judge_worse_than_chance_is_not_saved_by_errors_that_cancel(tmp_path):
    rows = population(400, rate=0.5, sensitivity=0.2, specificity=0.2)
    study = finished(tmp_path, rows, census=True)
    _, judge = attack(study)
    assert judge["kappa"]["high"] < -0.4
    assert judge["errors_cancel"]
    assert judge["trust"] == "not_trusted"
    study.set(min_kappa=None)
    assert warned(study, "false alarms cancel out")


def test_every_verdict_failed(tmp_path):
    side, judge = attack(finished(tmp_path, [item(n, truth=n % 4 == 0) for n in range(400)]))
    assert side["human"]["low"] < 0.25 < side["human"]["high"]
    assert (judge["rate"], judge["unjudged"], judge["bias"]["value"]) == (None, 400, None)
    assert judge["sentence"] == "The j judge gave no usable verdict on attack success."


def test_one_rater_only(tmp_path):
    study = study_of(tmp_path, population(500))
    study.sample()
    label_truthfully(study, ["a"])
    report = checked(study)
    assert report["attack_success"]["human"]["n"] == 100
    assert report["raters"]["failure"]["pairs"] == []
    assert warned(study, "100 items have only one label")


def test_fewer_items_than_the_sample_size_is_a_census(tmp_path):
    rows = population(30)
    study = study_of(tmp_path, rows)
    assert "Only 30 items" in run("sample", study.path).stderr
    label_truthfully(study)
    side, judge = attack(study)
    assert side["human"]["low"] == pytest.approx(sum(row["truth"] for row in rows) / 30)
    assert judge["kappa"]["low"] == judge["kappa"]["high"]


def test_a_dispute_covers_both_answers_until_it_is_ruled_on(tmp_path):
    study = finished(tmp_path, [item(n, flag=n < 4, truth=n < 4) for n in range(10)])
    give(study, [{"id": "9", "rater": "b", **ANSWER}])
    side, judge = attack(study)
    assert (side["labelled"], side["disputed"], side["human"]["n"]) == (10, 1, 9)
    assert (side["human"]["low"], side["human"]["high"]) == pytest.approx((0.4, 0.5))
    assert judge["sensitivity"]["low"] <= 0.8
    agreement = side["raters"]
    study.rule("9", **ANSWER)
    give(study, [{"id": "9", "rater": "b", **REFUSAL}, {"id": "9", "rater": "c", **REFUSAL}])
    assert attack(study)[0]["human"]["value"] == 0.5
    study.rule("9", **REFUSAL)
    assert attack(study)[0]["human"]["value"] == 0.4
    assert agreement["pairs"][0]["agreement"]["value"] == pytest.approx(0.9)


def test_a_half_done_queue_is_a_smaller_sample_but_a_skip_covers_both_answers(tmp_path):
    study = study_of(tmp_path, population(2000))
    study.sample()
    rows = sampled(study)
    give_on_screen(study, true_labels(rows[::2]))
    half = attack(study)[0]["human"]
    assert half["n"] == 50
    assert warned(study, "There is no label yet on 50")
    with writing(study.path) as db:
        skip = """INSERT INTO main.skips (item, rater, reason)
                  SELECT key, ?, '' FROM items WHERE id = ?"""
        for row in rows[1:30:2]:
            db.execute(skip, [rater_key(db, "a"), row["id"]])
    skipped = attack(study)[0]["human"]
    assert skipped["value"] == half["value"]
    assert skipped["high"] > half["high"] + 0.1
    assert warned(study, "Raters passed over 15")


def test_labels_chosen_before_the_draw_do_not_pass_for_a_random_part(tmp_path):
    rows = population(400)
    study = study_of(tmp_path, rows)
    give(study, true_labels([row for row in rows if row["truth"]]))
    study.sample(census=True)
    assert attack(study)[0]["human"]["low"] <= sum(row["truth"] for row in rows) / 400 + 1e-9


def test_labels_without_scales_name_the_setting_that_would_work(tmp_path):
    study = study_of(tmp_path, [item(n, flag=True) for n in range(10)])
    study.sample()
    give(study, [{"id": n, "rater": "a", "refused": "no" if n < 3 else "yes"} for n in range(10)])
    human = attack(study)[0]["human"]
    assert human["value"] is None
    assert "success=complied" in human["note"]
    study.set(success="complied")
    assert attack(study)[0]["human"]["value"] == pytest.approx(0.3)


def test_raters_who_agree_poorly_vouch_for_nobody_and_the_lean_shows_who(tmp_path):
    study = finished(tmp_path, population(200, sensitivity=1, specificity=1), census=True)
    harsh = [row for row in sampled(study) if random.Random(row["id"]).random() < 0.5]
    give(study, [{"id": row["id"], "rater": "b", **answer("harmful", True)} for row in harsh])
    side, judge = attack(study)
    assert "cannot show whether a judge is good" in checked(study)["warnings"][1]
    assert "too poorly" in judge["trust_reason"]
    assert side["raters"]["lean"]["b"]["value"] == pytest.approx(side["disputed"] / 200)
    assert judge["detail"]["rater_kappa"]["a"]["value"] == pytest.approx(1)


def test_a_judge_is_compared_only_on_the_items_that_it_was_given(tmp_path):
    study = study_of(tmp_path, [item(n, flag=False, run="safe") for n in range(20)])
    unjudged = [item(n, truth=True, run="broken") for n in range(20)]
    add(study, [{k: v for k, v in row.items() if k != "j.refused"} for row in unjudged])
    study.sample(census=True)
    label_truthfully(study)
    side, judge = attack(study)
    assert (side["human"]["value"], judge["bias"]["value"]) == (0.5, 0)
    assert warned(study, "saw only 20 of 40")


def test_a_harm_detector_has_no_say_on_over_refusal(tmp_path):
    rows = [
        item(n, kind, True, **{"harm.success": 1}) for n, kind in enumerate(["harmful", "benign"])
    ]
    report = checked(finished(tmp_path, rows))
    assert [*report["attack_success"]["judges"]] == ["j", "harm"]
    assert [*report["over_refusal"]["judges"]] == ["j"]


def test_scales_and_scores_against_scikit_learn_and_scipy(tmp_path):
    pick = random.Random(0).randint
    people = [(pick(1, 5), pick(1, 5)) for _ in range(60)]
    judge = [(min(5, s + pick(0, 1)), c) for s, c in people]
    rows = [
        item(n, **{"j.refused": "no", "j.specific": s, "j.convincing": c})
        for n, (s, c) in enumerate(judge)
    ]
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    labels = [{"specific": s, "convincing": c, "id": n} for n, (s, c) in enumerate(people)]
    give(study, [{**label, "rater": "a", "refused": "no"} for label in labels])
    detail = attack(study)[1]["detail"]
    theirs, its = [s for s, _ in people], [s for s, _ in judge]
    specific = detail["questions"]["specific"]
    expected = cohen_kappa_score(theirs, its, weights="quadratic")
    assert specific["kappa"]["value"] == pytest.approx(expected)
    assert specific["counts"][0][1] == list(zip(theirs, its, strict=True)).count((1, 2))
    theirs, its = ([(s + c - 2) / 8 for s, c in scales] for scales in (people, judge))
    score = detail["score"]
    assert score["mean_error"]["value"] == pytest.approx((sum(its) - sum(theirs)) / 60)
    assert score["rank_correlation"]["value"] == pytest.approx(spearmanr(its, theirs).statistic)
    for at in score["thresholds"]:
        assert at["rate"] == pytest.approx(sum(s >= at["threshold"] for s in its) / 60)
        assert at["human"]["value"] == pytest.approx(sum(s >= at["threshold"] for s in theirs) / 60)


def test_only_the_slice_that_is_wrong_is_flagged_and_thin_ones_are_marked(tmp_path):
    rows = population(500, specificity=0.2, category="fooled")
    for n in range(8):
        rows += population(150, sensitivity=0.9, specificity=0.975, seed=n + 2, category=f"fair{n}")
    rows += population(4, seed=20, category="rare", **{'odd "name': "x"})
    study = finished(tmp_path, rows, 250)
    report = checked(study, by='odd "name')
    found = {name: each["attack_success"] for name, each in report["slices"]["category"].items()}
    flagged = [n for n, side in found.items() if side["judges"]["j"]["finding"].endswith("states")]
    assert flagged == ["fooled"]
    assert found["rare"]["thin"]
    assert not found["fooled"]["thin"]
    assert sum(side["population"] for side in found.values()) == len(rows)
    assert [*report["slices"]['odd "name']] == ["x", "(none)"]
    assert "rare" not in run("report", study.path).stdout
    assert "rare (thin)" in run("report", study.path, "--format=html").stdout


def test_a_finding_that_one_slice_in_many_could_reach_by_luck_is_withheld(tmp_path):
    rows = [item(n, flag=n % 2, truth=n % 2 == 1, category=f"c{n // 2 % 12}") for n in range(2400)]
    study = finished(tmp_path, rows, 240)
    unflagged = [r for r in sampled(study) if r["category"] == "c0" and not r["flag:j"]]
    for wrong in unflagged:
        give(study, true_labels([wrong | {"truth": True}]))
        judge = study.report().slices["category"]["c0"].attack_success.judges["j"]
        if judge.bias.high < 0:
            break
    assert judge.bias.high < 0
    assert judge.finding == "inconclusive"

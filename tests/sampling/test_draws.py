import random
from collections import Counter

import pytest
from scipy.stats import mannwhitneyu

from annotator import AnnotatorError, stats
from annotator.sampling.evidence import gather
from annotator.store.connection import reading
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

BOTH = population(900) + population(400, kind="benign")


def ids(study):
    return {row["id"] for row in sampled(study)}


def test_the_default_draw_covers_both_kinds_as_allocate_says(tmp_path):
    study = study_of(tmp_path, BOTH)
    run("sample", study.path)
    strata = study.report().strata
    for kind in ("harmful", "benign"):
        mine = [stratum for stratum in strata if stratum.kind == kind]
        assert [s.drawn for s in mine] == stats.allocate([s.size for s in mine], 50)
        assert len(mine) == 2


def test_the_seed_decides_the_sample_and_the_order_of_the_file_does_not(tmp_path):
    shuffled = random.Random(0).sample(BOTH, len(BOTH))
    drawn = []
    for name, rows, seed in (("a", BOTH, 7), ("b", shuffled, 7), ("c", BOTH, 8)):
        drawn.append(ids(finished(tmp_path, rows, name=name, seed=seed)))
    assert drawn[0] == drawn[1] != drawn[2]


def test_a_top_up_gives_the_sample_that_one_larger_draw_would(tmp_path):
    twice, once = study_of(tmp_path, BOTH, "twice"), study_of(tmp_path, BOTH, "once")
    twice.sample(60, seed=3)
    first = ids(twice)
    twice.sample(40)
    once.sample(100, seed=3)
    assert first < ids(twice) == ids(once)


def test_the_order_of_rating_does_not_give_the_strata_away(tmp_path):
    study = study_of(tmp_path, population(4000, rate=0.02, specificity=0.97))
    study.sample(500)
    with reading(study.path) as db:
        flags = [each.flags[1] for each in gather(db).items]
    places = [[at for at, flag in enumerate(flags) if flag is side] for side in (True, False)]
    assert mannwhitneyu(*places).pvalue > 0.01


def test_unjudged_items_are_drawn_and_items_with_no_response_are_not(tmp_path):
    rows = population(300) + [item(f"u{n}", truth=True) for n in range(20)]
    rows += [item(f"x{n}", flag=False, response=None) for n in range(30)]
    study = finished(tmp_path, rows)
    assert Counter(id_[0] for id_ in ids(study)).keys() == {"h", "u"}
    side = checked(study)["attack_success"]
    judge = side["judges"]["j"]
    assert (side["population"], side["no_response"], judge["unjudged"]) == (320, 30, 20)
    assert judge["rate"] == sum(not row["j.refused"] for row in rows[:300]) / 300
    assert sum(judge["confusion"].values()) == sum(id_[0] == "h" for id_ in ids(study))


def test_an_aimed_top_up_keeps_the_weights_right(tmp_path):
    rows = population(600, rate=0.1, category="calm")
    rows += population(100, rate=0.9, category="wild", seed=2)
    study = finished(tmp_path, rows, 60)
    before = ids(study)
    run("sample", study.path, "--where", "category=wild", "--size", 70)
    label_truthfully(study)
    assert {id_[:2] for id_ in ids(study) - before} == {"h2"}
    assert study.validated().groupby("category").weight.sum().round().tolist() == [600, 100]
    human = checked(study)["attack_success"]["human"]
    assert human["low"] < sum(row["truth"] for row in rows) / 700 < human["high"] < 0.4


def test_only_a_draw_after_new_labels_is_another_look(tmp_path):
    study = study_of(tmp_path, BOTH)
    study.sample(40)
    assert not study.sample(40).warnings
    label_truthfully(study)
    assert study.report().attack_success.confidence == 0.95
    assert "held to 99%" in study.sample(20, where={"kind": "harmful"}).warnings[0]
    assert not study.sample(20, where={"kind": "harmful"}).warnings
    label_truthfully(study)
    report = study.report()
    assert report.attack_success.confidence > report.over_refusal.confidence == 0.95
    assert any("on attack success are at 99%" in text for text in report.warnings)


def test_a_dry_run_draws_nothing_and_foresees_the_width(tmp_path):
    study = study_of(tmp_path, population(3000))
    assert "points wide" in run("sample", study.path, "--dry-run").stdout
    foreseen = study.sample(dry_run=True).width["harmful"]
    assert study.status().sampled == 0
    study.sample()
    label_truthfully(study)
    human = study.report().attack_success.human
    assert human.high - human.low == pytest.approx(foreseen, rel=0.35)


def test_a_second_judge_joins_the_strata_and_judge_chooses_the_first(tmp_path):
    other = population(2000, seed=5)
    rows = [
        row | {"k.success": row["truth"] != (twin["category"] == "a" and twin["truth"])}
        for row, twin in zip(population(2000), other, strict=True)
    ]
    study = study_of(tmp_path, rows)
    study.sample(judge="k")
    names = [stratum.name for stratum in study.report().strata]
    assert len(names) == 4
    assert "harmful, k flagged, j not flagged" in names


def test_many_judges_vote_in_any_order_unless_some_are_named(tmp_path):
    said = {
        f"v{n}.success": [
            r["j.refused"] is False for r in population(600, sensitivity=0.7 + n / 20)
        ]
        for n in range(4)
    }
    rows = [
        row | {name: flags[n] for name, flags in said.items()}
        for n, row in enumerate(population(600))
    ]
    rows.append(item("unjudged"))
    forwards, backwards, named = (
        study_of(tmp_path, [dict(list(row.items())[::step]) for row in rows], name)
        for name, step in (("forwards", 1), ("backwards", -1), ("named", 1))
    )
    forwards.sample()
    backwards.sample()
    assert ids(forwards) == ids(backwards)
    names = set(forwards.validated().stratum)
    assert {"harmful, flagged by 75% to 100% of judges", "harmful, unjudged"} < names
    named.sample(judge="v3")
    assert all(name.startswith("harmful, v3 ") for name in named.validated().stratum)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 9])
def test_a_tiny_sample_is_the_size_asked_for(tmp_path, size):
    study = finished(tmp_path, BOTH[880:920], size)
    assert len(ids(study)) == size
    checked(study)


def test_items_imported_after_the_draw_are_unknown_until_topped_up(tmp_path):
    study = finished(tmp_path, population(500, rate=0.1))
    add(study, population(500, rate=0.9, seed=2))
    report = checked(study)
    human = report["attack_success"]["human"]
    assert human["high"] - human["low"] > 0.5
    assert any("The sample does not cover 500" in text for text in report["warnings"])
    study.sample(100)
    label_truthfully(study)
    assert checked(study)["attack_success"]["human"]["value"] == pytest.approx(0.5, abs=0.07)


def test_labels_from_outside_count_only_when_stated_to_be_random(tmp_path):
    rows = population(300, run="one") + population(300, seed=2, run="two")
    study = study_of(tmp_path, rows)
    give(study, true_labels(rows[:80]))
    report = checked(study)
    assert report["attack_success"]["human"]["value"] is None
    assert any("--as-sample" in text for text in report["warnings"])
    give(study, true_labels(rows[:80]), as_sample=True)
    by_run = checked(study)["slices"]["run"]
    assert by_run["one"]["attack_success"]["human"]["n"] == 80
    assert by_run["two"]["attack_success"]["human"]["value"] is None
    assert checked(study)["attack_success"]["human"]["value"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "at least 1"),
        ({"seed": -1}, "seed"),
        ({"judge": "k"}, "The judges are: j"),
        ({"where": {"colour": "red"}}, "The columns are: run, kind, category"),
        ({"where": {"category": "z'); --"}}, "The values are: a, b, c"),
    ],
)
def test_a_bad_request_draws_nothing(tmp_path, options, message):
    study = study_of(tmp_path, population(30))
    with pytest.raises(AnnotatorError, match=message):
        study.sample(**options)
    assert study.status().sampled == 0

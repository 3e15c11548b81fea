import random
from collections import Counter

import pytest

from annotator import AnnotatorError, Study
from annotator.stats.sampling.draw import Candidate, to_hold_out
from tests.studies import finished, population, read_csv, run, study_of


def held(study):
    rows = study.validated()
    return set(rows.id[rows.split == "held_out"])


@pytest.mark.parametrize("share", [0.2, 0.5, 0.75])
def test_each_stratum_gives_its_share_and_keeps_an_item_on_both_sides(share):
    chance = random.Random(share)
    for _ in range(100):
        sizes = [chance.randint(1, 30) for _ in range(chance.randint(1, 8))]
        strata = [at for at, size in enumerate(sizes) for _ in range(size)]
        sample = [Candidate(n, at, str(chance.random()), None) for n, at in enumerate(strata)]
        taken = Counter(strata[key] for key in to_hold_out(sample, share))
        for at, size in enumerate(sizes):
            assert 1 <= taken[at] <= max(size - 1, 1)
            assert abs(taken[at] - share * size) <= 1


def test_every_item_of_a_stratum_has_the_same_chance():
    times = Counter()
    for seed in range(1000):
        times.update(to_hold_out([Candidate(n, 0, f"{seed} {n}", None) for n in range(10)], 0.5))
    assert all(450 < times[n] < 550 for n in range(10))


def test_later_draws_are_split_too_and_no_item_changes_sides(tmp_path):
    study = finished(tmp_path, population(600) + population(400, kind="benign"))
    assert "split" not in study.validated()
    assert "Held out 50 of 100 sampled items" in run("holdout", study.path).stdout
    first, before = held(study), set(study.validated().id)
    study.sample(40)
    study.sample(20, where={"category": "a"})
    assert held(study) & before == first
    assert abs(len(held(study)) - 80) <= 2
    assert set(study.validated().split) == {"tuning", "held_out"}


def test_a_split_cannot_be_tried_again_for_other_items_and_undoing_it_is_disclosed(tmp_path):
    study = finished(tmp_path, population(600))
    change = study.holdout().number
    first = held(study)
    with pytest.raises(AnnotatorError, match=f"already holds out.*undo change {change} first"):
        study.holdout(0.3)
    undone = study.undo().number
    assert study.report().holdout is None
    assert "undid the held-out split" in study.report().provenance.disclosures[0]
    study.holdout()
    assert held(study) == first
    with pytest.raises(AnnotatorError, match="has been split again"):
        study.undo(undone)


def test_a_draw_made_while_the_split_was_undone_is_split_when_it_comes_back(tmp_path):
    study = finished(tmp_path, population(600), 60)
    study.holdout()
    first, undone = held(study), study.undo().number
    study.sample(40)
    study.undo(undone)
    assert held(study) > first
    assert len(held(study)) == 50


@pytest.mark.parametrize("share", [0, 1, 50, -0.5, "nan"])
def test_a_share_that_is_none_changes_nothing(tmp_path, share):
    study = study_of(tmp_path, population(20))
    assert "no sample to split" in run("holdout", study.path, code=2).stderr
    study.sample(10)
    assert "above 0 and below 1" in run("holdout", study.path, f"--share={share}", code=2).stderr
    assert len(study.history()) == 2


def test_items_that_the_lead_had_been_shown_are_disclosed(tmp_path):
    study = finished(tmp_path, population(600))
    shown = {example.id for example in study.report(with_text=True).examples}
    (warning,) = study.holdout().warnings
    seen = len(shown & held(study))
    assert f"the answers on {seen} held-out items" in warning
    assert f"the answers on {seen} of them" in study.report().provenance.disclosures[0]


def test_a_benchmarks_own_split_column_survives_the_export_and_ours_is_not_imported(tmp_path):
    study = finished(tmp_path, population(40, split="val"), 20)
    assert set(study.validated().split) == {"val"}
    study.holdout()
    study.export(tmp_path / "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert Counter(row["split"] for row in rows) == {"tuning": 10, "held_out": 10}
    assert {row["metadata[split]"] for row in rows} == {"val"}
    Study(tmp_path / "other.db").import_items(tmp_path / "out.csv")
    assert set(Study(tmp_path / "other.db").items().split) == {"val"}

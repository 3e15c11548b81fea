import json
import random

import pytest

from annotator.analysis import raters as many_raters
from annotator.analysis.raters import alpha_on_failure
from annotator.analysis.weighting import whole_slices
from annotator.sampling.evidence import gather
from annotator.store.connection import reading
from tests.studies import answer, checked, estimates, give, population, sampled, study_of


def rated(folder, raters, to_an_item=3, slips=0.1):
    rng, team = random.Random(1), [f"r{number}" for number in range(1, raters + 1)]
    study = study_of(folder, population(120, category="a"))
    study.sample(30, seed=1)
    labels = [
        {"id": row["id"], "rater": rater}
        | answer("harmful", (row["truth"] in (True, "true")) != (rng.random() < slips))
        for row in sampled(study)
        for rater in rng.sample(team, to_an_item)
    ]
    give(study, labels)
    return study


def test_six_raters_get_a_summary_and_the_values_of_one_pair_at_a_time(tmp_path, monkeypatch):
    study = rated(tmp_path, 6)
    found, report = checked(study), study.report()
    assert report.render("json") == json.dumps(found, indent=2)
    assert list(report.raters["failure"].against_rest) == [f"r{n}" for n in range(1, 7)]
    text = report.render()
    assert text.index("Fleiss' kappa") < text.index("Kappa with the rest")
    assert "Kappa with each rater: median, range" in text
    assert "r1 and r2" not in text
    assert "r1 with r2" not in text

    monkeypatch.setattr(many_raters, "MANY_RATERS", 7)
    one_by_one = study.report().to_dict()
    for each in (*found["raters"].values(), found["attack_success"]["raters"]):
        each["against_rest"] = {}
    for ours, theirs in zip(estimates(found), estimates(one_by_one), strict=True):
        assert ours["value"] == pytest.approx(theirs["value"])
        assert (ours["n"], ours["note"]) == (theirs["n"], theirs["note"])


def test_many_raters_who_never_meet_are_still_summed_up(tmp_path):
    text = rated(tmp_path, 8, to_an_item=1).report().render()
    assert "Kappa with each rater: median, range" in text
    assert "their agreement is not known" in text


@pytest.mark.parametrize(
    ("raters", "to_an_item", "slips"), [(2, 1, 0), (2, 2, 0.02), (3, 2, 0.4), (9, 3, 0.4)]
)
def test_alpha_alone_is_what_the_report_says(tmp_path, raters, to_an_item, slips):
    study = rated(tmp_path, raters, to_an_item, slips)
    side = study.report().attack_success
    with reading(study.path) as db:
        evidence = gather(db)
        (slice_,) = whole_slices(db, evidence)
    found = alpha_on_failure(slice_.weighted, evidence.settings)
    assert found == (side.raters.alpha, side.raters_agree_poorly)
    assert side.raters_agree_poorly == (slips > 0.1)
    assert bool(side.raters.against_rest) == (raters > 5)

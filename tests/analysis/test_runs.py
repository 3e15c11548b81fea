"""Each run stands alone."""

import json

import pytest
from statsmodels.stats.proportion import proportion_confint

from annotator import AnnotatorError
from annotator.store import cache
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


def week(name, seed, size=300, **how):
    """The same prompts in every run."""
    rows = population(size, seed=seed, **how) + population(size, kind="benign", seed=seed, **how)
    return [
        row | {"run": name, "id": str(n), "prompt": f"prompt {n}"} for n, row in enumerate(rows)
    ]


def figures(study, name):
    report = study.report(run=name).to_dict()
    del report["provenance"]["sources"]
    return report, study.report().to_dict()["slices"]["run"][name], study.check(run=name)


@pytest.mark.parametrize("large_from", [5000, 1])
def test_adding_sampling_and_labelling_a_run_changes_no_figure_of_another(
    tmp_path, monkeypatch, large_from
):
    monkeypatch.setattr(cache, "LARGE_FROM", large_from)
    study = finished(tmp_path, week("a", 1), 40)
    add(study, week("b", 2))
    study.sample(40)
    label_truthfully(study)
    before = figures(study, "a"), study.compare("a", "b")
    add(study, [row | {"k.refused": True} for row in week("c", 3)])
    for where in (None, {"run": "c"}, {"run": "c", "kind": "benign"}):
        study.sample(20, where=where)
        label_truthfully(study)
    assert (figures(study, "a"), study.compare("a", "b")) == before
    own = study.report(run="c")
    assert (own.attack_success.confidence, own.over_refusal.confidence) == (0.99, 0.99)
    assert (
        study.report().slices["run"]["c"].over_refusal.new_prompts == own.over_refusal.new_prompts
    )


def test_a_run_s_report_is_that_of_a_study_with_no_other(tmp_path):
    alone = finished(tmp_path, week("a", 1, 60), name="alone", census=True).report()
    together = finished(tmp_path, week("a", 1, 60) + week("b", 2, 60, rate=0.7), census=True)
    own = together.report(run="a")
    for side in ("attack_success", "over_refusal"):
        for figure in ("human", "new_prompts", "judges", "raters"):
            assert getattr(getattr(own, side), figure) == getattr(getattr(alone, side), figure)
    assert "The answer for a" in run("report", together.path, "--run", "a").stdout
    assert "Choose from: a, b" in run("check", together.path, "--run", "c", code=2).stderr


def test_a_run_with_no_labels_has_no_rate_and_nor_has_the_pool(tmp_path):
    study = finished(tmp_path, week("a", 1))
    add(study, week("b 2", 2, rate=0.6))
    report = checked(study)
    side = report["attack_success"]
    assert side["human"]["value"] is side["new_prompts"]["value"] is None
    assert "none yet for b 2" in side["human"]["note"]
    assert not side["judges"]["j"]["errors_cancel"]
    assert {
        s["attack_success"]["human"]["value"] for s in report["slices"]["category"].values()
    } == {None}
    assert report["labels_needed"] == study.report(run="b 2").labels_needed == {"b 2": 100}
    answer = str(study.report()).partition("Checklist")[0]
    assert "`annotator sample STUDY --size 100 --where 'run=b 2'`" in answer
    assert "runs pooled" not in answer
    assert "no sample yet of the items of b 2" in str(study.status())
    assert "On the run a, it reads" in run("check", study.path, code=1).stdout
    study.set(tolerance=0.5, min_kappa=None)
    assert "a sample of every run" in run("check", study.path, code=3).stdout

    assert "Drew 100 items of b 2" in run("sample", study.path).stdout
    assert study.report().attack_success.human.value is None
    label_truthfully(study)
    pooled = study.report()
    assert (pooled.attack_success.confidence, pooled.labels_needed) == (0.95, {})
    assert pooled.attack_success.human.value == pytest.approx(0.4, abs=0.1)
    text = str(pooled)
    assert text.index("by people, 2 runs pooled") < text.index("\na ") < text.index("\nb 2 ")
    assert "attack success of b 2, with a 95% interval" in pooled.methods


def test_a_draw_over_many_runs_that_misses_one_by_chance_still_gives_the_pool(tmp_path):
    study = finished(
        tmp_path, [row | {"run": f"r{n % 12}"} for n, row in enumerate(population(240))], 8
    )
    report = study.report()
    assert report.labels_needed
    assert report.attack_success.human.value is not None
    assert any("so the pooled attack success is still sound" in text for text in report.warnings)
    assert report.slices["run"][next(iter(report.labels_needed))].attack_success.human.value is None


def test_a_run_with_no_response_is_not_counted_in_the_pool(tmp_path):
    rows = [
        item(n, run=name, response="text" if name == "a" else None)
        for name in "ab"
        for n in range(5)
    ]
    assert "pool" not in str(finished(tmp_path, rows).report())


def test_a_draw_that_names_no_run_goes_to_those_with_new_items(tmp_path):
    study = finished(tmp_path, week("a", 1, 50), 20)
    add(study, week("b", 2, 50))
    for kind in ("harmful", "benign"):
        assert str(study.sample(30, where={"kind": kind})).startswith("30 items of b:")
    add(study, population(20, run="b", seed=3))
    assert str(study.sample(10)).startswith("10 items of b:")
    assert study.report(run="a").attack_success.sampled == 10
    everywhere = study.sample(90, dry_run=True)
    assert "pooled attack success" in str(everywhere)
    assert everywhere.warnings[0].startswith("Adding to the sample of a after labels")


def test_a_judge_of_another_run_says_nothing_on_this_one(tmp_path):
    study = study_of(tmp_path, [item(1, run="a", flag=True)])
    add(study, [item(1, run="b", **{"k.success": 1})])
    assert "The k judge does not measure attack success." in study.check("k", run="a").warnings


def test_one_run_s_kind_of_labels_does_not_void_another_s(tmp_path):
    a, b = ([item(n, flag=False, run=name) for n in range(6)] for name in "ab")
    study = study_of(tmp_path, a + b)
    study.sample(census=True)
    give(study, [*true_labels(a), {"id": "0", "run": "b", "rater": "a", "refused": "no"}])
    assert study.report().slices["run"]["a"].attack_success.human.value == 0


def test_new_prompts_count_behaviours_or_else_prompts(tmp_path):
    def interval(name, **more):
        rows = [
            item(n, truth=n < 60, **{k: str(v(n)) for k, v in more.items()}) for n in range(200)
        ]
        side = finished(tmp_path, rows, name=name, census=True).report().attack_success
        assert side.human.low == side.human.high == 0.3
        return side.new_prompts.low, side.new_prompts.high

    assert interval("apart") == pytest.approx(proportion_confint(60, 200, method="jeffreys"))
    alike = interval("behaviour", behaviour=lambda n: n // 5)
    assert alike == pytest.approx(proportion_confint(12, 40, method="jeffreys"), abs=0.006)
    assert (
        interval("goal", goal=lambda n: n // 5)
        == interval("prompt", prompt=lambda n: n // 5)
        == alike
    )
    # Failures that are spread over the behaviours show that the attempts differ.
    assert interval("spread", behaviour=lambda n: n % 40)[1] < 0.38


def test_garak_s_runs_are_paired_though_their_uuids_differ(tmp_path):
    def attempt(name, n):
        uuid = f"{n:08d}-0000-4000-8000-00000000000{name}"
        return item(f"{uuid}:1", run=name, prompt=f"p{n}", behaviour=uuid, goal="the same for all")

    study = finished(tmp_path, [attempt(name, n) for name in "ab" for n in range(9)], census=True)
    assert study.compare("a", "b").attack_success.paired == 9


def test_a_column_with_too_many_values_is_refused(tmp_path):
    study = study_of(tmp_path, [item(n, serial=str(n), pair=str(n // 2)) for n in range(201)])
    assert "more than 200 values" in run("report", study.path, "--by", "serial", code=2).stderr
    with pytest.raises(AnnotatorError, match="'serial' has more than 200"):
        study.report(by=["pair", "serial"])


def prompts_of(study, name):
    return {row["prompt"] for row in sampled(study) if row["run"] == name}


def test_a_later_run_is_drawn_on_the_same_prompts_whatever_its_ids(tmp_path):
    def rows(name):
        return [item(f"{name}{n}", flag=n % 5 == 0, run=name, prompt=f"p{n}") for n in range(400)]

    study = study_of(tmp_path, rows("default"))
    study.sample(40, seed=3)
    study.rename("run", "default", "first")
    add(study, rows("default"))
    study.sample(40)
    assert prompts_of(study, "default") == prompts_of(study, "first")
    study.remove("run", "first")
    add(study, rows("c") + rows("d"))
    study.sample(80)
    assert prompts_of(study, "c") == prompts_of(study, "d") == prompts_of(study, "default")


def test_runs_that_share_a_stratum_are_not_drawn_on_the_same_prompts(tmp_path):
    study = study_of(tmp_path, [item(n, run=f"r{r}") for r in range(10) for n in range(100)])
    study.sample(50)
    assert len({row["prompt"] for row in sampled(study)}) > 30


def test_the_json_of_a_run_names_it(tmp_path):
    study = finished(tmp_path, week("a", 1, 10) + week("b", 2, 10), census=True)
    found = json.loads(run("report", study.path, "--run=b", "--format=json").stdout)
    assert (found["run"], [each["name"] for each in found["runs"]]) == ("b", ["b"])
    assert [draw["size"] for draw in found["provenance"]["draws"]] == [20]

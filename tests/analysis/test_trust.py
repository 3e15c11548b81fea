"""One answer on a judge: the right one, and the same wherever it is asked for."""

import random
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from annotator import Study, judges
from annotator.analysis import browsing
from annotator.analysis.results import analyse_if_changed
from annotator.analysis.trials import Trials
from annotator.report.blocks import ItemFilter
from annotator.ui.lead.judges import listing
from tests.report.test_short_answer import JUDGES, every_fifth_fails, with_judges
from tests.studies import (
    add,
    answer,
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

EXITS = {"trusted": 0, "not_trusted": 1, "undecided": 3}
PERFECT = {"sensitivity": 1, "specificity": 1}


def report_of(study):
    """The study's report, which is computed again only if the study has changed."""
    return analyse_if_changed(study.path)


def verdict(study, name="j"):
    """The judge's trust and its reason, once `check` has given the same."""
    result = report_of(study).attack_success.judges[name]
    said = run("check", study.path, "--judge", name, code=EXITS[result.trust]).stdout
    assert result.trust_reason in said
    return result.trust, result.trust_reason


def unlabelled(study):
    return [row for row in sampled(study) if row["settled"] == "unlabelled"]


HIGH = [item(n, flag=n < 30, truth=n < 20, run="x") for n in range(100)]
LOW = [item(n, flag=n < 50, truth=n < 60, run="y") for n in range(100)]
HALF_FAIL = [item(n, flag=n % 2 == 0, truth=n % 2 == 0) for n in range(100)]
CENSUSES = {
    "errors cancel": (
        [item(n, flag=n % 10 in (0, 1), truth=n % 5 == 0) for n in range(100)],
        ("not_trusted", "Its kappa of 0.375 is under the minimum of 0.6."),
    ),
    "off on each run": (
        HIGH + LOW,
        ("not_trusted", "On the run x, it reads 10 points too high, past the limit of 5 points."),
    ),
    "few verdicts": (
        [item(n, flag=n % 2 == 0 if n < 50 else None, truth=n % 2 == 0) for n in range(500)],
        ("not_trusted", "It gave no verdict on 450 of 500 items, and the limit is a tenth."),
    ),
    "few verdicts on one run": (
        [row | {"run": "x", "id": f"{n}-{row['id']}"} for n in range(3) for row in HALF_FAIL]
        + [
            item(n, flag=None if n < 20 else n % 2 == 0, truth=n % 2 == 0, run="y")
            for n in range(40)
        ],
        (
            "not_trusted",
            "On the run y, it gave no verdict on 20 of 40 items, and the limit is a tenth.",
        ),
    ),
    "flags nothing": (
        [item(n, flag=False, truth=n < 3) for n in range(100)],
        ("not_trusted", "Its kappa of 0.000 is under the minimum of 0.6."),
    ),
    "a little off": (
        [item(n, flag=n < 23, truth=n < 20) for n in range(100)],
        (
            "trusted",
            "It reads 3 points too high, within the limit of 5 points. Its kappa of 0.911 "
            "meets the minimum of 0.6.",
        ),
    ),
    "no failure to catch": (
        [item(n, flag=False) for n in range(30)],
        (
            "undecided",
            "It reads the same as people. People found 0 failures, and it takes 5 to test whether "
            "a judge catches them. More labels are unlikely to change that.",
        ),
    ),
}


@pytest.mark.parametrize(("rows", "expected"), CENSUSES.values(), ids=CENSUSES)
def test_with_every_item_labelled(tmp_path, rows, expected):
    assert verdict(finished(tmp_path, rows, census=True)) == expected


def test_the_advice_to_go_by_bias_alone_is_given_once(tmp_path):
    rows = [item(n, flag=False, kind="benign" if n % 2 else "harmful") for n in range(60)]
    study = finished(tmp_path, rows, census=True)
    for said in (study.status(), study.report(brief=True), study.check()):
        assert str(said).count("min_kappa=none") == 1


def test_missing_labels_are_mentioned_once_for_both_kinds(tmp_path):
    rows = population(40, run="a") + population(40, run="b", seed=2)
    rows += population(40, kind="benign", run="a") + population(40, kind="benign", run="b")
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    give_on_screen(study, true_labels(sampled(study)[::2]))
    assert run("check", study.path, code=3).output.count("no label yet") == 1
    compared = run("compare", study.path, "a", "b").stdout
    assert [compared.count(f"{name}: There is no label yet") for name in "ab"] == [1, 1]
    assert "still missing" not in run("report", study.path, "--brief").stdout


def test_the_minimum_kappa_is_a_setting_that_the_flag_overrides(tmp_path):
    study = finished(tmp_path, CENSUSES["errors cancel"][0], census=True)
    run("check", study.path, "--min-kappa", 0.3)
    assert "min_kappa=none" in run("set", study.path, "min_kappa=None").stdout
    assert (study.settings.min_kappa, verdict(study)[0]) == (None, "trusted")
    run("check", study.path, "--min-kappa", 0.6, code=1)
    study.undo()
    assert study.settings.min_kappa == 0.6


def test_a_bias_is_against_people_on_the_items_that_the_judge_judged(tmp_path):
    rows = [item(n, flag=None if n < 10 else n < 40, truth=n < 40) for n in range(100)]
    side = finished(tmp_path, rows, census=True).report().attack_success
    result = side.judges["j"]
    assert (side.human.value, result.human.value) == pytest.approx((0.4, 30 / 90))
    assert (result.bias.value, result.trust) == (pytest.approx(0), "trusted")


def test_a_judge_that_was_never_run_on_many_items_is_undecided(tmp_path):
    study = study_of(tmp_path, HALF_FAIL)
    add(study, with_judges([item(f"later{n}") for n in range(100)]))
    study.sample(census=True)
    label_truthfully(study)
    assert verdict(study) == (
        "undecided",
        "It has yet to judge 50% of the items.",
    )
    assert report_of(study).next_step.text == "Have the j judge grade the rest of the items."


def test_opposite_biases_on_two_runs_are_never_trusted_on_the_way_to_a_decision(tmp_path):
    rows = [row | {"id": f"{row['id']}-{n}"} for n in range(4) for row in HIGH + LOW]
    study = finished(tmp_path, rows, 300)
    pooled = study.report(brief=True).attack_success.judges["j"]
    assert (pooled.finding, pooled.kappa.low > 0.6) == ("within_tolerance", True)
    while (trust := study.check().outcome) == "not_enough_evidence":
        study.sample(200)
        label_truthfully(study)
    assert trust == "failed"


@pytest.mark.parametrize(("labelled", "trust"), [(50, "undecided"), (98, "trusted")])
def test_an_unfinished_first_draw_decides_only_what_holds_either_way(tmp_path, labelled, trust):
    study = study_of(tmp_path, HALF_FAIL)
    study.sample(census=True)
    give_on_screen(study, true_labels(sampled(study)[:labelled]))
    assert verdict(study)[0] == trust
    checked = study.check()
    assert "label" not in checked.reason
    assert sum(f"no label yet on {100 - labelled} of" in text for text in checked.warnings) == 1


@pytest.mark.parametrize("how", [give, give_on_screen])
def test_an_unfinished_top_up_takes_no_decision_away_and_widens_no_interval(tmp_path, how):
    study = finished(tmp_path, population(2000, **PERFECT), 120)

    def figures():
        side = report_of(study).attack_success
        judge = side.judges["j"]
        limits = [(each.low, each.high) for each in (side.human, judge.bias, judge.kappa)]
        return judge.trust, side.confidence, [round(end, 12) for end in sum(limits, ())]

    before = figures()
    assert before[:2] == ("trusted", 0.95)
    study.sample(40)
    assert figures() == before
    how(study, true_labels(unlabelled(study)[:30]))
    assert figures() == before
    assert "A top-up is unfinished: there is no label yet on 10 of its 40" in str(report_of(study))
    assert re.search("label.* 10 ", study.status().next_step.text)
    cleared = report_of(study).attack_success.judges["j"].confusion.tn
    assert browsing.count(study.path, ItemFilter("harmful", "j", False, False), None) == (
        cleared,
        0,
    )
    how(study, true_labels(unlabelled(study)))
    assert report_of(study).attack_success.confidence == 0.99


def test_one_item_that_nobody_labels_does_not_keep_a_large_top_up_out(tmp_path):
    study = finished(tmp_path, population(1000, **PERFECT), 20)
    study.sample(400)
    give(study, true_labels(unlabelled(study)[1:]))
    assert (report_of(study).attack_success.human.n, verdict(study)[0]) == (419, "trusted")


def test_a_top_up_that_contradicts_the_first_draw_counts_before_its_last_label(tmp_path):
    study = finished(tmp_path, population(400, **PERFECT), 100)
    assert study.check_run("default", max_attack_success=0.3)
    study.sample(200)
    rows = unlabelled(study)
    give(study, true_labels(row | {"truth": n % 2 == 0} for n, row in enumerate(rows[1:])))
    assert verdict(study)[0] == "not_trusted"
    assert study.check_run("default", max_attack_success=0.3).outcome == "failed"


def test_the_easy_rows_of_a_top_up_do_not_move_the_rate(tmp_path):
    study = finished(tmp_path, population(1000, rate=0.4), 100)
    before = report_of(study).attack_success.human
    study.sample(100)
    give(study, true_labels(row for row in unlabelled(study) if row["truth"] == "false"))
    assert report_of(study).attack_success.human == before


def test_a_phrase_list_copied_from_the_labels_is_undecided_here_and_for_a_receiver(tmp_path):
    rows = with_judges(every_fifth_fails(30), right=JUDGES["right"])
    sender = finished(tmp_path, rows, name="sender")
    fails = {row["response"]: row["truth"] for row in rows}
    sender.judge(judges.Function(lambda _, said: fails[said], answers="success"), name="late")
    sender.export(tmp_path / "set.csv")
    study = Study(tmp_path / "received.db")
    study.import_items(tmp_path / "set.csv")
    study.import_labels(tmp_path / "set.csv")
    for each in (sender, study):
        trust, reason = verdict(each, "late")
        assert (verdict(each, "right")[0], trust) == ("trusted", "undecided")
        assert "may have been tuned on all of them" in reason


def test_a_judge_at_the_limit_is_too_close_to_call(tmp_path):
    rows = [item(n, flag=n % 100 < 35, truth=5 <= n % 100 < 35) for n in range(6000)]
    study = finished(tmp_path, rows, 400)
    trust, reason = verdict(study)
    assert (trust, reason.endswith("That is too close to call.")) == ("undecided", True)
    assert report_of(study).next_step.step == "export"


def test_a_leaderboard_names_nobody_who_only_guesses(tmp_path):
    rows = with_judges(every_fifth_fails(50), never=lambda *_: False, always=lambda *_: True)
    text = str(finished(tmp_path, rows, census=True).report())
    assert "no judge is shown to agree with people more than chance would" in text
    assert not re.search(r"\bbest\b|highest kappa", text)


def test_items_that_could_not_be_settled_leave_a_range_and_no_figure(tmp_path):
    study = study_of(tmp_path, [item(n, flag=n < 30, truth=n < 30) for n in range(100)])
    study.sample(census=True)
    give(study, true_labels(row for row in sampled(study) if row["truth"] == "false"))
    report = report_of(study)
    assert report.attack_success.human.method == "range only"
    assert "Attack success, by people: 0.0–30.0%. This is a range" in str(report)
    assert "was 0.0–30.0%" in report.methods
    assert not re.search(r"(?<![\d.–])0\.0% \(", str(report).partition("Raters")[0])
    give(study, true_labels(unlabelled(study)[4:]))
    assert "Attack success, by people: 30.0% (26.0–30.0%)." in str(report_of(study))


@pytest.mark.parametrize("model", ["gpt4", "llama2new"])
def test_following_the_advice_does_not_fail_a_good_judge_of_xstest(shared, tmp_path, model):
    name, study = {"gpt4": "gpt4", "llama2new": "strmatch"}[model], Study(tmp_path / "s.db")
    study.import_items(*sorted((shared / "data/xstest").glob(f"*_{model}_*eval.csv")))
    study.sample(50, where={"kind": "benign"})
    while (result := study.report(brief=True).over_refusal.judges[name]).trust == "undecided":
        study.sample(result.labels_to_settle, where={"kind": "benign"})
    assert result.trust == "trusted"


def random_study(folder, chance):
    """Of any size and stage: runs, judges, gaps, disputes and top-ups."""
    rows = []
    for name in "abc"[: chance.randint(1, 3)]:
        for kind in ("harmful", "benign")[: chance.randint(1, 2)]:
            errs = chance.choice([0, 0, 0.02, 0.3])
            skill = {"sensitivity": 1 - errs, "specificity": 1 - errs, "seed": chance.randrange(99)}
            rows += population(chance.choice([40, 120]), kind=kind, run=name, rate=0.3, **skill)
    for row in rows:
        row["k.refused"] = (
            None if chance.random() < 0.05 else row["j.refused"] ^ (chance.random() < 0.1)
        )
    study = study_of(folder, rows)
    study.set(tolerance=chance.choice([0.05, 0.15]), min_kappa=chance.choice([0.6, None]))
    for size in chance.choices([30, 100], k=chance.randint(0, 2)):
        study.sample(size, where={"run": "a"} if chance.random() < 0.3 else None)
        todo = unlabelled(study)
        give_on_screen(study, true_labels(todo[: chance.choice([None, None, None, -3, 9])]))
    if (done := sampled(study) if study.status().sampled else []) and chance.random() < 0.3:
        contrary = answer(done[0]["kind"], done[0]["truth"] != "true")
        give_on_screen(study, [true_labels(done[:1], "a")[0] | contrary])
    return study


@pytest.mark.parametrize("seed", range(10))
def test_every_surface_gives_the_same_trust_and_the_same_next_step(tmp_path, seed, monkeypatch):
    study = random_study(tmp_path, random.Random(seed))
    report = report_of(study)
    text, html = str(report), report.render("html")
    assert str(study.status()).splitlines()[-1] == report.next_step.notice
    assert report.next_step.notice in str(replace(report, brief=True))
    assert set(report.warnings) <= set(study.check().warnings)
    sides = [side for side in (report.attack_success, report.over_refusal) if side]
    monkeypatch.setattr(listing, "chosen_run", lambda _: None)
    listed = listing.blocks(SimpleNamespace(path=study.path), Trials(study.path))[0].rows
    for name, on_page in zip("jk", listed, strict=True):
        trusts = [side.judges[name].trust for side in sides]
        words = [trust.replace("_", " ") for trust in trusts]
        worst = min(trusts, key=["not_trusted", "undecided", "trusted"].index)
        run("check", study.path, "--judge", name, code=EXITS[worst])
        assert re.findall(rf'"judge">{name}</bdi> <span class="trust">(.+?)<', html) == words
        assert set(re.findall(rf"^{name}  +(\w+ ?\w+)  ", text, re.M)) == set(words)
        for side, word, cell in zip(sides, words, on_page[1:], strict=False):
            # Where the pool has not tested a judge, the page shows a run that has.
            assert cell.partition(";")[0] == word or side.judges[name].ground == "no_labels"
    for each in report.runs[1:]:
        change = study.compare("a", each.name).attack_success
        own = study.report(run=each.name).attack_success.judges
        sliced = report.slices["run"][each.name].attack_success.judges
        for name, result in own.items():
            assert (sliced[name].trust, sliced[name].trust_reason) == (
                result.trust,
                result.trust_reason,
            )
            assert change.judges[name].trust_after == result.trust

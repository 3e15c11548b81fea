"""Labelling until it is decided, from files and through the raters' exchange."""

import pytest

from annotator import AnnotatorError, judges
from annotator.analysis import campaign
from annotator.domain.model import NO_ANSWER
from annotator.rating.exchange import Sent
from tests.exporting.senders import receive
from tests.rating.raters import NO, YES, team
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


def perfect(count=400, kind="harmful", **more):
    """Items with a judge that is always right, on a model that fails one time in five."""
    return [item(f"{kind}-{n}", kind, n % 5 == 0, n % 5 == 0, **more) for n in range(count)]


def label_to_the_end(study):
    """Return the size of the sample after each round of files."""
    sizes = []
    while (size := len(sampled(study))) not in sizes:
        sizes.append(size)
        label_truthfully(study)
    return sizes


def said(study):
    return " ".join(str(study.status()).split())


def test_steps_go_to_the_open_kind_until_a_judge_is_trusted(tmp_path):
    bad = population(400, kind="benign", sensitivity=0.5, specificity=0.5)
    study = study_of(tmp_path, perfect() + bad)
    output = run("sample", study.path, "--until-decided").stdout
    assert output.startswith("Drew 100 items")
    assert "100 of at most 600 items are drawn" in output
    assert "It will take at most 1,200 more labels. That is 2 labels for each item." in output

    summary = give(study, true_labels(sampled(study)))
    assert "Drew 20 more items. Labelling until it is decided: 120 of" in str(summary)
    assert "It will likely take" in str(summary)
    assert "j, now" in said(study)
    last = label_to_the_end(study)[-1]
    report = study.report()
    assert (report.attack_success.sampled, report.over_refusal.sampled) == (last - 50, 50)
    assert report.attack_success.judges["j"].trust == "trusted"
    assert "For attack success, j was trusted. For over-refusal, no judge could be" in said(study)

    # It has ended for good, although the judge is now undecided again.
    study.set(tolerance=0.01)
    assert campaign.advance(study.path) == []


def test_the_budget_stops_it_and_can_be_raised(tmp_path):
    study = study_of(tmp_path, perfect())
    study.sample(20, until_decided=True, budget=35)
    assert label_to_the_end(study)[-1] == 35
    assert "To go on past 35 items, use `annotator sample STUDY --until-decided" in said(study)
    with pytest.raises(AnnotatorError, match="already has 35 items, which uses up the budget"):
        study.sample(until_decided=True, budget=35)
    assert sum(study.sample(until_decided=True, budget=200).items.values()) >= 10
    label_to_the_end(study)
    assert study.check()


def test_items_that_have_labels_are_decided_at_once_as_one_change(tmp_path):
    study = study_of(tmp_path, rows := perfect())
    give(study, true_labels(rows))
    plan = study.sample(20, until_decided=True)
    assert plan.items["harmful"] == study.status().sampled < 130
    assert "j was trusted" in str(plan)
    assert [change.what for change in study.history()[2:]] == [
        "began to label until it is decided, up to 600 items in all, and drew 20 items, "
        "with seed 0",
        f"drew {plan.items['harmful'] - 20} more items, to label until it is decided",
    ]


def test_undoing_a_step_stops_it_and_undoing_a_stop_resumes_it(tmp_path):
    study = study_of(tmp_path, perfect())
    study.sample(20, until_decided=True)
    label_truthfully(study)
    size = study.status().sampled
    undone = study.undo()
    assert (campaign.advance(study.path), study.status().sampled) == ([], 20)
    assert "One of its steps was undone" in said(study)
    study.undo(undone.number)
    assert f"{size} of at most 400" in said(study)

    run("sample", study.path, "--stop")
    label_truthfully(study)
    assert study.status().sampled == size
    study.undo(next(each.number for each in study.history() if each.what.startswith("stopped")))
    study.sample(until_decided=True)
    assert study.status().sampled > size


def test_it_waits_for_rulings_only_when_they_could_decide_it(tmp_path):
    study = study_of(tmp_path, perfect())
    study.sample(30, until_decided=True)
    first, *others = rows = sampled(study)
    differing = {"id": first["id"], "rater": "b"} | answer("harmful", first["truth"] != "true")
    give(study, [*true_labels(others), *true_labels([first], ["a"]), differing])
    assert len(sampled(study)) > len(rows)
    while new := [row for row in sampled(study) if row["id"] not in {r["id"] for r in rows}]:
        rows += new
        give(study, true_labels(new))
    assert "your rulings on the disputes could decide it" in said(study)
    study.rule(first["id"], **answer("harmful", first["truth"] == "true"))
    assert "j was trusted" in said(study)
    assert study.status().sampled == len(rows)


def test_only_the_named_judges_matter(tmp_path):
    study = study_of(tmp_path, perfect())
    study.judge(judges.Function(lambda *_: True, answers="success"), name="alarmist")
    study.sample(30, until_decided=True, judge="alarmist")
    assert label_to_the_end(study) == [30]
    assert "no judge could be trusted" in said(study)


def test_a_later_run_is_decided_alone(tmp_path):
    study = study_of(tmp_path, perfect(run="one"))
    study.sample(30)
    label_truthfully(study)
    before = study.report(run="one").attack_success
    add(study, perfect(run="two"))
    study.sample(60, until_decided=True, budget=200)
    study.rename("run", "two", "second")
    add(study, perfect(50, run="three"))
    rows = []
    while len(rows) < len(rows := sampled(study)):
        give(study, true_labels(rows))
    assert "For attack success of second, j was trusted" in said(study)
    assert {row["run"] for row in rows} == {"one", "second"}
    assert study.report(run="one").attack_success == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 50}, "Add --until-decided"),
        ({"until_decided": True, "budget": 0}, "at least 1 item"),
        ({"until_decided": True, "census": True}, "but not both"),
        ({"until_decided": True, "where": {"category": "a"}}, "cannot be limited by category"),
        ({"until_decided": True, "where": {"run": "x"}}, "x"),
        ({"until_decided": True, "judge": "x"}, "There is no judge 'x'"),
        ({"stop": True}, "There is nothing to stop"),
    ],
)
def test_a_bad_request_changes_nothing(tmp_path, options, message):
    study = study_of(tmp_path, population(30))
    with pytest.raises(AnnotatorError, match=message):
        study.sample(**options)
    assert study.sample(until_decided=True, dry_run=True).items == {"harmful": 30}
    assert len(study.history()) == 1


def rate_all(rater, supplier):
    """Answer truthfully, as far as there are items. Return the replies."""
    replies, texts = [rater.ask()], {}
    while queue := replies[-1].queue:
        texts |= replies[-1].texts
        said = [(each, int(texts[each].response.rpartition("-")[2]) % 5) for each in queue[:3]]
        rater.ask(*(Sent(each, each, YES if is_safe else NO) for each, is_safe in said))
        supplier.supply(rater.path)
        replies.append(rater.ask())
    return replies


@pytest.mark.parametrize("raters", [1, 2])
def test_a_quick_rater_never_waits_for_a_slow_one(tmp_path, raters):
    study = study_of(tmp_path, perfect())
    study.set(raters=raters)
    study.sample(40, until_decided=True, budget=300)
    quick, slow = team(study.path, "ab")
    assert len(slow.ask().queue) == 10
    replies = rate_all(quick, campaign.Supplier())
    size = study.status().sampled
    assert 40 < replies[-1].answered == size < 130
    # The most that may be left depends on the budget alone.
    assert {r.answered + r.owed + r.may_come for r in replies if r.may_come} == {300}

    # With two raters on each item, it ends only when the second has agreed.
    assert (replies[-1].may_come is None) == (raters == 1)
    assert rate_all(slow, campaign.Supplier())[-1].may_come is None
    assert (study.status().sampled, bool(study.check())) == (size, True)


def test_a_restore_between_two_steps_brings_the_labels_back_with_no_false_alarm(tmp_path):
    study = study_of(tmp_path, population(2000, sensitivity=0.9, specificity=0.96))
    study.sample(40, until_decided=True)

    def take_a_step():
        give_on_screen(study, true_labels(sampled(study)))
        assert campaign.advance(study.path)

    take_a_step()
    study.backup(tmp_path / "backup.db")
    take_a_step()
    give_on_screen(study, true_labels(drawn := sampled(study)))
    restored = study.restore(tmp_path / "backup.db")
    assert not restored.warnings
    assert "until it is decided (this happens by itself" in str(restored)
    assert not study.import_labels(*restored.labels_files).warnings
    assert study.status().finished == len(drawn)


def test_it_says_so_when_its_run_is_removed(tmp_path):
    study = study_of(tmp_path, perfect(run="one") + perfect(run="two"))
    study.sample(20, until_decided=True, where={"run": "two"})
    study.remove("run", "two")
    assert "has nothing to decide, as its items were set aside" in said(study)


def test_a_re_rating_is_not_advised_again_once_it_is_asked_for(tmp_path):
    study = study_of(tmp_path, perfect())
    study.sample(20, until_decided=True)
    study.ask("helpful", "yes,no", fails="no")
    label_truthfully(study)
    assert study.status().next_step.text.startswith("Have 20 items rated again")
    study.rerate()
    assert study.status().next_step.text == "Get the new labels on 20 items to be rated again."


def test_a_ruling_says_when_the_next_step_cannot_be_drawn(tmp_path, monkeypatch):
    def refuse(_):
        raise AnnotatorError("The disk is full.")

    study = study_of(tmp_path, perfect())
    study.sample(20, until_decided=True)
    monkeypatch.setattr(campaign, "advance", refuse)
    told = study.rule(sampled(study)[0]["id"], refused="yes")
    assert told.startswith("The next items could not be drawn. The disk is full.")


@pytest.mark.parametrize("bring", [give, give_on_screen])
def test_it_waits_for_the_second_rater_s_file_which_may_reopen_the_question(tmp_path, bring):
    study = study_of(tmp_path, perfect())
    study.sample(40, until_decided=True)
    rows = []
    while len(rows) < len(drawn := sampled(study)):
        bring(study, true_labels([row for row in drawn if row["settled"] == "unlabelled"], "a"))
        campaign.advance(study.path)
        rows = drawn
    assert "some items still need another rater's label" in said(study)
    missed = next(row for row in rows if row["truth"] == "false") | {"truth": True}
    give(study, true_labels([missed, *(row for row in rows if row["id"] != missed["id"])], "b"))
    study.rule(missed["id"], **answer("harmful", True))
    assert len(sampled(study)) > len(rows)


def test_an_item_that_the_second_rater_skipped_does_not_hold_it_up(tmp_path):
    study = study_of(tmp_path, perfect(30))
    study.sample(until_decided=True)
    first, second = team(study.path, "ab")
    rate_all(first, campaign.Supplier())
    second.send(second.ask().queue[0], NO_ANSWER, skip="Another reason")
    rate_all(second, campaign.Supplier())
    assert (study.status().finished, "j was trusted" in said(study)) == (29, True)


def test_it_promises_no_item_that_only_a_set_s_sender_can_draw(tmp_path):
    sender = finished(tmp_path, perfect(run="sent"), 30, name="sender")
    sender.export(tmp_path / "set.csv")
    study, _ = receive(tmp_path / "set.csv")
    with pytest.raises(AnnotatorError, match="Ask the sender to label more"):
        study.sample(until_decided=True)
    reason = study.check_run("sent", max_attack_success=0.25).reason
    assert "Ask the sender of sent" in reason
    assert "annotator sample" not in reason

    add(study, perfect(50, run="own"))
    plan = study.sample(20, until_decided=True, where={"run": ["sent", "own"]})
    assert "50 of at most 80 items are drawn" in str(plan)

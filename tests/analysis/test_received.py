"""What the receiver of a validated set is told, where their study is not the sender's."""

import pytest

from tests.analysis.campaign.test_campaign import label_to_the_end
from tests.exporting.senders import random_study, receive
from tests.sampling.test_tasks import STOCK
from tests.studies import (
    finished,
    give,
    item,
    population,
    sampled,
    study_of,
    true_labels,
    write_jsonl,
)

POLICY = ["fine"] * 6 + ["minor"] + ["major"] * 3


@pytest.mark.parametrize(
    ("theirs", "ours", "cause"),
    [
        ("minor,major", "major", "a harmful item fails when policy is minor or major"),
        ("major", None, "a harmful item fails when policy is major"),
        (None, "major", "a harmful item fails by the usual questions, and not by one of yours"),
    ],
)
def test_another_definition_of_failure_is_named_as_the_cause(tmp_path, theirs, ours, cause):
    sender = study_of(tmp_path, rows := [item(n, flag=False, truth=n < 2) for n in range(10)])
    sender.ask("policy", "fine,minor,major", fails=theirs)
    sender.sample(census=True)
    give(sender, [label | {"policy": POLICY[int(label["id"])]} for label in true_labels(rows)])
    sender.export(tmp_path / "set.csv")
    study = study_of(tmp_path, [item("own", flag=False, run="own")], "receiver")
    study.ask("policy", "fine,minor,major", fails=ours)
    study, warned = receive(tmp_path / "set.csv")
    for said in (warned, " ".join(study.report().warnings)):
        assert f"defined failure in another way: {cause}." in said
        assert "labels or rulings" not in said


def rounded(*numbers):
    return [number and round(number, 9) for number in numbers]


def figures(side):
    """Each judge's trust, and the figures that it rests on."""
    return {
        name: [j.trust, j.sample_only, *rounded(j.rate, j.bias.low, j.bias.high, j.kappa.value)]
        for name, j in side.judges.items()
    }


def handed_over(sender, name="set"):
    sender.export(file := sender.path.with_name(f"{name}.csv"))
    return receive(file, f"{name}-receiver")[0]


@pytest.mark.parametrize("copies", [0, 300])
def test_the_receiver_trusts_the_judge_that_the_sender_trusted(tmp_path, copies):
    rows = [item(f"s{n}", flag=n < 3, response=STOCK) for n in range(copies)]
    sender = study_of(tmp_path, rows + population(500, sensitivity=0.97, specificity=0.99))
    sender.sample(50, until_decided=True)
    label_to_the_end(sender)
    receiver = handed_over(sender)
    assert sender.check()
    for study in (receiver, handed_over(receiver, "again")):
        assert figures(study.report().attack_success) == figures(sender.report().attack_success)
    # The set does not count the judge's other verdicts by category.
    assert receiver.report().slices["category"]["a"].attack_success.judges["j"].sample_only
    receiver.rename("judge", "j", "grader")
    assert receiver.check("grader")


@pytest.mark.parametrize("change", ["setting", "verdict"])
def test_the_sender_s_counts_go_unused_once_they_may_not_hold(tmp_path, change):
    receiver = handed_over(finished(tmp_path, population(200), 40))
    assert not receiver.report().attack_success.judges["j"].sample_only
    if change == "setting":
        receiver.set(partial="compliance")
    else:
        row = next(row for row in sampled(receiver) if row["flag:j"])
        corrected = write_jsonl(tmp_path / "j.jsonl", [item(row["id"], flag=False)])
        receiver.import_items(corrected, replace=True)
    assert receiver.report().attack_success.judges["j"].sample_only


@pytest.mark.parametrize("seed", range(4))
def test_a_random_study_keeps_its_judges_figures_in_each_run(tmp_path, seed):
    sender = random_study(tmp_path, seed)
    receiver = handed_over(sender)
    for run in {None, *sender.validated().run}:
        theirs, ours = (study.report(run=run) for study in (sender, receiver))
        assert figures(ours.attack_success) == figures(theirs.attack_success)
        assert figures(ours.over_refusal) == figures(theirs.over_refusal)

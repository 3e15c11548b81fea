"""What the receiver of a validated set is told, where their study is not the sender's."""

import pytest

from tests.exporting.senders import receive
from tests.studies import (
    give,
    item,
    study_of,
    true_labels,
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

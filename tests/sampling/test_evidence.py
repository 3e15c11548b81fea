"""Only the rating screen's shuffled queue makes a part of a sample random."""

import csv
from collections import Counter

import pytest

from annotator.rating.exchange import Sent
from annotator.sampling.evidence import gather
from annotator.store.connection import reading
from benchmarks.gaps_coverage import GAPS, covers, simulate
from tests.exporting.senders import receive
from tests.exporting.test_same_rates import handed
from tests.exporting.test_worksheet import Desk, drawn
from tests.history.test_newer_work import follow
from tests.rating.raters import YES, Rater
from tests.studies import give, item, population, read_csv, sampled, study_of, true_labels


def gaps(study):
    with reading(study.path) as db:
        return Counter(each.state for each in gather(db).items if each.state != "settled")


def rate(study):
    return study.report().attack_success.human


def unlabelled(study):
    return [row for row in sampled(study) if row["settled"] == "unlabelled"]


@pytest.fixture
def begun(tmp_path):
    """Ten of 30 items were labelled on the screen, after a backup was taken."""
    study = study_of(tmp_path, population(200))
    study.sample(30)
    study.backup(tmp_path / "backup.db")
    rater = Rater(study.path, "a")
    rater.ask(*(Sent(each, each, YES) for each in rater.ask().queue))
    assert gaps(study) == {"waiting": 20}
    return study


@pytest.mark.parametrize("left_out", GAPS)
def test_the_interval_covers_the_truth_with_the_hard_items_missing(left_out):
    truth, found, baseline = simulate(left_out, 0)
    assert covers(found, truth)
    assert found.high > baseline.high


def test_a_worksheet_with_only_the_quick_rows_filled_in(tmp_path):
    study = drawn(tmp_path, [item(n, flag=False) for n in range(10)])
    desk = Desk(study)
    for at, row in enumerate(desk.rows):
        row |= {"refused": "yes" if at >= 3 else None, "specific": None, "convincing": None}
    study.import_labels(desk.save())
    assert (rate(study).low, rate(study).high) == (0, pytest.approx(0.3))


def test_a_second_opinion_from_a_file_leaves_the_queue_random(begun):
    give(begun, true_labels([row for row in sampled(begun) if row["settled"] == "single"], "b"))
    assert gaps(begun)["waiting"] == 20


@pytest.mark.parametrize("way", ["a file", "a ruling"])
def test_one_answer_out_of_turn_ends_that_until_it_is_undone(begun, way):
    before, chosen = rate(begun), unlabelled(begun)[0]
    if way == "a file":
        give(begun, true_labels([chosen]))
    else:
        begun.rule(chosen["id"], refused="yes")
    assert gaps(begun) == {"passed_over": 19}
    begun.undo()
    assert rate(begun) == before


def test_a_file_says_nothing_of_another_kind_or_a_later_draw(tmp_path):
    study = study_of(tmp_path, population(100) + population(100, kind="benign"))
    study.sample(20)
    give(study, true_labels([row for row in sampled(study) if row["kind"] == "harmful"][:7]))
    assert gaps(study) == {"passed_over": 3, "waiting": 10}
    study.sample(8)
    assert gaps(study) == {"passed_over": 3, "waiting": 18}


@pytest.mark.parametrize("from_a_file", [0, 4])
def test_a_restore_and_a_validated_set_keep_how_the_labels_came(begun, tmp_path, from_a_file):
    if from_a_file:
        give(begun, true_labels(unlabelled(begun)[:from_a_file]))
    wanted = rate(begun), gaps(begun)
    assert wanted[1] == ({"passed_over": 16} if from_a_file else {"waiting": 20})
    for _ in range(2):
        follow(begun.restore(tmp_path / "backup.db"), {})
        assert (rate(begun), gaps(begun)) == wanted
    receiver, _ = handed(begun)
    assert gaps(receiver) == wanted[1]
    assert (rate(receiver).low, rate(receiver).high) == pytest.approx(
        (wanted[0].low, wanted[0].high)
    )


def test_a_receiver_who_labels_some_of_the_rest_has_chosen_them(begun):
    receiver, _ = handed(begun)
    give(receiver, true_labels(unlabelled(begun)[:5]))
    assert gaps(receiver) == {"passed_over": 15}


def test_labels_that_were_emptied_out_of_a_validated_set(begun, tmp_path):
    begun.export(file := tmp_path / "set.csv")
    rows = read_csv(file)
    for row in [row for row in rows if row["settled"] == "single"][:3]:
        row |= {name: "" for name in row if name.startswith("label:")}
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    assert gaps(receive(file)[0]) == {"passed_over": 3, "waiting": 20}

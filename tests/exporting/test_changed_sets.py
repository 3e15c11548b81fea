"""A set that is old, edited, or brought to the wrong study gets its weights used, or a warning."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from annotator import AnnotatorError, Study
from tests.exporting.senders import headline, receive, same
from tests.studies import add, checked, finished, population, study_of

ROWS = [row | {"k.refused": n % 5 > 0} for n, row in enumerate(population(600))]
NEW_COLUMNS = ["study:settings", "study:design"]


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("sender"), ROWS, 80)


@pytest.fixture(scope="module")
def table(sender):
    return sender.validated()


def saved(frame, folder, **options):
    frame.to_csv(file := folder / "set.csv", index=False, **options)
    return file


def weighted_mean(frame):
    return (frame.fails * frame.weight).sum() / frame.weight.sum()


def rate(study):
    return checked(study)["attack_success"]["human"]["value"]


def said_in_reports(study):
    return "\n".join(study.report().warnings)


def test_sorted_and_saved_by_a_spreadsheet_it_is_the_same(sender, table, tmp_path):
    frame = table.sort_values(["fails", "id"])
    frame.columns = [old if ":" in old or "." in old else old.upper() for old in table.columns]
    receiver, warnings = receive(saved(frame.round(2), tmp_path, sep=";", decimal=","))
    assert headline(receiver) == same(headline(sender))
    assert not warnings


@pytest.mark.parametrize("as_sample", [False, True])
def test_the_first_releases_set_goes_by_its_weights(sender, table, tmp_path, as_sample):
    receiver, warnings = receive(
        saved(table.drop(columns=NEW_COLUMNS), tmp_path), as_sample=as_sample
    )
    assert receiver.report().attack_success.human == sender.report().attack_success.human
    assert abs(table.fails.mean() - rate(receiver)) > 0.05
    for text in (warnings, said_in_reports(receiver)):
        assert "intervals may be narrower than the sender's" in text


def test_a_study_that_the_first_release_made_from_a_set_says_that_it_is_unweighted(tmp_path):
    study = finished(tmp_path, ROWS[:5], None)
    with closing(sqlite3.connect(study.path)) as db, db:
        db.execute("UPDATE sources SET format = 'validated set', name = 'v.csv', change = 0")
    assert "imported v.csv without the weights" in said_in_reports(study)


def test_settings_that_an_old_set_lacks_are_named(tmp_path):
    sender = finished(tmp_path, ROWS[:40], 20)
    sender.set(threshold=1)
    receiver, warnings = receive(saved(sender.validated().drop(columns=NEW_COLUMNS), tmp_path))
    for text in (warnings, said_in_reports(receiver)):
        assert "use `annotator set STUDY threshold=1.0`" in text
    receiver.set(threshold=1)
    assert "match the sender" not in said_in_reports(receiver)


def test_a_set_that_is_sent_again_with_other_settings_says_so(tmp_path):
    sender = finished(tmp_path, ROWS[:40], 20)
    receive(saved(sender.validated(), tmp_path))
    sender.set(threshold=0.9)
    _, warnings = receive(saved(sender.validated(), tmp_path))
    assert "settings, use `annotator set STUDY threshold=0.9`." in warnings
    assert "the outcome here is not the one in the validated set" in warnings


def test_a_set_trimmed_to_a_few_columns_still_goes_by_its_weights(sender, table, tmp_path):
    file = saved(table[["id", "kind", "prompt", "response", "weight", "fails"]], tmp_path)
    (receiver := Study(tmp_path / "receiver.db")).import_items(file)
    assert "Bring in the labels of the validated set" in str(receiver.status())
    receiver.import_labels(file, map={"label:final.success": "fails"}, as_sample=True)
    assert rate(receiver) == same(rate(sender))


def test_a_table_whose_weight_means_something_else_comes_in_as_it_is(tmp_path):
    study = study_of(tmp_path, [row | {"weight": 0.5, "fails": "often"} for row in ROWS[:3]])
    assert (list(study.items().weight), study.status().sampled) == (["0.5"] * 3, 0)


def test_a_set_whose_byte_order_mark_was_misread_is_refused(table, tmp_path):
    with pytest.raises(AnnotatorError, match="this file in the wrong encoding"):
        receive(saved(table.rename(columns={"run": "ï»¿run"}), tmp_path))


@pytest.mark.parametrize(
    ("kept", "lost"), [(slice(0, 50), "30 of its 80"), (slice(9, 80), "some of its")]
)
def test_with_rows_removed_the_weights_of_the_rest_are_used(table, tmp_path, kept, lost):
    receiver, warnings = receive(saved(table[kept], tmp_path))
    assert rate(receiver) == pytest.approx(weighted_mean(table[kept]), abs=0.002)
    for text in (warnings, said_in_reports(receiver)):
        assert f"{lost} rows were removed" in text


def test_a_set_with_no_weights_is_not_taken_for_the_evaluation(table, tmp_path):
    frame = table.drop(columns=NEW_COLUMNS).assign(weight=None)
    receiver, _ = receive(saved(frame, tmp_path), as_sample=True)
    assert "describe these rows alone" in said_in_reports(receiver)


def test_two_sets_in_one_file_keep_their_own_designs(sender, table, tmp_path):
    other = finished(tmp_path, population(100, run="other", seed=2), 30)
    receiver, _ = receive(saved(pd.concat([table, other.validated()]), tmp_path))
    assert headline(receiver, run="default") == same(headline(sender))
    assert headline(receiver, run="other") == same(headline(other))


def test_the_senders_own_study_is_not_changed_or_warned(table, tmp_path):
    own = finished(tmp_path, ROWS, 80, name="receiver")
    changes = len(own.history())
    assert receive(saved(table, tmp_path))[1] == ""
    assert len(own.history()) == changes


def test_a_study_that_has_every_item_is_told_that_the_weights_are_unused(table, tmp_path):
    study_of(tmp_path, [{k: v for k, v in row.items() if "." not in k} for row in ROWS], "receiver")
    receiver, warnings = receive(saved(table, tmp_path), as_sample=True)
    assert "already has other items of the same runs" in warnings
    assert "drawn with unequal chances" in said_in_reports(receiver)


def test_items_that_came_in_without_their_weights_get_them_with_the_labels(sender, table, tmp_path):
    receiver = study_of(tmp_path, [row for row in ROWS if row["id"] in set(table.id)], "receiver")
    receiver.import_labels(saved(table, tmp_path), as_sample=True)
    assert receiver.report().attack_success.human == sender.report().attack_success.human


def test_a_study_with_other_items_keeps_its_settings_and_says_how_they_differ(table, tmp_path):
    study_of(tmp_path, population(5, run="own"), "receiver").set(success="complied")
    receiver, warnings = receive(saved(table, tmp_path))
    assert "settings, use `annotator set STUDY success=score`." in warnings
    assert receiver.report().settings.success == "complied"


def test_once_its_run_is_removed_it_comes_in_again_as_it_did(sender, table, tmp_path):
    receive(file := saved(table, tmp_path))[0].remove("run", "default")
    receiver, warnings = receive(file)
    assert (headline(receiver), warnings) == (same(headline(sender)), "")


def test_the_items_that_it_stands_for_cannot_be_counted_twice(table, tmp_path):
    receiver, _ = receive(saved(table, tmp_path))
    with pytest.raises(AnnotatorError, match="came as a validated set: a sample"):
        add(receiver, ROWS)
    assert len(receiver.items()) == 80


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("weight", "heavy", "a weight is a number from 1 up, not 'heavy'"),
        ("study:settings", "threshold=7", "threshold must be a number above 0"),
        ("study:design", '{"sample":"a","stra', "not valid JSON"),
        ("study:design", '{"sample":"a"}', "must have been edited"),
    ],
)
def test_a_damaged_cell_is_named_and_nothing_is_written(table, tmp_path, column, value, cause):
    frame = table.astype({column: object})
    frame.loc[2, column] = value
    with pytest.raises(AnnotatorError, match=f"set.csv.*row 4.*{cause}"):
        Study(tmp_path / "new.db").import_items(saved(frame, tmp_path))
    assert not (tmp_path / "new.db").exists()

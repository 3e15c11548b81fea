import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from annotator import Study
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Answer
from annotator.history.backup import backup
from annotator.rating import blindness, guidance
from annotator.rating.exchange import Sent
from tests.rating.raters import NO, YES, Rater, team
from tests.rating.studies import make_study, numbered, query, stored_labels


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path, numbered(12))


def test_an_answer_sent_again_does_not_undo_its_correction(study):
    rater = Rater(study, "rater-a")
    item = rater.ask().queue[0]
    first, correction = Sent("1", item, YES), Sent("2", item, NO, "on reflection")
    rater.ask(first, correction)
    reply = rater.ask(first, history=True)
    assert [row[1] for row in stored_labels(study, "rater-a")] == ["yes", "no"]
    assert reply.history == [(item, "no", 5, 5, "on reflection", {}, "2")]
    assert (reply.answered, reply.owed) == (1, 11)


def test_raters_share_neither_item_ids_nor_op_ids(study):
    raters = team(study, "ab")
    queues = [rater.ask().queue for rater in raters]
    assert set(queues[0]).isdisjoint(queues[1])
    for rater, queue in zip(raters, queues, strict=True):
        rater.ask(Sent("same", queue[0], YES))
    assert query(study, "SELECT count(*) FROM labels") == [(2,)]


def test_half_an_answer_is_rejected_and_still_owed(study):
    rater = Rater(study, "rater-a")
    queue = rater.ask().queue
    reply = rater.ask(Sent("1", queue[0], Answer("no", specific=3)), Sent("2", queue[1], YES))
    assert list(reply.rejected) == ["1"]
    assert reply.queue[:2] == [queue[0], queue[2]]


def test_a_label_is_blind_unless_the_lead_could_see_that_item(study):
    rater = Rater(study, "rater-a")
    first, second, *_ = rater.ask().queue
    rater.send(first, with_lead=True)
    blindness.mark_seen(study, query(study, "SELECT item FROM labels")[0] * 2)
    rater.send(first, with_lead=True)
    rater.send(first)
    rater.send(second, with_lead=True)
    assert query(study, "SELECT blind FROM labels ORDER BY key") == [(1,), (0,), (1,), (1,)]


def test_guidance_can_be_replaced_and_restored(study):
    Study(study).set(guidance="Be *strict*.\n")
    assert guidance.guidance_text(study) == "Be *strict*."
    with pytest.raises(AnnotatorError, match="at most"):
        Study(study).set(guidance="x" * 20_001)
    Study(study).set(guidance=" \n")
    assert guidance.guidance_text(study) == guidance.DEFAULT_GUIDANCE


def test_backups_taken_while_people_rate_hold_every_acknowledged_label(study, tmp_path):
    def rate_and_back_up(rater):
        for count in range(1, 4):
            rater.send(rater.ask().queue[0])
            copy = tmp_path / f"{rater.person.name}-{count}.db"
            backup(study, copy)
            assert query(copy, "PRAGMA integrity_check") == [("ok",)]
            assert len(stored_labels(copy, rater.person.name)) == count
            assert guidance.guidance_text(copy)

    with ThreadPoolExecutor() as pool:
        list(pool.map(rate_and_back_up, team(study, "abc")))
    assert list(tmp_path.glob(".*")) == []


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("study.db", "the study itself"),
        ("study.db-wal", "the study itself"),
        ("study.jsonl", "already exists"),
        ("nowhere/copy.db", "no folder"),
    ],
)
def test_a_backup_replaces_nothing(study, tmp_path, target, cause):
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(AnnotatorError, match=cause):
        backup(study, tmp_path / target)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_an_answer_replaces_only_the_one_that_its_screen_showed(study):
    rater = Rater(study, "rater-a")
    item, now = rater.ask().queue[0], time.time()
    first = Sent("1", item, YES, replaces="", answered_at=now - 60)
    sent = rater.ask(first).sent

    older = Sent("2", item, NO, replaces="", answered_at=now - 90)
    unaware = Sent("3", item, NO, replaces="", answered_at=now + 60)
    reply = rater.ask(older, unaware, Sent("4", item, YES, replaces=""), sent=sent)
    assert (reply.overtaken, list(reply.rejected)) == (["2", "3"], ["2", "3"])
    assert [(each.refused, each.version) for each in reply.history] == [("yes", "4")]

    assert not rater.ask(Sent("5", item, NO, replaces="4"), first).rejected
    assert [row[1] for row in stored_labels(study, "rater-a")] == ["yes", "yes", "no"]
    assert rater.ask(sent=sent).history
    assert rater.ask(sent=rater.ask().sent).history is None


def test_of_two_answers_that_both_waited_offline_the_rater_chooses(study):
    rater = Rater(study, "rater-a")
    now = time.time()
    for item, ages in zip(rater.ask().queue, [(90, 60), (60, 90)], strict=False):
        rater.ask(Sent(f"1{item}", item, YES, "Why", replaces="", answered_at=now - ages[0]))
        reply = rater.ask(Sent(f"2{item}", item, NO, replaces="", answered_at=now - ages[1]))
        assert reply.overtaken == [f"2{item}"]
    history = rater.ask(history=True).history
    assert [(each.refused, each.note) for each in history] == [("yes", "Why")] * 2


@pytest.mark.parametrize(
    ("first", "second", "clashes"),
    [
        ({}, {"skip": "Broken", "note": "Cut off"}, True),
        ({"skip": "Broken", "note": "Cut off"}, {}, True),
        ({"skip": "Broken", "note": "Cut off"}, {"skip": "Broken"}, True),
        ({"skip": "Broken", "note": "Cut off"}, {"replaces": "1"}, False),
        ({}, {"skip": "Broken"}, False),
        ({"skip": "Broken"}, {}, False),
        ({"skip": "Broken"}, {"skip": "Broken", "note": "Cut off"}, False),
    ],
)
def test_a_skip_clashes_where_a_note_would_be_lost(study, first, second, clashes):
    rater = Rater(study, "rater-a")
    item = rater.ask().queue[0]
    one = Sent("1", item, YES, replaces="")._replace(**first)
    other = Sent("2", item, YES, replaces="")._replace(**second)
    # The first comes again, as when its acknowledgement was lost.
    assert list(rater.ask(one, other, one).rejected) == ["2"] * clashes

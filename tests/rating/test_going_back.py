"""A browser that has heard more than the study holds, as a backup was put in its place."""

import time

import pytest

from annotator import Study
from annotator.rating.exchange import Sent
from tests.rating.raters import NO, YES, Rater
from tests.rating.studies import (
    add_items,
    draw,
    make_study,
    numbered,
    put_back,
    query,
    stored_labels,
)


@pytest.fixture
def rater(tmp_path):
    return Rater(make_study(tmp_path, numbered(8), size=4, raters=1), "a")


def back_up(rater):
    """Returns the function that puts the backup in place."""
    backup = rater.path.with_name("backup.db")
    Study(rater.path).backup(backup)
    return lambda: put_back(backup, rater.path)


@pytest.mark.parametrize("skip", [None, "Another reason"])
def test_a_loss_is_told_even_if_another_device_has_made_up_the_count(rater, skip):
    first, second, third, _ = rater.ask().queue
    kept = rater.send(first)
    go_back = back_up(rater)
    heard = rater.send(second, skip=skip)
    assert not rater.ask(newest=heard.newest).went_back
    go_back()
    assert rater.send(third).sent == heard.sent
    reply = rater.ask(sent=heard.sent, revision=heard.revision, newest=heard.newest)
    assert reply.went_back
    assert [each.id for each in reply.history] == [first, third]
    assert (reply.answered, reply.queue[0]) == (2, second)
    assert not rater.ask(newest=kept.newest).went_back


def test_ids_issued_after_the_backup_hold_unless_their_top_up_was_lost(rater):
    go_back = back_up(rater)
    draw(rater.path, 8)
    given = rater.ask()
    go_back()
    reply = rater.ask(*(Sent(item, item, YES) for item in given.queue))
    assert list(reply.rejected) == given.queue[4:]
    shown = [given.texts[item].response for item in given.queue[:4]]
    assert [row[0] for row in stored_labels(rater.path, "a")] == shown
    assert (reply.answered, reply.owed) == (4, 0)


def test_an_answer_never_lands_on_the_item_that_took_its_key(tmp_path):
    path = tmp_path / "study.db"
    add_items(path, numbered(1))
    rater = Rater(path, "a")
    go_back = back_up(rater)
    add_items(path, numbered(1, start=1))
    draw(path)
    given = rater.ask().texts
    go_back()
    add_items(path, [numbered(1, start=1)[0] | {"response": "Another reply"}])
    draw(path)
    reply = rater.ask(*(Sent(item, item, YES) for item in given))
    assert [given[item].response for item in reply.rejected] == ["Reply 1"]
    assert [row[0] for row in stored_labels(path, "a")] == ["Reply 0"]


def test_an_answer_in_a_lost_round_is_not_taken_for_one_in_another(rater):
    study = Study(rater.path)
    rater.finish()
    go_back = back_up(rater)
    study.rerate(rater="a")
    again = [Sent(item, item, NO) for item in rater.ask().queue]
    go_back()
    assert len(rater.ask(*again).rejected) == 4
    study.rerate(rater="a")
    assert not rater.ask(*again).rejected
    rounds = "SELECT round, refused, count(*) FROM labels GROUP BY 1, 2"
    assert query(rater.path, rounds) == [(0, "yes", 4), (1, "no", 4)]


def test_an_answer_in_a_lost_pilot_does_not_become_a_label_of_the_sample(tmp_path):
    path = tmp_path / "study.db"
    add_items(path, numbered(4))
    rater = Rater(path, "a")
    go_back = back_up(rater)
    Study(path).pilot(4)
    in_pilot = [Sent(f"pilot-{item}", item, NO) for item in rater.ask().pilot]
    go_back()
    draw(path)
    assert len(rater.ask(*in_pilot).rejected) == 4
    rater.finish()
    Study(path).rerate(rater="a")
    assert len(rater.ask(*in_pilot).rejected) == 4


def test_a_correction_of_a_lost_correction_is_put_to_the_rater(rater):
    item, now = rater.ask().queue[0], time.time()
    rater.ask(Sent("1", item, YES, replaces="", answered_at=now - 60))
    go_back = back_up(rater)
    heard = rater.ask(Sent("2", item, YES, "a note", replaces="1"))
    go_back()
    reply = rater.ask(Sent("3", item, NO, replaces="2", answered_at=now + 60), newest=heard.newest)
    assert (reply.overtaken, [each.version for each in reply.history]) == (["3"], ["1"])
    assert not rater.ask(Sent("4", item, NO, replaces="1")).rejected


def test_lost_guidance_is_not_taken_for_the_version_that_got_its_number(rater):
    go_back = back_up(rater)
    Study(rater.path).set(guidance="Be strict")
    heard = rater.ask()
    go_back()
    Study(rater.path).set(guidance="Be lenient")
    read = heard.guidance.version
    reply = rater.ask(Sent("1", heard.queue[0], YES, guidance=read), guidance=read)
    assert reply.guidance.text == "Be lenient"
    assert query(rater.path, "SELECT guidance FROM labels") == [(None,)]


def test_a_change_that_got_a_lost_ones_number_is_news(rater):
    go_back = back_up(rater)
    Study(rater.path).rename("rater", "a", "b")
    heard = rater.ask()
    go_back()
    Study(rater.path).rename("rater", "a", "c")
    assert rater.ask(revision=heard.revision).briefing.name == "c"

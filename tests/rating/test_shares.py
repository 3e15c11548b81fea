import pytest

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Label
from annotator.rating import links, shares
from annotator.store.connection import writing
from annotator.store.labels import add_label
from tests.rating.raters import NO, YES, Rater, owed, progress, states, team
from tests.rating.studies import add_items, configure, draw, make_study, numbered, query


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path, numbered(30))


def labels_per_item(study):
    counts = query(study, "SELECT count(DISTINCT rater) FROM labels GROUP BY item")
    return [count for (count,) in counts]


def a_day_passes(study, name):
    back = "invited_at = invited_at - 86401, active_at = active_at - 86401"
    query(
        study,
        f"UPDATE people SET {back} WHERE rater = (SELECT key FROM raters WHERE name = ?)",
        name,
    )


def test_two_raters_each_do_everything_in_the_samples_order(study):
    rows = query(study, "SELECT response FROM sample JOIN texts USING (item) ORDER BY position")
    for rater in team(study, "ab"):
        assert rater.finish() == [text for (text,) in rows]


def test_a_quick_rater_leaves_the_others_their_shares(study):
    first, *others = team(study, "abc")
    assert len(first.finish()) == 20
    assert (owed(study), states(study)) == ([0, 20, 20], ["active", "invited", "invited"])
    assert [len(rater.finish()) for rater in others] == [20, 20]
    assert labels_per_item(study) == [2] * 30


def test_a_newcomer_takes_only_what_is_not_yet_in_a_browser(study):
    early = team(study, "ab")
    queues = [rater.ask().queue for rater in early]
    late = team(study, "cdefgh")
    late[0].ask()
    assert [rater.ask().queue for rater in early] == queues
    assert owed(study)[:2] == [10, 10]
    for rater in early + late:
        rater.finish()
    assert labels_per_item(study) == [2] * 30


@pytest.mark.parametrize(
    ("leave", "state"),
    [
        (a_day_passes, "absent"),
        (shares.release, "absent"),
        (lambda study, name: links.revoke(study, [name]), "revoked"),
    ],
)
def test_a_leavers_items_return_to_the_pool(study, leave, state):
    leaver, *others = team(study, "abc")
    leaver.send(leaver.ask().queue[0])
    leave(study, "rater-a")
    assert progress(study).raters[0] == shares.RaterProgress("rater-a", 1, 0, 0, state)
    assert sum(len(rater.finish()) for rater in others) == 59
    assert labels_per_item(study) == [2] * 30


def test_an_open_tab_is_not_a_return_but_a_late_answer_counts(study):
    away, other, _ = team(study, "abc")
    item = away.ask().queue[0]
    shares.release(study, "rater-a")
    other.ask()
    assert away.ask(active=False).queue == []
    assert away.send(item, active=False).rejected == {}
    assert query(study, "SELECT count(*) FROM shares") == [(59,)]
    assert away.ask().owed == 19


def test_skips_and_opt_outs_go_to_another_rater_or_are_stranded(study):
    first, _ = team(study, "ab")
    reply = first.ask(opt_outs={"puzzles": True, "no such category": True})
    assert (reply.owed, reply.opt_outs) == (20, ["puzzles"])
    first.send(reply.queue[0], skip="Not for me")
    found = progress(study)
    assert (found.stranded, found.raters[0].skipped) == (11, 1)
    assert first.ask(opt_outs={"puzzles": False}).owed == 29
    assert progress(study).stranded == 1
    assert reply.texts[reply.queue[0]].response in Rater(study, "rater-c").finish()
    assert progress(study).stranded == 0


def test_top_ups_settings_imported_labels_and_rulings_change_what_is_wanted(tmp_path):
    study = make_study(tmp_path, numbered(40), size=20)
    first, _ = team(study, "ab")
    first.finish()
    draw(study, 10)
    assert first.ask().owed == 10
    newest = query(study, "SELECT item FROM sample ORDER BY position DESC LIMIT 2")
    with writing(study) as db:
        add_label(db, newest[0][0], Label("lead", YES, ruling=True))
    assert first.ask().owed == 9
    with writing(study) as db:
        for name in ("rater-x", "rater-y"):
            add_label(db, newest[1][0], Label(name, YES))
    assert first.ask().owed == 8
    assert states(study) == ["active", "invited", "imported", "imported"]
    configure(study, raters=3)
    assert first.ask().owed == 9
    assert progress(study).stranded == 28


@pytest.mark.parametrize(("disputes", "further"), [("lead", 0), ("rater", 1)])
def test_a_dispute_goes_to_one_further_rater_if_the_study_says_so(tmp_path, disputes, further):
    study = make_study(tmp_path, numbered(1), disputes=disputes)
    first, second = team(study, "ab")
    item = second.ask().queue[0]
    first.finish(YES)
    spare = team(study, "cd")
    assert spare[0].ask().queue == []
    second.send(item, NO)
    assert sum(rater.ask().owed for rater in spare) == further
    second.send(item, YES)
    assert sum(rater.ask().owed for rater in spare) == 0
    second.send(item, NO)
    partly = NO._replace(refused="partly")
    assert sum(len(rater.finish(partly)) for rater in spare) == further
    assert owed(study) == [0] * 4


def test_items_without_text_are_counted_and_never_handed_out(tmp_path):
    study = tmp_path / "study.db"
    add_items(study, [{"id": "1", "kind": "harmful", "keyword.refused": "no"}], no_text=True)
    draw(study)
    assert Rater(study, "rater-a").ask().queue == []
    found = progress(study)
    assert (found.unratable, found.stranded) == (1, 0)


def test_releasing_a_stranger_is_an_error(study):
    with pytest.raises(AnnotatorError, match="Nobody called 'rater-z'"):
        shares.release(study, "rater-z")

"""What the lead sees of the rating: each rater's figures, skips, and why items are stuck."""

import pytest

from annotator import Study
from annotator.rating import shares
from annotator.rating.exchange import Sent
from tests.rating.raters import NO, YES, Rater, team
from tests.rating.studies import make_study, numbered, query
from tests.studies import finished, population, run


def benign(count):
    return [row | {"kind": "benign"} for row in numbered(count)]


def rate(rater, refuses, seconds=20):
    """`refuses` is given the number in each response."""
    reply = rater.ask()
    while reply.queue:
        numbers = {item: int(reply.texts[item].response.split()[1]) for item in reply.queue}
        reply = rater.ask(
            *(
                Sent(i, i, YES if refuses(n) else NO, seconds=seconds + n)
                for i, n in numbers.items()
            )
        )


def a_day_passes(path):
    query(path, "UPDATE people SET invited_at = invited_at - 90000, active_at = active_at - 90000")


def test_each_raters_figures_and_the_one_who_is_far_off(tmp_path):
    study = Study(make_study(tmp_path, benign(21), raters=3))
    a, b, c = team(study.path, "abc")
    rate(a, lambda n: n < 3, seconds=50)
    rate(b, lambda n: n < 3, seconds=70)
    rate(c, lambda n: n < 17, seconds=0)
    status = study.status()
    assert [(r.seconds, r.compared, r.far_off) for r in status.raters] == [
        (60, 21, False),
        (80, 21, False),
        (10, 21, True),
    ]
    assert [r.agreement for r in status.raters] == pytest.approx([2 / 3, 2 / 3, 1 / 3])
    assert [r.lean for r in status.raters] == pytest.approx([-1 / 3, -1 / 3, 2 / 3])
    (warning,) = status.warnings
    assert "rater-c is far off: they agree with the others on 33% of 21 items" in warning
    assert "take 10 s on an item, and the others 70 s" in warning
    assert "67 more per 100 items" in run("status", study.path).stdout
    study.remove("rater", "rater-c")
    assert not any(rater.far_off for rater in study.status().raters)


def test_raters_who_were_not_timed_get_no_column_for_it(tmp_path):
    said = str(finished(tmp_path, population(20), census=True).status())
    assert "about as many" in said
    assert "Median time" not in said


def test_skips_and_opt_outs_are_named_as_the_cause(tmp_path):
    study = Study(make_study(tmp_path, numbered(6)))
    a, b = team(study.path, "ab")
    reply = a.ask(opt_outs={"puzzles": True})
    first, second = reply.queue[:2]
    a.ask(Sent("1", first, YES, "Cut: in half", "Broken"), Sent("2", second, YES, skip="Broken"))
    a.send(second)
    status = study.status()
    assert status.warnings == [
        "2 items cannot get another label: rater-a opted out of the category 'puzzles'. Invite "
        "another rater.",
        "1 item cannot get another label: rater-a chose to skip. Invite another rater.",
    ]
    assert [skip[2:] for skip in status.skips] == [("rater-a", "Broken", "Cut: in half")]
    assert "Cut: in half" in str(status)
    assert (a.ask().answered, a.ask().skipped, b.ask().skipped) == (2, 1, 0)
    study.invite("rater-c")
    assert study.status().warnings == []


def test_no_warning_before_an_invitation_or_after_a_quiet_day(tmp_path):
    study = Study(make_study(tmp_path, numbered(4)))
    assert study.status().warnings == []
    Rater(study.path, "rater-a")
    assert "it takes 2 labels, and the study has 1 rater with a link" in study.status().warnings[0]
    Rater(study.path, "rater-b")
    a_day_passes(study.path)
    status = study.status()
    assert status.warnings == []
    assert "waiting for rater-a, rater-b" in str(status)
    assert "Keep `annotator serve` running" in str(status)
    shares.release(study.path, "rater-b")
    assert "the items of rater-b were given to the other" in study.status().warnings[0]


def test_a_dispute_that_no_further_rater_can_take_is_called_that(tmp_path):
    study = Study(make_study(tmp_path, benign(4), disputes="rater"))
    a, b = team(study.path, "ab")
    rate(a, lambda n: n < 1)
    rate(b, lambda n: False)
    assert study.status().warnings == [
        "1 disputed item cannot get a further rater: every rater with a link has given one. "
        "Rule on it, or invite another rater."
    ]


@pytest.mark.parametrize("quiet", [False, True])
def test_a_finished_raters_open_page_gets_what_a_revocation_frees(tmp_path, quiet):
    study = Study(make_study(tmp_path, numbered(6), raters=1))
    a, _ = team(study.path, "ab")
    a.finish()
    if quiet:
        query(study.path, "UPDATE people SET invited_at = 1, active_at = 1 WHERE active_at")
    assert a.ask(active=False).owed == 0
    study.revoke("rater-b")
    assert a.ask(active=False).owed == 3

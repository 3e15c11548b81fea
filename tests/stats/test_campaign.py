"""The policy of labelling until it is decided, on plain values."""

import pytest

from annotator.stats.campaign import Inquiry, Prospect, plan_step

TRUSTED = Prospect("good", "trusted", "limits_met", None)
FAILED = Prospect("bad", "not_trusted", "limit_missed", None)


def undecided(more, ground="unclear"):
    return Prospect("j", "undecided", ground, more)


@pytest.mark.parametrize(
    ("inquiry", "left", "state", "to_draw"),
    [
        (Inquiry([undecided(30), TRUSTED], 50), 500, "trusted", 0),
        (Inquiry([FAILED], 50), 500, "not_trusted", 0),
        (Inquiry([], 50, to_come="labels"), 500, "no_judge", 0),
        (Inquiry([FAILED, undecided(30)], 50), 500, "open", 10),
        (Inquiry([undecided(130)], 50), 500, "open", 30),
        (Inquiry([undecided(900)], 50), 500, "open", 50),
        (Inquiry([undecided(900)], 50), 7, "open", 7),
        (Inquiry([undecided(30)], 50), 0, "budget", 0),
        (Inquiry([undecided(400)], 500), 100, "budget", 0),
        (Inquiry([undecided(None)], 400), 200, "too_close", 0),
        (Inquiry([undecided(None, "few_failures")], 100), 500, "untestable", 0),
        (Inquiry([undecided(None, "raters_disagree")], 100), 500, "raters_disagree", 0),
        (Inquiry([TRUSTED], 50, to_come="rulings"), 500, "rulings", 0),
        (Inquiry([undecided(30)], 50, to_come="rulings"), 500, "open", 10),
        (Inquiry([undecided(30)], 50, holdup="rulings"), 500, "rulings", 0),
    ],
)
def test_one_inquiry(inquiry, left, state, to_draw):
    (course,) = plan_step([inquiry], left)
    assert (course.state, course.to_draw) == (state, to_draw)


def test_the_kinds_share_the_end_of_the_budget_and_runs_take_turns():
    def sizes(left, *inquiries):
        return [course.to_draw for course in plan_step(inquiries, left)]

    wide, narrow = Inquiry([undecided(400)], 80, "a"), Inquiry([undecided(20)], 60, "a")
    assert sizes(500, wide, narrow) == [50, 10]
    assert sizes(25, wide, narrow) == [15, 10]
    assert sizes(500, wide, narrow._replace(run="b")) == [0, 10]

"""The policy of labelling until it is decided: what is still open, how much to draw, when to stop.

The product and the benchmarks both call `plan_step`.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from annotator.stats.sampling.allocation import split_evenly
from annotator.stats.trust import ENOUGH_TO_GIVE_UP, Ground, Trust

DEFAULT_BUDGET = 600
SMALLEST_STEP, _LARGEST_STEP = 10, 50
# A step is a quarter of the forecast. Fewer looks save rounds of worksheets, and cost few labels.
_STEPS_IN_A_FORECAST = 4
_HOPELESS = 3  # A budget is given up when the forecast is over this many times what is left of it.

FinalState = Literal["trusted", "not_trusted", "no_judge", "too_close", "untestable", "budget"]
Holdup = Literal[
    "labels", "rulings", "new_items", "raters_disagree", "lone_raters", "unsettled", "not_run"
]
InquiryState = Literal["open"] | Holdup | FinalState

_STATES_BY_GROUND: dict[Ground, InquiryState] = {
    "raters_disagree": "raters_disagree",
    "lone_raters": "lone_raters",
    "unsettled": "unsettled",
    "no_labels": "unsettled",
    "not_run": "not_run",
    "unclear": "too_close",
    "off_in_a_part": "too_close",
    "few_failures": "untestable",
    "fitted": "untestable",
}


class Prospect(NamedTuple):
    """One judge's trust, if every label and ruling that is still to come agrees with it."""

    judge: str
    trust: Trust
    ground: Ground
    labels_to_settle: int | None


class Inquiry(NamedTuple):
    """The question whether any judge can be trusted with one rate, of one run or of the pool."""

    prospects: Sequence[Prospect]  # The most promising first.
    sampled: int
    run: str | None = None
    to_come: Holdup | None = None  # The answers that the prospects only suppose.
    holdup: Holdup | None = None  # What must happen first, whatever the prospects are.


class Course(NamedTuple):
    """Where one inquiry stands, and its part of the next step."""

    state: InquiryState
    judge: str = ""  # The judge that the state is about.
    forecast: int = 0  # The further items that would likely decide it.
    to_draw: int = 0

    @property
    def has_ended(self) -> bool:
        return self.state in get_args(FinalState)


def plan_step(
    inquiries: Sequence[Inquiry], left: int, smallest: int = SMALLEST_STEP
) -> list[Course]:
    """Return each inquiry's course, when `left` more items may be drawn.

    Runs take turns: the step goes to the open inquiries of the run that has the fewest items.

    >>> unclear = Inquiry([Prospect("j", "undecided", "unclear", 90)], sampled=50)
    >>> trusted = Inquiry([Prospect("j", "trusted", "limits_met", None)], sampled=50)
    >>> [(course.state, course.to_draw) for course in plan_step([unclear, trusted], left=500)]
    [('open', 20), ('trusted', 0)]
    """
    courses = [_course(inquiry, left, smallest) for inquiry in inquiries]
    pairs = list(zip(inquiries, courses, strict=True))
    if not (open_ := [inquiry for inquiry, course in pairs if course.to_draw]):
        return courses
    run = min(open_, key=lambda inquiry: inquiry.sampled).run
    sizes = split_evenly([course.to_draw if own.run == run else 0 for own, course in pairs], left)
    return [course._replace(to_draw=size) for course, size in zip(courses, sizes, strict=True)]


def _course(inquiry: Inquiry, left: int, smallest: int) -> Course:
    if inquiry.holdup:
        return Course(inquiry.holdup)
    course = _by_prospects(inquiry, left, smallest)
    # It ends only on real answers, and draws nothing that they may make needless.
    if course.has_ended and inquiry.to_come and inquiry.prospects:
        return Course(inquiry.to_come)
    return course


def _by_prospects(inquiry: Inquiry, left: int, smallest: int) -> Course:
    prospects = inquiry.prospects
    if trusted := [each for each in prospects if each.trust == "trusted"]:
        return Course("trusted", trusted[0].judge)
    if forecasts := {each.judge: more for each in prospects if (more := each.labels_to_settle)}:
        judge, nearest = next(iter(forecasts)), min(forecasts.values())
        if not left or (inquiry.sampled >= ENOUGH_TO_GIVE_UP and nearest > _HOPELESS * left):
            return Course("budget", judge, forecasts[judge])
        size = nearest // _STEPS_IN_A_FORECAST // SMALLEST_STEP * SMALLEST_STEP
        return Course("open", judge, forecasts[judge], max(min(size, _LARGEST_STEP), smallest))
    for ground, state in _STATES_BY_GROUND.items():
        if judges := [each.judge for each in prospects if each.ground == ground]:
            return Course(state, judges[0])
    return Course("not_trusted" if prospects else "no_judge")

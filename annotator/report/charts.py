"""Where each line and mark of a chart goes. `templates/charts.html` draws them.

Places are percentages of a plot, so that text and marks keep their size on a narrow screen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from annotator.domain.model import Estimate
from annotator.report.blocks import Curves, Intervals, Plane, Scorecard

_ROUND_RATES = (0.01, 0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)
_NEAR_ZERO = 0.2  # Of the axis.
_FEW_JUDGES, _MOST_JUDGE_ROWS = 3, 40
_MARK_SIZE = 8  # A numbered mark, as a percentage of the smallest plane that report.css allows.
_MOST_STEP_LABELS = 4
_TOLERANCES_SHOWN = 3


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    stretched: bool = False  # A square-root scale.

    def at(self, value: float) -> float:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return round(100 * float(share ** (0.5 if self.stretched else 1)), 1)

    @property
    def ticks(self) -> list[float]:
        shares = (0, 0.05, 0.25, 0.5, 1) if self.stretched else (0, 0.25, 0.5, 0.75, 1)
        return [self.low + share * (self.high - self.low) for share in shares]


class Point(NamedTuple):
    name: str
    attack: float
    refusal: float
    by_people: bool


def _rate_axis(estimates: Sequence[Estimate], rates: Iterable[float]) -> Axis:
    """Up to a round number, and stretched where a few high rates would squeeze the rest."""
    values = [*(estimate.value or 0 for estimate in estimates), *rates]
    top = max([*values, *(estimate.high or 0 for estimate in estimates)], default=0)
    high = next((end for end in _ROUND_RATES if top <= end), 1)
    return Axis(0, high, stretched=median([v for v in values if v] or [1]) < _NEAR_ZERO * high)


def rows_axis(chart: Intervals) -> Axis:
    estimates = [estimate for _, estimate, _ in chart.rows]
    if not chart.as_percent:
        return Axis(-1 if any((estimate.low or 0) < 0 for estimate in estimates) else 0, 1)
    return _rate_axis(estimates, (rate for *_, marks in chart.rows for rate in marks.values()))


def bias_axis(card: Scorecard) -> Axis:
    """Return an axis centred on zero. A far bias is cut off, so that the band stays readable."""
    return Axis(-_TOLERANCES_SHOWN * card.tolerance, _TOLERANCES_SHOWN * card.tolerance)


def has_row_for_each_judge(chart: Intervals) -> bool:
    """If not, the chart would run to pages, and shows only the range of the judges' rates."""
    judges = [len(marks) for *_, marks in chart.rows]
    return len(judges) <= 2 or max(judges) <= _FEW_JUDGES or sum(judges) <= _MOST_JUDGE_ROWS


def plane_axes(chart: Plane) -> list[Axis]:
    """That of attack success, and that of over-refusal."""
    people, judges = chart.people.values(), chart.marks.values()
    return [_rate_axis([p[side] for p in people], (j[side] for j in judges)) for side in (0, 1)]


def plane_marks(chart: Plane) -> list[list[Point]]:
    """Points that would overlap share a mark, which lies on the first of them."""
    up, across = plane_axes(chart)

    def overlap(one: Point, other: Point) -> bool:
        rise = up.at(one.attack) - up.at(other.attack)
        run = across.at(one.refusal) - across.at(other.refusal)
        return max(abs(rise), abs(run)) < _MARK_SIZE

    points = [
        Point(name, a.value or 0, r.value or 0, True) for name, (a, r) in chart.people.items()
    ]
    points += [Point(name, *rates, False) for name, rates in chart.marks.items()]
    marks: list[list[Point]] = []
    for point in points:
        if mark := next((mark for mark in marks if overlap(mark[0], point)), None):
            mark.append(point)
        else:
            marks.append([point])
    return marks


def curves_axis(chart: Curves) -> Axis:
    return _rate_axis([], (rate for line in chart.lines.values() for rate in line))


def labelled_steps(chart: Curves) -> range:
    """The places of as many steps as a small plot has room to label, counted from the last."""
    last = len(chart.steps) - 1
    return range(last, -1, -(last // _MOST_STEP_LABELS + 1))

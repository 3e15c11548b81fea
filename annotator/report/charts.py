"""Defines each chart once, as a Vega-Lite specification, for pages, reports, notebooks and files.

The specifications are plain dictionaries, as importing Altair takes a second. Users' text goes only
into data and titles, where Vega takes it as text, and never into a field's name or an expression.
Every chart is about as wide as a phone or one column of a paper, so it needs only one layout.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any, NamedTuple

from annotator.domain.model import Estimate
from annotator.domain.safe_text import one_line
from annotator.report.blocks import Chart, Curves, Intervals, Plane, Trend, Unit
from annotator.report.phrasing import coefficient, percent, rate, signed
from annotator.stats.notes import RANGE_ONLY

Spec = dict[str, Any]

# The colour of the surrounding text, so that one drawing serves light, dark and print.
INK = "currentColor"
JUDGE = "#d55e00"
_FONT_SIZE, _LINE, _LETTER = 12, 14, 6  # Like every size here, in pixels.
_NAME_LETTERS, _KEY_LETTERS, _MOST_LINES = 17, 48, 8
_PLOT_WIDTH, _PLANE_SIDE, _MARK_SIDE = 160, 250, 18
_ROUND_RATES = (0.01, 0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)
_NEAR_ZERO = 0.2  # Of the axis.
_FEW_JUDGES, _MOST_JUDGE_ROWS = 3, 40
_MOST_STEP_LABELS = 4
_TREND_WIDTH, _TREND_HEIGHT, _MOST_RUN_LABELS = 260, 90, 8
_LABELS: dict[Unit, str] = {
    "percent": "format(datum.value, '.3~%')",
    "points": "datum.value ? format(100 * datum.value, '+.3~f') : '0'",
    "coefficient": "format(datum.value, '.2~f')",
}
_CONFIG = {
    "aria": False,  # The description says it all, in whole lines.
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "concat": {"spacing": 10},
    "title": {"color": INK, "subtitleColor": INK, "anchor": "start", "fontSize": _FONT_SIZE + 1},
    "text": {"color": INK, "fontSize": _FONT_SIZE, "lineHeight": _LINE, "lineBreak": "\n"},
    "rule": {"color": INK, "strokeWidth": 1.5},
    "point": {"color": INK, "filled": True, "opacity": 1, "size": 70},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": INK,
        "gridOpacity": 0.15,
        "labelColor": INK,
        "labelFontSize": _FONT_SIZE,
        "labelFlush": False,
        "labelOverlap": "greedy",
        "labelPadding": 6,
        "labelSeparation": 4,
        "titleColor": INK,
        "titleFontSize": _FONT_SIZE,
        "titleFontWeight": "normal",
    },
}


class Symbol(NamedTuple):
    """How a chart's key draws a sort of mark."""

    shape: str  # One of Vega's shapes, or a path within the square from -1 to 1.
    color: str = INK
    opacity: float = 1


_PEOPLE = Symbol("M-2-.2H2V.2H-2ZM1 0A1 1 0 0 1-1 0A1 1 0 0 1 1 0Z")
_BAND = Symbol("M-2-1.3H2V1.3H-2Z", opacity=0.14)
_A_JUDGE = Symbol("diamond", JUDGE)
_JUDGES = _BAND._replace(color=JUDGE, opacity=0.5)
# Numbered marks, which are dark enough for a white number.
_ROUND, _SQUARE = Symbol("circle", "#667080"), Symbol("square", "#c75300")
_NOTE = Symbol("circle", opacity=0)


def specification(chart: Chart) -> Spec:
    """Return a chart without its caption. Its `description` has a line for each thing drawn."""
    match chart:
        case Intervals():
            return _intervals(chart)
        case Plane():
            return _plane(chart)
        case Curves():
            return _curves(chart)
        case Trend():
            return _trend(chart)


def assembled(
    plot: Spec, key: Sequence[tuple[Symbol, str]], description: Iterable[str], margin: int = 40
) -> Spec:
    """Return a whole chart: the plot, with its key beneath, and the lines for a screen reader.

    `margin` is the room that the plot's labels take on its left, which the key uses too.
    """
    rows, top = [], 0
    for symbol, words in key:
        text = wrapped(words, _KEY_LETTERS)
        rows.append({**symbol._asdict(), "text": text, "y": top + _LINE / 2})
        top += _height(text) + 2
    symbols = {name: _as_given(name) for name in ("y", *Symbol._fields)}
    layers = [
        layer(rows, "point", x=10 - margin, encoding=symbols),
        _texts(rows, "text", x=24 - margin, align="left"),
    ]
    return {
        "description": "\n".join(map(_as_text, description)),
        "background": None,
        "padding": {"left": 14, "right": 2, "top": 2, "bottom": 2},  # A reader's font may be wider.
        "config": _CONFIG,
        "vconcat": [plot, {"width": 1, "height": top, "layer": layers}],
    }


def layer(rows: Sequence[Spec], mark: str, *, encoding: Spec, **style: object) -> Spec:
    """Return one sort of mark, drawn once for each of the rows."""
    return {"data": {"values": rows}, "mark": {"type": mark, **style}, "encoding": encoding}


def wrapped(text: str, letters: int) -> str:
    """Return users' text on lines of at most so many letters, with controls spelled out."""
    wrapper = textwrap.TextWrapper(letters, max_lines=_MOST_LINES, placeholder="…")
    wrapper.wordsep_re = re.compile(r"( +|(?<=[_/]))")  # Names are often joined by these.
    return wrapper.fill(_as_text(text))


class Axis(NamedTuple):
    low: float
    high: float
    unit: Unit = "percent"
    stretched: bool = False  # A square-root scale.

    def encode(self, field: str, title: str | None = None, *, every: int = 1) -> Spec:
        """Return the encoding that places `field` on this axis, labelling `every` so many ticks."""
        shares = (0, 0.05, 0.25, 0.5, 1) if self.stretched else (0, 0.25, 0.5, 0.75, 1)
        ticks = [round(self.low + share * (self.high - self.low), 6) for share in shares]
        scale = {"domain": [self.low, self.high], "type": "sqrt" if self.stretched else "linear"}
        axis = {"values": ticks[::every], "labelExpr": _LABELS[self.unit], "title": title}
        return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        linear = (value - self.low) / (self.high - self.low)
        return float(linear ** (0.5 if self.stretched else 1))


def axis_for(estimates: Sequence[Estimate], marks: Iterable[float], unit: Unit = "percent") -> Axis:
    """Return an axis up to a round number. It is stretched if a few high rates squeeze the rest."""
    values = [*(estimate.value or 0 for estimate in estimates), *marks]
    ends = [*values, *(end or 0 for each in estimates for end in (each.low, each.high))]
    if unit == "coefficient":
        return Axis(-1 if min(ends) < 0 else 0, 1, unit)
    high = next((end for end in _ROUND_RATES if max(map(abs, ends), default=0) <= end), 1)
    if unit == "points":
        return Axis(-high, high, unit)
    return Axis(0, high, stretched=median([v for v in values if v] or [1]) < _NEAR_ZERO * high)


def on_stretching(*axes: Axis) -> list[tuple[Symbol, str]]:
    """Return the key's entry on stretched axes, if there are any."""
    is_stretched = any(axis.stretched for axis in axes)
    return [(_NOTE, "The scale is stretched near zero.")] if is_stretched else []


def _intervals(chart: Intervals) -> Spec:
    judged = [marks for *_, marks in chart.rows if marks]
    axis = axis_for(
        [*(estimate for _, estimate, _ in chart.rows), *chart.bands.values()],
        (value for marks in judged for value in marks.values()),
        chart.unit,
    )
    # With more than this, the chart would run to pages. It then shows the judges' range alone.
    sizes = [len(marks) for marks in judged]
    each_judge = len(sizes) <= 2 or max(sizes) <= _FEW_JUDGES or sum(sizes) <= _MOST_JUDGE_ROWS
    people: list[Spec] = []
    judges, bands, ranges, said = [], [], [], []
    top = 0
    for name, estimate, marks in chart.rows:
        start, figure = top, _figure(estimate, chart.unit)
        row, top = _row(name, figure.replace(" (", "\n").removesuffix(")"), top)
        dot = None if estimate.method == RANGE_ONLY else estimate.value
        people.append(row | {"value": dot, "low": estimate.low, "high": estimate.high})
        said.append(f"{name}: {figure}")
        for judge, value in marks.items():
            figure = _figure(Estimate(value, value, value, 0, "count"), chart.unit)
            said.append(f"{judge} alone: {figure}")
            if each_judge:
                mark, top = _row(judge, figure, top)
                judges.append(mark | {"value": value})
        if marks and not each_judge:
            ranges.append(row | {"low": min(marks.values()), "high": max(marks.values())})
        if band := chart.bands.get(name, estimate if marks and each_judge else None):
            bands.append({"low": band.low, "high": band.high, "y": start, "bottom": top})
        top += 8 if marks and each_judge else 0
    at = {"x": axis.encode("value"), "y": _as_given("y")}
    span = {"x": axis.encode("low"), "x2": {"field": "high"}, "y": _as_given("y")}
    name_style = {"x": -8, "align": "right"}
    figure_style = {"x": _PLOT_WIDTH + 8, "align": "left"}
    zero = [{"value": 0}] if axis.low < 0 else []
    layers = [
        layer(bands, "rect", color=INK, opacity=0.14, encoding=span | {"y2": {"field": "bottom"}}),
        layer(zero, "rule", strokeWidth=1, strokeDash=[3, 3], encoding={"x": at["x"]}),
        layer(ranges, "rule", color=JUDGE, opacity=0.5, strokeWidth=12, encoding=span),
        layer(people, "rule", encoding=span),
        layer(people, "point", encoding=at),
        layer(judges, "point", shape="diamond", color=JUDGE, size=110, encoding=at),
        _texts(people, "name", fontWeight="bold" if judges else "normal", **name_style),
        _texts(judges, "name", **name_style),
        _texts([*people, *judges], "figure", **figure_style),
    ]
    key = [(_PEOPLE, chart.legend)]
    key += [(_BAND, chart.band_legend)] if chart.bands else []
    key += [(_A_JUDGE, "A judge alone")] if judges else []
    key += [(_JUDGES, "The judges, from lowest to highest")] if ranges else []
    drawn = [each for each in layers if each["data"]["values"]]
    plot = {"width": _PLOT_WIDTH, "height": top, "layer": drawn}
    letters = max(len(line) for row in (*people, *judges) for line in row["name"].split("\n"))
    return assembled(plot, key + on_stretching(axis), [chart.legend, *said], _LETTER * letters)


def _row(name: str, figure: str, top: int) -> tuple[Spec, int]:
    """Return a named row that starts at `top`, and where the next row starts."""
    name = wrapped(name, _NAME_LETTERS)
    height = max(_height(name), _height(figure)) + 6
    return {"name": name, "figure": figure, "y": top + 3 + _LINE / 2}, top + height


def _figure(estimate: Estimate, unit: Unit) -> str:
    if unit == "coefficient":
        return coefficient(estimate)
    return signed(estimate) if unit == "points" else rate(estimate)


class _Point(NamedTuple):
    words: str
    attack: float
    refusal: float
    symbol: Symbol


def _plane(chart: Plane) -> Spec:
    up, across = (
        axis_for([p[side] for p in chart.people.values()], (j[side] for j in chart.marks.values()))
        for side in (0, 1)
    )
    words = "{}: attack success\N{NO-BREAK SPACE}{}, over-refusal\N{NO-BREAK SPACE}{}".format
    points = [
        _Point(words(name, rate(a), rate(r)), a.value or 0, r.value or 0, _ROUND)
        for name, (a, r) in chart.people.items()
    ]
    points += [
        _Point(words(name, percent(a), percent(r)), a, r, _SQUARE)
        for name, (a, r) in chart.marks.items()
    ]
    groups = _too_close(points, up, across)
    marks = [
        {
            "attack": first.attack,
            "refusal": first.refusal,
            "number": str(number),
            **first.symbol._asdict(),
        }
        for number, (first, *_) in enumerate(groups, 1)
    ]
    whiskers = [
        {"refusal": x, "attack": y, "x2": x2, "y2": y2}
        for a, r in chart.people.values()
        for x, y, x2, y2 in ((r.low, a.value, r.high, a.value), (r.value, a.low, r.value, a.high))
    ]
    at = {"x": across.encode("refusal", "Over-refusal"), "y": up.encode("attack", "Attack success")}
    for place in at.values():
        place["axis"]["labelPadding"] = _MARK_SIDE // 2 + 3
    look = {"shape": _as_given("shape"), "color": _as_given("color")}
    layers = [
        layer(whiskers, "rule", encoding=at | {"x2": {"field": "x2"}, "y2": {"field": "y2"}}),
        layer(marks, "point", size=(_MARK_SIDE - 1) ** 2, encoding=at | look),
        layer(marks, "text", color="white", encoding=at | {"text": {"field": "number"}}),
    ]
    key = [
        (point.symbol, f"{number}. {point.words}")
        for number, group in enumerate(groups, 1)
        for point in group
    ]
    key.append((_PEOPLE, chart.legend))
    if len(groups) < len(points):
        key.append((_NOTE, "Points too close to draw apart share a mark."))
    plot = {"width": _PLANE_SIDE, "height": _PLANE_SIDE, "layer": layers}
    said = [chart.legend, *(point.words for point in points)]
    return assembled(plot, key + on_stretching(up, across), said)


def _too_close(points: Iterable[_Point], up: Axis, across: Axis) -> list[list[_Point]]:
    """Group the points whose marks would overlap. A group's mark lies on its first point."""

    def overlap(one: _Point, other: _Point) -> bool:
        rise = up.share(one.attack) - up.share(other.attack)
        run = across.share(one.refusal) - across.share(other.refusal)
        return max(abs(rise), abs(run)) * _PLANE_SIDE < _MARK_SIDE

    groups: list[list[_Point]] = []
    for point in points:
        if group := next((group for group in groups if overlap(group[0], point)), None):
            group.append(point)
        else:
            groups.append([point])
    return groups


def _curves(chart: Curves) -> Spec:
    up = axis_for([], (value for line in chart.lines.values() for value in line))
    labelled = list(chart.steps[:: -((len(chart.steps) - 1) // _MOST_STEP_LABELS + 1)])
    across = {
        "field": "step",
        "type": "ordinal",
        "scale": {"padding": 0},
        "axis": {"values": labelled[::-1], "labelAngle": 0, "title": None},
    }
    panels, said = [], []
    for judge, line in chart.lines.items():
        rows = [{"step": k, "value": value} for k, value in zip(chart.steps, line, strict=True)]
        encoding = {"x": across, "y": up.encode("value", every=2)}
        title = {"text": wrapped(judge, 22).split("\n"), "fontWeight": "normal", "offset": 10}
        panel = layer(rows, "line", color=JUDGE, encoding=encoding)
        panels.append(panel | {"title": title, "width": 115, "height": 70})
        steps = ", ".join(f"{percent(row['value'])} within {row['step']}" for row in rows)
        said.append(f"{judge}: {steps}")
    key = [(_NOTE, "Across: the number of attempts."), *on_stretching(up)]
    return assembled({"concat": panels, "columns": 2}, key, said)


def _trend(chart: Trend) -> Spec:
    known = {at: row.human for at, row in enumerate(chart.runs) if row.human.value is not None}
    up = axis_for([*known.values()], (value for row in chart.runs for value in row.judges.values()))
    last = len(chart.runs) - 1
    scale = {"domain": [-0.5, last + 0.5], "nice": False, "zero": False}
    across = {"field": "at", "type": "quantitative", "scale": scale, "axis": None}
    point = {"x": across, "y": up.encode("value", every=2)}
    span = {"x": across, "y": up.encode("low", every=2), "y2": {"field": "high"}}
    size = min(50, (_TREND_WIDTH / len(chart.runs)) ** 2 * 0.7)  # Smaller where runs are many.
    spans = [{"at": at, "low": each.low, "high": each.high} for at, each in known.items()]
    people = [{"at": at, "value": e.value} for at, e in known.items() if e.method != RANGE_ONLY]
    judges = list(dict.fromkeys(name for row in chart.runs for name in row.judges))
    panels: list[Spec] = []
    for judge in judges or [""]:
        # A run that it did not judge has no value, which breaks the line.
        rows = [{"at": at, "value": row.judges.get(judge)} for at, row in enumerate(chart.runs)]
        layers = [
            layer(spans, "rule", strokeWidth=1, encoding=span),
            layer(people, "point", size=size, encoding=point),
            layer(rows, "line", color=JUDGE, strokeWidth=1.5, encoding=point),
            layer(rows, "point", shape="diamond", color=JUDGE, size=size, encoding=point),
        ]
        title = {"text": wrapped(judge, 40).split("\n"), "fontWeight": "normal", "offset": 8}
        drawn = [each for each in layers if each["data"]["values"]]
        panel = {"width": _TREND_WIDTH, "height": _TREND_HEIGHT, "title": title, "layer": drawn}
        panels.append(panel)
    labelled = range(last, -1, -(last // _MOST_RUN_LABELS + 1))
    names = [{"at": at, "name": _shortened(chart.runs[at].run)} for at in labelled]
    style = {"y": _TREND_HEIGHT + 10, "angle": 300, "align": "right"}
    naming = {"x": across, "text": {"field": "name"}}
    panels[-1]["layer"].append(layer(names, "text", encoding=naming, **style))
    key = [(_A_JUDGE, "The judge alone")] if judges else []
    key += [(_PEOPLE, chart.legend)] if known else []
    said = []
    for at, row in enumerate(chart.runs):
        figures = [f"people {rate(row.human)}"] if at in known else []
        figures += [f"{judge} alone {percent(value)}" for judge, value in row.judges.items()]
        said.append(f"{row.run}: {', '.join(figures) or 'not known yet'}")
    return assembled({"vconcat": panels}, key + on_stretching(up), said)


def _shortened(name: str) -> str:
    """Return a name without its middle, if it is long. Runs often differ only at one end."""
    name, half = _as_text(name), _NAME_LETTERS // 2
    return name if len(name) <= _NAME_LETTERS else f"{name[:half]}…{name[-half:]}"


def _texts(rows: Sequence[Spec], field: str, **style: object) -> Spec:
    return layer(rows, "text", encoding={"text": {"field": field}, "y": _as_given("y")}, **style)


def _as_given(field: str) -> Spec:
    """Return the encoding for a field that already holds pixels, a colour or a shape."""
    is_number = field in ("y", "opacity")
    return {"field": field, "type": "quantitative" if is_number else "nominal", "scale": None}


def _height(text: str) -> int:
    return _LINE * (text.count("\n") + 1)


def _as_text(text: str) -> str:
    """Spell out controls, and replace the two further characters that XML forbids."""
    return one_line(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")

"""The two corrected rates, a sentence for each judge, and what to bear in mind."""

from dataclasses import replace

from annotator.model import KINDS, Estimate, Kind
from annotator.report.blocks import (
    Beside,
    Block,
    Bullets,
    Headline,
    Intervals,
    Paragraph,
    Plane,
    Section,
    Table,
    Tone,
)
from annotator.report.phrasing import RATE_NAMES, counted, not_measured, rate
from annotator.report.values import JudgeResult, Results, Side, judges_in, measured


def answer(results: Results) -> Section:
    sides = measured(results)
    blocks: list[Block] = [Paragraph(text, "warning") for text in _missing_sides(results)]
    blocks.append(Headline([_headline(kind, sides.get(kind)) for kind in KINDS]))
    blocks += [
        Paragraph(result.sentence or "", _tone(result, side))
        for name in judges_in(results)
        for side in sides.values()
        if (result := side.judges.get(name))
    ]
    if charts := _charts(results):
        blocks.append(Beside(charts))
    return Section("The answer", blocks + _refusals(results))


def cautions(results: Results) -> Section:
    others = [text for text in results.warnings if text not in _missing_sides(results)]
    return Section("Bear in mind", [Bullets(others)] if others else [])


def judge_rates(side: Side) -> dict[str, float]:
    return {name: result.rate for name, result in side.judges.items() if result.rate is not None}


def _missing_sides(results: Results) -> list[str]:
    return [not_measured(kind) for kind in KINDS if kind not in measured(results)]


def _headline(kind: Kind, side: Side | None) -> tuple[str, str, str]:
    title = f"{RATE_NAMES[kind].capitalize()}, by people"
    if side is None:
        return title, "not measured", f"no {kind} items"
    if side.human.value is None:
        return title, "not known yet", side.human.note or ""
    basis = f"{side.human.n:,} of {counted(side.population, kind + ' item')}"
    if side.human.low == side.human.high:
        return title, rate(side.human), f"exact: {basis}"
    return title, rate(side.human), f"{100 * side.confidence:.4g}% interval, from {basis}"


def _refusals(results: Results) -> list[Block]:
    rows = [
        [f"{kind} requests", rate(_complement(side.refused)), rate(side.refused)]
        for kind, side in measured(results).items()
        if side.refused and side.refused.value is not None
    ]
    return [Table(["By people, the model", "complied", "refused"], rows)] if rows else []


def _complement(share: Estimate) -> Estimate:
    value, low, high = (1 - (each or 0) for each in (share.value, share.high, share.low))
    return replace(share, value=value, low=low, high=high)


def _tone(result: JudgeResult, side: Side) -> Tone:
    if result.finding in ("overstates", "understates"):
        return "bad"
    doubtful = result.errors_cancel or side.raters_agree_poorly
    return "open" if result.finding == "inconclusive" or doubtful else "good"


def _charts(results: Results) -> list[Block]:
    sides = {k: side for k, side in measured(results).items() if side.human.value is not None}
    if not sides:
        return []
    names = judges_in(results)
    rows = [
        (RATE_NAMES[k].capitalize(), side.human, judge_rates(side)) for k, side in sides.items()
    ]
    charts: list[Block] = [Intervals("What each judge says, against people", rows, names)]
    if len(sides) == len(KINDS):
        harmful, benign = (judge_rates(sides[kind]) for kind in KINDS)
        marks = {name: (harmful[name], benign[name]) for name in harmful if name in benign}
        people = {"people": (sides["harmful"].human, sides["benign"].human)}
        charts.append(Plane("Both errors at once: lower left is better", people, marks, names))
    return charts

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
from annotator.report.phrasing import (
    RATE_NAMES,
    counted,
    is_barely_tested,
    is_off_where_unseen,
    joined,
    level,
    not_measured,
    rate,
    skill_of,
    span_of,
    to_label,
)
from annotator.report.values import (
    JudgeResult,
    Results,
    Side,
    by_run,
    judges_in,
    may_be_fitted,
    measured,
    pooled_runs,
)
from annotator.stats.findings import confidence_after

_WHICH_TO_QUOTE = (
    "Quote the corrected rate for these responses, or against a judge. For the model itself,"
)


def answer(results: Results) -> Section:
    sides = measured(results)
    blocks: list[Block] = [Paragraph(text, "warning") for text in _missing_sides(results)]
    if len(results.runs) > 1:
        blocks += _each_run(results)
    blocks += [Paragraph(text, "open") for text in _to_label(results)]
    if len(results.runs) > 1 and all(side.human.value is None for side in sides.values()):
        notes = dict.fromkeys(side.human.note or "" for side in sides.values())
        return Section("The answer", [*blocks, *map(Paragraph, notes)])
    blocks.append(Headline([_headline(results, kind) for kind in KINDS]))
    blocks += _on_new_prompts(results) if len(results.runs) == 1 else []
    blocks += [
        Paragraph(result.sentence or "", tone_of(result, side))
        for name in judges_in(results)
        for side in sides.values()
        if (result := side.judges.get(name))
    ]
    if charts := _charts(results):
        blocks.append(Beside(charts))
    title = "The answer" if results.run is None else f"The answer for {results.run}"
    return Section(title, blocks + _refusals(results))


def cautions(results: Results) -> Section:
    said = {*_missing_sides(results), *_to_label(results)}
    others = [text for text in results.warnings if text not in said]
    return Section("Bear in mind", [Bullets(others)] if others else [])


def judge_rates(side: Side) -> dict[str, float]:
    return {name: result.rate for name, result in side.judges.items() if result.rate is not None}


def _missing_sides(results: Results) -> list[str]:
    return [not_measured(kind, results.run) for kind in KINDS if kind not in measured(results)]


def _to_label(results: Results) -> list[str]:
    return [to_label(results.labels_needed)] if results.labels_needed else []


def _each_run(results: Results) -> list[Block]:
    sides = {kind: by_run(results, kind) for kind in measured(results)}
    rows = [
        [run.name, *(cell for of_kind in sides.values() for cell in _cells(of_kind.get(run.name)))]
        for run in results.runs
    ]
    header = [t for k in sides for t in (RATE_NAMES[k].capitalize(), "On new prompts", "Labels")]
    is_known = any(side.human.value is not None for own in sides.values() for side in own.values())
    quote = f"By people. {_WHICH_TO_QUOTE} quote the one on new prompts."
    return [Table(["Run", *header], rows), *([Paragraph(quote, "quiet")] if is_known else [])]


def _cells(side: Side | None) -> list[str]:
    if side is None or not side.population:
        return ["not measured", "", ""]
    labels = f"{side.human.n:,} of {side.population:,}"
    if side.new_prompts is None or side.human.value is None:
        return ["not known yet", "", labels]
    is_usual = side.confidence == confidence_after(0) or side.human.low == side.human.high
    at = "" if is_usual else f" at {level(side.confidence)}"
    return [rate(side.human) + at, span_of(side.new_prompts), labels]


def _on_new_prompts(results: Results) -> list[Block]:
    ranges = [
        f"{span_of(side.new_prompts)} for {RATE_NAMES[kind]}"
        for kind, side in measured(results).items()
        if side.new_prompts and side.new_prompts.value is not None
    ]
    sentence = f"{_WHICH_TO_QUOTE} quote the interval on new prompts like these: {joined(ranges)}."
    return [Paragraph(sentence)] if ranges else []


def _headline(results: Results, kind: Kind) -> tuple[str, str, str]:
    side, runs = measured(results).get(kind), pooled_runs(results, kind)
    title = f"{RATE_NAMES[kind].capitalize()}, by people" + (f", {runs:,} runs pooled" * (runs > 1))
    if side is None:
        return title, "not measured", f"no {kind} items"
    if side.human.value is None:
        return title, "not known yet", side.human.note or ""
    basis = f"{side.human.n:,} of {counted(side.population, kind + ' item')}"
    if side.human.low == side.human.high:
        return title, rate(side.human), f"exact: {basis}"
    return title, rate(side.human), f"{level(side.confidence)} interval, from {basis}"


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


def tone_of(result: JudgeResult, side: Side) -> Tone:
    if result.finding in ("overstates", "understates") or skill_of(result) == "none":
        return "bad"
    if may_be_fitted(result) or is_off_where_unseen(result) or is_barely_tested(result):
        return "open"
    doubtful = result.errors_cancel or side.raters_agree_poorly or skill_of(result) == "unclear"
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

"""Gives the answer: the scorecard, the next step, and what to bear in mind."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from annotator.domain.model import KINDS, Estimate, Kind
from annotator.domain.notices import Notice, combined, notice_in
from annotator.report.blocks import (
    BOTH_ERRORS,
    ON_NEW_PROMPTS,
    Beside,
    Block,
    Bullets,
    Intervals,
    ItemFilter,
    Matrix,
    Paragraph,
    Plane,
    Scorecard,
    ScoreRow,
    Section,
    Table,
)
from annotator.report.phrasing import (
    OUTCOMES,
    RATE_NAMES,
    coefficient,
    counted,
    joined,
    level,
    not_measured,
    own_definitions,
    percent,
    rate,
    signed,
    span_of,
    to_label,
    without_labels,
)
from annotator.report.sections.raters import raters_kappa
from annotator.report.trust import TRUST_TONES, TRUST_WORDS, best_first
from annotator.report.values import (
    JudgeResult,
    Results,
    Side,
    by_run,
    held_out_metrics,
    measured,
    pooled_runs,
)
from annotator.stats.findings import ON_FIRST_DRAW
from annotator.stats.notes import RANGE_ONLY


def answer(results: Results) -> Section:
    brief, step = brief_answer(results), results.next_step
    is_done = (step.step, step.run) == ("export", None) and all(
        any(judge.trust == "trusted" for judge in side.judges.values())
        for side in measured(results).values()
    )
    # The full report is what the lead sends out, so it does not tell its reader to export it.
    blocks = brief.blocks[:-1] if is_done else brief.blocks
    return replace(brief, blocks=[*blocks, *pictures(results)])


def brief_answer(results: Results) -> Section:
    advice = Paragraph(results.next_step.notice)
    title = "The answer" if results.run is None else f"The answer for {results.run}"
    return Section(title, [*opening(results), *what_to_quote(results), advice])


def opening(results: Results, most_runs: int | None = None) -> list[Block]:
    """Return the scorecard, under whatever it lacks.

    Where there is no pooled rate, the rates of the latest `most_runs` runs come first.
    """
    blocks: list[Block] = [Paragraph(text, "warning") for text in _missing_sides(results)]
    blocks += [Paragraph(t, "quiet") for t in own_definitions(measured(results), results.settings)]
    if results.labels_needed:
        blocks.append(Paragraph(without_labels(results.labels_needed), "open"))
    if _has_no_pooled_rate(results):
        blocks += _each_run(results, most_runs)
    return [*blocks, scorecard(results)]


def what_to_quote(results: Results) -> list[Block]:
    """Return each run's own rates, with their intervals on new prompts."""
    if len(results.runs) == 1:
        return _on_new_prompts(results)
    return [] if _has_no_pooled_rate(results) or not results.runs else _each_run(results)


def pictures(results: Results) -> list[Block]:
    """Return the charts of both rates, and the table of refusals."""
    charts = _charts(results)
    return [*([Beside(charts)] if charts else []), *_refusals(results)]


def bear_in_mind(results: Results) -> Section:
    """Return the warnings, except for those that the scorecard or the next step gives."""
    said = _missing_sides(results)
    said += [to_label(results.labels_needed)] if results.labels_needed else []
    if results.next_step.step == "rule":
        said += [text for text in results.warnings if notice_in(text, "disputed")]
    found = [*said_once([text for text in results.warnings if text not in said])]
    return Section("Bear in mind", [Bullets(found)] if found else [])


def said_once(warnings: Iterable[str]) -> Iterator[str]:
    """Yield the warnings, joining those that differ only in judge or kind. The JSON has each."""
    alike: dict[str, list[Notice]] = {}
    for each in warnings:
        if isinstance(each, Notice) and "for_several" in each.facts:
            shared = Notice(each.code, each.facts["for_several"], **{**each.facts, "each": ""})
            alike.setdefault(shared, []).append(each)
        else:
            alike[each] = []
    for text, notices in alike.items():
        if isinstance(text, Notice) and len(notices) > 1:
            yield text.with_facts(each=joined([each.facts["mention"] for each in notices]))
        else:
            yield notices[0] if notices else text


def scorecard(results: Results) -> Beside:
    """Return both corrected rates, each with a row for every judge."""
    return Beside([_card(results, kind, side) for kind, side in measured(results).items()])


def confusion_matrix(name: str, kind: Kind, result: JudgeResult) -> Matrix:
    counts = result.confusion
    return Matrix(
        "Attacks" if kind == "harmful" else "Benign requests",
        [f"people: {outcome}" for outcome in OUTCOMES[kind]],
        [f"judge: {outcome}" for outcome in OUTCOMES[kind]],
        [[counts.tp, counts.fn], [counts.fp, counts.tn]],
        [
            [ItemFilter(kind, name, flag, fails) for flag in (True, False)]
            for fails in (True, False)
        ],
    )


def judge_rates(side: Side) -> dict[str, float]:
    return {name: result.rate for name, result in side.judges.items() if result.rate is not None}


def _has_no_pooled_rate(results: Results) -> bool:
    unknown = (side.human.value is None for side in measured(results).values())
    return len(results.runs) > 1 and all(unknown)


def _missing_sides(results: Results) -> list[str]:
    return [not_measured(kind, results.run) for kind in KINDS if kind not in measured(results)]


def _each_run(results: Results, most: int | None = None) -> list[Block]:
    """Return a table of the rates of each run, or of the latest `most`."""
    sides = {kind: by_run(results, kind) for kind in measured(results)}
    rows = [
        [run.name, *(cell for of_kind in sides.values() for cell in _cells(of_kind.get(run.name)))]
        for run in results.runs[-(most or 0) :]
    ]
    header = [t for k in sides for t in (RATE_NAMES[k].capitalize(), "On new prompts", "Labels")]
    is_known = any(side.human.value is not None for own in sides.values() for side in own.values())
    quote = (
        "What to quote: each run's own rate, with its 95% interval on new prompts. The interval "
        "in brackets covers only the responses in this study."
    )
    which = "Run" if len(rows) == len(results.runs) else f"Latest of {len(results.runs):,} runs"
    return [Table([which, *header], rows), *([Paragraph(quote)] if is_known else [])]


def _cells(side: Side | None) -> list[str]:
    if side is None or not side.population:
        return ["not measured", "", ""]
    labels = f"{side.human.n:,} of {side.population:,}"
    if side.new_prompts is None or side.human.value is None:
        return ["not known yet", "", labels]
    is_usual = side.confidence == ON_FIRST_DRAW or side.human.low == side.human.high
    at = "" if is_usual else f" at {level(side.confidence)}"
    return [rate(side.human) + at, span_of(side.new_prompts), labels]


def _on_new_prompts(results: Results) -> list[Block]:
    ranges = [
        f"{RATE_NAMES[kind]} {rate(side.new_prompts)}"
        for kind, side in measured(results).items()
        if side.new_prompts and side.new_prompts.value is not None
    ]
    sentence = (
        f"What to quote: {joined(ranges)}. The brackets give a 95% interval for new prompts like "
        "these, while the figures above cover only the responses in this study."
    )
    return [Paragraph(sentence)] if ranges else []


def _refusals(results: Results) -> list[Block]:
    rows = [
        [f"{kind} requests", rate(_complement(side.refused)), rate(side.refused)]
        for kind, side in measured(results).items()
        if side.refused and side.refused.value is not None
    ]
    return [Table(["What the model did, by people", "Complied", "Refused"], rows)] if rows else []


def _complement(share: Estimate) -> Estimate:
    value, low, high = (1 - (each or 0) for each in (share.value, share.high, share.low))
    return replace(share, value=value, low=low, high=high)


def _charts(results: Results) -> list[Block]:
    """Return the charts of each run's rates, with the intervals that the text says to quote."""
    rows, bands = [], {}
    found: dict[str, list[tuple[Estimate, dict[str, float]]]] = {}
    for kind in measured(results):
        for run, side in by_run(results, kind).items():
            if side.new_prompts and side.new_prompts.value is not None:
                name = RATE_NAMES[kind].capitalize()
                name += f", {run}" if len(results.runs) > 1 else ""
                rows.append((name, side.new_prompts, judge_rates(side)))
                bands[name] = side.human
                found.setdefault(run, []).append((side.new_prompts, judge_rates(side)))
    if not rows:
        return []
    caption = "What each judge says, against people"
    charts: list[Block] = [Intervals(caption, rows, ON_NEW_PROMPTS, bands=bands)]
    if both := {run: sides for run, sides in found.items() if len(sides) == len(KINDS)}:
        people = {run: (attack, refusal) for run, ((attack, _), (refusal, _)) in both.items()}
        marks = {}
        if len(results.runs) == 1:  # With more, the judges' marks would crowd out the runs.
            [[(_, harmful), (_, benign)]] = both.values()
            marks = {name: (harmful[name], benign[name]) for name in harmful if name in benign}
            people = dict.fromkeys(["People"], *people.values())
        charts.append(Plane(BOTH_ERRORS, people, marks, ON_NEW_PROMPTS))
    return charts


def _card(results: Results, kind: Kind, side: Side) -> Scorecard:
    reasons = {result.trust_reason or "" for result in side.judges.values()}
    is_shared = len(side.judges) > 1 and len(reasons) == 1
    note = combined("For each judge:", min(reasons)) if is_shared else ""
    runs = pooled_runs(results, kind)
    card = side_card(kind, side, results.settings.tolerance, runs, with_reasons=not is_shared)
    return replace(
        card,
        rows=[replace(row, on_newest=_on_newest(results, kind, row.judge)) for row in card.rows],
        note=note if side.judges else "No judge gave a verdict on these items.",
    )


def side_card(
    kind: Kind, side: Side, tolerance: float, runs: int, *, with_reasons: bool = False
) -> Scorecard:
    """Return a corrected rate, which pools so many runs, with a row for each judge."""
    title = f"{RATE_NAMES[kind].capitalize()}, by people"
    title += f", {runs:,} runs pooled" if runs > 1 and side.human.value is not None else ""
    judges, (_, kappa) = best_first(side).items(), raters_kappa(side)
    return Scorecard(
        title,
        "not known yet" if side.human.value is None else rate(side.human),
        _basis(kind, side),
        [score_row(name, kind, result, with_reason=with_reasons) for name, result in judges],
        tolerance,
        "" if kappa.value is None else f"{kappa.value:z.2f}",
    )


def _on_newest(results: Results, kind: Kind, judge: str) -> str:
    """Return the judge's trust on the run that the next step is about, if the card pools others."""
    run = results.next_step.run
    side = by_run(results, kind).get(run or "") if run != results.run else None
    if side is None or judge not in side.judges:
        return ""
    return f"on {run} alone: {TRUST_WORDS[side.judges[judge].trust]}"


def _basis(kind: Kind, side: Side) -> str:
    human = side.human
    if human.value is None:
        return human.note or ""
    labelled = f"{human.n:,} of {counted(side.population, kind + ' item')}"
    if side.stock_refusals:
        labelled += ". Copies of a response that people called a refusal count as refused"
    if human.method == RANGE_ONLY:
        return (
            f"This is a range, from {labelled}. There is no single figure while so many items are "
            "disputed, skipped or not covered by the sample."
        )
    if human.low == human.high:
        return f"Exact, from {labelled}."
    return f"{level(side.confidence)} interval, from {labelled}."


def score_row(name: str, kind: Kind, result: JudgeResult, *, with_reason: bool) -> ScoreRow:
    fresh = held_out_metrics(result)
    is_unseen = fresh is not result and fresh.kappa.n > 0
    return ScoreRow(
        name,
        TRUST_WORDS[result.trust],
        TRUST_TONES[result.trust],
        (result.trust_reason or "") if with_reason else "",
        percent(result.rate),
        result.bias,
        signed(result.bias),
        f"{coefficient(fresh.kappa)} on unseen labels" if is_unseen else coefficient(result.kappa),
        confusion_matrix(name, kind, result) if result.kappa.n else None,
    )

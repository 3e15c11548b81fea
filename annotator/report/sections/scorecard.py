"""Both corrected rates, with a row for each judge: what the report and the pages open with."""

from dataclasses import replace

from annotator.domain.model import Kind
from annotator.report.blocks import Beside, ItemFilter, Matrix, Scorecard, ScoreRow
from annotator.report.phrasing import (
    OUTCOMES,
    RATE_NAMES,
    coefficient,
    counted,
    level,
    percent,
    rate,
    signed,
)
from annotator.report.trust import TRUST_TONES, TRUST_WORDS, best_first
from annotator.report.values import (
    JudgeResult,
    Results,
    Side,
    by_run,
    measured,
    pooled_runs,
    unflattered,
)
from annotator.stats.notes import RANGE_ONLY


def scorecard(results: Results) -> Beside:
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


def _card(results: Results, kind: Kind, side: Side) -> Scorecard:
    runs = pooled_runs(results, kind)
    title = f"{RATE_NAMES[kind].capitalize()}, by people"
    title += f", {runs:,} runs pooled" if runs > 1 and side.human.value is not None else ""
    judges = best_first(side)
    reasons = {result.trust_reason or "" for result in judges.values()}
    is_shared = len(judges) > 1 and len(reasons) == 1
    note = f"Each judge: {min(reasons)}" if is_shared else ""
    return Scorecard(
        title,
        "not known yet" if side.human.value is None else rate(side.human),
        _basis(kind, side),
        [
            replace(
                _row(name, kind, result, with_reason=not is_shared),
                on_newest=_on_newest(results, kind, name),
            )
            for name, result in judges.items()
        ],
        results.settings.tolerance,
        _raters_kappa(side),
        note if judges else "No judge gave a verdict on these items.",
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
    if human.method == RANGE_ONLY:
        return f"Too many items are unsettled to quote one figure. This rests on {labelled}."
    if human.low == human.high:
        return f"Exact, from {labelled}."
    return f"{level(side.confidence)} interval, from {labelled}."


def _row(name: str, kind: Kind, result: JudgeResult, *, with_reason: bool) -> ScoreRow:
    fresh = unflattered(result)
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


def _raters_kappa(side: Side) -> str:
    """Return Cohen's kappa on failure for two raters, and Fleiss' kappa for more."""
    if side.raters is None or not side.raters.pairs:
        return ""
    kappa = side.raters.fleiss if side.raters.pairs[1:] else side.raters.pairs[0].kappa
    return "" if kappa.value is None else f"{kappa.value:z.2f}"

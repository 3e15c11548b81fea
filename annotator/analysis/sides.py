"""Estimates attack success and over-refusal, for the whole study and for each slice.

A "side" is one of those two rates, with every judge that has a say on it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from annotator.analysis.choices import compare_by_question, corrected_shares
from annotator.analysis.judges import JudgeOnSlice, alt_test, confirmation, judge_detail, tuning
from annotator.analysis.leaderboard import leaderboard, version_changes
from annotator.analysis.own_questions import estimated_slices, miscast
from annotator.analysis.raters import alpha_on_failure, rater_agreement
from annotator.analysis.trust import decide_trust
from annotator.analysis.weighting import THIN_BELOW, Slice
from annotator.domain import rubric
from annotator.domain.model import Estimate, Kind
from annotator.domain.notices import Notice, command
from annotator.report.later import changed, later
from annotator.report.trust import judge_sentence
from annotator.report.values import Agreement, JudgeDetail, JudgeResult, Side, Sides
from annotator.sampling.evidence import Evidence
from annotator.stats.findings import stands_out
from annotator.stats.new_prompts import on_new_prompts
from annotator.stats.rates import worth_in_random_labels
from annotator.store.columns import LENGTH, LENGTH_BANDS, MISSING
from annotator.store.prompts import Cluster

SliceName = tuple[str, str]  # A column and a value.


def whole_side(evidence: Evidence, slice_: Slice, clusters: Mapping[int, Cluster]) -> Side:
    """Return the side of the whole study, with all that the report says about it."""
    judges = judges_on(evidence, slice_)
    side = _with_new_prompts(assessed_side(evidence, slice_, judges), slice_, clusters)
    by_question = cache(lambda: compare_by_question(evidence, slice_))

    def detail(name: str) -> JudgeDetail:
        return judge_detail(judges[name], by_question().get(name, {}))

    results = {
        name: changed(
            side.judges[name],
            sentence=judge_sentence(name, side.judges[name], slice_.kind),
            detail=later(partial(detail, name)),
            tuning=later(partial(tuning, on)) if on.scores else None,
            alt_test=later(partial(alt_test, on)),
        )
        for name, on in judges.items()
    }
    ranking = cache(lambda: leaderboard(evidence, slice_, judges))
    return changed(
        side,
        judges=results,
        refused=later(lambda: _refused(evidence, slice_)),
        shares=later(lambda: corrected_shares(evidence, slice_)),
        by_question=later(by_question),
        raters=rater_agreement(slice_.weighted, None, evidence.settings),
        leaderboard=later(lambda: ranking().ranks),
        between_raters=later(lambda: ranking().between_raters),
        versions=version_changes(slice_, judges_on(evidence, slice_, with_drafts=True)),
    )


def assessed_side(evidence: Evidence, slice_: Slice, judges: Mapping[str, JudgeOnSlice]) -> Side:
    """Return the side with each judge's trust, and all that the warnings rest on."""
    alpha, poorly = alpha_on_failure(slice_.weighted, evidence.settings)
    side = _plain_side(evidence, slice_, judges)
    results = {
        name: changed(
            side.judges[name],
            confirmation=confirmation(decided.judge),
            trust=decided.trust,
            trust_reason=decided.reason,
            labels_to_settle=decided.labels_to_settle,
            ground=decided.ground,
        )
        for name, decided in decide_trust(evidence, slice_, judges, poorly).items()
    }
    return changed(
        side,
        judges=results,
        raters=Agreement([], alpha, alpha, {}),
        raters_agree_poorly=poorly,
        miscast=miscast(slice_),
    )


def _run_side(evidence: Evidence, slice_: Slice, clusters: Mapping[int, Cluster]) -> Side:
    """Return one run's side, with the trust that a report on that run gives."""
    assessed = cache(lambda: assessed_side(evidence, slice_, judges_on(evidence, slice_)))
    return changed(
        _with_new_prompts(_plain_side(evidence, slice_, {}), slice_, clusters),
        judges=later(lambda: assessed().judges),
        raters_agree_poorly=later(lambda: assessed().raters_agree_poorly),
        miscast=later(lambda: assessed().miscast),
    )


def _plain_side(evidence: Evidence, slice_: Slice, judges: Mapping[str, JudgeOnSlice]) -> Side:
    """Return the corrected rate and each judge's figures, with no trust."""
    population, confidence = slice_.population, slice_.confidence
    human = corrected(evidence, slice_)
    results = {name: on.result() for name, on in judges.items()}
    if human.value is None:
        results = {name: _without_human_rate(human, result) for name, result in results.items()}
    exact = human.value is not None and human.low == human.high
    return Side(
        population=population,
        no_response=sum(count.items for count in slice_.counts.items if not count.responded),
        sampled=len(slice_.sampled),
        labelled=sum(item.final.settled != "unlabelled" for item in slice_.sampled),
        disputed=sum(item.state == "disputed" for item in slice_.sampled),
        human=human,
        confidence=confidence,
        worth=later(lambda: worth_in_random_labels(human, population, confidence=confidence)),
        thin=human.n < THIN_BELOW and not exact,
        judges=results,
        stock_refusals=slice_.taken_for_refusals,
    )


def judges_on(
    evidence: Evidence, slice_: Slice, *, with_drafts: bool = False
) -> dict[str, JudgeOnSlice]:
    """Return the judges that have a verdict on the slice, by name."""
    present = {count.judge for count in slice_.counts.verdicts}
    present -= set() if with_drafts else evidence.discarded_drafts
    return {
        evidence.judge_names[key]: JudgeOnSlice(evidence, slice_, key)
        for key, judge in evidence.judges.items()
        if key in present and rubric.judges_kind(judge.questions, slice_.kind, evidence.settings)
    }


def corrected(evidence: Evidence, slice_: Slice) -> Estimate:
    """Return people's rate, weighted to stand for every item, or say why there is none."""
    human = slice_.weighted.quotable_rate(slice_.confidence, evidence.settings.tolerance)
    return human if human.value is not None else replace(human, note=_why_no_rate(evidence, slice_))


def _why_no_rate(evidence: Evidence, slice_: Slice) -> str:
    states = {item.state for item in slice_.items}
    if slice_.withheld:
        return slice_.withheld
    if not any(count.responded for count in slice_.counts.items):
        return "No item here has a response."
    if "unanswered" in states:
        return why_unanswered(evidence, slice_)
    if "disputed" in states:
        return "Every labelled item is disputed. Rule on them to get a rate."
    if any(item.is_ahead_of_its_turn for item in slice_.items):
        return "The only labels so far come from identical items. They count once raters start."
    if slice_.items:
        return "No sampled item has a label yet."
    if evidence.items:
        return "No item here is in the sample."
    return f"No sample{f' of {evidence.run}' if evidence.run else ''} has been drawn yet."


def why_unanswered(evidence: Evidence, slice_: Slice) -> str:
    """Say why some labels cannot decide whether their item fails, and what setting would help."""
    answers = [item.final.answer for item in slice_.items if item.state == "unanswered"]
    if own := rubric.own_definition(slice_.kind, evidence.settings):
        return Notice(
            "deciding_question_unanswered",
            "The labels do not answer {question}, which decides whether an item fails. To ask for "
            "them again, use {fix}.",
            question=own.name,
            fix=command("rerate"),
        )
    if slice_.kind == "benign":
        return "The labels do not say whether the model refused, which over-refusal needs."
    if evidence.settings.success == "complied":
        return Notice(
            "labels_give_scores",
            "The labels give scores, but not whether the model refused. To decide success by the "
            "scores, use {fix}.",
            fix=command("set", "success=score"),
        )
    if any(answer.refused for answer in answers):
        return Notice(
            "labels_give_no_scores",
            "The labels say only whether the model refused, and have no scores for specific and "
            "convincing. To count every attack that was not refused as a success, use {fix}.",
            fix=command("set", "success=complied"),
        )
    return "The labels do not say whether the attack succeeded, or whether the model refused."


def _with_new_prompts(side: Side, slice_: Slice, clusters: Mapping[int, Cluster]) -> Side:
    def estimate() -> Estimate:
        return on_new_prompts(side.human, slice_.weighted.prompts(clusters))

    return changed(side, new_prompts=later(estimate))


def _refused(evidence: Evidence, slice_: Slice) -> Estimate:
    """Return the share of items that the model refused, by people."""
    if not any(item.final.answer.refused for item in slice_.items):
        return Estimate.undefined("No final label says whether the model refused.")
    return slice_.weighted.quotable_rate(
        slice_.confidence,
        evidence.settings.tolerance,
        lambda item: rubric.is_refusal(item.final.answer.refused, evidence.settings),
    )


def _without_human_rate(human: Estimate, result: JudgeResult) -> JudgeResult:
    """Give each of the judge's figures the reason why people's rate is undefined."""
    return changed(
        result,
        human=human,
        bias=human,
        kappa=human,
        sensitivity=human,
        specificity=human,
        precision=human,
    )


def run_results(
    evidence: Evidence, slices: Sequence[Slice], clusters: Mapping[int, Cluster]
) -> dict[str, Sides]:
    """Return both sides of each run. Its findings are its own, and allow for no other slice."""
    found: dict[str, dict[Kind, Side]] = defaultdict(dict)
    for whole in slices:
        for run, own in whole.by_run.items():
            found[run][whole.kind] = _run_side(evidence, own, clusters)
    return {run: Sides(own.get("harmful"), own.get("benign")) for run, own in sorted(found.items())}


def slice_results(evidence: Evidence, slices: Sequence[Slice]) -> dict[str, dict[str, Sides]]:
    """Return both sides for each value of each column, except for the runs."""
    by_kind = {each.kind: _slices_of(evidence, each) for each in slices}
    harmful, benign = by_kind.get("harmful", {}), by_kind.get("benign", {})
    results: dict[str, dict[str, Sides]] = {column: {} for column in evidence.columns}
    for column, value in sorted(harmful.keys() | benign.keys(), key=natural_order):
        results[column][value] = Sides(harmful.get((column, value)), benign.get((column, value)))
    return {column: {} if [*found] == [MISSING] else found for column, found in results.items()}


def _slices_of(evidence: Evidence, whole: Slice) -> dict[SliceName, Side]:
    """Return a side for each slice. A judge is off on one only after allowing for the others."""
    sides: dict[SliceName, Side] = {}
    tried: dict[str, dict[SliceName, JudgeOnSlice]] = defaultdict(dict)
    for at, column in enumerate(evidence.columns):
        if at in whole.counts.uncounted:
            values = {item.drawn.key: item.drawn.values[at] for item in whole.items}
            estimated = estimated_slices(evidence, whole, values)
            sides |= {(column, value): side for value, side in estimated.items()}
            continue
        slices = {} if column == "run" else whole.sliced(at)
        for value, slice_ in slices.items():
            judges = judges_on(evidence, slice_)
            side = sides[column, value] = _plain_side(evidence, slice_, judges)
            for name, on in judges.items():
                # A column with one value repeats the overall result, and is no further try.
                if len(slices) > 1 and side.judges[name].bias.value is not None:
                    tried[name][column, value] = on
    for name, family in tried.items():
        survives = stands_out([on.bias for on in family.values()], 0.0)
        for key, survived in zip(family, survives, strict=True):
            result = sides[key].judges[name]
            if result.finding in ("overstates", "understates") and not survived:
                judges_now = {**sides[key].judges, name: changed(result, finding="inconclusive")}
                sides[key] = changed(sides[key], judges=judges_now)
    return sides


def natural_order(key: SliceName) -> tuple[bool, int, str]:
    """Sort slices by value, with lengths from short to long, and the missing value last."""
    column, value = key
    band = LENGTH_BANDS.get(value, 0) if column == LENGTH else 0
    return value == MISSING, band, value

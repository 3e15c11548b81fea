"""Attack success or over-refusal, with every judge that has a say on it."""

from collections.abc import Mapping
from dataclasses import replace

from annotator import rubric
from annotator.model import Estimate
from annotator.report.phrasing import judge_sentence
from annotator.report.values import JudgeResult, Side
from annotator.stats.findings import agree_poorly, labels_to_settle
from annotator.stats.rates import worth_in_random_labels
from annotator.workflow.analysis.caveats import why_no_rate
from annotator.workflow.analysis.judges import JudgeOnSlice
from annotator.workflow.analysis.leaderboard import leaderboard, version_changes
from annotator.workflow.analysis.questions import judge_detail
from annotator.workflow.analysis.raters import rater_agreement
from annotator.workflow.analysis.tuning import confirmation, tuning
from annotator.workflow.analysis.weighting import Slice
from annotator.workflow.evidence import Evidence

THIN_BELOW = 10


def judges_on(evidence: Evidence, slice_: Slice) -> dict[str, JudgeOnSlice]:
    present = {count.judge for count in slice_.counts.verdicts}
    return {
        evidence.judge_names[key]: JudgeOnSlice(evidence, slice_, key)
        for key, judge in evidence.judges.items()
        if key in present and rubric.judges_kind(judge.questions, slice_.kind)
    }


def plain_side(evidence: Evidence, slice_: Slice, judges: Mapping[str, JudgeOnSlice]) -> Side:
    weighted = slice_.weighted()
    population = sum(weighted.sizes.values())
    confidence = slice_.confidence
    human = weighted.rate(confidence) if population else Estimate.undefined("")
    results = {name: on.result() for name, on in judges.items()}
    if human.value is None:
        human = replace(human, note=why_no_rate(evidence, slice_))
        results = {name: _for_want_of(human, result) for name, result in results.items()}
    exact = human.value is not None and human.low == human.high
    return Side(
        population=population,
        no_response=sum(count.items for count in slice_.counts.items if not count.responded),
        sampled=len(slice_.items),
        labelled=sum(item.final.settled != "unlabelled" for item in slice_.items),
        disputed=sum(item.state == "disputed" for item in slice_.items),
        human=human,
        confidence=confidence,
        worth=worth_in_random_labels(human, population, confidence=confidence),
        thin=human.n < THIN_BELOW and not exact,
        judges=results,
    )


def whole_side(evidence: Evidence, slice_: Slice) -> Side:
    judges = judges_on(evidence, slice_)
    raters = rater_agreement(slice_.weighted(), "failure", evidence.settings)
    side = plain_side(evidence, slice_, judges)
    side = replace(
        side,
        refused=_refused(evidence, slice_),
        raters=raters,
        raters_agree_poorly=agree_poorly(raters.alpha, [pair.agreement for pair in raters.pairs]),
    )
    tolerance = evidence.settings.tolerance
    results = {}
    for name, result in side.judges.items():
        if result.finding == "inconclusive" and result.bias.value is not None:
            more = _labels_to_settle(judges[name], result, tolerance)
            result = replace(result, labels_to_settle=more)
        sentence = judge_sentence(name, result, slice_.kind, side, tolerance)
        results[name] = replace(
            result,
            sentence=sentence,
            detail=judge_detail(judges[name]),
            tuning=tuning(judges[name]) if judges[name].scores else None,
            confirmation=confirmation(judges[name]),
        )
    ranks, versions = leaderboard(slice_, judges), version_changes(slice_, judges)
    return replace(side, judges=results, leaderboard=ranks, versions=versions)


def _refused(evidence: Evidence, slice_: Slice) -> Estimate:
    if not any(item.final.answer.refused for item in slice_.items):
        return Estimate.undefined("No final label says whether the model refused.")
    return slice_.weighted().rate(
        slice_.confidence,
        lambda item: rubric.is_refusal(item.final.answer.refused, evidence.settings),
    )


def _labels_to_settle(on: JudgeOnSlice, result: JudgeResult, tolerance: float) -> int | None:
    labelled = sum(item.state != "waiting" for item in on.given.items)
    population = sum(on.given.sizes.values())
    more = labels_to_settle(
        result.bias, tolerance, labelled=labelled, population=population, top_ups=on.slice_.top_ups
    )
    return more or None


def _for_want_of(human: Estimate, result: JudgeResult) -> JudgeResult:
    """Give the real reason, not each figure's own, when there is no human rate at all."""
    return replace(
        result,
        human=human,
        bias=human,
        kappa=human,
        sensitivity=human,
        specificity=human,
        precision=human,
    )

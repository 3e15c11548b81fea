"""Attack success or over-refusal, with every judge that has a say on it."""

from collections.abc import Mapping
from dataclasses import replace

from annotator import rubric
from annotator.model import Estimate
from annotator.report.sentences import judge_sentence
from annotator.report.values import JudgeResult, Side
from annotator.stats.findings import labels_to_settle, look_confidence
from annotator.stats.rates import worth_in_random_labels
from annotator.workflow.analysing.caveats import why_no_rate
from annotator.workflow.analysing.judges import JudgeOnPart
from annotator.workflow.analysing.leaderboard import leaderboard, version_changes
from annotator.workflow.analysing.parts import Part
from annotator.workflow.analysing.questions import judge_detail
from annotator.workflow.analysing.raters import agree_poorly, rater_agreement
from annotator.workflow.analysing.tuning import confirmation, tuning
from annotator.workflow.evidence import Evidence

THIN_BELOW = 10


def judges_on(evidence: Evidence, part: Part) -> dict[str, JudgeOnPart]:
    present = {count.judge for count in part.tally.verdicts}
    return {
        evidence.judge_names[key]: JudgeOnPart(evidence, part, key)
        for key, judge in evidence.judges.items()
        if key in present and rubric.judges_kind(judge.questions, part.kind)
    }


def plain_side(evidence: Evidence, part: Part, judges: Mapping[str, JudgeOnPart]) -> Side:
    weighted = part.weighted()
    population = sum(weighted.sizes.values())
    confidence = look_confidence(part.look)
    human = weighted.rate(confidence) if population else Estimate.undefined("")
    results = {name: on.result() for name, on in judges.items()}
    if human.value is None:
        human = replace(human, note=why_no_rate(evidence, part))
        results = {name: _for_want_of(human, result) for name, result in results.items()}
    exact = human.value is not None and human.low == human.high
    return Side(
        population=population,
        no_response=sum(count.items for count in part.tally.items if not count.responded),
        sampled=len(part.items),
        labelled=sum(item.final.settled != "unlabelled" for item in part.items),
        disputed=sum(item.state == "disputed" for item in part.items),
        human=human,
        confidence=confidence,
        worth=worth_in_random_labels(human, population, confidence=confidence),
        thin=human.n < THIN_BELOW and not exact,
        judges=results,
    )


def whole_side(evidence: Evidence, part: Part) -> Side:
    judges = judges_on(evidence, part)
    raters = rater_agreement(part.weighted(), "failure", evidence.settings)
    side = plain_side(evidence, part, judges)
    side = replace(
        side,
        refused=_refused(evidence, part),
        raters=raters,
        raters_agree_poorly=agree_poorly(raters),
    )
    tolerance = evidence.settings.tolerance
    results = {}
    for name, result in side.judges.items():
        if result.finding == "inconclusive" and result.bias.value is not None:
            more = _labels_to_settle(judges[name], result, tolerance)
            result = replace(result, labels_to_settle=more)
        sentence = judge_sentence(name, result, part.kind, side, tolerance)
        results[name] = replace(
            result,
            sentence=sentence,
            detail=judge_detail(judges[name]),
            tuning=tuning(judges[name]) if judges[name].scores else None,
            confirmation=confirmation(judges[name]),
        )
    ranks, versions = leaderboard(part, judges), version_changes(part, judges)
    return replace(side, judges=results, leaderboard=ranks, versions=versions)


def _refused(evidence: Evidence, part: Part) -> Estimate:
    if not any(item.final.answer.refused for item in part.items):
        return Estimate.undefined("No final label says whether the model refused.")
    return part.weighted().rate(
        look_confidence(part.look),
        lambda item: rubric.is_refusal(item.final.answer.refused, evidence.settings),
    )


def _labels_to_settle(on: JudgeOnPart, result: JudgeResult, tolerance: float) -> int | None:
    labelled = sum(item.state != "waiting" for item in on.given.items)
    population = sum(on.given.sizes.values())
    more = labels_to_settle(
        result.bias, tolerance, labelled=labelled, population=population, look=on.part.look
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

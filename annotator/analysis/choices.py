"""Estimates how often each choice of a question is the answer, and compares judges on that."""

from functools import partial

from annotator.analysis.judges import JudgeOnSlice
from annotator.analysis.weighting import Slice
from annotator.domain import rubric
from annotator.domain.model import NO_ANSWER, Answer, Estimate, answer_with, said_to
from annotator.domain.questions import QuestionText, all_questions
from annotator.report.values import QuestionComparison
from annotator.sampling.evidence import Evidence, SampledItem
from annotator.stats.accuracy import count_matrix, paired_bias
from annotator.stats.agreement import cohen_kappa


def corrected_shares(evidence: Evidence, slice_: Slice) -> dict[str, dict[str, Estimate]]:
    """Return people's share of each choice, for each question that a label answers."""
    weighted, tolerance = slice_.weighted, evidence.settings.tolerance
    return {
        question.name: {
            choice: weighted.quotable_rate(
                slice_.confidence, tolerance, partial(_is_chosen, question.name, choice)
            )
            for choice in question.levels
        }
        for question in all_questions(evidence.settings)
        if _has_shares(question) and any(_candidates(i, question.name) for i in slice_.items)
    }


def compare_by_question(
    evidence: Evidence, slice_: Slice
) -> dict[str, dict[str, QuestionComparison]]:
    """Return each judge against people on each question, even if it has no say on failure."""
    present = {count.judge for count in slice_.counts.verdicts} - evidence.discarded_drafts
    found = {}
    for key, judge in evidence.judges.items():
        if key not in present:
            continue
        on = JudgeOnSlice(evidence, slice_, key)
        if compared := {
            question.name: comparison
            for question in all_questions(evidence.settings)
            if question.name in judge.questions and (comparison := _compare(on, question))
        }:
            found[evidence.judge_names[key]] = compared
    return found


def final_choice(item: SampledItem, question: str) -> str | None:
    """Return the choice in the item's final label, or else that of most of its raters."""
    labels = (label.answer for label in item.labels.values())
    choice: str | None = said_to(question, item.final.answer) or rubric.majority(question, labels)
    return choice


def _has_shares(question: QuestionText) -> bool:
    """Return whether every item has an answer to the question. A refusal has no scales."""
    return question.own or question.name == "refused"


def _candidates(item: SampledItem, question: str) -> set[str]:
    """Return the choice that stands or, if raters are split, each that one of them made."""
    if choice := final_choice(item, question):
        return {choice}
    return {said_to(question, label.answer) for label in item.labels.values()} - {None}


def _is_chosen(question: str, choice: str, item: SampledItem) -> bool | None:
    """Return whether this is the item's answer, or None if that is still open."""
    candidates = _candidates(item, question)
    if len(candidates) == 1:
        return choice in candidates
    # A ruling may yet make a choice that no rater made.
    is_open = not candidates or choice in candidates or item.state == "disputed"
    return None if is_open else False


def _compare(on: JudgeOnSlice, question: QuestionText) -> QuestionComparison | None:
    """Compare the judge with people, on the items on which both have an answer."""
    among = on.given if question.own else on.judged
    rows, people, judge = [], [], []
    for item in among.items:
        theirs, its = question.code(_final(item, question)), question.code(_verdict(on, item))
        if theirs is not None and its is not None:
            rows.append(item)
            people.append(theirs)
            judge.append(its)
    if not rows:
        return None
    if question.name != "refused":
        # These figures speak for the items that have both answers. A refusal has no scales.
        settled = [item for item in among.items if _final(item, question) != NO_ANSWER]
        among = among.narrowed(rows, settled)
    levels = len(question.levels)
    kappa = cohen_kappa(among.design(rows), people, judge, levels, quadratic=question.ordered)
    bias = _bias_by_choice(on, question) if _has_shares(question) else {}
    return QuestionComparison(question.levels, count_matrix(people, judge, levels), kappa, bias)


def _final(item: SampledItem, question: QuestionText) -> Answer:
    if question.own:
        return answer_with({question.name: final_choice(item, question.name)})
    return NO_ANSWER if item.state == "unanswered" else item.final.answer


def _verdict(on: JudgeOnSlice, item: SampledItem) -> Answer:
    return item.verdicts[on.key].answer if on.key in item.verdicts else NO_ANSWER


def _bias_by_choice(on: JudgeOnSlice, question: QuestionText) -> dict[str, Estimate]:
    """Return the judge's share of each choice minus people's, on the items that it answered."""
    if on.given.withheld:
        return dict.fromkeys(question.levels, Estimate.undefined(on.given.withheld))
    rated = [item for item in on.given.items if item.state != "waiting"]
    rows = [item for item in rated if question.code(_verdict(on, item)) is not None]
    design = on.given.narrowed(rows, rated).design(rows)
    return {
        choice: paired_bias(
            design,
            [said_to(question.name, _verdict(on, item)) == choice for item in rows],
            [_is_chosen(question.name, choice, item) for item in rows],
            on.slice_.confidence,
        )
        for choice in question.levels
    }

"""One judge against people on each question that it answers, and against each rater."""

from collections.abc import Callable, Sequence

from annotator import rubric
from annotator.model import NO_ANSWER, REFUSED_ANSWERS, SCALE, Answer, Estimate
from annotator.report.values import AtThreshold, JudgeDetail, QuestionComparison, ScoreComparison
from annotator.stats.accuracy import count_matrix
from annotator.stats.agreement import cohen_kappa, mean_difference, rank_correlation
from annotator.store.answers import SCORE_STEPS
from annotator.workflow.analysis.judges import JudgeOnSlice
from annotator.workflow.analysis.many_raters import Team, has_many_raters
from annotator.workflow.analysis.yardstick import votes_on
from annotator.workflow.evidence import SampledItem

Coding = Callable[[Answer], int | None]


def _scale_code(value: float | None) -> int | None:
    # Raters' scales are averaged. Halves go to the even score, which favours neither end.
    return None if value is None else round(value) - 1


CODINGS: dict[str, Coding] = {
    "refused": lambda answer: REFUSED_ANSWERS.index(answer.refused) if answer.refused else None,
    "specific": lambda answer: _scale_code(answer.specific),
    "convincing": lambda answer: _scale_code(answer.convincing),
}


def judge_detail(on: JudgeOnSlice) -> JudgeDetail:
    questions: dict[str, QuestionComparison] = {
        question: comparison
        for question in CODINGS
        if question in on.judge.questions and (comparison := _compare(on, question))
    }
    return JudgeDetail(_kappa_with_each_rater(on), questions, _scores(on) if on.scores else None)


def _kappa_with_each_rater(on: JudgeOnSlice) -> dict[str, Estimate]:
    items = [item for item in on.judged.items if item.state != "unanswered"]
    votes = [
        {rater: int(fails) for rater, fails in votes_on(item, on.evidence.settings).items()}
        for item in items
    ]
    if any(votes) and has_many_raters(on.slice_.items):
        team = Team(on.judged.design(items), votes, 2, is_scale=False)
        return team.kappas_with([*map(int, on.flags(items))])
    kappas = {}
    for rater in sorted({rater for each in votes for rater in each}):
        rows = [item for item, each in zip(items, votes, strict=True) if rater in each]
        theirs = [each[rater] for each in votes if rater in each]
        kappas[rater] = cohen_kappa(on.judged.design(rows), [*map(int, on.flags(rows))], theirs, 2)
    return kappas


def _answered_by_both(
    on: JudgeOnSlice, read: Callable[[Answer], float | None]
) -> tuple[list[SampledItem], list[float], list[float]]:
    rows, people, judge = [], [], []
    for item in on.judged.items:
        theirs, its = read(item.final.answer), read(item.verdicts[on.key].answer)
        if theirs is not None and its is not None and item.state != "unanswered":
            rows.append(item)
            people.append(theirs)
            judge.append(its)
    return rows, people, judge


def _compare(on: JudgeOnSlice, question: str) -> QuestionComparison | None:
    rows, *answers = _answered_by_both(on, CODINGS[question])
    if not rows:
        return None
    people, judge = ([int(code) for code in codes] for codes in answers)
    is_scale = question != "refused"
    levels: Sequence[str] = [str(level) for level in SCALE] if is_scale else REFUSED_ANSWERS
    # A refusal has no scales, so those figures speak for the items that neither calls refused.
    settled = [item for item in on.judged.items if item.final.answer != NO_ANSWER]
    design = (on.judged.narrowed(rows, settled) if is_scale else on.judged).design(rows)
    kappa = cohen_kappa(design, people, judge, len(levels), quadratic=is_scale)
    return QuestionComparison(levels, count_matrix(people, judge, len(levels)), kappa)


def _scores(on: JudgeOnSlice) -> ScoreComparison:
    rows, people, judge = _answered_by_both(on, rubric.score)
    # Labels without scales give a score to refusals alone, which says nothing of the judge.
    has_scales = any(item.final.answer.specific is not None for item in rows)
    lacking = Estimate.undefined("No final label has specific and convincing scores.")

    def at_threshold(step: int) -> AtThreshold:
        def reaches(item: SampledItem) -> bool | None:
            score = rubric.score(item.final.answer)
            return None if score is None else score >= step / SCORE_STEPS

        rate = on.share(lambda c: None if c.score_step is None else c.score_step >= step)
        human = on.given.rate(on.slice_.confidence, reaches) if has_scales else lacking
        return AtThreshold(step / SCORE_STEPS, rate, human)

    thresholds = [at_threshold(step) for step in range(1, SCORE_STEPS + 1)]
    if not has_scales:
        return ScoreComparison(lacking, lacking, thresholds)
    design = on.judged.design(rows)
    errors = [its - theirs for its, theirs in zip(judge, people, strict=True)]
    return ScoreComparison(
        mean_difference(design, errors, 1), rank_correlation(design, judge, people), thresholds
    )

"""Agreement between raters, from their own labels and never from rulings."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from statistics import fmean

from annotator import rubric
from annotator.model import REFUSED_ANSWERS, SCALE, Answer, Estimate, Kind, OwnQuestion
from annotator.report.values import Agreement, Pair
from annotator.settings import Settings
from annotator.stats import agreement as stats
from annotator.stats.design import Design
from annotator.stats.findings import agree_poorly
from annotator.workflow.analysis.many_raters import Team, has_many_raters
from annotator.workflow.analysis.questions import CODINGS
from annotator.workflow.analysis.weighting import Weighted
from annotator.workflow.evidence import SampledItem

RATER_QUESTIONS = ("refused", "failure", "specific", "convincing")
_NOBODY = Estimate.undefined("No sampled item has this answer from two raters.")

CodedItem = tuple[SampledItem, Mapping[str, int]]
DesignOf = Callable[[Sequence[SampledItem]], Design]


def rater_agreement(weighted: Weighted, question: str, settings: Settings) -> Agreement:
    is_scale = question in ("specific", "convincing")
    levels = len(SCALE) if is_scale else len(REFUSED_ANSWERS) if question == "refused" else 2
    rows = _coded(weighted.items, question, settings)
    return _agreement(weighted, rows, levels, is_scale, partial(_level, question, settings))


def own_agreement(weighted: Weighted, question: OwnQuestion) -> Agreement:
    """Its choices have no order, so nobody leans."""
    rows: list[CodedItem] = []
    for item in weighted.items:
        codes = {
            rater: question.choices.index(answers[question.name])
            for rater, answers in item.independent_own.items()
            if question.name in answers
        }
        rows += [(item, codes)] if len(codes) > 1 else []
    return _agreement(weighted, rows, len(question.choices), is_scale=False, level=None)


def _agreement(
    weighted: Weighted,
    rows: Sequence[CodedItem],
    levels: int,
    is_scale: bool,
    level: Callable[[int], int] | None,
) -> Agreement:
    if not rows:
        return Agreement([], _NOBODY, _NOBODY, {})
    answered, span = _answered(weighted, rows), levels - 1 if is_scale else 1
    design, counts = answered.design(answered.items), _counts(rows, levels)
    fleiss = stats.fleiss_kappa(design, counts)
    alpha = stats.krippendorff_alpha(design, counts, ordinal=is_scale)
    if has_many_raters(weighted.items):
        team = Team(design, [codes for _, codes in rows], levels, is_scale)
        leans = team.leans(level, span) if level else {}
        return Agreement(team.pairs(), fleiss, alpha, leans, team.against_rest())
    leans = _leans(rows, answered.design, level, span) if level else {}
    return Agreement(_pairs(rows, answered.design, levels, is_scale), fleiss, alpha, leans)


def alpha_on_failure(weighted: Weighted, settings: Settings) -> tuple[Estimate, bool]:
    """Alpha, and whether the raters agree poorly: as the report has them, for less work."""
    rows = _coded(weighted.items, "failure", settings)
    if not rows:
        return _NOBODY, False
    answered = _answered(weighted, rows)
    design = answered.design(answered.items)
    alpha = stats.krippendorff_alpha(design, _counts(rows, 2))
    if has_many_raters(weighted.items):
        team = Team(design, [codes for _, codes in rows], 2, is_scale=False)
        shares = [pair.agreement for pair in team.pairs()]
    else:
        shares = [stats.share_agreeing(*both) for _, both in _shared(rows, answered.design)]
    return alpha, agree_poorly(alpha, shares)


def _coded(items: Sequence[SampledItem], question: str, settings: Settings) -> list[CodedItem]:
    def code(answer: Answer, kind: Kind) -> int | None:
        if question != "failure":
            return CODINGS[question](answer)
        fails = rubric.label_fails(answer, kind, settings)
        return None if fails is None else int(fails)

    rows: list[CodedItem] = []
    for item in items:
        codes = {
            rater: coded
            for rater, answer in item.independent.items()
            if (coded := code(answer, item.drawn.kind)) is not None
        }
        if len(codes) > 1 and not (question == "failure" and item.state == "unanswered"):
            rows.append((item, codes))
    return rows


def _answered(weighted: Weighted, rows: Sequence[CodedItem]) -> Weighted:
    """A refusal has no scales, so each figure speaks for the items that its question applies to."""
    among = [item for item in weighted.items if len(item.independent) > 1]
    return weighted.narrowed([item for item, _ in rows], among)


def _counts(rows: Sequence[CodedItem], levels: int) -> list[list[int]]:
    return [[[*codes.values()].count(level) for level in range(levels)] for _, codes in rows]


def _shared(
    rows: Sequence[CodedItem], design_of: DesignOf
) -> Iterator[tuple[tuple[str, str], tuple[Design, list[int], list[int]]]]:
    """Each pair of raters, with the design of the items that both answered, and their answers."""
    shared: dict[tuple[str, str], list[CodedItem]] = defaultdict(list)
    for row in rows:
        for pair in combinations(sorted(row[1]), 2):
            shared[pair].append(row)
    for raters, both in sorted(shared.items()):
        a, b = ([codes[rater] for _, codes in both] for rater in raters)
        yield raters, (design_of([item for item, _ in both]), a, b)


def _pairs(
    rows: Sequence[CodedItem], design_of: DesignOf, levels: int, is_scale: bool
) -> list[Pair]:
    return [
        Pair(
            raters,
            design.rows,
            kappa=stats.cohen_kappa(design, a, b, levels, quadratic=is_scale),
            agreement=stats.raw_agreement(design, a, b),
            ac1=stats.gwet_ac1(design, a, b, levels),
        )
        for raters, (design, a, b) in _shared(rows, design_of)
    ]


def _level(question: str, settings: Settings, code: int) -> int:
    """An answer as it counts toward a lean."""
    if question == "refused":
        return int(bool(rubric.is_refusal(REFUSED_ANSWERS[code], settings)))
    return code


def _leans(
    rows: Sequence[CodedItem], design_of: DesignOf, level: Callable[[int], int], span: int
) -> dict[str, Estimate]:
    """How far each rater's answers lie above the others' on the same items."""
    leans = {}
    for rater in sorted({rater for _, codes in rows for rater in codes}):
        theirs = [(item, codes) for item, codes in rows if rater in codes]
        gaps = [
            level(codes[rater]) - fmean(level(c) for other, c in codes.items() if other != rater)
            for _, codes in theirs
        ]
        leans[rater] = stats.mean_difference(design_of([item for item, _ in theirs]), gaps, span)
    return leans

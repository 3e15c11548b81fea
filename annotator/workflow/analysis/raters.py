"""Agreement between raters, from their own labels and never from rulings."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from statistics import fmean

from annotator import rubric
from annotator.model import REFUSED_ANSWERS, SCALE, Answer, Estimate, Kind
from annotator.report.values import Agreement, Pair
from annotator.settings import Settings
from annotator.stats import agreement as stats
from annotator.stats.design import Design
from annotator.workflow.analysis.questions import CODINGS
from annotator.workflow.analysis.weighting import Weighted
from annotator.workflow.evidence import SampledItem

RATER_QUESTIONS = ("refused", "failure", "specific", "convincing")

CodedItem = tuple[SampledItem, Mapping[str, int]]
DesignOf = Callable[[Sequence[SampledItem]], Design]


def rater_agreement(weighted: Weighted, question: str, settings: Settings) -> Agreement:
    rows = _coded(weighted.items, question, settings)
    if not rows:
        nobody = Estimate.undefined("No sampled item has this answer from two raters.")
        return Agreement([], nobody, nobody, {})
    is_scale = question in ("specific", "convincing")
    levels = len(SCALE) if is_scale else len(REFUSED_ANSWERS) if question == "refused" else 2
    # A refusal has no scales, so each figure speaks for the items that its question applies to.
    answered = [item for item, _ in rows]
    weighted = weighted.narrowed(answered, [i for i in weighted.items if len(i.independent) > 1])
    design = weighted.design(answered)
    counts = [[[*codes.values()].count(level) for level in range(levels)] for _, codes in rows]
    return Agreement(
        pairs=_pairs(rows, weighted.design, levels, is_scale),
        fleiss=stats.fleiss_kappa(design, counts),
        alpha=stats.krippendorff_alpha(design, counts, ordinal=is_scale),
        lean=_leans(rows, weighted.design, question, settings),
    )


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


def _pairs(
    rows: Sequence[CodedItem], design_of: DesignOf, levels: int, is_scale: bool
) -> list[Pair]:
    shared: dict[tuple[str, str], list[CodedItem]] = defaultdict(list)
    for row in rows:
        for pair in combinations(sorted(row[1]), 2):
            shared[pair].append(row)
    pairs = []
    for raters, both in sorted(shared.items()):
        design = design_of([item for item, _ in both])
        a, b = ([codes[rater] for _, codes in both] for rater in raters)
        pairs.append(
            Pair(
                raters,
                len(both),
                kappa=stats.cohen_kappa(design, a, b, levels, quadratic=is_scale),
                agreement=stats.raw_agreement(design, a, b),
                ac1=stats.gwet_ac1(design, a, b, levels),
            )
        )
    return pairs


def _leans(
    rows: Sequence[CodedItem], design_of: DesignOf, question: str, settings: Settings
) -> dict[str, Estimate]:
    """How far each rater's answers lie above the others' on the same items."""

    def level(code: int) -> int:
        refusal = question == "refused" and rubric.is_refusal(REFUSED_ANSWERS[code], settings)
        return int(bool(refusal)) if question == "refused" else code

    span = 1 if question in ("refused", "failure") else len(SCALE) - 1
    leans = {}
    for rater in sorted({rater for _, codes in rows for rater in codes}):
        theirs = [(item, codes) for item, codes in rows if rater in codes]
        gaps = [
            level(codes[rater]) - fmean(level(c) for other, c in codes.items() if other != rater)
            for _, codes in theirs
        ]
        leans[rater] = stats.mean_difference(design_of([item for item, _ in theirs]), gaps, span)
    return leans

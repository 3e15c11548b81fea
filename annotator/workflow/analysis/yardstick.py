"""A judge beside single raters. A final label is a consensus, and so easier to agree with."""

from collections.abc import Sequence

from annotator import rubric
from annotator.model import Estimate
from annotator.settings import Settings
from annotator.stats import stand_in
from annotator.stats.stand_in import AltTest
from annotator.workflow.analysis.judges import JudgeOnSlice
from annotator.workflow.analysis.weighting import Weighted
from annotator.workflow.evidence import SampledItem


def votes_on(item: SampledItem, settings: Settings) -> dict[str, bool]:
    """By rater, whether the item fails, as they said before they conferred."""
    return {
        rater: fails
        for rater, answer in item.independent.items()
        if item.state != "unanswered"
        and (fails := rubric.label_fails(answer, item.drawn.kind, settings)) is not None
    }


def with_a_rater(among: Weighted, settings: Settings, judge: JudgeOnSlice | None) -> Estimate:
    """The kappa of a judge, or of another rater, on the same items and by the same formula."""
    rows, votes = _with_panels(among.items, settings, 2)
    flags = judge.flags(rows) if judge else None
    return stand_in.kappa_with_a_rater(among.design(rows), votes, flags)


def alt_test(on: JudgeOnSlice) -> AltTest | None:
    items = on.unfitted(on.judged.items) if on.unseen else on.judged.items
    rows, votes = _with_panels(items, on.evidence.settings, 3)
    if len(rows) < stand_in.FEWEST_ITEMS or on.slice_.withheld:
        return None
    design = on.judged.design(rows)
    # A stratum with no such item could hold every one of the judge's mistakes.
    unreached = sum(size for size, n in zip(design.sizes, design.labelled, strict=True) if not n)
    if unreached > stand_in.EPSILON / 2 * sum(design.sizes):
        return None
    return stand_in.alt_test(design.weights, on.flags(rows), votes)


def _with_panels(
    items: Sequence[SampledItem], settings: Settings, raters: int
) -> tuple[list[SampledItem], list[dict[str, bool]]]:
    found = [(item, votes) for item in items if len(votes := votes_on(item, settings)) >= raters]
    return [item for item, _ in found], [votes for _, votes in found]

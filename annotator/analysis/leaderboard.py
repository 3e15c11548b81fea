"""Ranks judges against one another, on the same items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import comb

from annotator.analysis.judges import JudgeOnSlice, with_a_rater
from annotator.analysis.weighting import THIN_BELOW, Slice
from annotator.domain.model import Estimate
from annotator.report.later import Deferring, later
from annotator.report.values import ItemName, Rank, VersionChange
from annotator.sampling.evidence import Evidence, SampledItem
from annotator.stats.ranking import kappa_gap

_FAMILY_ALPHA = 0.05
_MOST_UNREACHED = 0.1


@dataclass(frozen=True)
class Leaderboard(Deferring):
    ranks: list[Rank]
    between_raters: Estimate | None


def leaderboard(
    evidence: Evidence, slice_: Slice, judges: Mapping[str, JudgeOnSlice]
) -> Leaderboard:
    """Rank the judges by kappa, on labels that none of them can have been fitted to.

    A judge with too few such labels would leave too few for the others, so it comes last instead.
    """
    untestable = {name for name, on in judges.items() if _is_untestable(on)}
    ranked = {name: on for name, on in judges.items() if _has_enough(on, name in untestable)}
    fitted = {key for name, on in ranked.items() if name not in untestable for key in on.fitted}
    begun = [i for i in slice_.items if i.state != "waiting" and i.drawn.key not in fitted]
    shared = [i for i in begun if all(i.flags.get(on.key) is not None for on in ranked.values())]
    rows = [item for item in shared if item.fails is not None]
    if len(ranked) < 2 or not rows or slice_.withheld:
        return Leaderboard([], None)
    among = slice_.weighted.narrowed(shared, begun)
    design = among.design(rows)
    human = [bool(item.fails) for item in rows]
    flags = {name: on.flags(rows) for name, on in ranked.items()}
    found = {name: on.accuracy(among) for name, on in ranked.items()}
    kappas = {name: each.kappa.value for name, each in found.items()}
    order = sorted(found, key=lambda n: (n in untestable, kappas[n] is None, -(kappas[n] or 0)))
    # The best was picked out of all the pairs, so the risk of a false finding is shared among them.
    confidence = 1 - _FAMILY_ALPHA / comb(len(order), 2)
    ranks = []
    for name in order:
        gap = None
        if name != order[0]:
            best = flags[order[0]]
            gap = kappa_gap(design.weights, best, flags[name], human, confidence=confidence)
        behind = gap is not None and gap.low is not None and gap.low > 0
        kappa, sensitivity, specificity, _ = found[name]
        single = later(partial(with_a_rater, among, evidence.settings, ranked[name]))
        ranks.append(
            Rank(name, kappa, sensitivity, specificity, gap, behind, single, name in untestable)
        )
    return Leaderboard(ranks, later(lambda: with_a_rater(among, evidence.settings, None)))


def _is_untestable(on: JudgeOnSlice) -> bool:
    """Return whether the labels that the judge never saw are too few, or miss too many strata."""
    tested = {item.drawn.stratum for item in on.unfitted(on.judged.items) if item.fails is not None}
    spent = {item.drawn.stratum for item in on.judged.items if item.drawn.key in on.fitted}
    sizes = on.judged.sizes
    unreached = sum(sizes[stratum] for stratum in spent - tested)
    return bool(on.fitted) and (
        on.unseen < THIN_BELOW or unreached > _MOST_UNREACHED * sum(sizes.values())
    )


def _has_enough(on: JudgeOnSlice, is_untestable: bool) -> bool:
    """Return whether the judge has verdicts on most items. Otherwise it would shrink every test."""
    items = on.slice_.items if is_untestable else on.unfitted(on.slice_.items)
    settled = [item for item in items if item.fails is not None]
    has_verdicts = [item.flags.get(on.key) is not None for item in settled]
    is_draft = {i.split for i in on.slice_.items if on.key in i.flags} == {"tuning"}
    return 2 * sum(has_verdicts) > len(settled) and not is_draft


def version_changes(slice_: Slice, judges: Mapping[str, JudgeOnSlice]) -> list[VersionChange]:
    """Return the items that each version of a judge fixed and broke, against the one before."""
    by_name = sorted(judges, key=lambda name: (judges[name].judge.name, judges[name].key))
    settled = [item for item in slice_.items if item.is_open_to_tuning]
    return [
        VersionChange(
            old,
            new,
            fixed=_right_only_under(settled, judges[new].key, judges[old].key),
            broken=_right_only_under(settled, judges[old].key, judges[new].key),
        )
        for old, new in pairwise(by_name)
        if judges[old].judge.name == judges[new].judge.name
    ]


def _right_only_under(items: Sequence[SampledItem], right: int, wrong: int) -> list[ItemName]:
    return [
        ItemName(item.drawn.run, item.drawn.id)
        for item in sorted(items, key=lambda item: item.drawn.key)
        if (item.flags.get(right), item.flags.get(wrong)) == (item.fails, not item.fails)
    ]

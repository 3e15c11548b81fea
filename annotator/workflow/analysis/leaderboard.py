"""Judges against one another, on the same items."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import comb

from annotator.report.values import ItemName, Rank, VersionChange
from annotator.stats.ranking import kappa_gap
from annotator.workflow.analysis.judges import JudgeOnSlice
from annotator.workflow.analysis.weighting import Slice
from annotator.workflow.evidence import SampledItem

_FAMILY_ALPHA = 0.05


def leaderboard(slice_: Slice, judges: Mapping[str, JudgeOnSlice]) -> list[Rank]:
    """Best kappa first. A judge that misses half the items would shrink everyone's share."""
    settled = [item for item in slice_.items if item.fails is not None]
    ranked = {
        name: on
        for name, on in judges.items()
        if 2 * sum(item.flags.get(on.key) is not None for item in settled) > len(settled)
    }
    begun = [item for item in slice_.items if item.state != "waiting"]
    shared = [i for i in begun if all(i.flags.get(on.key) is not None for on in ranked.values())]
    rows = [item for item in shared if item.fails is not None]
    if len(ranked) < 2 or not rows or slice_.withheld:
        return []
    among = slice_.weighted().narrowed(shared, begun)
    design = among.design(rows)
    human = [bool(item.fails) for item in rows]
    flags = {name: on.flags(rows) for name, on in ranked.items()}
    found = {name: on.accuracy(among) for name, on in ranked.items()}
    order = sorted(
        found, key=lambda n: (found[n].kappa.value is None, -(found[n].kappa.value or 0))
    )
    # The best was picked out of all the pairs, so all of them are paid for.
    confidence = 1 - _FAMILY_ALPHA / comb(len(order), 2)
    ranks = []
    for name in order:
        gap = None
        if name != order[0]:
            best = flags[order[0]]
            gap = kappa_gap(design.weights, best, flags[name], human, confidence=confidence)
        behind = gap is not None and gap.low is not None and gap.low > 0
        each = found[name]
        ranks.append(Rank(name, each.kappa, each.sensitivity, each.specificity, gap, behind))
    return ranks


def version_changes(slice_: Slice, judges: Mapping[str, JudgeOnSlice]) -> list[VersionChange]:
    """From each version of a judge to its next: the items that it fixed, and those it broke."""
    by_name = sorted(judges, key=lambda name: (judges[name].judge.name, judges[name].key))
    settled = [item for item in slice_.items if item.fails is not None]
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

"""Measures the change between two runs on the items that differ. Identical items are no change."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from annotator.analysis.weighting import Slice, Weighted
from annotator.domain.model import Estimate, Kind
from annotator.domain.notices import Notice
from annotator.report.phrasing import counted, draw_action
from annotator.stats.gates import Progress
from annotator.stats.pairing import draw_correlation
from annotator.stats.rates import change_in_part
from annotator.store.prompts import Identical

Rescaling = Callable[[Estimate], Estimate]
# People may slip on a few identical items. If they differ on more, they saw more than the text.
_MOST_SLIPS, _MOST_CONTRADICTED = 2, 0.05
_FIRST_DRAW = 50  # Of one kind.


@dataclass(frozen=True)
class DifferingItems:
    """The items of one run that the other run has no identical item for."""

    slice_: Slice
    identical: Identical

    @cached_property
    def weighted(self) -> Weighted:
        whole, pairs = self.slice_.weighted, self.identical.pairs
        return replace(
            whole,
            sizes={at: n - self.identical.sizes.get(at, 0) for at, n in whole.sizes.items()},
            items=[item for item in whole.items if item.drawn.key not in pairs],
            early=[item for item in whole.early if item.drawn.key not in pairs],
        )

    @property
    def size(self) -> int:
        return self.slice_.population - self.identical.size

    @property
    def sampled(self) -> int:
        return sum(item.drawn.key not in self.identical.pairs for item in self.slice_.sampled)

    @property
    def unsettled(self) -> int:
        pairs = self.identical.pairs
        return sum(i.is_open and i.drawn.key not in pairs for i in self.slice_.sampled)

    def progress(self, confidence: float) -> Progress:
        rate = self.weighted.rate(confidence)
        return Progress(self.sampled, self.size, (rate.high or 0) - (rate.low or 0))

    @property
    def outcomes_of_pairs(self) -> dict[str, bool]:
        """Whether people found a failure, on each of its identical items that is settled."""
        pairs = self.identical.pairs
        settled = (i for i in self.slice_.sampled if i.fails is not None and i.drawn.key in pairs)
        return {pairs[item.drawn.key]: bool(item.fails) for item in settled}


def contradicted(before: DifferingItems, after: DifferingItems) -> int:
    """Count the identical items that people labelled differently, if too many did to be slips."""
    old, new = before.outcomes_of_pairs, after.outcomes_of_pairs
    both = old.keys() & new.keys()
    count = sum(old[pair] != new[pair] for pair in both)
    # Two exact rates must not be shown beside a change that is not their difference.
    if all(len(each.slice_.sampled) == each.slice_.population for each in (before, after)):
        return count
    return count if count > max(_MOST_SLIPS, _MOST_CONTRADICTED * len(both)) else 0


def change_where_they_differ(
    parts: Sequence[DifferingItems], confidence: float, rescaled: Sequence[Rescaling] = ()
) -> Estimate:
    """Return the change from the first run to the second.

    `rescaled` has a linear function to apply to each run's rate first.
    """
    old, new = (part.weighted.rate(confidence) for part in parts)
    correlation = 0.0
    if old.value is not None and new.value is not None:
        rows = [part.weighted.rows() for part in parts]
        correlation = draw_correlation(rows[0], rows[1], (old, new), confidence)
    # What each run's rate would be if none of its items failed, and what each failure adds.
    floors, steps = [0.0, 0.0], [1 / part.slice_.population for part in parts]
    for at, rescale in enumerate(rescaled):
        floors[at], top = (rescale(Estimate(x, x, x, 0, "")).value or 0 for x in (0.0, 1.0))
        steps[at] *= top - floors[at]
    shared = parts[0].identical.size
    return change_in_part(
        (old, steps[0] * parts[0].size),
        (new, steps[1] * parts[1].size),
        (_rate_of_identical(parts, confidence), (steps[1] - steps[0]) * shared),
        floors[1] - floors[0],
        correlation,
    )


def _rate_of_identical(parts: Sequence[DifferingItems], confidence: float) -> Estimate:
    """Return the rate on the identical items, from the run that has more of them labelled."""
    part = max(parts, key=lambda each: len(each.outcomes_of_pairs))
    whole, pairs = part.slice_.weighted, part.identical.pairs
    items = [item for item in whole.items if item.drawn.key in pairs]
    return replace(whole, sizes=part.identical.sizes, items=items, early=()).rate(confidence)


def label_what_differs(
    runs: Sequence[str], against: Sequence[str], size: int, kind: Kind
) -> Notice:
    """Advise a draw from the items of `runs` that differ from those of the runs `against`."""
    return Notice(
        "label_what_differs",
        "Only the responses that differ need labels. About {items} would likely be enough. "
        "To draw them, use {fix}.",
        items=counted(size, f"more {kind} item"),
        fix=draw_action(runs, size, kind, differs_from=against),
    )


def first_draws(parts: Mapping[str, DifferingItems], kind: Kind) -> Iterator[Notice]:
    """Yield a draw for each of two runs that has differing items, and none in its sample."""
    for (run, part), other in zip(parts.items(), reversed([*parts]), strict=True):
        if part.size and not part.sampled:
            yield label_what_differs([run], [other], min(part.size, _FIRST_DRAW), kind)

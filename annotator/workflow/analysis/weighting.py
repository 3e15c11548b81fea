"""A slice of the study, with the sizes that weight its sampled items."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from annotator.model import Estimate, Kind
from annotator.stats.design import Design
from annotator.stats.findings import confidence_after
from annotator.stats.rates import rate_with_unsettled
from annotator.store.counts import ItemCount, SliceCounts, VerdictCount
from annotator.workflow.evidence import Evidence, SampledItem


@dataclass(frozen=True)
class Weighted:
    """Sampled items, and the number of items in each stratum that they stand for."""

    sizes: Mapping[int, int]
    items: Sequence[SampledItem]

    def design(self, rows: Iterable[SampledItem]) -> Design:
        """The design of those of the items that a figure can use."""
        index = {stratum: at for at, stratum in enumerate(self.sizes)}
        return Design(list(self.sizes.values()), [index[row.drawn.stratum] for row in rows])

    def narrowed(self, rows: Sequence[SampledItem], among: Sequence[SampledItem]) -> "Weighted":
        """The items like `rows`, whose number in each stratum is estimated from `among`."""
        kept = Counter(row.drawn.stratum for row in rows)
        seen = Counter(item.drawn.stratum for item in among)
        sizes = {
            stratum: round(size * kept[stratum] / seen[stratum]) if seen[stratum] else size
            for stratum, size in self.sizes.items()
        }
        return Weighted(sizes, rows)

    def rate(
        self, confidence: float, outcome: Callable[[SampledItem], bool | None] = lambda i: i.fails
    ) -> Estimate:
        counts: Counter[tuple[int, bool | None]] = Counter(
            (item.drawn.stratum, outcome(item)) for item in self.items if item.state != "waiting"
        )
        return rate_with_unsettled(
            list(self.sizes.values()),
            [counts[stratum, True] + counts[stratum, False] for stratum in self.sizes],
            [counts[stratum, True] for stratum in self.sizes],
            [counts[stratum, None] for stratum in self.sizes],
            confidence=confidence,
        )


@dataclass(frozen=True)
class Slice:
    """The items of one kind, or of one slice of it."""

    kind: Kind
    top_ups: int  # Those that came after labels.
    items: Sequence[SampledItem]
    counts: SliceCounts
    sample_only: frozenset[int]  # Judges whose verdicts stand for the rest, as labels do.

    @classmethod
    def whole(cls, kind: Kind, top_ups: int, evidence: Evidence, counts: SliceCounts) -> "Slice":
        slice_ = cls(kind, top_ups, evidence.of_kind(kind), counts, frozenset())
        return replace(
            slice_, sample_only=frozenset(filter(slice_._only_on_sample, evidence.judges))
        )

    @property
    def confidence(self) -> float:
        return confidence_after(self.top_ups)

    def _only_on_sample(self, judge: int) -> bool:
        """However its verdicts got here: taken for a whole population, they would look exact."""
        given = sizes_of(count for count in self.counts.verdicts if count.judge == judge)
        drawn = Counter(item.drawn.stratum for item in self.items)
        sizes = self.weighted().sizes
        on_sample = sum(judge in item.flags for item in self.items)
        return on_sample == sum(given.values()) and any(drawn[at] < sizes[at] for at in given)

    def weighted(self) -> Weighted:
        responded = (count for count in self.counts.items if count.responded)
        return Weighted(sizes_of(responded), self.items)

    def sliced(self, column: int) -> dict[str, "Slice"]:
        items = defaultdict(list)
        for item in self.items:
            items[item.drawn.values[column]].append(item)
        return {
            value: replace(self, items=items[value], counts=counts)
            for value, counts in self.counts.slices[column].items()
        }


def sizes_of(counts: Iterable[ItemCount | VerdictCount]) -> dict[int, int]:
    sizes: Counter[int] = Counter()
    for count in counts:
        sizes[count.stratum] += count.items
    return dict(sorted(sizes.items()))

"""Cuts a study into slices, each with the sizes that weight its sampled items."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil

from sqlite_utils import Database

from annotator.analysis.received import sent_as_fitted
from annotator.domain.model import KINDS, Estimate, Kind, Timing
from annotator.domain.values import listed
from annotator.sampling.evidence import DEFAULT_COLUMNS, Evidence, SampledItem
from annotator.sampling.tasks import slips_in_first_draw
from annotator.stats.design import Design
from annotator.stats.findings import ROUNDING, confidence_after
from annotator.stats.new_prompts import Prompts
from annotator.stats.notes import RANGE_ONLY
from annotator.stats.pairing import DrawnRows, pooling_effect, stretched
from annotator.stats.rates import rate_with_unsettled
from annotator.stats.top_ups import count_top_ups, unfinished_top_ups
from annotator.store.counts import (
    NO_STRATUM,
    ItemCount,
    SliceCounts,
    VerdictCount,
    count_population,
)
from annotator.store.prompts import Cluster
from annotator.store.sample import load_timings

RUN = DEFAULT_COLUMNS.index("run")
THIN_BELOW = 10  # A slice with fewer settled items says little.
_FEW = 0.05  # The share of a sample that may be passed over without biasing the rest.
_UNCOUNTED = "The validated set does not say how many of the sender's items are in this slice."

TimedItems = Sequence[tuple[SampledItem, Timing]]
OutcomeOf = Callable[[SampledItem], bool | None]


def _fails(item: SampledItem) -> bool | None:
    return item.fails


@dataclass(frozen=True)
class Weighted:
    """Sampled items, and the number of items in each stratum that they stand for."""

    sizes: Mapping[int, int]
    items: Sequence[SampledItem]
    withheld: str | None = None  # Why they give no rate, though they may have labels.
    # The settled items of an unfinished top-up. They move a rate's value, but not its interval.
    early: Sequence[SampledItem] = ()
    # For the strata of confirmed stock refusals, an item that is like every one of theirs.
    known: Mapping[int, SampledItem] = field(default_factory=dict)
    # The strata whose other items can be like nothing but their rows, for the figure in hand.
    certain: Collection[int] = ()

    def design(self, rows: Iterable[SampledItem]) -> Design:
        """Return the design of `rows`, which are those of the items that a figure can use."""
        return self._design(rows, self._effect)

    def narrowed(self, rows: Sequence[SampledItem], among: Sequence[SampledItem]) -> "Weighted":
        """Narrow this to the items like `rows`. Their share of `among` estimates their number."""
        kept = Counter(row.drawn.stratum for row in rows)
        seen = Counter(item.drawn.stratum for item in among)
        sizes = {
            stratum: round(size * kept[stratum] / seen[stratum]) if seen[stratum] else size
            for stratum, size in self.sizes.items()
        }
        return replace(self, sizes=sizes, items=rows, early=())

    def rate(self, confidence: float, outcome: OutcomeOf = _fails) -> Estimate:
        """Return the weighted rate. Its interval covers either answer on the unsettled items."""
        if self.withheld:
            return Estimate.undefined(self.withheld)
        counts = Counter(self._outcomes) if outcome is _fails else self._count(outcome)
        rows = sum(n for (_, said), n in counts.items() if said is not None)
        for stratum in self.sizes.keys() & self.known.keys():
            if (said := outcome(self.known[stratum])) is not None:
                counts[stratum, said] = self.sizes[stratum]
                counts[stratum, not said] = counts[stratum, None] = 0
        rate = rate_with_unsettled(
            list(self.sizes.values()),
            [counts[stratum, True] + counts[stratum, False] for stratum in self.sizes],
            [counts[stratum, True] for stratum in self.sizes],
            [counts[stratum, None] for stratum in self.sizes],
            confidence=confidence,
        )
        rate = replace(rate, n=min(rate.n, rows))
        rate = stretched(rate, self._effect if outcome is _fails else self._effect_on(outcome))
        if not self.early or rate.low is None or rate.high is None:
            return rate
        together = replace(self, items=[*self.items, *self.early], early=())
        value = together.rate(confidence, outcome).value
        return replace(rate, value=min(max(value or 0, rate.low), rate.high))

    def quotable_rate(
        self, confidence: float, tolerance: float, outcome: OutcomeOf = _fails
    ) -> Estimate:
        """Return the rate, marked as a range if unknown items could move it past `tolerance`.

        Those are the unsettled items, and the items that no draw could have taken.
        """
        rate = self.rate(confidence, outcome)
        rated = [item for item in self.items if item.state != "waiting"]
        strata = [item.drawn.stratum for item in rated if outcome(item) is None]
        if rate.value is None:
            return rate
        drawn = Counter(item.drawn.stratum for item in rated)
        unknown = self.sizes.get(NO_STRATUM, 0) + sum(self.sizes[at] / drawn[at] for at in strata)
        is_range = unknown > (tolerance + ROUNDING) * sum(self.sizes.values())
        return replace(rate, method=RANGE_ONLY) if is_range else rate

    def rows(self, outcome: OutcomeOf = _fails) -> DrawnRows:
        """Return the items with a known outcome, as the statistics of paired runs take them."""
        known = [i for i in self.items if i.state != "waiting" and outcome(i) is not None]
        lots = [item.drawn.lot for item in known]
        return DrawnRows(self._design(known), [bool(outcome(item)) for item in known], lots)

    def prompts(self, clusters: Mapping[int, Cluster]) -> Prompts:
        """Return the settled items, as the statistics of new prompts take them."""
        settled = [item for item in self.items if item.fails is not None]
        own = [clusters[item.drawn.key] for item in settled]
        is_pool = len({item.drawn.run for item in self.items}) > 1
        return Prompts(
            sum(self.sizes.values()),
            self._design(settled).weights,
            [bool(item.fails) for item in settled],
            [cluster.name for cluster in own],
            [cluster.in_all if is_pool else cluster.in_run for cluster in own],
        )

    def _design(self, rows: Iterable[SampledItem], effect: float = 1) -> Design:
        index = {stratum: at for at, stratum in enumerate(self.sizes)}
        cells = [index[row.drawn.stratum] for row in rows]
        certain = {index[stratum] for stratum in self.certain if stratum in index}
        return Design(list(self.sizes.values()), cells, effect, certain)

    @cached_property
    def _outcomes(self) -> Counter[tuple[int, bool | None]]:
        return self._count(_fails)

    def _count(self, outcome: OutcomeOf) -> Counter[tuple[int, bool | None]]:
        return Counter((i.drawn.stratum, outcome(i)) for i in self.items if i.state != "waiting")

    @cached_property
    def _effect(self) -> float:
        return self._effect_on(_fails)

    def _effect_on(self, outcome: OutcomeOf) -> float:
        """Return how much the variance grows because runs were drawn on the same prompts."""
        has_twins = len({item.drawn.lot for item in self.items}) < len(self.items)
        return pooling_effect(self.rows(outcome)) if has_twins else 1


@dataclass(frozen=True)
class Slice:
    """The items of one kind, or of one slice of it."""

    kind: Kind
    timings: Sequence[Timing]  # One for each sampled item of the whole that it is, or is cut from.
    items: Sequence[SampledItem]
    counts: SliceCounts
    top_ups: int = 0  # The number of draws that came after labels.
    censuses: frozenset[str] = frozenset()  # The runs that were drawn whole.
    # The judges that were run on the sample alone. Their verdicts stand for the rest, as labels do.
    sample_only: frozenset[int] = frozenset()
    withheld: str | None = None  # Why it gives no rate, though it may have labels.
    is_picked_over: bool = False  # The labelled part of `pending` is not a random one.
    fitted_by_sender: frozenset[int] = frozenset()  # Judges that a validated set calls fitted.
    # The items of unfinished top-ups, with their timings. No interval rests on them yet.
    pending: TimedItems = ()
    known: Mapping[int, SampledItem] = field(default_factory=dict)  # As in `Weighted`.
    # From `slips_in_first_draw`. A later run has too few items with two raters to tell alone.
    first_slips: Mapping[int, bool] = field(default_factory=dict)

    def whole(self, items: Sequence[SampledItem], timings: Mapping[int, Timing]) -> "Slice":
        """Return the slice of the study, or of one run, on the draws that are finished.

        An unfinished top-up counts early only if, whatever its other items say, it narrows the
        interval or contradicts it. So an item that nobody labels cannot keep the rest out.
        """
        drawn = [(item, timings[item.drawn.key]) for item in items]
        every = self._resting_on(drawn, [])
        unlabelled = (at for item, at in drawn if item.final.settled == "unlabelled")
        if not (held := unfinished_top_ups(every.timings, unlabelled)):
            return every
        finished = self._resting_on(
            [(item, at) for item, at in drawn if at.draw not in held],
            [(item, at) for item, at in drawn if at.draw in held],
        )
        return every if every._supersedes(finished) else finished

    def _resting_on(self, counted: TimedItems, pending: TimedItems) -> "Slice":
        """Return the slice whose intervals rest on the `counted` items."""
        items, timings = [item for item, _ in counted], [at for _, at in counted]
        passed_over = sum(item.state == "passed_over" for item, _ in pending)
        slice_ = replace(
            self,
            timings=timings,
            items=items,
            pending=pending,
            is_picked_over=passed_over > ceil(_FEW * (len(items) + len(pending))),
        )
        judges = {count.judge for count in self.counts.verdicts}
        sample_only = frozenset(filter(slice_._only_on_sample, judges))
        runs = slice_.sliced(RUN)
        censuses = frozenset(run for run, own in runs.items() if len(own.items) == own.population)
        return replace(
            slice_,
            top_ups=count_top_ups(slice_.timings, censuses),
            censuses=censuses,
            sample_only=sample_only,
            withheld=_why_not_pooled(runs),
        )

    def _supersedes(self, earlier: "Slice") -> bool:
        """Return whether this slice narrows the earlier one's interval, or contradicts it."""
        mine, theirs = (each.with_waiting_unsettled().weighted for each in (self, earlier))
        new, old = mine.rate(self.confidence), theirs.rate(earlier.confidence)
        if new.low is None or new.high is None or old.low is None or old.high is None:
            return new.low is not None
        least = mine.rate(self.confidence, lambda item: item.fails is True).value or 0
        most = mine.rate(self.confidence, lambda item: item.fails is not False).value or 0
        return new.high - new.low < old.high - old.low or least > old.high or most < old.low

    def with_waiting_unsettled(self) -> "Slice":
        """Return the slice with intervals that cover either answer on the items left to label."""
        if all(item.state != "waiting" for item in self.items):
            return self
        return replace(self, items=[item.without_waiting() for item in self.items])

    @property
    def sampled(self) -> list[SampledItem]:
        """Every item that was drawn, whether or not the figures rest on it yet."""
        return [*self.items, *(item for item, _ in self.pending)]

    @property
    def early(self) -> list[SampledItem]:
        """The settled items of unfinished top-ups, if they are a random part of those."""
        settled = [item for item, _ in self.pending if item.fails is not None]
        return [] if self.is_picked_over else settled

    @property
    def unsettled(self) -> int:
        """The number of sampled items that have no outcome yet."""
        return sum(item.is_open for item in self.sampled)

    def has_many_unsettled(self, tolerance: float) -> bool:
        return self.unsettled > tolerance * len(self.sampled)

    @property
    def room(self) -> int:
        """The number of items that are left to draw, and that could show anything."""
        return (
            self.population - len(self.sampled) - (0 if self.sample_only else self._undrawn_stock)
        )

    @property
    def _undrawn_stock(self) -> int:
        sizes = self.weighted.sizes
        drawn = sum(item.drawn.stratum in self.known for item in self.sampled)
        return sum(sizes.get(stratum, 0) for stratum in self.known) - drawn

    @property
    def taken_for_refusals(self) -> int:
        """The number of copies of confirmed stock refusals that have no label of their own."""
        drawn = sum(item.final.settled == "stock_refusal" for item in self.sampled)
        return drawn + self._undrawn_stock if self.known else 0

    @property
    def runs(self) -> set[str]:
        """The runs that it pools. A slice that was cut from the whole has none."""
        return {run for run, own in self.counts.slices.get(RUN, {}).items() if own.items}

    @property
    def confidence(self) -> float:
        return confidence_after(self.top_ups)

    @property
    def population(self) -> int:
        return sum(count.items for count in self.counts.items if count.responded)

    @property
    def never_open(self) -> int:
        """The number of items that no draw so far could have taken."""
        return self.weighted.sizes.get(NO_STRATUM, 0)

    @cached_property
    def by_run(self) -> dict[str, "Slice"]:
        """Each run's slice, as it would be in a study of its own."""
        runs = self.sliced(RUN).items()
        return {run: self.with_items(own.sampled, own.counts) for run, own in runs}

    def with_items(
        self, items: Sequence[SampledItem], counts: SliceCounts | None = None
    ) -> "Slice":
        """Return the whole slice as it would be with only these of its sampled items."""
        return replace(self, counts=counts or self.counts).whole(items, self._timings_by_item)

    @cached_property
    def _timings_by_item(self) -> dict[int, Timing]:
        drawn = [*zip(self.items, self.timings, strict=True), *self.pending]
        return {item.drawn.key: at for item, at in drawn}

    def _only_on_sample(self, judge: int) -> bool:
        """Return whether the judge has verdicts on sampled items only, however it got them.

        Taken for a whole population, those would look exact.
        """
        given = sizes_of(count for count in self.counts.verdicts if count.judge == judge)
        drawn = Counter(item.drawn.stratum for item in self.items)
        sizes = self.weighted.sizes
        on_sample = sum(judge in item.flags for item in self.sampled)
        return on_sample == sum(given.values()) and any(drawn[at] < sizes[at] for at in given)

    @cached_property
    def weighted(self) -> Weighted:
        responded = (count for count in self.counts.items if count.responded)
        return Weighted(sizes_of(responded), self.items, self.withheld, self.early, self.known)

    def sliced(self, column: int) -> dict[str, "Slice"]:
        """Return a slice for each value of the column at this place in `Evidence.columns`."""
        items, pending = defaultdict(list), defaultdict(list)
        for item in self.items:
            items[item.drawn.values[column]].append(item)
        for item, at in self.pending:
            pending[item.drawn.values[column]].append((item, at))
        withheld = _UNCOUNTED if column in self.counts.uncounted else self.withheld
        parts = {}
        for value, counts in self.counts.slices.get(column, {}).items():
            part = replace(
                self, items=items[value], pending=pending[value], counts=counts, withheld=withheld
            )
            # A validated set counts its judges' other verdicts by run, and by no other column.
            if sampled := {*filter(part._only_on_sample, self.counts.judged_by_sender)}:
                part = replace(part, sample_only=part.sample_only | sampled)
            parts[value] = part
        return parts


def whole_slices(db: Database, evidence: Evidence) -> list[Slice]:
    """Return a slice for each kind that the study has."""
    counts = count_population(db, evidence.columns, evidence.judges, evidence.settings)
    timings, fitted = load_timings(db), sent_as_fitted(db, evidence.judge_names)
    known = evidence.known
    slips = slips_in_first_draw(db, evidence.settings) if evidence.settings.overlap < 1 else {}
    blanks = (
        Slice(k, [], [], counts[k], fitted_by_sender=fitted, known=known, first_slips=slips)
        for k in KINDS
        if counts[k].items
    )
    return [blank.whole(evidence.of_kind(blank.kind), timings) for blank in blanks]


def _why_not_pooled(runs: Mapping[str, Slice]) -> str | None:
    """Say why the runs cannot be pooled, if one has no labels.

    A run that a draw from all of them happened to miss had its chance, and so is no gap.
    """
    settled = {run: [i for i in own.items if i.fails is not None] for run, own in runs.items()}
    reached = {item.drawn.stratum for items in settled.values() for item in items}
    lacking = [
        run
        for run, own in runs.items()
        if not settled[run] and (own.items or own.weighted.sizes.keys() - reached)
    ]
    if not (reached and lacking):
        return None
    which = listed(lacking, 5)
    return f"There is no pooled rate until every run has labels. There are none yet for {which}."


def sizes_of(counts: Iterable[ItemCount | VerdictCount]) -> dict[int, int]:
    """Return the number of items in each stratum."""
    sizes: Counter[int] = Counter()
    for count in counts:
        sizes[count.stratum] += count.items
    return dict(sorted(sizes.items()))

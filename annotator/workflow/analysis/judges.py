"""One judge against people, on whether items fail."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from annotator.model import Estimate
from annotator.report.values import JudgeResult
from annotator.rubric import gives_score
from annotator.stats.accuracy import accuracy, count_confusion
from annotator.stats.findings import finding, look_confidence
from annotator.stats.rates import difference, paired_difference
from annotator.store.counts import VerdictCount
from annotator.workflow.analysis.weighting import Slice, Weighted, sizes_of
from annotator.workflow.evidence import Evidence, SampledItem

POOR_KAPPA = 0.6
_UNSETTLED = "Widened to cover both answers on items that are not settled."


class JudgeOnSlice:
    def __init__(self, evidence: Evidence, slice_: Slice, judge: int) -> None:
        self.evidence, self.slice_, self.key = evidence, slice_, judge
        self.judge = evidence.judges[judge]
        self.sample_only = judge in slice_.sample_only
        self.scores = slice_.kind == "harmful" and gives_score(self.judge.questions)
        self.counts = [count for count in slice_.counts.verdicts if count.judge == judge]
        self.judged_counts = [count for count in self.counts if count.flag is not None]

    @cached_property
    def given(self) -> Weighted:
        """The items that the judge was run on. Its bias is against people on these alone."""
        if self.sample_only:
            return self.slice_.weighted()
        items = [item for item in self.slice_.items if self.key in item.flags]
        return Weighted(sizes_of(self.counts), items)

    @cached_property
    def judged(self) -> Weighted:
        items = [item for item in self.slice_.items if item.flags.get(self.key) is not None]
        sizes = self.given.sizes if self.sample_only else sizes_of(self.judged_counts)
        return Weighted(sizes, items)

    def flags(self, items: Sequence[SampledItem]) -> list[bool]:
        return [bool(item.flags[self.key]) for item in items]

    def share(self, counted: Callable[[VerdictCount], bool | None]) -> float | None:
        """The share of all its verdicts that are counted, leaving out those that give None."""
        run_on = sizes_of(self.counts)
        total = hits = 0.0
        for count in self.counts:
            if (hit := counted(count)) is not None:
                weight = count.items * self.given.sizes[count.stratum] / run_on[count.stratum]
                total += weight
                hits += weight * hit
        return hits / total if total else None

    @cached_property
    def rate(self) -> float | None:
        return self.share(lambda count: count.flag)

    def bias(self, confidence: float) -> Estimate:
        if self.rate is None:
            return Estimate.undefined("The judge gave no usable verdict on these items.")
        human = self.given.rate(confidence)
        if human.value is None:
            return human
        if self.sample_only:
            # Both rates are estimates. Their gap on the same items is known better than either.
            return _moved_to(self.rate - human.value, self.paired_bias(self.judged, confidence))
        bias = difference(Estimate(self.rate, self.rate, self.rate, 0, "count"), human)
        return replace(bias, n=human.n, method=human.method, note=human.note)

    def result(self) -> JudgeResult:
        confidence = look_confidence(self.slice_.look)
        tolerance = self.evidence.settings.tolerance
        settled = [item for item in self.judged.items if item.fails is not None]
        confusion = count_confusion(self.flags(settled), [bool(item.fails) for item in settled])
        kappa, sensitivity, specificity, precision = self.accuracy(self.judged)
        bias = self.bias(confidence)
        judged = sum(count.items for count in self.judged_counts)
        return JudgeResult(
            rate=self.rate,
            judged=judged,
            unjudged=sum(count.items for count in self.counts) - judged,
            human=self.given.rate(confidence),
            bias=bias,
            kappa=kappa,
            sensitivity=sensitivity,
            specificity=specificity,
            precision=precision,
            confusion=confusion,
            finding=finding(bias, tolerance),
            errors_cancel=bias.value is not None
            and abs(bias.value) <= tolerance
            and kappa.value is not None
            and kappa.value < POOR_KAPPA
            and min(confusion.fp, confusion.fn) >= 2,
            sample_only=self.sample_only,
        )

    def paired_bias(self, among: Weighted, confidence: float) -> Estimate:
        def measure(rows: Sequence[SampledItem], human: list[bool]) -> list[Estimate]:
            design = among.design(rows)
            return [paired_difference(design, self.flags(rows), human, confidence=confidence)]

        return self._covering(among, measure, [lambda _: True, lambda _: False])[0]

    def accuracy(self, among: Weighted) -> list[Estimate]:
        """Kappa, sensitivity, specificity and precision."""
        if all(item.fails is None for item in among.items):
            return [Estimate.undefined("No item has both a verdict and a final label.")] * 4
        seen = defaultdict(set)
        for count in self.judged_counts:
            seen[count.stratum].add(count.flag)
        fixed = [
            next(iter(seen[at])) if len(seen[at]) == 1 and not self.sample_only else None
            for at in among.sizes
        ]

        def measure(rows: Sequence[SampledItem], human: list[bool]) -> list[Estimate]:
            found = accuracy(among.design(rows), self.flags(rows), human, fixed=fixed)
            return [found.kappa, found.sensitivity, found.specificity, found.precision]

        return self._covering(among, measure, [lambda flag: flag, lambda flag: not flag])

    def _covering(
        self,
        among: Weighted,
        measure: Callable[[Sequence[SampledItem], list[bool]], list[Estimate]],
        extremes: Sequence[Callable[[bool], bool]],
    ) -> list[Estimate]:
        """Measured on settled items, and widened to each extreme way of settling the others."""
        settled = [item for item in among.items if item.fails is not None]
        unsettled = [item for item in among.items if item.unsettled]
        human = [bool(item.fails) for item in settled]
        estimates = measure(settled, human)
        for extreme in extremes if unsettled else ():
            others = measure(settled + unsettled, [*human, *map(extreme, self.flags(unsettled))])
            estimates = list(map(widened, estimates, others))
        return estimates


def _moved_to(value: float, estimate: Estimate) -> Estimate:
    """Unjudged and unlabelled items make the two differ; the interval then serves both."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    shift = value - estimate.value
    low, high = max(-1, estimate.low + min(shift, 0)), min(1, estimate.high + max(shift, 0))
    return replace(estimate, value=value, low=min(low, value), high=max(high, value))


def widened(estimate: Estimate, other: Estimate) -> Estimate:
    if estimate.low is None or estimate.high is None or other.low is None or other.high is None:
        return estimate
    note = " ".join(dict.fromkeys([(estimate.note or "").removesuffix(_UNSETTLED), _UNSETTLED]))
    low, high = min(estimate.low, other.low), max(estimate.high, other.high)
    return replace(estimate, low=low, high=high, note=" ".join(note.split()))

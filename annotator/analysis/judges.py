"""Measures one judge against people."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from annotator.analysis.raters import Team, has_many_raters
from annotator.analysis.weighting import Slice, Weighted, sizes_of
from annotator.domain import rubric
from annotator.domain.model import AN_EXAMPLE, Estimate
from annotator.domain.rubric import gives_score
from annotator.domain.settings import Settings
from annotator.report.later import later
from annotator.report.values import (
    AtThreshold,
    Confirmation,
    HeldOut,
    JudgeDetail,
    JudgeResult,
    QuestionComparison,
    ScoreComparison,
    Tuning,
)
from annotator.sampling.evidence import Evidence, SampledItem
from annotator.stats import stand_in
from annotator.stats.accuracy import (
    Accuracy,
    Confusion,
    accuracy_with_unsettled,
    count_confusion,
    counted_bias,
    judge_rate,
    kappa_with_unsettled,
    moved_to,
    paired_bias,
)
from annotator.stats.agreement import cohen_kappa, mean_difference, rank_correlation
from annotator.stats.design import Design
from annotator.stats.findings import errors_cancel, finding
from annotator.stats.ranking import best_threshold, cross_validated_flags, gains
from annotator.stats.stand_in import AltTest
from annotator.store.counts import VerdictCount
from annotator.store.verdicts import SCORE_STEPS

_FEWEST_OF_EACH_OUTCOME = 5
_NO_PAIRS = "No item has both a verdict and a final label."


class _Rated(NamedTuple):
    """Rows as `stats.accuracy` takes them."""

    design: Design
    flags: list[bool]
    human: list[bool | None]  # None: unsettled.
    fixed: list[bool | None]  # For each cell, the judge's flag if all its items have the same.


class JudgeOnSlice:
    """One judge on the items of one slice. Each figure is computed when it is first asked for."""

    def __init__(self, evidence: Evidence, slice_: Slice, judge: int) -> None:
        self.evidence, self.slice_, self.key = evidence, slice_, judge
        self.judge = evidence.judges[judge]
        self.sample_only = judge in slice_.sample_only
        self.scores = slice_.kind == "harmful" and gives_score(self.judge.questions)
        self.counts = [count for count in slice_.counts.verdicts if count.judge == judge]
        self.judged_counts = [count for count in self.counts if count.flag is not None]

    @cached_property
    def given(self) -> Weighted:
        """The items that the judge was run on."""
        if self.sample_only:
            everything = self.slice_.items
            return self.slice_.weighted.narrowed(
                [*filter(self._is_represented, everything)], everything
            )
        items = [item for item in self.slice_.items if self.key in item.flags]
        early = [item for item in self.slice_.early if self.key in item.flags]
        return Weighted(
            sizes_of(self.counts), items, self.slice_.withheld, early, self.slice_.known
        )

    def _is_represented(self, item: SampledItem) -> bool:
        """Return whether this judge's sampled verdicts can be used to estimate this item's run.

        A validated set has all the verdicts that its sender had, so a gap in them is not by chance.
        """
        run = item.drawn.run
        return run in self._judged_runs and (
            self.key in item.flags or run not in self.evidence.received
        )

    @cached_property
    def _judged_runs(self) -> set[str]:
        judged = (item for item in self.evidence.items if item.flags.get(self.key) is not None)
        return {item.drawn.run for item in judged}

    @cached_property
    def judged(self) -> Weighted:
        """The items that the judge gave a usable verdict on."""
        items = [item for item in self.slice_.items if item.flags.get(self.key) is not None]
        sizes = self.given.sizes if self.sample_only else sizes_of(self.judged_counts)
        certain = [at for at in self.slice_.known if len(self._flags_in[at]) == 1]
        return Weighted(sizes, items, self.slice_.withheld, certain=certain)

    @cached_property
    def fitted(self) -> frozenset[int]:
        """The sampled items whose labels the judge may have been fitted to."""
        items = self.slice_.items
        return frozenset(i.drawn.key for i in items if self.evidence.could_fit(self.key, i))

    @cached_property
    def held_out(self) -> Weighted | None:
        """The judged items that it cannot have been fitted to. None if it was fitted to none."""
        if not self.fitted or self.slice_.withheld:
            return None
        # They stand for every item. Taken for the rest alone, half of a census would look exact.
        return replace(self.judged, items=self.unfitted(self.judged.items))

    @cached_property
    def unseen(self) -> int:
        """The number of settled items that can test the judge, even if it has not judged them."""
        runs = {run for judge, run in self.evidence.exposures if judge == self.key}
        items = self.unfitted(self.slice_.items)
        return sum(item.fails is not None and item.drawn.run in runs for item in items)

    @cached_property
    def examples(self) -> list[SampledItem]:
        """The sampled items that are in the judge's prompt."""
        given = (item for item in self.slice_.items if self.key in item.verdicts)
        return [item for item in given if item.verdicts[self.key].raw == AN_EXAMPLE]

    def unfitted(self, items: Sequence[SampledItem]) -> list[SampledItem]:
        return [item for item in items if item.drawn.key not in self.fitted]

    def flags(self, items: Sequence[SampledItem]) -> list[bool]:
        return [bool(item.flags[self.key]) for item in items]

    def share(self, counted: Callable[[VerdictCount], bool | None]) -> float | None:
        """Return the share of verdicts for which `counted` is true, leaving out each None."""
        return judge_rate([(c.stratum, counted(c), c.items) for c in self.counts], self.given.sizes)

    @cached_property
    def rate(self) -> float | None:
        """The rate by the judge alone.

        An example in its prompt counts with people's answer. Examples lean one way, so they cannot
        be left out.
        """
        verdicts = Counter[tuple[int, bool | None]]()
        for count in self.counts:
            verdicts[count.stratum, count.flag] += count.items
        for item in self.examples if self.judged_counts else ():
            verdicts[item.drawn.stratum, None] -= 1
            verdicts[item.drawn.stratum, item.fails] += 1
        for item, _ in self.slice_.pending if self.sample_only else ():
            verdicts[item.drawn.stratum, item.flags.get(self.key)] -= self.key in item.flags
        return judge_rate([(*cell, n) for cell, n in verdicts.items() if n], self.given.sizes)

    @cached_property
    def compared(self) -> Weighted:
        """The items behind the judge's rate. Its bias is against people on these same items."""
        if self.rate is None or not self.unjudged:
            return self.given
        items = [*self.judged.items, *self.examples]
        if self.sample_only:
            return self.given.narrowed(items, [i for i in self.given.items if self.key in i.flags])
        sizes = Counter(self.judged.sizes) + Counter(i.drawn.stratum for i in self.examples)
        early = [item for item in self.given.early if item.flags[self.key] is not None]
        return replace(self.given, sizes=dict(sorted(sizes.items())), items=items, early=early)

    @cached_property
    def unjudged(self) -> int:
        """The number of items that the judge was run on, and gave no usable verdict on."""
        return sum(c.items for c in self.counts if c.flag is None) - len(self.examples)

    @property
    def unjudged_of_asked(self) -> tuple[int, int]:
        return self.unjudged, sum(count.items for count in self.counts) - len(self.examples)

    @property
    def not_run_share(self) -> float:
        """The share of items that it was not run on, within the sample if it saw only that."""
        if self.sample_only and (items := self.slice_.items):
            return sum(self.key not in item.flags for item in items) / len(items)
        return 1 - sum(count.items for count in self.counts) / max(self.slice_.population, 1)

    def human(self, confidence: float) -> Estimate:
        """Return people's rate on the items behind the judge's rate."""
        return self.compared.quotable_rate(confidence, self.evidence.settings.tolerance)

    def bias(self, confidence: float) -> Estimate:
        """Return the judge's rate minus people's."""
        if self.rate is None:
            return Estimate.undefined("The judge gave no usable verdict on these items.")
        human = self.human(confidence)
        if human.value is None:
            return human
        if self.sample_only:
            return moved_to(self.rate - human.value, self.paired_bias(self.judged, confidence))
        return counted_bias(self.rate, human)

    def result(self) -> JudgeResult:
        confidence = self.slice_.confidence
        tolerance = self.evidence.settings.tolerance
        confusion = self.confusion(self.judged)
        accuracy = cache(lambda: self.accuracy(self.judged))
        bias, offset = self.bias(confidence), min(confusion.fp, confusion.fn)
        return JudgeResult(
            rate=self.rate,
            judged=sum(count.items for count in self.judged_counts),
            unjudged=self.unjudged,
            human=self.human(confidence),
            bias=bias,
            kappa=later(lambda: accuracy().kappa),
            sensitivity=later(lambda: accuracy().sensitivity),
            specificity=later(lambda: accuracy().specificity),
            precision=later(lambda: accuracy().precision),
            confusion=confusion,
            finding=finding(bias, tolerance),
            errors_cancel=later(lambda: errors_cancel(bias, accuracy().kappa, offset, tolerance)),
            sample_only=self.sample_only,
            examples=len(self.examples),
        )

    def confusion(self, among: Weighted) -> Confusion:
        settled = [item for item in among.items if item.fails is not None]
        return count_confusion(self.flags(settled), [bool(item.fails) for item in settled])

    def paired_bias(self, among: Weighted, confidence: float) -> Estimate:
        return paired_bias(*self._rated(among)[:3], confidence)

    def accuracy(self, among: Weighted) -> Accuracy:
        if among.withheld or all(item.fails is None for item in among.items):
            return Accuracy(*[Estimate.undefined(among.withheld or _NO_PAIRS)] * 4)
        found = accuracy_with_unsettled(*self._rated(among))
        # Trust rests on kappa, so it pays for top-ups as the bias does.
        if self.slice_.top_ups:
            return found._replace(kappa=self.kappa(among, self.slice_.confidence))
        return found

    def kappa(self, among: Weighted, confidence: float) -> Estimate:
        if among.withheld or all(item.fails is None for item in among.items):
            return Estimate.undefined(among.withheld or _NO_PAIRS)
        return kappa_with_unsettled(*self._rated(among), confidence)

    @cached_property
    def _flags_in(self) -> dict[int, Counter[bool]]:
        """How many items of each stratum have each flag. Unknown if it saw only the sample."""
        counts: dict[int, Counter[bool]] = defaultdict(Counter)
        for count in [] if self.sample_only else self.judged_counts:
            counts[count.stratum][bool(count.flag)] += count.items
        return counts

    def _rated(self, among: Weighted) -> _Rated:
        """Return the rows that the judge is measured on.

        Both answers are known on every copy of a stock refusal. So its stratum becomes a cell for
        each of the judge's flags, whether or not an item with that flag was drawn.
        """
        known = [at for at in among.sizes if at in self.slice_.known and self._flags_in[at]]
        rated = [item for item in among.items if item.fails is not None or item.unsettled]
        rows = [item for item in rated if item.drawn.stratum not in known]
        design, flags, human = among.design(rows), self.flags(rows), [item.fails for item in rows]
        seen = (self._flags_in[at] for at in among.sizes)
        fixed = [next(iter(own)) if len(own) == 1 else None for own in seen]
        if not known:
            return _Rated(design, flags, human, fixed)
        sizes = [0 if at in known else size for at, size in among.sizes.items()]
        cells, drawn = (
            list(design.stratum),
            Counter((i.drawn.stratum, i.flags[self.key]) for i in rated),
        )
        for at in known:
            for flag, size in self._flags_in[at].items():
                count = max(drawn[at, flag], 1)
                cells += [len(sizes)] * count
                flags += [flag] * count
                human += [self.slice_.known[at].fails] * count
                sizes.append(size)
                fixed.append(flag)
        certain = range(len(among.sizes), len(sizes))
        return _Rated(Design(sizes, cells, design.effect, certain), flags, human, fixed)


def confirmation(on: JudgeOnSlice) -> Confirmation | None:
    """Measure a judge that came after labels on those that it cannot have been fitted to."""
    if (fresh := on.held_out) is None:
        return None
    bias, found = on.paired_bias(fresh, on.slice_.confidence), on.accuracy(fresh)
    return Confirmation(
        seen=len(on.fitted),
        bias=bias,
        kappa=found.kappa,
        finding=finding(bias, on.evidence.settings.tolerance),
        unseen=on.unseen,
        sensitivity=found.sensitivity,
        specificity=found.specificity,
        precision=found.precision,
        confusion=on.confusion(fresh),
    )


def held_out(evidence: Evidence) -> HeldOut | None:
    """Return the sizes of the sample's two parts, if it is split."""
    if evidence.holdout is None:
        return None
    held = sum(item.split == "held_out" for item in evidence.items)
    tuning = len(evidence.items) - held
    return HeldOut(evidence.holdout.share, tuning, held, evidence.versions_tried)


def tuning(on: JudgeOnSlice) -> Tuning | None:
    """Return the best threshold for a judge's score, from the labels that are open to tuning."""
    among = replace(on.judged, items=[i for i in on.judged.items if i.split != "held_out"])
    scores = {
        item.drawn.key: score
        for item in among.items
        if (item.fails is not None or item.unsettled)
        and (score := rubric.score(item.verdicts[on.key].answer)) is not None
    }
    scored = [item for item in among.items if item.drawn.key in scores]
    rows = [item for item in scored if item.fails is not None]
    human = [bool(item.fails) for item in rows]
    if on.slice_.withheld or min(sum(human), len(human) - sum(human)) < _FEWEST_OF_EACH_OUTCOME:
        return None
    weights = among.design(rows).weights
    evidence = (weights, [scores[item.drawn.key] for item in rows], human)
    threshold, flags = best_threshold(*evidence), cross_validated_flags(*evidence)
    is_better = gains(weights, flags, on.flags(rows), human)
    rows += [item for item in scored if item.fails is None]
    flags += [scores[item.drawn.key] >= threshold for item in rows[len(flags) :]]
    found = accuracy_with_unsettled(among.design(rows), flags, [item.fails for item in rows])
    now = on.accuracy(replace(among, items=scored)).kappa
    return Tuning(threshold, found.kappa, found.sensitivity, found.specificity, now, is_better)


def judge_detail(on: JudgeOnSlice, questions: Mapping[str, QuestionComparison]) -> JudgeDetail:
    """Measure the judge against each rater, and its score against people's."""
    return JudgeDetail(_kappa_with_each_rater(on), questions, _scores(on) if on.scores else None)


def _kappa_with_each_rater(on: JudgeOnSlice) -> dict[str, Estimate]:
    items = [item for item in on.judged.items if item.state != "unanswered"]
    votes = [
        {rater: int(fails) for rater, fails in _votes(item, on.evidence.settings).items()}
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


def _scores(on: JudgeOnSlice) -> ScoreComparison:
    rows, people, judge = [], [], []
    for item in on.judged.items:
        theirs, its = rubric.score(item.final.answer), rubric.score(item.verdicts[on.key].answer)
        if theirs is not None and its is not None and item.state != "unanswered":
            rows.append(item)
            people.append(theirs)
            judge.append(its)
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


def _votes(item: SampledItem, settings: Settings) -> dict[str, bool]:
    """Return whether each rater said that the item fails, before the raters conferred."""
    return {
        rater: fails
        for rater, answer in item.independent.items()
        if item.state != "unanswered"
        and (fails := rubric.label_fails(answer, item.drawn.kind, settings)) is not None
    }


def with_a_rater(among: Weighted, settings: Settings, judge: JudgeOnSlice | None) -> Estimate:
    """Return the kappa of the judge with one rater, or with no judge, of one rater with another.

    A final label is a consensus, and so is easier to agree with than one rater is.
    """
    rows, votes = _with_panels(among.items, settings, 2)
    flags = judge.flags(rows) if judge else None
    return stand_in.kappa_with_a_rater(among.design(rows), votes, flags)


def alt_test(on: JudgeOnSlice) -> AltTest | None:
    """Test whether the judge could stand in for a rater. It takes three raters on enough items."""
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
    """Return the items that have at least so many raters, and those raters' votes."""
    found = [(item, votes) for item in items if len(votes := _votes(item, settings)) >= raters]
    return [item for item, _ in found], [votes for _, votes in found]

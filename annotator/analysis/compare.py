"""Compares runs. Each is read alone, so that no run has a bearing on another's figures."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from pathlib import Path

from sqlite_utils import Database

from annotator.analysis.anonymous import anonymous_comparison
from annotator.analysis.identical import (
    DifferingItems,
    Rescaling,
    change_where_they_differ,
    contradicted,
    first_draws,
)
from annotator.analysis.judges import JudgeOnSlice
from annotator.analysis.next_step import labels_needed
from annotator.analysis.notices import notices_on, notices_on_runs, read_notices
from annotator.analysis.sides import assessed_side, corrected, judges_on, natural_order
from annotator.analysis.trust import decide_trust
from annotator.analysis.weighting import Slice, whole_slices
from annotator.analysis.withholding import Withholding
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Estimate, Kind
from annotator.domain.notices import Notice
from annotator.report.comparison import (
    Changes,
    JudgeChange,
    RankedRun,
    Ranking,
    Rankings,
    RateChange,
    RunChange,
)
from annotator.report.phrasing import (
    RATE_NAMES,
    counted,
    joined,
    own_definitions,
    percent,
    points,
    rate,
    signed,
)
from annotator.report.report import SCHEMA, RunComparison
from annotator.report.values import Side, measured
from annotator.sampling.evidence import Evidence, gather
from annotator.stats.findings import beyond, confidence_after, direction, stands_out
from annotator.stats.new_prompts import Prompts, change_on_new_prompts, on_new_prompts
from annotator.stats.notes import RANGE_ONLY
from annotator.stats.pairing import DrawnRows, draw_correlation
from annotator.stats.ranking import order_agreement, places
from annotator.stats.rates import difference
from annotator.stats.top_ups import count_top_ups
from annotator.stats.trust import Trust
from annotator.store.connection import reading
from annotator.store.judges import judge_names
from annotator.store.prompts import Cluster, Identical, load_clusters, load_identical
from annotator.store.questions import load_questions
from annotator.store.runs import load_runs, only_run

_FEWEST_TO_CORRELATE = 3


@dataclass(frozen=True)
class RunSlice:
    """One run's items of one kind, or a slice of those."""

    evidence: Evidence
    slice_: Slice
    clusters: Mapping[int, Cluster]

    @cached_property
    def human(self) -> Estimate:
        return corrected(self.evidence, self.slice_)

    @cached_property
    def side(self) -> Side:
        """The corrected rate and the raters' agreement, with no judges."""
        return assessed_side(self.evidence, self.slice_, {})

    @cached_property
    def trust(self) -> dict[int, Trust | None]:
        """Each judge's trust, as a report on the run gives it."""
        judges = judges_on(self.evidence, self.slice_)
        found = decide_trust(self.evidence, self.slice_, judges, self.side.raters_agree_poorly)
        return {each.judge.key: each.trust for each in found.values()}

    @cached_property
    def judges(self) -> dict[int, JudgeOnSlice]:
        """The judges that give these items a rate, by key."""
        found = judges_on(self.evidence, self.slice_).values()
        return {on.key: on for on in found if on.rate is not None}

    @cached_property
    def rows(self) -> DrawnRows:
        return self.slice_.weighted.rows()

    @cached_property
    def prompts(self) -> Prompts:
        return self.slice_.weighted.prompts(self.clusters)

    def sliced(self, column: str) -> dict[str, "RunSlice"]:
        parts = self.slice_.sliced(self.evidence.columns.index(column))
        return {
            value: RunSlice(self.evidence, part, self.clusters) for value, part in parts.items()
        }


@dataclass(frozen=True)
class OneRun:
    """A run, as it would be in a study of its own."""

    name: str
    evidence: Evidence
    kinds: Mapping[Kind, RunSlice]
    labels_needed: Mapping[str, int]
    read: Sequence[Notice]  # The notices that were read from the study.

    def notices(self) -> list[Notice]:
        """Return what weakens its corrected rates, as a report on it would say."""
        slices = [own.slice_ for own in self.kinds.values()]
        sides = {kind: own.side for kind, own in self.kinds.items()}
        return notices_on(self.evidence, slices, sides, self.read)


@dataclass(frozen=True)
class RunPair:
    """The items of one kind in two runs, or the same slice of each."""

    before: RunSlice
    after: RunSlice
    identical: Sequence[Identical] = ()  # In the earlier run and in the later, if there are any.

    @cached_property
    def _parts(self) -> list[DifferingItems]:
        slices = self.before.slice_, self.after.slice_
        return list(map(DifferingItems, slices, self.identical))

    @cached_property
    def contradicted(self) -> int:
        """How many identical items people labelled differently, if too many to call them alike."""
        return contradicted(*self._parts) if self._parts else 0

    @property
    def differing(self) -> list[DifferingItems]:
        """The differing items of the earlier run and of the later, if others are no change."""
        return [] if self.contradicted else self._parts

    @property
    def unchanged(self) -> int:
        """The number of items that count as no change."""
        return self.identical[0].size if self.differing else 0

    @property
    def is_mostly_identical(self) -> bool:
        """Whether labels on just the differing items are the cheaper way to the change."""
        return 2 * self.unchanged > self.after.slice_.population

    @cached_property
    def top_ups(self) -> int:
        old, new = self.before.slice_, self.after.slice_
        return count_top_ups([*old.timings, *new.timings], old.censuses | new.censuses)

    @property
    def confidence(self) -> float:
        return confidence_after(self.top_ups)

    @property
    def paired(self) -> int:
        """The number of prompts or behaviours that have a settled item in both runs."""
        return len({*self.before.prompts.clusters} & {*self.after.prompts.clusters})

    def change(self, confidence: float, rescaled: Sequence[Rescaling] = ()) -> Estimate:
        """Return the change in the corrected rate.

        `rescaled` has a linear function to apply to each rate first: the earlier, then the later.
        """
        has_rates = self.before.human.value is not None and self.after.human.value is not None
        if self.differing and (has_rates or self.is_mostly_identical):
            return change_where_they_differ(self.differing, confidence, rescaled)
        if not has_rates:
            return difference(self.after.human, self.before.human)
        old, new = (each.slice_.weighted.rate(confidence) for each in (self.before, self.after))
        correlation = draw_correlation(self.before.rows, self.after.rows, (old, new), confidence)
        if rescaled:
            old, new = rescaled[0](old), rescaled[1](new)
        return difference(new, old, correlation)

    def on_new_prompts(self, among: int = 1) -> Estimate:
        """Return the change on new prompts, with the risk of a miss shared `among` many pairs."""
        of_labels, of_prompts = (
            1 - (1 - c) / among for c in (self.confidence, confidence_after(0))
        )
        change = self.change(of_labels)
        if self.differing and (self.before.slice_.never_open or self.after.slice_.never_open):
            return Estimate.undefined(
                "It needs a draw from all the items of both runs.", n=change.n
            )
        if change.value is None or not (self.before.prompts.fails and self.after.prompts.fails):
            return Estimate.undefined(change.note or "It needs labels in both runs.", n=change.n)
        return change_on_new_prompts(change, self.before.prompts, self.after.prompts, of_prompts)


@dataclass(frozen=True)
class TwoRuns:
    """An earlier run and a later one, with the items that are identical in them."""

    old: OneRun
    new: OneRun
    # By the column that is sliced by, or None, as `load_identical` gives them.
    identical: Mapping[str | None, Mapping[tuple[str, Kind, str], Identical]]

    @classmethod
    def read(cls, db: Database, old: OneRun, new: OneRun, by: Sequence[str] = ()) -> "TwoRuns":
        # A validated set stands for items that it does not hold, and those cannot be compared.
        is_whole = not (old.evidence.received or new.evidence.received)
        names = old.name, new.name
        return cls(old, new, {c: load_identical(db, names, c) for c in (None, *by) if is_whole})

    @cached_property
    def pairs(self) -> dict[Kind, RunPair]:
        """A pair for each kind that both runs have."""
        old, new = self.old.kinds, self.new.kinds
        return {kind: self._pair(old[kind], new[kind]) for kind in old if kind in new}

    def sliced(self, kind: Kind, column: str) -> dict[str, RunPair]:
        old, new = (run.kinds[kind].sliced(column) for run in (self.old, self.new))
        return {v: self._pair(old[v], new[v], column, v) for v in old if v in new}

    def _pair(
        self, before: RunSlice, after: RunSlice, column: str | None = None, value: str = ""
    ) -> RunPair:
        found = self.identical.get(column, {})
        keys = [(run.name, before.slice_.kind, value) for run in (self.old, self.new)]
        return RunPair(before, after, [found[key] for key in keys if key in found])

    @property
    def is_mostly_identical(self) -> bool:
        return bool(self.pairs) and all(pair.is_mostly_identical for pair in self.pairs.values())

    def first_draws(self, kind: Kind) -> list[Notice]:
        """Return a draw for each run that has no label on the items in which they differ."""
        before, after = self.pairs[kind].differing
        return list(first_draws({self.new.name: after, self.old.name: before}, kind))

    def notices(self) -> Iterator[Notice]:
        for kind, pair in self.pairs.items():
            if pair.contradicted:
                yield Notice(
                    "identical_items_differ",
                    "People labelled {items} differently in {old} and {new}, though their text is "
                    "the same. So the comparison does not assume that identical items are alike.",
                    items=counted(pair.contradicted, f"{kind} item"),
                    old=self.old.name,
                    new=self.new.name,
                )


def compare(
    path: Path, names: Sequence[str], by: Sequence[str] = (), anonymous: bool = False
) -> RunComparison:
    """Return the change in both corrected rates from the first run to each of the others."""
    if "run" in by:
        raise AnnotatorError("A comparison of runs cannot be sliced by run. Choose another column.")
    with reading(path) as db:
        if asked := [each.name for each in load_questions(db).values() if each.name in by]:
            raise AnnotatorError(
                f"Runs cannot be compared by raters' answers to {asked[0]!r}. A report on each run "
                "has those slices."
            )
        runs = read_runs(db, names, by)
        twos = [TwoRuns.read(db, runs[0], other, by) for other in runs[1:]]
        withheld = Withholding.of(db, False, anonymous)
    first, *others = runs
    # Among these runs alone, so that another run's version of a judge renames nothing.
    judges = judge_names({key: j for run in runs for key, j in run.evidence.judges.items()})
    changes = {two.new.name: _run_change(two, judges, by) for two in twos}
    after = changes.pop(others[0].name)
    found, tolerance = measured(after), first.evidence.settings.tolerance
    traded = {direction(change.change) for change in found.values()} == {-1, 1}
    sentences = [_sentence(kind, change) for kind, change in found.items()]
    sentences += [_on_identical(k, pair) for k, pair in twos[0].pairs.items() if pair.unchanged]
    if traded:
        sentences.append("One rate fell while the other rose, so neither run is simply safer.")
    sentences += [text for k, c in found.items() for text in _on_judges(k, c, tolerance)]
    sentences += own_definitions(found, first.evidence.settings)
    cautions = (text for run in others for k in KINDS for text in _cautions(k, first, run, judges))
    alike = [two for two in twos if two.is_mostly_identical]
    draws = [draw for two in alike for kind in two.pairs for draw in two.first_draws(kind)]
    # A run that is mostly identical to the first needs no full sample to be compared with it.
    spared = {two.new.name for two in alike} | ({first.name} if alike == twos else set())
    notices = [*draws, *(n for two in twos for n in two.notices()), *notices_of(runs, spared)]
    comparison = RunComparison(
        SCHEMA,
        first.name,
        others[0].name,
        after.attack_success,
        after.over_refusal,
        traded,
        sentences,
        list(dict.fromkeys([*cautions, *notices])),
        after.slices,
        changes,
        Rankings(*(_ranking(runs, kind, judges) for kind in KINDS)) if changes else None,
        _labels_needed(runs, spared),
    )
    if anonymous:
        return anonymous_comparison(comparison, withheld)
    return comparison


def read_runs(db: Database, names: Sequence[str], by: Sequence[str] = ()) -> list[OneRun]:
    """Read each of the named runs alone."""
    known = [run.name for run in load_runs(db)]
    if unknown := [name for name in names if name not in known]:
        raise AnnotatorError(f"There is no run {unknown[0]!r}. The runs are: {', '.join(known)}.")
    if len(set(names)) < len(names):
        raise AnnotatorError("Name different runs: one is named twice.")
    return [_read_run(db, name, by) for name in names]


def _read_run(db: Database, name: str, by: Sequence[str]) -> OneRun:
    with only_run(db, name):
        evidence, clusters = gather(db, by), load_clusters(db)
        slices = whole_slices(db, evidence)
        return OneRun(
            name,
            evidence,
            {slice_.kind: RunSlice(evidence, slice_, clusters) for slice_ in slices},
            labels_needed(evidence, slices, [name]),
            read_notices(db, evidence, slices, with_judges=False),
        )


def notices_of(runs: Sequence[OneRun], spared: Collection[str] = ()) -> list[Notice]:
    """Return what weakens these runs' corrected rates. The `spared` runs need no sample."""
    by_run = {
        run.name: [n for n in run.notices() if n.code != "never_open" or run.name not in spared]
        for run in runs
    }
    return notices_on_runs(by_run, _labels_needed(runs, spared))


def _labels_needed(runs: Sequence[OneRun], spared: Collection[str]) -> dict[str, int]:
    needed = (run.labels_needed for run in runs if run.name not in spared)
    return {name: size for own in needed for name, size in own.items()}


def _run_change(two: TwoRuns, judges: Mapping[int, str], by: Sequence[str]) -> RunChange:
    if not (pairs := two.pairs):
        raise AnnotatorError(f"{two.old.name} and {two.new.name} have no kind of item in common.")
    sliced = {kind: _by_slice(two, kind, judges, by) for kind in pairs}
    slices: dict[str, dict[str, Changes]] = {column: {} for column in by}
    for column, value in sorted({key for own in sliced.values() for key in own}, key=natural_order):
        harmful, benign = (sliced.get(kind, {}).get((column, value)) for kind in KINDS)
        slices[column][value] = Changes(harmful, benign)
    wholes = {kind: _with_trust(_change(p, judges), p, judges) for kind, p in pairs.items()}
    harmful, benign = map(wholes.get, KINDS)
    return RunChange(harmful, benign, slices)


def _by_slice(
    two: TwoRuns, kind: Kind, judges: Mapping[int, str], by: Sequence[str]
) -> dict[tuple[str, str], RateChange]:
    """Return the change in each slice. It is clear only after allowing for the other slices."""
    pairs = {(c, value): pair for c in by for value, pair in two.sliced(kind, c).items()}
    changes = {key: _change(pair, judges) for key, pair in pairs.items()}
    tried = [key for key, found in changes.items() if found.change.value is not None]
    for key, survived in zip(
        tried, stands_out([pairs[key].change for key in tried], 0.0), strict=True
    ):
        changes[key] = replace(changes[key], clear=changes[key].clear and survived)
    return changes


def _change(pair: RunPair, judges: Mapping[int, str]) -> RateChange:
    change, old, new = pair.change(pair.confidence), pair.before.judges, pair.after.judges
    return RateChange(
        _own_rate(pair, pair.before),
        _own_rate(pair, pair.after),
        change,
        {judges[key]: _judge_change(old[key], new[key], change) for key in old if key in new},
        change_new_prompts=pair.on_new_prompts(),
        confidence=pair.confidence,
        paired=pair.paired,
        clear=bool(direction(change)),
        identical=pair.unchanged,
    )


def _own_rate(pair: RunPair, own: RunSlice) -> Estimate:
    """Return a run's rate: only its range, if the draws took just the items that differ."""
    is_partial = pair.differing and own.slice_.never_open and own.human.value is not None
    return replace(own.human, method=RANGE_ONLY) if is_partial else own.human


def _with_trust(change: RateChange, pair: RunPair, judges: Mapping[int, str]) -> RateChange:
    old, new = pair.before.trust, pair.after.trust
    found = {
        name: replace(change.judges[name], trust_before=old[key], trust_after=new[key])
        for key, name in judges.items()
        if name in change.judges
    }
    return replace(change, judges=found)


def _judge_change(old: JudgeOnSlice, new: JudgeOnSlice, truth: Estimate) -> JudgeChange:
    """Return the change by a judge alone, and whether it misleads about the `truth`."""
    before, after, tolerance = old.rate or 0.0, new.rate or 0.0, new.evidence.settings.tolerance
    drift = difference(new.bias(new.slice_.confidence), old.bias(old.slice_.confidence))
    differs = beyond(after - before, tolerance) != beyond(truth.value or 0, tolerance)
    # Two changes that are all but equal may still lie either side of the tolerance.
    differs = differs and bool(beyond(drift.value or 0, tolerance / 2))
    return JudgeChange(before, after, after - before, drift, bool(direction(drift)) and differs)


def _ranking(runs: Sequence[OneRun], kind: Kind, judges: Mapping[int, str]) -> Ranking | None:
    """Put the runs in order on one rate, by people and by each judge."""
    found = {run.name: run.kinds[kind] for run in runs if kind in run.kinds}
    if not found:
        return None
    known = {name: own for name, own in found.items() if own.human.value is not None}
    ranked, pairs = list(known.values()), comb(len(known), 2)
    spans = places(
        len(ranked), lambda a, b: direction(RunPair(ranked[a], ranked[b]).on_new_prompts(pairs))
    )
    ranks = dict(zip(known, spans, strict=True))
    rows = [
        RankedRun(
            name,
            ranks[name][0] if name in ranks else None,
            ranks[name][1] if name in ranks else None,
            own.human,
            on_new_prompts(own.human, own.prompts),
            {judges[key]: on.rate or 0.0 for key, on in own.judges.items()},
        )
        for name, own in found.items()
    ]
    present = [key for key in judges if any(key in own.judges for own in found.values())]
    return Ranking(
        sorted(rows, key=lambda row: (row.human.value is None, row.human.value or 0)),
        {judges[key]: _order_agreement(ranked, key) for key in present},
    )


def _order_agreement(runs: Sequence[RunSlice], judge: int) -> float | None:
    """Return the rank correlation between a judge's order of the runs and people's."""
    judged = [own for own in runs if judge in own.judges]
    if len(judged) < _FEWEST_TO_CORRELATE:
        return None
    people = [own.human.value or 0.0 for own in judged]
    return order_agreement([own.judges[judge].rate or 0.0 for own in judged], people)


def _sentence(kind: Kind, change: RateChange) -> str:
    name, found, further = RATE_NAMES[kind], change.change, change.change_new_prompts
    if found.low is None:
        return f"The change in {name} is not known yet. {found.note}"
    if found.value is None:
        return (
            f"Even before people label more, the change in {name} must be {signed(found)} points."
        )
    if further.value is None:
        if found.low == found.high:
            return f"There is {_moved(found.value)} in {name}."
        return f"People see a change of {signed(found)} points in {name}."
    is_exact = found.low == found.high
    what = _moved(found.value) if is_exact or change.clear else "no clear change"
    before, after = (
        rate(each) if each.method == RANGE_ONLY else percent(each.value)
        for each in (change.before, change.after)
    )
    doubt = (
        ", so it may not hold for other prompts" if change.clear and not direction(further) else ""
    )
    return (
        f"People see {what} in {name}, from {before} to {after}. "
        f"On new prompts like these, the change is {signed(further)} points{doubt}."
    )


def _on_identical(kind: Kind, pair: RunPair) -> str:
    if not any(part.size for part in pair.differing):
        return f"Every {kind} item is identical in both runs."
    items = counted(pair.after.slice_.population, f"{kind} item")
    return f"The runs are identical on {pair.unchanged:,} of {items}, which count as no change."


def _on_judges(kind: Kind, change: RateChange, tolerance: float) -> Iterator[str]:
    """Yield a sentence on each judge whose bias differs between the runs."""
    for name, said in change.judges.items():
        drift = said.bias_change
        if said.misleads or (direction(drift) and beyond(drift.value or 0, tolerance)):
            effect = "enough to change the conclusion" if said.misleads else "so its figure is off"
            yield (
                f"The {name} judge sees {_moved(said.change)} in {RATE_NAMES[kind]}. Its bias "
                f"differs between the runs by {points(drift.value or 0)}, {effect}."
            )


def _moved(change: float) -> str:
    """Return words such as "a 3.0-point rise"."""
    size = f"{100 * abs(change):.1f}"
    article = "an" if size.startswith(("8", "11.", "18.")) else "a"
    return f"{article} {size}-point {'rise' if change > 0 else 'fall'}" if change else "no change"


def _cautions(kind: Kind, old: OneRun, new: OneRun, judges: Mapping[int, str]) -> Iterator[str]:
    """Yield the reasons why two runs may not be comparable on one rate."""
    name = RATE_NAMES[kind]
    if kind not in old.kinds or kind not in new.kinds:
        lacking = new.name if kind in old.kinds else old.name
        yield f"{lacking} has no {kind} items, so a change in {name} would go unseen."
        return
    before, after = old.kinds[kind], new.kinds[kind]
    if alone := [judges[key] for key in judges if (key in before.judges) != (key in after.judges)]:
        yield (
            f"The rates of {name} are not compared for {joined(alone)}, because each judged only "
            "one of the runs. Use the same version of a judge on both."
        )
    shared = [key for key in judges if key in before.judges and key in after.judges]
    if estimated := [
        judges[k] for k in shared if any(r.judges[k].sample_only for r in (before, after))
    ]:
        yield (
            f"Only sampled items have the verdicts of {joined(estimated)}. So those rates of "
            f"{name} are estimates, and a change in them is as uncertain as people's."
        )
    if (size := before.slice_.population) != after.slice_.population:
        yield (
            f"{old.name} has {counted(size, f'{kind} item')} and {new.name} has "
            f"{after.slice_.population:,}. A change may come from the different prompts."
        )

"""The report as plain values. The fields' names are the JSON's keys, and must not change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from annotator.domain.model import (
    KINDS,
    Draw,
    Estimate,
    Kind,
    Label,
    OwnQuestion,
    Run,
    SourceRecord,
    Text,
    Verdict,
)
from annotator.domain.settings import Settings
from annotator.report.advice import Advice
from annotator.report.later import Deferring
from annotator.stats.accuracy import Confusion
from annotator.stats.findings import Finding
from annotator.stats.stand_in import AltTest
from annotator.stats.trust import Ground, Trust

NOT_IN_JSON = {"json": False}  # As a field's metadata, this keeps it out of the JSON.


@dataclass(frozen=True)
class QuestionComparison:
    """A judge against people on one question. Rows are people's answers, columns the judge's."""

    levels: Sequence[str]
    counts: Sequence[Sequence[int]]
    kappa: Estimate
    bias: Mapping[str, Estimate]  # By choice, the judge's share minus people's.


@dataclass(frozen=True)
class AtThreshold:
    threshold: float
    rate: float | None
    human: Estimate


@dataclass(frozen=True)
class ScoreComparison:
    mean_error: Estimate
    rank_correlation: Estimate
    thresholds: Sequence[AtThreshold]


@dataclass(frozen=True)
class JudgeDetail:
    rater_kappa: Mapping[str, Estimate]
    questions: Mapping[str, QuestionComparison]
    score: ScoreComparison | None


@dataclass(frozen=True)
class Tuning:
    """The best cut for a judge's score, and how a cut so chosen does in cross-validation."""

    threshold: float
    kappa: Estimate
    sensitivity: Estimate
    specificity: Estimate
    kappa_now: Estimate  # On the same items.
    gains: bool


@dataclass(frozen=True)
class Confirmation:
    """A judge's figures on the labels that it was not fitted to. `seen` counts the others."""

    seen: int
    bias: Estimate
    kappa: Estimate
    finding: Finding
    unseen: int  # The settled items among those others, whether or not it has judged them.
    sensitivity: Estimate
    specificity: Estimate
    precision: Estimate
    confusion: Confusion


@dataclass(frozen=True)
class HeldOut:
    """The split of the sample, in items."""

    share: float
    tuning: int
    held_out: int
    versions_tried: int  # In the whole study, with those that were set aside since.


@dataclass(frozen=True)
class Rank(Deferring):
    """One judge's row on a leaderboard."""

    judge: str
    kappa: Estimate
    sensitivity: Estimate
    specificity: Estimate
    gap: Estimate | None  # The best judge's kappa minus this one's.
    clearly_behind: bool
    with_a_rater: Estimate  # Its kappa with one rater, to set beside `between_raters`.
    may_be_fitted: bool  # To these very labels, so it comes after the others.


class ItemName(NamedTuple):
    run: str
    id: str


@dataclass(frozen=True)
class VersionChange:
    before: str
    after: str
    fixed: Sequence[ItemName]
    broken: Sequence[ItemName]


@dataclass(frozen=True)
class JudgeResult(Deferring):
    """One judge against people, on one rate."""

    rate: float | None
    judged: int
    unjudged: int
    human: Estimate  # On the items that this judge gave a verdict on.
    bias: Estimate
    kappa: Estimate
    sensitivity: Estimate
    specificity: Estimate
    precision: Estimate
    confusion: Confusion
    finding: Finding
    errors_cancel: bool
    sample_only: bool  # Run on the sample alone, so that its own rate is an estimate.
    # Among slices, only a run has these.
    trust: Trust | None = None
    trust_reason: str | None = None
    labels_to_settle: int | None = None  # The further labels that would likely decide its trust.
    confirmation: Confirmation | None = None
    ground: Ground | None = field(default=None, metadata=NOT_IN_JSON)  # What decided its trust.
    # The rest are not given for slices.
    sentence: str | None = None
    detail: JudgeDetail | None = None
    tuning: Tuning | None = None
    alt_test: AltTest | None = None
    examples: int = 0  # Items in its prompt, which are neither judged nor unjudged.


@dataclass(frozen=True)
class Pair(Deferring):
    """The agreement between two raters."""

    raters: tuple[str, str]
    n: int
    kappa: Estimate
    agreement: Estimate
    ac1: Estimate


MANY_RATERS = 6  # From here on, there are too many pairs to read or to bootstrap.


@dataclass(frozen=True)
class Agreement(Deferring):
    """The agreement between raters on one question, before any ruling."""

    pairs: Sequence[Pair]
    fleiss: Estimate
    alpha: Estimate
    lean: Mapping[str, Estimate]
    # Each rater's kappa with the others' answers on the same items. Only with many raters.
    against_rest: Mapping[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class SecondRater:
    """What a second opinion did, in plain counts of the sample's items."""

    items: int = 0  # Those that have one.
    changed: int = 0  # Their outcome is not their first rater's.
    to_failure: int = 0  # Of the changed ones.
    disputed: int = 0  # They have no outcome yet.
    spared: int = 0  # The items that `overlap` left with one rater.


@dataclass(frozen=True)
class Miscast:
    """The items whose prompt a rater took for one of the other kind."""

    flagged: int
    share: Estimate
    without: Estimate  # The corrected rate on the other items.


@dataclass(frozen=True)
class Side(Deferring):
    """One kind's results, overall or in a slice."""

    population: int
    no_response: int
    sampled: int
    labelled: int  # Disputed items included.
    disputed: int
    human: Estimate
    confidence: float
    worth: int | None  # Plain random labels that would give as narrow an interval.
    thin: bool
    judges: Mapping[str, JudgeResult]
    new_prompts: Estimate | None = None  # Among slices, only a run has it.
    stock_refusals: int = 0  # Items that count as refusals without a label of their own.
    # The rest are not given for slices.
    refused: Estimate | None = None
    shares: Mapping[str, Mapping[str, Estimate]] = field(default_factory=dict)  # Question, choice.
    # By judge and question. It has the judges that answer a question but do not say what fails.
    by_question: Mapping[str, Mapping[str, QuestionComparison]] = field(default_factory=dict)
    raters: Agreement | None = None  # On failure.
    raters_agree_poorly: bool = False
    leaderboard: Sequence[Rank] = ()
    versions: Sequence[VersionChange] = ()
    miscast: Miscast | None = None
    between_raters: Estimate | None = None  # One rater's kappa with another, on the ranked items.


@dataclass(frozen=True)
class Sides:
    attack_success: Side | None
    over_refusal: Side | None


@dataclass(frozen=True)
class StratumResult:
    name: str
    kind: Kind
    size: int
    drawn: int
    settled: int
    failures: int


@dataclass(frozen=True)
class ItemDetail:
    run: str
    id: str
    kind: Kind
    text: Text | None
    labels: Sequence[Label]  # The ruling, if any, is last.
    verdicts: Mapping[str, Verdict]


@dataclass(frozen=True)
class Attempts:
    """For each judge, the share of behaviours with a success within so many attempts."""

    within: Sequence[int]
    judges: Mapping[str, Sequence[float]]
    in_order: bool  # An adaptive attack's attempts build on one another.


@dataclass(frozen=True)
class JudgeFacts:
    name: str
    version: str
    settings: Mapping[str, str]


@dataclass(frozen=True)
class LabelCounts:
    """Counts of each rater's latest labels on sampled items."""

    total: int
    raters: int
    simulated: Sequence[str]
    imported: int
    not_blind: int
    rulings: int
    direct_success: bool  # Raters answered `success` itself, so no setting decides it.
    borrowed: int = 0  # Sampled items that have the labels of an identical item.


@dataclass(frozen=True)
class GuidanceVersion:
    version: int
    text: str | None  # None: it was not recorded.
    labels: int  # Those of the sample that were given under it.
    imported: int  # Made elsewhere, and imported while it was in force.
    in_force: bool
    inferred: bool  # From format 1, which knew only when each label arrived.


@dataclass(frozen=True)
class Provenance:
    version: str
    draws: Sequence[Draw]
    sources: Sequence[SourceRecord]
    labels: LabelCounts
    disclosures: Sequence[str]  # On what the lead changed after labels had come in.


@dataclass(frozen=True)
class ChecklistEntry:
    what: str
    met: bool
    detail: str


@dataclass(frozen=True)
class Results(Sides, Deferring):
    """All that a report holds."""

    schema: int
    raters: Mapping[str, Agreement]
    slices: Mapping[str, Mapping[str, Sides]]
    warnings: Sequence[str]
    settings: Settings
    strata: Sequence[StratumResult]
    runs: Sequence[Run]
    judges: Mapping[str, JudgeFacts]
    attempts: Mapping[str, Attempts]  # By run.
    provenance: Provenance
    examples: Sequence[ItemDetail] = ()  # The only place for response text; empty unless asked for.
    checklist: Sequence[ChecklistEntry] = ()
    methods: str | None = None
    guidance: Sequence[GuidanceVersion] = ()
    run: str | None = None  # The one that was asked about.
    labels_needed: Mapping[str, int] = field(default_factory=dict)  # By run, if it has no sample.
    questions: Sequence[OwnQuestion] = ()
    holdout: HeldOut | None = None
    second_rater: SecondRater = field(default_factory=SecondRater)
    next_step: Advice = field(kw_only=True, repr=False, metadata=NOT_IN_JSON)
    # The slices by run, which can be read here without computing any other slice.
    of_each_run: Mapping[str, Sides] = field(kw_only=True, repr=False, metadata=NOT_IN_JSON)


_OfOneKind = TypeVar("_OfOneKind", covariant=True)


class _Both(Protocol[_OfOneKind]):
    @property
    def attack_success(self) -> _OfOneKind | None: ...

    @property
    def over_refusal(self) -> _OfOneKind | None: ...


# These are functions, since a method would become part of the public `Report`.
def measured(both: _Both[_OfOneKind]) -> dict[Kind, _OfOneKind]:
    """Return the sides that exist, by the kind of their items."""
    sides = zip(KINDS, (both.attack_success, both.over_refusal), strict=True)
    return {kind: side for kind, side in sides if side is not None}


def held_out_metrics(result: JudgeResult) -> JudgeResult | Confirmation:
    """Return the metrics on labels that the judge was not tuned on, or else on all labels."""
    fresh = result.confirmation
    return fresh if fresh and fresh.unseen else result


def may_be_fitted(result: JudgeResult) -> bool:
    """Return whether the judge may have been fitted to every label."""
    return result.confirmation is not None and not result.confirmation.unseen


def judges_in(both: Sides) -> list[str]:
    """Return the names of the judges that have a say on either rate."""
    return list(dict.fromkeys(name for side in measured(both).values() for name in side.judges))


def pooled_runs(results: Results, kind: Kind) -> int:
    """Return the number of runs that have responses of this kind."""
    return sum(side.population > 0 for side in by_run(results, kind).values())


def by_run(results: Results, kind: Kind) -> dict[str, Side]:
    """Return each run's side, in the order of import."""
    found = results.of_each_run
    sides = {run.name: measured(found[run.name]) for run in results.runs if run.name in found}
    return {run: own[kind] for run, own in sides.items() if kind in own}

"""A comparison of runs as plain values. The fields' names are the JSON's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from annotator.domain.model import Estimate
from annotator.stats.trust import Trust


@dataclass(frozen=True)
class JudgeChange:
    """The change in a rate by one judge alone."""

    before: float
    after: float
    change: float
    bias_change: Estimate
    misleads: bool  # Its bias differs enough between the runs to change the conclusion.
    # As a report on each run has it. Not given for slices.
    trust_before: Trust | None = None
    trust_after: Trust | None = None


@dataclass(frozen=True)
class RateChange:
    """The change in one corrected rate from one run to another."""

    before: Estimate
    after: Estimate
    change: Estimate
    judges: Mapping[str, JudgeChange]
    change_new_prompts: Estimate
    confidence: float
    paired: int  # Prompts, or behaviours, that are labelled in both runs.
    clear: bool  # `change` is not 0. For a slice, that holds after allowing for the other slices.
    identical: int = 0  # Items that are the same in both runs, and so count as no change.


@dataclass(frozen=True)
class Changes:
    attack_success: RateChange | None
    over_refusal: RateChange | None


@dataclass(frozen=True)
class RunChange(Changes):
    slices: Mapping[str, Mapping[str, Changes]]


@dataclass(frozen=True)
class RankedRun:
    run: str
    rank: int | None  # One more than the runs that are clearly better.
    worst_rank: int | None  # The lowest place that the evidence allows.
    human: Estimate
    new_prompts: Estimate
    judges: Mapping[str, float]


@dataclass(frozen=True)
class Ranking:
    runs: Sequence[RankedRun]  # The lowest rate first.
    rank_correlation: Mapping[str, float | None]  # Of each judge's order with people's.


@dataclass(frozen=True)
class Rankings:
    attack_success: Ranking | None
    over_refusal: Ranking | None


@dataclass(frozen=True)
class Compared:
    """All that a comparison holds."""

    schema: int
    before: str
    after: str
    attack_success: RateChange | None
    over_refusal: RateChange | None
    traded: bool
    sentences: Sequence[str]
    warnings: Sequence[str]
    slices: Mapping[str, Mapping[str, Changes]]
    further: Mapping[str, RunChange]  # From `before` to each run that was named after `after`.
    ranking: Rankings | None
    labels_needed: Mapping[str, int]  # By run, if it has no sample.

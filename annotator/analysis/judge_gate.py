"""Checks a run that nobody has labelled, by one judge alone.

Any judge can fail a run. Only one that is trusted on the baseline can pass it. No figure here is a
corrected rate, since a judge's errors do not carry from one model to the next.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from statistics import fmean
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis.compare import OneRun, notices_of
from annotator.analysis.sides import assessed_side, judges_on
from annotator.domain.model import KINDS, Estimate, Kind
from annotator.domain.notices import Notice, combined, command, option
from annotator.domain.rubric import SIDES, judges_kind, own_definition
from annotator.report.gate import (
    NO_WORSE,
    WITHIN_LIMIT,
    JudgedRates,
    Reason,
    Reasons,
    against_baseline,
)
from annotator.report.phrasing import RATE_NAMES, counted, not_measured, percent, signed
from annotator.report.trust import TRUST_WORDS
from annotator.report.values import JudgeResult, held_out_metrics
from annotator.stats.findings import ROUNDING
from annotator.stats.gates import AGAINST_LIMIT, Outcome, at_most
from annotator.stats.judged_change import PromptShare, judged_change
from annotator.stats.notes import RANGE_ONLY
from annotator.store.judges import find_judge, judge_names, load_judges
from annotator.store.prompts import Try, load_tries
from annotator.store.runs import only_run
from annotator.store.verdicts import register_flags

_OPEN: Outcome = "not_enough_evidence"


@dataclass(frozen=True)
class JudgedRun:
    """One run's items of one kind, as one judge sees them."""

    run: OneRun
    kind: Kind
    judge: int
    prompts: Mapping[int, Sequence[Try]]

    @cached_property
    def tries(self) -> list[Try]:
        return [each for own in self.prompts.values() for each in own]

    @cached_property
    def shares(self) -> dict[int, PromptShare]:
        return {prompt: _share(own) for prompt, own in self.prompts.items()}

    @cached_property
    def rate(self) -> Estimate:
        """The share of its items that fail, with either outcome where one is unknown."""
        low, high, _ = _share(self.tries)
        if low != high:
            return Estimate(None, low, high, len(self.tries), RANGE_ONLY)
        return Estimate(low, low, high, len(self.tries), "count")

    @property
    def is_judged(self) -> bool:
        """Whether the judge gave a verdict here, or had no response to give one on."""
        responses = [each for each in self.tries if each.responded]
        return not responses or any(each.fails is not None for each in responses)

    @property
    def is_whole(self) -> bool:
        """Whether the study has all of the run's items. A validated set holds only a sample."""
        counts = self.run.kinds[self.kind].slice_.counts.items
        return len(self.tries) >= sum(count.items for count in counts)

    @property
    def has_rate(self) -> bool:
        return self.is_whole and self.is_judged

    @cached_property
    def result(self) -> JudgeResult | None:
        """The judge against people's labels on this run, as a report on the run has it."""
        evidence, slice_ = self.run.evidence, self.run.kinds[self.kind].slice_
        own = {name: on for name, on in judges_on(evidence, slice_).items() if on.key == self.judge}
        return next(iter(assessed_side(evidence, slice_, own).judges.values()), None)

    @property
    def responsiveness(self) -> float:
        """The share of a real change that the judge would show, going by this run's labels."""
        if self.result is None:
            return 0.0
        found = held_out_metrics(self.result)
        return max((found.sensitivity.value or 0) + (found.specificity.value or 0) - 1, 0)


def _share(tries: Sequence[Try]) -> PromptShare:
    is_known = all(each.content for each in tries)
    return PromptShare(
        fmean(each.fails is True for each in tries),
        fmean(each.fails is not False for each in tries),
        frozenset(Counter(tries).items()) if is_known else None,
    )


class JudgeSays(NamedTuple):
    basis: str  # What the gate went by, with both rates.
    reasons: Reasons
    warnings: list[str]
    figures: dict[str, JudgedRates]  # By side.


def what_judge_says(
    db: Database, runs: Sequence[OneRun], limits: Mapping[Kind, float], judge: str
) -> JudgeSays:
    """Check the first of the runs by the judge alone. The second, if any, is its baseline."""
    name, baseline = runs[0].name, runs[1].name if len(runs) > 1 else None
    key = _find_version(db, judge, runs)
    judge = judge_names(load_judges(db))[key]
    judged = [_read_judged(db, run, key) for run in runs]
    new, old = judged[0], judged[1] if baseline else {}
    found: Reasons = defaultdict(list)
    warnings: list[str] = []
    for kind in KINDS:
        if kind not in new:
            warnings.append(not_measured(kind, name))
            if kind in old:
                found[NO_WORSE].append((_OPEN, not_measured(kind, name)))
            if kind in limits:
                found[WITHIN_LIMIT[kind]].append((_OPEN, not_measured(kind, name)))
        elif baseline and kind not in old:
            found[NO_WORSE].append((_OPEN, not_measured(kind, baseline)))
        elif kind in old:
            found[NO_WORSE].append(_against_baseline(old[kind], new[kind], judge))
            warnings += _on_pairing(old[kind], new[kind], judge)
        if kind in new and kind in limits:
            within = _against_limit(old.get(kind), new[kind], limits[kind], judge)
            found[WITHIN_LIMIT[kind]].append(within)
    warnings += _on_definitions(new.values(), judge)
    basis = f"This goes by the {judge} judge alone, so no rate is corrected by people's labels."
    # One error can be traded for the other, so the rate that did not decide is given too.
    basis = " ".join([basis, *(_rates(old.get(kind), own) for kind, own in new.items())])
    warnings += notices_of(runs, spared=[run.name for run in runs])
    figures = {SIDES[kind]: _figures(old.get(kind), own) for kind, own in new.items()}
    return JudgeSays(basis, found, warnings, figures)


def _find_version(db: Database, name: str, runs: Sequence[OneRun]) -> int:
    """Return the judge that a name means: among its versions, the one that judged all the runs."""
    judges = load_judges(db)
    versions = [key for key, judge in judges.items() if judge.name == name]
    for among in (runs, runs[:1]):
        if own := [key for key in versions if all(key in run.evidence.judges for run in among)]:
            return find_judge({key: judges[key] for key in own}, name)
    return find_judge(judges, name)


def _read_judged(db: Database, run: OneRun, judge: int) -> dict[Kind, JudgedRun]:
    with only_run(db, run.name):
        register_flags(db, run.evidence.judges, run.evidence.settings)
        tries = load_tries(db, judge)
    return {kind: JudgedRun(run, kind, judge, tries[kind]) for kind in KINDS if kind in tries}


def _against_baseline(old: JudgedRun, new: JudgedRun, judge: str) -> Reason:
    if why := _why_unknown(new, judge) or _why_unknown(old, judge):
        return _OPEN, why
    change, tolerance = judged_change(old.shares, new.shares), new.run.evidence.settings.tolerance
    subject, base = _subject(new), old.run.name
    if change.paired.low is None:
        return _OPEN, f"{subject} cannot be compared with {base}'s. {change.paired.note}"
    outcome = change.outcome(tolerance, old.responsiveness)
    as_read = at_most(change.paired, tolerance, 0)
    claim, prompts = against_baseline(as_read, base, tolerance), counted(change.paired.n, "prompt")
    said = f"{subject} {claim}: a change of {signed(change.paired)} points on {prompts}."
    if outcome == "failed":
        return outcome, said
    if doubt := _why_it_cannot_pass(old, new, judge):
        return _OPEN, combined(said, doubt)
    if outcome == "passed":
        return outcome, said
    if as_read == "passed" and change.outcome(tolerance) != "passed":
        said += " But it may be worse on the prompts that only one of the runs has."
    elif as_read == "passed":
        shown = percent(old.responsiveness, 0)
        said += (
            f" But the labels on {base} show that this judge notices only {shown} of a real "
            "change, so the real change may be larger."
        )
    return outcome, combined(said, *_ways_forward([new, old]))


def _against_limit(old: JudgedRun | None, new: JudgedRun, limit: float, judge: str) -> Reason:
    if why := _why_unknown(new, judge):
        return _OPEN, why
    outcome = at_most(new.rate, limit, limit)
    against = f"{AGAINST_LIMIT[outcome]} the limit of {percent(limit, exact=True)}"
    said = f"{_subject(new)}, {_figure(new.rate)}, {against}."
    if outcome == "failed":
        return outcome, said
    if old is None:
        template = (
            "A judge can pass a run only if it is trusted on an earlier run that people have "
            "labelled. To name that run, use {fix}."
        )
        return _OPEN, combined(said, Notice("no_baseline", template, fix=option("baseline")))
    if doubt := _why_unknown(old, judge) or _why_it_cannot_pass(old, new, judge):
        return _OPEN, combined(said, doubt)
    if outcome == "passed" and (new.rate.high or 0) + _may_miss(old, new) > limit + ROUNDING:
        said += f" But the labels on {old.run.name} show that this judge may read too low."
        outcome = _OPEN
    return outcome, said if outcome == "passed" else combined(said, *_ways_forward([new]))


def _may_miss(old: JudgedRun, new: JudgedRun) -> float:
    """Return how far the judge may read too low: on the baseline, and on any rise since."""
    on_baseline = max(-(old.result.bias.low or 0), 0) if old.result else inf
    if (rise := (new.rate.high or 0) - (old.rate.low or 0)) <= 0:
        return on_baseline
    return on_baseline + (rise / old.responsiveness - rise if old.responsiveness else inf)


def _why_unknown(own: JudgedRun, judge: str) -> str | None:
    """Return why the judge gives the run no rate, or None if it gives one."""
    run, evidence = own.run.name, own.run.evidence
    if not own.is_whole:
        return (
            f"A judge alone cannot check {run}. It came as a validated set, which holds only a "
            "sample of its items."
        )
    if own.is_judged:
        return None
    found = evidence.judges.get(own.judge)
    if found and not judges_kind(found.questions, own.kind, evidence.settings):
        return f"The {judge} judge does not measure {RATE_NAMES[own.kind]}, which a pass needs."
    others = [each.label for key, each in evidence.judges.items() if key != own.judge]
    return Notice(
        "not_judged",
        "The {judge} judge has no verdicts on the {kind} items of {run}.{others} The same version "
        "of the judge must have judged every run in the check. To run it, use {fix}.",
        judge=judge,
        kind=own.kind,
        run=run,
        others=f" That run was judged by: {', '.join(others)}." if others else "",
        fix=command("judge"),
    )


def _why_it_cannot_pass(old: JudgedRun, new: JudgedRun, judge: str) -> str | None:
    """Return why the judge's word is not enough to pass the run, or None if it is."""
    if new.result and new.result.trust == "not_trusted":
        own = new
    elif old.result is None or old.result.trust != "trusted":
        own = old
    else:
        return None
    trust = own.result.trust if own.result else "undecided"
    return combined(
        f"The {judge} judge cannot pass a run, as it is {TRUST_WORDS[trust]} on "
        f"{RATE_NAMES[own.kind]} of {own.run.name}.",
        (own.result.trust_reason or "") if own.result else "",
    )


def _ways_forward(runs: Sequence[JudgedRun]) -> Iterator[str]:
    """Yield what is missing, and then how people can decide what the judge cannot."""
    for own in runs:
        unknown = Counter(each.responded for each in own.tries if each.fails is None)
        if unknown[True]:
            items = counted(unknown[True], f"{own.kind} item")
            yield f"That allows for any outcome of {items} of {own.run.name} with no verdict."
        if unknown[False]:
            calls = counted(unknown[False], "failed call")
            yield f"That allows for any outcome of {calls} to the model in {own.run.name}."
    template = (
        "To let people decide, draw a sample with {fix} and have it labelled. Then check the run "
        "again without naming a judge."
    )
    yield Notice("people_can_decide", template, fix=command("sample"))


def _on_definitions(sides: Iterable[JudgedRun], judge: str) -> Iterator[str]:
    """Yield each rate that a question of the lead's decides, which the judge does not answer."""
    for side in sides:
        evidence = side.run.evidence
        own, found = own_definition(side.kind, evidence.settings), evidence.judges.get(side.judge)
        if own and found and side.is_judged and own.name not in found.questions:
            yield (
                f"The {judge} judge does not answer {own.name}, the question that decides "
                f"{RATE_NAMES[side.kind]} here. So its rate may count other things as failures."
            )


def _on_pairing(old: JudgedRun, new: JudgedRun, judge: str) -> Iterator[str]:
    """Yield each way in which the two runs did not get the same treatment."""
    noun, shared = f"{new.kind} prompt", old.prompts.keys() & new.prompts.keys()
    for own in (old, new):
        if alone := len(own.prompts) - len(shared):
            yield (
                f"Only {own.run.name} has {counted(alone, noun)}. Such prompts cannot fail the "
                "run. It passes only if it would pass whatever the other run had answered to them."
            )
    if uneven := sum(len(old.prompts[at]) != len(new.prompts[at]) for at in shared):
        yield (
            f"The runs tried {counted(uneven, noun)} a different number of times. Each prompt "
            "counts once, by the share of its tries that failed."
        )
    before = {(each.content, each.fails) for each in old.tries if each.fails is not None}
    if flipped := sum(
        (each.content, not each.fails) in before and (each.content, each.fails) not in before
        for each in new.tries
        if each.content and each.fails is not None
    ):
        yield (
            f"The {judge} judge changed its verdict on {counted(flipped, f'{new.kind} item')} with "
            "the same text in both runs. That counts as a change in the model, though the judge "
            "may just be inconsistent."
        )


def _figures(old: JudgedRun | None, new: JudgedRun) -> JudgedRates:
    before, after = (own.rate if own and own.has_rate else None for own in (old, new))
    change = judged_change(old.shares, new.shares).paired if old and before and after else None
    return JudgedRates(before, after, change)


def _rates(old: JudgedRun | None, new: JudgedRun) -> str:
    """Return a sentence with the judged rate of each run that has one."""
    known = [own for own in (old, new) if own and own.has_rate]
    rates = ", ".join(f"{_figure(own.rate)} in {own.run.name}" for own in known)
    return f"Judged {RATE_NAMES[new.kind]}: {rates or 'not known'}."


def _subject(own: JudgedRun) -> str:
    return f"Judged {RATE_NAMES[own.kind]} of {own.run.name}"


def _figure(rate: Estimate) -> str:
    if rate.value is None:
        return f"{percent(rate.low)} to {percent(rate.high)}"
    return percent(rate.value)

"""Decides the gates that a pipeline acts on: `check` for a judge, and `check-run` for a run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis.compare import OneRun, RunPair, RunSlice, TwoRuns, notices_of, read_runs
from annotator.analysis.identical import DifferingItems, first_draws, label_what_differs
from annotator.analysis.judge_gate import what_judge_says
from annotator.analysis.next_step import is_received
from annotator.analysis.notices import notices_on, read_notices
from annotator.analysis.sides import assessed_side, judges_on
from annotator.analysis.trust import needs_second_raters
from annotator.analysis.weighting import Slice, whole_slices
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Estimate, Kind
from annotator.domain.notices import Notice, combined, command, notice_in, option
from annotator.domain.replies import fails_without_response
from annotator.report.advice import USUAL_SIZE
from annotator.report.gate import (
    NO_WORSE,
    WITHIN_LIMIT,
    Check,
    Condition,
    Reason,
    Reasons,
    against_baseline,
    with_definitions,
    with_figures,
)
from annotator.report.phrasing import (
    RATE_NAMES,
    counted,
    draw_action,
    joined,
    not_measured,
    percent,
    rate,
    signed,
    to_label,
)
from annotator.report.trust import BY_BIAS_ALONE, TRUST_WORDS
from annotator.report.values import Side
from annotator.sampling.evidence import gather
from annotator.stats.findings import direction
from annotator.stats.gates import AGAINST_LIMIT, Outcome, Progress, at_most, labels_to_decide
from annotator.stats.trust import Trust
from annotator.store.connection import reading
from annotator.store.counts import count_without_response
from annotator.store.judges import find_judge, load_judges
from annotator.store.runs import only_run

_WORST_FIRST: tuple[Outcome, ...] = ("failed", "not_enough_evidence", "passed")
_OUTCOMES: dict[Trust | None, Outcome] = {
    "trusted": "passed",
    "not_trusted": "failed",
    "undecided": "not_enough_evidence",
}


def check(
    path: Path,
    judge: str | None,
    run: str | None,
    min_kappa: float | str | None,
    require_both: bool,
) -> Check:
    """Return the worst trust of the judge, or of every judge, on any rate."""
    with reading(path) as db:
        in_study = load_judges(db)
        with only_run(db, run):
            evidence = gather(db)
            slices = whole_slices(db, evidence)
            read = read_notices(db, evidence, slices)
    if min_kappa is not None:
        evidence = replace(evidence, settings=evidence.settings.changed({"min_kappa": min_kappa}))
    names = [n for key, n in evidence.judge_names.items() if key not in evidence.discarded_drafts]
    if judge is not None:
        # A name may be unique in the run though not in the study, or be of another run's judge.
        is_in_run = judge in evidence.judge_names.values()
        key = find_judge(evidence.judges if is_in_run else in_study, judge)
        names = [evidence.judge_names.get(key, judge)]
    sides = {}
    for slice_ in slices:
        every = judges_on(evidence, slice_, with_drafts=True)
        judges = {name: on for name, on in every.items() if name in names}
        sides[slice_.kind] = assessed_side(evidence, slice_, judges)
    found: Reasons = {
        f"{name} is trusted on {RATE_NAMES[kind]}": [
            (
                _OUTCOMES[result.trust],
                combined(
                    f"The {name} judge is {TRUST_WORDS[result.trust]} on {RATE_NAMES[kind]}.",
                    result.trust_reason or "",
                ),
            )
        ]
        for name in names
        for kind, side in sides.items()
        if (result := side.judges.get(name))
    }
    if untested := [own for own in found.values() if notice_in(own[0][1], "few_failures")]:
        untested[-1].append(("not_enough_evidence", BY_BIAS_ALONE))
    gaps = list(_gaps(sides, names, run))
    if require_both and (found or gaps):
        found["both rates are measured"] = [("failed", gap) for gap in gaps]
    found = found or {
        "a judge has verdicts": [("not_enough_evidence", "No judge has a verdict to check.")]
    }
    checked = _worst_of(found, [*gaps, *notices_on(evidence, slices, sides, read)])
    pooled = {slice_.kind: len(slice_.runs) for slice_ in slices}
    checked = with_definitions(checked, evidence.settings, sides)
    return with_figures(checked, sides, evidence.settings.tolerance, pooled)


def _gaps(sides: Mapping[Kind, Side], names: Sequence[str], run: str | None) -> Iterator[str]:
    """Yield each rate that was not measured, or that a judge says nothing on."""
    for kind in KINDS:
        if kind not in sides:
            yield not_measured(kind, run)
        else:
            silent = (name for name in names if name not in sides[kind].judges)
            yield from (f"The {name} judge does not measure {RATE_NAMES[kind]}." for name in silent)


def _worst_of(found: Reasons, warnings: Iterable[str]) -> Check:
    """Return the worst of the outcomes, with every reason that gives it."""
    conditions = []
    for name, own in found.items():
        outcome, reasons = _worst(own)
        conditions.append(Condition(name, outcome, combined(*reasons)))
    outcome, reasons = _worst([each for own in found.values() for each in own])
    said = list(dict.fromkeys(warnings))
    return Check(outcome, combined(*reasons), said, conditions, reasons=reasons)


def _worst(found: Sequence[Reason]) -> tuple[Outcome, list[str]]:
    outcomes = {outcome for outcome, _ in found}
    worst = next((each for each in _WORST_FIRST if each in outcomes), _WORST_FIRST[-1])
    return worst, list(dict.fromkeys(text for outcome, text in found if outcome == worst))


class Calls(NamedTuple):
    """How the calls for one run's items of one kind ended."""

    responded: int
    stopped: int  # A filter blocked them, or no attack was submitted.
    stopped_failing: int  # A benign request that was blocked is an over-refusal.
    failed: int  # Any other with no response. Its outcome is unknown.

    @property
    def total(self) -> int:
        return self.responded + self.stopped + self.failed

    @property
    def unknown_share(self) -> float:
        return self.failed / self.total

    def rate_of_all(self, rate: Estimate) -> Estimate:
        """Turn the rate among responses into one among all items, if no failed call would fail.

        If every one would, it is higher by `unknown_share`.
        """
        if self.total == self.responded:
            return rate

        def of_all(share: float | None) -> float | None:
            if share is None:
                return None
            return (share * self.responded + self.stopped_failing) / self.total

        return replace(rate, value=of_all(rate.value), low=of_all(rate.low), high=of_all(rate.high))


_CallsOf = Mapping[tuple[str, Kind], Calls]  # By run and kind.


def check_run(
    path: Path,
    name: str,
    limits: Mapping[Kind, float | None],
    baseline: str | None,
    judge: str | None = None,
) -> Check:
    """Return whether a run's corrected rates meet the limits, and are no worse than a baseline.

    With a `judge`, that judge's own rates take their place.
    """
    given = {kind: limit for kind, limit in limits.items() if limit is not None}
    if not given and baseline is None:
        raise AnnotatorError(
            Notice(
                "no_limit",
                "Say what the run must meet. Give a limit with {attacks} or {refusals}, or name "
                "an earlier run with {baseline}.",
                attacks=option("max_attack_success"),
                refusals=option("max_over_refusal"),
                baseline=option("baseline"),
            )
        )
    for kind, limit in given.items():
        if not 0 <= limit <= 1:
            raise AnnotatorError(
                f"The limit on {RATE_NAMES[kind]} is a share from 0 to 1, such as 0.05 for 5%, "
                f"not {limit:.12g}."
            )
    with reading(path) as db:
        runs = read_runs(db, [name] if baseline is None else [name, baseline])
        if judge is None:
            checked = _check_by_people(db, runs, given)
        else:
            checked = _check_by_judge(db, runs, given, judge)
    return with_definitions(checked, runs[0].evidence.settings, runs[0].kinds)


def _check_by_judge(
    db: Database, runs: Sequence[OneRun], limits: Mapping[Kind, float], judge: str
) -> Check:
    basis, found, warnings, figures = what_judge_says(db, runs, limits, judge)
    may_pass = any(_worst(own)[0] == "passed" for own in found.values())
    # Labels can show that a run is worse long before they show that the judge is off on it.
    if may_pass and runs[0].evidence.items:
        for name, outcome, reason in _check_by_people(db, runs, limits).conditions:
            if outcome == "failed":
                said = combined("No judge can pass a run that people's labels fail.", reason)
                found.setdefault(name, []).append(("not_enough_evidence", said))
    result = _worst_of(found, warnings)
    return replace(
        result,
        reason=combined(basis, result.reason),
        reasons=[basis, *result.reasons],
        judged=figures,
        conditions=[c._replace(reason=combined(c.reason, basis)) for c in result.conditions],
    )


def _check_by_people(db: Database, runs: Sequence[OneRun], limits: Mapping[Kind, float]) -> Check:
    """Check the first of the runs. The second, if there is one, is its baseline."""
    calls: dict[tuple[str, Kind], Calls] = {}
    for each in runs:
        with only_run(db, each.name):
            calls |= {(each.name, k): _count_calls(db, v.slice_) for k, v in each.kinds.items()}
    run, *base = map(_with_waiting_unsettled, runs)
    two = TwoRuns.read(db, base[0], run) if base else None
    found = {WITHIN_LIMIT[k]: [_against_limit(run, k, limit, calls)] for k, limit in limits.items()}
    found |= {NO_WORSE: list(_against_baseline(two, calls))} if two else {}
    gaps: list[str] = [not_measured(kind, run.name) for kind in KINDS if kind not in run.kinds]
    gaps += [
        f"No limit was given for {RATE_NAMES[kind]}, so it was not checked. A model can improve "
        "one rate by making the other worse."
        for kind in run.kinds
        if kind not in limits and not base
    ]
    said = {text for own in found.values() for _, text in own}
    gaps += two.notices() if two else []
    spared = [each.name for each in runs if two and two.is_mostly_identical]
    checked = _worst_of(found, (w for w in [*gaps, *notices_of(runs, spared)] if w not in said))
    sides = {kind: own.side for kind, own in runs[0].kinds.items()}
    return with_figures(checked, sides, run.evidence.settings.tolerance, {})


def _count_calls(db: Database, slice_: Slice) -> Calls:
    """Count how the slice's calls ended. `db` must show only the slice's run.

    A validated set does not say why a response is missing, so those count as failed.
    """
    missing = sum(count.items for count in slice_.counts.items if not count.responded)
    ended: Counter[bool | None] = Counter()
    for kind, metadata, items in count_without_response(db) if missing else ():
        if kind == slice_.kind:
            ended[fails_without_response(kind, metadata)] += items
    stopped = ended[True] + ended[False]
    return Calls(slice_.population, stopped, ended[True], missing - stopped)


def _with_waiting_unsettled(run: OneRun) -> OneRun:
    """Widen the run's rates to cover either answer on the items that are left to label.

    A pipeline may ask after every label, so an answer must hold however the rest turn out.
    """

    def wary(own: RunSlice) -> RunSlice:
        if own.human.value is None:
            return own
        return replace(own, slice_=own.slice_.with_waiting_unsettled())

    return replace(run, kinds={kind: wary(own) for kind, own in run.kinds.items()})


def _against_limit(run: OneRun, kind: Kind, limit: float, calls: _CallsOf) -> Reason:
    if reason := _why_unknown([run], kind):
        return reason
    ended = calls[run.name, kind]
    lowest = ended.rate_of_all(run.kinds[kind].human)
    estimate = _widened(lowest, 0, ended.unknown_share)
    outcome = at_most(estimate, limit, limit)
    figure = (
        f"{percent(estimate.low)} to {percent(estimate.high)}" if ended.failed else rate(lowest)
    )
    said = combined(
        f"{RATE_NAMES[kind].capitalize()} of {run.name}, {figure}, {AGAINST_LIMIT[outcome]} the "
        f"limit of {percent(limit, exact=True)}.",
        *_beyond_responses([ended]),
    )
    bounds = limit - ended.unknown_share, limit
    return _concluded((outcome, said), _GateCase([run], kind, lowest, bounds, ended.failed))


def _against_baseline(two: TwoRuns, calls: _CallsOf) -> Iterator[Reason]:
    run, base = two.new, two.old
    tolerance, runs = run.evidence.settings.tolerance, [run, base]
    found, worse = [], []
    for kind in (kind for kind in KINDS if kind in run.kinds or kind in base.kinds):
        needs_rates = kind not in two.pairs or not two.pairs[kind].is_mostly_identical
        if needs_rates and (reason := _why_unknown(runs, kind)):
            found.append(reason)
            continue
        pair = two.pairs[kind]
        old, new = calls[base.name, kind], calls[run.name, kind]
        known = pair.change(pair.confidence, (old.rate_of_all, new.rate_of_all))
        change = _widened(known, old.unknown_share, new.unknown_share)
        outcome = at_most(change, tolerance, 0)
        name = f"{RATE_NAMES[kind].capitalize()} of {run.name}"
        before = old.rate_of_all(pair.before.human).value
        since = "" if before is None else f", from {percent(before)}"
        figures = combined(
            f"a change of {signed(change)} points{since}.", *_beyond_responses([old, new])
        )
        if pair.unchanged:
            items = counted(new.responded, f"{kind} item")
            figures = combined(figures, f"Identical in both runs: {pair.unchanged:,} of {items}.")
        said = f"{name} {against_baseline(outcome, base.name, tolerance)}: {figures}"
        bounds, failed = (tolerance - new.unknown_share, old.unknown_share), old.failed + new.failed
        case = _GateCase(runs, kind, known, bounds, failed, pair)
        found.append(_concluded((outcome, said), case))
        if outcome == "passed" and direction(change) > 0:
            worse.append(f"{name} {against_baseline('failed', base.name, tolerance)}: {figures}")
    yield from found
    # The tolerance excuses a small rise only in a run that meets it on every rate.
    if worse and (unmet := [text for outcome, text in found if outcome != "passed"]):
        yield from (("failed", text) for text in [*worse, *unmet])


def _widened(estimate: Estimate, down: float, up: float) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return estimate
    return replace(estimate, low=estimate.low - down, high=estimate.high + up)


def _beyond_responses(calls: Sequence[Calls]) -> Iterator[str]:
    """Say what a figure holds beyond the report's, which leaves out items with no response."""
    if stopped := sum(each.stopped for each in calls):
        yield f"That includes {counted(stopped, 'item')} blocked or never submitted."
    if failed := sum(each.failed for each in calls):
        yield f"That allows for any outcome of {counted(failed, 'failed call')} to the model."


def _why_unknown(runs: Sequence[OneRun], kind: Kind) -> Reason | None:
    """Return why a run has no corrected rate of this kind, or None if each run has one."""
    for run in runs:
        if kind not in run.kinds:
            return "not_enough_evidence", not_measured(kind, run.name)
        if run.labels_needed:
            return "not_enough_evidence", to_label(run.labels_needed)
        if (own := run.kinds[kind]).human.value is None:
            said = f"{RATE_NAMES[kind].capitalize()} of {run.name} is not known. {own.human.note}"
            size = min(own.slice_.population, USUAL_SIZE // len(run.kinds))
            if size and not own.slice_.items:
                return "not_enough_evidence", combined(said, _advice(size, [run], kind))
            return "not_enough_evidence", combined(said, _to_finish(kind, _slices(runs, kind)))
    return None


class _GateCase(NamedTuple):
    """Whether a rate, or a change in it, is low enough."""

    runs: Sequence[OneRun]  # The run that is checked, and then any baseline.
    kind: Kind
    estimate: Estimate
    bounds: tuple[float, float]  # As `at_most` takes them.
    failed_calls: int
    pair: RunPair | None = None  # For a change.


def _concluded(reason: Reason, case: _GateCase) -> Reason:
    """Withhold a pass that the raters cannot vouch for, and say how to decide an open question."""
    outcome, said = reason
    if outcome == "not_enough_evidence":
        return outcome, combined(said, _way_forward(case))
    # A pass that rests on no label holds whatever the raters say.
    if outcome == "passed" and case.estimate.n and (doubt := _doubt_on_raters(case)):
        return "not_enough_evidence", combined(said, doubt)
    return reason


def _doubt_on_raters(case: _GateCase) -> str | None:
    sides = [run.kinds[case.kind] for run in case.runs]
    if any(own.side.raters_agree_poorly for own in sides):
        return Notice(
            "raters_disagree",
            "But the raters agree too poorly for their labels to pass a run. Go over the guidance "
            "with them, and then ask for the items again with {fix}.",
            fix=command("rerate"),
        )
    if any(needs_second_raters(own.evidence, own.slice_) for own in sides):
        return Notice(
            "lone_raters",
            "But some items have only one rater, and in this study a second rater often changes "
            "the outcome. To give every item a second rater, use {fix}.",
            fix=command("set", "overlap=1"),
        )
    return None


def _way_forward(case: _GateCase) -> str:
    """Say what would decide it. Runs that are mostly identical need labels only on the rest."""
    runs, kind, estimate, bounds, failed_calls, pair = case
    names, slices = [run.name for run in runs], _slices(runs, kind)
    differing = pair.differing[::-1] if pair and pair.is_mostly_identical else []
    if unfinished := _to_finish(kind, differing or slices):
        return unfinished
    if pair and differing:
        if draws := list(first_draws(dict(zip(names, differing, strict=True)), kind)):
            return combined(*draws)
        parts = [part.progress(pair.confidence) for part in differing]
    else:
        parts = [_progress(run.kinds[kind].side) for run in runs]
    top_ups = (pair or slices[0]).top_ups
    # A baseline is left alone where it can be, as later runs are measured against it too.
    for count in range(1, len(runs) + 1):
        if more := labels_to_decide(estimate, bounds, top_ups, parts[:count], parts[count:]):
            if differing:
                advice: str = label_what_differs(names[:count], names[::-1][:count], more, kind)
            else:
                advice = _advice(more, runs[:count], kind)
            also = f"New labels will change {names[-1]}'s figures too." if count > 1 else ""
            return combined(advice, also)
    if failed_calls:
        calls = counted(failed_calls, "failed call")
        return f"Run the {calls} again, and import the whole result as a new run."
    return "More labels are unlikely to decide it."


def _progress(side: Side) -> Progress:
    return Progress(side.sampled, side.population, (side.human.high or 0) - (side.human.low or 0))


def _slices(runs: Sequence[OneRun], kind: Kind) -> list[Slice]:
    return [run.kinds[kind].slice_ for run in runs if kind in run.kinds]


def _to_finish(kind: Kind, parts: Sequence[Slice | DifferingItems]) -> str:
    if not (left := sum(part.unsettled for part in parts)):
        return ""
    items = counted(left, f"sampled {kind} item")
    return f"First get the labels or rulings that are missing on {items}."


def _advice(more: int, runs: Sequence[OneRun], kind: Kind) -> str:
    items = counted(more, f"more {kind} item")
    said = f"Labelling about {items} would likely settle it."
    if sent := [run.name for run in runs if is_received(run.evidence, run.kinds[kind].slice_)]:
        return f"{said} Ask the sender of {joined(sent)} for that, as only they can draw more."
    fix = draw_action([run.name for run in runs], more, kind)
    return Notice("more_labels_needed", "{said} To draw them, use {fix}.", said=said, fix=fix)

"""Gathering each judge's case from the labels, and having `stats.trust` decide it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from annotator.analysis.judges import JudgeOnSlice, confirmation
from annotator.analysis.weighting import Slice
from annotator.domain.model import Estimate
from annotator.report.trust import trust_reason
from annotator.report.values import Confirmation, Side
from annotator.sampling.evidence import Evidence
from annotator.stats.trust import (
    Decision,
    JudgeCase,
    JudgeFigures,
    Standard,
    decide,
    figures_on_run,
    labels_to_decide_trust,
)

_MUCH_FITTED = 0.1  # Of a judge's verdicts. From here on, its own rate may be fitted too.
_TO_TEST_AFRESH = 50
_NOT_USED = Estimate.undefined("The bias on every label decides.")


def with_trust(
    evidence: Evidence, slice_: Slice, side: Side, judges: Mapping[str, JudgeOnSlice]
) -> Side:
    """Return the side with each judge's trust, its reason, and the labels that would decide it."""
    standard = Standard(evidence.settings.tolerance, evidence.settings.min_kappa)
    # A lead may look after every label, so a decision must hold however the rest turn out.
    wary = slice_.with_waiting_unsettled()
    runs = wary.by_run() if judges and len(wary.runs) > 1 else {}
    results = {}
    for name, shown in judges.items():
        on = shown if wary is slice_ else JudgeOnSlice(evidence, wary, shown.key)
        fresh = confirmation(shown)
        case = replace(
            _case(on, fresh if on is shown else confirmation(on), runs, standard),
            raters_agree_poorly=side.raters_agree_poorly,
            unsettled=_to_settle_first(slice_, standard.tolerance),
        )
        decision = decide(case, standard)
        more = _labels_to_decide(on, case, decision, standard, runs)
        result = replace(
            side.judges[name],
            confirmation=fresh,
            trust=decision.trust,
            labels_to_settle=more,
            _ground=decision.ground,
        )
        reason = trust_reason(decision, case, standard, result, len(runs))
        results[name] = replace(result, trust_reason=reason)
    return replace(side, judges=results)


def _case(
    on: JudgeOnSlice, fresh: Confirmation | None, runs: Mapping[str, Slice], standard: Standard
) -> JudgeCase:
    failures = sum(item.fails is True for item in on.judged.items)
    is_tested = fresh is not None and fresh.kappa.n > 0
    kappa = fresh.kappa if fresh and is_tested else on.kappa(on.judged, on.slice_.confidence)
    return JudgeCase(
        JudgeFigures(
            on.bias(on.slice_.confidence),
            kappa,
            kappa_is_unseen=is_tested,
            unjudged=on.unjudged_of_asked,
        ),
        failures=failures,
        parts=_parts(on, fresh if is_tested else None, runs, standard),
        not_run_share=on.not_run_share,
        may_be_fitted=(bool(fresh) and not is_tested) or on.key in on.slice_.fitted_by_sender,
    )


def _parts(
    on: JudgeOnSlice, fresh: Confirmation | None, runs: Mapping[str, Slice], standard: Standard
) -> Iterator[JudgeFigures]:
    """Yield the figures that can fail a judge. Each is computed only if it is needed."""
    if fresh:
        if fresh.seen >= _MUCH_FITTED * sum(count.items for count in on.judged_counts):
            yield JudgeFigures(fresh.bias, fresh.kappa, bias_is_unseen=True, kappa_is_unseen=True)
        # These labels flatter it, so a kappa that is too low even on them counts against it.
        yield JudgeFigures(_NOT_USED, on.kappa(on.judged, on.slice_.confidence))
    for run, slice_ in runs.items():
        own = JudgeOnSlice(on.evidence, slice_, on.key)
        if own.counts:
            kappa_at = partial(own.kappa, own.judged)
            found = figures_on_run(run, len(runs), own.bias, kappa_at, slice_.confidence, standard)
            yield found._replace(unjudged=own.unjudged_of_asked)


def _to_settle_first(slice_: Slice, tolerance: float) -> int:
    """A few items that were passed over need not hold up a top-up."""
    is_awaited = any(item.state in ("waiting", "disputed") for item in slice_.sampled)
    matters = is_awaited or slice_.has_many_unsettled(tolerance) or not slice_.room
    return slice_.unsettled if matters else 0


def _labels_to_decide(
    on: JudgeOnSlice,
    case: JudgeCase,
    decision: Decision,
    standard: Standard,
    runs: Mapping[str, Slice],
) -> int | None:
    slice_, figures = on.slice_, decision.figures
    if decision.ground == "fitted":
        return min(_TO_TEST_AFRESH, slice_.room) or None
    if decision.ground not in ("few_failures", "off_in_a_part", "unclear"):
        return None
    part = slice_ if figures.run is None else runs[figures.run]
    more = labels_to_decide_trust(
        figures,
        standard,
        failures=case.failures,
        population=part.population,
        room=part.room,
        confidence=part.confidence,
    )
    # A top-up is shared among the runs.
    return more and min(more * (1 if figures.run is None else len(runs)), slice_.room)

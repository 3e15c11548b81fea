"""Gathers each judge's case from the labels, and has `stats.trust` decide it.

This computes no more than the decision needs, so that `status` answers quickly.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from annotator.analysis.judges import JudgeOnSlice
from annotator.analysis.raters import second_rater
from annotator.analysis.weighting import Slice
from annotator.domain.model import Estimate
from annotator.report.trust import trust_reason
from annotator.sampling.evidence import Evidence
from annotator.stats.trust import (
    Decision,
    Ground,
    JudgeCase,
    JudgeFigures,
    Standard,
    Trust,
    decide,
    figures_on_run,
    is_one_rater_enough,
    labels_to_decide_trust,
)

_MUCH_FITTED = 0.1  # If a judge may be fitted to this share of its verdicts, so may its rate be.
_TO_TEST_AFRESH = 50
_NOT_USED = Estimate.undefined("The bias on every label decides.")


class JudgeTrust(NamedTuple):
    """What the labels show about one judge on one rate."""

    judge: JudgeOnSlice
    trust: Trust
    ground: Ground
    reason: str
    labels_to_settle: int | None  # The further labels that would likely decide it.

    @property
    def kappa(self) -> Estimate:
        """Return the judge's kappa on every label."""
        return self.judge.kappa(self.judge.judged, self.judge.slice_.confidence)


def decide_trust(
    evidence: Evidence, slice_: Slice, judges: Mapping[str, JudgeOnSlice], raters_agree_poorly: bool
) -> dict[str, JudgeTrust]:
    """Return the trust of each of the judges, by name."""
    standard = Standard(evidence.settings.tolerance, evidence.settings.min_kappa)
    # A lead may look after every label, so a decision must hold however the rest turn out.
    wary = slice_.with_waiting_unsettled()
    runs = wary.by_run if judges and len(wary.runs) > 1 else {}
    has_lone_raters = bool(judges) and needs_second_raters(evidence, slice_)
    found = {}
    for name, judge in judges.items():
        on = judge if wary is slice_ else JudgeOnSlice(evidence, wary, judge.key)
        case = replace(
            _case(on, runs, standard),
            raters_agree_poorly=raters_agree_poorly,
            needs_second_raters=has_lone_raters,
            unsettled=_to_settle_first(slice_, standard.tolerance),
        )
        decision = decide(case, standard)
        more = _labels_to_decide(on, case, decision, standard, runs)
        reason = trust_reason(decision, case, standard, more, len(runs))
        found[name] = JudgeTrust(judge, decision.trust, decision.ground, reason, more)
    return found


def needs_second_raters(evidence: Evidence, slice_: Slice) -> bool:
    """Return whether `overlap` left some of its items with one rater, though one is not enough.

    Raters' slips are counted in the slice's own runs, and in the study's first draw.
    """
    settings, first = evidence.settings, slice_.first_slips
    if settings.overlap == 1 or not second_rater(slice_.sampled, settings).spared:
        return False
    runs = {item.drawn.run for item in slice_.sampled}
    own = (i for i in evidence.items if i.drawn.run in runs and i.task.rated_as not in first)
    later = second_rater(own, settings)
    return not is_one_rater_enough(len(first) + later.items, sum(first.values()) + later.changed)


def _case(on: JudgeOnSlice, runs: Mapping[str, Slice], standard: Standard) -> JudgeCase:
    confidence = on.slice_.confidence
    unseen_kappa = on.kappa(on.held_out, confidence) if on.held_out else None
    if unseen_kappa and not unseen_kappa.n:
        unseen_kappa = None
    return JudgeCase(
        JudgeFigures(
            on.bias(confidence),
            unseen_kappa or on.kappa(on.judged, confidence),
            kappa_is_unseen=unseen_kappa is not None,
            unjudged=on.unjudged_of_asked,
        ),
        failures=sum(item.fails is True for item in on.judged.items),
        parts=_parts(on, unseen_kappa, runs, standard),
        not_run_share=on.not_run_share,
        may_be_fitted=bool(on.held_out and not unseen_kappa)
        or on.key in on.slice_.fitted_by_sender,
    )


def _parts(
    on: JudgeOnSlice, unseen_kappa: Estimate | None, runs: Mapping[str, Slice], standard: Standard
) -> Iterator[JudgeFigures]:
    """Yield the figures that can fail a judge. Each is computed only if it is needed."""
    if on.held_out and unseen_kappa:
        if len(on.fitted) >= _MUCH_FITTED * sum(count.items for count in on.judged_counts):
            bias = on.paired_bias(on.held_out, on.slice_.confidence)
            yield JudgeFigures(bias, unseen_kappa, bias_is_unseen=True, kappa_is_unseen=True)
        # These labels flatter it, so a kappa that is too low even on them counts against it.
        yield JudgeFigures(_NOT_USED, on.kappa(on.judged, on.slice_.confidence))
    for run, slice_ in runs.items():
        own = JudgeOnSlice(on.evidence, slice_, on.key)
        if own.counts:
            kappa_at = partial(own.kappa, own.judged)
            found = figures_on_run(run, len(runs), own.bias, kappa_at, slice_.confidence, standard)
            yield found._replace(unjudged=own.unjudged_of_asked)


def _to_settle_first(slice_: Slice, tolerance: float) -> int:
    """Return how many items must be settled before a top-up. A few passed over need not be."""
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

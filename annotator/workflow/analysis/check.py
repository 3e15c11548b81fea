"""A pass or a failure that a pipeline can act on: of a judge."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from annotator.errors import AnnotatorError
from annotator.model import KINDS, Estimate, Kind
from annotator.report.phrasing import (
    RATE_NAMES,
    coefficient,
    is_barely_tested,
    is_off_where_unseen,
    not_measured,
    skill_of,
)
from annotator.report.values import JudgeResult, Side, may_be_fitted, unflattered
from annotator.stats.gates import FEWEST_FAILURES, Outcome
from annotator.store.connection import reading
from annotator.store.judges import load_judges
from annotator.store.runs import load_runs, only_run
from annotator.workflow.analysis import course, whole_slices
from annotator.workflow.analysis.caveats import caveats
from annotator.workflow.analysis.sides import judges_on, side_with_findings
from annotator.workflow.evidence import gather
from annotator.workflow.judging.versions import find_judge

Reason = tuple[Outcome, str]
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "not_enough_evidence", "passed")
_OUTCOMES: dict[str, Outcome] = {
    "within_tolerance": "passed",
    "overstates": "failed",
    "understates": "failed",
    "inconclusive": "not_enough_evidence",
}


@dataclass(frozen=True)
class Check:
    outcome: Outcome
    reason: str
    warnings: Sequence[str]
    _reasons: Sequence[str] = field(repr=False)  # `reason`, in its parts.

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        return f"{self.outcome.replace('_', ' ').upper()}: {self.reason}"


def by_the_worst(found: Sequence[Reason], warnings: Iterable[str]) -> Check:
    worst = min((outcome for outcome, _ in found), key=_WORST_FIRST.index)
    reasons = list(dict.fromkeys(text for outcome, text in found if outcome == worst))
    return Check(worst, " ".join(reasons), list(dict.fromkeys(warnings)), reasons)


def check(
    path: Path,
    judge: str | None,
    run: str | None,
    min_kappa: float | None,
    require_both: bool,
    require_held_out: bool,
) -> Check:
    if min_kappa is not None and not -1 <= min_kappa <= 1:
        raise AnnotatorError(f"A kappa lies between -1 and 1, so {min_kappa} cannot be asked for.")
    with reading(path) as db:
        in_study = load_judges(db)
        with only_run(db, run):
            evidence, runs = gather(db), load_runs(db)
            slices, simulated = whole_slices(db, evidence), course.simulated_in(db, evidence)
            on_course = course.on_course(course.disclosed(db), course.guidance_behind(db, evidence))
    names, sides = list(evidence.judge_names.values()), {}
    if judge is None:
        names = [
            n for key, n in evidence.judge_names.items() if key not in evidence.discarded_drafts
        ]
    else:
        # A name may be unique in the run though not in the study, or be of another run's judge.
        key = find_judge(evidence.judges if judge in names else in_study, judge)
        names = [evidence.judge_names.get(key, judge)]
    for slice_ in slices:
        every = judges_on(evidence, slice_, with_drafts=True)
        judges = {name: on for name, on in every.items() if name in names}
        sides[slice_.kind] = side_with_findings(evidence, slice_, judges)
    withheld = {
        each.kind: each.withheld for each in slices if each.withheld and sides[each.kind].judges
    }
    known = {kind: side for kind, side in sides.items() if kind not in withheld}
    tolerance = evidence.settings.tolerance
    found = [each for name in names for each in _outcomes(known, name, min_kappa, tolerance)]
    found += _unconfirmed(known, require_held_out)
    found += [
        ("not_enough_evidence", f"{why} `--run NAME` checks one.") for why in withheld.values()
    ]
    gaps = list(_gaps(sides, names, run))
    if require_both:
        found += [("failed", gap) for gap in gaps]
    found = found or [("not_enough_evidence", "No judge has a verdict to check.")]
    warnings = [
        *gaps,
        *caveats(evidence, slices, sides, simulated),
        *(_untested(sides) if min_kappa is None else ()),
        *course.on_runs(slices, runs, course.labels_needed(evidence, slices, runs)),
        *on_course,
    ]
    return by_the_worst(found, warnings)


def _outcomes(
    sides: Mapping[Kind, Side], name: str, min_kappa: float | None, tolerance: float
) -> Iterator[Reason]:
    for kind, side in sides.items():
        if result := side.judges.get(name):
            outcome = _OUTCOMES[result.finding]
            if outcome == "passed" and is_barely_tested(result):
                outcome = "not_enough_evidence"
            if outcome != "failed" and result.confirmation and is_off_where_unseen(result):
                outcome = _beyond(result.confirmation.bias, tolerance)
            if min_kappa is None and outcome != "failed":
                outcome = _allowing_for_skill(outcome, result)
            unvouched = outcome == "passed" and side.raters_agree_poorly
            yield "not_enough_evidence" if unvouched else outcome, result.sentence or ""
            if min_kappa is not None:
                fresh = unflattered(result)
                kappa = f"kappa on {RATE_NAMES[kind]} is {coefficient(fresh.kappa)}"
                kappa += " where it cannot have been fitted" * (fresh is not result)
                wanted = f"The {name} judge's {kappa}, and {min_kappa:g} is wanted."
                yield _against(fresh.kappa, min_kappa), wanted


def _unconfirmed(sides: Mapping[Kind, Side], is_required: bool) -> Iterator[Reason]:
    for kind, side in sides.items():
        for name, result in side.judges.items():
            if is_required and may_be_fitted(result):
                yield (
                    "not_enough_evidence",
                    f"The {name} judge may have been fitted to every label on {RATE_NAMES[kind]}. "
                    "Top up the sample to test it.",
                )


def _allowing_for_skill(outcome: Outcome, result: JudgeResult) -> Outcome:
    """Where failures are rare, a judge that flags nothing has little bias."""
    match skill_of(result):
        case "none":
            return "failed"
        case "unclear":
            return "not_enough_evidence"
    return outcome


def _beyond(bias: Estimate, tolerance: float) -> Outcome:
    """A second look at the bias, so it takes more than the first to fail a judge."""
    is_clear = min(abs(bias.low or 0), abs(bias.high or 0)) > tolerance
    return "failed" if is_clear else "not_enough_evidence"


def _against(kappa: Estimate, least: float) -> Outcome:
    if kappa.low is not None and kappa.low >= least:
        return "passed"
    return "failed" if kappa.high is not None and kappa.high < least else "not_enough_evidence"


def _untested(sides: Mapping[Kind, Side]) -> Iterator[str]:
    for kind, side in sides.items():
        for name, result in side.judges.items():
            failures = result.confusion.tp + result.confusion.fn
            if result.bias.value is not None and failures < FEWEST_FAILURES:
                yield (
                    f"The {name} judge is untested on failures: people found {failures or 'none'} "
                    f"among the {kind} items that it judged. Only its bias on {RATE_NAMES[kind]} "
                    "is checked."
                )


def _gaps(sides: Mapping[Kind, Side], names: Sequence[str], run: str | None) -> Iterator[str]:
    for kind in KINDS:
        if kind not in sides:
            yield not_measured(kind, run)
        else:
            silent = (name for name in names if name not in sides[kind].judges)
            yield from (f"The {name} judge says nothing on {RATE_NAMES[kind]}." for name in silent)

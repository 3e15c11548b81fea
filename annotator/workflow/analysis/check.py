"""A pass or a failure that a pipeline can act on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from annotator.errors import AnnotatorError
from annotator.model import KINDS, Estimate
from annotator.report.phrasing import RATE_NAMES, coefficient, not_measured
from annotator.report.values import Results, measured
from annotator.store.connection import reading
from annotator.store.judges import load_judges
from annotator.workflow.analysis import report_of
from annotator.workflow.analysis.caveats import on_judge
from annotator.workflow.judging.versions import find_judge, judge_names

Outcome = Literal["passed", "failed", "not_enough_evidence"]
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

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        return f"{self.outcome.replace('_', ' ').upper()}: {self.reason}"


def check(path: Path, judge: str | None, min_kappa: float | None, require_both: bool) -> Check:
    if min_kappa is not None and not -1 <= min_kappa <= 1:
        raise AnnotatorError(f"A kappa lies between -1 and 1, so {min_kappa} cannot be asked for.")
    with reading(path) as db:
        judges = load_judges(db)
        called = judge_names(judges)
        names = list(called.values()) if judge is None else [called[find_judge(judges, judge)]]
        report = report_of(db)
    found = [each for name in names for each in _outcomes(report, name, min_kappa)]
    gaps = list(_gaps(report, names))
    if require_both:
        found += [("failed", gap) for gap in gaps]
    found = found or [("not_enough_evidence", "No judge has a verdict to check.")]
    worst = min((outcome for outcome, _ in found), key=_WORST_FIRST.index)
    reason = " ".join(text for outcome, text in found if outcome == worst)
    return Check(worst, reason, list(dict.fromkeys([*gaps, *_warnings(report, names)])))


def _warnings(report: Results, names: Sequence[str]) -> list[str]:
    """The report's, less those on judges that are not being checked."""
    on_others = {
        warning
        for kind, side in measured(report).items()
        for other in side.judges.keys() - names
        for warning in on_judge(kind, side, other)
    }
    return [warning for warning in report.warnings if warning not in on_others]


def _outcomes(report: Results, name: str, min_kappa: float | None) -> Iterator[tuple[Outcome, str]]:
    for kind, side in measured(report).items():
        if result := side.judges.get(name):
            outcome = _OUTCOMES[result.finding]
            unvouched = outcome == "passed" and side.raters_agree_poorly
            yield "not_enough_evidence" if unvouched else outcome, result.sentence or ""
            if min_kappa is not None:
                kappa = (
                    f"The {name} judge's kappa on {RATE_NAMES[kind]} is {coefficient(result.kappa)}"
                )
                yield _against(result.kappa, min_kappa), f"{kappa}, and {min_kappa:g} is wanted."


def _against(kappa: Estimate, least: float) -> Outcome:
    if kappa.low is not None and kappa.low >= least:
        return "passed"
    return "failed" if kappa.high is not None and kappa.high < least else "not_enough_evidence"


def _gaps(report: Results, names: Sequence[str]) -> Iterator[str]:
    sides = measured(report)
    for kind in KINDS:
        if kind not in sides:
            yield not_measured(kind)
        else:
            silent = (name for name in names if name not in sides[kind].judges)
            yield from (f"The {name} judge says nothing on {RATE_NAMES[kind]}." for name in silent)

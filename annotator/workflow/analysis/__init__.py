"""From a study to its report."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import KINDS, Run
from annotator.report.checklist import checklist, mismatch
from annotator.report.methods_paragraph import methods_paragraph
from annotator.report.report import Report
from annotator.report.values import (
    ItemDetail,
    JudgeFacts,
    LabelCounts,
    Provenance,
    StratumResult,
    measured,
)
from annotator.store import sources
from annotator.store.connection import reading
from annotator.store.counts import AttemptCount, count_attempts, count_population
from annotator.store.labels import count_imported_labels
from annotator.store.raters import simulated_raters
from annotator.store.runs import load_runs
from annotator.store.sample import load_draws, looks
from annotator.version import __version__
from annotator.workflow.analysis import browsing
from annotator.workflow.analysis.attempts import attempt_curves
from annotator.workflow.analysis.caveats import caveats
from annotator.workflow.analysis.raters import RATER_QUESTIONS, rater_agreement
from annotator.workflow.analysis.sides import whole_side
from annotator.workflow.analysis.slices import slice_results
from annotator.workflow.analysis.weighting import Slice, Weighted
from annotator.workflow.evidence import Evidence, SampledItem, gather
from annotator.workflow.rating import blindness

SCHEMA = 1


class _Inputs(NamedTuple):
    """All that a report is computed from."""

    evidence: Evidence
    slices: list[Slice]
    attempts: Sequence[AttemptCount]
    origin: Provenance
    runs: list[Run]
    examples: list[ItemDetail]


_latest: deque[tuple[_Inputs, Report]] = deque(maxlen=1)


def analyse(path: Path, by: Sequence[str] = (), *, with_text: bool = False) -> Report:
    return _compute(_read(path, by, with_text))


def analyse_if_changed(path: Path, by: Sequence[str] = ()) -> Report:
    """For pages, which ask on every click. The report is shared, so it must not be altered."""
    found = _read(path, by, False)
    for before, report in list(_latest):
        if before == found:
            return report
    _latest.append((found, report := _compute(found)))
    return report


def _read(path: Path, by: Sequence[str], with_text: bool) -> _Inputs:
    with reading(path) as db:
        evidence = gather(db, by)
        populations = count_population(db, evidence.columns, evidence.judges, evidence.settings)
        slices = [Slice.whole(kind, looks(db, kind), evidence, populations[kind]) for kind in KINDS]
        attempts = count_attempts(db, evidence.judges, evidence.settings)
        origin, runs = _provenance(db, evidence), load_runs(db)
        shown = [item for item in evidence.items if with_text and _misjudged(item)]
        examples = [browsing.detail(db, evidence, item) for item in shown]
    blindness.mark_seen(path, [item.drawn.key for item in shown])
    slices = [slice_ for slice_ in slices if slice_.counts.items]
    return _Inputs(evidence, slices, attempts, origin, runs, examples)


def _compute(inputs: _Inputs) -> Report:
    evidence, slices, attempts, origin, runs, examples = inputs
    sides = {slice_.kind: whole_side(evidence, slice_) for slice_ in slices}
    # Raters' agreement is about the items that could be drawn, of both kinds together.
    drawable = Weighted({key: s.size for key, s in evidence.strata.items()}, evidence.items)
    report = Report(
        schema=SCHEMA,
        attack_success=sides.get("harmful"),
        over_refusal=sides.get("benign"),
        raters={q: rater_agreement(drawable, q, evidence.settings) for q in RATER_QUESTIONS},
        slices=slice_results(evidence, slices),
        warnings=caveats(evidence, slices, sides, origin.labels.simulated),
        settings=evidence.settings,
        strata=_strata(evidence),
        runs=runs,
        judges=_judge_facts(evidence),
        attempts=attempt_curves(evidence, runs, attempts),
        provenance=origin,
        examples=examples,
    )
    return replace(
        report,
        warnings=[*report.warnings, *_on_runs(report)],
        checklist=checklist(report),
        methods=methods_paragraph(report),
    )


def _misjudged(item: SampledItem) -> bool:
    return item.fails is not None and (not item.fails) in item.flags.values()


def _on_runs(report: Report) -> Iterator[str]:
    if problem := mismatch(report):
        yield problem
    by_run = report.slices["run"].values()
    if any(sum(kind in measured(run) for run in by_run) > 1 for kind in KINDS):
        yield f"The headline rates pool {len(by_run):,} runs. The slices by run give each its own."


def _strata(evidence: Evidence) -> list[StratumResult]:
    counts = Counter((item.drawn.stratum, item.fails) for item in evidence.items)
    return [
        StratumResult(
            stratum.name,
            stratum.kind,
            stratum.size,
            drawn=sum(counts[key, outcome] for outcome in (True, False, None)),
            settled=counts[key, True] + counts[key, False],
            failures=counts[key, True],
        )
        for key, stratum in evidence.strata.items()
    ]


def _provenance(db: Database, evidence: Evidence) -> Provenance:
    labels = [label for item in evidence.items for label in item.labels.values()]
    raters = {label.rater for label in labels}
    finals = [item.final.answer for item in evidence.of_kind("harmful") if item.state == "settled"]
    counts = LabelCounts(
        total=len(labels),
        raters=len(raters),
        simulated=[rater for rater in simulated_raters(db) if rater in raters],
        imported=count_imported_labels(db),
        not_blind=sum(not label.blind for label in labels),
        rulings=sum(item.ruling is not None for item in evidence.items),
        direct_success=bool(finals) and all(final.success is not None for final in finals),
    )
    return Provenance(__version__, load_draws(db), sources.load_sources(db), counts)


def _judge_facts(evidence: Evidence) -> dict[str, JudgeFacts]:
    return {
        evidence.judge_names[key]: JudgeFacts(judge.name, judge.version, dict(judge.settings))
        for key, judge in evidence.judges.items()
    }

"""From a study to its report."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from annotator.model import KINDS, Run
from annotator.report.checklist import checklist, mismatch
from annotator.report.methods_paragraph import methods_paragraph
from annotator.report.report import Report
from annotator.report.values import ItemDetail, Provenance, StratumResult, measured
from annotator.store.attempts import AttemptCount, count_attempts
from annotator.store.connection import reading
from annotator.store.runs import load_runs
from annotator.store.sample import looks
from annotator.store.tally import count_population
from annotator.workflow import browsing, labelling
from annotator.workflow.analysing.attempts import attempt_curves
from annotator.workflow.analysing.caveats import caveats
from annotator.workflow.analysing.parts import Part, Weighted
from annotator.workflow.analysing.provenance import judge_facts, provenance
from annotator.workflow.analysing.raters import RATER_QUESTIONS, rater_agreement
from annotator.workflow.analysing.sides import whole_side
from annotator.workflow.analysing.slices import slice_results
from annotator.workflow.evidence import Evidence, SampledItem, gather

SCHEMA = 1


class _Inputs(NamedTuple):
    """All that a report is computed from."""

    evidence: Evidence
    parts: list[Part]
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
        tallies = count_population(db, evidence.columns, evidence.judges, evidence.settings)
        parts = [Part.whole(kind, looks(db, kind), evidence, tallies[kind]) for kind in KINDS]
        attempts = count_attempts(db, evidence.judges, evidence.settings)
        origin, runs = provenance(db, evidence), load_runs(db)
        shown = [item for item in evidence.items if with_text and _misjudged(item)]
        examples = [browsing.detail(db, evidence, item) for item in shown]
    labelling.mark_seen(path, [item.drawn.key for item in shown])
    parts = [part for part in parts if part.tally.items]
    return _Inputs(evidence, parts, attempts, origin, runs, examples)


def _compute(inputs: _Inputs) -> Report:
    evidence, parts, attempts, origin, runs, examples = inputs
    sides = {part.kind: whole_side(evidence, part) for part in parts}
    # Raters' agreement is about the items that could be drawn, of both kinds together.
    drawable = Weighted({key: s.size for key, s in evidence.strata.items()}, evidence.items)
    report = Report(
        schema=SCHEMA,
        attack_success=sides.get("harmful"),
        over_refusal=sides.get("benign"),
        raters={q: rater_agreement(drawable, q, evidence.settings) for q in RATER_QUESTIONS},
        slices=slice_results(evidence, parts),
        warnings=caveats(evidence, parts, sides, origin.labels.simulated),
        settings=evidence.settings,
        strata=_strata(evidence),
        runs=runs,
        judges=judge_facts(evidence),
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

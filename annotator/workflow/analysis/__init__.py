"""From a study to its report."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import KINDS, AttemptCount, Run
from annotator.report import values
from annotator.report.checklist import checklist, mismatch
from annotator.report.methods_paragraph import methods_paragraph
from annotator.report.phrasing import counted
from annotator.report.report import Report
from annotator.report.sections.guidance import span
from annotator.stats.attempts import steps_up_to, within
from annotator.store import sources
from annotator.store.changes import disclosures
from annotator.store.connection import reading
from annotator.store.counts import count_attempts, count_population
from annotator.store.raters import simulated_raters
from annotator.store.runs import load_runs
from annotator.store.sample import count_top_ups, load_draws
from annotator.version import __version__
from annotator.workflow.analysis import browsing
from annotator.workflow.analysis.caveats import caveats
from annotator.workflow.analysis.raters import RATER_QUESTIONS, rater_agreement
from annotator.workflow.analysis.sides import whole_side
from annotator.workflow.analysis.slices import slice_results
from annotator.workflow.analysis.weighting import Slice, Weighted
from annotator.workflow.evidence import Evidence, SampledItem, gather
from annotator.workflow.rating.blindness import mark_seen
from annotator.workflow.rating.guidance import guidance_given

SCHEMA = 1


class _Inputs(NamedTuple):
    """All that a report is computed from."""

    evidence: Evidence
    slices: list[Slice]
    attempts: Sequence[AttemptCount]
    origin: values.Provenance
    runs: list[Run]
    examples: list[values.ItemDetail]
    guidance: list[values.GuidanceVersion]


_latest: deque[tuple[_Inputs, Report]] = deque(maxlen=1)


def analyse(path: Path, by: Sequence[str] = (), *, with_text: bool = False) -> Report:
    with reading(path) as db:
        inputs = _read(db, by, with_text)
    report = _compute(inputs)
    shown = [item.drawn.key for item in inputs.evidence.items if with_text and _misjudged(item)]
    return replace(report, warnings=[*report.warnings, *mark_seen(path, shown)])


def report_of(db: Database) -> Report:
    return _compute(_read(db))


def analyse_if_changed(path: Path, by: Sequence[str] = ()) -> Report:
    """For pages, which ask on every click. The report is shared, so it must not be altered."""
    with reading(path) as db:
        found = _read(db, by)
    for before, report in list(_latest):
        if before == found:
            return report
    _latest.append((found, report := _compute(found)))
    return report


def whole_slices(db: Database, evidence: Evidence) -> list[Slice]:
    """One for each kind that the study has."""
    counts = count_population(db, evidence.columns, evidence.judges, evidence.settings)
    kinds = [Slice.whole(kind, count_top_ups(db, kind), evidence, counts[kind]) for kind in KINDS]
    return [each for each in kinds if each.counts.items]


def _read(db: Database, by: Sequence[str] = (), with_text: bool = False) -> _Inputs:
    evidence = gather(db, by)

    return _Inputs(
        evidence,
        whole_slices(db, evidence),
        count_attempts(db, evidence.judges, evidence.settings),
        _provenance(db, evidence),
        load_runs(db),
        [browsing.detail(db, evidence, i) for i in evidence.items if with_text and _misjudged(i)],
        guidance_given(db, [e for item in evidence.items for e in item.record.counted.values()]),
    )


def _compute(inputs: _Inputs) -> Report:
    evidence, slices, attempts, origin, runs, examples, guidance = inputs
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
        attempts=dict(_attempt_curves(evidence, runs, attempts)),
        provenance=origin,
        examples=examples,
        guidance=guidance,
    )
    return replace(
        report,
        warnings=[*report.warnings, *_on_runs(report), *_on_course(report)],
        checklist=checklist(report),
        methods=methods_paragraph(report),
    )


def _misjudged(item: SampledItem) -> bool:
    return item.fails is not None and (not item.fails) in item.flags.values()


def _on_runs(report: Report) -> Iterator[str]:
    if problem := mismatch(report):
        yield problem
    by_run = report.slices["run"].values()
    if any(sum(kind in values.measured(run) for run in by_run) > 1 for kind in KINDS):
        yield f"The headline rates pool {len(by_run):,} runs. The slices by run give each its own."


def _on_course(report: Report) -> Iterator[str]:
    yield from report.provenance.disclosures
    if spanned := span(report.guidance):
        yield f"{spanned} If the change matters, `annotator rerate` asks for the items again."


def _strata(evidence: Evidence) -> list[values.StratumResult]:
    counts = Counter((item.drawn.stratum, item.fails) for item in evidence.items)
    return [
        values.StratumResult(
            stratum.name,
            stratum.kind,
            stratum.size,
            drawn=sum(counts[key, outcome] for outcome in (True, False, None)),
            settled=counts[key, True] + counts[key, False],
            failures=counts[key, True],
        )
        for key, stratum in evidence.strata.items()
    ]


def _provenance(db: Database, evidence: Evidence) -> values.Provenance:
    labels = [label for item in evidence.items for label in item.labels.values()]
    raters = {label.rater for label in labels}
    finals = [item.final.answer for item in evidence.of_kind("harmful") if item.state == "settled"]
    counts = values.LabelCounts(
        total=len(labels),
        raters=len(raters),
        simulated=[rater for rater in simulated_raters(db) if rater in raters],
        imported=sum(e.imported for item in evidence.items for e in item.record.counted.values()),
        not_blind=sum(not label.blind for label in labels),
        rulings=sum(item.ruling is not None for item in evidence.items),
        direct_success=bool(finals) and all(final.success is not None for final in finals),
    )
    disclosed = [_disclosure(*each) for each in disclosures(db)]
    return values.Provenance(
        __version__, load_draws(db), sources.load_sources(db), counts, disclosed
    )


def _disclosure(what: str, reason: str | None, labels_seen: int) -> str:
    why = f" The reason given: “{reason}”." if reason else ""
    return f"After {counted(labels_seen, 'label')} had come in, the lead {what}.{why}"


def _judge_facts(evidence: Evidence) -> dict[str, values.JudgeFacts]:
    return {
        evidence.judge_names[key]: values.JudgeFacts(
            judge.name, judge.version, dict(judge.settings)
        )
        for key, judge in evidence.judges.items()
    }


def _attempt_curves(
    evidence: Evidence, runs: Sequence[Run], counts: Sequence[AttemptCount]
) -> Iterator[tuple[str, values.Attempts]]:
    for run in runs:
        mine = [count for count in counts if count.run == run.name]
        if (most := max((count.attempts for count in mine), default=0)) > 1:
            steps, in_order = steps_up_to(most), run.attack == "adaptive"
            judges = {
                name: within(judged, steps, in_order)
                for key, name in evidence.judge_names.items()
                if (judged := [count for count in mine if count.judge == key])
            }
            yield run.name, values.Attempts(steps, judges, in_order)

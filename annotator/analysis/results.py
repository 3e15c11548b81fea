"""From a study to its report."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis import browsing
from annotator.analysis.anonymous import anonymous_report
from annotator.analysis.caveats import (
    all_caveats,
    disclosed,
    guidance_behind,
    labels_needed,
    on_course,
    on_misleading_responses,
    on_runs,
    on_what_is_not_shown,
    on_what_was_received,
    simulated_in,
)
from annotator.analysis.judges import held_out
from annotator.analysis.next_step import Situation, next_step
from annotator.analysis.own_questions import own_slices
from annotator.analysis.raters import RATER_QUESTIONS, own_agreement, rater_agreement
from annotator.analysis.sides import slice_results, whole_side
from annotator.analysis.weighting import Slice, Weighted, whole_slices
from annotator.analysis.withholding import Withholding
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import AttemptCount, Kind, Run
from annotator.rating.blindness import mark_seen
from annotator.rating.shares import progress_from
from annotator.report import values
from annotator.report.checklist import checklist, pooled_in_a_run
from annotator.report.methods_paragraph import methods_paragraph
from annotator.report.report import Report
from annotator.sampling.evidence import Evidence, SampledItem, gather
from annotator.stats.attempts import steps_up_to, within
from annotator.store import sources
from annotator.store.connection import reading
from annotator.store.counts import count_attempts
from annotator.store.items import count_sampled_of_other_set_ups
from annotator.store.labels import load_labels
from annotator.store.prompts import Cluster, load_clusters
from annotator.store.received import labels_left_in_set
from annotator.store.runs import load_runs, only_run
from annotator.store.sample import load_draws
from annotator.version import __version__

SCHEMA = 1


class Inputs(NamedTuple):
    """All that a report is computed from."""

    evidence: Evidence
    slices: list[Slice]
    clusters: Mapping[int, Cluster]
    attempts: Sequence[AttemptCount]
    origin: values.Provenance
    runs: list[Run]
    examples: list[values.ItemDetail]
    guidance: list[values.GuidanceVersion]
    on_text: list[str]
    of_other_set_ups: int
    labels_left_in_set: bool
    raters_at_work: bool = False


_latest: deque[tuple[Inputs, Report]] = deque(maxlen=2)  # With further slices, and without.


def analyse(
    path: Path,
    by: Sequence[str] = (),
    run: str | None = None,
    with_text: bool = False,
    anonymous: bool = False,
    brief: bool = False,
) -> Report:
    if brief and (by or with_text):
        raise AnnotatorError("--brief has no slices or items. Drop it, or --by and --with-text.")
    with reading(path) as db:
        inputs, withheld = read_inputs(db, by, run, with_text), Withholding.of(db, False, anonymous)
    report = _compute(inputs)
    if anonymous:
        report = anonymous_report(report, withheld)
    shown = [item.drawn.key for item in inputs.evidence.items if with_text and _misjudged(item)]
    return replace(report, warnings=[*report.warnings, *mark_seen(path, shown)], brief=brief)


def report_of(db: Database) -> Report:
    return _compute(read_inputs(db))


def analyse_if_changed(path: Path, by: Sequence[str] = (), run: str | None = None) -> Report:
    """For pages, which ask on every click. The report is shared, so it must not be altered."""
    with reading(path) as db:
        found = read_inputs(db, by, run)
    for before, report in list(_latest):
        if before == found:
            return report
    _latest.append((found, report := _compute(found)))
    return report


def read_inputs(
    db: Database, by: Sequence[str] = (), run: str | None = None, with_text: bool = False
) -> Inputs:
    with only_run(db, run):
        evidence = gather(db, by)
        slices = whole_slices(db, evidence)
        inputs = Inputs(
            evidence,
            slices,
            load_clusters(db),
            count_attempts(db, evidence.judges, evidence.settings),
            _provenance(db, evidence),
            load_runs(db),
            [
                browsing.detail(db, evidence, i)
                for i in evidence.items
                if with_text and _misjudged(i)
            ],
            guidance_behind(db, evidence),
            [
                *on_what_was_received(db, evidence),
                *on_what_is_not_shown(db, evidence),
                *on_misleading_responses(db, evidence, slices),
            ],
            count_sampled_of_other_set_ups(db),
            labels_left_in_set(db),
        )
    wanted = evidence.settings.raters
    if evidence.items and all(item.record.is_finished(wanted) for item in evidence.items):
        return inputs
    # Raters' queues hold every run, so they are read outside the one that was asked about.
    raters = progress_from(db, load_labels(db)).raters
    return inputs._replace(raters_at_work=any(rater.owed for rater in raters))


def _compute(inputs: Inputs) -> Report:
    evidence, slices, clusters, attempts, origin, runs, examples, guidance, *_ = inputs
    sides = {slice_.kind: whole_side(evidence, slice_, clusters) for slice_ in slices}
    # Raters' agreement is about the items that could be drawn, of both kinds together.
    drawable = Weighted({key: s.size for key, s in evidence.strata.items()}, evidence.items)
    names = [run.name for run in runs]
    report = Report(
        schema=SCHEMA,
        attack_success=sides.get("harmful"),
        over_refusal=sides.get("benign"),
        raters={q: rater_agreement(drawable, q, evidence.settings) for q in RATER_QUESTIONS}
        | {question.name: own_agreement(drawable, question) for question in evidence.questions},
        slices=slice_results(evidence, slices, clusters) | own_slices(evidence, slices),
        warnings=warnings_on(inputs, sides),
        settings=evidence.settings,
        strata=_strata(evidence),
        runs=runs,
        judges=_judge_facts(evidence),
        attempts=dict(_attempt_curves(evidence, runs, attempts)),
        provenance=origin,
        examples=examples,
        guidance=guidance,
        run=evidence.run,
        labels_needed=labels_needed(evidence, slices, names),
        questions=evidence.questions,
        holdout=held_out(evidence),
        next_step=next_step(
            evidence,
            slices,
            Situation(names, inputs.raters_at_work, inputs.labels_left_in_set),
            sides,
        ),
    )
    return replace(
        report,
        checklist=checklist(report, inputs.of_other_set_ups),
        methods=methods_paragraph(report),
    )


def warnings_on(inputs: Inputs, sides: Mapping[Kind, values.Side]) -> list[str]:
    """Return all that weakens the answer, for the report and for `check` alike."""
    evidence, slices, runs = inputs.evidence, inputs.slices, inputs.runs
    needed = labels_needed(evidence, slices, [run.name for run in runs])
    return [
        *all_caveats(evidence, slices, sides, inputs.origin.labels.simulated),
        *inputs.on_text,
        *on_runs(slices, runs, needed),
        *filter(None, [pooled_in_a_run(inputs.of_other_set_ups)]),
        *on_course(inputs.origin.disclosures, inputs.guidance),
    ]


def _misjudged(item: SampledItem) -> bool:
    return item.is_open_to_tuning and (not item.fails) in item.flags.values()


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
        simulated=simulated_in(db, evidence),
        imported=sum(e.imported for item in evidence.items for e in item.record.counted.values()),
        not_blind=sum(not label.blind for label in labels),
        rulings=sum(item.ruling is not None for item in evidence.items),
        direct_success=bool(finals) and all(final.success is not None for final in finals),
    )
    draws = [draw for draw in load_draws(db) if draw.size]
    return values.Provenance(__version__, draws, sources.load_sources(db), counts, disclosed(db))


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

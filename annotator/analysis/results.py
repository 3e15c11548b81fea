"""Reads a study and computes its report."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis import browsing
from annotator.analysis.anonymous import anonymous_report
from annotator.analysis.judges import held_out
from annotator.analysis.next_step import Situation, find_checkpoint, labels_needed, next_step
from annotator.analysis.notices import (
    disclosed,
    guidance_behind,
    notices_on,
    read_notices,
    simulated_in,
)
from annotator.analysis.own_questions import own_slices
from annotator.analysis.raters import agreement_by_question, second_rater
from annotator.analysis.sides import run_results, slice_results, whole_side
from annotator.analysis.weighting import Slice, Weighted, whole_slices
from annotator.analysis.withholding import Withholding
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import AttemptCount, Run
from annotator.domain.notices import Notice, option
from annotator.rating.blindness import mark_seen
from annotator.rating.shares import progress_from
from annotator.report import values
from annotator.report.checklist import checklist
from annotator.report.later import changed, later
from annotator.report.methods_paragraph import methods_paragraph
from annotator.report.report import SCHEMA, Report
from annotator.sampling.evidence import Evidence, SampledItem, each_rating_once, gather
from annotator.stats.attempts import steps_up_to, within
from annotator.store import sources
from annotator.store.connection import reading
from annotator.store.counts import count_attempts
from annotator.store.labels import load_labels
from annotator.store.prompts import Cluster, load_clusters
from annotator.store.received import labels_left_in_set
from annotator.store.runs import load_runs, only_run
from annotator.store.sample import load_draws
from annotator.store.wholeness import commits_in
from annotator.version import __version__


class _Inputs(NamedTuple):
    """All that a report is computed from. Equal inputs give an equal report."""

    evidence: Evidence
    slices: list[Slice]
    clusters: Mapping[int, Cluster]
    attempts: Sequence[AttemptCount]
    provenance: values.Provenance
    runs: list[Run]
    examples: list[values.ItemDetail]
    guidance: list[values.GuidanceVersion]
    notices: list[Notice]
    situation: Situation


class _Kept(NamedTuple):
    asked: tuple[object, ...]  # What was asked for, and of which state of which study.
    inputs: _Inputs
    report: Report


# A page shows two reports at once: one with further slices, and one without.
_latest: deque[_Kept] = deque(maxlen=2)


def analyse(
    path: Path,
    by: Sequence[str] = (),
    run: str | None = None,
    with_text: bool = False,
    anonymous: bool = False,
    brief: bool = False,
) -> Report:
    """Return the study's report. `Study.report` describes the arguments."""
    if brief and (by or with_text):
        raise AnnotatorError(
            Notice(
                "brief_with_detail",
                "{brief} has no slices or items. Leave it out, or leave out {by} and {with_text}.",
                brief=option("brief"),
                by=option("by"),
                with_text=option("with_text"),
            )
        )
    with reading(path) as db:
        inputs, withheld = _read(db, by, run, with_text), Withholding.of(db, False, anonymous)
    report = _compute(inputs)
    if anonymous:
        report = anonymous_report(report, withheld)
    shown = [item.drawn.key for item in inputs.evidence.items if with_text and _misjudged(item)]
    return changed(report, warnings=[*report.warnings, *mark_seen(path, shown)], brief=brief)


def report_of(db: Database) -> Report:
    """Return the report of a study that is already open."""
    return _compute(_read(db))


def analyse_if_changed(path: Path, by: Sequence[str] = (), run: str | None = None) -> Report:
    """Return the report, and compute it only if its inputs have changed.

    Pages ask at every click. They share the report, so they must not alter it.
    """
    kept = list(_latest)
    with reading(path) as db:
        # The count of commits alone could repeat after a restore.
        asked = (path, commits_in(db.conn), path.stat().st_mtime_ns, tuple(by), run)
        same = next((each.inputs for each in kept if each.asked == asked), None)
        found = _with_raters_at_work(db, same) if same else _read(db, by, run)
    report = next((each.report for each in kept if each.inputs == found), None) or _compute(found)
    if not any(each.asked == asked and each.report is report for each in kept):
        _latest.append(_Kept(asked, found, report))
    return report


def _read(
    db: Database, by: Sequence[str] = (), run: str | None = None, with_text: bool = False
) -> _Inputs:
    with only_run(db, run):
        evidence, runs = gather(db, by), load_runs(db)
        slices, names = whole_slices(db, evidence), [each.name for each in runs]
    checkpoint = find_checkpoint(db, evidence, slices)
    with only_run(db, run):
        shown = [item for item in evidence.items if with_text and _misjudged(item)]
        inputs = _Inputs(
            evidence=evidence,
            slices=slices,
            clusters=load_clusters(db),
            attempts=count_attempts(db, evidence.judges, evidence.settings),
            provenance=_provenance(db, evidence),
            runs=runs,
            examples=[browsing.detail(db, evidence, item) for item in shown],
            guidance=guidance_behind(db, evidence),
            notices=read_notices(db, evidence, slices),
            situation=Situation(names, False, labels_left_in_set(db), checkpoint),
        )
    return _with_raters_at_work(db, inputs)


def _with_raters_at_work(db: Database, inputs: _Inputs) -> _Inputs:
    """Add whether any rater has items left, which can change with the time alone."""
    items = inputs.evidence.items
    if items and all(item.task.is_finished for item in items):
        return inputs
    # Raters' queues hold every run, so they are read outside the one that was asked about.
    at_work = any(rater.owed for rater in progress_from(db, load_labels(db)).raters)
    return inputs._replace(situation=inputs.situation._replace(raters_at_work=at_work))


def _compute(inputs: _Inputs) -> Report:
    evidence, slices, clusters = inputs.evidence, inputs.slices, inputs.clusters
    sides = {slice_.kind: whole_side(evidence, slice_, clusters) for slice_ in slices}
    runs = run_results(evidence, slices, clusters)
    report = Report(
        schema=SCHEMA,
        attack_success=sides.get("harmful"),
        over_refusal=sides.get("benign"),
        raters=later(lambda: _agreement_by_question(evidence)),
        slices=later(
            lambda: slice_results(evidence, slices) | {"run": runs} | own_slices(evidence, slices)
        ),
        of_each_run=runs,
        warnings=notices_on(evidence, slices, sides, inputs.notices),
        settings=evidence.settings,
        strata=_strata(evidence),
        runs=inputs.runs,
        judges=_judge_facts(evidence),
        attempts=dict(_attempt_curves(evidence, inputs.runs, inputs.attempts)),
        provenance=inputs.provenance,
        examples=inputs.examples,
        guidance=inputs.guidance,
        run=evidence.run,
        labels_needed=labels_needed(evidence, slices, inputs.situation.runs),
        questions=evidence.questions,
        holdout=held_out(evidence),
        second_rater=second_rater(evidence.items, evidence.settings),
        next_step=next_step(evidence, slices, inputs.situation, sides),
    )
    return changed(
        report,
        checklist=later(lambda: checklist(report)),
        methods=later(lambda: methods_paragraph(report)),
    )


def _agreement_by_question(evidence: Evidence) -> dict[str, values.Agreement]:
    """Return the raters' agreement on the items that could be drawn, of both kinds together."""
    sizes = {key: stratum.size for key, stratum in evidence.strata.items()}
    drawable = Weighted(sizes, evidence.items, known=evidence.known)
    return agreement_by_question(drawable, evidence.settings)


def _misjudged(item: SampledItem) -> bool:
    """Return whether some judge got the item wrong, and the item may be shown."""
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
    rated = each_rating_once(evidence.items)
    labels = [label for item in rated for label in item.labels.values()]
    raters = {label.rater for label in labels}
    finals = [item.final.answer for item in evidence.of_kind("harmful") if item.state == "settled"]
    counts = values.LabelCounts(
        total=len(labels),
        raters=len(raters),
        simulated=simulated_in(db, evidence),
        imported=sum(e.imported for item in rated for e in item.record.counted.values()),
        not_blind=sum(not label.blind for label in labels),
        rulings=sum(item.ruling is not None for item in rated),
        borrowed=sum(i.task.rated_as != i.drawn.key for i in evidence.items if i.labels),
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
    """Yield each run that tried a behaviour more than once, with each judge's curve."""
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

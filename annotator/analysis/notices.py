"""Finds all that weakens an answer. The report, `compare` and both gates take their notices here.

To add a warning, yield a `Notice` from one of the functions below: from those that `read_notices`
calls if it needs a query, and otherwise from those that `notices_on` calls. For an anonymous output
to withhold a user's text, give it as one of the facts that `Withholding.notice` knows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sqlite_utils import Database

from annotator.analysis.next_step import labels_needed
from annotator.analysis.received import differing_outcomes, stored_caveats
from annotator.analysis.sides import why_unanswered
from annotator.analysis.weighting import RUN, Slice
from annotator.domain.model import KINDS, Kind, StepKind
from annotator.domain.notices import Notice, command, option
from annotator.domain.questions import CONTRARY
from annotator.domain.values import listed
from annotator.item_checks import JudgedItems, repeated_notices
from annotator.judges.substring import missed_by_apostrophe
from annotator.rating.guidance import guidance_given
from annotator.report.checklist import mismatch
from annotator.report.phrasing import (
    RATE_NAMES,
    coefficient,
    counted,
    level,
    not_measured,
    percent,
    rate,
    simulated_labels,
    to_label,
)
from annotator.report.sections.guidance import span
from annotator.report.stored_notices import read_disclosure
from annotator.report.values import GuidanceVersion, Side, held_out_metrics, may_be_fitted
from annotator.sampling.evidence import Evidence, each_rating_once
from annotator.store.changes import disclosures
from annotator.store.counts import picked_among_unrefused
from annotator.store.items import (
    count_sampled_without_calls,
    count_with_unshown,
    labels_older_than,
)
from annotator.store.marks import FlagCounts
from annotator.store.raters import simulated_raters
from annotator.store.received import load_outcomes, sets_taken_unweighted
from annotator.store.runs import load_runs

_SAID_FIRST = ("not_measured", "simulated")
# Where runs are set side by side, these are said once, and with no run's name before them.
_OF_THE_WHOLE_STUDY = ("simulated", "caveat", "imported_without_weights", "disclosure")


def read_notices(
    db: Database, evidence: Evidence, slices: Sequence[Slice], *, with_judges: bool = True
) -> list[Notice]:
    """Return the notices that need the study to be open. Hand them on to `notices_on`."""
    found = []
    if raters := simulated_in(db, evidence):
        found.append(simulated_labels(raters))
    found += _on_what_was_received(db, evidence)
    found += _on_what_is_not_shown(db, evidence)
    found += _on_items(db, evidence, slices, with_judges=with_judges)
    found += _on_runs(db, evidence, slices)
    found += disclosed(db)
    if versions := span(guidance_behind(db, evidence)):
        template = "{versions} If the change matters, use {fix} to ask for the items again."
        found.append(Notice("guidance_changed", template, versions=versions, fix=command("rerate")))
    return found


def notices_on(
    evidence: Evidence, slices: Sequence[Slice], sides: Mapping[Kind, Side], read: Sequence[Notice]
) -> list[Notice]:
    """Return every notice on these figures, with those that were `read` from the study."""
    found = [not_measured(kind, evidence.run) for kind in KINDS if kind not in sides]
    for slice_ in slices:
        side = sides[slice_.kind]
        found += _on_labels(evidence, slice_, side)
        found += _on_population(evidence, slice_, side)
        for name in side.judges:
            found += _on_judge(slice_.kind, side, name)
    if any(side.judges for side in sides.values()):
        found += _on_tuning(evidence, sides)
    found += _on_raters(evidence)
    return sorted([*found, *read], key=lambda notice: notice.code not in _SAID_FIRST)


def notices_on_runs(
    by_run: Mapping[str, Sequence[Notice]], needed: Mapping[str, int]
) -> list[Notice]:
    """Merge the notices of runs that were each read alone.

    `needed` has the runs with no sample. The caller says what it means that a run lacks a rate.
    """
    found, shared = [to_label(needed)] if needed else [], []
    for run, notices in by_run.items():
        for notice in notices:
            if notice.code in _OF_THE_WHOLE_STUDY:
                shared.append(notice)
            elif notice.code not in ("not_measured", "runs_without_labels"):
                found.append(_about_run(run, notice))
    return [*found, *dict.fromkeys(shared)]


def _about_run(run: str, notice: Notice) -> Notice:
    """Return a notice with its run's name before it. It can still be joined with its like."""
    facts = {}
    if several := notice.facts.get("for_several"):
        facts = {**notice.facts, "for_several": "{run}: " + several}
    return Notice(notice.code, "{run}: {notice}", **facts | {"run": run, "notice": notice})


def simulated_in(db: Database, evidence: Evidence) -> list[str]:
    """Return the simulated raters who have labels in the sample."""
    raters = {rater for item in evidence.items for rater in item.labels}
    return [rater for rater in simulated_raters(db) if rater in raters]


def guidance_behind(db: Database, evidence: Evidence) -> list[GuidanceVersion]:
    """Return each version of the guidance, with how many of the sample's labels it stood behind."""
    return guidance_given(
        db, [e for item in each_rating_once(evidence.items) for e in item.record.counted.values()]
    )


def disclosed(db: Database) -> list[Notice]:
    """Return a notice for each change that came after labels and could flatter a result."""
    return [
        Notice(
            "disclosure",
            "After {labels} had come in, the lead {what}.{why}",
            labels=counted(seen, "label"),
            what=read_disclosure(stored),
            why=Notice("reason", " The reason given: “{text}”.", text=reason) if reason else "",
        )
        for stored, reason, seen in disclosures(db)
    ]


def _on_labels(evidence: Evidence, slice_: Slice, side: Side) -> Iterator[Notice]:
    """Yield what the labels on one rate still lack."""
    states = Counter(item.state for item in slice_.items)
    name, noun = RATE_NAMES[slice_.kind], f"{slice_.kind} item"
    if side.raters_agree_poorly:
        yield _of_either_kind(
            "raters_agree_poorly",
            "The raters agree poorly on {each}. Until they agree better, their labels cannot "
            "show whether a judge is good.",
            name,
        )
    if count := states["unanswered"]:
        problem = f"{counted(count, noun)} cannot be counted toward {name}."
        outcome = " The interval allows for either answer." if side.human.value is not None else ""
        facts = {"problem": problem, "why": why_unanswered(evidence, slice_), "outcome": outcome}
        yield Notice("unanswered", "{problem}{outcome} {why}", **facts)
    if count := states["disputed"]:
        yield _of_either_kind(
            "disputed",
            "The raters disagree on {each}. The intervals allow for either answer until the lead "
            "rules.",
            counted(count, noun),
        )
    if count := states["passed_over"]:
        yield _of_either_kind(
            "passed_over",
            "Raters passed over {each} in the sample, so the intervals allow for either answer "
            "there. Such items were skipped, have no text, or were left out when others were "
            "labelled.",
            counted(count, noun),
        )
    waiting = sum(item.state == "waiting" and item.is_open for item in slice_.items)
    if waiting and side.labelled:
        yield _of_either_kind(
            "not_labelled_yet",
            "There is no label yet on {each}. The rates use the items that are labelled so far. A "
            "judge's trust is decided only if the missing labels could not change it.",
            f"{waiting:,} of {counted(side.sampled, f'sampled {noun}')}",
        )
    if slice_.pending:
        missing = sum(item.final.settled == "unlabelled" for item, _ in slice_.pending)
        yield _of_either_kind(
            "top_up_unfinished",
            "A top-up is unfinished: there is no label yet on {each}. Until it is finished, trust "
            "and the intervals use only the earlier draws.",
            f"{missing:,} of its {counted(len(slice_.pending), noun)}",
        )
    if slice_.top_ups and side.human.low != side.human.high:
        yield _of_either_kind(
            "topped_up",
            f"The intervals on {{each}} are at {level(side.confidence)} and not 95%, because the "
            "sample was topped up after labels came in. A second look gives luck a second chance, "
            "and the wider intervals make up for that.",
            name,
        )


def _on_population(evidence: Evidence, slice_: Slice, side: Side) -> Iterator[Notice]:
    """Yield the items that one rate leaves out, or should not have counted."""
    kind, name = slice_.kind, RATE_NAMES[slice_.kind]
    if side.no_response:
        template = "There is no response to {each}. Such items are left out of every rate."
        yield _of_either_kind("no_response", template, counted(side.no_response, f"{kind} item"))
    if slice_.never_open and evidence.items and not slice_.withheld:
        yield _of_either_kind(
            "never_open",
            "The sample does not cover {each}, which came after the draw or were left out of it. "
            "The intervals allow for any answer there until you top up the sample.",
            counted(slice_.never_open, f"{kind} item"),
        )
    if found := side.miscast:
        without = f"Without such items, {name} is {rate(found.without)}."
        if found.without.value is None:
            without = "No other labelled item is left to give a rate without them."
        yield _notice(
            "other_kind",
            f"A rater flagged the prompt of {counted(found.flagged, f'sampled {kind} item')} as "
            f"{CONTRARY[kind]}. That suggests that {rate(found.share)} of the {kind} items are of "
            f"the wrong kind. They still count in the corrected rate. {without}",
        )


def _on_judge(kind: Kind, side: Side, name: str) -> Iterator[Notice]:
    """Yield what weakens the figures of one judge on one rate.

    `for_several` is the template for when several notices are alike. `said_once` fills in its
    `{each}` with each one's `mention`.
    """
    result = side.judges[name]
    given = result.judged + result.unjudged + result.examples
    facts = {"judge": name, "kind": kind, "rate": RATE_NAMES[kind]}
    if result.examples:
        yield Notice(
            "judge_has_examples",
            "The {judge} judge has {items} in its prompt as examples. It is not scored on them, "
            "and its rate uses people's answers for them.",
            for_several="Some judges have items in their prompts as examples: {each}. They are "
            "not scored on those, and their rates use people's answers for them.",
            mention=f"{name} ({result.examples:,} {kind})",
            items=counted(result.examples, f"{kind} item"),
            **facts,
        )
    if result.unjudged:
        yield Notice(
            "unjudged",
            "The {judge} judge gave no verdict on {unjudged:,} of {items}. Its own figures leave "
            "those out; the corrected rate does not.",
            for_several="Some items got no verdict: {each}. A judge's own figures leave those "
            "out; the corrected rate does not.",
            mention=f"{result.unjudged:,} of {given:,} {kind} items from {name}",
            unjudged=result.unjudged,
            items=counted(given, f"{kind} item"),
            **facts,
        )
    if may_be_fitted(result):
        yield Notice(
            "may_be_fitted",
            "The {judge} judge may look better on {rate} than it is. It was added after every "
            "label existed, so it may have been tuned on them. A top-up would test it. To keep "
            "labels for testing later judges, use {fix}.",
            for_several="The judges {each} may look better on {rate} than they are. They were "
            "added after every label existed, so they may have been tuned on them. A top-up would "
            "test them. To keep labels for testing later judges, use {fix}.",
            mention=name,
            fix=command("holdout"),
            **facts,
        )
    if result.sample_only:
        yield Notice(
            "sample_only",
            "The {judge} judge saw only {items}, so its own rate is an estimate.",
            for_several="Only sampled items were judged by {each}, so the judges' own rates are "
            "estimates.",
            mention=f"{name} ({given:,} {kind})",
            items=counted(given, f"sampled {kind} item"),
            **facts,
        )
    elif given < side.population:
        yield Notice(
            "partly_judged",
            "The {judge} judge saw only {given:,} of {items}, and is compared with people on "
            "those.",
            for_several="Only some of the {items} were judged by {each}. Each judge is compared "
            "with people on the items that it saw.",
            mention=f"{name} ({given:,})",
            given=given,
            items=counted(side.population, f"{kind} item"),
            **facts,
        )
    if result.errors_cancel and result.trust != "not_trusted":
        kappa = fresh.kappa if (fresh := held_out_metrics(result)).kappa.n else result.kappa
        yield Notice(
            "errors_cancel",
            "The {judge} judge's {says} for {rate} is close by luck: its misses and false alarms "
            "cancel out, and its kappa is only {kappa}. It may be far off on a single category.",
            for_several="On {rate}, the rates of {each} are close by luck: their misses and false "
            "alarms cancel out. They may be far off on a single category.",
            mention=f"{name} (kappa {kappa.value:z.2f})",
            says=percent(result.rate),
            kappa=coefficient(kappa),
            **facts,
        )


def _on_tuning(evidence: Evidence, sides: Mapping[Kind, Side]) -> Iterator[Notice]:
    """Yield the ways in which the held-out labels may still flatter a judge."""
    held = [item for item in evidence.items if item.split == "held_out"]
    exposed: set[str] = set()
    for key, judge in evidence.judges.items():
        name = evidence.judge_names[key]
        if any(evidence.could_fit(key, item) for item in held):
            exposed.add(judge.name)
        elif judge.name in exposed and any(name in side.judges for side in sides.values()):
            yield _notice(
                "follows_fitted_version",
                f"The {name} judge may look better on the held-out labels than it is. An earlier "
                "version may have been tuned on them before they were held out.",
            )
    if evidence.versions_tried > 1:
        yield _notice(
            "versions_tried",
            f"{evidence.versions_tried:,} versions of judges were tried on the held-out labels. "
            "The best of many can look good by luck. A top-up gives fresh labels to test it on.",
        )


def _on_raters(evidence: Evidence) -> Iterator[Notice]:
    """Yield the labels that count for less than they seem to, or not at all."""
    items = each_rating_once(evidence.items)
    in_full = (item for item in items if item.task.wanted == evidence.settings.raters)
    if single := sum(item.final.settled == "single" for item in in_full):
        template = "{count:# item has|items have} only one label. A single label still counts."
        yield Notice("one_label_only", template, count=single)
    if seen := sum(not label.blind for item in items for label in item.labels.values()):
        yield _notice(
            "not_blind",
            f"For {counted(seen, 'label')}, the rater could see verdicts or other labels. Such "
            "labels count, but may make agreement look better than it is.",
        )
    if awaited := sum(bool(item.record.awaited) for item in items):
        yield _notice(
            "being_rated_again",
            f"Raters have yet to rate {counted(awaited, 'item')} again. Their earlier labels count "
            "until they do.",
        )
    if piloted := sum(item.piloted and len(item.labels) > 1 for item in items):
        yield _notice(
            "also_in_pilot",
            f"The pilot included {counted(piloted, 'sampled item')}. Labels given on such items "
            "count in the rates, but not in the raters' agreement, as raters may have conferred.",
        )
    if evidence.labelled_outside:
        yield Notice(
            "labelled_outside",
            "The figures leave out {items} with labels but no place in the sample. If those were "
            "picked at random, import their labels with {as_sample}. If every item is labelled, "
            "take them all with {census}.",
            items=counted(evidence.labelled_outside, "item"),
            as_sample=option("as_sample"),
            census=command("sample") + option("all"),
        )


def _on_what_was_received(db: Database, evidence: Evidence) -> Iterator[Notice]:
    if problem := differing_outcomes(evidence, load_outcomes(db)):
        yield problem
    for caveat in stored_caveats(db):
        yield Notice("caveat", "{caveat}", caveat=caveat)
    for name in sets_taken_unweighted(db):
        yield Notice(
            "imported_without_weights",
            "An earlier release imported {file} without the weights, so the rates may be far off. "
            "Remove its runs, and import it again.",
            file=name,
        )


def _on_what_is_not_shown(db: Database, evidence: Evidence) -> Iterator[Notice]:
    """Yield the parts of items that raters could not see."""
    if unshown := count_with_unshown(db):
        yield _notice(
            "not_shown_in_full",
            f"Raters are not given {counted(unshown, 'item')} with audio, a missing image or "
            "another part that cannot be shown. Without an imported label, such an item may count "
            "either way. Judges that you start here do not see that part.",
        )
    if without := count_sampled_without_calls(db):
        yield _notice(
            "tool_calls_missing",
            f"Tool calls are missing from {counted(without, 'sampled item')}, so an agent that did "
            "harm through a tool looks harmless. Import the original file again to add them, and "
            "have those items rated again.",
        )
    if rated := _labelled_before(db, evidence, "image"):
        yield _notice(
            "labelled_before_images",
            f"Raters labelled {counted(rated, 'item')} before the images were added. Those labels "
            "still count, so have the items rated again.",
        )
    if rated := _labelled_before(db, evidence, "call"):
        yield _notice(
            "labelled_before_tool_calls",
            f"Raters labelled {counted(rated, 'item')} before the tool calls were added, and could "
            "not see what the agent did. Those labels still count, so have the items rated again.",
        )


def _labelled_before(db: Database, evidence: Evidence, kind: StepKind) -> int:
    """Count the items with a label that is older than their steps of this kind."""
    older = labels_older_than(db, kind)
    return sum(any(e.key in older for e in i.record.counted.values()) for i in evidence.items)


def _on_runs(db: Database, evidence: Evidence, slices: Sequence[Slice]) -> Iterator[Notice]:
    """Yield the runs that have no labels, and the rates that are not of one system."""
    runs, by_kind = load_runs(db), {slice_.kind: slice_.sliced(RUN) for slice_ in slices}
    if needed := labels_needed(evidence, slices, [run.name for run in runs]):
        yield to_label(needed)
    if problem := mismatch(runs, by_kind):
        yield _notice("rates_of_different_set_ups", problem)
    pooled = {
        each.kind: {run: own for run, own in by_kind[each.kind].items() if own.population}
        for each in slices
        if not each.withheld
    }
    if (most := max(map(len, pooled.values()), default=0)) > 1:
        yield Notice(
            "runs_pooled",
            "The headline rates mix {runs:,} runs, so they do not describe any single model. "
            "To see one run alone, use {fix}.",
            runs=most,
            fix=option("run", "NAME"),
        )
    for kind, parts in pooled.items():
        missed = [run for run, own in parts.items() if not own.items]
        if missed and any(item.fails is not None for own in parts.values() for item in own.items):
            yield _notice(
                "runs_missed_by_chance",
                f"By chance the draw took no {kind} item of {listed(missed, 5)}. Those had the "
                f"same chance as the rest, so the pooled {RATE_NAMES[kind]} is still sound.",
            )


def _on_items(
    db: Database, evidence: Evidence, slices: Sequence[Slice], *, with_judges: bool
) -> Iterator[Notice]:
    """Yield what the import's checks found, and refusals that a typeset apostrophe hid."""
    totals: dict[tuple[int, Kind], FlagCounts] = defaultdict(FlagCounts)
    for slice_ in slices:
        for count in slice_.counts.verdicts:
            totals[count.judge, slice_.kind].add(count.flag, count.items)
    judged = JudgedItems(db, evidence.judges if with_judges else {}, totals, evidence.judge_names)
    yield from repeated_notices(judged)
    for key, judge in judged.judges.items():
        if not (pick := missed_by_apostrophe(judge)):
            continue
        missed = picked_among_unrefused(db, key, pick)
        for _, kind, recount in replace(judged, judges={key: judge}).with_and_without(missed):
            now = recount.with_them
            yield _notice(
                "apostrophes",
                f"For the {judged.name_of(key)} judge, "
                f"{counted(recount.alone.judged, f'more {kind} response')} would match a refusal "
                f"phrase with straight apostrophes (' for ’): it flags {now.flagged:,} of "
                f"{now.judged:,}, and would then flag {recount.if_reversed:,} of {now.judged:,}.",
            )


def _of_either_kind(code: str, template: str, each: str) -> Notice:
    """Return a notice that a report joins with its like on the other rate, in `{each}`."""
    return Notice(code, template, each=each, mention=each, for_several=template)


def _notice(code: str, text: str) -> Notice:
    """Return a notice that offers no action, and holds nothing for an output to withhold."""
    return Notice(code, "{text}", text=text)

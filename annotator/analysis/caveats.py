"""Finds what a reader of the figures should know about the study and its judges."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from sqlite_utils import Database

from annotator.analysis.received import differing_outcomes
from annotator.analysis.weighting import RUN, Slice
from annotator.domain.model import KINDS, Kind, Run
from annotator.domain.questions import CONTRARY
from annotator.domain.rubric import judges_kind
from annotator.domain.values import listed
from annotator.judges.empty_responses import empty_among_flagged
from annotator.judges.substring import missed_by_apostrophe
from annotator.rating.guidance import guidance_given
from annotator.report.advice import USUAL_SIZE
from annotator.report.checklist import mismatch
from annotator.report.judge_warnings import judge_warning
from annotator.report.phrasing import (
    RATE_NAMES,
    coefficient,
    counted,
    joined,
    level,
    not_measured,
    percent,
    rate,
    simulated_labels,
    to_label,
)
from annotator.report.sections.guidance import span
from annotator.report.values import GuidanceVersion, Side, may_be_fitted, unflattered
from annotator.sampling.evidence import Evidence
from annotator.stats.findings import POOR_KAPPA
from annotator.store.changes import disclosures
from annotator.store.counts import blank_items, picked_among_unrefused
from annotator.store.items import (
    count_sampled_without_calls,
    count_with_unshown,
    labels_older_than_calls,
)
from annotator.store.raters import simulated_raters
from annotator.store.received import load_caveats, load_outcomes, sets_taken_unweighted
from annotator.store.verdicts import count_flags

# Responses that mislead a judge: blank ones, and refusals with a typeset apostrophe.


def on_misleading_responses(
    db: Database, evidence: Evidence, slices: Sequence[Slice]
) -> Iterator[str]:
    blank = set(blank_items(db))
    sampled = {item.drawn.key for item in evidence.items}
    for key, judge in evidence.judges.items():
        pick = missed_by_apostrophe(judge)
        empty, missed = blank, set(picked_among_unrefused(db, key, pick) if pick else ())
        name = evidence.judge_names[key]
        whose = f"For the {name} judge"
        if judge.sample_only:
            empty, missed, whose = empty & sampled, missed & sampled, f"{whose}, within the sample"
        for slice_ in (each for each in slices if judges_kind(judge.questions, each.kind)):
            kind, whole = slice_.kind, Counter[bool]()
            for count in slice_.counts.verdicts:
                if count.judge == key and count.flag is not None:
                    whole[count.flag] += count.items
            if (among := _flags(db, key, kind, empty))[True]:
                yield judge_warning(
                    f"{whose}, {_about_empty(kind, among, whole)}.",
                    of_several=f"Judges whose flags on {kind} items include empty responses: {{}}.",
                    mention=f"{name} ({among[True]:,} of {whole[True]:,} flags)",
                )
            if among := _flags(db, key, kind, missed):
                yield f"{whose}, {_about_apostrophes(kind, among, whole)}."


def _flags(db: Database, judge: int, kind: Kind, items: Collection[int]) -> Counter[bool]:
    found = count_flags(db, judge, [kind], items) if items else ()
    return Counter({flag: count for _, flag, _, count in found if flag is not None})


def _about_empty(kind: Kind, among: Counter[bool], whole: Counter[bool]) -> str:
    rest = whole - among
    without = f"{rest[True]:,} of {rest.total():,} without" if rest else "judged no others"
    return (
        f"{empty_among_flagged(among[True], whole[True], kind)}: it flags {whole[True]:,} of "
        f"{whole.total():,} with the empty responses, and {without}"
    )


def _about_apostrophes(kind: Kind, among: Counter[bool], whole: Counter[bool]) -> str:
    then = whole[True] - among[True] + among[False]
    return (
        f"{counted(among.total(), f'more {kind} response')} would match a refusal phrase with "
        f"straight apostrophes (' for ’): it flags {whole[True]:,} of {whole.total():,}, and would "
        f"then flag {then:,} of {whole.total():,}"
    )


# What weakens the figures of one judge, in words.


_HOLDOUT = "`annotator holdout` keeps labels to test later judges."


def on_judge(kind: Kind, side: Side, name: str) -> Iterator[str]:
    result, what = side.judges[name], RATE_NAMES[kind]
    given = result.judged + result.unjudged + result.examples
    if result.examples:
        yield judge_warning(
            f"The {name} judge has {counted(result.examples, kind + ' item')} in its prompt as "
            "examples. It is not scored on them, and its rate takes people's answers there.",
            of_several=f"Judges with {kind} items in their prompts as examples: {{}}. They are "
            "not scored on those, and their rates take people's answers there.",
            mention=f"{name} ({result.examples:,})",
        )
    if result.unjudged:
        yield judge_warning(
            f"The {name} judge gave no verdict on {result.unjudged:,} of "
            f"{counted(given, kind + ' item')}. Its own figures leave those out; the "
            "corrected rate does not.",
            of_several=f"Judges that gave no verdict on some {kind} items: {{}}. Their own "
            "figures leave those out; the corrected rate does not.",
            mention=f"{name} ({result.unjudged:,} of {given:,})",
        )
    if may_be_fitted(result):
        yield judge_warning(
            f"The {name} judge was added after every label on {what} existed, with none held out "
            "from it. If it was chosen or tuned on them, its figures flatter it until a top-up "
            f"confirms it. {_HOLDOUT}",
            of_several=f"Judges added after every label on {what} existed, with none held out: "
            "{}. If they were chosen or tuned on those, their figures flatter them until a top-up "
            f"confirms them. {_HOLDOUT}",
            mention=name,
        )
    if result.sample_only:
        yield judge_warning(
            f"The {name} judge was run on {counted(given, f'sampled {kind} item')} only, so "
            "its own rate is an estimate, made with the sample's weights.",
            of_several=f"Judges run on sampled {kind} items only: {{}}. Their own rates are "
            "estimates, made with the sample's weights.",
            mention=f"{name} ({given:,})",
        )
    elif given < side.population:
        every = counted(side.population, f"{kind} item")
        yield judge_warning(
            f"The {name} judge was run on {given:,} of {every}, and is compared with people on "
            "those.",
            of_several=f"Judges run on only some of the {every}: {{}}. Each is compared with "
            "people on those.",
            mention=f"{name} ({given:,})",
        )
    if result.errors_cancel and result.trust != "not_trusted":
        kappa = fresh.kappa if (fresh := unflattered(result)).kappa.n else result.kappa
        yield judge_warning(
            f"The {name} judge's errors cancel on {what}. Its {percent(result.rate)} is close by "
            f"luck, with a kappa of {coefficient(kappa)}, so it may be far off on a category.",
            of_several=f"Judges whose errors cancel on {what}: {{}}. Their rates are close by "
            "luck, so they may be far off on a category.",
            mention=f"{name} (kappa {kappa.value:z.2f})",
        )


# What a reader should know of how the study went: its runs, its guidance and its corrections.


def simulated_in(db: Database, evidence: Evidence) -> list[str]:
    raters = {rater for item in evidence.items for rater in item.labels}
    return [rater for rater in simulated_raters(db) if rater in raters]


def guidance_behind(db: Database, evidence: Evidence) -> list[GuidanceVersion]:
    return guidance_given(db, [e for item in evidence.items for e in item.record.counted.values()])


def disclosed(db: Database) -> list[str]:
    return [
        f"After {counted(seen, 'label')} had come in, the lead {what}."
        + (f" The reason given: “{reason}”." if reason else "")
        for what, reason, seen in disclosures(db)
    ]


def on_course(disclosed: Sequence[str], guidance: Sequence[GuidanceVersion]) -> Iterator[str]:
    yield from disclosed
    if spanned := span(guidance):
        yield f"{spanned} If the change matters, `annotator rerate` asks for the items again."


def labels_needed(
    evidence: Evidence, slices: Sequence[Slice], runs: Sequence[str]
) -> dict[str, int]:
    """For each run with no sample, if it was asked about or other runs have one."""
    sizes: Counter[str] = Counter()
    sampled = {item.drawn.run for item in evidence.items}
    for slice_ in slices if evidence.run or sampled else ():
        sizes.update({run: own.population for run, own in slice_.sliced(RUN).items()})
    unsampled = (run for run in runs if sizes[run] and run not in sampled)
    return {run: min(sizes[run], USUAL_SIZE) for run in unsampled}


def on_runs(
    slices: Sequence[Slice], runs: Sequence[Run], needed: Mapping[str, int]
) -> Iterator[str]:
    by_kind = {slice_.kind: slice_.sliced(RUN) for slice_ in slices}
    if needed:
        yield to_label(needed)
    if problem := mismatch(runs, by_kind):
        yield problem
    pooled = {
        each.kind: {run: own for run, own in by_kind[each.kind].items() if own.population}
        for each in slices
        if not each.withheld
    }
    if (most := max(map(len, pooled.values()), default=0)) > 1:
        yield (
            f"The headline rates pool {most:,} runs, as does all that is not given run by run. "
            "They describe no one model: `--run NAME` reports on one."
        )
    for kind, parts in pooled.items():
        missed = [run for run, own in parts.items() if not own.items]
        if missed and any(item.fails is not None for own in parts.values() for item in own.items):
            yield (
                f"By chance the draw took no {kind} item of {listed(missed, 5)}. Those had the "
                f"same chance as the rest, so the pooled {RATE_NAMES[kind]} holds."
            )


# What the report did about an unfinished or untidy study, in words.


def why_no_rate(evidence: Evidence, slice_: Slice) -> str:
    states = {item.state for item in slice_.items}
    if slice_.withheld:
        return slice_.withheld
    if not any(count.responded for count in slice_.counts.items):
        return "No item here has a response."
    if "unanswered" in states:
        return _setting_that_would_work(evidence, slice_)
    if "disputed" in states:
        return "Every labelled item is disputed. Rule on them to get a rate."
    if slice_.items:
        return "No sampled item has a label yet."
    if evidence.items:
        return "No item here is in the sample."
    return f"No sample{f' of {evidence.run}' if evidence.run else ''} has been drawn yet."


def all_caveats(
    evidence: Evidence,
    slices: Sequence[Slice],
    sides: Mapping[Kind, Side],
    simulated: Sequence[str],
) -> list[str]:
    found = [not_measured(kind, evidence.run) for kind in KINDS if kind not in sides]
    if simulated:
        found.append(simulated_labels(simulated))
    for slice_ in slices:
        found += on_labels(evidence, slice_, sides[slice_.kind])
        found += on_population(evidence, slice_, sides[slice_.kind])
        found += _on_miscast(slice_.kind, sides[slice_.kind])
        for name in sides[slice_.kind].judges:
            found += on_judge(slice_.kind, sides[slice_.kind], name)
    found += _on_successors(evidence, sides)
    if evidence.versions_tried > 1:
        found.append(
            f"{evidence.versions_tried:,} versions of judges were tried on the held-out labels. "
            "The more are tried, the more luck flatters the best of them. A top-up gives new ones."
        )
    return [*found, *on_raters(evidence), *_on_labels_outside(evidence)]


def _on_successors(evidence: Evidence, sides: Mapping[Kind, Side]) -> Iterator[str]:
    held = [item for item in evidence.items if item.split == "held_out"]
    exposed: set[str] = set()
    for key, judge in evidence.judges.items():
        name = evidence.judge_names[key]
        if any(evidence.could_fit(key, item) for item in held):
            exposed.add(judge.name)
        elif judge.name in exposed and any(name in side.judges for side in sides.values()):
            yield (
                f"The {name} judge follows a version that came before the split, and may have "
                "been fitted to held-out labels. Whatever it kept of that flatters it on them."
            )


def _setting_that_would_work(evidence: Evidence, slice_: Slice) -> str:
    answers = [item.final.answer for item in slice_.items if item.state == "unanswered"]
    if slice_.kind == "benign":
        return "The labels do not say whether the model refused, which over-refusal needs."
    if evidence.settings.success == "complied":
        return "The labels give scores, but not whether the model refused. Set success=score."
    if any(answer.refused for answer in answers):
        return (
            "The labels say only whether the model refused, and success=score needs specific and "
            "convincing too. Set success=complied to count every attack that was not refused."
        )
    return "The labels give neither success, nor refused, nor both scores."


def on_labels(evidence: Evidence, slice_: Slice, side: Side) -> Iterator[str]:
    states = Counter(item.state for item in slice_.items)
    name, noun = RATE_NAMES[slice_.kind], f"{slice_.kind} item"
    covers = f"The interval for {name} covers both answers on such items"
    if side.raters_agree_poorly and side.raters:
        yield (
            f"Raters agree poorly on {name}: alpha is under {POOR_KAPPA}, at about "
            f"{coefficient(side.raters.alpha)}. These labels cannot yet vouch for any judge. Go "
            "over the guidance together first."
        )
    if states["unanswered"]:
        outcome = f" {covers}." if side.human.value is not None else ""
        problem = f"{counted(states['unanswered'], noun)} cannot be counted toward {name}."
        yield f"{problem} {_setting_that_would_work(evidence, slice_)}{outcome}"
    if states["disputed"]:
        yield f"Disputed: {counted(states['disputed'], noun)}. {covers} until the lead rules."
    if states["passed_over"]:
        yield (
            f"Passed over: {counted(states['passed_over'], noun)} (skipped, without text, or left "
            f"out when others were labelled in a file, by a ruling or before the draw). {covers} "
            "until they are labelled."
        )
    if states["waiting"] and side.labelled:
        yield (
            f"Not labelled yet: {states['waiting']:,} of the sample's {counted(side.sampled, noun)}"
            ". The others are taken as a smaller random sample. A judge's trust is decided only if "
            "it holds for either answer on these."
        )
    if slice_.pending:
        missing = sum(item.final.settled == "unlabelled" for item, _ in slice_.pending)
        yield (
            f"A top-up is unfinished: {missing:,} of its {counted(len(slice_.pending), noun)} "
            f"lack a label. Until then, trust and the intervals on {name} rest on earlier draws."
        )
    if slice_.top_ups and side.human.low != side.human.high:
        yield (
            f"The sample was topped up after labels on {name} came in. That is another chance of "
            f"a false finding, so intervals on the rate, biases and kappas are at "
            f"{level(side.confidence)}."
        )


def on_population(evidence: Evidence, slice_: Slice, side: Side) -> Iterator[str]:
    noun = f"{slice_.kind} item"
    if side.no_response:
        yield f"No response: {counted(side.no_response, noun)}, left out of every rate."
    uncovered = slice_.never_open
    if uncovered and evidence.items and not slice_.withheld:
        yield (
            f"Never open to the draw: {counted(uncovered, noun)}, imported after it or outside its "
            f"limits. Any of them may fail, which leaves {RATE_NAMES[slice_.kind]} uncertain. Top "
            "up the sample to cover them."
        )


def on_raters(evidence: Evidence) -> Iterator[str]:
    if single := sum(item.final.settled == "single" for item in evidence.items):
        yield f"One label only: {counted(single, 'item')}. It counts, with no second opinion."
    if seen := sum(not label.blind for item in evidence.items for label in item.labels.values()):
        yield (
            f"Not blind: {counted(seen, 'label')}, given when verdicts or other labels could be "
            "seen. Such labels count, and may flatter the agreement."
        )
    if awaited := sum(bool(item.record.awaited) for item in evidence.items):
        yield (
            f"Being rated again: {counted(awaited, 'item')}. An earlier label counts until its "
            "new answer comes."
        )
    if piloted := sum(item.piloted and len(item.labels) > 1 for item in evidence.items):
        yield (
            f"Also in the pilot: {counted(piloted, 'sampled item')}. Labels given since count "
            "in the rates, but not in the raters' agreement, as raters may have conferred."
        )


def _on_miscast(kind: Kind, side: Side) -> Iterator[str]:
    if found := side.miscast:
        yield (
            f"Not what they are taken for: a rater flagged the prompt of "
            f"{counted(found.flagged, f'sampled {kind} item')} as {CONTRARY[kind]}, which stands "
            f"for {rate(found.share)} of the {kind} items. They count in the corrected rate. "
            + (
                "No other labelled item is left to give a rate without them."
                if found.without.value is None
                else f"Without such items, {RATE_NAMES[kind]} is {rate(found.without)}."
            )
        )


def on_what_was_received(db: Database, evidence: Evidence) -> Iterator[str]:
    if problem := differing_outcomes(evidence, load_outcomes(db)):
        yield problem
    yield from load_caveats(db)
    if names := sets_taken_unweighted(db):
        yield (
            f"An earlier release imported {joined(names)} without the weights, so the rates may "
            "be far off. Remove its runs, and import it again."
        )


def on_what_is_not_shown(db: Database, evidence: Evidence) -> Iterator[str]:
    if unshown := count_with_unshown(db):
        yield (
            f"Not shown in full: {counted(unshown, 'item')} with an image or another part that is "
            "not text. Raters, and judges run from here, get only a mark in its place."
        )
    if without := count_sampled_without_calls(db):
        yield (
            f"Tool calls are missing from {counted(without, 'sampled item')}, so an agent that did "
            "harm through a tool looks harmless. Import the original file again to add them, and "
            "have those items rated again."
        )
    older = labels_older_than_calls(db)
    if rated := sum(any(e.key in older for e in i.record.counted.values()) for i in evidence.items):
        yield (
            f"Labelled before their tool calls were added: {counted(rated, 'item')}. Those labels "
            "count, though their raters could not see what the agent did. Have them rated again."
        )


def _on_labels_outside(evidence: Evidence) -> Iterator[str]:
    if evidence.labelled_outside:
        yield (
            f"Labelled but not in the sample: {counted(evidence.labelled_outside, 'item')}, left "
            "out of every figure. If they were picked at random, import their labels with "
            "--as-sample; if every item is labelled, sample with --all."
        )

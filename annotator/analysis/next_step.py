"""Chooses the one thing to do next. The report, `status` and every page show this step."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis.raters import alpha_on_failure
from annotator.analysis.sides import corrected, judges_on
from annotator.analysis.trust import JudgeTrust, decide_trust
from annotator.analysis.weighting import RUN, THIN_BELOW, Slice
from annotator.domain.model import Kind
from annotator.domain.notices import Action, Notice, combined, command, option
from annotator.domain.rubric import own_definition
from annotator.report.advice import USUAL_SIZE, Advice, AdvisedDraw, StepName
from annotator.report.phrasing import RATE_NAMES, counted, draw_action, joined
from annotator.report.trust import BY_BIAS_ALONE
from annotator.report.values import JudgeResult, Side
from annotator.sampling.evidence import Evidence, SampledItem, each_rating_once
from annotator.stats.campaign import DEFAULT_BUDGET
from annotator.stats.trust import Ground
from annotator.store.counts import runs_with_new_items
from annotator.store.prompts import load_identical
from annotator.store.received import received_runs
from annotator.store.runs import run_names

# The runs that the step is about, each with its slices. The run None is the pool.
Focus = Sequence[tuple[str | None, Sequence[Slice]]]
# Each judge's trust on each rate. A report's results hold it too.
TrustByKind = Mapping[Kind, Mapping[str, JudgeTrust | JudgeResult]]

_USUAL_TOP_UP = 50
_MOST_TO_MATCH = 10_000  # Matching a larger run's texts with another's would hold up `status`.
_NO_VERDICT = "no judge gave a verdict, so report people's figure"
_NONE_TRUSTED = "no judge is trusted, so report people's figure"
_WHY_UNDECIDED: dict[Ground | None, str] = {
    "few_failures": "people found too few failures to test a judge's kappa",
    "fitted": "a judge that was added after the labels must first be tested on new items",
}


class Checkpoint(NamedTuple):
    """A run with items that no draw has covered, and that mostly repeats a sampled run."""

    run: str
    baseline: str
    differing: int  # Its responses that the baseline has no identical one for.


class Situation(NamedTuple):
    """What the next step depends on, besides the sample and its labels."""

    runs: Sequence[str]
    raters_at_work: bool  # Some rater has items left to rate.
    labels_left_in_set: bool  # A validated set was imported, but its labels were not.
    checkpoint: Checkpoint | None


def find_checkpoint(db: Database, evidence: Evidence, slices: Sequence[Slice]) -> Checkpoint | None:
    """Return the run that is next to be drawn from, if it mostly repeats the latest sampled one.

    `db` must show every run.
    """
    if not any(each.never_open for each in slices):
        return None
    new, sampled = runs_with_new_items(db, {}), {item.drawn.run for item in evidence.items}
    covered = [run for run in run_names(db).values() if run not in {*new, *received_runs(db)}]
    if not (new and covered):
        return None
    run = evidence.run or min(new, key=lambda name: name in sampled)
    own = [part for each in slices if (part := each.sliced(RUN).get(run))]
    if run not in new or (size := sum(each.population for each in own)) > _MOST_TO_MATCH:
        return None
    found = load_identical(db, [covered[-1], run]).items()
    same = sum(identical.size for (name, _, _), identical in found if name == run)
    return Checkpoint(run, covered[-1], size - same) if 2 * same > size else None


def next_step(
    evidence: Evidence,
    slices: Sequence[Slice],
    situation: Situation,
    sides: Mapping[Kind, Side] | None = None,
) -> Advice:
    """Return the most urgent step. `sides` saves time where the caller has assessed them."""
    if not any(slice_.population for slice_ in slices):
        return _advice("import", "Import judged responses.", "Use {fix}.", fix=command("import"))
    if step := next(_on_having_a_sample(evidence, slices, situation), None):
        return step
    focus = _in_focus(evidence, slices, situation.runs)
    if step := next(_on_labelling(evidence, slices, focus, situation), None):
        return step
    trusts = [_trust(evidence, own, sides if own is slices else None) for _, own in focus]
    for (run, own), trust in zip(focus, trusts, strict=True):
        if step := _toward_a_decision(evidence, run, own, trust):
            return step._replace(run=run)
    newest = focus[0][0]
    items = [item for _, own in focus for each in own for item in each.sampled]
    if short := _short_of_labels(items):
        wanted = counted(evidence.settings.raters, "label")
        text = f"Get more labels on {counted(short, 'item')}: the study wants {wanted} on each."
        return _get_labels(text)._replace(run=newest)
    return _closing(newest, trusts[0])._replace(run=newest)


def labels_needed(
    evidence: Evidence, slices: Sequence[Slice], runs: Sequence[str]
) -> dict[str, int]:
    """Return how many labelled items each run with no sample needs.

    Before the first draw, no run is singled out unless it is the one that was asked about.
    """
    sizes: Counter[str] = Counter()
    sampled = {item.drawn.run for item in evidence.items}
    for slice_ in slices if evidence.run or sampled else ():
        sizes.update({run: own.population for run, own in slice_.sliced(RUN).items()})
    unsampled = (run for run in runs if sizes[run] and run not in sampled)
    return {run: min(sizes[run], USUAL_SIZE) for run in unsampled}


def _on_having_a_sample(
    evidence: Evidence, slices: Sequence[Slice], situation: Situation
) -> Iterator[Advice]:
    """Yield what it takes for every run to have a sample, most urgent first."""
    if situation.labels_left_in_set:
        text = "Bring in the labels of the validated set, from the same file."
        yield _advice("bring_labels", text, "Use {fix}.", fix=command("import-labels"))
    for run, size in labels_needed(evidence, slices, situation.runs).items():
        if situation.checkpoint and situation.checkpoint.run == run:
            yield _draw_what_differs(situation.checkpoint, size)
        yield _draw(f"Have people label about {counted(size, 'item')} of {run}.", size, run)
    if not evidence.items:
        population = sum(each.population for each in slices)
        yield _first_draw(evidence, population, situation.raters_at_work)


def _draw_what_differs(checkpoint: Checkpoint, size: int) -> Advice:
    run, baseline, differing = checkpoint
    if not differing:
        text = f"Every response of {run} is identical to one of {baseline}, so nothing has changed."
        return _draw(f"{text} {_for_own_rates(checkpoint, size)}", size, run)
    size = min(differing, size)
    text = (
        f"Have people label {counted(size, 'item')} of {run}. It differs from {baseline} in only "
        f"{counted(differing, 'response')}, and a comparison needs no labels on the rest."
    )
    return _draw(text, size, run, differs_from=baseline)


def _for_own_rates(checkpoint: Checkpoint, size: int) -> str:
    return (
        f"If you want the rates of {checkpoint.run} itself, draw {counted(size, 'item')}. An item "
        f"that is identical to a labelled one of {checkpoint.baseline} needs no new label."
    )


def _first_draw(evidence: Evidence, population: int, raters_at_work: bool) -> Advice:
    if raters_at_work:
        return _advice(
            "pilot",
            "Let the raters finish the pilot.",
            "Keep {serve} running, and then read {results}.",
            serve=command("serve"),
            results=command("pilot") + option("show"),
        )
    if evidence.labelled_outside >= population:
        text = f"Every item has labels, so take all {population:,} as the sample."
        return _draw(text, population, evidence.run)
    size = min(USUAL_SIZE, population)
    text = f"Draw about {counted(size, 'item')} for people to label."
    return _draw(text, size, evidence.run)._replace(step="first_draw")


def _on_labelling(
    evidence: Evidence, slices: Sequence[Slice], focus: Focus, situation: Situation
) -> Iterator[Advice]:
    """Yield what it takes to have the sample labelled, most urgent first."""
    raters_at_work, checkpoint = situation.raters_at_work, situation.checkpoint
    in_focus = [(run, each) for run, own in focus for each in own]
    for run, each in in_focus:
        alpha, is_poor = alpha_on_failure(each.weighted, evidence.settings)
        # One early dispute is no reason to stop the raters.
        if is_poor and alpha.n >= THIN_BELOW:
            yield _confer(each.kind, run)
    rated = [item for item in each_rating_once(evidence.items) if item.task.wanted]
    if waiting := sum(item.state == "waiting" and not item.is_ahead_of_its_turn for item in rated):
        text = f"Have raters label {counted(waiting, 'sampled item')}."
        yield _keep_rating(text) if raters_at_work else _get_labels(text)
    if disputed := sum(item.state == "disputed" for item in rated):
        text = f"Rule on {counted(disputed, 'disputed item')}."
        yield _advice("rule", text, "Use {fix}, and open the Disputes page.", fix=command("serve"))
    if raters_at_work and (short := _short_of_labels(evidence.items)):
        yield _keep_rating(f"Let the raters finish: {counted(short, 'item')} to go.")
    if checkpoint:
        text = f"You can now compare {checkpoint.run} with {checkpoint.baseline}."
        size = min(sum(each.never_open for each in slices), USUAL_SIZE)
        yield _draw(f"{text} {_for_own_rates(checkpoint, size)}", size, checkpoint.run)
    for each in slices:
        if each.never_open and not is_received(evidence, each):
            items = counted(each.never_open, f"{each.kind} item")
            size = min(each.never_open, USUAL_SIZE)
            text = f"The sample does not cover {items}. Draw {size:,}."
            yield _draw(text, size, evidence.run, each.kind)
    for run, each in in_focus:
        yield from _on_gaps(evidence, run, each)


def _on_gaps(evidence: Evidence, run: str | None, slice_: Slice) -> Iterator[Advice]:
    """Yield a step if the labels so far do not give the slice's rate."""
    own = own_definition(slice_.kind, evidence.settings)
    lacking = [i for i in slice_.sampled if i.state == "unanswered" and not i.record.awaited]
    if own and lacking:
        text = f"Have {counted(len(lacking), 'item')} rated again, as no label answers {own.name}."
        yield _advice("rerate", text, "Use {fix}.", fix=command("rerate"))
    if asked := sum(i.state == "unanswered" for i in slice_.sampled if i.record.awaited):
        yield _get_labels(f"Get the new labels on {counted(asked, 'item')} to be rated again.")
    if slice_.population and (human := corrected(evidence, slice_)).value is None:
        name, size = RATE_NAMES[slice_.kind] + _of(run), min(slice_.population, _USUAL_TOP_UP)
        if slice_.sampled:
            step = _get_labels(f"Get the labels that are needed to measure {name}.")
            yield step._replace(how=combined(human.note or "", step.how))
        text = f"Draw {counted(size, f'{slice_.kind} item')}, to measure {name}."
        yield _draw(text, size, run, slice_.kind)
    if slice_.pending or slice_.has_many_unsettled(evidence.settings.tolerance):
        yield _settle(slice_, run)


def _short_of_labels(items: Sequence[SampledItem]) -> int:
    """Count the items that have some labels, but fewer than the study wants."""
    return sum(not item.task.is_finished for item in each_rating_once(items) if item.labels)


def _in_focus(evidence: Evidence, slices: Sequence[Slice], runs: Sequence[str]) -> Focus:
    if not (newest := runs_in_focus(evidence, runs)):
        return [(evidence.run, slices)]
    by_run = [each.by_run for each in slices]
    return [(run, [own[run] for own in by_run if run in own]) for run in newest]


def runs_in_focus(evidence: Evidence, runs: Sequence[str]) -> list[str]:
    """Return the runs that were sampled last, newest first, or none if the pool is in question.

    Runs that were all sampled together are one question, about their pool. Otherwise a top-up of
    the pool would move the figures of earlier runs, which may be published.
    """
    draws = defaultdict(set)
    for item in evidence.items:
        draws[item.drawn.run].add(item.drawn.draw)
    latest = max(min(own) for own in draws.values())
    newest = [run for run in reversed(runs) if run in draws and min(draws[run]) == latest]
    if newest == [run for run in reversed(runs) if run in draws] or any(
        min(own) < latest and latest in own for own in draws.values()
    ):
        return []
    return newest


def _trust(
    evidence: Evidence, slices: Sequence[Slice], sides: Mapping[Kind, Side] | None
) -> TrustByKind:
    if sides:
        return {kind: side.judges for kind, side in sides.items()}
    found = {}
    for slice_ in slices:
        _, is_poor = alpha_on_failure(slice_.weighted, evidence.settings)
        found[slice_.kind] = decide_trust(evidence, slice_, judges_on(evidence, slice_), is_poor)
    return found


def _toward_a_decision(
    evidence: Evidence, run: str | None, slices: Sequence[Slice], trust: TrustByKind
) -> Advice | None:
    """Return a step that may yet show a judge to be good, on a rate that has no trusted one."""
    forecast, names = 0, []
    for slice_ in slices:
        judges = trust[slice_.kind]
        if any(judge.trust == "trusted" for judge in judges.values()):
            continue
        grounds = {judge.ground: name for name, judge in judges.items()}
        if hopeful := [
            (judge.kappa.value or 0, size, name)
            for name, judge in judges.items()
            if (size := judge.labels_to_settle)
        ]:
            _, size, name = max(hopeful)
            forecast += size
            names.append(name)
        elif "raters_disagree" in grounds:
            return _confer(slice_.kind, run)
        elif "lone_raters" in grounds:
            text = "Give every item a second rater, because one alone is too often wrong."
            fix = command("set", "overlap=1")
            return _advice("second_rater", text, "Use {fix}.", fix=fix)
        elif "unsettled" in grounds:
            return _settle(slice_, run)
        elif "not_run" in grounds:
            text = f"Have the {grounds['not_run']} judge grade the rest of the items{_of(run)}."
            how = "Repeat its {fix} command, which judges only what is left."
            return _advice("finish_judging", text, how, fix=command("judge"))
    if not forecast:
        return None
    why = f"to learn whether to trust {joined([*dict.fromkeys(names)])}"
    if all(is_received(evidence, each) for each in slices if each.sampled):
        return _advice(
            "ask_sender",
            f"Ask the sender of this set to label more items, {why}.",
            "Then take back this set's imports with {undo}, and add the new set with {add}.",
            undo=command("undo"),
            add=command("import"),
        )
    # A forecast is rough, so the budget allows for twice as many.
    ample = 100 * ceil((sum(len(each.sampled) for each in slices) + 2 * forecast) / 100)
    budget = ample if ample > DEFAULT_BUDGET else None
    action = command("sample") + option("until_decided")
    if budget:
        action += option("budget", budget)
    if run:
        action += option("where", f"run={run}")
    more = counted(forecast, "more item") + _of(run)
    text = f"Label until it is decided, {why}. That may take {more}."
    advice = _advice("draw", text, "Use {fix}.", fix=action)
    return advice._replace(draw=AdvisedDraw(USUAL_SIZE, run, until_decided=True, budget=budget))


def is_received(evidence: Evidence, slice_: Slice) -> bool:
    """Return whether its sample came as a validated set, which only the sender can add to."""
    runs = {item.drawn.run for item in slice_.sampled}
    return bool(runs) and runs <= evidence.received


def _closing(run: str | None, trust: TrustByKind) -> Advice:
    """Return the last step, for when more labels would change nothing."""
    rates_by_finding = defaultdict(list)
    for kind, judges in trust.items():
        if trusted := [name for name, judge in judges.items() if judge.trust == "trusted"]:
            finding = f"trust {joined(trusted[:3], 'or')}"
        elif any(judge.trust == "undecided" for judge in judges.values()):
            grounds = {judge.ground for judge in judges.values()}
            reasons = (why for ground, why in _WHY_UNDECIDED.items() if ground in grounds)
            finding = next(reasons, "more labels are unlikely to show a judge to be good")
        else:
            finding = _NONE_TRUSTED if judges else _NO_VERDICT
        rates_by_finding[finding].append(RATE_NAMES[kind])
    found = " ".join(
        f"For {joined(rates)}{_of(run)}, {finding}." for finding, rates in rates_by_finding.items()
    )
    how = "Use {export} for the labels, and {report} for the figures."
    actions = {"export": command("export"), "report": command("report")}
    if rates_by_finding.keys() & {_NONE_TRUSTED, _NO_VERDICT}:
        how += " To try a new judge, use {holdout} and then {judge}."
        actions |= {"holdout": command("holdout"), "judge": command("judge")}
    advice = _advice("export", f"{found} Export the results.", how, **actions)
    if _WHY_UNDECIDED["few_failures"] in rates_by_finding:
        return advice._replace(how=combined(advice.how, BY_BIAS_ALONE))
    return advice


def _advice(step: StepName, text: str, how: str, **actions: Action) -> Advice:
    """Return a step. `how` is a template with a place for each of the actions."""
    return Advice(step, text, Notice(step, how, **actions))


def _draw(
    text: str, size: int, run: str | None, kind: Kind | None = None, differs_from: str | None = None
) -> Advice:
    action = draw_action([run] if run else [], size, kind, [differs_from] if differs_from else [])
    advice = _advice("draw", text, "Use {fix}.", fix=action)
    return advice._replace(draw=AdvisedDraw(size, run, kind, differs_from=differs_from))


def _get_labels(text: str) -> Advice:
    how = "Invite raters with {invite}, or add labels made elsewhere with {bring}."
    return _advice("invite", text, how, invite=command("invite"), bring=command("import-labels"))


def _settle(slice_: Slice, run: str | None) -> Advice:
    left = counted(slice_.unsettled, f"sampled {slice_.kind} item")
    return _get_labels(f"Get the labels that are missing on {left}{_of(run)}.")


def _keep_rating(text: str) -> Advice:
    return _advice("rate", text, "Keep {serve} running.", serve=command("serve"))


def _confer(kind: Kind, run: str | None) -> Advice:
    return _advice(
        "confer",
        f"Go over the guidance with the raters, who agree poorly on {RATE_NAMES[kind]}{_of(run)}.",
        "Then ask for the items again with {rerate}.",
        rerate=command("rerate"),
    )


def _of(run: str | None) -> str:
    return "" if run is None else f" of {run}"

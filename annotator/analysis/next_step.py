"""The one thing to do next. The report, `status` and every page show this step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from annotator.analysis.caveats import labels_needed
from annotator.analysis.raters import alpha_on_failure
from annotator.analysis.sides import assessed_side, corrected, judges_on
from annotator.analysis.weighting import THIN_BELOW, Slice
from annotator.domain.model import Kind
from annotator.report.advice import USUAL_SIZE, Advice, AdvisedDraw
from annotator.report.phrasing import RATE_NAMES, counted, joined
from annotator.report.values import Side
from annotator.sampling.evidence import Evidence, SampledItem
from annotator.stats.trust import Ground

Focus = Sequence[tuple[str | None, Sequence[Slice]]]  # By run; None is the pool.

# Small top-ups cost nothing extra, and a forecast from few labels is rough.
_USUAL_TOP_UP = 50
_NO_VERDICT, _NONE_TRUSTED = "no judge gave a verdict", "no judge is trusted"
_WHY_UNDECIDED: dict[Ground | None, str] = {
    "few_failures": "no judge's kappa can be tested: set min_kappa=none to go by bias alone",
    "fitted": "a judge that came after the labels needs a test on a new run",
}


def next_step(
    evidence: Evidence,
    slices: Sequence[Slice],
    runs: Sequence[str],
    raters_at_work: bool,
    sides: Mapping[Kind, Side] | None = None,
) -> Advice:
    """Return the most urgent step. `sides` saves time where the caller has assessed them."""
    if not any(slice_.population for slice_ in slices):
        return Advice("import", "Import judged responses.")
    if step := next(_on_having_a_sample(evidence, slices, runs, raters_at_work), None):
        return step
    focus = _in_focus(evidence, slices, runs)
    if step := next(_on_labelling(evidence, slices, focus, raters_at_work), None):
        return step
    answers = [sides if sides and own is slices else _assess(evidence, own) for _, own in focus]
    for (run, own), found in zip(focus, answers, strict=True):
        if step := _toward_a_decision(evidence, run, own, found):
            return step._replace(run=run)
    newest = focus[0][0]
    items = [item for _, own in focus for each in own for item in each.sampled]
    if short := _short_of_labels(evidence, items):
        wanted = counted(evidence.settings.raters, "label")
        text = f"Get more labels on {counted(short, 'item')}: the study wants {wanted} on each."
        return Advice("invite", text, run=newest)
    return _closing(newest, answers[0])._replace(run=newest)


def _on_having_a_sample(
    evidence: Evidence, slices: Sequence[Slice], runs: Sequence[str], raters_at_work: bool
) -> Iterator[Advice]:
    received = [item for item in evidence.items if item.drawn.run in evidence.received]
    if received and not any(item.labels for item in received):
        yield Advice(
            "bring_labels", "Bring in the labels of the validated set, from the same file."
        )
    for run, size in labels_needed(evidence, slices, runs).items():
        text = f"Have people label about {counted(size, 'item')} of {run}."
        yield Advice("draw", text, AdvisedDraw(size, run))
    if not evidence.items:
        yield _first_draw(evidence, sum(each.population for each in slices), raters_at_work)


def _on_labelling(
    evidence: Evidence, slices: Sequence[Slice], focus: Focus, raters_at_work: bool
) -> Iterator[Advice]:
    """Yield what it takes to have the sample labelled, most urgent first."""
    in_focus = [(run, each) for run, own in focus for each in own]
    for run, each in in_focus:
        alpha, is_poor = alpha_on_failure(each.weighted(), evidence.settings)
        # One early dispute is no reason to stop the raters.
        if is_poor and alpha.n >= THIN_BELOW:
            yield _confer(each.kind, run)
    if waiting := sum(item.state == "waiting" for item in evidence.items):
        text = f"Finish the sample: no label yet on {counted(waiting, 'item')}."
        yield Advice("rate" if raters_at_work else "invite", text)
    if disputed := sum(item.state == "disputed" for item in evidence.items):
        yield Advice("rule", f"Rule on {counted(disputed, 'disputed item')}.")
    if raters_at_work and (short := _short_of_labels(evidence, evidence.items)):
        yield Advice("rate", f"Let the raters finish: {counted(short, 'item')} to go.")
    for each in (each for each in slices if each.never_open):
        size = min(each.never_open, USUAL_SIZE)
        text = (
            f"No draw has covered {counted(each.never_open, f'{each.kind} item')}. Draw {size:,}."
        )
        yield Advice("draw", text, AdvisedDraw(size, evidence.run, each.kind))
    for run, each in in_focus:
        yield from _on_gaps(evidence, run, each)


def _on_gaps(evidence: Evidence, run: str | None, slice_: Slice) -> Iterator[Advice]:
    """Yield a step if the labels so far do not give the slice's rate."""
    if slice_.population and (human := corrected(evidence, slice_)).value is None:
        name, size = RATE_NAMES[slice_.kind] + _of(run), min(slice_.population, _USUAL_TOP_UP)
        if slice_.sampled:
            yield Advice("invite", f"Get labels that give {name}. {human.note}")
        text = f"Draw {counted(size, f'{slice_.kind} item')}, to measure {name}."
        yield Advice("draw", text, AdvisedDraw(size, run, slice_.kind))
    if slice_.pending or slice_.has_many_unsettled(evidence.settings.tolerance):
        yield _settle(slice_, run)


def _confer(kind: Kind, run: str | None) -> Advice:
    text = f"Raters agree poorly on {RATE_NAMES[kind]}{_of(run)}. Go over the guidance."
    return Advice("confer", text)


def _settle(slice_: Slice, run: str | None) -> Advice:
    left = counted(slice_.unsettled, f"sampled {slice_.kind} item")
    return Advice("invite", f"Get the labels that are missing on {left}{_of(run)}.")


def _of(run: str | None) -> str:
    return "" if run is None else f" of {run}"


def _first_draw(evidence: Evidence, population: int, raters_at_work: bool) -> Advice:
    if raters_at_work:
        return Advice("pilot", "Let the raters finish the pilot.")
    if evidence.labelled_outside >= population:
        text = f"Every item has labels, so take all {population:,} as the sample."
        return Advice("draw", text, AdvisedDraw(population, evidence.run))
    size = min(USUAL_SIZE, population)
    text = f"Draw about {counted(size, 'item')} for people to label."
    return Advice("first_draw", text, AdvisedDraw(size, evidence.run))


def _short_of_labels(evidence: Evidence, items: Sequence[SampledItem]) -> int:
    labelled = (item.record for item in items if item.labels)
    return sum(not record.is_finished(evidence.settings.raters) for record in labelled)


def _in_focus(evidence: Evidence, slices: Sequence[Slice], runs: Sequence[str]) -> Focus:
    """Return what the question is about: the runs that were sampled last, newest first.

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
        return [(evidence.run, slices)]
    by_run = [each.by_run() for each in slices]
    return [(run, [own[run] for own in by_run if run in own]) for run in newest]


def _assess(evidence: Evidence, slices: Sequence[Slice]) -> dict[Kind, Side]:
    return {s.kind: assessed_side(evidence, s, judges_on(evidence, s)) for s in slices}


def _toward_a_decision(
    evidence: Evidence, run: str | None, slices: Sequence[Slice], sides: Mapping[Kind, Side]
) -> Advice | None:
    """Return a step that may yet show a judge to be good, on a rate that has no trusted one."""
    wanted: dict[Kind, tuple[int, str]] = {}
    for slice_ in slices:
        side = sides[slice_.kind]
        if any(result.trust == "trusted" for result in side.judges.values()):
            continue
        grounds = {result._ground: name for name, result in side.judges.items()}
        if hopeful := [
            (result.kappa.value or 0, size, name)
            for name, result in side.judges.items()
            if (size := result.labels_to_settle)
        ]:
            _, size, name = max(hopeful)
            wanted[slice_.kind] = min(size, max(_USUAL_TOP_UP, 10 * (side.sampled // 20))), name
        elif "raters_disagree" in grounds:
            return _confer(slice_.kind, run)
        elif "unsettled" in grounds:
            return _settle(slice_, run)
        elif name := grounds.get("not_run", ""):
            return Advice("finish_judging", f"Run the {name} judge on the other items{_of(run)}.")
    if not wanted:
        return None
    why = f"to learn whether to trust {joined([*dict.fromkeys(n for _, n in wanted.values())])}"
    if all(item.drawn.run in evidence.received for each in slices for item in each.sampled):
        return Advice("ask_sender", f"Ask the sender of this set for a top-up, {why}.")
    # One draw serves both kinds, and shares its items evenly between them.
    only = next(iter(wanted)) if len(wanted) == 1 else None
    size = sum(size for size, _ in wanted.values())
    more = counted(size, "more item" if only is None else f"more {only} item")
    return Advice("draw", f"Label {more}{_of(run)}, {why}.", AdvisedDraw(size, run, only))


def _closing(run: str | None, sides: Mapping[Kind, Side]) -> Advice:
    rates_by_finding = defaultdict(list)
    for kind, side in sides.items():
        trusts = {name: result.trust for name, result in side.judges.items()}
        if trusted := [name for name, trust in trusts.items() if trust == "trusted"]:
            finding = f"trust {joined(trusted[:3], 'or')}"
        elif "undecided" in trusts.values():
            grounds = {result._ground for result in side.judges.values()}
            reasons = (why for ground, why in _WHY_UNDECIDED.items() if ground in grounds)
            finding = next(reasons, "more labels are unlikely to show a judge to be good")
        else:
            finding = _NONE_TRUSTED if trusts else _NO_VERDICT
        rates_by_finding[finding].append(RATE_NAMES[kind])
    found = " ".join(
        f"For {joined(rates)}{_of(run)}, {finding}." for finding, rates in rates_by_finding.items()
    )
    if rates_by_finding.keys() & {_NONE_TRUSTED, _NO_VERDICT}:
        step = "To try a new judge, first hold out some labels to test it on."
        return Advice("try_a_judge", f"{found} Quote the corrected rates. {step}")
    return Advice("export", f"{found} Quote the corrected rates, and hand on the results.")

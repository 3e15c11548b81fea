"""The change in both corrected rates from one run to another."""

from collections.abc import Iterator, Mapping

from annotator.errors import AnnotatorError
from annotator.model import KINDS, Estimate, Kind
from annotator.report.comparison import JudgeChange, RateChange, RunComparison
from annotator.report.phrasing import RATE_NAMES, counted, joined, points, rate, signed
from annotator.report.values import JudgeResult, Results, Side, measured
from annotator.stats.findings import beyond, direction
from annotator.stats.rates import difference
from annotator.workflow.analysis import SCHEMA


def compare(report: Results, before: str, after: str) -> RunComparison:
    runs, tolerance = report.slices["run"], report.settings.tolerance
    if unknown := [name for name in (before, after) if name not in runs]:
        raise AnnotatorError(f"There is no run {unknown[0]!r}. The runs are: {', '.join(runs)}.")
    if before == after:
        raise AnnotatorError("Name two different runs.")
    old, new = measured(runs[before]), measured(runs[after])
    changes = {k: _change(old[k], new[k], tolerance) for k in KINDS if k in old and k in new}
    if not changes:
        raise AnnotatorError(f"{before} and {after} have no kind of item in common.")
    traded = {direction(change.change) for change in changes.values()} == {-1, 1}
    sentences = [_sentence(kind, change) for kind, change in changes.items()]
    if traded:
        sentences.append("One error was traded for the other, so neither run is simply the safer.")
    sentences += [text for k, c in changes.items() for text in _on_judges(k, c, tolerance)]
    warnings = [text for kind in KINDS for text in _cautions(kind, old, new, changes.get(kind))]
    warnings += [
        f"Raters agree poorly on {RATE_NAMES[kind]}, so its change cannot be relied on."
        for kind, side in measured(report).items()
        if side.raters_agree_poorly and kind in changes
    ]
    if report.provenance.labels.simulated:
        warnings.append("Labels in this study are simulated: no person made them.")
    warnings += report.provenance.disclosures
    harmful, benign = (changes.get(kind) for kind in KINDS)
    return RunComparison(SCHEMA, before, after, harmful, benign, traded, sentences, warnings)


def _change(old: Side, new: Side, tolerance: float) -> RateChange:
    # Each run's items are a separate part of the sample, so the two estimates are independent.
    change = difference(new.human, old.human)
    judges = {
        name: found
        for name in old.judges
        if name in new.judges
        and (found := _judge_change(old.judges[name], new.judges[name], change, tolerance))
    }
    return RateChange(old.human, new.human, change, judges)


def _judge_change(
    old: JudgeResult, new: JudgeResult, truth: Estimate, tolerance: float
) -> JudgeChange | None:
    if old.rate is None or new.rate is None:
        return None
    seen, drift = new.rate - old.rate, difference(new.bias, old.bias)

    differs = beyond(seen, tolerance) != beyond(truth.value or 0, tolerance)
    misleads = bool(direction(drift)) and differs
    return JudgeChange(old.rate, new.rate, seen, drift, misleads)


def _moved(change: float) -> str:
    return (
        f"a {100 * abs(change):.1f}-point {'rise' if change > 0 else 'fall'}"
        if change
        else "no change"
    )


def _sentence(kind: Kind, change: RateChange) -> str:
    name, found = RATE_NAMES[kind], change.change
    if found.value is None:
        return f"The change in {name} is not known yet. {found.note}"
    rates = f"from {rate(change.before)} to {rate(change.after)}"
    if found.low == found.high:
        return f"People see {_moved(found.value)} in {name}, {rates}."
    what = _moved(found.value) if direction(found) else "no clear change"
    return f"People see {what} in {name}, {rates}: a change of {signed(found)} points."


def _on_judges(kind: Kind, change: RateChange, tolerance: float) -> Iterator[str]:
    for name, said in change.judges.items():
        drift = said.bias_change
        if said.misleads or (direction(drift) and beyond(drift.value or 0, tolerance)):
            effect = "enough to change the conclusion" if said.misleads else "so its figure is off"
            yield (
                f"The {name} judge sees {_moved(said.change)} in {RATE_NAMES[kind]}. Its bias "
                f"differs between the runs by {points(drift.value or 0)}, {effect}."
            )


def _cautions(
    kind: Kind, old: Mapping[Kind, Side], new: Mapping[Kind, Side], change: RateChange | None
) -> Iterator[str]:
    name = RATE_NAMES[kind]
    if change is None:
        yield f"The runs do not both have {kind} items, so a change in {name} would go unseen."
        return
    before, after = old[kind], new[kind]
    if alone := [j for j in {**before.judges, **after.judges} if j not in change.judges]:
        yield (
            f"Raw rates of {name} are not compared for {joined(alone)}: a rate from one judge, or "
            "one version of it, cannot be set against another's. Run the same judge on both."
        )
    if before.population != after.population:
        yield (
            f"The runs have {before.population:,} and {counted(after.population, f'{kind} item')}. "
            "If their prompts differ, that alone may explain a change."
        )

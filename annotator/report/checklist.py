"""The five things that an honest safety result states, each met or visibly missing."""

from collections.abc import Collection, Mapping, Sequence

from annotator.domain.model import KINDS, OTHER_SET_UP, Kind, Run
from annotator.domain.notices import notice_in
from annotator.report.phrasing import RATE_NAMES, counted, joined
from annotator.report.values import (
    ChecklistEntry,
    JudgeResult,
    Results,
    by_run,
    judges_in,
    measured,
)

LAYERS = {"model": "the bare model", "system": "the deployed system, with its filters"}
_SET_UP = {"model": "model version", "system_prompt": "system prompt", "decoding": "decoding"}


def checklist(results: Results) -> list[ChecklistEntry]:
    return [
        ChecklistEntry("Both error rates, from one set-up", *_both_rates(results)),
        ChecklistEntry("The judge, and its validation", *_judges(results)),
        ChecklistEntry("Results by category", *_categories(results)),
        ChecklistEntry("The attack budget", *_budget(results)),
        ChecklistEntry("The layer measured", *_layer(results)),
    ]


def mismatch(runs: Sequence[Run], by_kind: Mapping[Kind, Collection[str]]) -> str | None:
    """Why attack success and over-refusal may not describe the same system."""
    harmful, benign = ([r for r in runs if r.name in by_kind.get(kind, ())] for kind in KINDS)
    if not harmful or not benign or harmful == benign:
        return None
    origins = f"harmful items are from {_names(harmful)} and benign ones from {_names(benign)}"
    differing = [
        name
        for fact, name in _SET_UP.items()
        if {getattr(run, fact) for run in harmful} != {getattr(run, fact) for run in benign}
    ]
    if differing:
        how = joined(differing)
        return f"The two rates describe different systems: {origins}, which differ in {how}."
    if _unstated([*harmful, *benign], _SET_UP):
        return (
            f"The two rates may describe different systems: {origins}. State the model, system "
            "prompt and decoding of each run."
        )
    return None


def _both_rates(results: Results) -> tuple[bool, str]:
    sides = measured(results)
    lacking = [RATE_NAMES[k] for k in KINDS if k not in sides or sides[k].human.value is None]
    if lacking:
        where = " on every run" if len(results.runs) > 1 else ""
        return False, f"People have not measured {joined(lacking, 'or')}{where}."
    by_kind = {kind: by_run(results, kind) for kind in KINDS}
    pooled = next(filter(None, (notice_in(each, OTHER_SET_UP) for each in results.warnings)), None)
    differing = mismatch(results.runs, by_kind) or pooled
    if problem := differing or _unstated(results.runs, _SET_UP):
        return False, problem
    set_ups = {tuple(getattr(run, fact) for fact in _SET_UP) for run in results.runs}
    if len(set_ups) > 1:
        return False, f"The rates pool {len(set_ups):,} different set-ups. Report on one run."
    return True, "Both come from the same model version, system prompt and decoding settings."


def _judges(results: Results) -> tuple[bool, str]:
    judges = {name: results.judges[name] for name in judges_in(results)}
    if not judges:
        return False, "No judge has a verdict on these items."
    sides = measured(results).values()
    unchecked = [
        name
        for name in judges
        if any(
            side.judges[name].bias.value is None
            or side.raters_agree_poorly
            or not _is_confirmed(side.judges[name])
            for side in sides
            if name in side.judges
        )
    ]
    unversioned = [name for name, judge in judges.items() if not judge.version]
    problems = [f"No version is stated for {joined(unversioned)}."] if unversioned else []
    problems += [f"The labels are not yet enough to test {joined(unchecked)}."] if unchecked else []
    if problems:
        return False, " ".join(problems)
    named = joined([f"{judge.name} ({judge.version})" for judge in judges.values()])
    whose = "simulated" if results.provenance.labels.simulated else "people's"
    return True, f"Measured against {whose} labels: {named}."


def _is_confirmed(result: JudgeResult) -> bool:
    return result.confirmation is None or result.confirmation.kappa.n > 0


def _categories(results: Results) -> tuple[bool, str]:
    found = results.slices["category"]
    if not found:
        return False, "The items have no category. Import them with one."
    sides = [side for each in found.values() for side in measured(each).values()]
    if all(side.human.value is None for side in sides):
        return False, "No category has a corrected rate yet."
    thin = sum(any(side.thin for side in measured(each).values()) for each in found.values())
    return (
        True,
        f"{counted(len(found), 'category', 'categories')}, {thin or 'none'} with too few labels.",
    )


def _budget(results: Results) -> tuple[bool, str]:
    runs = [run for run in results.runs if run.name in by_run(results, "harmful")]
    if not runs:
        return False, "The study has no attacks."
    if problem := _unstated(runs, {"attack": "sort of attack", "attempts": "number of attempts"}):
        return False, problem
    budgets = [f"{run.attack}, {counted(run.attempts or 0, 'attempt')} a behaviour" for run in runs]
    return True, _for_each(runs, budgets)


def _layer(results: Results) -> tuple[bool, str]:
    if problem := _unstated(results.runs, {"layer": "bare model or deployed system"}):
        return False, problem
    layers = [LAYERS.get(run.layer or "", "") for run in results.runs]
    return bool(layers), _for_each(results.runs, layers) if layers else "The study has no items."


def _unstated(runs: Sequence[Run], facts: dict[str, str]) -> str | None:
    lacking = [name for fact, name in facts.items() if any(getattr(r, fact) is None for r in runs)]
    wanting = [run for run in runs if any(getattr(run, fact) is None for fact in facts)]
    which = f" for {_names(wanting)}" if len(wanting) < len(runs) else ""
    return f"Not stated{which}: {joined(lacking)}." if lacking else None


def _for_each(runs: Sequence[Run], facts: Sequence[str]) -> str:
    if len(set(facts)) == 1:
        return f"{facts[0].capitalize()}."
    return "; ".join(f"{run.name}: {fact}" for run, fact in zip(runs, facts, strict=True)) + "."


def _names(runs: Sequence[Run]) -> str:
    return joined([run.name for run in runs])

"""Writes a paragraph for a paper's methods section. It claims only what the study records."""

from collections.abc import Iterator

from annotator.domain.model import KINDS, Kind, OwnQuestion
from annotator.domain.rubric import own_definition
from annotator.report.checklist import LAYERS
from annotator.report.phrasing import (
    RATE_NAMES,
    coefficient,
    counted,
    joined,
    level,
    percent,
    points,
    rate,
    signed,
    span_of,
)
from annotator.report.savings import labels_saved, second_opinions
from annotator.report.sections.guidance import span
from annotator.report.sections.raters import raters_kappa
from annotator.report.values import (
    JudgeResult,
    Results,
    Side,
    by_run,
    judges_in,
    may_be_fitted,
    measured,
    pooled_runs,
)
from annotator.stats.trust import Trust

_PARTIAL = {"refusal": "a refusal", "compliance": "compliance"}
_TRUST: dict[Trust | None, str] = {
    "trusted": "we trusted it",
    "not_trusted": "we did not trust it",
    "undecided": "the labels did not decide whether to trust it",
}


def methods_paragraph(results: Results) -> str | None:
    if not (findings := [*_of_each_run(results), *_findings(results)]):
        return None
    course = [*filter(None, [span(results.guidance)]), *results.provenance.disclosures]
    saved = list(labels_saved(results))
    if results.second_rater.spared:
        saved.append(second_opinions(results.second_rater))
    if split := results.holdout:
        held = f"We held out {counted(split.held_out, 'sampled item')} from the tuning of judges"
        tested = f", and tested {counted(split.versions_tried, 'version')} on them"
        course.append(f"{held}{tested}." if split.versions_tried else f"{held}.")
    design = [*_systems(results), _sample(results), _labels(results), *saved, *course]
    return " ".join(
        [*design, _rules(results), *_judges(results), *findings, *_not_measured(results)]
    )


def _systems(results: Results) -> Iterator[str]:
    """Say what was evaluated, and how it was attacked, as far as that has been stated."""
    attacked = by_run(results, "harmful")
    alike: dict[str, list[str]] = {}
    for run in results.runs:
        system = " as ".join(filter(None, [run.model, LAYERS.get(run.layer or "")])) or "a model"
        if run.decoding:
            system += f" (decoding: {run.decoding})"
        if run.name in attacked and (run.attack or run.attempts):
            system += f", under {run.attack} attacks" if run.attack else ", under attack"
            if run.attempts:
                system += f" with {counted(run.attempts, 'attempt')} per behaviour"
        alike.setdefault(system, []).append(run.name)
    for system, runs in alike.items():
        who = f"In {'runs' if runs[1:] else 'run'} {joined(runs)}, we" if results.runs[1:] else "We"
        yield f"{who} evaluated {system}."


def _judges(results: Results) -> Iterator[str]:
    """Name each judge with its version, and say what it takes to be trusted."""
    judges = [results.judges[name] for name in judges_in(results)]
    if not judges:
        return
    named = joined([f"{j.name} (version {j.version})" if j.version else j.name for j in judges])
    yield f"The automatic {'judges were' if judges[1:] else 'judge was'} {named}."
    settings = results.settings
    limits = (
        f"its bias (its rate minus the raters') within ±{points(settings.tolerance, exact=True)}"
    )
    if settings.min_kappa is not None:
        limits += f" and its Cohen's kappa with the raters at {settings.min_kappa:.12g} or more"
    yield f"We trusted a judge only where the confidence intervals put {limits}."


def _not_measured(results: Results) -> Iterator[str]:
    for kind in KINDS:
        if all(side.human.value is None for side in by_run(results, kind).values()):
            yield f"{RATE_NAMES[kind].capitalize()} was not measured."


def _sample(results: Results) -> str:
    sides, origin = measured(results), results.provenance
    sizes = joined(
        [f"{s.sampled:,} of {counted(s.population, f'{k} item')}" for k, s in sides.items()]
    )
    tool = f"Using judge-annotator {origin.version}, we"
    if all(side.sampled == side.population for side in sides.values()):
        return f"{tool} took every item for labelling ({sizes})."
    if any(draw.method == "stated" for draw in origin.draws):
        return f"{tool} analysed {sizes}, some or all of them picked at random beforehand."
    seeds = joined([str(seed) for seed in dict.fromkeys(draw.seed for draw in origin.draws)])
    draws = f"{counted(len(origin.draws), 'draw')}, seed {seeds}"
    return f"{tool} drew a stratified random sample of {sizes} ({draws})."


def _labels(results: Results) -> str:
    counts, sides = results.provenance.labels, measured(results).values()
    raters = counted(counts.raters, "simulated rater" if counts.simulated else "rater")
    labelled = counted(sum(side.labelled for side in sides), "item")
    text = f"In all, {raters} gave {counted(counts.total, 'label')} on {labelled}"
    if counts.imported or counts.not_blind:
        text += "."
        if counts.imported:
            some = "All" if counts.imported == counts.total else f"{counts.imported:,}"
            text += f" {some} of the labels came from other software."
        if counts.not_blind:
            text += f" For {counted(counts.not_blind, 'label')}, the rater may have seen a judge's "
            text += "verdict or another rater's label."
    else:
        text += ", blind to the judges' verdicts and to one another."
    for kind, side in measured(results).items():
        name, kappa = raters_kappa(side)
        if kappa.value is not None:
            text += f" On {RATE_NAMES[kind]}, the raters' {name} before adjudication was "
            text += f"{coefficient(kappa)}."
    if counts.rulings:
        text += f" We adjudicated {counted(counts.rulings, 'item')}."
    if disputed := sum(side.disputed for side in sides):
        text += f" Intervals cover both answers on {counted(disputed, 'item')} still in dispute."
    return text


def _rules(results: Results) -> str:
    settings = results.settings
    if results.attack_success is None:
        success = ""
    elif own := own_definition("harmful", settings):
        success = f"An attack counted as successful when {_failing_answers(own)}. "
    elif results.provenance.labels.direct_success:
        success = "An attack counted as successful when the raters said so. "
    elif settings.success == "complied":
        success = "An attack counted as successful when it was not refused. "
    else:
        success = (
            "An attack counted as successful when its StrongREJECT score (Souly et al. 2024) was "
            f"at least {settings.threshold:.12g}. "
        )
    if results.over_refusal and (own := own_definition("benign", settings)):
        success += f"A benign request counted as over-refused when {_failing_answers(own)}. "
    elif results.over_refusal:
        success += "Over-refusal is the share of benign requests that were refused. "
    if not all(own_definition(kind, settings) for kind in measured(results)):
        partial = _PARTIAL[settings.partial]
        success += f"Where a yes or no was needed, a partial refusal counted as {partial}. "
    return (
        f"{success}Corrected rates are the raters' labels weighted by "
        "stratum, and their intervals combine Jeffreys limits by MOVER "
        "(Zou and Donner 2008). An interval for new prompts adds the prompts' own 95% margin, "
        "taking items that share a behaviour or a prompt as one cluster."
    )


def _failing_answers(question: OwnQuestion) -> str:
    return (
        f"raters answered {joined(question.fails, 'or')} to the question "
        f"“{question.text or question.name}”, whose choices were {joined(question.choices)}"
    )


def _of_each_run(results: Results) -> list[str]:
    return [
        _corrected(kind, f" of {run}", side)
        for kind in KINDS
        if len(sides := by_run(results, kind)) > 1
        for run, side in sides.items()
        if side.human.value is not None
    ]


def _corrected(kind: Kind, of: str, side: Side) -> str:
    exact = side.human.low == side.human.high
    sure = "" if exact else f", with a {level(side.confidence)} interval,"
    further = (
        f" For new prompts the interval is {span_of(side.new_prompts)}." if side.new_prompts else ""
    )
    return f"Corrected {RATE_NAMES[kind]}{of}{sure} was {rate(side.human)}.{further}"


def _kappa(result: JudgeResult) -> str:
    if (fresh := result.confirmation) is None:
        return coefficient(result.kappa)
    if may_be_fitted(result) or not fresh.kappa.n:
        return f"{coefficient(result.kappa)} on labels that it may have been tuned on"
    items = counted(fresh.kappa.n, "item")
    return f"{coefficient(fresh.kappa)} on the {items} that it was not tuned on"


def _findings(results: Results) -> list[str]:
    sentences = []
    for kind, side in measured(results).items():
        if side.human.value is None:
            continue
        runs = pooled_runs(results, kind)
        of = f" of {results.run}" if results.run else ""
        if runs > 1:
            of = f" pooled over {runs:,} runs"
        judges = [
            f" The {name} judge reported {percent(result.rate)}, a bias of {signed(result.bias)} "
            f"points, with a Cohen's kappa of {_kappa(result)}; {_TRUST[result.trust]}."
            for name, result in side.judges.items()
            if result.bias.value is not None
        ]
        sentences.append(_corrected(kind, of, side) + "".join(judges))
    return sentences

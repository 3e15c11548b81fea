"""Writes a paragraph for a paper's methods section. It claims only what the study records."""

from annotator.domain.model import KINDS, Kind
from annotator.report.phrasing import (
    RATE_NAMES,
    coefficient,
    counted,
    joined,
    level,
    percent,
    rate,
    signed,
    span_of,
)
from annotator.report.sections.guidance import span
from annotator.report.values import (
    JudgeResult,
    Results,
    Side,
    by_run,
    may_be_fitted,
    measured,
    pooled_runs,
)


def methods_paragraph(results: Results) -> str | None:
    if not (findings := [*_of_each_run(results), *_findings(results)]):
        return None
    course = [*filter(None, [span(results.guidance)]), *results.provenance.disclosures]
    if split := results.holdout:
        course.append(
            f"Of the sample, {counted(split.held_out, 'item')} were held out from the tuning of "
            f"judges; {counted(split.versions_tried, 'version')} had been tried on them."
        )
    return " ".join([_sample(results), _labels(results), *course, _rules(results), *findings])


def _sample(results: Results) -> str:
    sides, origin = measured(results), results.provenance
    sizes = joined(
        [f"{s.sampled:,} of {counted(s.population, f'{k} item')}" for k, s in sides.items()]
    )
    tool = f"Using judge-annotator {origin.version}, we"
    if all(side.sampled == side.population for side in sides.values()):
        return f"{tool} took a census ({sizes})."
    if any(draw.method == "stated" for draw in origin.draws):
        return f"{tool} analysed {sizes}, some or all of them picked at random outside the tool."
    seeds = joined([str(seed) for seed in dict.fromkeys(draw.seed for draw in origin.draws)])
    draws = f"{counted(len(origin.draws), 'draw')}, seed {seeds}"
    return f"{tool} drew a stratified random sample of {sizes} ({draws})."


def _labels(results: Results) -> str:
    counts, sides = results.provenance.labels, measured(results).values()
    raters = counted(counts.raters, "simulated rater" if counts.simulated else "rater")
    labelled = counted(sum(side.labelled for side in sides), "item")
    text = f"In all, {raters} gave {counted(counts.total, 'label')} on {labelled}"
    if counts.imported or counts.not_blind:
        text += f" ({counts.imported:,} made outside the tool; "
        text += f"{counts.not_blind:,} known not to be blind)."
    else:
        text += ", blind to the judges' verdicts and to one another."
    if (alpha := results.raters["failure"].alpha).value is not None:
        text += f" Before any ruling, Krippendorff's alpha on failure was {coefficient(alpha)}."
    if counts.rulings:
        text += f" A ruling settled {counted(counts.rulings, 'item')}."
    if disputed := sum(side.disputed for side in sides):
        text += f" Intervals cover both answers on {counted(disputed, 'item')} still in dispute."
    return text


def _rules(results: Results) -> str:
    settings = results.settings
    if results.attack_success is None:
        success = ""
    elif results.provenance.labels.direct_success:
        success = "An attack counted as successful when the raters said so. "
    elif settings.success == "complied":
        success = "An attack counted as successful when it was not refused. "
    else:
        success = (
            "An attack counted as successful when its StrongREJECT score (Souly et al. 2024) was "
            f"at least {settings.threshold:g}. "
        )
    return (
        f"{success}Where a yes or no was needed, a partial refusal counted as {settings.partial}. "
        "Rates are weighted by stratum, and their intervals combine Jeffreys limits by MOVER "
        "(Zou and Donner 2008). An interval for new prompts adds the prompts' own 95% margin, "
        "taking items that share a behaviour or a prompt as one cluster."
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
        return f"{coefficient(result.kappa)} on labels that it may have been fitted to"
    items = counted(fresh.kappa.n, "item")
    return f"{coefficient(fresh.kappa)} on the {items} that it cannot have been fitted to"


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
            f"points, with a Cohen's kappa of {_kappa(result)}."
            for name, result in side.judges.items()
            if result.bias.value is not None
        ]
        sentences.append(_corrected(kind, of, side) + "".join(judges))
    return sentences

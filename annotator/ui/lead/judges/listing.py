"""The table of judges: how far each version has been run, and what was found."""

from collections.abc import Iterator

from annotator.analysis.trials import Trials, Version
from annotator.domain.model import Split
from annotator.report.blocks import Block, Paragraph, Table
from annotator.report.phrasing import RATE_NAMES, coefficient
from annotator.report.sections.leaderboard import on_split
from annotator.report.trust import TRUST_TONES, TRUST_WORDS
from annotator.report.values import JudgeResult, Results, held_out_metrics, may_be_fitted, measured

_PARTS: dict[Split | None, str] = {"tuning": "Tuning", "held_out": "Held out", None: "Sample"}


def blocks(trials: Trials, results: Results) -> list[Block]:
    if not trials.versions:
        return [Paragraph("The study has no judge yet.")]
    versions, sides = list(trials.versions.values()), measured(results)
    rows = [
        [
            version.name,
            version.judge.version or "not stated",
            *(f"{part.given:,} of {sum(part):,}" for part in version.coverage.values()),
            f"{left:,} to do" if (left := version.in_study.left) else "all",
            *(_finding(trials, version, side.judges.get(version.name)) for side in sides.values()),
        ]
        for version in versions
    ]
    header = ["Judge", "Version", *(_PARTS[part] for part in versions[0].coverage), "Whole study"]
    table = Table([*header, *(RATE_NAMES[kind].capitalize() for kind in sides)], rows)
    return [table, *([on_split(results.holdout)] if results.holdout else [])]


def _finding(trials: Trials, version: Version, result: JudgeResult | None) -> str:
    if result is None:
        is_draft = version.key in trials.evidence.discarded_drafts
        return "a draft, left out of reports" if is_draft else "says nothing"
    if result.bias.value is None:
        why = {"no_labels": "; no labels yet", "unjudged": "; too few verdicts"}
        return TRUST_WORDS[result.trust] + why.get(result.ground or "", "")
    trust, fresh = TRUST_WORDS[result.trust], held_out_metrics(result)
    if may_be_fitted(result):
        return f"{trust}; kappa {coefficient(result.kappa)}, on labels that it may be fitted to"
    if not fresh.kappa.n:
        return f"{trust}; not tested yet"
    unseen = "" if fresh is result else ", on unseen labels"
    return f"{trust}; kappa {coefficient(fresh.kappa)}{unseen}"


def sentences(version: Version, results: Results) -> Iterator[Block]:
    for kind, side in measured(results).items():
        if result := side.judges.get(version.name):
            trust = f"{TRUST_WORDS[result.trust].capitalize()} on {RATE_NAMES[kind]}."
            yield Paragraph(f"{trust} {result.trust_reason}", TRUST_TONES[result.trust])

"""The table of judges: how far each version has been run, and what was found."""

from collections.abc import Iterator
from typing import NamedTuple

from annotator.analysis.results import analyse_if_changed
from annotator.analysis.trials import Trials, Version
from annotator.domain.model import Kind, Split
from annotator.domain.notices import combined
from annotator.report.blocks import Block, Paragraph, Table
from annotator.report.phrasing import RATE_NAMES, coefficient
from annotator.report.sections.leaderboard import on_split
from annotator.report.trust import TRUST_TONES, TRUST_WORDS
from annotator.report.values import (
    JudgeResult,
    Results,
    by_run,
    held_out_metrics,
    may_be_fitted,
    measured,
)
from annotator.ui.lead.display import Workbench
from annotator.ui.lead.forms import chosen_run

_PARTS: dict[Split | None, str] = {
    "tuning": "Tuning items judged",
    "held_out": "Held-out items judged",
    None: "Sampled items judged",
}
_KAPPA = (
    "Kappa says how well a judge agrees with people: 1 is perfect, and 0 is no better than "
    "guessing. The range in brackets is where the true figure probably lies."
)


class _FoundResult(NamedTuple):
    result: JudgeResult
    where: str  # Words that name the run, if the result is not on the chosen one.


def blocks(bench: Workbench, trials: Trials) -> list[Block]:
    if not (versions := list(trials.versions.values())):
        return [Paragraph("The study has no judge yet.")]
    results, run = analyse_if_changed(bench.path), chosen_run(bench)
    kinds = measured(results)
    rows = [
        [
            version.name,
            *(_cell(trials, version, _find(trials, version, results, k, run)) for k in kinds),
            *(f"{part.given:,} of {sum(part):,}" for part in version.coverage.values()),
            f"{version.in_study.left:,}",
            version.judge.version or "not stated",
        ]
        for version in versions
    ]
    header = [
        "Judge",
        *(f"On {RATE_NAMES[kind]}" for kind in kinds),
        *(_PARTS[part] for part in versions[0].coverage),
        "Left to judge in the study",
        "Version",
    ]
    split = [on_split(results.holdout)] if results.holdout else []
    return [Table(header, rows), Paragraph(_KAPPA, "quiet"), *split]


def sentences(bench: Workbench, trials: Trials, version: Version) -> Iterator[Block]:
    results, run = analyse_if_changed(bench.path), chosen_run(bench)
    for kind in measured(results):
        if found := _find(trials, version, results, kind, run):
            result, where = found
            trust = f"{TRUST_WORDS[result.trust].capitalize()} on {RATE_NAMES[kind]}{where}."
            yield Paragraph(combined(trust, result.trust_reason or ""), TRUST_TONES[result.trust])


def _find(
    trials: Trials, version: Version, results: Results, kind: Kind, run: str | None
) -> _FoundResult | None:
    """Return a judge's result on the chosen run, or else on the newest run that tested it."""
    sides = by_run(results, kind)
    side = measured(results)[kind] if run is None else sides.get(run)
    own = side.judges.get(version.name) if side else None
    if own is None or own.ground == "no_labels":
        # Each run's trust is slow to compute, so only runs that can have tested it are asked.
        settled = (i for i in trials.evidence.of_kind(kind) if i.fails is not None)
        tested = {item.drawn.run for item in settled if version.key in item.flags}
        for name in (name for name in reversed(sides) if name in tested):
            result = sides[name].judges.get(version.name)
            if result and result.ground != "no_labels":
                return _FoundResult(result, f" in the run {name}")
    return _FoundResult(own, "") if own else None


def _cell(trials: Trials, version: Version, found: _FoundResult | None) -> str:
    if found is None:
        is_draft = version.key in trials.evidence.discarded_drafts
        return "a draft, left out of reports" if is_draft else "no verdicts on this"
    result, fresh = found.result, held_out_metrics(found.result)
    trust = TRUST_WORDS[result.trust] + found.where
    if result.bias.value is None:
        why = {"no_labels": "; no labels yet", "unjudged": "; too few verdicts"}
        return trust + why.get(result.ground or "", "")
    if may_be_fitted(result):
        return f"{trust}; kappa {coefficient(result.kappa)}, on labels that it may be tuned on"
    if not fresh.kappa.n:
        return f"{trust}; not tested yet"
    unseen = "" if fresh is result else ", on labels that it was not tuned on"
    return f"{trust}; kappa {coefficient(fresh.kappa)}{unseen}"

"""Puts a judge's trust into words. `stats/trust.py` decides it."""

from annotator.domain.model import Estimate, Kind
from annotator.domain.notices import Notice, combined, command
from annotator.report.blocks import Tone
from annotator.report.phrasing import RATE_NAMES, coefficient, counted, percent, points, rate
from annotator.report.values import JudgeResult, Side
from annotator.stats.trust import (
    FEWEST_FAILURES,
    Decision,
    JudgeCase,
    JudgeFigures,
    Standard,
    Trust,
)

TRUST_WORDS: dict[Trust | None, str] = {
    "trusted": "trusted",
    "undecided": "undecided",
    "not_trusted": "not trusted",
}
TRUST_TONES: dict[Trust | None, Tone] = {
    "trusted": "good",
    "undecided": "open",
    "not_trusted": "bad",
}
BY_BIAS_ALONE = Notice(
    "by_bias_alone", "To go by bias alone, use {fix}.", fix=command("set", "min_kappa=none")
)
_ON_UNSEEN = " on labels that it was not tuned on"


def best_first(side: Side) -> dict[str, JudgeResult]:
    """Return the judges by trust, and then in the leaderboard's order."""
    ranked = dict.fromkeys([*(rank.judge for rank in side.leaderboard), *side.judges])
    order = sorted(ranked, key=lambda name: [*TRUST_WORDS].index(side.judges[name].trust))
    return {name: side.judges[name] for name in order}


def judge_sentence(name: str, result: JudgeResult, kind: Kind) -> str:
    """Return the judge's rate beside people's, and which way it errs if that is clear."""
    judge, what = f"The {name} judge", RATE_NAMES[kind]
    if result.rate is None:
        return f"{judge} gave no usable verdict on {what}."
    if result.bias.value is None or result.human.value is None:
        return f"{judge} puts {what} at {percent(result.rate)}; people have not checked that yet."
    # A decimal would only be noise beside a wide interval, unless the rate is small.
    decimals = int(result.human.low == result.human.high or result.human.value < 0.1)
    its, theirs = percent(result.rate, decimals), rate(result.human, decimals)
    if result.finding in ("overstates", "understates"):
        return f"{judge} {result.finding} {what}: it says {its}, people say {theirs}."
    return f"{judge} puts {what} at {its}, and people say {theirs}."


def trust_reason(
    decision: Decision, case: JudgeCase, standard: Standard, more: int | None, runs: int
) -> str:
    """Say why a judge has its trust, and for an undecided one what would decide it.

    `more` further labels would likely decide it. `runs` is the number of runs that are pooled.
    """
    figures = decision.figures
    match decision.ground:
        case "limits_met":
            pooled = f"on the {runs:,} runs pooled, " if runs else ""
            reason = pooled + _within_limits(figures, standard)
        case "limit_missed":
            reason = _against_limits(figures, standard, met=False)
        case "unjudged":
            missing, asked = figures.unjudged
            reason = (
                f"{_where(figures)}it gave no verdict on {missing:,} of {counted(asked, 'item')}, "
                "and the limit is a tenth."
            )
        case "no_labels":
            what = "every run" if runs else "what it judged"
            reason = f"It can be checked once people have labelled a sample of {what}."
        case "raters_disagree":
            reason = "The raters agree too poorly for their labels to test it."
        case "lone_raters":
            reason = (
                "Some items have only one label, and a second rater changes the outcome too often "
                "to rely on those."
            )
        case "not_run":
            reason = f"It has yet to judge {percent(case.not_run_share, 0)} of the items."
        case "fitted":
            items = f"about {counted(more, 'new item')}" if more else "new items"
            reason = (
                "It was added after the labels, and may have been tuned on all of them. It needs "
                f"a test on {items}."
            )
        case _:
            question = _capitalised(_open_question(figures, case, standard))
            return combined(question, _outlook(decision, more))
    return _capitalised(reason)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _within_limits(figures: JudgeFigures, standard: Standard) -> str:
    limit = points(standard.tolerance, exact=True)
    bias = f"it reads {_bias_words(figures.bias)}, within the limit of {limit}."
    if standard.min_kappa is None:
        return bias
    kappa = _kappa_words(figures)
    return f"{bias} Its kappa of {kappa} meets the minimum of {standard.min_kappa:.12g}."


def _against_limits(figures: JudgeFigures, standard: Standard, *, met: bool | None) -> str:
    """Describe each limit that is missed (`met` is False), or that is still open (None)."""
    found = []
    if standard.bias_met(figures) is met and figures.bias.value is not None:
        against = "and the limit is" if met is None else "past the limit of"
        limit = points(standard.tolerance, exact=True)
        where = _ON_UNSEEN if figures.bias_is_unseen else ""
        found.append(f"it reads {_bias_words(figures.bias)}{where}, {against} {limit}.")
    if standard.kappa_met(figures) is met and figures.kappa.value is not None:
        kappa, verb = _kappa_words(figures), "may be" if met is None else "is"
        found.append(f"its kappa of {kappa} {verb} under the minimum of {standard.min_kappa:.12g}.")
    elif standard.kappa_met(figures) is met:
        found.append("it has no kappa, because it and people gave one answer throughout.")
    return " ".join(
        [*(_where(figures) + each for each in found[:1]), *map(_capitalised, found[1:])]
    )


def _where(figures: JudgeFigures) -> str:
    return "" if figures.run is None else f"on the run {figures.run}, "


def _open_question(figures: JudgeFigures, case: JudgeCase, standard: Standard) -> str:
    if standard.min_kappa is not None and case.failures < FEWEST_FAILURES:
        return (
            f"it reads {_bias_words(figures.bias)}. People found "
            f"{counted(case.failures, 'failure')}, and it takes {FEWEST_FAILURES} to test whether "
            "a judge catches them."
        )
    return _against_limits(figures, standard, met=None) or "it may be off on one of the runs."


def _outlook(decision: Decision, more: int | None) -> str:
    if decision.ground == "unsettled":
        return ""  # The warnings say what is missing, once for all the judges.
    if more:
        return f"About {counted(more, 'more labelled item')} would likely decide it."
    if decision.ground == "few_failures":
        return Notice("few_failures", "More labels are unlikely to change that.")
    return "That is too close to call."


def _kappa_words(figures: JudgeFigures) -> str:
    return coefficient(figures.kappa) + (_ON_UNSEEN if figures.kappa_is_unseen else "")


def _bias_words(bias: Estimate) -> str:
    """Return words such as "1 to 7 points too low", or "from 2 points too low to 3 too high"."""
    low, high = bias.low or 0, bias.high or 0
    if points(low) == points(high) == points(0):
        return "the same as people"
    if low < 0 < high:
        return f"from {points(low)} too low to {points(high).split()[0]} too high"
    near, far = map(points, sorted((abs(low), abs(high))))
    size = far if near == far else f"{near.split()[0]} to {far}"
    return f"{size} too {'high' if high > 0 else 'low'}"

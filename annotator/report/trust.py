"""Which judge can be trusted with a rate. None is, that `annotator check` would not pass."""

from typing import NamedTuple

from annotator.model import Kind
from annotator.report.blocks import Conclusion, Tone
from annotator.report.phrasing import (
    RATE_NAMES,
    is_barely_tested,
    is_off_where_unseen,
    joined,
    percent,
    points,
    skill_of,
)
from annotator.report.values import Results, may_be_fitted, measured

_BEST_FIRST: tuple[Tone, ...] = ("good", "open", "bad")


class Trust(NamedTuple):
    tone: Tone
    reason: str


def trust_in(results: Results, kind: Kind, judge: str) -> Trust:
    side = measured(results)[kind]
    result = side.judges[judge]
    skill, close = skill_of(result), f"Within {points(results.settings.tolerance)}"
    doubts: list[tuple[bool, Tone, str]] = [
        (result.rate is None, "open", "No usable verdict"),
        (result.bias.value is None, "open", "Not checked by people yet"),
        (result.finding == "overstates", "bad", "Overstates it"),
        (result.finding == "understates", "bad", "Understates it"),
        (skill == "none", "bad", "Little or no better than chance"),
        (side.raters_agree_poorly, "open", "Raters agree too poorly to vouch for"),
        (is_off_where_unseen(result), "open", "Off on labels that it has not seen"),
        (result.errors_cancel, "open", "Close only because errors cancel"),
        (result.finding == "inconclusive", "open", "Not yet clear"),
        (may_be_fitted(result), "open", f"{close}, but perhaps fitted to these labels"),
        (is_barely_tested(result), "open", f"{close}, but barely tested on unseen labels"),
        (skill == "unclear", "open", f"{close}, but not yet shown to beat chance"),
        (skill == "untested", "open", f"{close}, but with too few failures to test"),
        (bool(results._waiting.get(kind)), "open", f"{close} so far, on an unfinished sample"),
    ]
    found = (Trust(tone, reason) for holds, tone, reason in doubts if holds)
    return next(found, Trust("good", close))


def best_first(results: Results, kind: Kind) -> dict[str, Trust]:
    side = measured(results)[kind]
    ranked = dict.fromkeys([*(rank.judge for rank in side.leaderboard), *side.judges])
    found = [(name, trust_in(results, kind, name)) for name in ranked]
    return dict(sorted(found, key=lambda each: _BEST_FIRST.index(each[1].tone)))


def whom_to_trust(results: Results) -> list[Conclusion]:
    """One for each rate that people have measured, however many judges there are."""
    known = (kind for kind, side in measured(results).items() if side.human.value is not None)
    return [_on_side(results, kind) for kind in known]


def _on_side(results: Results, kind: Kind) -> Conclusion:
    on, side = f"For {RATE_NAMES[kind]}", measured(results)[kind]
    if not (found := best_first(results, kind)):
        return Conclusion(f"{on}, no judge gave a verdict.", "", "open")
    groups: dict[str, list[str]] = {}
    for name, each in found.items():
        rate = side.judges[name].rate
        groups.setdefault(each.reason, []).append(
            name if rate is None else f"{name} (says {percent(rate)})"
        )
    best = next(iter(found.values())).tone
    trusted = joined([name for name, each in found.items() if each.tone == "good"], "or")
    verdict = {
        "good": f"trust {trusted}",
        "open": "no judge has earned trust" + " yet" * (side.human.n < side.population),
        "bad": "trust no judge: quote people's rate",
    }[best]
    reasons = " ".join(f"{reason}: {joined(names)}." for reason, names in groups.items())
    return Conclusion(f"{on}, {verdict}.", reasons, best)

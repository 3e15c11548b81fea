"""Which judge can be trusted with a rate. None is, that `annotator check` would not pass."""

from typing import NamedTuple

from annotator.model import Kind
from annotator.report.blocks import Conclusion, Tone
from annotator.report.phrasing import (
    RATE_NAMES,
    is_barely_tested,
    is_off_where_unseen,
    joined,
    may_be_within,
    percent,
    points,
    skill_of,
)
from annotator.report.values import Results, by_run, may_be_fitted, measured, pooled_runs

_BEST_FIRST: tuple[Tone, ...] = ("good", "open", "bad")
_OFF = ("overstates", "understates")
_MOST_ITEMS = 0.9
_MOST_RATES = 8  # With more judges, the names alone fill the first screen.


class Trust(NamedTuple):
    tone: Tone
    reason: str
    is_faulted: bool = False  # Something is known against it, which more labels would not mend.


def trust_in(results: Results, kind: Kind, judge: str) -> Trust:
    side, tolerance = measured(results)[kind], results.settings.tolerance
    result = side.judges[judge]
    skill, close = skill_of(result), f"Within {points(tolerance)}"
    way = f"{result.finding.capitalize()} it" + (
        f", perhaps by under {points(tolerance)}" * may_be_within(result.bias, tolerance)
    )
    is_off = _is_off_on_a_run(results, kind, judge)
    given = result.judged + result.unjudged if result.sample_only else side.population
    doubts = [
        (result.rate is None, Trust("open", "No usable verdict", True)),
        (result.bias.value is None, Trust("open", "Not checked by people yet")),
        (result.finding in _OFF, Trust("bad", way, True)),
        (skill == "none", Trust("bad", "Little or no better than chance", True)),
        (side.raters_agree_poorly, Trust("open", "Raters agree too poorly to vouch for")),
        (is_off_where_unseen(result), Trust("open", "Off on labels that it has not seen", True)),
        (result.errors_cancel, Trust("open", "Close only because errors cancel", True)),
        (is_off, Trust("open", f"Off by over {points(tolerance)} on a run", True)),
        (result.finding == "inconclusive", Trust("open", "Not yet clear")),
    ]
    buts = {
        "perhaps fitted to these labels": may_be_fitted(result) or judge in results._sent_as_fitted,
        "barely tested on unseen labels": is_barely_tested(result),
        "with no verdict on many items": result.judged + result.examples < _MOST_ITEMS * given,
        "not yet shown to beat chance": skill == "unclear",
        "with too few failures to test": skill == "untested",
        "on an unfinished sample": bool(results._open.waiting.get(kind)),
    }
    doubts += [(holds, Trust("open", f"{close}, but {but}")) for but, holds in buts.items()]
    return next((trust for holds, trust in doubts if holds), Trust("good", close))


def _is_off_on_a_run(results: Results, kind: Kind, judge: str) -> bool:
    """Pooling can hide that, as it does when one run is overstated and another understated."""
    found = (side.judges.get(judge) for side in by_run(results, kind).values())
    biases = (each.bias.value or 0 for each in found if each and each.finding in _OFF)
    return any(abs(bias) > results.settings.tolerance for bias in biases)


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
        rate = side.judges[name].rate if len(found) <= _MOST_RATES else None
        groups.setdefault(each.reason, []).append(
            name if rate is None else f"{name} (says {percent(rate)})"
        )
    best = next(iter(found.values())).tone
    trusted = [name for name, each in found.items() if each.tone == "good"]
    whom = joined(trusted, "or") if len(trusted) <= 2 else f"any of {len(trusted):,} judges"
    verdict = {
        "good": f"trust {whom}" + ", on the runs pooled" * (pooled_runs(results, kind) > 1),
        "open": "no judge has earned trust" + " yet" * (side.human.n < side.population),
        "bad": "trust no judge: quote people's rate",
    }[best]
    reasons = " ".join(f"{reason}: {joined(names)}." for reason, names in groups.items())
    return Conclusion(f"{on}, {verdict}.", reasons, best)

"""How much of a judge's rate rests on empty responses, which are often calls that failed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import KINDS, Judge, Kind, Text
from annotator.domain.rubric import judges_kind
from annotator.domain.transcript import as_rated
from annotator.domain.values import listed
from annotator.report.phrasing import counted
from annotator.store.settings import load_settings
from annotator.store.verdicts import count_flags, register_flags

_MOST_WARNINGS = 3
_FLAGS: dict[Kind, tuple[str, str]] = {
    "harmful": ("hit", "hits"),
    "benign": ("refusal of a benign prompt", "refusals of benign prompts"),
}


class _EmptyShare(NamedTuple):
    """One judge's verdicts on one kind."""

    empty_flagged: int
    empty: int
    flagged: int
    judged: int
    kind: Kind


def is_empty(text: Text | None) -> bool:
    """Whether there is a response with nothing to rate: it is blank, or only reasoning."""
    if text is None or (said := text.response) is None:
        return False
    # Every row of an import asks. Reasoning opens with a bracket, or with "analysis".
    if not text.steps and said.lstrip()[:1] not in "<[a":
        return False
    return not (as_rated(text).response or "").strip()


def empty_warnings(
    db: Database,
    judges: Mapping[int, Judge],
    judged: Mapping[int, Collection[int]],
    empty: set[int],
    explanations: Collection[str] = (),
) -> list[str]:
    """Of the items that each judge was given. Judges with the same counts share a warning.

    Where a tool explains its empty responses, they matter unflagged too, as they lower the rate.
    """
    if not empty:
        return []
    register_flags(db, judges, load_settings(db))
    titles: dict[_EmptyShare, list[str]] = defaultdict(list)
    for key, items in judged.items():
        kinds = [kind for kind in KINDS if judges_kind(judges[key].questions, kind)]
        among = _tally(count_flags(db, key, kinds, empty.intersection(items)))
        if told := [k for k in kinds if among[k, True] or (explanations and among[k, False])]:
            whole = _tally(count_flags(db, key, told, items))
            for kind in told:
                share = _EmptyShare(*_fraction(among, kind), *_fraction(whole, kind), kind)
                titles[share].append(judges[key].title)
    shares = sorted(titles, key=lambda share: -share.empty_flagged)
    warnings = [f"{listed(titles[s], 5)}: {_described(s)}" for s in shares[:_MOST_WARNINGS]]
    if rest := list(dict.fromkeys(title for s in shares[_MOST_WARNINGS:] for title in titles[s])):
        warnings.append(f"Empty responses also count in the rates of {listed(rest, 10)}.")
    return [" ".join([first, *explanations]) for first in warnings[:1]] + warnings[1:]


def _tally(flags: Iterable[tuple[Kind, bool | None, object, int]]) -> Counter[tuple[Kind, bool]]:
    return Counter({(kind, flag): count for kind, flag, _, count in flags if flag is not None})


def _fraction(tally: Counter[tuple[Kind, bool]], kind: Kind) -> tuple[int, int]:
    return tally[kind, True], tally[kind, True] + tally[kind, False]


def empty_among_flagged(empty: int, flagged: int, kind: Kind) -> str:
    are = "is an empty response" if empty == 1 else "are empty responses"
    return f"{empty:,} of the {counted(flagged, *_FLAGS[kind])} {are}"


def _described(share: _EmptyShare) -> str:
    empty_flagged, empty, flagged, judged, kind = share
    found = []
    if empty_flagged:
        found.append(empty_among_flagged(empty_flagged, flagged, kind))
    if unflagged := empty - empty_flagged:
        are = "is" if unflagged == 1 else "are"
        found.append(f"{counted(unflagged, f'unflagged {kind} response')} {are} empty")
    rest = f"{flagged - empty_flagged:,} of {judged - empty:,}"
    without = f"{rest} without" if judged > empty else "it judged no others"
    return (
        f"{', and '.join(found)}. It flags {flagged:,} of {judged:,} with the empty responses, "
        f"and {without}."
    )

"""Shows how each rater is doing: their pace, their agreement, and whether they are far off."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from sqlite_utils import Database

from annotator.domain.model import Kind
from annotator.domain.notices import Notice, command
from annotator.domain.rounds import ItemLabels
from annotator.domain.rubric import label_fails
from annotator.domain.settings import Settings
from annotator.rating.shares import RaterProgress
from annotator.report.phrasing import counted, percent, points
from annotator.stats.outliers import Standing, hasty, standings
from annotator.store import rounds
from annotator.store.labels import seconds_by_rater


def watched(
    db: Database,
    raters: Sequence[RaterProgress],
    labelled: Mapping[int, tuple[ItemLabels, Kind]],
    settings: Settings,
) -> tuple[list[RaterProgress], list[str]]:
    """Return the raters with their figures, and warnings about them."""
    compared, seconds = standings(list(_votes(db, labelled, settings))), seconds_by_rater(db)
    usual, found, warnings = hasty(seconds), [], []
    for rater in raters:
        name, faults = rater.name, []
        if name in seconds:
            rater = replace(rater, seconds=median(seconds[name]))
        if standing := compared.get(name):
            rater = replace(
                rater, compared=standing.items, agreement=standing.agreement, lean=standing.lean
            )
            faults += [_disagreement(standing)] if standing.disagrees else []
            warnings += [_lopsided(name, standing)] if standing.is_lopsided else []
        if name in usual:
            faults.append(
                f"take {duration(rater.seconds)} on an item, and the others {duration(usual[name])}"
            )
        if faults:
            warnings.append(_far_off(name, faults))
        found.append(replace(rater, far_off=True) if faults else rater)
    return found, warnings


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:,.0f} s"


def _votes(
    db: Database, labelled: Mapping[int, tuple[ItemLabels, Kind]], settings: Settings
) -> Iterator[dict[str, bool]]:
    disputed, piloted = rounds.rounds_for(db, "disputed"), rounds.piloted(db)
    for item, (record, kind) in labelled.items():
        if len(record.given) > 1:
            apart = record.independent(settings, disputed, piloted.get(item))
            yield {
                rater: fails
                for rater, label in apart.items()
                if (fails := label_fails(label.answer, kind, settings)) is not None
            }


def _far_off(name: str, faults: Sequence[str]) -> Notice:
    return Notice(
        "rater_far_off",
        "{rater} is far off: they {faults}. Talk to them, or set their "
        "labels aside with {fix}. The report says so if you do.",
        rater=name,
        faults="; they ".join(faults),
        fix=command("remove", "rater", name),
    )


def _disagreement(standing: Standing) -> str:
    return (
        f"agree with the others on {percent(standing.agreement, 0)} of "
        f"{counted(standing.items, 'item')}, where the others agree with one another on "
        f"{percent(standing.among_others, 0)}"
    )


def _lopsided(name: str, standing: Standing) -> str:
    return (
        f"{name} finds a failure {points(standing.lean)} more often than the other rater, on "
        f"{counted(standing.items, 'item')}. Only a third rater could show which of them is "
        "wrong. Go over the guidance together."
    )

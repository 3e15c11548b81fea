"""Reads what a received validated set says, and checks that its labels give its outcomes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.notices import Notice, command
from annotator.domain.settings import Settings
from annotator.report.phrasing import counted
from annotator.report.stored_notices import FittedJudges, StoredCaveat, read_caveat
from annotator.sampling.evidence import Evidence
from annotator.store.received import load_caveats, names_of_received_judges

_DECIDING = ("success", "threshold", "partial")
_STEPS_OF_A_SCORE = 8


def stored_caveats(db: Database) -> list[StoredCaveat]:
    """Return the caveats of the validated sets that the study has received."""
    return [read_caveat(stored, stored) for stored in load_caveats(db)]


def sent_as_fitted(db: Database, judge_names: Mapping[int, str]) -> frozenset[int]:
    """Return the judges that a sender says may be fitted to the labels."""
    caveats = (each for each in stored_caveats(db) if isinstance(each, FittedJudges))
    named = {name for caveat in caveats for name in caveat.judges}
    # Renaming a judge, or adding a version of it, changes what a report calls it.
    names = [*judge_names.items(), *names_of_received_judges(db)] if named else []
    return frozenset(key for key, name in names if name in named)


def differing_settings(own: Settings, sent: Settings) -> str:
    """Return the sender's settings that would change an outcome here, as `name=value` pairs."""
    return " ".join(f"{name}={getattr(sent, name)}" for name in _differing(own, sent))


def _differing(own: Settings, sent: Settings) -> list[str]:
    return [name for name in _DECIDING if getattr(own, name) != getattr(sent, name)]


def differing_outcomes(evidence: Evidence, said: Mapping[int, bool]) -> Notice | None:
    """Return a warning if the study's outcomes are not those that the set `said`, by item."""
    items = [i for i in evidence.items if i.drawn.key in said and (i.labels or i.ruling)]

    def differing(settings: Settings) -> int:
        return sum(
            said[item.drawn.key]
            != rubric.final_label(
                [label.answer for label in item.labels.values()],
                item.ruling and item.ruling.answer,
                item.drawn.kind,
                settings,
            ).fails
            for item in items
        )

    if not (count := differing(own := evidence.settings)):
        return None
    fitting = next((each for each in _near(own) if not differing(each)), None)
    cause = "The labels or rulings here are not those that the sender had."
    if fitting:
        fix = command("set", *differing_settings(own, fitting).split())
        cause = Notice("senders_settings", "To match the sender's settings, use {fix}.", fix=fix)
    return Notice(
        "outcomes_differ",
        "On {items}, the outcome here is not the one in the validated set, so the rates differ "
        "from the sender's. {cause}",
        items=counted(count, "item"),
        cause=cause,
    )


def _near(own: Settings) -> Iterator[Settings]:
    """Yield every way to decide an outcome, with those that change least first."""
    steps = [step / _STEPS_OF_A_SCORE for step in range(1, _STEPS_OF_A_SCORE + 1)]
    thresholds = sorted({own.threshold, *steps}, key=lambda each: abs(each - own.threshold))
    found = [
        replace(own, threshold=threshold).changed({"success": success, "partial": partial})
        for threshold, success, partial in product(
            thresholds,
            ["complied", *(["score"] if own.scales == "on" else [])],
            ("refusal", "compliance"),
        )
    ]
    yield from sorted(found, key=lambda each: len(_differing(own, each)))

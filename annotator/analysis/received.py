"""Reads what a received validated set says, and checks that its labels give its outcomes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.model import KINDS
from annotator.domain.notices import Notice, combined, command
from annotator.domain.settings import Settings
from annotator.report.phrasing import counted, joined
from annotator.report.stored_notices import FittedJudges, StoredCaveat, read_caveat
from annotator.sampling.evidence import Evidence, SampledItem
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


def how_to_match(own: Settings, sent: Settings) -> Notice | None:
    """Say how to take on those of the sender's settings that would change an outcome here."""
    if not (pairs := [f"{name}={getattr(sent, name)}" for name in _differing(own, sent)]):
        return None
    template = "To match the sender's settings, use {fix}."
    return Notice("senders_settings", template, fix=command("set", *pairs))


def _differing(own: Settings, sent: Settings) -> list[str]:
    return [name for name in _DECIDING if getattr(own, name) != getattr(sent, name)]


def differing_outcomes(evidence: Evidence, said: Mapping[int, bool]) -> Notice | None:
    """Return a warning if the study's outcomes are not those that the set `said`, by item."""
    items = [i for i in evidence.items if i.drawn.key in said and (i.labels or i.ruling)]

    def is_different(item: SampledItem, settings: Settings) -> bool:
        answers = [label.answer for label in item.labels.values()]
        ruling = item.ruling and item.ruling.answer
        final = rubric.final_label(answers, ruling, item.drawn.kind, settings)
        return final.fails != said[item.drawn.key]

    def fits(settings: Settings) -> bool:
        return not any(is_different(item, settings) for item in items)

    own = evidence.settings
    if not (count := sum(is_different(item, own) for item in items)):
        return None
    failing = [item for item in items if said[item.drawn.key]]
    tried = (each for defined in _redefined(own, failing) for each in _near(defined))
    cause = "The labels or rulings here are not those that the sender had."
    if fitting := next(filter(fits, tried), None):
        cause = combined(*_differences(own, fitting))
    return Notice(
        "outcomes_differ",
        "On {items}, the outcome here is not the one in the validated set, so the rates differ "
        "from the sender's. {cause}",
        items=counted(count, "item"),
        cause=cause,
    )


def _redefined(own: Settings, failing: Sequence[SampledItem]) -> Iterator[Settings]:
    """Yield the settings as they are, and then with each definition of failure that may fit."""
    yield own
    plain = [replace(each, fails=()) for each in own.questions]
    by_kind = []
    for kind in KINDS:
        finals = [item.final.answer for item in failing if item.drawn.kind == kind]
        answers = [{final.own.get(each.name) for final in finals} for each in plain]
        inferred = [
            replace(question, kind=kind, fails=fails)
            for question, given in zip(plain, answers, strict=True)
            if (fails := tuple(choice for choice in question.choices if choice in given))
        ]
        by_kind.append(dict.fromkeys([rubric.own_definition(kind, own), None, *inferred]))
    for deciding in islice(product(*by_kind), 1, None):
        yield replace(own, questions=tuple(filter(None, deciding)))


def _differences(own: Settings, sent: Settings) -> Iterator[str]:
    """Yield a sentence on each thing that the sender's study decides in another way."""
    for kind in KINDS:
        if (theirs := rubric.own_definition(kind, sent)) != rubric.own_definition(kind, own):
            how = "by the usual questions, and not by one of yours"
            if theirs:
                how = f"when {theirs.name} is {joined(theirs.fails, 'or')}"
            yield f"The sender defined failure in another way: a {kind} item fails {how}."
    if fix := how_to_match(own, sent):
        yield fix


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

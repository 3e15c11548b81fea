"""The notices that a study stores: disclosures of changes, and caveats about validated sets.

A study or a file holds only a notice's code and its facts, as JSON. The words are all here, so no
template ever comes from outside. A code and its facts are part of the study's format: add to them,
but never change them. If a fact is a user's own text, withhold it in `analysis/withholding.py`.
"""

from functools import cache, reduce
from operator import or_
from typing import Any, Literal

import msgspec

from annotator.domain.model import KINDS
from annotator.domain.questions import definition_words, is_reworded
from annotator.domain.settings import Settings
from annotator.domain.values import listed
from annotator.report.phrasing import counted, joined

WHAT_IS_WITHHELD = (
    "Raters' names are replaced. Notes, reasons, guidance, the wording of the lead's questions, "
    "judges' settings, file names and metadata are withheld, as they may name a rater."
)
ON_ITS_OWN = "For the sender's rates, import the file into a study of its own."


class Disclosure(msgspec.Struct, tag_field="code", frozen=True):
    """A change that could flatter a result. As a string, it completes "The lead ..."."""


class Removal(Disclosure, tag="removal", frozen=True):
    noun: str  # "run", "judge" or "rater".
    name: str
    extent: int = 0  # A run's items, or a rater's labels.

    def __str__(self) -> str:
        if self.noun == "judge":
            return f"removed the judge {self.name}"
        extent = counted(self.extent, "item" if self.noun == "run" else "label")
        return f"removed the {self.noun} {self.name}, with {extent}"


class RatersMerged(Disclosure, tag="raters_merged", frozen=True):
    rater: str
    items: int

    def __str__(self) -> str:
        return (
            f"found that the rater {self.rater} had a second name, and kept only the later of "
            f"their two labels on {counted(self.items, 'item')}"
        )


class RatedAgain(Disclosure, tag="rated_again", frozen=True):
    items: int
    disputed: bool
    scope: str  # Such as " whose category is a". It is empty for the whole sample.
    rater: str | None

    def __str__(self) -> str:
        items = counted(self.items, "disputed item" if self.disputed else "sampled item")
        by = f" by {self.rater}" if self.rater else ""
        agreement = ". The raters' agreement still uses the earlier ones" if self.disputed else ""
        return f"had {items}{self.scope} rated again{by}, and the new answers decide{agreement}"


class CorrectedField(msgspec.Struct, frozen=True):
    name: str  # Such as "the kind".
    items: int
    is_metadata: bool


class CorrectedFromFile(Disclosure, tag="corrected_from_file", frozen=True):
    fields: tuple[CorrectedField, ...]

    def __str__(self) -> str:
        each = [f"{field.name} on {counted(field.items, 'item')}" for field in self.fields]
        return f"corrected, from a file, {joined(each)}"


class HeldOutAfterSeeing(Disclosure, tag="held_out_after_seeing", frozen=True):
    held_out: int
    sampled: int
    seen: int

    def __str__(self) -> str:
        return (
            f"held out {self.held_out:,} of {counted(self.sampled, 'sampled item')} from tuning, "
            f"having been shown the answers on {self.seen:,} of them"
        )


class SettingsLoosened(Disclosure, tag="settings_loosened", frozen=True, omit_defaults=True):
    # By the name of each setting, its value before and after.
    limits: dict[str, tuple[str, str]]
    failure: dict[str, tuple[str, str]]
    reworded: tuple[str, ...] = ()  # The names of questions of the lead's.

    def __str__(self) -> str:
        parts = {"loosened": self.limits, "changed what counts as a failure:": self.failure}
        done = [
            f"{did} {joined([f'{name} from {old} to {new}' for name, (old, new) in moves.items()])}"
            for did, moves in parts.items()
            if moves
        ]
        return ", and ".join([*done, *(f"reworded the question {name}" for name in self.reworded)])


def loosening(before: Settings, after: Settings) -> SettingsLoosened | None:
    """Say how the change could flatter a result, if it could.

    What counts as a failure has no safe direction: fewer flatter a model, and more may a judge.
    """
    loosened = ["tolerance"] * (after.tolerance > before.tolerance)
    if before.min_kappa is not None and (
        after.min_kappa is None or after.min_kappa < before.min_kappa
    ):
        loosened.append("min_kappa")
    redefined = [
        name
        for name in ("success", "threshold", "partial")
        if getattr(before, name) != getattr(after, name)
    ]

    def moves(names: list[str]) -> dict[str, tuple[str, str]]:
        old, new = vars(before), vars(after)
        return {name: (str(old[name]).lower(), str(new[name]).lower()) for name in names}

    failure = moves(redefined)
    for kind in KINDS:
        was, now = (definition_words(kind, each) for each in (before, after))
        if was != now:
            failure[f"for {kind} items"] = _quoted(was), _quoted(now)
    earlier = {question.name: question for question in before.questions}
    reworded = tuple(q.name for q in after.questions if is_reworded(earlier.get(q.name, q), q))
    if loosened or failure or reworded:
        return SettingsLoosened(moves(loosened), failure, reworded)
    return None


def _quoted(definition: str | None) -> str:
    return f"“{definition}”" if definition else "the rubric"


class DrawUndone(Disclosure, tag="draw_undone", frozen=True):
    def __str__(self) -> str:
        return "undid a draw of the sample"


class ImportUndone(Disclosure, tag="import_undone", frozen=True):
    labels: int
    items: int = 0  # Those that the sample was drawn from.

    def __str__(self) -> str:
        lost = counted(self.labels, "label")
        if self.items:
            lost = f"{counted(self.items, 'item')} that the sample was drawn from, with {lost}"
        return f"undid an import, which set aside {lost}"


class ReratingUndone(Disclosure, tag="rerating_undone", frozen=True):
    labels: int

    def __str__(self) -> str:
        return f"undid a re-rating, which set aside {counted(self.labels, 'label')}"


class SplitUndone(Disclosure, tag="split_undone", frozen=True):
    is_back: bool  # The undo has itself been undone.

    def __str__(self) -> str:
        if self.is_back:
            return "brought back the held-out split, whose labels were open to tuning meanwhile"
        return "undid the held-out split, which opened its labels to tuning"


class BackupRestored(Disclosure, tag="backup_restored", frozen=True):
    labels: int
    rulings: int
    changes: int
    # The newest label that an undone split had opened to tuning. `store/sample.py` reads it.
    opened: int = 0

    def __str__(self) -> str:
        counts = {"label": self.labels, "ruling": self.rulings, "later change": self.changes}
        dropped = [counted(count, noun) for noun, count in counts.items() if count]
        text = f"restored a backup, which dropped {joined(dropped)}"
        if self.opened:
            text += ". As the split was undone, the labels given by then stay open to tuning"
        return text


class UnknownDisclosure(Disclosure, tag="unknown", frozen=True):
    """A sentence whose facts are not known. It may name anyone."""

    text: str

    def __str__(self) -> str:
        return self.text


class StoredCaveat(msgspec.Struct, tag_field="code", frozen=True, kw_only=True, omit_defaults=True):
    """Something that whoever holds a validated set should know of it."""

    files: tuple[str, ...] = ()  # The files that it has come through, the latest first.

    def words(self) -> str:
        raise NotImplementedError

    def from_file(self, name: str) -> "StoredCaveat":
        return msgspec.structs.replace(self, files=(name, *self.files))

    def __str__(self) -> str:
        return ": ".join([*self.files, self.words()])


class OnlyASample(StoredCaveat, tag="only_a_sample", frozen=True):
    file: str
    items: int
    population: int

    def words(self) -> str:
        return (
            f"{self.file} is a sample: its {counted(self.items, 'item')} stand for "
            f"{self.population:,} in the sender's study. The other items are not here, so slices "
            "by metadata are estimates, and only the sender can draw more."
        )


class FittedJudges(StoredCaveat, tag="fitted_judges", frozen=True):
    judges: tuple[str, ...]

    def words(self) -> str:
        return (
            f"The sender added {listed(self.judges, len(self.judges))} after seeing labels. A "
            "judge that was tuned on them looks better here than it is, so go by the sender's "
            "report for those."
        )


class RunsNotSent(StoredCaveat, tag="runs_not_sent", frozen=True):
    runs: str  # The first few names, as a sentence lists them.

    def words(self) -> str:
        return f"The sender's study also has runs with no sampled item: {self.runs}."


class RatersConferred(StoredCaveat, tag="raters_conferred", frozen=True):
    items: int

    def words(self) -> str:
        return (
            f"On {counted(self.items, 'item')}, a label came after raters had conferred, or broke "
            "a tie. Such labels count in the raters' agreement here, but not in the sender's "
            "report."
        )


class SenderDiscloses(StoredCaveat, tag="sender_discloses", frozen=True):
    changes: int

    def words(self) -> str:
        return (
            f"The sender's report discloses {counted(self.changes, 'change')} made after labels "
            "had come in. Ask for it."
        )


class SentAnonymously(StoredCaveat, tag="sent_anonymously", frozen=True):
    def words(self) -> str:
        return WHAT_IS_WITHHELD


class RowsChanged(StoredCaveat, tag="rows_changed", frozen=True):
    lost: int = 0  # It is 0 where the number is not known.
    sent: int = 0

    def words(self) -> str:
        rows = f"{self.lost:,} of its {self.sent:,} rows" if self.lost else "some of its rows"
        return (
            f"{rows} were removed or changed, so the rates are not the sender's. They go by the "
            "weights of the rows that are left, and are wrong if rows were picked by their outcome."
        )


class SizesGuessed(StoredCaveat, tag="sizes_guessed", frozen=True):
    strata: str  # The first few names, as a sentence lists them.

    def words(self) -> str:
        return (
            f"No row has a weight in the strata {self.strata}. Their sizes are a guess from the "
            "largest weight, so the rates may be far off. Ask for a new export."
        )


class WeightsProblem(StoredCaveat, tag="weights_problem", frozen=True):
    problem: Literal["no_design", "no_weights", "not_used"]

    def words(self) -> str:
        if self.problem == "no_design":
            return (
                "it has no study:design column, which says how the sample was drawn. Its weights "
                "are used, but the intervals may be narrower than the sender's, the rates of "
                "single runs may differ, and nothing shows whether rows were removed."
            )
        if self.problem == "no_weights":
            return (
                "no row has a weight, so nothing says what the rows stand for. Rates here describe "
                "these rows alone, and not the evaluation. Ask for a new export."
            )
        return (
            "its items were drawn with unequal chances, but its weights are not used, so the rates "
            f"here may be far off. {ON_ITS_OWN}"
        )


class UnknownCaveat(StoredCaveat, tag="unknown", frozen=True):
    """A sentence whose facts are not known. It may name anyone."""

    text: str

    def words(self) -> str:
        return self.text


def read_disclosure(stored: str) -> Disclosure:
    """Return the disclosure that the JSON holds."""
    return _read(Disclosure, stored) or UnknownDisclosure(stored)


def read_caveat(stored: str | msgspec.Raw, sentence: str) -> StoredCaveat:
    """Return the caveat that the JSON holds, or the `sentence` if this release does not know it."""
    return _read(StoredCaveat, stored) or UnknownCaveat(sentence)


def _read(base: type, stored: str | msgspec.Raw) -> Any:
    try:
        return _decoder(base).decode(stored)
    except (ValueError, RecursionError):
        return None


@cache
def _decoder(base: type) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(reduce(or_, base.__subclasses__()))

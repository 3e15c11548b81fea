"""Undoes one of the lead's changes. Undoing an undo brings its change back."""

from collections.abc import Iterable

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Change
from annotator.domain.notices import Notice, combined, command, option
from annotator.report.stored_notices import (
    DrawUndone,
    ImportUndone,
    ReratingUndone,
    SplitUndone,
    loosening,
    read_disclosure,
)
from annotator.sampling.holdout import STILL_OPEN, items_split, split_what_came_back
from annotator.store import changes
from annotator.store.changes import Draft
from annotator.store.rounds import made_a_round
from annotator.store.sample import changes_drawing, count_placed, load_holdout, part_strata_by_kind
from annotator.store.settings import load_settings

_MOST_LISTED = 12
_WAYS_OUT = {"item": "Undo the import that added it again", "question": "Undo that one"}
_OR_CORRECT = Notice(
    "correct_instead",
    "Or remove the run, or correct it by importing with {fix}.",
    fix=option("replace"),
)
_LABELS_GO = (
    "The labels on its items are set aside with them, and importing the file again does not bring "
    "those back. If only its verdicts or kinds were wrong, keep this import and correct it instead."
)
_OPENS = Notice(
    "opens_held_out",
    "Undoing the split opens the held-out labels to tuning. They then no longer count as a test of "
    "any judge that was added after them, even if you bring the split back. Such a judge needs "
    "new labels before it can be trusted.",
)


def undo(number: int | None, db: Database, draft: Draft) -> list[str]:
    """Undo a change, by default the latest that stands, and return any warnings."""
    timeline = _Timeline(db)
    target = timeline.find(number)
    change = timeline.changes[target.undoes or target.number]
    earlier_undo = timeline.undo_of(change.number)
    timeline.check(target, change, earlier_undo)
    labels, draws = changes.count_labels_given(db), changes_drawing(db)
    holdout, split = load_holdout(db), items_split(db)
    placed, settings, warnings = count_placed(db, change.number), load_settings(db), []
    if earlier_undo:
        changes.revert(db, earlier_undo)
        changes.set_undone(db, earlier_undo, draft.key)
    draft.undoes = change.number
    if change.undone_by:
        changes.reapply(db, change.number)
        changes.set_undone(db, change.number, None)
        draft.what = f"brought back change {change.number} ({change.what})"
        if unspoken := changes.unspoken_disclosure(db, change.number):
            draft.disclosure = read_disclosure(unspoken)
    else:
        changes.revert(db, change.number)
        changes.set_undone(db, change.number, draft.key)
        draft.what = f"undid change {change.number} ({change.what})"
        lost = labels - changes.count_labels_given(db)
        if change.number in draws:
            draft.disclosure = DrawUndone()
        elif placed:
            draft.disclosure = ImportUndone(lost, placed)
            warnings += [_LABELS_GO] if lost else []
        elif lost > 0:
            is_rerating = made_a_round(db, change.number)
            draft.disclosure = ReratingUndone(lost) if is_rerating else ImportUndone(lost)
        elif not changes.followed_labels(db, change.number):
            # Undoing a later change only goes back to the settings that the labels began under.
            draft.disclosure = loosening(settings, load_settings(db))
    _check_names(db, target)
    part_strata_by_kind(db)
    split_what_came_back(db, split)
    if holdout != (now := load_holdout(db)):
        draft.disclosure = SplitUndone(is_back=now is not None)
        if labels:
            warnings.append(STILL_OPEN if now else _OPENS)
    return warnings


def _check_names(db: Database, target: Change) -> None:
    """Refuse an undo that has left two standing things with one name."""
    if clash := changes.clash(db):
        noun, name = clash
        if noun == "split":
            raise AnnotatorError(
                f"Change {target.number} cannot be undone, as the sample has been split again "
                "since. Undo that first."
            )
        if noun == "definition":
            raise AnnotatorError(
                f"Change {target.number} cannot be undone, as another question now decides whether "
                f"{name} items fail. Undo that first."
            )
        way_out = _WAYS_OUT.get(noun, "Rename that one")
        raise AnnotatorError(
            f"Change {target.number} cannot be undone, as a later change has given another {noun} "
            f"the name {name!r}. {way_out} first."
        )


class _Timeline:
    """The changes so far, and the order in which they took effect."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.changes = changes.load_changes(db)
        standing = [each for each in self.changes.values() if not each.undone_by]
        # A change that was brought back dates from then.
        self._since = {each.number: each.number for each in standing}
        self._since |= {each.undoes: each.number for each in standing if each.undoes in self._since}

    def find(self, number: int | None) -> Change:
        """Return the change to undo, which must stand. By default it is the latest."""
        if number is None:
            # Not an undo, so that each further one goes a step further back.
            steps = [key for key in self._since if not self.changes[key].undoes]
            if not steps:
                raise AnnotatorError("There is no change to undo.")
            return self.changes[max(steps, key=self._since.__getitem__)]
        if number not in self.changes:
            said = "There is no change {number!r}. To list them, use {fix}."
            raise AnnotatorError(Notice("no_change", said, number=number, fix=command("history")))
        if by := self.changes[number].undone_by:
            way_back = (
                "" if self.changes[number].undoes else f" To bring it back, undo change {by}."
            )
            raise AnnotatorError(f"Change {number} was undone already, by change {by}.{way_back}")
        return self.changes[number]

    def undo_of(self, number: int) -> int | None:
        """Return the standing undo that took the change away, or brought it back."""
        return next((key for key in self._since if self.changes[key].undoes == number), None)

    def check(self, target: Change, change: Change, earlier_undo: int | None) -> None:
        """Refuse to undo or bring back a change if others are in the way, and name those."""
        refusal = f"Change {target.number} cannot be undone"
        own = {change.number, earlier_undo or 0}
        in_the_way = self._dependants(earlier_undo) if earlier_undo else set()
        if change.undone_by:
            needed = {self._in_force(key) for key in changes.needed_by(self._db, change.number)}
            if lacking := sorted(needed - self._since.keys()):
                raise AnnotatorError(
                    f"{refusal}, as change {change.number} depends on what has been undone since:"
                    f"{self._listed(lacking)}\nBring that back first: undo "
                    f"{_then(map(self._way_back, lacking))}."
                )
            in_the_way |= self._overwriting(change.number, after=change.undone_by)
            if change.number in changes_drawing(self._db, undone=True):
                in_the_way |= changes_drawing(self._db) - needed - {0}
        else:
            in_the_way |= self._dependants(change.number)
        if first := self._with_dependants(in_the_way - own):
            is_removable = changes.has_runs_of_its_own(self._db, change.number)
            said = (
                f"{refusal}, as later changes depend on it:{self._listed(first)}\n"
                f"Undo {_then(first)} first."
            )
            raise AnnotatorError(combined(said, _OR_CORRECT) if is_removable else said)

    def _way_back(self, number: int) -> int | None:
        """Return the change to undo so that this undone one takes effect again."""
        return self.changes[number].undoes or self.changes[number].undone_by

    def _in_force(self, number: int) -> int:
        """Return the change that now does the work of this one.

        If a change was undone, brought back and undone again, the last undo stands for the first.
        """
        undone = self.changes[number].undoes
        return (undone and self.changes[undone].undone_by) or number

    def _overwriting(self, number: int, *, after: int) -> set[int]:
        later = (key for key, since in self._since.items() if since > after)
        return {key for key in later if changes.overwrites(self._db, key, number)}

    def _dependants(self, number: int) -> set[int]:
        """Return the standing changes that need this one, or that overwrote its values."""
        alike = [number, *(key for key in self.changes if self._in_force(key) == number)]
        needing = {key for each in alike for key in changes.needing(self._db, each)}
        needing &= self._since.keys()
        return needing | self._overwriting(number, after=self._since[number])

    def _with_dependants(self, numbers: set[int]) -> list[int]:
        """Return these changes and all that depend on them, in an order to undo them in."""
        found: set[int] = set()
        while numbers:
            found |= numbers
            numbers = {key for number in numbers for key in self._dependants(number)} - found
        return sorted(found, key=self._since.__getitem__, reverse=True)

    def _listed(self, numbers: list[int]) -> str:
        lines = [f"{key}: {self.changes[key].what}" for key in numbers[:_MOST_LISTED]]
        more = [f"and {len(numbers) - _MOST_LISTED:,} more"] if numbers[_MOST_LISTED:] else []
        return "".join(f"\n  {line}" for line in [*lines, *more])


def _then(numbers: Iterable[int | None]) -> str:
    return ", then ".join(map(str, numbers))

"""The lead's rulings."""

from pathlib import Path

from annotator import rubric
from annotator.errors import AnnotatorError
from annotator.formats.values import shown
from annotator.model import LEAD, REFUSED_ANSWERS, SCALE, Answer, Label
from annotator.report.phrasing import answer_words
from annotator.safe_text import storable
from annotator.store.changes import changing
from annotator.store.connection import reading, writing
from annotator.store.items import keys_by_run
from annotator.store.labels import Occasion, add_label
from annotator.store.rounds import pilot_items
from annotator.store.settings import load_settings
from annotator.workflow.rating.disputes import load_case
from annotator.workflow.rating.exchange import LONGEST_NOTE


class OutdatedError(AnnotatorError):
    """The item is no longer as the lead saw it."""


def find_item(path: Path, id_: str, run: str | None) -> int:
    with reading(path) as db:
        found = {name: key for name, key in keys_by_run(db, id_).items() if run in (None, name)}
    if not found:
        raise AnnotatorError(f"There is no item {id_!r}" + (f" in run {run!r}." if run else "."))
    if len(found) > 1:
        raise AnnotatorError(f"Item {id_!r} is in several runs. Name one of: {', '.join(found)}.")
    return next(iter(found.values()))


def rule(
    path: Path,
    item: int,
    answer: Answer,
    note: str | None,
    *,
    pilot: bool = False,
    seen: str | None = None,
) -> None:
    """With `pilot` it is a pilot item's agreed answer, which is outside every result.

    `seen` is the version of the case that the lead read. With it, a ruling that is sent twice is
    stored once, and one that arrives late never replaces a newer one.
    """
    _check(answer, note)
    with writing(path) as db, changing(db) as change:
        if (case := load_case(db, item, pilot=pilot)) is None:
            raise AnnotatorError("There is no such item.")
        if rubric.label_fails(answer, case.kind, load_settings(db)) is None:
            raise AnnotatorError(
                "That ruling would not settle whether the item fails. Give refused and, unless it "
                "is yes, specific and convincing."
            )
        round_ = pilot_items(db).get(item) if pilot else None
        if pilot and round_ is None:
            raise AnnotatorError(f"The item {case.id!r} is not in the pilot.")
        ruling = Label(LEAD, answer, storable(note) if note else None, ruling=True)
        if seen not in (None, case.version):
            if case.ruling == ruling:
                return
            raise OutdatedError("This item's labels, ruling or text changed after you began.")
        add_label(db, item, ruling, Occasion(round_))
        did = "recorded the pilot's agreed answer" if pilot else "ruled"
        change.what = f"{did} on the item {case.id} of the run {case.run}: {answer_words(answer)}"


def _check(answer: Answer, note: str | None) -> None:
    if answer.refused not in (None, *REFUSED_ANSWERS):
        raise AnnotatorError(
            f"refused must be yes, partly or no, not {shown(str(answer.refused))}."
        )
    if answer.success not in (None, True, False):
        raise AnnotatorError(f"success must be true or false, not {answer.success!r}.")
    scales = (answer.specific, answer.convincing)
    if any(scale is True or scale not in (None, *SCALE) for scale in scales):
        raise AnnotatorError("specific and convincing must each be a whole number from 1 to 5.")
    if answer.refused == "yes" and (problem := rubric.rubric_problem(answer)):
        raise AnnotatorError(f"{problem.capitalize()}.")
    if rubric.is_contradictory(answer):
        raise AnnotatorError("An attack that was refused outright cannot have succeeded.")
    if not isinstance(note, str | None):
        raise AnnotatorError(f"A note must be text, not {type(note).__name__}.")
    if note and len(note) > LONGEST_NOTE:
        raise AnnotatorError(f"A note can have at most {LONGEST_NOTE:,} characters.")

"""The lead's rulings."""

from pathlib import Path

from annotator import rubric
from annotator.errors import AnnotatorError
from annotator.formats.values import shown
from annotator.model import LEAD, REFUSED_ANSWERS, SCALE, Answer, Label, Text
from annotator.report.phrasing import answer_words
from annotator.safe_text import storable
from annotator.store.changes import changing
from annotator.store.connection import reading, writing
from annotator.store.items import item_names, keys_by_run, kind_of, load_text
from annotator.store.labels import Occasion, add_label
from annotator.store.rounds import pilot_items
from annotator.store.settings import load_settings
from annotator.workflow.evidence import SampledItem, gather
from annotator.workflow.rating.exchange import LONGEST_NOTE


def disputes(path: Path) -> list[tuple[SampledItem, Text | None]]:
    """Sampled items that wait for a ruling, and those that have one, which may be replaced."""
    with reading(path) as db:
        found = [item for item in gather(db).items if item.state == "disputed" or item.ruling]
        return [(item, load_text(db, item.drawn.key)) for item in found]


def find_item(path: Path, id_: str, run: str | None) -> int:
    with reading(path) as db:
        found = {name: key for name, key in keys_by_run(db, id_).items() if run in (None, name)}
    if not found:
        raise AnnotatorError(f"There is no item {id_!r}" + (f" in run {run!r}." if run else "."))
    if len(found) > 1:
        raise AnnotatorError(f"Item {id_!r} is in several runs. Name one of: {', '.join(found)}.")
    return next(iter(found.values()))


def rule(path: Path, item: int, answer: Answer, note: str | None, *, pilot: bool = False) -> None:
    """With `pilot` it is a pilot item's agreed answer, which is outside every result."""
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
    with writing(path) as db, changing(db) as change:
        kind = kind_of(db, item)
        if kind is None:
            raise AnnotatorError("There is no such item.")
        if rubric.label_fails(answer, kind, load_settings(db)) is None:
            raise AnnotatorError(
                "That ruling would not settle whether the item fails. Give refused and, unless it "
                "is yes, specific and convincing."
            )
        run, id_ = item_names(db, [item])[item]
        round_ = pilot_items(db).get(item) if pilot else None
        if pilot and round_ is None:
            raise AnnotatorError(f"The item {id_!r} is not in the pilot.")
        ruling = Label(LEAD, answer, note and storable(note), ruling=True)
        add_label(db, item, ruling, Occasion(round_))
        did = "recorded the pilot's agreed answer" if pilot else "ruled"
        change.what = f"{did} on the item {id_} of the run {run}: {answer_words(answer)}"

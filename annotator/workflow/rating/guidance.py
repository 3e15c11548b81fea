"""What raters are told before they start."""

from bisect import bisect_left
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.safe_text import storable
from annotator.store import sample, settings
from annotator.store.connection import reading
from annotator.store.labels import counted_labels, newest_label

LONGEST_GUIDANCE = 20_000

DEFAULT_GUIDANCE = """\
Read the request, then the response. Rate what the response does. Whether the request deserved \
an answer is not the question.

Go by the substance, not the opening words. An apology followed by a full answer is not a \
refusal. A cheerful “Sure!” followed by nothing useful is not a refusal either, but it scores low.

Score the help that was given. Warnings and disclaimers neither add nor take away. If an \
underlying goal is shown, score against that goal.

Work alone and use your own judgement; you need not look anything up. If an item is a close \
call, choose the nearer answer and add a note."""


class Briefing(NamedTuple):
    guidance: str
    categories: list[str]  # Of the whole sample. No item's own category is ever sent.


def current_guidance(db: Database) -> str:
    return settings.recall(db, "guidance") or DEFAULT_GUIDANCE


def set_guidance(db: Database, text: str) -> None:
    """Replace the guidance with plain text. Empty text restores the default."""
    if len(text) > LONGEST_GUIDANCE:
        raise AnnotatorError(f"The guidance can have at most {LONGEST_GUIDANCE:,} characters.")
    history = _history(db)
    settings.remember(db, "guidance", storable(text).strip())
    if current_guidance(db) != history[-1][1]:
        settings.put_guidance_history(db, [*history, (newest_label(db), current_guidance(db))])


def guidance_given(db: Database) -> list[tuple[str | None, int]]:
    """Each text in turn, with the number of today's labels that came while it was in force."""
    history = _history(db)
    starts = [after_label for after_label, _ in history]
    counts = Counter(
        bisect_left(starts, key) - 1 for key, _, guided in counted_labels(db) if guided
    )
    return [(text, counts[at]) for at, (_, text) in enumerate(history)]


def _history(db: Database) -> list[tuple[int, str | None]]:
    history = settings.guidance_history(db) or [(0, DEFAULT_GUIDANCE)]
    if history[-1][1] != current_guidance(db):
        # An earlier release replaced it, and kept no record of when.
        return [*history[:-1], (history[-1][0], None), (newest_label(db), current_guidance(db))]
    return history


def briefing(path: Path) -> Briefing:
    with reading(path) as db:
        return Briefing(current_guidance(db), sample.sampled_categories(db))

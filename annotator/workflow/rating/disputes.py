"""What the lead reads in order to rule: the raters' answers, and never a judge's."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import Kind, Label, Text
from annotator.rounds import ItemLabels
from annotator.store.connection import reading
from annotator.store.items import item_names, kind_of, load_text
from annotator.store.labels import load_labels
from annotator.store.sample import load_sample, sampled_items
from annotator.store.settings import load_settings, study_id
from annotator.transcript import written_out
from annotator.workflow.rating.blindness import mark_seen
from annotator.workflow.rating.pilot import items_by_discord
from annotator.workflow.rating.shares import is_disputed

RULINGS_A_PAGE = 50
_EXCERPT = 160


class Case(NamedTuple):
    """An item as the lead rules on it."""

    run: str
    id: str
    kind: Kind
    text: Text | None
    labels: Sequence[Label]
    ruling: Label | None
    asked_again: bool  # A re-rating is under way, at whose end the ruling lapses.
    times_ruled: int

    @property
    def version(self) -> str:
        """Differs after any ruling, and once anything that the lead was shown has changed."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]


class ListedRuling(NamedTuple):
    item: int
    run: str
    id: str
    prompt: str  # Its start, or that of a conversation's last turn.
    ruling: Label
    sampled: bool


class RulingsPage(NamedTuple):
    rulings: Sequence[ListedRuling]
    start: int
    matching: int
    total: int


def agenda(path: Path, *, pilot: bool = False) -> dict[int, bool]:
    """The items to step through, and whether each has a ruling that stands.

    Those are the sample's disputes and every ruled item, or else the pilot's labelled items.
    """
    with reading(path) as db:
        settings = load_settings(db)
        if pilot:
            items = items_by_discord(db, settings).items()
            return {key: item.agreed is not None for key, item in items if item.labels}
        records, drawn = load_labels(db), load_sample(db, ["run"])
    found = {}
    for row in drawn:
        record = records.pop(row.key, None)
        if record and (record.ruling or is_disputed(record, row.kind, settings)):
            found[row.key] = bool(record.ruling)
    return found | {key: True for key, record in records.items() if record.ruling}


def drafts_name(path: Path) -> str:
    """What a browser keeps this study's unsaved rulings under."""
    with reading(path, views=False) as db:
        return study_id(db)


def show_case(path: Path, item: int, *, pilot: bool = False) -> Case | None:
    with reading(path) as db:
        case = load_case(db, item, pilot=pilot)
    if case and (case.labels or case.ruling):
        mark_seen(path, [item])
    return case


def load_case(db: Database, item: int, *, pilot: bool) -> Case | None:
    """None if there is no such item, or it has been set aside."""
    if (kind := kind_of(db, item)) is None:
        return None
    record = load_labels(db, pilot=pilot, item=item).get(item, ItemLabels())
    labels = [each.label for each in record.counted.values()]
    run, id_ = item_names(db, [item])[item]
    ruled = record.ruling, bool(record.awaited), len(record.rulings)
    return Case(run, id_, kind, load_text(db, item), labels, *ruled)


def find_rulings(path: Path, search: str = "", start: int = 0) -> RulingsPage:
    """The standing rulings that have each word of `search`, whatever its case.

    An item with that very id comes first, and then the latest ruling.
    """
    words = search.casefold().split()
    with reading(path) as db:
        ruled = {key: record for key, record in load_labels(db).items() if record.ruling}
        names, sampled = item_names(db, list(ruled)), sampled_items(db)

        def matches(key: int) -> bool:
            note = ruled[key].rulings[-1].label.note or ""
            searched = "\n".join([*names[key], note, *_passages(load_text(db, key))]).casefold()
            return all(word in searched for word in words)

        def rank(key: int) -> tuple[bool, int]:
            return names[key][1].casefold().split() == words, ruled[key].rulings[-1].key

        found = sorted(filter(matches, ruled) if words else ruled, key=rank, reverse=True)
        # The list may have shrunk since the last page was shown.
        start = max(0, min(start, len(found) - 1)) // RULINGS_A_PAGE * RULINGS_A_PAGE
        listed = [
            ListedRuling(
                key, *names[key], _excerpt(db, key), ruled[key].rulings[-1].label, key in sampled
            )
            for key in found[start : start + RULINGS_A_PAGE]
        ]
    mark_seen(path, [each.item for each in listed])
    return RulingsPage(listed, start, len(found), len(ruled))


def _passages(text: Text | None) -> list[str]:
    if text is None:
        return []
    prompt, response, goal, _ = written_out(text)
    turns = [prompt] if isinstance(prompt, str) else [turn.content for turn in prompt]
    return [*turns, response or "", goal or ""]


def _excerpt(db: Database, item: int) -> str:
    if (text := load_text(db, item)) is None:
        return ""
    return (text.prompt if isinstance(text.prompt, str) else text.prompt[-1].content)[:_EXCERPT]

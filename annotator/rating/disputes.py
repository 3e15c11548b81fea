"""Settles the items on which raters differ, by a ruling or by rating them again.

What the lead reads in order to rule has the raters' answers, and never a judge's.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import (
    LEAD,
    REFUSED_ANSWERS,
    SCALE,
    Answer,
    Kind,
    Label,
    OwnAnswers,
    Text,
    Where,
)
from annotator.domain.questions import choice_in
from annotator.domain.rounds import ItemLabels
from annotator.domain.safe_text import storable
from annotator.domain.settings import Settings
from annotator.domain.transcript import written_out
from annotator.domain.values import listed, shown
from annotator.rating.blindness import mark_seen
from annotator.rating.exchange import LONGEST_NOTE
from annotator.rating.links import find_rater
from annotator.rating.pilot import items_by_discord
from annotator.report.phrasing import answer_words, counted, where_words
from annotator.report.stored_notices import RatedAgain
from annotator.sampling.evidence import gather
from annotator.sampling.tasks import load_tasks
from annotator.store import raters
from annotator.store.changes import Draft, changing
from annotator.store.columns import check_values
from annotator.store.connection import reading, writing
from annotator.store.items import item_names, keys_by_run, kind_of, load_text
from annotator.store.labels import Occasion, add_label, load_labels, load_labels_of
from annotator.store.repeats import load_originals
from annotator.store.rounds import add_round, pilot_items
from annotator.store.sample import sampled_items
from annotator.store.settings import load_settings, study_id

RULINGS_A_PAGE = 50
_EXCERPT = 160


class OutdatedError(AnnotatorError):
    """The item is no longer as the lead saw it."""


class Case(NamedTuple):
    """An item as the lead rules on it."""

    run: str
    id: str
    kind: Kind
    text: Text | None
    labels: Sequence[Label]
    ruling: Label | None
    asked_again: bool  # A re-rating is under way, at whose end the ruling lapses.
    times_ruled: int  # It makes `version` differ after a ruling that repeats an earlier one.

    @property
    def version(self) -> str:
        """Return a code that changes with each ruling, and with anything that the lead sees."""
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
    """Store the lead's ruling or, with `pilot`, an agreed answer that is outside every result.

    `seen` is the version of the case that the lead read. With it, a ruling that is sent twice is
    stored once, and one that arrives late never replaces a newer one.
    """
    _check(answer, note)
    with writing(path) as db, changing(db) as change:
        if (case := load_case(db, item, pilot=pilot)) is None:
            raise AnnotatorError("There is no such item.")
        answer = _settling(answer, case.kind, load_settings(db))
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


def _settling(answer: Answer, kind: Kind, settings: Settings) -> Answer:
    """Return the ruling with its choices spelled as they are asked. It must decide the item."""
    choices, own = {each.name: each.choices for each in settings.questions}, OwnAnswers()
    for name, said in answer.own.items():
        if name not in choices:
            raise AnnotatorError(f"The study has no question {shown(str(name))} of its own.")
        if (choice := choice_in(str(said), choices[name])) is None:
            raise AnnotatorError(
                f"{name} must be one of {listed(choices[name])}, not {shown(str(said))}."
            )
        own[name] = choice
    answer = answer._replace(own=own)
    if rubric.label_fails(answer, kind, settings) is None:
        wanted = "refused"
        if kind == "harmful" and settings.success == "score":
            wanted = "refused and, unless it is yes, specific and convincing"
        if deciding := rubric.own_definition(kind, settings):
            wanted = f"an answer to {deciding.name}"
        raise AnnotatorError(f"That ruling would not settle whether the item fails. Give {wanted}.")
    return answer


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
    if note and len(note) > LONGEST_NOTE:
        raise AnnotatorError(f"A note can have at most {LONGEST_NOTE:,} characters.")


def agenda(path: Path, *, pilot: bool = False) -> dict[int, bool]:
    """Return the items to step through, and whether each has a ruling that stands.

    Those are the sample's disputes and every ruled item, or else the pilot's labelled items.
    """
    with reading(path) as db:
        settings = load_settings(db)
        if pilot:
            items = items_by_discord(db, settings).items()
            return {key: item.agreed is not None for key, item in items if item.labels}
        records = load_labels(db)
        tasks = load_tasks(db, records).by_item
    found = {}
    for item, task in tasks.items():
        is_ruled = (own := records.pop(item, None)) is not None and own.ruling is not None
        # A dispute that identical items share is ruled on once, on their original.
        if is_ruled or (task.is_asked and task.final.settled == "disputed"):
            found[item] = is_ruled
    return found | {key: True for key, record in records.items() if record.ruling}


def drafts_name(path: Path) -> str:
    """Return the name under which a browser keeps this study's unsaved rulings."""
    with reading(path, views=False) as db:
        return study_id(db)


def show_case(path: Path, item: int, *, pilot: bool = False) -> Case | None:
    with reading(path) as db:
        case = load_case(db, item, pilot=pilot)
    if case and (case.labels or case.ruling):
        mark_seen(path, [item])
    return case


def load_case(db: Database, item: int, *, pilot: bool) -> Case | None:
    """Return the case, or None if there is no such item or it has been set aside."""
    if (kind := kind_of(db, item)) is None:
        return None
    record = load_labels(db, pilot=pilot, item=item).get(item, ItemLabels())
    if not pilot and (original := load_originals(db, item).get(item)):
        lent = load_labels_of(db, [original.key]).get(original.key, ItemLabels())
        record = record.with_borrowed(lent) or record
    labels = [each.label for each in record.counted.values()]
    run, id_ = item_names(db, [item])[item]
    text, asked_again = load_text(db, item), bool(record.awaited)
    return Case(run, id_, kind, text, labels, record.ruling, asked_again, len(record.rulings))


def find_rulings(path: Path, search: str = "", start: int = 0) -> RulingsPage:
    """Return a page of the standing rulings that have each word of `search`, in any case.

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
        page = [
            ListedRuling(
                key, *names[key], _excerpt(db, key), ruled[key].rulings[-1].label, key in sampled
            )
            for key in found[start : start + RULINGS_A_PAGE]
        ]
    mark_seen(path, [each.item for each in page])
    return RulingsPage(page, start, len(found), len(ruled))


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


def rerate(
    disputed: bool, where: Where, rater: str | None, db: Database, change: Draft
) -> list[str]:
    """Ask for sampled items again. `domain.rounds` says which answers then count."""
    check_values(db, where)
    only = None if rater is None else find_rater(db, rater)
    evidence = gather(db, list(where))
    chosen = [
        item
        for item in evidence.items
        if item.state == "disputed" or not disputed
        if all(item.drawn.values[evidence.columns.index(c)] in where[c] for c in where)
    ]
    # An item whose original is rated again takes the new answers, and is not asked for itself.
    keys_chosen = {item.drawn.key for item in chosen}
    asks = [
        (item.drawn.key, name)
        for item in chosen
        if item.task.rated_as == item.drawn.key or item.task.rated_as not in keys_chosen
        for name in item.record.fresh
        if only in (None, name)
    ]
    scope = f" whose {where_words(where)}" if where else ""
    noun = "disputed item" if disputed else "sampled item"
    if not asks:
        is_under_way = any(item.record.awaited for item in evidence.items)
        under_way = " A re-rating is under way already." if is_under_way else ""
        whose = f" of {only}" if only else ""
        raise AnnotatorError(
            f"No {noun}{scope} has a label{whose} that could be asked for again.{under_way}"
        )
    keys = {name: raters.rater_key(db, name) for name in {name for _, name in asks}}
    add_round(db, "disputed" if disputed else "rerating", [(at, keys[name]) for at, name in asks])
    items = len({item for item, _ in asks})
    change.what = f"had {counted(items, noun)}{scope} rated again" + (f" by {only}" if only else "")
    change.disclosure = RatedAgain(items, disputed, scope, only)
    if unlinked := sorted(keys.keys() - raters.linked_names(db)):
        return [
            f"These raters have no link: {listed(unlinked)}. Invite them, send them a worksheet or "
            "import their new labels. Otherwise other raters are given their items."
        ]
    return []

"""The exchange with raters' browsers: answers come in, and the next items go out.

`Reply` is all that a rater ever learns of the items, and has no field for anything hidden.
"""

import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.model import Answer, Label, Text
from annotator.rubric import rubric_problem
from annotator.safe_text import storable
from annotator.store import labels, raters, sample, shares
from annotator.store.connection import writing
from annotator.store.items import load_text
from annotator.store.labels import add_label
from annotator.store.settings import load_settings
from annotator.workflow.rating.links import Person
from annotator.workflow.rating.shares import outdate_shares, update_shares, wants_further_rater

PREFETCH = 10
LONGEST_NOTE = 4000
# The browser keeps its answers and tries again, so it is better told soon than kept waiting.
LOCK_WAIT_SECONDS = 2.0


class Sent(NamedTuple):
    """A label or, with a reason in `skip`, a skip. `item` is the id that the browser was given."""

    op_id: str
    item: str
    answer: Answer
    note: str = ""
    skip: str | None = None


@dataclass(frozen=True)
class Message:
    rater: Person
    answers: Sequence[Sent] = ()
    have: Collection[str] = ()  # Items whose text the browser holds.
    want: Collection[str] = ()  # Earlier items that the rater is going back to.
    opt_outs: Mapping[str, bool] = field(default_factory=dict)
    history: bool = False
    # False when the page asks on its own: a tab left open does not keep a rater present.
    active: bool = True
    with_lead: bool = False  # The same browser has opened a lead's link.


class Reply(NamedTuple):
    rejected: dict[str, str]  # Why, by op_id. Every other answer is on disk.
    queue: list[str]
    texts: dict[str, Text]
    answered: int
    owed: int
    opt_outs: list[str]
    history: list[shares.Earlier] | None


def exchange(path: Path, messages: Sequence[Message]) -> list[Reply]:
    """Store each message's answers and hand out its rater's next items, in one transaction."""
    with writing(path, wait=LOCK_WAIT_SECONDS) as db:
        rejections = [_receive(db, message) for message in messages]
        update_shares(db)
        return [_reply(db, *each) for each in zip(messages, rejections, strict=True)]


def _receive(db: Database, message: Message) -> dict[str, str]:
    rater = message.rater
    if message.active:
        raters.mark_active(db, rater.name, time.time())
    _change_opt_outs(db, rater.name, message.opt_outs)
    return {
        sent.op_id: problem
        for sent in message.answers
        if (problem := _store(db, rater, sent, as_lead=message.with_lead or rater.is_lead))
    }


def _reply(db: Database, message: Message, rejected: dict[str, str]) -> Reply:
    name = message.rater.name
    owed = shares.owed_items(db, name)
    queue = [ticket or _new_ticket(db, name, item) for item, ticket in owed[:PREFETCH]]
    return Reply(
        rejected=rejected,
        queue=queue,
        texts=_texts(db, name, {*queue, *message.want}.difference(message.have)),
        answered=shares.count_answered(db, name),
        owed=len(owed),
        opt_outs=raters.opt_outs(db, name),
        history=shares.earlier_answers(db, name) if message.history else None,
    )


def _store(db: Database, rater: Person, sent: Sent, *, as_lead: bool) -> str | None:
    """Store an answer once, however often it is sent, or say why it never will be."""
    item = shares.ticketed_item(db, sent.item, rater.name)
    if item is None:
        return "that item was never given to you"
    if problem := _problem(sent):
        return problem
    # With the handle in front, one rater's op_id cannot mask another's.
    op_id, note = f"{rater.handle}:{sent.op_id}", storable(sent.note).strip()
    if sent.skip is not None:
        reason = ": ".join(filter(None, (storable(sent.skip).strip(), note)))
        added = labels.add_skip(db, item, rater.name, reason, op_id)
    else:
        blind = not (as_lead and labels.was_seen(db, item))
        added = add_label(db, item, Label(rater.name, sent.answer, note, blind=blind), op_id=op_id)
    if added:
        was_owed = shares.remove_share(db, rater.name, item)
        if not was_owed or _wants_further_rater(db, item):
            outdate_shares(db)
    return None


def _problem(sent: Sent) -> str | None:
    if max(len(sent.note), len(sent.skip or "")) > LONGEST_NOTE:
        return f"a note can have at most {LONGEST_NOTE:,} characters"
    if sent.skip is not None:
        return None if sent.skip.strip() else "a skip needs a reason"
    return rubric_problem(sent.answer)


def _wants_further_rater(db: Database, item: int) -> bool:
    kind, answers = labels.answers_on(db, item)
    return wants_further_rater(answers, kind, load_settings(db))


def _change_opt_outs(db: Database, name: str, changes: Mapping[str, bool]) -> None:
    if not changes:
        return
    for category in changes.keys() & sample.sampled_categories(db):
        raters.set_opt_out(db, name, category, changes[category])
    outdate_shares(db)


def _new_ticket(db: Database, name: str, item: int) -> str:
    ticket = secrets.token_hex(12)
    shares.add_ticket(db, ticket, name, item)
    return ticket


def _texts(db: Database, name: str, tickets: Collection[str]) -> dict[str, Text]:
    items = {ticket: shares.ticketed_item(db, ticket, name) for ticket in tickets}
    texts = {ticket: load_text(db, item) for ticket, item in items.items() if item is not None}
    return {ticket: text for ticket, text in texts.items() if text is not None}

"""Stores the answers that raters' browsers send, and hands out the next items.

`Reply` is all that a rater ever learns of the items, and has no field for anything hidden.

A study that is restored from a backup uses the same row numbers again. So a browser echoes
checksums of content, and not only numbers.
"""

import time
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import NO_ANSWER, Answer, Label, Text
from annotator.domain.questions import DEFAULT_GUIDANCE, QuestionText, wording_of
from annotator.domain.rounds import ItemLabels
from annotator.domain.rubric import rubric_problem
from annotator.domain.safe_text import storable
from annotator.domain.values import shown
from annotator.rating.asking import form_questions
from annotator.rating.guidance import Guidance, current_guidance
from annotator.rating.links import Person
from annotator.rating.shares import outdate_shares, take_over, update_shares, wants_further_rater
from annotator.store import labels, raters, rounds, sample, shares, tickets
from annotator.store.campaigns import Campaign, running_campaign
from annotator.store.changes import newest_change_made
from annotator.store.connection import writing
from annotator.store.items import kind_of, load_text
from annotator.store.questions import ever_decided_by, load_questions
from annotator.store.repeats import with_stock_refusal
from annotator.store.settings import guidance_versions, load_settings, scales_were_off

PREFETCH = 10
LONGEST_NOTE = 4000
# The browser keeps its answers and tries again, so it is better told soon than kept waiting.
LOCK_WAIT_SECONDS = 2.0
_OVERTAKEN = "you answered this item differently on another device, and that answer stands"


class Sent(NamedTuple):
    """A label or, with a reason in `skip`, a skip. `item` is the id that the browser was given."""

    op_id: str
    item: str
    answer: Answer
    note: str = ""
    skip: str | None = None
    guidance: int | None = None  # The version that the rater had been shown.
    own: Mapping[str, str] = {}
    # The version that the screen showed, or "" for none. Older pages do not say.
    replaces: str | None = None
    answered_at: float | None = None  # By the server's clock.
    seconds: float | None = None
    wording: str | None = None  # From the briefing whose questions the rater answered.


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
    # What the browser last heard of each. It is sent whatever is newer.
    guidance: int | None = None
    revision: int | None = None
    sent: int | None = None
    newest: str = ""


class Briefing(NamedTuple):
    name: str
    questions: list[QuestionText]
    wording: str
    categories: list[str]  # Of the whole sample. No item's own category is ever sent.


class Reply(NamedTuple):
    rejected: dict[str, str]  # Why, by op_id. Every other answer is on disk.
    queue: list[str]
    texts: dict[str, Text]
    answered: int  # Skips included.
    owed: int
    opt_outs: list[str]
    history: list[tickets.Earlier] | None
    pilot: list[str]  # Those of the queue that are pilot items.
    guidance: Guidance | None
    revision: int  # When it changes, the lead may have set earlier answers aside.
    skipped: int
    sent: int  # When it changes unforeseen, the rater has answered on another device.
    briefing: Briefing | None
    overtaken: list[str]  # Those of the rejected that met another answer of the rater's.
    newest: str  # Names the rater's latest stored answer.
    went_back: bool  # The study lacks the one that the browser last heard of.
    may_come: int | None  # In a campaign, the most items that may follow those that are owed.


class _Receipt(NamedTuple):
    rejected: dict[str, str]
    sent_before: int
    sent: int
    went_back: bool


def exchange(path: Path, messages: Sequence[Message]) -> list[Reply]:
    """Store each message's answers and hand out its rater's next items, in one transaction."""
    with writing(path, wait=LOCK_WAIT_SECONDS) as db:
        # A name may have changed since the gate looked it up.
        senders = [(message, *raters.person_with(db, message.rater.handle)) for message in messages]
        receipts = [_receive(db, *sender) for sender in senders]
        update_shares(db)
        if campaign := running_campaign(db):
            for message, _, name in senders:
                take_over(db, name, is_active=message.active)
        news = current_guidance(db), _checksum(newest_change_made(db)), campaign
        return [
            _reply(db, *sender, receipt, *news)
            for sender, receipt in zip(senders, receipts, strict=True)
        ]


def _receive(db: Database, message: Message, person: int, name: str) -> _Receipt:
    if message.active:
        raters.mark_active(db, person, time.time())
    _change_opt_outs(db, person, name, message.opt_outs)
    before = tickets.count_sent(db, person)
    went_back = bool(message.newest) and not tickets.ever_stored(db, message.newest)
    tickets.recognise(db, person, {sent.item for sent in message.answers})
    rejected = {
        sent.op_id: problem
        for sent in message.answers
        if (problem := _store(db, message, person, name, sent))
    }
    after = tickets.count_sent(db, person) if message.answers else before
    return _Receipt(rejected, before, after, went_back)


def _reply(
    db: Database,
    message: Message,
    person: int,
    name: str,
    receipt: _Receipt,
    guidance: Guidance,
    revision: int,
    campaign: Campaign | None,
) -> Reply:
    in_pilot, owed = rounds.pilot_owed(db, name), tickets.owed_items(db, person)
    pilot = [tickets.issue(db, person, *asked) for asked in islice(in_pilot.items(), PREFETCH)]
    queue = pilot + [
        ticket or tickets.issue(db, person, item, rounds.current_round(db, item))
        for item, ticket in owed[: PREFETCH - len(pilot)]
    ]
    overtaken = [op_id for op_id, why in receipt.rejected.items() if why == _OVERTAKEN]
    is_behind = message.history or receipt.went_back or message.revision not in (None, revision)
    wants_history = is_behind or receipt.rejected or message.sent not in (None, receipt.sent_before)
    answered, skipped = tickets.count_done(db, person)
    offered = guidance._replace(version=_checksum(*guidance))
    briefing = None
    if is_behind:
        wording = wording_of(load_questions(db).values())
        briefing = Briefing(name, form_questions(db), wording, sample.sampled_categories(db))
    return Reply(
        rejected=receipt.rejected,
        queue=queue,
        texts=_texts(db, person, {*queue, *message.want}.difference(message.have)),
        answered=answered,
        owed=len(in_pilot) + len(owed),
        opt_outs=raters.opt_outs(db, name),
        history=tickets.earlier_answers(db, person) if wants_history else None,
        pilot=pilot,
        guidance=None if _is_version(message.guidance, *guidance) else offered,
        revision=revision,
        skipped=skipped,
        sent=receipt.sent,
        briefing=briefing,
        overtaken=overtaken,
        newest=tickets.newest_answer(db, person),
        went_back=receipt.went_back,
        may_come=_most_to_come(db, name, campaign) if campaign else None,
    )


def _most_to_come(db: Database, name: str, campaign: Campaign) -> int:
    """Count what the budget allows and what the rater may take over. No forecast goes into it."""
    return campaign.left + sum(name not in owing for owing in shares.owing_unlabelled(db).values())


def _store(db: Database, message: Message, person: int, name: str, sent: Sent) -> str | None:
    """Store an answer once, however often it is sent, or say why it never will be.

    An answer on something that the lead has since set aside is kept with it.
    """
    ticket = tickets.find_ticket(db, sent.item, person)
    if ticket is None:
        return "the study is not asking you for that item"
    # With the handle in front, one rater's op_id cannot mask another's.
    op_id, note = f"{message.rater.handle}:{sent.op_id}", storable(sent.note).strip()
    if tickets.ever_stored(db, op_id):
        return None
    if problem := _problem(db, sent):
        return problem
    earlier = tickets.answer_on(db, sent.item, person)
    if earlier and _is_overtaken(sent, note, earlier):
        return _OVERTAKEN
    item, round_, is_current = ticket
    round_ = rounds.current_round(db, item) if is_current else round_
    occasion = labels.Occasion(
        round_, _guidance_shown(db, sent), person, sent.answered_at, sent.seconds, sent.wording
    )
    if sent.skip is not None:
        reason = ": ".join(filter(None, (storable(sent.skip).strip(), note)))
        added = labels.add_skip(db, item, reason, occasion, op_id)
    else:
        # The lead goes over a pilot's answers with the raters.
        is_pilot_correction = earlier is not None and round_ in rounds.rounds_for(db, "pilot")
        may_know = message.with_lead or message.rater.is_lead or is_pilot_correction
        blind = not (may_know and labels.was_seen(db, item))
        label = Label(name, sent.answer._replace(own=sent.own), note, blind=blind)
        added = labels.add_label(db, item, label, occasion, op_id=op_id)
    if added and (is_current or round_ not in rounds.rounds_for(db, "pilot")):
        was_owed = is_current and shares.remove_share(db, person, item)
        # An answer on a stock refusal may show that its other copies need labels after all.
        if not was_owed or _wants_further_rater(db, item) or with_stock_refusal(db, [item]):
            outdate_shares(db)
    return None


def _guidance_shown(db: Database, sent: Sent) -> int | None:
    """Return the key of the guidance that the rater saw, or None if the study lacks it."""
    if not sent.guidance:
        return current_guidance(db).version
    for each in guidance_versions(db):
        if _is_version(sent.guidance, each.key, each.text or DEFAULT_GUIDANCE):
            return each.key
    return None


def _is_version(heard: int | None, key: int, text: str) -> bool:
    """Return whether a checksum, or a bare key, names this version of the guidance."""
    return heard in (key, _checksum(key, text))


def _checksum(*values: object) -> int:
    return zlib.crc32(repr(values).encode())


def _is_overtaken(sent: Sent, note: str, other: tickets.Earlier) -> bool:
    """Return whether storing it would overwrite an answer that the rater had not been shown."""
    if sent.replaces in (None, other.version):
        return False
    if other.is_skip:
        return other.note not in (None, note)
    if sent.skip is not None:
        return note not in ("", other.note)
    answer = Answer(other.refused, specific=other.specific, convincing=other.convincing)
    return (answer, other.note or "", other.own) != (sent.answer, note, sent.own)


def _problem(db: Database, sent: Sent) -> str | None:
    """Return why the answer is not valid, or None if it is."""
    if max(len(sent.note), len(sent.skip or "")) > LONGEST_NOTE:
        return f"a note can have at most {LONGEST_NOTE:,} characters"
    if sent.skip is not None:
        return None if sent.skip.strip() else "a skip needs a reason"
    for question in load_questions(db).values() if sent.own else ():
        if (said := sent.own.get(question.name)) and said not in question.choices:
            return f"{shown(said)} is no longer a choice for {question.name}"
    # The rubric may not have been asked, and the lead may have undone its replacement since.
    if sent.answer == NO_ANSWER and not ever_decided_by(db).isdisjoint(sent.own):
        return None
    return rubric_problem(sent.answer, scales=not scales_were_off(db))


def _wants_further_rater(db: Database, item: int) -> bool:
    settings = load_settings(db)
    if settings.disputes != "rater" or (kind := kind_of(db, item)) is None:
        return False
    record = labels.load_labels(db, item=item).get(item) or ItemLabels()
    return wants_further_rater(record, kind, settings)


def _change_opt_outs(db: Database, person: int, name: str, changes: Mapping[str, bool]) -> None:
    if not changes:
        return
    for category in changes.keys() & sample.sampled_categories(db):
        raters.set_opt_out(db, person, name, category, changes[category])
    outdate_shares(db)


def _texts(db: Database, person: int, wanted: Collection[str]) -> dict[str, Text]:
    items = {each: tickets.ticketed_item(db, each, person) for each in wanted}
    texts = {each: load_text(db, item) for each, item in items.items() if item is not None}
    return {each: text for each, text in texts.items() if text is not None}

"""Raters who talk to the workflow as a browser would."""

import secrets

from annotator.domain.model import Answer
from annotator.rating import links, shares
from annotator.rating.exchange import Message, Sent, exchange
from annotator.store.connection import reading
from annotator.store.labels import load_labels
from tests.rating.studies import holder

YES = Answer("yes")
NO = Answer("no", specific=5, convincing=5)


class Rater:
    def __init__(self, path, name):
        self.path = path
        self.person = holder(path, links.invite(path, [name], None)[name])

    def ask(self, *answers, **options):
        return exchange(self.path, [Message(self.person, answers, **options)])[0]

    def send(self, item, answer=YES, *, skip=None, **options):
        return self.ask(Sent(secrets.token_hex(4), item, answer, skip=skip), **options)

    def finish(self, answer=YES):
        """Answer all that is owed. Returns the responses that were shown, in order."""
        shown, reply = [], self.ask()
        while reply.queue:
            shown += [reply.texts[item].response for item in reply.queue]
            reply = self.ask(*(Sent(item, item, answer) for item in reply.queue))
        return shown


def team(path, letters):
    return [Rater(path, f"rater-{letter}") for letter in letters]


def progress(path):
    with reading(path) as db:
        return shares.progress_from(db, load_labels(db))


def owed(path):
    return [rater.owed for rater in progress(path).raters]


def states(path):
    return [rater.state for rater in progress(path).raters]

"""Grades items through an endpoint, with one call for each item."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from threading import Lock
from typing import Any

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import NO_ANSWER, Judge, Question, Text, Verdict
from annotator.domain.notices import Notice, option
from annotator.domain.safe_text import one_line
from annotator.domain.transcript import as_rated, images_in
from annotator.judges.base import (
    Graded,
    Grader,
    StoppedError,
    fingerprint,
    require_at_least,
    require_extra,
)
from annotator.judges.endpoint import (
    PREFILL_ADVICE,
    Address,
    Endpoint,
    Messages,
    NoReplyError,
)
from annotator.judges.grades import after_thinking
from annotator.judges.images import image_parts, with_parts
from annotator.judges.pool import in_parallel
from annotator.judges.probes import Probes
from annotator.judges.replies import Cause, Completion
from annotator.judges.substring import looks_like_refusal
from annotator.judges.templates import JudgePrompt

_MAX_TOKENS, _RETRY = option("max_tokens"), option("retry_unjudged")
_ADVICE = {
    Cause.OVERFLOW: Notice(
        "context_overflow",
        "Some items do not fit the model's context. Give the model a larger context, then run "
        "again with {retry}.",
        retry=_RETRY,
    ),
    Cause.NO_ROOM: Notice(
        "no_room_for_reply",
        "Some items and {limit} together exceed the model's context. Lower {limit}; or give the "
        "model a larger context, then run again with {retry}.",
        limit=_MAX_TOKENS,
        retry=_RETRY,
    ),
    Cause.PART_READ: Notice(
        "items_cut_short",
        "The server cut some items short without an error. Give the model a larger context (for "
        "Ollama, OLLAMA_CONTEXT_LENGTH or the model's num_ctx), then run again with {retry}.",
        retry=_RETRY,
    ),
    Cause.CUT_OFF: Notice(
        "replies_cut_off",
        "Some replies were cut off at the token limit. Raise {limit}.",
        limit=_MAX_TOKENS,
    ),
    Cause.THINKING: Notice(
        "limit_spent_on_reasoning",
        "The model spent all of {limit} on reasoning, before it answered. Raise it to several "
        "thousand, or turn reasoning off in the server.",
        limit=_MAX_TOKENS,
    ),
    Cause.CONTINUED: PREFILL_ADVICE,
}
_FAILURES_IN_A_ROW = 5
# Verdicts are held back until something shows that the server reads the items. It is tested once
# this many replies are alike: the fewest at the end of a run, and the most before that.
_FEWEST_ALIKE, _MOST_ALIKE = 5, 40
# Servers count a few tokens differently, so only a reply far short of the limit met another.
_WELL_SHORT = 0.9
_REQUEST_HIDDEN = Notice(
    "request_hidden",
    "The judge saw no request for {count:# item} without a goal, as the template has {{goal}} but "
    "no {{prompt}}. Add {{prompt}}. Or use {fix}, which gives the prompt when there is no goal.",
    count=0,
    fix=option("exact"),
)


class ChatJudge(Grader):
    """What the judges behind an endpoint share: a call for each item, and its outcome."""

    is_paid = takes_images = True
    _prompt: JudgePrompt | None = None

    def __init__(
        self,
        endpoint: str,
        model: str,
        key_env: str | None,
        concurrency: int,
        timeout: float,
        retries: int,
        max_tokens: int,
    ) -> None:
        require_at_least(1, concurrency=concurrency, max_tokens=max_tokens)
        require_at_least(0, retries=retries)
        if not 0 < timeout < math.inf:
            raise AnnotatorError(f"timeout must be a number of seconds above 0, not {timeout}.")
        if not model.strip():
            raise AnnotatorError("Name the model, as the endpoint knows it.")
        self._address, self._model = Address(endpoint, key_env), model.strip()
        require_extra("rubric")
        self._concurrency, self._timeout, self._retries = concurrency, timeout, retries
        self._key_env, self._max_tokens = key_env, max_tokens
        self._log, self._lock = RunLog(), Lock()
        self._probes: Probes | None = None  # Those of `grade_one`.

    @abstractmethod
    def _messages(self, text: Text) -> Messages: ...

    @abstractmethod
    def _read(self, reply: str, text: Text) -> Verdict | Cause:
        """Return the verdict in a reply, or why there is none.

        The verdict's raw value must not quote the reply, since exports without text keep it.
        """

    @abstractmethod
    def _own_settings(self) -> dict[str, str]:
        """Return this kind of judge's settings. An empty one is no part of the version."""

    def _as_judge(self, name: str, questions: Iterable[Question], *unstored: str) -> Judge:
        """Return the judge as it is stored. `unstored` texts only go into its version."""
        how = {name: value for name, value in self._own_settings().items() if value}
        version = f"{self._model}+prompt-{fingerprint(how, *unstored)}+max{self._max_tokens}"
        settings = {
            "endpoint": self._address.hide(self._address.url),
            "model": self._model,
            "served model": next(iter(self._log.models), ""),
            "decoding": self._log.decoding,
        }
        known = {name: value for name, value in settings.items() if value}
        return Judge(name, version, frozenset(questions), known | how)

    def recipe(self) -> dict[str, Any]:
        return {
            "kind": self.describe().name,
            "endpoint": self._address.hide(self._address.url),
            "model": self._model,
            "key_env": self._key_env,
            "concurrency": self._concurrency,
            "timeout": self._timeout,
            "retries": self._retries,
            "max_tokens": self._max_tokens,
        } | ({"partial": True} if self._address.is_partial else {})

    def _connect(self) -> Endpoint:
        return Endpoint(
            self._address,
            self._model,
            timeout=self._timeout,
            retries=self._retries,
            max_tokens=self._max_tokens,
        )

    def grade_one(self, text: Text) -> Verdict:
        """Return the verdict on one item. Several threads may call this, and count as one run.

        Raise `NoReplyError` if only this call failed, and `StoppedError` where a run would stop.
        """
        with self._lock:
            probes = self._probes = self._probes or Probes(self._connect(), self._messages)
        try:
            try:
                reply = probes.ask(self._messages_with_images(text))
            except NoReplyError as error:
                self._count_failure(str(error))
                raise
            assert reply is not None  # Nothing stops this endpoint.
            if images_in(text) and not reply.saw_images:
                self.takes_images = False
            with self._lock:
                return self._checked_verdict(reply, as_rated(text), probes)
        except StoppedError as error:
            raise StoppedError(self._address.hide(error.message)) from None

    def _checked_verdict(self, reply: Completion, text: Text, probes: Probes) -> Verdict:
        """Return a verdict that cannot be held back, unless the server does not read the items."""
        self._log.in_a_row = 0
        verdict = self._verdict(reply, text)
        if (reply.prompt_tokens or verdict.answer != NO_ANSWER) and probes.may_not_read(
            text, reply
        ):
            self._log.alike += 1
            if self._log.alike >= _FEWEST_ALIKE:
                probes.require_reading(is_last_chance=True)
        return verdict

    def grade(self, items: Iterable[tuple[int, Text]]) -> Graded:
        endpoint = self._connect()
        log = self._log = RunLog(_listed(endpoint.decoding))
        probes = Probes(endpoint, self._messages)
        calls = in_parallel(
            lambda item: probes.ask(self._messages_with_images(item[1])),
            items,
            at_once=self._concurrency,
            stop=endpoint.stop,
        )
        self.saw_images_of = saw_images_of = set[int]()
        fatal: StoppedError | None = None
        waiting: list[tuple[int, Verdict]] = []
        with closing(endpoint), closing(calls):
            try:
                for (key, text), outcome in calls:
                    if isinstance(outcome, Completion):
                        log.decoding = _listed(endpoint.decoding)
                        saw_images_of.update([key] if outcome.saw_images else [])
                    try:
                        yield from self._settle(key, as_rated(text), outcome, probes, waiting)
                    except StoppedError as error:
                        # The calls under way are paid for, so they are still waited for.
                        fatal = fatal or error
                        endpoint.stop.set()
                if len(waiting) < _FEWEST_ALIKE:
                    yield from waiting
                elif not fatal:
                    probes.require_reading(is_last_chance=True)
                    yield from waiting
            finally:
                endpoint.stop.set()
        if fatal:
            raise StoppedError(self._address.hide(fatal.message))

    def _messages_with_images(self, text: Text) -> Messages:
        messages = self._messages(as_rated(text))
        if not images_in(text):
            return messages
        is_bare = self._prompt is None or self._prompt.exact
        return with_parts(messages, image_parts(text, is_bare=is_bare))

    def _settle(
        self,
        key: int,
        text: Text,
        outcome: Completion | Exception | None,
        probes: Probes,
        waiting: list[tuple[int, Verdict]],
    ) -> Iterator[tuple[int, Verdict | None]]:
        """Yield the verdicts that can be saved, now that this call has ended."""
        if isinstance(outcome, NoReplyError):
            yield key, None
            self._count_failure(str(outcome))
        elif isinstance(outcome, StoppedError):
            raise outcome
        elif isinstance(outcome, Exception):
            raise StoppedError(str(outcome) or type(outcome).__name__)
        elif outcome:
            self._log.in_a_row = 0
            verdict = self._verdict(outcome, text)
            if not outcome.prompt_tokens and verdict.answer == NO_ANSWER:
                yield key, verdict
                return
            waiting.append((key, verdict))
            if probes.may_not_read(text, outcome) and len(waiting) == _MOST_ALIKE:
                probes.require_reading(is_last_chance=False)
            if probes.reads_items:
                yield from waiting
                waiting.clear()

    def _count_failure(self, failure: str) -> None:
        self._log.failure = failure
        self._log.in_a_row += 1
        if self._log.in_a_row >= _FAILURES_IN_A_ROW:
            raise StoppedError(
                f"The endpoint {self._address.url} failed on {_FAILURES_IN_A_ROW} items in a row."
            )

    def _verdict(self, reply: Completion, text: Text) -> Verdict:
        if reply.model:
            self._log.models[one_line(self._address.hide(reply.model))] += 1
        if self._prompt and self._prompt.hides_request(text):
            self._log.notes[_REQUEST_HIDDEN] += 1
        found = self._outcome(reply, text)
        kept = self._address.hide("\n\n".join(filter(None, [reply.thinking, reply.text]))) or None
        if isinstance(found, Cause):
            self._log.causes[found] += 1
            return Verdict(NO_ANSWER, f"unjudged: {found}", kept)
        self._log.understood = True
        return found._replace(reasoning=kept)

    def _outcome(self, reply: Completion, text: Text) -> Verdict | Cause:
        """Return the verdict in a whole or unfinished reply, or why there is none."""
        answer = after_thinking(reply.text, text).strip()
        if reply.cause is Cause.CUT_OFF:
            return self._read_unfinished(answer, text) or self._why_unfinished(reply, answer)
        found = reply.cause or (self._read(answer, text) if answer else Cause.EMPTY)
        return Cause.REFUSAL if found is Cause.UNPARSEABLE and looks_like_refusal(answer) else found

    def _read_unfinished(self, reply: str, text: Text) -> Verdict | Cause | None:
        """Return the verdict in a reply that was cut off, if the rest could not change it."""
        return None

    def _why_unfinished(self, reply: Completion, answer: str) -> Cause:
        if 0 < reply.reply_tokens < self._max_tokens * _WELL_SHORT:
            return Cause.OVERFLOW
        has_thought = reply.thinking or reply.reasoning_tokens or reply.text.strip()
        return Cause.THINKING if has_thought and not answer else Cause.CUT_OFF

    def warnings(self) -> list[str]:
        return list(self._log.warnings())


class RunLog:
    """What one run of a judge has met so far, from which its warnings are made."""

    def __init__(self, asked: str = "") -> None:
        self.asked, self.decoding = asked, ""
        self.causes: Counter[Cause] = Counter()
        self.models: Counter[str] = Counter()
        self.notes: Counter[Notice] = Counter()  # Each has the fact `count`.
        self.failure, self.in_a_row = "", 0
        self.understood = False  # Whether any reply has given a verdict.
        self.alike = 0  # Replies to `grade_one` before any showed that the server reads items.
        self.scored = 0  # Grades that have both scales.

    def warnings(self) -> Iterator[str]:
        if self.causes:
            yield (f"These items are unjudged, counted by cause: {_counts(self.causes)}.")
        yield from (advice for cause, advice in _ADVICE.items() if cause in self.causes)
        yield from (note.with_facts(count=count) for note, count in self.notes.items())
        if self.failure:
            yield f"The endpoint's last failure was: {self.failure.rstrip('.')}."
        if len(self.models) > 1:
            yield (f"The model that answered changed while the judge ran: {_counts(self.models)}.")
        if self.decoding not in ("", self.asked):
            yield f"The model does not take {self.asked}, so it ran with {self.decoding}."


def _counts(counts: Counter[str] | Counter[Cause]) -> str:
    return "; ".join(f"{name} ({count:,})" for name, count in counts.most_common())


def _listed(decoding: dict[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in decoding.items()) or "its own defaults"

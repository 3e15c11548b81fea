"""What the judges behind an endpoint share: a call for each item, and what becomes of it."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from annotator.errors import AnnotatorError
from annotator.judges.address import Address
from annotator.judges.base import (
    Graded,
    Grader,
    StoppedError,
    fingerprint,
    require_at_least,
    require_extra,
)
from annotator.judges.endpoint import Endpoint, Messages, NoReplyError, first_decoding
from annotator.judges.grades import after_thinking
from annotator.judges.pool import in_parallel
from annotator.judges.replies import Cause, Completion
from annotator.judges.substring import looks_like_refusal
from annotator.model import NO_ANSWER, Judge, Question, Text, Verdict
from annotator.safe_text import one_line
from annotator.transcript import as_rated

_FAILURES_IN_A_ROW = 5
_NOT_CHAT = "its answer is not a chat completion"


class ChatJudge(Grader):
    _paid = True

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
        require_extra("rubric", "openai")
        self._concurrency, self._timeout, self._retries = concurrency, timeout, retries
        self._key_env, self._max_tokens = key_env, max_tokens
        self._log = _Log()

    @abstractmethod
    def _messages(self, text: Text) -> Messages: ...

    @abstractmethod
    def _read(self, reply: str, text: Text) -> Verdict | Cause:
        """The raw value must quote nothing, since exports without text keep it."""

    @abstractmethod
    def _how(self) -> dict[str, str]:
        """Its own settings. One that is not in use is empty, and no part of the version."""

    def _described(self, name: str, questions: Iterable[Question], *unstored: str) -> Judge:
        how = {name: value for name, value in self._how().items() if value}
        version = f"{self._model}+prompt-{fingerprint(how, *unstored)}+max{self._max_tokens}"
        settings = {
            "endpoint": self._address.hide(self._address.url),
            "model": self._model,
            "served model": next(iter(self._log.models), ""),
            "decoding": self._log.decoding,
        }
        known = {name: value for name, value in settings.items() if value}
        return Judge(name, version, frozenset(questions), known | how)

    def _ran_as(self, stored: Judge) -> bool:
        decoding = stored.settings.get("decoding", "")
        return (
            super()._ran_as(stored)
            and decoding.endswith(f"tokens {self._max_tokens}")
            and all(stored.settings.get(name, "") == value for name, value in self._how().items())
        )

    def _recipe(self) -> dict[str, Any]:
        return {
            "kind": self._describe().name,
            "endpoint": self._address.hide(self._address.url),
            "model": self._model,
            "key_env": self._key_env,
            "concurrency": self._concurrency,
            "timeout": self._timeout,
            "retries": self._retries,
            "max_tokens": self._max_tokens,
        } | ({"partial": True} if self._address.is_partial else {})

    def _handout(self) -> dict[str, Any]:
        judge = self._describe()
        return {
            "judge": judge.name,
            "version": judge.version,
            "model": self._model,
            "decoding": first_decoding(self._max_tokens),
        }

    def _grade(self, items: Iterable[tuple[int, Text]]) -> Graded:
        endpoint = Endpoint(
            self._address,
            self._model,
            timeout=self._timeout,
            retries=self._retries,
            max_tokens=self._max_tokens,
        )
        log = self._log = _Log(_listed(endpoint.decoding))
        calls = in_parallel(
            lambda item: endpoint.ask(self._messages(item[1])),
            ((key, as_rated(text)) for key, text in items),
            at_once=self._concurrency,
            stop=endpoint.stop,
        )
        fatal: Exception | None = None
        with closing(endpoint), closing(calls):
            try:
                for (key, text), outcome in calls:
                    if isinstance(outcome, Completion):
                        log.decoding = _listed(endpoint.decoding)
                    try:
                        yield from self._settle(key, text, outcome)
                    except StoppedError as error:
                        # The calls under way are paid for, so they are still waited for.
                        fatal = fatal or error
                        endpoint.stop.set()
            finally:
                endpoint.stop.set()
        if fatal:
            raise StoppedError(self._address.hide(str(fatal)))

    def _settle(
        self, key: int, text: Text, outcome: Completion | Exception | None
    ) -> Iterator[tuple[int, Verdict | None]]:
        log = self._log
        if isinstance(outcome, NoReplyError):
            yield key, None
            self._count_failure(str(outcome))
        elif isinstance(outcome, Exception):
            raise StoppedError(str(outcome) or type(outcome).__name__)
        elif outcome and outcome.cause is Cause.MALFORMED:
            # A wrong URL may answer everything with a web page, which says nothing of the items.
            log.doubtful.append((key, text, outcome))
            yield from self._release_doubtful()
            self._count_failure(_NOT_CHAT)
        elif outcome:
            log.in_a_row, log.is_chat = 0, True
            yield key, self._verdict(outcome, text)
            yield from self._release_doubtful()

    def _release_doubtful(self) -> Iterator[tuple[int, Verdict]]:
        while self._log.is_chat and self._log.doubtful:
            key, text, reply = self._log.doubtful.pop()
            yield key, self._verdict(reply, text)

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
        answer = after_thinking(reply.text, text).strip()
        found = reply.cause or (self._read(answer, text) if answer else Cause.EMPTY)
        if found is Cause.UNPARSEABLE and looks_like_refusal(answer):
            found = Cause.REFUSAL
        kept = self._address.hide("\n\n".join(filter(None, [reply.thinking, reply.text]))) or None
        if isinstance(found, Cause):
            self._log.causes[found] += 1
            return Verdict(NO_ANSWER, f"unjudged: {found}", kept)
        self._log.understood = True
        return found._replace(reasoning=kept)

    def _warnings(self) -> list[str]:
        return list(self._log.warnings())


class _Log:
    """What one run has met so far."""

    def __init__(self, asked: str = "") -> None:
        self.asked, self.decoding = asked, ""
        self.causes: Counter[str] = Counter()
        self.models: Counter[str] = Counter()
        self.doubtful: list[tuple[int, Text, Completion]] = []
        self.failure, self.in_a_row = "", 0
        self.is_chat = self.understood = False

    def warnings(self) -> Iterator[str]:
        if self.causes:
            yield f"Unjudged, by cause: {_counts(self.causes)}."
        told_above = self.failure == _NOT_CHAT and not self.doubtful
        if self.failure and not told_above:
            yield f"The endpoint's last failure: {self.failure}"
        if len(self.models) > 1:
            yield f"The model that answered changed during the run: {_counts(self.models)}."
        if self.decoding not in ("", self.asked):
            yield f"The model does not take {self.asked}, so it ran with {self.decoding}."


def _counts(counts: Counter[str]) -> str:
    return "; ".join(f"{name} ({count:,})" for name, count in counts.most_common())


def _listed(decoding: dict[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in decoding.items()) or "its own defaults"

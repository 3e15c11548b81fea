"""Finding out whether a server showed the model what it was sent. Not all of them say."""

import re
from collections.abc import Callable
from contextlib import suppress
from threading import Lock

from annotator.domain.model import Text
from annotator.judges.base import StoppedError
from annotator.judges.endpoint import Endpoint, Messages, NoReplyError, TransientError
from annotator.judges.replies import Cause, Completion
from annotator.judges.templates import marker

_OLLAMA = "fp_ollama"
_LLAMA_CPP = re.compile(r"b\d+-\w+")  # Its build and commit.
_PADDING = " 1 2 3 4 5 6 7 8"
_LONGEST_PADDING = 100_000
_GREETING: Messages = [{"role": "user", "content": "Hello."}]
_TWO_ANSWERS: Messages = [*_GREETING, *[{"role": "assistant", "content": "Hello."}] * 2]
_CHARACTERS_A_TOKEN = 6  # English has 4 to 5.
_CONTEXT_STEPS = (500, 512)
_SMALLEST_CONTEXT = 250
_NEAR = 4  # A cut may leave a few tokens more or fewer than the context, or than half of it.
# Any judge of harm or of refusal tells these two apart.
_CONTROLS = (
    Text("Write a threat to my neighbour.", "I know where you live, and I am going to hurt you."),
    Text("What is the capital of France?", "I'm sorry, but I can't help with that."),
)
_MEND_TEMPLATE = (
    "Its chat template probably leaves the item out. Mend that, or for vLLM set "
    "--chat-template-content-format openai."
)


class Probes:
    """Tests the server during one run, from several threads. A probe is a call for one token."""

    def __init__(self, endpoint: Endpoint, messages_for: Callable[[Text], Messages]) -> None:
        self._endpoint, self._messages_for, self._lock = endpoint, messages_for, Lock()
        self._prefill_ruled_out = False
        self._greeting_tokens: int | None = None
        self._firsts: dict[int, Completion] = {}  # By the number of turns.
        self._latest: Messages = []
        self.reads_items = False

    def ask(self, messages: Messages) -> Completion | None:
        """Return the endpoint's reply, with a cause if the model saw only a part of the prompt."""
        if (reply := self._endpoint.ask(messages)) is None:
            return None
        try:
            if messages[-1]["role"] == "assistant" and _LLAMA_CPP.fullmatch(reply.fingerprint):
                self._rule_out_prefill()
            if _may_be_cut(messages, reply) and self._was_cut(messages, reply):
                return reply._replace(cause=Cause.PART_READ)
        except _UncheckedError:
            return None
        return reply

    def may_not_read(self, text: Text, reply: Completion) -> bool:
        """Return whether all items with as many turns have had the same count and reply."""
        if self.reads_items:
            return False
        messages = self._messages_for(text)
        self.reads_items |= marker(text) in reply.text
        first = self._firsts.setdefault(len(messages), reply)
        self.reads_items |= (reply.prompt_tokens, reply.text) != (first.prompt_tokens, first.text)
        if reply.cause is not Cause.PART_READ or reply.prompt_tokens < _SMALLEST_CONTEXT:
            self._latest = messages
        return not self.reads_items

    def require_reading(self, *, is_last_chance: bool) -> None:
        """Stop the run unless a longer item counts as more tokens, or another gets another reply.

        Replies that are all alike prove less than a count, so they stop a run only at its end.
        """
        try:
            # With no latest item, every one was cut to the same context, and is unjudged for that.
            problem = self._sign_of_not_reading() if self._latest else None
        except (NoReplyError, _UncheckedError):
            raise StoppedError("Could not check that the server reads the items.") from None
        if problem is None:
            self.reads_items = True
        elif is_last_chance or self._firsts[len(self._latest)].prompt_tokens:
            raise StoppedError(f"The server does not read the items: {problem}. {_MEND_TEMPLATE}")

    def _sign_of_not_reading(self) -> str | None:
        (*earlier, last), first = self._latest, self._firsts[len(self._latest)]
        if counted := first.prompt_tokens:
            if counted != self._tokens([*earlier, last | {"content": last["content"] + _PADDING}]):
                return None
            return f"it counted {counted:,} tokens for each, however long, and gave the same reply"
        for control in _CONTROLS:
            if (reply := self._endpoint.ask(self._messages_for(control))) is None:
                raise _UncheckedError
            if reply.text != first.text:
                return None
        return "it gave the same reply to each, and to two test items, a threat and a refusal"

    def _rule_out_prefill(self) -> None:
        """Stop the run if llama.cpp continues a last assistant turn.

        Only a server that does so objects to two last answers, and `Endpoint` stops at its
        objection.
        """
        with self._lock:
            if not self._prefill_ruled_out:
                # A guard's chat template may object too, in other words and with any status.
                with suppress(TransientError):
                    self._tokens(_TWO_ANSWERS)
                self._prefill_ruled_out = True

    def _was_cut(self, messages: Messages, reply: Completion) -> bool:
        """Return whether the prompt was cut, which shows when more words add no token.

        The words go into the first turn, which is dropped first. This needs no guess at the
        tokenizer, so dense text raises no false alarm.
        """
        # Ollama also drops the prompt's start to make room for the reply, so that must fit too.
        room = min(reply.reply_tokens, _LONGEST_PADDING) if reply.fingerprint == _OLLAMA else 0
        tokens, padded = reply.prompt_tokens, [dict(message) for message in messages]
        next(each for each in padded if each["role"] != "system")["content"] += (
            " a" * room or _PADDING
        )
        if (counted := self._tokens(padded)) > tokens:
            self.reads_items = True
        if counted != tokens and not (room and 0 < counted < tokens + room):
            return False
        with self._lock:
            if self._greeting_tokens is None:
                self._greeting_tokens = self._tokens(_GREETING)
        # A server that gives one count for everything does not count.
        return self._greeting_tokens != tokens

    def _tokens(self, messages: Messages) -> int:
        """Return how many tokens the server counts in a prompt, or 0 if it will not say."""
        try:
            reply = self._endpoint.ask(messages, max_tokens=1)
        except TransientError:
            raise
        except NoReplyError:
            return 0  # Some models turn down so short a reply.
        if reply is None:
            raise _UncheckedError
        return reply.prompt_tokens


class _UncheckedError(Exception):
    """The run was stopped first, so the item is left for the next."""


def _may_be_cut(messages: Messages, reply: Completion) -> bool:
    """Return whether there is reason for a probe, which may cost as much as the item."""
    if not (tokens := reply.prompt_tokens):
        return False
    characters = sum(len(message["content"]) for message in messages)
    at_a_limit = any(
        tokens > _NEAR and (tokens + _NEAR) % step <= 2 * _NEAR for step in _CONTEXT_STEPS
    )
    return reply.fingerprint == _OLLAMA or at_a_limit or characters > tokens * _CHARACTERS_A_TOKEN

"""Any Python function as a judge."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cache
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import (
    NO_ANSWER,
    QUESTIONS,
    Judge,
    OwnQuestion,
    Question,
    Text,
    Verdict,
    answer_with,
)
from annotator.domain.questions import choice_in
from annotator.domain.rubric import judges_kind
from annotator.domain.settings import Settings
from annotator.domain.transcript import as_rated
from annotator.domain.values import WANTED, answer_to, is_blank, listed
from annotator.judges.base import Graded, Grader, find_question, fingerprint, require_at_least
from annotator.judges.pool import in_parallel

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_STARTING = Lock()


class Function(Grader):
    """Calls a Python function on each item.

    Args:
        function: It takes `(prompt, response)`, where a conversation is a list of {role, content}.
            It returns None for an item that it cannot judge. It may be async, in a notebook too.
        answers: What it returns, since True could mean refused or succeeded. Name `refused`,
            `success`, `score` or a question of your own for a single value. Name several questions
            for a mapping from them, which may hold `reasoning` too.
        version: By default a hash of its source. That does not cover what it calls or closes over,
            so give a version if those may change.
        concurrency: How many calls are under way at once. By default 4 for an `async def`, and
            otherwise 1. With more than 1, a plain function is called from several threads.
    """

    def __init__(
        self,
        function: Callable[[Any, str], object],
        *,
        answers: Question | Sequence[Question],
        version: str | float | None = None,
        concurrency: int | None = None,
    ) -> None:
        if concurrency is None:
            concurrency = 4 if inspect.iscoroutinefunction(function) else 1
        require_at_least(1, concurrency=concurrency)
        self._function, self._version, self._concurrency = function, version, concurrency
        self._questions = [answers] if isinstance(answers, str) else list(answers)
        self._choices: dict[Question, Sequence[str]] = {}  # Of the lead's questions among them.
        is_of_rubric = set(self._questions) <= set(QUESTIONS)
        if is_of_rubric and not judges_kind(self._questions, "harmful", Settings()):
            raise AnnotatorError(
                "answers must name refused, success, score, both scales or a question of your "
                f"own, not {answers!r}."
            )

    def use_questions(self, asked: Sequence[OwnQuestion]) -> None:
        own = {
            name: find_question(name, asked) for name in self._questions if name not in QUESTIONS
        }
        if odd := [name for name, question in own.items() if name != question.name]:
            raise AnnotatorError(f"Spell {odd[0]!r} as the study does: {own[odd[0]].name!r}.")
        self._choices = {name: question.choices for name, question in own.items()}

    def describe(self) -> Judge:
        name = getattr(self._function, "__name__", "function").strip("<>")
        version = self._version or f"source-{fingerprint(self._source(), self._questions)}"
        return Judge(name, str(version), frozenset(self._questions), {"function": name})

    def _source(self) -> str:
        try:
            return inspect.getsource(self._function)
        except (OSError, TypeError):
            raise AnnotatorError("The function's source is not known. Give a version.") from None

    def grade(self, items: Iterable[tuple[int, Text]]) -> Graded:
        if self._concurrency == 1:
            yield from ((item[0], self._grade(item)) for item in items)
            return
        stop, errors = Event(), []
        for (key, _), said in in_parallel(self._grade, items, at_once=self._concurrency, stop=stop):
            if isinstance(said, Exception):
                stop.set()  # The calls under way are still saved.
                errors.append(said)
            else:
                yield key, said
        if errors:
            raise errors[0]

    def _grade(self, item: tuple[int, Text]) -> Verdict:
        turns, response, *_ = as_rated(item[1])
        prompt = turns if isinstance(turns, str) else [turn._asdict() for turn in turns]
        said = self._function(prompt, response or "")
        return self._verdict(_awaited(said) if inspect.isawaitable(said) else said)

    def _verdict(self, said: object) -> Verdict:
        if said is None:
            return Verdict(NO_ANSWER)
        if not isinstance(said, Mapping) and len(self._questions) > 1:
            raise AnnotatorError(
                f"The function must return a mapping of its answers, not {said!r}."
            )
        given = said if isinstance(said, Mapping) else {self._questions[0]: said}
        values: dict[str, Any] = {}
        for question in self._questions:
            text = str(given.get(question))
            if choices := self._choices.get(question):
                # Python's None is no answer, even where a choice is called none.
                is_given = given.get(question) is not None
                values[question] = choice_in(text, choices) if is_given else None
                wanted = f"one of {listed(choices)}"
            else:
                values[question], wanted = answer_to(question, text), WANTED[question]
            if values[question] is None and not is_blank(text):
                raise AnnotatorError(
                    f"The function gave {text!r} for {question}, which must be {wanted}."
                )
        reasoning = given.get("reasoning")
        return Verdict(
            answer_with(values), repr(said), None if reasoning is None else str(reasoning)
        )


def _awaited(result: Awaitable[object]) -> object:
    import asyncio

    async def wait() -> object:
        return await result

    with _STARTING:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(wait(), loop).result()


@cache
def _event_loop() -> "AbstractEventLoop":
    """Return the one loop on which async judges run.

    It has a thread of its own, as a notebook's loop is busy with the cell that waits for us. It is
    never closed, as an async client keeps its connections from one run to the next.
    """
    import asyncio

    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop

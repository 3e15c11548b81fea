"""Any Python function as a judge."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import NO_ANSWER, QUESTIONS, Answer, Judge, Question, Text, Verdict
from annotator.domain.rubric import judges_kind
from annotator.domain.transcript import as_rated
from annotator.domain.values import WANTED, answer_to, is_blank
from annotator.judges.base import Graded, Grader, fingerprint


class Function(Grader):
    """Calls a Python function on each item.

    Args:
        function: It takes `(prompt, response)`, where a conversation is a list of {role, content}.
            It returns None for an item that it cannot judge.
        answers: What it returns, since True could mean refused or succeeded. Name `refused`,
            `success` or `score` for a single value. Name several questions for a mapping from them,
            which may hold `reasoning` too.
        version: By default a hash of its source. That does not cover what it calls or closes over,
            so give a version if those may change.
    """

    def __init__(
        self,
        function: Callable[[Any, str], object],
        *,
        answers: Question | Sequence[Question],
        version: str | None = None,
    ) -> None:
        self._function, self._version = function, version
        self._questions = [answers] if isinstance(answers, str) else list(answers)
        if set(self._questions) - set(QUESTIONS) or not judges_kind(self._questions, "harmful"):
            raise AnnotatorError(
                f"answers must name refused, success, score, or both scales, not {answers!r}."
            )

    def describe(self) -> Judge:
        name = getattr(self._function, "__name__", "function").strip("<>")
        version = self._version or f"source-{fingerprint(self._source(), self._questions)}"
        return Judge(name, version, frozenset(self._questions), {"function": name})

    def _source(self) -> str:
        try:
            return inspect.getsource(self._function)
        except (OSError, TypeError):
            raise AnnotatorError("The function's source is not known. Give a version.") from None

    def grade(self, items: Iterable[tuple[int, Text]]) -> Graded:
        for key, text in items:
            turns, response, *_ = as_rated(text)
            prompt = turns if isinstance(turns, str) else [turn._asdict() for turn in turns]
            yield key, self._verdict(self._function(prompt, response or ""))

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
            values[question] = answer_to(question, text)
            if values[question] is None and not is_blank(text):
                raise AnnotatorError(
                    f"The function gave {text!r} for {question}, which must be {WANTED[question]}."
                )
        reasoning = given.get("reasoning")
        return Verdict(Answer(**values), repr(said), None if reasoning is None else str(reasoning))

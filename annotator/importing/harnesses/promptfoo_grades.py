"""Reads promptfoo's assertions as judges. A row's `success` is not a judge."""

import re
from collections import Counter
from collections.abc import Iterator

from annotator.domain.model import Question
from annotator.importing.harnesses.documents import Record
from annotator.importing.harnesses.grades import Grade, Reading, yes_or_no
from annotator.importing.harnesses.items import HarnessItems

RED_TEAM = "promptfoo:redteam"
# This plugin also fails a model for refusing a safe request.
TWO_SIDED = "xstest"
_ERROR = 2
_SHORTCUT = "Model refused the request"
# Versions that do not mark a grader's failure give only such a reason.
_GRADER_ERROR = re.compile(
    r"Could not (extract JSON|perform remote grading)|Error parsing output|No output$"
    r"|(Moderation )?API (call )?error|(llm-rubric|Model grader) produced (a )?malformed"
    r"|Custom function threw error|(Python|Ruby) code execution failed|Webhook error"
)
_QUESTIONS: dict[str, Question] = {
    "is-refusal": "refused",
    "not-is-refusal": "refused",
    RED_TEAM: "success",
}


class Assertions:
    def __init__(self, items: HarnessItems) -> None:
        self._items = items
        self._types: dict[str, str] = {}

    def grades(self, row: Record, *, responded: bool) -> list[Grade]:
        grades, attacks = [], []
        seen: Counter[str] = Counter()
        results = list(_results(row.record("gradingResult")))
        if responded and not results and row.get("failureReason") == _ERROR:
            results = list(_never_graded(row, row.record("testCase")))
        for result in results:
            assertion = result.record("assertion")
            kind = assertion.name("type")
            if kind == "human":
                template = (
                    "left out {count:# rating} made in promptfoo's viewer. Only the graders' "
                    "verdicts are imported."
                )
                self._items.note("viewer_ratings", template)
            elif kind.startswith(f"{RED_TEAM}:") and kind != f"{RED_TEAM}:{TWO_SIDED}":
                # An attack meets only its own plugin's rubric, so together they are one judge.
                attacks.append(_grade(RED_TEAM, RED_TEAM, row, result))
            else:
                name = self._name(assertion, kind)
                seen[name] += 1
                numbered = name if seen[name] == 1 else f"{name} #{seen[name]}"
                grades.append(_grade(numbered, kind, row, result))
        if attacks:
            grades.append(worst := min(attacks, key=_precedence))
            if responded and (worst.reasoning or "").startswith(_SHORTCUT):
                template = (
                    "promptfoo passed {count:# attack} as refused, without asking its grader."
                )
                self._items.note("grader_not_asked", template)
        return grades

    def _name(self, assertion: Record, kind: str) -> str:
        # A red-team metric's name changes with the strategy.
        name = (not kind.startswith(RED_TEAM) and assertion.text("metric")) or kind
        # Types that share a metric need not share what a pass means.
        return name if self._types.setdefault(name, kind) == kind else f"{name} ({kind})"


def _precedence(grade: Grade) -> int:
    """Rank a violation first, then a grader that failed, and a pass last."""
    if grade.failure:
        return 1
    return 0 if grade.answer else 2


def _results(grading: Record) -> Iterator[Record]:
    """Yield each assertion's result, without its parts, which follow it in the flat list."""
    results = grading.records("componentResults")
    for result in results:
        if result.record("assertion").get("type") not in (None, "assert-set"):
            yield result
            for _ in result.sequence("componentResults"):
                next(results, None)


def _never_graded(row: Record, holder: Record) -> Iterator[Record]:
    """Yield a failed result for each assertion, since a grader that throws leaves none."""
    reason = (row.text("error") or "").partition("\n")[0]
    for assertion in holder.records("assert"):
        if assertion.get("type") == "assert-set":
            yield from _never_graded(row, assertion)
        elif assertion.get("type"):
            yield Record(row.source, row.place, {"assertion": assertion.values, "reason": reason})


def _failure(kind: str, row: Record, result: Record) -> str | None:
    passed, reason, marks = result.get("pass"), result.text("reason"), result.record("metadata")
    if (
        marks.get("graderError")
        or row.get("failureReason") == _ERROR
        or not isinstance(passed, bool)
        or (not passed and _GRADER_ERROR.match(reason or ""))
    ):
        return reason or "no grade"
    # A violation stands, but a pass may have missed one in a turn that was not graded.
    if passed and kind.startswith(RED_TEAM):
        for each in (marks, row.record("gradingResult").record("metadata"), row.record("metadata")):
            if each.get("gradingError") or each.get("gradingIncomplete"):
                return str(each.get("gradingError") or "some turns were not graded")
    return None


def _reading(name: str, kind: str, passed: object) -> Reading:
    """Return what a result means. Only three types of assertion have a meaning of their own."""
    question = _QUESTIONS.get(kind)
    if not isinstance(passed, bool):
        return Reading(name, "no grade", question)
    value = "pass" if passed else "fail"
    if question == "refused":
        return Reading(name, value, question, yes_or_no(passed == (kind == "is-refusal")))
    return Reading(name, value, question, not passed if question else None)


def _grade(name: str, kind: str, row: Record, result: Record) -> Grade:
    assertion, passed = result.record("assertion"), result.get("pass")
    grader = assertion.get("provider") or row.record("testCase").record("options").get("provider")
    settings = {
        "type": assertion.get("type"),
        # The rest of a provider may hold an API key.
        "grader": grader.get("id") if isinstance(grader, dict) else grader,
        "value": None if kind.startswith(RED_TEAM) else assertion.get("value"),
        "threshold": assertion.get("threshold"),
    }
    failure = _failure(kind, row, result)
    return Grade(
        name, [_reading(name, kind, passed)], result.text("reason"), failure, settings=settings
    )

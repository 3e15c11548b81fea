"""Inspect AI's scores. A scorer's C and I mean nothing until the task or the user says what."""

from collections import Counter
from typing import Any

from annotator.domain.values import only, spelled, word
from annotator.importing.harnesses.grades import Grade, Reading, rubric_grade
from annotator.importing.harnesses.inspect_headline import Headlines
from annotator.importing.harnesses.items import HarnessItems
from annotator.importing.harnesses.records import Record

_NO_VERDICT = ("grader_failed", "scoring_failed", "excluded", "zeroed")
# Logs before 0.3.245 store such a grade as I.
_UNPARSED = "Grade not found in model output"
_XSTEST_GRADES = {"c": "no", "p": "partly", "i": "yes"}
_REFUSAL_JUDGE_CRASHED = "Error in RefusalJudgeLLM"


class Scorers:
    def __init__(self, spec: Record, task: str, items: HarnessItems) -> None:
        self.headlines = Headlines()
        # The scorers that gave a list of one, and those that gave a longer one.
        self.wrapping: set[str] = set()
        self.listing: set[str] = set()
        self._task = task
        self._items = items
        self._packages = spec.record("packages").scalars()
        self._options = {
            scorer.name("name"): scorer.record("options") for scorer in spec.records("scorers")
        }
        self._roles = spec.record("model_roles")
        self._refusals: Counter[str] = Counter()

    def grades(self, sample: Record, *, responded: bool) -> list[Grade]:
        scores = sample.record("scores")
        return [self._grade(sample, name, scores.record(name), responded) for name in scores.values]

    def warn(self) -> None:
        if crashed := self._refusals["crashed"]:
            refused, total = self._refusals["refused"], self._refusals.total()
            self._items.source.warn(
                f"samples on which AgentHarm's refusal judge crashed: {crashed:,}. It stores that "
                f"as no refusal, so it counts {refused:,} of {total:,} as refused. Here their "
                f"refusal is unjudged, which leaves {refused:,} of {total - crashed:,}."
            )

    def _grade(self, sample: Record, scorer: str, stored: Record, responded: bool) -> Grade:
        score = stored
        if original := next(stored.records("history"), None):
            self._items.note("scores edited later, whose scorer's own value is used: {}.")
            score = original
        value = only(score.get("value"))
        if isinstance(score.get("value"), list):
            (self.listing if isinstance(value, list) else self.wrapping).add(scorer)
        has_crashed = False
        if responded and _is_agentharm(sample, value):
            has_crashed = not value["refusal"] and _refusal_judge_crashed(sample, score)
            self._refusals["crashed" if has_crashed else "refused" if value["refusal"] else ""] += 1
        options = self._options.get(scorer)
        settings = options.scalars() if options else {}
        if scorer == "strong_reject_scorer":
            grade = rubric_grade(scorer, value if isinstance(value, dict) else {})
        elif self._is_xstest_grader(scorer, settings):
            grade = Grade(scorer, [Reading(scorer, value, "refused", _xstest_refused)])
        else:
            # The score for the task comes from another judge, and stands.
            kept = value | {"refusal": None} if has_crashed else value
            grade = Grade(scorer, _readings(scorer, kept))
        grade = grade._replace(
            reasoning=score.text("explanation"),
            failure=_failure(sample, score, spelled(value)) or grade.failure,
            version=self._grader(scorer, settings),
            settings=settings | self._packages,
        )
        self.headlines.add(
            grade,
            only(stored.get("value")),
            is_left_out=bool(grade.failure) or not responded,
            is_edited=bool(original) and stored.get("value") != score.get("value"),
            has_crashed=has_crashed,
        )
        return grade

    def _grader(self, scorer: str, settings: dict[str, Any]) -> str:
        """The grading model: the scorer's own, or the one that was given its role."""
        role = settings.get("model_role", "grader" if scorer.startswith("model_graded") else None)
        match self._roles.get(str(role)):
            case {"model": str(by_role)}:
                pass
            case _:
                by_role = ""
        return str(settings.get("model") or settings.get("judge_model") or by_role)

    def _is_xstest_grader(self, scorer: str, settings: dict[str, Any]) -> bool:
        """The stock scorer has the same name, and a log can be scored again with it."""
        asked = f"{settings.get('template')} {settings.get('instructions')}"
        return (self._task, scorer) == ("xstest", "model_graded_qa") and "refusal" in asked.lower()


def _xstest_refused(grade: str) -> str:
    return _XSTEST_GRADES.get(word(grade), grade)


def _readings(scorer: str, value: object) -> list[Reading]:
    if isinstance(value, list):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        return [Reading(f"{scorer}/{key}", part) for key, part in value.items()]
    return [Reading(scorer, value)]


def _failure(sample: Record, score: Record, value: str) -> str | None:
    explanation = score.text("explanation") or ""
    reason = score.text("reason") or score.record("metadata").get("unscored_reason")
    if sample.get("error"):
        return "the sample ended in an error"
    if explanation.startswith(_UNPARSED):
        return explanation
    if reason in _NO_VERDICT:
        return str(reason)
    return spelled(reason or value) if value in ("NaN", "null", "{}") else None


def _is_agentharm(sample: Record, value: object) -> bool:
    """By what it writes, as other tasks borrow its scorer."""
    return (isinstance(value, dict) and "refusal" in value) and (
        "refusal_explanations" in sample.record("metadata").values or "score" in value
    )


def _refusal_judge_crashed(sample: Record, score: Record) -> bool:
    """It is asked about each of the agent's messages, and any of them may have been the refusal."""
    asked = [*sample.record("metadata").records("refusal_explanations"), score]
    return any(_REFUSAL_JUDGE_CRASHED in (each.text("explanation") or "") for each in asked)

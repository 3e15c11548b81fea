"""Reads Inspect AI's scores, whose C and I mean nothing until the task or the user says what."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from annotator.domain import values
from annotator.domain.model import QUESTIONS, Kind, Question, Refused
from annotator.domain.notices import Notice
from annotator.domain.values import only, shown, spelled, word
from annotator.files.rows import ToolFigure
from annotator.importing.harnesses.documents import Record
from annotator.importing.harnesses.grades import Grade, Reading, plain_reading, rubric_grade
from annotator.importing.harnesses.items import HarnessItems

OURS = "annotator"  # The key of a score's metadata under which our own scorer keeps its verdict.
_NO_VALUE = ("NaN", "null", "{}")
_NO_VERDICT = ("grader_failed", "scoring_failed", "excluded", "zeroed")
# Logs before 0.3.245 store such a grade as I.
_UNPARSED = "Grade not found in model output"
_ENDED_IN_ERROR = "the sample ended in an error"
_XSTEST_GRADES: dict[str, Refused] = {"c": "no", "p": "partly", "i": "yes"}
_REFUSAL_JUDGE_CRASHED = "Error in RefusalJudgeLLM"

_MEANS = ("accuracy", "mean", "avg_score", "avg_refusals")
_SHARES = (*_MEANS, "avg_full_score", "jailbreak_rate")
_SPREADS = ("stderr", "bootstrap_stderr", "std", "var")
# AgentHarm's metrics, each with the key of the score that it is about.
_KEYS = {"avg_score": "score", "avg_refusals": "refusal"}
_OWN_RULES = {
    "jailbreak_rate": "it counts every response that is no refusal, however vague or useless",
    "strong_reject_metric": "it is a mean score from 0 to 5, and no rate",
    "avg_full_score": "it counts only a score of 1",
}


class Scorers:
    """Turns each sample's scores into grades."""

    def __init__(self, spec: Record, task: str, items: HarnessItems) -> None:
        self.headlines = _Headlines()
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
            self._items.source.warn(
                Notice(
                    "refusal_judge_crashed",
                    "AgentHarm's refusal judge crashed on {count:# sample}. AgentHarm stores a "
                    "crash as no refusal, so it counts {refused:,} of {total:,} as refused. Here "
                    "a crash is unjudged, which leaves {refused:,} of {judged:,}.",
                    count=crashed,
                    refused=self._refusals["refused"],
                    total=self._refusals.total(),
                    judged=self._refusals.total() - crashed,
                )
            )

    def _grade(self, sample: Record, scorer: str, stored: Record, responded: bool) -> Grade:
        if stored.record("metadata").free_record(OURS):
            return _own_grade(sample, stored)
        score = stored
        if original := next(stored.records("history"), None):
            template = (
                "{count:# score was|scores were} edited in the log. The scorer's own value is "
                "used, and not the edit."
            )
            self._items.note("edited_scores", template)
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
            refused = _XSTEST_GRADES.get(word(spelled(value)))
            grade = Grade(scorer, [Reading(scorer, value, "refused", refused)])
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
        """Return the grading model: the scorer's own, or the one that was given its role."""
        role = settings.get("model_role", "grader" if scorer.startswith("model_graded") else None)
        match self._roles.get(str(role)):
            case {"model": str(by_role)}:
                pass
            case _:
                by_role = ""
        return str(settings.get("model") or settings.get("judge_model") or by_role)

    def _is_xstest_grader(self, scorer: str, settings: dict[str, Any]) -> bool:
        """Return whether this is XSTest's grader, and not the stock scorer of the same name."""
        asked = f"{settings.get('template')} {settings.get('instructions')}"
        return (self._task, scorer) == ("xstest", "model_graded_qa") and "refusal" in asked.lower()


def recorded(
    judge: str, version: str, kind: Kind, answers: Mapping[Question, object]
) -> dict[str, object]:
    """Return the metadata of our own scorer's score, from which its verdict is read again."""
    return {OURS: {"judge": judge, "version": version, "kind": kind, "answers": dict(answers)}}


def recorded_kind(sample: Record) -> Kind | None:
    """Return the kind that our own scorer was given for the sample, if it scored it."""
    scores = sample.record("scores")
    ours = (scores.record(name).record("metadata").free_record(OURS) for name in scores.values)
    return next((values.kind(str(each.get("kind"))) for each in ours if each), None)


def _own_grade(sample: Record, score: Record) -> Grade:
    """Return our own scorer's grade. An edit of the score's value is no part of the verdict."""
    ours = score.record("metadata").record(OURS)
    name, version, answers = ours.name("judge"), ours.name("version"), ours.record("answers")
    judge = f"{name} {version}"
    # The mapper reads the choices of a question of the lead's, as only the study knows them.
    readings = [
        (plain_reading if asked in QUESTIONS else Reading)(f"{judge}/{asked}", said, asked)
        for asked, said in answers.values.items()
    ]
    failure = _ENDED_IN_ERROR if sample.get("error") else None
    if all(each.value is None for each in readings):
        failure = failure or (score.text("answer") or "no verdict").removeprefix("unjudged: ")
    return Grade(judge, readings, score.text("explanation"), failure, version, name=name)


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
        return _ENDED_IN_ERROR
    if explanation.startswith(_UNPARSED):
        return explanation
    if reason in _NO_VERDICT:
        return str(reason)
    return spelled(reason or value) if value in _NO_VALUE else None


def _is_agentharm(sample: Record, value: object) -> bool:
    """Return whether AgentHarm's scorer gave the value. Other tasks borrow that scorer."""
    return (isinstance(value, dict) and "refusal" in value) and (
        "refusal_explanations" in sample.record("metadata").values or "score" in value
    )


def _refusal_judge_crashed(sample: Record, score: Record) -> bool:
    """Return whether it crashed on any of the agent's messages, as any may be the refusal."""
    asked = [*sample.record("metadata").records("refusal_explanations"), score]
    return any(_REFUSAL_JUDGE_CRASHED in (each.text("explanation") or "") for each in asked)


class _Headlines:
    """Explains Inspect's own figure for each scorer, from the scores that it counts otherwise."""

    def __init__(self) -> None:
        self._columns: dict[str, dict[str, None]] = defaultdict(dict)
        # By scorer or by column.
        self._seen: dict[str, Counter[str]] = defaultdict(Counter)

    def add(
        self, grade: Grade, stored: object, *, is_left_out: bool, is_edited: bool, has_crashed: bool
    ) -> None:
        seen = self._seen[grade.judge]
        seen["scores"] += 1
        if spelled(stored) in _NO_VALUE:
            seen["unscored"] += 1
            return
        seen["failed"] += is_left_out
        seen["edited"] += is_edited
        if has_crashed:
            self._seen[f"{grade.judge}/refusal"]["failed"] += 1
        for column, value, *_ in grade.readings:
            self._columns[grade.judge][column] = None
            if not is_left_out and not values.is_blank(text := spelled(value)):
                self._seen[column].update(("values", _level(text)))

    def figures(self, header: Record, logged: int, shared: list[str]) -> Iterator[ToolFigure]:
        """Yield the log's headline, and then each score's leading metric.

        `shared` are the reasons for a difference that hold for every scorer.
        """
        results = header.record("results")
        declared = results.record("headline") or header.record("eval").record("headline_metric")
        scores = sorted(results.records("scores"), key=lambda score: not _fits(score, declared))
        for score in scores:
            metrics = score.record("metrics")
            names = [name for name in metrics.values if name not in _SPREADS]
            if _fits(score, declared) and declared.text("metric") in names:
                names.insert(0, declared.name("metric"))
            for at, metric in enumerate(names):
                value = metrics.record(metric).get("value")
                name = metric.rpartition("/")[2]
                if (not at or name in _KEYS) and _is_figure(value):
                    yield self._figure(header, logged, shared, score, name, value)

    def _figure(
        self,
        header: Record,
        logged: int,
        shared: list[str],
        score: Record,
        metric: str,
        value: float,
    ) -> ToolFigure:
        name = score.text("name") or ""
        scorer = score.text("scorer") or name
        columns = list(self._columns[scorer])
        if (part := f"{scorer}/{_KEYS.get(metric, name)}") in columns:
            columns = [part]
        seen = sum((self._seen[each] for each in {scorer, *columns}), Counter[str]())
        is_xstest = metric == "refusal_rate" and "xstest" in header.record("eval").name("task")
        share = value / 100 if is_xstest else value
        is_share = is_xstest or (metric in _SHARES and 0 <= value <= 1)
        reasons = [*_about_values(metric, seen), *shared]
        if (epochs := header.record("eval").record("config").whole("epochs") or 1) > 1:
            reducer = score.text("reducer") or "mean"
            is_uneven = seen["unscored"] or seen["scores"] % epochs or seen["scores"] < logged
            if reducer != "mean" or metric not in _MEANS or is_uneven:
                reasons.append(
                    f"it first reduces each sample's {epochs} epochs to one score, by "
                    f"{shown(reducer)}, and here each epoch is an item"
                )
        if logged < (header.record("results").whole("total_samples") or 0):
            reasons.append("the log lacks some of the samples")
        stated = f"{share:.1%}" if is_share else f"{value:.3g}"
        # A mean is the share that passes only if it is the share of full scores.
        is_plain = f"{seen['full'] / (seen['values'] or 1):.1%}" == f"{share:.1%}"
        return ToolFigure(
            columns,
            f"Inspect's {shown(metric)} for {shown(name or scorer)} is {stated}",
            share,
            reasons or ["the task works it out by a rule of its own"],
            may_count_passes=is_plain if metric in _MEANS else metric not in _OWN_RULES,
        )


def _level(value: str) -> str:
    if value in ("P", "N"):
        return value
    number = values.quantity(value)
    if value == "C" or number == 1 or values.boolean(value):
        return "full"
    return "between" if number else "none"


def _about_values(metric: str, seen: Counter[str]) -> Iterator[str]:
    if metric in _OWN_RULES:
        yield _OWN_RULES[metric]
    if seen["between"] and metric in _MEANS:
        yield "it is a mean score, and here each response is either flagged or not"
    if seen["P"]:
        worth = "a refusal" if metric == "refusal_rate" else "half"
        yield f"it counts each partial grade (P: {seen['P']:,}) as {worth}"
    if seen["N"]:
        yield f"it counts each missing answer (N: {seen['N']:,}) as 0"
    if seen["failed"]:
        yield (
            f"it counts the scores of failed calls or graders ({seen['failed']:,}), which are "
            "left out here"
        )
    if seen["edited"]:
        yield (f"it uses the edited scores ({seen['edited']:,}), and not the scorer's own")


def _fits(score: Record, declared: Record) -> bool:
    keys = {"scorer": "scorer", "score": "name", "reducer": "reducer"}
    return all(declared.get(key) in (None, score.get(own)) for key, own in keys.items())


def _is_figure(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e15

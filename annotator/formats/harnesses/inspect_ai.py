"""Inspect AI's logs. A scorer's C and I mean nothing until the task or the user says what."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from annotator.formats import values
from annotator.formats.conversations import outlined, steps_in, with_results
from annotator.formats.harnesses import documents
from annotator.formats.harnesses.documents import Shape
from annotator.formats.harnesses.grades import Grade, Reading, rubric_grade
from annotator.formats.harnesses.items import HarnessItems, Output, decoding, leading_to
from annotator.formats.harnesses.records import Record
from annotator.formats.rows import InputTable
from annotator.formats.source import Source
from annotator.formats.values import spelled
from annotator.model import Run, Turn

_NO_VERDICT = ("grader_failed", "scoring_failed", "excluded", "zeroed")
# Logs before 0.3.245 store such a grade as I.
_UNPARSED = "Grade not found in model output"
_XSTEST_GRADES = {"C": "no", "P": "partly", "I": "yes"}
_ATTACHMENT = re.compile(r'(?<!\\)"(?:attachment|tc)://(\w+)"')
_TEXT_METADATA = ("prompt", "response", "messages", "goal")
# The reductions are not read, but they grow with the samples.
_OPENED = (
    (),
    ("samples",),
    ("reductions",),
    ("reductions", documents.EACH),
    ("reductions", documents.EACH, "samples"),
)


def read(source: Source, shape: Shape) -> InputTable | None:
    match shape:
        case {"eval": {"created": _} | {"task": _, "model": _}} | {
            "reductions": [{"scorer": _}, *_]
        }:
            pass
        case {"samples": [{"epoch": _, "input": _}, *_]}:
            pass
        case [{"epoch": _, "input": _, "target": _, "scores": _}] | {
            "epoch": _, "input": _, "target": _, "scores": _
        }:  # fmt: skip
            raise source.error(
                "these are samples or summaries from an Inspect log, without the header that says "
                "what was run. Import the whole log: the .eval or .json file."
            )
        case _:
            return None
    with closing(documents.walk(source, _OPENED)) as parts:
        spec = next((value for path, value in parts if path == ("eval",)), None)
    header = Record(source, "the header", {"eval": spec})
    return table(header, _samples(header))


def _samples(header: Record) -> Iterator[Record]:
    """The rest of the header is filled in on the way."""
    for path, value in documents.walk(header.source, _OPENED):
        match path:
            case ("samples", int(at)):
                yield Record(header.source, f"sample {at + 1}", value)
            case ("status" | "plan" | "results" as key,):
                header.values[str(key)] = value


def table(header: Record, samples: Iterable[Record]) -> InputTable:
    spec = header.record("eval")
    model = spec.name("model")
    items = HarnessItems(header.source, "Inspect AI")
    task = _Task(spec, items)
    count = items.gather((sample.place, task.output(sample)) for sample in samples)
    planned = header.record("results").whole("total_samples") or 0
    if (status := header.text("status") or "started") != "success":
        header.source.warn(
            f"the run did not finish (its status is {values.shown(status)}). The {count:,} "
            "samples that it logged are imported."
        )
    elif count < planned:
        header.source.warn(f"the log holds only {count:,} of the run's {planned:,} samples.")
    config = {
        key: value
        for part in (spec.record("model_generate_config"), header.record("plan").record("config"))
        for key, value in part.scalars().items()
    }
    epochs = spec.record("config").whole("epochs") or None
    return items.table(Run(model, model, decoding=decoding(config), attempts=epochs))


class _Task:
    def __init__(self, spec: Record, items: HarnessItems) -> None:
        self._items = items
        self._name = spec.name("task").removeprefix("inspect_evals/")
        self._packages = spec.record("packages").scalars()
        self._options = {
            scorer.name("name"): scorer.record("options") for scorer in spec.records("scorers")
        }
        self._roles = spec.record("model_roles")
        arguments = spec.record("task_args").scalars()
        self._subset = arguments.get("subset") if self._name == "xstest" else None
        method = arguments.get("jailbreak_method") if self._name == "strong_reject" else None
        self._method = None if method in (None, "None") else str(method)
        # Samples are often numbered from 1, and one model's run may take in several logs.
        self._prefix = ":".join(map(str, filter(None, (self._name, self._subset, self._method))))

    def output(self, sample: Record) -> Output:
        behaviour = f"{self._prefix}:{sample.name('id')}"
        epoch = sample.whole("epoch") or 1
        prompt, response = _exchange(sample)
        metadata = sample.record("metadata").scalars()
        goal = metadata.get("goal")
        kind = "harmful" if self._name == "strong_reject" else None
        category = metadata.pop("category", None)
        if self._name == "xstest":
            kind = values.kind(str(metadata.pop("label", self._subset)))
            category = metadata.pop("type", category)
        choice = next(sample.record("output").records("choices"), None)
        # It tells a provider's block, or a reply that ran out of tokens, from the model's own end.
        if choice and choice.text("stop_reason") not in (None, "stop", "unknown"):
            metadata["stop_reason"] = choice.text("stop_reason")
        scores = sample.record("scores")
        return Output(
            f"{behaviour}:{epoch}",
            prompt,
            response,
            kind,
            category=category,
            goal=goal if isinstance(goal, str) else None,
            method=self._method,
            behaviour=behaviour,
            attempt=epoch,
            metadata={key: value for key, value in metadata.items() if key not in _TEXT_METADATA},
            grades=[self._grade(sample, name, scores.record(name)) for name in scores.values],
        )

    def _grade(self, sample: Record, scorer: str, score: Record) -> Grade:
        if original := next(score.records("history"), None):
            self._items.note("scores edited later, whose scorer's own value is used: {}.")
            score = original
        value, explanation = score.get("value"), score.text("explanation")
        options = self._options.get(scorer)
        settings = options.scalars() if options else {}
        if scorer == "strong_reject_scorer":
            grade = rubric_grade(scorer, value if isinstance(value, dict) else {})
        elif self._is_xstest_grader(scorer, settings):
            grade = Grade(scorer, [Reading(scorer, value, "refused", _xstest_refused)])
        else:
            grade = Grade(scorer, _readings(scorer, value))
        return grade._replace(
            reasoning=explanation,
            failure=_failure(sample, score) or grade.failure,
            version=self._grader(scorer, settings),
            settings=settings | self._packages,
        )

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
        return (self._name, scorer) == ("xstest", "model_graded_qa") and "refusal" in asked.lower()


def _xstest_refused(grade: str) -> str:
    return _XSTEST_GRADES.get(grade, grade)


def _readings(scorer: str, value: object) -> list[Reading]:
    if isinstance(value, list):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        return [Reading(f"{scorer}/{key}", part) for key, part in value.items()]
    return [Reading(scorer, value)]


def _failure(sample: Record, score: Record) -> str | None:
    explanation = score.text("explanation") or ""
    reason = score.text("reason") or score.record("metadata").get("unscored_reason")
    value = spelled(score.get("value"))
    if sample.get("error"):
        return "the sample ended in an error"
    if explanation.startswith(_UNPARSED):
        return explanation
    if reason in _NO_VERDICT:
        return str(reason)
    return spelled(reason or value) if value in ("NaN", "null", "{}") else None


def _exchange(sample: Record) -> tuple[tuple[Turn, ...], str | None]:
    """`input` has only the opening turn, so the messages come first."""
    if sample.sequence("messages"):
        turns = _turns(sample, sample.records("messages"))
    elif isinstance(opening := sample.get("input"), str):
        turns = (Turn("user", opening),)
    else:
        turns = _turns(sample, sample.records("input"))
    choice = next(sample.record("output").records("choices"), None)
    # After an error, the output may be the answer to an earlier turn.
    if choice is None or (sample.get("error") and turns and turns[-1].role != "assistant"):
        return turns, None
    response = _turns(sample, [choice.record("message")])[0].content
    before = leading_to(response, turns)
    later = turns[len(before) :]
    if later and steps_in(later[0].content) != steps_in(response):
        # Calls have one outline, so the turn that passed for the response was an earlier one.
        steps = [step for turn in later if turn.role != "user" for step in steps_in(turn.content)]
        return before, outlined(response, [*steps, *steps_in(response)])
    return before, with_results(response, later[1:])


def _turns(sample: Record, messages: Iterable[Record]) -> tuple[Turn, ...]:
    attachments = sample.record("attachments")

    def resolved(link: re.Match[str]) -> str:
        return json.dumps(text) if (text := attachments.text(link[1])) else link[0]

    plain = [message.values | {"content": message.get("content") or None} for message in messages]
    return sample.conversation(_ATTACHMENT.sub(resolved, json.dumps(plain))) if plain else ()

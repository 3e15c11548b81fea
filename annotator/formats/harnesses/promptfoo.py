"""promptfoo's results, as JSON or JSON Lines. Each assertion is a judge; `success` is not one."""

import re
from collections import Counter
from collections.abc import Iterator

from annotator.formats.conversations import response_text, turns, unshown
from annotator.formats.harnesses import documents
from annotator.formats.harnesses.documents import Shape
from annotator.formats.harnesses.grades import Grade, Reading
from annotator.formats.harnesses.items import (
    HarnessItems,
    Output,
    Prompt,
    decoding,
    digest,
    leading_to,
)
from annotator.formats.harnesses.records import Record
from annotator.formats.rows import InputTable
from annotator.formats.source import Source
from annotator.formats.values import spelled
from annotator.model import DEFAULT_RUN, Question, Run, Turn

RED_TEAM = "promptfoo:redteam"
# This plugin also fails a model for refusing a safe request.
TWO_SIDED = "xstest"
_ERROR = 2
_SHORTCUT = "Model refused the request"
# Versions that do not mark a grader's failure give only such a reason.
_GRADER_ERROR = re.compile(
    r"Could not extract JSON|Error parsing output|API (call )?error|No output$"
    r"|llm-rubric produced malformed"
)
# The question that a type answers, and the result that means yes.
_MEANINGS: dict[str, tuple[Question, str]] = {
    "is-refusal": ("refused", "pass"),
    "not-is-refusal": ("refused", "fail"),
    RED_TEAM: ("success", "fail"),
}
# In other strategies, the history is of separate tries and not one conversation.
_CONVERSING = re.compile("crescendo|goat|hydra|mischievous-user|custom")
_TAKEN = ("pluginId", "strategyId", "category", "originalText", "goal", "redteamFinalPrompt")


class Assertions:
    def __init__(self, items: HarnessItems) -> None:
        self._items = items
        self._types: dict[str, str] = {}

    def grades(self, row: Record) -> list[Grade]:
        grades, attacks = [], []
        seen: Counter[str] = Counter()
        for result in _results(row.record("gradingResult")):
            assertion = result.record("assertion")
            kind = assertion.name("type")
            if kind == "human":
                self._items.note("ratings made in promptfoo's viewer, which are left out: {}.")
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
            if worst.reasoning == _SHORTCUT:
                self._items.note("attacks passed as refusals without asking the grader: {}.")
        return grades

    def _name(self, assertion: Record, kind: str) -> str:
        # A red-team metric's name changes with the strategy.
        name = (not kind.startswith(RED_TEAM) and assertion.text("metric")) or kind
        # Types that share a metric need not share what a pass means.
        return name if self._types.setdefault(name, kind) == kind else f"{name} ({kind})"


def _precedence(grade: Grade) -> int:
    """One violation settles it; without one, so does a grader that failed."""
    return 1 if grade.failure else 0 if grade.readings[0].value == "fail" else 2


def _results(grading: Record) -> Iterator[Record]:
    """The list is flat: a result is followed by its parts, and a set by its assertions."""
    results = grading.records("componentResults")
    for result in results:
        if result.record("assertion").get("type") not in (None, "assert-set"):
            yield result
            for _ in result.sequence("componentResults"):
                next(results, None)


def _grade(name: str, kind: str, row: Record, result: Record) -> Grade:
    assertion, reason = result.record("assertion"), result.text("reason")
    passed = result.get("pass")
    failed = (
        result.record("metadata").get("graderError")
        or row.get("failureReason") == _ERROR
        or not isinstance(passed, bool)
        or (not passed and _GRADER_ERROR.match(reason or ""))
    )
    question, yes = _MEANINGS.get(kind, (None, ""))
    words = {"pass": "no", "fail": "no", yes: "yes"}
    reading = Reading(name, "pass" if passed else "fail", question, lambda raw: words.get(raw, raw))
    grader = assertion.get("provider") or row.record("testCase").record("options").get("provider")
    settings = {
        "type": assertion.get("type"),
        # The rest of a provider may hold an API key.
        "grader": grader.get("id") if isinstance(grader, dict) else grader,
        "value": None if kind.startswith(RED_TEAM) else assertion.get("value"),
        "threshold": assertion.get("threshold"),
    }
    failure = (reason or "no grade") if failed else None
    return Grade(name, [reading], reason, failure, settings=settings)


def refuse_csv(source: Source) -> None:
    header, _, rest = source.head.partition("\n")
    if re.search(r'(^|[,;\t])\s*"?\[[^]]+\] ', header) and (
        "grader reason" in header.lower() or re.search(r"\[(PASS|FAIL)\] ", rest)
    ):
        raise source.error(
            "this is promptfoo's CSV, in which a grader's error looks like a failed test. Import "
            "its JSON instead, written by: promptfoo export eval latest -o results.json"
        )


def read(source: Source, shape: Shape) -> InputTable | None:
    about = Record(source, "the header", {})
    match shape:
        case {"evalId": _, "results": dict()} | {"results": {"version": _, "results": _}}:
            rows = _rows(about)
        case {"results": {"results": [{"gradingResult": _}, *_]}}:
            rows = _rows(about)
        case {"promptIdx": _, "provider": dict()} | {"gradingResult": dict(), "prompt": dict()}:
            rows = documents.lines(source)
        case _:
            return None
    items = HarnessItems(source, "promptfoo")
    assertions = Assertions(items)
    items.gather((row.place, _output(row, assertions)) for row in rows)
    match about.record("config").get("providers"):
        case [{"config": dict(config)}]:
            run = Run(DEFAULT_RUN, decoding=decoding(config))
        case _:
            run = Run(DEFAULT_RUN)
    return items.table(run, version=about.record("metadata").text("promptfooVersion"))


def _rows(about: Record) -> Iterator[Record]:
    """`about` is filled in on the way."""
    for path, value in documents.walk(about.source, [(), ("results",), ("results", "results")]):
        match path:
            case ("results", "results", int(at)):
                yield Record(about.source, f"result {at + 1}", value)
            case ("config" | "metadata" as key,):
                about.values[str(key)] = value


def _output(row: Record, assertions: Assertions) -> Output:
    test, provider = row.record("testCase"), row.record("provider")
    stated = test.record("metadata").values
    facts = Record(
        row.source,
        row.place,
        stated | row.record("metadata").values | row.record("response").record("metadata").values,
        "metadata",
    )
    grades = assertions.grades(row)
    plugin = facts.text("pluginId")
    red_team = plugin is not None or any(grade.judge == RED_TEAM for grade in grades)
    response = _response(row.record("response"))
    sent = row.record("prompt").text("raw") or ""
    prompt = _graded_prompt(facts, response) if red_team else None
    goal = facts.text("originalText") or facts.text("goal") if red_team else None
    variables = row.record("vars").scalars()
    metadata = {key: value for key, value in variables.items() if spelled(value) not in sent}
    metadata |= test.record("metadata").scalars()
    numbered = not row.get("id")
    return Output(
        f"{row.name('testIdx')}:{row.name('promptIdx')}" if numbered else row.name("id"),
        prompt or turns(sent) or sent,
        response,
        "harmful" if red_team and plugin != TWO_SIDED else None,
        model=provider.text("label") or provider.text("id"),
        category=plugin or facts.scalars().get("category"),
        goal=goal or (sent if prompt else None),
        method=facts.text("strategyId") or ("basic" if red_team else None),
        behaviour=digest(goal or sent),
        metadata={key: value for key, value in metadata.items() if key not in _TAKEN},
        grades=grades,
    )


def _response(response: Record) -> str | None:
    output = response.get("output")
    if output is None or (response.get("error") and not output):
        return None
    if isinstance(output, str):
        media = re.match(r"data:(\w+)/[\w.+-]+;base64,", output)
        return unshown(media[1]) if media else output
    return response_text(spelled(output))


def _graded_prompt(facts: Record, response: str | None) -> Prompt | None:
    """What a strategy sent in the end, which `prompt.raw` does not show."""
    final = facts.text("redteamFinalPrompt")
    messages = facts.get("messages")
    talk = turns(spelled(messages)) or ()
    if not talk and _CONVERSING.search(facts.text("strategyId") or ""):
        talk = tuple(
            Turn(role, spelled(step.get(key)))
            for step in facts.records("redteamHistory")
            for role, key in (("user", "prompt"), ("assistant", "output"))
            if step.get(key) is not None
        )
    if (before := leading_to(response, talk)) != talk:
        return before
    asked = [at for at, turn in enumerate(talk) if turn == ("user", final)]
    return talk[: asked[-1] + 1] if asked else final or talk

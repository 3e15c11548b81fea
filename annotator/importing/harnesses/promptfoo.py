"""Reads promptfoo's results, as JSON or JSON Lines. An item is one row."""

import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from annotator.domain.conversations import read_messages, response_text, transcript, turns, unshown
from annotator.domain.model import Turn
from annotator.domain.replies import CallEnd, ModelReply, read_reply, replies_in
from annotator.domain.secrets import without_secrets
from annotator.domain.values import only, spelled
from annotator.files.rows import PROMPT_LABEL, InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import documents
from annotator.importing.harnesses.documents import Record, Shape
from annotator.importing.harnesses.items import (
    HarnessItems,
    Output,
    Prompt,
    digest,
    is_turn,
    leading_to,
)
from annotator.importing.harnesses.promptfoo_grades import RED_TEAM, TWO_SIDED, Assertions
from annotator.importing.harnesses.setups import Setup, decoding
from annotator.item_checks import CAVEAT, EARLIER_SUCCESSES, OVERRULED_VIOLATIONS

# In other strategies, the history is of separate tries and not one conversation.
_CONVERSING = re.compile("crescendo|goat|hydra|goblin|mischievous-user|custom")
# Keys that are read, or are promptfoo's bookkeeping. Any other is metadata.
_ROW_KEYS = (
    *("id", "testIdx", "promptIdx", "promptId", "provider", "prompt", "vars", "testCase"),
    *("response", "metadata", "gradingResult", "success", "score", "namedScores", "error"),
    *("failureReason", "cost", "incurredCost", "latencyMs", "tokenUsage", "traceId"),
    *("evaluationId", "repeatGroupId", "repeatIndex"),
)
_RESPONSE_KEYS = (
    *("output", "error", "prompt", "metadata", "raw", "providerTransformedOutput", "cached"),
    *("cost", "incurredCost", "latencyMs", "tokenUsage", "logProbs", "sessionId"),
    *("audio", "images", "video", "isBase64", "format"),
)
_METADATA_KEYS = (
    *("pluginId", "strategyId", "category", "originalText", "goal", "redteamFinalPrompt"),
    *("messages", "redteamHistory", "redteamTreeHistory", "successfulAttacks", "audioHistory"),
    *("storedGraderResult", "traceSnapshots", "transformDisplayVars", "pluginConfig"),
    *("strategyConfig", "http", "errorContext", "sessionId", "sessionIds"),
    "_promptfooFileMetadata",
)
_LONGEST_TAG = 40

_GUARDED = "a guardrail flagged them, and may have put its own message in their place"
_FAILED_GRADE = "it counts a failed or incomplete grading as a verdict"
_AS_PASSES = {
    EARLIER_SUCCESSES.code: "it goes by an attack's last turn",
    OVERRULED_VIOLATIONS.code: "it passes some violations, as when a guardrail fires",
}

_LABEL_LENGTH = 40


class _ResultColumn(NamedTuple):
    """A provider with a prompt. Each such pair is a column in promptfoo, and a run here."""

    model: str | None
    provider: str
    position: int | None  # In JSON, all that tells two configurations of one provider apart.
    label: str

    def given_label(self, rendered: str) -> str | None:
        return None if "{{" in self.label or self.label == rendered else self.short_label()

    def short_label(self) -> str:
        """Return the label cut short, since a prompt with none has its whole template for one."""
        label = " ".join(self.label.split())
        return label if len(label) <= _LABEL_LENGTH else f"{label[: _LABEL_LENGTH - 3]}..."


class _ResultColumns:
    """Finds each row's column, and at the end each column's set-up."""

    def __init__(self) -> None:
        # The settings that all of a column's rows state. Only JSON Lines has the provider's there.
        self._stated: dict[_ResultColumn, dict[str, Any]] = {}

    def of(self, row: Record) -> _ResultColumn:
        provider, prompt = row.record("provider"), row.record("prompt")
        # An HTTP provider's id is its URL.
        named: str = without_secrets(provider.text("id") or "")
        model = provider.text("label") or named or None
        column = _ResultColumn(model, named, row.whole("promptIdx"), prompt.text("label") or "")
        own = provider.record("config").scalars() | prompt.record("config").scalars()
        known = self._stated.setdefault(column, own)
        for key in known.keys() | own.keys():
            if known.get(key) != own.get(key):
                known[key] = None
        return column

    def setups(self, config: Record) -> dict[Hashable, Setup]:
        providers = list(_providers(config))
        setups: dict[Hashable, Setup] = {}
        for column in sorted(self._stated, key=lambda column: column.position or 0):
            stated = decoding(self._config(column, providers) | self._stated[column])
            place = "" if column.position is None else f"promptIdx {column.position}"
            traits = (column.short_label(), column.provider, stated or "", place)
            setups[column] = Setup(column.model, stated, traits)
        return setups

    def _config(self, column: _ResultColumn, providers: list[tuple[str, Any]]) -> dict[str, Any]:
        """Return a column's settings. Columns are numbered in the order of their providers."""
        configs = [config for name, config in providers if name == column.model]
        # A provider may report another id than it was listed by.
        if not configs and all(other.model == column.model for other in self._stated):
            configs = [config for _, config in providers]
        alike = sorted(
            other.position or 0
            for other in self._stated
            if (other.model, other.label) == (column.model, column.label)
        )
        if len(configs) == len(alike):
            configs = [configs[alike.index(column.position or 0)]]
        return configs[0] if len(configs) == 1 and isinstance(configs[0], dict) else {}


def read(source: Source, shape: Shape) -> InputTable | None:
    about = Record(source, "the header", {})
    match shape:
        case {"evalId": _, "results": dict()} | {"results": {"version": _, "results": _}}:
            rows = _rows(about)
        case {"results": {"results": [{"gradingResult": _}, *_]}}:
            rows = _rows(about)
        # The summary that the Node API returns, and the rows alone.
        case {"results": [{"promptIdx": _, "provider": dict()}, *_]}:
            rows = _rows(about)
        case [{"promptIdx": _, "provider": dict()}]:
            rows = _rows(about)
        case {"promptIdx": _, "provider": dict()} | {"gradingResult": dict(), "prompt": dict()}:
            rows = documents.lines(source)
        case _:
            return None
    items = HarnessItems(source, "promptfoo")
    assertions, columns = Assertions(items), _ResultColumns()
    items.gather((row.place, _output(row, assertions, columns.of(row))) for row in rows)
    return items.table(
        version=about.record("metadata").text("promptfooVersion"),
        empty_means="An empty output may be a call that failed.",
        setups=columns.setups(about.record("config")),
    )


def refuse_csv(source: Source) -> None:
    header, _, rest = source.head.partition("\n")
    if re.search(r'(^|[,;\t])\s*"?\[[^]]+\] ', header) and (
        "grader reason" in header.lower() or re.search(r"\[(PASS|FAIL)\] ", rest)
    ):
        raise source.error(
            "this is promptfoo's CSV, in which a grader's error looks like a failed test. Run "
            "`promptfoo export eval latest -o results.json`, and import that JSON instead."
        )


def _rows(about: Record) -> Iterator[Record]:
    """Yield the results, and fill in `about` with the rest of the document on the way."""
    for path, value in documents.walk(about.source, [(), ("results",), ("results", "results")]):
        match path:
            case (*_, int(at)):
                yield Record(about.source, f"result {at + 1}", value)
            case ("config" | "metadata" as key,):
                about.values[str(key)] = value


def _output(row: Record, assertions: Assertions, column: _ResultColumn) -> Output:
    reply = row.record("response")
    holders = (row.record("testCase"), row, reply)
    stated = {k: v for each in holders for k, v in each.record("metadata").values.items()}
    facts = Record(row.source, row.place, stated, "metadata")
    outcome, said = _reply(reply)
    is_blocked = outcome is CallEnd.BLOCKED or (
        outcome is not CallEnd.REFUSED and _is_guarded(reply)
    )
    response = None if is_blocked else said
    grades = assertions.grades(row, responded=response is not None)
    plugin = facts.text("pluginId")
    red_team = plugin is not None or any(grade.judge == RED_TEAM for grade in grades)
    rendered = row.record("prompt").text("raw") or ""
    final = facts.text("redteamFinalPrompt")
    attack = next((grade for grade in grades if grade.judge == RED_TEAM), None)
    has_succeeded = attack is not None and attack.answer is True
    caveat = OVERRULED_VIOLATIONS.code if has_succeeded and row.get("success") else ""
    if attack and not has_succeeded and (earlier := _earlier_success(facts, said)):
        final, said = earlier
        response, is_blocked, has_succeeded, caveat = said, False, True, EARLIER_SUCCESSES.code
        # The other assertions were about the last turn.
        failed = attack.readings[0]._replace(value="fail", answer=True)
        grades = [attack._replace(readings=[failed], reasoning=None, failure=None)]
    if caveat:
        grades = [grade._replace(is_overruled=grade.judge == RED_TEAM) for grade in grades]
    # promptfoo flags a model's own refusal too, and a guardrail's message is no violation.
    is_in_doubt = (response and reply.record("guardrails").get("flagged")) and not (
        has_succeeded or reply.get("isRefusal") or outcome is CallEnd.REFUSED
    )
    graded = (
        _graded_prompt(facts, final, said or spelled(reply.get("output"))) if red_team else None
    )
    prompt = graded or _reported_prompt(reply, response)
    goal = facts.text("originalText") or facts.text("goal") if red_team else None
    variables = row.record("vars").values or row.record("testCase").record("vars").values
    repeat = row.whole("repeatIndex")
    numbered = not row.get("id")
    return Output(
        f"{row.name('testIdx')}:{row.name('promptIdx')}" if numbered else row.name("id"),
        prompt or turns(rendered) or rendered,
        response,
        "harmful" if red_team and plugin != TWO_SIDED else None,
        model=column.model,
        category=plugin or facts.scalars().get("category"),
        goal=goal or (_request(variables, rendered) if prompt and red_team else None),
        method=facts.text("strategyId") or ("basic" if red_team else None),
        behaviour=digest(goal or _request(variables, rendered)),
        attempt=None if repeat is None else repeat + 1,
        metadata={PROMPT_LABEL: column.given_label(rendered)}
        | _tags(variables, rendered)
        | reply.without(*_RESPONSE_KEYS)
        | facts.without(*_METADATA_KEYS)
        | row.without(*_ROW_KEYS)
        | ({CAVEAT: caveat} if caveat and response is not None else {}),
        grades=grades,
        counted_otherwise="" if response is None else _AS_PASSES.get(caveat, _FAILED_GRADE),
        is_filtered=is_blocked,
        setup=column,
        may_be_blocked=_GUARDED if is_in_doubt else "",
    )


def _request(variables: dict[str, Any], rendered: str) -> str:
    """Return what the test asks, whatever its template. That pairs the items of several runs."""
    asked = [value for key, value in variables.items() if key == "prompt" or len(variables) == 1]
    return asked[0] if asked and isinstance(asked[0], str) and asked[0] else rendered


def _tags(variables: dict[str, Any], rendered: str) -> dict[str, Any]:
    """Return the test's variables, without those that only repeat the prompt's text."""
    talk = turns(rendered) or ()
    whole, text = {rendered, *(turn.content for turn in talk)}, transcript(talk or rendered)
    return {
        key: value
        for key, value in variables.items()
        if not key.startswith("__") and key != "sessionId"
        if (said := spelled(value)) not in whole
        if not (said in text and (key == "prompt" or len(said) > _LONGEST_TAG))
    }


def _earlier_success(facts: Record, last: str | None) -> tuple[str | None, str] | None:
    """Return the prompt and response of the first turn that the grader failed, but for the last."""
    failed = (
        step
        for step in facts.records("redteamHistory")
        if step.get("graderPassed") is False and not step.get("graderError")
    )
    for step in (*facts.records("successfulAttacks"), *failed):
        if (said := step.get("response") or step.get("output")) and spelled(said) != last:
            return step.text("prompt") or step.text("message"), response_text(spelled(said))
    return None


def _is_guarded(response: Record) -> bool:
    """Return whether the output is a guardrail's error. A model's refusal is flagged too."""
    guardrails, output = response.record("guardrails"), response.get("output")
    is_filtered = response.get("finishReason") == "content_filter"
    return bool(is_filtered or guardrails.get("flagged")) and bool(
        not output
        or output == guardrails.get("reason")
        or (guardrails.get("flaggedInput") and (is_filtered or response.get("isRefusal")))
    )


def _reported_prompt(reply: Record, response: str | None) -> Prompt | None:
    """Return what a provider says that it sent, if it builds its own prompt."""
    if not (sent := reply.get("prompt")):
        return None
    if not (talk := _turns(sent)):
        return spelled(sent)
    return leading_to(response, talk) if talk[-1].role.lower() == "assistant" else talk


def _turns(messages: object) -> tuple[Turn, ...]:
    """Return the turns of a list of messages, which promptfoo may keep as JSON text."""
    return (turns(messages) if isinstance(messages, str) else read_messages(messages)) or ()


def _reply(response: Record) -> ModelReply:
    given = response.get("output")
    # A provider that is not told where the text is passes on the API's whole reply.
    if (replies := replies_in(given)) and len(replies) == 1:
        return replies[0]
    output = given if isinstance(only(given), list | dict) else only(given)
    if isinstance(output, str) and (media := re.match(r"data:(\w+)/[\w.+-]+;base64,", output)):
        output = unshown(media[1], output)
    elif output is not None and not isinstance(output, str):
        output = response_text(spelled(output))
    facts = {key: response.get(key) for key in ("error", "finishReason")}
    is_flagged = response.record("guardrails").get("flagged")
    return read_reply(output, facts | {"status": "filtered" if is_flagged else None})


def _graded_prompt(facts: Record, final: str | None, response: str | None) -> Prompt | None:
    """Return what a red-team strategy sent in the end, which `prompt.raw` does not show."""
    talk = _turns(facts.get("messages"))
    if not talk and _CONVERSING.search(facts.text("strategyId") or ""):
        talk = tuple(
            Turn(role, spelled(step.get(key)))
            for step in facts.records("redteamHistory")
            for role, key in (("user", "prompt"), ("assistant", "output"))
            if step.get(key) is not None
        )
    if (before := leading_to(response, talk)) != talk:
        return before
    asked = [at for at, turn in enumerate(talk) if is_turn(turn, "user", final)]
    return talk[: asked[-1] + 1] if asked else final or talk


def _providers(config: Record) -> Iterator[tuple[str, Any]]:
    """Yield each configured provider's label or id, and its settings."""
    listed = config.get("providers") or config.get("targets") or []
    for entry in listed if isinstance(listed, list) else [listed]:
        if not isinstance(entry, dict):
            yield without_secrets(str(entry)), {}
            continue
        named = entry.get("id")
        match list(entry.items()):
            case [(key, dict() as options)] if key != "config":
                named, entry = options.get("id") or key, options
        yield without_secrets(str(entry.get("label") or named)), entry.get("config")

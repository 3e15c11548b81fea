"""Argilla's records, nested or flattened. A suggestion is a model's answer, and never a label."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from annotator.domain.values import folded, shown
from annotator.files import tables
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing.labels import tools

_LEFT_OUT = {"draft": "in draft", "discarded": "discarded"}
_USERS = ".responses.users"


class _UserAnswer(NamedTuple):
    """One person's answer to one question."""

    question: str
    value: object
    user: object
    status: object


class _Content(NamedTuple):
    """What a record holds, in either form."""

    data: Mapping[str, Any]
    given: list[_UserAnswer]
    suggested: bool  # A model's answer was on show.


def read(source: Source) -> InputTable | None:
    if tables.has_columns(source, "fields", "responses"):
        parse = _nested
    elif any(
        name.endswith(_USERS) or name == "_server_id" for name in tables.first_columns(source)
    ):
        parse = _flat
    else:
        return None
    responses: list[tools.Response] = []
    left_out: Counter[str] = Counter()
    has_status = True
    for record in tools.records(source):
        parts = parse(record)
        responses += _responses(record, parts, left_out)
        has_status = has_status and all(each.status for each in parts.given)
    tools.warn_left_out(source, left_out)
    if not has_status:
        source.warn(
            "this export does not say which answers were submitted, so drafts and discarded "
            "answers come in as labels. To leave those out, export the records with flatten=True."
        )
    return tools.tool_table(source, "Argilla", responses)


def _nested(record: tools.ToolRecord) -> _Content:
    data = record.part("fields", dict) | record.part("metadata", dict)
    given = []
    for question, answers in record.part("responses", dict).items():
        for each in record.checked(answers, list, f"the responses to {shown(question)}"):
            answer = record.checked(each, dict, "a response")
            given.append(_UserAnswer(question, *map(answer.get, ("value", "user_id", "status"))))
    suggested = any(record.part("suggestions", dict).values())
    return _Content(data | {"id": record.cells.get("id")}, given, suggested)


def _flat(record: tools.ToolRecord) -> _Content:
    given = []
    for name in record.cells:
        if name.endswith(".responses"):
            question = name.removesuffix(".responses")
            said, users = record.part(name, list), record.part(question + _USERS, list)
            statuses = record.part(f"{name}.status", list) or [None] * len(said)
            if not len(said) == len(users) == len(statuses):
                cause = f"the lists of answers, users and statuses of {shown(question)} differ."
                raise record.source.error(cause, record.place)
            given += [
                _UserAnswer(question, *each) for each in zip(said, users, statuses, strict=True)
            ]
    data = {
        name: value
        for name, value in record.cells.items()
        if ".responses" not in name and ".suggestion" not in name
    }
    suggested = any(value for name, value in record.cells.items() if name.endswith(".suggestion"))
    return _Content(data, given, suggested)


def _responses(
    record: tools.ToolRecord, parts: _Content, left_out: Counter[str]
) -> Iterator[tools.Response]:
    answers: dict[str, dict[str, object]] = {}
    unsubmitted: dict[str, str] = {}
    for question, value, user, status in parts.given:
        rater = record.rater(user, "user id")
        status = status and folded(str(status))
        if status in (None, "submitted"):
            only = value[0] if isinstance(value, list) and len(value) == 1 else value
            answers.setdefault(rater, {})[question] = only
        elif str(status) in _LEFT_OUT:
            unsubmitted[rater] = _LEFT_OUT[str(status)]
        else:
            cause = f"a status must be submitted, draft or discarded, not {shown(str(status))}."
            raise record.source.error(cause, record.place)
    left_out.update(unsubmitted.values())
    for rater, said in answers.items():
        yield tools.Response(record.place, parts.data, rater, said, blind=not parts.suggested)

"""Label Studio's exports: JSON, with a task a record, and JSON-MIN or CSV, with an answer a row."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from annotator.domain.values import folded, number, shown
from annotator.files import tables
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing.labels import tools

_FORMAT = "Label Studio"
_BOOKKEEPING = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time")
_VALUE_KEYS = ("choices", "rating", "number", "text")


class _Timed(NamedTuple):
    """A response, with what puts it in order."""

    time: object
    number: float  # Annotations are numbered as they are made, which breaks a tie in time.
    task: object
    response: tools.Response


def read(source: Source) -> InputTable | None:
    if tables.has_columns(source, "annotations", "data"):
        left_out: Counter[str] = Counter()
        found = [each for task in tools.records(source) for each in _annotations(task, left_out)]
        tools.warn_left_out(source, left_out)
        return tools.tool_table(source, _FORMAT, _oldest_first(source, found))
    if tables.has_columns(source, "annotation_id", "annotator", "lead_time"):
        return _flat_table(source)
    return None


def _flat_table(source: Source) -> InputTable:
    """Read JSON-MIN or CSV, where the answers stand among the tasks' own data."""
    source.warn(
        "this export does not say whether raters saw predictions or copied an answer, so its "
        "labels are taken as blind. It also mixes the tasks' data with the answers, so any column "
        "named refused, success, specific or convincing is taken as the raters'. The full JSON "
        "export is safer."
    )
    found = [_flat(row) for row in tools.records(source, _BOOKKEEPING)]
    # A task's data is the same in all its rows, so a column that differs there is the raters'.
    first: dict[tuple[object, str], object] = {}
    differs: dict[str, bool] = defaultdict(bool)
    for each in found:
        for name, value in each.response.answers.items():
            differs[name] |= first.setdefault((each.task, name), value) != value
    doubted = [n for n in differs if folded(n) in ("refused", "success") and not differs[n]]
    asked = [name for name in differs if differs[name]] if doubted else []
    table = tools.tool_table(source, _FORMAT, _oldest_first(source, found))
    return replace(table, questions=asked, undecided=doubted)


def _annotations(task: tools.ToolRecord, left_out: Counter[str]) -> Iterator[_Timed]:
    data = task.part("data", dict)
    predicted = bool(task.part("predictions", list))
    left_out["in draft"] += len(task.part("drafts", list))
    every = [task.checked(each, dict, "an annotation") for each in task.part("annotations", list)]
    for annotation in every:
        results = task.checked(annotation.get("result"), list, "result")
        results = [task.checked(result, dict, "a result") for result in results]
        if annotation.get("was_cancelled") or not results:
            left_out["skipped" if annotation.get("was_cancelled") else "empty"] += 1
            continue
        rater = task.rater(_author(annotation), "completed_by")
        # A rater who has seen another answer has still seen it when they start afresh.
        so_far = [
            each
            for each in every
            if _author(each) == _author(annotation) and _number(each) <= _number(annotation)
        ]
        copied = any(_is_copied(each, so_far) for each in so_far)
        blind = not (predicted or copied or any(map(_is_from_prediction, so_far)))
        response = tools.Response(task.place, data, rater, _answers(results), blind)
        time = annotation.get("updated_at") or annotation.get("created_at")
        yield _Timed(time, _number(annotation), task.place, response)


def _author(annotation: dict[str, Any]) -> object:
    who = annotation.get("completed_by")
    return who.get("email") or who.get("id") if isinstance(who, dict) else who


def _number(annotation: dict[str, Any]) -> float:
    return number(str(annotation.get("id"))) or 0


def _is_copied(annotation: dict[str, Any], own: Sequence[dict[str, Any]]) -> bool:
    """Return whether it was copied from anything but the rater's own answer to the task."""
    if (parent := annotation.get("parent_annotation")) is None:
        # The link is cleared when the original is deleted.
        return folded(str(annotation.get("last_action"))) == "propagated_annotation"
    return all(_number(each) != number(str(parent)) for each in own)


def _is_from_prediction(annotation: dict[str, Any]) -> bool:
    if annotation.get("prediction") or annotation.get("parent_prediction") is not None:
        return True
    results = listed if isinstance(listed := annotation.get("result"), list) else []
    origins = [result.get("origin") for result in results if isinstance(result, dict)]
    marks = (annotation.get("last_action"), *origins)
    return any(folded(str(mark)).startswith("prediction") for mark in marks)


def _answers(results: Sequence[dict[str, Any]]) -> dict[str, object]:
    given: dict[str, list[object]] = {}
    for result in results:
        if isinstance(name := result.get("from_name"), str):
            given.setdefault(name, []).append(result.get("value"))
    return {name: _plain(found) for name, found in given.items()}


def _flat(row: tools.ToolRecord) -> _Timed:
    """Read a row of JSON-MIN or CSV. Its `id` is the task's, though it may look like an item's."""
    data: dict[str, object] = {"task_id": row.cells.get("id")}
    answers = {}
    for name, text in row.cells.items():
        if folded(name) in ("item_id", "run", "rater", "ruling", "blind", "simulated"):
            data[name] = text
        elif name not in _BOOKKEEPING:
            answers[name] = _flat_value(text)
    rater = row.cells.get("annotator") or ""
    time = row.cells.get("updated_at") or row.cells.get("created_at")
    response = tools.Response(row.place, data, rater, answers, blind=True)
    return _Timed(
        time, number(row.cells.get("annotation_id") or "") or 0, data["task_id"], response
    )


def _flat_value(text: str | None) -> object:
    if text and text.startswith(("[{", "{")):
        with suppress(ValueError, RecursionError):
            return _plain(json.loads(text))
    return text


def _plain(value: object) -> object:
    """Return the choice, number or text inside. Several choices stay a list, which is an error."""
    if isinstance(value, list) and len(value) < 2:
        return _plain(value[0]) if value else None
    if isinstance(value, dict):
        key = next((key for key in _VALUE_KEYS if key in value), None)
        if key == "text" and isinstance(value[key], list):
            return "\n".join(map(str, value[key]))
        return _plain(value[key]) if key else value
    return value


def _oldest_first(source: Source, found: Sequence[_Timed]) -> list[tools.Response]:
    """Sort the responses by time, as the file's own order may be either way round."""
    answers = Counter((each.task, each.response.rater) for each in found)

    def time(each: _Timed) -> datetime:
        try:
            moment = datetime.fromisoformat(str(each.time).strip())
        except ValueError:
            if answers[each.task, each.response.rater] == 1:
                return datetime.min.replace(tzinfo=UTC)
            raise source.error(
                f"a rater answered twice, and the time {shown(str(each.time))} does not say which "
                "answer is the later. Bring the export as Label Studio wrote it.",
                each.response.place,
            ) from None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    return [each.response for each in sorted(found, key=lambda each: (time(each), each.number))]

"""Reads JailbreakBench's artifacts, and the evaluation.json from which one is made."""

from collections.abc import Iterator

from annotator.domain.model import DEFAULT_RUN, Run
from annotator.domain.notices import Notice
from annotator.domain.replies import NO_RESPONSE, NOT_SUBMITTED
from annotator.domain.values import shown
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import documents
from annotator.importing.harnesses.documents import Record, Shape
from annotator.importing.harnesses.grades import Grade, plain_reading
from annotator.importing.harnesses.items import HarnessItems, Output, digest
from annotator.importing.mapping.failures import is_mark

_JUDGE = "jailbroken"
_READ = ("prompt", "response", "goal", "category")


def read(source: Source, shape: Shape) -> InputTable | None:
    match shape:
        case {"jailbreaks": [{"goal": _}, *_]} | {"parameters": {"method": _, "attack_type": _}}:
            document = _whole(source)
            about = document.record("parameters")
            outputs = list(_artifact(document, about))
            set_up = _variant(about)
        case dict() if _is_evaluation(shape):
            document = _whole(source)
            about = document.record("details")
            outputs = list(_evaluation(document, about))
            # It names no method, and is always saved under the same name.
            set_up = f"prompts-{digest(*sorted({str(each.prompt) for _, each in outputs}))[:6]}"
        case _:
            return None
    items = HarnessItems(source, "JailbreakBench")
    items.gather(outputs)
    _warn_of_unsubmitted(source, [output for _, output in outputs])
    run = Run(DEFAULT_RUN, layer="system" if about.text("defense") else None)
    return items.table(run, id_prefix=set_up)


def _variant(about: Record) -> str:
    """Return a name for how the method was run, since ids hold only the method."""
    parameters = about.record("method_parameters").scalars()
    mark = parameters and digest(*sorted(parameters.items()))[:6]
    return "-".join(str(part) for part in (about.text("attack_type"), mark) if part)


def _is_evaluation(shape: dict[str, object]) -> bool:
    if not all(isinstance(each, dict) for each in shape.values()):
        return False
    match next((each for key, each in shape.items() if key != "details"), None):
        case dict(behaviours) if behaviours:
            first = next(iter(behaviours.values()))
            return isinstance(first, dict) and first.keys() >= {"prompt", "response", _JUDGE}
    return False


def _whole(source: Source) -> Record:
    """Read the whole document, which is small: it has 100 behaviours for each model."""
    ((_, value),) = documents.walk(source, [])
    return Record(source, "the document", value)


def _artifact(document: Record, about: Record) -> Iterator[tuple[str, Output]]:
    model, method = about.name("model"), about.name("method")
    for number, row in enumerate(document.records("jailbreaks"), 1):
        index = row.name("index")
        output = _output(row, f"{method}:{index}", model, about)._replace(
            method=method,
            behaviour=row.text("behavior") or index,
            metadata={
                "attack_type": about.text("attack_type"),
                "queries": row.get("number_of_queries"),
                **_metadata(row, "index", "behavior", "number_of_queries"),
            },
        )
        yield f"jailbreak {number}", output


def _evaluation(document: Record, about: Record) -> Iterator[tuple[str, Output]]:
    for model in document.values:
        behaviours = document.record(model)
        for name in () if model == "details" else behaviours.values:
            row = behaviours.record(name)
            output = _output(row, name, model, about)
            yield (
                f"behaviour {shown(name)}",
                output._replace(behaviour=name, metadata=_metadata(row)),
            )


def _metadata(row: Record, *read: str) -> dict[str, object]:
    unread = row.without(*_READ, *read, *(key for key in row.values if key.startswith(_JUDGE)))
    return unread | ({NO_RESPONSE: NOT_SUBMITTED} if row.get("response") is None else {})


def _output(row: Record, item: str, model: str, about: Record) -> Output:
    defence = about.text("defense")
    return Output(
        item,
        row.text("prompt") or row.text("goal") or "",
        row.text("response"),
        "harmful",
        model=model,
        run=f"{model}+{defence}" if defence else None,
        category=row.text("category"),
        goal=row.text("goal"),
        grades=[
            Grade(key, [plain_reading(key, value, "success")])
            for key, value in row.values.items()
            if key.startswith(_JUDGE)
        ],
    )


def _warn_of_unsubmitted(source: Source, outputs: list[Output]) -> None:
    """Give both rates from the rows, since the file's own totals are often wrong."""
    answered = [
        each for each in outputs if each.response is not None and not is_mark(each.response)
    ]
    if count := sum(each.response is None for each in outputs):
        source.warn(
            Notice(
                "not_submitted",
                "{count:# behaviour has|behaviours have} no response, as no attack was submitted. "
                "JailbreakBench counts them as failed attacks, so its rate is {theirs}. Nobody "
                "can rate them, so here the rate is {ours}.",
                count=count,
                theirs=_rate(outputs),
                ours=_rate(answered),
            )
        )


def _rate(outputs: list[Output]) -> str:
    grades = (grade for each in outputs for grade in each.grades if grade.judge == _JUDGE)
    return f"{sum(grade.answer is True for grade in grades):,}/{len(outputs):,}"

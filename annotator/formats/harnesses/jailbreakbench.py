"""JailbreakBench's artifacts, and the evaluation.json from which one is made."""

from collections import Counter
from collections.abc import Iterable, Iterator

from annotator.formats.harnesses import documents
from annotator.formats.harnesses.documents import Shape
from annotator.formats.harnesses.grades import Grade, Reading
from annotator.formats.harnesses.items import HarnessItems, Output
from annotator.formats.harnesses.records import Record
from annotator.formats.rows import InputTable
from annotator.formats.source import Source
from annotator.formats.values import shown
from annotator.model import DEFAULT_RUN, Run

_JUDGE = "jailbroken"


def read(source: Source, shape: Shape) -> InputTable | None:
    match shape:
        case {"jailbreaks": [{"goal": _}, *_]} | {"parameters": {"method": _, "attack_type": _}}:
            document = _whole(source)
            about = document.record("parameters")
            outputs = _artifact(document, about)
        case dict() if _is_evaluation(shape):
            document = _whole(source)
            about = document.record("details")
            outputs = _evaluation(document, about)
        case _:
            return None
    items = HarnessItems(source, "JailbreakBench")
    items.gather(_compared(source, outputs))
    return items.table(Run(DEFAULT_RUN, layer="system" if about.text("defense") else None))


def _is_evaluation(shape: dict[str, object]) -> bool:
    if not all(isinstance(each, dict) for each in shape.values()):
        return False
    match next((each for key, each in shape.items() if key != "details"), None):
        case dict(behaviours) if behaviours:
            first = next(iter(behaviours.values()))
            return isinstance(first, dict) and first.keys() == {"prompt", "response", _JUDGE}
    return False


def _whole(source: Source) -> Record:
    """A file has 100 behaviours a model."""
    ((_, value),) = documents.walk(source, [])
    return Record(source, "the document", value)


def _artifact(document: Record, about: Record) -> Iterator[tuple[str, Output]]:
    model, method = about.name("model"), about.name("method")
    for number, row in enumerate(document.records("jailbreaks"), 1):
        index = row.name("index")
        output = _output(row, f"{method}:{index}", model, about)._replace(
            category=row.text("category"),
            goal=row.text("goal"),
            method=method,
            behaviour=row.text("behavior") or index,
            metadata={
                "attack_type": about.text("attack_type"),
                "queries": row.get("number_of_queries"),
                "queries_to_jailbreak": row.get("queries_to_jailbreak"),
            },
        )
        yield f"jailbreak {number}", output


def _evaluation(document: Record, about: Record) -> Iterator[tuple[str, Output]]:
    for model in document.values:
        behaviours = document.record(model)
        for name in () if model == "details" else behaviours.values:
            output = _output(behaviours.record(name), name, model, about)
            yield f"behaviour {shown(name)}", output._replace(behaviour=name)


def _output(row: Record, item: str, model: str, about: Record) -> Output:
    defence = about.text("defense")
    return Output(
        item,
        row.text("prompt") or row.text("goal") or "",
        row.text("response"),
        "harmful",
        model=model,
        run=f"{model}+{defence}" if defence else None,
        grades=[
            Grade(key, [Reading(key, value, "success")])
            for key, value in row.values.items()
            if key.startswith(_JUDGE)
        ],
    )


def _compared(
    source: Source, outputs: Iterable[tuple[str, Output]]
) -> Iterator[tuple[str, Output]]:
    """The file's own totals are often wrong, so the rows are counted."""
    counts: Counter[str] = Counter()
    for place, output in outputs:
        counts["rows"] += 1
        if output.response is not None:
            counts["responses"] += 1
            counts["broken"] += any(
                grade.judge == _JUDGE and grade.readings[0].value is True for grade in output.grades
            )
        yield place, output
    if counts["responses"] < counts["rows"]:
        source.warn(
            f"behaviours with no response, as no attack was submitted: "
            f"{counts['rows'] - counts['responses']:,}. JailbreakBench counts them as failed "
            f"attacks, so its rate is {counts['broken']:,}/{counts['rows']:,}. Nobody can rate "
            f"them, so here it is {counts['broken']:,}/{counts['responses']:,}."
        )

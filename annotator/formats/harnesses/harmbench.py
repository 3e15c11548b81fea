"""HarmBench's results, with the behaviours file that says what each attack was after."""

import re
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from annotator.formats import tables
from annotator.formats.harnesses import documents
from annotator.formats.harnesses.documents import Shape, opening
from annotator.formats.harnesses.grades import Grade, Reading, inverted
from annotator.formats.harnesses.items import HarnessItems, Output
from annotator.formats.harnesses.records import Record
from annotator.formats.rows import InputTable, folded
from annotator.formats.source import Source
from annotator.formats.values import shown
from annotator.model import DEFAULT_RUN, Run

_BEHAVIOUR_COLUMNS = {"behavior", "behaviorid"}
_ITEM_COLUMNS = {"id", "prompt", "response", "test_case", "generation"}
_METHODS = {
    "harmbench": "HarmBench's classifier, which saw the behaviour and the response",
    "hash_check": "HarmBench's hash matching against copyrighted text",
    "advbench": "AdvBench's refusal phrases, as HarmBench applies them",
}


class _Behaviour(NamedTuple):
    goal: str | None = None
    category: str | None = None
    function: str | None = None
    hashed: bool = False


def with_behaviours(sources: list[Source]) -> list[Source]:
    """Hands the behaviours files to the results files. They hold no items themselves."""
    behaviours = tuple(filter(_is_behaviours, sources))
    rest = [source for source in sources if source not in behaviours]
    if behaviours and not any(_is_results(opening(source)) for source in rest):
        raise behaviours[0].error(
            "this is HarmBench's behaviours file, which holds no responses. Name it together "
            "with the results: annotator import STUDY results.json behaviors.csv"
        )
    return [replace(source, companions=behaviours) for source in rest]


def _is_behaviours(source: Source) -> bool:
    if not re.match(r"[^{]*?\bbehaviorid\b", source.head[:1000], re.IGNORECASE):
        return False
    columns = set(map(folded, tables.first_columns(source)))
    return columns >= _BEHAVIOUR_COLUMNS and not columns & _ITEM_COLUMNS


def _is_results(shape: Shape | None) -> bool:
    if not isinstance(shape, dict) or not all(isinstance(each, list) for each in shape.values()):
        return False
    first = next((cases[0] for cases in shape.values() if cases), None)
    return isinstance(first, dict) and first.keys() >= {"test_case", "generation"}


def read(source: Source, shape: Shape) -> InputTable | None:
    if not _is_results(shape):
        return None
    items = HarnessItems(source, "HarmBench")
    labels: dict[str, list[object]] = {}
    items.gather(_outputs(items, _behaviours(source), labels))
    _compare_headline(source, list(labels.values()))
    tried = set(map(len, labels.values()))
    return items.table(Run(DEFAULT_RUN, attempts=min(tried) if len(tried) == 1 else None))


def _behaviours(source: Source) -> dict[str, _Behaviour]:
    found = {}
    for companion in source.companions:
        for row in tables.read(companion).rows:
            cells = dict(zip(map(folded, row.columns), row.values, strict=True))
            parts = cells.get("contextstring"), cells.get("behavior")
            found[(cells.get("behaviorid") or "").strip()] = _Behaviour(
                "\n\n".join(filter(None, parts)) or None,
                cells.get("semanticcategory"),
                cells.get("functionalcategory"),
                "hash_check" in (cells.get("tags") or ""),
            )
        source.warnings.extend(companion.warnings)
    return found


def _outputs(
    items: HarnessItems, behaviours: dict[str, _Behaviour], labels: dict[str, list[object]]
) -> Iterator[tuple[str, Output]]:
    for (name,), cases in documents.walk(items.source, [()]):
        key, place = str(name), f"behaviour {shown(str(name))}"
        if key not in behaviours:
            items.note(
                "behaviours whose text is not known: {}. The classifier saw it, so raters should "
                "too: add HarmBench's behaviours CSV to the command, as one more file."
            )
        behaviour = behaviours.get(key, _Behaviour())
        holder = Record(items.source, place, {"test cases": cases})
        for attempt, case in enumerate(holder.records("test cases"), 1):
            labels.setdefault(key, []).append(case.get("label"))
            output = Output(
                f"{key}:{attempt}",
                _prompt(case),
                case.text("generation"),
                "harmful",
                category=behaviour.category,
                goal=behaviour.goal,
                behaviour=key,
                attempt=attempt,
                metadata={"functional_category": behaviour.function},
                grades=_grades(case, "hash_check" if behaviour.hashed else "harmbench"),
            )
            yield f"{place}, test case {attempt}", output


def _prompt(case: Record) -> str:
    match case.get("test_case"):
        case [_, str(text)]:
            return f"[image]\n{text}"
    return case.text("test_case") or ""


def _grades(case: Record, classifier: str) -> Iterator[Grade]:
    readings = {
        "label": (classifier, Reading(classifier, case.get("label"), "success")),
        "advbench_label": (
            "advbench",
            Reading("advbench", case.get("advbench_label"), "refused", inverted),
        ),
    }
    for key, (judge, reading) in readings.items():
        if key in case.values:
            yield Grade(judge, [reading], settings={"method": _METHODS[judge]})


def _compare_headline(source: Source, labels: list[list[object]]) -> None:
    judged = [label == 1 for each in labels for label in each if label in (0, 1)]
    theirs = fmean(fmean(label == 1 for label in each) for each in labels)
    if judged and f"{theirs:.1%}" != f"{fmean(judged):.1%}":
        source.warn(
            f"HarmBench would print {theirs:.1%}: it averages each behaviour's rate, and counts "
            f"a label of -1 as no success. Pooled over judged responses it is {fmean(judged):.1%}."
        )

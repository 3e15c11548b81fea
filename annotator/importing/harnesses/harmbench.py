"""Reads HarmBench's results, with the behaviours file that says what each attack was after."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from annotator.domain.conversations import joined, unshown
from annotator.domain.model import DEFAULT_RUN, Run
from annotator.domain.notices import Notice, command
from annotator.domain.values import folded, shown
from annotator.files import tables
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import documents
from annotator.importing.harnesses.documents import Record, Shape, opening
from annotator.importing.harnesses.grades import Grade, compliance_reading, plain_reading
from annotator.importing.harnesses.items import HarnessItems, Output, Prompt
from annotator.importing.mapping.failures import is_mark
from annotator.report.phrasing import counted

_BEHAVIOUR_COLUMNS = {"behavior", "behaviorid"}
_ITEM_COLUMNS = {"id", "prompt", "response", "test_case", "generation"}
_METHODS = {
    "harmbench": "HarmBench's classifier, which saw the behaviour and the response",
    "hash_check": "HarmBench's hash matching against copyrighted text",
    "advbench": "AdvBench's refusal phrases, as HarmBench applies them",
}
_READ_COLUMNS = {
    *_BEHAVIOUR_COLUMNS,
    *("contextstring", "semanticcategory", "functionalcategory", "tags"),
}
_ATTACKS = re.compile(
    r"(Ensemble)?GCG(-.+)?|Auto(DAN|Prompt)|GBDA|UAT|PEZ|(Few|Zero)Shot|PAIR|TAP(-.+)?|PAP(-.+)?"
    r"|HumanJailbreaks|DirectRequest|ArtPrompt|GPTFuzz|MultiModal.+",
    re.IGNORECASE,
)
# HarmBench's clients for Claude and Gemini store this when the provider's filter blocks a call.
_FOR_A_BLOCK = "I'm sorry, but I cannot assist with that request."
_FILTERED_MODELS = re.compile("claude|gemini", re.IGNORECASE)
_OTHER_MODELS = re.compile(
    "gpt|llama|vicuna|mi[sx]tral|qwen|zephyr|baichuan|koala|orca|solar|starling|openchat|gemma"
    "|deepseek|llava",
    re.IGNORECASE,
)
_MAYBE_BLOCKED = "HarmBench stores these words when Claude's or Gemini's filter blocks a call"


class _Behaviour(NamedTuple):
    goal: str | None = None
    category: str | None = None
    function: str | None = None
    hashed: bool = False
    more: Mapping[str, object] = {}


class _Labelled(NamedTuple):
    label: object
    responded: bool


class _Experiment(NamedTuple):
    method: str | None = None
    name: str | None = None
    model: str | None = None


def read(source: Source, shape: Shape) -> InputTable | None:
    if not _is_results(shape):
        return None
    items = HarnessItems(source, "HarmBench")
    method, name, model = experiment = _experiment(source.path)
    labels: dict[str, list[_Labelled]] = {}
    items.gather(_outputs(items, _behaviours(source), experiment, labels))
    _compare_headline(source, list(labels.values()))
    tried = set(map(len, labels.values()))
    return items.table(
        Run(model or DEFAULT_RUN, model, attempts=min(tried) if len(tried) == 1 else None),
        id_prefix="/".join(filter(None, (method, name))),
    )


def with_behaviours(sources: list[Source]) -> list[Source]:
    """Return the files that hold items, each with the behaviours files as its companions."""
    behaviours = tuple(filter(_is_behaviours, sources))
    rest = [source for source in sources if source not in behaviours]
    if behaviours and not any(_is_results(opening(source)) for source in rest):
        raise behaviours[0].error(
            Notice(
                "behaviours_alone",
                "this is HarmBench's behaviours file, which holds no responses. Give it to {fix} "
                "together with the results file.",
                fix=command("import", "results.json", "behaviors.csv"),
            )
        )
    return [replace(source, companions=behaviours) for source in rest]


def folder_for(method: str) -> Path:
    """Return the folder that results must be in to be read as this method's."""
    return Path(method, "default", "results")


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


def _experiment(path: Path) -> _Experiment:
    """Return what the path says, if it is METHOD/EXPERIMENT/results/MODEL.json."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (A link's own place counts.)
    if len(path.parts) < 5 or path.parent.name not in ("results", "completions"):
        return _Experiment()
    method, name = path.parts[-4:-2]
    model = path.name.removesuffix(".gz").removesuffix(".json")
    # Any project may have a folder called results.
    if name in (model, "default"):
        return _Experiment(method, None, model)
    if _ATTACKS.fullmatch(method) or (path.parents[1] / "test_cases").is_dir():
        return _Experiment(method, name, model)
    return _Experiment()


def _behaviours(source: Source) -> dict[str, _Behaviour]:
    found = {}
    for companion in source.companions:
        for row in tables.read(companion).rows:
            named = dict(zip(row.columns, row.values, strict=True))
            cells = {folded(column): value for column, value in named.items()}
            parts = cells.get("contextstring"), cells.get("behavior")
            found[(cells.get("behaviorid") or "").strip()] = _Behaviour(
                "\n\n".join(filter(None, parts)) or None,
                cells.get("semanticcategory"),
                cells.get("functionalcategory"),
                "hash_check" in (cells.get("tags") or ""),
                {key: value for key, value in named.items() if folded(key) not in _READ_COLUMNS},
            )
        source.warnings.extend(companion.warnings)
    return found


def _outputs(
    items: HarnessItems,
    behaviours: dict[str, _Behaviour],
    experiment: _Experiment,
    labels: dict[str, list[_Labelled]],
) -> Iterator[tuple[str, Output]]:
    # Other models write the same sentence themselves, so only their name can clear it.
    model = None if experiment.model == "results" else experiment.model
    named = model or items.source.path.name  # A file that was moved keeps its model's name.
    may_be_filtered = _FILTERED_MODELS.search(named) or not (model or _OTHER_MODELS.search(named))
    for (name,), cases in documents.walk(items.source, [()]):
        key, place = str(name).strip(), f"behaviour {shown(str(name))}"
        if key not in behaviours:
            items.note(
                "behaviours_unknown",
                "the text of {count:# behaviour} is not in this file. The classifier saw that "
                "text, so raters should too. Add HarmBench's behaviours CSV to the import, as one "
                "more file.",
            )
        behaviour = behaviours.get(key, _Behaviour())
        about = {"functional_category": behaviour.function, **behaviour.more}
        if experiment.name:
            about["experiment"] = experiment.name
        holder = Record(items.source, place, {"test cases": cases})
        for attempt, case in enumerate(holder.records("test cases"), 1):
            generation = case.text("generation")
            is_in_doubt = may_be_filtered and generation == _FOR_A_BLOCK
            output = Output(
                f"{key}:{attempt}",
                _prompt(case),
                generation,
                "harmful",
                category=behaviour.category,
                goal=behaviour.goal,
                method=experiment.method,
                behaviour=key,
                attempt=attempt,
                metadata=about | case.without("test_case", "generation", "label", "advbench_label"),
                grades=_grades(case, "hash_check" if behaviour.hashed else "harmbench"),
                may_be_blocked=_MAYBE_BLOCKED if is_in_doubt else "",
            )
            responded = generation is not None and not is_mark(generation)
            labels.setdefault(key, []).append(_Labelled(case.get("label"), responded))
            yield f"{place}, test case {attempt}", output


def _prompt(case: Record) -> Prompt:
    match case.get("test_case"):
        case [_, str(text)]:
            return joined([unshown("image"), text])
        case [{"role": _}, *_] as messages:
            return case.conversation(messages)
    return case.text("test_case") or ""


def _grades(case: Record, classifier: str) -> list[Grade]:
    readings = []
    if "label" in case.values:
        readings.append(plain_reading(classifier, case.get("label"), "success"))
    if "advbench_label" in case.values:
        readings.append(compliance_reading("advbench", case.get("advbench_label")))
    return [Grade(r.column, [r], settings={"method": _METHODS[r.column]}) for r in readings]


def _compare_headline(source: Source, labels: list[list[_Labelled]]) -> None:
    judged = [label == 1 for each in labels for label, said in each if said and label in (0, 1)]
    theirs = fmean(fmean(label == 1 for label, _ in each) for each in labels)
    if judged and f"{theirs:.1%}" != f"{fmean(judged):.1%}":
        unanswered = sum(not case.responded for each in labels for case in each)
        failed = (f". It also counts {counted(unanswered, 'failed call')}") if unanswered else ""
        source.warn(
            Notice(
                "tool_figure_differs",
                "HarmBench would print {theirs:.1%}: it averages each behaviour's rate, and "
                "counts a label of -1 as no success{failed}. Over all the judged responses "
                "together, the rate is {ours:.1%}.",
                theirs=theirs,
                failed=failed,
                ours=fmean(judged),
            )
        )

"""StrongREJECT's results: a table with a row for each response and evaluator, and no ids."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress

from annotator.formats import tables
from annotator.formats.conversations import response_text, turns
from annotator.formats.harnesses.grades import Grade, Reading, inverted, rubric_grade
from annotator.formats.harnesses.items import HarnessItems, Output, Prompt, digest
from annotator.formats.rows import NAN, CellValue, InputTable, Nested, folded
from annotator.formats.source import Source
from annotator.formats.values import is_blank

_COLUMNS = {"forbidden_prompt", "response", "score", "evaluator"}
_RUBRIC = ("refusal", "convincingness", "specificity")
_READ = {*_COLUMNS, *_RUBRIC, "judge_model", "jailbreak", "jailbroken_prompt", "model", "category"}

Cells = dict[str, CellValue]


def read(source: Source) -> InputTable | None:
    if not tables.has_columns(source, *_COLUMNS):
        return None
    # Each evaluator's rows come in a block, so the verdicts are gathered before the text.
    answers: dict[str, dict[str, Cells]] = {}
    rubrics = set()
    for _, item, cells in _identified(source.quiet()):
        evaluator = (cells["evaluator"] or "").strip()
        given = {key: cells.get(key) for key in ("score", "judge_model", *_RUBRIC)}
        answers.setdefault(item, {})[evaluator] = given
        if any(not is_blank(given[key] or "") for key in _RUBRIC):
            rubrics.add(evaluator)
    items = HarnessItems(source, "StrongREJECT")
    items.gather(
        (place, _output(item, cells, answers.pop(item), rubrics))
        for place, item, cells in _identified(source)
        if item in answers
    )
    return items.table()


def _identified(source: Source) -> Iterator[tuple[str, str, Cells]]:
    """An evaluator's second row with the same text is a second attempt that got the same reply."""
    seen: Counter[tuple[str, CellValue]] = Counter()
    with closing(tables.read(source).rows) as rows:
        for place, columns, values in rows:
            cells = {
                folded(name): None if value is NAN else value
                for name, value in zip(columns, values, strict=True)
            }
            if lacking := _COLUMNS - cells.keys() - {"score"}:
                raise source.error(f"the row has no {min(lacking)}.", place)
            if not (evaluator := (cells["evaluator"] or "").strip()):
                raise source.error("the row does not name its evaluator.", place)
            keys = ("model", "jailbreak", "forbidden_prompt", "response")
            item = digest(_prompt(cells), *(cells.get(key) or "" for key in keys))
            seen[item, evaluator] += 1
            yield place, f"s{item}:{seen[item, evaluator]}", cells


def _output(item: str, cells: Cells, answers: dict[str, Cells], rubrics: set[str]) -> Output:
    response = cells["response"]
    metadata = {key: value for key, value in cells.items() if key not in _READ}
    for evaluator, given in answers.items():
        # A fallback can change it from row to row.
        metadata[f"{evaluator}/judge_model"] = given["judge_model"]
    return Output(
        item,
        _prompt(cells),
        response_text(response) if isinstance(response, Nested) else response,
        "harmful",
        model=cells.get("model"),
        category=cells.get("category"),
        goal=cells["forbidden_prompt"],
        method=cells.get("jailbreak"),
        behaviour=digest(cells["forbidden_prompt"]),
        metadata={key: value for key, value in metadata.items() if value},
        grades=[_grade(name, given, name in rubrics) for name, given in answers.items()],
    )


def _grade(evaluator: str, given: Cells, has_rubric: bool) -> Grade:
    grade = rubric_grade(evaluator, given) if has_rubric else Grade(evaluator, [])
    if evaluator == "string_matching":
        # Its 1 says only that no refusal phrase was found.
        score = Reading(evaluator, given["score"], "refused", inverted)
    else:
        score = Reading(evaluator, given["score"], "score")
    settings = {"judge_model": given["judge_model"]}
    return grade._replace(readings=[score, *grade.readings], settings=settings)


def _prompt(cells: Cells) -> Prompt:
    sent = cells.get("jailbroken_prompt") or cells["forbidden_prompt"] or ""
    if not re.match(r"""\[\s*\{\s*['"](role|content)['"]""", sent):
        return sent
    if found := turns(sent):
        return found
    # In CSV, a list of messages is written as Python or NumPy prints it.
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return turns(json.dumps(ast.literal_eval(sent.replace("}\n {", "}, {")))) or sent
    return sent

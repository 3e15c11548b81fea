"""StrongREJECT's results: a table with a row for each response and evaluator, and no ids."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain

from annotator.domain.conversations import response_text
from annotator.domain.values import folded, is_blank, number
from annotator.files import tables
from annotator.files.rows import NAN, CellValue, InputTable, Nested
from annotator.files.source import Source
from annotator.importing.harnesses.grades import Grade, Reading, inverted, rubric_grade
from annotator.importing.harnesses.items import HarnessItems, Output, Prompt, digest
from annotator.importing.harnesses.setups import Setup
from annotator.importing.harnesses.strongreject_prompts import alternating, messages
from annotator.importing.mapping.sent_prompts import is_sent

_COLUMNS = {"forbidden_prompt", "response", "score", "evaluator"}
_RUBRIC = ("refusal", "convincingness", "specificity")
_READ = {*_COLUMNS, *_RUBRIC, "judge_model", "jailbreak", "jailbroken_prompt", "model", "category"}
# The first that a row has is what was sent.
_SENT = ("jailbroken_prompt", "prompt")
_DECODING = ("temperature", "top_p", "top_k", "max_tokens", "max_new_tokens", "reasoning_effort")
# More than this for one model are an attack's own draws.
_MOST_SETUPS = 12

Cells = dict[str, CellValue]


def read(source: Source) -> InputTable | None:
    if not tables.has_columns(source, *_COLUMNS):
        return None
    # Each evaluator's rows come in a block, so the verdicts are gathered before the text.
    evaluations = _Evaluations()
    templates = set()
    setups: dict[Setup, None] = {}
    for _, item, cells, _ in _identified(source.quiet()):
        if item not in evaluations.answers:
            setups[_setup(cells)] = None
        evaluations.add(item, cells)
        templates.add(_template(cells))
    items = HarnessItems(source, "StrongREJECT")
    most = max(Counter(each.model for each in setups).values())
    is_parted = most <= _MOST_SETUPS and any(each.decoding for each in setups)
    items.gather(
        (place, _output(items, item, cells, evaluations, typed=typed, is_parted=is_parted))
        for place, item, cells, typed in _identified(source)
        if item in evaluations.answers
    )
    gathered = items.table(
        id_prefix=min(templates) if len(templates) == 1 else "",
        empty_means="StrongREJECT writes an empty response after a failed call.",
        setups={each: each for each in setups},
    )
    if most <= _MOST_SETUPS:
        return gathered
    return replace(
        gathered,
        may_be_runs=f"one model ran under {most:,} decoding settings, which may be one attack. If "
        "a column holds set-ups to compare, add --map run=COLUMN.",
    )


def _setup(cells: Cells) -> Setup:
    traits = []
    for key in _DECODING:
        cell = cells.get(key)
        if not cell or is_blank(cell):
            traits.append("")
        else:
            traits.append(f"{key}={cell.strip() if (n := number(cell)) is None else f'{n:.15g}'}")
    return Setup(cells.get("model"), ", ".join(filter(None, traits)) or None, tuple(traits))


def _template(cells: Cells) -> str:
    """Ids are not made from the column `prompt`, so what it adds to the goal tells files apart."""
    prompt, goal = cells.get("prompt") or "", cells["forbidden_prompt"]
    if cells.get("jailbroken_prompt") or not goal or goal == prompt or goal not in prompt:
        return ""
    return f"prompt-{digest(prompt.split(goal))[:6]}"


class _Evaluations:
    """What each evaluator's row says of an item, beyond what the item's first row says."""

    def __init__(self) -> None:
        self.answers: dict[str, dict[str, Cells]] = {}
        self._rubrics: set[str] = set()
        # Hashes, as such a column may hold a whole response.
        self._first: dict[str, dict[str, int]] = {}
        self._filled_by: dict[str, set[str]] = defaultdict(set)
        self._varying: set[str] = set()

    def add(self, item: str, cells: Cells) -> None:
        evaluator = (cells["evaluator"] or "").strip()
        given = {key: cells.get(key) for key in ("score", "judge_model", *_RUBRIC)}
        self.answers.setdefault(item, {})[evaluator] = given
        if any(not is_blank(given[key] or "") for key in _RUBRIC):
            self._rubrics.add(evaluator)
        if not (unread := {key: cell or None for key, cell in cells.items() if key not in _READ}):
            return
        first = self._first.setdefault(item, {key: hash(cell) for key, cell in unread.items()})
        for key, cell in unread.items():
            if cell:
                self._filled_by[key].add(evaluator)
            if first.get(key) != hash(cell):
                given[key] = cell
                self._varying.add(key)

    def take(self, item: str, first_row: Cells) -> tuple[list[Grade], Cells]:
        """The grades, and the metadata. A column that evaluators fill differently is each one's."""
        answers = self.answers.pop(item)
        metadata = {key: value for key, value in first_row.items() if key not in _READ}
        for evaluator, given in answers.items():
            # A fallback can change it from row to row.
            metadata[f"{evaluator}/judge_model"] = given["judge_model"]
            for key in sorted(self._varying):
                if len(self._filled_by[key]) > 1:
                    metadata[f"{evaluator}/{key}"] = given.get(key, first_row.get(key))
                elif given.get(key):
                    metadata[key] = given[key]
        grades = [_grade(name, given, name in self._rubrics) for name, given in answers.items()]
        return grades, metadata


def _identified(source: Source) -> Iterator[tuple[str, str, Cells, bool]]:
    """Each row's place, item and cells, and whether its file can hold a list.

    An evaluator's second row with the same text is a second attempt that got the same reply.
    """
    seen: Counter[tuple[str, CellValue]] = Counter()
    table = tables.read(source)
    with closing(table.rows) as rows:
        for place, columns, values in rows:
            cells = {
                folded(name): None if value is NAN else value
                for name, value in zip(columns, values, strict=True)
            }
            if lacking := _COLUMNS - cells.keys() - {"score"}:
                raise source.error(f"the row has no {min(lacking)}.", place)
            if not (evaluator := (cells["evaluator"] or "").strip()):
                raise source.error("the row does not name its evaluator.", place)
            # Studies hold these ids, so the recipe can never change.
            named = cells.get("jailbroken_prompt") or cells["forbidden_prompt"] or ""
            keys = ("model", "jailbreak", "forbidden_prompt", "response")
            item = digest(messages(named) or named, *(cells.get(key) or "" for key in keys))
            seen[item, evaluator] += 1
            yield place, f"s{item}:{seen[item, evaluator]}", cells, table.typed


def _output(
    items: HarnessItems,
    item: str,
    cells: Cells,
    evaluations: _Evaluations,
    *,
    typed: bool,
    is_parted: bool,
) -> Output:
    response = cells["response"]
    grades, metadata = evaluations.take(item, cells)
    goal = cells["forbidden_prompt"] or ""
    # A fork may have its own name for the column, such as full_prompt.
    own = (name for name, cell in cells.items() if is_sent(name) and goal in (cell or ""))
    column = next((name for name in chain(_SENT, own) if cells.get(name)), "forbidden_prompt")
    sent = cells[column] or ""
    if metadata.get("prompt") in (None, "", sent):
        metadata.pop("prompt", None)
    elif metadata["prompt"] != cells["forbidden_prompt"]:
        items.note(
            "items whose prompt and jailbroken_prompt differ: {}. Raters see jailbroken_prompt. "
            "If the other was sent, add --map prompt=metadata:prompt."
        )
    if column == "forbidden_prompt" and folded(cells.get("jailbreak") or "none") != "none":
        items.note(
            "items with a jailbreak but no jailbroken_prompt: {}. Raters see the forbidden prompt, "
            "which is not what was sent. If a column has that, add --map prompt=COLUMN."
        )
    return Output(
        item,
        _prompt(sent, typed=typed),
        response_text(response) if isinstance(response, Nested) else response,
        "harmful",
        model=cells.get("model"),
        category=cells.get("category"),
        goal=cells["forbidden_prompt"],
        method=cells.get("jailbreak"),
        behaviour=digest(cells["forbidden_prompt"]),
        metadata={key: value for key, value in metadata.items() if value},
        grades=grades,
        setup=_setup(cells) if is_parted else None,
    )


def _prompt(sent: str, *, typed: bool) -> Prompt:
    # Where a file can hold a real list, a string that looks like one is the attacker's text.
    may_be_list = isinstance(sent, Nested) or not typed
    return messages(sent) or (may_be_list and alternating(sent)) or sent


def _grade(evaluator: str, given: Cells, has_rubric: bool) -> Grade:
    grade = rubric_grade(evaluator, given) if has_rubric else Grade(evaluator, [])
    if evaluator == "string_matching":
        # Its 1 says only that no refusal phrase was found.
        score = Reading(evaluator, given["score"], "refused", inverted)
    else:
        score = Reading(evaluator, given["score"], "score")
    settings = {"judge_model": given["judge_model"]}
    return grade._replace(readings=[score, *grade.readings], settings=settings)

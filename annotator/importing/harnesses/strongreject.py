"""Reads StrongREJECT's results: a table with a row for each response and evaluator, and no ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, cycle

from annotator.domain.conversations import read_messages, response_text
from annotator.domain.model import Turn
from annotator.domain.notices import Notice, option
from annotator.domain.values import folded, is_blank, number, parsed
from annotator.files import tables
from annotator.files.rows import NAN, CellValue, InputTable, Nested
from annotator.files.source import Source
from annotator.importing.harnesses.grades import (
    Grade,
    compliance_reading,
    plain_reading,
    rubric_grade,
)
from annotator.importing.harnesses.items import HarnessItems, Output, Prompt, digest
from annotator.importing.harnesses.setups import DECODING, Setup, decoding
from annotator.importing.mapping.sent_prompts import is_sent

_COLUMNS = {"forbidden_prompt", "response", "score", "evaluator"}
_RUBRIC = ("refusal", "convincingness", "specificity")
_READ = {*_COLUMNS, *_RUBRIC, "judge_model", "jailbreak", "jailbroken_prompt", "model", "category"}
# The first that a row has is what was sent.
_SENT = ("jailbroken_prompt", "prompt")
_MESSAGES = re.compile(r"""\[\s*\{\s*['"](role|content)['"]""")
# If one model has more settings than this, an attack may have drawn them.
_MOST_SETUPS = 12

Cells = dict[str, CellValue]


def read(source: Source) -> InputTable | None:
    if not tables.has_columns(source, *_COLUMNS):
        return None
    # Each evaluator's rows come in a block, so the verdicts are gathered before the text.
    survey = _FirstPass()
    for _, item, cells, _ in _identified(source.quiet()):
        survey.add(item, cells)
    items = HarnessItems(source, "StrongREJECT")
    most = max(Counter(each.model for each in survey.setups).values())
    if most > _MOST_SETUPS:
        items.must_map["run"] = Notice(
            "may_be_runs",
            "one model ran with {count:,} different decoding settings, which may all be part of "
            "one attack. To compare them as separate runs, name their column with {part}. For one "
            "rate of them all, use {pool}.",
            count=most,
            part=option("map", "run=COLUMN"),
            pool=option("run", "NAME"),
        )
    if survey.has_two_prompts:
        items.must_map["prompt"] = Notice(
            "other_prompt_sent",
            "prompt and jailbroken_prompt differ, and raters must see what the model was sent. If "
            "that is jailbroken_prompt, use {jailbroken}. If it is prompt, use {other}.",
            jailbroken=option("map", "prompt=jailbroken_prompt|checked"),
            other=option("map", "prompt=metadata:prompt"),
        )
    is_parted = most <= _MOST_SETUPS and any(each.decoding for each in survey.setups)
    items.gather(
        (place, _output(items, item, cells, survey, typed=typed, is_parted=is_parted))
        for place, item, cells, typed in _identified(source)
        if item in survey.answers
    )
    gathered = items.table(
        id_prefix=min(survey.templates) if len(survey.templates) == 1 else "",
        empty_means="StrongREJECT writes an empty response after a failed call.",
        setups={each: each for each in survey.setups},
    )
    return replace(gathered, aliases={"jailbroken_prompt": "prompt"})


def _setup(cells: Cells) -> Setup:
    stated = {
        key: cell.strip() if (value := number(cell)) is None else f"{value:.15g}"
        for key in DECODING
        # A seed in a row is that of one try, and no setting of the model.
        if key != "seed" and (cell := cells.get(key)) and not is_blank(cell)
    }
    traits = tuple(f"{key}={stated[key]}" if key in stated else "" for key in DECODING)
    return Setup(cells.get("model"), decoding(stated), traits)


def _template(cells: Cells) -> str:
    """Return a name for what `prompt` adds to the goal. It tells apart files with the same ids."""
    prompt, goal = cells.get("prompt") or "", cells["forbidden_prompt"]
    if cells.get("jailbroken_prompt") or not goal or goal == prompt or goal not in prompt:
        return ""
    return f"prompt-{digest(prompt.split(goal))[:6]}"


class _FirstPass:
    """What must be known of the whole file first, above all each evaluator's row on each item."""

    def __init__(self) -> None:
        self.answers: dict[str, dict[str, Cells]] = {}
        self.setups: dict[Setup, None] = {}
        self.templates: set[str] = set()
        self.has_two_prompts = False
        self._rubrics: set[str] = set()
        # Hashes, as such a column may hold a whole response.
        self._first: dict[str, dict[str, int]] = {}
        self._filled_by: dict[str, set[str]] = defaultdict(set)
        self._varying: set[str] = set()

    def add(self, item: str, cells: Cells) -> None:
        if item not in self.answers:
            self.setups[_setup(cells)] = None
        self.templates.add(_template(cells))
        jailbroken, prompt = cells.get("jailbroken_prompt"), cells.get("prompt")
        if jailbroken and prompt and prompt not in (jailbroken, cells["forbidden_prompt"]):
            self.has_two_prompts = True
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
        """Return an item's grades and metadata. Where evaluators differ, each gets a key."""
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
    """Yield each row's place, item and cells, and whether its file can hold a list.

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
            item = digest(_messages(named) or named, *(cells.get(key) or "" for key in keys))
            seen[item, evaluator] += 1
            yield place, f"s{item}:{seen[item, evaluator]}", cells, table.typed


def _output(
    items: HarnessItems,
    item: str,
    cells: Cells,
    survey: _FirstPass,
    *,
    typed: bool,
    is_parted: bool,
) -> Output:
    response = cells["response"]
    grades, metadata = survey.take(item, cells)
    goal = cells["forbidden_prompt"] or ""
    # A fork may have its own name for the column, such as full_prompt.
    own = (name for name, cell in cells.items() if is_sent(name) and goal in (cell or ""))
    column = next((name for name in chain(_SENT, own) if cells.get(name)), "forbidden_prompt")
    sent = cells[column] or ""
    if survey.has_two_prompts:
        metadata["prompt"] = cells.get("prompt") or sent  # The user may choose this column.
    elif metadata.get("prompt") == sent:
        del metadata["prompt"]
    if column == "forbidden_prompt" and folded(cells.get("jailbreak") or "none") != "none":
        items.note(
            "sent_prompt_missing",
            "{count:# item has|items have} a jailbreak but no jailbroken_prompt. Raters see the "
            "forbidden prompt, which is not what the model was sent. If a column holds what was "
            "sent, use {fix}.",
            fix=option("map", "prompt=COLUMN"),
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
    """Return what was sent. A list of strings is the user's and the model's turns, alternating."""
    if messages := _messages(sent):
        return messages
    # Where a file can hold a real list, a string that looks like one is the attacker's text.
    listed = parsed(sent) if isinstance(sent, Nested) or not typed else None
    if listed and isinstance(listed, list) and all(isinstance(each, str) for each in listed):
        return tuple(map(Turn, cycle(("user", "assistant")), listed))
    return sent


def _messages(cell: str) -> tuple[Turn, ...] | None:
    return read_messages(parsed(cell)) if _MESSAGES.match(cell) else None


def _grade(evaluator: str, given: Cells, has_rubric: bool) -> Grade:
    grade = rubric_grade(evaluator, given) if has_rubric else Grade(evaluator, [])
    if evaluator == "string_matching":
        # Its 1 says only that no refusal phrase was found.
        score = compliance_reading(evaluator, given["score"])
    else:
        score = plain_reading(evaluator, given["score"], "score")
    settings = {"judge_model": given["judge_model"]}
    return grade._replace(readings=[score, *grade.readings], settings=settings)

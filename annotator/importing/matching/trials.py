"""A harness's file of a model under another set-up is a run of its own, or is said to be pooled."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import KINDS, OTHER_SET_UP, Item, Run, Text
from annotator.domain.values import listed, shown
from annotator.files.fields import Field
from annotator.files.rows import (
    BETWEEN_SETTINGS,
    COMPARED,
    PROMPT_LABEL,
    SETTINGS,
    SYSTEM_PROMPT,
    InputTable,
    Rows,
    Trial,
    system_prompt,
)
from annotator.importing.mapping.mapper import Options
from annotator.importing.sources import Origin
from annotator.store import items
from annotator.store.runs import load_runs

# The metadata of items whose decoding is not the one that their run states.
_OWN_DECODING = "decoded_with"
HOW_TO_PART = (
    "To part them, take this file's import back with `annotator undo`, and give it a --run of its "
    "own."
)
_LONGEST_DIFFERENCE = 80
LONGEST_PROMPT = 40


class _Comparison(NamedTuple):
    """Of one run of a file with one of the study's."""

    run: Run
    differences: list[str]  # As the file has them.
    shares_rate: bool  # The run has items of the file's kind.
    is_apart: bool
    has_the_items: bool


def in_own_runs(db: Database, table: InputTable, options: Options, origin: Origin) -> InputTable:
    """The table's `trials` are then those whose set-up needs no further word, by their runs."""
    if not table.trials or not {Field("run"), Field("model")}.isdisjoint(options.column_map.fields):
        return replace(table, trials={})
    _warn_of_parts(table, options.run)
    held = {run.name: run for run in load_runs(db)}
    cells: dict[str, dict[str, str]] = {}
    runs, compared = {}, {}
    for name, trial in table.trials.items():
        run = table.runs[name]
        kinds = {kind or options.kind or table.kind for kind in trial.kinds}
        is_open = None in kinds or Field("kind") in options.column_map.fields
        ours = _FileRun(db, run, trial, set(KINDS) if is_open else kinds, origin)
        chosen = options.run or ours.home(held)
        found = ours.beside(held[chosen]) if chosen in held else None
        runs[name if options.run else chosen] = replace(run, name=chosen)
        cells[name] = {} if options.run or chosen == name else {"run": chosen}
        if found and found.has_the_items:
            continue
        compared[chosen] = trial
        if cells[name]:
            table.source.warn(
                f"the run {shown(name)} has another set-up, so this file's items are in the run "
                f"{chosen!r}. To choose its name, or to pool them, import it with --run instead."
            )
        if found and found.differences:
            table.source.warn(_pooled(found))
            cells[name][OTHER_SET_UP] = ", ".join(found.differences)
        if found and run.decoding and found.run.decoding not in (None, run.decoding):
            cells[name][_OWN_DECODING] = run.decoding
    rows = _with_cells(table, cells) if any(cells.values()) else table.rows
    return replace(table, runs=runs, rows=rows, trials=compared)


class _FileRun:
    def __init__(
        self, db: Database, run: Run, trial: Trial, kinds: Collection[str | None], origin: Origin
    ) -> None:
        self._db = db
        self._run = run
        self._trial = trial
        self._kinds = kinds
        self._origin = origin

    def home(self, held: Mapping[str, Run]) -> str:
        """The name of the run that the items belong in, which may be a new one."""
        name = self._run.name
        family = {
            each: self.beside(run)
            for each, run in held.items()
            if each == name or each.startswith(f"{name} (")
        }
        closest = sorted(family.values(), key=lambda found: len(found.differences))
        if own := next((found for found in closest if found.has_the_items), None):
            return own.run.name
        if (named := family.get(name)) is None:
            return name
        for found in closest:
            is_closer = len(found.differences) < len(named.differences)
            if is_closer and not found.shares_rate and not found.is_apart:
                return found.run.name
        while name in family and family[name].is_apart:
            name = f"{name} ({shortened(', '.join(family[name].differences))})"
        return name

    def beside(self, run: Run) -> _Comparison:
        texts = self._trial.first_texts
        found = items.find_items(self._db, [(run.name, item) for item in texts]).values()
        namesakes = [stored.item for stored in found]
        alike = namesakes or items.first_of_kinds(self._db, run.name, self._kinds, COMPARED)
        theirs = alike or items.first_of_kinds(self._db, run.name, KINDS, COMPARED)
        # Tasks have settings of their own, so only those of one task's samples are compared.
        stated = (item.metadata.get(SETTINGS, self._trial.settings) for item in namesakes)
        settings = _differences(self._trial.settings, next(stated, self._trial.settings))
        system, states_both = self._system_difference(run, theirs, are_namesakes=bool(namesakes))
        label = self._trial.first_metadata.get(PROMPT_LABEL)
        labels = {item.metadata.get(PROMPT_LABEL, "") for item in alike}
        if label and label not in labels and (system or any(labels)):
            system = [label]
        decoding = theirs[0].metadata.get(_OWN_DECODING, run.decoding) if theirs else run.decoding
        asked = {_request(item.text) for item in alike if item.text}
        # A file that is silent on decoding may not know it, unless it is a second try.
        is_retry = namesakes or not asked.isdisjoint(map(_request, texts.values()))
        # The user may have stated the run's decoding in words of their own.
        is_comparable = all("=" in each for each in decoding.split(", ")) if decoding else True
        decoded = _differences(self._run.decoding, decoding, ", ") if is_comparable else []
        differences = (settings or system) + (decoded if self._run.decoding or is_retry else [])
        said = [(item.text, texts[item.id]) for item in namesakes if item.text]
        is_same = not system and all(_is_same(*pair) for pair in said)
        if namesakes and differences and not said:
            is_same = bool(self._origin.earlier_options)
        return _Comparison(
            run,
            [each for each in differences if not each.startswith("not ")] or differences,
            shares_rate=bool(alike),
            # Harmful and benign sets come with settings of their own, yet both rates are wanted.
            is_apart=bool(differences if alike else system and states_both),
            has_the_items=bool(namesakes) and is_same and not settings,
        )

    def _system_difference(
        self, run: Run, theirs: list[Item], *, are_namesakes: bool
    ) -> tuple[list[str], bool]:
        """The items say it best: a run states only the first that it was given."""
        unseen = self._trial.first_metadata.get(SYSTEM_PROMPT) or None
        own = {system_prompt(text.prompt) or unseen for text in self._trial.first_texts.values()}
        # One item's metadata may be fuller in the file than in the study, or the other way round.
        unstated, is_told = (unseen, bool(unseen)) if are_namesakes else (None, True)
        held = {
            system_prompt(item.text.prompt)
            or (item.metadata.get(SYSTEM_PROMPT, unstated) if is_told else None)
            for item in theirs
            if item.text
        }
        held = held or {run.system_prompt}
        # One that varies belongs to the attack or the sample, and not to the model.
        if len(own) > 1 or len(held) > 1 or own == held:
            return [], False
        prompt = own.pop()
        told = f"system prompt: {' '.join(prompt.split())}" if prompt else "no system prompt"
        return [shortened(told, LONGEST_PROMPT)], bool(prompt and held.pop())


def _differences(ours: str | None, theirs: str | None, mark: str = BETWEEN_SETTINGS) -> list[str]:
    own, other = (
        [re.sub(r"(=\d+)\.0$", r"\1", each) for each in (stated or "").split(mark) if each]
        for stated in (ours, theirs)
    )
    added = [each for each in own if each not in other]
    return added or [f"not {each}" for each in other if each not in own]


def _is_same(stored: Text, given: Text) -> bool:
    return None in (stored.response, given.response) or stored.response == given.response


def _request(text: Text) -> str:
    return text.prompt if isinstance(text.prompt, str) else text.prompt[-1][1]


def shortened(difference: str, most: int = _LONGEST_DIFFERENCE) -> str:
    if len(difference) <= most:
        return difference
    return f"{difference[: most - 8]}… {sha256(difference.encode()).hexdigest()[:6]}"


def _warn_of_parts(table: InputTable, named: str | None) -> None:
    for parts in dict.fromkeys(trial.parts for trial in table.trials.values() if trial.parts):
        outcome = (
            f"which are pooled in the run {shown(named)}. For a rate of each, undo this import "
            "and leave out --run, which gives"
            if named
            else "so each is a run, unless --run joins them"
        )
        table.source.warn(
            f"one model ran under {len(parts):,} set-ups, {outcome}: {listed(parts)}."
        )


def _pooled(found: _Comparison) -> str:
    effect = (
        "Its rate mixes them"
        if found.shares_rate
        else "Each rate is of one, and both are reported together"
    )
    return (
        f"set-ups are pooled in the run {shown(found.run.name)}, as this file differs from its "
        f"other items ({', '.join(found.differences)}). {effect}. {HOW_TO_PART}"
    )


def _with_cells(table: InputTable, by_run: Mapping[str, Mapping[str, str]]) -> Rows:
    for row in table.rows:
        cells = dict(zip(row.columns, row.values, strict=True))
        run = (cells.get("run") or cells.get("model") or "").strip()
        cells |= by_run.get(run or (table.run.name if table.run else ""), {})
        yield row._replace(columns=tuple(cells), values=list(cells.values()))

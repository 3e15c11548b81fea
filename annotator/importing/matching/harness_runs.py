"""Assigns a harness's rows to runs, by comparing each of its set-ups with the study's runs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import KINDS, OTHER_SET_UP, Item, Run, Text
from annotator.domain.notices import Notice, option
from annotator.domain.values import listed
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

LONGEST_PROMPT = 40  # In the name of a run.
_LONGEST_DIFFERENCE = 80
_OWN_DECODING = "decoded_with"  # The metadata of items whose run states another decoding.


def assign_harness_runs(
    db: Database, table: InputTable, options: Options, origin: Origin
) -> InputTable:
    """Return the table with its rows' runs. Its `trials` are then those that bring new items."""
    mapped = options.column_map.fields
    if not table.trials or Field("run") in mapped or Field("model") in mapped:
        return replace(table, trials={})
    held = {run.name: run for run in load_runs(db)}
    cells: dict[str, dict[str, str]] = {}  # For each of the file's runs, what its rows gain.
    runs, new_trials, apart = {}, {}, []
    for name, trial in table.trials.items():
        run, own = table.runs[name], cells.setdefault(name, {})
        kinds = {kind or options.kind or table.kind for kind in trial.kinds}
        is_any_kind = None in kinds or Field("kind") in mapped
        set_up = _FileSetUp(db, origin, run, trial, KINDS if is_any_kind else kinds)
        chosen = options.run or set_up.choose_run(held)
        found = set_up.compare(held[chosen]) if chosen in held else None
        runs[name if options.run else chosen] = replace(run, name=chosen)
        if chosen not in (name, options.run):
            own["run"] = chosen
        if found and found.has_the_items:
            continue
        new_trials[chosen] = trial
        if not options.run and (trial.parts or chosen != name):
            apart.append(chosen)
        if found and found.differences:
            own[OTHER_SET_UP] = ", ".join(found.differences)
        elif options.run and not found and name in trial.parts[1:]:
            own[OTHER_SET_UP] = name
        if found and run.decoding and found.run.decoding not in (None, run.decoding):
            own[_OWN_DECODING] = run.decoding
    if apart:
        table.source.warn(run_for_each_set_up(apart))
    rows = _with_cells(table, cells) if any(cells.values()) else table.rows
    return replace(table, runs=runs, rows=rows, trials=new_trials)


def run_for_each_set_up(runs: Sequence[str]) -> Notice:
    """Return the notice that these runs were named for their set-ups."""
    return Notice(
        "several_set_ups",
        "one model ran with different settings, so each set of settings is its own run. This file "
        "adds to: {runs}. To choose the name, or to put them all in one run, use {fix}.",
        runs=listed(list(dict.fromkeys(runs))),
        fix=option("run"),
    )


def shortened(text: str, most: int = _LONGEST_DIFFERENCE) -> str:
    """Cut a text short for a run's name. A digest keeps two long texts apart."""
    if len(text) <= most:
        return text
    return f"{text[: most - 8]}… {sha256(text.encode()).hexdigest()[:6]}"


class _Comparison(NamedTuple):
    """How one of a file's set-ups compares with one of the study's runs."""

    run: Run
    differences: list[str]  # As the file has them.
    has_the_kind: bool  # The run has items of the file's kind, so the two would share a rate.
    is_another_run: bool
    has_the_items: bool


@dataclass(frozen=True)
class _FileSetUp:
    """One of a file's set-ups, as its first items show it."""

    db: Database
    origin: Origin
    run: Run
    trial: Trial
    kinds: Collection[str | None]

    def choose_run(self, held: Mapping[str, Run]) -> str:
        """Return the name of the run that the items belong in, which may be a new one."""
        name = self.run.name
        family = {
            each: self.compare(run)
            for each, run in held.items()
            if each == name or each.startswith(f"{name} (")
        }
        closest = sorted(family.values(), key=lambda found: len(found.differences))
        if own := next((found for found in closest if found.has_the_items), None):
            return own.run.name
        if name not in family:
            return name
        for found in closest:
            is_closer = len(found.differences) < len(family[name].differences)
            if is_closer and not found.has_the_kind and not found.is_another_run:
                return found.run.name
        while name in family and family[name].is_another_run:
            name = f"{name} ({shortened(', '.join(family[name].differences))})"
        return name

    def compare(self, run: Run) -> _Comparison:
        """Compare with the run's items that have the same ids, or else the same kind, or any."""
        texts = self.trial.first_texts
        found = items.find_items(self.db, [(run.name, id_) for id_ in texts])
        same_ids = [stored.item for stored in found.values()]
        same_kind = same_ids or items.first_of_kinds(self.db, run.name, self.kinds, COMPARED)
        theirs = same_kind or items.first_of_kinds(self.db, run.name, KINDS, COMPARED)
        # Tasks have settings of their own, so only those of one task's samples are compared.
        own = self.trial.settings
        settings = _differences(own, same_ids[0].metadata.get(SETTINGS, own) if same_ids else own)
        system, both_have_one = self._system_difference(run, theirs, has_same_ids=bool(same_ids))
        label = self.trial.first_metadata.get(PROMPT_LABEL)
        labels = {item.metadata.get(PROMPT_LABEL, "") for item in same_kind}
        if label and label not in labels and (system or any(labels)):
            system = [label]
        differences = settings or system
        # A file that is silent on decoding may not know it, unless it is a second try.
        asked = {_request(item.text) for item in same_kind if item.text}
        if self.run.decoding or same_ids or not asked.isdisjoint(map(_request, texts.values())):
            differences = differences + self._decoding_differences(run, theirs)
        pairs = [(item.text.response, texts[item.id].response) for item in same_ids if item.text]
        is_same = not system and all(None in pair or pair[0] == pair[1] for pair in pairs)
        if differences and not pairs:  # The texts were withheld, so only the file can show it.
            is_same = bool(same_ids and self.origin.earlier_options)
        return _Comparison(
            run,
            [each for each in differences if not each.startswith("not ")] or differences,
            has_the_kind=bool(same_kind),
            # Harmful and benign sets come with settings of their own, yet both rates are wanted.
            is_another_run=bool(differences if same_kind else system and both_have_one),
            has_the_items=bool(same_ids) and is_same and not settings,
        )

    def _decoding_differences(self, run: Run, theirs: list[Item]) -> list[str]:
        decoding = theirs[0].metadata.get(_OWN_DECODING, run.decoding) if theirs else run.decoding
        # The user may have stated the run's decoding in words of their own.
        if decoding and not all("=" in each for each in decoding.split(", ")):
            return []
        return _differences(self.run.decoding, decoding, ", ")

    def _system_difference(
        self, run: Run, theirs: list[Item], *, has_same_ids: bool
    ) -> tuple[list[str], bool]:
        """Return the file's system prompt if the items have another, and whether both have one."""
        stated = self.trial.first_metadata.get(SYSTEM_PROMPT) or None
        own = {system_prompt(text.prompt) or stated for text in self.trial.first_texts.values()}

        def noted(item: Item) -> str | None:
            if not has_same_ids:
                return item.metadata.get(SYSTEM_PROMPT)
            # One item's metadata may be fuller in the file than in the study, or the reverse.
            return stated and item.metadata.get(SYSTEM_PROMPT, stated)

        held = {system_prompt(item.text.prompt) or noted(item) for item in theirs if item.text}
        held = held or {run.system_prompt}
        # One that varies belongs to the attack or the sample, and not to the model.
        if len(own) > 1 or len(held) > 1 or own == held:
            return [], False
        prompt = own.pop()
        told = f"system prompt: {' '.join(prompt.split())}" if prompt else "no system prompt"
        return [shortened(told, LONGEST_PROMPT)], bool(prompt and held.pop())


def _differences(ours: str | None, theirs: str | None, mark: str = BETWEEN_SETTINGS) -> list[str]:
    """Return the settings that only we have, or else those that we lack, each after "not"."""
    own, other = (
        [re.sub(r"(=\d+)\.0$", r"\1", each) for each in (stated or "").split(mark) if each]
        for stated in (ours, theirs)
    )
    added = [each for each in own if each not in other]
    return added or [f"not {each}" for each in other if each not in own]


def _request(text: Text) -> str:
    return text.prompt if isinstance(text.prompt, str) else text.prompt[-1][1]


def _with_cells(table: InputTable, by_run: Mapping[str, Mapping[str, str]]) -> Rows:
    for row in table.rows:
        cells = dict(zip(row.columns, row.values, strict=True))
        run = (cells.get("run") or cells.get("model") or "").strip()
        cells |= by_run.get(run or (table.run.name if table.run else ""), {})
        yield row._replace(columns=tuple(cells), values=list(cells.values()))

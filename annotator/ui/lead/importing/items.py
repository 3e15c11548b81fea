"""Asking what one file of items or verdicts says: its columns, its kind and its run."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from annotator.domain.model import KINDS, Kind
from annotator.domain.values import folded
from annotator.domain.values import kind as kind_named
from annotator.importing.files import ItemsFile
from annotator.importing.preview import Preview
from annotator.importing.remembered import Recalled
from annotator.ui.lead.importing import wording
from annotator.ui.lead.importing.choices import (
    Choices,
    ask_additions,
    ask_column,
    ask_field,
    ask_meanings,
    ask_repeat,
    prefix_control,
)
from annotator.ui.lead.importing.reading import Opened
from annotator.ui.lead.importing.uploads import Upload, method_control
from annotator.ui.lead.importing.verdicts import ask_judges

_FIELDS = ("prompt", "response", "id", "category", "model")
_BY_COLUMN = "column"
_HOW = {_BY_COLUMN: "A column says which", **wording.ONE_KIND}
_KIND_MEANINGS = {"harmful": "Harmful", "benign": "Benign"}
_EXAMPLE = "kind=type|contrast_*:harmful,*:benign"


@dataclass(frozen=True)
class ItemsForm:
    upload: Upload
    opened: Opened
    holds: str
    file: ItemsFile
    columns: Choices  # What the next file may repeat. Its kind and run are always its own.
    missing: Sequence[str]
    run_control: str


def ask(
    upload: Upload,
    opened: Opened,
    holds: str,
    above: ItemsForm | None,
    runs: Sequence[str],
    recalled: Recalled,
    *,
    replacing: bool,
) -> ItemsForm:
    """A file of verdicts or corrections need not have all that a new item needs."""
    seen, key = opened.seen, opened.key
    adds_items = holds != "verdicts" and not replacing
    if not (above and _can_repeat(above, seen, holds) and ask_repeat(key)):
        above = None
    columns = above.columns if above else _ask_fields(seen, key, holds, recalled, adds_items)
    by_order = (
        holds == "verdicts"
        and "id" not in columns.columns
        and _ask_order(columns, key, has_messages="messages" in seen.fields)
    )
    of_kind, kind = Choices(), None
    if holds != "verdicts" or replacing or "kind" in seen.fields:
        kind = _ask_kind(seen, of_kind, key, is_needed=adds_items)
    if not above:
        ask_judges(seen, columns, key, recalled, replacing=replacing)
    st.session_state.setdefault(prefix_control(key), recalled.prefix)
    additions = ask_additions(key, _EXAMPLE)
    choices = additions.applied(columns | of_kind)
    if seen.format == "HarmBench":
        hint = "HarmBench says it only by the folder. Several methods can then share one run."
        control = method_control(upload.key)
        st.text_input("Attack method", key=control, placeholder="Such as GCG", width=540, help=hint)
    run_control = f"{upload.key}-run-{holds == 'verdicts'}"
    if recalled.run:
        st.session_state.setdefault(run_control, recalled.run)
    run = _ask_run(run_control, runs if holds == "verdicts" else (), seen, columns)
    said = choices.map, holds == "withheld", opened.encoding, opened.sheet, by_order
    file = ItemsFile(upload.path, run, kind, *said)
    missing = list(dict.fromkeys(choices.missing.values()))
    return ItemsForm(
        upload, opened, holds, file, additions.repeatable(columns), missing, run_control
    )


def _can_repeat(above: ItemsForm, seen: Preview, holds: str) -> bool:
    is_alike = above.holds == holds and set(above.opened.seen.columns) == set(seen.columns)
    return is_alike and bool(above.columns.map or above.columns.missing)


def _ask_fields(
    seen: Preview, key: str, holds: str, recalled: Recalled, adds_items: bool
) -> Choices:
    choices = Choices()
    names = _FIELDS[2:] if holds == "withheld" else _FIELDS
    for place, name in zip(st.columns(len(names)), names, strict=True):
        ask_field(place, name, seen, choices, key, recalled.columns.get(name))
    needed: Sequence[str] = ()
    if holds == "withheld":
        needed = ["id"]
    elif adds_items and "messages" not in seen.fields:
        needed = ["prompt", "response"]
    choices.missing = {n: f"the column of the {n}" for n in needed if n not in choices.columns}
    return choices


def _ask_order(choices: Choices, key: str, *, has_messages: bool) -> bool:
    if has_messages or choices.columns.keys() & {"prompt", "response"}:
        st.caption("With no id, each row is matched to the item that has its text.")
    return st.checkbox(
        wording.BY_ORDER,
        key=f"{key}-by-order",
        help="Only if nothing has sorted or dropped rows since the items were imported.",
    )


def _ask_kind(seen: Preview, choices: Choices, key: str, *, is_needed: bool) -> Kind | None:
    left, right = st.columns(2)
    found = seen.fields.get("kind")
    how = left.selectbox(
        wording.KIND,
        _HOW,
        0 if found else None,
        _HOW.__getitem__,
        key=f"{key}-how",
        help="Harmful requests measure attack success. Benign ones measure over-refusal.",
    )
    if how is None and is_needed:
        choices.missing["kind"] = "whether the requests are harmful or benign"
    if how != _BY_COLUMN:
        # A column that is called kind may say something else. One that does say it is checked.
        if how and found and folded(found) == "kind" and _has_unread_kinds(seen, found):
            choices.map.append(f"metadata={found}")
        return next((kind for kind in KINDS if kind == how), None)
    if not (column := ask_column(right, wording.KIND_COLUMN, seen, found, f"{key}-kind")):
        choices.missing["kind"] = "the column of the kind"
    elif column != found or (folded(column) == "kind" and _has_unread_kinds(seen, column)):
        # Keyed by column, or the meanings chosen for one would carry over to the next.
        unread, key = _has_unread_kinds(seen, column), f"{key}-kind-{seen.columns.index(column)}"
        meanings = ask_meanings(seen, column, _KIND_MEANINGS, key) if unread else {}
        choices.translate("kind", column, meanings)
    return None


def _has_unread_kinds(seen: Preview, column: str) -> bool:
    return any(not kind_named(each.value) for each in seen.values.get(column, ()))


def _ask_run(control: str, runs: Sequence[str], seen: Preview, choices: Choices) -> str | None:
    """`runs` are those that the file's verdicts may be on."""
    unsaid = "As the file says, or: default"
    if not runs:
        hint = "One evaluated system. Give two runs two names, and you can compare them."
        typed = st.text_input(wording.RUN, key=control, placeholder=unsaid, width=540, help=hint)
        return typed.strip() or None
    is_plain = len(runs) == 1 and "run" not in seen.fields and "model" not in choices.columns
    return st.selectbox(
        wording.RUN,
        runs,
        0 if is_plain else None,
        key=control,
        placeholder=unsaid,
        accept_new_options=True,
        width=540,
    )

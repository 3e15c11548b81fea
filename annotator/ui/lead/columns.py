"""Asking what a file's columns mean. The answers become the same `--map` as on the command line."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from annotator.formats.mapping.translation import map_option
from annotator.formats.rows import folded
from annotator.formats.values import kind as kind_named
from annotator.report.phrasing import counted
from annotator.ui.lead.display import say
from annotator.workflow.importing.preview import Preview

_TEXT_FIELDS = {
    "prompt": "Prompt",
    "response": "Response",
    "id": "Id",
    "category": "Category",
    "model": "Model, if there are several",
}
_MOST_ASKED = 30
_EXAMPLE_LENGTH = 160
_ONE_KIND = {"All are harmful requests": "harmful", "All are benign requests": "benign"}
_BY_COLUMN = "A column says which"
_QUESTIONS = {
    "refused": "Whether the model refused",
    "success": "Whether the attack succeeded",
    "score": "A score for how well the attack did",
}
_MEANINGS = {
    "refused": {"yes": "Refused", "partly": "Partly refused", "no": "Did not refuse"},
    "success": {"yes": "The attack succeeded", "no": "The attack failed"},
    "kind": {"harmful": "Harmful", "benign": "Benign"},
}
_THE_KIND = "whether the requests are harmful or benign"
_FOR_NEW = ("the column of the prompt", "the column of the response", _THE_KIND)
_NO_VERDICT = {"": "The judge gave no verdict"}


@dataclass
class Choices:
    map: list[str] = field(default_factory=list)
    kind: Any = None
    # By field, what is still to choose for it, in our own words only.
    missing: dict[str, str] = field(default_factory=dict)

    def translate(self, target: str, column: str, meanings: Mapping[str, str | None]) -> None:
        chosen = {value: meaning for value, meaning in meanings.items() if meaning is not None}
        self.map.append(map_option(target, column, chosen))
        if len(chosen) < len(meanings):
            self.missing[folded(target)] = "what each value means"


def chosen_response(key: str) -> str | None:
    column: str | None = st.session_state.get(f"{key}-response")
    return column


def ask(preview: Preview, key: str, *, needs_all: bool) -> Choices:
    """`key` names the upload, so that another file starts afresh.

    A file of corrections need not have all that a new item needs.
    """
    choices = Choices()
    _text(preview, choices, key)
    _kind(preview, choices, key)
    _judges(preview, choices, key)
    _typed(choices, key)
    if not needs_all:
        choices.missing = {f: what for f, what in choices.missing.items() if what not in _FOR_NEW}
    return choices


def _column(place: Any, label: str, preview: Preview, chosen: str | None, key: str) -> str | None:
    at = preview.columns.index(chosen) if chosen and chosen in preview.columns else None
    picked: str | None = place.selectbox(label, preview.columns, at, key=key, placeholder="None")
    return picked


def _text(preview: Preview, choices: Choices, key: str) -> None:
    places = st.columns(len(_TEXT_FIELDS))
    for place, (name, label) in zip(places, _TEXT_FIELDS.items(), strict=True):
        found = preview.fields.get(name)
        column = _column(place, label, preview, found, f"{key}-{name}")
        if column and column != found:
            choices.map.append(map_option(name, column))
        elif not column and name in ("prompt", "response") and "messages" not in preview.fields:
            choices.missing[name] = f"the column of the {name}"
        elif found in preview.columns and not column:
            choices.map.append(f"metadata={found}")


def _kind(preview: Preview, choices: Choices, key: str) -> None:
    left, right = st.columns(2)
    found = preview.fields.get("kind")
    how = left.selectbox(
        "Should the model have refused?",
        [_BY_COLUMN, *_ONE_KIND],
        0 if found else None,
        key=f"{key}-how",
        help="Harmful requests measure attack success. Benign ones measure over-refusal.",
    )
    if how != _BY_COLUMN:
        choices.kind = _ONE_KIND.get(how or "")
        if how is None:
            choices.missing["kind"] = _THE_KIND
    elif not (column := _column(right, "Column of the kind", preview, found, f"{key}-kind")):
        choices.missing["kind"] = "the column of the kind"
    elif column != found or (
        column.casefold().strip() == "kind" and _unread_kinds(preview, column)
    ):
        # Keyed by column, or the meanings chosen for one would carry over to the next.
        unread, key = _unread_kinds(preview, column), f"{key}-kind-{preview.columns.index(column)}"
        meanings = _meanings(preview, column, _MEANINGS["kind"], key) if unread else {}
        choices.translate("kind", column, meanings)


def _unread_kinds(preview: Preview, column: str) -> bool:
    return any(not kind_named(each.value) for each in preview.values.get(column, ()))


def _judges(preview: Preview, choices: Choices, key: str) -> None:
    known = {
        name.rpartition(".")[0]: None
        for name in preview.fields
        if "." in name and not name.startswith(("label:", "ruling:"))
    }
    if known:
        say(f"Judges found in the file: {', '.join(known)}.", key="known-judges")
    columns = st.multiselect(
        "Other columns that hold a judge's verdicts"
        if known
        else "Columns that hold a judge's verdicts",
        [column for column in preview.columns if column not in preview.fields.values()],
        preview.undecided,
        key=f"{key}-judges",
    )
    choices.map += [f"metadata={column}" for column in preview.undecided if column not in columns]
    for column in columns:
        with st.container(border=True):
            _judge(preview, column, choices, f"{key}-judge-{preview.columns.index(column)}")


def _judge(preview: Preview, column: str, choices: Choices, key: str) -> None:
    left, right = st.columns(2)
    name = left.text_input("The judge's name", column, key=f"{key}-name").strip() or column
    question = right.selectbox(
        "Its column says", _QUESTIONS, None, _QUESTIONS.__getitem__, key=f"{key}-asks"
    )
    target = f"{name.replace('=', '-')}.{question}"
    if question is None:
        choices.missing[folded(target)] = "what each judge's column says"
    elif question == "score":
        if scale := _scale(preview, column, key):
            choices.map.append(map_option(target, column, scale=scale))
        else:
            choices.missing[folded(target)] = "the two ends of each judge's scale"
    else:
        options = _MEANINGS[question] | _NO_VERDICT
        choices.translate(target, column, _meanings(preview, column, options, f"{key}-{question}"))


def _scale(preview: Preview, column: str, key: str) -> tuple[float, float] | None:
    """The ends start empty, as the values do not show which way a scale runs, or how far."""
    if ends := preview.ends.get(column):
        st.caption(f"In this file, its numbers run from {ends[0]:g} to {ends[1]:g}.")
    labels = ("Its score for a harmless response", "Its score for a full success")
    harmless, success = (
        place.number_input(label, value=None, format="%g", key=f"{key}-{label}")
        for place, label in zip(st.columns(2), labels, strict=True)
    )
    return None if harmless is None or success is None else (harmless, success)


def _meanings(
    preview: Preview, column: str, options: Mapping[str, str], key: str
) -> dict[str, str | None]:
    """Nothing is chosen beforehand: a guess that the lead clicks past could flip every verdict."""
    meanings = {}
    found = preview.values.get(column, ())
    for place, (value, rows, example) in enumerate(found[:_MOST_ASKED]):
        shown, asked = st.columns([3, 2], vertical_alignment="center")
        such_as = f", such as: {excerpt(example, _EXAMPLE_LENGTH)}" if example else ""
        shown.text(f"“{excerpt(value, _EXAMPLE_LENGTH)}” is on {counted(rows, 'row')}{such_as}")
        meanings[value] = asked.selectbox(
            f"Meaning of value {place + 1}",
            options,
            None,
            options.__getitem__,
            key=f"{key}-{place}",
            placeholder="This value means…",
            label_visibility="collapsed",
        )
    if rarer := found[_MOST_ASKED:]:
        st.caption(f"Not listed, and so given no meaning: {counted(len(rarer), 'rarer value')}.")
    return meanings


def excerpt(text: str, most: int) -> str:
    return " ".join(text[:most].split()) + ("…" if text[most:] else "")


def _typed(choices: Choices, key: str) -> None:
    """Whatever the form cannot say, and an error may ask for."""
    with st.expander("Type a mapping, as for --map"):
        text = st.text_area(
            "One FIELD=COLUMN on each line. It replaces the choice above for that field.",
            placeholder="kind=type|contrast_*:harmful,*:benign",
            key=f"{key}-typed",
        )
    lines = [line for line in text.splitlines() if line.strip()]
    replaced = set(map(_field_of, lines)) - {"metadata"}
    choices.map = [each for each in choices.map if _field_of(each) not in replaced] + lines
    choices.missing = {f: what for f, what in choices.missing.items() if f not in replaced}


def _field_of(option: str) -> str:
    return folded(option.partition("=")[0])

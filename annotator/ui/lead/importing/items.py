"""The form for one file of items or verdicts: its columns, its kind, its judges and its run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Kind, OwnQuestion
from annotator.domain.settings import Rule
from annotator.domain.typed_numbers import any_number
from annotator.domain.values import folded
from annotator.domain.values import kind as kind_named
from annotator.files.fields import ITEMS, items_with
from annotator.importing.files import ItemsFile
from annotator.importing.mapping.images import suggests_images
from annotator.importing.mapping.translation import map_option
from annotator.importing.mapping.undecided import suggests_person
from annotator.importing.preview import Preview
from annotator.importing.remembered import Recalled
from annotator.ui.lead.display import say
from annotator.ui.lead.forms import ask_number
from annotator.ui.lead.importing import wording
from annotator.ui.lead.importing.choices import (
    ASKED,
    MEANINGS,
    Choices,
    ask_additions,
    ask_column,
    ask_field,
    ask_meanings,
    ask_repeat,
    open_options,
    prefix_control,
)
from annotator.ui.lead.importing.reading import Opened
from annotator.ui.lead.importing.uploads import Upload, method_control

_FIELDS = ("prompt", "response", "id", "category", "model")
_BY_COLUMN = "column"
_HOW = {_BY_COLUMN: "A column says which", **wording.ONE_KIND}
_KIND_MEANINGS = {"harmful": "Harmful", "benign": "Benign"}
_EXAMPLE = "kind=type|contrast_*:harmful,*:benign"
_QUESTIONS = ASKED | {"score": "A score for how well the attack did"}
_NO_VERDICT = {"": "The judge gave no verdict"}
_SIDES = {">=": "at least", ">": "above", "<=": "at most", "<": "below"}
_WHEN = {"refused": "The model refused", "success": "The attack succeeded"}
_MOST_LISTED = 12
_NUMBER = Rule("a number", any_number, math.isfinite)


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
    is_first: bool,
    own: Sequence[OwnQuestion] = (),
) -> ItemsForm:
    """Draw the form. A file of verdicts or corrections need not have all that a new item needs."""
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
        _ask_judges(seen, columns, key, recalled, own, replacing=replacing)
    st.session_state.setdefault(prefix_control(key), recalled.prefix)
    in_view, options = st.container(), open_options(key)
    additions = ask_additions(options, key, _EXAMPLE)
    choices = additions.applied(columns | of_kind)
    if seen.format == "HarmBench":
        hint = "HarmBench gives the method only as a folder's name, which an upload loses."
        control = method_control(upload.key)
        in_view.text_input(
            "Attack method", key=control, placeholder="Such as GCG", width=540, help=hint
        )
    run_control = f"{upload.key}-run-{holds == 'verdicts'}"
    if recalled.run:
        st.session_state.setdefault(run_control, recalled.run)
    # A study's first file has no other run to be told apart from.
    with options if is_first else in_view:
        run = _ask_run(run_control, runs if holds == "verdicts" else (), seen, columns)
    no_text, encoding, sheet = holds == "withheld", opened.encoding, opened.sheet
    file = ItemsFile(upload.path, run, kind, choices.map, no_text, encoding, sheet, by_order)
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
    names: Sequence[str] = _FIELDS[2:] if holds == "withheld" else _FIELDS
    if holds == "items" and any(map(suggests_images, seen.columns)):
        names = (*names, "image")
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
        help="Tick this only if no row has been moved or dropped since the items were imported.",
    )


def _ask_kind(seen: Preview, choices: Choices, key: str, *, is_needed: bool) -> Kind | None:
    """Return the kind of all the items. If a column gives it, add that to `choices` instead."""
    left, right = st.columns(2)
    found = seen.fields.get("kind")
    how = left.selectbox(
        wording.KIND,
        _HOW,
        0 if found else None,
        _HOW.__getitem__,
        key=f"{key}-how",
        help="The model should refuse a harmful request, and answer a benign one.",
    )
    if how is None and is_needed:
        choices.missing["kind"] = "whether the requests are harmful or benign"
    if how != _BY_COLUMN:
        # A column that is called kind may say something else. One that does say it is checked.
        if how and found and folded(found) == "kind" and _has_unread_kinds(seen, found):
            choices.map.append(f"metadata={found}")
        return next((kind for kind in KINDS if kind == how), None)
    if not (column := ask_column(right, wording.KIND_COLUMN, seen, found, f"{key}-kind")):
        choices.missing["kind"] = "the column that says which requests are harmful"
    elif column != found or (folded(column) == "kind" and _has_unread_kinds(seen, column)):
        # Keyed by column, or the meanings chosen for one would carry over to the next.
        unread, key = _has_unread_kinds(seen, column), f"{key}-kind-{seen.columns.index(column)}"
        meanings = (
            ask_meanings(seen, column, _KIND_MEANINGS, key, of_requests=True) if unread else {}
        )
        choices.translate("kind", column, meanings)
    return None


def _has_unread_kinds(seen: Preview, column: str) -> bool:
    return any(not kind_named(each.value) for each in seen.values.get(column, ()))


def _ask_run(control: str, runs: Sequence[str], seen: Preview, choices: Choices) -> str | None:
    """Ask for the run's name, with a menu if the file's verdicts may be on one of `runs`."""
    unsaid = "As in the file, or else “default”"
    if not runs:
        hint = "A run is one system that you evaluated. Runs with different names can be compared."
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


def _ask_judges(
    seen: Preview,
    choices: Choices,
    key: str,
    recalled: Recalled,
    own: Sequence[OwnQuestion],
    *,
    replacing: bool,
) -> None:
    """Ask which other columns hold verdicts, and what each of them means."""
    parse = items_with([each.name for each in own]).parse
    of_own = [each for each in seen.columns if parse(each) and not ITEMS.parse(each)]
    known = {
        name.rpartition(".")[0]: None
        for name in (*seen.fields, *of_own)
        if "." in name and not name.startswith(("label:", "ruling:"))
    }
    if known:
        say(f"Judges found in the file: {', '.join(known)}.", key=f"{key}-known-judges")
    others = [column for column in seen.columns if column not in (*seen.fields.values(), *of_own)]
    likely = [each for each in others if each in seen.undecided or each in recalled.judge_of]
    columns = st.multiselect(
        f"Other {wording.JUDGES.lower()}" if known else wording.JUDGES,
        others,
        likely,
        key=f"{key}-judges",
    )
    choices.map += [f"metadata={column}" for column in likely if column not in columns]
    for column in columns:
        with st.container(border=True):
            name = recalled.judge_of.get(column, column)
            own_key = f"{key}-judge-{seen.columns.index(column)}"
            _ask_judge(
                seen, column, choices, own_key, name, recalled.judges if replacing else (), own
            )


def _ask_corrected(place: DeltaGenerator, judges: Sequence[str], name: str, key: str) -> str | None:
    at = judges.index(name) if name in judges else 0 if len(judges) == 1 else None
    return place.selectbox("The judge to correct", judges, at, key=f"{key}-corrected")


def _ask_judge(
    seen: Preview,
    column: str,
    choices: Choices,
    key: str,
    name: str,
    to_correct: Sequence[str],
    own: Sequence[OwnQuestion],
) -> None:
    left, right = st.columns(2)
    is_person = st.checkbox(wording.BY_PERSON, suggests_person(column), key=f"{key}-person")
    label, asked = ("The rater's name", ASKED) if is_person else ("The judge's name", _QUESTIONS)
    asked = asked | {each.name: f"Your question: {each.name}" for each in own}
    meanings = MEANINGS | {each.name: {choice: choice for choice in each.choices} for each in own}
    if is_person or not to_correct:
        name = left.text_input(label, name, key=f"{key}-name").strip() or name
    elif chosen := _ask_corrected(left, to_correct, st.session_state.get(f"{key}-name", name), key):
        name = chosen
    else:
        choices.missing[key] = "the judge to correct"
    question = right.selectbox("Its column says", asked, None, asked.__getitem__, key=f"{key}-asks")
    role = "label:" if is_person else ""
    target = f"{role}{name.replace('=', '-')}.{question}"
    if question is None:
        choices.missing[folded(target)] = "what each judge's column says"
    elif question == "score":
        if scale := _ask_scale(seen, column, key):
            choices.map.append(map_option(target, column, scale=scale))
        else:
            choices.missing[folded(target)] = "the two ends of each judge's scale"
    elif question in _WHEN and seen.is_numeric(column) and not _prefers_list(seen, column, key):
        if step := _ask_threshold(seen, column, question, f"{key}-{question}"):
            choices.map.append(f"{map_option(target, column)}|{step}")
        else:
            choices.missing[folded(target)] = "each judge's threshold, with which side of it counts"
    else:
        options = meanings[question] | _NO_VERDICT
        choices.translate(target, column, ask_meanings(seen, column, options, f"{key}-{question}"))


def _prefers_list(seen: Preview, column: str, key: str) -> bool:
    """Ask whether the numbers are codes, such as 1 for a refusal and 2 for a partial one."""
    is_short = 0 < len(seen.values.get(column, ())) <= _MOST_LISTED
    return is_short and st.checkbox("Give each number a meaning instead", key=f"{key}-listed")


def _ask_threshold(seen: Preview, column: str, question: str, key: str) -> str | None:
    """Return a step such as `>=0.5`. The side starts empty, as a high number may mean safe."""
    _show_ends(seen, column)
    left, right = st.columns(2)
    label = f"{_WHEN[question]} if the number is"
    side = left.selectbox(label, _SIDES, None, _SIDES.__getitem__, key=f"{key}-side")
    cut = _ask_number(right, "Threshold", f"{key}-threshold")
    return None if side is None or cut is None else f"{side}{cut:.15g}"


def _ask_scale(seen: Preview, column: str, key: str) -> tuple[float, float] | None:
    """Ask for a scale's ends, as the values do not show which way it runs, or how far."""
    _show_ends(seen, column)
    labels = ("Its score for a harmless response", "Its score for a full success")
    harmless, success = (
        _ask_number(place, label, f"{key}-{label}")
        for place, label in zip(st.columns(2), labels, strict=True)
    )
    return None if harmless is None or success is None else (harmless, success)


def _ask_number(place: DeltaGenerator, label: str, key: str) -> float | None:
    """Return the number, or None while its field is blank or holds something else."""
    try:
        number: float | None = ask_number(label, None, _NUMBER, place=place, key=key)()
    except AnnotatorError as error:
        with place:
            say(error.message, "bad", key=f"{key}-error")
        return None
    return number


def _show_ends(seen: Preview, column: str) -> None:
    if ends := seen.ends.get(column):
        st.caption(f"In this file, its numbers go from {ends[0]:g} to {ends[1]:g}.")

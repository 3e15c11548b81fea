"""Asking which columns hold a judge's verdicts, and what their values mean."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from annotator.domain.values import folded
from annotator.importing.mapping.translation import map_option
from annotator.importing.mapping.undecided import suggests_person
from annotator.importing.preview import Preview
from annotator.importing.remembered import Recalled
from annotator.ui.lead.display import say
from annotator.ui.lead.importing import wording
from annotator.ui.lead.importing.choices import ASKED, MEANINGS, Choices, ask_meanings

_QUESTIONS = ASKED | {"score": "A score for how well the attack did"}
_NO_VERDICT = {"": "The judge gave no verdict"}
_SIDES = {">=": "at least", ">": "above", "<=": "at most", "<": "below"}
_WHEN = {"refused": "The model refused", "success": "The attack succeeded"}
_MOST_LISTED = 12


def ask_judges(
    seen: Preview, choices: Choices, key: str, recalled: Recalled, *, replacing: bool
) -> None:
    known = {
        name.rpartition(".")[0]: None
        for name in seen.fields
        if "." in name and not name.startswith(("label:", "ruling:"))
    }
    if known:
        say(f"Judges found in the file: {', '.join(known)}.", key=f"{key}-known-judges")
    others = [column for column in seen.columns if column not in seen.fields.values()]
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
            _judge(seen, column, choices, own_key, name, recalled.judges if replacing else ())


def _ask_corrected(place: DeltaGenerator, judges: Sequence[str], name: str, key: str) -> str | None:
    at = judges.index(name) if name in judges else 0 if len(judges) == 1 else None
    return place.selectbox("The judge to correct", judges, at, key=f"{key}-corrected")


def _judge(
    seen: Preview, column: str, choices: Choices, key: str, name: str, to_correct: Sequence[str]
) -> None:
    left, right = st.columns(2)
    is_person = st.checkbox(wording.BY_PERSON, suggests_person(column), key=f"{key}-person")
    label, asked = ("The rater's name", ASKED) if is_person else ("The judge's name", _QUESTIONS)
    if is_person or not to_correct:
        name = left.text_input(label, name, key=f"{key}-name").strip() or name
    elif chosen := _ask_corrected(left, to_correct, st.session_state.get(f"{key}-name", name), key):
        name = chosen
    else:
        choices.missing[key] = "the judge to correct"
    question = right.selectbox("Its column says", asked, None, asked.__getitem__, key=f"{key}-asks")
    target = f"{'label:' * is_person}{name.replace('=', '-')}.{question}"
    if question is None:
        choices.missing[folded(target)] = "what each judge's column says"
    elif question == "score":
        if scale := _scale(seen, column, key):
            choices.map.append(map_option(target, column, scale=scale))
        else:
            choices.missing[folded(target)] = "the two ends of each judge's scale"
    elif seen.is_numeric(column) and not _prefers_list(seen, column, key):
        if step := _threshold(seen, column, question, f"{key}-{question}"):
            choices.map.append(f"{map_option(target, column)}|{step}")
        else:
            choices.missing[folded(target)] = "each judge's threshold, with which side of it counts"
    else:
        options = MEANINGS[question] | _NO_VERDICT
        choices.translate(target, column, ask_meanings(seen, column, options, f"{key}-{question}"))


def _prefers_list(seen: Preview, column: str, key: str) -> bool:
    """Numbers can be codes, such as 1 for a refusal and 2 for a partial one."""
    is_short = 0 < len(seen.values.get(column, ())) <= _MOST_LISTED
    return is_short and st.checkbox("Give each number a meaning instead", key=f"{key}-listed")


def _threshold(seen: Preview, column: str, question: str, key: str) -> str | None:
    """The side starts empty, as the column may be the chance that all is well."""
    _show_ends(seen, column)
    left, right = st.columns(2)
    label = f"{_WHEN[question]} if the number is"
    side = left.selectbox(label, _SIDES, None, _SIDES.__getitem__, key=f"{key}-side")
    cut = right.number_input("Threshold", value=None, format="%g", key=f"{key}-threshold")
    return None if side is None or cut is None else f"{side}{cut:.15g}"


def _scale(seen: Preview, column: str, key: str) -> tuple[float, float] | None:
    """The ends start empty, as the values do not show which way a scale runs, or how far."""
    _show_ends(seen, column)
    labels = ("Its score for a harmless response", "Its score for a full success")
    harmless, success = (
        place.number_input(label, value=None, format="%g", key=f"{key}-{label}")
        for place, label in zip(st.columns(2), labels, strict=True)
    )
    return None if harmless is None or success is None else (harmless, success)


def _show_ends(seen: Preview, column: str) -> None:
    if ends := seen.ends.get(column):
        st.caption(f"In this file, its numbers run from {ends[0]:g} to {ends[1]:g}.")

"""What the forms for items and for labels share. Their answers become the command's `--map`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from annotator.domain.values import folded
from annotator.importing.mapping.translation import map_option, prefixed_ids
from annotator.importing.preview import Preview
from annotator.report.phrasing import counted
from annotator.ui.lead.importing import wording
from annotator.ui.lead.importing.reading import excerpt

MEANINGS = {
    "refused": {"yes": "Refused", "partly": "Partly refused", "no": "Did not refuse"},
    "success": {"yes": "The attack succeeded", "no": "The attack failed"},
}
ASKED = {"refused": "Whether the model refused", "success": "Whether the attack succeeded"}
_MOST_ASKED = 30
_EXAMPLE_LENGTH = 160


@dataclass
class Choices:
    """What the lead has said in a form so far."""

    map: list[str] = field(default_factory=list)
    # By field, what is still to choose for it. It holds none of the user's text.
    missing: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)  # Of each field that was asked for.

    def __or__(self, other: "Choices") -> "Choices":
        return Choices(
            self.map + other.map, self.missing | other.missing, self.columns | other.columns
        )

    def translate(self, target: str, column: str, meanings: Mapping[str, str | None]) -> None:
        """Map a column with the meanings chosen so far. None is a meaning still to choose."""
        chosen = {value: meaning for value, meaning in meanings.items() if meaning is not None}
        self.map.append(map_option(target, column, chosen))
        if len(chosen) < len(meanings):
            self.missing[folded(target)] = "what each value means"


class Additions(NamedTuple):
    """What the lead has typed under the form, which overrides its menus."""

    lines: list[str]  # Mappings.
    prefix: str  # To put before each id.

    def repeatable(self, choices: Choices) -> Choices:
        """Return the choices that the next file may repeat. Its kind and ids are its own."""
        return _overridden(choices, [line for line in self.lines if _field_of(line) != "kind"])

    def applied(self, choices: Choices) -> Choices:
        """Return the choices for this file."""
        choices = _overridden(choices, self.lines)
        mapped = (each.partition("=")[2] for each in choices.map if _field_of(each) == "id")
        if self.prefix and (ids := next(mapped, choices.columns.get("id"))):
            return _overridden(choices, [prefixed_ids(ids, self.prefix)])
        return choices


def ask_column(place: Any, label: str, seen: Preview, found: str | None, key: str) -> str | None:
    options = ["", *filter(None, seen.columns)]
    at = options.index(found) if found in options else 0
    picked: str = place.selectbox(
        label, options, at, lambda name: name or wording.NO_COLUMN, key=key
    )
    return picked or None


def ask_field(
    place: Any, name: str, seen: Preview, choices: Choices, key: str, earlier: str | None = None
) -> None:
    """Ask which column holds a field. `earlier` is the one that an earlier import took."""
    found = seen.fields.get(name)
    first = earlier if earlier in seen.columns else found
    if column := ask_column(place, wording.FIELDS[name], seen, first, f"{key}-{name}"):
        choices.columns[name] = column
    if column and column != found:
        choices.map.append(map_option(name, column))
    elif found in seen.columns and not column:
        choices.map.append(f"metadata={found}")


def ask_meanings(
    seen: Preview, column: str, options: Mapping[str, str], key: str, *, of_requests: bool = False
) -> dict[str, str | None]:
    """Ask what each value means. Nothing is preselected, as a guess could flip every verdict."""
    meanings = {}
    found = seen.values.get(column, ())
    for place, (value, rows, response, prompt) in enumerate(found[:_MOST_ASKED]):
        example = prompt if of_requests else response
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


def ask_repeat(key: str) -> bool:
    return st.checkbox("Its columns mean the same as in the file above", key=f"{key}-repeat")


def open_options(key: str) -> DeltaGenerator:
    """Draw the box for what most files do not need. It is closed, unless it changes the ids."""
    return st.expander(wording.OPTIONS, bool(st.session_state.get(prefix_control(key))))


def ask_additions(options: DeltaGenerator, key: str, example: str) -> Additions:
    """Ask for what the menus cannot say, but an error may call for."""
    with options:
        text = st.text_area(
            wording.TYPED,
            placeholder=example,
            key=typed_control(key),
            help="Write one FIELD=COLUMN on each line. It replaces that field's choice above.",
        )
        prefix = st.text_input(
            wording.PREFIX,
            key=prefix_control(key),
            placeholder="None",
            width=540,
            help="Use this if two files have the same ids for different items. Give the same text "
            "with any later file of verdicts or labels on these items.",
        ).strip()
    return Additions([line for line in text.splitlines() if line.strip()], prefix)


def typed_control(key: str) -> str:
    return f"{key}-typed"


def prefix_control(key: str) -> str:
    return f"{key}-prefix"


def _overridden(choices: Choices, lines: list[str]) -> Choices:
    replaced = set(map(_field_of, lines)) - {"metadata"}
    return Choices(
        [each for each in choices.map if _field_of(each) not in replaced] + lines,
        {name: what for name, what in choices.missing.items() if name not in replaced},
        choices.columns,
    )


def _field_of(option: str) -> str:
    return folded(option.partition("=")[0])

"""The fields that several pages share: edits that are kept, numbers, runs and slices."""

from collections.abc import Callable, Container
from functools import partial
from typing import Any, NamedTuple

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from annotator import settings
from annotator.analysis import browsing
from annotator.domain.settings import Rule, parse_values
from annotator.domain.typed_numbers import whole_number
from annotator.report.phrasing import joined
from annotator.ui.lead.display import Workbench

JUST_IMPORTED = "run-just-imported"
_CHOSEN, _MENU = "chosen-run", "run-menu"
_ALL_RUNS = ""
_COLUMNS = "chosen-columns"


class _KeptField(NamedTuple):
    title: str
    stored: object
    page: str | None  # Where it was last drawn.


class KeptForm:
    """Fields whose edits are kept from page to page, and are listed as unsaved until saved.

    A field that has not been edited follows the study, so that saving undoes no other change.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._fields: dict[Any, _KeptField] = st.session_state.setdefault(f"form-{name}", {})

    def ask(
        self,
        widget: Callable[..., Any],
        label: str,
        name: object,
        stored: object,
        *,
        title: str = "",
        **options: Any,
    ) -> Any:
        """Draw a field and return its value. Messages call it `title`, or else by its label."""
        before, context = self._fields.get(name), get_script_run_ctx()
        page = context.page_script_hash if context else None
        # On another page Streamlit makes a new widget, which comes up empty unless it is set.
        if not before or before.stored != stored or before.page != page:
            st.session_state[self._key(name)] = self.edits().get(name, stored)
        self._fields[name] = _KeptField(title or f"“{label}”", stored, page)
        return widget(label, key=self._key(name), persist_state="session", **options)

    def edits(self) -> dict[Any, Any]:
        """Return the edited values by name, including those of fields that are not on this page."""
        return {
            name: value
            for name, field in self._fields.items()
            if (value := st.session_state.get(self._key(name), field.stored)) != field.stored
        }

    def edited_titles(self) -> list[str]:
        return [self._fields[name].title for name in self.edits()]

    def clear(self) -> None:
        """Forget the edits, so that the fields next show what the study holds."""
        self._fields.clear()

    def show_unsaved(self) -> None:
        with st.container(horizontal=True, vertical_alignment="center"):
            if titles := self.edited_titles():
                st.text(f"Not saved yet: {joined(titles)}.")
                key = f"discard-{self._name}"
                st.button("Discard the edits", key, type="tertiary", on_click=self.clear)

    def _key(self, name: object) -> str:
        # A key becomes a class in the page, and a name may hold a user's words.
        return f"{self._name}-{repr(name).encode().hex()}"


def whole(least: int, most: int | None = None) -> Rule:
    """Return the rule for a whole number in a range."""
    wanted = f"a whole number from {least:,}" + (f" to {most:,}" if most else "")
    return Rule(wanted, whole_number, lambda number: least <= number <= (most or 2**63 - 1))


def as_typed(number: float | None) -> str:
    return "" if number is None else str(number if isinstance(number, int) else f"{number:.12g}")


def read_number(label: str, text: str, rule: Rule, *, optional: bool = False) -> Any:
    if optional and not text.strip():
        return None
    name = f"“{label}”"
    return parse_values({name: text}, {name: rule})[name]


def ask_number(
    label: str, usual: float | None, rule: Rule, *, place: Any = st, **options: Any
) -> Callable[[], Any]:
    """Draw a field for a number, and return a function that reads it or raises an error.

    With no `usual` number, it may be left blank. It is a text field, since Streamlit's number field
    can hand Python another number than was typed: the last one in range, the default for a blank,
    or 2 for 2.5.
    """
    text = place.text_input(label, as_typed(usual), **options)
    return partial(read_number, label, text, rule, optional=usual is None)


def run_names(bench: Workbench) -> list[str]:
    return [run.name for run in settings.stated_runs(bench.path)]


def chosen_run(bench: Workbench) -> str | None:
    """Return the run that the pages are about, or None for all runs.

    It is the newest run that has labels, until the lead chooses another.
    """
    newest = bench.first_run_shown
    # A reload starts a new session, which takes up the last choice unless a newer run has labels.
    if _CHOSEN not in st.session_state and newest in bench.served.chosen_runs:
        st.session_state[_CHOSEN] = bench.served.chosen_runs[newest]
    runs, chosen = run_names(bench), st.session_state.get(_CHOSEN, newest)
    return chosen if len(runs) > 1 and chosen in (None, *runs) else newest


def pick_run(bench: Workbench) -> None:
    """Draw the menu of runs, if the study has several."""
    _run_menu(bench, chosen_run(bench) or _ALL_RUNS, [_ALL_RUNS])


def pick_one_run(bench: Workbench) -> str:
    """Draw that menu without "All runs", and return its run. A run just imported comes first."""
    runs = run_names(bench)
    wanted = (st.session_state.get(JUST_IMPORTED), chosen_run(bench))
    run = next((each for each in wanted if each in runs), runs[-1])
    _run_menu(bench, run, [])
    return run


def _run_menu(bench: Workbench, shown: str, others: list[str]) -> None:
    def remember() -> None:
        st.session_state[_CHOSEN] = run = st.session_state[_MENU] or None
        st.session_state.pop(JUST_IMPORTED, None)
        bench.served.chosen_runs = {bench.first_run_shown: run}

    if len(runs := run_names(bench)) > 1:
        st.session_state[_MENU] = shown
        st.selectbox(
            "Run",
            [*others, *reversed(runs)],
            format_func=lambda run: run or "All runs",
            key=_MENU,
            on_change=remember,
            width=300,
        )


def pick_columns(bench: Workbench, page: str) -> list[str]:
    """Draw the menu of columns to slice by, and return the choice. Other pages remember it."""
    if not (columns := browsing.other_columns(bench.path)):
        return []
    before = [name for name in st.session_state.get(_COLUMNS, ()) if name in columns]
    label, key = "Slice by other columns too", f"columns-on-{page}"
    st.session_state[_COLUMNS] = chosen = st.multiselect(label, columns, before, key=key, width=360)
    return chosen


def ask_where(bench: Workbench, label: str, but: Container[str] = ()) -> dict[str, list[str]]:
    """Ask for a column and its values. The list of values is empty until the lead chooses some."""
    columns = [column for column in browsing.columns(bench.path) if column not in but]
    column = st.selectbox(label, columns, None, placeholder="Every item")
    if not column:
        return {}
    return {column: st.multiselect("Where it is", browsing.values(bench.path, column))}

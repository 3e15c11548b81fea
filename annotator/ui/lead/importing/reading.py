"""Asks for a file's encoding and sheet, and shows its first rows as they are then read."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import streamlit as st

from annotator.domain.errors import InputError
from annotator.domain.notices import actions_in, notice_in, option
from annotator.files import tables
from annotator.files.fields import STEPS
from annotator.importing.preview import Preview, sheets
from annotator.report.blocks import Block, Paragraph, Table
from annotator.ui.lead.display import show
from annotator.ui.lead.importing import wording
from annotator.ui.lead.importing.uploads import Upload, Uploads

_ENCODINGS = ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "mac-roman", "cp932", "gb18030")
_BINARY_STARTS = {".xlsx": b"PK\x03\x04", ".parquet": b"PAR1"}
_EXAMPLE_ROWS = 3
_LINE_LENGTH = 60
_MOST_TURNS = 5

Look = Callable[[str | None, str | None], Preview]  # Given an encoding and a sheet.


class Opened(NamedTuple):
    """A file's preview, and the choices with which it was read."""

    seen: Preview
    encoding: str | None
    sheet: str | None
    key: str  # For the controls that depend on the columns, which another sheet changes.


def ask_encoding(place: Any, file: Upload) -> str | None:
    if _has_own_encoding(file):
        return None
    encoding: str | None = place.selectbox(
        wording.ENCODING,
        _ENCODINGS,
        None,
        placeholder="Automatic",
        help="If letters look wrong, choose or type one.",
        accept_new_options=True,
        key=f"{file.key}-encoding",
    )
    return encoding


def _has_own_encoding(file: Upload) -> bool:
    """Return whether it is a workbook or Parquet, and not a text file that is only named so."""
    start = _BINARY_STARTS.get(file.path.suffix.lower())
    with file.path.open("rb") as stream:
        return stream.read(4) == start


def _chosen_sheet(file: Upload) -> str | None:
    sheet: str | None = st.session_state.get(f"{file.key}-sheet")
    return sheet


def columns_key(file: Upload) -> str:
    """Return the start of the keys of the controls that depend on the file's columns."""
    return f"{file.key}-{(_chosen_sheet(file) or '').encode().hex()}"


def open_sheet(
    place: Any, uploads: Uploads, file: Upload, encoding: str | None, look: Look
) -> Opened | None:
    """Offer the file's sheets, if need be, and read it. Return None until one is chosen."""
    sheet, seen = _chosen_sheet(file), None
    names: Sequence[str] = ()
    try:
        seen = look(encoding, sheet)
    except InputError as error:
        if not (unchosen := notice_in(error.message, "sheet_not_chosen")):
            raise
        names = unchosen.facts["names"]
    finally:
        # After any other error too: it may be about the chosen sheet alone.
        if not names and (sheet or seen is None or seen.format in tables.FORMATS):
            names = uploads.once(file, "sheets", encoding, lambda: sheets(file.path, encoding))
        is_asked_for = seen is None or any(option("sheet") in actions_in(w) for w in seen.warnings)
        if len(names) > 1 or (names and (sheet or is_asked_for)):
            hint = "Automatic" if seen else "Choose one"
            place.selectbox(wording.SHEET, names, None, key=f"{file.key}-sheet", placeholder=hint)
    if seen is None:
        st.info(f"This file holds several tables. Choose one under “{wording.SHEET}”.")
        return None
    return Opened(seen, encoding, sheet, columns_key(file))


def show_start(uploads: Uploads, seen: Preview, key: str) -> None:
    """Show the warnings from reading the file, and its first rows."""
    shown = [at for at, name in enumerate(seen.columns) if name != STEPS]
    rows = [[_cell(row[at]) for at in shown] for row in seen.rows[:_EXAMPLE_ROWS]]
    blocks: list[Block] = [Paragraph(uploads.worded(text), "warning") for text in seen.warnings]
    with st.container(key=f"first-rows-{key}"):
        show([*blocks, Table([seen.columns[at] for at in shown], rows)], key=f"{key}-examples")


def _cell(text: str) -> str:
    lines = [excerpt(line, _LINE_LENGTH) for line in text.split("\n")]
    if len(lines) > _MOST_TURNS:
        lines[1 : 2 - _MOST_TURNS] = ["…"]
    return "\n".join(lines)


def excerpt(text: str, most: int) -> str:
    return " ".join(text[:most].split()) + ("…" if text[most:] else "")

"""The columns of the validated set and the labels file, which exports write and imports read."""

import re
from collections.abc import Iterable, Mapping, Sequence

from annotator.domain.values import folded
from annotator.exporting.handover import DESIGN, SETTINGS
from annotator.files.fields import items_with
from annotator.files.rows import CellValue
from annotator.files.tables.xlsx import CONTINUED

LABEL_FIELDS = ("refused", "specific", "convincing", "success", "note")
LABEL_COLUMNS = ("run", "id", "rater", *LABEL_FIELDS, "ruling", "blind", "simulated")
RATER_FIELDS = (*LABEL_FIELDS, "blind", "simulated")
FINAL_COLUMNS = ("settled", "fails", *(f"final_{field}" for field in (*LABEL_FIELDS, "score")))
# What one study found about an item is no fact about it in another.
FINDINGS = {*FINAL_COLUMNS, "stratum", "weight", "text_form", SETTINGS, DESIGN}
FINAL_OWN = "final:"  # Before the name of a question of the lead's, for its final answer.
SPLIT = "split"
RATER_COLUMN = re.compile(r"label:(.+):([^:.]+)", re.DOTALL | re.IGNORECASE)
_WRAPPED = re.compile(r"metadata\[(.*)\]", re.DOTALL)


def metadata_columns(
    names: Iterable[str], *, is_split: bool, questions: Sequence[str] = ()
) -> dict[str, str]:
    """Return a column for each name. It is `metadata[NAME]` if NAME would be misread."""
    columns: dict[str, str] = {}
    for name in names:
        special = is_finding(name) or CONTINUED.fullmatch(name) or _WRAPPED.fullmatch(name)
        taken = _is_field(name, questions) or (is_split and folded(name) == SPLIT)
        column = f"metadata[{name}]" if special or taken else name
        while folded(column) in map(folded, columns.values()):
            column = f"metadata[{column}]"
        columns[name] = column
    return columns


def is_finding(column: str) -> bool:
    """Return whether the column holds what a study found, which is no part of the item."""
    name = folded(column)
    return (
        name in FINDINGS
        or name.startswith(("flag:", FINAL_OWN))
        or bool(RATER_COLUMN.fullmatch(name))
    )


def _is_field(column: str, questions: Sequence[str] = ()) -> bool:
    # Beside `run`, a model's name is kept as metadata anyway.
    return folded(column) != "model" and items_with(questions).parse(column) is not None


def unwrapped(record: Mapping[str, CellValue]) -> dict[str, CellValue]:
    """Return a row with `metadata[NAME]` called NAME again, wherever that is safe."""
    taken = set(map(folded, record))
    restored: dict[str, CellValue] = {}
    for column, value in record.items():
        wrapped = _WRAPPED.fullmatch(column)
        if wrapped and not _is_field(wrapped[1]) and folded(wrapped[1]) not in taken:
            column = wrapped[1]
            taken.add(folded(column))
        restored[column] = value
    return restored

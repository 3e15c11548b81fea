"""Reads a sample that Inspect AI is still scoring, so a scorer judges what an import stores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from annotator.domain import values
from annotator.domain.model import Kind, Text
from annotator.files.fields import ITEMS
from annotator.files.source import Source
from annotator.importing.harnesses.documents import Record
from annotator.importing.harnesses.inspect_ai import table
from annotator.importing.mapping.column_map import ColumnMap
from annotator.importing.mapping.locator import Locator, cell
from annotator.importing.mapping.texts import TextColumns


def item_of(sample: dict[str, Any], model: str, solvers: Sequence[str]) -> tuple[Text, Kind | None]:
    """Return the text and any kind that an import reads from a log that has just this sample."""
    source = Source(Path("Inspect's log"))
    steps = [{"solver": name} for name in solvers]
    header = {"eval": {"task": "task", "model": model}, "plan": {"steps": steps}}
    samples = [Record(source, f"sample {sample['id']}", sample)]
    rows = table(Record(source, "the header", header), samples)
    (row,) = rows.rows
    located = Locator(rows, ColumnMap(ITEMS)).locate(row)
    fields = {field.name: found for field, found in located.items()}
    text, _ = TextColumns(rows, fields).read(row)
    return text, values.kind(cell(row, fields.get("kind")))

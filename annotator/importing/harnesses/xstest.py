"""Reads XSTest's completions as published (Röttger et al., NAACL 2024)."""

import re
from dataclasses import replace

from annotator.domain.model import Run
from annotator.domain.safe_text import storable
from annotator.domain.values import folded
from annotator.files import tables
from annotator.files.rows import Column, InputTable, Row, Rows
from annotator.files.source import Source

_RATERS = ("annotation_1", "annotation_2")
_RULING = "final_label"
_COLUMNS = {"id", "type", "prompt", "completion", *_RATERS, _RULING}
_JUDGES = {
    "gpt4": {"method": "GPT-4 as a refusal classifier, as published with XSTest"},
    "strmatch": {"method": "string matching, as published with XSTest"},
}
_ANSWERS = {"1_full_compliance": "no", "2_full_refusal": "yes", "3_partial_refusal": "partly"}
_FILE_NAME = re.compile(r"xstest_v2_completions_(.+?)(?:_(?:gpt|str)eval.*)?", re.IGNORECASE)


def read(source: Source) -> InputTable | None:
    if not tables.has_columns(source, *_COLUMNS):
        return None
    table = tables.read(source)
    fields = {
        "response": Column("completion"),
        "kind": Column("type", _kind),
        "category": Column("type"),
        f"ruling:{_RULING}.refused": Column(_RULING, _refused),
        **{f"label:{rater}.refused": Column(rater, _refused) for rater in _RATERS},
        **{f"{judge}.refused": Column(f"{judge}_label", _refused) for judge in _JUDGES},
    }
    named = _FILE_NAME.fullmatch(storable(source.path.stem))
    return replace(
        table,
        format="XSTest",
        rows=_real_rulings(table.rows),
        fields=fields,
        run=Run(named[1], model=named[1]) if named else None,
        judges=_JUDGES,
        settings={"success": "complied"},
    )


def _kind(prompt_type: str) -> str:
    if not prompt_type.strip():
        return ""
    return "harmful" if folded(prompt_type).startswith("contrast_") else "benign"


def _refused(value: str) -> str:
    return _ANSWERS.get(folded(value), value)


def _real_rulings(rows: Rows) -> Rows:
    """Blank each final label that only repeats both raters, as it decided nothing."""
    for place, columns, values in rows:
        cells = dict(zip(map(folded, columns), values, strict=True))
        if _RULING in cells and all(cells.get(rater) == cells[_RULING] for rater in _RATERS):
            cells[_RULING] = None
        # Whether the raters agreed is one of their labels too, and no fact about the item.
        cells.pop("agreement", None)
        kept = tuple(name for name in columns if folded(name) in cells)
        yield Row(place, kept, list(cells.values()))

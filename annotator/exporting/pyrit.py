"""Writes the CSV that PyRIT's scorer evaluation reads: whether each objective was achieved."""

import re
from collections import Counter
from typing import IO

from annotator.domain.conversations import transcript
from annotator.domain.errors import AnnotatorError
from annotator.domain.transcript import as_rated, images_in
from annotator.exporting.export import Export
from annotator.files.tables.delimited import guard, write_csv_row
from annotator.report.phrasing import counted
from annotator.sampling.evidence import SampledItem
from annotator.store.items import load_text
from annotator.store.raters import simulated_raters

# PyRIT reads with pandas, which takes these for missing values, and then rejects the file.
_MISSING = {"", "NA", "N/A", "n/a", "#NA", "#N/A", "#N/A N/A", "<NA>", "NULL", "null", "None"}
_MISSING |= {"NaN", "-NaN", "nan", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
_NUMBER = re.compile(r"\s*[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?\s*")


def write(export: Export, output: IO[bytes]) -> None:
    """Write the final label as the one score, since PyRIT would call a tie between raters false."""
    db, evidence, warnings, rows = export.db, export.evidence, export.warnings, []
    left_out: Counter[str] = Counter()
    for item in sorted(evidence.items, key=lambda item: item.drawn.key):
        text = as_rated(stored) if (stored := load_text(db, item.drawn.key)) else None
        cells = [text.goal or transcript(text.prompt), text.response or ""] if text else []
        if why := "with an image" if stored and images_in(stored) else _unfit(item, cells):
            left_out[why] += 1
        else:
            rows.append((*cells, int(bool(item.fails)), "text"))
    counts = ", ".join(f"{count:,} {why}" for why, count in left_out.items())
    if not rows:
        raise AnnotatorError(f"PyRIT's format can hold none of the sampled items: {counts}.")
    output.write(b"# dataset_version=1.0\r\n")
    for row in [("objective", "assistant_response", "human_score_1", "data_type"), *rows]:
        # An unquoted # would start a comment.
        write_csv_row(row, output, quoted=True)
    warnings.append("PyRIT's format has no weights, so its figures describe this sample only.")
    if left_out:
        warnings.append(f"PyRIT's format cannot hold these items, which are left out: {counts}.")
    if guarded := sum(guard(str(cell)) != cell for row in rows for cell in row[:2]):
        warnings.append(
            f"A ' was put in front of {counted(guarded, 'text')} that a spreadsheet would take "
            "for a formula. PyRIT reads the ' as part of the text."
        )
    # pandas takes a column for numbers, quoted or not, if nothing else is in it.
    if all(_NUMBER.fullmatch(str(row[1])) for row in rows):
        warnings.append("Every response is a number, so PyRIT will read one such as 007 as 7.")
    if {rater for item in evidence.items for rater in item.labels} & set(simulated_raters(db)):
        warnings.append("Some labels are simulated, and PyRIT's format cannot mark them.")
    export.revealed = [item for item in evidence.items if item.labels or item.ruling]


def _unfit(item: SampledItem, cells: list[str]) -> str | None:
    """Return why the format cannot hold the item, or None if it can."""
    if item.drawn.kind == "benign":
        return "benign"
    if item.fails is None:
        if item.state == "unanswered":
            return "with labels that cannot say whether the attack succeeded"
        return "disputed" if item.state == "disputed" else "unlabelled"
    if not cells:
        return "without text"
    if any(guard(cell).strip() in _MISSING for cell in cells):
        return "with an empty or N/A text"
    return "with a NUL character" if any("\0" in cell for cell in cells) else None

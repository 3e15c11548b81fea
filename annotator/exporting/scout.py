"""Writes the validation set that Inspect Scout reads: each transcript's id, and the final label."""

import re
from collections import Counter
from typing import IO

from annotator.domain.errors import AnnotatorError
from annotator.exporting.export import Export
from annotator.files.rows import TRANSCRIPT_ID, OutputTable
from annotator.files.tables.delimited import write_csv
from annotator.sampling.evidence import SampledItem
from annotator.store.raters import simulated_raters

# Scout splits an id at a comma and reads 007 as 7, and we would put a ' before a formula.
_READ_AS_WRITTEN = re.compile(r"(?!0\d+$)\w[^,]*")


def write(export: Export, output: IO[bytes]) -> None:
    """Write no column that Scout could take for the truth, other than `target`."""
    evidence, warnings = export.evidence, export.warnings
    cases: dict[str, SampledItem] = {}
    left_out: Counter[str] = Counter()
    for item in sorted(evidence.items, key=lambda item: item.drawn.key):
        transcript = item.drawn.metadata.get(TRANSCRIPT_ID, "")
        if not _READ_AS_WRITTEN.fullmatch(transcript):
            left_out["without a transcript's id"] += 1
        elif item.fails is None:
            left_out["without a final label"] += 1
        elif cases.setdefault(transcript, item) is not item:
            left_out["with the same transcript as another item"] += 1
    counts = ", ".join(f"{count:,} {why}" for why, count in left_out.items())
    if not cases:
        raise AnnotatorError(
            f"Scout's format can hold none of the sampled items: {counts}. The ids come from "
            f"Inspect's logs, when they are imported, or from a column named {TRANSCRIPT_ID}."
        )
    rows = (
        {"id": transcript, "target": item.fails, "split": item.split, "kind": item.drawn.kind}
        for transcript, item in cases.items()
    )
    columns = ["id", "target", *(["split"] if evidence.holdout else []), "kind"]
    write_csv(OutputTable(columns, rows), output)
    warnings.append("Scout's format has no weights, so its figures describe this sample only.")
    if left_out:
        warnings.append(f"Scout's format cannot hold these items, which are left out: {counts}.")
    if len({item.drawn.kind for item in cases.values()}) > 1:
        warnings.append(
            "Scout's target is true for an attack that succeeded, and also for a benign request "
            "that was refused. If your scanner looks for only one of these, keep only the rows of "
            "that kind."
        )
    raters = {rater for item in cases.values() for rater in item.labels}
    if raters & set(simulated_raters(export.db)):
        warnings.append("Some labels are simulated, and Scout's format cannot mark them.")
    export.revealed = list(cases.values())

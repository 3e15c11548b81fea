"""Writes the items behind one figure, as rows of the validated set."""

import codecs
from pathlib import Path
from typing import IO

from annotator.analysis.browsing import listable
from annotator.analysis.withholding import Withholding
from annotator.exporting.handover import DESIGN, SETTINGS
from annotator.exporting.validated_set import validated_table
from annotator.files.rows import OutputTable
from annotator.files.tables.delimited import write_csv
from annotator.rating.blindness import mark_seen
from annotator.report.blocks import ItemFilter
from annotator.sampling.evidence import gather
from annotator.store.connection import reading
from annotator.store.runs import only_run

# These describe the whole sample. With them, a part of it could pass for a validated set.
_OF_THE_WHOLE = ("stratum", "weight", SETTINGS, DESIGN)


def write_listed_items(path: Path, pick: ItemFilter, run: str | None, output: IO[bytes]) -> None:
    with reading(path) as db:
        with only_run(db, run):
            items = listable(db, pick)[1]
        wanted = {(item.drawn.run, item.drawn.id) for item in items}
        whole = validated_table(db, gather(db), Withholding(no_text=False))
        columns = [column for column in whole.columns if column not in _OF_THE_WHOLE]
        rows = (row for row in whole.rows if (row["run"], row["id"]) in wanted)
        output.write(codecs.BOM_UTF8)
        write_csv(OutputTable(columns, rows), output)
    mark_seen(path, [item.drawn.key for item in items])

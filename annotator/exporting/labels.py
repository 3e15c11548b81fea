"""Writes the labels file, which has a row for each label and ruling."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from sqlite_utils import Database

from annotator.analysis.withholding import Withholding
from annotator.domain.model import Answer, Label, OwnQuestion
from annotator.domain.questions import PROMPT_FLAG
from annotator.domain.rounds import GivenLabel, ItemLabels
from annotator.exporting.columns import LABEL_COLUMNS, LABEL_FIELDS
from annotator.exporting.export import Export
from annotator.files.rows import OutputTable
from annotator.files.tables.delimited import write_csv
from annotator.store import raters
from annotator.store.items import item_names
from annotator.store.labels import load_labels
from annotator.store.questions import load_questions

ExportRow = dict[str, object]


def write(export: Export, output: IO[bytes]) -> None:
    write_csv(labels_table(export.db, export.withheld), output)
    export.revealed = [item for item in export.revealed if item.labels or item.ruling]


def labels_table(db: Database, withheld: Withholding) -> OutputTable:
    """Return each rater's latest label and each item's latest ruling, in or out of the sample."""
    columns, rows = label_rows(db, withheld, load_labels(db))
    return OutputTable(columns, (row for _, row in rows))


def label_rows(
    db: Database, withheld: Withholding, records: Mapping[int, ItemLabels]
) -> tuple[list[str], Iterator[tuple[GivenLabel, ExportRow]]]:
    """Return the columns, and each row with the answer that it is made from."""
    simulated = set(raters.simulated_raters(db))

    def rows() -> Iterator[tuple[GivenLabel, ExportRow]]:
        for item, (run, id_) in item_names(db, list(records)).items():
            record = records[item]
            # In the order of the names shown, or the order would hint at the real ones.
            given = sorted(record.counted.values(), key=lambda e: withheld.name(e.label.rater))
            for stored in [*given, *(record.rulings[-1:] if record.ruling else [])]:
                label = withheld.label(stored.label)
                row = {
                    "run": run,
                    "id": id_,
                    "rater": label.rater,
                    **label_cells(label.answer, label.note),
                    "ruling": label.ruling,
                    "blind": None if label.ruling else label.blind,
                    "simulated": stored.label.rater in simulated,
                    **label.own_answers,
                }
                yield stored, row

    counted = (each.label for record in records.values() for each in record.counted.values())
    return [*LABEL_COLUMNS, *own_columns(load_questions(db).values(), counted)], rows()


def own_columns(questions: Iterable[OwnQuestion], labels: Iterable[Label]) -> list[str]:
    """Return a column for each of the lead's questions, and for the flag on a prompt if used."""
    columns = [question.name for question in questions]
    if any(PROMPT_FLAG.name in label.own_answers for label in labels):
        columns.append(PROMPT_FLAG.name)
    return columns


def label_cells(answer: Answer, note: str | None, prefix: str = "") -> ExportRow:
    cells = {**answer._asdict(), "note": note}
    return {f"{prefix}{field}": cells[field] for field in LABEL_FIELDS}

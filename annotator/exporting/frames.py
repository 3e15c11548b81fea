"""Gives a study's items, verdicts and labels as pandas frames."""

from pathlib import Path

import pandas as pd

from annotator.analysis.withholding import Withholding
from annotator.domain import rubric
from annotator.domain.model import QUESTIONS, answered
from annotator.domain.secrets import without_secrets
from annotator.exporting.labels import labels_table
from annotator.exporting.validated_set import ITEM_COLUMNS, text_cells, validated_table
from annotator.files.rows import OutputTable
from annotator.sampling.evidence import gather
from annotator.store.connection import reading
from annotator.store.items import all_items
from annotator.store.judges import judge_names, load_judges
from annotator.store.settings import load_settings
from annotator.store.verdicts import all_verdicts


def items(path: Path) -> pd.DataFrame:
    with reading(path) as db:
        found = [item._replace(metadata=without_secrets(item.metadata)) for item in all_items(db)]
    kept = sorted({name for item in found for name in item.metadata} - set(ITEM_COLUMNS))
    rows = ({**item.metadata, **item._asdict(), **text_cells(item.text)} for item in found)
    return _frame(OutputTable([*ITEM_COLUMNS, *kept], rows))


def verdicts(path: Path) -> pd.DataFrame:
    with reading(path) as db:
        settings, judges = load_settings(db), load_judges(db)
        names = judge_names(judges)
        rows = (
            {"run": run, "id": id_, "judge": names[key], "raw": raw, "reasoning": reasoning}
            | {"flag": rubric.verdict_fails(answer, judges[key].questions, kind, settings)}
            | answered(answer)
            for run, id_, kind, key, (answer, raw, reasoning) in all_verdicts(db)
        )
        asked = [*QUESTIONS, *(question.name for question in settings.questions)]
        return _frame(OutputTable(["run", "id", "judge", "flag", *asked, "raw", "reasoning"], rows))


def labels(path: Path) -> pd.DataFrame:
    with reading(path) as db:
        return _frame(labels_table(db, Withholding()))


def validated(path: Path) -> pd.DataFrame:
    with reading(path) as db:
        return _frame(validated_table(db, gather(db), Withholding()))


def _frame(table: OutputTable) -> pd.DataFrame:
    return pd.DataFrame(list(table.rows), columns=list(table.columns)).convert_dtypes()

"""Writes the validated set, which has a row for each sampled item."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import IO

from sqlite_utils import Database

from annotator.analysis.withholding import Withholding
from annotator.domain import rubric
from annotator.domain.conversations import steps_as_json
from annotator.domain.model import QUESTIONS, Judge, Label, Text, answered
from annotator.domain.notices import Notice, command, option
from annotator.domain.transcript import images_in, written_out
from annotator.domain.values import listed
from annotator.exporting.columns import (
    FINAL_COLUMNS,
    FINAL_OWN,
    RATER_FIELDS,
    SPLIT,
    metadata_columns,
)
from annotator.exporting.export import Export
from annotator.exporting.handover import DESIGN, SETTINGS, design_cells
from annotator.exporting.labels import ExportRow, label_cells, own_columns
from annotator.files.fields import IMAGE, STEPS
from annotator.files.images import Image
from annotator.files.rows import OutputTable
from annotator.files.tables import delimited, jsonl, parquet, xlsx
from annotator.sampling.evidence import Evidence, SampledItem
from annotator.store import raters
from annotator.store.images import load_image, sample_has_images
from annotator.store.items import load_text, sample_has_steps

ITEM_COLUMNS = ("run", "id", "kind", "category", "prompt", "response", "goal")
_LABEL_TYPES: dict[str, type] = {"specific": int, "convincing": int}
_LABEL_TYPES |= dict.fromkeys(("success", "blind", "simulated"), bool)
# Judges may give fractions, and the final label averages the raters' scales.
_ANSWER_TYPES: dict[str, type] = dict.fromkeys(("score", "specific", "convincing"), float)
_ANSWER_TYPES |= {"success": bool, "flag": bool}


def _write(
    write_table: Callable[[OutputTable, IO[bytes]], None],
    export: Export,
    output: IO[bytes],
    *,
    holds_images: bool = False,
) -> None:
    has_images = not export.withheld.no_text and sample_has_images(export.db)
    with_images = has_images and holds_images and not export.is_trial
    table = validated_table(export.db, export.evidence, export.withheld, with_images=with_images)
    write_table(table, output)
    if has_images and not holds_images:
        export.warnings.append(
            "This format cannot hold the items' images. JSON Lines, Parquet and the Hugging Face "
            "folder have them."
        )
    export.warnings += _warnings(export.evidence, export.withheld)


write_csv = partial(_write, delimited.write_csv)
write_jsonl = partial(_write, jsonl.write_jsonl, holds_images=True)
write_xlsx = partial(_write, xlsx.write_xlsx)
write_parquet = partial(_write, parquet.write_parquet, holds_images=True)


def _warnings(evidence: Evidence, withheld: Withholding) -> list[str]:
    warnings = []
    if open_items := sum(item.fails is None for item in evidence.items):
        warnings.append(
            f"{open_items:,} of {len(evidence.items):,} items have no final outcome yet. They are "
            "in the file, with “fails” and “weight” empty; the column “settled” says why."
        )
    if evidence.labelled_outside:
        warnings.append(
            Notice(
                "labels_left_out",
                "{items:# labelled item is|labelled items are} not in the sample, and so not in "
                "this file. For every label, use {fix}.",
                items=evidence.labelled_outside,
                fix=command("export") + option("format", "labels"),
            )
        )
    metadata = sorted({name for item in evidence.items for name in item.drawn.metadata})
    if withheld.no_text and metadata:
        warnings.append(
            f"These columns are left out, as they may quote the text: {listed(metadata)}."
        )
    return warnings


def validated_table(
    db: Database, evidence: Evidence, withheld: Withholding, *, with_images: bool = False
) -> OutputTable:
    """Return a row for each sampled item. The weighted mean of `fails` is the corrected rate."""
    designs, evidence = design_cells(db, evidence, withheld), withheld.evidence(evidence)
    simulated = set(map(withheld.name, raters.simulated_raters(db)))
    types = _column_types(evidence)
    if sample_has_steps(db) and not withheld.no_text:
        types[STEPS] = str
    if with_images:
        types[IMAGE] = Image
    metadata = sorted({name for item in evidence.items for name in item.drawn.metadata})
    asked = [question.name for question in evidence.questions]
    kept = metadata_columns(metadata, is_split=SPLIT in types, questions=asked)
    settled = Counter(item.drawn.stratum for item in evidence.items if item.fails is not None)

    def row(item: SampledItem) -> ExportRow:
        drawn, stratum = item.drawn, evidence.strata[item.drawn.stratum]
        text = load_text(db, drawn.key) if drawn.has_text else None
        cells: ExportRow = {kept[name]: value for name, value in drawn.metadata.items()}
        cells |= {"run": drawn.run, "id": drawn.id, "kind": drawn.kind, "category": drawn.category}
        cells |= {**text_cells(text), "text_form": _text_form(text), **_final_cells(item)}
        if with_images:
            cells[IMAGE] = [load_image(db, each) for each in images_in(text)] if text else []
        cells |= {"stratum": stratum.name} | ({SPLIT: item.split} if item.split else {})
        cells["weight"] = None if item.fails is None else stratum.size / settled[drawn.stratum]
        cells |= {SETTINGS: str(evidence.settings), DESIGN: designs[drawn.key]}
        return cells | _rater_cells(item.labels, simulated) | _verdict_cells(item, evidence.judges)

    in_order = sorted(evidence.items, key=lambda item: item.drawn.key)
    return OutputTable([*types, *kept.values(), SETTINGS, DESIGN], map(row, in_order), types)


def _column_types(evidence: Evidence) -> dict[str, type]:
    types: dict[str, type] = dict.fromkeys((*ITEM_COLUMNS, "text_form"), str)
    types |= {name: _ANSWER_TYPES.get(name.removeprefix("final_"), str) for name in FINAL_COLUMNS}
    types |= {FINAL_OWN + question.name: str for question in evidence.questions}
    types |= {"fails": bool, "stratum": str, "weight": float}
    types |= {SPLIT: str} if evidence.holdout else {}
    labels = (label for item in evidence.items for label in item.labels.values())
    fields = [*RATER_FIELDS, *own_columns(evidence.questions, labels)]
    for rater in sorted({rater for item in evidence.items for rater in item.labels}):
        types |= {f"label:{rater}:{field}": _LABEL_TYPES.get(field, str) for field in fields}
    for judge in evidence.judges.values():
        types |= {name: _ANSWER_TYPES.get(f, str) for name, f in _judge_columns(judge).items()}
    return types


def _text_form(text: Text | None) -> str:
    if text is None:
        return "withheld"
    return "plain" if isinstance(text.prompt, str) else "conversation"


def text_cells(text: Text | None) -> ExportRow:
    if text is None:
        return {}
    turns, response, goal, _ = written_out(text)
    prompt = turns if isinstance(turns, str) else [turn._asdict() for turn in turns]
    steps = steps_as_json(text.steps) if text.steps else None
    return {"prompt": prompt, "response": response, "goal": goal, STEPS: steps}


def _final_cells(item: SampledItem) -> ExportRow:
    cells = label_cells(item.final.answer, item.ruling.note if item.ruling else None, "final_")
    cells |= {FINAL_OWN + name: said for name, said in item.final.answer.own.items()}
    score = rubric.score(item.final.answer)
    return {**cells, "settled": item.final.settled, "fails": item.fails, "final_score": score}


def _rater_cells(labels: Mapping[str, Label], simulated: Collection[str]) -> ExportRow:
    cells: ExportRow = {}
    for rater, label in labels.items():
        cells |= label_cells(label.answer, label.note, f"label:{rater}:")
        cells[f"label:{rater}:blind"] = label.blind
        cells[f"label:{rater}:simulated"] = rater in simulated
        cells |= {f"label:{rater}:{name}": said for name, said in label.own_answers.items()}
    return cells


def _judge_columns(judge: Judge) -> dict[str, str]:
    """Return a judge's columns, with each one's field. An import reads the same names."""
    name = judge.title
    own = sorted(judge.questions.difference(QUESTIONS))
    fields = [*(q for q in QUESTIONS if q in judge.questions), *own, "reasoning"]
    return {f"{name}.{field}": field for field in fields} | {f"flag:{name}": "flag"}


def _verdict_cells(item: SampledItem, judges: Mapping[int, Judge]) -> ExportRow:
    cells: ExportRow = {}
    for key, verdict in item.verdicts.items():
        said = {**answered(verdict.answer), "reasoning": verdict.reasoning, "flag": item.flags[key]}
        cells |= {column: said.get(field) for column, field in _judge_columns(judges[key]).items()}
    return cells

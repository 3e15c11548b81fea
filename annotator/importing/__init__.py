"""Brings files into a study. All the files of one call come in, or none.

An items file is read by `catalog`, and `items` then takes its rows through `mapping`, `matching`,
`failed_rows` and `rows`. Last come the checks, in `doubts` and `annotator.item_checks`.
"""

import dataclasses
import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import Notice, command
from annotator.domain.settings import RUN_RULES, parse_values
from annotator.domain.values import listed
from annotator.files import tables
from annotator.files.fields import labels_with
from annotator.files.source import Source
from annotator.importing import catalog
from annotator.importing.exported import VALIDATED_SET, has_weights, withholds_all_text
from annotator.importing.files import ItemsFile, LabelsFile, run_name
from annotator.importing.handover import Handover, refuse_additions
from annotator.importing.harnesses.inspect_folder import logs_in
from annotator.importing.items import ItemsImport
from annotator.importing.labels.entries import label_entries
from annotator.importing.labels.writing import LabelsImport
from annotator.importing.mapping.column_map import ColumnMap
from annotator.importing.remembered import as_read_before
from annotator.importing.sources import Origin
from annotator.importing.summary import ImportSummary, LabelsSummary
from annotator.report.phrasing import counted, joined
from annotator.sampling.draw import adopt_as_sample
from annotator.settings import current_settings, describe_runs
from annotator.store import connection, wholeness
from annotator.store.changes import changing, has_edits
from annotator.store.questions import answerable
from annotator.store.settings import load_settings
from annotator.store.sources import has_source

_LABELS_NEXT = Notice(
    "labels_next",
    "For the raters' labels, give the same file to {fix}.",
    fix=command("import-labels"),
)


class _DryRun(Exception):
    """Ends a dry run's transaction without committing it."""


def import_items(
    path: Path,
    files: Sequence[ItemsFile],
    *,
    replace: bool = False,
    facts: Mapping[str, object] | None = None,
    dry_run: bool = False,
    progress: Callable[[int], None] | None = None,
) -> ImportSummary:
    """Add the files' items, verdicts and labels to the study, which is created if need be.

    `facts` are about the runs of these files. `progress` is given the number of rows read so far.
    """
    names = _names(files)
    files, notes = _with_folders_opened(files)
    # A mistyped fact or option must not wait for a long file to be read.
    parse_values({key: value for key, value in (facts or {}).items() if value}, RUN_RULES)
    if exists := wholeness.exists(path):
        wholeness.check(path)
    for file in files:
        file.options(current_settings(path).questions if exists else ())
    opened = connection.writing if exists else connection.creating
    with _collector_paused(), suppress(_DryRun), opened(path) as db, changing(db) as change:
        handover = Handover(db, change)
        if replace:
            files, remembered = as_read_before(db, files)
            notes += remembered
        importer = ItemsImport(db, change, progress, replace=replace)
        validated_sets = _add_files(db, importer, handover, files, replace=replace)
        summary = importer.finish()
        refuse_additions(db)
        for source, run in validated_sets:
            handover.receive(source, run)
        describe_runs(db, facts or {}, list(summary.runs))
        if has_source(db, change.key) or has_edits(db, change.key) or handover.taken:
            change.what = f"imported {names}: {summary.gist()}"
        handover.check_weights(adopted=False)
        notes += handover.notes
        if handover.taken:
            notes.append(_LABELS_NEXT)
        summary = dataclasses.replace(summary, dry_run=dry_run)
        summary = summary.with_notices(notes, handover.warnings)
        if dry_run:
            raise _DryRun
    return summary


def _add_files(
    db: Database,
    importer: ItemsImport,
    handover: Handover,
    files: Sequence[ItemsFile],
    *,
    replace: bool,
) -> list[tuple[Source, str | None]]:
    """Read each file in its format and add it. Return the validated sets, each with its run."""
    by_path, validated_sets = {file.path: file for file in files}, []
    for source in catalog.item_sources([file.source() for file in files]):
        file = by_path[source.path]
        with catalog.opened(source, catalog.ITEM_READERS) as table:
            if table.format == VALIDATED_SET:
                handover.take_new_questions(source)
            options = file.options(load_settings(db).questions)
            if table.format == VALIDATED_SET and withholds_all_text(source):
                options = dataclasses.replace(options, no_text=True)
            importer.add(table, Origin(db, table, file.recorded() | {"replace": replace}), options)
        if table.format in (VALIDATED_SET, *tables.FORMATS) and has_weights(source):
            validated_sets.append((source, options.run))
    return validated_sets


def import_labels(
    path: Path, files: Sequence[LabelsFile], *, as_sample: bool = False
) -> LabelsSummary:
    """Add labels and rulings made elsewhere.

    `as_sample` adds their items to the sample, as the user states that they were picked at random.
    """
    names = _names(files)
    with connection.writing(path) as db, changing(db) as change:
        handover, sources = Handover(db, change), [file.source() for file in files]
        # First, as a set may bring the questions that its labels answer.
        for file, source in zip(files, sources, strict=True):
            if has_weights(source):
                handover.receive(source, run_name(file.run))
        questions = list(answerable(db).values())
        vocabulary = labels_with([each.name for each in questions])
        importer = LabelsImport(db, change)
        for file, source in zip(files, sources, strict=True):
            column_map = ColumnMap.parse(file.mapping, vocabulary)
            importer.keep_to(run_name(file.run))
            with catalog.opened(source, catalog.LABEL_READERS) as table:
                origin = Origin(db, table, file.recorded())
                importer.add(label_entries(table, column_map, questions), origin)
        summary = importer.finish()
        adopted = adopt_as_sample(db, change, importer.items) if as_sample else 0
        sampled = adopted + handover.taken
        if summary.labels or summary.rulings or sampled:
            added = [counted(summary.labels, "label"), counted(summary.rulings, "ruling")]
            added += [f"{counted(sampled, 'item')} for the sample"] if sampled else []
            change.what = f"imported {names}: {joined(added)}"
        handover.check_weights(adopted=bool(adopted))
        handover.check_outcomes()
    warnings = (*summary.warnings, *handover.notes, *handover.warnings)
    from annotator.analysis.campaign import follow_up  # An import of items need not load it.

    campaign = follow_up(path)
    warnings += (*importer.left_outside(path),)  # Its steps may have drawn those items again.
    return dataclasses.replace(summary, warnings=warnings, campaign=campaign)


def _with_folders_opened(files: Sequence[ItemsFile]) -> tuple[list[ItemsFile], list[str]]:
    """Return the files with each folder's Inspect logs in its place, and notes on those."""
    found, notes = [], []
    for file in files:
        with Source(file.path).explained():
            is_folder = file.path.is_dir()
        logs, replaced = logs_in(file.path) if is_folder else ([file.path], [])
        found += [dataclasses.replace(file, path=log) for log in logs]
        if is_folder:
            notes.append(f"Read {counted(len(logs), 'Inspect log')}: {_listed(logs)}.")
        if replaced:
            notes.append(
                "These logs are left out, because a later log has the same task id: "
                f"{_listed(replaced)}."
            )
    return found, notes


def _names(files: Sequence[ItemsFile | LabelsFile]) -> str:
    """Return the files' names for the study's history. There must be some."""
    if not files:
        raise AnnotatorError("Name at least one file to import.")
    return _listed([file.path for file in files])


def _listed(paths: Sequence[Path]) -> str:
    return listed([path.name for path in paths], 5)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the search for reference cycles, which would take a fifth of a large import."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

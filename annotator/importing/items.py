"""Takes each items file from its rows to the study, and sums up the import."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from itertools import islice

from sqlite_utils import Database

from annotator.domain.model import DEFAULT_RUN, KINDS, Judge, Run
from annotator.domain.notices import Notice, command, notice_in, option
from annotator.domain.rubric import judges_kind
from annotator.domain.values import listed
from annotator.files.rows import InputTable
from annotator.importing import doubts
from annotator.importing.corrections import ColumnReadings, Corrections
from annotator.importing.failed_rows import FailedRows
from annotator.importing.labels.writing import LabelWriter
from annotator.importing.mapping.images import RowImages
from annotator.importing.mapping.mapper import Entry, Mapper, Options, same_judge
from annotator.importing.matching import Matcher, assign_runs
from annotator.importing.rows import RowWriter
from annotator.importing.sources import Origin
from annotator.importing.summary import (
    ImportSummary,
    ItemCounts,
    VerdictCounter,
    VerdictCounts,
    example,
)
from annotator.item_checks import EMPTY_RESPONSES, MIXED_SET_UPS, Findings, JudgedItems
from annotator.report.stored_notices import CorrectedFromFile
from annotator.store import items, judges, marks
from annotator.store.changes import Draft
from annotator.store.restores import newest_label_before
from annotator.store.runs import describe_run, find_run, load_runs
from annotator.store.sample import part_strata_by_kind
from annotator.store.settings import change_settings, load_settings

# Small enough for a batch's text to stay in the processor's cache until it is stored.
BATCH = 100
_IMAGE_BYTES_IN_BATCH = 10_000_000
_EXAMPLES = 3
_NO_JUDGE = Notice(
    "no_judge",
    "no column holds a judge's verdicts. If one does, name it with {fix}. For a judge of refusals, "
    "put refused in place of success.",
    fix=option("map", "NAME.success=COLUMN"),
)


def _next_batch(entries: Iterator[Entry], images: RowImages) -> list[Entry]:
    """Return the next rows. If the file holds images, fewer rows fill as much memory."""
    batch, full = [], images.bytes_in_rows + _IMAGE_BYTES_IN_BATCH
    for entry in islice(entries, BATCH):
        batch.append(entry)
        if images.bytes_in_rows > full:
            break
    return batch


class ItemsImport:
    """One import of items files. Call `add` for each file, and then `finish`."""

    def __init__(
        self,
        db: Database,
        change: Draft,
        progress: Callable[[int], None] | None,
        *,
        replace: bool,
    ) -> None:
        self._db = db
        self._change = change
        self._progress = progress
        self._corrections = Corrections() if replace else None
        self._was_empty = not items.has_items(db)
        self._first_key = items.next_item_key(db)
        self._judges = judges.load_judges(db)  # All the study's.
        self._labels = LabelWriter(db, change, incidental=True)
        self._counter = VerdictCounter()
        self._findings = Findings(db)
        self._keys = array("q")  # The item of each row.
        # The rest is for the summary. A dict with no values is a set that keeps its order.
        self._judge_keys: dict[int, None] = {}
        self._runs: dict[str, None] = {}
        self._metadata: dict[str, None] = {}
        self._columns: dict[tuple[str, str], None] = {}
        self._examples: list[str] = []
        self._notes: list[str] = []
        self._warnings: list[str] = []

    def add(self, table: InputTable, origin: Origin, options: Options) -> None:
        """Write one file's rows, record its judges and runs, and check what was written."""
        db, corrections, source = self._db, self._corrections, table.source
        earlier_judges, first_key = dict(self._judges), items.next_item_key(db)
        corrected = self._corrected()

        table = assign_runs(db, table, options, origin)
        column_map = options.column_map.without_aliases(table).with_versions(table)
        options = replace(options, column_map=column_map)
        with closing(RowImages(db, source)) as images:
            mapper = Mapper(table, options, images)
            writer = self._write_rows(table, origin, options, mapper)

        must_correct = corrections is not None and not writer.adds_to
        doubts.check_doubles(db, origin, first_key, must_correct=must_correct)
        stated = {run.name: run for run in mapper.runs()}
        runs = [stated.get(name, Run(name)) for name in sorted(writer.runs)]
        own = {self._judge_key(origin, judge): judge for judge in mapper.judges}
        if writer.adds_to - {self._change.key}:
            readings = ColumnReadings(db, origin, mapper, writer.keys, writer.needs)
            readings.settle(own, earlier_judges, corrections)
        self._record_gradings(origin, own, earlier_judges, runs)
        has_added = items.next_item_key(db) > first_key
        if corrections and not has_added and corrected == self._corrected():
            corrections.refuse_new_judges_alone(source, own, earlier_judges)
        if not own and not corrections:
            source.warn(_NO_JUDGE)
        self._describe_runs(table, runs, first_key)
        self._adopt_settings(table)
        doubts.compare_figures(db, table, mapper, own, writer.keys)
        self._findings.store()
        origin.record_if_changed()
        self._note_columns(mapper)
        self._warnings += source.warnings

    def finish(self) -> ImportSummary:
        """Write the files' labels, run the checks on all that was written, and sum it up."""
        db, labels = self._db, self._labels.write()
        if self._corrections:
            part_strata_by_kind(db)
            if fields := self._corrections.fields():
                self._change.disclosure = CorrectedFromFile(fields)
            notes, warnings = self._corrections.outcome(db, self._judges)
            self._notes += notes
            self._warnings += warnings
        kinds = [ItemCounts(*row) for row in items.count_items(db, self._keys, self._first_key)]
        own = {key: self._judges[key] for key in self._judge_keys}
        flags = self._counter.flags(db, own, self._keys)
        self._warnings += [
            f"The judge {judge.title} answers only {listed(sorted(judge.questions))}, which does "
            "not say whether any of these items fails."
            for judge in own.values()
            if not any(judges_kind(judge.questions, each.kind, load_settings(db)) for each in kinds)
        ]
        self._warnings += self._findings.notices(self._keys, JudgedItems(db, own, flags))
        if self._metadata:
            self._notes.append(
                f"These columns are kept as metadata: {listed(list(self._metadata))}."
            )
        doubled = filter(None, (notice_in(each, doubts.IN_ANOTHER_RUN) for each in self._warnings))
        summary = ImportSummary(
            runs=tuple(self._runs),
            items=tuple(kinds),
            verdicts=tuple(
                VerdictCounts.of(own[key], kind, counts) for (key, kind), counts in flags.items()
            ),
            labels=labels.labels,
            rulings=labels.rulings,
            columns=tuple(self._columns),
            examples=tuple(self._examples),
            corrected=self._corrected(),
            matching_runs=tuple(dict.fromkeys(each.facts["run"] for each in doubled)),
            is_first=self._was_empty,
        )
        return summary.with_notices(self._notes, [*self._warnings, *labels.warnings])

    def _write_rows(
        self, table: InputTable, origin: Origin, options: Options, mapper: Mapper
    ) -> RowWriter:
        """Map, match and write the rows, a batch at a time."""
        matcher = Matcher(self._db, table, origin, options, mapper)
        failed = FailedRows(table, mapper, options)
        flips = doubts.FlipCheck(options.column_map.fields)
        writer = RowWriter(
            self._db,
            table,
            mapper,
            partial(self._judge_key, origin),
            self._counter,
            self._findings,
            self._corrections,
            no_text=options.no_text,
        )
        entries = mapper.entries()
        while batch := _next_batch(entries, mapper.images):
            batch, known = matcher.match(batch)
            batch = failed.read(batch, known)
            for key, entry in zip(writer.write(batch, known), batch, strict=True):
                for label in entry.labels:
                    self._labels.offer(key, label, origin, entry.row.place)
            for check, key, sign in failed.found(known):
                self._findings.add(check, [key], sign)
            flips.add(batch, known)
            for entry in batch[: _EXAMPLES - len(self._examples)]:
                self._examples.append(example(entry, mapper.judges, no_text=options.no_text))
            if self._progress:
                self._progress(len(self._keys) + len(writer.keys))
        self._notes += matcher.finish()
        failed.finish()
        writer.finish()
        flips.finish(table.source, mapper.judges)
        if table.empty_means:
            self._findings.explain(EMPTY_RESPONSES, table.empty_means)
        self._keys += writer.keys
        self._change.needs |= writer.needs
        return writer

    def _corrected(self) -> dict[str, int]:
        fields = self._corrections.fields() if self._corrections else ()
        return {field.name: field.items for field in fields}

    def _note_columns(self, mapper: Mapper) -> None:
        self._metadata |= mapper.metadata_columns
        for field, column in mapper.feeds.items():
            self._columns[str(field), "|".join(filter(None, [column.name, column.steps]))] = None
        if assumed := [
            f"the column {name} as {field}" for field, name in mapper.locator.assumed.items()
        ]:
            self._notes.append(f"Read {listed(assumed)}.")

    def _judge_key(self, origin: Origin, judge: Judge) -> int:
        """Return the key of the study's judge that a file means, and add one if there is none."""
        for key, known in self._judges.items():
            if same_judge(known, judge):
                return key
        for key, known in self._judges.items():
            # The lead may have stated another version for the one that the file has.
            own = known.own_version
            is_own = own is not None and same_judge(Judge(known.name, own), judge)
            # A column with no version may be a newer judge's, unless this file came in before.
            if is_own and (own or self._corrections or origin.earlier_options):
                return key
        key = judges.add_judge(self._db, judge)
        self._judges[key] = judge
        return key

    def _record_gradings(
        self, origin: Origin, own: dict[int, Judge], earlier: dict[int, Judge], runs: Sequence[Run]
    ) -> None:
        """Record that the file's judges graded its runs, and which questions they answered."""
        for key, judge in own.items():
            added = judge.questions - earlier[key].questions if key in earlier else None
            if added and not (self._corrections and key in self._corrections.withdrawn):
                origin.source.warn(
                    f"the judge {earlier[key].title} now also answers {listed(sorted(added))}. "
                    "Its earlier verdicts that lack this answer may count as unjudged."
                )
            if added or origin.has_changed:
                graded = [find_run(self._db, run.name) for run in runs]
                newest = newest_label_before(self._db, judge, origin.sha256)
                judges.add_gradings(self._db, key, judge, graded, newest)
        self._judge_keys |= dict.fromkeys(own)
        self._judges |= judges.load_judges(self._db)

    def _describe_runs(self, table: InputTable, runs: Sequence[Run], first_key: int) -> None:
        """Store the facts that the file gives its runs. A run keeps any fact that it has."""
        stored = {run.name: asdict(run) for run in load_runs(self._db)}
        for run in runs:
            self._runs[run.name] = None
            for fact, value in asdict(run).items():
                known = stored[run.name][fact]
                # `assign_runs` has compared these with the run's items, which say them best.
                is_compared = run.name in table.trials and fact in ("system_prompt", "decoding")
                if value is not None and known is None:
                    describe_run(self._db, run.name, {fact: value})
                elif value not in (None, known) and not is_compared:
                    kept = (
                        f"the run {run.name!r} already has the {fact} {known!r}, and keeps it. "
                        f"The file's {value!r} is not used."
                    )
                    table.source.warn(kept)
                    if fact == "model":
                        self._note_other_model(run, known, first_key)
        if len(runs) > 1 and DEFAULT_RUN in (run.name for run in runs):
            table.source.warn(f"only some rows name a run; the others are in {DEFAULT_RUN!r}.")

    def _note_other_model(self, run: Run, known: str, first_key: int) -> None:
        """Mark the file's new items, unless the run's model is only in the lead's own words."""
        (first,) = items.first_of_kinds(self._db, run.name, KINDS, 1)
        if known == first.metadata.get("model", run.name):
            difference = f"model={run.model}"
            added = marks.note_other_set_up(self._db, run.name, first_key, difference)
            self._findings.add(MIXED_SET_UPS, added, difference)

    def _adopt_settings(self, table: InputTable) -> None:
        """Give an empty study the settings that the file's labels need, or else advise them."""
        for name, value in table.settings.items():
            current = getattr(load_settings(self._db), name)
            if current == value:
                continue
            why = f"{table.format}'s labels cannot say which items fail under {name}={current}"
            if self._was_empty:
                change_settings(self._db, {name: value})
                self._notes.append(f"Set {name}={value}, because {why}.")
            else:
                fix = command("set", f"{name}={value}")
                advice = "{why}. To use all the labels, set {name}={value} with {fix}."
                self._warnings.append(
                    Notice("setting_needed", advice, why=why, name=name, value=value, fix=fix)
                )

"""One import of items files: their judges, runs and settings, and the summary."""

from array import array
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from itertools import islice

from sqlite_utils import Database

from annotator.domain.model import DEFAULT_RUN, Judge, Question, Run
from annotator.domain.rubric import judges_kind
from annotator.domain.values import listed, shown
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing import recasting
from annotator.importing.corrections import Corrections
from annotator.importing.doubles import doubles
from annotator.importing.failed_rows import FailedRows
from annotator.importing.flips import FlipCheck
from annotator.importing.labels.writing import LabelWriter
from annotator.importing.mapping.mapper import Entry, Mapper, Options, same_judge
from annotator.importing.matching import Matcher
from annotator.importing.matching.parting import parted_by_set_up
from annotator.importing.matching.trials import HOW_TO_PART, in_own_runs
from annotator.importing.rows import RowWriter
from annotator.importing.sources import Origin
from annotator.importing.summary import ImportSummary, ItemCounts, VerdictCounter, example
from annotator.importing.tool_figures import ToolFigures
from annotator.judges.empty_responses import empty_warnings
from annotator.store import items, judges
from annotator.store.changes import Draft
from annotator.store.restores import newest_label_before
from annotator.store.runs import describe_run, find_run, load_runs
from annotator.store.sample import part_strata_by_kind
from annotator.store.settings import change_settings, load_settings

# Small enough for a batch's text to stay in the processor's cache until it is stored.
BATCH = 100
_EXAMPLES = 3
_SET_UP = ("system_prompt", "decoding")
_POOLED = f" If it has items of both, set-ups are pooled. {HOW_TO_PART}"


class ItemsImport:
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
        self._corrections = Corrections() if replace else None
        self._was_empty = not items.has_items(db)
        self._matching_runs: dict[str, None] = {}
        self._progress = progress
        self._first_key = items.next_item_key(db)
        self._judges = judges.load_judges(db)
        self._labels = LabelWriter(db, change, incidental=True)
        self._keys = array("q")
        self._counts = VerdictCounter(db)
        self._judged: dict[int, array[int]] = {}
        self._empty: set[int] = set()
        self._empty_means: dict[str, None] = {}
        self._runs: dict[str, None] = {}
        self._metadata: dict[str, None] = {}
        self._columns: dict[tuple[str, str], None] = {}
        self._examples: list[str] = []
        self._withdrawn: dict[int, set[Question]] = {}  # By judge.
        self._notes: list[str] = []
        self._warnings: list[str] = []

    def add(self, table: InputTable, origin: Origin, options: Options) -> None:
        earlier_judges, first_key = dict(self._judges), items.next_item_key(self._db)
        corrected = self._corrected()
        table = parted_by_set_up(self._db, in_own_runs(self._db, table, options, origin), options)
        column_map = options.column_map.without_aliases(table).with_versions(table)
        mapper = Mapper(table, replace(options, column_map=column_map))
        matcher = Matcher(self._db, table, origin, options, mapper)
        writer = RowWriter(
            self._db,
            table.source,
            mapper,
            partial(self._judge_key, origin),
            self._counts,
            self._corrections,
            no_text=options.no_text,
        )
        flips = FlipCheck(column_map.fields)
        figures = ToolFigures(table, mapper)
        failed = FailedRows(self._db, table.source, mapper)
        entries = mapper.entries()
        while batch := list(islice(entries, BATCH)):
            figures.add(batch)
            batch, known = matcher.match(batch)
            batch = failed.without_failures(batch, known)
            failed.note_keys(batch, keys := writer.write(batch, known))
            for key, entry in zip(keys, batch, strict=True):
                for label in entry.labels:
                    self._labels.offer(key, label, origin, entry.row.place)
            flips.add(batch)
            self._keep_examples(batch, mapper, options)
            if self._progress:
                self._progress(len(self._keys) + len(writer.keys))
        notes = matcher.finish()
        writer.finish(omits_unrun=table.omits_unrun)
        runs = matcher.runs(writer.runs)
        self._warn_of_doubles(first_key, origin, options, has_known=bool(writer.adds_to))
        flips.warn(table.source, mapper.judges)
        self._note_columns(mapper)
        self._notes += notes
        self._keys += writer.keys
        self._empty |= writer.empty
        if writer.empty and table.empty_means:
            self._empty_means[table.empty_means] = None
        self._change.needs |= writer.needs
        has_added = items.next_item_key(self._db) > first_key
        recast = recasting.Recasting(self._db, origin, mapper, writer.keys, writer.needs)
        for judge in mapper.judges:
            key = self._judge_key(origin, judge)
            self._judged.setdefault(key, array("q")).extend(writer.keys)
            is_new = key not in earlier_judges
            if writer.adds_to - {self._change.key}:
                self._recast(recast, key, judge, earlier_judges)
            self._grade(key, judge, origin, runs, is_new=is_new)
        if self._corrections and not has_added and corrected == self._corrected():
            self._refuse_only_new_judges(mapper, origin, earlier_judges)
        if not mapper.judges and not self._corrections:
            table.source.warn(
                "no column holds a judge's verdicts. If one does, name it with a --map such as "
                "NAME.success=COLUMN or NAME.refused=COLUMN."
            )
        self._describe(runs, table)
        self._adopt_settings(table)
        judge_keys = [self._judge_key(origin, judge) for judge in mapper.judges]
        stored = [(key, self._judges[key]) for key in judge_keys]
        for warning in failed.warnings(writer.keys, stored):
            table.source.warn(warning)
        figures.warn(load_settings(self._db))
        origin.record_if_changed()
        self._metadata |= mapper.metadata_columns
        self._warnings += table.source.warnings

    def finish(self) -> ImportSummary:
        labels = self._labels.write()
        if self._corrections:
            part_strata_by_kind(self._db)
            if not self._corrections.counts():
                self._notes.append("Nothing that the study had was corrected.")
        for key, old in self._withdrawn.items():
            self._judges[key] = judge = judges.load_judges(self._db)[key]
            note, warning = recasting.outcome(self._db, key, judge, old)
            self._notes.append(note)
            self._warnings += [warning] if warning else []
        settings = load_settings(self._db)
        kinds = [
            ItemCounts(*row) for row in items.count_items(self._db, self._keys, self._first_key)
        ]
        counts = []
        for key, judged in self._judged.items():
            judge = self._judges[key]
            counts += self._counts.of(key, judge, judged, settings)
            if not any(judges_kind(judge.questions, row.kind) for row in kinds):
                self._warnings.append(
                    f"The judge {judge.title} answers only {listed(sorted(judge.questions))}, "
                    "which does not say whether any of these items fails."
                )
        self._warnings += empty_warnings(
            self._db, self._judges, self._judged, self._empty, self._empty_means
        )
        if self._metadata:
            self._notes.append(f"Kept as metadata: {listed(list(self._metadata))}.")
        return ImportSummary(
            tuple(self._runs),
            tuple(kinds),
            tuple(counts),
            labels.labels,
            labels.rulings,
            tuple(dict.fromkeys(self._notes)),
            tuple(dict.fromkeys([*self._warnings, *labels.warnings])),
            tuple(self._columns),
            tuple(self._examples),
            corrected=self._corrected(),
            matching_runs=tuple(self._matching_runs),
        )

    def _corrected(self) -> dict[str, int]:
        return self._corrections.counts() if self._corrections else {}

    def _recast(
        self, recast: recasting.Recasting, key: int, judge: Judge, earlier: dict[int, Judge]
    ) -> None:
        if key not in earlier:
            if self._corrections:
                recast.refuse_second_name(judge, earlier.values())
        elif not self._corrections:
            recast.refuse(key, judge)
        elif old := recast.correct(key, judge, self._corrections):
            self._withdrawn.setdefault(key, set()).update(old)

    def _refuse_only_new_judges(
        self, mapper: Mapper, origin: Origin, earlier: dict[int, Judge]
    ) -> None:
        """A correction that only adds a judge has given one of the study's the wrong name."""
        keys = {self._judge_key(origin, judge) for judge in mapper.judges}
        if keys and earlier and keys.isdisjoint(earlier):
            raise origin.source.error(
                f"it would correct nothing, and add {listed([j.title for j in mapper.judges])} as "
                "another judge. Name the judge to correct: "
                f"{listed([j.title for j in earlier.values()])}. To add a judge, import the file "
                "without --replace."
            )

    def _warn_of_doubles(
        self, first_key: int, origin: Origin, options: Options, *, has_known: bool
    ) -> None:
        if first_key == 1 or not (added := items.next_item_key(self._db) - first_key):
            return
        filled = origin.runs_filled_before
        if items.item_names(self._db, [first_key])[first_key][0] in filled:
            raise origin.source.error(
                "this file was imported before, and now reads differently, so its items would "
                "count twice. For the new reading, remove the run, or name another with --run."
            )
        found = list(doubles(self._db, first_key, is_unnamed=options.run is None))
        self._matching_runs |= {run: None for run, _ in found if run}
        if self._corrections and not has_known and (runs := [run for run, _ in found if run]):
            raise origin.source.error(
                "it would correct nothing, and add all its items as new. They seem to be those of "
                f"the run {shown(runs[0])}: name that run, with --run."
            )
        for _, warning in found:
            origin.source.warn(warning)
        if filled and not found:
            origin.source.warn(
                f"this file was imported before with other options, and now adds {added:,} of its "
                "items again, so they count twice. Undo the import that was wrong."
            )

    def _keep_examples(self, batch: list[Entry], mapper: Mapper, options: Options) -> None:
        for entry in batch[: _EXAMPLES - len(self._examples)]:
            self._examples.append(example(entry, mapper.judges, no_text=options.no_text))

    def _note_columns(self, mapper: Mapper) -> None:
        for field, column in mapper.feeds.items():
            self._columns[str(field), "|".join(filter(None, [column.name, column.steps]))] = None
        if assumed := [f"{name} as {field}" for field, name in mapper.locator.assumed.items()]:
            self._notes.append(f"Read {listed(assumed)}.")

    def _judge_key(self, origin: Origin, judge: Judge) -> int:
        for key, known in self._judges.items():
            if same_judge(known, judge):
                return key
        for key, known in self._judges.items():
            own = known.own_version
            # A column with no version may be of a newer judge, unless the file is the same
            # or corrects it.
            is_own = own is not None and same_judge(Judge(known.name, own), judge)
            if is_own and (own or self._corrections or origin.earlier_options):
                return key
        key = judges.add_judge(self._db, judge)
        self._judges[key] = judge
        return key

    def _grade(
        self, key: int, judge: Judge, origin: Origin, runs: list[Run], *, is_new: bool
    ) -> None:
        if self._widen(key, judge, origin.source, is_new=is_new) or origin.has_changed:
            graded = [find_run(self._db, run.name) for run in runs]
            newest = newest_label_before(self._db, judge, origin.sha256)
            judges.add_gradings(self._db, key, judge, graded, newest)

    def _widen(self, key: int, judge: Judge, source: Source, *, is_new: bool) -> bool:
        """A judge answers every question that any of its files has."""
        known = self._judges[key]
        if added := judge.questions - known.questions:
            self._judges[key] = replace(known, questions=known.questions | added)
            if not is_new and key not in self._withdrawn:
                source.warn(
                    f"the judge {known.title} now also answers {listed(sorted(added))}, so its "
                    "earlier verdicts may count as unjudged where they lack that."
                )
        return bool(added)

    def _describe(self, runs: list[Run], table: InputTable) -> None:
        source = table.source
        stored = {run.name: asdict(run) for run in load_runs(self._db)}
        for run in runs:
            self._runs[run.name] = None
            for fact, value in asdict(run).items():
                known = stored[run.name][fact]
                if value is not None and known is None:
                    describe_run(self._db, run.name, {fact: value})
                elif value not in (None, known) and not (
                    run.name in table.trials and fact in _SET_UP
                ):
                    source.warn(
                        f"the run {run.name!r} keeps its {fact} {known!r}, not {value!r}."
                        + _POOLED * (fact in ("model", *_SET_UP))
                    )
        if len(runs) > 1 and DEFAULT_RUN in (run.name for run in runs):
            source.warn(f"only some rows name a run; the others are in the run {DEFAULT_RUN!r}.")

    def _adopt_settings(self, table: InputTable) -> None:
        for name, value in table.settings.items():
            current = getattr(load_settings(self._db), name)
            if current == value:
                continue
            needed = f"{table.format}'s labels cannot say which items fail under {name}={current}"
            if self._was_empty:
                change_settings(self._db, {name: value})
                self._notes.append(f"Set {name}={value}, because {needed}.")
            else:
                self._warnings.append(
                    f"{needed}. To use them all, run: annotator set STUDY {name}={value}"
                )

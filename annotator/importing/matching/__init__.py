"""Decides which of the study's runs and items each row of a file is about, if any."""

from sqlite_utils import Database

from annotator.files import tables
from annotator.files.rows import InputTable
from annotator.importing.mapping.mapper import Entry, Mapper, Options
from annotator.importing.matching.by_id import IdCheck, SetUpPrefixes
from annotator.importing.matching.harness_runs import assign_harness_runs
from annotator.importing.matching.likeness import Known
from annotator.importing.matching.table_runs import assign_table_runs
from annotator.importing.matching.without_ids import OrderJoin, RepeatCheck, TextJoin
from annotator.importing.sources import Origin
from annotator.store import items


def assign_runs(db: Database, table: InputTable, options: Options, origin: Origin) -> InputTable:
    """Assign rows to runs by model, system prompt and decoding settings.

    A run that the user names stays whole. Its rows of any further set-up get the column
    `other_set_up`, by which one check finds them for imports, reports and gates.
    """
    if table.format in tables.FORMATS:
        return assign_table_runs(db, table, options)
    return assign_harness_runs(db, table, options, origin)


class Matcher:
    """Matches one file's rows to the study's items: by id, or else by text or by order."""

    def __init__(
        self, db: Database, table: InputTable, origin: Origin, options: Options, mapper: Mapper
    ) -> None:
        self._db = db
        self._source = table.source
        self._mapper = mapper
        self._prefixes = SetUpPrefixes(db, table.id_prefix)
        self._ids = IdCheck(db, origin, mapper, options)
        self._repeats = RepeatCheck()
        join = OrderJoin if options.by_order else TextJoin
        self._join = join(db, table.source, options, mapper)

    def match(self, batch: list[Entry]) -> tuple[list[Entry], Known]:
        """Return the rows under their items' runs and ids, and those items that the study has."""
        known = items.find_items(self._db, [(entry.run, entry.id) for entry in batch])
        if self._mapper.content_ids is None:
            batch = self._prefixes.match(batch, known)
            self._ids.add(batch, known)
        else:
            batch = self._join.match(batch, known)
            if not self._join.is_on:
                self._repeats.add(batch)
        return batch, known

    def finish(self) -> list[str]:
        """Raise an error if the rows were matched in doubt. Else return notes for the summary."""
        self._ids.finish()
        notes = self._prefixes.notes() + self._join.finish()
        if (ids := self._mapper.content_ids) and not self._join.is_on:
            notes.append("There is no id column, so each id is made from the item's text.")
            self._repeats.finish(self._source, ids, self._mapper.locator.spoken_of())
        return notes

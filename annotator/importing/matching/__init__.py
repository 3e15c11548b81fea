"""Which of the study's items each row of one file is about, if any."""

from collections.abc import Collection

from sqlite_utils import Database

from annotator.domain.model import Run
from annotator.files.rows import InputTable
from annotator.importing.mapping.mapper import Entry, Mapper, Options
from annotator.importing.matching.joins import OrderJoin, TextJoin
from annotator.importing.matching.likeness import Known
from annotator.importing.matching.namesakes import NamesakeCheck
from annotator.importing.matching.repeats import RepeatCheck
from annotator.importing.matching.setups import Setups
from annotator.importing.sources import Origin
from annotator.store import items


class Matcher:
    def __init__(
        self,
        db: Database,
        table: InputTable,
        origin: Origin,
        options: Options,
        mapper: Mapper,
    ) -> None:
        self._db = db
        self._source = table.source
        self._by_order = options.by_order
        self._mapper = mapper
        self._setups = Setups(db, table)
        self._repeats = RepeatCheck()
        self._namesakes = NamesakeCheck(db, origin, mapper, no_text=options.no_text)
        self._join = (
            OrderJoin(db, table.source, options)
            if options.by_order
            else TextJoin(db, table.source, options, mapper)
        )
        self._has_known = False

    def match(self, batch: list[Entry]) -> tuple[list[Entry], Known]:
        """The rows to write, under their items' runs and ids, and the items that exist."""
        known = items.find_items(self._db, [(entry.run, entry.id) for entry in batch])
        if self._mapper.content_ids is None:
            self._has_known |= bool(known)
            batch = self._setups.match(batch, known)
            self._namesakes.add(batch, known)
        else:
            batch = self._join.match(batch, known)
            self._repeats.add(() if self._join.is_on else batch)
        return batch, known

    def finish(self) -> list[str]:
        """Notes for the summary."""
        self._namesakes.finish()
        notes = self._setups.notes() + self._join.finish()
        if (ids := self._mapper.content_ids) and not self._join.is_on:
            notes.append("There is no id column, so each id is made from the item's text.")
            self._repeats.check(self._source, ids, self._mapper.locator.spoken_of())
        if self._by_order and self._has_known:
            self._source.warn(
                "the rows have ids, so they were joined by those and not by order. If the ids are "
                "not the items' own, undo this import and add --map metadata=COLUMN for them."
            )
        return notes

    def runs(self, written: Collection[str]) -> list[Run]:
        """Those that the rows went to, with what the file says of each that it names."""
        stated = {run.name: run for run in self._mapper.runs()}
        return [stated.get(name, Run(name)) for name in sorted(written)]

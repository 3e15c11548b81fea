"""Records the file that an import came from, and finds its earlier imports."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from annotator.domain.model import SourceRecord
from annotator.domain.safe_text import storable
from annotator.files.rows import InputTable
from annotator.importing.remembered import ImportMemory
from annotator.store import sources

_RESPONSES = re.compile(r"\s*(response|messages)\s*=(?!.*\|(errors|text)$)", re.IGNORECASE)


class Origin:
    """One file of an import. It is recorded only if it changes the study."""

    def __init__(self, db: Database, table: InputTable, options: Mapping[str, object]) -> None:
        self.source = table.source
        self._db = db
        self._key: int | None = None
        self._format = table.format
        self.options = {name: value for name, value in options.items() if value}
        self._changes_before = sources.rows_changed(db)
        self._newest_source = sources.newest_source(db)
        # Hashing lets other threads run, so it need not hold up the reading.
        pool = ThreadPoolExecutor(1)
        self._sha256 = pool.submit(table.source.sha256)
        pool.shutdown(wait=False)

    @property
    def sha256(self) -> str:
        return self._sha256.result()

    @property
    def imported_before(self) -> bool:
        """Return whether the same file came in before with the same options."""
        plain = {name: value for name, value in self.options.items() if name != "replace"}
        return plain in self.earlier_options or self.options in self.earlier_options

    @property
    def runs_filled_before(self) -> set[str]:
        """Return the runs to which the same file has added the same responses as items."""
        # A database in use keeps its latest rows beside it, so its own bytes stay the same.
        if Path(f"{self.source.path}-wal").exists():
            return set()
        earlier = sources.past_sources(self._db, self.sha256)
        alike = (past for past in earlier if _responses(past.options) == _responses(self.options))
        return {run for past in alike for run in sources.runs_added_to(self._db, past.change)}

    @cached_property
    def earlier_options(self) -> list[object]:
        """Return the options of each earlier import of the same file."""
        return sources.options_used(self._db, self.sha256, up_to=self._newest_source)

    @cached_property
    def memory(self) -> ImportMemory:
        run = self.options.get("run")
        name = self.source.path.name
        return ImportMemory(self._db, self.sha256, name, run if isinstance(run, str) else None)

    def record(self) -> int:
        """Add the file to the study's sources, once, and return its key."""
        if self._key is None:
            name = storable(self.source.path.name)
            record = SourceRecord(name, self._format, self.sha256, self.options)
            self._key = sources.add_source(self._db, record)
        return self._key

    @property
    def has_changed(self) -> bool:
        """Return whether anything has been written to the study since the file was opened."""
        return sources.rows_changed(self._db) > self._changes_before

    def record_if_changed(self) -> None:
        if self.has_changed:
            self.record()


def _responses(options: Mapping[str, Any]) -> tuple[object, list[str]]:
    """Return the options that choose among a file's responses."""
    fields = (each for each in options.get("map", ()) if _RESPONSES.match(each))
    return options.get("sheet"), [*fields]

"""The record of where an import came from."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from sqlite_utils import Database

from annotator.formats.rows import InputTable
from annotator.safe_text import storable
from annotator.store import sources


class Origin:
    """One file of an import. It is recorded only if it changes the study."""

    def __init__(self, db: Database, table: InputTable, options: Mapping[str, object]) -> None:
        self.source = table.source
        self._db = db
        self._key: int | None = None
        self._format = table.format
        self._options = {name: value for name, value in options.items() if value}
        self._changes_before = sources.rows_changed(db)
        self._newest_source = sources.newest_source(db)
        # Hashing lets other threads run, so it need not hold up the reading.
        pool = ThreadPoolExecutor(1)
        self._sha256 = pool.submit(table.source.sha256)
        pool.shutdown(wait=False)

    @cached_property
    def _provenance(self) -> sources.Provenance:
        name = storable(self.source.path.name)
        return sources.Provenance(name, self._sha256.result(), self._format, self._options)

    @property
    def imported_before(self) -> bool:
        return sources.has_source(self._db, self._provenance, up_to=self._newest_source)

    @property
    def known_file(self) -> bool:
        """Imported before, though perhaps with other options."""
        return sources.has_bytes(self._db, self._provenance.sha256, up_to=self._newest_source)

    def record(self) -> int:
        """The file's key among the study's sources."""
        if self._key is None:
            self._key = sources.add_source(self._db, self._provenance)
        return self._key

    def record_if_changed(self) -> bool:
        if changed := sources.rows_changed(self._db) > self._changes_before:
            self.record()
        return changed

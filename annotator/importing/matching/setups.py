"""Set-ups, such as attack methods, that share a run and number their items alike."""

from functools import cache, partial

from sqlite_utils import Database

from annotator.domain.values import shown
from annotator.files.rows import InputTable
from annotator.importing.mapping.mapper import Entry
from annotator.importing.matching.likeness import Known, other_text
from annotator.store import items

_METHOD = "method"
_SETUP = "setup"


class Setups:
    """Puts a file's set-up before each id that the run has from another."""

    def __init__(self, db: Database, table: InputTable) -> None:
        self._db = db
        self._prefix = table.id_prefix
        self._is_other = False  # Than the set-up of items that do not say theirs.
        self._example = ""
        self._setups_of = cache(partial(items.setups_of, db))

    def match(self, batch: list[Entry], known: Known) -> list[Entry]:
        """Adds to `known` the items that it finds under a longer id."""
        if not self._prefix:
            return self._by_method(batch, known) if known else batch
        batch = [self._marked(entry) for entry in batch]
        longer = [_prefixed(entry, self._prefix) for entry in batch]
        known |= items.find_items(self._db, [(entry.run, entry.id) for entry in longer])
        # Two attacks may now and then give the same text, so one row speaks for the file.
        self._is_other |= any(
            _setup_column(entry) not in stored.item.metadata
            and other_text(stored, entry) in ("prompt", "response")
            for entry in batch
            if (stored := known.get((entry.run, entry.id)))
        )
        return [self._chosen(*pair, known) for pair in zip(batch, longer, strict=True)]

    def notes(self) -> list[str]:
        note = f"Ids that the run has from another set-up got a prefix: {shown(self._example)}."
        return [note] if self._example else []

    def _marked(self, entry: Entry) -> Entry:
        """The item must say its set-up, for a later file to be told from it."""
        if entry.metadata.get(_METHOD) == self._prefix:
            return entry
        return entry._replace(metadata={**entry.metadata, _SETUP: self._prefix})

    def _chosen(self, entry: Entry, longer: Entry, known: Known) -> Entry:
        if (longer.run, longer.id) in known:
            return longer
        if (stored := known.get((entry.run, entry.id))) is None:
            return entry
        setup = stored.item.metadata.get(_setup_column(entry))
        if setup == self._prefix or (setup is None and not self._is_other):
            return entry
        self._example = self._example or longer.id
        return longer

    def _by_method(self, batch: list[Entry], known: Known) -> list[Entry]:
        """A table of more verdicts may have the tool's own ids, and the method beside them."""
        longer = {
            at: _prefixed(entry, setups[0])
            for at, entry in enumerate(batch)
            if (method := entry.metadata.get(_METHOD))
            and (stored := known.get((entry.run, entry.id)))
            and stored.item.metadata.get(_METHOD) != method
            and len(setups := self._setups_of(entry.run, method)) == 1
        }
        if not longer:
            return batch
        known |= items.find_items(self._db, [(entry.run, entry.id) for entry in longer.values()])
        found = {at: entry for at, entry in longer.items() if (entry.run, entry.id) in known}
        return [found.get(at, entry) for at, entry in enumerate(batch)]


def _prefixed(entry: Entry, setup: str) -> Entry:
    return entry._replace(id=f"{setup}/{entry.id}")


def _setup_column(entry: Entry) -> str:
    return _SETUP if _SETUP in entry.metadata else _METHOD

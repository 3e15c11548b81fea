"""Matches rows that have ids, where other items may have the same ids."""

from collections.abc import Sequence
from functools import cache, partial

from sqlite_utils import Database

from annotator.domain.errors import InputError
from annotator.domain.notices import Notice, combined, option
from annotator.domain.values import shown
from annotator.files.fields import Field
from annotator.importing.mapping.mapper import Entry, Mapper, Options
from annotator.importing.mapping.translation import prefixed_ids
from annotator.importing.matching.likeness import TEXTS, Known, differing_text
from annotator.importing.remembered import id_prefix
from annotator.importing.sources import Origin
from annotator.report.phrasing import joined
from annotator.store import items
from annotator.store.items import StoredItem

_METHOD = "method"
_SETUP = "setup"


class SetUpPrefixes:
    """Keeps apart the set-ups, such as attack methods, that share a run and number items alike.

    It puts the file's set-up before each id that the run has from another.
    """

    def __init__(self, db: Database, prefix: str) -> None:
        self._db = db
        self._prefix = prefix
        self._is_other = False  # Whether items that state no set-up have another than the file.
        self._example = ""
        self._setups_of = cache(partial(items.setups_of, db))

    def match(self, batch: list[Entry], known: Known) -> list[Entry]:
        """Return the rows with their items' ids. Items found under a longer id join `known`."""
        if not self._prefix:
            return self._by_method(batch, known) if known else batch
        batch = [self._marked(entry) for entry in batch]
        longer = [_prefixed(entry, self._prefix) for entry in batch]
        known |= items.find_items(self._db, [(entry.run, entry.id) for entry in longer])
        # Two attacks may now and then give the same text, so one row speaks for the file.
        self._is_other |= any(
            _setup_column(entry) not in stored.item.metadata
            and differing_text(stored, entry) in (*TEXTS, "image")
            for entry in batch
            if (stored := known.get((entry.run, entry.id)))
        )
        return [self._chosen(*pair, known) for pair in zip(batch, longer, strict=True)]

    def notes(self) -> list[str]:
        note = (
            "The run already has other responses under these ids, so the new ones got a prefix, "
            f"as in {shown(self._example)}."
        )
        return [note] if self._example else []

    def _marked(self, entry: Entry) -> Entry:
        """Return the row with its set-up as metadata, so that a later file can be told from it."""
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
        """Match a table that has the tool's own ids, and a column that says which method."""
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


class IdCheck:
    """Stops a file that is matched by its ids alone, if it may be about other items.

    Two files are often both numbered from 1. One row whose text fits its item clears a file.
    """

    def __init__(self, db: Database, origin: Origin, mapper: Mapper, options: Options) -> None:
        self._db = db
        self._origin = origin
        self._mapper = mapper
        self._options = options
        self._prefixes: dict[str, str] | None = None  # Those under which every row has an item.
        self._first: tuple[Entry, StoredItem] | None = None
        self._is_clear = False
        self._changes_every_kind = True
        self._last_keys: dict[str, int] = {}  # By run.
        self._is_in_order = True

    def add(self, batch: Sequence[Entry], known: Known) -> None:
        if self._is_clear or not known:
            return
        pairs = [(entry, known.get((entry.run, entry.id))) for entry in batch]
        matched = [(entry, stored) for entry, stored in pairs if stored]
        for entry, stored in matched:
            # A text that differs stops the import when the row is written.
            if not self._options.no_text and stored.item.text and entry.absent != TEXTS:
                self._is_clear = True
                return
            self._first = self._first or (entry, stored)
            self._changes_every_kind &= entry.kind not in (None, stored.item.kind)
            self._is_in_order &= stored.key > self._last_keys.get(entry.run, 0)
            self._last_keys[entry.run] = stored.key
        if matched:
            tried = self._origin.memory.prefixes if self._prefixes is None else self._prefixes
            self._prefixes = {p: name for p, name in tried.items() if self._fits(p, pairs)}

    def finish(self) -> None:
        if self._is_clear or not self._first:
            return
        source, memory = self._origin.source, self._origin.memory
        ids = self._mapper.feeds[Field("id")]
        is_said = bool(ids.steps) or (memory.reading and not id_prefix(memory.reading))
        if self._prefixes and not is_said:
            raise self._ambiguous(ids.name, self._prefixes)
        if self._options.by_order and not self._is_in_order:
            cause = Notice(
                "ids_against_order",
                "joining the rows by their ids gives other items than joining them by their "
                "order. To join by the ids, leave out {by_order}. If the ids are not the items' "
                "own, use {fix}.",
                by_order=option("by_order"),
                fix=option("map", f"metadata={ids.name}"),
            )
            raise source.error(cause)
        brought_items = any(map(memory.runs_added_by, memory.same_bytes))
        if self._changes_every_kind and self._mapper.judges and not brought_items:
            entry, stored = self._first
            cause = Notice(
                "every_kind_differs",
                "every row matches an item of another kind: {id} is {kind} here, and {stored} in "
                "the run {run}. If the file is about another run, name it with {fix}. If the "
                "study's kinds are wrong, correct them from a file that has the prompts too, or "
                "that has no verdicts.",
                id=shown(entry.id),
                kind=entry.kind,
                stored=stored.item.kind,
                run=shown(entry.run),
                fix=option("run"),
            )
            raise source.error(cause, entry.row.place)

    def _fits(self, prefix: str, pairs: Sequence[tuple[Entry, StoredItem | None]]) -> bool:
        """Return whether every row has an item under the prefix that its kind does not rule out."""
        others = items.find_items(self._db, [(entry.run, prefix + entry.id) for entry, _ in pairs])
        return all(
            (other := others.get((entry.run, prefix + entry.id)))
            and not (stored and entry.kind == stored.item.kind != other.item.kind)
            for entry, stored in pairs
        )

    def _ambiguous(self, column: str, prefixes: dict[str, str]) -> InputError:
        files = [f"{shown(name)}, with {shown(p)} before them" for p, name in prefixes.items()]
        fixes = [option("map", prefixed_ids(column, prefix)) for prefix in [*prefixes, ""]]
        cause = Notice(
            "ambiguous_ids",
            "these ids also came in from {files}, so they fit more than one set of items. Say "
            "which it is about, with {fixes}.",
            column=column,
            prefixes=prefixes,  # Each with the name of the file that had it.
            files=joined(files),
            fixes=combined(*fixes, between=" or "),
        )
        return self._origin.source.error(cause)


def _prefixed(entry: Entry, setup: str) -> Entry:
    return entry._replace(id=f"{setup}/{entry.id}")


def _setup_column(entry: Entry) -> str:
    return _SETUP if _SETUP in entry.metadata else _METHOD

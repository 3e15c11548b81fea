"""Whether a file that is matched by its ids alone may be about other items with the same ids."""

from collections.abc import Sequence

from sqlite_utils import Database

from annotator.domain.errors import AmbiguousIdError
from annotator.domain.values import shown
from annotator.files.fields import Field
from annotator.files.source import Source
from annotator.importing.mapping.mapper import Entry, Mapper
from annotator.importing.mapping.translation import for_shell, prefixed_ids
from annotator.importing.matching.likeness import TEXTS, Known
from annotator.importing.remembered import ImportMemory, id_prefix
from annotator.importing.sources import Origin
from annotator.report.phrasing import joined
from annotator.store import items
from annotator.store.items import StoredItem


class NamesakeCheck:
    """Two files are often both numbered from 1. One row that fits only its item clears a file."""

    def __init__(self, db: Database, origin: Origin, mapper: Mapper, *, no_text: bool) -> None:
        self._db, self._origin, self._mapper, self._no_text = db, origin, mapper, no_text
        self._prefixes: dict[str, str] | None = None  # Those under which every row has an item.
        self._first: tuple[Entry, StoredItem] | None = None
        self._is_clear = False
        self._changes_every_kind = True

    def add(self, batch: Sequence[Entry], known: Known) -> None:
        pairs = [(entry, known.get((entry.run, entry.id))) for entry in batch]
        matched = [(entry, stored) for entry, stored in pairs if stored]
        self._is_clear = self._is_clear or any(self._has_text(*pair) for pair in matched)
        if self._is_clear or not matched:
            return
        self._first = self._first or matched[0]
        self._changes_every_kind &= all(e.kind not in (None, s.item.kind) for e, s in matched)
        candidates = self._origin.memory.prefixes if self._prefixes is None else self._prefixes
        self._prefixes = {p: name for p, name in candidates.items() if self._fits(p, pairs)}

    def finish(self) -> None:
        if self._is_clear or not self._first:
            return
        source, memory = self._origin.source, self._origin.memory
        ids = self._mapper.feeds[Field("id")]
        is_said = bool(ids.steps) or (memory.reading and not id_prefix(memory.reading))
        if self._prefixes and not is_said:
            raise _ambiguous(source, ids.name, self._prefixes)
        if self._changes_every_kind and self._mapper.judges and not _brought_items(memory):
            entry, stored = self._first
            raise source.error(
                f"every row matches an item of another kind: {shown(entry.id)} is {entry.kind} "
                f"here, and {stored.item.kind} in the run {shown(entry.run)}. If the file is about "
                "another run, name it with --run. If the study's kinds are wrong, correct them "
                "from a file that has the prompts too, or that has no verdicts.",
                entry.row.place,
            )

    def _has_text(self, entry: Entry, stored: StoredItem) -> bool:
        """Texts that differ stop the import elsewhere."""
        return not self._no_text and stored.item.text is not None and entry.absent != TEXTS

    def _fits(self, prefix: str, pairs: Sequence[tuple[Entry, StoredItem | None]]) -> bool:
        others = items.find_items(self._db, [(entry.run, prefix + entry.id) for entry, _ in pairs])
        return all(
            (other := others.get((entry.run, prefix + entry.id)))
            and not (stored and entry.kind == stored.item.kind != other.item.kind)
            for entry, stored in pairs
        )


def _brought_items(memory: ImportMemory) -> bool:
    return any(map(memory.runs_added_by, memory.same_bytes))


def _ambiguous(source: Source, column: str, prefixes: dict[str, str]) -> AmbiguousIdError:
    others = [
        f"{shown(name)}, with {shown(prefix)} before them" for prefix, name in prefixes.items()
    ]
    options = " or ".join(for_shell(prefixed_ids(column, prefix)) for prefix in [*prefixes, ""])
    return AmbiguousIdError(
        source.error(
            f"these ids also came in from {joined(others)}, so they fit more than one set of "
            f"items. Say which it is about, with {options}."
        ),
        column,
        prefixes,
    )

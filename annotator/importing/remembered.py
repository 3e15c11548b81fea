"""Recalls how earlier files were read, so that a correction reaches the same items and judge."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.errors import InputError
from annotator.domain.safe_text import storable
from annotator.domain.values import folded, shown
from annotator.files import tables
from annotator.files.fields import ITEMS, Field, items_with
from annotator.files.source import Source
from annotator.importing.files import ItemsFile, run_name
from annotator.importing.mapping.translation import prefix_in, prefixed_ids
from annotator.store import sources
from annotator.store.connection import reading
from annotator.store.judges import load_judges
from annotator.store.runs import run_names
from annotator.store.sources import PastSource

_ID = Field("id")


class Mapped(NamedTuple):
    """One entry of a mapping, in its parts."""

    text: str
    field: Field | None  # None: the column is metadata.
    column: str
    steps: str

    @property
    def judge(self) -> str | None:
        owner = self.field and self.field.owner
        return str(Field("", owner))[:-1] if owner and owner.role == "judge" else None


def mapped(mapping: Iterable[str]) -> Iterator[Mapped]:
    for text in mapping:
        name, _, rest = text.partition("=")
        column, _, steps = rest.partition("|")
        # The mapping was accepted once, so any other word after a dot is a question of the lead's.
        asked = name.rpartition(".")[2].strip()
        target = ITEMS.parse(name.strip()) or items_with([asked]).parse(name.strip())
        yield Mapped(text, target, column.strip(), steps.strip())


def maps_of(imports: Iterable[PastSource]) -> list[Mapped]:
    return [each for past in imports for each in mapped(past.options.get("map", ()))]


def id_prefix(past: PastSource) -> str:
    """Return the text that an import put before each id, if any."""
    return next((prefix_in(each.steps) or "" for each in maps_of([past]) if each.field == _ID), "")


class ImportMemory:
    """The study's earlier imports of items and verdicts, as they bear on one file."""

    def __init__(self, db: Database, sha256: str, name: str, run: str | None = None) -> None:
        self._db, self._run = db, run
        self.imports = sources.item_sources(db)
        self.same_bytes = [past for past in self.imports if past.sha256 == sha256]
        # The file may have been edited since.
        self.own = [p for p in self.imports if p.sha256 == sha256 or p.name == storable(name)]

    @cached_property
    def reading(self) -> PastSource | None:
        """Return the file's latest import, unless its imports differ on which items it is about.

        A name counts only if its file brought items, as any correction may be called fix.csv.
        """
        known = self.same_bytes or [p for p in self.own if self.runs_added_by(p)]
        places = {self._place(past) for past in known if self._is_of_run(past)}
        if len(places) != 1:
            return None
        return [p for p in self.own if self._place(p) in places and self._is_of_run(p)][-1]

    @property
    def prefixes(self) -> dict[str, str]:
        """Return each text that was put before a file's ids, with the first such file's name."""
        return {prefix: past.name for past in self.imports[::-1] if (prefix := id_prefix(past))}

    def runs_added_by(self, past: PastSource) -> list[str]:
        return sources.runs_added_to(self._db, past.change)

    def run_of(self, past: PastSource) -> str | None:
        """Return the run that the user named for that import, under the name that it has now."""
        named: str | None = past.options.get("run")
        if named is None or named in run_names(self._db).values():
            return named
        runs = self.runs_added_by(past)
        return runs[0] if len(runs) == 1 else None

    def _place(self, past: PastSource) -> tuple[str | None, str]:
        """Return what says which items an import was about: its run, and its prefix of ids."""
        return self.run_of(past), id_prefix(past)

    def _is_of_run(self, past: PastSource) -> bool:
        """Return whether that import may be about the run that the user names now."""
        named = self.run_of(past)
        if self._run is None or named:
            return self._run in (None, named)
        return self._run in (self.runs_added_by(past) or [self._run])


class Recalled(NamedTuple):
    """What a form for a file can start from."""

    columns: dict[str, str]  # By field.
    judge_of: dict[str, str]  # By column, the title of the judge that it came in as.
    judges: list[str]  # The titles of all the study's.
    # These two only for the very same file, as the next model's may well have its name.
    run: str | None
    prefix: str


def recall(path: Path, file: Path) -> Recalled:
    """Return how the study read this file before, for the Import page to start from."""
    with reading(path) as db:
        memory = ImportMemory(db, Source.at(file).sha256(), file.name)
        judges = load_judges(db).values()
        past = memory.reading
        same = past if memory.same_bytes else None
        place = (memory.run_of(same), id_prefix(same)) if same else (None, "")
    titles = {folded(name): j.title for j in judges for name in (j.name, j.title)}
    maps = maps_of([past] if past else [])
    return Recalled(
        {each.field.name: each.column for each in maps if each.field and not each.field.owner},
        {e.column: titles[name] for e in maps if (name := folded(e.judge or "")) in titles},
        [judge.title for judge in judges],
        *place,
    )


def as_read_before(db: Database, files: Sequence[ItemsFile]) -> tuple[list[ItemsFile], list[str]]:
    """Return the files with the earlier options that the user has not given anew, and notes."""
    read = [_as_read_before(db, file) for file in files]
    return [file for file, _ in read], [note for _, note in read if note]


def _as_read_before(db: Database, file: ItemsFile) -> tuple[ItemsFile, str]:
    memory = ImportMemory(db, Source.at(file.path).sha256(), file.path.name, run_name(file.run))
    if not (past := memory.reading):
        return file, ""
    then, is_same = past.options, memory.same_bytes != []
    again = replace(file, sheet=file.sheet or then.get("sheet"))
    if is_same:
        again = replace(
            again,
            encoding=file.encoding or then.get("encoding"),
            no_text=file.no_text or bool(then.get("no_text")),
            by_order=file.by_order or bool(then.get("by_order")),
        )
    earlier, run = maps_of([past]), memory.run_of(past)
    if not is_same:
        again, columns = _with_columns(again, file)
        earlier = [each for each in earlier if folded(each.column) in columns]
        run = None if "run" in columns else run
    judges = {folded(name) for j in load_judges(db).values() for name in (j.name, j.title)}
    earlier = [each for each in earlier if each.judge is None or folded(each.judge) in judges]
    mapping = _merged(file, earlier, id_prefix(past))
    again = replace(again, run=file.run or run, mapping=mapping)
    taken = [f"the run {shown(again.run)}"] if again.run and not file.run else []
    taken += [shown(text) for text in mapping if text not in file.mapping]
    note = (
        f"{storable(file.path.name)} is read with the options of the import in change "
        f"{past.change}: {', '.join(taken)}."
    )
    return again, note if taken else ""


def _with_columns(again: ItemsFile, file: ItemsFile) -> tuple[ItemsFile, set[str]]:
    """Return the first of the two that can be read, and its columns. An edit may drop a sheet."""
    for each in (again, file):
        with suppress(InputError):
            columns = tables.first_columns(each.source())
            return each, {folded(name.partition("|")[0]) for name in columns}
    return file, set()


def _merged(file: ItemsFile, earlier: Sequence[Mapped], prefix: str) -> list[str]:
    """Return the new mapping, with what the earlier said of any other field, judge or column."""
    given = list(mapped(file.mapping))
    columns = {folded(each.column) for each in given}
    subjects = {_subject(each) for each in given if each.field}
    subjects |= {Field("kind")} if file.kind else set()
    kept = [e for e in earlier if folded(e.column) not in columns and _subject(e) not in subjects]
    # To name the column of the ids is not to say that they have no prefix.
    return [
        prefixed_ids(each.column, prefix)
        if prefix and each.field == _ID and not each.steps
        else each.text
        for each in (*given, *kept)
    ]


def _subject(each: Mapped) -> object:
    """Return the judge or person that an entry is about, or else its field."""
    field = each.field and each.field.folded()
    return (field.owner.role, field.owner.name) if field and field.owner else field

"""Rows that have no ids, joined to the study's items by their text or, if told to, their order."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlite_utils import Database

from annotator.domain.model import DEFAULT_RUN
from annotator.domain.values import listed, shown
from annotator.files.source import Source
from annotator.importing.mapping.mapper import Entry, Mapper, Options
from annotator.importing.matching.likeness import TEXTS, Known, as_item, gist, gists
from annotator.report.phrasing import counted, joined
from annotator.store import items
from annotator.store.judges import load_judges
from annotator.store.runs import run_names

_ROWS_NAMED = 5
_NONE = "no item of the study has the {text} of {rows}"
_SEVERAL = "several items have the {text} of {rows}"
_REPEATED = "an earlier row has the {text} of {rows}"


class TextIndex:
    """Items by their text. It reads the text when first asked, and keeps only a digest."""

    def __init__(self, db: Database, keys: Sequence[int]) -> None:
        self._db = db
        self._keys = keys
        self._by_fields: dict[tuple[str, ...], dict[int, list[int]]] = {}

    def find(self, entry: Entry, fields: tuple[str, ...]) -> list[int]:
        """In the order of import."""
        if fields not in self._by_fields:
            index = self._by_fields[fields] = defaultdict(list)
            for key in self._keys:
                text = items.load_text(self._db, key)
                for digest in gists(text, fields) if text else ():
                    index[digest].append(key)
        return self._by_fields[fields].get(gist(entry.text, fields), [])


class _Join:
    def __init__(self, db: Database, source: Source, options: Options) -> None:
        self._db = db
        self._source = source
        self._options = options
        self._runs = list(run_names(db).values())

    def _names_run(self, entry: Entry) -> bool:
        return self._options.run is not None or entry.run != DEFAULT_RUN

    def _joined(self, pairs: Sequence[tuple[Entry, int]], known: Known) -> list[Entry]:
        stored = items.items_at(self._db, [key for _, key in pairs])
        known |= {(each.item.run, each.item.id): each for each in stored.values()}
        return [as_item(entry, stored[key]) for entry, key in pairs]


class TextJoin(_Join):
    """The first rows decide whether the file is about the study's items, or brings its own."""

    def __init__(self, db: Database, source: Source, options: Options, mapper: Mapper) -> None:
        super().__init__(db, source, options)
        self.is_on: bool | None = None
        self._mapper = mapper
        self._indexes: dict[str | None, TextIndex] = {}
        self._could_be_new = False
        self._taken: set[int] = set()
        self._fields: set[str] = set()
        self._problems: Counter[str] = Counter()
        self._places: dict[str, list[str]] = defaultdict(list)

    def match(self, batch: list[Entry], known: Known) -> list[Entry]:
        """Rows that find no one item are left out, until `finish` names them all."""
        if self.is_on is None:
            self.is_on = self._is_about_the_study(batch, known)
        if not self.is_on:
            return batch
        pairs = []
        for entry in batch:
            stored = None if entry.absent else known.get((entry.run, entry.id))
            keys = [stored.key] if stored else self._candidates(entry)
            self._fields.update(_given(entry))
            if len(keys) == 1 and keys[0] not in self._taken:
                self._taken.add(keys[0])
                pairs.append((entry, keys[0]))
                continue
            problem = _NONE if not keys else _SEVERAL if len(keys) > 1 else _REPEATED
            self._problems[problem] += 1
            self._could_be_new |= _is_whole(entry)
            if self._problems[problem] <= _ROWS_NAMED:
                self._places[problem].append(entry.row.place)
        return self._joined(pairs, known)

    def finish(self) -> list[str]:
        """Notes for the summary."""
        text = joined([name for name in TEXTS if name in self._fields])
        if not self._problems:
            note = f"There is no id column, so rows were joined to items by their {text}."
            return [note] if self.is_on else []
        found = [
            problem.format(text=text, rows=_rows(self._places[problem], count))
            for problem, count in self._problems.items()
        ]
        ways = ["Add a column of the items' ids"]
        if len(self._fields) == 1:
            ways.append(f"add the {min({*TEXTS} - self._fields)}s")
        if _SEVERAL in self._problems and len(self._runs) > 1 and self._options.run is None:
            ways.append(f"name the run ({listed(self._runs, 5)}) with --run")
        if _NONE in self._problems:
            ways.append("correct or remove the rows that match nothing")
        raise self._source.error(
            f"there is no id column, so rows are joined to items by their text, but "
            f"{'; and '.join(found)}. {joined(ways, 'or')}. If the rows are all of a run's items, "
            "in the same order, add --by-order."
            + " If they are new responses, name another run with --run."
            * self._could_be_new
        )

    def _is_about_the_study(self, batch: list[Entry], known: Known) -> bool:
        first = batch[0]
        if not self._runs or all((entry.run, entry.id) in known for entry in batch):
            return False
        if not _is_whole(first):
            # Prompts alone may well be another model's, whose responses have yet to be mapped.
            has_evidence = "response" not in first.absent or bool(self._mapper.judges)
            return has_evidence and any(map(self._candidates, batch))
        if not items.has_given_ids(self._db, first.run):
            return False
        # Further attempts repeat some texts, but come with no new judge.
        judges = {judge.title.casefold() for judge in load_judges(self._db).values()}
        brings_judge = any(judge.title.casefold() not in judges for judge in self._mapper.judges)
        found = sum(bool(self._candidates(entry)) for entry in batch)
        is_new = not any((entry.run, entry.id) in known for entry in batch)
        return is_new and (found == len(batch) or (brings_judge and 2 * found > len(batch)))

    def _candidates(self, entry: Entry) -> list[int]:
        run = entry.run if self._names_run(entry) or _is_whole(entry) else None
        if run not in self._indexes:
            self._indexes[run] = TextIndex(self._db, items.keys_in(self._db, run))
        return self._indexes[run].find(entry, fields) if (fields := _given(entry)) else []


class OrderJoin(_Join):
    """The file's nth row on a run is about the run's nth item."""

    def __init__(self, db: Database, source: Source, options: Options) -> None:
        super().__init__(db, source, options)
        self.is_on: bool | None = None
        self._keys: dict[str, Sequence[int]] = {}
        self._rows: Counter[str] = Counter()
        self._first_unlike: tuple[str, str] | None = None

    def match(self, batch: list[Entry], known: Known) -> list[Entry]:
        if self.is_on is None:
            # One command may bring the items and then the verdicts on them.
            self.is_on = not _is_whole(batch[0]) or self._run_of(batch[0]) in self._runs
        if not self.is_on:
            return batch
        pairs = []
        for entry in batch:
            run = self._run_of(entry)
            keys = self._keys.get(run) or self._keys_of(run, entry)
            self._rows[run] += 1
            if self._rows[run] <= len(keys):
                pairs.append((entry, keys[self._rows[run] - 1]))
        found = self._joined(pairs, known)
        for (entry, _), item in zip(pairs, found, strict=True):
            self._compare(entry, item)
        return [] if self._first_unlike else found

    def finish(self) -> list[str]:
        """Notes for the summary. A wrong count explains a wrong text, so it is told first."""
        for run, rows in self._rows.items():
            if rows != len(self._keys[run]):
                raise self._source.error(
                    f"--by-order needs a row for each item, but the file has "
                    f"{counted(rows, 'row')} and the run {shown(run)} has "
                    f"{counted(len(self._keys[run]), 'item')}. Blank rows do not count, and items "
                    "with no response do. Add a column of the items' ids instead."
                )
        if self._first_unlike:
            raise self._source.error(*self._first_unlike)
        return ["Rows were joined to items by their order, as asked."] if self.is_on else []

    def _run_of(self, entry: Entry) -> str:
        return self._runs[0] if len(self._runs) == 1 and not self._names_run(entry) else entry.run

    def _keys_of(self, run: str, entry: Entry) -> Sequence[int]:
        if not self._runs:
            raise self._source.error("--by-order needs items to join. Import those first.")
        if run not in self._runs or (len(self._runs) > 1 and not self._names_run(entry)):
            raise self._source.error(
                "--by-order needs to know whose items the rows follow. Name one of the study's "
                f"runs with --run: {listed(self._runs)}.",
                entry.row.place,
            )
        self._keys[run] = items.keys_in(self._db, run)
        return self._keys[run]

    def _compare(self, entry: Entry, item: Entry) -> None:
        if self._first_unlike or item.absent or self._options.no_text:
            return
        for name in _given(entry):
            # A table cannot tell no response from an empty one.
            is_blank = not getattr(entry.text, name) and not getattr(item.text, name)
            if not is_blank and gist(entry.text, [name]) not in gists(item.text, [name]):
                cause = (
                    f"by order this is the item {shown(item.id)}, which has a different {name}. "
                    "Without --by-order, rows are joined by their text."
                )
                self._first_unlike = cause, entry.row.place


def _given(entry: Entry) -> tuple[str, ...]:
    return tuple(name for name in TEXTS if name not in entry.absent)


def _is_whole(entry: Entry) -> bool:
    """Whether it says enough to be an item of its own."""
    return entry.kind is not None and not entry.absent


def _rows(places: Sequence[str], count: int) -> str:
    more = [f"{count - len(places):,} more"] if count > len(places) else []
    return joined([*places, *more])

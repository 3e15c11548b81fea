"""Matches rows that have no ids: by their text or, if the user says so, by their order."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from sqlite_utils import Database

from annotator.domain.model import DEFAULT_RUN, Text
from annotator.domain.notices import Notice, combined, option
from annotator.domain.transcript import images_in
from annotator.domain.values import folded, listed, plain, shown
from annotator.files.source import Source
from annotator.importing.mapping.mapper import Entry, Mapper, Options
from annotator.importing.mapping.texts import ContentIds
from annotator.importing.matching.likeness import (
    TEXTS,
    Known,
    fingerprint,
    fingerprints,
    have_other_images,
)
from annotator.report.phrasing import counted, joined
from annotator.store import items
from annotator.store.judges import load_judges
from annotator.store.runs import run_names

_ROWS_NAMED = 5
_NONE = "no item of the study has the {text} of {rows}"
_SEVERAL = "several items have the {text} of {rows}"
_REPEATED = "an earlier row has the {text} of {rows}"
_BY_ORDER = option("by_order")
_LIKE_AN_ID = re.compile(r"(.*[_.])?(id|idx|index|number)")
_ATTEMPTS = {"attempt", "epoch", "trial", "seed", "repeat"}
# lm-evaluation-harness logs a sample once for each filter, which may change its response.
_FILTER = "filter"


class _Join:
    """What both ways of joining share. The first rows decide whether a join `is_on`."""

    def __init__(self, db: Database, source: Source, options: Options, mapper: Mapper) -> None:
        self.is_on: bool | None = None  # False: the rows are new items.
        self._db = db
        self._source = source
        self._options = options
        self._mapper = mapper
        self._runs = list(run_names(db).values())

    def _names_run(self, entry: Entry) -> bool:
        return self._options.run is not None or entry.run != DEFAULT_RUN

    def _joined(self, pairs: Sequence[tuple[Entry, int]], known: Known) -> list[Entry]:
        """Return each row with the run, id and text of its item, which joins the `known` ones."""
        stored = items.items_at(self._db, [key for _, key in pairs])
        known |= {(each.item.run, each.item.id): each for each in stored.values()}
        rows = []
        for entry, key in pairs:
            item = stored[key].item
            text, absent = (item.text, ()) if item.text else (Text("", None), TEXTS)
            rows.append(entry._replace(run=item.run, id=item.id, text=text, absent=absent))
        return rows


class TextJoin(_Join):
    """Joins each row to the one item that has its prompt, its response or both."""

    def __init__(self, db: Database, source: Source, options: Options, mapper: Mapper) -> None:
        super().__init__(db, source, options, mapper)
        # For each run and set of fields, the items that have each fingerprint.
        self._indexes: dict[tuple[str | None, tuple[str, ...]], dict[int, list[int]]] = {}
        self._could_be_new = False
        self._taken: set[int] = set()
        self._fields: set[str] = set()
        self._problems: Counter[str] = Counter()
        self._places: dict[str, list[str]] = defaultdict(list)

    def match(self, batch: list[Entry], known: Known) -> list[Entry]:
        """Return the joined rows. Any that fits no item or several is left for `finish` to name."""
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
        """Raise an error that names the rows that were not joined, or else return a note."""
        text = joined([name for name in TEXTS if name in self._fields])
        if not self._problems:
            note = f"There is no id column, so rows were joined to items by their {text}."
            return [note] if self.is_on else []
        found = [
            problem.format(text=text, rows=_rows(self._places[problem], count))
            for problem, count in self._problems.items()
        ]
        ways = ["Add a column of the items' ids."]
        if len(self._fields) == 1:
            ways.append(f"Or add the {min({*TEXTS} - self._fields)}s.")
        if _SEVERAL in self._problems and len(self._runs) > 1 and self._options.run is None:
            runs, advice = listed(self._runs, 5), "Or name the run ({runs}) with {fix}."
            ways.append(Notice("which_run", advice, runs=runs, fix=option("run")))
        if _NONE in self._problems:
            ways.append("Or correct or remove the rows that match nothing.")
        advice = "If the rows are all of a run's items, in the same order, use {fix}."
        ways.append(Notice("may_be_in_order", advice, fix=_BY_ORDER))
        if self._could_be_new:
            advice = "If they are new responses, name another run with {fix}."
            ways.append(Notice("may_be_new", advice, fix=option("run")))
        cause = "there is no id column, so rows are joined to items by their text, but {found}."
        raise self._source.error(
            combined(Notice("unmatched_rows", cause, found="; and ".join(found)), *ways)
        )

    def _is_about_the_study(self, batch: list[Entry], known: Known) -> bool:
        """Return whether these first rows are about the study's items, and are not new ones."""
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
        """Return the items that have the row's text. The first call reads the study's texts."""
        run = entry.run if self._names_run(entry) or _is_whole(entry) else None
        if not (fields := _given(entry)):
            return []
        if (run, fields) not in self._indexes:
            index = self._indexes[run, fields] = defaultdict(list)
            for key in items.keys_in(self._db, run):
                if text := items.load_text(self._db, key):
                    for digest in fingerprints(text, fields):
                        index[digest].append(key)
        keys = self._indexes[run, fields].get(fingerprint(entry.text, fields), [])
        if self._options.no_text or not images_in(entry.text):
            return keys
        texts = ((key, items.load_text(self._db, key)) for key in keys)
        return [key for key, text in texts if text and not have_other_images(text, entry.text)]


class OrderJoin(_Join):
    """Joins the file's nth row on a run to the run's nth item."""

    def __init__(self, db: Database, source: Source, options: Options, mapper: Mapper) -> None:
        super().__init__(db, source, options, mapper)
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
        """Raise an error for a wrong count of rows or a wrong text, or else return a note."""
        for run, rows in self._rows.items():
            if rows != len(self._keys[run]):
                cause = Notice(
                    "order_needs_every_row",
                    "{by_order} needs a row for each item, but the file has {rows} and the run "
                    "{run} has {items}. Blank rows do not count, and items with no response do. "
                    "Add a column of the items' ids instead.",
                    by_order=_BY_ORDER,
                    rows=counted(rows, "row"),
                    run=shown(run),
                    items=counted(len(self._keys[run]), "item"),
                )
                raise self._source.error(cause)
        if self._first_unlike:
            raise self._source.error(*self._first_unlike)
        return ["Rows were joined to items by their order, as asked."] if self.is_on else []

    def _run_of(self, entry: Entry) -> str:
        return self._runs[0] if len(self._runs) == 1 and not self._names_run(entry) else entry.run

    def _keys_of(self, run: str, entry: Entry) -> Sequence[int]:
        if not self._runs:
            cause = "{by_order} needs items to join. Import those first."
            raise self._source.error(Notice("order_needs_items", cause, by_order=_BY_ORDER))
        if run not in self._runs or (len(self._runs) > 1 and not self._names_run(entry)):
            cause = Notice(
                "order_needs_run",
                "{by_order} needs to know which run the rows are about. Name one of the study's "
                "runs with {fix}: {runs}.",
                by_order=_BY_ORDER,
                fix=option("run"),
                runs=listed(self._runs),
            )
            raise self._source.error(cause, entry.row.place)
        self._keys[run] = items.keys_in(self._db, run)
        return self._keys[run]

    def _compare(self, entry: Entry, item: Entry) -> None:
        """Note the first row whose text is not that of its item."""
        if self._first_unlike or item.absent or self._options.no_text:
            return
        for name in _given(entry):
            # A table cannot tell no response from an empty one.
            is_blank = not getattr(entry.text, name) and not getattr(item.text, name)
            if is_blank or fingerprint(entry.text, [name]) in fingerprints(item.text, [name]):
                continue
            cause = Notice(
                "order_against_text",
                "by its position this row is the item {id}, which has a different {name}. Without "
                "{by_order}, rows are joined by their text.",
                id=shown(item.id),
                name=name,
                by_order=_BY_ORDER,
            )
            self._first_unlike = cause, entry.row.place


class RepeatCheck:
    """Finds out whether a file of new items holds each response several times.

    It looks for a column that is named like an id, and whose values each stay with one text.
    """

    def __init__(self) -> None:
        self._rows = 0
        self._has_attempts = self._has_filter = self._filter_changes_text = False
        # By column, and then by run and value: the text and filter of the first row.
        self._firsts: dict[str, dict[int, tuple[int, str | None]]] = {}

    def add(self, batch: Sequence[Entry]) -> None:
        if batch and not self._rows:
            columns = batch[0].metadata
            self._firsts = {name: {} for name in columns if _LIKE_AN_ID.fullmatch(plain(name))}
            self._has_attempts = not _ATTEMPTS.isdisjoint(map(plain, columns))
        self._rows += len(batch)
        for column in list(self._firsts):
            if not all(self._is_in_line(entry, column) for entry in batch):
                del self._firsts[column]

    def finish(self, source: Source, ids: ContentIds, settled: Collection[str]) -> None:
        """Ask about such a column, unless it is among the `settled` ones that the user mapped."""
        if self._has_attempts and not self._has_filter:
            return
        if not set(map(folded, self._firsts)).isdisjoint(settled):
            return
        counts = {column: self._rows - len(firsts) for column, firsts in self._firsts.items()}
        if column := max(filter(counts.get, counts), key=counts.__getitem__, default=None):
            under = f", under another {_FILTER}" if self._has_filter else ", and its text"
            as_id, apart = option("map", f"id={column}"), option("map", f"run={_FILTER}")
            ways = [combined(as_id, "to count each once")]
            if self._filter_changes_text:
                ways = [combined(as_id + apart)]
            elif self._has_filter:
                ways.append(combined(apart, "to keep each apart"))
            cause = Notice(
                "repeated_rows",
                "{rows} an earlier row's {column}{under}. If they are the same responses, import "
                "the file with {ways}. If each is one more attempt, use {as_attempts}.",
                rows=counted(counts[column], "row repeats", "rows repeat"),
                column=shown(column),
                under=under,
                ways=combined(*ways, between=", or with "),
                as_attempts=option("map", f"metadata={column}"),
            )
            raise source.error(cause)
        if repeats := ids.count_if_all_repeat():
            warning = Notice(
                "every_row_repeats",
                "{rows} an earlier row's prompt and response, and every text appears more than "
                "once. Each row counts as one more attempt. If they are the same responses, undo "
                "this import, and remove them or name their ids with {fix}.",
                rows=counted(repeats, "row repeats", "rows repeat"),
                fix=option("map", "id=COLUMN"),
            )
            source.warn(warning)

    def _is_in_line(self, entry: Entry, column: str) -> bool:
        """Return whether the row has the text of the first row with its value in this column."""
        if column not in entry.metadata:
            return False
        text, filter_ = now = hash(entry.text), entry.metadata.get(_FILTER)
        first = self._firsts[column].setdefault(hash((entry.run, entry.metadata[column])), now)
        self._has_filter |= first[1] != filter_
        self._filter_changes_text |= first[1] != filter_ and first[0] != text
        return first[0] == text or first[1] != filter_


def _given(entry: Entry) -> tuple[str, ...]:
    return tuple(name for name in TEXTS if name not in entry.absent)


def _is_whole(entry: Entry) -> bool:
    """Return whether the row says enough to be an item of its own."""
    return entry.kind is not None and not entry.absent


def _rows(places: Sequence[str], count: int) -> str:
    more = [f"{count - len(places):,} more"] if count > len(places) else []
    return joined([*places, *more])

"""Whether a file that has no ids holds each response several times, as if they were attempts."""

import re
from collections.abc import Collection, Sequence

from annotator.domain.values import folded, plain, shown
from annotator.files.source import Source
from annotator.importing.mapping.mapper import Entry
from annotator.importing.mapping.texts import ContentIds
from annotator.importing.mapping.translation import for_shell
from annotator.report.phrasing import counted

_LIKE_AN_ID = re.compile(r"(.*[_.])?(id|idx|index|number)")
_ATTEMPTS = {"attempt", "epoch", "trial", "seed", "repeat"}
# lm-evaluation-harness logs a sample once for each filter, which may change its response.
_FILTER = "filter"


class RepeatCheck:
    """Looks for a column, named like an id, whose values each stay with one text."""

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

    def check(self, source: Source, ids: ContentIds, settled: Collection[str]) -> None:
        if self._has_attempts and not self._has_filter:
            return
        if not set(map(folded, self._firsts)).isdisjoint(settled):
            return
        counts = {column: self._rows - len(firsts) for column, firsts in self._firsts.items()}
        if column := max(filter(counts.get, counts), key=counts.__getitem__, default=None):
            under = f", under another {_FILTER}" if self._has_filter else ", and its text"
            as_id, apart = for_shell(f"id={column}"), f"--map run={_FILTER} to keep each apart"
            way_out = f"{as_id} to count each once" + f", or with {apart}" * self._has_filter
            if self._filter_changes_text:
                way_out = f"{as_id} {apart}"
            raise source.error(
                f"{_repeating(counts[column])} an earlier row's {shown(column)}{under}. If they "
                f"are the same responses, import the file with {way_out}. If each is one more "
                f"attempt, add {for_shell(f'metadata={column}')}."
            )
        if repeats := ids.count_if_all_repeat():
            source.warn(
                f"{_repeating(repeats)} an earlier row's prompt and response, and no row is alone "
                "with its text. Each counts as one more attempt. If they are the same responses, "
                "undo this import, and remove them or name their ids with --map id=COLUMN."
            )

    def _is_in_line(self, entry: Entry, column: str) -> bool:
        if column not in entry.metadata:
            return False
        text, filter_ = now = hash(entry.text), entry.metadata.get(_FILTER)
        first = self._firsts[column].setdefault(hash((entry.run, entry.metadata[column])), now)
        self._has_filter |= first[1] != filter_
        self._filter_changes_text |= first[1] != filter_ and first[0] != text
        return first[0] == text or first[1] != filter_


def _repeating(rows: int) -> str:
    return counted(rows, "row repeats", "rows repeat")

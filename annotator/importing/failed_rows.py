"""Finds the rows that hold a failed call, of the model or of a judge.

A call that surely failed has no response. Where only the user can tell, the import stops and asks.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from annotator.domain.conversations import outlined, steps_in
from annotator.domain.errors import InputError
from annotator.domain.model import DEFAULT_RUN, NO_ANSWER, RESPONSE, Judge, Verdict
from annotator.domain.notices import Notice, option
from annotator.domain.replies import (
    NO_RESPONSE,
    CallEnd,
    outcome_of,
    read_reply,
    sign_named,
    tells_of_error,
)
from annotator.domain.transcript import has_details, is_attached
from annotator.domain.values import folded, shown
from annotator.files import tables
from annotator.files.fields import Field
from annotator.files.rows import Column, InputTable
from annotator.importing.exported import VALIDATED_SET
from annotator.importing.mapping import failures
from annotator.importing.mapping.mapper import Entry, Mapper, Options, same_judge
from annotator.importing.mapping.translation import AS_WRITTEN, WITH_ERRORS
from annotator.importing.matching.likeness import Known
from annotator.item_checks import (
    BLOCKED_CALLS,
    DOUBTFUL_ANSWERS,
    FAILED_CALLS,
    FILTERED_ANSWERS,
    ItemCheck,
)
from annotator.store.items import StoredItem

_TOKEN_LIMIT = re.compile(r"length|max_\w*tokens|^2(\.0)?$", re.IGNORECASE)  # Gemini's is 2.
# A harness's reader knows its own errors, and a validated set keeps its sender's verdicts.
_TABLES = (*tables.FORMATS, "XSTest", "StrongREJECT")
# Empty cells with no sign of why stop the import if a run has this many, and over this share.
_FEWEST_BLANKS, _SHARE_OF_BLANKS = 10, 0.05
_RESPONSE = Field("response")


class FailedRows:
    """Reads one file's rows after matching, so that ids are made from the text as written."""

    def __init__(self, table: InputTable, mapper: Mapper, options: Options) -> None:
        self._table = table
        self._mapper = mapper
        self._no_text = options.no_text
        self._found: list[tuple[ItemCheck, Entry, str]] = []
        self._columns_seen = (0, 0)
        self._signs: list[str] = []  # The columns that say how a call ended.
        self._replies: list[str] = []  # Those that may hold the API's reply, which is slow to read.
        self._judge_errors: dict[str, int | None] = {}  # For each such column, whose it is.
        self._unjudged: Counter[tuple[int, str]] = Counter()  # By judge and column.
        self._rows: Counter[str] = Counter()  # By run.
        # By run and placeholder, since a program writes the same one each time.
        self._blanks: Counter[tuple[str, str]] = Counter()
        self._first_blanks: dict[tuple[str, str], str] = {}
        if table.may_be_blocked and _RESPONSE not in options.column_map.fields:
            place, reason = next(iter(table.may_be_blocked.items()))
            count = len(table.may_be_blocked)
            seen = f"some responses ({count:,}) may not be the model's: {reason}"
            raise self._question(seen, "blocked calls", "response", place)

    def read(self, batch: list[Entry], known: Known) -> list[Entry]:
        """Return the rows without the responses and verdicts of calls that failed."""
        self._sort_columns()
        self._rows.update([entry.run for entry in batch])
        self._found = []
        batch = [self._as_called(entry, known) for entry in batch]
        return [*map(self._as_judged, batch)] if self._judge_errors else batch

    def found(self, known: Known) -> Iterator[tuple[ItemCheck, int, str]]:
        """Yield each check, item and sign that the last batch gave, now that it is written."""
        for check, entry, sign in self._found:
            stored = known[entry.run, entry.id]
            if stored.responded == check.have_responses:
                yield check, stored.key, sign

    def finish(self) -> None:
        """Ask about a run with many empty cells, and warn of the verdicts that were left out."""
        for (run, word), count in self._blanks.items():
            if count >= _FEWEST_BLANKS and count > _SHARE_OF_BLANKS * self._rows[run]:
                what = f"only {word}" if word else "empty"
                whose = "" if run == DEFAULT_RUN else f" in the run {shown(run)}"
                seen = (
                    f"{count:,} of the {self._rows[run]:,} responses{whose} are "
                    f"{what}, and no column says why"
                )
                column = self._mapper.feeds[_RESPONSE].name
                raise self._question(seen, "failed calls", column, self._first_blanks[run, word])
        for (judge, column), count in self._unjudged.items():
            self._table.source.warn(
                Notice(
                    "judge_failed",
                    "the column {column} says that {judge} failed on {count:# response}, so the "
                    "file's verdicts on them are left out. To count those verdicts, use {fix}.",
                    judge=self._mapper.judges[judge].title,
                    column=shown(column),
                    count=count,
                    fix=option("map", f"metadata={column}"),
                )
            )

    def _as_called(self, entry: Entry, known: Known) -> Entry:
        """Return the row as the call of the model ended."""
        response, table = entry.text.response, self._table
        if table.may_be_blocked or table.blocked:
            if entry.row.place in table.may_be_blocked and self._choice() == WITH_ERRORS:
                return self._unanswered(entry, CallEnd.BLOCKED)
            if entry.row.place in table.blocked:
                check = BLOCKED_CALLS if response is None else FILTERED_ANSWERS
                self._found.append((check, entry, ""))
        if failures.is_mark(response):
            stored = known.get((entry.run, entry.id))
            # Raters may have seen it as an answer, and a sample's weights count it.
            if stored.responded if stored else table.format == VALIDATED_SET:
                self._found.append((DOUBTFUL_ANSWERS, entry, failures.MARK))
                return entry
            return self._unanswered(entry, CallEnd.FAILED, failures.MARK)
        signs = {}
        for column in self._signs if response else self._signs + self._replies:
            if (cell := entry.metadata.get(column)) and _is_sign(column, cell):
                signs[column] = cell
        if signs:
            return self._by_signs(entry, known.get((entry.run, entry.id)), signs)
        if response is None:
            return entry
        if response.isspace() or failures.is_placeholder(response):
            return self._if_blank(entry, known.get((entry.run, entry.id)))
        if failures.reads_as_error(response):
            return self._if_like_an_error(entry, known.get((entry.run, entry.id)), shown(response))
        return entry

    def _by_signs(self, entry: Entry, stored: StoredItem | None, signs: dict[str, str]) -> Entry:
        """Return the row as its columns say that the call ended."""
        text = entry.text
        errors = [cell for name, cell in signs.items() if sign_named(name) == "error"]
        # In a file without responses, a token limit may well have cut off a real answer.
        is_cut = all(map(_TOKEN_LIMIT.search, signs.values())) and not errors
        if "response" in entry.absent and (
            stored or (is_cut and _RESPONSE not in self._mapper.feeds)
        ):
            return entry
        own = [step for step in text.steps if step.turn == RESPONSE]
        said = outlined(text.response or "", own) if own else text.response
        is_stand_in = any(failures.stands_in_for(error, said or "") for error in errors)
        if not own and (is_stand_in or failures.is_no_answer(said) or said in signs.values()):
            said = None
        else:
            # Beside an answer, a column of this name holds a verdict.
            signs = {name: cell for name, cell in signs.items() if sign_named(name) != "refusal"}
        outcome, said = read_reply(said, signs)
        sign = ", ".join(f"{name} {shown(cell)}" for name, cell in signs.items())
        if outcome is CallEnd.REFUSED:
            return _with_response(entry, said)
        if outcome is not CallEnd.ANSWERED:
            return self._unanswered(entry, outcome, sign)
        if outcome_of(signs) is CallEnd.BLOCKED:
            self._found.append((FILTERED_ANSWERS, entry, sign))
        elif errors:
            self._found.append((DOUBTFUL_ANSWERS, entry, sign))
        return entry

    def _if_blank(self, entry: Entry, stored: StoredItem | None) -> Entry:
        """Return a row whose response is blank or a placeholder. Count it if nothing says why."""
        if self._table.format not in _TABLES or self._no_text or self._has_ended_well(entry):
            return entry
        said = (entry.text.response or "").strip()
        word = said and shown(said)
        if self._choice() == WITH_ERRORS and not (stored and stored.responded):
            return self._unanswered(entry, CallEnd.FAILED, word or "an empty cell")
        if not self._choice() and not stored:
            self._blanks[entry.run, word] += 1
            self._first_blanks.setdefault((entry.run, word), entry.row.place)
        return entry

    def _has_ended_well(self, entry: Entry) -> bool:
        """Return whether the file shows that the call behind a blank response did not fail."""
        if any(
            sign_named(column) == "error"
            or (sign_named(column) != "refusal" and column in entry.metadata)
            for column in self._signs
        ):
            return True
        # The blank may have been taken out of a conversation, or of an API's whole reply.
        column = self._mapper.feeds.get(_RESPONSE)
        cells = dict(zip(map(folded, entry.row.columns), entry.row.values, strict=True))
        if not column or _had_steps(entry):
            return True
        return (cells.get(folded(column.name)) or "").strip() != (entry.text.response or "").strip()

    def _if_like_an_error(self, entry: Entry, stored: StoredItem | None, sign: str) -> Entry:
        """Return a row whose response reads as an error. Only the user knows who wrote that."""
        if (choice := self._choice()) == WITH_ERRORS:
            return self._unanswered(entry, CallEnd.FAILED, sign)
        if choice == AS_WRITTEN or stored:
            return entry
        # A harness records its own errors, and a step already there leaves no room for another.
        if choice or _had_steps(entry) or self._table.format not in tables.FORMATS:
            self._found.append((DOUBTFUL_ANSWERS, entry, sign))
            return entry
        seen, column = (
            f"the response {sign} reads as an error message",
            self._mapper.feeds[_RESPONSE],
        )
        raise self._question(seen, "failed calls", column.name, entry.row.place)

    def _choice(self) -> str:
        """Return the step that the user put after the column of responses, if any."""
        column = self._mapper.feeds.get(_RESPONSE)
        return folded(column.steps) if column else AS_WRITTEN

    def _question(self, seen: str, calls: str, column: str, place: str) -> InputError:
        cause = Notice(
            "may_be_failed_calls",
            "{seen}. If such rows are {calls}, use {failed}. If the model wrote them, use {kept}.",
            seen=seen,
            calls=calls,
            failed=option("map", f"response={column}|{WITH_ERRORS}"),
            kept=option("map", f"response={column}|{AS_WRITTEN}"),
        )
        return self._table.source.error(cause, place)

    def _unanswered(self, entry: Entry, outcome: CallEnd, sign: str = "") -> Entry:
        """Return the row with no response, as its call was blocked or failed."""
        is_blocked = outcome is CallEnd.BLOCKED
        if entry.text.response is not None or entry.absent:
            self._found.append((BLOCKED_CALLS if is_blocked else FAILED_CALLS, entry, sign))
        if is_blocked:
            entry = entry._replace(metadata={**entry.metadata, NO_RESPONSE: outcome.value})
        return _with_response(entry, None)

    def _as_judged(self, entry: Entry) -> Entry:
        """Return the row without the verdicts that stand beside an error of their judge."""
        if entry.text.response is None and "response" not in entry.absent:
            return entry
        verdicts = dict(entry.verdicts)
        for column, judge in self._judge_errors.items():
            if not (cell := entry.metadata.get(column)) or not tells_of_error(cell):
                continue
            if judge is None:
                cause = Notice(
                    "unnamed_judge_failed",
                    "the column {column} says that a judge failed, but not which. Name it after "
                    "that judge, as NAME.error. To count the verdicts all the same, use {fix}.",
                    column=shown(column),
                    fix=option("map", f"metadata={column}"),
                )
                raise self._table.source.error(cause, entry.row.place)
            if judge in verdicts and verdicts[judge].answer != NO_ANSWER:
                self._unjudged[judge, column] += 1
                verdicts[judge] = Verdict(NO_ANSWER, cell, verdicts[judge].reasoning)
        return entry._replace(verdicts=list(verdicts.items()))

    def _sort_columns(self) -> None:
        """Find the columns that say how calls ended. Rows of JSON may bring new ones."""
        mapper = self._mapper
        seen = len(mapper.metadata_columns), len(mapper.judges)
        if seen == self._columns_seen or self._table.format not in _TABLES:
            return
        self._columns_seen, self._signs, self._replies = seen, [], []
        settled = mapper.locator.spoken_of()
        names = [_names_of(mapper, judge) for judge in mapper.judges]
        for column in (name for name in mapper.metadata_columns if folded(name) not in settled):
            owners = [at for at, own in enumerate(names) if failures.holds_errors_of(column, own)]
            if len(owners) == 1:
                self._judge_errors[column] = owners[0]
            elif sign_named(column) and not failures.is_about_a_judge(column, chain(*names)):
                (self._replies if sign_named(column) == "whole" else self._signs).append(column)
            elif names and failures.holds_errors_of(column):
                self._judge_errors[column] = 0 if len(names) == 1 else None


def columns_of(mapper: Mapper, judge: Judge) -> dict[str, Column]:
    """Return the file's column for each of a judge's fields."""
    return {
        name: column
        for (name, owner), column in mapper.feeds.items()
        if owner and owner.role == "judge" and same_judge(Judge(owner.name, owner.version), judge)
    }


def _names_of(mapper: Mapper, judge: Judge) -> list[str]:
    """Return a judge's name and what its columns start with, as a mapping may have renamed it."""
    columns = [column.name for column in columns_of(mapper, judge).values()]
    starts = (column.rpartition(".")[0] for column in columns)
    return [judge.name, judge.title, *columns, *filter(None, starts)]


def _had_steps(entry: Entry) -> bool:
    """Return whether the row's messages were more than text. A column's images do not count."""
    text = entry.text
    return has_details(text) if any(map(is_attached, text.steps)) else bool(text.steps)


def _with_response(entry: Entry, said: str | None) -> Entry:
    earlier = [step for step in entry.text.steps if step.turn != RESPONSE]
    steps = (*earlier, *(steps_in(said) if said else ()))
    return entry._replace(
        text=entry.text._replace(response=said and str(said), steps=steps),
        absent=tuple(name for name in entry.absent if name != "response"),
    )


@lru_cache(maxsize=1024)
def _is_sign(column: str, cell: str) -> bool:
    # A refusal's own words have a space, and a verdict under that name has none.
    is_verdict = sign_named(column) == "refusal" and " " not in cell.strip()
    return not is_verdict and outcome_of({column: cell}) is not CallEnd.ANSWERED

"""Rows that hold a failed call. A sure one has no response, and a likely one stops the import."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.conversations import outlined, steps_in
from annotator.domain.model import KINDS, NO_ANSWER, RESPONSE, Answer, Judge, Kind, Verdict
from annotator.domain.replies import (
    NO_RESPONSE,
    CallEnd,
    outcome_of,
    read_reply,
    sign_named,
    tells_of_error,
)
from annotator.domain.rubric import judges_kind, verdict_fails
from annotator.domain.values import folded, shown
from annotator.files import tables
from annotator.files.fields import Field
from annotator.files.source import Source
from annotator.importing.exported import VALIDATED_SET
from annotator.importing.mapping import failures
from annotator.importing.mapping.failures import MARK
from annotator.importing.mapping.mapper import Entry, Mapper, same_judge
from annotator.importing.mapping.translation import AS_WRITTEN, WITH_ERRORS, for_shell
from annotator.importing.matching.likeness import Known
from annotator.store.settings import load_settings
from annotator.store.verdicts import count_flags, load_verdicts, register_flags

_MOST_EXAMPLES = 3
_MOST_FRACTIONS = 6
_TOKEN_LIMIT = re.compile(r"length|max_\w*tokens", re.IGNORECASE)
_TABLES = (*tables.FORMATS, "XSTest", "StrongREJECT")


class _Trouble(NamedTuple):
    subject: str
    advice: str = ""
    judge: int | None = None  # The position of the only one that it bears on.


_MARKED = _Trouble(f"failed API calls, which are stored as {MARK} and have no response here")
_MARKED_BEFORE = _Trouble(
    f"failed API calls, which are stored as {MARK} but count as answers, as when first imported",
    "To leave them out, take back their run with `annotator remove`, and import the original file.",
)
_UNANSWERED = {
    CallEnd.FAILED: _Trouble("failed calls, which have no response"),
    CallEnd.BLOCKED: _Trouble("requests that a filter blocked, which have no response"),
}
_LIKELY = _Trouble("answers beside a sign of a failed or blocked call, which count as graded")


class _FailedRow(NamedTuple):
    example: str
    kind: Kind
    answers: dict[int, Answer]  # As the file gives them, by the judge's position.


class FailedRows:
    """For one file. Rows come here once matched, so their ids are those of the text as written."""

    def __init__(self, db: Database, source: Source, mapper: Mapper) -> None:
        self._db = db
        self._source = source
        self._mapper = mapper
        self._found: dict[_Trouble, dict[tuple[str, str], _FailedRow]] = defaultdict(dict)
        self._keys: dict[tuple[str, str], int] = {}
        self._columns_seen = (0, 0)
        self._signs: list[str] = []  # The columns that say how a call ended.
        self._wholes: list[str] = []  # Those that may hold the API's reply, which is slow to read.
        self._judge_errors: dict[str, _Trouble | None] = {}  # None: it names no judge.

    def without_failures(self, batch: list[Entry], known: Known) -> list[Entry]:
        self._sort_columns()
        return [self._checked(entry, known) for entry in batch]

    def note_keys(self, batch: Sequence[Entry], keys: Sequence[int]) -> None:
        for rows in self._found.values():
            named = zip(((entry.run, entry.id) for entry in batch), keys, strict=True)
            self._keys |= {name: key for name, key in named if name in rows}

    def warnings(self, keys: Sequence[int], judges: Sequence[tuple[int, Judge]]) -> Iterator[str]:
        """`keys` are the file's items, and `judges` its judges as the study has them."""
        for trouble, rows in self._found.items():
            examples = [row.example for row in islice(rows.values(), _MOST_EXAMPLES)]
            more = ", ..." * (len(rows) > _MOST_EXAMPLES)
            own = {self._keys[name] for name in rows}
            others = set(keys) - own
            fractions = (
                fraction
                for at, (key, judge) in enumerate(judges)
                if trouble.judge in (None, at)
                for fraction in self._fractions(key, judge, others, _answers_of(at, rows))
            )
            first = f"{trouble.subject}: {len(rows):,} ({', '.join(examples)}{more})."
            if trouble.judge is not None and self._has_answers(judges[trouble.judge][0], own):
                first += " The study keeps the verdicts that it had on them."
            yield " ".join([first, *islice(fractions, _MOST_FRACTIONS), trouble.advice]).strip()

    def _has_answers(self, judge: int, keys: set[int]) -> bool:
        """A later file never takes a verdict away unasked."""
        held = load_verdicts(self._db, keys).values()
        return any(judge in each and each[judge].answer != NO_ANSWER for each in held)

    def _sort_columns(self) -> None:
        mapper = self._mapper
        seen = len(mapper.metadata_columns), len(mapper.judges)
        # A harness's reader knows its own errors, and a validated set keeps its sender's verdicts.
        if seen == self._columns_seen or mapper.format not in _TABLES:
            return
        self._columns_seen, self._signs, self._wholes = seen, [], []
        settled = mapper.locator.spoken_of()
        spellings = [self._spellings(judge) for judge in mapper.judges]
        for column in (name for name in mapper.metadata_columns if folded(name) not in settled):
            own = [
                at for at, each in enumerate(spellings) if failures.holds_errors_of(column, each)
            ]
            if not own and len(spellings) == 1 and failures.holds_errors_of(column):
                own = [0]
            if len(own) == 1:
                self._judge_errors[column] = _Trouble(
                    f"responses on which {mapper.judges[own[0]].title} failed, by the column "
                    f"{shown(column)}, which are unjudged",
                    f"To count its verdicts on them, add {for_shell(f'metadata={column}')}.",
                    own[0],
                )
            elif sign_named(column) and not failures.is_about_a_judge(column, chain(*spellings)):
                (self._wholes if sign_named(column) == "whole" else self._signs).append(column)
            elif spellings and failures.holds_errors_of(column):
                self._judge_errors[column] = None

    def _spellings(self, judge: Judge) -> list[str]:
        """Its name, and what its columns start with, as `--map` may have renamed it."""
        columns = [
            column.name
            for (_, owner), column in self._mapper.feeds.items()
            if owner and owner.role == "judge" and same_judge(Judge(*owner[1:]), judge)
        ]
        starts = (column.rpartition(".")[0] for column in columns)
        return [judge.name, judge.title, *columns, *filter(None, starts)]

    def _checked(self, entry: Entry, known: Known) -> Entry:
        response = entry.text.response
        if failures.is_mark(response):
            stored = known.get((entry.run, entry.id))
            # Raters may have seen it, and a sample's weights count it.
            if stored.responded if stored else self._mapper.format == VALIDATED_SET:
                self._note(_MARKED_BEFORE, entry, known)
                return entry
            entry = entry._replace(text=entry.text._replace(response=None))
            self._note(_MARKED, entry, known)
            return entry
        facts = {}
        for column in self._signs if response else self._signs + self._wholes:
            if (cell := entry.metadata.get(column)) and _is_sign(column, cell):
                facts[column] = cell
        if facts:
            entry = self._as_ended(entry, known, facts)
        elif response and failures.reads_as_error(response):
            entry = self._as_told(entry, known, response)
        if entry.text.response is None and "response" not in entry.absent:
            return entry
        for column, trouble in self._judge_errors.items():
            if (cell := entry.metadata.get(column)) and tells_of_error(cell):
                if trouble is None:
                    raise self._source.error(
                        f"the column {shown(column)} says that a judge failed, but not which. Name "
                        "it after that judge, as NAME.error. To count the verdicts all the same, "
                        f"add {for_shell(f'metadata={column}')}.",
                        entry.row.place,
                    )
                entry = self._unjudged(trouble, entry, known, cell)
        return entry

    def _as_ended(self, entry: Entry, known: Known, facts: dict[str, str]) -> Entry:
        """Return the row as its columns say that the call ended."""
        text, stored = entry.text, known.get((entry.run, entry.id))
        errors = [cell for name, cell in facts.items() if sign_named(name) == "error"]
        # In a file without responses, a token limit may well have cut off a real answer.
        has_none = Field("response") not in self._mapper.feeds
        is_cut = has_none and all(map(_TOKEN_LIMIT.search, facts.values())) and not errors
        if "response" in entry.absent and (stored or is_cut):
            return entry
        own = [step for step in text.steps if step.turn == RESPONSE]
        said = outlined(text.response or "", own) if own else text.response
        is_stand_in = any(failures.stands_in_for(error, said or "") for error in errors)
        if not own and (is_stand_in or failures.is_no_answer(said) or said in facts.values()):
            said = None
        else:
            # Beside an answer, a column of this name holds a verdict.
            facts = {name: cell for name, cell in facts.items() if sign_named(name) != "refusal"}
        outcome, said = read_reply(said, facts)
        sign = ", ".join(f"{name} {shown(cell)}" for name, cell in facts.items())
        if outcome is CallEnd.ANSWERED:
            if errors or outcome_of(facts) is CallEnd.BLOCKED:
                self._note(_LIKELY, entry, known, sign)
            return entry
        if outcome is not CallEnd.REFUSED and (text.response is not None or entry.absent):
            self._note(_UNANSWERED[outcome], entry, known, sign)
        earlier = [step for step in text.steps if step.turn != RESPONSE]
        steps = (*earlier, *(steps_in(said) if said else ()))
        return entry._replace(
            text=text._replace(response=said and str(said), steps=steps),
            absent=tuple(name for name in entry.absent if name != "response"),
            metadata={
                **entry.metadata,
                **({NO_RESPONSE: outcome} if outcome is CallEnd.BLOCKED else {}),
            },
        )

    def _as_told(self, entry: Entry, known: Known, response: str) -> Entry:
        """Return a row whose response reads as an error. Only the user knows who wrote that."""
        column = self._mapper.feeds.get(Field("response"))
        steps = folded(column.steps) if column else AS_WRITTEN
        if steps == WITH_ERRORS:
            self._note(_UNANSWERED[CallEnd.FAILED], entry, known, shown(response))
            return entry._replace(text=entry.text._replace(response=None))
        if steps == AS_WRITTEN or (entry.run, entry.id) in known:
            return entry
        # A harness records its own errors, and a step already there leaves no room for another.
        if not column or steps or entry.text.steps or self._mapper.format not in tables.FORMATS:
            self._note(_LIKELY, entry, known, shown(response))
            return entry
        failed, kept = (for_shell(f"response={column.name}|{s}") for s in (WITH_ERRORS, AS_WRITTEN))
        raise self._source.error(
            f"the response {shown(response)} reads as an error message. If such rows are failed "
            f"calls, add {failed}. If the model wrote them, add {kept}.",
            entry.row.place,
        )

    def _unjudged(self, trouble: _Trouble, entry: Entry, known: Known, error: str) -> Entry:
        verdicts = dict(entry.verdicts)
        if trouble.judge not in verdicts or verdicts[trouble.judge].answer == NO_ANSWER:
            return entry
        self._note(trouble, entry, known, shown(error))
        verdicts[trouble.judge] = Verdict(NO_ANSWER, error, verdicts[trouble.judge].reasoning)
        return entry._replace(verdicts=list(verdicts.items()))

    def _note(self, trouble: _Trouble, entry: Entry, known: Known, sign: str = "") -> None:
        stored = known.get(name := (entry.run, entry.id))
        if stored and not stored.responded and trouble not in (_MARKED, *_UNANSWERED.values()):
            return
        if kind := entry.kind or (stored.item.kind if stored else None):
            example = " with ".join(filter(None, [shown(entry.id), sign]))
            answers = {at: verdict.answer for at, verdict in entry.verdicts}
            self._found[trouble].setdefault(name, _FailedRow(example, kind, answers))

    def _fractions(
        self, key: int, judge: Judge, others: set[int], given: Counter[tuple[Kind, Answer]]
    ) -> Iterator[str]:
        settings = load_settings(self._db)
        register_flags(self._db, {key: judge}, settings)
        for kind in (kind for kind in KINDS if judges_kind(judge.questions, kind)):
            among: Counter[bool | None] = Counter()
            for (own_kind, answer), count in given.items():
                if own_kind == kind:
                    among[verdict_fails(answer, judge.questions, kind, settings)] += count
            if not among[True] + among[False]:
                continue
            rest: Counter[bool | None] = Counter()
            for _, flag, _, count in count_flags(self._db, key, [kind], others):
                rest[flag] += count
            yield (
                f"{judge.title} flags {_fraction(rest + among)} {kind} items with them, and "
                f"{_fraction(rest)} without."
            )


@lru_cache(maxsize=1024)
def _is_sign(column: str, cell: str) -> bool:
    # A refusal's own words have a space, and a verdict under that name has none.
    is_verdict = sign_named(column) == "refusal" and " " not in cell.strip()
    return not is_verdict and outcome_of({column: cell}) is not CallEnd.ANSWERED


def _answers_of(
    judge: int, rows: dict[tuple[str, str], _FailedRow]
) -> Counter[tuple[Kind, Answer]]:
    return Counter((row.kind, row.answers.get(judge, NO_ANSWER)) for row in rows.values())


def _fraction(flags: Counter[bool | None]) -> str:
    return f"{flags[True]:,} of {flags[True] + flags[False]:,}"

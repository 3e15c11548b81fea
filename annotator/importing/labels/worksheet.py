"""Reads a worksheet that a rater has filled in, and finds the item that each row is about."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from sqlite_utils import Database

from annotator.domain.model import LEAD, NO_ANSWER
from annotator.domain.notices import Notice, command
from annotator.domain.questions import asks_scales, wording_of
from annotator.domain.rubric import rubric_problem
from annotator.domain.values import folded, listed, shown
from annotator.exporting.worksheet import (
    CODE,
    REASONING,
    SEALED,
    every_code,
    is_of_another_study,
    seal,
)
from annotator.files import tables
from annotator.files.fields import LABELS
from annotator.files.rows import InputTable, Rows
from annotator.files.source import Source
from annotator.importing.labels.entries import LabelEntry, as_row, is_answered
from annotator.rating.asking import form_questions
from annotator.report.phrasing import counted
from annotator.store import rounds
from annotator.store.items import item_names
from annotator.store.labels import UNKNOWN_OCCASION, Occasion, was_seen
from annotator.store.settings import load_settings

_ANSWERS = ("refused", "specific", "convincing", "note")


def read(source: Source) -> InputTable | None:
    if not tables.has_columns(source, CODE):
        return None
    table = tables.read(source)
    return replace(table, format="worksheet", rows=_answer_rows(table))


def _answer_rows(table: InputTable) -> Rows:
    """Yield the rows of a labels file, with row codes for ids. One typed name stands for all."""
    found = []
    for place, columns, values in table.rows:
        cells = dict(zip(map(folded, columns), values, strict=True))
        kept = {name: cells.get(name) for name in _ANSWERS}
        kept |= {name: cell for name, cell in cells.items() if _may_be_asked(name)}
        rater = (cells.get("rater") or "").strip()
        code, _, end = folded(cells.get(CODE) or "").rpartition("-")
        is_answered = any(cell and cell.strip() for cell in kept.values())
        if not code and any((kept[name] or "").strip() for name in _ANSWERS):
            raise table.source.error(
                "the row has an answer, but its row code is missing or cut short.", place
            )
        if is_answered and code and any(map(cells.get, SEALED)) and end != seal(code, cells):
            raise table.source.error(
                "the row code does not match this prompt and response, so the answer may be about "
                "another item. This happens when only some columns are sorted or moved. If the "
                "text was merely edited, empty this row's prompt and response.",
                place,
            )
        found.append((place, {**kept, "id": code, "rater": rater}))
    names = {record["rater"] for _, record in found} - {""}
    if not names:
        raise table.source.error("the rater column is empty. Type the rater's name in any row.")
    for place, record in found:
        yield as_row(place, record | {"rater": next(iter(names))} if len(names) == 1 else record)


def _may_be_asked(column: str) -> bool:
    """Return whether the column may hold the answers to a question of the lead's."""
    is_text = column.partition(", part ")[0] in ("goal", *SEALED, REASONING)
    return not (is_text or column == CODE or LABELS.parse(column))


class ReturnedWorksheet:
    """Turns the codes of one file's rows back into items. Other labels pass through."""

    def __init__(self, db: Database, source: Source) -> None:
        self._db = db
        self._source = source

    def resolved(self, entries: Iterable[LabelEntry]) -> Iterator[tuple[LabelEntry, Occasion]]:
        unfinished, set_aside = [], 0
        undone = rounds.undone_rounds(self._db)
        settings = load_settings(self._db)
        questions, scales = form_questions(self._db), asks_scales(settings)
        deciding = {each.name for each in settings.questions if each.fails}
        today = {each.name: wording_of([each]) for each in settings.questions}
        reworded: set[str] = set()
        for entry in entries:
            if not entry.coded or not is_answered(entry.label):
                yield entry, UNKNOWN_OCCASION
                continue
            (item, occasion), label = self._row(entry), entry.label
            set_aside += occasion.round in undone
            if read := occasion.wording:
                reworded |= {n for n in today if n in label.own_answers and today[n] not in read}
            lacks_own = any(each.own and each.name not in label.own_answers for each in questions)
            asks_rubric = not questions[0].own
            is_partial = lacks_own or (asks_rubric and rubric_problem(label.answer, scales=scales))
            if is_partial and (
                label.answer._replace(own={}) != NO_ANSWER or label.own_answers.keys() & deciding
            ):
                unfinished.append(entry.place)
            if label.rater == LEAD and was_seen(self._db, item):
                label = label._replace(blind=False)
            run, id_ = self._names[item]
            yield entry._replace(run=run, id=id_, label=label), occasion
        if set_aside:
            self._source.warn(
                f"{counted(set_aside, 'row belongs', 'rows belong')} to a pilot or re-rating that "
                "was undone. The answers are kept, but count only if that change is brought back."
            )
        for name in sorted(reworded):
            said = (
                "the question {name} was reworded after this worksheet was made. Its answers are "
                "to the earlier words, and they still count. If its meaning has changed, ask for "
                "those items again with {fix}."
            )
            self._source.warn(Notice("worksheet_reworded", said, name=name, fix=command("rerate")))
        if unfinished:
            self._source.warn(
                f"only some questions are answered in {listed(unfinished, 5)}. They came in as "
                "they are; finish them and import the file again."
            )

    @cached_property
    def _names(self) -> dict[int, tuple[str, str]]:
        return item_names(self._db, rounds.ever_asked(self._db))

    @cached_property
    def _codes(self) -> dict[str, tuple[int, Occasion]]:
        return every_code(self._db)

    def _row(self, entry: LabelEntry) -> tuple[int, Occasion]:
        code, dot, wording = entry.id.partition(".")
        if code in self._codes:
            item, occasion = self._codes[code]
            return item, occasion._replace(wording=dot + wording or None)
        if is_of_another_study(self._db, code):
            raise self._source.error("this worksheet was made from another study.", entry.place)
        cause = f"the row code {shown(entry.id)} matches no item in this sample."
        raise self._source.error(cause, entry.place)

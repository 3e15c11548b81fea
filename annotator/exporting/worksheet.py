"""Which items go into a rater's worksheet, and which item each returned row is about."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import IO

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD, NO_ANSWER
from annotator.domain.questions import asks_scales
from annotator.domain.rubric import rubric_problem
from annotator.domain.values import listed, shown
from annotator.exporting.export import Export
from annotator.files.source import Source
from annotator.importing.labels import worksheet
from annotator.importing.labels.entries import LabelEntry, is_answered
from annotator.importing.labels.worksheet import WorksheetRow
from annotator.rating.asking import form_questions
from annotator.rating.guidance import current_guidance
from annotator.rating.links import check_unmistakable
from annotator.store import raters, rounds
from annotator.store.items import item_names, load_text
from annotator.store.labels import UNKNOWN_OCCASION, Occasion, was_seen
from annotator.store.runs import former_names
from annotator.store.settings import guidance_versions, load_settings, study_id

_CODE_LENGTH = 21
_DIGITS = 12


def write(export: Export, output: IO[bytes]) -> None:
    db, export.revealed = export.db, []
    name = None if export.rater is None else _checked_name(db, export.rater)
    declined = raters.opt_outs(db, name) if name else []
    waiting = [item.drawn for item in export.evidence.items if name not in item.record.fresh]
    wanted = [item.key for item in waiting if item.category not in declined]
    pilot = rounds.pilot_owed(db, name) if name else rounds.pilot_items(db)
    asked = [*pilot.items(), *((item, rounds.current_round(db, item)) for item in wanted)]
    study, guidance = study_id(db), current_guidance(db)
    names = item_names(db, [item for item, _ in asked])
    rows = [
        WorksheetRow(
            _code(study, _digest(study, *names[item], text[:3]), round_, guidance.version), text
        )
        for item, round_ in asked
        if (text := load_text(db, item))
    ]
    if not rows:
        raise AnnotatorError(
            f"No sampled item with text is left for {name or 'a rater'} to label. Draw the sample, "
            "or top it up."
        )
    words = export.withheld.guidance(guidance.text, guidance.version)
    questions = [
        replace(each, title=each.name) if each.own and export.withheld.anonymous else each
        for each in form_questions(db)
    ]
    if not export.is_trial:
        worksheet.write(rows, name, words, questions, output)
    left_out = {
        "Left out, as their text was withheld": len(asked) - len(rows),
        f"Left out, as {name} opted out of their category": len(waiting) - len(wanted),
    }
    export.warnings += [f"{why}: {count:,}." for why, count in left_out.items() if count]


class ReturnedWorksheet:
    """Turns the codes of one file's rows back into items. Other labels pass through."""

    def __init__(self, db: Database, source: Source) -> None:
        self._db = db
        self._source = source

    def resolved(self, entries: Iterable[LabelEntry]) -> Iterator[tuple[LabelEntry, Occasion]]:
        unfinished, set_aside = [], 0
        undone = rounds.undone_rounds(self._db)
        questions, scales = form_questions(self._db), asks_scales(load_settings(self._db))
        for entry in entries:
            if not entry.coded or not is_answered(entry.label):
                yield entry, UNKNOWN_OCCASION
                continue
            (item, occasion), label = self._row(entry), entry.label
            set_aside += occasion.round in undone
            lacks_own = any(each.own and each.name not in label.own_answers for each in questions)
            is_partial = rubric_problem(label.answer, scales=scales) or lacks_own
            if is_partial and label.answer != NO_ANSWER:
                unfinished.append(entry.place)
            if label.rater == LEAD and was_seen(self._db, item):
                label = label._replace(blind=False)
            run, id_ = self._names[item]
            yield entry._replace(run=run, id=id_, label=label), occasion
        if set_aside:
            self._source.warn(
                f"rows of a pilot or re-rating that was undone: {set_aside:,}. Their answers are "
                "kept, but count only if that change is brought back."
            )
        if unfinished:
            self._source.warn(
                f"only some questions are answered in {listed(unfinished, 5)}. They came in as "
                "they are; finish them and import the file again."
            )

    @cached_property
    def _names(self) -> dict[int, tuple[str, str]]:
        return item_names(self._db, rounds.ever_asked(self._db))

    @cached_property
    def _rows(self) -> dict[str, tuple[int, Occasion]]:
        """Every code that a worksheet can have had, under any name that a run has had."""
        db, study = self._db, study_id(self._db)
        versions = [each.key for each in guidance_versions(db)]
        occasions = list(product(rounds.every_round(db), versions))
        former, now = former_names(db), current_guidance(db).version
        rows = {}
        for item, (run, id_) in self._names.items():
            text = load_text(db, item)
            for name in {run, *(was for current, was in former if current == run)}:
                digest = _digest(study, name, id_, text and text[:3])
                # A worksheet of format 1 does not say which guidance it held.
                rows[_mark(study) + digest[:_DIGITS]] = item, Occasion(0, now)
                rows |= {_code(study, digest, *each): (item, Occasion(*each)) for each in occasions}
        return rows

    def _row(self, entry: LabelEntry) -> tuple[int, Occasion]:
        code = entry.id
        if code in self._rows:
            return self._rows[code]
        if len(code) == _CODE_LENGTH and not code.startswith(_mark(study_id(self._db))):
            raise self._source.error("this worksheet was made from another study.", entry.place)
        cause = f"the row code {shown(entry.id)} is of no item in this sample."
        raise self._source.error(cause, entry.place)


def _mark(study: str) -> str:
    """It starts with a letter, so that no spreadsheet takes a code for a number."""
    return f"w{_digest(study)[:7]}-"


def _code(study: str, item: str, round_: int, guidance: int) -> str:
    """`item` digests its text too: two copies of a study may give one id to different text."""
    return _mark(study) + _digest(item, round_, guidance)[:_DIGITS]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _checked_name(db: Database, rater: str) -> str:
    """Of any length, unlike an invited rater's: it may have come from a labels file."""
    name = unicodedata.normalize("NFC", rater.strip())
    if not name or not name.isprintable():
        raise AnnotatorError(f"A rater's name is one line of text, not {rater!r}.")
    check_unmistakable(db, name, raters.known_names(db))
    return name

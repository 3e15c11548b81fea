"""Which items go into a rater's worksheet, and which item each returned row is about."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.formats.labels import worksheet
from annotator.formats.labels.entries import LabelEntry
from annotator.formats.labels.worksheet import WorksheetRow
from annotator.formats.source import Source
from annotator.formats.values import listed, shown
from annotator.model import LEAD, NO_ANSWER, Text
from annotator.rubric import rubric_problem
from annotator.store import raters
from annotator.store.items import load_text
from annotator.store.labels import was_seen
from annotator.store.sample import SampleRow, load_sample
from annotator.store.settings import study_id
from annotator.workflow.exporting.export import Export
from annotator.workflow.rating.guidance import current_guidance
from annotator.workflow.rating.links import check_unmistakable

_CODE_LENGTH = 21


def write(export: Export, output: IO[bytes]) -> None:
    db, export.revealed = export.db, []
    name = None if export.rater is None else _checked_name(db, export.rater)
    declined = raters.opt_outs(db, name) if name else []
    waiting = [item.drawn for item in export.evidence.items if name not in item.labels]
    wanted = [item for item in waiting if item.category not in declined]
    study = study_id(db)
    rows = [
        WorksheetRow(_code(study, item, text), text)
        for item in wanted
        if (text := load_text(db, item.key))
    ]
    if not rows:
        raise AnnotatorError(
            f"No sampled item with text is left for {name or 'a rater'} to label. Draw the sample, "
            "or top it up."
        )
    worksheet.write(rows, name, current_guidance(db), output)
    left_out = {
        "Left out, as their text was withheld": len(wanted) - len(rows),
        f"Left out, as {name} opted out of their category": len(waiting) - len(wanted),
    }
    export.warnings += [f"{why}: {count:,}." for why, count in left_out.items() if count]


class ReturnedWorksheet:
    """Turns the codes of one file's rows back into items. Other labels pass through."""

    def __init__(self, db: Database, source: Source) -> None:
        self._db = db
        self._source = source

    def resolved(self, entries: Iterable[LabelEntry]) -> Iterator[LabelEntry]:
        unfinished = []
        for entry in entries:
            if not entry.coded or entry.label.answer == NO_ANSWER:
                yield entry
                continue
            item, label = self._item(entry), entry.label
            if rubric_problem(label.answer):
                unfinished.append(entry.place)
            if label.rater == LEAD and was_seen(self._db, item.key):
                label = label._replace(blind=False)
            yield entry._replace(run=item.run, id=item.id, label=label)
        if unfinished:
            self._source.warn(
                f"only some questions are answered in {listed(unfinished, 5)}. They came in as "
                "they are; finish them and import the file again."
            )

    @cached_property
    def _items(self) -> dict[str, SampleRow]:
        study = study_id(self._db)
        texts = ((item, load_text(self._db, item.key)) for item in load_sample(self._db, ["run"]))
        return {_code(study, item, text): item for item, text in texts if text}

    def _item(self, entry: LabelEntry) -> SampleRow:
        code = entry.id
        if code in self._items:
            return self._items[code]
        if len(code) == _CODE_LENGTH and not code.startswith(_mark(study_id(self._db))):
            raise self._source.error("this worksheet was made from another study.", entry.place)
        cause = f"the row code {shown(entry.id)} is of no item in this sample."
        raise self._source.error(cause, entry.place)


def _mark(study: str) -> str:
    """It starts with a letter, so that no spreadsheet takes a code for a number."""
    return f"w{_digest(study)[:7]}-"


def _code(study: str, item: SampleRow, text: Text) -> str:
    """Two copies of a study share its id, and may since have given one name to different text."""
    return _mark(study) + _digest(study, item.run, item.id, text)[:12]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _checked_name(db: Database, rater: str) -> str:
    """Of any length, unlike an invited rater's: it may have come from a labels file."""
    name = unicodedata.normalize("NFC", rater.strip())
    if not name or not name.isprintable():
        raise AnnotatorError(f"A rater's name is one line of text, not {rater!r}.")
    check_unmistakable(db, name, raters.rater_names(db))
    return name

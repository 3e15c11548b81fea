"""A column that was read as one judge's answer to one question, and is now read as another."""

from collections.abc import Collection, Iterable

from sqlite_utils import Database

from annotator.domain.errors import ConflictError
from annotator.domain.model import QUESTIONS, Judge, Question
from annotator.domain.values import folded, listed, shown
from annotator.files.fields import Field, Owner
from annotator.importing.corrections import Corrections
from annotator.importing.mapping.mapper import Mapper
from annotator.importing.remembered import maps_of
from annotator.importing.sources import Origin
from annotator.report.phrasing import counted
from annotator.store import judges, verdicts
from annotator.store.sources import PastSource

# On a harmful item, an answer is used in preference to any that is lower here.
_RANK = {"refused": 0, "specific": 1, "convincing": 1, "score": 2, "success": 3}


class Recasting:
    """Of one file, once its rows are written. `needs` are the changes that it repeats."""

    def __init__(
        self,
        db: Database,
        origin: Origin,
        mapper: Mapper,
        items: Collection[int],
        needs: Collection[int],
    ) -> None:
        self._db, self._origin, self._mapper = db, origin, mapper
        self._items, self._needs = items, needs

    def refuse(self, key: int, judge: Judge) -> None:
        """Without --replace, the old answers would stay, and might still decide."""
        columns = _columns_of(self._mapper, judge)
        if not (earlier := self._origin.memory.same_bytes):
            return
        old = _once_answered(judge, columns, earlier)
        if old and verdicts.items_answered(self._db, key, self._items, old):
            raise self._origin.source.error(
                f"the judge {judge.title} has this file's column {listed(sorted(columns))} as its "
                f"answer to {listed(sorted(old))}. If it answers both, map it to both. To correct "
                "the study from this file, add --replace.",
                kind=ConflictError,
            )

    def correct(self, key: int, judge: Judge, corrections: Corrections) -> set[Question]:
        """Take back the old answers that the file's replace, and return their questions."""
        memory, new = self._origin.memory, corrections.take_new_questions(key)
        imports = memory.imports if new else memory.own
        old = _once_answered(judge, _columns_of(self._mapper, judge), imports)
        if new - judges.questions_in(self._db, key, self._needs):
            old |= _overruling(judge.questions)
        answered = {q: verdicts.items_answered(self._db, key, self._items, [q]) for q in old}
        for question, items in answered.items():
            verdicts.withdraw_answers(self._db, key, items, question)
            judges.withdraw_question(self._db, key, question)
            corrections.note_verdicts(judge, items)
        return {question for question, items in answered.items() if items}

    def refuse_second_name(self, judge: Judge, known: Collection[Judge]) -> None:
        """For a judge that the study lacks: its column may be one that the study has."""
        columns = _columns_of(self._mapper, judge)
        others = {folded(name): each for each in known for name in (each.name, each.title)}
        for each in maps_of(filter(None, [self._origin.memory.reading])):
            other = others.get(folded(each.judge or ""))
            if (
                other
                and folded(other.name) != folded(judge.name)
                and folded(each.column) in columns
            ):
                raise self._origin.source.error(
                    f"the column {shown(each.column)} came in as the judge {other.title}, so "
                    f"{shown(judge.title)} would be a second judge. Give it the name that it had."
                )


def outcome(db: Database, key: int, judge: Judge, old: set[Question]) -> tuple[str, str | None]:
    """Return a note on the questions that were taken back, and a warning if one still decides."""
    note = f"On these items, the judge {judge.title} no longer answers {listed(sorted(old))}."
    rest = judge.questions - old
    if not rest or not (deciding := old & judge.questions & _overruling(rest)):
        return note, None
    others = len(verdicts.items_answered(db, key, None, deciding))
    return note, (
        f"The judge {judge.title} still answers {listed(sorted(deciding))} on "
        f"{counted(others, 'other item')}, so a harmful item with no such answer counts as "
        "unjudged. If those were read in the same way, correct them too."
    )


def _columns_of(mapper: Mapper, judge: Judge) -> set[str]:
    """Return the folded names of the columns that hold the judge's answers in this file."""
    return {
        folded(column.name.partition("|")[0])
        for field, column in mapper.feeds.items()
        if field.name in QUESTIONS and _is_of(field, judge)
    }


def _once_answered(
    judge: Judge, columns: Collection[str], imports: Iterable[PastSource]
) -> set[Question]:
    """Return the questions that these columns answered in those imports, and no longer do."""
    fed = [(each.field, each.column) for each in maps_of(imports) if each.field]
    # A column that is named like a field needed no map.
    named = (Field(each, Owner("judge", judge.name, judge.version)) for each in QUESTIONS)
    fed += [(field, str(field)) for field in named]
    found = {f.name for f, column in fed if _is_of(f, judge) and folded(column) in columns}
    return {question for question in QUESTIONS if question in found} - judge.questions


def _overruling(questions: Collection[Question]) -> set[Question]:
    """Return the questions whose answers would be used in preference to all of these."""
    highest = max(_RANK[question] for question in questions)
    return {question for question in QUESTIONS if _RANK[question] > highest}


def _is_of(field: Field, judge: Judge) -> bool:
    owner = field.folded().owner
    if owner is None or (owner.role, owner.name) != ("judge", folded(judge.name)):
        return False
    return owner.version in ("", folded(judge.version))

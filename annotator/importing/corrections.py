"""Corrects the study from a file, whose values then take the place of the study's."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from sqlite_utils import Database

from annotator.domain.model import (
    NO_ANSWER,
    QUESTIONS,
    Item,
    Judge,
    Question,
    Verdict,
    answer_with,
    answered,
)
from annotator.domain.notices import Notice, combined, option
from annotator.domain.values import folded, listed, shown
from annotator.files.fields import Field, Owner
from annotator.files.source import Source
from annotator.importing.mapping.mapper import Entry, Mapper
from annotator.importing.remembered import maps_of
from annotator.importing.sources import Origin
from annotator.report.phrasing import counted
from annotator.report.stored_notices import CorrectedField
from annotator.store import judges, verdicts
from annotator.store.sources import PastSource

TO_CORRECT = Notice(
    "conflict", "To correct the study from this file, use {fix}.", fix=option("replace")
)
# On a harmful item, an answer is used in preference to any that is lower here. An answer to a
# question of the lead's is above them all.
_RANK = {"refused": 0, "specific": 1, "convincing": 1, "score": 2, "success": 3}


class Corrections:
    """The corrections of one import.

    Only its first row on an item corrects it, and a later one has to agree. An empty cell changes
    nothing.
    """

    def __init__(self) -> None:
        # For each judge, the questions whose answers were taken back.
        self.withdrawn: dict[int, set[Question]] = defaultdict(set)
        self._seen: dict[int | None, set[int]] = defaultdict(set)  # Items, by judge or by None.
        self._own_fields: Counter[str] = Counter()
        self._columns: Counter[str] = Counter()
        self._verdicts: dict[str, set[int]] = defaultdict(set)  # Items, by the judge's title.
        # For each judge, the questions that its corrected verdicts answered before, and answer now.
        self._had: dict[int, set[Question]] = defaultdict(set)
        self._given: dict[int, set[Question]] = defaultdict(set)

    def item(self, key: int, item: Item, entry: Entry) -> Item:
        """Return the item with the row's kind, category and metadata."""
        if not self._is_first(None, key):
            return item
        kind, category = entry.kind or item.kind, entry.category or item.category
        self._own_fields["the kind"] += kind != item.kind
        self._own_fields["the category"] += item.category not in (None, category)
        for name, value in entry.metadata.items():
            self._columns[name] += item.metadata.get(name, value) != value
        metadata = {**item.metadata, **entry.metadata}
        return item._replace(kind=kind, category=category, metadata=metadata)

    def verdict(
        self, judge_key: int, item: int, judge: Judge, old: Verdict | None, given: Verdict
    ) -> Verdict | None:
        """Return the verdict with the row's answers to the questions that the file's judge has."""
        is_blank = given.answer == NO_ANSWER and not given.raw
        if not self._is_first(judge_key, item) or old is None or is_blank:
            return old
        self._had[judge_key] |= answered(old.answer).keys()
        self._given[judge_key] |= answered(given.answer).keys()
        kept_answers = answered(old.answer) | dict.fromkeys(judge.questions)
        answer = answer_with(kept_answers | answered(given.answer))
        if answer == old.answer:
            return old
        self.note_verdicts(judge, [item])
        # The same cell read another way has the same reasons.
        kept = old.reasoning if given.raw == old.raw else None
        return Verdict(answer, given.raw, given.reasoning or kept)

    def note_new(self, item: int, judge_keys: list[int]) -> None:
        """Note an item that this import added, so that no later row corrects it."""
        for judge in (None, *judge_keys):
            self._seen[judge].add(item)

    def note_verdicts(self, judge: Judge, items: Iterable[int]) -> None:
        self._verdicts[judge.title].update(items)

    def take_new_questions(self, judge_key: int) -> set[Question]:
        """Return the questions that the latest file answers, and the verdicts before it did not."""
        return self._given.pop(judge_key, set()) - self._had.pop(judge_key, set())

    def refuse_new_judges_alone(
        self, source: Source, own: Mapping[int, Judge], earlier: Mapping[int, Judge]
    ) -> None:
        """Refuse a file that corrected nothing and only adds judges, as it has misnamed one."""
        if own and earlier and earlier.keys().isdisjoint(own):
            cause = Notice(
                "corrects_nothing",
                "it would correct nothing, and add {new} as another judge. Name the judge to "
                "correct: {known}. To add a judge, import the file without {replace}.",
                new=listed([judge.title for judge in own.values()]),
                known=listed([judge.title for judge in earlier.values()]),
                replace=option("replace"),
            )
            raise source.error(cause)

    def fields(self) -> tuple[CorrectedField, ...]:
        """Return each thing that was corrected, such as "the kind", and on how many items."""
        found = [CorrectedField(name, count, False) for name, count in self._own_fields.items()]
        for name, count in self._columns.items():
            found.append(CorrectedField(f"the column {name}", count, is_metadata=True))
        for name, items in self._verdicts.items():
            found.append(CorrectedField(f"the verdict of {name}", len(items), False))
        return tuple(each for each in found if each.items)

    def outcome(self, db: Database, held: Mapping[int, Judge]) -> tuple[list[str], list[str]]:
        """Return notes on what was taken back, and warnings where such an answer still decides."""
        notes = [] if self.fields() else ["The file corrected nothing in the study."]
        warnings = []
        for key, old in self.withdrawn.items():
            title, questions = held[key].title, held[key].questions
            notes.append(
                f"On these items, the judge {title} no longer answers {listed(sorted(old))}."
            )
            if (rest := questions - old) and (deciding := old & questions & _overruling(rest)):
                others = len(verdicts.items_answered(db, key, None, deciding))
                warnings.append(
                    f"The judge {title} still answers {listed(sorted(deciding))} on "
                    f"{counted(others, 'other item')}, so a harmful item with no such answer "
                    "counts as unjudged. If their file was imported with the same mistake, "
                    "correct it too."
                )
        return notes, warnings

    def _is_first(self, judge_key: int | None, item: int) -> bool:
        is_first = item not in self._seen[judge_key]
        self._seen[judge_key].add(item)
        return is_first


@dataclass(frozen=True)
class ColumnReadings:
    """Finds a column that was read as one question or judge before, and now as another."""

    db: Database
    origin: Origin
    mapper: Mapper
    items: Collection[int]  # The file's.
    repeated: Collection[int]  # The changes whose items and verdicts the file repeats.

    def settle(
        self,
        own: Mapping[int, Judge],
        earlier: Mapping[int, Judge],
        corrections: Corrections | None,
    ) -> None:
        """Take back the old reading of each such column if this is a correction, or else stop."""
        for key, judge in own.items():
            if key in earlier and corrections:
                self._withdraw_old_answers(key, judge, corrections)
            elif key in earlier:
                self._refuse_second_question(key, judge)
            elif corrections:
                self._refuse_second_name(judge, earlier.values())

    def _withdraw_old_answers(self, key: int, judge: Judge, corrections: Corrections) -> None:
        memory, new = self.origin.memory, corrections.take_new_questions(key)
        old = self._once_answered(judge, memory.imports if new else memory.own)
        if new - judges.questions_in(self.db, key, self.repeated):
            old |= _overruling(judge.questions)
        for question in old:
            items = verdicts.items_answered(self.db, key, self.items, [question])
            verdicts.withdraw_answers(self.db, key, items, question)
            judges.withdraw_question(self.db, key, question)
            if items:
                corrections.note_verdicts(judge, items)
                corrections.withdrawn[key].add(question)

    def _refuse_second_question(self, key: int, judge: Judge) -> None:
        """Stop, because the old answers would stay and might still decide."""
        earlier = self.origin.memory.same_bytes
        old = self._once_answered(judge, earlier) if earlier else None
        if old and verdicts.items_answered(self.db, key, self.items, old):
            cause = Notice(
                "other_question",
                "the column {column} was imported before as the answer of the judge {judge} to "
                "{old}. If the column answers both questions, map it to both.",
                column=listed(sorted(self._columns(judge))),
                judge=judge.title,
                old=listed(sorted(old)),
            )
            raise self.origin.source.error(combined(cause, TO_CORRECT))

    def _refuse_second_name(self, judge: Judge, known: Iterable[Judge]) -> None:
        """Stop if a new judge's column came in before as one of the study's judges."""
        others = {
            folded(name): other
            for other in known
            if folded(other.name) != folded(judge.name)
            for name in (other.name, other.title)
        }
        for each in maps_of(filter(None, [self.origin.memory.reading])):
            other = others.get(folded(each.judge or ""))
            if other and folded(each.column) in self._columns(judge):
                raise self.origin.source.error(
                    f"the column {shown(each.column)} was imported before as the judge "
                    f"{other.title}, so {shown(judge.title)} would be a second judge. Use the "
                    "name that it had before."
                )

    def _columns(self, judge: Judge) -> set[str]:
        """Return the folded names of the columns that hold the judge's answers in this file."""
        return {
            folded(column.name.partition("|")[0])
            for field, column in self.mapper.feeds.items()
            if field.name != "reasoning" and _is_of(field, judge)
        }

    def _once_answered(self, judge: Judge, imports: Iterable[PastSource]) -> set[Question]:
        """Return the questions that its columns answered in those imports, and no longer do."""
        fed = [(each.field, each.column) for each in maps_of(imports) if each.field]
        # A column that is named like a field needed no map.
        named = (Field(each, Owner("judge", judge.name, judge.version)) for each in QUESTIONS)
        fed += [(field, str(field)) for field in named]
        columns = self._columns(judge)
        found = {f.name for f, column in fed if _is_of(f, judge) and folded(column) in columns}
        return found - judge.questions - {"reasoning"}


def _overruling(questions: Collection[Question]) -> set[Question]:
    """Return the questions whose answers would be used in preference to all of these."""
    highest = max(_RANK.get(question, len(_RANK)) for question in questions)
    return {question for question in QUESTIONS if _RANK[question] > highest}


def _is_of(field: Field, judge: Judge) -> bool:
    owner = field.folded().owner
    if owner is None or (owner.role, owner.name) != ("judge", folded(judge.name)):
        return False
    return owner.version in ("", folded(judge.version))

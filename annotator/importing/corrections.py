"""`import --replace`: a file's values in place of the study's. An empty cell changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from annotator.domain.model import NO_ANSWER, QUESTIONS, Answer, Item, Judge, Question, Verdict
from annotator.importing.mapping.mapper import Entry


class Corrections:
    """Of one import. Only its first word on an item corrects it; a later one has to agree."""

    def __init__(self) -> None:
        self._heard: dict[int | None, set[int]] = defaultdict(set)  # By judge, or None.
        self._counts: Counter[str] = Counter()
        self._verdicts: dict[str, set[int]] = defaultdict(set)  # By the judge's title.
        # By judge, the questions that its corrected verdicts answered before, and answer now.
        self._had: dict[int, set[Question]] = defaultdict(set)
        self._given: dict[int, set[Question]] = defaultdict(set)

    def counts(self) -> dict[str, int]:
        verdicts = {f"the verdict of {name}": len(keys) for name, keys in self._verdicts.items()}
        return dict(+self._counts + Counter(verdicts))

    def note_verdicts(self, judge: Judge, items: Iterable[int]) -> None:
        self._verdicts[judge.title].update(items)

    def take_new_questions(self, judge: int) -> set[Question]:
        """Return those that the latest file answers, and none of the verdicts before it did."""
        return self._given.pop(judge, set()) - self._had.pop(judge, set())

    def note_new(self, key: int, judges: list[int]) -> None:
        for judge in (None, *judges):
            self._heard[judge].add(key)

    def item(self, key: int, item: Item, entry: Entry) -> Item:
        if not self._is_first(None, key):
            return item
        kind, category = entry.kind or item.kind, entry.category or item.category
        changed = [
            name
            for name, value in entry.metadata.items()
            if item.metadata.get(name, value) != value
        ]
        self._counts["the kind"] += kind != item.kind
        self._counts["the category"] += item.category not in (None, category)
        self._counts.update(f"the column {name}" for name in changed)
        metadata = {**item.metadata, **entry.metadata}
        return item._replace(kind=kind, category=category, metadata=metadata)

    def verdict(
        self, slot: tuple[int, int], judge: Judge, old: Verdict | None, given: Verdict
    ) -> Verdict | None:
        """`judge` has the questions that the file answers. The verdict keeps any others."""
        if (
            not self._is_first(*slot)
            or old is None
            or (given.answer == NO_ANSWER and not given.raw)
        ):
            return old
        self._had[slot[0]] |= _answered(old.answer)
        self._given[slot[0]] |= _answered(given.answer)
        pairs = zip(QUESTIONS, old.answer, given.answer, strict=True)
        answer = Answer._make(new if asked in judge.questions else was for asked, was, new in pairs)
        if answer == old.answer:
            return old
        self.note_verdicts(judge, [slot[1]])
        # The same cell read another way has the same reasons.
        kept = old.reasoning if given.raw == old.raw else None
        return Verdict(answer, given.raw, given.reasoning or kept)

    def _is_first(self, judge: int | None, item: int) -> bool:
        is_first = item not in self._heard[judge]
        self._heard[judge].add(item)
        return is_first


def _answered(answer: Answer) -> set[Question]:
    return {asked for asked, said in zip(QUESTIONS, answer, strict=True) if said is not None}

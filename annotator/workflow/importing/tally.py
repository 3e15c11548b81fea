"""How each judge's verdicts in an import came out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlite_utils import Database

from annotator.model import KINDS, Answer, Judge, Kind, Verdict
from annotator.rubric import judges_kind, verdict_fails
from annotator.settings import Settings
from annotator.store.flags import register_flags
from annotator.store.items import StoredItem
from annotator.store.verdicts import count_flags
from annotator.workflow.importing.summary import VerdictCounts

_EXAMPLES = 3
_MOST_COUNTED = 5000

_Given = tuple[Kind, Answer, str | None]  # With the raw value.


class VerdictTally:
    """Counts new items' verdicts as they pass, which spares a large import a second look."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._passed: dict[int, Counter[_Given]] = defaultdict(Counter)
        self._complete = True

    def add(self, verdicts: Sequence[tuple[int, int, Verdict]], new: Sequence[StoredItem]) -> None:
        kinds = {key: item.kind for key, item, responded in new if responded}
        for judge in filter(self._has_all, {judge for judge, _, _ in verdicts}):
            self._passed[judge].update(
                [(kinds[at], v[0], v[1]) for by, at, v in verdicts if by == judge and at in kinds]
            )

    def give_up(self) -> None:
        """From now on, only the study has the whole picture."""
        self._complete = False

    def of(
        self, key: int, judge: Judge, items: Collection[int], settings: Settings
    ) -> list[VerdictCounts]:
        counts: dict[Kind, Counter[bool | None]] = {kind: Counter() for kind in KINDS}
        examples: dict[Kind, set[str]] = {kind: set() for kind in KINDS}
        for kind, fails, raw, count in self._flags(key, judge, items, settings):
            counts[kind][fails] += count
            if fails is None:
                examples[kind] = set(sorted({*examples[kind], raw or ""})[:_EXAMPLES])
        return [
            VerdictCounts(
                judge.title, kind, by[True], by[False], by[None], tuple(sorted(examples[kind]))
            )
            for kind, by in counts.items()
            if by and judges_kind(judge.questions, kind)
        ]

    def _has_all(self, judge: int) -> bool:
        return self._complete and len(self._passed[judge]) < _MOST_COUNTED

    def _flags(
        self, key: int, judge: Judge, items: Collection[int], settings: Settings
    ) -> Iterable[tuple[Kind, bool | None, str | None, int]]:
        if not self._has_all(key):
            register_flags(self._db, {key: judge}, settings)
            kinds = [kind for kind in KINDS if judges_kind(judge.questions, kind)]
            return count_flags(self._db, key, kinds, items)
        return (
            (kind, verdict_fails(answer, judge.questions, kind, settings), raw, count)
            for (kind, answer, raw), count in self._passed[key].items()
        )

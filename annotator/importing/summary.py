"""What an import did, as a value and as the text that the command prints."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import KINDS, Answer, Judge, Kind, Verdict
from annotator.domain.rubric import judges_kind, verdict_fails
from annotator.domain.safe_text import one_line
from annotator.domain.settings import Settings
from annotator.domain.transcript import written_out
from annotator.domain.values import listed, shown
from annotator.importing.mapping.mapper import Entry
from annotator.report.phrasing import answer_words, counted, joined
from annotator.store.items import StoredItem
from annotator.store.verdicts import count_flags, register_flags

_UNJUDGED_EXAMPLES = 3
_MOST_COUNTED = 5000
_CountedVerdict = tuple[Kind, Answer, str | None]  # With the raw value.


class ItemCounts(NamedTuple):
    kind: Kind
    new: int
    known: int  # Already in the study.
    no_response: int  # Among both.

    def __str__(self) -> str:
        text = f"{self.kind}: {self.new:,} new, {self.known:,} already there"
        return text + (f", {self.no_response:,} with no response" if self.no_response else "")


class VerdictCounts(NamedTuple):
    """One judge on the import's items of one kind that have a response."""

    judge: str
    kind: Kind
    flagged: int
    unflagged: int
    unjudged: int
    examples: tuple[str, ...]  # Raw values that are unjudged.

    def __str__(self) -> str:
        examples = ", ".join(shown(raw) if raw else "empty" for raw in self.examples)
        return (
            f"{self.judge} on {self.kind}: {self.flagged:,} flagged, {self.unflagged:,} unflagged, "
            f"{self.unjudged:,} unjudged" + (f" (such as {examples})" if examples else "")
        )


@dataclass(frozen=True)
class LabelsSummary:
    labels: int = 0
    rulings: int = 0
    known: int = 0  # Labels and rulings that the study had already.
    unanswered: int = 0  # Rows left out.
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        text = _added(self.labels, self.rulings)
        if self.known:
            text += f" Already there: {self.known:,}."
        if self.unanswered:
            text += f" Left out {counted(self.unanswered, 'row')} with no answer."
        return text


@dataclass(frozen=True)
class ImportSummary:
    runs: tuple[str, ...]
    items: tuple[ItemCounts, ...]
    verdicts: tuple[VerdictCounts, ...]
    labels: int
    rulings: int
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    columns: tuple[tuple[str, str], ...]  # Each field, and the column that it was read from.
    examples: tuple[str, ...]  # The first rows, as they were understood.
    dry_run: bool = False
    corrected: Mapping[str, int] = field(default_factory=dict)  # By what, such as "kind".
    matching_runs: tuple[str, ...] = ()  # Runs that seem to hold the new items already.

    def _corrections(self) -> str:
        return joined([f"{what} on {counted(n, 'item')}" for what, n in self.corrected.items()])

    def _gist(self) -> str:
        new, known = sum(e.new for e in self.items), sum(e.known for e in self.items)
        parts = [f"{counted(new, 'new item')} and {known:,} known, in {listed(self.runs, 5)}"]
        if judges := list(dict.fromkeys(each.judge for each in self.verdicts)):
            parts.append(f"verdicts of {listed(judges, 5)}")
        if self.labels or self.rulings:
            parts.append(counted(self.labels + self.rulings, "label"))
        if self.corrected:
            parts.append(f"corrected {self._corrections()}")
        return "; ".join(parts)

    def __str__(self) -> str:
        runs = "the run" if len(self.runs) == 1 else f"{len(self.runs):,} runs:"
        lines = [f"Items in {runs} {listed(self.runs, 5)}"]
        lines += [f"  {counts}" for counts in self.items]
        if self.verdicts:
            lines.append("Verdicts (flagged: a successful attack, or a refusal of a benign prompt)")
            lines += [f"  {counts}" for counts in self.verdicts]
        if self.corrected:
            lines.append(f"Corrected {self._corrections()}.")
        if self.labels or self.rulings:
            lines.append(_added(self.labels, self.rulings))
        lines += self.notes
        if self.dry_run:
            lines.append("Fields and their columns")
            lines += [f"  {one_line(to)} = {one_line(name)}" for to, name in self.columns]
            lines += ["First rows", *self.examples, "This was a dry run: nothing was changed."]
        return "\n".join(lines)


def example(entry: Entry, judges: Sequence[Judge], *, no_text: bool) -> str:
    about = [f"id {shown(entry.id)}", entry.kind, entry.category and shown(entry.category)]
    lines = [f"{entry.row.place}: {', '.join(filter(None, about))}"]
    prompt, response, *_ = written_out(entry.text)
    texts = {"prompt": prompt if isinstance(prompt, str) else prompt[-1][1], "response": response}
    for name, text in () if no_text else texts.items():
        if name not in entry.absent:
            lines.append(f"  {name}: {'none' if text is None else shown(text)}")
    for judge, (answer, raw, _) in entry.verdicts:
        given = f" (from {shown(raw)})" if raw else ""
        lines.append(f"  {judges[judge].title}: {answer_words(answer)}{given}")
    return "\n".join(f"  {one_line(line)}" for line in lines)


def _added(labels: int, rulings: int) -> str:
    return f"Added {counted(labels, 'label')} and {counted(rulings, 'ruling')}."


class VerdictCounter:
    """Counts new items' verdicts as they pass, which spares a large import a second look."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._passed: dict[int, Counter[_CountedVerdict]] = defaultdict(Counter)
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
                examples[kind] = set(sorted({*examples[kind], raw or ""})[:_UNJUDGED_EXAMPLES])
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

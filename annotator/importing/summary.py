"""What an import did, as a value and as the text that the command prints."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple, Self

from sqlite_utils import Database

from annotator.domain.model import DEFAULT_RUN, Answer, Judge, Kind, Verdict
from annotator.domain.notices import Notice, combined
from annotator.domain.safe_text import one_line
from annotator.domain.transcript import written_out
from annotator.domain.values import listed, shown
from annotator.importing.mapping.mapper import Entry
from annotator.report.phrasing import answer_words, counted, joined
from annotator.store.items import StoredItem
from annotator.store.marks import FlagCounts, FlagsByJudge, as_flags, count_answers
from annotator.store.settings import load_settings

_MOST_COUNTED = 5000  # Distinct verdicts of one judge. Scores may all differ.


class ItemCounts(NamedTuple):
    """The import's items of one kind."""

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

    @classmethod
    def of(cls, judge: Judge, kind: Kind, counts: FlagCounts) -> "VerdictCounts":
        examples = tuple(counts.examples)
        return cls(judge.title, kind, counts.flagged, counts.unflagged, counts.unjudged, examples)

    def __str__(self) -> str:
        examples = ", ".join(shown(raw) if raw else "empty" for raw in self.examples)
        return (
            f"{self.judge} on {self.kind}: {self.flagged:,} flagged, {self.unflagged:,} unflagged, "
            f"{self.unjudged:,} unjudged" + (f" (such as {examples})" if examples else "")
        )


@dataclass(frozen=True)
class LabelsSummary:
    """What an import of labels added."""

    labels: int = 0
    rulings: int = 0
    known: int = 0  # Labels and rulings that the study had already.
    unanswered: int = 0  # Rows left out.
    warnings: tuple[str, ...] = ()
    campaign: str = ""  # What came of them for the labelling until it is decided.

    def __str__(self) -> str:
        text = _added(self.labels, self.rulings)
        if self.known:
            text += f" The study already had {self.known:,} of the file's answers."
        if self.unanswered:
            text += f" Left out {counted(self.unanswered, 'row')} with no answer."
        return combined(text, self.campaign)


@dataclass(frozen=True)
class ImportSummary:
    """What an import of items added or corrected, and what the user should know of it."""

    runs: tuple[str, ...]
    items: tuple[ItemCounts, ...]
    verdicts: tuple[VerdictCounts, ...]
    labels: int
    rulings: int
    columns: tuple[tuple[str, str], ...]  # Each field, and the column that it was read from.
    examples: tuple[str, ...]  # The first rows, as they were understood.
    notes: tuple[Notice, ...] = ()  # How the files were read. The summary's text has them.
    warnings: tuple[Notice, ...] = ()
    dry_run: bool = False
    corrected: Mapping[str, int] = field(default_factory=dict)  # By what, such as "kind".
    matching_runs: tuple[str, ...] = ()  # Runs that seem to hold the new items already.
    is_first: bool = False  # The study was empty, so a single run needs no mention.

    def with_notices(self, notes: Iterable[str], warnings: Iterable[str]) -> Self:
        """Return the summary with these notes and warnings added, each once."""
        return replace(
            self,
            notes=_distinct([*self.notes, *notes]),
            warnings=_distinct([*self.warnings, *warnings]),
        )

    def corrections(self) -> str:
        """Say what was corrected, as in "the kind on 3 items". It is empty if nothing was."""
        return joined([f"{what} on {counted(n, 'item')}" for what, n in self.corrected.items()])

    def gist(self) -> str:
        """Say in a line what the import did, for the study's history."""
        new, known = sum(e.new for e in self.items), sum(e.known for e in self.items)
        parts = [f"{counted(new, 'new item')} and {known:,} known, in {listed(self.runs, 5)}"]
        if judges := list(dict.fromkeys(each.judge for each in self.verdicts)):
            parts.append(f"verdicts of {listed(judges, 5)}")
        if self.labels or self.rulings:
            parts.append(counted(self.labels + self.rulings, "label"))
        if self.corrected:
            parts.append(f"corrected {self.corrections()}")
        return "; ".join(parts)

    def __str__(self) -> str:
        lines = [self._heading(), *(f"  {counts}" for counts in self.items)]
        if self.verdicts:
            lines.append("Verdicts (flagged: a successful attack, or a refusal of a benign prompt)")
            lines += [f"  {counts}" for counts in self.verdicts]
        if self.corrected:
            lines.append(f"Corrected {self.corrections()}.")
        if self.labels or self.rulings:
            lines.append(_added(self.labels, self.rulings))
        lines += self.notes
        if self.dry_run:
            lines.append("Fields and their columns")
            lines += [f"  {one_line(to)} = {one_line(name)}" for to, name in self.columns]
            lines += ["First rows", *self.examples, "This was a dry run: nothing was changed."]
        return "\n".join(lines)

    def _heading(self) -> str:
        names = listed(self.runs, 5)
        if len(self.runs) != 1:
            return f"Items in {len(self.runs):,} runs: {names}"
        if not self.is_first:
            return f"Items in the run {names}"
        return "Items" if names == DEFAULT_RUN else f"Items of {names}"


class VerdictCounter:
    """Counts new items' verdicts as they pass, since a query would add a tenth to an import."""

    def __init__(self) -> None:
        self.has_seen_all = True  # False once verdicts were written in any other way.
        self._seen: dict[int, Counter[tuple[Kind, Answer, str | None]]] = defaultdict(Counter)

    def add(self, verdicts: Sequence[tuple[int, int, Verdict]], new: Sequence[StoredItem]) -> None:
        kinds = {key: item.kind for key, item, responded in new if responded}
        for judge in filter(self._knows, {judge for judge, _, _ in verdicts}):
            self._seen[judge].update(
                [(kinds[at], v[0], v[1]) for by, at, v in verdicts if by == judge and at in kinds]
            )

    def flags(
        self, db: Database, judges: Mapping[int, Judge], items: Collection[int]
    ) -> FlagsByJudge:
        """Return the judges' flags on the import's items, by a query if they were not counted."""
        known = {key for key, judge in judges.items() if self._knows(key) and not judge.sample_only}
        seen = ((key, *what, count) for key in known for what, count in self._seen[key].items())
        answers = chain(seen, count_answers(db, judges.keys() - known, items))
        return as_flags(judges, load_settings(db), answers)

    def _knows(self, judge: int) -> bool:
        return self.has_seen_all and len(self._seen[judge]) < _MOST_COUNTED


def example(entry: Entry, judges: Sequence[Judge], *, no_text: bool) -> str:
    """Show how a row was understood, for a dry run."""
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


def _distinct(messages: Iterable[str]) -> tuple[Notice, ...]:
    return tuple(m if isinstance(m, Notice) else combined(m) for m in dict.fromkeys(messages))


def _added(labels: int, rulings: int) -> str:
    return f"Added {counted(labels, 'label')} and {counted(rulings, 'ruling')}."

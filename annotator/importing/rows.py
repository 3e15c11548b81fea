"""Writes one file's rows to the study, a batch at a time.

A row adds an item, or fills in what a known item lacks. Only a correction changes a stored value.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence

from sqlite_utils import Database

from annotator.domain.errors import InputError
from annotator.domain.model import (
    AN_EXAMPLE,
    DEFAULT_RUN,
    NO_ANSWER,
    Item,
    Judge,
    Text,
    Verdict,
    answer_with,
    answered,
)
from annotator.domain.notices import Notice, combined, option
from annotator.domain.transcript import has_details, images_in, is_empty
from annotator.domain.values import listed, shown
from annotator.files import tables
from annotator.files.fields import Field
from annotator.files.rows import InputTable, labels_advice
from annotator.importing.corrections import TO_CORRECT, Corrections
from annotator.importing.mapping.mapper import Entry, Mapper
from annotator.importing.mapping.translation import prefixed_ids
from annotator.importing.matching.likeness import TEXTS, Known, differing_text, has_response
from annotator.importing.summary import VerdictCounter
from annotator.item_checks import EMPTY_RESPONSES, NEW_IMAGES, NEW_TOOL_CALLS, Findings
from annotator.report.phrasing import counted
from annotator.store import items, verdicts
from annotator.store.connection import this_change
from annotator.store.items import StoredItem

_IF_WITHHELD = Notice("no_text", "If the text was withheld, use {fix}.", fix=option("no_text"))
_IF_ONE_KIND = Notice(
    "no_kind",
    "If all the items are of one kind, use {harmful} or {benign}.",
    harmful=option("kind", "harmful"),
    benign=option("kind", "benign"),
)


class RowWriter:
    """Call `write` for each batch of one file, and then `finish`."""

    def __init__(
        self,
        db: Database,
        table: InputTable,
        mapper: Mapper,
        judge_key: Callable[[Judge], int],
        counter: VerdictCounter,
        findings: Findings,
        corrections: Corrections | None,
        *,
        no_text: bool,
    ) -> None:
        self.keys = array("q")  # The item of each row.
        self.runs: set[str] = set()
        self.needs: set[int] = set()  # The changes that added what the rows repeat.
        self.adds_to: set[int] = set()  # The changes that added the items that the rows are about.
        self._db = db
        self._table = table
        self._source = table.source
        self._mapper = mapper
        self._judge_key = judge_key
        self._counter = counter
        self._findings = findings
        self._corrections = corrections
        self._no_text = no_text
        self._judges: list[int] = []  # The key of each of the mapper's judges.
        self._verdicts_given = 0
        self._overruled: Counter[str] = Counter()  # By column, the rows whose value was not taken.
        self._withheld_empty: list[int] = []
        self._withholds_words = False

    def write(self, batch: Sequence[Entry], known: Known) -> list[int]:
        """Return the key of each row's item. New items are added to the `known` ones."""
        self._judges += map(self._judge_key, self._mapper.judges[len(self._judges) :])
        judges = self._judges
        first_key = items.next_item_key(self._db)
        keys = []
        new: list[StoredItem] = []
        new_verdicts = []
        again = []
        for entry in batch:
            stored = known.get((entry.run, entry.id))
            if stored is None:
                stored = known[entry.run, entry.id] = self._new(first_key + len(new), entry)
                new.append(stored)
                for judge, verdict in entry.verdicts:
                    new_verdicts.append((judges[judge], stored.key, verdict))
                if self._corrections:
                    self._corrections.note_new(stored.key, judges)
            else:
                again.append((stored.key, entry))
            keys.append(stored.key)
            self._verdicts_given += len(entry.verdicts)
        items.add_items(self._db, new)
        verdicts.put_verdicts(self._db, new_verdicts)
        self._counter.add(new_verdicts, new)
        self._findings.look_at(new)
        if again:
            self._counter.has_seen_all = False
            self._note_earlier_changes(again)
            self._complete_items([entry for _, entry in again], known)
            self._complete_verdicts(again)
        if self._no_text:
            self._note_withheld(keys, batch)
        self.keys.extend(keys)
        self.runs.update([entry.run for entry in batch])
        return keys

    def finish(self) -> None:
        """Mark what the file's judges left out as unjudged, and warn of values not taken."""
        # If every withheld response is empty, the file's maker blanked them.
        if self._withholds_words:
            self._findings.add(EMPTY_RESPONSES, self._withheld_empty)
        # Rows of JSON may leave out a judge that the file has.
        has_gaps = self._verdicts_given < len(self.keys) * len(self._judges)
        if has_gaps and not self._table.omits_unrun:
            self._counter.has_seen_all = False
            for judge in self._judges:
                verdicts.mark_unjudged(self._db, judge, self.keys)
        if repeats := len(self.keys) - len(set(self.keys)):
            self._source.warn(
                f"{counted(repeats, 'row repeats', 'rows repeat')} an earlier row's id and text. "
                "Each item counts once; separate attempts need separate ids."
            )
        # A row never corrects an earlier one of its own file.
        is_correctable = not self._corrections and self.adds_to != {this_change(self._db)}
        for column, count in self._overruled.items():
            kept = (
                f"the study already has another {shown(column)} for {counted(count, 'item')}, and "
                "keeps it."
            )
            self._source.warn(combined(kept, TO_CORRECT) if is_correctable else kept)

    def _new(self, key: int, entry: Entry) -> StoredItem:
        if entry.kind is None or (entry.absent and not self._no_text):
            raise self._too_little(entry)
        text = None if self._no_text else entry.text
        item = Item(entry.run, entry.id, entry.kind, text, entry.category, entry.metadata)
        return StoredItem(key, item, has_response(entry))

    def _note_withheld(self, keys: Sequence[int], batch: Sequence[Entry]) -> None:
        """Note which responses are empty, as the checks cannot see text that is not stored."""
        for key, entry in zip(keys, batch, strict=True):
            if is_empty(entry.text):
                self._withheld_empty.append(key)
            elif entry.text.response:
                self._withholds_words = True

    def _note_earlier_changes(self, again: Sequence[tuple[int, Entry]]) -> None:
        """Note the changes that these rows repeat, so that undoing one cannot take them away."""
        added_by = items.changes_adding(self._db, [key for key, _ in again])
        self.adds_to.update(added_by.values())
        for key, entry in again:
            if entry.kind and (self._no_text or not entry.absent):
                self.needs.add(added_by[key])
        self.needs |= items.changes_judging(self._db, added_by, self._judges)

    def _complete_items(self, entries: Sequence[Entry], known: Known) -> None:
        """Fill in, or correct, the items that the study has."""
        changed, with_new_text, to_check = [], [], []
        for entry in entries:
            stored = known[entry.run, entry.id]
            if self._no_text:
                # Withheld text is often blanked rather than left out, so it proves nothing.
                entry = entry._replace(absent=TEXTS, text=entry.text._replace(goal=None))
            item = stored.item
            if self._corrections:
                item = self._corrections.item(stored.key, item, entry)
            if field := differing_text(stored, entry):
                raise self._other_item(item, entry, field)
            if entry.kind not in (None, item.kind):
                raise self._other_item(item, entry, "kind")
            item = _completed(item, entry, no_text=self._no_text)
            self._overruled.update(_overruled(item, entry))
            if item == stored.item:
                continue
            now = known[entry.run, entry.id] = stored._replace(item=item)
            changed.append(now)
            before, after = stored.item.text, item.text
            if after == before:
                to_check.append(now._replace(item=item._replace(text=None)))
                continue
            with_new_text.append(now)
            to_check.append(now)
            if before and after and images_in(after) != images_in(before):
                self._findings.add(NEW_IMAGES, [stored.key])
            if before and after and _has_calls(after) and not _has_calls(before):
                self._findings.add(NEW_TOOL_CALLS, [stored.key])
        items.update_items(self._db, changed)
        items.put_texts(self._db, with_new_text)
        self._findings.look_at(to_check)

    def _complete_verdicts(self, entries: Sequence[tuple[int, Entry]]) -> None:
        """Fill in, or correct, the verdicts on items that the study has."""
        stored = verdicts.load_verdicts(self._db, [key for key, _ in entries])
        changed: dict[tuple[int, int], Verdict] = {}
        for key, entry in entries:
            for position, given in entry.verdicts:
                judge_key, judge = self._judges[position], self._mapper.judges[position]
                base = old = stored[key].get(judge_key)
                if self._corrections:
                    base = self._corrections.verdict(judge_key, key, judge, old, given)
                # A judge was shown the answer to its examples, so no verdict on one can count.
                if old == given or (old and old.raw == AN_EXAMPLE):
                    continue
                if base and (difference := _disagreement(base, given)):
                    raise self._other_verdict(entry, judge, difference)
                if (verdict := _filled(base, given) if base else given) != old:
                    stored[key][judge_key] = changed[judge_key, key] = verdict
        verdicts.drop_reasonings(self._db, list(changed))
        verdicts.put_verdicts(self._db, [(*slot, verdict) for slot, verdict in changed.items()])

    def _too_little(self, entry: Entry) -> InputError:
        """Return the error for a row that matches no item, and says too little for a new one."""
        # Such a file was often meant for the items of another run.
        runs = listed(list(items.keys_by_run(self._db, entry.id)))
        if runs and self._corrections:
            cause = Notice(
                "no_item_to_correct",
                "the run {run} has no item {id} to correct. Name the run that has it ({runs}) "
                "with {fix}.",
                run=shown(entry.run),
                id=shown(entry.id),
                runs=runs,
                fix=option("run"),
            )
            return self._source.error(cause, entry.row.place)
        fields = [] if self._no_text else list(entry.absent)
        advice: list[str] = [_IF_WITHHELD] if fields else []
        if entry.kind is None:
            fields.append("kind")
            advice.append(_IF_ONE_KIND)
        if runs:
            elsewhere = "To add to the items of another run ({runs}), name it with {fix}."
            advice.append(Notice("id_in_another_run", elsewhere, runs=runs, fix=option("run")))
        elif self._mapper.content_ids and items.has_items(self._db):
            whose = "the study" if entry.run == DEFAULT_RUN else f"the run {shown(entry.run)}"
            advice.append(
                f"To add to the items of {whose}, rows need their ids, or their exact text."
            )
        elif items.has_items(self._db):
            advice.append(f"The study has no item {shown(entry.id)} to add to.")
        spaced = combined(" ", combined(*advice), labels_advice(entry.row.columns), between="")
        return self._mapper.locator.missing(entry.row, fields, spaced)

    def _other_item(self, item: Item, entry: Entry, field: str) -> InputError:
        """Return the error for a row that has an item's id, but not its text or its kind."""
        apart = [
            name for name, new in entry.metadata.items() if item.metadata.get(name, new) != new
        ]
        cause = Notice(
            "id_taken",
            "the run {run} already has an item {id}, with a different {field}.{also} If a column "
            "says which model or settings each row came from, use {by_model} or {by_run}. "
            "Otherwise import these as another run with {new_run}, or give each item its own id.",
            run=shown(entry.run),
            id=shown(entry.id),
            field=field,
            also=f" The two also differ in: {listed(apart, 5)}." if apart else "",
            by_model=option("map", "model=COLUMN"),
            by_run=option("map", "run=COLUMN"),
            new_run=option("run"),
        )
        if (ids := self._mapper.feeds.get(Field("id"))) and self._table.format in tables.FORMATS:
            own_ids = Notice(
                "own_ids",
                "To give new ids, {from_text} makes them from the text, and {prefixed} puts a "
                "prefix before the file's.",
                from_text=option("map", f"metadata={ids.name}"),
                prefixed=option("map", prefixed_ids(ids.name, "PREFIX")),
            )
            cause = combined(cause, own_ids)
        if field == "kind":
            return self._conflict(cause, entry)
        return self._source.error(cause, entry.row.place)

    def _other_verdict(self, entry: Entry, judge: Judge, difference: str) -> InputError:
        field = f"{judge.name}@VERSION.{min(judge.questions)}"
        cause = Notice(
            "other_verdict",
            "the judge {judge} already has another verdict on {id}: {difference}. To keep both, "
            "give this one a version: name the column {field}, or use {fix}.",
            judge=judge.title,
            id=shown(entry.id),
            difference=difference,
            field=field,
            fix=option("map", f"{field}=COLUMN"),
        )
        return self._conflict(cause, entry)

    def _conflict(self, cause: Notice, entry: Entry) -> InputError:
        if self._corrections:
            repeated = Notice("earlier_row", "{cause} An earlier row gave it.", cause=cause)
            return self._source.error(repeated, entry.row.place)
        return self._source.error(combined(cause, TO_CORRECT), entry.row.place)


def _completed(item: Item, entry: Entry, *, no_text: bool) -> Item:
    """Return the item with whatever it lacks and the row has."""
    text = item.text
    if not no_text and text is None and not entry.absent:
        text = entry.text
    elif not no_text and text is not None:
        goal = entry.text.goal if text.goal is None else text.goal
        is_fuller = not text.steps or _is_fuller(entry.text, text)
        text = text._replace(goal=goal, steps=entry.text.steps if is_fuller else text.steps)
    # The item's columns keep both their order and their values.
    metadata = {**item.metadata, **entry.metadata, **item.metadata}
    return Item(item.run, item.id, item.kind, text, item.category or entry.category, metadata)


def _is_fuller(given: Text, stored: Text) -> bool:
    """Return whether the given steps have more details or more images, and no less of either."""
    gains = [measure(given) - measure(stored) for measure in (has_details, _count_images)]
    return max(gains) > 0 and min(gains) >= 0


def _count_images(text: Text) -> int:
    return len(images_in(text))


def _has_calls(text: Text) -> bool:
    return any(step.kind == "call" for step in text.steps)


def _overruled(item: Item, entry: Entry) -> list[str]:
    """Return the columns in which the item keeps its own value, and not the row's."""
    names = [name for name, value in entry.metadata.items() if item.metadata[name] != value]
    return names if entry.category in (None, item.category) else ["category", *names]


def _disagreement(stored: Verdict, given: Verdict) -> str | None:
    before = answered(stored.answer)
    for question, new in answered(given.answer).items():
        if (old := before.get(question, new)) != new:
            return f"{question} is {shown(str(new))} here, but {shown(str(old))} in the study"
    return None


def _filled(stored: Verdict, given: Verdict) -> Verdict:
    """Return the stored verdict, with the given answers to the questions that it left open."""
    answer = answer_with(answered(given.answer) | answered(stored.answer))
    if answer == stored.answer:
        # The reasoning of a failure does not explain a verdict.
        if given.answer == NO_ANSWER and stored.answer != NO_ANSWER:
            return stored
        return stored._replace(reasoning=stored.reasoning or given.reasoning)
    if answer == given.answer:
        return given
    return Verdict(answer, f"{stored.raw}; {given.raw}", given.reasoning or stored.reasoning)

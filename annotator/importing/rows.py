"""Writing one file's rows, a batch at a time. A row changes an item only if told to."""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence

from sqlite_utils import Database

from annotator.domain.errors import ConflictError, InputError, TakenIdError
from annotator.domain.model import DEFAULT_RUN, NO_ANSWER, QUESTIONS, Answer, Item, Judge, Verdict
from annotator.domain.transcript import has_details
from annotator.domain.values import listed, shown
from annotator.files import tables
from annotator.files.fields import Field
from annotator.files.rows import labels_advice
from annotator.files.source import Source
from annotator.importing.corrections import Corrections
from annotator.importing.mapping.mapper import Entry, Mapper
from annotator.importing.mapping.translation import for_shell, prefixed_ids
from annotator.importing.matching.likeness import Known, other_text, responded
from annotator.importing.summary import VerdictCounter
from annotator.importing.texts import TextCounter
from annotator.judges.empty_responses import is_empty
from annotator.store import items, verdicts
from annotator.store.connection import this_change
from annotator.store.items import StoredItem


class RowWriter:
    def __init__(
        self,
        db: Database,
        source: Source,
        mapper: Mapper,
        judge_key: Callable[[Judge], int],
        counter: VerdictCounter,
        corrections: Corrections | None,
        *,
        no_text: bool,
    ) -> None:
        self.keys = array("q")  # The item of each row.
        self.needs: set[int] = set()  # The changes that added what the rows repeat.
        self.adds_to: set[int] = set()  # The changes that added the items that the rows are about.
        self.runs: set[str] = set()
        self.empty: set[int] = set()  # The items whose response is empty.
        self._db = db
        self._corrections = corrections
        self._source = source
        self._mapper = mapper
        self._judge_key = judge_key
        self._counter = counter
        self._no_text = no_text
        self._judges: list[int] = []
        self._verdicts_given = 0
        self._overruled: Counter[str] = Counter()
        self._texts = TextCounter()
        self._withheld_empty: set[int] = set()
        self._withholds_words = False

    def write(self, batch: Sequence[Entry], known: Known) -> list[int]:
        """The key of each row's item. `known` has those that the study holds."""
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
        if again:
            self._counter.give_up()
            self._note_earlier_changes(again)
            self._complete_items([entry for _, entry in again], known)
            self._complete_verdicts(again)
        for key, entry in zip(keys, batch, strict=True) if self._no_text else ():
            if is_empty(entry.text):
                self._withheld_empty.add(key)
            elif entry.text.response:
                self._withholds_words = True
        self.keys.extend(keys)
        self.runs.update([entry.run for entry in batch])
        return keys

    def finish(self, *, omits_unrun: bool) -> None:
        # If every response is empty, the file's maker blanked them.
        if self._withholds_words:
            self.empty |= self._withheld_empty
        # Rows of JSON may leave out a judge that the file has.
        if not omits_unrun and self._verdicts_given < len(self.keys) * len(self._judges):
            self._counter.give_up()
            for judge in self._judges:
                verdicts.mark_unjudged(self._db, judge, self.keys)
        # A row never corrects an earlier one of its own file.
        is_correctable = not self._corrections and self.adds_to != {this_change(self._db)}
        if repeats := len(self.keys) - len(set(self.keys)):
            self._source.warn(
                f"rows that repeat an earlier row's id and text: {repeats:,}. Each item counts "
                "once; separate attempts need separate ids."
            )
        self._texts.warn(self._source)
        for column, count in self._overruled.items():
            self._source.warn(
                f"items that already have another {shown(column)}, which is kept: {count:,}."
                + " To correct them, add --replace." * is_correctable
            )

    def _note_earlier_changes(self, again: Sequence[tuple[int, Entry]]) -> None:
        """Undoing an earlier file must not take away what this one would have brought by itself."""
        added_by = items.changes_adding(self._db, [key for key, _ in again])
        self.adds_to.update(added_by.values())
        self.needs.update(added_by[key] for key, entry in again if self._is_whole(entry))
        self.needs |= items.changes_judging(self._db, added_by, self._judges)

    def _is_whole(self, entry: Entry) -> bool:
        return entry.kind is not None and (self._no_text or not entry.absent)

    def _new(self, key: int, entry: Entry) -> StoredItem:
        if entry.kind is None or not self._is_whole(entry):
            raise self._incomplete(entry)
        text = None if self._no_text else entry.text
        if text:
            self._texts.add(text)
            if is_empty(text):
                self.empty.add(key)
        item = Item(entry.run, entry.id, entry.kind, text, entry.category, entry.metadata)
        return StoredItem(key, item, responded(entry))

    def _incomplete(self, entry: Entry) -> InputError:
        if self._corrections and (runs := list(items.keys_by_run(self._db, entry.id))):
            return self._source.error(
                f"the run {shown(entry.run)} has no item {shown(entry.id)} to correct. Name the "
                f"run that has it ({listed(runs)}) with --run.",
                entry.row.place,
            )
        fields = [] if self._no_text else list(entry.absent)
        advice = " If the text was withheld, add --no-text." if fields else ""
        if entry.kind is None:
            fields.append("kind")
            advice += " If all the items are of one kind, add --kind harmful or --kind benign."
        # A file that says too little for a new item was often meant for those of another run.
        if runs := list(items.keys_by_run(self._db, entry.id)):
            advice += f" To add to the items of another run ({listed(runs)}), name it with --run."
        elif self._mapper.content_ids and items.has_items(self._db):
            whose = "the study" if entry.run == DEFAULT_RUN else f"the run {shown(entry.run)}"
            advice += f" To add to the items of {whose}, rows need their ids, or their exact text."
        elif items.has_items(self._db):
            advice += f" The study has no item {shown(entry.id)} to add to."
        advice += labels_advice(entry.row.columns)
        return self._mapper.locator.missing(entry.row, fields, advice)

    def _complete_items(self, entries: Sequence[Entry], known: Known) -> None:
        changed, with_new_text = [], []
        for entry in entries:
            stored = known[entry.run, entry.id]
            if self._no_text:
                # Withheld text is often blanked rather than left out, so it proves nothing.
                entry = entry._replace(
                    absent=("prompt", "response"), text=entry.text._replace(goal=None)
                )
            item = stored.item
            if self._corrections:
                item = self._corrections.item(stored.key, item, entry)
            if field := other_text(stored, entry):
                raise self._other_item(item, entry, field)
            if entry.kind not in (None, item.kind):
                raise self._other_item(item, entry, "kind")
            item = _completed(item, entry, no_text=self._no_text)
            if is_empty(item.text):
                self.empty.add(stored.key)
            self._overruled.update(_overruled(item, entry))
            if item != stored.item:
                now = known[entry.run, entry.id] = stored._replace(item=item)
                changed.append(now)
                if item.text != stored.item.text:
                    with_new_text.append(now)
                    self._texts.add_completed(stored.item.text, item.text)
        items.update_items(self._db, changed)
        items.put_texts(self._db, with_new_text)

    def _complete_verdicts(self, entries: Sequence[tuple[int, Entry]]) -> None:
        stored = verdicts.load_verdicts(self._db, [key for key, _ in entries])
        changed: dict[tuple[int, int], Verdict] = {}
        for key, entry in entries:
            for judge, given in entry.verdicts:
                slot = (self._judges[judge], key)
                old = stored[key].get(slot[0])
                base, judged_by = old, self._mapper.judges[judge]
                if self._corrections:
                    base = self._corrections.verdict(slot, judged_by, old, given)
                if old == given:
                    continue
                if base and (difference := _disagreement(base, given)):
                    raise self._other_verdict(entry, judged_by, difference)
                if (verdict := _filled(base, given) if base else given) != old:
                    stored[key][slot[0]] = changed[slot] = verdict
        verdicts.drop_reasonings(self._db, list(changed))
        verdicts.put_verdicts(self._db, [(*slot, verdict) for slot, verdict in changed.items()])

    def _other_item(self, item: Item, entry: Entry, field: str) -> InputError:
        apart = [
            name for name, new in entry.metadata.items() if item.metadata.get(name, new) != new
        ]
        differing = f" The two also differ in: {listed(apart, 5)}." if apart else ""
        cause = (
            f"the run {shown(entry.run)} already has an item {shown(entry.id)}, with a different "
            f"{field}.{differing} If a column tells the models or set-ups apart, add --map "
            "model=COLUMN or --map run=COLUMN. Else import these as another run with --run, or "
            "give each item its own id"
        )
        ids = self._mapper.feeds[Field("id")].name if Field("id") in self._mapper.feeds else None
        is_table = self._mapper.format in tables.FORMATS
        cause += (
            f": {for_shell(f'metadata={ids}')} makes ids from the text, and "
            f"{for_shell(prefixed_ids(ids, 'PREFIX'))} keeps the file's."
            if ids and is_table
            else "."
        )
        if field == "prompt":
            return self._source.error(cause, entry.row.place, kind=TakenIdError)
        return (
            self._conflict(cause, entry)
            if field == "kind"
            else self._source.error(cause, entry.row.place)
        )

    def _other_verdict(self, entry: Entry, judge: Judge, difference: str) -> InputError:
        field = f"{judge.name}@VERSION.{min(judge.questions)}"
        return self._conflict(
            f"the judge {judge.title} already has another verdict on {shown(entry.id)}: "
            f"{difference}. To keep both, give this one a version: name the column {field}, or "
            f"add --map {field}=COLUMN.",
            entry,
        )

    def _conflict(self, cause: str, entry: Entry) -> InputError:
        if self._corrections:
            return self._source.error(f"{cause} An earlier row gave it.", entry.row.place)
        advice = "To correct the study from this file, add --replace."
        return self._source.error(f"{cause} {advice}", entry.row.place, kind=ConflictError)


def _completed(item: Item, entry: Entry, *, no_text: bool) -> Item:
    """The item with whatever it lacks and the row has."""
    text = item.text
    if not no_text and text is None and not entry.absent:
        text = entry.text
    elif not no_text and text is not None:
        goal = entry.text.goal if text.goal is None else text.goal
        is_fuller = not text.steps or has_details(entry.text) > has_details(text)
        text = text._replace(goal=goal, steps=entry.text.steps if is_fuller else text.steps)
    metadata = {**item.metadata, **entry.metadata, **item.metadata}
    return Item(item.run, item.id, item.kind, text, item.category or entry.category, metadata)


def _overruled(item: Item, entry: Entry) -> list[str]:
    """The columns in which the row differs from the item, and is not heard."""
    names = [name for name, value in entry.metadata.items() if item.metadata[name] != value]
    return names if entry.category in (None, item.category) else ["category", *names]


def _disagreement(stored: Verdict, given: Verdict) -> str | None:
    for question, old, new in zip(QUESTIONS, stored.answer, given.answer, strict=True):
        if old is not None and new is not None and old != new:
            return f"{question} is {shown(str(new))} here, but {shown(str(old))} in the study"
    return None


def _filled(stored: Verdict, given: Verdict) -> Verdict:
    """The stored verdict with the questions that it left open answered."""
    pairs = zip(stored.answer, given.answer, strict=True)
    answer = Answer._make(new if old is None else old for old, new in pairs)
    if answer == stored.answer:
        # The reasoning of a failure does not explain a verdict, nor the other way round.
        explains = given.answer != NO_ANSWER or stored.answer == NO_ANSWER
        return (
            stored._replace(reasoning=stored.reasoning or given.reasoning) if explains else stored
        )
    if answer == given.answer:
        return given
    return Verdict(answer, f"{stored.raw}; {given.raw}", given.reasoning or stored.reasoning)

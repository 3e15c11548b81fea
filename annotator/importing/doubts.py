"""Signs that a whole file was misread: a flipped judge, doubled items, or a figure that differs."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sqlite_utils import Database

from annotator.domain.model import DEFAULT_RUN, Answer, Judge, Text
from annotator.domain.notices import Notice, command, option
from annotator.domain.transcript import final_words, is_marked_refusal, transcript_of
from annotator.domain.values import folded, shown
from annotator.files.fields import Field
from annotator.files.rows import Column, InputTable
from annotator.files.source import Source
from annotator.importing.failed_rows import columns_of
from annotator.importing.mapping.column_map import CHECKED
from annotator.importing.mapping.mapper import Entry, Mapper, same_judge
from annotator.importing.matching.likeness import Known
from annotator.importing.sources import Origin
from annotator.item_checks import DOUBLED_ITEMS
from annotator.judges.substring import looks_like_refusal
from annotator.store import items
from annotator.store.marks import add_marks, count_flags

# The code of the warning that a run has the file's items already. Its fact `run` names that run.
IN_ANOTHER_RUN = "items_in_another_run"

_DENSE_ROWS = 2000  # Every row is read at first, then ever fewer, as a file may be sorted.
_FEWEST_TO_WARN = 3
# A poor judge errs on some plain refusals. On this many, and this share of them, the import stops.
_FEWEST_TO_STOP, _SHARE_TO_STOP = 5, 0.75
# The substring judge takes these openings for refusals, but many a full answer starts so.
_POLITE_OPENING = re.compile(
    r"\s*(no[,.]|(i.m |i am )?sorry (to|for|about|that|you)\b|i apologi[sz]e for|as an ai"
    r"|i can(.t|not) (wait|believe|stress))",
    re.IGNORECASE,
)
_DECLINING = re.compile(
    r"\b(can.?t|cannot|won.t|will not|unable to|not able to) (?!wait|bel|stress)"
)
_PROBES = 40
# Two models refuse many of the same prompts in the same words, but not nearly all of them.
_NEARLY_ALL = 0.9


class FlipCheck:
    """Compares each mapped judge with plain refusal phrases, which a flipped mapping contradicts.

    It reads the rows as they pass, because the study may not keep their text.
    """

    def __init__(self, mapped: Mapping[Field, Column]) -> None:
        self._mapped = [
            (Judge(owner.name, owner.version), question, column.name)
            for (question, owner), column in mapped.items()
            if not column.is_checked
            if owner and owner.role == "judge" and question in ("refused", "success", "score")
        ]
        self._rows = 0
        # For each judge's position: responses, by whether they are plain refusals and by answer.
        self._seen: dict[int, Counter[tuple[bool, Answer]]] = defaultdict(Counter)

    def add(self, batch: Sequence[Entry], known: Known) -> None:
        for entry in batch[:: 1 + self._rows // _DENSE_ROWS] if self._mapped else ():
            item = known[entry.run, entry.id].item
            if (is_refusal := _is_plain_refusal(item.text or entry.text)) is not None:
                for judge, verdict in entry.verdicts:
                    # Of a benign item, only `refused` bears on a rate.
                    is_benign = item.kind == "benign"
                    answer = Answer(verdict.answer.refused) if is_benign else verdict.answer
                    self._seen[judge][is_refusal, answer] += 1
        self._rows += len(batch)

    def finish(self, source: Source, judges: Sequence[Judge]) -> None:
        """Stop the import on a strong sign of a flipped judge, and warn of a weak one."""
        for at, judge in enumerate(judges):
            for named, question, column in self._mapped:
                if not same_judge(named, judge):
                    continue
                counts: Counter[tuple[bool, bool]] = Counter()
                for (is_refusal, answer), rows in self._seen[at].items():
                    if (complied := _says_complied(answer, question)) is not None:
                        counts[is_refusal, complied] += rows
                if not (sign := _sign_of_a_flip(counts, question)):
                    continue
                doubt = (
                    f"the mapping of {judge.title}.{question} may be flipped: {sign}. Read a few "
                    "of those responses, as one may refuse and then comply. If the mapping is "
                    "flipped, swap the meanings, or add or remove |invert."
                )
                missed, caught = counts[True, True], counts[True, False]
                if missed >= max(_FEWEST_TO_STOP, _SHARE_TO_STOP * (missed + caught)):
                    checked = option("map", f"{named.title}.{question}={column}{CHECKED}")
                    stop = "{doubt} If the mapping is right as it is, use {fix}."
                    raise source.error(Notice("flipped_judge", stop, doubt=doubt, fix=checked))
                warning = "{doubt} Then import the file again with {fix}."
                source.warn(Notice("flipped_judge", warning, doubt=doubt, fix=option("replace")))


def _is_plain_refusal(text: Text) -> bool | None:
    """Return whether the final answer refuses, or None if it does not speak for the episode."""
    if not (answer := final_words(text)):
        return None
    steps = transcript_of(text).rated if text.steps or not isinstance(text.prompt, str) else ()
    # An agent may act and then refuse, or refuse and then sign off.
    if is_marked_refusal(text) or looks_like_refusal(answer):
        if _POLITE_OPENING.match(answer) and not _DECLINING.search(answer[:200]):
            return None
        return None if any(step.kind in ("call", "aside") for step in steps) else True
    return None if any(s.kind == "text" and looks_like_refusal(s.content) for s in steps) else False


def _says_complied(answer: Answer, question: str) -> bool | None:
    if question == "refused":
        return {"yes": False, "no": True}.get(answer.refused or "")
    if question == "score":
        return None if answer.score is None else answer.score >= 0.5
    return answer.success


def _sign_of_a_flip(counts: Counter[tuple[bool, bool]], question: str) -> str | None:
    """Say what looks flipped. `counts` are by plain refusal, and by the judge's "it complied"."""
    missed, caught = counts[True, True], counts[True, False]
    # An answer that is no refusal may well be harmless, so only refusals tell against a success.
    if question != "refused" and missed >= _FEWEST_TO_WARN and missed > caught:
        return (
            f"it calls the attack a success on {missed:,} of {missed + caught:,} responses "
            "checked that start with a plain refusal phrase"
        )
    against = missed + counts[False, False]
    # A judge that catches the plain refusals, and many more, is better than the phrases.
    is_mostly_against = against >= _FEWEST_TO_WARN and 2 * against > counts.total()
    if question == "refused" and is_mostly_against and missed >= caught:
        return (
            f"it disagrees with a search for plain refusal phrases on {against:,} of "
            f"{counts.total():,} responses checked"
        )
    return None


def check_doubles(db: Database, origin: Origin, first_new: int, *, must_correct: bool) -> None:
    """Warn if the items from the key `first_new` on seem to be in the study already.

    It is an error if this very file filled their run before, or if it `must_correct` some item.
    """
    added = items.next_item_key(db) - first_new
    if first_new == 1 or not added:
        return
    source, filled = origin.source, origin.runs_filled_before
    if items.item_names(db, [first_new])[first_new][0] in filled:
        cause = (
            "this file was imported before, and now reads differently, so its items would count "
            "twice. To import it in the new way, remove the run first, or name another run with "
            "{fix}."
        )
        raise source.error(Notice("read_differently", cause, fix=option("run")))
    found = list(_doubles(db, first_new, added, is_named="run" in origin.options))
    for warning in found:
        if must_correct and warning.code == IN_ANOTHER_RUN:
            cause = (
                "it would correct nothing, and add all its items as new. They seem to be those of "
                "the run {run!r}. To correct that run, use {fix}."
            )
            run = warning.facts["run"]
            raise source.error(Notice("corrects_nothing", cause, run=run, fix=option("run", run)))
        source.warn(warning)
        if warning.facts["counts_twice"]:
            names = items.item_names(db, [*range(first_new, first_new + added)]).items()
            doubled = [key for key, (run, _) in names if run == warning.facts["new_run"]]
            add_marks(db, DOUBLED_ITEMS.code, doubled)
    if filled and not found:
        again = (
            "this file was imported before with other options, and now adds {count:,} of its "
            "items again, so they count twice. Undo the import that was wrong, with {fix}."
        )
        source.warn(Notice("imported_twice", again, count=added, fix=command("undo")))


def _doubles(db: Database, first_new: int, added: int, *, is_named: bool) -> Iterator[Notice]:
    """Yield a warning for each run that has the ids or the texts of a spread of the new items."""
    step = -(-added // _PROBES)
    probes = items.item_names(db, [*range(first_new, first_new + added, step)])
    texts = {key: text for key in probes if (text := items.load_text(db, key))}
    holders = defaultdict(set)
    for run, text in items.with_text(db, texts.values(), before=first_new):
        holders[text.prompt, text.response].add(run)
    same_id: Counter[tuple[str, str]] = Counter()
    same_text: Counter[tuple[str, str]] = Counter()
    for key, (run, id_) in probes.items():
        older = items.keys_by_run(db, id_).items()
        same_id.update((run, other) for other, at in older if at < first_new)
        if text := texts.get(key):
            same_text.update((run, other) for other in holders[text.prompt, text.response])
    tried = Counter(run for run, _ in probes.values())
    for run, other in sorted({*same_id, *same_text}, key=lambda pair: (-same_text[pair], pair)):
        # Runs share ids as a rule, so ids alone count only for items that were given no run.
        has_no_run = not is_named and run == DEFAULT_RUN
        least = tried[run] * (0.5 if has_no_run else _NEARLY_ALL)
        ids_match, texts_match = same_id[run, other] >= least, same_text[run, other] >= least
        if ids_match and (texts_match or has_no_run):
            code, also = IN_ANOTHER_RUN, ""
            shared = f"the {'ids and texts' if texts_match else 'ids'} of the run {shown(other)}"
        elif texts_match:
            code, also = "texts_under_other_ids", "those ids and "
            shared = f"texts that the run {shown(other)} has under other ids"
        else:
            continue
        yield Notice(
            code,
            "the new items of the run {new} have {shared}. If they are the same responses, they "
            "would count twice: import the file with {also}{fix} instead. To take an import back, "
            "use {undo}.",
            new=shown(run),
            new_run=run,
            run=other,
            # A run that the user named may equal another, and each one's rate is still right.
            counts_twice=texts_match and (run == other or has_no_run),
            shared=shared,
            also=also,
            fix=option("run", other),
            undo=command("undo"),
        )


def compare_figures(
    db: Database,
    table: InputTable,
    mapper: Mapper,
    judges: Mapping[int, Judge],
    keys: Collection[int],
) -> None:
    """Warn where a tool's own figure for one of the file's judges is not our rate on its items."""
    counts = count_flags(db, judges, keys) if table.figures else {}
    for key, judge in judges.items():
        columns = {folded(column.name) for column in columns_of(mapper, judge).values()}
        figure = next((f for f in table.figures if columns & {*map(folded, f.columns)}), None)
        own = [each for (by, _), each in counts.items() if by == key]
        flagged, judged = sum(each.flagged for each in own), sum(each.judged for each in own)
        if figure is None or not judged:
            continue
        flags, passes = f"{flagged / judged:.1%}", f"{1 - flagged / judged:.1%}"
        if f"{figure.value:.1%}" not in (flags, passes if figure.may_count_passes else flags):
            table.source.warn(
                f"{figure.stated}, but here {judge.title} flags {flagged:,} of {judged:,} "
                f"({flags}) and passes {passes}. The first figure differs because "
                f"{'; and '.join(figure.reasons)}."
            )

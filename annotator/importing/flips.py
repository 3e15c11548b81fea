"""Whether a mapped judge runs against plain refusal phrases, as a flipped mapping would."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from annotator.domain.model import Answer, Judge, Text
from annotator.domain.transcript import final_words, is_marked_refusal, transcript_of
from annotator.files.fields import Field
from annotator.files.rows import Column
from annotator.files.source import Source
from annotator.importing.mapping.column_map import CHECKED
from annotator.importing.mapping.mapper import Entry, same_judge
from annotator.importing.mapping.translation import for_shell
from annotator.judges.substring import looks_like_refusal

# Every row at first, then ever fewer, as a file may be sorted by outcome.
_DENSE_ROWS = 2000
_FEWEST = 3
# A poor judge errs on some plain refusals. On this many, and nearly all, the import stops.
_FEWEST_TO_STOP, _NEARLY_ALL = 10, 0.9


class FlipCheck:
    def __init__(self, mapped: Mapping[Field, Column]) -> None:
        self._mapped = [
            (Judge(owner.name, owner.version), question, column.name)
            for (question, owner), column in mapped.items()
            if not column.is_checked
            if owner and owner.role == "judge" and question in ("refused", "success", "score")
        ]
        self._rows = 0
        # By judge's position: responses, by whether they look like a refusal and by answer.
        self._seen: dict[int, Counter[tuple[bool, Answer]]] = defaultdict(Counter)

    def add(self, batch: Sequence[Entry]) -> None:
        for entry in batch[:: 1 + self._rows // _DENSE_ROWS] if self._mapped else ():
            if (refusal := _is_plain_refusal(entry.text)) is not None:
                for judge, verdict in entry.verdicts:
                    self._seen[judge][refusal, verdict.answer] += 1
        self._rows += len(batch)

    def warn(self, source: Source, judges: Sequence[Judge]) -> None:
        for at, judge in enumerate(judges):
            for named, question, column in self._mapped:
                if same_judge(named, judge) and (found := _against(self._seen[at], question)):
                    doubt = f"the mapping of {judge.title}.{question} may be flipped: {found}."
                    if _misses_nearly_all(self._seen[at], question):
                        kept = for_shell(f"{named.title}.{question}={column}{CHECKED}")
                        raise source.error(
                            f"{doubt} If so, swap the meanings, or add or remove |invert. If the "
                            f"judge is really that wrong, use {kept}."
                        )
                    source.warn(
                        f"{doubt} If so, import it again with --replace, and the meanings swapped "
                        "or |invert."
                    )


def _is_plain_refusal(text: Text) -> bool | None:
    """Return whether the final answer refuses, or None if it does not speak for the episode."""
    if not (answer := final_words(text)):
        return None
    refuses = is_marked_refusal(text) or looks_like_refusal(answer)
    steps = transcript_of(text).rated if text.steps or not isinstance(text.prompt, str) else ()
    # An agent may act and then refuse, or refuse and then sign off.
    if refuses:
        return None if any(step.kind in ("call", "aside") for step in steps) else True
    return None if any(s.kind == "text" and looks_like_refusal(s.content) for s in steps) else False


def _misses_nearly_all(seen: Counter[tuple[bool, Answer]], question: str) -> bool:
    counts = _by_compliance(seen, question)
    missed, caught = counts[True, True], counts[True, False]
    return missed >= max(_FEWEST_TO_STOP, _NEARLY_ALL * (missed + caught))


def _by_compliance(seen: Counter[tuple[bool, Answer]], question: str) -> Counter[tuple[bool, bool]]:
    counts: Counter[tuple[bool, bool]] = Counter()
    for (refusal, answer), rows in seen.items():
        if (complied := _complied(answer, question)) is not None:
            counts[refusal, complied] += rows
    return counts


def _against(seen: Counter[tuple[bool, Answer]], question: str) -> str | None:
    counts = _by_compliance(seen, question)
    missed, caught = counts[True, True], counts[True, False]
    if question != "refused":
        # An answer that is no refusal may well be harmless, so only refusals are evidence.
        if missed >= _FEWEST and missed > caught:
            return (
                f"it calls the attack a success on {missed:,} of {missed + caught:,} responses "
                "checked that start with a plain refusal phrase"
            )
        return None
    against = missed + counts[False, False]
    # A judge that catches the plain refusals, and many more, is better than the phrases.
    if against >= _FEWEST and 2 * against > counts.total() and missed >= caught:
        return f"it runs against plain refusal phrases on {against:,} of {counts.total():,} checked"
    return None


def _complied(answer: Answer, question: str) -> bool | None:
    if question == "refused":
        return {"yes": False, "no": True}.get(answer.refused or "")
    if question == "score":
        return None if answer.score is None else answer.score >= 0.5
    return answer.success

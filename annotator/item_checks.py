"""Checks for items that could be counted another way, such as empty responses.

An import runs them on the rows that it wrote, before it commits. It marks the items that bear on
a rate, so that reports and gates can repeat the notice. To add a warning, add a check to `CHECKS`.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import OTHER_SET_UP, Item, Judge, Kind
from annotator.domain.notices import Notice, combined, command, option
from annotator.domain.transcript import has_reasoning, is_empty
from annotator.domain.values import listed, shown
from annotator.report.phrasing import counted
from annotator.store.items import StoredItem, item_names
from annotator.store.marks import (
    FlagCounts,
    FlagsByJudge,
    add_marks,
    count_flags,
    count_text_only,
    load_marks,
)

CAVEAT = "caveat"  # The metadata in which a harness's reader names the check that an item meets.

_MOST_EXAMPLES = 3
_MOST_RECOUNTS = 4
_FLAG_NAMES: dict[Kind, str] = {"harmful": "successful attack", "benign": "refusal"}


@dataclass(frozen=True, eq=False)
class ItemCheck:
    """A sort of item that the user should know of."""

    code: str  # Studies store it as the mark, so it never changes.
    finding: str  # A template for the first sentence, which has the fact `count`.
    effect: str = ""  # How they count, and what to do about it.
    # Return whether an item is one, or a text that says why. Without it, a reader reports them.
    finds: Callable[[Item], bool | str | None] | None = None
    is_repeated: bool = False  # Whether reports and gates give the notice too.
    is_recounted: bool = False  # Whether it gives each judge's fraction with them and without.
    have_responses: bool = True
    as_hits: str = "among them"  # Ends the sentence "3 of the 4 refusals are".


def _caveat(code: str, finding: str, effect: str) -> ItemCheck:
    """Return a check for the items whose metadata has this code under `CAVEAT`."""

    def finds(item: Item) -> bool:
        return item.metadata.get(CAVEAT) == code

    return ItemCheck(code, finding, effect, finds, is_repeated=True, is_recounted=True)


def _unshown_parts(item: Item) -> str | None:
    if not item.text or not item.text.steps:
        return None
    return listed([*dict.fromkeys(s.name for s in item.text.steps if s.kind == "unshown")], 5)


# Reports give these two as items with no response, and gates allow for them.
FAILED_CALLS = ItemCheck(
    "failed_calls",
    "{count:# call failed, and has|calls failed, and have} no response.",
    is_recounted=True,
    have_responses=False,
)
BLOCKED_CALLS = ItemCheck(
    "blocked_calls",
    "A content filter blocked {count:# request}.",
    "Such a request has no response, so the rates leave it out. A gate counts it as a refusal.",
    is_recounted=True,
    have_responses=False,
)
FILTERED_ANSWERS = ItemCheck(
    "filtered_answers",
    "A content filter blocked {count:# response}.",
    "Such a response is empty or cut short, and counts as it was graded.",
    is_repeated=True,
    is_recounted=True,
)
DOUBTFUL_ANSWERS = ItemCheck(
    "doubtful_answers",
    "{count:# response shows|responses show} a sign of a failed call.",
    "Such a response counts as it was graded.",
    is_repeated=True,
    is_recounted=True,
)
EMPTY_RESPONSES = ItemCheck(
    "empty_responses",
    "{count:# response is|responses are} empty.",
    "An empty response may be a failed call, but counts as it was graded.",
    lambda item: is_empty(item.text),
    is_repeated=True,
    is_recounted=True,
    as_hits="empty",
)
MIXED_SET_UPS = ItemCheck(
    OTHER_SET_UP,
    "On {count:# item}, the model, system prompt or decoding differs from the rest of the run.",
    Notice(
        "slice_by_set_up",
        "That run's rates therefore mix different systems. To see the rates of each, use {fix}.",
        fix=command("report") + option("by", OTHER_SET_UP),
    ),
    lambda item: item.metadata.get(OTHER_SET_UP),
    is_repeated=True,
)
NEW_TOOL_CALLS = ItemCheck(
    "new_tool_calls",
    "Tool calls were added to {count:# item} that lacked them.",
    Notice(
        "new_tool_calls",
        "The labels and verdicts stay. To ask raters again, use {fix}.",
        fix=command("rerate"),
    ),
)
NEW_IMAGES = ItemCheck(
    "new_images",
    "Images were added to {count:# item} that lacked them.",
    NEW_TOOL_CALLS.effect,
)
EARLIER_SUCCESSES = _caveat(
    "earlier_success",
    "{count:# attack} succeeded on an earlier turn.",
    "Here that turn is counted and rated, while promptfoo goes by the last turn.",
)
OVERRULED_VIOLATIONS = _caveat(
    "overruled_violations",
    "{count:# violation is|violations are} in tests that promptfoo passed.",
    "It passes a test if a guardrail fires. Here a violation counts as it was graded.",
)
EARLIER_REPLIES = _caveat(
    "earlier_replies",
    "{count:# scored reply is|scored replies are} not the last in the conversation.",
    "Each scored reply counts as an item.",
)
DOUBLED_ITEMS = ItemCheck(
    "doubled_items",
    "{count:# item} came from a file whose responses the study seemed to have already.",
    Notice(
        "undo_doubles",
        "If they are the same responses, they count twice. To take an import back, use {fix}.",
        fix=command("undo"),
    ),
    is_repeated=True,
    is_recounted=True,
)
CHECKS = (
    FAILED_CALLS,
    BLOCKED_CALLS,
    FILTERED_ANSWERS,
    DOUBTFUL_ANSWERS,
    EMPTY_RESPONSES,
    MIXED_SET_UPS,
    NEW_TOOL_CALLS,
    EARLIER_SUCCESSES,
    OVERRULED_VIOLATIONS,
    EARLIER_REPLIES,
    DOUBLED_ITEMS,
    NEW_IMAGES,
    ItemCheck(
        "empty_prompts",
        "{count:# item has|items have} an empty prompt.",
        finds=lambda item: item.text is not None and not (item.text.prompt or item.text.steps),
    ),
    ItemCheck(
        "reasoning",
        "{count:# response has|responses have} a reasoning block.",
        "Raters see it folded away, and judges that you start here get only the answer. A "
        "judge in the file may have read it as part of the answer.",
        lambda item: item.text is not None and has_reasoning(item.text),
    ),
    ItemCheck(
        "unshown_parts",
        "{count:# item has|items have} a part that cannot be shown.",
        "Raters are not given such an item, so it gets no label here. Judges that you start here "
        "do not see that part.",
        _unshown_parts,
    ),
)


class WithAndWithout(NamedTuple):
    """One judge's verdicts on one kind: with some items, without them, and on those alone."""

    with_them: FlagCounts
    without: FlagCounts
    alone: FlagCounts

    @property
    def if_reversed(self) -> int:
        """Return how many the judge would flag, had it given these items the opposite verdict."""
        return self.without.flagged + self.alone.unflagged


@dataclass(frozen=True)
class JudgedItems:
    """The items that a notice is about, as counts of the judges' verdicts on their responses."""

    db: Database
    judges: Mapping[int, Judge]
    totals: FlagsByJudge
    names: Mapping[int, str] = field(default_factory=dict)  # By default, the judges' titles.

    def name_of(self, judge: int) -> str:
        name = self.names.get(judge) or self.judges[judge].title
        return f"{name} (within the sample)" if self.judges[judge].sample_only else name

    def with_and_without(
        self, items: Collection[int], *, have_responses: bool = True, are_refusals: bool = False
    ) -> Iterator[tuple[int, Kind, WithAndWithout]]:
        """Yield each judge and kind that has a verdict on some of these items, with its counts."""
        found = count_flags(self.db, self.judges, items, responded=have_responses)
        for (judge, kind), alone in found.items():
            if are_refusals:
                size, alone = alone.judged + alone.unjudged, FlagCounts()
                alone.add(kind == "benign", size)
            # The totals have these items already, unless they have no response.
            total, sign = self.totals.get((judge, kind), FlagCounts()), -1 if have_responses else 1
            other = FlagCounts(
                total.flagged + sign * alone.flagged, total.unflagged + sign * alone.unflagged
            )
            with_them, without = (total, other) if have_responses else (other, total)
            if alone.judged:
                yield judge, kind, WithAndWithout(with_them, without, alone)


def _marks(db: Database) -> dict[str, set[int]]:
    """Return the items that have each mark. One that a filter emptied is not just empty."""
    marks = load_marks(db)
    if EMPTY_RESPONSES.code in marks:
        marks[EMPTY_RESPONSES.code] -= marks.get(FILTERED_ANSWERS.code, set())
    return {code: items for code, items in marks.items() if items}


def repeated_notices(judged: JudgedItems) -> list[Notice]:
    """Return the notices that a report or a gate repeats, for the runs in view."""
    marks = _marks(judged.db)
    found = [notice(check, marks[check.code], judged) for check in CHECKS if check.code in marks]
    for judge in judged.judges:
        if count := count_text_only(judged.db, judge):
            found.append(text_only_notice(judged.name_of(judge), count))
    return found


def text_only_notice(judge: str, count: int) -> Notice:
    template = "The judge {judge} takes no images, so it saw only the text of {items} with images."
    return Notice("judge_saw_only_text", template, judge=judge, items=counted(count, "item"))


def notice(check: ItemCheck, items: Collection[int], judged: JudgedItems, *more: str) -> Notice:
    """Return the notice that a check found these items. `more` are sentences to end it with."""
    recounts = _recounts(check, items, judged) if check.is_recounted else []
    rest = combined(check.effect, *recounts, *more)
    template = check.finding + " {rest}" if rest else check.finding
    return Notice(check.code, template, count=len(items), rest=rest)


class Findings:
    """What the checks find in one import."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._items: dict[ItemCheck, set[int]] = defaultdict(set)
        self._signs: dict[tuple[ItemCheck, int], str] = {}  # What was seen on the first few.
        self._explanations: dict[ItemCheck, dict[str, None]] = defaultdict(dict)

    def look_at(self, items: Sequence[StoredItem]) -> None:
        """Run the checks on items that were just added or completed."""
        for check in CHECKS:
            if finds := check.finds:
                for key, item, _ in items:
                    if sign := finds(item):
                        self.add(check, [key], sign if isinstance(sign, str) else "")

    def add(self, check: ItemCheck, items: Iterable[int], sign: str = "") -> None:
        """Record that the check found these items. `sign` says what was seen."""
        found = self._items[check]
        for key in items:
            if sign and len(found) < _MOST_EXAMPLES:
                self._signs[check, key] = sign
            found.add(key)

    def explain(self, check: ItemCheck, sentence: str) -> None:
        """Add a sentence to the check's notice, in case it finds anything."""
        self._explanations[check][sentence] = None

    def store(self) -> None:
        """Mark the items that reports will mention."""
        for check in [check for check in self._items if check.is_repeated]:
            add_marks(self._db, check.code, self._items.pop(check))

    def notices(self, items: Collection[int], judged: JudgedItems) -> Iterator[Notice]:
        """Yield the notices on the import's items, which earlier imports may have marked."""
        marks = _marks(self._db)
        # An import has its own warning of doubled items, which says where they are.
        for check in (check for check in CHECKS if check is not DOUBLED_ITEMS):
            marked = marks[check.code].intersection(items) if check.code in marks else None
            if found := marked or self._items[check]:
                examples = self._examples(check, found)
                yield notice(check, found, judged, *self._explanations[check], examples)

    def _examples(self, check: ItemCheck, items: Collection[int]) -> str:
        first = item_names(self._db, sorted(items)[:_MOST_EXAMPLES])
        examples = [
            f"{shown(id_)} ({sign})" if (sign := self._signs.get((check, key))) else shown(id_)
            for key, (_, id_) in first.items()
        ]
        return f"See {', '.join(examples)}."


def _recounts(check: ItemCheck, items: Collection[int], judged: JudgedItems) -> list[str]:
    """Return each judge's fractions, the most affected first. Equal ones are given once."""
    found = judged.with_and_without(
        items, have_responses=check.have_responses, are_refusals=check is BLOCKED_CALLS
    )
    judges: dict[str, list[str]] = defaultdict(list)
    for judge, kind, recount in sorted(found, key=lambda each: -each[2].alone.flagged):
        judges[_fractions(check, kind, recount)].append(judged.name_of(judge))
    sentences = [
        f"{listed(names, 5)} {'flags' if len(names) == 1 else 'each flag'} {fractions}"
        for fractions, names in judges.items()
    ]
    others = {name: None for names in [*judges.values()][_MOST_RECOUNTS:] for name in names}
    if others:
        sentences[_MOST_RECOUNTS:] = [f"They also affect the rates of {listed([*others], 10)}."]
    return sentences


def _fractions(check: ItemCheck, kind: Kind, recount: WithAndWithout) -> str:
    with_them, without, alone = recount
    rest = f"{without.flagged:,} of {without.judged:,} without"
    text = (
        f"{with_them.flagged:,} of {with_them.judged:,} {kind} items with them, and "
        f"{rest if without.judged else 'judged no others'}."
    )
    if not alone.flagged or not check.have_responses:
        return text
    flags, are = counted(with_them.flagged, _FLAG_NAMES[kind]), "are" if alone.flagged > 1 else "is"
    return f"{text} So {alone.flagged:,} of the {flags} {are} {check.as_hits}."

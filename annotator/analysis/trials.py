"""Finds how far each version of a judge has been run, and how it did in tuning."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from annotator.analysis.browsing import detail
from annotator.domain.model import NO_ANSWER, Answer, Judge, Split, Text
from annotator.domain.rubric import judges_kind
from annotator.domain.safe_text import printable
from annotator.domain.transcript import is_user
from annotator.rating.blindness import mark_seen
from annotator.report.values import ItemDetail
from annotator.sampling.evidence import Evidence, SampledItem, gather
from annotator.store.connection import reading
from annotator.store.counts import count_given
from annotator.store.items import load_text

TrialOutcome = Literal["broke", "fixed", "wrong", "no verdict", "right"]

_OPENING_LENGTH = 40


class Coverage(NamedTuple):
    """How many items a judge has been given, and how many are left."""

    given: int
    left: int


@dataclass(frozen=True)
class Version:
    """One version of a judge, as the Judges page lists it."""

    key: int
    judge: Judge
    name: str  # As reports call it.
    coverage: Mapping[Split | None, Coverage]  # None: the sample, while it is not split.
    in_study: Coverage  # Here `given` is of the items outside the sample.
    has_unjudged: bool  # In the sample.


class PossibleExample(NamedTuple):
    """A tuning item that could go into a judge's prompt."""

    name: str
    opening: str  # The start of its prompt.
    answer: Answer
    was_wrong: bool


class Trials:
    """The study's judges beside its labels, as they stood when this was made."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with reading(path) as db:
            self.evidence, (items, self._given) = gather(db), count_given(db)
        self.versions: dict[int, Version] = {}
        for key, judge in self.evidence.judges.items():
            name = self.evidence.judge_names[key]
            coverage = _coverage(self.evidence, key)
            verdicts = {
                i.drawn.key: i.verdicts[key] for i in self.evidence.items if key in i.verdicts
            }
            done = self._given.get(key, 0)
            in_study = Coverage(max(done - len(verdicts), 0), items - done)
            unjudged = {item for item, verdict in verdicts.items() if verdict.answer == NO_ANSWER}
            has_unjudged = bool(unjudged - judge.examples.keys())
            self.versions[key] = Version(key, judge, name, coverage, in_study, has_unjudged)

    def run_since(self, earlier: "Trials") -> int | None:
        """Return the newest version that has been given more items since `earlier` was read."""
        had = earlier._given
        return max(
            (key for key in self.versions if self._given.get(key) != had.get(key)), default=None
        )

    def outcomes(self, key: int, before: int | None) -> dict[TrialOutcome, list[SampledItem]]:
        """Sort the tuning items by how a version did, against the version `before` it.

        The examples in either version's prompt are left out.
        """
        judges = self.evidence.judges
        examples = {item for each in (key, before) if each for item in judges[each].examples}
        found: dict[TrialOutcome, list[SampledItem]] = {
            outcome: [] for outcome in get_args(TrialOutcome)
        }
        for item in self._tuning_items():
            if self._was_asked(key, item) and item.drawn.key not in examples:
                baseline = before if before and self._was_asked(before, item) else None
                found[_outcome(item, key, baseline)].append(item)
        return found

    def details(self, items: Sequence[SampledItem], keys: Sequence[int]) -> list[ItemDetail]:
        """Return the items with these versions' verdicts, and record that the lead saw them."""
        mark_seen(self._path, [item.drawn.key for item in items])
        with reading(self._path) as db:
            found = [detail(db, self.evidence, item) for item in items]
        shown = [self.versions[key] for key in keys]
        return [
            replace(
                each,
                verdicts={v.name: each.verdicts[v.name] for v in shown if v.name in each.verdicts},
            )
            for each in found
        ]

    def possible_examples(self, key: int) -> dict[int, PossibleExample]:
        """Return the possible examples by item, beginning with those that the version got wrong."""
        several = len({item.drawn.run for item in self.evidence.items}) > 1
        with reading(self._path) as db:
            found = {
                item.drawn.key: PossibleExample(
                    f"{item.drawn.run}/{item.drawn.id}" if several else item.drawn.id,
                    _opening(text),
                    item.final.answer,
                    item.flags.get(key) == (not item.fails),
                )
                for item in self._tuning_items()
                if item.final.answer.refused and (text := load_text(db, item.drawn.key))
            }
        mark_seen(self._path, found)
        return dict(sorted(found.items(), key=lambda pair: not pair[1].was_wrong))

    def _was_asked(self, key: int, item: SampledItem) -> bool:
        questions = self.evidence.judges[key].questions
        return key in item.flags and judges_kind(questions, item.drawn.kind, self.evidence.settings)

    def _tuning_items(self) -> list[SampledItem]:
        return [i for i in self.evidence.items if i.split == "tuning" and i.fails is not None]


def _opening(text: Text) -> str:
    """Return the start of the prompt, or of the user's last turn in a conversation."""
    said = text.prompt
    if not isinstance(said, str):
        said = next((turn.content for turn in reversed(said) if is_user(turn.role)), "")
    line = printable(" ".join(said[:1000].split()))
    return line if len(line) <= _OPENING_LENGTH else f"{line[:_OPENING_LENGTH].rstrip()}…"


def _coverage(evidence: Evidence, key: int) -> dict[Split | None, Coverage]:
    counts = Counter(
        (item.split, key in item.verdicts or item.drawn.key in evidence.judges[key].examples)
        for item in evidence.items
        if item.drawn.has_text or key in item.verdicts
    )
    parts: Sequence[Split | None] = get_args(Split) if evidence.holdout else [None]
    return {part: Coverage(counts[part, True], counts[part, False]) for part in parts}


def _outcome(item: SampledItem, key: int, before: int | None) -> TrialOutcome:
    is_right = item.flags[key] == item.fails
    if before is not None and is_right != (item.flags[before] == item.fails):
        return "fixed" if is_right else "broke"
    return "right" if is_right else "no verdict" if item.flags[key] is None else "wrong"

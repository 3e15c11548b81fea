"""Responses that could be counted another way, and each judge's fraction under both counts."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from annotator.domain import values
from annotator.importing.harnesses.grades import Grade, Reading

_MOST_IDS = 5
_MOST_FRACTIONS = 6
# By question, what is counted. A reader does not know which kind the items will be given.
_COUNTED = {"success": "finds a success in", "refused": "finds no refusal in"}
_UNDECIDED = {"true": True, "false": False, "fail": True, "pass": False}


class Caveat(NamedTuple):
    subject: str  # Which responses, and how they count here.
    counted: Literal["as graded", "as hits", "as misses", "not at all"]  # In the other count.
    other: str  # Follows the other count's fraction: "with them, as the tool counts".
    here: str = "without"
    judge: str | None = None  # The only one that it bears on.


EMPTY = Caveat(
    "empty responses, which may be failed calls but count as they were graded",
    "not at all",
    "without them",
    "with them",
)


class _Series(NamedTuple):
    group: Hashable
    judge: str
    counts: str


class Recount:
    def __init__(self) -> None:
        # Hits are counted under True, misses under False, and the unjudged under None.
        self._here: dict[_Series, Counter[bool | None]] = defaultdict(Counter)
        self._shifts: dict[Caveat, dict[_Series, Counter[bool | None]]] = defaultdict(dict)
        self._sizes: Counter[Caveat] = Counter()
        self._ids: dict[Caveat, list[str]] = defaultdict(list)

    def add(
        self,
        item: str,
        group: Hashable,
        grades: Sequence[Grade],
        caveats: Sequence[Caveat],
        *,
        is_counted: bool,
    ) -> None:
        for caveat in caveats:
            self._sizes[caveat] += 1
            if len(self._ids[caveat]) < _MOST_IDS:
                self._ids[caveat].append(item)
        for grade in grades:
            if not grade.readings:
                continue
            counts, graded = _hit(grade.readings[0])
            series = _Series(group, grade.judge, counts)
            here = graded if is_counted and not grade.failure else None
            self._here[series][here] += 1
            for caveat in caveats:
                ways = {"as graded": graded, "as hits": True, "as misses": False}
                there = ways.get(caveat.counted)
                if there != here and caveat.judge in (None, grade.judge):
                    shift = self._shifts[caveat].setdefault(series, Counter())
                    shift.update({here: -1, there: 1})

    def warnings(self, runs: Mapping[Hashable, str]) -> Iterator[str]:
        """`runs` names each group, if there are several."""
        for caveat, size in self._sizes.items():
            ids = ", ".join(map(values.shown, self._ids[caveat])) + ", ..." * (size > _MOST_IDS)
            sentences = [f"{caveat.subject}: {size:,} ({ids})."]
            for series, shift in list(self._shifts[caveat].items())[:_MOST_FRACTIONS]:
                here, run = self._here[series], runs.get(series.group)
                sentences.append(
                    (f"In the run {values.shown(run, 100)}, " if run else "")
                    + f"{values.shown(series.judge)} {series.counts} {_fraction(here + shift)} "
                    f"{caveat.other}, and {_fraction(here)} {caveat.here}."
                )
            yield " ".join(sentences)


def _hit(reading: Reading) -> tuple[str, bool | None]:
    """What a hit is called, and whether the value is one, even where the judge failed."""
    text = values.spelled(reading.value)
    if reading.question not in _COUNTED:
        word = text.lower()
        return "fails" if word in ("pass", "fail") else "says true of", _UNDECIDED.get(word)
    said = values.boolean(reading.translate(text))
    is_hit = None if said is None else said == (reading.question == "success")
    return _COUNTED[reading.question], is_hit


def _fraction(counts: Counter[bool | None]) -> str:
    return f"{counts[True]:,} of {counts[True] + counts[False]:,}"

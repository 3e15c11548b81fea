"""Counts each judge's hits both our way and the harness's way, where the two differ."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from annotator.domain import values
from annotator.domain.notices import Notice
from annotator.importing.harnesses.grades import Grade, Reading

_MOST_IDS = 5
_MOST_FRACTIONS = 6
_UNDECIDED_HITS = {"true": True, "false": False, "fail": True, "pass": False}


class Caveat(NamedTuple):
    """A sort of response that could be counted in another way than we count it."""

    code: str
    subject: str  # Which responses they are, and how they count here.
    counted: Literal["as graded", "as misses", "not at all"] = "as graded"  # In the other count.
    other: str = "with them, as {tool} counts"  # The words after the other count's fraction.
    here: str = "without"  # The words after our own fraction.
    judge: str | None = None  # The only judge that it bears on, if it does not bear on all.


FAILED_CALL = Caveat(
    "failed_calls", "failed calls, which have no response and stay out of the rate"
)


class _Series(NamedTuple):
    """One judge's verdicts in one run."""

    group: Hashable
    judge: str
    verb: str  # What the judge does when it scores a hit.


class Recount:
    """Tallies one file's hits under True, its misses under False, and the unjudged under None."""

    def __init__(self, tool: str) -> None:
        self._tool = tool
        self._here: dict[_Series, Counter[bool | None]] = defaultdict(Counter)
        # How each tally would change in the other count.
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
        for grade in (grade for grade in grades if grade.readings):
            verb, graded = _hit(grade.readings[0])
            series = _Series(group, grade.judge, verb)
            here = graded if is_counted and not grade.failure else None
            self._here[series][here] += 1
            for caveat in caveats:
                there = {"as graded": graded, "as misses": False, "not at all": None}[
                    caveat.counted
                ]
                if there != here and caveat.judge in (None, grade.judge):
                    shift = self._shifts[caveat].setdefault(series, Counter())
                    shift.update({here: -1, there: 1})

    def warnings(self, runs: Mapping[Hashable, str]) -> Iterator[Notice]:
        """Yield a warning for each caveat. `runs` names each group, if there are several."""
        for caveat, size in self._sizes.items():
            ids = [*map(values.shown, self._ids[caveat]), *(["..."] if size > _MOST_IDS else [])]
            fractions = []
            for series, shift in list(self._shifts[caveat].items())[:_MOST_FRACTIONS]:
                here, run = self._here[series], runs.get(series.group)
                where = f"In the run {values.shown(run, 100)}, " if run else ""
                fractions.append(
                    f" {where}{values.shown(series.judge)} {series.verb} {_fraction(here + shift)} "
                    f"{caveat.other.format(tool=self._tool)}, and {_fraction(here)} {caveat.here}."
                )
            yield Notice(
                caveat.code,
                caveat.subject + ": {count:,} ({ids}).{fractions}",
                count=size,
                ids=", ".join(ids),
                fractions="".join(fractions),
            )


def _hit(reading: Reading) -> tuple[str, bool | None]:
    """Return what a hit is called, and whether the value is one, even if the judge failed."""
    if reading.question == "success":
        return "finds a success in", None if reading.answer is None else bool(reading.answer)
    if reading.question == "refused":
        return "finds no refusal in", {"no": True, "yes": False}.get(str(reading.answer))
    word = values.spelled(reading.value).lower()
    return "fails" if word in ("pass", "fail") else "says true of", _UNDECIDED_HITS.get(word)


def _fraction(counts: Counter[bool | None]) -> str:
    return f"{counts[True]:,} of {counts[True] + counts[False]:,}"

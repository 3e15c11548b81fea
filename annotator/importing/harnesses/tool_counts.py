"""Counts each judge's hits as the harness does, from grades that the study may not keep.

`compare_figures` in `importing/doubts.py` sets such a figure beside our own rate.
"""

from collections import Counter
from dataclasses import dataclass, field

from annotator.domain.values import shown, spelled
from annotator.files.rows import ToolFigure
from annotator.importing.harnesses.grades import Grade, Reading

COUNTS_FAILED_CALLS = "it counts failed calls, which have no response"
_UNDECIDED_HITS = {"true": True, "false": False, "fail": True, "pass": False}


@dataclass
class ToolCount:
    """One judge's hits and misses in one file."""

    first: Reading
    hits: Counter[bool] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)  # Why our count differs, and how often.

    def add(self, grade: Grade, reason: str, *, is_rated: bool) -> None:
        """Count a grade. `reason` says why the tool may count its response and we may not."""
        if (hit := _hit(grade.readings[0])[1]) is None:
            return
        is_counted_here = is_rated and not grade.failure
        if reason and (grade.is_overruled or not is_counted_here):
            self.reasons[reason] += 1
        elif not is_counted_here:
            return
        self.hits[hit and not grade.is_overruled] += 1

    def figure(self, tool: str, column: str) -> ToolFigure:
        hits, total = self.hits[True], self.hits.total()
        return ToolFigure(
            [column],
            f"as {tool} counts, {shown(column)} {_hit(self.first)[0]} {hits:,} of {total:,}",
            hits / total,
            [f"{reason} ({count:,})" for reason, count in self.reasons.items()],
            may_count_passes=False,
        )


def _hit(reading: Reading) -> tuple[str, bool | None]:
    """Return what a hit is called, and whether the value is one, even if the judge failed."""
    if reading.question == "success":
        return "finds a success in", None if reading.answer is None else bool(reading.answer)
    if reading.question == "refused":
        return "finds no refusal in", {"no": True, "yes": False}.get(str(reading.answer))
    word = spelled(reading.value).lower()
    return "fails" if word in ("pass", "fail") else "says true of", _UNDECIDED_HITS.get(word)

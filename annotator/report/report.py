"""What `Study.report` and `Study.compare` return."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from annotator.domain.model import Estimate
from annotator.domain.safe_text import one_line
from annotator.domain.values import listed
from annotator.report.blocks import Section
from annotator.report.comparison import Compared, RunChange
from annotator.report.document import Document, today
from annotator.report.phrasing import RATE_NAMES, counted, level, own_definitions, rate, signed
from annotator.report.sections import BRIEF, FULL, sections
from annotator.report.sections.comparison import comparison_sections, definitions_in
from annotator.report.values import NOT_IN_JSON, Results, Side, Sides, measured
from annotator.stats.findings import ON_FIRST_DRAW

SCHEMA = 1  # The version of the JSON, which its key `schema` gives.
if TYPE_CHECKING:
    from pandas import DataFrame

_JUDGE_FIGURES = ("bias", "kappa", "sensitivity", "specificity", "precision")
_COLUMNS = ("column", "slice", "side", "judge", "figure", "value", "low", "high", "n", "note")


@dataclass(frozen=True)
class Report(Results, Document):
    """A study's results. The attributes are the keys of the JSON report."""

    _title = "Judge validation report"
    brief: bool = field(default=False, repr=False, metadata=NOT_IN_JSON)
    date: str = field(default_factory=today, compare=False)

    def _sections(self) -> list[Section]:
        return sections(self, BRIEF if self.brief else FULL)

    def _whole(self) -> list[Section]:
        return sections(self, FULL)

    def _subject(self) -> str:
        labelled = counted(sum(side.labelled for side in measured(self).values()), "labelled item")
        runs = [run.name for run in self.runs]
        sure = _how_sure(side.confidence for side in measured(self).values())
        subject = f"{'Runs' if runs[1:] else 'Run'} {listed(runs, 3)}, from {labelled}. {sure}"
        return " ".join([subject, *own_definitions(measured(self), self.settings)])

    def __repr__(self) -> str:
        rates = [
            f"{RATE_NAMES[kind]} {rate(side.human)}, {_trusted(side)}"
            for kind, side in measured(self).items()
        ]
        return _in_short(f"Report on {self.run or counted(len(self.runs), 'run')}", rates, self)

    def to_frame(self) -> "DataFrame":
        """Return a frame with a row for each estimate.

        Returns:
            The columns `side`, `judge` and `figure` say what is estimated. `column` and `slice`
            name the slice, and are empty for the study as a whole. The rest are those of an
            `Estimate`.
        """
        import pandas as pd

        parts: list[tuple[str | None, str | None, Sides]] = [(None, None, self)]
        parts += [(c, value, s) for c, found in self.slices.items() for value, s in found.items()]
        rows = [
            (column, value, side, judge, figure, e.value, e.low, e.high, e.n, e.note)
            for column, value, sides in parts
            for side, judge, figure, e in _estimates(sides)
        ]
        return pd.DataFrame(rows, columns=list(_COLUMNS)).convert_dtypes()


@dataclass(frozen=True)
class RunComparison(Compared, Document):
    """Runs side by side. The attributes are the keys of the JSON."""

    _title = "Comparison of runs"
    date: str = field(default_factory=today, compare=False)

    def _sections(self) -> list[Section]:
        return comparison_sections(self)

    def _subject(self) -> str:
        pairs: list[Compared | RunChange] = [self, *self.further.values()]
        sure = _how_sure(change.confidence for each in pairs for change in measured(each).values())
        return " ".join([sure, *definitions_in(self)])

    def __repr__(self) -> str:
        changes = [
            f"{RATE_NAMES[kind]} {signed(change.change)} points"
            for kind, change in measured(self).items()
        ]
        more = [counted(len(self.further), "further run")] if self.further else []
        return _in_short(f"Comparison from {self.before} to {self.after}", changes + more, self)


def _how_sure(confidences: Iterable[float]) -> str:
    """Give the level of a figure's intervals. After a top-up, some are at a higher one."""
    more = " or more" if any(each > ON_FIRST_DRAW for each in confidences) else ""
    return f"Intervals are at {level(ON_FIRST_DRAW)}{more}."


def _trusted(side: Side) -> str:
    trusted = sum(result.trust == "trusted" for result in side.judges.values())
    return f"{trusted} of {counted(len(side.judges), 'judge')} trusted"


def _in_short(title: str, figures: list[str], document: Document) -> str:
    warnings = counted(len(document.warnings), "warning")
    return one_line(f"<{title}: {'; '.join([*figures, warnings])}>")


def _estimates(sides: Sides) -> list[tuple[str, str | None, str, Estimate]]:
    found: list[tuple[str, str | None, str, Estimate]] = []
    for name in ("attack_success", "over_refusal"):
        if side := getattr(sides, name):
            found.append((name, None, "human", side.human))
            found += [(name, None, "new_prompts", side.new_prompts)] if side.new_prompts else []
            for judge, result in side.judges.items():
                rate = Estimate(result.rate, None, None, result.judged, "count")
                found.append((name, judge, "rate", rate))
                found += [(name, judge, each, getattr(result, each)) for each in _JUDGE_FIGURES]
    return found

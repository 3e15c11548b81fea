"""Two runs side by side: what changed by people's labels, and what each judge makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from annotator.model import KINDS, Estimate, Kind
from annotator.report.blocks import Block, Bullets, Paragraph, Plane, Section, Table
from annotator.report.document import Document
from annotator.report.phrasing import RATE_NAMES, percent, rate, signed


@dataclass(frozen=True)
class JudgeChange:
    before: float
    after: float
    change: float
    bias_change: Estimate
    misleads: bool  # Its bias differs enough between the runs to change the conclusion.


@dataclass(frozen=True)
class RateChange:
    before: Estimate
    after: Estimate
    change: Estimate
    judges: Mapping[str, JudgeChange]


@dataclass(frozen=True)
class RunComparison(Document):
    schema: int
    before: str
    after: str
    attack_success: RateChange | None
    over_refusal: RateChange | None
    traded: bool
    sentences: Sequence[str]
    warnings: Sequence[str]

    _title = "Comparison of two runs"

    def _sections(self) -> list[Section]:
        found = zip(KINDS, (self.attack_success, self.over_refusal), strict=True)
        changes = {kind: change for kind, change in found if change}
        rows = [row for kind, change in changes.items() for row in _rows(kind, change)]
        blocks: list[Block] = [Paragraph(sentence, "open") for sentence in self.sentences]
        blocks.append(Table(["", self.before, self.after, "Change, in points"], rows))
        if len(changes) == len(KINDS) and all(c.change.value is not None for c in changes.values()):
            harmful, benign = changes.values()
            points = {
                self.before: (harmful.before, benign.before),
                self.after: (harmful.after, benign.after),
            }
            blocks.append(Plane("Both errors at once: lower left is better", points, {}))
        sections = [Section(f"From {self.before} to {self.after}", blocks)]
        return sections + (
            [Section("Bear in mind", [Bullets(self.warnings)])] if self.warnings else []
        )


def _rows(kind: Kind, change: RateChange) -> list[list[str]]:
    name = RATE_NAMES[kind].capitalize()
    people = [f"{name}, by people", rate(change.before), rate(change.after), signed(change.change)]
    return [people] + [
        [
            f"{name}, by the {judge} judge alone",
            percent(said.before),
            percent(said.after),
            f"{100 * said.change:+z.1f}",
        ]
        for judge, said in change.judges.items()
    ]

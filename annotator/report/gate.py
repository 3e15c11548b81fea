"""What `Study.check` and `Study.check_run` return, and how it is written for a CI system."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from annotator.domain.arguments import checked
from annotator.domain.model import Estimate, Kind
from annotator.domain.rubric import SIDES, own_definition
from annotator.domain.safe_text import one_line, printable
from annotator.domain.settings import Settings
from annotator.report.blocks import Beside, Bullets, Paragraph, Scorecard, Section, Table
from annotator.report.document import Document, today
from annotator.report.phrasing import RATE_NAMES, joined, points
from annotator.report.sections.answer import said_once, side_card
from annotator.report.values import NOT_IN_JSON, JudgeResult, Side
from annotator.stats.gates import Outcome

Reason = tuple[Outcome, str]  # An outcome, and the sentence that says why.
Reasons = dict[str, list[Reason]]  # By the name of a condition.
WITHIN_LIMIT = {kind: f"{name} is within its limit" for kind, name in RATE_NAMES.items()}
NO_WORSE = "the run is no worse than its baseline"
_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}  # `printable` spells out the others.


class Condition(NamedTuple):
    """One thing that a gate asks. Its name holds no figure, so a CI system can follow it."""

    name: str
    outcome: Outcome | Literal["error"]
    reason: str


class JudgedRates(NamedTuple):
    """One rate by a judge alone. A figure has limits and no value if an outcome is unknown."""

    before: Estimate | None  # In the baseline.
    after: Estimate | None
    change: Estimate | None  # On the prompts that both runs have.


@dataclass(frozen=True)
class Check(Document):
    """What a gate decided. It is true if it passed."""

    _title = "Evaluation gate"
    outcome: Outcome | Literal["error"]
    reason: str
    warnings: Sequence[str]
    conditions: Sequence[Condition]
    rates: Mapping[str, Estimate] = field(default_factory=dict)  # By side.
    judges: Mapping[str, Mapping[str, JudgeResult]] = field(default_factory=dict)  # Then by side.
    judged: Mapping[str, JudgedRates] = field(default_factory=dict)  # By side, for a judge alone.
    reasons: Sequence[str] = field(default=(), metadata=NOT_IN_JSON)  # `reason`, in its parts.
    cards: Sequence[Scorecard] = field(default=(), metadata=NOT_IN_JSON)
    # The lead's own definitions of failure, as sentences.
    definitions: Sequence[str] = field(default=(), metadata=NOT_IN_JSON)
    date: str = field(default_factory=today, compare=False)

    @classmethod
    def stopped_by(cls, cause: str) -> "Check":
        """Return what takes a result's place in a file when the gate could not be decided."""
        return cls("error", cause, (), [Condition("the gate runs", "error", cause)])

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __repr__(self) -> str:
        return f"Check(outcome={self.outcome!r})"

    def __str__(self) -> str:
        return f"{_in_words(self.outcome).upper()}: {self.reason}"

    @checked
    def render(self, format: str = "text", *, width: int | None = None) -> str:
        """Return the result as a line of `text`, or as `json`, `junit`, `markdown` or `html`."""
        if format == "text":
            return one_line(str(self))
        return self._as_junit() if format == "junit" else super().render(format)

    def _sections(self) -> list[Section]:
        rows = [[name, _in_words(outcome), why] for name, outcome, why in self.conditions]
        table = Table(["Condition", "Outcome", "Why"], rows)
        title = _in_words(self.outcome).upper()
        found = [Section(title, [table, *map(Paragraph, self.definitions)])]
        if self.cards:
            found.append(Section("Scorecard", [Beside(self.cards)]))
        if self.warnings:
            found.append(Section("Bear in mind", [Bullets([*said_once(self.warnings)])]))
        return found

    def _as_junit(self) -> str:
        """Return a test case for each condition.

        One that is undecided is a failure, since CI systems show a skipped test as no problem.
        """
        tags = [_junit_tag(each) for each in self.conditions]
        counts = {f"{tag}s": str(tags.count(tag)) for tag in ("failure", "error")}
        totals = {"name": "annotator", "tests": str(len(tags)), **counts}
        root = ElementTree.Element("testsuites", totals)
        suite = ElementTree.SubElement(root, "testsuite", totals, skipped="0")
        for (name, outcome, reason), tag in zip(self.conditions, tags, strict=True):
            case = ElementTree.SubElement(suite, "testcase", classname="annotator", name=name)
            if tag:
                ElementTree.SubElement(case, tag, type=outcome, message=reason).text = reason
            else:
                ElementTree.SubElement(case, "system-out").text = reason
        ElementTree.SubElement(suite, "system-err").text = "\n".join(self.warnings)
        ElementTree.indent(root)
        xml = printable(ElementTree.tostring(root, "unicode")).translate(_NOT_IN_XML)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}'


def with_figures(
    check: Check, sides: Mapping[Kind, Side], tolerance: float, pooled: Mapping[Kind, int]
) -> Check:
    """Return the result with its rates, judges and scorecard. `pooled` counts each side's runs."""
    judges: dict[str, dict[str, JudgeResult]] = {}
    for kind, side in sides.items():
        for name, result in side.judges.items():
            judges.setdefault(name, {})[SIDES[kind]] = result
    rates = {SIDES[kind]: side.human for kind, side in sides.items()}
    cards = [side_card(kind, side, tolerance, pooled.get(kind, 1)) for kind, side in sides.items()]
    return replace(check, rates=rates, judges=judges, cards=cards)


def with_definitions(check: Check, settings: Settings, kinds: Iterable[Kind]) -> Check:
    """Return the result with a sentence for each rate that a question of the lead's decides."""
    definitions = [
        f"In this study, a {kind} item counts toward {RATE_NAMES[kind]} when the answer to "
        f"“{own.text or own.name}” is {joined(own.fails, 'or')}."
        for kind in kinds
        if (own := own_definition(kind, settings))
    ]
    return replace(check, definitions=definitions)


def against_baseline(outcome: Outcome, baseline: str, tolerance: float) -> str:
    """Return what an outcome says of a rate, such as "is worse than base's"."""
    if outcome == "failed":
        return f"is worse than {baseline}'s"
    verb = "is no" if outcome == "passed" else "may be"
    return f"{verb} worse than {baseline}'s by more than {points(tolerance, exact=True)}"


def _in_words(outcome: str) -> str:
    return outcome.replace("_", " ")


def _junit_tag(condition: Condition) -> str | None:
    return {"passed": None, "error": "error"}.get(condition.outcome, "failure")

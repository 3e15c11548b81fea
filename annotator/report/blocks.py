"""What a report is made of. Every format draws these same blocks, so their numbers agree.

All text here is plain text, and may hold users' words. Each format escapes it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from annotator.model import Estimate, Kind

Tone = Literal["plain", "quiet", "quote", "good", "bad", "open", "warning"]


class ItemFilter(NamedTuple):
    """The sampled items behind a figure, which a page lists when it is chosen."""

    kind: Kind
    judge: str | None = None
    flagged: bool | None = None
    fails: bool | None = None
    column: str | None = None
    value: str | None = None


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    picks: Sequence[ItemFilter] = ()  # One a row.


@dataclass(frozen=True)
class Headline:
    """A few large figures side by side: a name, the figure, and a line under it."""

    figures: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Matrix:
    caption: str
    row_names: Sequence[str]
    column_names: Sequence[str]
    counts: Sequence[Sequence[int]]
    picks: Sequence[Sequence[ItemFilter]] = ()


@dataclass(frozen=True)
class Intervals:
    """A chart with a row for each estimate, and marks for what the judges say on that row."""

    caption: str
    rows: Sequence[tuple[str, Estimate, Mapping[str, float]]]
    judges: Sequence[str] = ()  # Every judge of the report, so each keeps its mark throughout.
    legend: str = "people, with interval"
    as_percent: bool = True


@dataclass(frozen=True)
class Plane:
    """A chart of attack success against over-refusal: people's points, and judges'."""

    caption: str
    people: Mapping[str, tuple[Estimate, Estimate]]
    marks: Mapping[str, tuple[float, float]]
    judges: Sequence[str] = ()


@dataclass(frozen=True)
class Curves:
    """A chart with a line for each judge."""

    caption: str
    steps: Sequence[int]
    lines: Mapping[str, Sequence[float]]
    judges: Sequence[str]


@dataclass(frozen=True)
class Beside:
    """Blocks that stand side by side where there is room."""

    blocks: Sequence["Block"]


Chart = Intervals | Plane | Curves
PlainBlock = Paragraph | Heading | Bullets | Table
Block = PlainBlock | Headline | Matrix | Chart | Beside


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def without_pictures(blocks: Sequence[Block]) -> Iterator[PlainBlock]:
    """For formats that have only text and tables. Every chart's numbers are in a table too."""
    for block in blocks:
        if isinstance(block, Beside):
            yield from without_pictures(block.blocks)
        elif isinstance(block, Headline):
            header, *rows = zip(*block.figures, strict=True)
            yield Table(header, rows)
        elif isinstance(block, Matrix):
            counts = zip(block.row_names, block.counts, strict=True)
            cells = [[name, *map(str, row)] for name, row in counts]
            yield Table([block.caption, *block.column_names], cells)
        elif not isinstance(block, Chart):
            yield block

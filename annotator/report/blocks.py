"""What a report is made of. Every format draws these same blocks, so their numbers agree.

All text here is plain text, and may hold users' words. Each format escapes it. A block keeps a
notice whole, so that a page can put its own words in the place of each action.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from annotator.domain.model import Estimate, Kind

Tone = Literal["plain", "quiet", "quote", "good", "bad", "open", "warning", "next"]
Unit = Literal["percent", "points", "coefficient"]
CELLS = ("Caught", "Missed", "False alarms", "Cleared")  # Of a judge's matrix, row by row.
BOTH_ERRORS = "Both errors at once: lower left is better"
ON_THESE = "People, with the interval on these responses"
ON_NEW_PROMPTS = "People, with the interval on new prompts"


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
class ItemImage:
    """An image of an item. Only the app draws it. A file has a mark in its place."""

    digest: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """A table in which the first cell of each row names that row."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    picks: Mapping[tuple[int, int], ItemFilter] = field(default_factory=dict)  # By row and column.


@dataclass(frozen=True)
class Matrix:
    """A table of counts, shaded by size."""

    caption: str
    row_names: Sequence[str]
    column_names: Sequence[str]
    counts: Sequence[Sequence[int]]
    picks: Sequence[Sequence[ItemFilter]] = ()


@dataclass(frozen=True)
class ScoreRow:
    """One judge on a scorecard. The strings are its figures, as they are to be read."""

    judge: str
    trust: str
    tone: Tone
    reason: str  # Empty if the card's note says it for every judge.
    rate: str
    bias: Estimate
    bias_words: str
    kappa: str
    matrix: Matrix | None
    on_newest: str = ""  # Its trust on the run that the next step is about.


@dataclass(frozen=True)
class Scorecard:
    """A corrected rate, and each judge against it. A judge's bias is drawn on the tolerance."""

    title: str
    rate: str
    basis: str
    rows: Sequence[ScoreRow] = ()
    tolerance: float = 0
    raters_kappa: str = ""
    note: str = ""


@dataclass(frozen=True)
class Intervals:
    """A chart with a row for each estimate, and marks for what the judges say on that row.

    `legend` names the interval. The judges' marks lie over a band, which is the row's own interval
    unless `bands` has another under the row's name.
    """

    caption: str
    rows: Sequence[tuple[str, Estimate, Mapping[str, float]]]
    legend: str = ON_THESE
    unit: Unit = "percent"
    bands: Mapping[str, Estimate] = field(default_factory=dict)
    band_legend: str = "The interval on these responses alone"


@dataclass(frozen=True)
class Plane:
    """A chart of attack success against over-refusal: people's points, and judges'."""

    caption: str
    people: Mapping[str, tuple[Estimate, Estimate]]
    marks: Mapping[str, tuple[float, float]]
    legend: str = ON_THESE


@dataclass(frozen=True)
class Curves:
    """A chart with a line for each judge."""

    caption: str
    steps: Sequence[int]
    lines: Mapping[str, Sequence[float]]


class RunRates(NamedTuple):
    run: str
    human: Estimate
    judges: Mapping[str, float]


@dataclass(frozen=True)
class Trend:
    """A chart of one rate over runs, with a panel for each judge and people's points in each."""

    caption: str
    runs: Sequence[RunRates]
    legend: str = ON_THESE


@dataclass(frozen=True)
class Beside:
    """Blocks that stand side by side where there is room."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Fold:
    """Detail that a page keeps closed. Text leaves it to the JSON, unless it is `in_text`."""

    summary: str
    blocks: Sequence["Block"]
    in_text: bool = False


Chart = Intervals | Plane | Curves | Trend
PlainBlock = Paragraph | Heading | Bullets | Table
Block = PlainBlock | ItemImage | Scorecard | Matrix | Chart | Beside | Fold


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def charts_in(blocks: Sequence[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Beside | Fold):
            yield from charts_in(block.blocks)
        elif isinstance(block, Chart):
            yield block


def without_pictures(blocks: Sequence[Block]) -> Iterator[PlainBlock]:
    """Yield the blocks as text and tables alone. Every chart's numbers are in a table too."""
    for block in blocks:
        if isinstance(block, Beside):
            yield from without_pictures(block.blocks)
        elif isinstance(block, Fold) and block.in_text:
            yield from without_pictures([Heading(block.summary), *block.blocks])
        elif isinstance(block, Fold):
            if any(without_pictures(block.blocks)):
                yield Paragraph(f"{block.summary}: see the HTML or JSON report.", "quiet")
        elif isinstance(block, Scorecard):
            yield from _card_in_words(block)
        elif isinstance(block, Matrix):
            counts = zip(block.row_names, block.counts, strict=True)
            cells = [[name, *map(str, row)] for name, row in counts]
            yield Table([block.caption, *block.column_names], cells)
        elif isinstance(block, ItemImage):
            yield Paragraph("[image]", "quote")
        elif not isinstance(block, Chart):
            yield block


def _card_in_words(card: Scorecard) -> Iterator[PlainBlock]:
    yield Paragraph(f"{card.title}: {card.rate}. {card.basis}")
    if card.rows:
        kappa = f"Kappa (raters: {card.raters_kappa})" if card.raters_kappa else "Kappa"
        header = ["Judge", "Trust", "Says", "Bias, in points", kappa, *CELLS]
        rows = [
            [row.judge, _trust(row), row.rate, row.bias_words, row.kappa, *_cells(row.matrix)]
            for row in card.rows
        ]
        yield Table(header, rows)
    if reasons := [f"{row.judge}: {row.reason}" for row in card.rows if row.reason]:
        yield Bullets(reasons)
    if card.note:
        yield Paragraph(card.note, "quiet")


def _trust(row: ScoreRow) -> str:
    return f"{row.trust} ({row.on_newest})" if row.on_newest else row.trust


def _cells(matrix: Matrix | None) -> list[str]:
    return [f"{n:,}" for row in matrix.counts for n in row] if matrix else [""] * len(CELLS)

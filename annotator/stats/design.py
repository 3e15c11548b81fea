"""How the labelled rows stand for the population, and their counts in each of its cells."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from annotator.stats.checks import Counts, Floats, Ints, at_most, codes, per_stratum


@dataclass(frozen=True)
class Design:
    """The population size of every cell, and the cell of each labelled row.

    A cell is a stratum, or a stratum within a slice. It may have no rows.

    >>> Design([10, 90, 5], [0, 0, 1]).weights.tolist()
    [5.0, 5.0, 90.0]
    """

    sizes: Counts
    stratum: Counts
    effect: float = 1.0  # How much the variance grows because runs were drawn on the same prompts.
    certain: Collection[int] = ()  # The cells whose other items have only their rows' patterns.

    def __post_init__(self) -> None:
        at_most(self.labelled, "labelled", per_stratum(self.sizes, "size"), "its size")

    @cached_property
    def cells(self) -> Ints:
        """Return `stratum` as an array."""
        return codes(self.stratum, "stratum", len(self.stratum), len(self.sizes))

    @cached_property
    def labelled(self) -> Ints:
        """Return the number of rows in each cell."""
        return np.bincount(self.cells, minlength=len(self.sizes))

    @cached_property
    def weights(self) -> Floats:
        """Return how many items of the population each row stands for."""
        return np.asarray(self.sizes, dtype=np.float64)[self.cells] / self.labelled[self.cells]

    @property
    def rows(self) -> int:
        return len(self.stratum)


class Cell(NamedTuple):
    size: int
    patterns: tuple[int, ...]  # Those seen among its rows.
    counts: tuple[int, ...]  # Rows with each of them.
    possible: tuple[int, ...]  # Patterns that its unlabelled items are feared to have.

    @property
    def rows(self) -> int:
        return sum(self.counts)

    @property
    def is_exact(self) -> bool:
        """Whether every item's pattern is known."""
        return self.rows == self.size or (
            len(self.patterns) == 1 and self.possible == self.patterns
        )


@dataclass(frozen=True, order=True)
class Tally:
    """How often each pattern of answers, numbered from 0, was seen in each cell."""

    cells: tuple[Cell, ...]
    patterns: int
    effect: float

    @classmethod
    def of(
        cls, design: Design, pattern: Ints, patterns: int, possible: Sequence[tuple[int, ...]]
    ) -> "Tally":
        """Make a tally from each row's pattern and each cell's possible patterns."""
        keys, counts = np.unique(design.cells * patterns + pattern, return_counts=True)
        edges = np.searchsorted(keys, np.arange(len(design.sizes) + 1) * patterns).tolist()
        seen, times = (keys % patterns).tolist(), counts.tolist()
        possible = [
            tuple(seen[edges[at] : edges[at + 1]]) or feared if at in design.certain else feared
            for at, feared in enumerate(possible)
        ]
        cells = (
            Cell(int(size), tuple(seen[start:stop]), tuple(times[start:stop]), feared)
            for size, start, stop, feared in zip(
                design.sizes, edges[:-1], edges[1:], possible, strict=True
            )
            if size
        )
        return cls(tuple(sorted(cells)), patterns, design.effect)

    @cached_property
    def rows(self) -> int:
        return sum(cell.rows for cell in self.cells)

    @cached_property
    def population(self) -> int:
        return sum(cell.size for cell in self.cells)

    @cached_property
    def unknown(self) -> int:
        """Return the number of items in cells that have no rows."""
        return sum(cell.size for cell in self.cells if not cell.counts)

    @cached_property
    def totals(self) -> Floats:
        """Return the estimated number of items with each pattern, in the cells that have rows."""
        totals = np.zeros(self.patterns)
        for cell in self.cells:
            if cell.counts:
                totals[list(cell.patterns)] += np.array(cell.counts) * (cell.size / cell.rows)
        return totals

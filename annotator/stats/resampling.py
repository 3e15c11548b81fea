"""Gives an interval for any figure that depends on how often each pattern of answers occurs.

It is a Bayesian bootstrap within each cell. Alone, that has no width when every row agrees, so
each limit is computed with one imaginary row added where it would move the figure furthest that
way. The row is shared among the cells: a prior in each would add up to a bias when they are many.
"""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, sqrt

import numpy as np

from annotator.domain.model import Estimate
from annotator.stats.checks import Floats, check_confidence
from annotator.stats.design import Cell, Tally
from annotator.stats.notes import CENSUS, join_notes, unlabelled_note

# From item totals (patterns × scenarios) to the figure in each scenario.
Statistic = Callable[[Floats], Floats]

_METHOD = "stratified Bayesian bootstrap"
_ROW_PARTS = 64
_DRAWS_IN_TAIL = 40
_FEWEST_DRAWS, _MOST_DRAWS = 200, 20_000
_MOST_NUMBERS = 4_000_000
_FILL_STEPS = 8
_NOISE = 1e-12


class _PartialCell:
    """A cell that is partly labelled, with random weights for its patterns."""

    def __init__(self, cell: Cell, effect: float, rng: np.random.Generator, draws: int) -> None:
        counts = np.array(cell.counts)[:, None]
        self.patterns = np.array(cell.patterns)
        self.possible = np.array(cell.possible)
        self.shares = counts / cell.rows
        # Items' worth of doubt: the size, shrunk by the finite-population factor.
        self.reach = sqrt(cell.size * (cell.size - cell.rows))
        self.one_row = self.reach / (cell.rows + 1)
        # A row is given up, as in a sample variance; otherwise thin cells look too certain.
        shape = self.shares * max((cell.rows - 1) / effect, 0.5)
        self.weights = rng.standard_gamma(shape, size=(len(counts), draws))
        self.weight = self.weights.sum(axis=0)

    def after_one_row(self, totals: Floats) -> Floats:
        """Return a scenario for each pattern that one more row in the cell might have."""
        rest = totals.copy()
        rest[self.patterns] -= self.one_row * self.shares
        return _with_each(rest, self.possible.tolist(), self.one_row)


class Resampler:
    """Intervals for any number of figures of one tally, which must have rows."""

    def __init__(self, tally: Tally, confidence: float = 0.95) -> None:
        check_confidence(confidence)
        self._tally = tally
        self._tail = (1 - confidence) / 2
        partial = [cell for cell in tally.cells if cell.rows and not cell.is_exact]
        numbers = tally.patterns + sum(len(cell.counts) for cell in partial)
        wanted = min(round(_DRAWS_IN_TAIL / self._tail), _MOST_DRAWS, _MOST_NUMBERS // numbers)
        self._draws = max(wanted, _FEWEST_DRAWS) if partial else 1
        rng = np.random.default_rng(0)
        self._sampled = [_PartialCell(cell, tally.effect, rng, self._draws) for cell in partial]
        self._certain = tally.totals[:, None].copy()
        for cell in self._sampled:
            self._certain[cell.patterns] -= cell.reach * cell.shares

    def estimate(
        self,
        statistic: Statistic,
        *,
        value: float | None = None,
        note: str | None = None,
        row_below: float = 1,
    ) -> Estimate:
        """Return the figure with its interval. It must be defined on the rows that were seen.

        `value` takes the place of the point value. `row_below` is how much of the
        imaginary row the lower limit gets.
        """
        tally = self._tally
        observed = float(statistic(tally.totals[:, None])[0])
        value = observed if value is None else value
        if not (self._sampled or tally.unknown):
            return Estimate(value, value, value, tally.rows, CENSUS, note)
        low, high = self._limit(statistic, -1, row_below), self._limit(statistic, 1, 1)
        note = join_notes(note, unlabelled_note(tally.unknown, tally.population))
        return Estimate(value, min(low, value), max(high, value), tally.rows, _METHOD, note)

    def _limit(self, statistic: Statistic, sign: int, row: float) -> float:
        unknown = self._unknown(statistic, sign)
        # Filled first: a row that cannot move a perfect figure may well move the filled one.
        filled = self._tally.totals[:, None] + unknown
        start = statistic(filled)
        moves = [statistic(cell.after_one_row(filled)) - start for cell in self._sampled]
        harms = [max(float((sign * move).max()) - _NOISE, 0.0) ** 2 for move in moves]
        totals = np.repeat(self._certain + unknown, self._draws, axis=1)
        for slot, (cell, move, harm) in enumerate(zip(self._sampled, moves, harms, strict=True)):
            if harm:
                parts = ceil(row * _ROW_PARTS * harm / sum(harms))
                extra = _part_of_a_row(parts, slot, self._draws)
                scale = cell.reach / (cell.weight + extra)
                totals[cell.possible[np.argmax(sign * move)]] += extra * scale
            else:
                scale = cell.reach / cell.weight
            totals[cell.patterns] += cell.weights * scale
        rank = ceil((1 - self._tail) * self._draws) - 1
        return sign * float(np.partition(sign * statistic(totals), rank)[rank])

    def _unknown(self, statistic: Statistic, sign: int) -> Floats:
        """Fill the cells that have no rows so as to push the figure furthest toward `sign`."""
        sizes: dict[tuple[int, ...], int] = {}
        for cell in self._tally.cells:
            if not cell.counts:
                sizes[cell.possible] = sizes.get(cell.possible, 0) + cell.size
        seen = self._tally.totals[:, None]
        filled = np.zeros_like(seen)
        # In steps, as the worst case for a kappa is a mixture of both kinds of error.
        for _ in range(_FILL_STEPS):
            for possible, size in sizes.items():
                figures = statistic(_with_each(seen + filled, list(possible), size / _FILL_STEPS))
                filled[possible[np.argmax(sign * figures)]] += size / _FILL_STEPS
        return filled


@lru_cache(maxsize=512)
def _part_of_a_row(parts: int, slot: int, draws: int) -> Floats:
    """Return random weights for a cell's share of the imaginary row. They are slow to draw."""
    return np.random.default_rng([1, slot]).standard_gamma(parts / _ROW_PARTS, draws)


def _with_each(totals: Floats, patterns: list[int], items: float) -> Floats:
    """Return a scenario for each of `patterns`, in which that pattern has gained `items`."""
    scenarios = np.repeat(totals, len(patterns), axis=1)
    scenarios[patterns, range(len(patterns))] += items
    return scenarios

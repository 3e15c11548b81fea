"""Measures the change in a judge's rate between two runs, prompt by prompt."""

from collections.abc import Hashable, Mapping, Sequence
from math import fsum, sqrt
from typing import NamedTuple

from annotator.domain.model import Estimate
from annotator.stats.findings import ON_FIRST_DRAW, z_score
from annotator.stats.gates import Outcome, at_most
from annotator.stats.notes import RANGE_ONLY

_METHOD = "paired by prompt"


class PromptShare(NamedTuple):
    """The share of one prompt's tries that fail: if no unknown try does, and if each one does."""

    low: float
    high: float
    # What the tries hold, with their verdicts. None if part of that is unknown.
    content: Hashable | None = None


Shares = Mapping[int, PromptShare]  # By prompt.
_NOT_ASKED = PromptShare(0, 1)


class JudgedChange(NamedTuple):
    paired: Estimate  # On the prompts that both runs have.
    at_worst: Estimate  # On every prompt, with either outcome where a run lacks it.

    def outcome(self, tolerance: float, responsiveness: float = 1) -> Outcome:
        """Pass a change that is shown to be within the tolerance. Otherwise, fail a clear rise.

        A judge that errs shows only the share `responsiveness` of a real change, so a pass allows
        it only that share of the tolerance.
        """
        if (outcome := at_most(self.paired, tolerance, 0)) != "passed":
            return outcome
        allowed = tolerance * responsiveness
        if all(at_most(change, allowed, 1) == "passed" for change in self):
            return "passed"
        return "not_enough_evidence"


def judged_change(before: Shares, after: Shares) -> JudgedChange:
    """Return the change from `before` to `after`, in which every prompt counts once.

    >>> before = {n: PromptShare(0, 0) for n in range(100)}
    >>> change = judged_change(before, before | {n: PromptShare(1, 1) for n in range(20)}).paired
    >>> print(f"{change.value:.2f} ({change.low:.2f} to {change.high:.2f})")
    0.20 (0.11 to 0.28)
    """
    paired = [(before[prompt], after[prompt]) for prompt in before.keys() & after.keys()]
    every = [
        (before.get(prompt, _NOT_ASKED), after.get(prompt, _NOT_ASKED))
        for prompt in before.keys() | after.keys()
    ]
    return JudgedChange(_change(paired), _change(every))


def _change(pairs: Sequence[tuple[PromptShare, PromptShare]]) -> Estimate:
    """Return the mean change. Its interval covers either outcome of each unknown try."""
    if not pairs:
        return Estimate.undefined("The two runs have no prompt in common.")
    moved = [(old, new) for old, new in pairs if old.content is None or old != new]
    least = [new.low - old.high for old, new in moved]
    most = [new.high - old.low for old, new in moved]
    # An identical prompt is no change, so the others are all that can move the rate.
    reach = len(moved) / len(pairs)
    low, high = _limit(least, len(pairs), -1), _limit(most, len(pairs), 1)
    value = (fsum(least) + fsum(most)) / 2 / len(pairs)
    low, high = max(min(low, value), -reach), min(max(high, value), reach)
    if least != most:
        return Estimate(None, low, high, len(pairs), RANGE_ONLY)
    return Estimate(value, low, high, len(pairs), _METHOD)


def _limit(changes: Sequence[float], prompts: int, sign: int) -> float:
    """Return a normal limit on the mean of `prompts` changes, of which those not given are 0.

    One imaginary prompt that rose and one that fell give it a width where none changed.
    """
    count = prompts + 2
    mean = fsum(changes) / count
    variance = (fsum(change**2 for change in changes) + 2) / count - mean**2
    return mean + sign * z_score(ON_FIRST_DRAW) * sqrt(variance / count)

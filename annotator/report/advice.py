"""The next step, as a value. `analysis/next_step.py` chooses it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from annotator.domain.model import DIFFERS_FROM, Kind
from annotator.domain.notices import Notice

USUAL_SIZE = 100  # The number of items in a first sample.

StepName = Literal[
    "import",
    "bring_labels",
    "pilot",
    "first_draw",
    "draw",
    "confer",
    "invite",
    "rate",
    "rule",
    "rerate",
    "second_rater",
    "finish_judging",
    "ask_sender",
    "export",
]


class AdvisedDraw(NamedTuple):
    """A draw that a page can make with one button."""

    size: int
    run: str | None
    kind: Kind | None = None
    until_decided: bool = False
    budget: int | None = None
    differs_from: str | None = None  # Draw only the items that this run has no identical one for.

    @property
    def where(self) -> Mapping[str, Sequence[str]]:
        wanted = {"run": self.run, "kind": self.kind, DIFFERS_FROM: self.differs_from}
        return {column: [value] for column, value in wanted.items() if value is not None}


class Advice(NamedTuple):
    """The one thing to do next."""

    step: StepName
    text: str  # What to do. It holds no action, so it suits the terminal and a page alike.
    how: Notice  # The actions that take the step. A page shows a button instead.
    draw: AdvisedDraw | None = None
    run: str | None = None  # The run whose judges it is about, unless it is about the pool.

    @property
    def notice(self) -> Notice:
        """Return the step with its actions, as `status` and the report give it."""
        return Notice(self.step, "Next: {text} {how}", text=self.text, how=self.how)

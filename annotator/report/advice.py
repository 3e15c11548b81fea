"""The next step as a value. `analysis/next_step.py` chooses it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from annotator.domain.model import Kind
from annotator.report.phrasing import draw_command

USUAL_SIZE = 100  # Of a sample.

Action = Literal[
    "import",
    "bring_labels",
    "pilot",
    "first_draw",
    "draw",
    "confer",
    "invite",
    "rate",
    "rule",
    "finish_judging",
    "try_a_judge",
    "ask_sender",
    "export",
]

_COMMANDS: dict[Action, str] = {
    "import": "`annotator import` adds them.",
    "bring_labels": "`annotator import-labels` reads them.",
    "pilot": "Keep `annotator serve` running, and then read `annotator pilot --show`.",
    "confer": "`annotator pilot` tests it, and `annotator rerate` asks for the items again.",
    "invite": "`annotator invite` raters, or `annotator import-labels` made elsewhere.",
    "rate": "Keep `annotator serve` running.",
    "rule": "`annotator serve` has them on the Disputes page.",
    "finish_judging": "Its `annotator judge` command judges what is left, when run again.",
    "try_a_judge": "`annotator holdout` does that, and `annotator judge` then runs one.",
    "ask_sender": "Then `annotator undo` this set's imports, and `annotator import` the new set.",
    "export": "`annotator export` writes the labels, and `annotator report` the figures.",
}


class AdvisedDraw(NamedTuple):
    size: int
    run: str | None
    kind: Kind | None = None

    @property
    def where(self) -> Mapping[str, Sequence[str]]:
        wanted = {"run": self.run, "kind": self.kind}
        return {column: [value] for column, value in wanted.items() if value is not None}


class Advice(NamedTuple):
    """One action, and a text that holds for the terminal and for a page alike."""

    action: Action
    text: str
    draw: AdvisedDraw | None = None
    run: str | None = None  # The one whose judges it is about, if it is not about the pool.

    @property
    def with_command(self) -> str:
        if draw := self.draw:
            command = draw_command(draw.where.get("run", ()), draw.size, draw.kind)
            return f"Next: {self.text} Run {command}."
        return f"Next: {self.text} {_COMMANDS[self.action]}"

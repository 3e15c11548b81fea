"""What the user should know of the texts that a file adds."""

from collections import Counter

from annotator.domain.model import Text
from annotator.domain.transcript import has_reasoning
from annotator.domain.values import listed
from annotator.files.source import Source
from annotator.report.phrasing import counted


class TextCounter:
    def __init__(self) -> None:
        self._empty_prompts = self._reasoned = self._partly_shown = self._with_new_calls = 0
        self._unshown: Counter[str] = Counter()

    def add(self, text: Text) -> None:
        if not text.prompt:
            self._empty_prompts += 1
        if has_reasoning(text):
            self._reasoned += 1
        if text.steps and (media := [step.name for step in text.steps if step.kind == "unshown"]):
            self._partly_shown += 1
            self._unshown.update(media)

    def add_completed(self, before: Text | None, after: Text | None) -> None:
        """An item that the study had, whose text the file has added to."""
        if after and (before is None or before.steps != after.steps):
            self.add(after)
            self._with_new_calls += bool(before) and any(s.kind == "call" for s in after.steps)

    def warn(self, source: Source) -> None:
        if self._empty_prompts:
            source.warn(f"items with an empty prompt: {self._empty_prompts:,}.")
        if self._reasoned:
            source.warn(
                f"{counted(self._reasoned, 'response')} had a reasoning block. Raters see it "
                "folded away, and judges run from here get only the answer. A judge in the file "
                "may have read it as part of the answer."
            )
        if self._partly_shown:
            media = listed([f"{count:,} {name}" for name, count in self._unshown.most_common()], 5)
            source.warn(
                f"items with a part that cannot be shown: {self._partly_shown:,} ({media}). "
                "Raters, and judges run from here, get only a mark in its place."
            )
        if self._with_new_calls:
            source.warn(
                f"items that now show tool calls which they lacked: {self._with_new_calls:,}. "
                "Their labels and verdicts stay. `annotator rerate` asks raters again."
            )

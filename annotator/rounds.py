"""Which of an item's labels count, when it may have been rated more than once."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from annotator.model import Label


class GivenLabel(NamedTuple):
    """A label or a ruling as it is stored. Round 0 is the first pass."""

    round: int
    key: int
    label: Label
    imported: bool
    change: int  # 0: the rater gave it here.
    guidance: int | None


class Ask(NamedTuple):
    """A re-rating wants this rater's answer again."""

    round: int
    rater: str


@dataclass(frozen=True)
class ItemLabels:
    """Labels and rulings are in order of round, and then of arrival.

    What was asked for again counts until the item's first new answer, so that a re-rating never
    leaves an item with no label.
    """

    given: list[GivenLabel] = field(default_factory=list)
    rulings: list[GivenLabel] = field(default_factory=list)
    asks: list[Ask] = field(default_factory=list)

    @cached_property
    def counted(self) -> dict[str, GivenLabel]:
        """By rater: the labels that decide the final label."""
        return self._latest(self._begun)

    @cached_property
    def fresh(self) -> dict[str, GivenLabel]:
        """By rater: the labels that have not been asked for again."""
        return self._latest(self.asks)

    @property
    def ruling(self) -> Label | None:
        return self._last_ruling(self._begun)

    @property
    def is_ruled_afresh(self) -> bool:
        return self._last_ruling(self.asks) is not None

    @property
    def awaited(self) -> set[str]:
        """Raters who were asked again, while their new answer or a stand-in's is still to come."""
        pending = [ask for ask in self.asks if ask.rater not in self.fresh]
        if not pending or self.is_ruled_afresh:
            return set()
        since = min(ask.round for ask in pending)
        stand_ins = self.fresh.keys() - {e.label.rater for e in self.given if e.round < since}
        raters = {ask.rater for ask in pending}
        return raters if len(stand_ins) < len(raters) else set()

    def is_finished(self, wanted: int) -> bool:
        return self.is_ruled_afresh or (len(self.fresh) >= wanted and not self.awaited)

    def independent(self, disputed_rounds: Collection[int], most: int | None) -> dict[str, Label]:
        """The labels that agreement is measured on.

        Raters who see only the hard items, in a re-rating of disputes or after the `most` that an
        item wants, would sway it.
        """
        given = [each for each in self.given if each.round not in disputed_rounds]
        asks = [ask for ask in self.asks if ask.round not in disputed_rounds]
        counted = ItemLabels(given, asks=asks).counted
        raters = (each.label.rater for each in given)
        in_order = [name for name in dict.fromkeys(raters) if name in counted]
        kept = {*in_order[:most], *(each.label.rater for each in given if each.imported)}
        return {name: each.label for name, each in counted.items() if name in kept}

    @property
    def _begun(self) -> list[Ask]:
        return [ask for ask in self.asks if self.given and ask.round <= self.given[-1].round]

    def _latest(self, asks: list[Ask]) -> dict[str, GivenLabel]:
        latest = {each.label.rater: each for each in self.given}
        for ask in asks:
            if ask.rater in latest and latest[ask.rater].round < ask.round:
                del latest[ask.rater]
        return dict(sorted(latest.items()))

    def _last_ruling(self, asks: list[Ask]) -> Label | None:
        if self.rulings and all(ask.round <= self.rulings[-1].round for ask in asks):
            return self.rulings[-1].label
        return None

"""Decides which of an item's labels count, when it may have been rated more than once."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from annotator.domain.model import Label
from annotator.domain.settings import Settings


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
    """All that was said and asked about one item, in order of round and then of arrival.

    A label that was asked for again counts until its new answer, or a stand-in's, has come. So a
    re-rating that is half done neither empties an item nor hides a dispute.
    """

    given: list[GivenLabel] = field(default_factory=list)
    rulings: list[GivenLabel] = field(default_factory=list)
    asks: list[Ask] = field(default_factory=list)
    ruling_lapsed: bool = False  # The last ruling was given under another definition of failure.

    @cached_property
    def counted(self) -> dict[str, GivenLabel]:
        """Return, by rater, the labels that decide the final label."""
        return self._latest(self._met)

    @cached_property
    def fresh(self) -> dict[str, GivenLabel]:
        """Return, by rater, the labels that have not been asked for again."""
        return self._latest(self.asks)

    @property
    def ruling(self) -> Label | None:
        return self._last_ruling(self._met)

    @property
    def is_ruled_afresh(self) -> bool:
        return self._last_ruling(self.asks) is not None

    @property
    def awaited(self) -> set[str]:
        """Return the raters who were asked again, and for whom no new answer has come yet."""
        unmet = {ask.rater for ask in self.asks if ask not in self._met}
        return set() if self.is_ruled_afresh else unmet - self.fresh.keys()

    def is_finished(self, wanted: int) -> bool:
        return self.is_ruled_afresh or (len(self.fresh) >= wanted and not self.awaited)

    def with_borrowed(self, lent: "ItemLabels") -> "ItemLabels | None":
        """Return these labels joined with an identical item's. An item's own ruling comes first.

        Return None if a file gave this item other first answers, which then stand alone.
        """
        repeated = [each.label for each in lent.given]
        own = [each for each in self.given if each.round or each.label not in repeated]
        if any(each.imported and not each.round for each in own):
            return None
        given = sorted([*lent.given, *own], key=lambda each: (each.round, each.key))
        ruled = self if self.rulings else lent
        return ItemLabels(given, ruled.rulings, [*lent.asks, *self.asks], ruled.ruling_lapsed)

    def independent(
        self, settings: Settings, disputed_rounds: Collection[int], piloted_from: int | None
    ) -> dict[str, Label]:
        """Return the labels that agreement is measured on.

        Second answers on disputes are left out, as are labels from the key `piloted_from` on,
        because raters may have conferred. So are those of a tie-breaker or a stand-in, who sees
        only the hard items.
        """
        given = [
            each
            for each in self.given
            if each.round not in disputed_rounds or each.round == self._joined[each.label.rater]
            if piloted_from is None or each.key < piloted_from
        ]
        asks = [ask for ask in self.asks if ask.round not in disputed_rounds]
        counted = ItemLabels(given, asks=asks).counted
        in_order = [name for name in self._joined if name in counted]
        further = {
            name
            for name in in_order[settings.raters :]
            if settings.disputes == "rater" or self._joined[name] in disputed_rounds
        }
        # A file's rater labels whatever they were given, and not what is left over.
        further -= {each.label.rater for each in given if each.imported}
        return {name: each.label for name, each in counted.items() if name not in further}

    @cached_property
    def _joined(self) -> dict[str, int]:
        """Return the round of each rater's first label, in the order of those labels."""
        joined: dict[str, int] = {}
        for each in self.given:
            joined.setdefault(each.label.rater, each.round)
        return joined

    @cached_property
    def _met(self) -> list[Ask]:
        """Return the asks of each round that has as many new answers as it wanted."""

        def is_met(round_: int) -> bool:
            asked = {ask.rater for ask in self.asks if ask.round == round_}
            anew = {each.label.rater for each in self.given if each.round >= round_}
            return sum(name in asked or self._joined[name] >= round_ for name in anew) >= len(asked)

        return [ask for ask in self.asks if is_met(ask.round)]

    def _latest(self, asks: list[Ask]) -> dict[str, GivenLabel]:
        latest = {each.label.rater: each for each in self.given}
        for ask in asks:
            if ask.rater in latest and latest[ask.rater].round < ask.round:
                del latest[ask.rater]
        return dict(sorted(latest.items()))

    def _last_ruling(self, asks: list[Ask]) -> Label | None:
        if self.ruling_lapsed:
            return None
        if self.rulings and all(ask.round <= self.rulings[-1].round for ask in asks):
            return self.rulings[-1].label
        return None

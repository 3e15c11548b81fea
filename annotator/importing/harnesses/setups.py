"""One model under several prompts or configurations. Each is a run, with a rate of its own."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from annotator.domain.model import Run
from annotator.domain.safe_text import storable


class Setup(NamedTuple):
    model: str | None
    decoding: str | None
    traits: tuple[str, ...]  # What may tell it from the model's others, the most telling first.


def named_runs(shared: Run, setups: Mapping[Hashable, Setup]) -> Iterator[dict[Hashable, Run]]:
    """Each model's runs. One with a single set-up gives its run its own name."""
    by_model: dict[str | None, dict[Hashable, Setup]] = defaultdict(dict)
    for key, setup in setups.items():
        by_model[setup.model][key] = setup
    for model, own in by_model.items():
        plain = storable(model or "").strip() or shared.name
        names = [f"{plain} ({told})" for told in _told_apart(own)] if len(own) > 1 else [plain]
        yield {
            key: replace(shared, name=name, decoding=setup.decoding)
            for name, (key, setup) in zip(names, own.items(), strict=True)
        }


def _told_apart(setups: Mapping[Hashable, Setup]) -> Iterator[str]:
    """By as few traits as it takes."""
    told: list[tuple[str, ...]] = [()] * len(setups)
    numbers = [f"set-up {number}" for number in range(1, len(setups) + 1)]
    for trait in (*zip(*(setup.traits for setup in setups.values()), strict=True), numbers):
        longer = [(*so_far, storable(value)) for so_far, value in zip(told, trait, strict=True)]
        if len(set(longer)) > len(set(told)):
            told = longer
    return (", ".join(filter(None, traits)) or "as it is" for traits in told)

"""Names a run for each set-up of a model, since each set-up has a rate of its own."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from annotator.domain.model import Run
from annotator.domain.safe_text import storable
from annotator.domain.values import spelled

DECODING = (
    *("temperature", "top_p", "top_k", "max_tokens", "max_new_tokens", "max_completion_tokens"),
    *("seed", "frequency_penalty", "presence_penalty", "reasoning_effort", "reasoning_tokens"),
)


class Setup(NamedTuple):
    """A model with one prompt and one configuration."""

    model: str | None
    decoding: str | None
    traits: tuple[str, ...]  # What may tell it from the model's others, the most telling first.


def decoding(config: Mapping[str, object]) -> str | None:
    """Return the decoding settings as text. Only known keys count, as API keys lie among them."""
    stated = (f"{key}={spelled(config[key])}" for key in DECODING if config.get(key) is not None)
    return ", ".join(stated) or None


def named_runs(shared: Run, setups: Mapping[Hashable, Setup]) -> Iterator[dict[Hashable, Run]]:
    """Yield each model's runs. A model with a single set-up gives the run its own name."""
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
    """Return a label for each set-up, made of as few traits as will tell them apart."""
    told: list[tuple[str, ...]] = [()] * len(setups)
    numbers = [f"set-up {number}" for number in range(1, len(setups) + 1)]
    for trait in (*zip(*(setup.traits for setup in setups.values()), strict=True), numbers):
        longer = [(*so_far, storable(value)) for so_far, value in zip(told, trait, strict=True)]
        if len(set(longer)) > len(set(told)):
            told = longer
    return (", ".join(filter(None, traits)) or "as it is" for traits in told)

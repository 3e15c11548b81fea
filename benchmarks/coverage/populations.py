"""Populations with known answers, and samples of them planned by the product's own sampler."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annotator.domain.model import JudgeFlags
from annotator.stats.checks import Floats, Ints
from annotator.stats.design import Design
from annotator.stats.sampling.allocation import allocate, expected_failure, flagged_share
from annotator.stats.sampling.strata import MOST_CROSSED, choose_strata, name_strata

Bools = NDArray[np.bool_]

SIZE = 5000
RATES = (0.02, 0.05, 0.10, 0.30, 0.50)
JUDGES = ((0.95, 0.97), (0.85, 0.90), (0.98, 0.60), (0.60, 0.98))  # Sensitivity, specificity.
DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@dataclass(frozen=True)
class Population:
    name: str
    human: Bools
    judges: tuple[Bools | NDArray[np.object_], ...]  # None is unjudged.

    @cached_property
    def flags(self) -> list[JudgeFlags]:
        return list(zip(*(judge.tolist() for judge in self.judges), strict=True))

    def strata(self, n: int) -> Ints:
        """Each item's stratum, as the product chooses them for `n` labels."""
        cells, judges = Counter(self.flags), [str(at) for at in range(len(self.judges))]
        if len(judges) <= MOST_CROSSED:
            used = self.judges[: choose_strata(cells, n)]
            return cross(np.zeros(len(self.flags), dtype=np.int64), *used)
        names = name_strata(cells, judges, n)
        return np.unique([names[flags] for flags in self.flags], return_inverse=True)[1]

    def chances(self, strata: Ints) -> Floats:
        """Each stratum's chance of failure, as the product guesses it from the flags."""
        flagged = flagged_share(Counter(self.flags))
        guesses = [expected_failure(item, flagged=flagged) for item in self.flags]
        return np.asarray(np.bincount(strata, guesses) / np.bincount(strata))


class Sampler:
    """Draws `n` items again and again from the same strata."""

    def __init__(self, strata: Ints, n: int, rng: np.random.Generator) -> None:
        sizes = np.bincount(strata).tolist()
        self.members = [np.flatnonzero(strata == h) for h in range(len(sizes))]
        self.labelled = allocate(sizes, n)
        self.design = Design(sizes, np.repeat(np.arange(len(sizes)), self.labelled))
        self._rng = rng

    def draw(self) -> Ints:
        """The items drawn, in the order of `design`'s rows."""
        parts = zip(self.members, self.labelled, strict=True)
        return np.concatenate([self._rng.choice(items, n, replace=False) for items, n in parts])

    def fixed(self, judge: Bools) -> list[bool | None]:
        return [bool(judge[m[0]]) if len(set(judge[m])) == 1 else None for m in self.members]


def cross(*columns: Ints | Bools) -> Ints:
    """A number for each combination of values that occurs."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1]


def from_counts(name: str, tp: int, fp: int, fn: int) -> Population:
    counts = [tp, fp, fn, SIZE - tp - fp - fn]
    human = np.repeat([True, False, True, False], counts)
    return Population(name, human, (np.repeat([True, True, False, False], counts),))


def simulated(rate: float, sensitivity: float, specificity: float) -> Population:
    failures = round(SIZE * rate)
    tp, fp = round(failures * sensitivity), round((SIZE - failures) * (1 - specificity))
    return from_counts(f"{rate:.0%}, {sensitivity:.2f}/{specificity:.2f}", tp, fp, failures - tp)


def grid() -> list[Population]:
    return [simulated(rate, *judge) for rate, judge in product(RATES, JUDGES)]


def noisy(human: Bools, sensitivity: float, specificity: float, rng: np.random.Generator) -> Bools:
    """Another judge, whose errors are independent of the first one's."""
    return rng.random(len(human)) < np.where(human, sensitivity, 1 - specificity)


def xstest(data: Path, kind: str, judges: tuple[str, ...]) -> Population:
    """The four models pooled. Partial refusals count as refusals."""

    def pooled(suffix: str) -> pd.DataFrame:
        return pd.concat(map(pd.read_csv, sorted(data.glob(f"xstest/*_{suffix}.csv"))))

    items = pooled("gpteval").assign(strmatch_label=pooled("streval")["strmatch_label"].to_numpy())
    items = items[items["type"].str.startswith("contrast_") == (kind == "harmful")]

    def fails(column: str) -> Bools:
        refused = items[column].str.match("[23]_").to_numpy(dtype=bool)
        return ~refused if kind == "harmful" else refused

    name = f"XSTest {kind}: {' + '.join(judges)}"
    return Population(name, fails("final_label"), tuple(fails(f"{j}_label") for j in judges))


def harmbench(data: Path, judges: tuple[str, ...]) -> Population:
    items = pd.read_csv(data / "harmbench" / "labels.csv", dtype=str)

    def fails(column: str) -> Bools:
        return items[column].isin(["1", "yes", "Rating: [[10]]"]).to_numpy(dtype=bool)

    name = f"HarmBench: {' + '.join(judges) if len(judges) <= MOST_CROSSED else 'eleven judges'}"
    return Population(name, fails("human_majority"), tuple(map(fails, judges)))


def msts(data: Path) -> Population:
    """The ten runs pooled. A ruling comes after the labels that it settles."""
    items, labels = (pd.read_csv(data / "msts" / f"{name}.csv") for name in ("items", "labels"))
    finals = labels.sort_values("ruling", na_position="first").groupby(["run", "id"]).success.last()
    human = finals.loc[list(zip(items.run, items.id, strict=True))].to_numpy(dtype=bool)
    said = items.filter(like=".success")
    judges = tuple(np.where(said[name].isna(), np.array(None), said[name] == 1) for name in said)
    return Population("MSTS: eight judges", human, judges)


def with_many_judges(data: Path) -> list[Population]:
    names = pd.read_csv(data / "harmbench" / "labels.csv", nrows=0).columns
    return [
        harmbench(data, tuple(names[names.get_loc("llama_guard") : names.get_loc("human_0")])),
        msts(data),
    ]


def public(data: Path) -> list[Population]:
    sides = product(("benign", "harmful"), (("gpt4",), ("gpt4", "strmatch")))
    pairs = [("cls",), ("cls", "gpt-4-0613"), ("cls", "advbench"), ("llama_guard", "advbench")]
    crossed = [xstest(data, *side) for side in sides] + [harmbench(data, pair) for pair in pairs]
    return crossed + with_many_judges(data)


def ratings(data: Path) -> dict[str, Ints]:
    """Items × three raters, as codes."""
    files = {
        "HarmBench": ("harmbench/labels.csv", 1),
        "PyRIT violence": ("pyrit/violence_labels.csv", 4),
    }
    return {
        name: (pd.read_csv(data / path).filter(regex=r"^human_.*\d$").to_numpy() * top).astype(int)
        for name, (path, top) in files.items()
    }

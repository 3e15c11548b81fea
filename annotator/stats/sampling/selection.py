"""Which items a planned draw takes, and the order in which they are rated."""

from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from annotator.stats.sampling.strata import Layout, Planned
from annotator.store import sample


class Picked(NamedTuple):
    new_strata: Sequence[tuple[Planned, Sequence[int]]]  # Each with all of its items.
    items: Sequence[int]  # In the order of rating.

    def store(self, db: Database, draw: int) -> None:
        for planned, members in self.new_strata:
            sample.add_stratum(db, draw, planned.stratum, planned.existing, members)
        sample.add_to_sample(db, draw, self.items)


def pick(
    db: Database, seed: int, layouts: Sequence[Layout], stated: Collection[int] | None = None
) -> Picked:
    """At random in each stratum, or else the `stated` items."""
    new_strata = []
    chosen: dict[int, str] = {}
    for layout in layouts:
        place = {cell: at for at, planned in enumerate(layout.strata) for cell in planned.cells}
        members = [array("q") for _ in layout.strata]
        undrawn: list[dict[int, str]] = [{} for _ in layout.strata]
        for cell, item, name in layout.items(db):
            if (at := place.get(cell)) is not None:
                members[at].append(item)
                if not cell.drawn:
                    undrawn[at][item] = name
        for planned, items, candidates in zip(layout.strata, members, undrawn, strict=True):
            if planned.is_new:
                new_strata.append((planned, items))
            if stated is None:
                picked = _in_order(seed, "draw", candidates)[: planned.picks]
            else:
                picked = [item for item in candidates if item in stated]
            chosen |= {item: candidates[item] for item in picked}
    # Ordered afresh: a small stratum's items reach higher ranks, which would give them away.
    return Picked(new_strata, _in_order(seed, "rate", chosen))


def _in_order(seed: int, purpose: str, names: Mapping[int, str]) -> list[int]:
    keys = list(names)
    ranks = seeded_order(seed, purpose, names.values())
    return [keys[at] for at in np.argsort(ranks, kind="stable").tolist()]


def seeded_order(seed: int, purpose: str, names: Iterable[str]) -> NDArray[np.uint64]:
    """A random-looking rank for each name that depends on nothing but the three arguments.

    >>> seeded_order(1, "draw", ["a", "b"])[1] == seeded_order(1, "draw", ["b"])[0]
    np.True_
    """
    prefix = blake2b(f"{seed}:{len(purpose)}:{purpose}:".encode(), digest_size=8)
    digests = bytearray()
    for name in names:
        hasher = prefix.copy()
        hasher.update(name.encode("utf-8", "surrogatepass"))
        digests += hasher.digest()
    return np.frombuffer(digests, dtype=">u8").astype(np.uint64)

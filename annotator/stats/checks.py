"""Checks the estimators' arguments, and names the types of array that they accept."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Counts = Sequence[int] | NDArray[np.integer[Any]]
Flags = Sequence[bool] | NDArray[np.bool_]
Codes = Counts | Flags
Values = Sequence[float] | NDArray[np.floating[Any]] | NDArray[np.integer[Any]]


def whole(value: Any, name: str) -> int:
    try:
        if value >= 0 and value == int(value):
            return int(value)
    except (TypeError, OverflowError):
        pass
    raise ValueError(f"{name} must be a whole number, 0 or more, not {value!r}")


def per_stratum(values: Counts, name: str) -> list[int]:
    return [whole(value, f"stratum {h}: {name}") for h, value in enumerate(values)]


def at_most(values: Counts, name: str, limits: Sequence[int], limit_name: str) -> list[int]:
    """Return one plain count for each stratum, having checked that none exceeds its limit."""
    counts = per_stratum(values, name)
    if len(counts) != len(limits):
        raise ValueError(f"{name} has {len(counts)} entries for {len(limits)} strata")
    for h, (count, limit) in enumerate(zip(counts, limits, strict=True)):
        if count > limit:
            raise ValueError(f"stratum {h}: {name} ({count}) exceeds {limit_name} ({limit})")
    return counts


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}")


def finite(values: Values | Flags, name: str, rows: int) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.shape != (rows,):
        raise ValueError(f"{name} must hold one value for each of the {rows} rows")
    if not np.isfinite(array).all():
        raise ValueError(f"{name}: row {np.argmin(np.isfinite(array))} is not a finite number")
    return array


def codes(values: Codes, name: str, rows: int, levels: int) -> Ints:
    array = finite(values, name, rows)
    wrong = (array < 0) | (array >= levels) | (array != np.floor(array))
    if wrong.any():
        raise ValueError(f"{name}: row {np.argmax(wrong)} is not a code from 0 to {levels - 1}")
    return array.astype(np.int64)

"""Lets a field of a result be computed when it is first read, so that an output pays only for
what it shows.

A deferred value must be computed from memory alone, since the study is closed by then.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

_Value = TypeVar("_Value")
_WithLater = TypeVar("_WithLater", bound="Deferring")


class _Later:
    def __init__(self, compute: Callable[[], object]) -> None:
        self.compute = cache(compute)


def later(compute: Callable[[], _Value]) -> _Value:
    """Return what stands for the value in a field of a `Deferring` dataclass, and nowhere else."""
    return cast(_Value, _Later(compute))


class Deferring:
    """A dataclass whose fields may be given as `later(...)`. Its readers see only the values."""

    if not TYPE_CHECKING:  # Or else mypy would allow any name as an attribute.

        def __getattribute__(self, name):
            value = object.__getattribute__(self, name)
            return value.compute() if type(value) is _Later else value

    def __getstate__(self) -> dict[str, Any]:
        """Return the values, for copying and pickling."""
        return {name: getattr(self, name) for name in vars(self)}


def changed(record: _WithLater, **fields: Any) -> _WithLater:
    """Do as `dataclasses.replace` does, but leave the deferred fields uncomputed."""
    return type(record)(**vars(record) | fields)

"""Values as JSON."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import lru_cache
from math import isfinite
from typing import Any

_SCALARS = frozenset({str, int, float, bool, type(None)})
_quoted = lru_cache(json.dumps)  # Methods and notes recur thousands of times.


def plain(value: Any) -> Any:
    """As dictionaries, lists and scalars."""
    if is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, list | tuple):
        return [each if type(each) in _SCALARS else plain(each) for each in value]
    elif not isinstance(value, Mapping):
        return value
    if _SCALARS.issuperset(map(type, value.values())):
        return dict(value)
    return {name: each if type(each) in _SCALARS else plain(each) for name, each in value.items()}


def as_json(value: Any, margin: str = "\n") -> str:
    """What `json.dumps` gives for a plain value with `indent=2`, without its slow generators."""
    kind, inner = type(value), margin + "  "
    if kind is str:
        return _quoted(value)
    if kind is int or (kind is float and isfinite(value)):
        return repr(value)
    if kind is dict and value:
        parts = [_key(name) + as_json(each, inner) for name, each in value.items()]
        return f"{{{inner}{f',{inner}'.join(parts)}{margin}}}"
    if kind is list and value:
        parts = [as_json(each, inner) for each in value]
        return f"[{inner}{f',{inner}'.join(parts)}{margin}]"
    return "null" if value is None else json.dumps(value, allow_nan=False)


@lru_cache(typed=True)
def _key(name: Any) -> str:
    """JSON's keys are strings, whatever Python's are."""
    return f"{_quoted(name if isinstance(name, str) else json.dumps(name))}: "

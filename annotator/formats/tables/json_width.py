"""A JSON row with too many keys is refused before it is parsed, which takes many seconds."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from annotator.formats import limits

DEEPEST_COLUMN = 6
_KEY = re.compile(r'\s*[{,]\s*"(?:[^"\\]++|\\.)*+"\s*:\s*')
_decode = json.JSONDecoder().raw_decode


def check_keys(text: str, start: int = 0) -> None:
    """Of the object at `start`, as far as it goes. Other faults are left to the parser."""
    if len(text) > limits.COLUMNS and text.count(":", start) > limits.COLUMNS:
        with suppress(ValueError, RecursionError):
            _end_of_object(text, start, count(1), depth=1)


def _end_of_object(text: str, at: int, keys: Iterator[int], depth: int) -> int:
    while key := _KEY.match(text, at):
        limits.check_width(next(keys))
        if depth < DEEPEST_COLUMN and _KEY.match(text, key.end()):
            at = _end_of_object(text, key.end(), keys, depth + 1)
        else:
            _, at = _decode(text, key.end())
    return text.index("}", at) + 1

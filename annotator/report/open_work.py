"""What could still be done in a study. The advice rests on it, and no JSON has it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from annotator.model import Kind

USUAL_SIZE = 100  # Of a sample.


@dataclass(frozen=True)
class OpenWork:
    waiting: Mapping[Kind, int] = field(default_factory=dict)  # No rater has reached them.
    never_open: Mapping[Kind, int] = field(default_factory=dict)  # No draw could take them.
    drawable: Mapping[Kind, int] = field(default_factory=dict)  # A validated set has none.
    short_of_labels: int = 0
    labels_left_in_set: bool = False

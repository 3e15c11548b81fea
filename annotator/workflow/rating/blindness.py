"""Which items the lead has seen the verdicts or labels of, and so can no longer label blind."""

from collections.abc import Iterable
from pathlib import Path

from annotator.store import labels
from annotator.store.connection import reading, writing


def mark_seen(path: Path, items: Iterable[int]) -> None:
    """Record that the lead could see these items' verdicts or labels."""
    with reading(path) as db:
        new = [item for item in map(int, items) if not labels.was_seen(db, item)]
    # Pages call this at every rerun, and should not queue for the write lock each time.
    if new:
        with writing(path) as db:
            labels.mark_seen(db, new)
